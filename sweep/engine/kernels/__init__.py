"""The kernels, which compile a model's step for a block of runs. `interface.Kernel` defines one.

To add a kernel, write a module here with a `KERNEL`, and add its name to `environment.Kernel`.
"""

from typing import get_args

from sweep import environment
from sweep.engine.hardware import import_uninterrupted
from sweep.engine.kernels.interface import Kernel

NAMES: tuple[str, ...] = get_args(environment.Kernel)[1:]  # fastest first, and without "auto"


def kernel_named(name: str) -> Kernel:
    return import_uninterrupted(f"{__name__}.{name}").KERNEL
