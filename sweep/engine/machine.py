"""The devices of one machine, and the kernel that each kind of run takes on them."""

import threading
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from sweep.engine.blocks import Worker
from sweep.engine.devices import cores, find_devices, has_triton, is_before_ampere
from sweep.engine.executables import RejectedError
from sweep.engine.hardware import Capacity, Hardware, Kernel, Platform
from sweep.engine.jobs import CarryOn, Finished, Job, regardless
from sweep.engine.processor import DeviceProcessor
from sweep.engine.solving import solve
from sweep.engine.trial import kernel_fault
from sweep.errors import SweepError
from sweep.models.backend import Columns
from sweep.models.model import Dynamics
from sweep.models.solver import Solver

THREADS_PER_GPU = 8  # launching a run and summing it up takes the host longer than the card's steps
FALLBACK: dict[Kernel, Kernel] = {"fused": "xla", "xla": "loop"}


class Machine:
    def __init__(self, hardware: Hardware, warn: Callable[[str], None]) -> None:
        self.devices = find_devices(hardware, warn)
        self.platform = platform_of(self.devices[0])
        self._asked, self._warn = hardware.kernel, warn
        self._kernels: dict[tuple[Dynamics, str], Kernel] = {}
        self._jobs, self._lock = Counter(dict.fromkeys(self.devices, 0)), threading.Lock()
        self._lacks_triton = self.platform == "gpu" and not has_triton()
        self._suits_fused = not (self._lacks_triton or any(map(is_before_ampere, self.devices)))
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
        unusual = sorted(set(self._kernels.values()) - {"xla"})
        return name + "".join(f" ({kernel} kernel)" for kernel in unusual)

    def finish(self, job: Job, carry_on: CarryOn = regardless) -> Iterator[Finished]:
        """Simulate a job on the least busy device. Any number of threads may call this."""
        if isinstance(job.key.dynamics, Solver):
            return self._solve(job.key.dynamics, job, carry_on)
        key = (job.dynamics, job.settings.precision)
        with self._lock:
            if key not in self._kernels:
                self._kernels[key] = self._first_sound(self._preferred(job), job)
            kernel = self._kernels[key]
        try:
            with self._threads, self._least_busy() as device:
                return Worker(device, self.platform, kernel).finish(job, carry_on)
        except RejectedError as error:
            with self._lock:
                if self._kernels[key] == kernel:  # or another thread has seen to it
                    self._kernels[key] = self._first_sound(self._leave(kernel, str(error)), job)
        return self.finish(job, carry_on)

    def stream(self, job: Job) -> Iterator[Columns]:
        """The samples of the job's first run, computed as they are asked for."""
        try:
            yield from Worker(self.devices[0], self.platform, "xla").stream(job)
        except RejectedError:  # one run has one program, so this comes before any sample
            yield from Worker(self.devices[0], self.platform, "loop").stream(job)

    def _solve(self, solver: Solver, job: Job, carry_on: CarryOn) -> Iterator[Finished]:
        """A large run waits until it has all the cores, or a card's share of the threads."""
        gpu, (_, processors, threads) = self.platform == "gpu", self.capacity
        taken = 1 if not solver.is_large else threads // processors if gpu else threads
        with ExitStack() as stack:
            with self._gathering:
                for _ in range(taken):
                    stack.enter_context(self._threads)
            device = stack.enter_context(self._least_busy())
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

    def _preferred(self, job: Job) -> Kernel:
        elementwise, fusable = job.dynamics.elementwise, not job.dynamics.staged
        if self._asked == "auto":
            return (
                "fused"
                if elementwise and fusable and self.platform == "gpu" and self._suits_fused
                else "xla"
            )
        if self._asked == "fused" and not elementwise:
            return self._leave("fused", f"the model {job.settings.model} has no fused form")
        if self._asked == "fused" and not fusable:
            return self._leave("fused", "the step of these runs takes several kernels")
        if self._asked == "fused" and self._lacks_triton:
            return self._leave("fused", "this version of JAX has no Triton back end")
        if self._asked == "fused" and self.platform == "cpu":
            self._warn("With no GPU, the fused kernel is interpreted, which is slow.")
        return self._asked

    def _first_sound(self, kernel: Kernel, job: Job) -> Kernel:
        """The test suite holds the CPU's own kernel to the plain loop. No suite has every card."""
        proven = kernel == "xla" and (self.platform == "cpu" or not job.dynamics.elementwise)
        if kernel == "loop" or proven:
            return kernel
        fault = kernel_fault(Worker(self.devices[0], self.platform, kernel), job)
        return self._first_sound(self._leave(kernel, fault), job) if fault else kernel

    def _leave(self, kernel: Kernel, fault: str) -> Kernel:
        plainer = FALLBACK[kernel]
        if kernel == self._asked == "fused":
            raise SweepError(f"The fused kernel can't be used: {fault}. Use --kernel {plainer}.")
        self._warn(f"Using the slower kernel {plainer} and not {kernel}: {fault}.")
        return plainer


def platform_of(device: Any) -> Platform:
    return "cpu" if device.platform == "cpu" else "gpu"
