"""Mutual gravity with Plummer softening: through the tree, or for a few by the direct sum.

The 32 particles of a leaf share one list of nodes, and a group of leaves shares one walk.
"""

from functools import partial
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import lax

from sweep.models.particles.kernels.arrays import (
    Batching,
    Bitsets,
    dot,
    inverted,
    larger,
    padded,
    positive,
    stored,
    take,
    total,
)
from sweep.models.particles.state import LEAF, Array, Constants
from sweep.models.solver import Processor

# A Barnes-Hut tree that adapts to the particles, while its arrays keep their shapes.
#
# Its nodes are runs of particles along a Hilbert curve, and each has 4 children. Every node is a
# tile of 8 point masses, the centres of mass of its equal parts. At the bottom those are particles.

TILE = 8
CHILDREN = 4
MAX_ROOTS = 256
# A part's side over its radius of gyration. With this, an opening angle gives about the error that
# it does in an octree of monopoles.
SIDE = 1.0


class Tree(NamedTuple):
    """Nodes are numbered from the bottom up, and those of family i are 4i to 4i + 3.

    A box is 7 numbers: the least x, y and z, the greatest, and the side of the widest part in it.
    """

    tiles: Array  # (4, nodes + 4, 8): x, y, z and mass. The last family is empty
    boxes: Array  # (7, families + 1, 5): of the four nodes, and of their parent


def build_tree(position: Array, mass: Array) -> Tree:
    """Of particles that are in order."""
    depth = 1
    while len(mass) > TILE * MAX_ROOTS * CHILDREN**depth:
        depth += 1
    multiple = TILE * CHILDREN ** (depth + 1)
    assert multiple % LEAF == 0
    position, mass = padded(position, multiple), padded(mass, multiple, 0)
    low, high = position.reshape(3, -1, TILE).min(2), position.reshape(3, -1, TILE).max(2)
    spread, side = jnp.zeros_like(mass), jnp.full_like(low[0], -1)  # particles can't be opened
    points, boxes = [jnp.vstack([position, mass])], [jnp.vstack([low, high, side])]
    for _ in range(depth):
        position, mass, spread = stored(_merge(position, mass, spread))
        low, high = _quarters(low).min(0), _quarters(high).max(0)
        side = jnp.maximum(_quarters(side).max(0), SIDE * jnp.sqrt(spread.reshape(-1, TILE).max(1)))
        points.append(jnp.vstack([position, mass]))
        boxes.append(jnp.vstack([low, high, side]))
    tiles = jnp.hstack(points).reshape(4, -1, TILE)
    above_the_roots = jnp.zeros_like(boxes[-1][:, ::CHILDREN]).at[6].set(jnp.inf)
    parents = jnp.hstack([*boxes[1:], above_the_roots])
    parents = parents.at[6].set(jnp.where(tiles[3, ::CHILDREN, 0] > 0, parents[6], -1))
    families = jnp.dstack([jnp.hstack(boxes).reshape(7, -1, CHILDREN), parents])
    return Tree(
        jnp.pad(tiles, ((0, 0), (0, CHILDREN), (0, 0))),
        jnp.pad(families, ((0, 0), (0, 1), (0, 0)), constant_values=-1),
    )


def must_open(boxes: Array, low: Array, high: Array, opening_angle: Array) -> Array:
    """Whether nodes are too near to a box to be taken whole. If one is, so is its parent.

    A node is judged as a child and again as a parent, and the two must agree to the bit. So the
    distance is estimated by sums alone, which no compiler rounds in two ways.
    """
    x, y, z = (positive(boxes[k] - high[k]) + positive(low[k] - boxes[3 + k]) for k in range(3))
    return 2 * boxes[6] >= opening_angle * (x + y + z + larger(larger(x, y), z))


def _quarters(values: Array) -> Array:
    return jnp.stack([values[..., child::CHILDREN] for child in range(CHILDREN)])


def _merge(position: Array, mass: Array, spread: Array) -> tuple[Array, Array, Array]:
    """Each four parts as one. `spread` is the squared radius of gyration."""
    positions, masses = _quarters(position), _quarters(mass)
    mass = total(masses)
    shares = masses / jnp.where(mass > 0, mass, 1)[None]
    middle = positions[0] + total(shares[:, None] * (positions - positions[:1]))
    offsets = (positions - middle[None]).swapaxes(0, 1)
    return middle, mass, total(shares * (_quarters(spread) + dot(offsets, offsets)))


FAMILIES = 512  # that are judged at once
SOURCES = 256  # that act on a leaf at once
PARTS_PER_THREAD = 4


class Plan(NamedTuple):
    tree: Tree
    parents: Array  # their boxes
    leaves: Array  # positions by leaf, axis and particle


