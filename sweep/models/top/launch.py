"""From parameters and bodies to a run's first state, and its step."""

from functools import reduce

import numpy as np

from sweep.models.backend import NUMPY, Backend, Floats, Scalar
from sweep.models.rigid.kinematics import RPM, Kinematics, tilted
from sweep.models.runs import Runs
from sweep.models.top.constants import MassProperties, symmetric
from sweep.models.top.contact import kick
from sweep.models.top.geometry.contacts import ContactGeometry, contact_geometry
from sweep.models.top.geometry.frames import Frame, Tracking
from sweep.models.top.geometry.hull import Hull
from sweep.models.top.spatial import Twist
from sweep.models.top.state import Impulses, Residues, State, Stride, Top
from sweep.models.vectors import ZERO, Quaternion, Vec3, is_zero, select

MAX_TURN = 0.35  # radians of precession in a step
MAX_SWING = 0.03  # of √(size / g), the time in which a body topples
MAX_ROCK = 0.04  # of √(height / g), in which one that lies low rocks
AUTO_STEPS = np.outer(10.0 ** -np.arange(3, 9), [1, 0.8, 0.5, 0.25, 0.125]).ravel().round(14)
WARM_UP = 4  # kicks that only give the first a guess, lest a body at rest on a slope start to slip
BOWL_ROUNDS = 5  # in which the height of a body in a bowl settles


def launch_motion(runs: Runs, top: Top, xp: Backend = NUMPY) -> Kinematics:
    """At release, over the origin, and in the floor's frame."""
    still, (orientation, spin) = np.zeros(len(runs)), _launch_rotation(xp, runs)
    upward = Vec3(still, still, still + 1)
    upward, orientation, _, spin = top.floor.from_world((upward, orientation, upward, spin))

    def lowered(position: Vec3) -> tuple[Vec3, Vec3]:
        """Onto the floor, and the arm to where it touches."""
        geometry = geometry_at(top, position, orientation, xp)
        nearest = geometry.contacts[0]
        for contact in geometry.contacts[1:]:
            nearest = select(xp, contact.gap < nearest.gap, contact, nearest)
        normal, arm = map(geometry.frame.to_parent, (nearest.frame.z, nearest.arm))
        return position - upward * (nearest.gap / normal.dot(upward)), arm

    position = Vec3(still, still, still)
    if not is_zero(top.floor.curvature):
        position = xp.fori_loop(lambda _, it, __: lowered(it)[0], None, position, 1, BOWL_ROUNDS)
    position, arm = lowered(position)
    rolling = Twist(Vec3(), spin).at(arm) * -1
    velocity = rolling * _is(runs, "release", "rolling") + Vec3(runs["push"], still, still)
    return position + upward * runs["drop"], orientation, velocity, spin


def geometry_at(
    top: Top, position: Vec3, orientation: Quaternion, xp: Backend = NUMPY
) -> ContactGeometry:
    """At a pose that no step has led to."""
    still, shape = np.zeros(np.shape(orientation.w)), top.shape
    if isinstance(shape, Hull):
        last = Tracking(corners=tuple(still if len(it.corners) > 1 else ZERO for it in shape.slots))
    else:
        last = Tracking(Vec3(still + 1, still) if shape.rims else Vec3())
    return contact_geometry(xp, top, position, orientation, last)


def make_state(top: Top, inertia: Scalar, motion: Kinematics, xp: Backend = NUMPY) -> State:
    """With its velocities at the same instant as its pose."""
    (position, orientation, velocity, spin), still = motion, np.zeros(len(inertia))
    rolling = ZERO if is_zero(top.rolling_friction) and is_zero(top.contour_friction) else still
    pivoting = ZERO if is_zero(top.patch_radius) and is_zero(top.hertz) else still
    count, level = top.shape.contacts, Vec3(still, still)
    return State(
        position=position,
        orientation=orientation,
        velocity=velocity,
        momentum=angular_momentum(inertia, orientation, spin),
        impulses=Impulses((Vec3(still, still, still),) * count, Vec3(rolling, rolling, pivoting)),
        gaps=(still + 1,) * count,
        stride=Stride(still, still),  # no drift came before
        # The floor itself corrects the height and its rate.
        residues=Residues(level, level, Vec3(still, still, still)),
        tracking=geometry_at(top, position, orientation, xp).tracking,
    )


