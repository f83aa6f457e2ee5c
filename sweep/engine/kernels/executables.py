"""A JAX function of a block, compiled by XLA for one device and one width."""

import os
import pickle
from collections.abc import Callable
from contextlib import suppress
from functools import cache as memoized
from typing import Any
from uuid import uuid4

import jax
import jaxlib
import numpy as np
from jax.experimental import serialize_executable
from jaxlib import xla_client

from sweep.engine import cache
from sweep.engine.hardware import jax_device
from sweep.engine.kernels.interface import Program, Samples, Signature
from sweep.engine.packing import Layout, Packed
from sweep.engine.widths import stops_per_call
from sweep.models.model import Instant

SKIPPED_PASSES = "xla_disable_hlo_passes"
CPU_OPTIONS: dict[str, Any] = {
    "xla_cpu_prefer_vector_width": 512,
    # Each core has blocks of its own. Sharing one step between threads only makes them wait.
    SKIPPED_PASSES: "cpu-parallel-task-assigner",
}

# As a `Program`, but with stops of a fixed number and a count of those to make. The samples come
# under the names of their columns, which is how static data leaves a jitted function.
BlockFunction = Callable[
    [Packed, Packed, Instant, Any, tuple[Any, ...]], tuple[Packed, dict[tuple[str, ...], Any]]
]


def program_of(
    function: BlockFunction, signature: Signature, width: int, stored_as: str | None = None
) -> Program:
    """It runs on its own device, whichever is the default. A CPU's can be `stored_as` a name."""
    device, wide = jax_device(signature.device), signature.precision == "float64"
    with jax.enable_x64(wide):  # for this thread only
        if stored_as and device.platform == "cpu" and cache.folder():
            executable = _through_the_disk(function, signature, width, stored_as)
        else:
            executable = lower(function, signature, width).compile(accepted_options(device))

    def program(constants: Packed, state: Packed, stops: Instant, tables: Any) -> Any:
        count = len(stops.step) - 1
        picked = np.minimum(np.arange(stops_per_call(width) + 1), count)
        padded = Instant(*(each[picked] for each in stops))
        with jax.enable_x64(wide):
            state, samples = executable(constants, state, padded, np.int32(count), tables)
        [(columns, values)] = samples.items()
        # Waiting here also keeps a long run from being queued whole, out of Ctrl-C's reach.
        return {dtype: np.asarray(each) for dtype, each in state.items()}, Samples(values, columns)

    return program


def lower(
    function: BlockFunction, signature: Signature, width: int, name: str = "simulate_chunk"
) -> jax.stages.Lowered:
    sharding = jax.sharding.make_single_device_sharding(jax_device(signature.device))
    real = signature.precision

    def array(dtype: str, *shape: int) -> jax.ShapeDtypeStruct:
        return jax.ShapeDtypeStruct(shape, dtype, sharding=sharding)

    def packed(layout: Layout) -> Packed:
        return {dtype: array(dtype, rows, width) for dtype, rows in layout.rows.items()}

    def named(*arguments: Any) -> Any:
        return function(*arguments)

    named.__name__ = name
    stops = Instant(*(array(it, stops_per_call(width) + 1) for it in ("int32", real, real)))
    tables = tuple(array(real, *shape) for shape in signature.tables)
    arguments = packed(signature.constants), packed(signature.state), stops, array("int32"), tables
    return jax.jit(named).lower(*arguments)


@memoized
def accepted_options(device: Any) -> dict[str, Any]:
    """XLA's options come and go between versions, and a program is right without any."""
    if device.platform != "cpu":
        return {}
    accepted = {}
    for name, value in CPU_OPTIONS.items():
        with suppress(jax.errors.JaxRuntimeError), jax.default_device(device):
            jax.jit(lambda: None).lower().compile({name: value})
            accepted[name] = value
    return accepted


def _through_the_disk(function: BlockFunction, signature: Signature, width: int, name: str) -> Any:
    device = jax_device(signature.device)
    with suppress(Exception):
        code, inputs, outputs = pickle.loads(cache.read(_key(signature, width, name)) or b"")
        load = serialize_executable.deserialize_and_load
        return load(code, inputs, outputs, device.client, [device])
    # A hit in JAX's cache loses its machine code when it is stored again. A new name is a miss.
    unique = f"simulate_chunk_{uuid4().hex}"
    compiled = lower(function, signature, width, unique).compile(accepted_options(device))
    with suppress(Exception):
        if folder := cache.folder():
            for unreadable in folder.parent.glob(f"jit_{unique}-*"):
                unreadable.unlink()
        stored = pickle.dumps(serialize_executable.serialize(compiled))
        cache.write(_key(signature, width, name), stored)
    return compiled


def _key(signature: Signature, width: int, name: str) -> Any:
    device = jax_device(signature.device)
    # The fingerprint holds the processor's instruction sets, as in JAX's own cache.
    processor = xla_client.get_topology_for_devices([device]).fingerprint()
    compiler = jax.__version__, jaxlib.__version__, os.environ.get("XLA_FLAGS")
    return name, signature._replace(device=device), width, processor, compiler
