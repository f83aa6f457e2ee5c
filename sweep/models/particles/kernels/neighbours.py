"""Verlet lists: for each particle, those within a skin of touching it.

They are found leaf by leaf, among the leaves whose bounding boxes meet, so sizes may differ freely.
Every particle has a few slots, and the crowded ones have a row in a second, wider list.
"""

from typing import NamedTuple

import jax.numpy as jnp
from jax import lax

from sweep.models.particles.kernels.arrays import (
    Batching,
    Bitsets,
    along_rows,
    inverted,
    pack,
    padded,
    stored,
    take,
    total,
)
from sweep.models.particles.state import KIN, LEAF, SLOTS, Array, Capacity, Constants

# The order of points along a Hilbert curve, in which neighbours in the order are near in space.
#
# The curve is Skilling's (AIP Conf. Proc. 707, 381, 2004). The order decides only how fast a search
# is, and never what it finds.

BITS = 20  # along each axis
SAMPLE = 255  # points, from which the middle and the size of the bulk are taken
BULK = 8  # times the median distance: within this the grid is even


def hilbert_order(position: Array) -> Array:
    axes = _transposed_index(*_cells(position))
    high, low = (_interleaved([(each >> shift) & 1023 for each in axes]) for shift in (10, 0))
    return lax.sort((high, low, lax.iota(jnp.int32, len(low))), num_keys=2)[2]


