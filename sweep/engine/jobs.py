"""Batches, jobs and their results, and the times at which a job is sampled and compacted."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from sweep.models.backend import Columns, Floats
from sweep.models.model import Dynamics, Instant, Model
from sweep.models.runs import Runs
from sweep.models.solver import Solver
from sweep.plan import Settings

# The steps between compactions, at which settled runs leave their blocks. This also keeps a
# kernel's calls short, for Ctrl-C and for the GPU's watchdog.
COMPACTION_STEPS = 2048
EVENT_DRIVEN_SECONDS = 8.0  # between compactions, for a model that takes no steps
EVENT_DRIVEN_COMPACTIONS = 1024  # at most, since such a run can be very long and still cheap
ROUNDING = 1e-6  # slack when counting steps: 0.3 / 0.001 is 300 steps, not 299.99999999999994

# Called now and then with the fraction of a job that is known to be done. Raising cancels the job.
OnProgress = Callable[[float], None]


class BatchKey(NamedTuple):
    """What the runs of a block must have in common."""

    dynamics: Dynamics | Solver
    dt: float


class Batch(NamedTuple):
    """Runs with one key. They are built only a job at a time, since there may be millions."""

    key: BatchKey
    rows: NDArray[np.intp]  # the caller's numbers for the runs
    build: Callable[[NDArray[np.intp]], Runs]  # makes the runs for some of `rows`


class SaveAt(NamedTuple):
    """What to save of each run, and when."""

    times: Floats | None = None  # increasing, within the duration; None uses the sample rate
    # The name of an event. Each run is then a *probe*: it ends as soon as the event has happened or
    # no longer can, and its summary gains a column `settled`.
    until: str | None = None
    scratch: Path | None = None  # the folder for temporary files; by default the system's
    snapshots: Sequence[float] = ()  # the times of snapshots, if the model takes any
    checkpoints: Path | None = None  # the folder from which an interrupted `Solver` resumes
    columns: tuple[str, ...] | None = None  # of the samples; None saves all

    def sample_times(self, settings: Settings) -> Floats:
        return sample_times(settings) if self.times is None else self.times


DEFAULT_SAVE = SaveAt()


class Job(NamedTuple):
    """The part of a batch that one thread simulates on one device."""

    settings: Settings
    key: BatchKey
    runs: Runs
    save: SaveAt = DEFAULT_SAVE

    @property
    def times(self) -> Floats:
        return self.save.sample_times(self.settings)

    @property
    def dynamics(self) -> Dynamics:
        assert not isinstance(self.key.dynamics, Solver)
        return self.key.dynamics


class JobResult(NamedTuple):
    """The results of some consecutive runs of a job."""

    summary: pa.Table  # a row for each run, in order
    samples: pa.Table  # `t` and the model's columns, by run and then by time; empty if none
    # A table for each time, of `run` (from 0), `t` and the points. It can be iterated only once.
    snapshots: Iterable[pa.Table] = ()


class Chunk(NamedTuple):
    """The stretch of time that one call of a kernel covers."""

    save_times: Instant  # the chunk's start, and then the times at which the kernel samples
    is_sample: NDArray[np.bool_]  # for each of those samples, False if it only ends the chunk
    compact: bool  # whether a compaction follows


def group_by_key(
    model: Model, runs: Runs, steps: Floats
) -> Iterator[tuple[BatchKey, NDArray[np.intp]]]:
    for dynamics, rows in model.group(runs):
        for dt in np.unique(steps[rows]):
            yield BatchKey(dynamics, float(dt)), rows[steps[rows] == dt]


def summary_table(columns: Columns) -> pa.Table:
    """A model's summary as an Arrow table, with null for NaN."""
    return pa.table({name: pa.array(each, from_pandas=True) for name, each in columns.items()})


def sample_times(settings: Settings) -> Floats:
    """The times at the sample rate, including 0 and the duration. A rate of 0 gives none."""
    if settings.sample_rate == 0:
        return np.empty(0)
    count = max(1, int(np.ceil(settings.duration * settings.sample_rate - ROUNDING)))
    return np.append(np.arange(count) / settings.sample_rate, settings.duration)


def instant(time: float | Floats, dt: float) -> Instant:
    """Split times into whole steps and a remainder. An event-driven model has a dt of 0."""
    step = np.floor(time / dt + ROUNDING) if dt else np.zeros_like(time)
    remainder = time - step * dt
    return Instant(step.astype(np.int32), np.where(remainder > ROUNDING * dt, remainder, 0), time)


def chunks(
    samples: Floats, duration: float, dt: float, max_saves: int, steps: int = COMPACTION_STEPS
) -> Iterator[Chunk]:
    """Cut the duration into chunks, with a compaction every `steps` steps.

    The compactions don't depend on `samples` or `max_saves`, so sampling can't change a result.
    """
    interval = steps * dt or max(EVENT_DRIVEN_SECONDS, duration / EVENT_DRIVEN_COMPACTIONS)
    compactions = np.arange(0, duration, interval)[1:]
    compactions = compactions[compactions < duration]
    saves = np.union1d(np.append(samples, duration), compactions)
    is_sample, times, start = np.isin(saves, samples), np.append(0, saves), 0
    for end in np.append(np.searchsorted(saves, compactions) + 1, len(saves)):
        for first in range(start, end, max_saves):
            last = min(first + max_saves, end)
            save_times = instant(times[first : last + 1], dt)
            yield Chunk(save_times, is_sample[first:last], compact=last == end < len(saves))
        start = end