def field(
    processor: Processor,
    groups: int,
    constants: Constants,
    position: Array,
    order: Array | None,
    potential: bool,
) -> Array:
    """The acceleration of each particle, or else its potential, as one row."""
    if order is None:
        return _direct_sum(constants, position, potential)
    parts = 1 if processor.threads == 1 else PARTS_PER_THREAD * processor.threads
    batching = Batching(-(-len(order) // LEAF), groups, parts)
    plan = processor.jit(_plan)(constants.mass, position, order)
    walk = partial(processor.jit(_walk_part, batching, potential), constants, plan)
    rows = processor.map(walk, np.arange(parts, dtype=np.int32))
    return processor.jit(_collect, batching)(constants.gravitational_constant, rows, order)


def _direct_sum(constants: Constants, position: Array, potential: bool) -> Array:
    offsets = position[:, :, None] - position[:, None, :]
    weights = constants.mass[:, None] * _weights(dot(offsets, offsets), constants, potential)
    found = -total(weights)[None] if potential else total((weights[None] * offsets).swapaxes(0, 1))
    return constants.gravitational_constant * found


def _plan(mass: Array, position: Array, order: Array) -> Plan:
    position = stored(jnp.stack([take(each, order) for each in position]))
    tree = build_tree(position, take(mass, order))
    leaves = padded(position, LEAF).reshape(3, -1, LEAF).swapaxes(0, 1)
    return stored(Plan(tree, tree.boxes[:, :, CHILDREN], leaves))


def _walk_part(
    batching: Batching, potential: bool, constants: Constants, plan: Plan, part: Array
) -> Array:
    return batching.map(lambda leaves: _walk(plan, leaves, constants, potential), part)


def _collect(batching: Batching, constant: Array, parts: list[Array], order: Array) -> Array:
    rows, places = batching.join(parts).swapaxes(0, 1), inverted(order)
    return constant * jnp.stack([take(each.ravel(), places) for each in rows])


def _weights(squared: Array, constants: Constants, potential: bool) -> Array:
    inverse = lax.rsqrt(squared + constants.softening**2)
    weights = inverse if potential else inverse * inverse * inverse
    return jnp.where(squared > 0, weights, 0)


def _walk(plan: Plan, leaves: Array, constants: Constants, potential: bool) -> Array:
    """The field at a group's particles, by leaf, component and particle."""
    tree, parents, targets = plan.tree, plan.parents, take(plan.leaves, leaves)
    angle, empty = constants.opening_angle, parents.shape[1] - 1
    low, high = stored((targets.min(2).T[..., None], targets.max(2).T[..., None]))
    opened = Bitsets.of_flags(must_open(parents, low.min(1), high.max(1), angle))
    # Measured from the particle nearest to the origin, no offset is rounded more than it was.
    nearest = total(abs(targets).swapaxes(0, 1)).argmin(1)
    centre = jnp.take_along_axis(targets, nearest[:, None, None], 2)
    tiles = tree.tiles.reshape(-1, TILE)
    columns = lax.iota(jnp.int32, 4).reshape(4, 1, 1) * tree.tiles.shape[1]
    count = min(FAMILIES, -(-empty // 8) * 8)

    def add_families(turn: Array, sums: Array) -> Array:
        families = opened.members(turn * count, count, filler=empty)
        boxes = stored(tree.boxes[:, families].swapaxes(1, 2).reshape(7, 1, -1))
        near = stored(must_open(boxes, low, high, angle)).reshape(len(targets), -1, count)
        chosen = Bitsets.of_flags(jnp.hstack([near[:, -1] & ~near[:, k] for k in range(CHILDREN)]))
        nodes = (CHILDREN * families[None] + lax.iota(jnp.int32, CHILDREN)[:, None]).ravel()
        nodes = stored(jnp.append(nodes, jnp.int32(CHILDREN * empty)))

        def add_tiles(block: Array, sums: Array) -> Array:
            listed = chosen.members(block * (SOURCES // TILE), SOURCES // TILE, len(nodes) - 1)
            rows = take(nodes, listed)[None] + columns
            sources = stored(take(tiles, rows)).reshape(4, len(targets), SOURCES)
            offsets = [sources[k][:, :, None] - targets[:, k, None, :] for k in range(3)]
            weights = _weights(sum(each * each for each in offsets), constants, potential)
            # As one matrix product, the sums over the sources are ten times as fast.
            mass = sources[3:]
            moments = jnp.concatenate([(sources[:3] - centre.swapaxes(0, 1)) * mass, mass])
            return sums + jnp.einsum("kbs,bst->bkt", moments, weights, precision="highest")

        blocks = -(-chosen.sizes.max() // (SOURCES // TILE))
        return lax.fori_loop(jnp.int32(0), blocks, add_tiles, sums)

    blank = jnp.zeros((len(targets), 4, LEAF), targets.dtype)
    sums = lax.fori_loop(jnp.int32(0), -(-opened.sizes[0] // count), add_families, blank)
    return -sums[:, 3:] if potential else sums[:, :3] - (targets - centre) * sums[:, 3:]
