"""From parameters and bodies to a run's first state, and its step."""

from dataclasses import replace

import numpy as np

from sweep.models.backend import NUMPY, Floats
from sweep.models.rigid.kinematics import RPM, Kinematics, tilted
from sweep.models.runs import Runs
from sweep.models.top.constants import tensors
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
BOWL_ROUNDS = 5  # in which the height of a body in a bowl settles


def launch_motion(runs: Runs, top: Top) -> Kinematics:
    """At release, over the origin, and in the floor's frame."""
    still, (orientation, spin) = np.zeros(len(runs)), _launch_rotation(runs)
    upward = Vec3(still, still, still + 1)
    upward, orientation, _, spin = top.floor.from_world((upward, orientation, upward, spin))
    position = Vec3(still, still, still)
    for _ in range(1 if is_zero(top.floor.curvature) else BOWL_ROUNDS):
        geometry = geometry_at(top, position, orientation)
        nearest = geometry.contacts[0]
        for contact in geometry.contacts[1:]:
            nearest = select(NUMPY, contact.gap < nearest.gap, contact, nearest)
        normal = geometry.frame.to_parent(nearest.frame.z)
        position = position - upward * (nearest.gap / normal.dot(upward))
    rolling = Twist(Vec3(), spin).at(geometry.frame.to_parent(nearest.arm)) * -1
    velocity = rolling * (runs["release"] == "rolling") + Vec3(runs["push"], still, still)
    return position + upward * runs["drop"], orientation, velocity, spin


def geometry_at(top: Top, position: Vec3, orientation: Quaternion) -> ContactGeometry:
    """At a pose that no step has led to."""
    still, shape = np.zeros_like(orientation.w), top.shape
    if isinstance(shape, Hull):
        last = Tracking(corners=tuple(still if len(it.corners) > 1 else ZERO for it in shape.slots))
    else:
        last = Tracking(Vec3(still + 1, still) if shape.rims else Vec3())
    return contact_geometry(NUMPY, top, position, orientation, last)


def make_state(runs: Runs, top: Top, motion: Kinematics) -> State:
    """With its velocities at the same instant as its pose."""
    (position, orientation, velocity, spin), still = motion, np.zeros(len(runs))
    rolling = ZERO if is_zero(top.rolling_friction) and is_zero(top.contour_friction) else still
    pivoting = ZERO if is_zero(top.patch_radius) and is_zero(top.hertz) else still
    count, level = top.shape.contacts, Vec3(still, still)
    return State(
        position=position,
        orientation=orientation,
        velocity=velocity,
        momentum=angular_momentum(runs, orientation, spin),
        impulses=Impulses((Vec3(still, still, still),) * count, Vec3(rolling, rolling, pivoting)),
        gaps=(still + 1,) * count,
        stride=Stride(still, still),  # no drift came before
        # The floor itself corrects the height and its rate.
        residues=Residues(level, level, Vec3(still, still, still)),
        tracking=geometry_at(top, position, orientation).tracking,
    )


def auto_dt(runs: Runs) -> Floats:
    """The longest step of the ladder that resolves the run's fastest motion."""
    orientation, spin = _launch_rotation(runs)
    transverse = runs.of_subject(lambda body: min(body.inertia_x, body.inertia_y) / body.mass)
    size = runs.of_subject(lambda body: body.reach)
    lowest = runs.of_subject(lambda body: np.inf if body.is_round else body.least_height)
    speed = np.sqrt(runs["push"] ** 2 + 2 * runs["gravity"] * runs["drop"])
    steps_per_second = np.max(
        [
            np.sqrt(angular_momentum(runs, orientation, spin).squared) / transverse / MAX_TURN,
            np.sqrt(spin.squared) / (2 * MAX_TURN),  # a slim body spins faster than it precesses
            speed / size / MAX_TURN,  # friction turns speed into spin
            np.sqrt(runs["gravity"] / size) / MAX_SWING,
            np.sqrt(runs["gravity"] / lowest) / MAX_ROCK,
        ],
        axis=0,
    )
    rung = np.searchsorted(1 / AUTO_STEPS, steps_per_second)
    return AUTO_STEPS[np.minimum(rung, len(AUTO_STEPS) - 1)]


def tossed(runs: Runs, duration: float) -> Runs:
    """The runs thrown end over end from their side, weightless and clear of the floor.

    In turn they flip, rise, and pass both marks too quickly to hold either.
    """
    turns = np.resize([0.2, -0.2, 0.9], len(runs))
    size = runs.of_subject(lambda body: body.reach)
    launch = {
        **dict.fromkeys(["rpm", "rpm_x", "push", "gravity", "phase"], 0.0),
        "tilt": 90.0,
        "rpm_y": 60 * turns / duration,
        "drop": 2 * size,
        "flip_angle": 100.0,
        "flip_hold": 0.6 * duration,
    }
    columns = {name: np.full(len(runs), values) for name, values in launch.items()}
    return replace(runs, parameters={**runs.parameters, **columns})


def _launch_rotation(runs: Runs) -> tuple[Quaternion, Vec3]:
    half = np.radians(runs["phase"]) / 2
    orientation = tilted(runs["tilt"]).after(Quaternion(np.cos(half), ZERO, ZERO, np.sin(half)))
    own_axis = runs["spin_axis"] == "body"
    own = Vec3(runs["rpm_x"], runs["rpm_y"], runs["rpm"] * own_axis)
    spin = Frame.of(orientation).to_parent(own) + Vec3(z=runs["rpm"] * ~own_axis)
    return orientation, spin * RPM


def angular_momentum(runs: Runs, orientation: Quaternion, spin: Vec3) -> Vec3:
    """Over the mass."""
    inertia, axes = tensors(runs, lambda body: body.inertia / body.mass), Frame.of(orientation)
    return axes.to_parent(inertia.times(axes.from_parent(spin)))
