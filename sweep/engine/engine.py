"""The scheduler that studies use: it cuts batches into jobs, and yields results as they finish."""

import sys
import threading
from abc import ABC, abstractmethod
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent import futures
from dataclasses import dataclass
from queue import Empty, SimpleQueue
from time import monotonic
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from sweep.engine.hardware import Capacity, Hardware
from sweep.engine.jobs import DEFAULT_SAVE, Batch, BatchKey, Job, JobResult, SaveAt, group_by_key
from sweep.engine.machine import Machine
from sweep.engine.widths import job_size
from sweep.models import load_model
from sweep.models.backend import Floats
from sweep.models.runs import Runs
from sweep.plan import Settings

JOBS_PER_THREAD = 2  # submitted and not yet collected, so that no thread waits for its next
PROGRESS_SECONDS = 0.25  # between reports on the jobs that are running
POLL_SECONDS = 3.0  # between checks for machines that have joined or left


@dataclass
class Task:
    """The scheduler's record of a job that it has submitted."""

    machine: str
    batch: Batch
    rows: NDArray[np.intp]
    done: float = 0  # the runs finished so far, with fractions. The job's thread sets it
    reported: float = 0  # the part of `done` that has been passed to `on_progress`


class Engine(ABC):
    """Schedules jobs. A subclass says which machines there are, and how a job gets to one."""

    max_samples_per_job = sys.maxsize

    @property
    @abstractmethod
    def description(self) -> str:
        """The hardware in words, such as "2 CPU cores"."""

    @abstractmethod
    def machines(self) -> Mapping[str, Capacity]:
        """The machines that take jobs now, by name. There is at least one."""

    @abstractmethod
    def submit(self, job: Job, task: Task) -> Any:
        """Start a job, and return a future of its results: pieces of `JobResult`, in order."""

    def collect(self, future: Any) -> Iterable[JobResult]:
        return future.result()

    def is_orphaned(self, future: Any) -> bool:
        """Whether a job waits for a machine that has left, and so must be submitted again."""
        return False

    @abstractmethod
    def close(self) -> None:
        """Cancel the jobs that are still running."""

    def map(
        self,
        settings: Settings,
        batches: Iterable[Batch],
        save: SaveAt = DEFAULT_SAVE,
        on_progress: Callable[[BatchKey, float], None] = lambda key, runs: None,
    ) -> Iterator[tuple[BatchKey, NDArray[np.intp], JobResult]]:
        """Simulate batches, and yield (key, rows, results) for each piece of a job as it finishes.

        A job is split off its batch only when a machine has room, and is sized for that machine.
        `on_progress` gets the number of runs finished since its last call, which may be a fraction.
        """
        waiting = deque((batch, batch.rows) for batch in batches if len(batch.rows))
        running: dict[Any, Task] = {}
        samples, probing = len(save.sample_times(settings)), save.until is not None
        max_runs = max(1, self.max_samples_per_job // max(1, samples))
        done, next_poll = SimpleQueue[Any](), monotonic() + POLL_SECONDS
        while waiting or running:
            machines = self.machines() if waiting else {}
            while waiting and (name := _least_loaded(machines, running.values())):
                batch, rows = waiting.popleft()
                work = batch.key.dynamics, len(batch.rows), machines[name], machines.values()
                size = job_size(*work, sampled=samples > 0, probing=probing)
                rows, rest = np.split(rows, [min(size, max_runs)])
                if len(rest):
                    waiting.appendleft((batch, rest))
                task = Task(name, batch, rows)
                future = self.submit(Job(settings, batch.key, batch.build(rows), save), task)
                running[future] = task
                future.add_done_callback(done.put)
            try:
                future = done.get(timeout=PROGRESS_SECONDS)
            except Empty:
                for task in running.values():
                    if more := task.done - task.reported:
                        on_progress(task.batch.key, more)
                        task.reported += more
                if monotonic() < next_poll:
                    continue
                future, next_poll = None, monotonic() + POLL_SECONDS
                self.machines()  # checks any that has joined, and warns if all have left
            # A poll checks every job for a lost machine. Otherwise only the one that has ended.
            for each in list(running) if future is None else [future]:
                if each in running and self.is_orphaned(each):
                    each.cancel()
                    task = running.pop(each)
                    waiting.append((task.batch, task.rows))
            if future in running:
                task = running.pop(future)
                for piece in self.collect(future):
                    rows, task.rows = np.split(task.rows, [len(piece.summary)])
                    yield task.batch.key, rows, piece
                    on_progress(task.batch.key, len(rows) - task.reported)
                    task.reported = 0

    def simulate(
        self,
        settings: Settings,
        runs: Runs,
        steps: Floats,
        on_progress: Callable[[float], None] = lambda finished_runs: None,
        save: SaveAt = DEFAULT_SAVE,
    ) -> JobResult:
        """Simulate runs, each with its dt in `steps`, and return all their results in order."""
        groups = group_by_key(load_model(settings.model), runs, steps)
        batches = (Batch(key, rows, runs.take) for key, rows in groups)
        pieces, snapshots = [], []
        for _, rows, piece in self.map(settings, batches, save, lambda _, n: on_progress(n)):
            pieces.append((rows, piece))
            snapshots += [it.set_column(0, "run", [rows[it["run"]]]) for it in piece.snapshots]
        pieces.sort(key=lambda each: each[0][0])  # by first row, which often spares the copy below
        order = np.argsort(np.concatenate([rows for rows, _ in pieces]))
        summary = pa.concat_tables(piece.summary for _, piece in pieces)
        samples = pa.concat_tables((it.samples for _, it in pieces), promote_options="default")
        if (np.diff(order) < 0).any():
            summary, times = summary.take(order), len(save.sample_times(settings))
            samples = samples.take((order[:, None] * times + np.arange(times)).ravel())
        return JobResult(summary, samples, snapshots)


class LocalEngine(Engine):
    """A pool of threads on this machine, each of which feeds a core or a GPU."""

    def __init__(self, hardware: Hardware, warn: Callable[[str], None]) -> None:
        self.machine = Machine(hardware, warn)
        self._threads = futures.ThreadPoolExecutor(self.machine.capacity.threads)
        self._closed = threading.Event()

    @property
    def description(self) -> str:
        return self.machine.description

    def machines(self) -> dict[str, Capacity]:
        return {"this machine": self.machine.capacity}

    def submit(self, job: Job, task: Task) -> futures.Future[Iterator[JobResult]]:
        def on_progress(fraction: float) -> None:
            task.done = fraction * len(job.runs)
            if self._closed.is_set():
                raise futures.CancelledError

        return self._threads.submit(self.machine.run, job, on_progress)

    def close(self) -> None:
        self._closed.set()
        self._threads.shutdown(cancel_futures=True)


def _least_loaded(machines: Mapping[str, Capacity], running: Iterable[Task]) -> str | None:
    """The machine with the fewest jobs per thread, GPUs first, or None if all are full."""
    jobs = Counter(task.machine for task in running)
    loads = {name: (jobs[name] / it.threads, it.platform == "cpu") for name, it in machines.items()}
    name = min(loads, key=loads.__getitem__)
    return name if loads[name][0] < JOBS_PER_THREAD else None
