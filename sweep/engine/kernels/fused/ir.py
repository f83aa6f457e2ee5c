"""Prints a graph as LLVM IR, for a SIMD vector of runs on a CPU or for one run on a GPU.

Every operation follows IEEE 754, and the fused multiply-adds are chosen here and not by LLVM. So a
run gets the same bits at any vector width.
"""

import struct
from collections.abc import Sequence
from itertools import count
from typing import NamedTuple

from sweep.engine.kernels.fused.graph import Buffer, Graph, Loop, Node, Scope, users

TYPES = {"float32": "float", "float64": "double", "int32": "i32", "bool": "i1"}
TYPES |= {"int64": "i64", "int8": "i8"}
SUFFIXES = TYPES | {"float32": "f32", "float64": "f64"}  # of an intrinsic's name
# LLVM's instruction for each operation: on floats, and on integers or booleans.
INSTRUCTIONS = {
    **{op: (f"f{op}", op) for op in ("add", "sub", "mul", "div", "neg", "and", "or", "xor")},
    **{op: (f"fcmp o{op}", f"icmp s{op}") for op in ("lt", "le", "gt", "ge")},
    "eq": ("fcmp oeq", "icmp eq"),
    "ne": ("fcmp une", "icmp ne"),
}
INTRINSICS = {"sqrt": "sqrt", "abs": "fabs", "floor": "floor"}
CONVERSIONS = {"if": "sitofp", "bf": "uitofp", "fi": "fptosi", "bi": "zext"}  # by dtypes' initials


class Vector(NamedTuple):
    """The SIMD shape of a value that varies between runs. The default is a scalar, for a GPU."""

    lanes: int = 1  # of one register
    registers: int = 1  # for each value: independent instructions, which the CPU overlaps
    mask: str = "bool"  # the dtype of a boolean: an integer, on a CPU with no mask registers

    @property
    def runs(self) -> int:
        return self.lanes * self.registers


