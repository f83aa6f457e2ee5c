"""The unit of work: runs that share a compiled program and a step."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from sweep.engine.clock import sample_times
from sweep.models.backend import Floats
from sweep.models.model import Dynamics, Model
from sweep.models.runs import Runs
from sweep.models.solver import Solver
from sweep.plan import Settings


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
