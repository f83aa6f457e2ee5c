"""Bodies of any shape, real losses and curved floors, against closed forms and another solver."""

import re

import numpy as np
import pytest
import trimesh
from typer.testing import CliRunner

import sweep
from sweep.cli import app
from sweep.config import load_sweep
from sweep.engine.kernels.trial import under_numpy
from sweep.errors import InputError
from sweep.models.backend import NUMPY
from sweep.models.rigid.events import reversal_columns, start_reversal, update_reversal
from sweep.models.top.theory.verdict import rattleback
from tests.bodies.reference import build
from tests.engine.jobs import job_of
from validation import ellipsoids, losses
from validation.drive import simulate_ideal as simulate
from validation.ellipsoids import FLOOR, SPUN
from validation.published import RPM
from validation.reference.ellipsoid import solve
from validation.throws import CUBE, throw

G = 9.81


def test_the_rattleback_reverses_one_way_and_its_mirror_image_the_other():
    sweeps = {"rpm": [48, -48], "body.inertia.xy": [2e-5, -2e-5]}
    runs, _ = simulate("rattleback", 6, restitution=0, **SPUN | FLOOR | sweeps)
    assert list(runs.reversed) == list(runs.rpm * runs["body.inertia.xy"] > 0)
    assert runs.reversal_time.dropna().to_numpy() == pytest.approx(2.26, rel=0.03)
    assert abs(runs.final_rpm[~runs.reversed]).to_numpy() == pytest.approx(45.2, rel=0.005)


def test_kane_and_levinsons_run():
    runs, _ = simulate("rattleback", 5, **ellipsoids.KANE_LEVINSON, **ellipsoids.ROLLING)
    assert runs.reversal_time[0] == pytest.approx(2.815, rel=0.02)
    assert runs.final_rpm[0] / RPM == pytest.approx(-4.2728, rel=0.04)


def test_a_mesh_of_the_rattleback_reverses_when_it_does():
    assert ellipsoids.mesh_reversal(trimesh.creation.icosphere(4)) == pytest.approx(2.26, rel=0.03)


@pytest.mark.parametrize("seed", range(4))
def test_theory_names_the_sense_in_which_a_rattleback_reverses(seed):
    uniform = np.random.default_rng(seed).uniform
    stone = {"radius_x": uniform(0.04, 0.07), "radius_y": uniform(0.01, 0.015), "length": 0.014}
    body = {"mass": 0.02, "shapes": [{"ellipsoid": stone | {"turn": 90 * seed + 10}}]}
    inertia = build(**body).inertia
    twisted = body | {"inertia": {"xy": inertia[0, 1] * (1.3 if seed % 3 else 0.7)}}
    runs, _ = simulate(twisted, 2, **FLOOR, rpm=[-90, 90], tilt=1, phase=45)
    sense = rattleback(build(**twisted)).sense
    assert np.sign(runs.rpm[runs.reversal_time.idxmin()]) == sense


@pytest.mark.parametrize(
    ("turns", "peak"),
    [
        ([90, 50], None),
        ([90, 40], 1),
        ([-90, -200, -100, -400], 2),
        ([0, 90, 0], 2),
        ([0, -30], None),
        ([20, -30], 1),
    ],
)
def test_a_reversal_is_a_peak_of_the_turn_that_is_undone_by_45_degrees(turns, peak):
    state = start_reversal(np.sign(turns[:1]))
    for step, angle in enumerate(np.radians(np.diff(turns, prepend=0)), 1):
        state = update_reversal(NUMPY, state, step, angle)
    [time] = reversal_columns(state, 1.0, True)["reversal_time"]
    assert time == peak if peak else np.isnan(time)


def test_a_lopsided_sphere_follows_the_solver_through_its_flip():
    body = ellipsoids.LOPSIDED.design() | {"shapes": [{"sphere": {"radius": 0.025}}]}
    _, [path] = simulate(body, 1.5, 20, **ellipsoids.LOPSIDED_LAUNCH)
    exact = solve(ellipsoids.LOPSIDED, path.t.to_numpy(), **ellipsoids.LOPSIDED_LAUNCH)
    assert path.tilt_deg.to_numpy() == pytest.approx(exact["tilt_deg"], abs=0.3)
    assert exact["tilt_deg"][[10, 20, 30]] == pytest.approx([55.8, 142.9, 161.6], abs=0.1)


@pytest.mark.parametrize("seed", [0, 2, 4])
def test_a_random_ellipsoid_follows_the_solver(seed):
    tilt, spin = ellipsoids.errors(seed, duration=0.5)
    assert tilt < 0.5 and spin < 0.01


