"""Against papers, and against a solver that shares no code with ours."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from sweep.models.backend import NUMPY
from sweep.models.top import friction
from validation import spheres
from validation.cube.tosses import STATE, errors, read_tosses
from validation.drive import simulate_config
from validation.drive import simulate_ideal as simulate
from validation.published import CONVERGED, LEINE_GLOCKER, RPM, leine_glocker_moments
from validation.reference.friction import contensou

TOSSES = Path(__file__).parents[3] / "shared" / "cases" / "measured" / "cube-tosses.parquet"
COHEN = {"rpm": 100 * RPM, "tilt": np.degrees(0.1), "friction": 0.3, "patch_radius": 0}


def passes_90(path):
    return path.t[path.tilt_deg > 90].iloc[0]


def test_leine_and_glockers_top_rises_and_falls_on_time():
    runs, [path] = simulate_config("leine-glocker", ["sample_rate=1000"])
    ours = leine_glocker_moments(path.t.to_numpy(), np.radians(path.tilt_deg.to_numpy()))
    assert runs.dt[0] == 0.001
    for moment, tolerance in zip(LEINE_GLOCKER, [0.01, 0.01, 0.01, 0.03, 0.03], strict=True):
        assert ours[moment] == pytest.approx(LEINE_GLOCKER[moment][1], rel=tolerance), moment


def test_friedls_first_example_does_not_flip():
    runs, _ = simulate_config("leine-glocker", ["body=friedl"])
    assert not runs.flipped[0]
    assert runs.max_tilt[0] == pytest.approx(CONVERGED["friedl"]["max_tilt"], abs=1)


def test_coulomb_friction_at_a_point_invents_no_flip():
    runs, _ = simulate("cohen", 8, **COHEN)
    assert runs.max_tilt[0] == pytest.approx(CONVERGED["cohen"]["max_tilt"], abs=0.2)


def test_coulomb_friction_at_a_point_flips_a_sphere_that_is_fast_enough_to_slide():
    runs, _ = simulate("cohen", 8, **COHEN | {"rpm": 1500})
    assert runs.flipped[0]


def test_smoothed_friction_flips_cohens_sphere_later_the_sharper_it_is():
    _, paths = simulate("cohen", 2, 1000, spin_axis="body", slip_speed=[0.01, 0.1], **COHEN)
    expected = [CONVERGED[f"cohen, slip_speed {speed}"]["passes 90°"] for speed in (0.01, 0.1)]
    assert [passes_90(path) for path in paths] == pytest.approx(expected, rel=0.01)


@pytest.mark.parametrize("seed", range(6))
def test_a_random_sliding_sphere_follows_the_reference(seed):
    sphere, launch, tilt = spheres.random_case(seed, np.arange(101) / 50)
    _, [path] = simulate(sphere.body, 2, 50, **launch)
    assert np.ptp(tilt) > 3
    assert np.abs(path.tilt_deg - tilt).max() < 1


def test_the_error_falls_as_the_square_of_the_step():
    assert spheres.convergence_order() == pytest.approx(2, abs=0.15)


def test_the_patch_follows_contensous_closed_forms():
    slips = np.geomspace(0.01, 30, 200)
    creep, torque = friction.contensou(NUMPY, slips, 1.0)
    force, exact_torque = np.transpose([contensou(s) for s in slips])
    assert slips / creep == pytest.approx(force, rel=3e-4)
    assert torque == pytest.approx(exact_torque, rel=2e-3)


@pytest.mark.skipif(not TOSSES.exists(), reason="the measured tosses are not part of the project")
def test_the_bundled_cube_follows_the_measured_tosses():
    tosses = read_tosses(TOSSES)
    first_rows = pd.DataFrame(tosses[:, 0], columns=STATE)
    _, paths = simulate_config("cube-toss", {"cases": first_rows, "duration": 1})
    simulated = np.array([path[STATE].to_numpy()[: tosses.shape[1]] for path in paths])
    position, rotation = errors(simulated, tosses).mean(axis=1)
    assert position < 13.5  # the best published figure
    assert rotation < 17  # chaos moves it by 0.3, and the published cube gives 18.2
