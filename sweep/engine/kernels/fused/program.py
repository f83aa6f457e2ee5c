"""Traces one run's program: load it, advance it to each save time and sample it, and store it."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from sweep.engine import cache
from sweep.engine.kernels.fused import functions
from sweep.engine.kernels.fused.graph import Buffer, Graph
from sweep.engine.kernels.fused.tracer import TableArgument, Trace
from sweep.engine.kernels.interface import Signature
from sweep.engine.pytrees import Layout, tree_flatten, tree_unflatten, with_tables
from sweep.models.backend import Backend, Scalar
from sweep.models.model import Instant

SIZES = Buffer("sizes", "int32")  # the width of the block, and the number of samples to take
# The limit on the nodes of dynamics whose arrays are unrolled. At this size LLVM needs ten seconds
# to compile, and the kernel `loop` runs about as fast.
MAX_UNROLLED = 40_000


class Traced(NamedTuple):
    graph: Graph
    # The inputs: sizes, the three fields of the save times, constants, state and tables. Then the
    # outputs: state and samples.
    buffers: list[Buffer]
    columns: tuple[str, ...]  # of the samples


def trace_program(signature: Signature) -> Traced:
    """The graph for a signature. It is traced once in each process, and serves every device."""
    portable = signature._replace(platform="cpu", device=None)
    return cache.once((Traced, portable), lambda: _trace(portable))


def _trace(signature: Signature) -> Traced:
    dynamics, precision = signature.dynamics, signature.precision
    trace = Trace(Graph(np.inf if dynamics.elementwise else MAX_UNROLLED), precision)
    xp, width, count = _backend(trace), trace.load(SIZES, 0), trace.load(SIZES, 1)
    times = list(map(Buffer, Instant._fields, ("int32", precision, precision)))
    tables = [Buffer(f"table{n}", precision) for n in range(len(signature.tables))]
    samples, columns = Buffer("samples", precision), list[str]()

    def packed(name: str, layout: Layout) -> list[Buffer]:
        return [Buffer(f"{name}.{dtype}", dtype) for dtype in layout.rows]

    def addresses(name: str, layout: Layout) -> list[tuple[Buffer, Scalar]]:
        return [
            (Buffer(f"{name}.{dtype}", dtype), np.r_[rows].reshape(shape) * width)
            for dtype, rows, shape in layout.slots()
        ]

    def load(name: str, layout: Layout) -> Any:
        leaves = (trace.load(*each, "load_lanes") for each in addresses(name, layout))
        return tree_unflatten(layout.treedef, leaves)

    def to_next_time(constants: Any, state: Any, index: Scalar) -> Any:
        begin, end = (Instant(*(trace.load(it, index + n) for it in times)) for n in range(2))
        state = dynamics.advance(xp, constants, state, begin, end)
        sample = dynamics.observe(xp, constants, state, end)
        columns.extend(sample)
        for column, value in enumerate(sample.values()):
            trace.store_lanes(samples, (index * len(sample) + column) * width, value)
        return state

    constants = load("constants", signature.constants)
    constants = with_tables(constants, tuple(map(TableArgument, tables, signature.tables)))
    state = xp.fori_loop(to_next_time, constants, load("state", signature.state), 0, count)
    for at, leaf in zip(addresses("final", signature.state), tree_flatten(state)[0], strict=True):
        trace.store_lanes(*at, leaf)
    inputs = [*packed("constants", signature.constants), *packed("state", signature.state), *tables]
    buffers = [SIZES, *times, *inputs, *packed("final", signature.state), samples]
    return Traced(trace.graph, buffers, tuple(columns))


def _backend(trace: Trace) -> Backend:
    real = partial(trace.apply, dtype=trace.precision)
    return Backend(
        where=trace.where,
        minimum=trace.minimum,
        maximum=trace.maximum,
        sqrt=partial(real, "sqrt"),
        rsqrt=lambda value: 1 / real("sqrt", value),
        cbrt=partial(functions.cbrt, trace),
        exp=partial(functions.exp, trace),
        floor=partial(real, "floor"),
        arctan2=partial(functions.arctan2, trace),
        fori_loop=trace.fori_loop,
        look_up=trace.look_up,
        sin=partial(functions.sin, trace),
        cos=partial(functions.sin, trace, quarter_turns=1),
        pick=trace.pick,
        while_loop=trace.while_loop,
        skippable=trace.skippable,
    )
