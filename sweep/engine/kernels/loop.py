"""The kernel `loop`: jit and vmap of a plain loop. It takes any dynamics, and is the reference."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax

from sweep.engine.jax_backend import JAX
from sweep.engine.kernels.executables import BlockFunction, program_of
from sweep.engine.kernels.interface import Kernel, Program, Signature
from sweep.engine.packing import Packed, with_tables
from sweep.engine.widths import single_width
from sweep.models.model import Instant


class Loop(Kernel):
    def cover(self, signature: Signature, runs: int) -> list[int]:
        """XLA fuses operations by the size of their arrays, so another width would round apart."""
        return single_width(signature.dynamics, signature.platform).cover(runs)

    def compile(self, signature: Signature, width: int) -> Program:
        return program_of(self.function(signature), signature, width, stored_as=self.name)

    def function(self, signature: Signature) -> BlockFunction:
        def mapped(method: Callable[..., Any]) -> Callable[..., Any]:
            def of_a_block(constants: Any, state: Any, tables: Any, *instants: Instant) -> Any:
                def of_a_run(constants: Any, state: Any) -> Any:
                    return method(JAX, with_tables(constants, tables), state, *instants)

                return jax.vmap(of_a_run)(constants, state)

            return of_a_block

        dynamics = signature.dynamics
        return over_stops(signature, mapped(dynamics.advance), mapped(dynamics.observe))


def over_stops(
    signature: Signature, advance: Callable[..., Any], observe: Callable[..., Any]
) -> BlockFunction:
    """Both take a block's constants, its state and the tables, and then their instants."""

    def simulate(packed: Packed, start: Packed, stops: Instant, count: Any, tables: Any) -> Any:
        constants, state = signature.constants.unpack(packed), signature.state.unpack(start)

        def stop(index: Any) -> Instant:
            return Instant(*(lax.dynamic_index_in_dim(each, index, 0, False) for each in stops))

        @jax.jit  # so that it is traced once, for its shape here and for the loop
        def sample(constants: Any, state: Any, tables: Any, at: Instant) -> Any:
            columns = observe(constants, state, tables, at)
            return {tuple(columns): jnp.stack(list(columns.values()), dtype=signature.precision)}

        def to_next_stop(index: Any, carry: Any) -> Any:
            state = advance(constants, carry[0], tables, stop(index), stop(index + 1))
            values = sample(constants, state, tables, stop(index + 1))[names]
            return state, lax.dynamic_update_index_in_dim(carry[1], values, index, 0)

        [(names, row)] = sample.eval_shape(constants, state, tables, stop(0)).items()
        blank = jnp.zeros((len(stops.step) - 1, *row.shape), row.dtype)
        state, values = lax.fori_loop(jnp.zeros_like(count), count, to_next_stop, (state, blank))
        return signature.state.pack(state, jnp), {names: values}

    return simulate


KERNEL = Loop("loop")
