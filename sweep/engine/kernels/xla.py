"""The kernel `xla`: an elementwise step as a variadic `lax.reduce`, for any device that JAX has.

Left to itself, XLA splits a step over many loops on a CPU, recomputing what they share, and returns
to the host after every step on a GPU. But it always compiles a reduction over several arrays to one
fused loop, with the reducer inside as it was written. So a block is broadcast to a few copies, and
those are "reduced" by a function that steps one of its operands.

XLA may combine the copies in any order. Each copy carries its step index, so the order decides only
how many steps one reduction (a *launch*) takes, and never the result.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import count
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from sweep.engine.jax_backend import JAX
from sweep.engine.kernels.interface import Signature
from sweep.engine.kernels.jax_kernel import JaxKernel
from sweep.engine.pytrees import tree_unflatten
from sweep.engine.widths import WIDTHS
from sweep.models.backend import NUMPY, Backend, Sample, Scalar, Step
from sweep.models.model import Instant

# XLA reduces the copies in order, in one GPU thread, if their number is below 32 and no power of 2.
GPU_STEPS_PER_LAUNCH = 10
# XLA loads and stores each operand, and LLVM doesn't vectorise a loop with over 250 such accesses.
MAX_OPERANDS = 122
# XLA inlines a reducer only up to some size. Past that it leaves calls, which recompute what they
# share, and a step takes a thousand times as long.
MAX_OPERATIONS = 3000
_IDENTITY, _INPUT, _RESULT = range(3)  # what an operand of `map_lanes` holds


class Reduction(JaxKernel):
    name = "xla"

    def supports(self, signature: Signature) -> bool:
        operands = len(signature.constants.leaves) + len(signature.state.leaves)
        return (
            signature.dynamics.elementwise
            and not signature.tables
            and (signature.platform == "gpu" or operands <= MAX_OPERANDS)
            and _operations_per_step(signature) <= MAX_OPERATIONS
        )

    def block_widths(self, signature: Signature, runs: int) -> list[int]:
        return WIDTHS[signature.platform].cover(runs)

    def advance(self, signature: Signature, block: Any, begin: Instant, end: Instant) -> Any:
        steps = GPU_STEPS_PER_LAUNCH if signature.platform == "gpu" else 1
        xp = _backend(partial(fori_loop, steps_per_launch=steps))
        return signature.dynamics.advance(xp, block[0], block[1], begin, end)

    def observe(self, signature: Signature, block: Any, at: Instant) -> Sample:
        lanes = block[0], block[1], Instant(*(jnp.full(_width(block), each) for each in at))
        return map_lanes(lambda lane: signature.dynamics.observe(JAX, *lane), lanes)


def _backend(time_loop: Callable[..., Any]) -> Backend:
    """JAX with this loop over time. One of a fixed length is inside a step, and is unrolled."""

    def loop(step: Step, constants: Any, state: Any, first: Scalar, stop: Scalar) -> Any:
        chosen = NUMPY.fori_loop if isinstance(stop, int) else time_loop
        return chosen(step, constants, state, first, stop)

    return replace(JAX, fori_loop=loop)


class _Operand(NamedTuple):
    constants: Any
    carry: Any
    is_real: Scalar  # False in the reduction's identity element


def fori_loop(
    step: Step, constants: Any, state: Any, first: Scalar, stop: Scalar, steps_per_launch: int
) -> Any:
    """`Backend.fori_loop` for a whole block. A CPU vectorises it only at one step per launch."""

    # Without the jit, a clean-up pass of XLA's walks every path through the step, and never ends.
    @jax.jit
    def reducer(left: _Operand, right: _Operand) -> _Operand:
        # In an ordered reduction `left` is the accumulator. Reading as little of it as possible
        # lets LLVM drop dead values: registers on a GPU, and the first of two steps on a CPU.
        one = _select(right.is_real, right, left)
        carry = _select(left.is_real, left.carry, one.carry) if steps_per_launch > 1 else one.carry
        (constants, stop), (state, index) = one.constants, carry
        stepped = _select(index < stop, (step(constants, state, index), index + 1), carry)
        return one._replace(carry=stepped)

    def launch(carry: Any) -> Any:
        operand = _Operand((constants, stops), carry, jnp.ones(width, bool))
        # XLA would turn a reduction of a single copy into a reshape.
        return _reduce_copies(operand, max(steps_per_launch, 2), reducer).carry

    width = _width(state)
    stops, start = jnp.full(width, stop), (state, jnp.full(width, first))
    # Two launches per iteration pass the state to and fro between two buffers, with no copies.
    return lax.while_loop(lambda it: it[1][0] < stop, lambda it: launch(launch(it)), start)[0]


def map_lanes(function: Callable[[Any], Any], block: Any) -> Any:
    """`jax.vmap(function)(block)` as a reduction, for a function of scalars.

    To keep the operands few, unused inputs are left out, and the results reuse the inputs' slots.
    """
    leaves, treedef = jax.tree.flatten(block)
    flat = jax.jit(lambda *lane: function(jax.tree.unflatten(treedef, lane)))
    traced = flat.trace(*(jax.ShapeDtypeStruct((), leaf.dtype) for leaf in leaves))
    results, result_treedef = jax.tree.flatten(traced.out_info)
    used = _used_inputs(traced.jaxpr.jaxpr)
    inputs, outputs = _slots([leaves[index] for index in used]), _slots(results)

    @jax.jit
    def reducer(left: Any, right: Any) -> Any:
        stage, values = _select(right[0] != _IDENTITY, right, left)
        lane: list[Any] = [jnp.zeros((), leaf.dtype) for leaf in leaves]
        for index, slot in zip(used, inputs, strict=True):
            lane[index] = values[slot]
        computed = values | dict(zip(outputs, jax.tree.leaves(flat(*lane)), strict=True))
        return _select(stage == _INPUT, (jnp.int8(_RESULT), computed), (stage, values))

    values = {slot: jnp.zeros(_width(block), slot[0]) for slot in outputs}
    values |= {slot: leaves[index] for index, slot in zip(used, inputs, strict=True)}
    _, values = _reduce_copies((jnp.full(_width(block), _INPUT, "int8"), values), 2, reducer)
    return jax.tree.unflatten(result_treedef, [values[slot] for slot in outputs])


def _operations_per_step(signature: Signature) -> int:
    constants, state = (
        tree_unflatten(treedef, (jax.ShapeDtypeStruct((), dtype) for dtype, _ in leaves))
        for treedef, leaves in (signature.constants, signature.state)
    )
    once = _backend(lambda step, fixed, state, first, _: step(fixed, state, first))
    start = Instant(np.int32(0), None, None)
    with jax.enable_x64(signature.precision == "float64"):
        step = jax.make_jaxpr(partial(signature.dynamics.advance, once))
        return len(step(constants, state, start, start).eqns)


def _used_inputs(jaxpr: Any) -> list[int]:
    """The indices of the inputs on which any output depends."""
    used = set(map(id, jaxpr.outvars))
    for equation in reversed(jaxpr.eqns):
        if not used.isdisjoint(map(id, equation.outvars)):
            used.update(map(id, equation.invars))
    return [index for index, variable in enumerate(jaxpr.invars) if id(variable) in used]


def _slots(leaves: list[Any]) -> list[tuple[str, int]]:
    """Each leaf's dtype, and its index among the leaves of that dtype."""
    counts: defaultdict[str, Iterator[int]] = defaultdict(count)
    return [(leaf.dtype.name, next(counts[leaf.dtype.name])) for leaf in leaves]


def _reduce_copies(operand: Any, copies: int, reducer: Callable[[Any, Any], Any]) -> Any:
    identity = jax.tree.map(lambda leaf: np.zeros((), leaf.dtype), operand)
    stacked = jax.tree.map(lambda leaf: lax.broadcast(leaf, (copies,)), operand)
    return lax.reduce(stacked, identity, reducer, (0,))


def _select(condition: Scalar, if_true: Any, if_false: Any) -> Any:
    return jax.tree.map(partial(lax.select, condition), if_true, if_false)


def _width(block: Any) -> int:
    return len(jax.tree.leaves(block)[0])


KERNEL = Reduction()
