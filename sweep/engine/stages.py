"""A long step as a sequence of kernels, with ordinary JAX between them.

XLA inlines a reducer only up to some thousands of operations. Past that it leaves calls, which
compute what they share over and over, and a step takes a thousand times as long.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import jax
import jax.numpy as jnp

from sweep.engine.backend import JAX
from sweep.engine.reduction import map_lanes


def _launch(function: Callable[..., Any], *arguments: Any) -> Any:
    """For a whole block. Plain numbers, and what is only handed on, stay out of the kernel."""
    leaves, structure = jax.tree.flatten(arguments)
    lanes = {id(leaf): leaf for leaf in leaves if isinstance(leaf, jax.Array) and leaf.ndim < 2}
    traced: list[Any] = []

    def one_lane(values: list[Any]) -> list[Any]:
        inner = dict(zip(lanes, values, strict=True))
        own = jax.tree.unflatten(structure, [inner.get(id(leaf), leaf) for leaf in leaves])
        results, result_structure = jax.tree.flatten(function(JAX, *own))
        outer = {id(value): lanes[key] for key, value in inner.items()}
        new = {id(it): it for it in results if isinstance(it, jax.Array) and id(it) not in outer}
        traced[:] = results, result_structure, outer, new
        return list(new.values())

    computed = map_lanes(one_lane, jnp.broadcast_arrays(*lanes.values()))
    results, result_structure, outer, new = traced
    outer |= dict(zip(new, computed, strict=True))
    return jax.tree.unflatten(result_structure, [outer.get(id(leaf), leaf) for leaf in results])


STAGED = replace(JAX, launch=_launch)
