"""The initial state of a run, and its automatic time step."""

from functools import partial, reduce
from operator import or_
from typing import NamedTuple

import numpy as np

from sweep.models.backend import NUMPY, Backend, Floats, Scalar
from sweep.models.rigid.kinematics import Kinematics, tilted
from sweep.models.runs import Runs
from sweep.models.top import numerics
from sweep.models.top.geometry.contacts import Contact, geometry_at, leaning_frame
from sweep.models.top.geometry.frames import Frame
from sweep.models.top.launch.parameters import (
    POSITION,
    VELOCITY,
    attitude_and_spin,
    is_stated,
    stated_or,
)
from sweep.models.top.prepare import MassProperties, symmetric
from sweep.models.top.smooth import drift
from sweep.models.top.state import Impulses, Residues, Span, State, Top
from sweep.models.top.step import kick
from sweep.models.vectors import ZERO, Quaternion, Vec3, is_zero, select, select_lazily

TRIALS = 2  # for the first warm start. With one, a coin that is restarted strays by 0.1° in 0.4 s
ROUNDING = 1e-12  # m, of a gap. It must not decide which side's derivative a resting body gets


class Release(NamedTuple):
    motion: Kinematics  # in the floor's frame
    clearance: Scalar  # from the floor. It is negative where `start.z` put the body inside it


def release(runs: Runs, top: Top, xp: Backend = NUMPY, inertia: Scalar = None) -> Release:
    """The pose and the velocities at launch. A body that is inside the floor is set on it."""
    zeros, (attitude, spin) = np.zeros(len(runs)), attitude_and_spin(xp, runs)
    stated = Vec3(*stated_or(xp, runs, POSITION, (zeros, zeros, zeros)))
    in_world = Kinematics(stated, attitude, Vec3(zeros, zeros, zeros + 1), spin)
    stated, attitude, upward, spin = top.floor.from_world(in_world)

    def nearest(position: Vec3) -> tuple[Scalar, Vec3, Vec3]:
        """The least gap, and the floor's normal and the arm at that contact."""
        geometry = geometry_at(top, position, attitude, xp)
        found: Contact = geometry.contacts[0]
        for contact in geometry.contacts[1:]:
            found = select(xp, contact.gap < found.gap, contact, found)
        normal, arm = map(geometry.frame.to_parent, (found.frame.z, found.arm))
        return found.gap, normal, arm

    def lowered(position: Vec3) -> tuple[Vec3, Vec3]:
        """The position moved down onto the floor, and the arm to where the body touches."""
        gap, normal, arm = nearest(position)
        return position - upward * (gap / normal.dot(upward)), arm

    position, count = stated, numerics.BOWL_ITERATIONS
    if not is_zero(top.floor.curvature):
        position = xp.fori_loop(lambda _, it, __: lowered(it)[0], None, position, 1, count)
    position, arm = lowered(position)
    position, clearance = position + upward * runs["drop"], runs["drop"]
    if "start.z" in runs.parameters:
        gap, normal, own_arm = nearest(stated)
        has_height, own = is_stated(runs, "start.z", xp), (stated, own_arm, gap)
        position, arm, clearance = select(xp, has_height, own, (position, arm, clearance))

    rolling = spin.cross(arm) * -1 * (runs["release"] == "rolling").astype(float)
    motion = Kinematics(position, attitude, rolling + Vec3(runs["push"], zeros, zeros), spin)
    if any(name in runs.parameters for name in VELOCITY):
        velocity = Vec3(*stated_or(xp, runs, VELOCITY, top.floor.to_world(motion).velocity))
        velocity = top.floor.from_world(in_world._replace(velocity=velocity)).velocity
        motion = motion._replace(velocity=velocity)
    if "start.z" in runs.parameters:
        inertia = MassProperties.of(runs).inertia if inertia is None else inertia
        is_sunk = has_height & _is_sunk(xp, top, inertia, motion)
        motion = motion._replace(position=position - normal * xp.where(is_sunk, gap, 0))
    return Release(motion, clearance)


def _is_sunk(xp: Backend, top: Top, inertia: Scalar, motion: Kinematics) -> Scalar:
    """Whether a body is deeper in the floor than a step would leave it.

    A contact that rolls follows a curve, and so ends each drift a few micrometres deep. A row of a
    trajectory has that depth, and a velocity that undoes it. To lift it would disturb the motion.
    """
    state = make_state(top, inertia, motion, xp)
    poses = (state, *(drift(xp, top, state, top.dt * sign) for sign in (-1, 1)))
    contacts = (geometry_at(top, it.position, it.orientation, xp).contacts for it in poses)
    sunk = (
        now.gap + ROUNDING < xp.minimum(before.gap - 2 * now.gap + after.gap, 0)  # twice that depth
        for now, before, after in zip(*contacts, strict=True)
    )
    return reduce(or_, sunk)


