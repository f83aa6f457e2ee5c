"""One job of a model that has a solver of its own: from stop to stop, with checkpoints."""

import hashlib
import os
import shutil
import tempfile
import threading
from collections.abc import Callable, Hashable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, suppress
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
from sweep.engine.jobs import CarryOn, Finished, Job
from sweep.engine.kernels.executables import SKIPPED_PASSES, accepted_options
from sweep.models import load_model
from sweep.models.backend import Columns, Floats
from sweep.models.solver import Arrays, Launch, Solver

# What a solver is given to compute on: one device, and as many of its threads as are its own.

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


# What a long job keeps on the disk: its snapshots so far, and now and then its whole state.
#
# A job is known by a digest of all that decides its result. The same job, started again in the same
# place, goes on from its last checkpoint.


class Checkpoint:
    def __init__(self, job: Job, platform: str) -> None:
        self.is_kept = job.save.checkpoints is not None
        if job.save.checkpoints is None:
            self._folder = Path(tempfile.mkdtemp(dir=job.save.scratch))
        else:
            self._folder = job.save.checkpoints / _digest(job, platform)
            self._folder.mkdir(parents=True, exist_ok=True)

    def load(self) -> dict[str, np.ndarray] | None:
        """None if there is none, or if any of it is damaged."""
        with suppress(OSError, ValueError, EOFError, BadZipFile):
            saved = _read(self._folder / "state.npz")
            for index in range(int(saved["snapshots_taken"])):
                _read(self._snapshot(index))
            return saved
        return None

    def save(self, arrays: Arrays) -> None:
        staged = self._folder / "staged.npz"
        _write(staged, arrays)
        with staged.open("rb+") as file:
            os.fsync(file.fileno())
        staged.replace(self._folder / "state.npz")

    def add_snapshot(self, index: int, columns: Columns) -> None:
        _write(self._snapshot(index), columns)

    def snapshots(self, times: Floats, item: str) -> Iterator[pa.Table]:
        """A table for each time, with the job's row in `run`."""
        for index, time in enumerate(times):
            columns = _read(self._snapshot(index))
            runs, points = np.indices(next(iter(columns.values())).shape).reshape(2, -1)
            flat = {name: values.ravel() for name, values in columns.items()}
            yield pa.table({"run": runs, "t": np.full(len(runs), time), item: points, **flat})

    def remove(self) -> None:
        shutil.rmtree(self._folder, ignore_errors=True)
        with suppress(OSError):
            if self.is_kept:
                self._folder.parent.rmdir()

    def _snapshot(self, index: int) -> Path:
        return self._folder / f"{index}.npz"


def _write(path: Path, arrays: Arrays) -> None:
    np.savez(path, **arrays)  # type: ignore[arg-type]


def _read(path: Path) -> dict[str, np.ndarray]:
    with path.open("rb") as file, np.load(file) as arrays:
        return dict(arrays)


def _digest(job: Job, platform: str) -> str:
    runs = job.runs
    parameters = {name: values.tolist() for name, values in runs.parameters.items()}
    key = job.settings, job.key, parameters, runs.subjects, runs.subject_index.tolist(), platform
    return hashlib.sha256((repr(key) + source_digest()).encode()).hexdigest()[:32]


CHECKPOINT_SECONDS = 10.0  # of the wall clock, at least
CHECKPOINT_SHARE = 0.02  # of the time, at most


def solve(
    solver: Solver, processor: DeviceProcessor, job: Job, carry_on: CarryOn
) -> Iterator[Finished]:
    carry_on(0)
    checkpoint = Checkpoint(job, processor.device.platform)
    try:
        course = _Course(solver, processor, job, checkpoint)
        course.finish(carry_on)
        return course.results()
    except BaseException:
        if not checkpoint.is_kept:
            checkpoint.remove()
        raise


class _Course:
    def __init__(
        self, solver: Solver, processor: DeviceProcessor, job: Job, checkpoint: Checkpoint
    ) -> None:
        self._job, self._checkpoint = job, checkpoint
        saved, settings = checkpoint.load(), job.settings
        launch = Launch(job.runs, job.key.dt, settings.duration, settings.precision, job.save.until)
        self._integration = solver.start(launch, processor, saved)
        self._samples: list[dict[str, np.ndarray]] = []
        self._snapshot_times, self._taken = np.array(job.save.snapshots), 0
        if saved:
            # The times may have been thinned to fit a disk that has since changed.
            self._snapshot_times, self._taken = (
                saved["snapshot_times"],
                int(saved["snapshots_taken"]),
            )
            names = saved["sample_names"].tolist()
            self._samples = [dict(zip(names, row, strict=True)) for row in saved["samples"]]
        self._next_save = perf_counter() + CHECKPOINT_SECONDS

    def finish(self, carry_on: CarryOn) -> None:
        duration, integration = self._job.settings.duration, self._integration
        samples, snapshots = (
            self._job.times[len(self._samples) :],
            self._snapshot_times[self._taken :],
        )
        stops = np.union1d(np.append(samples, duration), snapshots)
        for stop, sampled, kept in zip(
            stops, np.isin(stops, samples), np.isin(stops, snapshots), strict=True
        ):
            arrived = False
            while not arrived:
                try:
                    carry_on(integration.time / duration)
                except BaseException:
                    self._save()
                    raise
                if perf_counter() > self._next_save:
                    self._save()
                arrived = integration.advance(stop)
            if sampled or kept:
                sample, snapshot = integration.observe(stop, kept)
                self._samples += [sample] * int(sampled)
                if kept:
                    self._checkpoint.add_snapshot(self._taken, snapshot)
                    self._taken += 1

    def results(self) -> Iterator[Finished]:
        """The checkpoint goes only once the caller has taken them, and asks for more."""
        job, described = self._job, load_model(self._job.settings.model).spec.snapshots
        columns = self._integration.summarize()
        summary = pa.table(
            {name: pa.array(each, from_pandas=True) for name, each in columns.items()}
        )
        samples = {"t": np.tile(job.times, len(job.runs))}
        for name in self._samples[0] if self._samples else ():
            samples[name] = np.column_stack([row[name] for row in self._samples]).ravel()
        checkpoint, times = self._checkpoint, self._snapshot_times

        def pieces() -> Iterator[Finished]:
            snapshots = checkpoint.snapshots(times, described.item) if described else ()
            yield Finished(summary, pa.table(samples), snapshots)
            checkpoint.remove()

        return pieces()

    def _save(self) -> None:
        started = perf_counter()
        if self._checkpoint.is_kept:
            own = {
                "snapshot_times": self._snapshot_times,
                "snapshots_taken": np.array(self._taken),
                "sample_names": np.array(list(self._samples[0] if self._samples else ()), str),
                "samples": np.array([list(row.values()) for row in self._samples]),
            }
            self._checkpoint.save({**self._integration.save(), **own})
        cost = perf_counter() - started
        self._next_save = started + max(CHECKPOINT_SECONDS, cost / CHECKPOINT_SHARE)
