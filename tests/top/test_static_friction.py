"""Static friction, Stribeck's fall and the viscous part, against closed forms and the reference."""

import numpy as np
import pytest
from scipy.integrate import quad
from scipy.optimize import brentq

from sweep.config import load_sweep
from sweep.errors import InputError
from sweep.models.backend import NUMPY
from sweep.models.top.friction import LAWS, with_coefficient
from sweep.models.top.model import TopModel
from sweep.models.top.step import step
from validation.drive import simulate
from validation.friction import CUBE, G, curve, down_the_slope, on_slope, tilt_error
from validation.published import RPM
from validation.reference.bodies import BALL
from validation.reference.friction import excess_on_patch
from validation.reference.launch import Launch

RADIUS, MASS, MODULUS = 0.025, 0.015, 1e9  # of BALL, and for its patch
LEVEL = 1e-9  # a slope's tangent. At 0, or with no viscous part, it would be another program
LAW = {"friction": 0.3, "static_friction": 0.5, "stribeck_speed": 0.001, "viscous_friction": 1e-9}


def run(body, duration, cases, rate=None, **shared):
    """The paths of these cases. What a case leaves out is as in LAW, at rest on a level floor."""
    rest = LAW | on_slope(LEVEL) | {"rpm": 0, "push": 0, "drop": 0, "phase": 0}
    cases = [rest | each for each in cases]
    return cases, simulate(body, duration, rate or 1 / duration, cases=cases, **shared)[1]


def slide(duration, *cases):
    """How far the cube goes down its slope, and how fast at the end, with the default losses."""
    cases, paths = run(CUBE, duration, cases)
    return np.transpose([down_the_slope(*each) for each in zip(cases, paths, strict=True)])


def roll(duration, *cases, body=BALL, rate=None):
    lossless = {"air_density": 0, "contour_friction": 0, "contact_modulus": MODULUS}
    return run(body, duration, cases, rate, restitution=0.5, **lossless)[1]


@pytest.mark.parametrize("width", [0, 1e-4, 1e-3, 1e-2])
def test_a_block_stays_up_to_the_static_angle_and_then_slides_with_friction(width):
    tangents = [0.31, 0.45, 0.498, 0.502, 0.55]
    cases = [on_slope(it) | {"stribeck_speed": width, "phase": 25} for it in tangents]
    (distance, early), (_, late) = slide(1, *cases), slide(2, *cases)
    assert distance[:3] == pytest.approx(0, abs=1e-6)
    assert late[:3] == pytest.approx(0, abs=1e-6)
    expected = [G * (it - 0.3) / np.hypot(1, it) for it in tangents[3:]]
    assert (late - early)[3:] == pytest.approx(expected, rel=1e-3)


def test_a_block_that_is_pushed_down_keeps_sliding_unless_it_is_slower_than_the_fall():
    pushed = on_slope(0.4) | {"push": 0.02}
    _, speeds = slide(1, pushed, pushed | {"stribeck_speed": 0.05})
    assert speeds == pytest.approx([0.02 + G * 0.1 / np.hypot(1, 0.4), 0], abs=1e-3)


def test_a_block_that_is_pushed_up_sticks_where_it_stops():
    random = np.random.default_rng(0)
    static, pushes = random.uniform(0.15, 0.6, 64), random.uniform(0.1, 0.8, 64)
    sliding, tangents = (
        static * random.uniform(0.2, 0.7, 64),
        static * random.uniform(0.7, 0.97, 64),
    )
    cases = [
        on_slope(tangent)
        | {"friction": mu, "static_friction": most, "push": -push, "phase": random.uniform(0, 90)}
        | {"stribeck_speed": random.choice([0, 1e-4, 1e-3])}
        for tangent, mu, most, push in zip(tangents, sliding, static, pushes, strict=True)
    ]
    distance, speed = slide(1, *cases)
    braking = G * (tangents + sliding) / np.hypot(1, tangents)
    assert distance == pytest.approx(-(pushes**2) / (2 * braking), abs=3e-4)
    assert speed == pytest.approx(0, abs=1e-5)


def test_a_block_stops_at_the_distance_that_the_whole_curve_gives():
    law = LAW | {"stribeck_speed": 0.2, "viscous_friction": 0.4}
    [distance], _ = slide(1, law | {"push": 0.6})
    expected, _ = quad(lambda speed: speed / (G * curve(speed, **law)), 0, 0.6)
    assert distance == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize(
    "law",
    [
        *({"viscous_friction": each} for each in (1, 30, 1000)),
        *({"friction": 0.9, "stribeck_speed": each} for each in (1e-3, 1e-2)),
    ],
)
def test_a_rising_coefficient_gives_a_terminal_speed_however_steep_it_is(law):
    _, [speed] = slide(2, on_slope(0.6) | law)
    assert curve(speed, **LAW | law) == pytest.approx(0.6, rel=1e-3)


