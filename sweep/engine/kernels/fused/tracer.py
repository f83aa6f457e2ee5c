"""The models' array back end whose arrays record a graph instead of computing.

An array of one run is unrolled: each of its elements is a node. Types are promoted as in JAX, where
a Python number takes the type of the array that it meets.
"""

import math
from collections.abc import Callable
from functools import partial, partialmethod, reduce
from operator import mul
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sweep.engine import packing
from sweep.engine.kernels.fused.graph import Buffer, Graph, Node
from sweep.models.backend import Scalar, Step

COMPARISONS = ("lt", "le", "gt", "ge", "eq", "ne")


class TableInMemory(NamedTuple):
    """Stands for the values of a `Table`, which are an argument of the kernel."""

    buffer: Buffer
    shape: tuple[int, ...]

    def ravel(self) -> "TableInMemory":
        return self._replace(shape=(math.prod(self.shape),))


class Trace:
    """Operations on tracers, NumPy arrays and numbers, which broadcast against each other."""

    def __init__(self, graph: Graph, precision: str) -> None:
        self.graph, self.precision = graph, precision

    def wrap(self, nodes: Any) -> "Tracer":
        return Tracer(self, np.asarray(nodes, object))

    def type_of(self, *values: Scalar) -> str:
        kinds = {(it if isinstance(it, Tracer) else np.asarray(it)).dtype.kind for it in values}
        return self.precision if "f" in kinds else "bool" if kinds == {"b"} else "int32"

    def nodes(self, value: Scalar, dtype: str) -> NDArray[Any]:
        if not isinstance(value, Tracer):
            return _each(partial(self.graph.constant, dtype=dtype), value)
        if value.dtype == dtype:
            return value.nodes
        return _each(partial(self.graph.elementwise, "convert", dtype), value.nodes)

    def apply(self, op: str, *values: Scalar, dtype: str | None = None) -> "Tracer":
        dtype = dtype or self.type_of(*values)
        node = partial(self.graph.elementwise, op, "bool" if op in COMPARISONS else dtype)
        return self.wrap(_each(node, *(self.nodes(each, dtype) for each in values)))

    def where(self, condition: Scalar, yes: Scalar, no: Scalar) -> "Tracer":
        dtype = self.type_of(yes, no)

        def select(flag: Node, one: Node, other: Node) -> Node:
            return (
                one if one is other else self.graph.elementwise("select", dtype, flag, one, other)
            )

        arms = self.nodes(yes, dtype), self.nodes(no, dtype)
        return self.wrap(_each(select, self.nodes(condition, "bool"), *arms))

    # One instruction each, where IEEE's minimum and maximum spend several on NaN.

    def minimum(self, one: Scalar, other: Scalar) -> "Tracer":
        return self.where(self.apply("lt", other, one), other, one)

    def maximum(self, one: Scalar, other: Scalar) -> "Tracer":
        return self.where(self.apply("gt", other, one), other, one)

    def load(self, buffer: Buffer, offset: Scalar, op: str = "load") -> "Tracer":
        """`load` is the same for all runs, and `load_each` is past each run's own place."""
        node = partial(self.graph.add, op, buffer.dtype, detail=buffer)
        return self.wrap(_each(node, self.nodes(offset, "int32")))

    def store_each(self, buffer: Buffer, offset: Scalar, value: Scalar) -> None:
        store = partial(self.graph.store_each, buffer)
        _each(store, self.nodes(offset, "int32"), self.nodes(value, buffer.dtype))

    def look_up(self, table: TableInMemory, index: "Tracer") -> "Tracer":
        """A diverged run may ask for any row, and gets one of the table's."""
        rows, *shape = table.shape
        row = self.minimum(self.maximum(index, 0), rows - 1)
        within = np.arange(math.prod(shape)).reshape(shape)
        return self.load(table.buffer, row * within.size + within, "gather")

    def pick(self, values: "Tracer", index: "Tracer") -> "Tracer":
        places = range(1, values.shape[0])
        return reduce(lambda last, n: self.where(index == n, values[n], last), places, values[0])

    def while_loop(
        self, going: Callable[[Any], Scalar], step: Callable[[Any], Any], state: Any
    ) -> Any:
        return self._loop(lambda _, it: going(it), lambda _, it: step(it), state, 0)

    def fori_loop(self, step: Step, constants: Any, state: Any, first: Scalar, stop: Scalar) -> Any:
        return self._loop(lambda n, _: n < stop, lambda n, it: step(constants, it, n), state, first)

    def _loop(
        self,
        going: Callable[["Tracer", Any], Scalar],
        step: Callable[["Tracer", Any], Any],
        state: Any,
        first: Scalar,
    ) -> Any:
        leaves, structure = packing.flatten(state)
        forms = [(np.shape(leaf), self.type_of(leaf)) for leaf in leaves]

        def flat(index: Scalar, tree: Any) -> list[Node]:
            arrays = (
                np.broadcast_to(self.nodes(leaf, dtype), shape)
                for leaf, (shape, dtype) in zip(packing.flatten(tree)[0], forms, strict=True)
            )
            own = (self.graph.splat(node) for array in arrays for node in array.flat)
            return [self.nodes(index, "int32").item(), *own]

        def tree(nodes: list[Node]) -> tuple[Tracer, Any]:
            rest = iter(nodes[1:])
            arrays = (_each(lambda _: next(rest), np.empty(shape)) for shape, _ in forms)
            return self.wrap(nodes[0]), packing.unflatten(structure, map(self.wrap, arrays))

        def following(nodes: list[Node]) -> list[Node]:
            index, state = tree(nodes)
            return flat(index + 1, step(index, state))

        def condition(nodes: list[Node]) -> Node:
            return going(*tree(nodes)).nodes.item()

        return tree(self.graph.while_loop(condition, following, flat(first, state)))[1]

    def skippable(self, needed: "Tracer", compute: Callable[[], Any], default: Any = None) -> Any:
        result: Any = None

        def pairs() -> list[tuple[Node, Node]]:
            nonlocal result
            result = compute()
            found = []
            for own, other in packing.paired(result, default):
                if isinstance(own, Tracer):
                    stand_in = self.nodes(0 if other is None else other, own.dtype.name).item()
                    found.append((self.graph.splat(own.nodes.item()), self.graph.splat(stand_in)))
            return found

        joined = map(self.wrap, self.graph.branch(needed.nodes.item(), pairs))
        return packing.mapped(lambda it: next(joined) if isinstance(it, Tracer) else it, result)


