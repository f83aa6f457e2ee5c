"""The models' array `Backend` under JAX, and the options that XLA compiles with."""

from contextlib import suppress
from functools import cache
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax

from sweep.models.backend import Backend, Scalar, Step

DISABLED_PASSES = "xla_disable_hlo_passes"
CPU_OPTIONS: dict[str, Any] = {
    "xla_cpu_prefer_vector_width": 512,
    # Each core has blocks of its own. Sharing one step between threads only makes them wait.
    DISABLED_PASSES: "cpu-parallel-task-assigner",
}


@cache
def compiler_options(device: Any) -> dict[str, Any]:
    """The `CPU_OPTIONS` that this version of XLA accepts. They affect only the speed."""
    accepted = {}
    for name, value in CPU_OPTIONS.items() if device.platform == "cpu" else ():
        with suppress(jax.errors.JaxRuntimeError), jax.default_device(device):
            jax.jit(lambda: None).lower().compile({name: value})
            accepted[name] = value
    return accepted


def _fori_loop(step: Step, constants: Any, state: Any, first: Scalar, stop: Scalar) -> Any:
    return lax.fori_loop(first, stop, lambda index, state: step(constants, state, index), state)


def _look_up(table: Any, index: Scalar) -> Any:
    # Copy the table: JAX caches its conversion of an array, and would reuse another precision's.
    return jnp.asarray(table.astype(jax.dtypes.canonicalize_dtype(table.dtype)))[index]


JAX = Backend(
    where=jnp.where,
    # One instruction each, where jnp.minimum spends several on NaN.
    minimum=lambda one, other: jnp.where(other < one, other, one),
    maximum=lambda one, other: jnp.where(other > one, other, one),
    sqrt=lax.sqrt,
    rsqrt=lax.rsqrt,
    cbrt=lambda value: lax.exp(lax.log(value) / 3),  # XLA vectorises exp and log, not cbrt
    exp=lax.exp,
    floor=lax.floor,
    arctan2=lax.atan2,
    fori_loop=_fori_loop,
    sin=lax.sin,
    cos=lax.cos,
    pick=lambda values, index: values[index],
    look_up=_look_up,
    while_loop=lax.while_loop,
    numpy=jnp,
)
