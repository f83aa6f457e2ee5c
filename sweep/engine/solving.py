"""One job of a model that has its own `Solver`: its device, its time loop and its checkpoints."""

import hashlib
import os
import shutil
import tempfile
import threading
from collections.abc import Callable, Hashable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path
from time import perf_counter
from typing import Any
from zipfile import BadZipFile

import jax
import numpy as np
import pyarrow as pa

from sweep.engine.cache import source_digest
from sweep.engine.jax_backend import DISABLED_PASSES, compiler_options
from sweep.engine.jobs import Job, JobResult, OnProgress, summary_table
from sweep.models import load_model
from sweep.models.backend import Columns
from sweep.models.solver import Integration, Launch, Solver

CHECKPOINT_SECONDS = 10.0  # the least wall-clock time between checkpoints
CHECKPOINT_SHARE = 0.02  # the largest fraction of the time that writing them may take
# On a CPU this pass of XLA's drops each `optimization_barrier` before fusion, so it is disabled.
BARRIER_EXPANDER = "cse_barrier_expander"

_pool = lru_cache(ThreadPoolExecutor)
_this_thread = threading.local()


@dataclass(frozen=True)
class DeviceProcessor:
    """The `Processor` that a solver computes on: one JAX device, and the job's threads."""

    device: Any
    precision: str
    is_gpu: bool
    threads: int = 1

    def jit(self, function: Callable[..., Any], *static: Hashable) -> Callable[..., Any]:
        def call(*arguments: Any) -> Any:
            # Inside `map` every core is busy already.
            parallel = self.threads > 1 and not getattr(_this_thread, "in_map", False)
            with jax.enable_x64(self.precision == "float64"):  # for this thread only
                return _jitted(function, static, self.device, parallel)(*arguments)

        return call

    def map(self, function: Callable[[Any], Any], items: Iterable[Any]) -> list[Any]:
        def call(item: Any) -> Any:
            _this_thread.in_map = True
            return jax.block_until_ready(function(item))

        if self.threads == 1:
            return list(map(function, items))
        return list(_pool(self.threads).map(call, items))

    def put(self, tree: Any) -> Any:
        def cast(leaf: Any) -> Any:
            array = np.asarray(leaf)
            return array.astype(self.precision) if array.dtype.kind == "f" else array

        with jax.enable_x64(self.precision == "float64"):
            return jax.device_put(jax.tree.map(cast, tree), self.device)


def solve(
    solver: Solver, processor: DeviceProcessor, job: Job, on_progress: OnProgress
) -> Iterator[JobResult]:
    """Simulate a job now, from its checkpoint if it has one, and return its results."""
    on_progress(0)
    checkpoint, settings = Checkpoint(job, processor.device.platform), job.settings
    launch = Launch(job.runs, job.key.dt, settings.duration, settings.precision, job.save.until)
    try:
        integration = solver.start(launch, processor, checkpoint.load())
        next_save = perf_counter() + CHECKPOINT_SECONDS
        for time, is_sample, is_snapshot in checkpoint.remaining_times():
            arrived = False
            while not arrived:
                try:
                    on_progress(integration.time / settings.duration)
                except BaseException:  # cancelled, as by Ctrl-C
                    checkpoint.save(integration)
                    raise
                if (now := perf_counter()) > next_save:
                    checkpoint.save(integration)
                    cost = perf_counter() - now
                    next_save = now + max(CHECKPOINT_SECONDS, cost / CHECKPOINT_SHARE)
                arrived = integration.advance(time)
            if is_sample or is_snapshot:
                sample, snapshot = integration.observe(time, is_snapshot)
            if is_sample:
                checkpoint.samples.append(sample)
            if is_snapshot:
                checkpoint.add_snapshot(snapshot)
        return checkpoint.results(summary_table(integration.summarize()))
    except BaseException:
        if not checkpoint.is_resumable:
            checkpoint.remove()
        raise


