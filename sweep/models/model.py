"""The seam between a model and the engine. A model knows nothing of files, blocks or devices."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from sweep.errors import InputError
from sweep.models.backend import Backend, Columns, Floats, Sample, Scalar
from sweep.models.figure import Panel
from sweep.models.runs import Runs
from sweep.models.scene import Drawing
from sweep.models.solver import Solver
from sweep.models.spec import Column, Design, Precision, Spec

TRIAL_STEPS = 100  # too few for chaos to part most runs


class Instant(NamedTuple):
    """A time as whole steps and what is left over. It is the same for every run of a block."""

    step: Scalar
    remainder: Scalar  # seconds
    time: Scalar  # seconds, for a model that takes no steps


class Dynamics(Hashable, Protocol):
    """The motion of runs that share a structure. Equal dynamics share one compiled program.

    Constants and state are trees of tuples. `prepare`, `settled` and `summarize` work on NumPy
    columns with a row for each run. `advance` and `observe` are written for ONE run, against `xp`.
    """

    @property
    def elementwise(self) -> bool:
        """Whether `advance` uses scalars and `xp.fori_loop` alone, and no arrays of a run's own."""

    @property
    def block_width(self) -> int:
        """How many runs the plain loop should take at once on a core, to stay within its cache."""

    def prepare(self, runs: Runs, dt: float, duration: float) -> tuple[Any, Any]:
        """The constants, and the state at time 0."""

    def advance(self, xp: Backend, constants: Any, state: Any, begin: Instant, end: Instant) -> Any:
        """The last state at or before `end`. Where the calls are cut must not change it."""

    def observe(self, xp: Backend, constants: Any, state: Any, at: Instant) -> Sample:
        """The trajectory's columns at an instant that `state` has been advanced to."""

    def summarize(self, runs: Runs, constants: Any, state: Any, end: Instant) -> Columns:
        """The summary's columns, with NaN for the time of an event that didn't happen.

        `end.step` is a column: a run that settled has taken fewer steps than the others.
        """

    def settled(
        self, constants: Any, before: Any, state: Any, now: Instant, event: str | None
    ) -> NDArray[np.bool_]:
        """The runs that need no more steps. `before` is the state at the last checkpoint.

        Those are the ones that have ended and, if only an `event` is asked about, those in which
        it has happened, or in which no event can any more.
        """


class Differentiable(Protocol):
    """One run as pure functions of some of its numbers, each of which is a column of one."""

    def start(self, xp: Backend, values: Mapping[str, Scalar], dt: float) -> tuple[Any, Any]:
        """The constants, and the state at time 0."""

    def step(self, xp: Backend, constants: Any, state: Any) -> Any: ...

    def sample(self, xp: Backend, constants: Any, state: Any, later: Scalar) -> Sample:
        """The trajectory's columns, `later` seconds into the next step."""

    def longest_step(self, xp: Backend, values: Mapping[str, Scalar]) -> Scalar:
        """What `dt: auto` would allow."""

    def faults(self, xp: Backend, values: Mapping[str, Scalar]) -> dict[str, Scalar]:
        """Whether each of these clauses holds, beyond a parameter's being out of its range."""


class Trial(NamedTuple):
    duration: float
    groups: list[Runs]  # each is judged by itself, lest the others hide its faults


class Theory(NamedTuple):
    """Thresholds in closed form, with NaN where none applies, and sentences that say why."""

    values: Floats
    remarks: list[str]


class Perturbation(NamedTuple):
    """A number that is never known exactly, and each run's value a little to either side."""

    name: str  # as a parameter: body.mass
    size: str  # in words: 1%
    less: Floats
    more: Floats


class Boundary(NamedTuple):
    """A line between two kinds of behaviour, in closed form."""

    label: str
    ratios: Mapping[str, Floats]  # along it


