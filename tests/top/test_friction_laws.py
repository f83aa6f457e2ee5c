"""Friction laws that are made up here, and added without a change to any source file."""

import numpy as np
import pytest

import sweep
from sweep.config import load_sweep
from sweep.engine import cache
from sweep.models.spec import Parameter
from sweep.models.top import model
from sweep.models.top.friction import LAWS, FrictionLaw
from validation.drive import simulate_ideal as simulate
from validation.published import RPM

G, RADIUS, MASS = 9.81, 0.02, 0.03
BALL = {"mass": MASS, "shapes": [{"sphere": {"radius": RADIUS, "z": 0}}]}
SLIDING = {"rpm": 0, "push": 1, "friction": 0.1, "patch_radius": 0, "air_density": 0}


class Oily(FrictionLaw):
    """The coefficient grows with the slip speed and with the normal force."""

    parameters = (
        Parameter("per_speed", 0, "s/m", "growth of the coefficient with slip", 0),
        Parameter("per_load", 0, "1/N", "growth of the coefficient with load", 0),
    )
    varies = True

    def coefficient(self, xp, contact, so_far):
        if "per_speed" in self.constants:
            so_far = so_far + self.constants["per_speed"] * contact.slip_speed(xp)
        if "per_load" in self.constants:
            so_far = so_far + self.constants["per_load"] * contact.normal_force
        return so_far


class Sticky(FrictionLaw):
    """A fixed torque against rolling, whatever the load."""

    parameters = (Parameter("adhesion", 0, "N m", "torque against rolling", 0),)
    resists_rolling = True

    @classmethod
    def prepare(cls, used, mass, dt):
        return {"impulse": used["adhesion"] * dt / mass}

    def rolling_torque(self, xp, axis, loads, so_far):
        return so_far + axis * self.constants["impulse"]


@pytest.fixture(autouse=True)
def further_laws(monkeypatch):
    monkeypatch.setattr(model, "MODEL", model.TopModel((*LAWS, Oily, Sticky)))
    monkeypatch.setattr(cache, "folder", lambda: None)  # its keys don't cover this file's code


def sliding_speed(time, friction, per_speed):
    """The slip u obeys du/dt = -7/2·g·(μ + c·u), and the ball loses 2/7 of what the slip does."""
    offset = friction / per_speed
    slip = (1 + offset) * np.exp(-3.5 * G * per_speed * np.asarray(time)) - offset
    return 1 - 2 / 7 * (1 - np.maximum(slip, 0))


def test_a_coefficient_that_depends_on_slip_and_load_slows_a_ball_as_it_should():
    _, [path] = simulate(BALL, 0.4, 100, per_speed=0.2, per_load=0.1, **SLIDING)
    expected = sliding_speed(path.t, 0.1 + 0.1 * MASS * G, 0.2)
    assert path.vx.to_numpy() == pytest.approx(expected, abs=3e-4)
    assert expected[-1] == pytest.approx(5 / 7)


def test_the_coefficient_also_sets_the_torque_against_pivoting():
    """The toy has two contacts, each with its own coefficient. Upright, one bears its weight."""
    body = load_sweep({"body": "tippe"}).designs["tippe"].build({})
    runs, _ = simulate("tippe", 0.5, rpm=600, tilt=0, friction=0.1, per_load=0.2 / (body.mass * G))
    torque = 3 * np.pi / 16 * 0.3 * body.mass * G * 0.0005
    lost = 0.5 * torque / body.inertia_axial * RPM
    assert 600 - runs.final_rpm[0] == pytest.approx(lost, rel=0.01)


def test_a_torque_against_rolling_stops_a_ball_at_a_steady_rate():
    rolling = {"rpm": 0, "tilt": 0, "push": 0.5, "rpm_y": 0.5 / RADIUS * RPM}
    _, [path] = simulate(BALL, 3, 10, adhesion=2e-4, **rolling)
    slowing = 5 / 7 * 2e-4 / (MASS * RADIUS)
    assert path.vx.to_numpy() == pytest.approx(np.maximum(0.5 - slowing * path.t, 0), abs=1e-3)


def test_a_law_is_compiled_in_only_for_the_runs_that_use_it():
    config = load_sweep({"body": BALL, "parameters": {"per_speed": [0, 0.2]}})
    runs, used = config.runs(config.points.rows()), []
    for dynamics, rows in config.model.group(runs):
        constants, _ = dynamics.prepare(runs.take(rows), 0.001, 1)
        used.append(any(isinstance(law, Oily) for law in constants.top.friction.laws))
    assert used == [False, True]


def test_the_simulator_takes_a_new_laws_parameter():
    trajectory = sweep.simulator({"body": BALL, "parameters": SLIDING}, [0.1])
    speed = np.asarray(trajectory({"per_speed": 0.2})["vx"])
    assert speed == pytest.approx(sliding_speed([0.1], 0.1, 0.2), abs=3e-4)


def test_the_closed_form_of_the_threshold_is_withheld_under_a_new_law():
    ideal = {"patch_radius": 0, "air_density": 0, "slip_speed": 0.05, "per_speed": [0, 0.2]}
    config = load_sweep({"body": "cohen", "parameters": ideal})
    theory = config.model.theory(config.runs(config.points.rows()), "rpm", "flipped")
    assert list(np.isfinite(theory.values)) == [True, False]
    assert theory.remarks[-1].strip() == "per_speed=0"
