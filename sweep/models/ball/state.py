"""The parameters and the state of one run. Impulses and energies are per unit mass.

Every array has two axes, (ball, obstacle), with length 1 along one that it doesn't vary on.
Reductions count axes from the end, so NumPy can put an axis of runs in front.
"""

from typing import NamedTuple

import numpy as np

from sweep.models.backend import Array, Backend

INERTIA = 2 / 5  # I / (m r²) of a solid ball
HOP_HEIGHT = 1e-6  # of the arena's size: the height of the hops that stand for lasting contact
MIN_RADIUS = 1e-9  # of the arena's size: the radius of a ball that is given none


class Vec2(NamedTuple):
    x: Array
    y: Array

    def __add__(self, other: "Vec2") -> "Vec2":  # type: ignore[override]
        return Vec2(self.x + other.x, self.y + other.y)

    def __sub__(self, other: "Vec2") -> "Vec2":
        return Vec2(self.x - other.x, self.y - other.y)

    def __mul__(self, factor: Array) -> "Vec2":
        return Vec2(self.x * factor, self.y * factor)

    def dot(self, other: "Vec2") -> Array:
        return self.x * other.x + self.y * other.y

    @property
    def squared(self) -> Array:
        return self.dot(self)

    @property
    def perp(self) -> "Vec2":
        """This vector, a quarter turn anticlockwise."""
        return Vec2(-self.y, self.x)

    @property
    def pairwise(self) -> "Vec2":
        """The differences between every two balls' vectors."""
        return self - Vec2(self.x.swapaxes(-1, -2), self.y.swapaxes(-1, -2))


class Params(NamedTuple):
    """The constants of a run, other than its wall."""

    radius: Array
    restitution: Array
    friction: Array
    gravity: Array
    floor: Array  # the y of the wall's lowest point
    size: Array  # half the longer side of the arena's bounding box
    extent: Array  # the wall's largest coordinate, which sets the rounding error of positions
    energy_scale: Array  # what `energy_drift` is relative to

    @property
    def epsilon(self) -> float:
        return float(np.finfo(self.size.dtype).eps)

    @property
    def tolerance(self) -> Array:
        """The distance that is within rounding error, and so counts as touching."""
        return 8 * self.epsilon * self.extent

    def hop_height(self, xp: Backend) -> Array:
        return xp.maximum(HOP_HEIGHT * self.size, 16 * self.tolerance)

    def with_safe_radius(self, xp: Backend) -> "Params":
        """A copy whose radius is large enough that rounding can't carry a centre across a wall."""
        least = xp.maximum(MIN_RADIUS * self.size, 16 * self.tolerance)
        return self._replace(radius=xp.maximum(self.radius, least))


class Balls(NamedTuple):
    position: Vec2
    velocity: Vec2
    spin: Array  # angular velocity times radius, m/s

    def after(self, params: Params, duration: Array) -> "Balls":
        """The balls after a free flight."""
        (vx, vy), fall = self.velocity, params.gravity * duration
        position = self.position + Vec2(vx, vy - fall / 2) * duration
        return Balls(position, Vec2(vx, vy - fall), self.spin)

    def energy(self, params: Params) -> Array:
        kinetic = (self.velocity.squared + INERTIA * self.spin**2) / 2
        return total(kinetic + params.gravity * (self.position.y - params.floor))


class Anchor(NamedTuple):
    """The reference for detecting rest: the last time that any ball moved, and the balls then."""

    time: Array
    position: Vec2
    spin: Array


class State(NamedTuple):
    """The state at an event, at `time`. No ball can strike anything for `wait` seconds more."""

    time: Array
    wait: Array
    balls: Balls
    escape_time: Array  # when each ball escaped; infinite until then
    resting: Array
    halted: Array  # the run was never launched, or has been given up
    anchor: Anchor
    last_wall_impact: Array  # a time for each ball and each edge, or the ring
    last_pair_impact: Array  # a time for each pair of balls
    step_budget: Array  # a token bucket: each step takes 1, and simulated time refills it
    bounces: Array
    expected_energy: Array  # the energy at launch, plus the work of the impacts since
    energy_error: Array

    @property
    def escaped(self) -> Array:
        return self.escape_time < np.inf

    @property
    def flying(self) -> Array:
        return ~(self.escaped | self.resting | self.halted)


# Reductions over the balls and the obstacles of each run.
def total(values: Array) -> Array:
    return values.sum(axis=(-2, -1), keepdims=True)


def least(values: Array) -> Array:
    return values.min(axis=(-2, -1), keepdims=True)


def anywhere(flags: Array) -> Array:
    return flags.any(axis=(-2, -1), keepdims=True)
