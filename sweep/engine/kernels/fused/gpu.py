"""The generated kernel as PTX with a thread for each run, and as a JAX function.

XLA launches the PTX as a custom call. On JAX's CPU device the function calls machine code instead.
That is how the tests take a card's path without one, with the same IR built for a single lane.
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
from sweep.engine.kernels.executables import BlockFunction, program_of
from sweep.engine.kernels.fused import cpu
from sweep.engine.kernels.fused.ir import Printer, Vector, parameters
from sweep.engine.kernels.fused.program import Traced, traced
from sweep.engine.kernels.interface import Program, Signature
from sweep.engine.packing import Packed
from sweep.models.model import Instant

OLDEST = 7, 5  # compute capability: a T4. Later cards compile the same PTX for themselves
THREADS = 64  # of a block: few, so that a small sweep still reaches many multiprocessors
CARD = cpu.Processor("nvptx64-nvidia-cuda", "sm_{}{}".format(*OLDEST), "")


def target(device: Any) -> str | None:
    """None for a card that can't run the PTX. AMD's have a name for a capability, and no number."""
    if device is None or device.platform == "cpu":
        return "one lane of the CPU"
    number = re.fullmatch(r"(\d+)\.(\d+)\w*", getattr(device, "compute_capability", ""))
    return "PTX" if number and (int(number[1]), int(number[2])) >= OLDEST else None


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
    with cpu.LLVM:
        machine = cpu.target_machine(CARD)
        return machine.emit_assembly(cpu.parsed(text, machine))


def program(signature: Signature, width: int) -> Program:
    return program_of(block_function(signature), signature, width)


def block_function(signature: Signature) -> BlockFunction:
    return jax.vmap(run_function(signature), (-1, -1, None, None, None), -1)


def run_function(signature: Signature) -> BlockFunction:
    """The kernel for one run. Under `vmap`, all the runs that share their stops are one launch."""
    columns, launch = traced(signature).columns, _launcher(signature)

    def of_a_block(
        constants: Packed, state: Packed, stops: Instant, count: Any, tables: Any
    ) -> Any:
        runs = next(iter(state.values())).shape[1]
        width = -(-runs // THREADS) * THREADS
        own = [
            jnp.pad(packed[dtype], ((0, 0), (0, width - runs)), "edge")
            for packed in (constants, state)
            for dtype in sorted(packed)
        ]
        shapes = [jax.ShapeDtypeStruct(it.shape, it.dtype) for it in own[len(constants) :]]
        shape = len(stops.step) - 1, len(columns), width
        sizes = jnp.stack([np.int32(width), jnp.minimum(count, shape[0]).astype("int32")])
        call = launch([*shapes, jax.ShapeDtypeStruct(shape, signature.precision)])
        *final, samples = (it[..., :runs] for it in call(sizes, *stops, *own, *tables))
        return dict(zip(sorted(state), final, strict=True)), {columns: samples}

    def alone(constants: Packed, state: Packed, *shared: Any) -> Any:
        own = jax.tree.map(lambda it: it[:, None], (constants, state))
        return jax.tree.map(lambda it: it[..., 0], of_a_block(*own, *shared))

    def together(size: int, batched: Any, *arguments: Any) -> Any:
        def spread(values: Any, is_batched: bool) -> Any:
            return values if is_batched else jax.lax.broadcast(values, (size,))

        if any(jax.tree.leaves(batched[2:])):
            every = jax.tree.map(spread, arguments, tuple(batched))
            results = jax.lax.map(lambda each: alone(*each), every)
        else:
            own = jax.tree.map(lambda *it: spread(*it).T, arguments[:2], tuple(batched[:2]))
            results = of_a_block(*own, *arguments[2:])
            results = jax.tree.map(lambda it: jnp.moveaxis(it, -1, 0), results)
        return results, jax.tree.map(lambda _: True, results)

    function = custom_vmap(alone)
    function.def_vmap(together)
    return function


def _launcher(signature: Signature) -> Callable[[list[Any]], Callable[..., Any]]:
    """From the shapes of the results to a JAX function of the kernel's inputs."""
    if jax_device(signature.device).platform == "cpu":
        here = cpu.this_processor()
        vector = here.vector(signature.precision) if signature.platform == "cpu" else Vector()
        simulate = cpu.loaded(cpu.object_code(traced(signature), here, vector))

        def callback(context: Any, outputs: list[Any], *inputs: Any) -> None:
            simulate([np.asarray(each) for each in (*inputs, *outputs)])

        return partial(buffer_callback, callback, vmap_method="sequential")

    own = traced(signature)
    code = cache.once((CARD, own.graph), lambda: ptx(own))  # for every width and card
    # As a string of MLIR's, in which any byte can be written as \XX.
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
