"""What a command asks of the hardware, and what a machine has to offer."""

import logging
import os
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Literal, NamedTuple

from sweep.environment import Device, Kernel, gpu_plugins
from sweep.errors import InputError, SweepError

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


# Finding this machine's devices, and saying in a sentence why a card goes unused.

NVIDIA_DRIVER = (Path("/dev/nvidiactl"), Path("/dev/dxg"))  # the second under WSL
CUDA_HINT = "install sweep with its extra `cuda`, or `cuda12` for an older card or driver"


def find_devices(hardware: Hardware, warn: Callable[[str], None]) -> list[Any]:
    """JAX's, or None for the CPU where that is sure to be all: JAX takes long to import."""
    if "jax" not in sys.modules and hardware.device != "gpu" and _is_plain():
        return [None]
    jax, fault = _jax(), _start_jax()
    if hardware.device != "cpu" and jax.default_backend() == "gpu":
        return jax.local_devices()
    if hardware.device == "gpu":
        why = _why_no_gpu(fault) or f"For an NVIDIA card, {CUDA_HINT}."
        raise InputError(f"JAX finds no GPU here. {why} --device cpu needs none.")
    if hardware.device == "auto" and not _pinned_to_cpu() and _has_accelerator():
        warn(f"Using the CPU. {_why_no_gpu(fault) or f'To use the card, {CUDA_HINT}.'}")
    try:
        return jax.local_devices(backend="cpu")
    except RuntimeError as error:
        raise SweepError(_platforms_fault()) from error


def jax_device(device: Any) -> Any:
    return device or _jax().local_devices(backend="cpu")[0]


def cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def _jax() -> Any:
    return import_uninterrupted("jax")


def _is_plain() -> bool:
    """Whether JAX would have nothing to offer but the CPU, and nothing to warn of."""
    if platforms := os.environ.get("JAX_PLATFORMS"):
        return platforms == "cpu"
    plugins = any(map(find_spec, ("jax_plugins", "libtpu")))
    return not (plugins or any(path.exists() for path in NVIDIA_DRIVER))


def _pinned_to_cpu() -> bool:
    return (_jax().config.values["jax_platforms"] or "").startswith("cpu")


def _has_accelerator() -> bool:
    return _jax().default_backend() != "cpu" or any(path.exists() for path in NVIDIA_DRIVER)


def _why_no_gpu(fault: str | None) -> str | None:
    """None if all that is lacking is a plugin."""
    if (backend := _jax().default_backend()) != "cpu":
        return f"sweep runs on CPUs and GPUs, and not on JAX's {backend} back end."
    if _pinned_to_cpu():
        return "JAX_PLATFORMS puts the CPU first."
    if plugins := " and ".join(gpu_plugins()):
        cause = f"didn't start: {fault.rstrip('.')}" if fault else "finds no card"
        return f"{plugins} is installed, but {cause}. docs/speed.md lists what it needs."
    return None


def _platforms_fault() -> str:
    asked = _jax().config.values["jax_platforms"]
    return f"JAX_PLATFORMS={asked} names no platform that can be used. Unset it."


@cache
def _start_jax() -> str | None:
    """Start JAX's back ends, and give the first line of what any of them failed with."""
    failures: list[BaseException | None] = []
    with _held_back("jax._src.xla_bridge") as records:
        # Those that started before a faulty one, as the CPU's does, are there at a second try.
        for _ in range(2):
            try:
                _jax().devices()
                break
            except (RuntimeError, AssertionError) as error:
                failures.append(error)
    logged = [record.exc_info[1] for record in records if record.exc_info]
    fault = next(filter(None, map(_first_line, [*logged, *failures])), None)
    if len(failures) == 2:
        raise SweepError(_platforms_fault() + f" JAX says: {fault}" * bool(fault))
    return fault


@contextmanager
def _held_back(logger: str) -> Iterator[list[logging.LogRecord]]:
    """JAX logs a page of traceback for a plugin that fails, and advice that doesn't fit sweep."""
    records: list[logging.LogRecord] = []

    def hold(record: logging.LogRecord) -> bool:
        records.append(record)
        return record.levelno < logging.WARNING

    logging.getLogger(logger).addFilter(hold)
    try:
        yield records
    finally:
        logging.getLogger(logger).removeFilter(hold)


def _first_line(error: BaseException | None) -> str:
    return str(error).strip().partition("\n")[0].partition(" (you may need")[0]
