"""What the studies see of the hardware: hand it batches, and get results as they finish."""

import sys
import threading
from abc import ABC, abstractmethod
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent import futures
from queue import Empty, SimpleQueue
from time import monotonic
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from sweep.engine.hardware import Capacity, Hardware
from sweep.engine.jobs import AS_CONFIGURED, Batch, BatchKey, Finished, Job, SaveAt, group_by_key
from sweep.engine.machine import Machine
from sweep.engine.widths import job_size
from sweep.models import load_model
from sweep.models.backend import Columns, Floats
from sweep.models.runs import Runs
from sweep.plan import Settings, Sweep

JOBS_PER_THREAD = 2  # handed out and not yet collected
ROLL_CALL_SECONDS = 3.0
PROGRESS_SECONDS = 0.25


class Engine(ABC):
    max_samples_per_job = sys.maxsize

    @property
    @abstractmethod
    def description(self) -> str:
        """Such as "2 CPU cores"."""

    @abstractmethod
    def machines(self) -> Mapping[str, Capacity]:
        """At least one, by name."""

    @abstractmethod
    def submit(self, job: Job, machine: str) -> Any:
        """Start a job, and return a future of its results: pieces of `Finished`, in order."""

    def collect(self, future: Any) -> Iterable[Finished]:
        return future.result()

    def share_done(self, future: Any) -> float:
        """Of a job under way, as far as is known."""
        return 0

    def is_stranded(self, future: Any) -> bool:
        """Whether a job waits for a machine that has gone."""
        return False

    @abstractmethod
    def close(self) -> None:
        """Abandon what is still running."""

    def map(
        self,
        settings: Settings,
        batches: Iterable[Batch],
        save: SaveAt = AS_CONFIGURED,
        on_progress: Callable[[BatchKey, float], None] = lambda key, runs: None,
    ) -> Iterator[tuple[BatchKey, NDArray[np.intp], Finished]]:
        """Results for neighbouring rows of a batch, as they finish.

        A job is cut only when a machine has room for it, and to that machine's size.
        `on_progress` is told of each further run that is done, and of parts of long ones.
        """
        waiting = deque((batch, batch.rows) for batch in batches if len(batch.rows))
        running: dict[Any, tuple[str, Batch, NDArray[np.intp]]] = {}
        samples = len(save.sample_times(settings))
        most = max(1, self.max_samples_per_job // max(1, samples))
        done, told = SimpleQueue[Any](), defaultdict[Any, float](float)
        roll_call = monotonic() + ROLL_CALL_SECONDS
        while waiting or running:
            machines = self.machines() if waiting else {}
            while waiting and (
                name := _with_room(machines, [each[0] for each in running.values()])
            ):
                batch, rows = waiting.popleft()
                size = job_size(
                    batch.key.dynamics,
                    len(batch.rows),
                    machines[name],
                    machines.values(),
                    sampled=samples > 0,
                    probing=save.until is not None,
                )
                rows, rest = np.split(rows, [min(size, most)])
                if len(rest):
                    waiting.appendleft((batch, rest))
                job = Job(settings, batch.key, batch.build(rows), save)
                future = self.submit(job, name)
                running[future] = name, batch, rows
                future.add_done_callback(done.put)
            try:
                future = done.get(timeout=PROGRESS_SECONDS)
            except Empty:
                for each, (_, batch, rows) in running.items():
                    if more := self.share_done(each) * len(rows) - told[each]:
                        on_progress(batch.key, more)
                        told[each] += more
                if monotonic() < roll_call:
                    continue
                future, roll_call = None, monotonic() + ROLL_CALL_SECONDS
                self.machines()  # so that one that has joined is checked
            for each in list(running) if future is None else running.keys() & [future]:
                if self.is_stranded(each):
                    each.cancel()
                    waiting.append(running.pop(each)[1:])
            if future not in running:
                continue
            _, batch, rows = running.pop(future)
            for piece in self.collect(future):
                own, rows = np.split(rows, [len(piece.summary)])
                yield batch.key, own, piece
                on_progress(batch.key, len(own) - told.pop(future, 0))

    def simulate(
        self,
        settings: Settings,
        runs: Runs,
        steps: Floats,
        on_progress: Callable[[float], None] = lambda finished_runs: None,
        save: SaveAt = AS_CONFIGURED,
    ) -> Finished:
        """All of these runs, in their order and in memory. `steps` is each one's dt."""
        groups = group_by_key(load_model(settings.model), runs, steps)
        batches = (Batch(key, rows, runs.take) for key, rows in groups)
        parts, results, snapshots = [], [], []
        for _, part, finished in self.map(settings, batches, save, lambda _, n: on_progress(n)):
            parts.append(part)
            results.append(finished)
            snapshots += [it.set_column(0, "run", [part[it["run"]]]) for it in finished.snapshots]
        first = np.argsort([part[0] for part in parts])  # which spares most samples a copy
        parts, results = [parts[n] for n in first], [results[n] for n in first]
        order, samples = np.argsort(np.concatenate(parts)), len(save.sample_times(settings))
        summary = pa.concat_tables(each.summary for each in results)
        sampled = pa.concat_tables((each.samples for each in results), promote_options="default")
        if (np.diff(order) < 0).any():
            summary = summary.take(order)
            sampled = sampled.take((order[:, None] * samples + np.arange(samples)).ravel())
        return Finished(summary, sampled, snapshots)


def _with_room(machines: Mapping[str, Capacity], busy: list[str]) -> str | None:
    """The machine with the fewest jobs for its threads, and of those a GPU's, if it has room."""
    jobs = Counter(busy)
    loads = {name: (jobs[name] / it.threads, it.platform == "cpu") for name, it in machines.items()}
    name = min(loads, key=loads.__getitem__)
    return name if loads[name][0] < JOBS_PER_THREAD else None


# This machine's engine: a pool of threads, each of which feeds a core or a GPU.


class LocalEngine(Engine):
    def __init__(self, hardware: Hardware, warn: Callable[[str], None]) -> None:
        self._machine = Machine(hardware, warn)
        self._threads = futures.ThreadPoolExecutor(self._machine.capacity.threads)
        self._closed = threading.Event()
        self._shares = WeakKeyDictionary[futures.Future[Iterator[Finished]], list[float]]()

    @property
    def description(self) -> str:
        return self._machine.description

    @property
    def best_kernel(self) -> str:
        return self._machine.best_kernel

    def machines(self) -> dict[str, Capacity]:
        return {"this machine": self._machine.capacity}

    def submit(self, job: Job, machine: str) -> futures.Future[Iterator[Finished]]:
        done = [0.0]

        def carry_on(share: float) -> None:
            done[0] = share
            if self._closed.is_set():
                raise futures.CancelledError

        future = self._threads.submit(self._machine.finish, job, carry_on)
        self._shares[future] = done
        return future

    def share_done(self, future: futures.Future[Iterator[Finished]]) -> float:
        return self._shares[future][0]

    def close(self) -> None:
        self._closed.set()
        self._threads.shutdown(cancel_futures=True)


def stream_run(sweep: Sweep) -> Iterator[Columns]:
    """The trajectory of a sweep's first run, on the CPU, a few samples at a time and on demand."""
    runs = sweep.runs(sweep.points.rows()[:1])
    [(key, _)] = group_by_key(sweep.model, runs, sweep.steps(runs))
    return Machine(Hardware("cpu"), lambda message: None).stream(Job(sweep.settings, key, runs))
