"""The program of one block: a loop over a chunk's stops, of a vmap over the runs."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax

from sweep.engine import reduction
from sweep.engine.backend import JAX
from sweep.engine.hardware import Kernel, Platform
from sweep.engine.packing import Layout, Packed, with_tables
from sweep.engine.stages import STAGED
from sweep.models.backend import Backend
from sweep.models.model import Dynamics, Instant


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Samples:
    """In one array, so that they are written in one launch and fetched in one transfer."""

    values: Any  # by stop, column and run
    columns: tuple[str, ...] = field(metadata={"static": True})


class Signature(NamedTuple):
    """All that picks a compiled program."""

    dynamics: Dynamics
    constants: Layout
    state: Layout
    tables: tuple[tuple[int, ...], ...]  # their shapes
    precision: str
    platform: Platform
    kernel: Kernel
    width: int
    device: Any


# From constants, state, a chunk's stops, how many of them to make, and any tables: the state, and
# the samples. Only the results are packed, since to unpack each argument would be a kernel.
Program = Callable[[Any, Any, Instant, Any, Any], tuple[Packed, Samples]]


def build_program(signature: Signature) -> Program:
    """One program serves every step, duration and sample rate, since the stops are arguments."""

    def simulate_chunk(constants: Any, state: Any, stops: Instant, count: Any, tables: Any) -> Any:
        advance, observe = _for_a_block(signature, tables)

        def stop(index: Any) -> Instant:
            return Instant(*(lax.dynamic_index_in_dim(each, index, 0, False) for each in stops))

        # Traced once, for its shape here and for the loop.
        sample = jax.jit(lambda *arguments: _stacked(observe(*arguments)))
        row = sample.eval_shape(constants, state, stop(0))

        def to_next_stop(index: Any, carry: Any) -> Any:
            state = advance(constants, carry[0], stop(index), stop(index + 1))
            values = sample(constants, state, stop(index + 1)).values
            return state, lax.dynamic_update_index_in_dim(carry[1], values, index, 0)

        blank = jnp.zeros((len(stops.step) - 1, *row.values.shape), row.values.dtype)
        state, values = lax.fori_loop(jnp.zeros_like(count), count, to_next_stop, (state, blank))
        return signature.state.pack(state, jnp), Samples(values, row.columns)

    return simulate_chunk


def _for_a_block(signature: Signature, tables: Any) -> tuple[Callable[..., Any], ...]:
    """The dynamics' `advance` and `observe`."""
    dynamics, platform, kernel = signature.dynamics, signature.platform, signature.kernel

    def bound(method: Callable[..., Any], xp: Backend) -> Callable[..., Any]:
        return lambda constants, *rest: method(xp, with_tables(constants, tables), *rest)

    if kernel == "loop" or not dynamics.elementwise:
        advance, observe = bound(dynamics.advance, JAX), bound(dynamics.observe, JAX)
        return jax.vmap(advance, (0, 0, None, None)), jax.vmap(observe, (0, 0, None))
    operands = len(signature.constants.leaves) + len(signature.state.leaves)
    if dynamics.staged or (
        platform == "cpu" and kernel == "xla" and operands > reduction.MAX_OPERANDS
    ):
        return bound(dynamics.advance, STAGED), bound(dynamics.observe, STAGED)
    observe = partial(_observe_at_once, dynamics)
    if kernel == "fused":
        from sweep.engine.fused import advance_fused

        return partial(advance_fused, dynamics, platform == "cpu"), observe
    steps = reduction.GPU_STEPS_PER_LAUNCH if platform == "gpu" else 1
    xp = replace(JAX, fori_loop=partial(reduction.fori_loop, steps_per_launch=steps))
    return partial(dynamics.advance, xp), observe


def _observe_at_once(dynamics: Dynamics, constants: Any, state: Any, at: Instant) -> Any:
    width = len(jax.tree.leaves(state)[0])
    block = constants, state, Instant(*(jnp.full(width, each) for each in at))
    return reduction.map_lanes(lambda lane: dynamics.observe(JAX, *lane), block)


def _stacked(columns: dict[str, jax.Array]) -> Samples:
    precision = jax.dtypes.canonicalize_dtype(float)
    return Samples(jnp.stack(list(columns.values()), dtype=precision), tuple(columns))
