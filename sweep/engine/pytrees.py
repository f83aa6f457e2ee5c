"""Pytrees of NumPy columns, and their packing into one array for each dtype.

The `tree_` functions follow `jax.tree_util`, since the fused kernel runs on a CPU without JAX. A
top's constants and state have a hundred leaves, and passing each to a kernel separately would take
longer than stepping a small block.
"""

import math
from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sweep.models.backend import Table

Packed = dict[str, Any]  # by dtype, an array with a row for each scalar and a column for each run
_LEAF = "*"


class Layout(NamedTuple):
    """Where each leaf of a pytree lies in its `Packed` form."""

    treedef: Any
    leaves: tuple[tuple[str, tuple[int, ...]], ...]  # each one's dtype, and its shape for one run

    @classmethod
    def of(cls, tree: Any, precision: str) -> "Layout":
        """The layout of a tree whose leaves have a row for each run, with floats at `precision`."""
        leaves, treedef = tree_flatten(tree)
        dtypes = (precision if leaf.dtype.kind == "f" else leaf.dtype.name for leaf in leaves)
        return cls(treedef, tuple(zip(dtypes, (leaf.shape[1:] for leaf in leaves), strict=True)))

    @property
    def rows(self) -> dict[str, int]:
        """The number of rows of each dtype's array, sorted by dtype."""
        return dict(sorted({dtype: rows.stop for dtype, rows, _ in self.slots()}.items()))

    def slots(self) -> Iterator[tuple[str, slice, tuple[int, ...]]]:
        """Each leaf's dtype, its rows in that dtype's array, and its shape."""
        used: dict[str, int] = {}
        for dtype, shape in self.leaves:
            first = used.get(dtype, 0)
            used[dtype] = first + math.prod(shape)
            yield dtype, slice(first, used[dtype]), shape

    def pack(self, tree: Any, numpy: Any = np) -> Packed:
        rows: dict[str, list[Any]] = {dtype: [] for dtype in self.rows}
        for (dtype, _), leaf in zip(self.leaves, tree_flatten(tree)[0], strict=True):
            rows[dtype].append(leaf.reshape(len(leaf), -1).T)
        return {dtype: numpy.concatenate(each, dtype=dtype) for dtype, each in rows.items()}

    def unpack(self, packed: Packed) -> Any:
        leaves = (packed[dtype][rows].T.reshape(-1, *shape) for dtype, rows, shape in self.slots())
        return tree_unflatten(self.treedef, leaves)


def take(packed: Packed, runs: NDArray[np.intp]) -> Packed:
    """Select some runs, as contiguous arrays. Selecting all of them makes no copy."""
    if isinstance(index := as_index(runs), slice):
        return {dtype: np.ascontiguousarray(values[:, index]) for dtype, values in packed.items()}
    return {dtype: values.take(runs, axis=1) for dtype, values in packed.items()}


def as_index(runs: NDArray[np.intp]) -> slice | NDArray[np.intp]:
    """Turn consecutive indices into a slice, which NumPy copies several times as fast."""
    consecutive = len(runs) and (np.diff(runs) == 1).all()
    return slice(runs[0], runs[-1] + 1) if consecutive else runs


def without_tables(constants: Any) -> tuple[Any, tuple[Any, ...]]:
    """Split constants into a tree of per-run leaves and the arrays of its shared `Table`s."""
    leaves, treedef = tree_flatten(constants, Table)
    blanked = (Table(None) if isinstance(leaf, Table) else leaf for leaf in leaves)
    tables = tuple(leaf.values for leaf in leaves if isinstance(leaf, Table))
    return tree_unflatten(treedef, blanked), tables


def with_tables(constants: Any, tables: tuple[Any, ...]) -> Any:
    """The inverse of `without_tables`."""
    filled = map(Table, tables)
    return tree_map(lambda it: next(filled) if isinstance(it, Table) else it, constants, Table)


def tree_flatten(tree: Any, leaf_type: Any = ()) -> tuple[list[Any], Hashable]:
    """The leaves and the structure of nested tuples, lists and dicts. None has no leaves."""
    leaves: list[Any] = []
    return leaves, _flatten(tree, leaf_type, leaves)


def tree_unflatten(treedef: Any, leaves: Iterable[Any]) -> Any:
    rest = iter(leaves)
    if treedef is None:
        return None
    if treedef == _LEAF:
        return next(rest)
    kind, children = treedef
    if kind is dict:
        return {key: tree_unflatten(child, rest) for key, child in children}
    return getattr(kind, "_make", kind)([tree_unflatten(child, rest) for child in children])


def tree_map(function: Callable[[Any], Any], tree: Any, leaf_type: Any = ()) -> Any:
    leaves, treedef = tree_flatten(tree, leaf_type)
    return tree_unflatten(treedef, map(function, leaves))


def _flatten(node: Any, leaf_type: Any, leaves: list[Any]) -> Hashable:
    if node is None:
        return None
    if isinstance(node, dict):
        return dict, tuple((key, _flatten(node[key], leaf_type, leaves)) for key in sorted(node))
    if isinstance(node, tuple | list) and not isinstance(node, leaf_type):
        return type(node), tuple(_flatten(child, leaf_type, leaves) for child in node)
    leaves.append(node)
    return _LEAF
