"""One run's program as a graph in static single assignment form, with structured control flow.

Common subexpressions are shared and loop invariants are hoisted as the nodes are added, so that
LLVM has only to select instructions. It is given no freedom to round otherwise.
"""

from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np


class TooLongError(Exception):
    """A graph has outgrown its room."""


class Buffer(NamedTuple):
    """An argument of the kernel: a flat array in memory."""

    name: str
    dtype: str


@dataclass(eq=False, slots=True)
class Node:
    op: str
    dtype: str
    args: tuple["Node", ...] = ()
    detail: Any = None  # a number, a buffer, a `Loop`, a branch's `Scope`, or the node that it ends
    varying: bool = False  # it differs from run to run, and so is a vector on a CPU
    depth: int = 0  # the number of loops around it


@dataclass(eq=False)
class Scope:
    """Nodes that are computed together, in order."""

    depth: int
    nodes: list[Node] = field(default_factory=list)
    known: dict[Hashable, Node] = field(default_factory=dict)


@dataclass(eq=False)
class Loop:
    """`while going: carried = following`. `head` computes `going`, and `body` the rest."""

    head: Scope
    body: Scope
    carried: list[Node]
    going: Node
    following: list[Node]


class Graph:
    def __init__(self, room: float) -> None:
        self.root = Scope(depth=0)
        self._open, self._room = [self.root], room  # for further nodes

    def constant(self, value: Any, dtype: str) -> Node:
        number = np.dtype(dtype).type(value).item()
        node = Node("constant", dtype, detail=number)
        return self.root.known.setdefault((repr(number), dtype), node)  # since 0.0 == -0.0

    def add(self, op: str, dtype: str, *args: Node, detail: Hashable = None) -> Node:
        """A node with no side effect. It goes outside every loop that it doesn't depend on."""
        key = op, dtype, args, detail
        for scope in self._open:
            if key in scope.known:
                return scope.known[key]
        self._room -= 1
        if self._room < 0:
            raise TooLongError
        depth = max((arg.depth for arg in args), default=0)
        varying = op in ("load_each", "splat") or (op != "any" and any(it.varying for it in args))
        scope = next(each for each in reversed(self._open) if each.depth <= depth)
        scope.known[key] = node = Node(op, dtype, args, detail, varying, depth)
        scope.nodes.append(node)
        return node

    def splat(self, node: Node) -> Node:
        """The same value for each run."""
        return node if node.varying else self.add("splat", node.dtype, node)

    def elementwise(self, op: str, dtype: str, *args: Node) -> Node:
        varying = any(arg.varying for arg in args)
        return self.add(op, dtype, *(map(self.splat, args) if varying else args))

    def store_each(self, buffer: Buffer, offset: Node, value: Node) -> None:
        """Each run's value, at `offset` past that run's own place."""
        self._append(Node("store_each", buffer.dtype, (offset, self.splat(value)), buffer, True))

    def while_loop(
        self,
        going: Callable[[list[Node]], Node],
        step: Callable[[list[Node]], list[Node]],
        initial: Sequence[Node],
    ) -> list[Node]:
        """A run whose condition has failed keeps its values while its neighbours go on."""
        depth = self._open[-1].depth + 1
        carried = [Node("carried", it.dtype, (it,), None, it.varying, depth) for it in initial]
        with self._scope(depth) as head:
            own = going(carried)
            anyone = self._any(own)
            with self._scope(depth) as body:
                following = step(carried)
                for n, old in enumerate(carried if own.varying else ()):
                    if old.varying:
                        following[n] = self.elementwise("select", old.dtype, own, following[n], old)
        loop = self._append(Node("loop", "", (), Loop(head, body, carried, anyone, following)))
        return [self._append(Node("exit", it.dtype, (it,), loop, it.varying)) for it in carried]

    def branch(self, needed: Node, compute: Callable[[], list[tuple[Node, Node]]]) -> list[Node]:
        """Code that is jumped over if no run needs it.

        `compute` gives pairs: a result, and what stands for it after a jump.
        """
        anyone = self._any(needed)
        with self._scope(self._open[-1].depth) as scope:
            pairs = compute()
        branch = self._append(Node("branch", "", (anyone,), scope))
        return [
            own if own is default else self._join(branch, own, default) for own, default in pairs
        ]

    def _join(self, branch: Node, own: Node, default: Node) -> Node:
        return self._append(Node("join", own.dtype, (own, default), branch, varying=True))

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
    """The nodes that lead to a store, each with those that use it. The others are dead code."""
    found: dict[Node, list[Node]] = {}

    def visit(scope: Scope) -> None:
        for node in reversed(scope.nodes):
            if node.op not in ("loop", "store_each") and node not in found:
                continue
            found.setdefault(node, [])
            inputs = [*node.args, node.detail] if node.op == "join" else [*node.args]
            if node.op == "loop":
                loop = node.detail
                inputs = [loop.going, *loop.following, *(it.args[0] for it in loop.carried)]
            for each in inputs:
                found.setdefault(each, []).append(node)
            if node.op == "loop":
                visit(loop.body)
                visit(loop.head)
            elif node.op == "branch":
                visit(node.detail)

    visit(graph.root)
    return found
