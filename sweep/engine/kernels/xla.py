"""The kernel `xla`: an elementwise step as a variadic `lax.reduce`, for any device that JAX has.

Left to itself, XLA splits a step over many loops on a CPU, computing what they share over and over,
and returns to the host after every step on a GPU. But a reduction over several arrays is always one
kernel, with its reducer inside as it was written. So a block is broadcast to a few copies, and
those are "reduced" by a function that steps one of its operands.

XLA may combine the copies in any order. Each carries the count of its steps, so the order decides
only how far a launch gets, and never the result.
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

from sweep.engine import packing
from sweep.engine.jax_backend import JAX
from sweep.engine.kernels.executables import BlockFunction, program_of
from sweep.engine.kernels.interface import Kernel, Program, Signature
from sweep.engine.kernels.loop import over_stops
from sweep.engine.packing import Layout
from sweep.engine.widths import LADDERS
from sweep.models.backend import Scalar, Step
from sweep.models.model import Instant

# XLA gives a thread a whole row, to reduce in order, if it is under a warp and doesn't divide one.
GPU_STEPS_PER_LAUNCH = 10
# XLA loads and stores each, and LLVM doesn't vectorise a loop with over 250 loads and stores.
MAX_OPERANDS = 122
# XLA inlines a reducer only up to some size. Past that it leaves calls, which compute what they
# share over and over, and a step takes a thousand times as long.
MAX_OPERATIONS = 3000
_NEUTRAL, _INPUT, _RESULT = range(3)


class Reduction(Kernel):
    def suits(self, signature: Signature) -> bool:
        operands = len(signature.constants.leaves) + len(signature.state.leaves)
        return (
            signature.dynamics.elementwise
            and not signature.tables
            and (signature.platform == "gpu" or operands <= MAX_OPERANDS)
            and _operations(signature) <= MAX_OPERATIONS
        )

    def cover(self, signature: Signature, runs: int) -> list[int]:
        return LADDERS[signature.platform].cover(runs)

    def compile(self, signature: Signature, width: int) -> Program:
        return program_of(self.function(signature), signature, width, stored_as=self.name)

    def function(self, signature: Signature) -> BlockFunction:
        dynamics = signature.dynamics
        steps = GPU_STEPS_PER_LAUNCH if signature.platform == "gpu" else 1
        xp = replace(JAX, fori_loop=partial(fori_loop, steps_per_launch=steps))

        def advance(constants: Any, state: Any, tables: Any, begin: Instant, end: Instant) -> Any:
            return dynamics.advance(xp, constants, state, begin, end)

        def observe(constants: Any, state: Any, tables: Any, at: Instant) -> Any:
            width = len(jax.tree.leaves(state)[0])
            block = constants, state, Instant(*(jnp.full(width, each) for each in at))
            return map_lanes(lambda lane: dynamics.observe(JAX, *lane), block)

        return over_stops(signature, advance, observe)


def _operations(signature: Signature) -> int:
    """Of one step."""

    def one_run(layout: Layout) -> Any:
        leaves = (jax.ShapeDtypeStruct((), dtype) for dtype, _ in layout.leaves)
        return packing.unflatten(layout.structure, leaves)

    once = replace(JAX, fori_loop=lambda step, fixed, state, first, _: step(fixed, state, first))
    start = Instant(np.int32(0), None, None)
    with jax.enable_x64(signature.precision == "float64"):
        step = jax.make_jaxpr(partial(signature.dynamics.advance, once))
        return len(step(one_run(signature.constants), one_run(signature.state), start, start).eqns)


class _Operand(NamedTuple):
    fixed: Any
    carried: Any
    genuine: Scalar  # not the reduction's neutral element


def fori_loop(
    step: Step, constants: Any, state: Any, first: Scalar, stop: Scalar, steps_per_launch: int
) -> Any:
    """`Backend.fori_loop` for a whole block. A CPU vectorises it only at one step per launch."""

    def step_if_due(fixed: Any, progress: Any) -> Any:
        (constants, stop), (state, index) = fixed, progress
        return _choose(index < stop, (step(constants, state, index), index + 1), progress)

    width = len(jax.tree.leaves(state)[0])
    take = partial(_as_reduction(step_if_due, steps_per_launch), (constants, jnp.full(width, stop)))

    # Two launches a turn hand the state to and fro between two buffers, with no copies.
    return lax.while_loop(
        lambda progress: progress[1][0] < stop,
        lambda progress: take(take(progress)),
        (state, jnp.full(width, first)),
    )[0]


def map_lanes(function: Callable[[Any], Any], block: Any) -> Any:
    """`jax.vmap(function)(block)` for a function of scalars.

    To need few operands, only the inputs that are used are some, and the results take their places.
    """
    leaves, structure = jax.tree.flatten(block)
    flat = jax.jit(lambda *lane: function(jax.tree.unflatten(structure, lane)))
    traced = flat.trace(*(jax.ShapeDtypeStruct((), leaf.dtype) for leaf in leaves))
    results, result_structure = jax.tree.flatten(traced.out_info)
    used = _used_inputs(traced.jaxpr.jaxpr)
    inputs, outputs = _places([leaves[index] for index in used]), _places(results)

    @jax.jit
    def combine(left: Any, right: Any) -> Any:
        stage, values = _choose(right[0] != _NEUTRAL, right, left)
        lane: list[Any] = [jnp.zeros((), leaf.dtype) for leaf in leaves]
        for index, place in zip(used, inputs, strict=True):
            lane[index] = values[place]
        computed = values | dict(zip(outputs, jax.tree.leaves(flat(*lane)), strict=True))
        return _choose(stage == _INPUT, (jnp.int8(_RESULT), computed), (stage, values))

    width = len(leaves[0])
    values = {place: jnp.zeros(width, place[0]) for place in outputs}
    values |= {place: leaves[index] for index, place in zip(used, inputs, strict=True)}
    _, values = _reduce_copies((jnp.full(width, _INPUT, "int8"), values), 2, combine)
    return jax.tree.unflatten(result_structure, [values[place] for place in outputs])


def _used_inputs(jaxpr: Any) -> list[int]:
    used = set(map(id, jaxpr.outvars))
    for equation in reversed(jaxpr.eqns):
        if not used.isdisjoint(map(id, equation.outvars)):
            used.update(map(id, equation.invars))
    return [index for index, variable in enumerate(jaxpr.invars) if id(variable) in used]


def _places(leaves: list[Any]) -> list[tuple[str, int]]:
    """Each one's type, and its number among those of that type."""
    counts: defaultdict[str, Iterator[int]] = defaultdict(count)
    return [(leaf.dtype.name, next(counts[leaf.dtype.name])) for leaf in leaves]


