"""What a command asks of the hardware, and what a machine has to offer."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from importlib import import_module
from typing import Any, Literal, NamedTuple

from sweep.environment import Device, Kernel

Platform = Literal["cpu", "gpu"]


@dataclass(frozen=True)
class Hardware:
    device: Device = "auto"
    kernel: Kernel = "auto"
    scheduler: str | None = None  # the address of a Dask scheduler


class Capacity(NamedTuple):
    """How much one machine computes at a time."""

    platform: Platform
    processors: int  # cores or cards
    threads: int  # jobs at once

    def limited_to(self, threads: int) -> "Capacity":
        return Capacity(self.platform, min(self.processors, threads), min(self.threads, threads))


def import_uninterrupted(module: str) -> Any:
    """On another thread, since Ctrl-C inside JAX's compiled modules aborts the process."""
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(import_module, module).result()
