"""Simulates the runs of any model on CPU cores, GPUs or a Dask cluster. It knows no physics.

An `Engine` cuts batches of runs into jobs, and a `Machine` gives each job a device and a kernel. A
job's runs are packed into blocks, which the kernel steps with one run in each lane. JAX and LLVM
are imported only when a job needs them.
"""

from collections.abc import Callable
from contextlib import closing
from importlib.util import find_spec

from sweep.engine.engine import Engine, LocalEngine
from sweep.engine.hardware import Hardware
from sweep.engine.jobs import SaveAt, group_by_key
from sweep.errors import InputError

__all__ = ["Engine", "Hardware", "LocalEngine", "SaveAt", "group_by_key", "open_engine"]


def open_engine(
    hardware: Hardware | None = None, warn: Callable[[str], None] = lambda message: None
) -> "closing[Engine]":
    """The engine for this hardware, to be used in a `with`."""
    if hardware is None or hardware.scheduler is None:
        return closing(LocalEngine(hardware or Hardware(), warn))
    if find_spec("distributed") is None:
        raise InputError("--scheduler needs Dask: install sweep with its extra `cluster`.")
    from sweep.engine.cluster import ClusterEngine

    return closing(ClusterEngine(hardware, warn))
