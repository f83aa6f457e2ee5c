"""Lasting contact: sliding, rolling, rest, piles and jams."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from pytest import approx
from scipy.integrate import solve_ivp

from sweep.engine.jobs import chunks
from sweep.models.ball.dynamics import BallDynamics
from tests.ball.arenas import CLOSED_RING, RING, SQUARE, G, bounce_one, polygon
from validation.long_runs import bounce


def test_a_sliding_ball_ends_up_rolling_at_five_sevenths():
    run, path = bounce_one(SQUARE, 1, 100, x=-0.9, y=-0.95, speed=2, friction=0.2, restitution=0)
    assert_allclose(path["vx"], np.maximum(2 - 0.2 * G * path["t"], 10 / 7), atol=2e-3)
    assert path["vx"][-1] == approx(10 / 7, abs=1e-12)
    assert path["w"][-1] == approx(-10 / 7 / 0.05)
    assert_allclose(path["y"], -0.95, atol=2e-6)
    assert run.bounces == 0


@pytest.mark.parametrize("restitution", [0, 1])
@pytest.mark.parametrize(("friction", "inertia"), [(0, 1), (1, 7 / 5)])
def test_a_ball_in_a_bowl_swings_as_a_pendulum(friction, inertia, restitution):
    start = {"x": 0.95 * np.sin(0.8), "y": -0.95 * np.cos(0.8), "speed": 0}
    run, path = bounce_one(CLOSED_RING, 3, 10, friction=friction, restitution=restitution, **start)

    def pendulum(t, state):
        return state[1], -G / 0.95 / inertia * np.sin(state[0])

    swing = solve_ivp(pendulum, (0, 3), (0.8, 0), t_eval=path["t"], rtol=1e-9, atol=1e-9).y[0]
    assert_allclose(np.arctan2(path["x"], -path["y"]), swing, atol=1e-5)
    assert run.energy_drift < 1e-5


def test_a_ball_leaves_the_wall_where_gravity_outpulls_the_curve():
    """From the bottom at v² = 3.5 g ρ, that is 30° above the centre."""
    speed = np.sqrt(3.5 * G * 0.95)
    _, path = bounce_one(CLOSED_RING, 0.8, 500, y=-0.95, speed=speed, restitution=0)
    apex = 0.95 / 2 + 0.95 / 2 * np.cos(np.pi / 6) ** 2 / 2
    assert path["y"].max() == approx(apex, abs=1e-3)


def test_a_resting_ball_drops_through_the_gap_when_it_comes_round():
    ring = RING | {"gap_angle": 90}
    runs, _ = bounce(ring, 5, y=-0.9, speed=0, restitution=0, **{"arena.rpm": [-15, 0, 10]})
    leeway = 9 - np.degrees(np.arcsin(0.05))
    assert list(runs.outcome) == ["escaped", "resting", "escaped"]
    assert_allclose(runs.escape_time, (180 - leeway) / np.array([90, np.nan, 60]), atol=2e-3)


def test_a_turning_ring_spins_a_ball_up_until_it_rolls():
    run, path = bounce_one(CLOSED_RING | {"rpm": 10}, 1, 5, y=-0.95, speed=0, friction=0.5)
    along = (path["x"] * path["vy"] - path["y"] * path["vx"]) / 0.95
    assert (along + 0.05 * path["w"])[-1] == approx(np.pi / 3, abs=5e-3)
    assert run.energy_drift < 1e-5


@pytest.mark.parametrize("half_width", [1, 0.1])
def test_a_ball_comes_to_rest_in_the_bottom_of_a_wedge(half_width):
    wedge = polygon([0, 0], [half_width, 1], [-half_width, 1])
    runs, paths = bounce(wedge, 4, 1, y=0.8, radius=0.02, restitution=[0, 0.5], friction=[0, 0.3])
    assert set(runs.outcome) == {"resting"}
    assert_allclose(paths["y"][:, -1], 0.02 / np.sin(np.arctan(half_width)), atol=1e-4)
    assert runs.energy_drift.max() < 1e-3


@pytest.mark.parametrize("rotation", [0, 40])
def test_a_ball_comes_to_rest_in_a_wedge_of_two_degrees(rotation):
    half_angle, start = np.radians(1), 0.8j * np.exp(1j * np.radians(rotation))
    wedge = polygon([0, 0], [np.tan(half_angle), 1], [-np.tan(half_angle), 1])
    launch = {"x": start.real, "y": start.imag, "restitution": [0, 0.5], "friction": [0, 0.3]}
    runs, paths = bounce(wedge | {"rotation": rotation}, 4, 1, radius=0.004, **launch)
    assert set(runs.outcome) == {"resting"}
    from_corner = np.hypot(paths["x"], paths["y"])[:, -1]
    assert_allclose(from_corner, 0.004 / np.sin(half_angle), atol=1e-4)
    assert runs.energy_drift.max() < 3e-3


def test_a_pile_stands_in_a_narrow_box():
    box = polygon([0, 0], [0.3, 0], [0.3, 2], [0, 2])
    box["balls"] = [{"x": 0.19, "y": 0.6}, {"x": 0.11, "y": 1}]
    run, path = bounce_one(box, 4, 1, x=0.11, y=0.2, speed=0, radius=0.1, restitution=0.2)
    assert run.outcome == "resting"
    heights = [path[name][-1] for name in ("y", "y2", "y3")]
    assert_allclose(heights, 0.1 + np.sqrt(0.03) * np.arange(3), atol=1e-4)


def test_balls_in_a_row_pass_through_inelastic_collapse():
    row = SQUARE | {"balls": [{"x": 0, "y": 0}, {"x": 0.15, "y": 0}]}
    run, path = bounce_one(row, 1, 1, x=-0.5, gravity=0, restitution=0.01)
    assert run.outcome == "moving"
    assert_allclose([path[name][-1] for name in ("vx", "vx2", "vx3")], 1 / 3, atol=1e-6)


def test_a_ball_that_exactly_fits_is_given_up_at_once():
    runs, _ = bounce(SQUARE, 0.1, radius=[0.999, 1], gravity=0)
    assert list(runs.outcome) == ["moving", "stalled"]
    assert list(runs.bounces) == [50, 1]


def test_a_ball_that_is_too_fast_to_follow_is_given_up(monkeypatch):
    prepare = BallDynamics.prepare

    def with_a_small_budget(*arguments, **keys):
        constants, state = prepare(*arguments, **keys)
        return constants, state._replace(step_budget=np.full_like(state.step_budget, 500))

    monkeypatch.setattr(BallDynamics, "prepare", with_a_small_budget)
    runs, _ = bounce(SQUARE, 0.1, speed=[1, 1e9])
    assert list(runs.outcome) == ["moving", "stalled"]


def test_a_run_without_steps_pauses_often_but_not_endlessly():
    def calls(duration):
        return len(list(chunks(np.empty(0), duration, 0, 32)))

    assert (calls(1), calls(640), calls(1e7)) == (1, 80, 1024)