def test_a_thrown_cube_comes_to_rest_on_the_face_that_is_down():
    runs = throw(CUBE, 16, sample_rate=200, duration=2.5)
    assert runs.stopped.all() and runs.energy_gain.max() < 1e-5 and runs.deepest.max() < 0.002
    assert runs.final_tilt.round(2).tolist() == runs.face.map({1: 0, 6: 180}).fillna(90).tolist()


def test_a_cube_is_launched_onto_each_face_as_it_is_listed():
    faces = build(**CUBE).faces
    runs, _ = simulate(
        CUBE, 0.5, rpm=0, cases=[{"tilt": it.tilt, "phase": it.phase} for it in faces]
    )
    assert runs.face.tolist() == [1, 2, 3, 4, 5, 6]


def test_the_report_counts_the_faces_and_maps_them(tmp_path):
    launch = {"rpm": 0, "tilt": [0, 90, 180], "phase": [0, 90]}
    sweep.run({"body": CUBE, "duration": 0.5, "parameters": launch}, out=tmp_path)
    shown = CliRunner().invoke(app, ["show", str(tmp_path), "--color", "face", "--explain"]).stdout
    assert re.search(r"Runs by face.*\n +1 +2 +3 +6\n +2 +1 +1 +2\n", shown)
    assert re.search(r"90 \| 1 +3 +6\n +0 \| 1 +2 +6\n", shown)


def test_a_tall_block_stands_without_trembling():
    block = {"mass": "1 kg", "shapes": [{"box": {"width": 0.005, "depth": 0.007, "length": 0.04}}]}
    runs, _ = simulate(block, 3, rpm=0, tilt=[0, 2], phase=[0, 20, 45], drop=0.0002)
    assert (runs.face == 1).all()


def test_a_rocking_block_loses_housners_share_at_each_landing():
    block = {"mass": "1 kg", "shapes": [{"box": {"width": 0.01, "depth": 0.03, "length": 0.04}}]}
    _, [path] = simulate(block, 0.4, 2000, 1e-4, rpm=0, tilt=6, restitution=0, friction=1)
    peaks = path[(path.tilt_deg.diff() > 0) & (path.tilt_deg.diff(-1) >= 0)]
    kept = (peaks.z - 0.02) / (peaks.z - 0.02).shift()
    assert kept.to_numpy()[1:5] == pytest.approx((1 - 1.5 / 17) ** 2, rel=0.01)


def test_a_cube_holds_on_a_slope_until_friction_gives_out():
    slopes = np.degrees(np.arctan([0.36, 0.45]))
    cases = [{"slope": each, "tilt": each, "phase": 30} for each in slopes]
    runs, (holds, slides) = simulate(CUBE, 1, 2, rpm=0, friction=0.4, cases=cases)
    assert np.ptp(holds.x) < 1e-4 and runs.face[0] == 1 and runs.outcome[0] == "upright"
    speed = G * np.cos(np.arctan(0.45)) * 0.05
    assert (slides.vx.iloc[-1], slides.vz.iloc[-1] / -0.45) == pytest.approx(
        [speed / np.hypot(1, 0.45)] * 2, rel=0.01
    )


def test_a_flat_end_spins_down_flat_only_if_it_is_launched_exactly_so():
    runs, _ = simulate("cylinder", 1, rpm=1500, tilt=[0, 0.01])
    assert runs.stop_time[0] == pytest.approx(1500 / RPM / (2 * 0.5 * G / 0.02), rel=0.02)
    assert runs.max_tilt[0] < 0.01 and runs.face[0] == 1
    assert runs.max_tilt[1] == pytest.approx(53.2, abs=2)  # by the reference solver
    exact = ["rpm=1500", "tilt=0", "patch_radius=0.5mm"]
    [warning] = load_sweep({"body": "cylinder"}, exact).warnings
    assert "try tilt=0.1" in warning


def test_a_coin_on_its_edge_stops_rocking():
    runs, _ = simulate("coin", 3, rpm=0, tilt=89.5, **{"body.coin.length": [0.001, 0.002, 0.004]})
    assert runs.stopped.all() and (runs.max_tilt < 90.5).all()


def test_air_drag_follows_the_laws_of_the_sphere_and_the_disc():
    assert [*losses.sphere_drag(), *losses.disc_drag()] == pytest.approx([1] * 5, rel=0.08)


def test_eulers_disk_ends_abruptly_and_on_time():
    exponent, time = losses.euler_disk()
    assert exponent == pytest.approx(2 / 3, abs=0.02) and time == pytest.approx(1, rel=0.03)


