"""The unit of work: runs that share a compiled program and a step."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from sweep.models.backend import Floats
from sweep.models.model import Dynamics, Instant, Model
from sweep.models.runs import Runs
from sweep.models.solver import Solver
from sweep.plan import Settings

# When a run is stopped and looked at. Time is a count of steps, so stops don't disturb it.

CHECKPOINT_STEPS = 2048  # also keeps calls short, for Ctrl-C and for the GPU's watchdog
STEPLESS_STRETCH = 8.0  # seconds between checkpoints, for a model that goes from event to event...
MAX_STEPLESS_CHECKPOINTS = 1024  # ...whose runs can be very long and still cheap
ROUNDING = 1e-6  # of a step or a sample: 0.3 / 0.001 is 300 steps, not 299.99999999999994


class Chunk(NamedTuple):
    """The stops of one call to the compiled program."""

    stops: Instant  # where the last chunk ended, and then its own
    kept: NDArray[np.bool_]  # which of its own are samples
    checkpoint: bool  # whether it ends where runs are asked if they have settled


def sample_times(settings: Settings) -> Floats:
    """From 0 to the duration, both included; none if only the summary is kept."""
    if settings.sample_rate == 0:
        return np.empty(0)
    count = max(1, int(np.ceil(settings.duration * settings.sample_rate - ROUNDING)))
    return np.append(np.arange(count) / settings.sample_rate, settings.duration)


def instant(time: float | Floats, dt: float) -> Instant:
    step = np.floor(time / dt + ROUNDING) if dt else np.zeros_like(time)
    remainder = time - step * dt
    return Instant(step.astype(np.int32), np.where(remainder > ROUNDING * dt, remainder, 0), time)


def chunks(
    samples: Floats,
    duration: float,
    dt: float,
    max_stops: int,
    checkpoint_steps: int = CHECKPOINT_STEPS,
) -> Iterator[Chunk]:
    """Checkpoints don't depend on the sample rate or on `max_stops`, so neither moves an end."""
    stepless = max(STEPLESS_STRETCH, duration / MAX_STEPLESS_CHECKPOINTS)
    checkpoints = np.arange(0, duration, checkpoint_steps * dt or stepless)[1:]
    checkpoints = checkpoints[checkpoints < duration]
    stops = np.union1d(np.append(samples, duration), checkpoints)
    kept, times, start = np.isin(stops, samples), np.append(0, stops), 0
    for end in np.append(np.searchsorted(stops, checkpoints) + 1, len(stops)):
        for first in range(start, end, max_stops):
            last = min(first + max_stops, end)
            own = instant(times[first : last + 1], dt)
            yield Chunk(own, kept[first:last], checkpoint=last == end < len(stops))
        start = end


class BatchKey(NamedTuple):
    """What the runs of a block must have in common."""

    dynamics: Dynamics | Solver
    dt: float


class Batch(NamedTuple):
    """Runs with one key, for the engine to cut into jobs. They are built a job at a time."""

    key: BatchKey
    rows: NDArray[np.intp]  # as the caller numbers them
    build: Callable[[NDArray[np.intp]], Runs]


class SaveAt(NamedTuple):
    """What is kept of each run, and when."""

    times: Floats | None = None  # rising, within the duration; None is the sample rate
    # An event. Each run stops once it has happened or no longer can, and is summarized there,
    # with a further column `settled`.
    until: str | None = None
    scratch: Path | None = None  # for samples that outgrow the memory; by default the system's
    snapshots: Sequence[float] = ()  # their times, for a model that has them
    checkpoints: Path | None = None  # a folder, from which a long job goes on after a kill
    columns: tuple[str, ...] | None = None  # the only ones that are needed of the samples

    def sample_times(self, settings: Settings) -> Floats:
        return sample_times(settings) if self.times is None else self.times


AS_CONFIGURED = SaveAt()


class Job(NamedTuple):
    settings: Settings
    key: BatchKey
    runs: Runs
    save: SaveAt = AS_CONFIGURED

    @property
    def times(self) -> Floats:
        return self.save.sample_times(self.settings)

    @property
    def dynamics(self) -> Dynamics:
        """For a job that runs in blocks."""
        assert not isinstance(self.key.dynamics, Solver)
        return self.key.dynamics


# Called now and then with the share of a job that is known to be done. It may raise to abandon it.
CarryOn = Callable[[float], None]


def regardless(share: float) -> None:
    """A `CarryOn` for a job that nobody watches."""


class Finished(NamedTuple):
    summary: pa.Table  # a row for each run, in order
    samples: pa.Table  # `t` and the model's columns, by run and then by time; empty if none
    # For each time: `run`, which counts from 0, `t` and the points. They can be read only once.
    snapshots: Iterable[pa.Table] = ()


def group_by_key(
    model: Model, runs: Runs, steps: Floats
) -> Iterator[tuple[BatchKey, NDArray[np.intp]]]:
    for dynamics, rows in model.group(runs):
        for dt in np.unique(steps[rows]):
            yield BatchKey(dynamics, float(dt)), rows[steps[rows] == dt]
