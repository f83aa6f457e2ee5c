"""What a solver is given to compute on: one device, and as many of its threads as are its own."""

import threading
from collections.abc import Callable, Hashable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any

import jax
import numpy as np

from sweep.engine.kernels.executables import SKIPPED_PASSES, accepted_options

# On a CPU this pass drops each `optimization_barrier` before it has kept anything from being fused.
KEEP_BARRIERS = "cse_barrier_expander"

_mapping = threading.local()


@dataclass(frozen=True)
class DeviceProcessor:
    device: Any
    precision: str
    is_gpu: bool
    threads: int = 1

    def jit(self, function: Callable[..., Any], *static: Hashable) -> Callable[..., Any]:
        def call(*arguments: Any) -> Any:
            # Inside `map` every core is busy already.
            shared = self.threads > 1 and not getattr(_mapping, "active", False)
            with self._configured():
                return _jitted(function, static, self.device, shared)(*arguments)

        return call

    def map(self, function: Callable[[Any], Any], items: Iterable[Any]) -> list[Any]:
        def finished(item: Any) -> Any:
            _mapping.active = True
            return jax.block_until_ready(function(item))

        if self.threads == 1:
            return list(map(function, items))
        return list(_pool(self.threads).map(finished, items))

    def put(self, tree: Any) -> Any:
        def cast(leaf: Any) -> Any:
            array = np.asarray(leaf)
            return array.astype(self.precision) if array.dtype.kind == "f" else array

        with self._configured():
            return jax.device_put(jax.tree.map(cast, tree), self.device)

    def _configured(self) -> AbstractContextManager[Any]:
        return jax.enable_x64(self.precision == "float64")  # for this thread only


@lru_cache(maxsize=256)
def _jitted(
    function: Callable[..., Any], static: tuple[Hashable, ...], device: Any, shared: bool
) -> Callable[..., Any]:
    options = dict(accepted_options(device))
    if SKIPPED_PASSES in options:
        options[SKIPPED_PASSES] = ",".join(
            [KEEP_BARRIERS] + [options[SKIPPED_PASSES]] * (not shared)
        )
    return jax.jit(partial(function, *static), compiler_options=options)


_pool = lru_cache(ThreadPoolExecutor)
