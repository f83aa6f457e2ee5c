"""A run as a pure JAX function, for reverse-mode differentiation.

Reverse mode needs loops whose length is known while tracing, so the steps between samples are cut
into segments beforehand. Only the state between segments is stored, and the backward pass
recomputes the rest (gradient checkpointing). The launch, a step and a sample are each one
`scalar_call`, so that they compile quickly.
"""

import operator
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.interpreters.partial_eval import dce_jaxpr

from sweep.engine.differentiable.scalar_call import Packed, scalar_call
from sweep.engine.jax_backend import JAX
from sweep.engine.jobs import instant
from sweep.engine.pytrees import with_tables, without_tables
from sweep.errors import InputError
from sweep.models.backend import NUMPY, Floats, Sample, Scalar
from sweep.models.model import Differentiable

MAX_SEGMENT = 32  # steps

# These three have a derivative of 0 where the true one overflows. Otherwise the gradient would be
# NaN, even from the branch of a `where` that isn't taken, or from a tiny term that prevents 0/0.
_sqrt: Any = jax.custom_jvp(lambda value: jnp.sqrt(value))
_rsqrt: Any = jax.custom_jvp(lambda value: lax.rsqrt(jnp.asarray(value)))
_divide: Any = jax.custom_jvp(operator.truediv)
SAFE_GRADIENTS = replace(
    JAX,
    sqrt=_sqrt,
    rsqrt=_rsqrt,
    divide=_divide,
    sin=jnp.sin,
    cos=jnp.cos,
    stop_gradient=lax.stop_gradient,
    fori_loop=NUMPY.fori_loop,
)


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
) -> Callable[[Mapping[str, Scalar], Scalar], tuple[Sample, dict[str, Scalar]]]:
    """A jitted `f(values, invalid)` for the samples at `times`, and the faults of the launch.

    If `invalid`, or if the launch has a fault, the samples are all NaN.
    """
    increasing, order = np.unique(times, return_inverse=True)
    save_times, xp = instant(increasing, dt), SAFE_GRADIENTS
    gaps = np.diff(save_times.step, prepend=-run.launch_steps)
    length = int(np.clip(gaps.max(), 1, MAX_SEGMENT))
    segments = np.maximum(-(-gaps // length), 1)  # the number between two save times
    last = np.cumsum(segments) - 1  # the segment that ends at each save time
    steps, remainders = np.full(last[-1] + 1, length, np.int32), np.zeros(last[-1] + 1)
    steps[last], remainders[last] = gaps - (segments - 1) * length, save_times.remainder

    @jax.jit
    def trajectory(values: Mapping[str, Scalar], invalid: Scalar) -> Any:
        scalars, tables = without_tables(run.prepare(xp, values, dt))

        def start(values: Any, constants: Any) -> Any:
            values, constants = jax.tree.map(lambda it: it[None], (values, constants))
            constants, state, faults = run.start(xp, values, with_tables(constants, tables))
            return without_tables(constants)[0], state, faults

        def step(state: Packed) -> Packed:
            return scalar_call(
                lambda fixed, now: (run.step(xp, with_tables(fixed, tables), now),),
                constants,
                state,
                nudged=partial(run.nudged, xp),
            )[0]

        def sample(constants: Any, state: Any, later: Scalar) -> tuple[Sample]:
            return (run.sample(xp, with_tables(constants, tables), state, later),)

        @jax.checkpoint
        def segment(state: Packed, plan: Any) -> tuple[Packed, Packed]:
            count, remainder = plan
            state, _ = lax.scan(
                lambda now, active: (lax.cond(active, step, lambda it: it, now), None),
                state,
                jnp.arange(length, dtype=jnp.int32) < count,
            )
            return state, scalar_call(sample, constants, state, Packed.of(remainder))[0]

        constants, state, flags = scalar_call(start, Packed.of(values), Packed.of(scalars))
        _, samples = lax.scan(segment, state, (steps, jnp.array(remainders, float)))
        # A product makes the gradients NaN too.
        factor = jnp.where(invalid.any() | (flags.vector != 0).any(), jnp.nan, 1.0)
        columns = samples.unpack(samples.vector[last[order]].T * factor)
        return {"t": jnp.array(times, float), **columns}, flags.unpack(flags.vector)

    return trajectory


def parameters_used(function: Callable[..., Any], names: Sequence[str]) -> set[str]:
    """The parameters that a user's law of friction depends on. Raises if it gives no number."""
    number = jax.ShapeDtypeStruct((), jnp.result_type(float))
    trace = jax.make_jaxpr(lambda *given: function(*given), return_shape=True)
    try:
        traced, result = trace(number, number, dict.fromkeys(names, number))
    except (jax.errors.ConcretizationTypeError, jax.errors.TracerArrayConversionError) as error:
        raise InputError(
            "The friction function must be one that JAX can trace: use jax.numpy for math and "
            "numpy, and jnp.where for an if."
        ) from error
    is_array = isinstance(result, jax.ShapeDtypeStruct)
    if not is_array or result.shape or result.dtype.kind not in "fi":
        found = f"{result.dtype}{list(result.shape)}" if is_array else type(result).__name__
        raise InputError(f"The friction function must give one real number, not {found}.")
    used = dce_jaxpr(traced.jaxpr, [True])[1][2:]
    return {name for name, is_used in zip(sorted(names), used, strict=True) if is_used}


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
