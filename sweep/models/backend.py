"""`xp`: the few array functions that a step may call, so that NumPy and every kernel can run it."""

import operator
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

# One number of one run: a tracer in a kernel, or a column over many runs under NumPy.
Scalar = Any
# A short 1-D array of one run. Under NumPy it is 2-D, with a row for each run.
Array = Any
Columns = dict[str, NDArray[Any]]
Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]
Indices = NDArray[np.intp]
Sample = dict[str, Scalar]  # a row of a trajectory
# step(constants, state, index) gives the next state. It may not close over any Scalar.
Step = Callable[[Any, Any, Scalar], Any]


class Table(NamedTuple):
    """Marks an array among the constants as shared by all the runs of a job."""

    values: Any


@dataclass(frozen=True)
class Backend:
    where: Callable[[Scalar, Scalar, Scalar], Scalar]
    minimum: Callable[[Scalar, Scalar], Scalar]
    maximum: Callable[[Scalar, Scalar], Scalar]
    sqrt: Callable[[Scalar], Scalar]
    rsqrt: Callable[[Scalar], Scalar]
    cbrt: Callable[[Scalar], Scalar]  # of a positive number
    exp: Callable[[Scalar], Scalar]
    floor: Callable[[Scalar], Scalar]
    arctan2: Callable[[Scalar, Scalar], Scalar]
    # fori_loop(step, constants, state, first, stop) takes the steps from `first` to before `stop`.
    fori_loop: Callable[[Step, Any, Any, Scalar, Scalar], Any]
    look_up: Callable[[Any, Scalar], Array]  # a row of a `Table`'s values

    # Only dynamics that aren't `Dynamics.elementwise` may use these in their step.
    sin: Callable[[Scalar], Scalar]
    cos: Callable[[Scalar], Scalar]
    pick: Callable[[Array, Scalar], Scalar]  # the item at an index
    # while_loop(cond, step, state). Each run stops when its own `cond` is false.
    while_loop: Callable[[Callable[[Any], Scalar], Callable[[Any], Any], Any], Any]
    sum: Callable[[Array], Scalar] = lambda values: values.sum(axis=-1)
    min: Callable[[Array], Scalar] = lambda values: values.min(axis=-1)

    # Division whose derivative stays finite if the divisor's square underflows.
    divide: Callable[[Scalar, Scalar], Scalar] = operator.truediv
    stop_gradient: Callable[[Scalar], Scalar] = lambda value: value  # the value, as a constant
    numpy: Any = np  # numpy or jax.numpy, for what is computed before the first step
    # skippable(needed, compute, default) gives `compute()`, but may give `default` if `needed` is
    # false in every SIMD lane. Where `needed` is false, the caller must not depend on the result.
    skippable: Callable[..., Any] = lambda needed, compute, default=None: compute()

    def clip(self, value: Scalar, low: Scalar, high: Scalar) -> Scalar:
        return self.minimum(self.maximum(value, low), high)


def _fori_loop(step: Step, constants: Any, state: Any, first: int, stop: int) -> Any:
    for index in range(first, stop):
        state = step(constants, state, index)
    return state


def _while_loop(cond: Callable[[Any], Scalar], step: Callable[[Any], Any], state: Any) -> Any:
    while (active := cond(state)).any():
        state = _where_runs(active, step(state), state)
    return state


def _where_runs(flags: Flags, yes: Any, no: Any) -> Any:
    """`np.where` by run, over nested tuples of arrays whose first axis is the runs."""
    if isinstance(no, tuple):
        parts = [_where_runs(flags, *pair) for pair in zip(yes, no, strict=True)]
        return getattr(no, "_make", tuple)(parts)
    return np.where(flags.reshape(-1, *[1] * (no.ndim - 1)), yes, no)


NUMPY = Backend(
    where=np.where,
    minimum=np.minimum,
    maximum=np.maximum,
    sqrt=np.sqrt,
    rsqrt=lambda value: 1 / np.sqrt(value),
    cbrt=np.cbrt,
    exp=np.exp,
    floor=np.floor,
    arctan2=np.arctan2,
    fori_loop=_fori_loop,
    sin=np.sin,
    cos=np.cos,
    pick=lambda values, index: values[np.arange(len(values)), index],
    look_up=lambda table, index: table[index],
    while_loop=_while_loop,
    skippable=lambda needed, compute, default=None: compute() if np.any(needed) else default,
)
