"""The hardware that a command asks for, the devices that are found, and why a GPU goes unused."""

import logging
import os
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Literal, NamedTuple

from sweep.environment import Device, Kernel, gpu_plugins
from sweep.errors import InputError, SweepError

Platform = Literal["cpu", "gpu"]

NVIDIA_DRIVER = (Path("/dev/nvidiactl"), Path("/dev/dxg"))  # the second under WSL
CUDA_HINT = "install sweep with its extra `cuda`, or `cuda12` for an older card or driver"


@dataclass(frozen=True)
class Hardware:
    """The options --device, --kernel and --scheduler."""

    device: Device = "auto"
    kernel: Kernel = "auto"
    scheduler: str | None = None  # the address of a Dask scheduler


class Capacity(NamedTuple):
    """How much one machine computes at a time."""

    platform: Platform
    processors: int  # cores or GPUs
    threads: int  # jobs at once

    def limited_to(self, threads: int) -> "Capacity":
        return Capacity(self.platform, min(self.processors, threads), min(self.threads, threads))


def find_devices(hardware: Hardware, warn: Callable[[str], None]) -> list[Any]:
    """The JAX devices to use, or [None] for the CPU if the slow import of JAX can be avoided."""
    if "jax" not in sys.modules and hardware.device != "gpu" and _surely_cpu_only():
        return [None]
    jax, failure = _jax(), _start_jax()
    if hardware.device != "cpu" and jax.default_backend() == "gpu":
        return jax.local_devices()
    if hardware.device == "gpu":
        why = _why_no_gpu(failure) or f"For an NVIDIA card, {CUDA_HINT}."
        raise InputError(f"JAX finds no GPU here. {why} --device cpu needs none.")
    has_accelerator = jax.default_backend() != "cpu" or any(map(Path.exists, NVIDIA_DRIVER))
    if hardware.device == "auto" and has_accelerator and not _pinned_to_cpu():
        warn(f"Using the CPU. {_why_no_gpu(failure) or f'To use the card, {CUDA_HINT}.'}")
    try:
        return jax.local_devices(backend="cpu")
    except RuntimeError as error:
        raise _no_platform_error() from error


def jax_device(device: Any) -> Any:
    return device or _jax().local_devices(backend="cpu")[0]


def platform_of(device: Any) -> Platform:
    return "cpu" if device is None or device.platform == "cpu" else "gpu"


def import_uninterrupted(module: str) -> Any:
    """Import on another thread, since Ctrl-C inside JAX's compiled modules aborts the process."""
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(import_module, module).result()


def _jax() -> Any:
    return import_uninterrupted("jax")


def _surely_cpu_only() -> bool:
    if platforms := os.environ.get("JAX_PLATFORMS"):
        return platforms == "cpu"
    has_plugin = any(map(find_spec, ("jax_plugins", "libtpu")))
    return not (has_plugin or any(map(Path.exists, NVIDIA_DRIVER)))


def _pinned_to_cpu() -> bool:
    return (_jax().config.values["jax_platforms"] or "").startswith("cpu")


def _why_no_gpu(failure: str | None) -> str | None:
    """A sentence on why JAX offers no GPU, or None if only its plugin is missing."""
    if (backend := _jax().default_backend()) != "cpu":
        return f"sweep runs on CPUs and GPUs, and not on JAX's {backend} back end."
    if _pinned_to_cpu():
        return "JAX_PLATFORMS puts the CPU first."
    if plugins := " and ".join(gpu_plugins()):
        cause = f"didn't start: {failure.rstrip('.')}" if failure else "finds no card"
        return f"{plugins} is installed, but {cause}. docs/speed.md lists what it needs."
    return None


def _no_platform_error(failure: str | None = None) -> SweepError:
    asked = _jax().config.values["jax_platforms"]
    message = f"JAX_PLATFORMS={asked} names no platform that can be used. Unset it."
    return SweepError(f"{message} JAX says: {failure}" if failure else message)


@cache
def _start_jax() -> str | None:
    """Start JAX's back ends. If one fails, return the first line of its error."""
    logged: list[BaseException | None] = []
    raised: list[BaseException] = []

    def intercept(record: logging.LogRecord) -> bool:
        """Record a plugin's error, and silence JAX's traceback and advice about it."""
        if record.exc_info:
            logged.append(record.exc_info[1])
        return record.levelno < logging.WARNING

    logger = logging.getLogger("jax._src.xla_bridge")
    logger.addFilter(intercept)
    try:
        for _ in range(2):  # a second try finds the back ends that started before a faulty one
            try:
                _jax().devices()
                break
            except (RuntimeError, AssertionError) as error:
                raised.append(error)
    finally:
        logger.removeFilter(intercept)
    lines = (str(error).strip().partition("\n")[0] for error in (*logged, *raised))
    failure = next((line.partition(" (you may need")[0] for line in lines if line), None)
    if len(raised) == 2:
        raise _no_platform_error(failure)
    return failure
