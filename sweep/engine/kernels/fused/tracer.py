"""Tracing: arrays whose operations add nodes to a graph, as JAX's tracers build a jaxpr.

An array within one run is unrolled, with a node for each element. Types are promoted as in JAX,
where a Python number takes the type of the array that it meets.
"""

import math
from collections.abc import Callable, Iterator
from functools import partial, partialmethod, reduce
from operator import mul
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sweep.engine.kernels.fused.graph import Buffer, Graph, Node
from sweep.engine.pytrees import tree_flatten, tree_map, tree_unflatten
from sweep.models.backend import Scalar, Step

COMPARISONS = ("lt", "le", "gt", "ge", "eq", "ne")


class TableArgument(NamedTuple):
    """The placeholder for a `Table`'s values, which are an argument of the kernel."""

    buffer: Buffer
    shape: tuple[int, ...]

    def ravel(self) -> "TableArgument":
        return self._replace(shape=(math.prod(self.shape),))


class Trace:
    """The `Backend`'s operations on tracers, NumPy arrays and numbers, with broadcasting."""

    def __init__(self, graph: Graph, precision: str) -> None:
        self.graph, self.precision = graph, precision

    def wrap(self, nodes: Any) -> "Tracer":
        return Tracer(self, np.asarray(nodes, object))

    def type_of(self, *values: Scalar) -> str:
        kinds = {(it if isinstance(it, Tracer) else np.asarray(it)).dtype.kind for it in values}
        return self.precision if "f" in kinds else "bool" if kinds == {"b"} else "int32"

    def nodes(self, value: Scalar, dtype: str) -> NDArray[Any]:
        if not isinstance(value, Tracer):
            return _map(partial(self.graph.constant, dtype=dtype), value)
        if value.dtype == dtype:
            return value.nodes
        return _map(partial(self.graph.elementwise, "convert", dtype), value.nodes)

    def apply(self, op: str, *values: Scalar, dtype: str | None = None) -> "Tracer":
        dtype = dtype or self.type_of(*values)
        node = partial(self.graph.elementwise, op, "bool" if op in COMPARISONS else dtype)
        return self.wrap(_map(node, *(self.nodes(each, dtype) for each in values)))

    def where(self, condition: Scalar, yes: Scalar, no: Scalar) -> "Tracer":
        dtype = self.type_of(yes, no)

        def select(flag: Node, a: Node, b: Node) -> Node:
            return a if a is b else self.graph.elementwise("select", dtype, flag, a, b)

        arms = self.nodes(yes, dtype), self.nodes(no, dtype)
        return self.wrap(_map(select, self.nodes(condition, "bool"), *arms))

    def minimum(self, one: Scalar, other: Scalar) -> "Tracer":
        """A comparison and a select are one instruction. IEEE's minimum spends several on NaN."""
        return self.where(self.apply("lt", other, one), other, one)

    def maximum(self, one: Scalar, other: Scalar) -> "Tracer":
        return self.where(self.apply("gt", other, one), other, one)

    def load(self, buffer: Buffer, offset: Scalar, op: str = "load") -> "Tracer":
        """Load `buffer[offset]`, or with the op "load_lanes", `buffer[offset + run]`."""
        node = partial(self.graph.add, op, buffer.dtype, detail=buffer)
        return self.wrap(_map(node, self.nodes(offset, "int32")))

    def store_lanes(self, buffer: Buffer, offset: Scalar, value: Scalar) -> None:
        store = partial(self.graph.store_lanes, buffer)
        _map(store, self.nodes(offset, "int32"), self.nodes(value, buffer.dtype))

    def look_up(self, table: TableArgument, index: "Tracer") -> "Tracer":
        """Gather a row of a table. The index is clamped, since a diverged run may ask for any."""
        rows, *shape = table.shape
        row = self.minimum(self.maximum(index, 0), rows - 1)
        within = np.arange(math.prod(shape)).reshape(shape)
        return self.load(table.buffer, row * within.size + within, "gather")

    def pick(self, values: "Tracer", index: "Tracer") -> "Tracer":
        places = range(1, values.shape[0])
        return reduce(lambda last, n: self.where(index == n, values[n], last), places, values[0])

    def fori_loop(self, step: Step, constants: Any, state: Any, first: Scalar, stop: Scalar) -> Any:
        return self._loop(lambda n, _: n < stop, lambda n, it: step(constants, it, n), state, first)

    def while_loop(self, cond: Callable[[Any], Any], step: Callable[[Any], Any], state: Any) -> Any:
        return self._loop(lambda _, it: cond(it), lambda _, it: step(it), state, 0)

    def _loop(self, cond: Any, step: Any, state: Any, first: Scalar) -> Any:
        """A loop whose `cond` and `step` take a counter, which starts at `first`, and a pytree."""
        leaves, treedef = tree_flatten(state)
        types = [(np.shape(leaf), self.type_of(leaf)) for leaf in leaves]

        def to_nodes(index: Scalar, tree: Any) -> list[Node]:
            arrays = (
                np.broadcast_to(self.nodes(leaf, dtype), shape)
                for leaf, (shape, dtype) in zip(tree_flatten(tree)[0], types, strict=True)
            )
            varying = (self.graph.splat(node) for array in arrays for node in array.flat)
            return [self.nodes(index, "int32").item(), *varying]

        def to_tree(nodes: list[Node]) -> tuple[Tracer, Any]:
            rest = iter(nodes[1:])
            arrays = (_map(lambda _: next(rest), np.empty(shape)) for shape, _ in types)
            return self.wrap(nodes[0]), tree_unflatten(treedef, map(self.wrap, arrays))

        def head(nodes: list[Node]) -> Node:
            return cond(*to_tree(nodes)).nodes.item()

        def body(nodes: list[Node]) -> list[Node]:
            index, state = to_tree(nodes)
            return to_nodes(index + 1, step(index, state))

        return to_tree(self.graph.while_loop(head, body, to_nodes(first, state)))[1]

    def skippable(self, needed: "Tracer", compute: Callable[[], Any], default: Any = None) -> Any:
        """A branch around `compute`. A leaf of the result that has no default is 0 if skipped."""
        result: Any = None

        def lanes(value: Scalar, dtype: str) -> Node:
            return self.graph.splat(self.nodes(value, dtype).item())

        def pairs() -> list[tuple[Node, Node]]:
            nonlocal result
            result = compute()
            return [
                (lanes(leaf, leaf.dtype.name), lanes(other, leaf.dtype.name))
                for leaf, other in _with_defaults(result, default)
            ]

        joined = map(self.wrap, self.graph.branch(needed.nodes.item(), pairs))
        return tree_map(lambda it: next(joined) if isinstance(it, Tracer) else it, result)


