"""The fused GPU kernel: the whole time loop of a tile of runs, in registers.

XLA launches kernels from the host at every step, which leaves a card idle between them. Here each
thread loads one run, takes all the steps to the next stop and stores it. The physics is the model's
own `advance`, which is elementwise and so works on a tile as it does on one run.
"""

from typing import Any

import jax
import jax.numpy as jnp
from jax.experimental import pallas

from sweep.engine.backend import JAX
from sweep.models.model import Dynamics, Instant

TILE = 128  # runs, one for each thread of four warps


def advance_fused(
    dynamics: Dynamics, interpret: bool, constants: Any, state: Any, begin: Instant, end: Instant
) -> Any:
    """`dynamics.advance` for a whole block. `interpret` runs it with no GPU, as plain JAX."""
    inputs, structure = jax.tree.flatten((constants, state))
    outputs, state_structure = jax.tree.flatten(state)

    def kernel(steps: Any, *tiles: Any) -> None:
        constants, state = jax.tree.unflatten(structure, [t[...] for t in tiles[: len(inputs)]])
        first, stop = (Instant(steps[index], None, None) for index in range(2))
        state = dynamics.advance(JAX, constants, state, first, stop)
        for tile, leaf in zip(tiles[len(inputs) :], jax.tree.leaves(state), strict=True):
            tile[...] = leaf

    options = None
    if not interpret:
        from jax.experimental.pallas import triton

        # The default back end differs between JAX versions. Mosaic GPU needs Hopper or newer.
        options = triton.CompilerParams(num_warps=TILE // 32, num_stages=1)
    tiled = pallas.BlockSpec((TILE,), lambda index: (index,))
    advanced = pallas.pallas_call(
        kernel,
        out_shape=[jax.ShapeDtypeStruct(leaf.shape, leaf.dtype) for leaf in outputs],
        grid=(len(inputs[0]) // TILE,),
        in_specs=[pallas.BlockSpec((2,), lambda index: (0,)), *[tiled] * len(inputs)],
        out_specs=[tiled] * len(outputs),
        compiler_params=options,
        interpret=interpret,
        name="advance",
    )(jnp.stack([begin.step, end.step]), *inputs)
    return jax.tree.unflatten(state_structure, advanced)
