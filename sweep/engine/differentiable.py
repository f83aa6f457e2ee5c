"""A run as a pure JAX function, which reverse-mode differentiation can pass through.

That needs loops of a length that is known while tracing, so the steps between the samples are cut
into segments beforehand. Only the state between segments is kept, and the rest is rematerialized.
"""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from sweep.engine.jax_backend import JAX
from sweep.engine.jobs import instant
from sweep.engine.packing import with_tables, without_tables
from sweep.errors import InputError
from sweep.models.backend import Floats, Sample, Scalar
from sweep.models.model import Differentiable

MAX_SEGMENT = 32  # steps


@jax.custom_jvp
def _sqrt(value: Scalar) -> Scalar:
    return jnp.sqrt(value)


@_sqrt.defjvp
def _sqrt_jvp(primals: Any, tangents: Any) -> Any:
    """At 0 it is in a branch that isn't taken, where an infinite slope would still make a NaN."""
    root = _sqrt(*primals)
    return root, tangents[0] * jnp.where(root > 0, 0.5 / jnp.where(root > 0, root, 1), 0)


@jax.custom_jvp
def _rsqrt(value: Scalar) -> Scalar:
    return lax.rsqrt(jnp.asarray(value))


@_rsqrt.defjvp
def _rsqrt_jvp(primals: Any, tangents: Any) -> Any:
    """Where it only keeps 0/0 away, its slope overflows float32."""
    inverse = _rsqrt(*primals)
    return inverse, tangents[0] * (-0.5 * jnp.where(inverse < 1e12, inverse, 0) ** 3)


@jax.custom_jvp
def _divide(dividend: Scalar, divisor: Scalar) -> Scalar:
    return dividend / divisor


@_divide.defjvp
def _divide_jvp(primals: Any, tangents: Any) -> Any:
    quotient, divisor = _divide(*primals), primals[1]
    inverse = jnp.where(divisor > 1e-30, 1 / divisor, 0)
    return quotient, (tangents[0] - quotient * tangents[1]) * inverse


SMOOTH = replace(JAX, sqrt=_sqrt, rsqrt=_rsqrt, divide=_divide, sin=jnp.sin, cos=jnp.cos)


def has_float64() -> bool:
    return jax.dtypes.canonicalize_dtype(float) == np.float64


def as_column(name: str, value: Any) -> Scalar:
    try:
        array = jnp.asarray(value)
    except (TypeError, ValueError, OverflowError):
        raise InputError(f"{name} must be a number, not {value!r:.40}.") from None
    if array.shape or array.dtype.kind in "bc":
        cure = " To run several, use jax.vmap." * bool(array.shape)
        raise InputError(
            f"{name} must be one real number, not {array.dtype}{list(array.shape)}.{cure}"
        )
    return array.astype(float)[None]


def trajectory_function(
    run: Differentiable, times: Floats, dt: float
) -> Callable[[Mapping[str, Scalar], Scalar], Sample]:
    """It takes the values, and whether they are faulty, which makes every column NaN."""
    rising, order = np.unique(times, return_inverse=True)
    stops = instant(rising, dt)
    gaps = np.diff(stops.step, prepend=0)
    length = int(np.clip(gaps.max(), 1, MAX_SEGMENT))
    pieces = np.maximum(-(-gaps // length), 1)
    last = np.cumsum(pieces) - 1  # the segment that ends at each stop
    counts, later = np.full(last[-1] + 1, length, np.int32), np.zeros(last[-1] + 1)
    counts[last], later[last] = gaps - (pieces - 1) * length, stops.remainder

    @jax.jit
    def trajectory(values: Mapping[str, Scalar], faulty: Scalar) -> Sample:
        constants, state = run.start(SMOOTH, values, dt)
        constants, tables = without_tables(constants)
        constants = with_tables(_as_arrays(constants), _as_arrays(tables))

        @jax.checkpoint
        def step(state: Any, active: Scalar) -> tuple[Any, None]:
            return lax.cond(
                active, lambda it: run.step(SMOOTH, constants, it), lambda it: it, state
            ), None

        @jax.checkpoint
        def segment(state: Any, plan: Any) -> tuple[Any, Sample]:
            state, _ = lax.scan(step, state, jnp.arange(length, dtype=jnp.int32) < plan[0])
            return state, run.sample(SMOOTH, constants, state, plan[1])

        _, samples = lax.scan(segment, _as_arrays(state), _as_arrays((counts, later)))
        spoilt = jnp.where(faulty, jnp.nan, 1.0)  # by a product, so that gradients are NaN too
        columns = {name: each[last[order], 0] * spoilt for name, each in samples.items()}
        return {"t": _as_arrays(times), **columns}

    return trajectory


def _as_arrays(tree: Any) -> Any:
    def convert(leaf: Any) -> Any:
        return jnp.array(
            leaf, float if jnp.issubdtype(jnp.result_type(leaf), jnp.floating) else None
        )

    return jax.tree.map(convert, tree)


def is_known(value: Scalar) -> bool:
    """Whether it can be read now, and isn't being traced."""
    return not isinstance(value, jax.core.Tracer)