class Printer:
    """Prints the body of a function of the buffers and of `%run`, the index of its first run.

    A varying node is printed once for each register of the vector. `n` is the register's index.
    """

    def __init__(self, graph: Graph, vector: Vector) -> None:
        self.lines: list[str] = ["entry:"]
        self.declarations: set[str] = set()
        self._vector, self._users = vector, users(graph)
        self._numbers, self._block = count(), "entry"
        self._names: dict[tuple[Node, int], str] = {}
        self._scope(graph.root)

    def _scope(self, scope: Scope) -> None:
        for node in scope.nodes:
            if node not in self._users or node.op in ("join", "exit"):
                continue
            if node.op == "loop":
                self._loop(node.detail)
            elif node.op == "branch":
                self._branch(node)
            else:
                for n in self._registers(node):
                    self._names[node, n] = self._instruction(node, n)
                    self._prevent_sinking(node, n)

    def _prevent_sinking(self, node: Node, n: int) -> None:
        """LLVM would delay a value that only the next iteration uses, and spill its inputs."""
        is_vector = self._vector.lanes > 1 and node.varying and node.dtype != "bool"
        if is_vector and node.depth and any(it.op == "loop" for it in self._users[node]):
            self.declarations.add("declare void @llvm.fake.use(...)")
            self.lines.append(f"call void (...) @llvm.fake.use({self._typed(node, n)})")

    def _loop(self, loop: Loop) -> None:
        before, (head, body, after) = self._block, (self._fresh("b") for _ in range(3))
        self.lines.append(f"br label %{head}")
        self._begin(head)
        parts = [(node, n) for node in loop.carried for n in self._registers(node)]
        self._names |= {part: f"%{self._fresh()}" for part in parts}
        top = len(self.lines)  # where the phi nodes go, once the body's names are known
        self._scope(loop.head)
        self.lines.append(f"br {self._typed(loop.cond, 0)}, label %{body}, label %{after}")
        self._begin(body)
        self._scope(loop.body)
        updated = dict(zip(loop.carried, loop.updated, strict=True))
        self.lines[top:top] = [
            f"{self._name(node, n)} = phi {self._type(node)} "
            f"[{self._name(node.args[0], n)}, %{before}], "
            f"[{self._name(updated[node], n)}, %{self._block}]"
            for node, n in parts
        ]
        self.lines.append(f"br label %{head}")
        self._begin(after)

    def _branch(self, branch: Node) -> None:
        before, inside, after = self._block, self._fresh("b"), self._fresh("b")
        self.lines.append(f"br {self._typed(branch.args[0], 0)}, label %{inside}, label %{after}")
        self._begin(inside)
        self._scope(branch.detail)
        self.lines.append(f"br label %{after}")
        inside = self._block
        self._begin(after)
        for join in self._users[branch]:
            for n in self._registers(join):
                result, default = (self._name(each, n) for each in join.args)
                text = f"phi {self._type(join)} [{result}, %{inside}], [{default}, %{before}]"
                self._names[join, n] = self._emit(text)

    def _instruction(self, node: Node, n: int) -> str:
        """Print a node, and return the name of its value."""
        op, args, kind = node.op, node.args, self._type(node)
        if op in ("load", "load_lanes", "gather", "store_lanes"):
            return self._memory(node, n)
        if op == "splat":
            return self._splat(node) if n == 0 else self._names[node, 0]
        if op == "any":
            return self._any(args[0])
        if op in INTRINSICS:
            return self._call(INTRINSICS[op], node, [self._typed(args[0], n)])
        if op == "select":
            arms = (self._typed(each, n) for each in args[1:])
            return self._emit(f"select {self._flag(args[0], n)}, {', '.join(arms)}")
        if op == "convert":
            source = self._flag(args[0], n) if args[0].dtype == "bool" else self._typed(args[0], n)
            conversion = CONVERSIONS[args[0].dtype[0] + node.dtype[0]]
            value = self._emit(f"{conversion} {source} to {kind}")
            return self._emit(f"freeze {kind} {value}")  # NaN gives some integer, and not poison
        if op in ("high_bits", "from_high_bits"):
            return self._bitcast(node, n)
        if op in ("add", "sub") and (product := self._fusable_product(node)):
            return self._multiply_add(node, product, n)
        instruction = INSTRUCTIONS[op][args[0].dtype[0] != "f"]
        operands = ", ".join(self._name(each, n) for each in args)
        value = self._emit(f"{instruction} {self._type(args[0])} {operands}")
        return self._as_mask(value, node) if "cmp" in instruction else value

    def _fusable_product(self, node: Node) -> Node | None:
        """A product that only this sum uses. Fusing shared ones would keep more values live."""
        for each in reversed(node.args) if node.dtype[0] == "f" else ():
            if each.op == "mul" and each.depth == node.depth and len(self._users[each]) == 1:
                return each
        return None

    def _multiply_add(self, node: Node, product: Node, n: int) -> str:
        first = product is not node.args[1]
        operands = [self._typed(each, n) for each in (*product.args, node.args[first])]
        if node.op == "sub":
            negated = 2 if first else 0
            operands[negated] = f"{self._type(node)} {self._emit(f'fneg {operands[negated]}')}"
        return self._call("fmuladd", node, operands)

    def _memory(self, node: Node, n: int) -> str:
        buffer, lanes, varying = node.detail, self._vector.lanes, node.op != "load"
        stored = "int8" if buffer.dtype == "bool" else buffer.dtype
        kind, offset = self._type_of(stored, varying), self._typed(node.args[0], n)
        if node.op in ("load_lanes", "store_lanes"):
            first = self._emit(f"add {offset}, %run")
            offset = "i32 " + self._emit(f"add i32 {first}, {n * lanes}")
        address = self._emit(f"getelementptr {TYPES[stored]}, ptr %{buffer.name}, {offset}")
        align = {"int8": 1, "float64": 8}.get(stored, 4)
        if node.op == "store_lanes":
            value = self._name(node.args[1], n)
            if stored == "int8":
                value = self._emit(f"zext {self._flag(node.args[1], n)} to {kind}")
            self.lines.append(f"store {kind} {value}, ptr {address}, align {align}")
            return ""
        if node.op == "gather" and lanes > 1:
            value, scalar = "poison", TYPES[stored]
            for lane in range(lanes):
                pointer = self._emit(f"extractelement <{lanes} x ptr> {address}, i32 {lane}")
                item = self._emit(f"load {scalar}, ptr {pointer}")
                value = self._emit(f"insertelement {kind} {value}, {scalar} {item}, i32 {lane}")
        else:
            value = self._emit(f"load {kind}, ptr {address}, align {align}")
        if stored == "int8":
            return self._as_mask(self._emit(f"icmp ne {kind} {value}, zeroinitializer"), node)
        return value

    def _bitcast(self, node: Node, n: int) -> str:
        """Reinterpret a float's leading 32 bits as an integer, or the reverse."""
        value, kind = self._typed(node.args[0], n), self._type(node)
        if "float64" not in (node.dtype, node.args[0].dtype):
            return self._emit(f"bitcast {value} to {kind}")
        wide, half = self._type_of("int64", node.varying), self._literal(32, "int64", node.varying)
        if node.op == "high_bits":
            shifted = self._emit(f"lshr {wide} {self._emit(f'bitcast {value} to {wide}')}, {half}")
            return self._emit(f"trunc {wide} {shifted} to {kind}")
        shifted = self._emit(f"shl {wide} {self._emit(f'zext {value} to {wide}')}, {half}")
        return self._emit(f"bitcast {wide} {shifted} to {kind}")

    def _splat(self, node: Node) -> str:
        [scalar] = node.args
        if self._vector.lanes == 1:
            return self._name(scalar, 0)
        if scalar.op == "constant":
            return self._literal(scalar.detail, scalar.dtype, varying=True)
        kind = f"<{self._vector.lanes} x {TYPES[node.dtype]}>"
        first = self._emit(f"insertelement {kind} poison, {self._typed(scalar, 0)}, i32 0")
        order = f"{self._type_of('int32', True)} zeroinitializer"
        value = self._emit(f"shufflevector {kind} {first}, {kind} poison, {order}")
        return self._as_mask(value, node) if node.dtype == "bool" else value

    def _any(self, flag: Node) -> str:
        value, lanes = self._name(flag, 0), self._vector.lanes
        for n in range(1, self._vector.registers):
            value = self._emit(f"or {self._typed(flag, n)}, {value}")
        if lanes == 1:
            return value
        bits = self._emit(f"bitcast {self._from_mask(value, flag)} to i{lanes}")
        return self._emit(f"icmp ne i{lanes} {bits}, 0")

    def _flag(self, node: Node, n: int) -> str:
        """A boolean node as a typed value with one bit for each lane."""
        return self._from_mask(self._name(node, n), node)

    def _from_mask(self, value: str, node: Node) -> str:
        if not node.varying or self._vector.mask == "bool":
            return f"{self._type(node)} {value}"
        bits = self._emit(f"icmp slt {self._type(node)} {value}, zeroinitializer")
        return f"<{self._vector.lanes} x i1> {bits}"

    def _as_mask(self, value: str, node: Node) -> str:
        if not node.varying or self._vector.mask == "bool":
            return value
        return self._emit(f"sext <{self._vector.lanes} x i1> {value} to {self._type(node)}")

    def _call(self, intrinsic: str, node: Node, operands: Sequence[str]) -> str:
        kind, lanes = self._type(node), self._vector.lanes if node.varying else 1
        name = f"@llvm.{intrinsic}.{f'v{lanes}' if lanes > 1 else ''}{SUFFIXES[node.dtype]}"
        self.declarations.add(f"declare {kind} {name}({', '.join([kind] * len(operands))})")
        return self._emit(f"call {kind} {name}({', '.join(operands)})")

    def _registers(self, node: Node) -> range:
        return range(self._vector.registers if node.varying else 1)

    def _name(self, node: Node, n: int) -> str:
        if node.op == "constant":
            return self._literal(node.detail, node.dtype, varying=False)
        if node.op == "exit":
            return self._name(node.args[0], n)
        return self._names[node, n if node.varying else 0]

    def _literal(self, value: float, dtype: str, varying: bool) -> str:
        """LLVM reads a float of either size as the bits of a double."""
        text = "0x" + struct.pack(">d", value).hex() if dtype[0] == "f" else str(int(value))
        if not varying or self._vector.lanes == 1:
            return text
        if dtype == "bool":
            dtype, text = self._vector.mask, str(-int(value))
        return f"splat ({TYPES[dtype]} {text})"

    def _type_of(self, dtype: str, varying: bool) -> str:
        if not varying or self._vector.lanes == 1:
            return TYPES[dtype]
        return f"<{self._vector.lanes} x {TYPES[self._vector.mask if dtype == 'bool' else dtype]}>"

    def _type(self, node: Node) -> str:
        return self._type_of(node.dtype, node.varying)

    def _typed(self, node: Node, n: int) -> str:
        return f"{self._type(node)} {self._name(node, n)}"

    def _fresh(self, prefix: str = "v") -> str:
        return f"{prefix}{next(self._numbers)}"

    def _emit(self, text: str) -> str:
        name = f"%{self._fresh()}"
        self.lines.append(f"{name} = {text}")
        return name

    def _begin(self, block: str) -> None:
        self._block = block
        self.lines.append(f"{block}:")


def parameters(buffers: Sequence[Buffer]) -> str:
    return ", ".join(f"ptr noalias %{each.name}" for each in buffers)