def make_state(top: Top, inertia: Scalar, motion: Kinematics, xp: Backend = NUMPY) -> State:
    """The state before the first kick, whose velocities are at the same instant as its pose."""
    (position, orientation, velocity, spin), zeros = motion, np.zeros(len(inertia))
    rolling = zeros if any(law.resists_rolling for law in top.friction.laws) else ZERO
    pivoting = zeros if any(law.resists_pivoting for law in top.friction.laws) else ZERO
    count, horizontal = top.shape.contacts, Vec3(zeros, zeros)
    return State(
        position=position,
        orientation=orientation,
        velocity=velocity,
        momentum=angular_momentum(inertia, orientation, spin),
        impulses=Impulses((Vec3(zeros, zeros, zeros),) * count, Vec3(rolling, rolling, pivoting)),
        gaps=(zeros + 1,) * count,
        span=Span(zeros, zeros),  # no drift came before
        # The height and the vertical speed need no compensation, as the floor corrects them.
        residues=Residues(horizontal, horizontal, Vec3(zeros, zeros, zeros)),
        cache=geometry_at(top, position, orientation, xp).cache,
    )


def first_kick(top: Top, launch: State) -> State:
    """The half kick that takes the velocities half a step ahead of the pose.

    Its warm start is the next step's impulses, from trials of a half kick and a step. Without one,
    it would have no normal force to size the patch, and a rolling body would start to slip. On a
    slope, whole kicks at the launch's pose come first, and find what holds a body still.
    """
    steps = launch_steps(is_zero(top.floor.slope))
    advance = partial(NUMPY.fori_loop, partial(from_launch, NUMPY), (top, launch))
    trial = advance(kicked := advance(launch, steps.start, 1), 1, 2)
    # If every run is still in the air, further trials would only repeat these two.
    is_airborne = not any(np.any(it.z) for each in (kicked, trial) for it in each.impulses.contacts)
    return kicked if is_airborne else advance(trial, 2, steps.stop)


def launch_steps(is_level: bool) -> range:
    """The indices of the kicks that `first_kick` takes. The trials begin at 0."""
    return range(0 if is_level else -numerics.WARM_START_KICKS, 2 * TRIALS + 1)


def from_launch(xp: Backend, constants: tuple[Top, State], last: State, index: Scalar) -> State:
    """One of the `launch_steps`, or after them an ordinary step, so that one program does both."""
    top, launch = constants
    is_launched = index >= launch_steps(is_zero(top.floor.slope)).stop
    span = launch.span._replace(steps=launch.span.steps + xp.where(index < 0, 1.0, 0))
    steps_on, returns = ((index > 0) & (index % 2 == odd) for odd in (1, 0))
    guess = select_lazily(xp, returns, partial(_taken_back, xp, top, last, launch), last.impulses)
    again = launch._replace(impulses=guess, span=span)
    onward = partial(drift, xp, top, last, top.dt * last.span.steps)
    return kick(xp, top, select_lazily(xp, is_launched | steps_on, onward, again), is_launched)


def _taken_back(xp: Backend, top: Top, trial: State, launch: State) -> Impulses:
    """The impulses of the trial step, as a warm start at the launch.

    They are relative to the way that a round body leans. That jumps if its axis passes the normal.
    """
    there, here = (leaning_frame(xp, top, it) for it in (trial, launch))
    heading = here.from_parent(there.x).horizontal
    turned = Frame.headed(heading).to_parent
    contacts, couple = trial.impulses
    back = Impulses(tuple(map(turned, contacts)), turned(couple))
    return select(xp, heading.x < np.cos(2 * numerics.MAX_TURN), back, trial.impulses)


def auto_dt(runs: Runs) -> Floats:
    """The longest of the automatic steps that resolves each run's fastest motion."""
    steps, rate = numerics.AUTO_STEPS, step_rate(NUMPY, runs, MassProperties.of(runs).inertia)
    return steps[np.minimum(np.searchsorted(1 / steps, rate), len(steps) - 1)]


def step_rate(xp: Backend, runs: Runs, inertia: Scalar) -> Scalar:
    """The steps per second that each run needs."""
    orientation, spin = attitude_and_spin(xp, runs)
    momentum = xp.sqrt(angular_momentum(inertia, orientation, spin).squared)
    size = runs.of_subject(lambda body: body.reach)
    lowest = runs.of_subject(lambda body: np.inf if body.is_round else body.least_height)
    velocity = Vec3(*stated_or(xp, runs, VELOCITY, Vec3(runs["push"])))
    speed = xp.sqrt(velocity.squared + 2 * runs["gravity"] * _fall(xp, runs))
    needs = (
        momentum / xp.minimum(inertia[:, 0, 0], inertia[:, 1, 1]) / numerics.MAX_TURN,
        xp.sqrt(spin.squared) / (2 * numerics.MAX_TURN),  # a slim body's L is small
        speed / size / numerics.MAX_TURN,  # friction turns speed into spin
        xp.sqrt(runs["gravity"] / size) / numerics.MAX_SWING,
        xp.sqrt(runs["gravity"] / lowest) / numerics.MAX_ROCK,
    )
    return reduce(xp.maximum, needs)


def _fall(xp: Backend, runs: Runs) -> Scalar:
    """Roughly how far a body falls after its launch."""
    if "start.z" not in runs.parameters:
        return runs["drop"]
    position = Vec3(*stated_or(xp, runs, POSITION, Vec3()))
    height = position.dot(tilted(runs["slope"], xp).z_axis)
    fall = xp.maximum(height - runs.of_subject(lambda body: body.least_height), 0)
    return xp.where(is_stated(runs, "start.z", xp), fall, runs["drop"])


def angular_momentum(inertia: Scalar, orientation: Quaternion, spin: Vec3) -> Vec3:
    axes = Frame.of(orientation)
    return axes.to_parent(symmetric(inertia).times(axes.from_parent(spin)))