@pytest.mark.parametrize("width", [0, 1e-3])
@pytest.mark.parametrize("upright", [True, False])
def test_a_ball_rolls_up_to_the_static_limit(width, upright):
    """It needs 2/7 of the slope's tangent. Sliding, it gains a slip of g·cos·(tan − 7μ/2)."""
    tangents, law = np.array([0.4, 0.68, 0.72]), {"friction": 0.1, "static_friction": 0.2}
    law |= {"stribeck_speed": width, "phase": 84} | ({} if upright else {"tilt": 90})
    paths = roll(1, *(on_slope(it) | law for it in tangents))
    ends = [path.iloc[-1] for path in paths]
    slips = [np.hypot(end.vx, end.vz) - RADIUS * end.wy for end in ends]
    assert slips[:2] == pytest.approx([0, 0], abs=2e-3)
    assert slips[2] == pytest.approx(G * (0.72 - 0.35) / np.hypot(1, 0.72), rel=0.02)


def test_a_bounce_follows_the_coefficient_as_the_slip_falls():
    """A unit of normal impulse takes 7/2·μ(u) from the slip u, and 2/7 of that from the ball."""
    changes = [{}, {"stribeck_speed": 0.5}, {"viscous_friction": 0.2}]
    laws = [LAW | {"friction": 0.05, "static_friction": 0.15} | each for each in changes]
    paths = roll(0.15, *(law | {"push": 0.8, "drop": 0.05} for law in laws))
    impulse = 1.5 * np.sqrt(2 * G * 0.05)
    for law, path in zip(laws, paths, strict=True):

        def impulse_left(slip, law=law):
            return impulse - quad(lambda speed: 2 / 7 / curve(speed, **law), slip, 0.8)[0]

        lost = 2 / 7 * (0.8 - brentq(impulse_left, 0.01, 0.8))
        assert 0.8 - path.vx.iloc[-1] == pytest.approx(lost, rel=5e-3)


def test_a_landing_with_no_slip_sticks_if_static_friction_can_hold_it_and_else_slides():
    """On its side, Cohen's sphere needs a friction of 1/7 of the normal impulse to stick."""
    landing = {"tilt": 90, "drop": 0.05, "friction": 0.05}
    cases = [landing | {"static_friction": each} for each in (0.15, 0.135)]
    ends = [path.iloc[-1] for path in roll(0.11, *cases, body="cohen")]
    ratios = [abs(end.vx) / (end.vz + G * 0.11) for end in ends]
    assert ratios == pytest.approx([1 / 7, 0.05], rel=5e-3)


def test_a_spin_on_the_spot_meets_the_coefficient_at_the_speed_of_its_patch():
    patch = np.cbrt(3 * MASS * G * RADIUS / (4 * MODULUS))
    changes = [{}, {"stribeck_speed": 0.4}, {"stribeck_speed": 0.02}, {"viscous_friction": 20}]
    paths = roll(0.2, *(each | {"rpm": 1500} for each in changes))
    for change, path, slack in zip(changes, paths, (0.003, 0.003, 0.02, 0.003), strict=True):
        launch = Launch(**LAW | change)
        torque = 3 * np.pi / 16 * 0.3 + excess_on_patch(launch, 0, patch * path.wz.mean())[1]
        lost = 0.2 * torque * G * patch / (0.4 * RADIUS**2)
        assert 1500 / RPM - path.wz.iloc[-1] == pytest.approx(lost, rel=slack)


@pytest.mark.parametrize(
    "change",
    [
        {"rpm": 700, "tilt": 40},  # it slides, and then rolls
        {"rpm": 300, "tilt": 60, "friction": 0.05},  # only static friction lets it roll
        {"stribeck_speed": 0.2},
        {"friction": 0, "static_friction": 0, "viscous_friction": 3},
    ],
)
def test_a_top_follows_the_reference(change):
    assert tilt_error(LAW | {"rpm": 1800, "tilt": 10, "patch_radius": 0} | change, 0.6) < 0.2


