"""The original's step: sum the floor's forces, lift the body out of it, and go on by Euler's rule.

This is not rigid-body dynamics. The inertia keeps its upright orientation however the body turns,
and the step is part of the model. docs/classic.md describes what follows from that.
"""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sweep.models.backend import NUMPY, Backend, Columns, Sample, Scalar
from sweep.models.classic.launch import (
    GRAVITY,
    Rings,
    Slots,
    State,
    Top,
    heights,
    launch_state,
    make_top,
)
from sweep.models.model import Instant
from sweep.models.rigid import events, outcomes
from sweep.models.rigid.events import Constants, Run
from sweep.models.rigid.kinematics import from_samples, to_sample
from sweep.models.runs import Runs
from sweep.models.vectors import TINY, Quaternion, Vec3

# What the floor does to the particles under it.
#
# A drawing has thousands of particles, and a step usually finds one or two of them under the floor.
# The lowest point of a ring follows from the tilt alone, so one cheap pass picks out the rings that
# reach the floor, and a loop then visits just those, however many they are. The sums are those over
# every particle, at any depth.


class Wrench(NamedTuple):
    force: Vec3
    torque: Vec3  # about the centre of mass
    depth: Scalar  # of the deepest particle


def ring_depths(rings: Rings, height: Scalar, cos_tilt: Scalar, sin_tilt: Scalar) -> Scalar:
    """How far under the floor each ring's circle reaches, with the centre of mass at `height`."""
    level = height[..., None] + rings.height * cos_tilt[..., None]
    return rings.radius * sin_tilt[..., None] - level


def floor_wrench(xp: Backend, top: Top, state: State) -> Wrench:
    axis = state.orientation.z_axis
    depths = ring_depths(top.rings, state.position.z, axis.z, xp.sqrt(axis.horizontal.squared))
    spare = depths.shape[-1] - 1
    touching = xp.where(depths > 0, np.arange(spare + 1, dtype=np.int32), spare)

    def next_ring(ring: Scalar) -> Scalar:
        return xp.min(xp.where(touching > ring[..., None], touching, spare))

    def add_ring(progress: tuple[Scalar, Wrench]) -> tuple[Scalar, Wrench]:
        ring, (force, torque, depth) = progress
        more = _ring_wrench(xp, top, state, ring)
        total = Wrench(force + more.force, torque + more.torque, xp.maximum(depth, more.depth))
        return next_ring(ring), total

    none = 0 * top.dt
    start = xp.min(touching), Wrench(Vec3(none, none, none), Vec3(none, none, none), none)
    return xp.while_loop(lambda progress: progress[0] < spare, add_ring, start)[1]


def _ring_wrench(xp: Backend, top: Top, state: State, ring: Scalar) -> Wrench:
    column, radius, height = (xp.pick(values, ring) for values in top.rings)
    cos, sin, filled = (xp.look_up(table.values, column) for table in top.particles)
    turned = state.orientation
    arm = (
        _for_each(turned.x_axis * radius) * cos
        + _for_each(turned.y_axis * radius) * sin
        + _for_each(turned.z_axis * height)
    )
    depth = xp.where(filled > 0, xp.maximum(-(state.position.z[..., None] + arm.z), 0.0), 0.0)
    force = _particle_force(xp, top, state, arm, depth)
    return Wrench(Vec3(*map(xp.sum, force)), Vec3(*map(xp.sum, arm.cross(force))), -xp.min(-depth))


def _particle_force(xp: Backend, top: Top, state: State, arm: Vec3, depth: Scalar) -> Vec3:
    """A damper on the vertical speed. Not being clamped, it holds a rising particle down."""
    velocity = _for_each(state.velocity) + _for_each(state.spin).cross(arm)
    inverse_inertia = _for_each(top.inverse_inertia)
    inverse_mass = 1 + inverse_inertia.x * arm.y * arm.y + inverse_inertia.y * arm.x * arm.x
    gain = ((1 + top.restitution) / top.tick)[..., None]
    load = xp.where(depth > 0, -gain * velocity.z / inverse_mass, 0.0)
    slip = velocity.horizontal
    friction = slip * (-top.friction[..., None] * load * xp.rsqrt(slip.squared + TINY))
    return friction + Vec3(z=load * (1 + depth / top.row_height[..., None]))


