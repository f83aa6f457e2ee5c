"""One job on one device: its runs are packed into blocks, and advanced a chunk of time per call.

A run has *settled* once further steps can't change its result. At intervals the settled runs leave
their blocks and the rest are packed anew (stream compaction), so that no lane steps in vain.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from tempfile import SpooledTemporaryFile
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from sweep.engine import jobs
from sweep.engine.hardware import Platform
from sweep.engine.jobs import Job, JobResult, OnProgress
from sweep.engine.kernels.interface import Kernel, Program, Samples, Signature
from sweep.engine.pytrees import Packed, as_index, take, without_tables
from sweep.engine.widths import saves_per_call
from sweep.models.backend import Columns
from sweep.models.model import Instant

BYTES_IN_MEMORY = 32_000_000  # of a job's samples. Past this they go to a temporary file
SAMPLES_PER_PIECE = 320_000  # 20 MB of results at a time, so memory doesn't grow with the sweep
# Probes (see `SaveAt.until`) settle early, so a CPU compacts them more often. A GPU wouldn't gain.
PROBE_COMPACTION_STEPS = {"cpu": 512, "gpu": jobs.COMPACTION_STEPS}
PROBE_COMPACTION_SECONDS = 0.25  # the least simulated time between two such compactions


@dataclass
class Block:
    """Runs that a kernel advances together, one in each lane."""

    rows: NDArray[np.intp]  # its runs' rows in the job. Spare lanes repeat the last run
    program: Program
    constants: Packed
    state: Packed
    stepping: bool  # False for settled runs, which are only sampled

    def advance(self, times: Instant, tables: tuple[Any, ...]) -> Samples:
        if not self.stepping:
            times = times._replace(step=np.zeros_like(times.step))
        self.state, samples = self.program(self.constants, self.state, times, tables)
        return samples


class Simulation:
    """A job that is under way with one kernel on one device."""

    def __init__(self, job: Job, kernel: Kernel, platform: Platform, device: Any = None) -> None:
        self._job, self._kernel = job, kernel
        dt, duration, precision = job.key.dt, job.settings.duration, job.settings.precision
        with np.errstate(all="ignore"):
            prepared = job.dynamics.prepare(job.runs, dt, duration)
            self.signature = Signature.of(job.dynamics, prepared, precision, platform, device)
            self._exact_constants, start = prepared  # in float64, for the summary
            constants, tables = without_tables(self._exact_constants)
            self._tables = tuple(np.ascontiguousarray(table, precision) for table in tables)
            self._constants = self.signature.constants.pack(constants)
            self._state = self.signature.state.pack(start)  # of every run, at the last compaction
        self._end = jobs.instant(duration, dt)
        self._last_steps = np.full(len(job.runs), self._end.step)
        self._live = np.arange(len(job.runs))  # the runs that haven't settled
        self.blocks = self._pack(self._live, stepping=True)

    def run(self, on_progress: OnProgress = lambda fraction: None) -> Iterator[JobResult]:
        """Simulate the whole job now, and return its results in pieces."""
        buffer = SampleBuffer(self._job)
        for samples in self._advance(on_progress):
            buffer.append(samples)
        return buffer.pieces(self._summary())

    def stream(self) -> Iterator[Columns]:
        """The samples of the job's first run, a chunk at a time, computed on demand."""
        times = self._job.times
        for values, columns in self._advance(lambda fraction: None):
            now, times = np.split(times, [values.shape[2]])
            yield {"t": now, **dict(zip(columns, values[0], strict=True))}

    def _advance(self, on_progress: OnProgress) -> Iterator[Samples]:
        """Advance every block chunk by chunk, and yield the samples of each chunk that has any."""
        job, signature, steps = self._job, self.signature, jobs.COMPACTION_STEPS
        if job.save.until and job.key.dt:
            least = round(PROBE_COMPACTION_SECONDS / job.key.dt)
            steps = min(max(PROBE_COMPACTION_STEPS[signature.platform], least), steps)
        saves = saves_per_call(self._kernel.block_widths(signature, len(job.runs))[0])
        for chunk in jobs.chunks(job.times, job.settings.duration, job.key.dt, saves, steps):
            if not self.blocks:
                return
            step, *seconds = chunk.save_times
            times = Instant(step, *(each.astype(signature.precision) for each in seconds))
            sampled = [block.advance(times, self._tables) for block in self.blocks]
            on_progress(0)  # only a chance to cancel: runs count as done when the job is
            if chunk.is_sample.any():
                yield self._gather(sampled, chunk.is_sample)
            if chunk.compact and len(self._live):
                self._compact(Instant(*(each[-1] for each in chunk.save_times)))

    def _summary(self) -> pa.Table:
        self._collect_state()
        job, end = self._job, self._end._replace(step=self._last_steps)
        wide = {k: v.astype(float) if v.dtype.kind == "f" else v for k, v in self._state.items()}
        state = self.signature.state.unpack(wide)
        with np.errstate(all="ignore"):  # a diverged run is full of NaN
            columns = job.dynamics.summarize(job.runs, self._exact_constants, state, end)
        if job.save.until:
            columns["settled"] = ~np.isin(np.arange(len(job.runs)), self._live)
        return jobs.summary_table(columns)

    def _pack(self, rows: NDArray[np.intp], stepping: bool) -> list[Block]:
        blocks = []
        for width in self._kernel.block_widths(self.signature, len(rows)):
            taken, rows = rows[:width], rows[width:]
            lanes = np.pad(taken, (0, width - len(taken)), "edge")
            program = self._kernel.load(self.signature, width)
            constants, state = take(self._constants, lanes), take(self._state, lanes)
            blocks.append(Block(taken, program, constants, state, stepping))
        return blocks

    def _compact(self, now: Instant) -> None:
        job, live, signature = self._job, self._live, self.signature
        constants = signature.constants.unpack(take(self._constants, live))
        # A copy, where `take` might give a view of what is about to be overwritten.
        before = signature.state.unpack({k: v.take(live, 1) for k, v in self._state.items()})
        self._collect_state()
        state = signature.state.unpack(take(self._state, live))
        with np.errstate(all="ignore"):
            settled = job.dynamics.settled(constants, before, state, now, job.save.until)
        if not settled.any():
            return
        self._last_steps[live[settled]], self._live = now.step, live[~settled]
        self.blocks = self._pack(self._live, stepping=True)
        if len(job.times):
            retired = np.setdiff1d(np.arange(len(job.runs)), self._live)
            self.blocks += self._pack(retired, stepping=False)

    def _collect_state(self) -> None:
        """Copy the blocks' current states into `_state`."""
        for block in self.blocks:
            for dtype, values in block.state.items() if block.stepping else ():
                self._state[dtype][:, as_index(block.rows)] = values[:, : len(block.rows)]

    def _gather(self, sampled: list[Samples], is_sample: NDArray[np.bool_]) -> Samples:
        """Join the blocks' samples into an array of shape (runs, columns, times)."""
        job, columns, times = self._job, sampled[0].columns, np.flatnonzero(is_sample)
        wanted = columns if job.save.columns is None else job.save.columns
        picked = [n for n, name in enumerate(columns) if name in wanted]
        values = np.empty((len(job.runs), len(picked), len(times)), job.settings.precision)
        for block, samples in zip(self.blocks, sampled, strict=True):
            # NumPy does the slicing. JAX would compile a program for it, on the default device.
            part = np.asarray(samples.values)[times[:, None], picked, : len(block.rows)]
            values[as_index(block.rows)] = part.T
        return Samples(values, tuple(columns[n] for n in picked))


