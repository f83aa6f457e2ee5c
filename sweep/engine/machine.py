"""The devices of one machine, and the kernel that each kind of run takes on them."""

import threading
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np

from sweep.engine import cache
from sweep.engine.blocks import Worker
from sweep.engine.hardware import Capacity, Hardware, Platform, cores, find_devices, jax_device
from sweep.engine.jobs import CarryOn, Finished, Job, regardless
from sweep.engine.kernels import NAMES, kernel_named
from sweep.engine.kernels.interface import Kernel, RejectedError, Signature, first_line
from sweep.engine.kernels.trial import kernel_fault
from sweep.errors import SweepError
from sweep.models.backend import Columns
from sweep.models.model import Dynamics
from sweep.models.solver import Solver

THREADS_PER_GPU = 8  # launching a run and summing it up takes the host longer than the card's steps

_passed: set[Any] = set()


class Machine:
    def __init__(self, hardware: Hardware, warn: Callable[[str], None]) -> None:
        self.devices = find_devices(hardware, warn)
        self.platform = platform_of(self.devices[0])
        self._asked, self._warn = hardware.kernel, warn
        self._kernels: dict[tuple[Dynamics, str], Kernel] = {}
        self._jobs, self._lock = Counter(dict.fromkeys(self.devices, 0)), threading.Lock()
        self._choosing = threading.Lock()
        count = len(self.devices)
        if self.platform == "cpu":
            self.capacity = Capacity("cpu", max(count, cores()), max(count, cores()))
        else:
            threads = max(count, min(THREADS_PER_GPU * count, cores()))
            self.capacity = Capacity("gpu", count, threads)
        self._threads = threading.Semaphore(self.capacity.threads)
        self._gathering = threading.Lock()  # two jobs that each held some threads would deadlock

    @property
    def description(self) -> str:
        count = self.capacity.processors
        if self.platform == "cpu":
            name = f"{count} CPU core{'s' * (count > 1)}"
        else:
            name = f"{count} x {self.devices[0].device_kind}"
        slower = sorted({kernel.name for kernel in list(self._kernels.values())} - {NAMES[0]})
        return name + "".join(f" ({kernel} kernel)" for kernel in slower)

    @property
    def best_kernel(self) -> str:
        """In words."""
        for name in NAMES[:-1]:
            try:
                if target := self._target(kernel_named(name)):
                    return f"the kernel `{name}` compiled for {target}"
            except (ImportError, OSError) as error:
                self._leave(name, f"it didn't load ({first_line(error)})")
        return f"the kernel `{NAMES[-1]}`"

    def finish(self, job: Job, carry_on: CarryOn = regardless) -> Iterator[Finished]:
        """Simulate a job on the least busy device. Any number of threads may call this."""
        if isinstance(job.key.dynamics, Solver):
            return self._solve(job.key.dynamics, job, carry_on)
        kernel = self._kernel_for(job)
        try:
            with self._threads, self._least_busy() as device:
                return Worker(device, self.platform, kernel).finish(job, carry_on)
        except RejectedError as error:  # at another width than its trial's
            key = job.dynamics, job.settings.precision
            with self._choosing:
                if self._kernels[key] == kernel:  # or another thread has seen to it
                    self._kernels[key] = self._first_sound(
                        self._leave(kernel.name, str(error)), job
                    )
        return self.finish(job, carry_on)

    def stream(self, job: Job) -> Iterator[Columns]:
        """The samples of the job's first run, computed as they are asked for."""
        yield from Worker(self.devices[0], self.platform, self._kernel_for(job)).stream(job)

    def _solve(self, solver: Solver, job: Job, carry_on: CarryOn) -> Iterator[Finished]:
        """A large run waits until it has all the cores, or a card's share of the threads."""
        from sweep.engine.solving import DeviceProcessor, solve

        gpu, (_, processors, threads) = self.platform == "gpu", self.capacity
        taken = 1 if not solver.is_large else threads // processors if gpu else threads
        with ExitStack() as stack:
            with self._gathering:
                for _ in range(taken):
                    stack.enter_context(self._threads)
            device = jax_device(stack.enter_context(self._least_busy()))
            processor = DeviceProcessor(device, job.settings.precision, gpu, 1 if gpu else taken)
            return solve(solver, processor, job, carry_on)

    @contextmanager
    def _least_busy(self) -> Iterator[Any]:
        with self._lock:
            device = min(self._jobs, key=self._jobs.__getitem__)
            self._jobs[device] += 1
        try:
            yield device
        finally:
            with self._lock:
                self._jobs[device] -= 1

    def _kernel_for(self, job: Job) -> Kernel:
        key = job.dynamics, job.settings.precision
        with self._choosing:
            if key not in self._kernels:
                first = NAMES[0] if self._asked == "auto" else self._asked
                self._kernels[key] = self._first_sound(first, job)
            return self._kernels[key]

    def _first_sound(self, name: str, job: Job) -> Kernel:
        """That kernel or a plainer one, down to the reference."""
        with np.errstate(all="ignore"):
            one = job.dynamics.prepare(job.runs.take(np.arange(1)), job.key.dt, duration=0)
        where = self.platform, self.devices[0]
        signature = Signature.of(job.dynamics, one, job.settings.precision, *where)
        while name != NAMES[-1]:
            try:
                kernel = kernel_named(name)
                suited = self._target(kernel) and kernel.suits(signature)
                fault = _fault(kernel, signature, job) if suited else None
            except RejectedError as error:
                fault = str(error)
            except Exception as error:  # compilers and the drivers under them raise all kinds
                fault = f"it didn't run ({first_line(error)})"
            if not fault and suited:
                return kernel
            name = self._leave(name, fault)
        return kernel_named(name)

    def _target(self, kernel: Kernel) -> str | None:
        targets = [kernel.target(self.platform, device) for device in self.devices]
        return targets[0] if all(targets) else None

    def _leave(self, name: str, fault: str | None) -> str:
        """The name of the next kernel. With no fault, this one just has no form for the job."""
        if name == NAMES[-1]:
            raise SweepError(f"No kernel can take these runs. Of the last, {name}: {fault}.")
        plainer = NAMES[NAMES.index(name) + 1]
        if name == self._asked == NAMES[0]:
            cause = fault or "it has no form for this device, or for so long a step"
            raise SweepError(f"The {name} kernel can't be used: {cause}. Use --kernel {plainer}.")
        if fault:
            self._warn(f"Using a slower kernel than {name}: {fault}.")
        return plainer


def _fault(kernel: Kernel, signature: Signature, job: Job) -> str | None:
    """Why a kernel fails its trial. One that has passed isn't tried again."""
    proof, key = kernel.proof(signature), ("passed", kernel, signature)
    lasting = "passed", kernel, signature._replace(device=None), proof
    if key in _passed or (proof and cache.read(lasting)):
        return None
    if fault := kernel_fault(Worker(signature.device, signature.platform, kernel).finish, job):
        return fault
    _passed.add(key)
    if proof:
        cache.write(lasting, b"passed")
    return None


def platform_of(device: Any) -> Platform:
    return "cpu" if device is None or device.platform == "cpu" else "gpu"