def _for_each(vector: Vec3) -> Vec3:
    """A vector of a run, shaped to meet the particles of one of its rings."""
    return Vec3(*(part[..., None] for part in vector))


def step(xp: Backend, constants: Constants, run: Run, index: Scalar) -> Run:
    (top, criteria, _), (state, detector) = constants, run
    force, torque, depth = floor_wrench(xp, top, state)
    pushed = state._replace(
        position=state.position + Vec3(z=depth),
        velocity=state.velocity + (force - Vec3(z=GRAVITY)) * top.dt,
        spin=state.spin + _by_axis(top.inverse_inertia, torque) * top.dt,
    )
    moved = coast(xp, pushed, top.dt)
    leans = state.orientation.lean, moved.orientation.lean
    detector = events.note_tilt(xp, criteria, detector, index + 1, leans[1], leans)
    energies = kinetic_energy(top, moved), GRAVITY * moved.position.z
    return Run(moved, events.note_energy(xp, criteria, detector, index + 1, *energies))


def coast(xp: Backend, state: State, time: Scalar) -> State:
    turn = Quaternion(1, *(state.spin * (time / 2)))
    return state._replace(
        position=state.position + state.velocity * time,
        orientation=turn.after(state.orientation).normalized(xp),
    )


def energy(top: Top, state: State) -> Scalar:
    return kinetic_energy(top, state) + GRAVITY * state.position.z


def kinetic_energy(top: Top, state: State) -> Scalar:
    """With the model's own inertia, so that it is what free flight keeps."""
    inertia = Vec3(*(1 / each for each in top.inverse_inertia))
    return (state.velocity.squared + state.spin.dot(_by_axis(inertia, state.spin))) / 2


def _by_axis(factors: Vec3, vector: Vec3) -> Vec3:
    return Vec3(factors.x * vector.x, factors.y * vector.y, factors.z * vector.z)


@dataclass(frozen=True)
class ClassicDynamics:
    slots: Slots
    elementwise = False
    block_width = 32  # a block waits for the run that has the most rings under the floor

    def prepare(self, runs: Runs, dt: float, duration: float) -> tuple[Constants, Run]:
        return self._begin(runs, launch_state(runs), dt, duration)

    def resume(self, runs: Runs, samples: Columns, dt: float) -> tuple[Constants, Run]:
        """Like `prepare`, but each run starts from a row of a trajectory, at step 0."""
        return self._begin(runs, State(*from_samples(samples)), dt, duration=0)

    def _begin(self, runs: Runs, state: State, dt: float, duration: float) -> tuple[Constants, Run]:
        top = make_top(runs, self.slots, dt)
        constants = events.make_constants(runs, top, heights, GRAVITY, duration)
        detector = events.start_detector(state.orientation.lean, energy(top, state))
        return constants, Run(state, detector)

    def advance(
        self, xp: Backend, constants: Constants, state: Run, begin: Instant, end: Instant
    ) -> Run:
        return xp.fori_loop(partial(step, xp), constants, state, begin.step, end.step)

    def observe(self, xp: Backend, constants: Constants, state: Run, at: Instant) -> Sample:
        now = coast(xp, state.state, at.remainder)
        return to_sample(xp, now, constants.top.mass * energy(constants.top, now))

    def summarize(self, runs: Runs, constants: Constants, state: Run, end: Instant) -> Columns:
        last = self.observe(NUMPY, constants, state, end)
        return outcomes.judge(constants, state.detector, end.step, last, last)

    def settled(
        self, constants: Constants, before: Run, state: Run, now: Instant, event: str | None
    ) -> NDArray[np.bool_]:
        """It never comes to rest, and it can gain energy, so no event is ever out of its reach."""
        diverged = np.isnan(state.state.orientation.w)
        bound, resting = np.full(len(diverged), np.inf), np.zeros_like(diverged)
        return diverged | outcomes.settled(
            constants, state.detector, now.step, event, bound, resting
        )
