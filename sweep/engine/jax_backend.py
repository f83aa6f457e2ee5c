"""The models' array back end under JAX."""

from typing import Any

import jax
import jax.numpy as jnp
from jax import lax

from sweep.models.backend import Backend, Scalar, Step


def _fori_loop(step: Step, constants: Any, state: Any, first: Scalar, stop: Scalar) -> Any:
    return lax.fori_loop(first, stop, lambda index, state: step(constants, state, index), state)


def _look_up(table: Any, index: Scalar) -> Any:
    # JAX remembers an array in the precision that it first met it in, so it gets a copy.
    return jnp.asarray(table.astype(jax.dtypes.canonicalize_dtype(table.dtype)))[index]


JAX = Backend(
    where=jnp.where,
    # One instruction each, where jnp.minimum spends several on NaN.
    minimum=lambda one, other: jnp.where(other < one, other, one),
    maximum=lambda one, other: jnp.where(other > one, other, one),
    sqrt=lax.sqrt,
    rsqrt=lax.rsqrt,
    cbrt=lambda value: lax.exp(lax.log(value) / 3),  # these two are vectorised, and cbrt is not
    floor=lax.floor,
    arctan2=lax.atan2,
    fori_loop=_fori_loop,
    sin=lax.sin,
    cos=lax.cos,
    sum=jnp.sum,
    min=jnp.min,
    pick=lambda values, index: values[index],
    look_up=_look_up,
    while_loop=lax.while_loop,
    numpy=jnp,
)