def _cells(position: Array) -> Array:
    """The grid widens logarithmically, so that a few distant points leave the bulk its cells."""
    sample = position[:, :: -(-position.shape[1] // SAMPLE)]
    middle = jnp.median(sample, axis=1, keepdims=True)
    size = BULK * jnp.median(abs(sample - middle).max(0)) + 1e-20
    squeezed = jnp.arcsinh((position - middle) / size)
    low = squeezed.min(1, keepdims=True)
    shares = (squeezed - low) / ((squeezed - low).max() + 1e-20)
    return (shares * (2**BITS - 1)).astype(jnp.uint32)


def _transposed_index(*axes: Array) -> list[Array]:
    def unwind(level: Array, axes: tuple[Array, ...]) -> tuple[Array, ...]:
        bit = jnp.uint32(2 ** (BITS - 1)) >> level.astype(jnp.uint32)
        x, *others = axes
        x = jnp.where(x & bit, x ^ (bit - 1), x)
        for index, other in enumerate(others):
            swapped = jnp.where(other & bit, 0, (x ^ other) & (bit - 1))
            x, others[index] = x ^ jnp.where(other & bit, bit - 1, swapped), other ^ swapped
        return x, *others

    x, y, z = lax.fori_loop(jnp.int32(0), jnp.int32(BITS - 1), unwind, axes)
    y, z = x ^ y, x ^ y ^ z
    gray = z >> 1
    for shift in (1, 2, 4, 8, 16):
        gray ^= gray >> shift
    return [x ^ gray, y ^ gray, z ^ gray]


def _interleaved(axes: list[Array]) -> Array:
    for shift, mask in ((16, 0x030000FF), (8, 0x0300F00F), (4, 0x030C30C3), (2, 0x09249249)):
        axes = [(each | each << shift) & mask for each in axes]
    return axes[0] << 2 | axes[1] << 1 | axes[2]


NEAR = 8  # leaves that are searched at once


class Leaves(NamedTuple):
    """By leaf and particle."""

    number: Array
    position: Array  # the axis comes first
    reach: Array  # the radius and half the skin; NaN for what touches nothing
    kinship: Array

    def pick(self, leaves: Array) -> "Leaves":
        position = jnp.stack([take(each, leaves) for each in self.position])
        number, reach, kinship = (take(it, leaves) for it in (self.number, *self[2:]))
        return Leaves(number, position, reach, kinship)

    @property
    def box(self) -> tuple[Array, Array]:
        solid, reach = self.reach[None] > 0, self.reach[None]
        low = jnp.where(solid, self.position - reach, jnp.inf).min(-1)
        return low, jnp.where(solid, self.position + reach, -jnp.inf).max(-1)


def find_neighbours(
    constants: Constants, position: Array, capacity: Capacity, groups: int
) -> tuple[Array, Array, Array, Array]:
    """Everyone's first slots; the crowded particles and their further ones; the capacity needed."""
    order = hilbert_order(position)
    everyone = _leaves(constants, position, order, len(order))
    first, counts = _search(everyone, everyone, 0, SLOTS, groups)
    crowded = counts[: len(order)] > SLOTS
    rows = crowded.sum(dtype=jnp.int32)
    owners = take(order, jnp.nonzero(crowded, size=capacity.rows)[0])
    further, _ = _search(
        _leaves(constants, position, owners, rows), everyone, SLOTS, capacity.slots, groups
    )
    needed = jnp.stack([rows, counts.max() - SLOTS])
    return take(first, inverted(order)).T, owners, further.T, needed


def _leaves(constants: Constants, position: Array, numbers: Array, genuine: Array) -> Leaves:
    """These particles in leaves, and an empty leaf after them."""
    numbers = jnp.pad(padded(numbers, LEAF), (0, LEAF))
    radius = take(constants.radius, numbers)
    solid = (radius > 0) & (lax.iota(jnp.int32, len(numbers)) < genuine)
    columns = (
        numbers,
        jnp.stack([take(each, numbers) for each in position]),
        jnp.where(solid, radius + constants.skin / 2, jnp.nan),
        take(constants.kinship, numbers),
    )
    return stored(Leaves(*(each.reshape(*each.shape[:-1], -1, LEAF) for each in columns)))


def _search(
    targets: Leaves, sources: Leaves, skipped: int, slots: int, groups: int
) -> tuple[Array, Array]:
    """For each target, so many neighbours after those skipped, and how many it has in all."""
    low, high = stored(sources.box)

    def search(leaves: Array) -> tuple[Array, Array]:
        own = stored(targets.pick(leaves))
        own_low, own_high = stored(own.box)
        meet = (low[:, None] <= own_high[:, :, None]) & (own_low[:, :, None] <= high[:, None])
        near = Bitsets.of_flags(meet[0] & meet[1] & meet[2])
        wanted = skipped + lax.broadcasted_iota(jnp.int32, (len(leaves), LEAF, slots), 2)

        def append(turn: Array, found: tuple[Array, Array]) -> tuple[Array, Array]:
            listed, counts = found
            others = stored(sources.pick(near.members(turn * NEAR, NEAR, len(low[0]) - 1)))
            hits, ranks = Bitsets.of_words(_hits(own, others).swapaxes(1, 2)), wanted - counts
            leaf, particle = hits.select(ranks)
            place = stored(leaf * LEAF + particle).reshape(len(leaves), -1)
            numbers = along_rows(others.number.reshape(len(leaves), -1), place)
            is_new = (ranks >= 0) & (ranks < hits.sizes)
            return jnp.where(is_new, numbers.reshape(ranks.shape), listed), counts + hits.sizes

        blank = jnp.broadcast_to(own.number[..., None], wanted.shape), wanted[..., :1] * 0
        return lax.fori_loop(jnp.int32(0), -(-near.sizes.max() // NEAR), append, blank)

    batching = Batching(len(targets.number) - 1, groups)
    listed, counts = batching.join([batching.map(search)])
    return listed.reshape(-1, slots), counts.ravel()


def _hits(own: Leaves, others: Leaves) -> Array:
    """By leaf, other leaf and own particle: a bit for each particle of the other leaf."""
    offsets = others.position[..., None] - own.position[:, :, None, None]
    reach = others.reach[..., None] + own.reach[:, None, None]
    strangers = abs(others.kinship[..., None] - own.kinship[:, None, None]) >= KIN
    flags = stored((total(offsets * offsets) < reach * reach) & strangers)
    return stored(pack([flags[:, :, particle] for particle in range(LEAF)]))
