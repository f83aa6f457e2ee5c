"""A run as a pure JAX function, for reverse-mode differentiation.

Reverse mode needs loops whose length is known while tracing, so the steps between samples are cut
into segments beforehand. Only the state between segments is stored, and the backward pass
recomputes the rest (gradient checkpointing).
"""

import operator
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from sweep.engine.jax_backend import JAX
from sweep.engine.jobs import instant
from sweep.engine.pytrees import with_tables, without_tables
from sweep.errors import InputError
from sweep.models.backend import Floats, Sample, Scalar
from sweep.models.model import Differentiable

MAX_SEGMENT = 32  # steps

# These three have a derivative of 0 where the true one overflows. Otherwise the gradient would be
# NaN, even from the branch of a `where` that isn't taken, or from a tiny term that prevents 0/0.
_sqrt: Any = jax.custom_jvp(lambda value: jnp.sqrt(value))
_rsqrt: Any = jax.custom_jvp(lambda value: lax.rsqrt(jnp.asarray(value)))
_divide: Any = jax.custom_jvp(operator.truediv)
SAFE_GRADIENTS = replace(JAX, sqrt=_sqrt, rsqrt=_rsqrt, divide=_divide, sin=jnp.sin, cos=jnp.cos)


@_sqrt.defjvp
def _sqrt_jvp(primals: Any, tangents: Any) -> Any:
    root = _sqrt(*primals)
    return root, tangents[0] * jnp.where(root > 0, 0.5 / jnp.where(root > 0, root, 1), 0)


@_rsqrt.defjvp
def _rsqrt_jvp(primals: Any, tangents: Any) -> Any:
    inverse = _rsqrt(*primals)
    return inverse, tangents[0] * (-0.5 * jnp.where(inverse < 1e12, inverse, 0) ** 3)


@_divide.defjvp
def _divide_jvp(primals: Any, tangents: Any) -> Any:
    quotient, divisor = _divide(*primals), primals[1]
    inverse = jnp.where(divisor > 1e-30, 1 / divisor, 0)
    return quotient, (tangents[0] - quotient * tangents[1]) * inverse


def trajectory_function(
    run: Differentiable, times: Floats, dt: float
) -> Callable[[Mapping[str, Scalar], Scalar], Sample]:
    """A jitted `f(values, invalid)` for the samples at `times`. If `invalid`, they are all NaN."""
    increasing, order = np.unique(times, return_inverse=True)
    save_times = instant(increasing, dt)
    gaps = np.diff(save_times.step, prepend=0)
    length = int(np.clip(gaps.max(), 1, MAX_SEGMENT))
    segments = np.maximum(-(-gaps // length), 1)  # the number between two save times
    last = np.cumsum(segments) - 1  # the segment that ends at each save time
    steps, remainders = np.full(last[-1] + 1, length, np.int32), np.zeros(last[-1] + 1)
    steps[last], remainders[last] = gaps - (segments - 1) * length, save_times.remainder

    @jax.jit
    def trajectory(values: Mapping[str, Scalar], invalid: Scalar) -> Sample:
        constants, state = run.start(SAFE_GRADIENTS, values, dt)
        constants = with_tables(*_as_arrays(without_tables(constants)))

        @jax.checkpoint
        def step(state: Any, active: Scalar) -> tuple[Any, None]:
            new = lax.cond(
                active, lambda it: run.step(SAFE_GRADIENTS, constants, it), lambda it: it, state
            )
            return new, None

        @jax.checkpoint
        def segment(state: Any, plan: Any) -> tuple[Any, Sample]:
            count, remainder = plan
            state, _ = lax.scan(step, state, jnp.arange(length, dtype=jnp.int32) < count)
            return state, run.sample(SAFE_GRADIENTS, constants, state, remainder)

        _, samples = lax.scan(segment, _as_arrays(state), _as_arrays((steps, remainders)))
        factor = jnp.where(invalid, jnp.nan, 1.0)  # a product makes the gradients NaN too
        columns = {name: each[last[order], 0] * factor for name, each in samples.items()}
        return {"t": _as_arrays(times), **columns}

    return trajectory


def as_column(name: str, value: Any) -> Scalar:
    """A user's value of a parameter as a float array of shape (1,), or InputError."""
    try:
        array = jnp.asarray(value)
    except (TypeError, ValueError, OverflowError):
        raise InputError(f"{name} must be a number, not {value!r:.40}.") from None
    if array.shape or array.dtype.kind in "bc":
        message = f"{name} must be one real number, not {array.dtype}{list(array.shape)}."
        raise InputError(f"{message} To run several, use jax.vmap." if array.shape else message)
    return array.astype(float)[None]


def has_float64() -> bool:
    return jax.dtypes.canonicalize_dtype(float) == np.float64


def is_concrete(value: Scalar) -> bool:
    """Whether a value's numbers are known now, as they are not while JAX traces."""
    return not isinstance(value, jax.core.Tracer)


def _as_arrays(tree: Any) -> Any:
    """A pytree as JAX arrays, with its floats at JAX's default precision."""

    def convert(leaf: Any) -> Any:
        is_float = jnp.issubdtype(jnp.result_type(leaf), jnp.floating)
        return jnp.array(leaf, float if is_float else None)

    return jax.tree.map(convert, tree)