class Tracer:
    """An array of nodes, with as much of NumPy's interface as the models use."""

    __array_ufunc__ = None  # NumPy defers to the operators below

    def __init__(self, trace: Trace, nodes: NDArray[Any]) -> None:
        self.trace, self.nodes = trace, nodes

    @property
    def shape(self) -> tuple[int, ...]:
        return self.nodes.shape

    @property
    def dtype(self) -> np.dtype[Any]:
        return np.dtype(self.nodes.item(0).dtype)

    def __bool__(self) -> bool:
        raise TypeError("A traced value can't decide an `if`. Use xp.where.")

    def __getitem__(self, index: Any) -> "Tracer":
        return self.trace.wrap(self.nodes[index])

    def swapaxes(self, one: int, other: int) -> "Tracer":
        return self.trace.wrap(self.nodes.swapaxes(one, other))

    def astype(self, dtype: str) -> "Tracer":
        return self.trace.wrap(self.trace.nodes(self, dtype))

    def _binary(self, op: str, other: Scalar, reflected: bool = False) -> Any:
        if isinstance(other, tuple):  # a `Vec3` or `ZERO`, whose reflected operator applies
            return NotImplemented
        is_unit = isinstance(other, int | float) and abs(other) == 1
        if op == "mul" and self.dtype.kind == "f" and is_unit:  # LLVM's optimizer isn't run
            return self if other == 1 else -self
        operands = (other, self) if reflected else (self, other)
        return self.trace.apply(op, *operands, dtype=self.trace.precision if op == "div" else None)

    __add__ = __radd__ = partialmethod(_binary, "add")
    __mul__ = __rmul__ = partialmethod(_binary, "mul")
    __and__ = __rand__ = partialmethod(_binary, "and")
    __or__ = __ror__ = partialmethod(_binary, "or")
    __xor__ = __rxor__ = partialmethod(_binary, "xor")
    __sub__, __rsub__ = partialmethod(_binary, "sub"), partialmethod(_binary, "sub", reflected=True)
    __truediv__ = partialmethod(_binary, "div")
    __rtruediv__ = partialmethod(_binary, "div", reflected=True)
    __lt__, __le__, __gt__, __ge__, __eq__, __ne__ = map(
        partial(partialmethod, _binary), COMPARISONS
    )

    def __neg__(self) -> "Tracer":
        return self.trace.apply("neg", self) if self.dtype.kind == "f" else 0 - self

    def __abs__(self) -> "Tracer":
        return self.trace.apply("abs", self, dtype=self.trace.precision)

    def __invert__(self) -> "Tracer":
        return self ^ True

    def __pow__(self, exponent: int) -> "Tracer":
        return reduce(mul, [self] * exponent)

    def _reduce(self, combine: Callable[..., "Tracer"], axis: Any, keepdims: bool) -> "Tracer":
        """A pairwise reduction, which rounds less and lets the operations overlap."""
        every = range(self.nodes.ndim) if axis is None else np.atleast_1d(axis).tolist()
        nodes = self.nodes
        for each in every:
            parts = [self.trace.wrap(it) for it in np.split(nodes, nodes.shape[each], each)]
            while len(parts) > 1:
                parts = [*parts[2:], combine(*parts[:2])]
            nodes = parts[0].nodes
        return self.trace.wrap(nodes if keepdims else nodes.squeeze(tuple(every)))

    def sum(self, axis: Any = None, keepdims: bool = False) -> "Tracer":
        return self._reduce(partial(self.trace.apply, "add"), axis, keepdims)

    def any(self, axis: Any = None, keepdims: bool = False) -> "Tracer":
        return self._reduce(partial(self.trace.apply, "or"), axis, keepdims)

    def min(self, axis: Any = None, keepdims: bool = False) -> "Tracer":
        return self._reduce(self.trace.minimum, axis, keepdims)


def _map(function: Callable[..., Any], *arrays: Any) -> NDArray[Any]:
    """Apply a Python function to each element, with broadcasting."""
    return np.asarray(np.frompyfunc(function, len(arrays), 1)(*arrays), object)


def _with_defaults(tree: Any, defaults: Any) -> Iterator[tuple[Tracer, Any]]:
    """Each tracer in a tree of tuples, with the leaf at its place in `defaults`, or else 0."""
    if isinstance(tree, tuple | list):
        for child, default in zip(tree, defaults or [None] * len(tree), strict=True):
            yield from _with_defaults(child, default)
    elif isinstance(tree, Tracer):
        yield tree, 0 if defaults is None or isinstance(defaults, tuple) else defaults
