"""A tree of columns as one array for each type.

A top's constants and state are fifty arrays. To fetch and regroup each one by itself would cost a
narrow block more than its steps do.
"""

import math
from typing import Any, NamedTuple

import jax
import numpy as np

from sweep.models.backend import Table

Packed = dict[str, Any]  # by type, an array with a column for each run


class Layout(NamedTuple):
    structure: Any
    leaves: tuple[tuple[str, tuple[int, ...]], ...]  # the type of each, and its shape for one run

    @classmethod
    def of(cls, tree: Any, precision: str) -> "Layout":
        """With all floats at this precision."""
        leaves, structure = jax.tree.flatten(tree)
        types = (precision if leaf.dtype.kind == "f" else leaf.dtype.name for leaf in leaves)
        return cls(structure, tuple(zip(types, (leaf.shape[1:] for leaf in leaves), strict=True)))

    def pack(self, tree: Any, numpy: Any = np) -> Packed:
        rows: dict[str, list[Any]] = {}
        for (dtype, _), leaf in zip(self.leaves, jax.tree.leaves(tree), strict=True):
            rows.setdefault(dtype, []).append(leaf.reshape(len(leaf), -1).T.astype(dtype))
        return {dtype: numpy.concatenate(each) for dtype, each in rows.items()}

    def unpack(self, packed: Packed) -> Any:
        leaves, used = [], dict.fromkeys(packed, 0)
        for dtype, shape in self.leaves:
            first, used[dtype] = used[dtype], used[dtype] + math.prod(shape)
            leaves.append(packed[dtype][first : used[dtype]].T.reshape(-1, *shape))
        return jax.tree.unflatten(self.structure, leaves)


def without_tables(constants: Any) -> tuple[Any, tuple[Any, ...]]:
    """The constants that have a row for each run, and apart from them the shared arrays."""
    leaves, structure = jax.tree.flatten(constants, _is_table)
    blanked = (Table(None) if _is_table(leaf) else leaf for leaf in leaves)
    return jax.tree.unflatten(structure, blanked), tuple(
        leaf.values for leaf in leaves if _is_table(leaf)
    )


def with_tables(constants: Any, tables: tuple[Any, ...]) -> Any:
    each = iter(tables)
    return jax.tree.map(
        lambda it: Table(next(each)) if _is_table(it) else it, constants, is_leaf=_is_table
    )


def _is_table(node: Any) -> bool:
    return isinstance(node, Table)


def take(packed: Packed, runs: Any) -> Packed:
    return {dtype: values.take(runs, axis=1) for dtype, values in packed.items()}
