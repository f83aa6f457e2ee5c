"""The constants and the state of one run, in SI units. Forces and energies are per unit mass."""

from typing import NamedTuple

from sweep.models.backend import Array, Scalar, Table
from sweep.models.vectors import Quaternion, Vec3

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
