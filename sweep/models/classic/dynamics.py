"""The step of the IOCCC entry: sum contact forces, undo penetration, and take an Euler step.

This is not rigid-body dynamics. The inertia keeps its upright orientation however the body turns,
and dt is part of the model. docs/reference/classic.md describes what follows. Forces and
energies are per unit mass.
"""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sweep.bodies.body import Body
from sweep.models.backend import NUMPY, Array, Backend, Columns, Floats, Sample, Scalar, Table
from sweep.models.model import Instant
from sweep.models.rigid import events
from sweep.models.rigid.events import Constants, EventDetector
from sweep.models.rigid.kinematics import GRAVITY, RPM, Kinematics, from_samples, tilted, to_sample
from sweep.models.runs import Runs
from sweep.models.vectors import TINY, Quaternion, Symmetric, Vec3

# The original's unit of length is a drawing's row, and of time a tick, which makes gravity 1.
RELEASE_HEIGHT = 30  # rows, of the centre of mass
STEP = 0.01  # ticks


class Rings(NamedTuple):
    """A ring of particles for each character of a drawing, padded with at least one empty ring."""

    column: Array  # of the drawing; 0 for padding
    radius: Array
    height: Array  # above the centre of mass


class Layout(NamedTuple):
    """The angles of a ring's particles: tables with a row for each column of a drawing."""

    cos: Table
    sin: Table
    filled: Table  # 1 for a particle, and 0 for padding


class Top(NamedTuple):
    dt: Scalar
    mass: Scalar
    row_height: Scalar
    tick: Scalar
    inverse_inertia: Vec3  # m/I about the WORLD's axes: it doesn't turn with the body
    rings: Rings
    particles: Layout
    friction: Scalar
    restitution: Scalar


class Run(NamedTuple):
    state: Kinematics
    detector: EventDetector


class Wrench(NamedTuple):
    force: Vec3
    torque: Vec3  # about the centre of mass
    depth: Scalar  # of the deepest particle


def step(xp: Backend, constants: Constants, run: Run, index: Scalar) -> Run:
    (top, criteria, _), (state, detector) = constants, run
    force, torque, depth = floor_wrench(xp, top, state)
    pushed = state._replace(
        position=state.position + Vec3(z=depth),
        velocity=state.velocity + (force - Vec3(z=GRAVITY)) * top.dt,
        spin=state.spin + Symmetric(*top.inverse_inertia).times(torque) * top.dt,
    )
    moved = drift(xp, pushed, top.dt)
    tilts = state.orientation.haversine, moved.orientation.haversine
    energies = kinetic_energy(top, moved), GRAVITY * moved.position.z
    detector = events.update_detector(xp, criteria, detector, index + 1, tilts[1], tilts, energies)
    return Run(moved, detector)


def floor_wrench(xp: Backend, top: Top, state: Kinematics) -> Wrench:
    """The floor's force and torque, summed over every particle under it.

    Of thousands of particles, a step usually finds one or two there. The lowest point of a ring
    follows from the tilt alone, so a broad phase picks the rings that touch, and a loop sums those.
    """
    axis = state.orientation.z_axis
    level = state.position.z[..., None] + top.rings.height * axis.z[..., None]
    depths = top.rings.radius * xp.sqrt(axis.horizontal.squared)[..., None] - level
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


def _ring_wrench(xp: Backend, top: Top, state: Kinematics, ring: Scalar) -> Wrench:
    column, radius, height = (xp.pick(values, ring) for values in top.rings)
    cos, sin, filled = (xp.look_up(table.values, column) for table in top.particles)
    turned = state.orientation
    arm = (
        _per_particle(turned.x_axis * radius) * cos
        + _per_particle(turned.y_axis * radius) * sin
        + _per_particle(turned.z_axis * height)
    )
    depth = xp.where(filled > 0, xp.maximum(-(state.position.z[..., None] + arm.z), 0.0), 0.0)
    force = _particle_force(xp, top, state, arm, depth)
    return Wrench(Vec3(*map(xp.sum, force)), Vec3(*map(xp.sum, arm.cross(force))), -xp.min(-depth))


def _particle_force(xp: Backend, top: Top, state: Kinematics, arm: Vec3, depth: Scalar) -> Vec3:
    """A damper on the vertical speed, and Coulomb friction. The damper can pull as well as push."""
    velocity = _per_particle(state.velocity) + _per_particle(state.spin).cross(arm)
    inverse_inertia = _per_particle(top.inverse_inertia)
    inverse_mass = 1 + inverse_inertia.x * arm.y * arm.y + inverse_inertia.y * arm.x * arm.x
    gain = ((1 + top.restitution) / top.tick)[..., None]
    load = xp.where(depth > 0, -gain * velocity.z / inverse_mass, 0.0)
    slip = velocity.horizontal
    friction = slip * (-top.friction[..., None] * load * xp.rsqrt(slip.squared + TINY))
    return friction + Vec3(z=load * (1 + depth / top.row_height[..., None]))


def _per_particle(vector: Vec3) -> Vec3:
    """Add an axis to a run's vector, to broadcast it over the particles of a ring."""
    return Vec3(*(part[..., None] for part in vector))


