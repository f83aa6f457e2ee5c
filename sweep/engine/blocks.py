"""One job on one device: pack its runs into blocks, and take them through time a chunk at a time.

At each checkpoint, the runs that have settled leave the blocks and the rest are packed anew (stream
compaction), so that no lane steps a run whose result is known.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from sweep.engine.hardware import Platform
from sweep.engine.jobs import (
    CHECKPOINT_STEPS,
    CarryOn,
    Chunk,
    Finished,
    Job,
    chunks,
    instant,
    regardless,
)
from sweep.engine.kernels.interface import Kernel, Program, Samples, Signature
from sweep.engine.packing import Packed, as_index, take, without_tables
from sweep.engine.widths import stops_per_call
from sweep.models.backend import Columns
from sweep.models.model import Instant

# A job's samples on the host. They arrive a stretch of time at once, and leave a few runs at once.
#
# What outgrows a small budget of memory goes to a temporary file, so that long trajectories don't
# limit the number of runs in a job.

BYTES_IN_MEMORY = 32_000_000
SAMPLES_PER_PIECE = 320_000  # 20 MB, so that memory doesn't grow with the sweep


class Spool:
    def __init__(self, times: NDArray[np.float64], precision: str, scratch: Path | None) -> None:
        self._times, self._dtype = times, np.dtype(precision)
        folder = None if scratch is None else str(scratch)
        self._file = SpooledTemporaryFile(BYTES_IN_MEMORY, dir=folder)  # noqa: SIM115 (see pieces)
        self._columns: tuple[str, ...] = ()
        self._stretches: list[tuple[int, int]] = []  # the offset and the number of times of each

    def append(self, columns: tuple[str, ...], values: NDArray[np.floating]) -> None:
        """The next samples, by run, column and time."""
        self._columns = columns
        self._stretches.append((self._file.tell(), values.shape[2]))
        self._file.write(np.ascontiguousarray(values, self._dtype).data)

    def pieces(self, summary: pa.Table) -> Iterator[Finished]:
        """The job's results, for a few neighbouring runs at a time. They can be read only once."""
        runs = max(1, SAMPLES_PER_PIECE // max(1, len(self._times)))
        with self._file:
            for first in range(0, len(summary), runs):
                own = summary.slice(first, runs)
                yield Finished(own, self._read(first, len(own)))

    def __del__(self) -> None:
        self._file.close()

    def _read(self, first: int, runs: int) -> pa.Table:
        values, done = np.empty((len(self._columns), runs, len(self._times)), self._dtype), 0
        for offset, times in self._stretches:
            size = len(self._columns) * times * self._dtype.itemsize
            self._file.seek(offset + first * size)
            stretch = np.frombuffer(self._file.read(runs * size), self._dtype)
            values[:, :, done : done + times] = stretch.reshape(runs, -1, times).swapaxes(0, 1)
            done += times
        columns = zip(self._columns, values, strict=True)
        return pa.table(
            {"t": np.tile(self._times, runs), **{name: each.ravel() for name, each in columns}}
        )


# A probe is settled long before its end. On a card, asking more often costs more than it saves.
PROBE_CHECKPOINT_STEPS = {"cpu": 512, "gpu": CHECKPOINT_STEPS}
PROBE_CHECKPOINT_SECONDS = 0.25  # a finer step is no reason to ask more often


class Worker(NamedTuple):
    device: Any
    platform: Platform
    kernel: Kernel

    def finish(self, job: Job, carry_on: CarryOn = regardless) -> Iterator[Finished]:
        """Simulate a job, and give its results in pieces."""
        spool = Spool(job.times, job.settings.precision, job.save.scratch)
        simulation = Simulation(self, job)
        for samples in simulation:
            carry_on(0)
            if samples:
                spool.append(samples.columns, samples.values)
        return spool.pieces(simulation.summary())

    def stream(self, job: Job) -> Iterator[Columns]:
        """The samples of the job's first run, a chunk at a time, computed as they are asked for."""
        times = job.times
        for samples in filter(None, Simulation(self, job)):
            now, times = np.split(times, [samples.values.shape[2]])
            yield {"t": now, **dict(zip(samples.columns, samples.values[0], strict=True))}


@dataclass
class Block:
    rows: NDArray[np.intp]  # of the job. The lanes past them repeat the last
    width: int
    program: Program
    constants: Packed
    state: Packed
    stepping: bool  # or it holds settled runs, which are only sampled

    def advance(self, stops: Instant, tables: tuple[Any, ...]) -> Samples:
        stops = stops._replace(step=stops.step * self.stepping)
        self.state, samples = self.program(self.constants, self.state, stops, tables)
        return samples


class Simulation:
    """A job under way. To iterate over it is to compute it."""

    def __init__(self, worker: Worker, job: Job) -> None:
        self._worker, self._job = worker, job
        self._dynamics, dt, settings = job.dynamics, job.key.dt, job.settings
        with np.errstate(all="ignore"):
            prepared = self._dynamics.prepare(job.runs, dt, settings.duration)
            self.signature = Signature.of(
                self._dynamics, prepared, settings.precision, worker.platform, worker.device
            )
            self._exact_constants, start = prepared
            constants, tables = without_tables(self._exact_constants)
            self._tables = tuple(np.ascontiguousarray(it, settings.precision) for it in tables)
            self._constants = self.signature.constants.pack(constants)
            self._state = self.signature.state.pack(start)  # of every run, at its last checkpoint
        self._end = instant(settings.duration, dt)
        self._last_steps = np.full(len(job.runs), self._end.step)
        self._live = np.arange(len(job.runs))
        self.blocks = self._pack(self._live, stepping=True)

    def chunks(self) -> Iterator[Chunk]:
        job, platform = self._job, self._worker.platform
        steps = CHECKPOINT_STEPS
        if job.save.until and job.key.dt:
            timed = round(PROBE_CHECKPOINT_SECONDS / job.key.dt)
            steps = min(max(PROBE_CHECKPOINT_STEPS[platform], timed), steps)
        stops = stops_per_call(self._worker.kernel.cover(self.signature, len(job.runs))[0])
        return chunks(job.times, job.settings.duration, job.key.dt, stops, steps)

    def __iter__(self) -> Iterator[Samples | None]:
        """After each chunk, any samples that it holds, by run, column and time."""
        for chunk in self.chunks():
            if not self.blocks:
                return
            step, *times = chunk.stops
            stops = Instant(step, *(each.astype(self.signature.precision) for each in times))
            sampled = [(block.rows, block.advance(stops, self._tables)) for block in self.blocks]
            yield self._gather(sampled, chunk.kept) if chunk.kept.any() else None
            if chunk.checkpoint and len(self._live):
                self._retire_settled(Instant(*(each[-1] for each in chunk.stops)))

    def summary(self) -> pa.Table:
        self._collect_state()
        widened = {
            dtype: values.astype(float) if values.dtype.kind == "f" else values
            for dtype, values in self._state.items()
        }
        state = self.signature.state.unpack(widened)
        end = self._end._replace(step=self._last_steps)
        with np.errstate(all="ignore"):  # a diverged run is full of NaN
            columns = self._dynamics.summarize(self._job.runs, self._exact_constants, state, end)
        if self._job.save.until:
            columns["settled"] = ~np.isin(np.arange(len(self._job.runs)), self._live)
        return pa.table({name: pa.array(each, from_pandas=True) for name, each in columns.items()})

    def _pack(self, rows: NDArray[np.intp], stepping: bool) -> list[Block]:
        kernel, blocks = self._worker.kernel, []
        for width in kernel.cover(self.signature, len(rows)):
            own, rows = rows[:width], rows[width:]
            lanes = own[np.minimum(np.arange(width), len(own) - 1)]
            program = kernel.load(self.signature, width)
            constants, state = take(self._constants, lanes), take(self._state, lanes)
            blocks.append(Block(own, width, program, constants, state, stepping))
        return blocks

    def _retire_settled(self, now: Instant) -> None:
        live, signature = self._live, self.signature
        constants = signature.constants.unpack(take(self._constants, live))
        # A copy, where `take` might give a view of what is about to be overwritten.
        before = signature.state.unpack({k: v.take(live, 1) for k, v in self._state.items()})
        self._collect_state()
        state = signature.state.unpack(take(self._state, live))
        with np.errstate(all="ignore"):
            settled = self._dynamics.settled(constants, before, state, now, self._job.save.until)
        if not settled.any():
            return
        self._last_steps[live[settled]], self._live = now.step, live[~settled]
        self.blocks = self._pack(self._live, stepping=True)
        if len(self._job.times):
            retired = np.setdiff1d(np.arange(len(self._job.runs)), self._live)
            self.blocks += self._pack(retired, stepping=False)

    def _collect_state(self) -> None:
        for block in self.blocks:
            for dtype, values in block.state.items() if block.stepping else ():
                self._state[dtype][:, as_index(block.rows)] = values[:, : len(block.rows)]

    def _gather(self, sampled: list[tuple[Any, Samples]], kept: NDArray[np.bool_]) -> Samples:
        """All slicing is NumPy's. JAX's would be a program to compile, on the default device."""
        columns, needed = sampled[0][1].columns, self._job.save.columns
        picked = [n for n, name in enumerate(columns) if needed is None or name in needed]
        shape = len(self._job.runs), len(picked), kept.sum()
        values, where = np.empty(shape, self._job.settings.precision), np.flatnonzero(kept)
        for rows, samples in sampled:
            own = np.asarray(samples.values)[where[:, None], picked, : len(rows)]
            values[as_index(rows)] = own.T
        return Samples(values, tuple(columns[n] for n in picked))