def _each(function: Callable[..., Any], *arrays: Any) -> NDArray[Any]:
    return np.asarray(np.frompyfunc(function, len(arrays), 1)(*arrays), object)


def _is(value: Scalar, number: int) -> bool:
    return isinstance(value, int | float) and value == number


class Tracer:
    """As much of a NumPy array as the models use."""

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
        if isinstance(other, tuple):  # a vector or a symbolic zero, which knows what to do
            return NotImplemented
        if op == "mul" and self.dtype.kind == "f" and (_is(other, 1) or _is(other, -1)):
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

    def _reduced(self, combine: Callable[..., "Tracer"], axis: Any, keepdims: bool) -> "Tracer":
        """In pairs, which halves the rounding and lets the operations overlap."""
        every = range(self.nodes.ndim) if axis is None else np.atleast_1d(axis).tolist()
        nodes = self.nodes
        for each in every:
            parts = [self.trace.wrap(it) for it in np.split(nodes, nodes.shape[each], each)]
            while len(parts) > 1:
                parts = [*parts[2:], combine(*parts[:2])]
            nodes = parts[0].nodes
        return self.trace.wrap(nodes if keepdims else nodes.squeeze(tuple(every)))

    def sum(self, axis: Any = None, keepdims: bool = False) -> "Tracer":
        return self._reduced(partial(self.trace.apply, "add"), axis, keepdims)

    def any(self, axis: Any = None, keepdims: bool = False) -> "Tracer":
        return self._reduced(partial(self.trace.apply, "or"), axis, keepdims)

    def min(self, axis: Any = None, keepdims: bool = False) -> "Tracer":
        return self._reduced(self.trace.minimum, axis, keepdims)
