"""The choices of device and kernel, the machine's limits, and what libraries read as they start.

The command line and a cluster's workers set environment variables. The Python API never does.
"""

import math
import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from importlib.metadata import distributions
from pathlib import Path
from typing import Literal

Device = Literal["auto", "cpu", "gpu"]
Kernel = Literal["auto", "fused", "xla", "loop"]  # modules of engine/kernels, fastest first

OWN_CGROUPS, CGROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


def cores() -> int:
    """The cores that this process may use, given its CPU affinity and its container's quota."""
    import loky

    return loky.cpu_count()


@cache
def memory() -> float:
    """The bytes that this process may use: the machine's, or the least limit of its cgroups."""
    limits = [math.inf]
    with suppress(AttributeError, ValueError, OSError):  # not every platform tells
        limits.append(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))
    for file in _memory_limit_files():
        with suppress(OSError, ValueError):  # no such group, or "max"
            limits.append(int(file.read_text()))
    return min(each for each in limits if each > 0)


def _memory_limit_files() -> Iterator[Path]:
    """Those of its own cgroup and all above it, in v1 and v2. A container sees only the top one."""
    for line in OWN_CGROUPS.read_text().splitlines() if OWN_CGROUPS.exists() else ():
        _, controllers, path = line.split(":", 2)
        group = Path(path.lstrip("/"))
        for each in (group, *group.parents):
            if not controllers:
                yield CGROUPS / each / "memory.max"
            elif "memory" in controllers.split(","):
                yield CGROUPS / controllers / each / "memory.limit_in_bytes"


def limit_thread_pools() -> None:
    """Size the pools of BLAS, Arrow and XLA, which otherwise count the cores of the host."""
    for name in ("OMP_NUM_THREADS", "PJRT_NPROC"):
        os.environ.setdefault(name, str(cores()))


def cache_compiled_programs() -> None:
    """Turn on JAX's compilation cache, in a per-user folder, since its files are executed."""
    from platformdirs import user_cache_path

    os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", str(user_cache_path("tippe-sweep") / "jax"))
    os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0")
    # A cache that is read-only, full or damaged costs a second of compiling, and nothing else.
    warnings.filterwarnings("ignore", "Error (reading|writing) persistent compilation cache")


def disable_gpu_preallocation() -> None:
    """Turn off JAX's preallocation of 75% of the GPU's memory, which starves a second sweep."""
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")


def restrict_jax_to_cpu() -> None:
    """Restrict JAX to the CPU. By default JAX starts every plugin, and fails if one does."""
    if "jax" not in sys.modules:
        os.environ["JAX_PLATFORMS"] = "cpu"


def gpu_plugins() -> dict[str, str]:
    """The version of each of JAX's GPU plugins that is installed."""
    names = ("jax-cuda13-plugin", "jax-cuda12-plugin", "jax-rocm7-plugin")
    return {name: each.version for name in names for each in distributions(name=name)}
