"""The step as the engine calls it, for a batch of runs."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from sweep.models.backend import NUMPY, Backend, Columns, Flags, Floats, Sample, Scalar
from sweep.models.model import Instant
from sweep.models.rigid import events
from sweep.models.rigid.events import Constants, EventDetector
from sweep.models.rigid.kinematics import Kinematics, from_samples, to_sample
from sweep.models.runs import Runs
from sweep.models.top import numerics
from sweep.models.top.geometry.contacts import contact_geometry
from sweep.models.top.geometry.frames import Frame
from sweep.models.top.launch.motion import first_kick, make_state, release
from sweep.models.top.launch.parameters import as_launched
from sweep.models.top.prepare import MassProperties, Structure, make_top
from sweep.models.top.smooth import (
    angular_velocity,
    drift,
    energy,
    external_impulse,
    kinetic_energy,
)
from sweep.models.top.state import State, Top
from sweep.models.top.step import Carry, excess_penetration, step
from sweep.models.vectors import Quaternion, is_zero

ON_FACE = np.cos(np.radians(1))  # between a face's normal and the floor's, if it lies on it


@dataclass(frozen=True)
class TopDynamics:
    structure: Structure
    elementwise = True
    block_width = 256

    def prepare(self, runs: Runs, dt: float, duration: float) -> tuple[Constants, Carry]:
        top = make_top(runs, self.structure, dt)
        motion, clearance = release(runs, top)
        launched = as_launched(runs).with_values({"drop": np.maximum(clearance, 0)})
        return _begin(launched, top, motion, duration)

    def resume(self, runs: Runs, samples: Columns, dt: float) -> tuple[Constants, Carry]:
        top = make_top(runs, self.structure, dt)
        return _begin(runs, top, top.floor.from_world(from_samples(samples)), duration=0)

    def advance(
        self, xp: Backend, constants: Constants, state: Carry, begin: Instant, end: Instant
    ) -> Carry:
        return xp.fori_loop(partial(step, xp), constants[:2], state, begin.step, end.step)

    def observe(self, xp: Backend, constants: Constants, state: Carry, at: Instant) -> Sample:
        return sample(xp, constants.top, state.state, at.remainder)

    def summarize(self, runs: Runs, constants: Constants, state: Carry, end: Instant) -> Columns:
        top, last = constants.top, self.observe(NUMPY, constants, state, end)
        summary = events.summarize(constants, state.detector, end.step, last, _local(top, last))
        can_reverse = constants.limits.can_reverse & (summary["outcome"] != "diverged")
        return {
            **summary,
            **events.reversal_columns(state.reversal, top.dt, can_reverse),
            "face": np.where(summary["stopped"], _resting_face(runs, top, state.state), np.nan),
        }

    def settled(
        self, constants: Constants, before: Carry, state: Carry, now: Instant, event: str | None
    ) -> Flags:
        top, (motion, detector, reversal) = constants.top, state
        bound, resting = _energy_bound(top, motion, detector), _at_rest(top, before.state, motion)
        ended = np.isnan(motion.orientation.w)
        if event == "reversed":
            ended |= events.reversal_columns(reversal, top.dt, finite=True)["reversed"]
            ended |= ~constants.limits.can_reverse
        return ended | events.settled(constants, detector, now.step, event, bound, resting)


def _begin(runs: Runs, top: Top, motion: Kinematics, duration: float) -> tuple[Constants, Carry]:
    state = make_state(top, MassProperties.of(runs).inertia, motion)
    _, orientation, _, spin = top.floor.to_world(motion)
    constants = events.make_constants(runs, top, top.gravity, duration)
    detector = events.start_detector(orientation.haversine, energy(top, state))
    return constants, Carry(first_kick(top, state), detector, events.start_reversal(spin.z))


def sample(xp: Backend, top: Top, state: State, later: Scalar) -> Sample:
    """Dense output: the trajectory's columns `later` seconds into the next step."""
    now = _synchronize(xp, top, state, later)
    geometry = contact_geometry(xp, top, now.position, now.orientation, now.cache)
    gaps = [contact.gap for contact in geometry.contacts]
    # The depth at the kick stays, as the velocities are undoing it, and a restart needs both.
    depth = excess_penetration(xp, top, gaps, speeds=[gap / top.dt for gap in state.gaps])
    now = now._replace(position=now.position + geometry.frame.z * depth)
    motion = Kinematics(now.position, now.orientation, now.velocity, angular_velocity(top, now))
    return to_sample(xp, top.floor.to_world(motion), top.mass * energy(top, now))


