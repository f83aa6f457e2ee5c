"""What the kernels that go through JAX share: the loop over save times, and compiling with XLA."""

import os
import pickle
from abc import abstractmethod
from collections.abc import Callable
from contextlib import suppress
from typing import Any
from uuid import uuid4

import jax
import jax.numpy as jnp
import jaxlib
import numpy as np
from jax import lax
from jax.experimental.serialize_executable import deserialize_and_load, serialize
from jaxlib import xla_client

from sweep.engine import cache
from sweep.engine.hardware import jax_device
from sweep.engine.jax_backend import compiler_options
from sweep.engine.kernels.interface import Kernel, Program, Samples, Signature
from sweep.engine.pytrees import Layout, Packed
from sweep.engine.widths import saves_per_call
from sweep.models.backend import Sample
from sweep.models.model import Instant

# function(constants, state, times, count, tables) is a `Program` that can be jitted. `times` is
# padded to a fixed length, and `count` is the number in use. The samples are returned as
# {column names: values}, since a dict's keys are how static data leaves a jitted function.
BlockFunction = Callable[
    [Packed, Packed, Instant, Any, tuple[Any, ...]], tuple[Packed, dict[tuple[str, ...], Any]]
]


class JaxKernel(Kernel):
    """A kernel that is written in JAX. A subclass says how to map the dynamics over a block.

    `block` is (constants, state, tables). The leaves of the first two have a row for each run.
    """

    @abstractmethod
    def advance(self, signature: Signature, block: Any, begin: Instant, end: Instant) -> Any:
        """`Dynamics.advance` for every run of a block."""

    @abstractmethod
    def observe(self, signature: Signature, block: Any, at: Instant) -> Sample:
        """`Dynamics.observe` for every run of a block."""

    def compile(self, signature: Signature, width: int) -> Program:
        return compile_program(self.block_function(signature), signature, width, self.name)

    def block_function(self, signature: Signature) -> BlockFunction:
        def simulate(packed: Packed, start: Packed, times: Instant, count: Any, tables: Any) -> Any:
            constants, state = signature.constants.unpack(packed), signature.state.unpack(start)

            def time(index: Any) -> Instant:
                return Instant(*(lax.dynamic_index_in_dim(each, index, 0, False) for each in times))

            @jax.jit  # so that `eval_shape` and the loop share one trace
            def sample(block: Any, at: Instant) -> Any:
                row = self.observe(signature, block, at)
                return {tuple(row): jnp.stack(list(row.values()), dtype=signature.precision)}

            def body(index: Any, carry: Any) -> Any:
                block, samples = (constants, carry[0], tables), carry[1]
                state = self.advance(signature, block, time(index), time(index + 1))
                values = sample((constants, state, tables), time(index + 1))[names]
                return state, lax.dynamic_update_index_in_dim(samples, values, index, 0)

            [(names, row)] = sample.eval_shape((constants, state, tables), time(0)).items()
            blank = jnp.zeros((len(times.step) - 1, *row.shape), row.dtype)
            state, samples = lax.fori_loop(jnp.zeros_like(count), count, body, (state, blank))
            return signature.state.pack(state, jnp), {names: samples}

        return simulate


def compile_program(
    function: BlockFunction, signature: Signature, width: int, cache_name: str | None = None
) -> Program:
    """Compile for the signature's device. With a `cache_name`, a CPU's code is cached on disk."""
    device, x64 = jax_device(signature.device), signature.precision == "float64"
    with jax.enable_x64(x64):  # for this thread only
        if cache_name and device.platform == "cpu" and cache.folder():
            executable = _cached_executable(function, signature, width, cache_name)
        else:
            executable = lower(function, signature, width).compile(compiler_options(device))

    def program(constants: Packed, state: Packed, times: Instant, tables: Any) -> Any:
        count = len(times.step) - 1
        picked = np.minimum(np.arange(saves_per_call(width) + 1), count)
        padded = Instant(*(each[picked] for each in times))
        with jax.enable_x64(x64):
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
    times = Instant(*(array(it, saves_per_call(width) + 1) for it in ("int32", real, real)))
    tables = tuple(array(real, *shape) for shape in signature.tables)
    arguments = packed(signature.constants), packed(signature.state), times, array("int32"), tables
    return jax.jit(named).lower(*arguments)


def _cached_executable(function: BlockFunction, signature: Signature, width: int, name: str) -> Any:
    """Load the executable from sweep's disk cache without tracing, or compile and store it."""
    device, key = jax_device(signature.device), None
    with suppress(Exception):
        # The fingerprint holds the processor's instruction sets, as in JAX's own cache.
        processor = xla_client.get_topology_for_devices([device]).fingerprint()
        compiler = jax.__version__, jaxlib.__version__, os.environ.get("XLA_FLAGS")
        key = name, signature._replace(device=device), width, processor, compiler
        code, inputs, outputs = pickle.loads(cache.read(key) or b"")
        return deserialize_and_load(code, inputs, outputs, device.client, [device])
    # An executable from JAX's own cache loses its machine code if it is serialized again. So a
    # unique name forces a miss there, and the entry that JAX then writes is deleted.
    unique = f"simulate_chunk_{uuid4().hex}"
    compiled = lower(function, signature, width, unique).compile(compiler_options(device))
    with suppress(Exception):
        if folder := cache.folder():
            for entry in folder.parent.glob(f"jit_{unique}-*"):
                entry.unlink()
        if key:
            cache.write(key, pickle.dumps(serialize(compiled)))
    return compiled
