"""The reference solver against motions that can be worked out on paper."""

import numpy as np
import pytest
from scipy.integrate import dblquad

from validation.reference.bodies import SOLIDS
from validation.reference.forces import rates
from validation.reference.friction import contensou, excess_on_patch
from validation.reference.impact import energy, mass_matrix
from validation.reference.launch import AXIS, HEIGHT, MOTION, RPM, SPIN, VELOCITY, Launch
from validation.reference.measures import BOTH_TOUCH, edges
from validation.reference.motion import gap, samples, solve, steps, tilt_of
from validation.reference.solid import Solid, sphere

G = 9.81
RADIUS = 0.02
BALL = Solid(0.4 * RADIUS**2, 0.4 * RADIUS**2, (sphere(0, RADIUS),))
TIMES = np.linspace(0, 1, 101)


def test_a_sliding_ball_rolls_at_five_sevenths():
    states = solve(BALL, Launch(rpm=0, push=1, friction=0.2), TIMES)
    assert states[:, VELOCITY][:, 0] == pytest.approx(np.maximum(1 - 0.2 * G * TIMES, 5 / 7))


def test_a_patch_slows_an_upright_spin_evenly_and_stops_it():
    states = solve(BALL, Launch(rpm=60, tilt=0, friction=0.4, patch_radius=0.001), TIMES)
    slowing = 3 * np.pi / 16 * 0.4 * G * 0.001 / BALL.axial
    exact = np.maximum(60 / RPM - slowing * TIMES, 0)
    assert states[:, SPIN][:, 2] == pytest.approx(exact, abs=1e-3)


@pytest.mark.parametrize("slip", [0.3, 0.9, 2.5])
def test_the_quadrature_over_a_patch_gives_contensous_law_and_the_viscous_one(slip):
    constant = Launch(friction=0, static_friction=1, stribeck_speed=1e9)
    assert excess_on_patch(constant, slip, 1) == pytest.approx(contensou(slip), abs=1e-3)
    viscous = Launch(friction=0, viscous_friction=1)
    assert excess_on_patch(viscous, slip, 1) == pytest.approx((slip, 2 / 5))


def test_rolling_friction_slows_a_ball_at_a_steady_rate():
    states = solve(BALL, Launch(rpm=0, push=0.5, rolling_friction=0.0005), TIMES)
    slowing = -np.diff(states[20:, VELOCITY][:, 0]) / TIMES[1]
    assert slowing == pytest.approx(5 / 7 * G * 0.0005 / RADIUS, rel=1e-5)


def test_a_dropped_ball_bounces_in_a_geometric_series_until_it_lands_slowly():
    run = list(steps(BALL, Launch(rpm=0, drop=0.05, restitution=0.5), 0.5))
    speeds = np.sqrt(2 * G * 0.05) * 0.5 ** np.arange(20)
    flights = [speeds[0] / G, *speeds[speeds > 0.03] / G]
    assert [step.end for step in run if step.lands] == pytest.approx(np.cumsum(flights), abs=1e-6)
    assert run[-1].closed


@pytest.mark.parametrize("friction", [0.1, 0.5])
def test_a_bounce_takes_speed_by_coulombs_law_or_until_the_ball_rolls(friction):
    launch = Launch(rpm=0, push=1, drop=0.05, friction=friction, restitution=0.8)
    impulse = 1.8 * np.sqrt(2 * G * 0.05)
    [state] = solve(BALL, launch, np.array([0.15]))
    assert state[VELOCITY][0] == pytest.approx(max(1 - friction * impulse, 5 / 7), rel=1e-5)


@pytest.mark.parametrize(
    ("body", "rpm", "tilt"), [("egg", 600, 50), ("flat-stem", 300, 128), ("flat-stem", 600, 170)]
)
def test_without_friction_a_top_keeps_its_energy_and_both_momenta(body, rpm, tilt):
    solid = SOLIDS[body]
    states = solve(solid, Launch(rpm, tilt, friction=0), TIMES / 4)
    kept = []
    for state in states:
        mass = mass_matrix(solid, state[AXIS])
        momentum = (mass @ state[MOTION])[:3]
        total = energy(mass, state[MOTION]) + G * state[HEIGHT]
        kept.append([total, momentum[2], momentum @ state[AXIS]])
    assert np.ptp(tilt_of(states)) > 0.01
    assert np.array(kept) / kept[0] == pytest.approx(1, abs=1e-6)
    assert [min(gap(p, s) for p in solid.parts) for s in states] == pytest.approx(
        0 * TIMES, abs=1e-8
    )


def test_jelletts_integral_holds_through_bounces_and_sliding():
    solid = SOLIDS["cohen"]
    states = solve(solid, Launch(900, 30, drop=0.02, push=0.2, patch_radius=0), TIMES)
    jellett = 0.025 * states[:, SPIN][:, 2] - 0.005 * np.sum(states[:, SPIN] * states[:, AXIS], 1)
    assert jellett == pytest.approx(jellett[0], rel=1e-6)


def test_a_top_comes_to_rest_on_ball_and_stem_which_share_its_weight_as_a_lever():
    solid = Solid(1e-4, 1e-4, (sphere(-0.004, 0.015), sphere(0.009, 0.005)))
    launch = Launch(rpm=0, tilt=120, friction=0)
    run = list(steps(solid, launch, 1))
    [state] = samples(run, TIMES[-1:])
    assert tilt_of(state) == pytest.approx(BOTH_TOUCH, abs=1e-5)
    _, loads = rates(solid, launch, 1e-6, solid.parts, state)
    assert len(run[-1].closed) == 2
    assert loads == pytest.approx([9 / 13 * G, 4 / 13 * G])


@pytest.mark.parametrize("s", [0.5, 2, 60])
def test_contensous_forms_are_coulombs_law_summed_over_the_patch(s):
    def summed(lever):
        def at(angle, r):
            pressure = 3 / (2 * np.pi) * np.sqrt(1 - r**2)
            slip = np.hypot(s + r * np.cos(angle), r * np.sin(angle))
            return pressure * r * lever(r, np.cos(angle)) / slip

        return 2 * dblquad(at, 0, 1, 0, np.pi, epsabs=1e-8)[0]

    exact = summed(lambda r, cos: s + r * cos), summed(lambda r, cos: r * (r + s * cos))
    assert contensou(s) == pytest.approx(exact, rel=1e-6)


def test_edges_are_found_to_a_whole_rpm():
    found = edges(lambda rpm: 13 <= rpm < 40 or rpm >= 71, range(0, 101, 10))
    assert list(found) == [13, 40, 71]
