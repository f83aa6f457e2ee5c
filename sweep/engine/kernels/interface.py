"""What a kernel is: a way to compile a model's `advance` and `observe` for a block of runs."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any, NamedTuple

from sweep.engine import cache
from sweep.engine.hardware import Platform
from sweep.engine.packing import Layout, Packed, without_tables
from sweep.models.model import Dynamics, Instant


class Signature(NamedTuple):
    """All that picks a kernel's program, apart from the width of the block."""

    dynamics: Dynamics
    constants: Layout
    state: Layout
    tables: tuple[tuple[int, ...], ...]  # their shapes
    precision: str
    platform: Platform
    device: Any  # JAX's, or None for the CPU if JAX hasn't been started

    @classmethod
    def of(
        cls, dynamics: Dynamics, prepared: Any, precision: str, platform: Platform, device: Any
    ) -> "Signature":
        constants, tables = without_tables(prepared[0])
        layouts = Layout.of(constants, precision), Layout.of(prepared[1], precision)
        shapes = tuple(table.shape for table in tables)
        return cls(dynamics, *layouts, shapes, precision, platform, device)


class Samples(NamedTuple):
    values: Any  # by stop, column and run. A card's stay there until NumPy asks for them
    columns: tuple[str, ...]


# From a block's constants, its state at the first of some stops, those stops and any tables: its
# state at the last stop, and a sample at each but the first.
Program = Callable[[Packed, Packed, Instant, tuple[Any, ...]], tuple[Packed, Samples]]


class RejectedError(Exception):
    """This version of a compiler, or this device, can't take a kernel."""


@dataclass(frozen=True)
class Kernel(ABC):
    name: str

    def target(self, platform: Platform, device: Any) -> str | None:
        """What it would be compiled for, in a word or two, or None if not for this device."""
        return "XLA"

    def suits(self, signature: Signature) -> bool:
        """Whether it has a form for such runs. If not, the next kernel is asked."""
        return True

    def proof(self, signature: Signature) -> Hashable:
        """What a passed trial holds for from then on, or None if it holds only for this process."""
        return None

    @abstractmethod
    def cover(self, signature: Signature, runs: int) -> list[int]:
        """The widths of blocks for this many runs. A run must get the same bits at each."""

    @abstractmethod
    def compile(self, signature: Signature, width: int) -> Program:
        """One program serves every step, duration and sample rate, as the stops are arguments."""

    def load(self, signature: Signature, width: int) -> Program:
        try:
            return cache.once((self, signature, width), lambda: self.compile(signature, width))
        except Exception as error:  # compilers and the drivers under them raise all kinds
            raise RejectedError(f"it didn't compile ({first_line(error)})") from error


def first_line(error: Exception) -> str:
    return f"{type(error).__name__}: {error}".partition("\n")[0]
