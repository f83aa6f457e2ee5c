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
from sweep.models.backend import Columns, Floats
from sweep.models.solver import Arrays, Launch, Solver

CHECKPOINT_SECONDS = 10.0  # the least wall-clock time between checkpoints
CHECKPOINT_SHARE = 0.02  # the most of the time that writing them may take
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


class Checkpoint:
    """A folder with a job's snapshots so far and, if the job is resumable, its last saved state."""

    def __init__(self, job: Job, platform: str) -> None:
        self.is_resumable = job.save.checkpoints is not None
        if job.save.checkpoints is None:
            self._folder = Path(tempfile.mkdtemp(dir=job.save.scratch))
        else:
            self._folder = job.save.checkpoints / _digest(job, platform)
            self._folder.mkdir(parents=True, exist_ok=True)

    def load(self) -> Columns | None:
        """The saved state, or None if there is none or if any of the files is damaged."""
        with suppress(OSError, ValueError, EOFError, BadZipFile):
            saved = self._read("state")
            for index in range(int(saved["snapshots_taken"])):
                self._read(index)
            return saved
        return None

    def save(self, arrays: Arrays) -> None:
        staged = self.write("staged", arrays)
        with staged.open("rb+") as file:
            os.fsync(file.fileno())
        staged.replace(self._folder / "state.npz")

    def write(self, name: str | int, arrays: Arrays) -> Path:
        """Write one file of the folder. A snapshot's name is its index."""
        np.savez(path := self._folder / f"{name}.npz", **arrays)  # type: ignore[arg-type]
        return path

    def snapshots(self, times: Floats, item: str) -> Iterator[pa.Table]:
        """A table for each time, with the job's row in `run` and the point's number in `item`."""
        for index, time in enumerate(times):
            columns = self._read(index)
            runs, points = np.indices(next(iter(columns.values())).shape).reshape(2, -1)
            flat = {name: values.ravel() for name, values in columns.items()}
            yield pa.table({"run": runs, "t": np.full(len(runs), time), item: points, **flat})

    def remove(self) -> None:
        shutil.rmtree(self._folder, ignore_errors=True)
        if self.is_resumable:
            with suppress(OSError):  # other jobs may still have folders there
                self._folder.parent.rmdir()

    def _read(self, name: str | int) -> Columns:
        with (self._folder / f"{name}.npz").open("rb") as file, np.load(file) as arrays:
            return dict(arrays)


def solve(
    solver: Solver, processor: DeviceProcessor, job: Job, on_progress: OnProgress
) -> Iterator[JobResult]:
    """Simulate a job now, from its checkpoint if it has one, and return its results."""
    on_progress(0)
    checkpoint = Checkpoint(job, processor.device.platform)
    try:
        return _TimeLoop(solver, processor, job, checkpoint).run(on_progress)
    except BaseException:
        if not checkpoint.is_resumable:
            checkpoint.remove()
        raise


class _TimeLoop:
    def __init__(
        self, solver: Solver, processor: DeviceProcessor, job: Job, checkpoint: Checkpoint
    ) -> None:
        self._job, self._checkpoint = job, checkpoint
        saved, settings = checkpoint.load(), job.settings
        launch = Launch(job.runs, job.key.dt, settings.duration, settings.precision, job.save.until)
        self._integration = solver.start(launch, processor, saved)
        self._samples: list[Columns] = []
        self._snapshot_times, self._snapshots_taken = np.array(job.save.snapshots), 0
        if saved:
            # The times may have been thinned to fit a disk whose free space has since changed.
            self._snapshot_times = saved["snapshot_times"]
            self._snapshots_taken, names = int(saved["snapshots_taken"]), saved["sample_names"]
            self._samples = [dict(zip(names.tolist(), it, strict=True)) for it in saved["samples"]]
        self._next_save = perf_counter() + CHECKPOINT_SECONDS

    def run(self, on_progress: OnProgress) -> Iterator[JobResult]:
        job, samples = self._job, self._job.times[len(self._samples) :]
        snapshots = self._snapshot_times[self._snapshots_taken :]
        times = np.union1d(np.append(samples, job.settings.duration), snapshots)
        schedule = zip(times, np.isin(times, samples), np.isin(times, snapshots), strict=True)
        for time, is_sample, is_snapshot in schedule:
            self._advance_to(time, on_progress)
            if is_sample or is_snapshot:
                sample, snapshot = self._integration.observe(time, is_snapshot)
            if is_sample:
                self._samples.append(sample)
            if is_snapshot:
                self._checkpoint.write(self._snapshots_taken, snapshot)
                self._snapshots_taken += 1
        columns = {"t": np.tile(job.times, len(job.runs))}
        for name in self._samples[0] if self._samples else ():
            columns[name] = np.column_stack([row[name] for row in self._samples]).ravel()
        spec = load_model(job.settings.model).spec.snapshots
        tables = self._checkpoint.snapshots(self._snapshot_times, spec.item) if spec else ()
        summary = summary_table(self._integration.summarize())
        return _then_remove(JobResult(summary, pa.table(columns), tables), self._checkpoint)

    def _advance_to(self, time: float, on_progress: OnProgress) -> None:
        while True:
            try:
                on_progress(self._integration.time / self._job.settings.duration)
            except BaseException:  # cancelled, as by Ctrl-C
                self._save()
                raise
            if perf_counter() > self._next_save:
                self._save()
            if self._integration.advance(time):
                return

    def _save(self) -> None:
        started = perf_counter()
        if self._checkpoint.is_resumable:
            progress = {
                "snapshot_times": self._snapshot_times,
                "snapshots_taken": np.array(self._snapshots_taken),
                "sample_names": np.array(list(self._samples[0] if self._samples else ()), str),
                "samples": np.array([list(row.values()) for row in self._samples]),
            }
            self._checkpoint.save({**self._integration.save(), **progress})
        cost = perf_counter() - started
        self._next_save = started + max(CHECKPOINT_SECONDS, cost / CHECKPOINT_SHARE)


def _then_remove(results: JobResult, checkpoint: Checkpoint) -> Iterator[JobResult]:
    """Yield the results, and remove their checkpoint only once the caller has stored them."""
    yield results
    checkpoint.remove()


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
