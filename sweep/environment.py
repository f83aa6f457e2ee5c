"""The choices of device and kernel, and the environment variables that JAX reads as it starts.

The command line and a cluster's workers set these variables. The Python API never does.
"""

import os
import sys
import warnings
from importlib.metadata import distributions
from typing import Literal

Device = Literal["auto", "cpu", "gpu"]
Kernel = Literal["auto", "fused", "xla", "loop"]  # modules of engine/kernels, fastest first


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
