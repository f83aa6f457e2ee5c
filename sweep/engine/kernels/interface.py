"""The interface that every kernel implements."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple

from sweep.engine import cache
from sweep.engine.hardware import Platform
from sweep.engine.pytrees import Layout, Packed, without_tables
from sweep.models.model import Dynamics, Instant


class Signature(NamedTuple):
    """The static arguments of a program: all that it is compiled for, except the width."""

    dynamics: Dynamics
    constants: Layout
    state: Layout
    tables: tuple[tuple[int, ...], ...]  # their shapes
    precision: str
    platform: Platform
    device: Any  # JAX's, or None for the CPU if JAX hasn't been imported

    @classmethod
    def of(
        cls, dynamics: Dynamics, prepared: Any, precision: str, platform: Platform, device: Any
    ) -> "Signature":
        """The signature for `prepared`, the constants and state from `dynamics.prepare`."""
        constants, tables = without_tables(prepared[0])
        layouts = Layout.of(constants, precision), Layout.of(prepared[1], precision)
        shapes = tuple(table.shape for table in tables)
        return cls(dynamics, *layouts, shapes, precision, platform, device)


class Samples(NamedTuple):
    values: Any  # a program's are (times, columns, runs), and may still be on the GPU
    columns: tuple[str, ...]


# program(constants, state, times, tables) -> (state, samples) advances a block from the first of
# `times` to the last, and samples it at each time but the first. The times are arguments, so one
# program serves every dt, duration and sample rate.
Program = Callable[[Packed, Packed, Instant, tuple[Any, ...]], tuple[Packed, Samples]]


class CompileError(Exception):
    """This version of a compiler, or this device, rejects a kernel's program."""


class Kernel(ABC):
    """A way to compile `Dynamics.advance` and `observe`, which take one run, for a block."""

    name: str  # of its module, and for --kernel

    @abstractmethod
    def block_widths(self, signature: Signature, runs: int) -> list[int]:
        """The widths of the blocks to pack runs into. Results must be bit-identical at each."""

    @abstractmethod
    def compile(self, signature: Signature, width: int) -> Program:
        """Build the program for blocks of `width` runs."""

    def target(self, platform: Platform, device: Any) -> str | None:
        """The kind of code made for this device, such as "AVX2", or None if there is none."""
        return "XLA"

    def supports(self, signature: Signature) -> bool:
        """Whether the kernel can compile these dynamics. If not, the next slower one is asked."""
        return True

    def compiler_id(self, signature: Signature) -> Hashable:
        """A key for the compiler and processor, or None if every process repeats the self-test."""
        return None

    def load(self, signature: Signature, width: int) -> Program:
        """`compile`, once in each process. Any failure becomes a `CompileError`."""
        try:
            return cache.once((self, signature, width), lambda: self.compile(signature, width))
        except Exception as error:  # compilers and the drivers under them raise all kinds
            raise CompileError(f"it didn't compile ({first_line(error)})") from error


def first_line(error: Exception) -> str:
    return f"{type(error).__name__}: {error}".partition("\n")[0]
