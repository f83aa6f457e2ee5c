"""What a fit takes for unknown of a top that is launched by hand, and measured with calipers."""

import numpy as np
import pandas as pd
import pytest

from sweep.config import load_sweep
from sweep.models.backend import NUMPY
from sweep.models.top.launch.parameters import attitude_and_spin
from sweep.models.top.prepare import make_top, structures
from sweep.report.observer import Observer
from sweep.studies.fit.question import Unknowns
from sweep.studies.fit.study import FitStudy

LAUNCH = {"rpm", "tilt", "spin_axis", "rpm_x", "rpm_y", "drop", "push", "start.vy"}
CONTACT = {"restitution", "patch_radius", "contour_friction"}
BALL = {"shapes": [{"sphere": {"name": "ball", "radius": 0.01}}], "density": 1000}


def unknowns_of(parameters, body="tippe", **keys):
    config = {"body": body, "parameters": {"friction": [0.1, 0.8], **parameters}, **keys}
    return Unknowns.of(load_sweep(config, as_bounds=True))


@pytest.mark.parametrize(
    ("stated", "exact"),
    [
        ({}, set()),
        ({"drop": 0, "spin_axis": "vertical"}, {"drop", "spin_axis"}),
        ({"push": 0}, {"push", "start.vy"}),
        ({"patch_radius": "auto"}, {"patch_radius", "contour_friction"}),
        ({"patch_radius": 2e-4}, {"patch_radius", "contour_friction"}),
        ({"start.z": 0.02}, {"drop"}),
        ({"release": "rolling"}, {"start.vy"}),
    ],
)
def test_what_is_stated_is_exact_and_the_rest_is_unknown(stated, exact):
    unknowns = unknowns_of(stated)
    assert {*unknowns.names} - {*unknowns.lengths} == {"friction", *LAUNCH, *CONTACT} - exact
    assert {*unknowns.names[unknowns.shared :]} == LAUNCH - exact
    assert (unknowns.listed, len(unknowns.lengths)) == (["friction"], 7)


def test_the_rolling_loss_stays_unknown_beside_a_patch_that_is_sought():
    assert "contour_friction" in unknowns_of({"patch_radius": [1e-4, 1e-3]}).names


@pytest.mark.parametrize(
    ("body", "stated", "tilts", "greatest", "folded"),
    [
        ("tippe", {}, (30, 89), 20, False),
        ("peg-top", {}, (27, 20), 47, False),
        ("egg", {}, (86, 10), 104, True),
        ("egg", {}, (86, 170), 108, False),
        ("egg", {"tilt": [80, 90]}, (86, 10), 90, True),
    ],
)
def test_an_egg_may_be_launched_lying_and_read_by_either_end(body, stated, tilts, greatest, folded):
    data = pd.DataFrame({"t": np.linspace(0, 1, 77), "tilt_deg": np.linspace(*tilts, 77)})
    config = {"body": body, "parameters": {"friction": [0.1, 0.8], **stated}}
    unknowns = FitStudy(config, data).question(Observer()).unknowns
    assert unknowns.priors[unknowns.names.index("tilt")].second == pytest.approx(greatest, abs=1)
    assert unknowns.folds == ({"tilt_deg": 90} if folded else {})


def test_the_launch_is_judged_by_the_rows_that_are_left_out_and_by_a_measured_spin():
    t = np.linspace(0, 1, 77)
    data = pd.DataFrame({"t": t, "tilt_deg": 86 - 80 * t, "spin_rpm": 4400 - 100 * t})
    config = {"body": "egg", "parameters": {"friction": [0.1, 0.8]}}
    priors = FitStudy(config, data, window=(0.4, None)).question(Observer()).unknowns.priors
    greatest = {each.name: each.second for each in priors}
    assert greatest["tilt"] > 86 and greatest["rpm"] > 4400


def test_a_top_that_lies_still_is_no_clipped_sensor():
    data = pd.DataFrame({"t": np.arange(90) / 90, "tilt_deg": np.arange(90).clip(max=48)})
    config = {"body": "peg-top", "parameters": {"friction": [0.1, 0.8]}}
    assert FitStudy(config, data).question(Observer()).measurements[0].clipped is None


@pytest.mark.parametrize("tilt", [12, 170])
def test_the_axis_of_spin_goes_from_the_vertical_to_the_bodys_own(tilt):
    unknowns = unknowns_of({"rpm": 600, "tilt": tilt, "phase": 50, "rpm_x": 0, "rpm_y": 0})
    points = np.zeros((2, len(unknowns.names)))
    points[:, unknowns.names.index("spin_axis")] = -9, 9
    attitude, spin = attitude_and_spin(NUMPY, unknowns.runs(points)[0])
    vertical, own = np.array(spin).T / (20 * np.pi)
    assert vertical == pytest.approx([0, 0, 1], abs=1e-9)
    assert own == pytest.approx(np.array(attitude.z_axis)[:, 1] * np.sign(90 - tilt), abs=1e-9)


def test_an_error_in_a_radius_changes_a_ball_as_the_closed_forms_say():
    unknowns = unknowns_of({}, BALL)
    points = np.zeros((3, len(unknowns.names)))
    points[:, unknowns.names.index(*unknowns.lengths)] = errors = np.array([-2, 0, 1.5])
    runs, radii = unknowns.runs(points)[0].take(np.arange(3)), 0.01 + 5e-5 * errors
    [(structure, _)] = structures(runs)
    top = make_top(runs, structure, 1e-3)
    assert top.mass == pytest.approx(4000 / 3 * np.pi * radii**3, rel=1e-3)
    assert top.inverse_inertia.base == pytest.approx(2.5 / radii**2, rel=3e-4)
    assert top.shape.supports[0][0].radius == pytest.approx(radii, rel=1e-9)


def test_an_uncertain_size_replaces_the_errors_of_the_lengths():
    unknowns = unknowns_of({}, BALL, uncertainty={"body.scale": "1%", "body.mass": "2%"})
    assert not unknowns.lengths and not unknowns.built
    points = np.zeros((1, len(unknowns.names)))
    points[0, unknowns.names.index("body.mass")] = 2
    mass = unknowns.runs(points)[0].of_subject(lambda body: body.mass)
    assert mass == pytest.approx(1.04 * 4000 / 3 * np.pi * 1e-6)
