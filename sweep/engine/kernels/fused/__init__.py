"""The kernel `fused`: one run's whole time loop, generated as LLVM IR, for a CPU or for a card.

`program` traces the dynamics with the arrays of `tracer` into a `graph`, and `ir` prints that.
`cpu` makes machine code of it, for a vector of runs at once. `gpu` makes PTX, with a thread for
each run, and wraps either as a JAX function. A CPU's code is called directly, which spares JAX's
import and its dispatch.
"""

from collections.abc import Hashable
from typing import Any

from sweep.engine.hardware import Platform, import_uninterrupted
from sweep.engine.kernels.fused import cpu
from sweep.engine.kernels.fused.graph import TooLongError
from sweep.engine.kernels.fused.program import traced
from sweep.engine.kernels.interface import Kernel, Program, Signature
from sweep.engine.widths import LADDERS


class Fused(Kernel):
    def target(self, platform: Platform, device: Any) -> str | None:
        return cpu.this_processor().description if platform == "cpu" else _gpu().target(device)

    def suits(self, signature: Signature) -> bool:
        try:
            return cpu.is_stored(signature) or bool(traced(signature))
        except TooLongError:
            return False

    def proof(self, signature: Signature) -> Hashable:
        return cpu.compiler() if signature.platform == "cpu" else None

    def cover(self, signature: Signature, runs: int) -> list[int]:
        if signature.platform == "gpu":
            return LADDERS["gpu"].cover(runs)
        vector = cpu.this_processor().vector(signature.precision).runs
        return [-(-runs // vector) * vector] if runs else []

    def compile(self, signature: Signature, width: int) -> Program:
        if signature.platform == "gpu":
            return _gpu().program(signature, width)
        return cpu.program(signature)

    def load(self, signature: Signature, width: int) -> Program:
        """On a CPU the width is an argument, so one program serves all."""
        if signature.platform == "cpu":
            signature, width = signature._replace(device=None), 0
        return super().load(signature, width)


def _gpu() -> Any:
    return import_uninterrupted(f"{__name__}.gpu")


KERNEL = Fused("fused")
