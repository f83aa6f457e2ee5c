"""Simulate thousands of spinning tops at once.

The names in `__all__` are the whole public API. They load on first use, since the command line
starts here too.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from sweep.errors import InputError, SweepError

if TYPE_CHECKING:
    from sweep.api import (
        Body,
        Check,
        Fit,
        Optimum,
        Results,
        Track,
        body,
        fit,
        optimize,
        run,
        simulator,
        threshold,
        track,
    )

__all__ = [
    "Body",
    "Check",
    "Fit",
    "InputError",
    "Optimum",
    "Results",
    "SweepError",
    "Track",
    "body",
    "fit",
    "optimize",
    "run",
    "simulator",
    "threshold",
    "track",
]

if not TYPE_CHECKING:  # so that a type checker still sees a misspelt name

    def __getattr__(name: str) -> Any:
        if name == "__version__":  # Dask reads it, to compare a cluster's machines
            return import_module("importlib.metadata").version("tippe-sweep")
        if name not in __all__:
            raise AttributeError(f"module 'sweep' has no attribute {name!r}")
        return getattr(import_module("sweep.api"), name)


def __dir__() -> list[str]:
    return __all__