def _synchronize(xp: Backend, top: Top, state: State, later: Scalar) -> State:
    """Bring the staggered pose and velocities to one instant, under the last kick's forces."""
    geometry = contact_geometry(xp, top, state.position, state.orientation, state.cache)
    steps, lag = state.span
    later = xp.clip(later - (lag - (steps - 1)) * top.dt, 0, steps * top.dt)  # not past an impact
    total = geometry.total(state.impulses).plus(external_impulse(xp, top, state, geometry))
    linear, angular = map(geometry.frame.to_parent, total)

    def with_velocities_at(time: Scalar, posed: State) -> State:
        kicks = time / top.dt - steps / 2
        return posed._replace(
            velocity=state.velocity + linear * kicks, momentum=state.momentum + angular * kicks
        )

    return with_velocities_at(later, drift(xp, top, with_velocities_at(later / 2, state), later))


def _local(top: Top, sample: Columns) -> Columns:
    """A sample's height, tilt and energy, counted from the floor under the body."""
    if is_zero(top.floor.curvature) and is_zero(top.floor.slope):
        return sample
    position, orientation, _, _ = top.floor.from_world(from_samples(sample))
    height, _ = top.floor.under(NUMPY, position)
    return {
        "z": height,
        "tilt_deg": events.inverse_haversine(top.floor.haversine(NUMPY, position, orientation)),
        "energy": sample["energy"] + top.mass * top.gravity * (height - sample["z"]),
    }


def _resting_face(runs: Runs, top: Top, state: State) -> Floats:
    """The number of the face that lies on the floor, or NaN."""
    up = Frame.of(state.orientation).from_parent(top.floor.under(NUMPY, state.position)[1].z)
    down, found = -np.column_stack(up), np.full(len(runs), np.nan)
    for index, body in enumerate(runs.subjects):
        if normals := [face.normal for face in body.faces]:
            rows = np.flatnonzero(runs.subject_index == index)
            cosines = down[rows] @ np.transpose(normals)
            lying = cosines.max(axis=1) > ON_FACE
            found[rows] = np.where(lying, cosines.argmax(axis=1) + 1, np.nan)
    return found


def _energy_bound(top: Top, state: State, detector: EventDetector) -> Floats:
    """The most energy that each run can have from now on. On a slope there is no bound."""
    dissipative = detector.peak_energy <= numerics.MAX_ENERGY_GAIN * detector.launch_energy
    bound = numerics.ENERGY_MARGIN * top.mass * energy(top, state, top.dt / 2)
    return np.where(dissipative & is_zero(top.floor.slope), bound, np.inf)


def _at_rest(top: Top, before: State, now: State) -> Flags:
    """Whether all the motion since `before` is rounding error.

    A top that is leaving an unstable balance may be slower than that, but it gains speed or tilt.
    """
    epsilon, height = np.finfo(now.position.z.dtype).eps, now.position.z
    kinetic, rounding = kinetic_energy(top, now), numerics.POSE_ROUNDING * epsilon
    slow = (numerics.SPEED_ROUNDING * epsilon) ** 2 * top.gravity * height
    if not (kinetic <= slow).any():
        return np.zeros(len(height), bool)
    kinetic_before = kinetic_energy(top, before)
    moved, speed = np.abs(np.subtract(now.position, before.position)), np.sqrt(2 * kinetic)
    # Rounding can keep a top creeping, so travel counts only up to its braking distance.
    friction, slip_speed = map(top.friction.constant, ("friction", "slip_speed"))
    braking = speed * (slip_speed + speed) / (friction * top.gravity)
    distance = np.maximum(moved[2], np.fmin(moved[:2].max(axis=0), braking))
    turned = np.abs(np.subtract(now.orientation, before.orientation)).max(axis=0)
    still = (distance <= rounding * height) & (turned <= rounding)
    still &= _from_vertical(now.orientation) <= _from_vertical(before.orientation)
    return still & (kinetic <= kinetic_before) & (kinetic_before <= slow)


def _from_vertical(turn: Quaternion) -> Floats:
    """The sine of half the axis's angle from the nearer pole, precise however small it is."""
    return np.minimum(np.hypot(turn.x, turn.y), np.hypot(turn.w, turn.z))
