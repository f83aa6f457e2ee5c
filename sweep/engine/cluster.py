"""Several machines, through Dask distributed.

A job travels with all that it needs and comes back as Arrow tables, so workers share no disk. Each
is cut to the size of one worker's devices. Dask gives the jobs of a worker that dies to another.
"""

import asyncio
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from typing import Any

import distributed
from distributed.comm import CommClosedError
from distributed.scheduler import KilledWorker

from sweep.engine.engine import ROLL_CALL_SECONDS, Engine
from sweep.engine.hardware import Capacity, Hardware
from sweep.engine.jobs import Finished, Job
from sweep.engine.machine import Machine
from sweep.environment import share_the_gpu
from sweep.errors import BrokenOffError, InputError, SweepError

CONNECT_SECONDS = 10


class ClusterEngine(Engine):
    max_samples_per_job = 16_000_000  # 1 GB of tops. They come back in one message, through memory

    def __init__(self, hardware: Hardware, warn: Callable[[str], None]) -> None:
        self._hardware, self._warn = hardware, warn
        self._client = _connect(str(hardware.scheduler))
        self._topic = f"sweep-warnings-{self._client.id}"
        self._closed = threading.Event()
        self._capacities: dict[str, Capacity] = {}
        self._pinned: dict[str, str] = {}  # the worker of each job that was cut for one
        try:
            with self._failures_in_words():
                self._client.subscribe_topic(self._topic, lambda event: warn(event[1]))
                if not self._client.nthreads():
                    warn(f"Waiting for a worker to join {hardware.scheduler}.")
                    self._client.wait_for_workers(1)
            self.machines()
        except BaseException:
            self.close()
            raise
        threading.Thread(target=self._call_the_roll, daemon=True).start()

    @property
    def description(self) -> str:
        with self._failures_in_words():
            count = len(self._client.nthreads())
        return f"a Dask cluster of {count} worker{'s' * (count != 1)}"

    def machines(self) -> dict[str, Capacity]:
        """Asked afresh each time, since workers come and go."""
        with self._failures_in_words():
            threads = self._client.nthreads()
            if new := [address for address in threads if address not in self._capacities]:
                self._admit(new)
        present = {
            address: capacity.limited_to(threads[address])
            for address, capacity in self._capacities.items()
            if address in threads
        }
        return present or {"whichever joins next": Capacity("cpu", 1, 1)}

    def submit(self, job: Job, machine: str) -> Any:
        """Where the workers are all alike, Dask is left to share the jobs out."""
        mixed = len({each.platform for each in self._capacities.values()}) > 1
        pinned = mixed and machine in self._capacities
        with self._failures_in_words():
            future = self._client.submit(
                _finish,
                job._replace(save=job.save._replace(scratch=None, checkpoints=None)),
                self._hardware,
                self._topic,
                workers=[machine] if pinned else None,
                allow_other_workers=pinned,
                pure=False,
            )
        if pinned:
            self._pinned[future.key] = machine
        return future

    def is_stranded(self, future: Any) -> bool:
        """Dask moves a pinned job to the workers that are there, but never to one that joins."""
        if future.key not in self._pinned or future.status in ("finished", "error"):
            return False
        with self._failures_in_words():
            jobs = self._client.processing()
        gone = self._pinned[future.key] not in jobs
        return gone and not any(future.key in keys for keys in jobs.values())

    def collect(self, future: Any) -> list[Finished]:
        with self._failures_in_words():
            return future.result()

    def close(self) -> None:
        self._closed.set()
        self._client.close()

    def _call_the_roll(self) -> None:
        """Jobs wait without end for a worker, so say when the last one has gone."""
        had_workers = True
        with suppress(Exception):  # the sweep meets a lost scheduler too, and tells of it
            while not self._closed.wait(ROLL_CALL_SECONDS):
                has_workers = bool(self._client.nthreads())
                if had_workers and not has_workers:
                    self._warn(
                        f"Every worker has left {self._hardware.scheduler}. Waiting for one."
                    )
                had_workers = has_workers

    def _admit(self, addresses: list[str]) -> None:
        """Versions come first, and as plain data: another Python can crash on our bytecode."""
        versions = self._client.get_versions(packages=["sweep"])
        require_same_versions(versions)
        known = [address for address in addresses if address in versions["workers"]]
        if not known:
            return
        answers = self._client.run(
            _capacity, self._hardware, self._topic, workers=known, on_error="return"
        )
        for address, answer in answers.items():
            if isinstance(answer, SweepError):
                raise type(answer)(f"On the worker {address}: {answer}")
            if not isinstance(answer, Exception):
                self._capacities[address] = answer
            elif not isinstance(answer, OSError):  # which means that it has left again
                raise SweepError(f"sweep can't start on the worker {address}: {answer!r}")

    @contextmanager
    def _failures_in_words(self) -> Iterator[None]:
        try:
            yield
        except KilledWorker as error:
            raise BrokenOffError(
                "Workers keep dying on one job, perhaps for want of memory."
            ) from error
        except (
            CommClosedError,
            distributed.CancelledError,
            distributed.client.ClosedClientError,
            OSError,
        ) as error:
            raise BrokenOffError(f"Lost the scheduler {self._hardware.scheduler}.") from error


def require_same_versions(versions: dict[str, Any]) -> None:
    """Of Python and of sweep, from `Client.get_versions`. The scheduler unpickles jobs too."""

    def needs(info: dict[str, Any]) -> dict[str, str | None]:
        python = ".".join(info["packages"]["python"].split(".")[:2])
        return {"Python": python, "tippe-sweep": info["packages"].get("sweep")}

    ours = needs(versions["client"])
    others = {f"worker {address}": info for address, info in versions["workers"].items()}
    for who, info in (others | {"scheduler": versions["scheduler"]}).items():
        for name, theirs in needs(info).items():
            if theirs != ours[name]:
                raise SweepError(
                    f"The {who} needs {name} {ours[name]}, as here, but has "
                    f"{theirs or 'an older one or none'}."
                )


def _connect(address: str) -> Any:
    try:
        return distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except ValueError as error:
        raise InputError(
            f"--scheduler {address} is not an address such as tcp://HOST:8786."
        ) from error
    except OSError as error:
        raise SweepError(
            f"No Dask scheduler answers at {address}. `dask scheduler` starts one."
        ) from error


# The rest runs on the workers.

_starting = threading.Lock()


@cache
def _machine(hardware: Hardware, topic: str, worker: Any) -> Any:
    share_the_gpu()
    return Machine(hardware, lambda message: worker.log_event(topic, f"{worker.name}: {message}"))


async def _capacity(hardware: Hardware, topic: str, dask_worker: Any) -> Capacity:
    """Off the event loop, since JAX takes seconds to start."""

    def start() -> Capacity:
        with _starting:
            return _machine(hardware, topic, dask_worker).capacity

    return await asyncio.to_thread(start)


def _finish(job: Job, hardware: Hardware, topic: str) -> list[Finished]:
    with _starting:
        machine = _machine(hardware, topic, distributed.get_worker())
    return [each._replace(snapshots=list(each.snapshots)) for each in machine.finish(job)]
