"""A bytecode interpreter in XLA for a jaxpr of scalars. Its compile time hardly grows with length.

A step has thousands of scalar operations, and its derivative three times as many. XLA would cut
them into hundreds of fused loops that each recompute what they share, and take minutes to compile
those. Here the operations are data: one small loop reads an instruction, and applies one of some
twenty primitives to the rows of a register file. Each row has a lane for each run of a batch.
"""

from collections import defaultdict
from collections.abc import Hashable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.experimental.xla_metadata import set_xla_metadata
from jax.extend.core import Literal
from jax.interpreters.partial_eval import dce_jaxpr

# Primitives by name. Any other, or one on arrays, is left to XLA, between two runs of the loop.
CALLS = {"jit", "closed_call", "custom_jvp_call", "custom_vjp_call"}
COPIES = {  # when they take and give one number
    *("broadcast_in_dim", "copy", "reduce_sum", "reshape", "slice", "squeeze", "stop_gradient"),
    "transpose",
}
LOOK_UPS = {"dynamic_slice", "gather"}  # in a constant table
ELEMENTWISE = {
    *("add", "add_any", "sub", "mul", "div", "rem", "neg", "abs", "sign", "floor", "min", "max"),
    *("square", "integer_pow", "pow", "sqrt", "rsqrt", "exp", "expm1", "log", "log1p", "tanh"),
    *("sin", "cos", "atan2", "eq", "ne", "lt", "le", "gt", "ge", "and", "or", "not"),
    *("select_n", "convert_element_type"),
}
MAX_OPERANDS = 3


def fits_register(dtype: Any) -> bool:
    """Whether a float can stand for it. Complex numbers and random bits would be cut short."""
    return any(jnp.issubdtype(dtype, it) for it in (jnp.floating, jnp.signedinteger, jnp.bool))


def _is_scalar(array: Any) -> bool:
    return array.size == 1 and fits_register(array.dtype)


@dataclass(eq=False)
class Value:
    """A variable of the jaxpr, once its calls are inlined."""

    phase: int = 0  # the loop runs in the even phases, and XLA's own operations in the odd ones
    is_scalar: bool = True  # it is then kept in a register, as a float
    constant: Any = None

    @property
    def is_table(self) -> bool:
        return self.constant is not None and not self.is_scalar


class Operation(NamedTuple):
    equation: Any
    operands: tuple[Value, ...]
    results: list[Value]

    @property
    def kind(self) -> Hashable:
        """What operations that share an opcode have in common."""
        pairs = zip(self.operands, self.equation.invars, strict=True)
        types = (value if value.is_table else variable.aval.dtype for value, variable in pairs)
        return self.equation.primitive, *self.equation.params.items(), *types

    def apply(self, *given: Any) -> list[Any]:
        """The results in one lane, given each operand that is not a table."""
        rest, primitive = iter(given), self.equation.primitive

        def read(value: Value, name: Any) -> Any:
            if value.is_scalar:
                return next(rest).astype(name.aval.dtype).reshape(name.aval.shape)
            return value.constant if value.is_table else next(rest)

        operands = map(read, self.operands, self.equation.invars)
        found = primitive.bind(*operands, **self.equation.params)
        return found if primitive.multiple_results else [found]


class Program:
    """A jaxpr's operations by phase, with its calls inlined and common subexpressions shared."""

    def __init__(self, traced: Any) -> None:
        self._phases: dict[int, list[Operation]] = defaultdict(list)
        self._seen: dict[Hashable, Any] = {}
        every = [True] * len(traced.jaxpr.outvars)
        jaxpr, _ = dce_jaxpr(traced.jaxpr, every, instantiate=True)
        self.arguments = [Value() for _ in jaxpr.invars]
        self.results = self._inline(jaxpr, traced.consts, self.arguments)
        self.phases = dict(sorted(self._phases.items()))

    def _inline(self, jaxpr: Any, constants: Any, arguments: list[Value]) -> list[Value]:
        values = dict(zip(jaxpr.constvars, map(self._constant, constants), strict=True))
        values |= zip(jaxpr.invars, arguments, strict=True)

        def read(names: Any) -> list[Value]:
            return [self._constant(v.val) if isinstance(v, Literal) else values[v] for v in names]

        for equation in jaxpr.eqns:
            if equation.primitive.name in CALLS:
                called = equation.params.get("jaxpr") or equation.params["call_jaxpr"]
                results = self._inline(called.jaxpr, called.consts, read(equation.invars))
            else:
                results = self._add(Operation(equation, tuple(read(equation.invars)), []))
            values |= zip(equation.outvars, results, strict=True)
        return read(jaxpr.outvars)

    def _add(self, operation: Operation) -> list[Value]:
        """Put an operation in the earliest phase that can do it, and give its results."""
        equation, operands, results = operation
        name, are_scalars = (
            equation.primitive.name,
            [_is_scalar(it.aval) for it in equation.outvars],
        )
        if all(are_scalars) and all(it.is_scalar for it in operands):
            is_cast = name == "convert_element_type" and equation.params["new_dtype"].kind == "f"
            if is_cast or name in COPIES:
                return [operands[0]]
            in_loop = name in ELEMENTWISE
        elif all(it.constant is not None for it in operands):
            with jax.ensure_compile_time_eval():
                found = operation.apply(*(it.constant for it in operands if it.is_scalar))
            return list(map(self._constant, found))
        else:
            in_loop = name in LOOK_UPS and all(are_scalars) and operands[0].is_table
            in_loop &= all(it.is_scalar for it in operands[1:])
        in_loop &= len(operands) <= MAX_OPERANDS
        if in_loop and (same := self._seen.setdefault((operation.kind, operands), results)):
            return same
        phase = max((it.phase for it in operands), default=0)
        phase += (phase % 2 == 1) == in_loop
        results += [Value(phase, each) for each in are_scalars]
        self._phases[phase].append(operation)
        return results

    def _constant(self, given: Any) -> Value:
        if jnp.issubdtype(jax.typeof(given).dtype, jax.dtypes.prng_key):  # NumPy has no such type
            return Value(is_scalar=False, constant=given)
        array = np.asarray(given)
        key = array.dtype, array.shape, array.tobytes()
        return self._seen.setdefault(key, Value(is_scalar=_is_scalar(array), constant=array))


