"""One machine: it gives each job a device, and the fastest kernel that passes a self-test."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from sweep.engine.blocks import Simulation
from sweep.engine.hardware import Capacity, Hardware, find_devices, jax_device, platform_of
from sweep.engine.jobs import Job, JobResult, OnProgress, group_by_key
from sweep.engine.kernels import NAMES, kernel_named
from sweep.engine.kernels.interface import CompileError, Kernel, Signature, first_line
from sweep.engine.kernels.trial import verify_once
from sweep.environment import cores
from sweep.errors import SweepError
from sweep.models.backend import Columns
from sweep.models.model import Dynamics
from sweep.models.solver import Solver
from sweep.plan import Sweep

THREADS_PER_GPU = 8  # preparing and summarizing a run takes the host longer than the GPU's steps


class Machine:
    def __init__(self, hardware: Hardware, warn: Callable[[str], None]) -> None:
        self.devices = find_devices(hardware, warn)
        self.platform, count = platform_of(self.devices[0]), len(self.devices)
        if self.platform == "cpu":
            processors = threads = max(count, cores())
        else:
            processors, threads = count, max(count, min(THREADS_PER_GPU * count, cores()))
        self.capacity = Capacity(self.platform, processors, threads)
        self._requested, self._warn = hardware.kernel, warn
        self._kernels: dict[tuple[Dynamics, str], Kernel] = {}  # by dynamics and precision
        self._kernels_lock = threading.Lock()
        self._jobs, self._jobs_lock = dict.fromkeys(self.devices, 0), threading.Lock()
        self._threads, self._threads_lock = threading.Semaphore(threads), threading.Lock()

    @property
    def description(self) -> str:
        """The devices in words, and any kernel in use that is not the fastest."""
        count = self.capacity.processors
        if self.platform == "cpu":
            name = "1 CPU core" if count == 1 else f"{count} CPU cores"
        else:
            name = f"{count} x {self.devices[0].device_kind}"
        slower = sorted({kernel.name for kernel in list(self._kernels.values())} - {NAMES[0]})
        return name + "".join(f" ({kernel} kernel)" for kernel in slower)

    @property
    def best_kernel(self) -> str:
        """The fastest kernel that these devices can run, in words."""
        for name in NAMES[:-1]:
            try:
                if target := self._target(kernel_named(name)):
                    return f"the kernel `{name}` compiled for {target}"
            except (ImportError, OSError) as error:
                self._fall_back(name, f"it didn't load ({first_line(error)})")
        return f"the kernel `{NAMES[-1]}`"

    def run(self, job: Job, on_progress: OnProgress = lambda fraction: None) -> Iterator[JobResult]:
        """Simulate a job on the least busy device. Any number of threads may call this."""
        if isinstance(job.key.dynamics, Solver):
            return self._solve(job.key.dynamics, job, on_progress)
        kernel = self.kernel_for(job)
        try:
            with self._reserve(1) as device:
                return Simulation(job, kernel, self.platform, device).run(on_progress)
        except CompileError as error:  # the self-test compiled only one block width
            key = job.dynamics, job.settings.precision
            with self._kernels_lock:
                if self._kernels[key] == kernel:  # or else another thread has replaced it
                    self._kernels[key] = self._select(self._fall_back(kernel.name, str(error)), job)
        return self.run(job, on_progress)

    def _solve(self, solver: Solver, job: Job, on_progress: OnProgress) -> Iterator[JobResult]:
        """Run a `Solver`. A large run waits for all the cores, or for one GPU's threads."""
        from sweep.engine.solving import DeviceProcessor, solve

        gpu, (_, processors, threads) = self.platform == "gpu", self.capacity
        needed = 1 if not solver.is_large else threads // processors if gpu else threads
        with self._reserve(needed) as device:
            precision = solver.precision(job.settings.precision)
            cpu_threads = 1 if gpu else needed
            processor = DeviceProcessor(jax_device(device), precision, gpu, cpu_threads)
            return solve(solver, processor, job, on_progress)

    @contextmanager
    def _reserve(self, threads: int) -> Iterator[Any]:
        """Wait for a number of the machine's threads, and yield the device with the fewest jobs."""
        with self._threads_lock:  # two jobs that each held some threads would deadlock
            for _ in range(threads):
                self._threads.acquire()
        with self._jobs_lock:
            device = min(self._jobs, key=self._jobs.__getitem__)
            self._jobs[device] += 1
        try:
            yield device
        finally:
            with self._jobs_lock:
                self._jobs[device] -= 1
            self._threads.release(threads)

    def kernel_for(self, job: Job) -> Kernel:
        key = job.dynamics, job.settings.precision
        with self._kernels_lock:
            if key not in self._kernels:
                first = NAMES[0] if self._requested == "auto" else self._requested
                self._kernels[key] = self._select(first, job)
            return self._kernels[key]

    def _select(self, name: str, job: Job) -> Kernel:
        """The first kernel from `name` on that can run the job. The slowest isn't tested."""
        with np.errstate(all="ignore"):
            one = job.dynamics.prepare(job.runs.take(np.arange(1)), job.key.dt, duration=0)
        precision, device = job.settings.precision, self.devices[0]
        signature = Signature.of(job.dynamics, one, precision, self.platform, device)
        while name != NAMES[-1]:
            try:
                kernel, failure = kernel_named(name), None
                if self._target(kernel) and kernel.supports(signature):
                    failure = verify_once(kernel, signature, job)
                    if not failure:
                        return kernel
            except CompileError as error:
                failure = str(error)
            except Exception as error:  # compilers and the drivers under them raise all kinds
                failure = f"it didn't run ({first_line(error)})"
            name = self._fall_back(name, failure)
        return kernel_named(name)

    def _target(self, kernel: Kernel) -> str | None:
        targets = [kernel.target(self.platform, device) for device in self.devices]
        return targets[0] if all(targets) else None

    def _fall_back(self, name: str, failure: str | None) -> str:
        """The name of the next slower kernel. `failure` is None if `name` declined the job."""
        if name == NAMES[-1]:
            raise SweepError(f"No kernel can take these runs. Of the last, {name}: {failure}.")
        slower = NAMES[NAMES.index(name) + 1]
        if name == self._requested == NAMES[0]:
            cause = failure or "it has no form for this device, or for so long a step"
            raise SweepError(f"The {name} kernel can't be used: {cause}. Use --kernel {slower}.")
        if failure:
            self._warn(f"Using a slower kernel than {name}: {failure}.")
        return slower


def stream_run(sweep: Sweep) -> Iterator[Columns]:
    """The trajectory of a sweep's first run, on the CPU, a few samples at a time and on demand."""
    runs = sweep.runs(sweep.points.rows()[:1])
    [(key, _)] = group_by_key(sweep.model, runs, sweep.steps(runs))
    job, machine = Job(sweep.settings, key, runs), Machine(Hardware("cpu"), lambda message: None)
    yield from Simulation(job, machine.kernel_for(job), "cpu", machine.devices[0]).stream()
