"""This machine's engine: a pool of threads, each of which feeds a core or a GPU."""

import threading
from collections.abc import Callable, Iterator
from concurrent import futures
from weakref import WeakKeyDictionary

from sweep.engine.engine import Engine
from sweep.engine.hardware import Capacity, Hardware
from sweep.engine.jobs import Finished, Job, group_by_key
from sweep.engine.machine import Machine
from sweep.models.backend import Columns
from sweep.plan import Sweep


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
