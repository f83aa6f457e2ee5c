"""From parameters and drawings to the numbers of a run."""

from typing import NamedTuple

import numpy as np

from sweep.bodies.body import Body
from sweep.models.backend import Array, Floats, Scalar, Table
from sweep.models.rigid.events import TILTS
from sweep.models.rigid.kinematics import RPM, tilted
from sweep.models.runs import Runs
from sweep.models.vectors import Quaternion, Vec3

# The constants and the state of one run, in SI units. Forces and energies are per unit mass.

GRAVITY = 9.81


class Rings(NamedTuple):
    """The marks of a drawing, then at least one spare slot, whose column 0 has no particles."""

    column: Array
    radius: Array
    height: Array  # above the centre of mass


class Layout(NamedTuple):
    """Where the particles of a ring are: a row for each column of a drawing, a slot for each."""

    cos: Table
    sin: Table
    filled: Table  # 1, or 0 for a spare slot


class Top(NamedTuple):
    dt: Scalar
    mass: Scalar
    row_height: Scalar  # the original's unit of length...
    tick: Scalar  # ...and of time, in which gravity is 1
    inverse_inertia: Vec3  # m/I about the WORLD's axes: it doesn't turn with the body
    rings: Rings
    particles: Layout
    friction: Scalar
    restitution: Scalar


class State(NamedTuple):
    """All in the world frame."""

    position: Vec3
    orientation: Quaternion
    velocity: Vec3
    spin: Vec3


RELEASE_HEIGHT = 30  # rows, of the centre of mass
STEP = 0.01  # ticks


class Slots(NamedTuple):
    """What of a drawing decides the compiled program. Rounded up, so that drawings share one."""

    rings: int
    particles: int  # of one ring


def slots_for(body: Body) -> Slots:
    widest = max(mark.column for mark in body.marks)
    return Slots(
        rings=max(128, 1 << len(body.marks).bit_length()),
        particles=max(48, 16 * int(np.ceil(np.pi * widest / 16))),
    )


def original_dt(runs: Runs) -> Floats:
    return np.round(STEP * _tick(runs), 9)


def make_top(runs: Runs, slots: Slots, dt: float) -> Top:
    column, radius, height = runs.of_subject(lambda body: _rings(body, slots.rings)).swapaxes(0, 1)
    inertia = runs.of_subject(lambda body: (body.inertia_x, body.inertia_y, body.inertia_axial))
    mass = runs.of_subject(lambda body: body.mass)
    return Top(
        dt=np.full(len(runs), dt),
        mass=mass,
        row_height=_row_height(runs),
        tick=_tick(runs),
        inverse_inertia=Vec3(*(mass / inertia.T)),
        rings=Rings(column.astype(np.int32), radius, height),
        particles=layout(slots.particles),
        friction=runs["friction"],
        restitution=runs["restitution"],
    )


def layout(slots: int) -> Layout:
    """The ring in column c is ⌈πc⌉ particles, at angles of 2k/c for k = 1, 2, ..."""
    column, number = np.arange(int(slots / np.pi) + 1)[:, None], np.arange(1, slots + 1)[None]
    angle, filled = 2 * number / np.maximum(column, 1), number <= np.ceil(np.pi * column)
    return Layout(Table(np.cos(angle)), Table(np.sin(angle)), Table(filled.astype(float)))


def launch_state(runs: Runs) -> State:
    still = np.zeros(len(runs))
    return State(
        position=Vec3(still, still, RELEASE_HEIGHT * _row_height(runs)),
        orientation=tilted(runs["tilt"]),
        velocity=Vec3(still, still, still),
        spin=Vec3(still, still, runs["rpm"] * RPM),
    )


def heights(body: Body) -> Floats:
    """Of the centre of mass, when the lowest ring touches the floor at each of TILTS."""
    _, radius, height = _rings(body, len(body.marks))
    tilts = np.radians(TILTS)[:, None]
    return (radius * np.sin(tilts) - height * np.cos(tilts)).max(axis=1)[None]


def _rings(body: Body, count: int) -> Floats:
    column, row, _ = np.array(body.marks, dtype=float).T
    radius = (column - 0.5) / 2 * body.row_height
    height = row * body.row_height - body.center_of_mass
    return np.pad([column, radius, height], [(0, 0), (0, count - len(column))])


def _row_height(runs: Runs) -> Floats:
    return runs.of_subject(lambda body: body.row_height)


def _tick(runs: Runs) -> Floats:
    return np.sqrt(_row_height(runs) / GRAVITY)
