"""Trees of tuples, lists and dicts, flattened as JAX does but without importing it."""

from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import Any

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