class Checkpoint:
    """A job's samples and snapshots so far, and a folder from which the job may resume."""

    def __init__(self, job: Job, platform: str) -> None:
        self._job, self.is_resumable = job, job.save.checkpoints is not None
        if job.save.checkpoints is None:  # the folder only keeps snapshots out of memory
            self._folder = Path(tempfile.mkdtemp(dir=job.save.scratch))
        else:
            self._folder = job.save.checkpoints / _digest(job, platform)
            self._folder.mkdir(parents=True, exist_ok=True)
        self.samples: list[Columns] = []
        self._snapshot_times, self._snapshots_taken = np.array(job.save.snapshots), 0

    def load(self) -> Columns | None:
        """Restore the last save, and return the solver's state. None if any file is unreadable."""
        try:
            saved = self._read("state")
            for index in range(int(saved["snapshots_taken"])):
                self._read(index)
        except (OSError, ValueError, EOFError, BadZipFile):
            return None
        # The times may have been thinned to fit a disk whose free space has since changed.
        self._snapshot_times = saved["snapshot_times"]
        self._snapshots_taken, names = int(saved["snapshots_taken"]), saved["sample_names"]
        self.samples = [dict(zip(names.tolist(), it, strict=True)) for it in saved["samples"]]
        return saved

    def save(self, integration: Integration) -> None:
        if not self.is_resumable:
            return
        progress = {
            "snapshot_times": self._snapshot_times,
            "snapshots_taken": np.array(self._snapshots_taken),
            "sample_names": np.array(list(self.samples[0] if self.samples else ()), str),
            "samples": np.array([list(row.values()) for row in self.samples]),
        }
        with (staged := self._folder / "staged.npz").open("wb") as file:
            np.savez(file, **integration.save(), **progress)  # type: ignore[arg-type]
            file.flush()
            os.fsync(file.fileno())
        staged.replace(self._folder / "state.npz")

    def remaining_times(self) -> Iterator[tuple[float, bool, bool]]:
        """Each time still to be reached, and whether a sample and a snapshot are due there."""
        samples = self._job.times[len(self.samples) :]
        snapshots = self._snapshot_times[self._snapshots_taken :]
        times = np.union1d(np.append(samples, self._job.settings.duration), snapshots)
        return zip(times, np.isin(times, samples), np.isin(times, snapshots), strict=True)

    def add_snapshot(self, columns: Columns) -> None:
        np.savez(self._folder / f"{self._snapshots_taken}.npz", **columns)  # type: ignore[arg-type]
        self._snapshots_taken += 1

    def results(self, summary: pa.Table) -> Iterator[JobResult]:
        """Yield the job's results, and remove the folder only once the caller has stored them."""
        columns = {"t": np.tile(self._job.times, len(summary))}
        for name in self.samples[0] if self.samples else ():
            columns[name] = np.column_stack([row[name] for row in self.samples]).ravel()
        spec = load_model(self._job.settings.model).spec.snapshots
        yield JobResult(summary, pa.table(columns), self._snapshots(spec.item) if spec else ())
        self.remove()

    def remove(self) -> None:
        shutil.rmtree(self._folder, ignore_errors=True)
        if self.is_resumable:
            with suppress(OSError):  # other jobs may still have folders there
                self._folder.parent.rmdir()

    def _snapshots(self, item: str) -> Iterator[pa.Table]:
        """A table for each time, with the job's row in `run` and the point's number in `item`."""
        for index, time in enumerate(self._snapshot_times):
            columns = self._read(index)
            runs, points = np.indices(next(iter(columns.values())).shape).reshape(2, -1)
            flat = {name: values.ravel() for name, values in columns.items()}
            yield pa.table({"run": runs, "t": np.full(len(runs), time), item: points, **flat})

    def _read(self, name: str | int) -> Columns:
        with (self._folder / f"{name}.npz").open("rb") as file, np.load(file) as arrays:
            return dict(arrays)


def _digest(job: Job, platform: str) -> str:
    """A hash of all that decides a job's result, so that the same job finds its checkpoint."""
    runs = job.runs
    parameters = {name: values.tolist() for name, values in runs.parameters.items()}
    key = job.settings, job.key, parameters, runs.subjects, runs.subject_index.tolist(), platform
    return hashlib.sha256((repr(key) + source_digest()).encode()).hexdigest()[:32]


@lru_cache(maxsize=256)
def _jitted(
    function: Callable[..., Any], static: tuple[Hashable, ...], device: Any, parallel: bool
) -> Callable[..., Any]:
    """`jax.jit`, with barriers kept. If `parallel`, XLA may spread an operation over the cores."""
    options = dict(compiler_options(device))
    if usual := options.get(DISABLED_PASSES):
        options[DISABLED_PASSES] = BARRIER_EXPANDER if parallel else f"{BARRIER_EXPANDER},{usual}"
    return jax.jit(partial(function, *static), compiler_options=options)
