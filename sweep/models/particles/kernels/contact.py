"""Linear spring-dashpot contact, between spheres and with walls.

The dashpot acts on the change in overlap over the last step. So it needs no neighbour's velocity,
and a contact that starts within a step gets just its share of that step.
"""

from functools import reduce
from typing import NamedTuple

import jax.numpy as jnp
from jax import lax

from sweep.models.particles.kernels.arrays import (
    MAX_UNROLLED,
    dot,
    larger,
    positive,
    stored,
    take,
    total,
)
from sweep.models.particles.state import Array, Constants, Loads, Neighbours, State, Structure

ROLLING = 2 / 7  # of the reduced mass: what a force in the plane of a contact has to move


class Touch(NamedTuple):
    loads: Loads
    deepest: Array  # for each row, the overlap over the smaller diameter


def pair_overlaps(
    structure: Structure, constants: Constants, position: Array, owners: Array | None, others: Array
) -> Array:
    pairs = _Pairs(structure, constants, owners, others)
    return pairs.overlaps(pairs.differences(position))[0]


def between_particles(
    structure: Structure, constants: Constants, state: State, old: Neighbours, dt: Array
) -> tuple[Touch, Array]:
    """The loads on the list's owners, and its new overlaps."""
    pairs = _Pairs(structure, constants, old.owners, old.others)
    offsets = stored(pairs.differences(state.position))
    overlaps, inverse = pairs.overlaps(offsets)
    (radius, other_radius), (mass, other_mass) = map(pairs.both, (constants.radius, constants.mass))
    reduced = mass * other_mass / (mass + other_mass)
    spring = -constants.stiffness * overlaps * inverse
    dashpot = _dashpot(constants, reduced, dt) * (old.overlaps - overlaps) * inverse
    overlaps, spring, dashpot = stored((overlaps, spring, dashpot))
    elastic, damping = (_over_slots(each[None] * offsets) for each in (spring, dashpot))
    twist = None
    if state.spin is not None:
        arms = offsets * (1 / larger(radius + other_radius, 1e-20))[None]
        spins = stored(jnp.stack([sum(pairs.both(each, alike=False)) for each in state.spin]))
        slip = stored(stored(pairs.differences(state.velocity)) - _cross(spins, arms))
        along = offsets * (dot(slip, offsets) * inverse * inverse)[None]
        shear = stored(_shear(constants, reduced, overlaps)[None] * (slip - along))
        damping, twist = damping + _over_slots(shear), _over_slots(stored(_cross(arms, shear)))
    smaller = -larger(-radius, -other_radius)
    depths = overlaps * jnp.where(smaller > 0, 0.5 / smaller, 0)
    return Touch(Loads(elastic, damping, twist), _deepest(depths)), overlaps


def wall_overlaps(constants: Constants, position: Array) -> Array:
    """Along each axis, with the sign of the push."""
    low, high = constants.walls
    radius = constants.radius[None]
    return positive(low + radius - position) - positive(position + radius - high)


def with_walls(constants: Constants, state: State, before: Array, dt: Array) -> Touch:
    overlaps, mass = wall_overlaps(constants, state.position), constants.mass[None]
    damping = _dashpot(constants, mass, dt) * (overlaps - wall_overlaps(constants, before))
    twist, solid = None, constants.radius > 0
    if state.spin is not None:
        twist = jnp.zeros_like(damping)
        for axis, across in enumerate(jnp.eye(3, dtype=damping.dtype)[:, :, None]):
            arm = -across * jnp.sign(overlaps[axis, None])
            slip = -(state.velocity + _cross(state.spin, arm)) * (1 - across)
            shear = _shear(constants, mass, jnp.where(solid, abs(overlaps[axis]), 0)[None]) * slip
            damping, twist = damping + shear, twist + _cross(arm, shear)
    depths = _deepest(abs(overlaps)) / jnp.where(solid, 2 * constants.radius, jnp.inf)
    return Touch(Loads(constants.stiffness * overlaps, damping, twist), depths)


def _dashpot(constants: Constants, mass: Array, dt: Array) -> Array:
    """Force over the change in overlap. The second term makes up for its lag of half a step."""
    ratio, stiffness = constants.damping_ratio, constants.stiffness
    return 2 * ratio * lax.sqrt(stiffness * mass) / dt - ratio * ratio * stiffness


def _shear(constants: Constants, mass: Array, overlaps: Array) -> Array:
    critical = 2 * ROLLING * lax.sqrt(constants.stiffness * mass)
    return jnp.where(overlaps > 0, constants.shear_damping * critical, 0)


def _over_slots(vectors: Array) -> Array:
    return total(vectors.swapaxes(0, 1))


def _deepest(rows: Array) -> Array:
    return reduce(larger, rows) if len(rows) <= MAX_UNROLLED else rows.max(0)


def _cross(one: Array, other: Array) -> Array:
    return jnp.stack([one[k - 2] * other[k - 1] - one[k - 1] * other[k - 2] for k in range(3)])


class _Pairs(NamedTuple):
    structure: Structure
    constants: Constants
    owners: Array | None
    others: Array

    def both(self, values: Array, alike: bool = True) -> tuple[Array, Array]:
        """The owners' values and the others', by slot and row."""
        if alike and self.structure.alike:
            return values[None, :1], values[None, :1]
        own = values if self.owners is None else take(values, self.owners)
        return own[None], take(values, self.others)

    def differences(self, vectors: Array) -> Array:
        ends = (self.both(each, alike=False) for each in vectors)
        return jnp.stack([other - own for own, other in ends])

    def overlaps(self, offsets: Array) -> tuple[Array, Array]:
        """And the inverse distances. Both are 0 in an empty slot."""
        squared, (own, other) = dot(offsets, offsets), self.both(self.constants.radius)
        inverse = jnp.where(squared > 0, lax.rsqrt(squared), 0)
        return jnp.where(squared > 0, positive(own + other - squared * inverse), 0), inverse


# Strands as discrete elastic rods without twist: springs between beads, hinged together.


def strand_energy(constants: Constants, state: State) -> Array:
    tangent, length = _bonds(constants, state)
    turn = _to_next(tangent)
    stretching = constants.bond_stiffness * (length - constants.bond_length) ** 2
    return (stretching + constants.hinge_stiffness * dot(turn, turn)).sum() / 2


def strand_loads(constants: Constants, state: State) -> Loads:
    tangent, length = stored(_bonds(constants, state))
    moment = -_from_last(stored(constants.hinge_stiffness[None] * _to_next(tangent)))
    shear = (moment - tangent * dot(moment, tangent)[None]) / length[None]
    tension = constants.bond_stiffness * (length - constants.bond_length)
    viscous = constants.bond_damping * dot(_to_next(state.velocity), tangent)
    pulls = stored((tension[None] * tangent + shear, viscous[None] * tangent))
    return Loads(_from_last(pulls[0]), _from_last(pulls[1]), None)


def _bonds(constants: Constants, state: State) -> tuple[Array, Array]:
    edge = _to_next(state.position) + _to_next(state.residue)
    length = lax.sqrt(jnp.where(constants.bond_stiffness > 0, dot(edge, edge), 1))
    return edge / length[None], length


def _to_next(values: Array) -> Array:
    return jnp.pad(values[:, 1:] - values[:, :-1], ((0, 0), (0, 1)))


def _from_last(values: Array) -> Array:
    return values - jnp.pad(values[:, :-1], ((0, 0), (1, 0)))