def test_hertzs_patch_and_contour_friction_on_a_ball():
    floor = {"contact_modulus": 1e8, "contour_friction": 0.02, "tilt": 0, "release": "rolling"}
    cases = [{"rpm": 300}, {"rpm": 0, "rpm_y": 0.5 / 0.02 * RPM}]
    _, (spun, rolled) = simulate(losses.BALL, 1, 1, cases=cases, **floor)
    patch = np.cbrt(3 * 4000 / 3 * np.pi * 0.02**3 * G * 0.02 / 4e8)
    slowing = 3 * np.pi / 16 * 0.5 * G * patch / (0.4 * 0.02**2)
    assert spun.wz[0] - spun.wz[1] == pytest.approx(slowing, rel=0.005)
    assert rolled.vx.to_numpy() == pytest.approx([0.5, 0.5 - 5 / 7 * G * 0.02], rel=0.005)


def test_a_ball_rolls_down_a_slope_and_to_and_fro_in_a_bowl():
    assert [*losses.slope_acceleration(), *losses.bowl_period()] == pytest.approx(
        [1] * 5, rel=0.002
    )


def test_the_floor_bears_a_ball_in_a_bowl_along_its_normal(tmp_path):
    launch = {"rpm": 0, "tilt": 0, "rpm_y": 200, "release": "rolling", "patch_radius": 0}
    floor = {"floor_radius": 0.1, "slope": 1e-12, "friction": 0.8}
    config = {"body": losses.BALL, "duration": 0.5, "sample_rate": 10, "parameters": launch | floor}
    path = sweep.run(config, out=tmp_path).trajectory(0, derived=True)
    pressing = G * (0.1 - path.z) / 0.08 + (path.vx**2 + path.vz**2) / 0.08
    assert path.normal_force.to_numpy() == pytest.approx(
        4000 / 3 * np.pi * 0.02**3 * pressing, rel=0.01
    )
    assert path.slip.max() < 1e-3


def test_in_a_bowl_a_top_has_fallen_once_its_rim_meets_the_wall():
    """The rim meets it at 8 degrees, where on a flat floor it would still be on its tip."""
    runs, _ = simulate("long-spinner", 2, rpm=0, tilt=2, floor_radius=0.15)
    assert runs.outcome[0] == "fallen" and runs.fell[0] and runs.final_tilt[0] < 9


@pytest.mark.parametrize(
    ("body", "argument", "words"),
    [
        ("tippe", "floor_radius=0.02", "too little room"),
        ("rattleback", "floor_radius=1", "so flat"),
        ("tippe", "contact_modulus=60Pa", "No solid"),
        ("tippe", "gravity=1e9m/s^2", "too heavy for its size"),
        ("rattleback", "body.mass=1e9kg", "too heavy for its size"),
    ],
)
def test_a_floor_that_the_model_cannot_follow_is_refused(body, argument, words):
    with pytest.raises(InputError, match=words):
        load_sweep({"body": body}, [argument])


@pytest.mark.parametrize(
    ("body", "arguments", "words"),
    [
        ("onion-top", ["contact_modulus=6e10", "patch_radius=0.1mm"], "isn't rounded"),
        ("long-spinner", ["contact_modulus=1e5Pa"], "too far"),
        ("long-spinner", ["floor=rubber", "gravity=25"], "too far"),
    ],
)
def test_a_tip_that_hertzs_law_does_not_fit_is_pointed_out(body, arguments, words):
    [warning] = load_sweep({"body": body}, arguments).warnings
    assert words in warning


@pytest.mark.parametrize("loss", [{"contour_friction": 0.01}, {"contact_modulus": 1e9}])
def test_a_loss_that_needs_a_rounded_surface_takes_nothing_from_corners(loss):
    """Under NumPy, as each loss would be another program to compile."""
    config = {"body": CUBE, "duration": 0.05, "sample_rate": 20}
    launch = {"rpm": 500, "tilt": 30, "patch_radius": 0, "air_density": 0}
    plain, lossy = (under_numpy(job_of(config, launch | terms))[1] for terms in ({}, loss))
    assert lossy["final_rpm"] == pytest.approx(plain["final_rpm"], rel=1e-6)


def test_the_figure_of_a_cube_in_a_bowl_adds_its_turn_and_a_side_view():
    config = load_sweep({"body": CUBE, "parameters": {"floor_radius": 0.3}})
    run, t = config.runs(config.points.rows()), np.arange(3) * 1e-5
    spinning = {"t": t, "z": 0.1, "qw": 1, "wz": 2 * np.pi}
    names = ["t", *config.trajectory_columns]
    samples = {name: np.zeros(3) + spinning.get(name, 0) for name in names}
    panels = {it.y.name: it for it in config.model.figure(run, 0.001, samples)}
    assert panels["turn about the vertical"].curves[0].y == pytest.approx(t)
    [floor] = panels["z"].outlines
    assert np.hypot(*(floor - [0, 300]).T) == pytest.approx(300)
