"""The fused kernel on an NVIDIA GPU: PTX with a thread for each run, wrapped as a JAX function.

XLA launches the PTX as a custom call. On JAX's CPU device the function calls machine code instead,
built from the same IR for a single lane, so that the tests can take this path without a GPU.
"""

import re
from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.custom_batching import custom_vmap
from jax.experimental.buffer_callback import buffer_callback

from sweep.engine import cache
from sweep.engine.hardware import jax_device
from sweep.engine.kernels.fused import cpu
from sweep.engine.kernels.fused.ir import Printer, Vector, parameters
from sweep.engine.kernels.fused.program import Traced, trace_program
from sweep.engine.kernels.interface import Program, Signature
from sweep.engine.kernels.jax_kernel import BlockFunction, compile_program
from sweep.engine.pytrees import Packed
from sweep.models.model import Instant

MIN_CAPABILITY = 7, 5  # a T4. The drivers of later GPUs compile the same PTX
THREADS = 64  # of a CUDA block: few, so that a small sweep still reaches many multiprocessors
NVPTX = cpu.Processor("nvptx64-nvidia-cuda", "sm_{}{}".format(*MIN_CAPABILITY), "")


def target(device: Any) -> str | None:
    """`Kernel.target` for a GPU. AMD's report a name in place of a version, and get None."""
    if device is None or device.platform == "cpu":
        return "one lane of the CPU"
    number = re.fullmatch(r"(\d+)\.(\d+)\w*", getattr(device, "compute_capability", ""))
    return "PTX" if number and (int(number[1]), int(number[2])) >= MIN_CAPABILITY else None


def ptx(program: Traced) -> str:
    body = Printer(program.graph, Vector())
    body.declarations |= {
        f"declare i32 @llvm.nvvm.read.ptx.sreg.{it}.x()" for it in ("ctaid", "tid")
    }
    declarations, lines = "\n".join(sorted(body.declarations)), "\n".join(body.lines)
    text = f"""
        {declarations}
        define ptx_kernel void @simulate({parameters(program.buffers)}) #0 {{
            %block = call i32 @llvm.nvvm.read.ptx.sreg.ctaid.x()
            %thread = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
            %first = mul i32 %block, {THREADS}
            %run = add i32 %first, %thread
            br label %entry
            {lines}
            ret void
        }}
        attributes #0 = {{ nounwind "denormal-fp-math-f32"="preserve-sign" }}
    """
    with cpu.parsed(text, NVPTX) as (module, machine):
        return machine.emit_assembly(module)


def program(signature: Signature, width: int) -> Program:
    return compile_program(block_function(signature), signature, width)


def block_function(signature: Signature) -> BlockFunction:
    return jax.vmap(run_function(signature), (-1, -1, None, None, None), -1)


def run_function(signature: Signature) -> BlockFunction:
    """The kernel for one run. Under `vmap`, all runs with the same times are one launch."""
    columns, launch = trace_program(signature).columns, _launcher(signature)

    def on_block(constants: Packed, state: Packed, times: Instant, count: Any, tables: Any) -> Any:
        runs = next(iter(state.values())).shape[1]
        width = -(-runs // THREADS) * THREADS
        padded = [
            jnp.pad(packed[dtype], ((0, 0), (0, width - runs)), "edge")
            for packed in (constants, state)
            for dtype in sorted(packed)
        ]
        shapes = [jax.ShapeDtypeStruct(it.shape, it.dtype) for it in padded[len(constants) :]]
        shape = len(times.step) - 1, len(columns), width
        sizes = jnp.stack([np.int32(width), jnp.minimum(count, shape[0]).astype("int32")])
        call = launch([*shapes, jax.ShapeDtypeStruct(shape, signature.precision)])
        *final, samples = (it[..., :runs] for it in call(sizes, *times, *padded, *tables))
        return dict(zip(sorted(state), final, strict=True)), {columns: samples}

    @custom_vmap
    def one_run(constants: Packed, state: Packed, *shared: Any) -> Any:
        block = jax.tree.map(lambda it: it[:, None], (constants, state))
        return jax.tree.map(lambda it: it[..., 0], on_block(*block, *shared))

    @one_run.def_vmap
    def batching_rule(size: int, batched: Any, *arguments: Any) -> Any:
        def broadcast(values: Any, is_batched: bool) -> Any:
            return values if is_batched else jax.lax.broadcast(values, (size,))

        if any(jax.tree.leaves(batched[2:])):  # the times or tables differ between runs
            every = jax.tree.map(broadcast, arguments, tuple(batched))
            results = jax.lax.map(lambda each: one_run(*each), every)
        else:
            block = jax.tree.map(lambda *it: broadcast(*it).T, arguments[:2], tuple(batched[:2]))
            results = on_block(*block, *arguments[2:])
            results = jax.tree.map(lambda it: jnp.moveaxis(it, -1, 0), results)
        return results, jax.tree.map(lambda _: True, results)

    return one_run


def _launcher(signature: Signature) -> Callable[[list[Any]], Callable[..., Any]]:
    """A function that takes the shapes of the outputs, and returns the kernel as a JAX call."""
    traced = trace_program(signature)
    if jax_device(signature.device).platform == "cpu":
        simulate = cpu.link(cpu.object_code(traced, Vector()))

        def callback(context: Any, outputs: list[Any], *inputs: Any) -> None:
            simulate([np.asarray(each) for each in (*inputs, *outputs)])

        return partial(buffer_callback, callback, vmap_method="sequential")

    code = cache.once((NVPTX, traced.graph), lambda: ptx(traced))  # for every width and GPU
    # Escaped as an MLIR string, in which any byte can be written as \XX.
    text = re.sub(r'["\\\s]', lambda it: f"\\{ord(it[0]):02X}", code)

    def custom_call(shapes: list[Any]) -> Callable[..., Any]:
        config = (
            f'{{name = "simulate", kernel_type = "ptx", kernel_data = "{text}", '
            f"grid_x = {shapes[0].shape[-1] // THREADS}, grid_y = 1, grid_z = 1, "
            f"block_x = {THREADS}, block_y = 1, block_z = 1, shared_mem_bytes = 0}}"
        )
        return jax.ffi.ffi_call(
            "__gpu$xla.gpu.ptx",
            shapes,
            vmap_method="sequential",
            custom_call_api_version=2,
            legacy_backend_config=config,
        )

    return custom_call