def test_no_curve_adds_energy():
    random = np.random.default_rng(1)
    cases = [
        {
            **{name: random.uniform(0, 1) for name in ("friction", "static_friction", "push")},
            "stribeck_speed": 10 ** random.uniform(-5, -0.5),
            "viscous_friction": 10 ** random.uniform(-3, 3),
            "rpm": random.uniform(0, 600),
            "tilt": random.uniform(0, 180),
            "drop": random.uniform(0, 0.03),
        }
        for _ in range(64)
    ]
    for paths in (roll(1, *cases, body="cohen", rate=100), run(CUBE, 1, cases, 100)[1]):
        energies = np.array([path.energy for path in paths])
        rises = energies - np.minimum.accumulate(energies, axis=1)
        assert (rises / energies[:, :1]).max() < 0.01


def speed_under(function, steps, **parameters):
    """BALL's speed under a user's coefficient, stepped by NumPy."""
    sliding = {"rpm": 0, "push": 1, "patch_radius": 0, "air_density": 0}
    config = load_sweep({"body": BALL, "parameters": sliding | parameters})
    runs = config.runs(config.points.rows())
    [(dynamics, _)] = TopModel(with_coefficient(LAWS, function, ["friction"])).group(runs)
    with np.errstate(invalid="ignore"):
        constants, carry = dynamics.prepare(runs, 0.001, 1)
        for index in range(steps):
            carry = step(NUMPY, constants[:2], carry, index)
    return carry.state.velocity.x[0]


def test_a_users_coefficient_never_sees_a_force_of_zero():
    def hertzian(slip_speed, normal_force, parameters):
        return parameters["friction"] * normal_force ** (-1 / 3)

    # Over a flight and a landing that doesn't bounce, the normal impulse is that of gravity.
    speed = speed_under(hertzian, 40, friction=0.05, drop=0.001, restitution=0)
    assert 1 - speed == pytest.approx(0.05 * (MASS * G) ** (-1 / 3) * G * 0.0405, rel=0.02)


@pytest.mark.parametrize("bad", [-0.1, np.nan, np.inf])
def test_a_users_coefficient_that_turns_bad_on_the_way_spoils_the_run(bad):
    def coefficient(slip_speed, normal_force, parameters):
        return np.where((slip_speed > 0.8) & (slip_speed < 0.9), bad, 0.3)

    assert np.isnan(speed_under(coefficient, 30))


def structures(**parameters):
    config = load_sweep({"body": "cohen", "parameters": parameters})
    return [dynamics for dynamics, _ in config.model.group(config.runs(config.points.rows()))]


def test_the_program_is_the_usual_one_while_the_laws_are_unused():
    assert structures(static_friction="auto", viscous_friction=0) == structures()
    assert structures(static_friction=0.6) != structures() != structures(viscous_friction=1)


def test_stribeck_speed_needs_a_static_friction_and_its_unit():
    [warning] = load_sweep({"body": "cohen", "parameters": {"stribeck_speed": 0.01}}).warnings
    assert "stribeck_speed has no effect" in warning
    with pytest.raises(InputError, match="Give a static_friction"):
        structures(stribeck_speed=[0.01, 0.02])
    with pytest.raises(InputError, match="write 5mm/s"):
        structures(static_friction=0.6, stribeck_speed=5)


@pytest.mark.parametrize(
    ("typed", "meant"),
    [("kinetic", ""), ("sliding", ""), ("statik", "static_"), ("roll", "rolling_")],
)
def test_another_name_for_friction_is_not_taken_for_static_friction(typed, meant):
    with pytest.raises(InputError, match=f"did you mean {meant}friction"):
        structures(**{f"{typed}_friction": 0.3})


def test_the_closed_form_of_the_flip_holds_for_any_friction_that_never_sticks():
    cases = [
        {"friction": 0.3, "static_friction": 0.5, "viscous_friction": 0, "slip_speed": 0.05},
        {"friction": 0, "static_friction": "auto", "viscous_friction": 3, "slip_speed": 0},
        {"friction": 0, "static_friction": 0.5, "viscous_friction": 3, "slip_speed": 0},
    ]
    ideal = {"patch_radius": 0, "air_density": 0}
    config = load_sweep({"body": "cohen", "parameters": ideal, "cases": cases})
    theory = config.model.theory(config.runs(config.points.rows()), "rpm", "flipped")
    assert list(np.isfinite(theory.values)) == [True, True, False]


def test_the_closed_form_of_the_flip_is_withheld_where_a_state_replaces_the_launch():
    ideal = {"patch_radius": 0, "air_density": 0, "slip_speed": 0.05, "start.vx": [0.1, "auto"]}
    config = load_sweep({"body": "cohen", "parameters": ideal})
    theory = config.model.theory(config.runs(config.points.rows()), "rpm", "flipped")
    assert list(np.isfinite(theory.values)) == [False, True]
    assert theory.remarks[-1].strip() == "start.vx=auto"