def first_kick(xp: Backend, top: Top, state: State) -> State:
    """It takes the velocities half a step ahead of the pose."""
    whole = state._replace(stride=state.stride._replace(span=state.stride.span + 1))

    def improved(_: None, guess: Impulses, __: Scalar) -> Impulses:
        return kick(xp, top, whole._replace(impulses=guess)).impulses

    if not is_zero(top.floor.slope):
        state = state._replace(impulses=xp.fori_loop(improved, None, state.impulses, 0, WARM_UP))
    return kick(xp, top, state)


def auto_dt(runs: Runs) -> Floats:
    """The longest step of the ladder that resolves the run's fastest motion."""
    rung = np.searchsorted(
        1 / AUTO_STEPS, steps_per_second(NUMPY, runs, MassProperties.of(runs).inertia)
    )
    return AUTO_STEPS[np.minimum(rung, len(AUTO_STEPS) - 1)]


def steps_per_second(xp: Backend, runs: Runs, inertia: Scalar) -> Scalar:
    orientation, spin = _launch_rotation(xp, runs)
    transverse = xp.minimum(inertia[:, 0, 0], inertia[:, 1, 1])
    size = runs.of_subject(lambda body: body.reach)
    lowest = runs.of_subject(lambda body: np.inf if body.is_round else body.least_height)
    speed = xp.sqrt(runs["push"] ** 2 + 2 * runs["gravity"] * runs["drop"])
    needs = (
        xp.sqrt(angular_momentum(inertia, orientation, spin).squared) / transverse / MAX_TURN,
        xp.sqrt(spin.squared) / (2 * MAX_TURN),  # a slim body spins faster than it precesses
        speed / size / MAX_TURN,  # friction turns speed into spin
        xp.sqrt(runs["gravity"] / size) / MAX_SWING,
        xp.sqrt(runs["gravity"] / lowest) / MAX_ROCK,
    )
    return reduce(xp.maximum, needs)


def tossed(runs: Runs, duration: float) -> Runs:
    """The runs thrown end over end from their side, weightless and clear of the floor.

    In turn they flip, rise, and pass both marks too quickly to hold either.
    """
    turns = np.array([0.2, -0.2, 0.9])
    size = runs.of_subject(lambda body: body.reach)
    launch = {
        **dict.fromkeys(["rpm", "rpm_x", "push", "gravity", "phase"], 0.0),
        "tilt": 90.0,
        "rpm_y": 60 * turns / duration,
        "drop": 2 * size,
        "flip_angle": 100.0,
        "flip_hold": 0.6 * duration,
    }
    return runs.with_values(launch)


def landing(runs: Runs, duration: float, bouncing: bool) -> Runs:
    """The runs spinning and sliding at every tilt: on the floor, or striking it at 0.3 m/s."""
    launch = {
        **dict.fromkeys(["rpm_x", "rpm_y"], 0.0),
        "tilt": np.linspace(5, 175, len(runs)),
        "rpm": 60 / duration,
        "push": 0.1,
        "gravity": 1 / duration,
        "drop": 0.045 * duration if bouncing else 0,
        "friction": 0.3,
        "restitution": 0.5,
    }
    return runs.with_values(launch)


def _launch_rotation(xp: Backend, runs: Runs) -> tuple[Quaternion, Vec3]:
    half = xp.numpy.radians(runs["phase"]) / 2
    turned = Quaternion(xp.cos(half), ZERO, ZERO, xp.sin(half))
    orientation, own_axis = tilted(runs["tilt"], xp).after(turned), _is(runs, "spin_axis", "body")
    own = Vec3(runs["rpm_x"], runs["rpm_y"], runs["rpm"] * own_axis)
    spin = Frame.of(orientation).to_parent(own) + Vec3(z=runs["rpm"] * (1 - own_axis))
    return orientation, spin * RPM


def _is(runs: Runs, name: str, choice: str) -> Floats:
    return (runs[name] == choice).astype(float)


def angular_momentum(inertia: Scalar, orientation: Quaternion, spin: Vec3) -> Vec3:
    """Over the mass, if the inertia is."""
    axes = Frame.of(orientation)
    return axes.to_parent(symmetric(inertia).times(axes.from_parent(spin)))
