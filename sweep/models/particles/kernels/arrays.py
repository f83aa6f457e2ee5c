"""Array idioms that XLA compiles well on a CPU as on a GPU."""

import math
from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import partial, reduce
from operator import add, or_
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax

from sweep.models.particles.state import Array

MAX_UNROLLED = 16


def take(values: Array, indices: Array) -> Array:
    return values.at[indices].get(mode="promise_in_bounds", wrap_negative_indices=False)


def total(rows: Array) -> Array:
    """The sum over the first axis. Unrolled, it is vectorised along the others."""
    return reduce(add, rows) if len(rows) <= MAX_UNROLLED else rows.sum(0)


def inverted(order: Array) -> Array:
    """The place of each item in a permutation."""
    places = lax.iota(order.dtype, len(order))
    return jnp.zeros_like(order).at[order].set(places, unique_indices=True)


def dot(one: Array, other: Array) -> Array:
    return total(one * other)


def inner(one: Array, other: Array) -> Array:
    """Over all the axes. On a CPU a plain sum is several times as fast as any other reduction."""
    return stored((one * other).ravel()).sum()


def larger(one: Array, other: Array) -> Array:
    """One instruction, where jnp.maximum spends several on NaN."""
    return jnp.where(one > other, one, other)


def positive(values: Array) -> Array:
    return larger(values, 0)


def stored(values: Array) -> Array:
    """Computed once. XLA would otherwise do it again in each kernel that uses it."""
    return lax.optimization_barrier(values)


def compensated(value: Array, residue: Array, change: Array) -> tuple[Array, Array]:
    """Kahan's sum, and its new residue."""
    change = change + residue
    changed = value + change
    return changed, change - (changed - value)


def padded(values: Array, multiple: int, fill: float | None = None) -> Array:
    """With a last axis that is a multiple of this: filled, or with its end repeated."""
    widths = [(0, 0)] * (values.ndim - 1) + [(0, -values.shape[-1] % multiple)]
    if fill is None:
        return jnp.pad(values, widths, mode="edge")
    return jnp.pad(values, widths, constant_values=jnp.asarray(fill, values.dtype))


# Leaves are taken a group at a time: one on a core, to stay in its cache, and many on a card.

GROUP = 8  # leaves


class Batching(NamedTuple):
    leaves: int  # in all
    groups: int  # at once
    parts: int = 1  # of like cost, for threads to take

    @property
    def _shape(self) -> tuple[int, int, int, int]:
        size = min(GROUP, self.leaves)
        width = min(self.groups, -(-self.leaves // size))
        return -(-self.leaves // (size * width * self.parts)), self.parts, width, size

    def map(self, function: Callable[[Array], Any], part: Array | int = 0) -> Any:
        """`function` takes a group's leaves by number, and gives arrays with a row for each."""
        numbers = lax.iota(jnp.int32, math.prod(self._shape)).reshape(self._shape)[:, part]
        numbers = jnp.minimum(numbers, self.leaves - 1)
        if numbers.shape[1] > 1:
            return lax.map(jax.vmap(function), numbers)
        return jax.tree.map(lambda rows: rows[:, None], lax.map(function, numbers[:, 0]))

    def join(self, parts: Sequence[Any]) -> Any:
        """What `map` gave for each part, as arrays with a row for each leaf."""
        return jax.tree.map(
            lambda *own: jnp.stack(own, 1).reshape(-1, *own[0].shape[3:])[: self.leaves], *parts
        )


class Inline:
    """The processor for what is traced into a larger program."""

    is_gpu, threads = False, 1

    def jit(self, function: Callable[..., Any], *static: Hashable) -> Callable[..., Any]:
        return partial(function, *static)

    def map(self, function: Callable[[Any], Any], items: Iterable[Any]) -> list[Any]:
        return list(map(function, items))

    def put(self, tree: Any) -> Any:
        return tree


# Sets as rows of bits, with rank and select. They need no capacity, so they can't overflow.

BITS = 32


class Bitsets(NamedTuple):
    words: Array  # (..., words), unsigned
    ranks: Array  # how many bits are set up to the end of each word

    @classmethod
    def of_words(cls, words: Array) -> "Bitsets":
        words = stored(words)
        counts = lax.population_count(words).astype(jnp.int32)
        return cls(words, stored(jnp.cumsum(counts, -1, jnp.int32)))

    @classmethod
    def of_flags(cls, flags: Array) -> "Bitsets":
        """Flag i is in word i % words, so that a vector instruction packs many words at once."""
        flags = stored(padded(flags, BITS, 0)).reshape(*flags.shape[:-1], BITS, -1)
        return cls.of_words(pack([flags[..., bit, :] for bit in range(BITS)]))

    @property
    def sizes(self) -> Array:
        return self.ranks[..., -1:]

    def select(self, ranks: Array) -> tuple[Array, Array]:
        """The word and the bit of the members with these ranks, from 0 to below `sizes`."""
        last, word = self.words.shape[-1] - 1, jnp.zeros_like(ranks)
        for power in reversed(range(last.bit_length())):
            further = jnp.minimum(word + 2**power, last)
            word = stored(jnp.where(along_rows(self.ranks, further - 1) <= ranks, further, word))
        bits = along_rows(self.words, word)
        rank = ranks - along_rows(self.ranks, word) + lax.population_count(bits).astype(jnp.int32)
        bits, rank = stored((bits, rank))
        bit = jnp.zeros_like(bits)
        for width in (16, 8, 4, 2, 1):
            below = lax.population_count((bits >> bit) & (2**width - 1)).astype(jnp.int32)
            bit = jnp.where(below <= rank, bit + width, bit)
            rank = jnp.where(below <= rank, rank - below, rank)
        return word, stored(bit.astype(jnp.int32))

    def members(self, first: Array, count: int, filler: int) -> Array:
        """For sets made by `of_flags`: so many members from this rank on, and then the filler."""
        ranks = first + lax.broadcasted_iota(
            jnp.int32, (*self.words.shape[:-1], count), self.words.ndim - 1
        )
        word, bit = self.select(ranks)
        return stored(jnp.where(ranks < self.sizes, bit * self.words.shape[-1] + word, filler))


def pack(flags: list[Array]) -> Array:
    return reduce(or_, (flag.astype(jnp.uint32) << bit for bit, flag in enumerate(flags)))


def along_rows(values: Array, indices: Array) -> Array:
    """`take_along_axis` on the last axis, as a flat gather, which is the faster."""
    starts = lax.iota(jnp.int32, values[..., :1].size) * values.shape[-1]
    return take(values.ravel(), indices + starts.reshape(*values.shape[:-1], 1))
