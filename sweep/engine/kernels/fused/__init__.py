"""The kernel `fused`: a run's whole time loop, generated as LLVM IR, for a CPU or an NVIDIA GPU.

It is a small compiler. `program` runs the dynamics on the arrays of `tracer`, which record a
`graph`, and `ir` prints that as LLVM IR. `cpu` makes machine code of it, with a run in each SIMD
lane, and calls that without JAX. `gpu` makes PTX, with a run in each thread, which JAX launches.

For Leine and Glocker's top, nine tenths of the time is in this kernel. A step has about 590
operations, and 290 more for each contact near the floor. They need more registers than a core has,
so 40% of the loop's instructions only move values. Each number is two vector registers of runs.
More are slower, since the loop then outgrows the instruction cache. In the main config a run has
1.1 contacts near the floor on average, a vector of 16 runs 1.5, and one of 32 runs 1.9. Sorting the
runs at each compaction would only bring those to 1.5 and 1.6, so it isn't done.
"""

from collections.abc import Hashable
from typing import Any

from sweep.engine.hardware import Platform, import_uninterrupted
from sweep.engine.kernels.fused import cpu
from sweep.engine.kernels.fused.graph import GraphTooLargeError
from sweep.engine.kernels.fused.program import trace_program
from sweep.engine.kernels.interface import Kernel, Program, Signature
from sweep.engine.widths import WIDTHS


class Fused(Kernel):
    name = "fused"

    def block_widths(self, signature: Signature, runs: int) -> list[int]:
        if signature.platform == "gpu":
            return WIDTHS["gpu"].cover(runs)
        vector = cpu.this_processor().vector(signature.precision).runs
        return [-(-runs // vector) * vector] if runs else []  # one block, of whole vectors

    def compile(self, signature: Signature, width: int) -> Program:
        if signature.platform == "gpu":
            return _gpu().program(signature, width)
        return cpu.program(signature)

    def target(self, platform: Platform, device: Any) -> str | None:
        return cpu.this_processor().simd if platform == "cpu" else _gpu().target(device)

    def supports(self, signature: Signature) -> bool:
        try:
            return cpu.is_cached(signature) or bool(trace_program(signature))
        except GraphTooLargeError:
            return False

    def compiler_id(self, signature: Signature) -> Hashable:
        return cpu.compiler_id() if signature.platform == "cpu" else None

    def load(self, signature: Signature, width: int) -> Program:
        if signature.platform == "cpu":  # one program serves every width and every core
            signature, width = signature._replace(device=None), 0
        return super().load(signature, width)


def _gpu() -> Any:
    """The module `gpu`, which imports JAX."""
    return import_uninterrupted(f"{__name__}.gpu")


KERNEL = Fused()
