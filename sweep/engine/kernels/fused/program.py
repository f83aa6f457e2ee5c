"""The program of one run, traced: load it, step it from stop to stop with a sample at each, and
store it. Nothing else touches memory, but for the look-ups in tables.
"""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from sweep.engine import cache, packing
from sweep.engine.kernels.fused import functions
from sweep.engine.kernels.fused.graph import Buffer, Graph
from sweep.engine.kernels.fused.tracer import TableInMemory, Trace
from sweep.engine.kernels.interface import Signature
from sweep.engine.packing import Layout, with_tables
from sweep.models.backend import Backend, Scalar
from sweep.models.model import Instant

SIZES = Buffer("sizes", "int32")  # the width of the block, and the number of stops to make
# Nodes, for dynamics on arrays. LLVM takes some ten seconds over these, and XLA's loops catch up.
MAX_UNROLLED = 40_000


class Traced(NamedTuple):
    graph: Graph
    # The inputs: sizes, the three parts of the stops, constants, state and tables. Then the
    # outputs: state and samples.
    buffers: list[Buffer]
    columns: tuple[str, ...]


def traced(signature: Signature) -> Traced:
    same = signature._replace(platform="cpu", device=None)
    return cache.once((Traced, same), lambda: _trace(same))


def _trace(signature: Signature) -> Traced:
    dynamics, precision = signature.dynamics, signature.precision
    trace = Trace(Graph(np.inf if dynamics.elementwise else MAX_UNROLLED), precision)
    xp, width, count = backend(trace), trace.load(SIZES, 0), trace.load(SIZES, 1)
    stops = list(map(Buffer, Instant._fields, ("int32", precision, precision)))
    tables = [Buffer(f"table{n}", precision) for n in range(len(signature.tables))]
    samples, columns = Buffer("samples", precision), list[str]()

    def places(name: str, layout: Layout) -> list[tuple[Buffer, Scalar]]:
        return [
            (Buffer(f"{name}.{dtype}", dtype), np.r_[rows].reshape(shape) * width)
            for dtype, rows, shape in layout.places()
        ]

    def load(name: str, layout: Layout) -> Any:
        leaves = (trace.load(*each, "load_each") for each in places(name, layout))
        return packing.unflatten(layout.structure, leaves)

    def to_next_stop(constants: Any, state: Any, index: Scalar) -> Any:
        begin, end = (Instant(*(trace.load(it, index + n) for it in stops)) for n in range(2))
        state = dynamics.advance(xp, constants, state, begin, end)
        sample = dynamics.observe(xp, constants, state, end)
        columns.extend(sample)
        for column, value in enumerate(sample.values()):
            trace.store_each(samples, (index * len(sample) + column) * width, value)
        return state

    constants = load("constants", signature.constants)
    constants = with_tables(constants, tuple(map(TableInMemory, tables, signature.tables)))
    state = xp.fori_loop(to_next_stop, constants, load("state", signature.state), 0, count)
    for place, leaf in zip(
        places("final", signature.state), packing.flatten(state)[0], strict=True
    ):
        trace.store_each(*place, leaf)

    def packed(name: str, layout: Layout) -> list[Buffer]:
        return [Buffer(f"{name}.{dtype}", dtype) for dtype in layout.rows]

    inputs = [*packed("constants", signature.constants), *packed("state", signature.state), *tables]
    buffers = [SIZES, *stops, *inputs, *packed("final", signature.state), samples]
    return Traced(trace.graph, buffers, tuple(columns))


def backend(trace: Trace) -> Backend:
    real = partial(trace.apply, dtype=trace.precision)
    return Backend(
        where=trace.where,
        minimum=trace.minimum,
        maximum=trace.maximum,
        sqrt=partial(real, "sqrt"),
        rsqrt=lambda value: 1 / real("sqrt", value),
        cbrt=partial(functions.cbrt, trace),
        floor=partial(real, "floor"),
        arctan2=partial(functions.arctan2, trace),
        fori_loop=trace.fori_loop,
        look_up=trace.look_up,
        sin=partial(functions.sin, trace),
        cos=partial(functions.sin, trace, quarter_turns=1),
        sum=lambda values: values.sum(axis=-1),
        min=lambda values: values.min(axis=-1),
        pick=trace.pick,
        while_loop=trace.while_loop,
        skippable=trace.skippable,
    )