def interpret(traced: Any, inputs: Any) -> Any:
    """Evaluate a closed jaxpr. Its arguments and its results are rows, with a column for a lane."""
    program, (_, lanes) = Program(traced), inputs.shape
    address, preset = _allocate(program)
    rest = jnp.repeat(jnp.array(preset, inputs.dtype)[:, None], lanes, axis=1)
    registers = jnp.concatenate([inputs, rest])
    arrays: dict[Value, Any] = {}
    for phase, operations in program.phases.items():
        if phase % 2 == 0:
            registers = _run_loop(operations, address, registers)
            continue
        for each in operations:
            varying = (it for it in each.operands if not it.is_table)
            rows = [registers[address[it]] if it.is_scalar else arrays[it] for it in varying]
            results = jax.vmap(each.apply, axis_size=lanes)(*rows)
            for value, found in zip(each.results, results, strict=True):
                if value.is_scalar:
                    registers = registers.at[address[value]].set(found.astype(inputs.dtype).ravel())
                else:
                    arrays[value] = found
    return registers[np.array([address[it] for it in program.results], np.int32)]


def _allocate(program: Program) -> tuple[dict[Value, int], list[float]]:
    """Linear-scan register allocation: each scalar's address, and what the file starts with.

    The arguments come first in the file, and are left out of the latter.
    """
    operations = [each for phase in program.phases.values() for each in phase]
    last_use = {it: n for n, each in enumerate(operations) for it in each.operands}
    last_use |= dict.fromkeys(program.results, len(operations))
    constants = [it for it in last_use if it.is_scalar and it.constant is not None]
    address = {it: n for n, it in enumerate([*program.arguments, *constants])}
    preset, free = [float(it.constant.item()) for it in constants], list[int]()
    for n, each in enumerate(operations):
        ended = (it for it in dict.fromkeys(each.operands) if last_use[it] == n)
        free += [address[it] for it in ended if it.is_scalar]
        for value in (it for it in each.results if it.is_scalar):
            if not free:
                free.append(len(program.arguments) + len(preset))
                preset.append(0.0)
            address[value] = free.pop()
    return address, preset


def _run_loop(operations: list[Operation], address: dict[Value, int], registers: Any) -> Any:
    opcodes: dict[Hashable, int] = {}
    code, branches = np.zeros((len(operations), 2 + MAX_OPERANDS), np.uint32), list[Any]()
    for instruction, each in zip(code, operations, strict=True):
        opcode = opcodes.setdefault(each.kind, len(opcodes))
        if opcode == len(branches):
            branches.append(partial(_branch, each))
        places = [address[it] for it in (*each.results, *each.operands) if it.is_scalar]
        instruction[: 1 + len(places)] = opcode, *places

    def execute(registers: Any, instruction: Any) -> tuple[Any, None]:
        opcode, target, *sources = instruction
        result = lax.switch(opcode, branches, registers, *sources)
        return lax.dynamic_update_index_in_dim(registers, result, target, 0), None

    # These attributes make the loop one function, with no dispatch for each instruction.
    registers = jax.jit(lambda it: lax.scan(execute, it, tuple(code.T))[0])(registers)
    return set_xla_metadata(registers, xla_cpu_small_call="true", inlineable="false")


def _branch(operation: Operation, registers: Any, *sources: Any) -> Any:
    """It reads its own operands, so that XLA fuses those reads and copies no row."""
    used = sources[: sum(it.is_scalar for it in operation.operands)]
    rows = (lax.dynamic_index_in_dim(registers, it, keepdims=False) for it in used)
    return jax.vmap(operation.apply)(*rows)[0].astype(registers.dtype).ravel()
