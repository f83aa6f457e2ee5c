"""A long function of scalars as one JAX primitive, which a CPU runs in `interpreter.py`.

JAX's own derivative of the interpreter would store every register after every instruction. So
the primitive's derivative and its transpose are new calls of itself, with the derived functions.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import accumulate
from typing import Any

import jax
import jax.numpy as jnp
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir

from sweep.engine.differentiable.interpreter import fits_register, interpret
from sweep.errors import InputError
from sweep.models.backend import Scalar

# Takes a list of scalars for each operand of the primitive, and gives one for each result.
Function = Callable[..., Sequence[list[Scalar]]]


@partial(jax.tree_util.register_dataclass, data_fields=["vector"], meta_fields=["treedef", "types"])
@dataclass(frozen=True)
class Packed:
    """A pytree of single numbers as one vector of floats, which is far cheaper to pass around."""

    vector: Any
    treedef: Any
    types: tuple[Any, ...]

    @classmethod
    def of(cls, tree: Any) -> "Packed":
        leaves, treedef = jax.tree.flatten(tree)
        vector = jnp.stack(_floats(leaves)) if leaves else jnp.zeros(0)
        return cls(vector, treedef, _types(leaves))

    def unpack(self, scalars: Any) -> Any:
        """The pytree, from the scalars of `vector` or from arrays of them."""
        leaves = (each.astype(kind) for each, kind in zip(scalars, self.types, strict=True))
        return jax.tree.unflatten(self.treedef, leaves)


def scalar_call(
    function: Callable[..., tuple[Any, ...]],
    *arguments: Packed,
    nudged: Callable[..., tuple[Any, ...]] = lambda *trees: trees,
) -> list[Packed]:
    """`function` of the arguments' pytrees. Its derivatives are taken at `nudged` of them."""
    layouts: list[tuple[Any, tuple[Any, ...]]] = []

    def unpacked(groups: Sequence[list[Scalar]]) -> list[Any]:
        return [each.unpack(group) for each, group in zip(arguments, groups, strict=True)]

    def flat(*groups: list[Scalar]) -> list[list[Scalar]]:
        results = list(map(jax.tree.flatten, function(*unpacked(groups))))
        layouts[:] = [(treedef, _types(leaves)) for leaves, treedef in results]
        return [_floats(leaves) for leaves, _ in results]

    examples = [[jnp.zeros(())] * len(each.types) for each in arguments]
    whole, closed = _closure_converted(flat, examples)

    def nearby(*groups: list[Scalar]) -> tuple[list[Scalar], ...]:
        return *(_floats(jax.tree.leaves(it)) for it in nudged(*unpacked(groups[:-1]))), groups[-1]

    sizes = [len(kinds) for _, kinds in layouts]
    vectors = _bind(whole, [*(each.vector for each in arguments), closed], sizes, nearby)
    return [Packed(vector, *layout) for vector, layout in zip(vectors, layouts, strict=True)]


def _closure_converted(function: Function, examples: Any) -> tuple[Function, Any]:
    """Make the traced arrays that a user's function closes over its last operand, and give that.

    `jax.closure_convert` would leave the integers behind.
    """
    traced, shapes = jax.make_jaxpr(function, return_shape=True)(*examples)
    jaxpr, treedef = traced.jaxpr, jax.tree.structure(shapes)
    closure = [it for it in traced.consts if isinstance(it, jax.core.Tracer)]
    known = [None if isinstance(it, jax.core.Tracer) else it for it in traced.consts]
    if others := [it.dtype for it in closure if not fits_register(it.dtype)]:
        raise InputError(
            f"The function closes over a traced {others[0]}. It can only close over traced floats, "
            "signed integers and booleans, so compute those outside it."
        )

    def converted(*groups: list[Scalar]) -> Any:
        rest = iter(groups[-1])

        def rebuilt(aval: Any) -> Any:
            return jnp.array([next(rest) for _ in range(aval.size)], aval.dtype).reshape(aval.shape)

        pairs = zip(known, jaxpr.constvars, strict=True)
        constants = [rebuilt(name.aval) if it is None else it for it, name in pairs]
        found = jax.core.eval_jaxpr(jaxpr, constants, *jax.tree.leaves(groups[:-1]))
        return jax.tree.unflatten(treedef, found)

    return converted, jnp.concatenate([jnp.zeros(0), *(it.astype(float).ravel() for it in closure)])


def _floats(leaves: list[Scalar]) -> list[Scalar]:
    return [jnp.asarray(leaf).astype(float).reshape(()) for leaf in leaves]