def _reduce_copies(operand: Any, copies: int, combine: Callable[[Any, Any], Any]) -> Any:
    neutral = jax.tree.map(lambda leaf: np.zeros((), leaf.dtype), operand)
    stacked = jax.tree.map(lambda leaf: lax.broadcast(leaf, (copies,)), operand)
    return lax.reduce(stacked, neutral, combine, (0,))


def _as_reduction(update: Callable[[Any, Any], Any], times: int) -> Callable[[Any, Any], Any]:
    """`carried = update(fixed, carried)` in each lane: at least once, in order `times` times."""

    # Without the jit, a clean-up pass walks every path through the step, and never ends.
    @jax.jit
    def combine(left: _Operand, right: _Operand) -> _Operand:
        # In order, the left is what has been reduced so far. To take no more from it than has to be
        # lets LLVM drop the rest: registers on a GPU, and the first of two updates on a CPU.
        one = _choose(right.genuine, right, left)
        carried = _choose(left.genuine, left.carried, one.carried) if times > 1 else one.carried
        return one._replace(carried=update(one.fixed, carried))

    def launch(fixed: Any, carried: Any) -> Any:
        operand = _Operand(fixed, carried, jnp.ones(len(jax.tree.leaves(carried)[0]), bool))
        # Of a single copy, XLA would make a reshape.
        return _reduce_copies(operand, max(times, 2), combine).carried

    return launch


def _choose(condition: Scalar, if_true: Any, if_false: Any) -> Any:
    return jax.tree.map(lambda yes, no: lax.select(condition, yes, no), if_true, if_false)


KERNEL = Reduction("xla")
