"""A tree of columns as one array for each type.

A top's constants and state are a hundred arrays. To fetch and regroup each one by itself would cost
a narrow block more than its steps do.
"""

import math
from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sweep.models.backend import Table

# Trees of tuples, lists and dicts, flattened as JAX does but without importing it.

_LEAF = "*"


def flatten(
    tree: Any, is_leaf: Callable[[Any], bool] = lambda node: False
) -> tuple[list[Any], Hashable]:
    """The leaves, and the structure that holds them. None is a tree with no leaves."""
    leaves: list[Any] = []
    return leaves, _structure(tree, is_leaf, leaves)


def _structure(node: Any, is_leaf: Callable[[Any], bool], leaves: list[Any]) -> Hashable:
    if node is None:
        return None
    if isinstance(node, dict):
        return dict, tuple((key, _structure(node[key], is_leaf, leaves)) for key in sorted(node))
    if isinstance(node, tuple | list) and not is_leaf(node):
        return type(node), tuple(_structure(child, is_leaf, leaves) for child in node)
    leaves.append(node)
    return _LEAF


def unflatten(structure: Any, leaves: Iterable[Any]) -> Any:
    rest = iter(leaves)
    if structure is None:
        return None
    if structure == _LEAF:
        return next(rest)
    kind, children = structure
    if kind is dict:
        return {key: unflatten(child, rest) for key, child in children}
    return getattr(kind, "_make", kind)([unflatten(child, rest) for child in children])


def mapped(
    function: Callable[[Any], Any], tree: Any, is_leaf: Callable[[Any], bool] = lambda node: False
) -> Any:
    leaves, structure = flatten(tree, is_leaf)
    return unflatten(structure, map(function, leaves))


def paired(tree: Any, other: Any) -> Iterator[tuple[Any, Any]]:
    """Each leaf of a tree of tuples, with the one in its place in `other`, or else None."""
    if isinstance(tree, tuple | list):
        for own, theirs in zip(tree, other or [None] * len(tree), strict=True):
            yield from paired(own, theirs)
    elif tree is not None:
        yield tree, None if isinstance(other, tuple) else other


Packed = dict[str, Any]  # by type, an array with a column for each run


class Layout(NamedTuple):
    structure: Any
    leaves: tuple[tuple[str, tuple[int, ...]], ...]  # the type of each, and its shape for one run

    @classmethod
    def of(cls, tree: Any, precision: str) -> "Layout":
        """With all floats at this precision."""
        leaves, structure = flatten(tree)
        types = (precision if leaf.dtype.kind == "f" else leaf.dtype.name for leaf in leaves)
        return cls(structure, tuple(zip(types, (leaf.shape[1:] for leaf in leaves), strict=True)))

    @property
    def rows(self) -> dict[str, int]:
        """Of each type's array, in the order of the types' names."""
        return dict(sorted({dtype: own.stop for dtype, own, _ in self.places()}.items()))

    def places(self) -> Iterator[tuple[str, slice, tuple[int, ...]]]:
        """Each leaf's type, its rows in that type's array, and its shape."""
        used: dict[str, int] = {}
        for dtype, shape in self.leaves:
            first = used.get(dtype, 0)
            used[dtype] = first + math.prod(shape)
            yield dtype, slice(first, used[dtype]), shape

    def pack(self, tree: Any, numpy: Any = np) -> Packed:
        rows: dict[str, list[Any]] = {dtype: [] for dtype in self.rows}
        for (dtype, _), leaf in zip(self.leaves, flatten(tree)[0], strict=True):
            rows[dtype].append(leaf.reshape(len(leaf), -1).T)
        return {dtype: numpy.concatenate(each, dtype=dtype) for dtype, each in rows.items()}

    def unpack(self, packed: Packed) -> Any:
        leaves = (packed[dtype][own].T.reshape(-1, *shape) for dtype, own, shape in self.places())
        return unflatten(self.structure, leaves)


def without_tables(constants: Any) -> tuple[Any, tuple[Any, ...]]:
    """The constants that have a row for each run, and apart from them the shared arrays."""
    leaves, structure = flatten(constants, _is_table)
    blanked = (Table(None) if _is_table(leaf) else leaf for leaf in leaves)
    tables = tuple(leaf.values for leaf in leaves if _is_table(leaf))
    return unflatten(structure, blanked), tables


def with_tables(constants: Any, tables: tuple[Any, ...]) -> Any:
    each = iter(tables)
    return mapped(lambda it: Table(next(each)) if _is_table(it) else it, constants, _is_table)


def _is_table(node: Any) -> bool:
    return isinstance(node, Table)


def take(packed: Packed, runs: NDArray[np.intp]) -> Packed:
    """Contiguous, and with no copy if those are all the runs."""
    if isinstance(index := as_index(runs), slice):
        return {dtype: np.ascontiguousarray(values[:, index]) for dtype, values in packed.items()}
    return {dtype: values.take(runs, axis=1) for dtype, values in packed.items()}


def as_index(runs: NDArray[np.intp]) -> slice | NDArray[np.intp]:
    """A slice if they are consecutive, which NumPy copies several times as fast."""
    consecutive = len(runs) and (np.diff(runs) == 1).all()
    return slice(runs[0], runs[-1] + 1) if consecutive else runs