def drift(xp: Backend, state: Kinematics, time: Scalar) -> Kinematics:
    turn = Quaternion(1, *(state.spin * (time / 2)))
    return state._replace(
        position=state.position + state.velocity * time,
        orientation=turn.compose(state.orientation).normalized(xp),
    )


def energy(top: Top, state: Kinematics) -> Scalar:
    return kinetic_energy(top, state) + GRAVITY * state.position.z


def kinetic_energy(top: Top, state: Kinematics) -> Scalar:
    """The kinetic energy under the inertia that doesn't turn, which free flight conserves."""
    inertia = Symmetric(*(1 / each for each in top.inverse_inertia))
    return (state.velocity.squared + state.spin.dot(inertia.times(state.spin))) / 2


class Sizes(NamedTuple):
    """The sizes of the arrays, rounded up so that drawings share a compiled program."""

    rings: int
    particles: int  # of one ring


@dataclass(frozen=True)
class ClassicDynamics:
    sizes: Sizes
    elementwise = False
    block_width = 32  # small, as a block waits for the run that has the most rings under the floor

    def prepare(self, runs: Runs, dt: float, duration: float) -> tuple[Constants, Run]:
        zeros = np.zeros(len(runs))
        state = Kinematics(
            position=Vec3(zeros, zeros, RELEASE_HEIGHT * _row_height(runs)),
            orientation=tilted(runs["tilt"]),
            velocity=Vec3(zeros, zeros, zeros),
            spin=Vec3(zeros, zeros, runs["rpm"] * RPM),
        )
        return self._begin(runs, state, dt, duration)

    def resume(self, runs: Runs, samples: Columns, dt: float) -> tuple[Constants, Run]:
        return self._begin(runs, from_samples(samples), dt, duration=0)

    def _begin(
        self, runs: Runs, state: Kinematics, dt: float, duration: float
    ) -> tuple[Constants, Run]:
        top = make_top(runs, self.sizes, dt)
        constants = events.make_constants(runs, top, GRAVITY, duration)
        detector = events.start_detector(state.orientation.haversine, energy(top, state))
        return constants, Run(state, detector)

    def advance(
        self, xp: Backend, constants: Constants, state: Run, begin: Instant, end: Instant
    ) -> Run:
        return xp.fori_loop(partial(step, xp), constants, state, begin.step, end.step)

    def observe(self, xp: Backend, constants: Constants, state: Run, at: Instant) -> Sample:
        now = drift(xp, state.state, at.remainder)
        return to_sample(xp, now, constants.top.mass * energy(constants.top, now))

    def summarize(self, runs: Runs, constants: Constants, state: Run, end: Instant) -> Columns:
        last = self.observe(NUMPY, constants, state, end)
        return events.summarize(constants, state.detector, end.step, last, last)

    def settled(
        self, constants: Constants, before: Run, state: Run, now: Instant, event: str | None
    ) -> NDArray[np.bool_]:
        """A classic top never comes to rest and can gain energy, so no event is ruled out."""
        diverged = np.isnan(state.state.orientation.w)
        bound, resting = np.full(len(diverged), np.inf), np.zeros_like(diverged)
        return diverged | events.settled(constants, state.detector, now.step, event, bound, resting)


def sizes_for(body: Body) -> Sizes:
    widest = max(mark.column for mark in body.marks)
    return Sizes(
        rings=max(128, 1 << len(body.marks).bit_length()),
        particles=max(48, 16 * int(np.ceil(np.pi * widest / 16))),
    )


def original_dt(runs: Runs) -> Floats:
    return np.round(STEP * _tick(runs), 9)


def make_top(runs: Runs, sizes: Sizes, dt: float) -> Top:
    column, radius, height = runs.of_subject(lambda body: _rings(body, sizes.rings)).swapaxes(0, 1)
    inertia = runs.of_subject(lambda body: (body.inertia_x, body.inertia_y, body.inertia_axial))
    mass = runs.of_subject(lambda body: body.mass)
    return Top(
        dt=np.full(len(runs), dt),
        mass=mass,
        row_height=_row_height(runs),
        tick=_tick(runs),
        inverse_inertia=Vec3(*(mass / inertia.T)),
        rings=Rings(column.astype(np.int32), radius, height),
        particles=layout(sizes.particles),
        friction=runs["friction"],
        restitution=runs["restitution"],
    )


def layout(count: int) -> Layout:
    """The ring in column c is ⌈πc⌉ particles, at angles of 2k/c for k = 1, 2, ..."""
    column, number = np.arange(int(count / np.pi) + 1)[:, None], np.arange(1, count + 1)[None]
    angle, filled = 2 * number / np.maximum(column, 1), number <= np.ceil(np.pi * column)
    return Layout(Table(np.cos(angle)), Table(np.sin(angle)), Table(filled.astype(float)))


def _rings(body: Body, count: int) -> Floats:
    column, row, _ = np.array(body.marks, dtype=float).T
    radius = (column - 0.5) / 2 * body.row_height
    height = row * body.row_height - body.center_of_mass
    return np.pad([column, radius, height], [(0, 0), (0, count - len(column))])


def _row_height(runs: Runs) -> Floats:
    return runs.of_subject(lambda body: body.row_height)


def _tick(runs: Runs) -> Floats:
    return np.sqrt(_row_height(runs) / GRAVITY)
