"""Simulates the runs of any model on CPU cores, GPUs or a Dask cluster. It knows no physics.

An `Engine` cuts *batches* (runs that share a compiled program and a step) into *jobs*, and a
`Machine` gives each job a device and a *kernel*, which is a way to compile the model's step. A
job's runs are packed into *blocks*, with one run in each *lane*: a SIMD lane, or a GPU thread. Each
call of the kernel advances one block by a *chunk* of time. JAX and LLVM are imported on demand.
"""

import warnings
from collections.abc import Callable
from contextlib import closing
from importlib.util import find_spec

from sweep.engine.engine import Engine, LocalEngine
from sweep.engine.hardware import Hardware
from sweep.engine.jobs import SaveAt, group_by_key
from sweep.errors import InputError

__all__ = ["Engine", "Hardware", "LocalEngine", "SaveAt", "group_by_key", "open_engine"]


def open_engine(
    hardware: Hardware | None = None, warn: Callable[[str], None] = warnings.warn
) -> "closing[Engine]":
    """The engine for this hardware, to be used in a `with`."""
    if hardware is None or hardware.scheduler is None:
        return closing(LocalEngine(hardware or Hardware(), warn))
    if find_spec("distributed") is None:
        raise InputError("--scheduler needs Dask: install sweep with its extra `cluster`.")
    from sweep.engine.cluster import ClusterEngine

    return closing(ClusterEngine(hardware, warn))