def _types(leaves: list[Scalar]) -> tuple[Any, ...]:
    kinds = map(jnp.result_type, leaves)
    return tuple(float if jnp.issubdtype(it, jnp.floating) else it for it in kinds)


# Its operands and results have the scalars along their last axis, and the same axes before it.
_call = Primitive("scalar_call")
_call.multiple_results = True


def _bind(
    function: Function,
    operands: Sequence[Any],
    sizes: Sequence[int],
    nearby: Function = lambda *groups: groups,
) -> list[Any]:
    return _call.bind(*operands, function=function, sizes=tuple(sizes), nearby=nearby)


@_call.def_abstract_eval
def _result_types(first: Any, *_: Any, sizes: tuple[int, ...], **__: Any) -> list[Any]:
    return [jax.core.ShapedArray((*first.shape[:-1], size), first.dtype) for size in sizes]


def _interpreted(*operands: Any, function: Function, sizes: Sequence[int], **_: Any) -> list[Any]:
    batch = operands[0].shape[:-1]
    groups = [[jax.ShapeDtypeStruct((), each.dtype)] * each.shape[-1] for each in operands]
    inputs = jnp.concatenate(operands, axis=-1)
    inputs = inputs.reshape(math.prod(batch), inputs.shape[-1]).T
    results = interpret(jax.make_jaxpr(function)(*groups), inputs).T.reshape(*batch, sum(sizes))
    return jnp.split(results, list(accumulate(sizes[:-1])), axis=-1)


def _inlined(*operands: Any, function: Function, **_: Any) -> list[Any]:
    """For a GPU, where the interpreter would launch kernels for every instruction."""

    def on_vectors(*vectors: Any) -> list[Any]:
        return [Packed.of(group).vector for group in function(*map(list, vectors))]

    for _axis in operands[0].shape[:-1]:
        on_vectors = jax.vmap(on_vectors)
    return on_vectors(*operands)


def _jvp(
    primals: Any, tangents: Any, *, function: Function, sizes: Any, nearby: Function
) -> tuple[Any, Any]:
    moving = [n for n, each in enumerate(tangents) if not isinstance(each, ad.Zero)]

    def linear(*groups: list[Scalar]) -> Any:
        at = dict(enumerate(nearby(*groups[:count])))
        varied = _of_some(function, at, moving)
        return jax.jvp(varied, [at[n] for n in moving], list(groups[count:]))[1]

    count, slopes = len(primals), [tangents[n] for n in moving]
    return _bind(function, primals, sizes, nearby), _bind(linear, [*primals, *slopes], sizes)


def _transpose(cotangents: Any, *operands: Any, function: Function, **_: Any) -> list[Any]:
    linear = [n for n, each in enumerate(operands) if ad.is_undefined_primal(each)]
    known = [n for n in range(len(operands)) if n not in linear]
    sizes = [operands[n].aval.shape[-1] for n in linear]

    def transposed(*groups: list[Scalar]) -> Any:
        at = dict(zip(known, groups, strict=False))
        examples = ([jnp.zeros(())] * size for size in sizes)
        transpose = jax.linear_transpose(_of_some(function, at, linear), *examples)
        return transpose(list(groups[len(known) :]))

    given = [*(operands[n] for n in known), *map(ad.instantiate_zeros, cotangents)]
    found = dict(zip(linear, _bind(transposed, given, sizes), strict=True))
    return [found.get(n) for n in range(len(operands))]


def _of_some(function: Function, fixed: dict[int, Any], free: list[int]) -> Function:
    """`function` of its operands at the indices `free`. The others are `fixed`, by their index."""

    def partial_function(*groups: list[Scalar]) -> Any:
        every = fixed | dict(zip(free, groups, strict=True))
        return list(function(*(every[n] for n in sorted(every))))

    return partial_function


def _batch(axis: Any, operands: Any, axes: Any, **parameters: Any) -> tuple[Any, Any]:
    if all(each is None for each in axes):
        results = _call.bind(*operands, **parameters)
        return results, [None] * len(results)
    batched = (
        jnp.broadcast_to(each, (axis.size, *each.shape))
        if at is None
        else jnp.moveaxis(each, at, 0)
        for each, at in zip(operands, axes, strict=True)
    )
    results = _call.bind(*batched, **parameters)
    return results, [0] * len(results)


ad.primitive_jvps[_call], ad.primitive_transposes[_call] = _jvp, _transpose
batching.fancy_primitive_batchers[_call] = _batch
_call.def_impl(_inlined)  # under `jax.disable_jit`
mlir.register_lowering(_call, mlir.lower_fun(_inlined))
mlir.register_lowering(_call, mlir.lower_fun(_interpreted), platform="cpu")
