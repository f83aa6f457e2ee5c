"""The kernel `loop`: `jit` and `vmap` of a plain loop. It takes any model, and is the reference."""

from collections.abc import Callable
from typing import Any

import jax

from sweep.engine.jax_backend import JAX
from sweep.engine.kernels.interface import Signature
from sweep.engine.kernels.jax_kernel import JaxKernel
from sweep.engine.pytrees import with_tables
from sweep.engine.widths import single_width
from sweep.models.backend import Sample
from sweep.models.model import Instant


class Loop(JaxKernel):
    name = "loop"

    def block_widths(self, signature: Signature, runs: int) -> list[int]:
        # XLA fuses operations by the size of their arrays, so two widths would round differently.
        return single_width(signature.dynamics, signature.platform).cover(runs)

    def advance(self, signature: Signature, block: Any, begin: Instant, end: Instant) -> Any:
        return _vmap(signature.dynamics.advance, block, begin, end)

    def observe(self, signature: Signature, block: Any, at: Instant) -> Sample:
        return _vmap(signature.dynamics.observe, block, at)


def _vmap(method: Callable[..., Any], block: Any, *times: Instant) -> Any:
    def one_run(constants: Any, state: Any, tables: Any) -> Any:
        return method(JAX, with_tables(constants, tables), state, *times)

    return jax.vmap(one_run, in_axes=(0, 0, None))(*block)


KERNEL = Loop()
