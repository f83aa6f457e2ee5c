"""The kernels, behind the interface in `interface.py`. docs/speed.md describes them.

Each is a module here with a `KERNEL`, and its name is in `environment.Kernel`.
"""

from typing import get_args

from sweep import environment
from sweep.engine.hardware import import_uninterrupted
from sweep.engine.kernels.interface import Kernel

NAMES: tuple[str, ...] = get_args(environment.Kernel)[1:]  # from the fastest to the plainest


def kernel_named(name: str) -> Kernel:
    return import_uninterrupted(f"{__name__}.{name}").KERNEL