class SampleBuffer:
    """Transposes a job's samples through a temporary file: written by time, and read by run."""

    def __init__(self, job: Job) -> None:
        self._times, self._dtype = job.times, np.dtype(job.settings.precision)
        folder = str(job.save.scratch) if job.save.scratch else None
        self._file = SpooledTemporaryFile(BYTES_IN_MEMORY, dir=folder)  # noqa: SIM115 (see pieces)
        self._columns: tuple[str, ...] = ()
        self._chunks: list[tuple[int, int]] = []  # each one's offset in bytes and count of samples

    def append(self, samples: Samples) -> None:
        self._columns = samples.columns
        self._chunks.append((self._file.tell(), samples.values.shape[2]))
        self._file.write(samples.values.data)

    def pieces(self, summary: pa.Table) -> Iterator[JobResult]:
        """The job's results, a few runs at a time. They can be read only once."""
        runs = max(1, SAMPLES_PER_PIECE // max(1, len(self._times)))
        with self._file:
            for first in range(0, len(summary), runs):
                rows = summary.slice(first, runs)
                yield JobResult(rows, self._read(first, len(rows)))

    def __del__(self) -> None:  # for a job that was cancelled, or never read
        self._file.close()

    def _read(self, first: int, runs: int) -> pa.Table:
        values, done = np.empty((len(self._columns), runs, len(self._times)), self._dtype), 0
        for offset, times in self._chunks:
            size = len(self._columns) * times * self._dtype.itemsize
            self._file.seek(offset + first * size)
            chunk = np.frombuffer(self._file.read(runs * size), self._dtype)
            values[:, :, done : done + times] = chunk.reshape(runs, -1, times).swapaxes(0, 1)
            done += times
        columns = {name: each.ravel() for name, each in zip(self._columns, values, strict=True)}
        return pa.table({"t": np.tile(self._times, runs), **columns})
