"""One job on one device: pack its runs into blocks, and take them through time a chunk at a time.

At each checkpoint, the runs that have settled leave the blocks and the rest are packed anew (stream
compaction), so that no lane steps a run whose result is known.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from sweep.engine.clock import CHECKPOINT_STEPS, Chunk, chunks, instant
from sweep.engine.executables import executable
from sweep.engine.hardware import Kernel, Platform
from sweep.engine.jobs import CarryOn, Finished, Job, regardless
from sweep.engine.packing import Layout, Packed, take, without_tables
from sweep.engine.program import Samples, Signature
from sweep.engine.spool import Spool
from sweep.engine.widths import ladder, stops_per_call
from sweep.models.backend import Columns
from sweep.models.model import Instant

# A probe is settled long before its end. On a card, asking more often costs more than it saves.
PROBE_CHECKPOINT_STEPS = {"cpu": 512, "gpu": CHECKPOINT_STEPS}
PROBE_CHECKPOINT_SECONDS = 0.25  # a finer step is no reason to ask more often


class Worker(NamedTuple):
    device: Any
    platform: Platform
    kernel: Kernel = "xla"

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
    rows: NDArray[np.intp]  # of the job. The lanes past them repeat them
    signature: Signature
    constants: Any
    tables: tuple[Any, ...]
    state: Packed
    stepping: bool  # or it holds settled runs, which are only sampled

    def arguments(self, chunk: Chunk) -> tuple[Any, Any, Instant, Any, Any]:
        count, precision = len(chunk.kept), self.signature.precision
        picked = np.minimum(np.arange(stops_per_call(self.signature.width) + 1), count)
        step, remainder, time = (each[picked] for each in chunk.stops)
        stops = Instant(step * self.stepping, remainder.astype(precision), time.astype(precision))
        state = self.signature.state.unpack(self.state)
        return self.constants, state, stops, np.int32(count), self.tables

    def advance(self, chunk: Chunk) -> Samples:
        arguments = self.arguments(chunk)
        with jax.enable_x64(self.signature.precision == "float64"):  # for this thread only
            state, samples = executable(self.signature, arguments)(*arguments)
        # Waiting here also keeps a long run from being queued whole, out of Ctrl-C's reach.
        self.state = {dtype: np.asarray(values) for dtype, values in state.items()}
        return samples


class Simulation:
    """A job under way. To iterate over it is to compute it."""

    def __init__(self, worker: Worker, job: Job) -> None:
        self._worker, self._job = worker, job
        self._dynamics, dt, settings = job.dynamics, job.key.dt, job.settings
        self._ladder = ladder(self._dynamics, worker.platform, worker.kernel)
        with np.errstate(all="ignore"):
            self._exact_constants, start = self._dynamics.prepare(job.runs, dt, settings.duration)
            constants, tables = without_tables(self._exact_constants)
            self._tables = tuple(table.astype(settings.precision) for table in tables)
            self._signature = Signature(
                self._dynamics,
                Layout.of(constants, settings.precision),
                Layout.of(start, settings.precision),
                tuple(table.shape for table in tables),
                settings.precision,
                worker.platform,
                worker.kernel,
                self._ladder.cover(len(job.runs))[0],
                worker.device,
            )
            self._constants = self._signature.constants.pack(constants)
            self._state = self._signature.state.pack(start)  # of every run, at its last checkpoint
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
        stops = stops_per_call(self._signature.width)
        return chunks(job.times, job.settings.duration, job.key.dt, stops, steps)

    def __iter__(self) -> Iterator[Samples | None]:
        """After each chunk, any samples that it holds, by run, column and time."""
        for chunk in self.chunks():
            if not self.blocks:
                return
            sampled = [(block.rows, block.advance(chunk)) for block in self.blocks]
            yield self._gather(sampled, chunk.kept) if chunk.kept.any() else None
            if chunk.checkpoint and len(self._live):
                self._retire_settled(Instant(*(each[-1] for each in chunk.stops)))

    def summary(self) -> pa.Table:
        self._collect_state()
        widened = {
            dtype: values.astype(float) if values.dtype.kind == "f" else values
            for dtype, values in self._state.items()
        }
        state = self._signature.state.unpack(widened)
        end = self._end._replace(step=self._last_steps)
        with np.errstate(all="ignore"):  # a diverged run is full of NaN
            columns = self._dynamics.summarize(self._job.runs, self._exact_constants, state, end)
        if self._job.save.until:
            columns["settled"] = ~np.isin(np.arange(len(self._job.runs)), self._live)
        return pa.table({name: pa.array(each, from_pandas=True) for name, each in columns.items()})

    def _pack(self, rows: NDArray[np.intp], stepping: bool) -> list[Block]:
        blocks = []
        for width in self._ladder.cover(len(rows)):
            own, rows = rows[:width], rows[width:]
            lanes, signature = np.resize(own, width), self._signature._replace(width=width)
            constants = signature.constants.unpack(take(self._constants, lanes))
            state = take(self._state, lanes)
            blocks.append(Block(own, signature, constants, self._tables, state, stepping))
        return blocks

    def _retire_settled(self, now: Instant) -> None:
        live, signature = self._live, self._signature
        constants = signature.constants.unpack(take(self._constants, live))
        before = signature.state.unpack(take(self._state, live))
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
                self._state[dtype][:, block.rows] = values[:, : len(block.rows)]

    def _gather(self, sampled: list[tuple[Any, Samples]], kept: NDArray[np.bool_]) -> Samples:
        """All slicing is NumPy's. JAX's would be a program to compile, on the default device."""
        columns, needed = sampled[0][1].columns, self._job.save.columns
        picked = [n for n, name in enumerate(columns) if needed is None or name in needed]
        shape = len(self._job.runs), len(picked), kept.sum()
        values, where = np.empty(shape, self._job.settings.precision), np.flatnonzero(kept)
        for rows, samples in sampled:
            values[rows] = np.asarray(samples.values)[where[:, None], picked, : len(rows)].T
        return Samples(values, tuple(columns[n] for n in picked))