class Model(ABC):
    spec: Spec
    ratios: tuple[Column, ...] = ()  # dimensionless numbers of a subject; `meaning` labels an axis
    boundaries: tuple[Boundary, ...] = ()
    derived: tuple[Column, ...] = ()  # what `derive` can work out; they are never stored

    @abstractmethod
    def group(self, runs: Runs) -> Iterator[tuple[Dynamics | Solver, NDArray[np.intp]]]:
        """Split runs by their dynamics, which each run's own values decide."""

    @abstractmethod
    def auto_dt(self, runs: Runs) -> Floats:
        """Each run's step under `dt: auto`, from a short ladder; 0 if the model takes no steps."""

    def check(self, subject: Any) -> None:  # noqa: B027
        """Raise InputError if the model can't simulate this subject."""

    def build_ahead(  # noqa: B027
        self, design: Design, every: Iterable[Mapping[str, float]]
    ) -> None:
        """These changes are about to be built, one by one, which a model may speed up."""

    def check_launch(self, runs: Runs, dt: float | None, precision: Precision) -> list[str]:
        """Warnings about these runs, or InputError if they can't succeed. None is `dt: auto`."""
        return []

    def trial(self, runs: Runs, dt: float) -> Trial:
        """Runs of the same dynamics and subjects, on which a kernel is held to NumPy.

        They should take every branch of the step and show every event, within some 100 steps.
        """
        return Trial(TRIAL_STEPS * dt or 0.02, [runs])

    def describe(self, subject: Any) -> list[str]:
        """What theory expects of a subject and why, as sentences."""
        return []

    def advice(self, subject: Any, sought: bool = False) -> list[str]:
        """Why this subject doesn't show the first event. `sought`, it was asked to."""
        return []

    def caveats(self, summary: Columns, subject_of: Callable[[int], Any]) -> list[str]:
        """Sentences on runs whose outcome says more than happened. `subject_of` takes a row.

        `summary` has no columns of text.
        """
        return []

    def theory(self, runs: Runs, along: str, event: str) -> Theory:
        """The value of `along` at which each run should start to show the event."""
        return Theory(np.full(len(runs), np.nan), [])

    def perturbations(self, runs: Runs) -> list[Perturbation]:
        """The small changes that a threshold's sensitivity is measured with."""
        return []

    def computed(self, subject: Any, key: str) -> float:
        """One of a design's `numbers` that isn't written, or NaN if the subject has no such."""
        return np.nan

    def ratio(self, subject: Any, name: str) -> float:
        """One of `ratios`, or NaN if this subject has none."""
        return np.nan

    def nearness(self, summary: Columns, event: str) -> Floats:
        """From 0 to 1, how near each run came to an event. It guides a search while none has it."""
        return np.zeros(len(summary["outcome"]))

    def outlasted(self, summary: Columns, column: str) -> NDArray[np.bool_]:
        """The runs in which what one of the `durations` measures was still going on at the end."""
        return np.zeros(len(summary["outcome"]), bool)

    def differentiable(
        self, run: Runs, numbers: Mapping[str, float | None], names: Sequence[str]
    ) -> Differentiable:
        """One run, with `names` left open. `numbers` are its design's, as they are written."""
        raise InputError(f"Model {self.spec.name} has no simulator for JAX. Use sweep.run.")

    def derive(self, runs: Runs, steps: Floats, samples: Columns, names: Sequence[str]) -> Columns:
        """These of the `derived` columns, for runs that were simulated with these steps.

        Samples and answers are by run and time. Each value follows from its own sample alone, so
        the times may be any. It is NaN where it isn't defined.
        """
        return {}

    def fill_in(self, run: Runs, dt: float, samples: Columns) -> Columns:
        """One run's samples, with more between them if a plot needs those."""
        return samples

    def drawing(self, run: Runs, dt: float) -> Drawing:
        """How to replay one run, which was simulated with this step."""
        raise InputError(f"Model {self.spec.name} has no replay. Try `sweep plot` instead.")

    def figure(self, run: Runs, dt: float, samples: Columns) -> tuple[Panel, ...]:
        """What to plot of one run, which was simulated with this step, given its trajectory."""
        raise InputError(f"Model {self.spec.name} has no figure of one run. Plot a whole sweep.")
