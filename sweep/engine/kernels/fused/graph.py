"""One run's program as a graph in static single assignment (SSA) form, with structured loops.

Common subexpression elimination and loop-invariant code motion happen as the nodes are added. So
LLVM's optimizer is not run, and can't change the rounding.
"""

from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np


class GraphTooLargeError(Exception):
    """A graph would have more nodes than its limit."""


class Buffer(NamedTuple):
    """An argument of the kernel: a flat array in memory."""

    name: str
    dtype: str


@dataclass(eq=False, slots=True)
class Node:
    """One operation and its result.

    Besides arithmetic and memory access, `op` may be "carried" (a loop's variable, a phi node),
    "exit" (its value after the loop), "join" (the phi node after a branch), "splat" or "any".
    """

    op: str
    dtype: str
    args: tuple["Node", ...] = ()
    detail: Any = None  # a constant's value, a buffer, a `Loop`, a `Scope`, or a join's branch
    varying: bool = False  # whether it differs between runs, and so is a vector on a CPU
    depth: int = 0  # the number of loops around it


@dataclass(eq=False)
class Scope:
    """The nodes of the function, a loop or a branch, in the order of execution."""

    depth: int
    nodes: list[Node] = field(default_factory=list)
    by_key: dict[Hashable, Node] = field(default_factory=dict)  # to find common subexpressions


@dataclass(eq=False)
class Loop:
    """`while cond: carried = updated`. `head` computes `cond`, and `body` the rest."""

    head: Scope
    body: Scope
    carried: list[Node]
    cond: Node
    updated: list[Node]


class Graph:
    def __init__(self, max_nodes: float) -> None:
        self.root = Scope(depth=0)
        self._open, self._nodes_left = [self.root], max_nodes  # the open scopes, outermost first

    def constant(self, value: Any, dtype: str) -> Node:
        number = np.dtype(dtype).type(value).item()
        node = Node("constant", dtype, detail=number)
        return self.root.by_key.setdefault((repr(number), dtype), node)  # repr tells -0.0 from 0.0

    def add(self, op: str, dtype: str, *args: Node, detail: Hashable = None) -> Node:
        """Find or add a node with no side effect, outside every loop that it doesn't depend on."""
        key = op, dtype, args, detail
        for scope in self._open:
            if key in scope.by_key:
                return scope.by_key[key]
        self._nodes_left -= 1
        if self._nodes_left < 0:
            raise GraphTooLargeError
        depth = max((arg.depth for arg in args), default=0)
        varying = op in ("load_lanes", "splat") or (op != "any" and any(it.varying for it in args))
        scope = next(each for each in reversed(self._open) if each.depth <= depth)
        scope.by_key[key] = node = Node(op, dtype, args, detail, varying, depth)
        scope.nodes.append(node)
        return node

    def splat(self, node: Node) -> Node:
        """Broadcast a uniform value to every lane."""
        return node if node.varying else self.add("splat", node.dtype, node)

    def elementwise(self, op: str, dtype: str, *args: Node) -> Node:
        varying = any(arg.varying for arg in args)
        return self.add(op, dtype, *(map(self.splat, args) if varying else args))

    def store_lanes(self, buffer: Buffer, offset: Node, value: Node) -> None:
        """Store each run's value at `buffer[offset + run]`."""
        self._append(Node("store_lanes", buffer.dtype, (offset, self.splat(value)), buffer, True))

    def while_loop(
        self,
        cond: Callable[[list[Node]], Node],
        step: Callable[[list[Node]], list[Node]],
        initial: Sequence[Node],
    ) -> list[Node]:
        """Loop while `cond` holds in any lane. The other lanes keep their values."""
        depth = self._open[-1].depth + 1
        carried = [Node("carried", it.dtype, (it,), None, it.varying, depth) for it in initial]
        with self._scope(depth) as head:
            active = cond(carried)
            any_lane = self._any(active)
            with self._scope(depth) as body:
                updated = step(carried)
                for n, old in enumerate(carried if active.varying else ()):
                    if old.varying:
                        updated[n] = self.elementwise("select", old.dtype, active, updated[n], old)
        self._append(Node("loop", "", (), Loop(head, body, carried, any_lane, updated)))
        return [self._append(Node("exit", it.dtype, (it,), None, it.varying)) for it in carried]

    def branch(self, needed: Node, compute: Callable[[], list[tuple[Node, Node]]]) -> list[Node]:
        """Skip `compute`, which returns pairs of (result, default), unless a lane needs it."""
        any_lane = self._any(needed)
        with self._scope(self._open[-1].depth) as scope:
            pairs = compute()
        branch = self._append(Node("branch", "", (any_lane,), scope))
        return [
            new if new is old else self._append(Node("join", new.dtype, (new, old), branch, True))
            for new, old in pairs
        ]

    def _any(self, flag: Node) -> Node:
        return self.add("any", "bool", flag) if flag.varying else flag

    def _append(self, node: Node) -> Node:
        node.depth = self._open[-1].depth
        self._open[-1].nodes.append(node)
        return node

    @contextmanager
    def _scope(self, depth: int) -> Iterator[Scope]:
        self._open.append(Scope(depth))
        yield self._open[-1]
        self._open.pop()


def users(graph: Graph) -> dict[Node, list[Node]]:
    """Dead code elimination: the nodes that lead to a store, each with the nodes that use it."""
    found: dict[Node, list[Node]] = {}

    def visit(scope: Scope) -> None:
        for node in reversed(scope.nodes):
            if node.op not in ("loop", "store_lanes") and node not in found:
                continue
            found.setdefault(node, [])
            inputs = [*node.args, node.detail] if node.op == "join" else [*node.args]
            if node.op == "loop":
                loop = node.detail
                inputs = [loop.cond, *loop.updated, *(it.args[0] for it in loop.carried)]
            for each in inputs:
                found.setdefault(each, []).append(node)
            if node.op == "loop":
                visit(loop.body)
                visit(loop.head)
            elif node.op == "branch":
                visit(node.detail)

    visit(graph.root)
    return found
