"""What JAX is told before it starts, in a process that is sweep's own.

That is the command line or a cluster's worker. Under the Python API these are the caller's to set.
"""

import os
import sys
import warnings
from importlib.metadata import distributions
from typing import Literal

Device = Literal["auto", "cpu", "gpu"]
Kernel = Literal["auto", "fused", "xla", "loop"]  # from the fastest to the plainest


def cache_compiled_programs() -> None:
    """The cache is trusted code, so it is the user's own."""
    from platformdirs import user_cache_path

    os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", str(user_cache_path("tippe-sweep") / "jax"))
    os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0")
    # A cache that is read-only, full or damaged costs a second of compiling, and nothing else.
    warnings.filterwarnings("ignore", "Error (reading|writing) persistent compilation cache")


def share_the_gpu() -> None:
    """Take memory as it is needed. JAX would take 75% of the card, and starve a second sweep."""
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")


def leave_the_gpu_alone() -> None:
    """JAX would start every plugin, whichever device is then used, and fail with any that does."""
    if "jax" not in sys.modules:
        os.environ["JAX_PLATFORMS"] = "cpu"


def gpu_plugins() -> dict[str, str]:
    """The version of each of JAX's GPU plugins that is installed."""
    names = ("jax-cuda13-plugin", "jax-cuda12-plugin", "jax-rocm7-plugin")
    return {name: each.version for name in names for each in distributions(name=name)}
