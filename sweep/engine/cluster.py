"""The engine for several machines, through Dask distributed.

A job travels with all that it needs and comes back as Arrow tables, so workers share no disk. Jobs
are sized for one worker's devices. Dask gives the jobs of a worker that dies to another.
"""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import distributed
from distributed.client import ClosedClientError
from distributed.comm import CommClosedError
from distributed.scheduler import KilledWorker

from sweep.engine import cache
from sweep.engine.engine import Engine, Task
from sweep.engine.hardware import Capacity, Hardware
from sweep.engine.jobs import Job, JobResult
from sweep.engine.machine import Machine
from sweep.environment import disable_gpu_preallocation
from sweep.errors import InputError, InterruptedSweepError, SweepError

CONNECT_SECONDS = 10


class ClusterEngine(Engine):
    max_samples_per_job = 16_000_000  # 1 GB for tops: a job's results come back in one message

    def __init__(self, hardware: Hardware, warn: Callable[[str], None]) -> None:
        self._hardware, self._warn = hardware, warn
        self._client = _connect(str(hardware.scheduler))
        self._topic = f"sweep-warnings-{self._client.id}"  # on which workers send their warnings
        self._has_workers = True
        self._capacities: dict[str, Capacity] = {}  # by the worker's address
        self._pinned: dict[str, str] = {}  # the worker of each pinned job, by the future's key
        try:
            with self._translated_errors():
                self._client.subscribe_topic(self._topic, lambda event: warn(event[1]))
                if not self._client.nthreads():
                    warn(f"Waiting for a worker to join {hardware.scheduler}.")
                    self._client.wait_for_workers(1)
            self.machines()
        except BaseException:
            self.close()
            raise

    @property
    def description(self) -> str:
        with self._translated_errors():
            count = len(self._client.nthreads())
        return f"a Dask cluster of {count} {'worker' if count == 1 else 'workers'}"

    def machines(self) -> dict[str, Capacity]:
        with self._translated_errors():
            threads = self._client.nthreads()
            if new := [address for address in threads if address not in self._capacities]:
                self._register(new)
        if self._has_workers and not threads:
            self._warn(f"Every worker has left {self._hardware.scheduler}. Waiting for one.")
        self._has_workers = bool(threads)
        present = {
            address: capacity.limited_to(threads[address])
            for address, capacity in self._capacities.items()
            if address in threads
        }
        return present or {"whichever joins next": Capacity("cpu", 1, 1)}

    def submit(self, job: Job, task: Task) -> Any:
        """Pin a job to its worker if the cluster mixes CPUs and GPUs. Otherwise Dask places it."""
        mixed = len({each.platform for each in self._capacities.values()}) > 1
        pinned = mixed and task.machine in self._capacities
        job = job._replace(save=job.save._replace(scratch=None, checkpoints=None))
        call = _run, job, self._hardware, self._topic
        where = {"workers": [task.machine], "allow_other_workers": True} if pinned else {}
        with self._translated_errors():
            future = self._client.submit(*call, pure=False, **where)
        if pinned:
            self._pinned[future.key] = task.machine
        return future

    def is_orphaned(self, future: Any) -> bool:
        """Dask moves a pinned job to the workers that are left, but never to one that joins."""
        if future.key not in self._pinned or future.status in ("finished", "error"):
            return False
        with self._translated_errors():
            jobs = self._client.processing()
        gone = self._pinned[future.key] not in jobs
        return gone and not any(future.key in keys for keys in jobs.values())

    def collect(self, future: Any) -> list[JobResult]:
        with self._translated_errors():
            return future.result()

    def close(self) -> None:
        self._client.close()

    def _register(self, addresses: list[str]) -> None:
        """Check the versions of new workers, and then ask each for its capacity."""
        # Versions come as plain data, whereas our bytecode could crash another Python.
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
    def _translated_errors(self) -> Iterator[None]:
        try:
            yield
        except KilledWorker as error:
            message = "Workers keep dying on one job, perhaps for want of memory."
            raise InterruptedSweepError(message) from error
        except (CommClosedError, distributed.CancelledError, ClosedClientError, OSError) as error:
            message = f"Lost the scheduler {self._hardware.scheduler}."
            raise InterruptedSweepError(message) from error


def require_same_versions(versions: dict[str, Any]) -> None:
    """Raise unless the scheduler and every worker have the client's Python and sweep."""

    def essential(info: dict[str, Any]) -> dict[str, str | None]:
        python = ".".join(info["packages"]["python"].split(".")[:2])
        return {"Python": python, "tippe-sweep": info["packages"].get("sweep")}

    ours = essential(versions["client"])
    others = {f"worker {address}": info for address, info in versions["workers"].items()}
    others["scheduler"] = versions["scheduler"]  # it unpickles jobs too
    for who, info in others.items():
        for name, theirs in essential(info).items():
            if theirs != ours[name]:
                has = theirs or "an older one or none"
                raise SweepError(f"The {who} needs {name} {ours[name]}, as here, but has {has}.")


def _connect(address: str) -> Any:
    try:
        return distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except ValueError as error:
        message = f"--scheduler {address} is not an address such as tcp://HOST:8786."
        raise InputError(message) from error
    except OSError as error:
        message = f"No Dask scheduler answers at {address}. `dask scheduler` starts one."
        raise SweepError(message) from error


# The rest runs on the workers.


def _machine(hardware: Hardware, topic: str, worker: Any) -> Machine:
    def warn(message: str) -> None:
        worker.log_event(topic, f"{worker.name}: {message}")

    disable_gpu_preallocation()
    return cache.once((hardware, topic, worker), lambda: Machine(hardware, warn))


async def _capacity(hardware: Hardware, topic: str, dask_worker: Any) -> Capacity:
    # Off the event loop, since JAX takes seconds to start.
    return (await asyncio.to_thread(_machine, hardware, topic, dask_worker)).capacity


def _run(job: Job, hardware: Hardware, topic: str) -> list[JobResult]:
    machine = _machine(hardware, topic, distributed.get_worker())
    return [each._replace(snapshots=list(each.snapshots)) for each in machine.run(job)]
