"""The interface that a model implements: `Dynamics` for the engine, and `Model` for the studies.

A *run* is one simulation, and its *subject* is the thing simulated, such as a body or an arena.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from sweep.errors import InputError
from sweep.inputs.plausible import ANY, Plausible
from sweep.models.backend import Backend, Columns, Flags, Floats, Indices, Sample, Scalar
from sweep.models.figure import Panel
from sweep.models.runs import Runs
from sweep.models.scene import Drawing
from sweep.models.solver import Solver
from sweep.models.spec import Column, Design, Precision, Spec

TRIAL_STEPS = 100  # too few for chaos to amplify rounding in most runs


class Instant(NamedTuple):
    """A time as whole steps and a remainder, shared by the runs that are stepped together."""

    step: Scalar
    remainder: Scalar  # seconds
    time: Scalar  # the same time in seconds, for an event-driven model


class Dynamics(Hashable, Protocol):
    """The equations of motion. An instance is static under jit, so equal ones share a program.

    Constants and state are pytrees of tuples. `prepare`, `settled` and `summarize` work on NumPy
    columns with a row for each run. `advance` and `observe` are written for ONE run, against `xp`.
    """

    @property
    def elementwise(self) -> bool:
        """Whether `advance` uses only scalars and `xp.fori_loop`, with no per-run arrays."""

    @property
    def block_width(self) -> int:
        """How many runs the kernel `loop` should vmap over, so that they fit in a core's cache."""

    def prepare(self, runs: Runs, dt: float, duration: float) -> tuple[Any, Any]:
        """The constants, and the state at time 0."""

    def advance(self, xp: Backend, constants: Any, state: Any, begin: Instant, end: Instant) -> Any:
        """Step to the last state at or before `end`.

        The result must not depend on how the time is cut into calls.
        """

    def observe(self, xp: Backend, constants: Any, state: Any, at: Instant) -> Sample:
        """The trajectory's columns at an instant that `state` has been advanced to."""

    def summarize(self, runs: Runs, constants: Any, state: Any, end: Instant) -> Columns:
        """The summary's columns, with NaN for the time of an event that didn't happen.

        `end.step` is a column: a run that settled has taken fewer steps than the others.
        """

    def settled(
        self, constants: Any, before: Any, state: Any, now: Instant, event: str | None
    ) -> Flags:
        """Which runs need no more steps. `before` is the state at the last call of this method.

        A run is settled once it has ended. If only an `event` is asked about, it is also settled
        once that event has happened, or once no event can happen any more.
        """


class CustomLaw(NamedTuple):
    """A user's coefficient of friction, and the names of the parameters that it is given."""

    function: Callable[[Scalar, Scalar, Mapping[str, Scalar]], Scalar]
    names: Sequence[str]


class Differentiable(Protocol):
    """One run as pure functions for `sweep.simulator`. `values` has parameters of shape (1,).

    `start`, `step` and `sample` are long chains of scalar arithmetic, and call no linear algebra.
    """

    @property
    def replaced(self) -> dict[str, str]:
        """The parameters that have no effect, and what replaces each."""

    @property
    def launch_steps(self) -> int:
        """How many calls of `step` lead from the launch to the state at time 0."""

    def prepare(self, xp: Backend, values: Mapping[str, Scalar], dt: float) -> Any:
        """The constants of `start`."""

    def start(
        self, xp: Backend, values: Mapping[str, Scalar], constants: Any
    ) -> tuple[Any, Any, dict[str, Scalar]]:
        """The constants of `step` and `sample`, the state at launch, and more `faults`."""

    def step(self, xp: Backend, constants: Any, state: Any) -> Any: ...

    def nudged(self, xp: Backend, constants: Any, state: Any) -> tuple[Any, Any]:
        """A point very near, for `step`'s derivative, which is off any 0/0 in its formulas."""

    def sample(self, xp: Backend, constants: Any, state: Any, later: Scalar) -> Sample:
        """The trajectory's columns, `later` seconds into the next step."""

    def longest_step(self, xp: Backend, values: Mapping[str, Scalar]) -> Scalar:
        """The longest step that `dt: auto` would allow."""

    def faults(self, xp: Backend, values: Mapping[str, Scalar]) -> dict[str, Scalar]:
        """Validate `values` beyond their ranges: map each error message to whether it applies."""


class Trial(NamedTuple):
    """A self-test: short runs on which a kernel must match NumPy before it is used."""

    duration: float
    groups: list[Runs]  # each is judged separately, so that the others can't hide its errors


class Theory(NamedTuple):
    """Thresholds in closed form, with NaN where none applies, and sentences that say why."""

    values: Floats
    remarks: list[str]


class Perturbation(NamedTuple):
    """An uncertain input, with a value a little below and a little above that of each run."""

    name: str  # as a parameter: body.mass
    size: str  # in words: 1%
    less: Floats
    more: Floats


class Boundary(NamedTuple):
    """A line of a regime diagram, in closed form, between two kinds of behaviour."""

    label: str
    ratios: Mapping[str, Floats]  # its points, by the names in `Model.ratios`


class Model(ABC):
    """A physical model. It needs `spec`, `group` and `auto_dt`, and the rest is optional."""

    spec: Spec
    ratios: tuple[Column, ...] = ()  # dimensionless numbers of a subject; `meaning` labels an axis
    boundaries: tuple[Boundary, ...] = ()
    derived: tuple[Column, ...] = ()  # the columns that `derive` computes; they are never stored

    @abstractmethod
    def group(self, runs: Runs) -> Iterator[tuple[Dynamics | Solver, Indices]]:
        """Yield each dynamics with the rows that use it. No row may affect another's choice."""

    @abstractmethod
    def auto_dt(self, runs: Runs) -> Floats:
        """Each run's step under `dt: auto`, from a short list; 0 for an event-driven model."""

    def check(self, subject: Any) -> None:  # noqa: B027
        """Raise InputError if the model can't simulate this subject."""

    def build_ahead(  # noqa: B027
        self, design: Design, every: Iterable[Mapping[str, float]]
    ) -> None:
        """Optionally prefetch `design.build(changes)` in parallel, for each changes in `every`."""

    def is_in_si_units(self, parameters: Columns) -> bool:
        """False if these parameters show units of the user's own, in which any number goes."""
        return True

    def plausible(self, name: str, runs: Runs) -> Plausible:
        """The range of a parameter's bare values. Override it where that depends on the subject."""
        parameter = self.spec.parameter(name)
        return parameter.plausible if parameter else ANY

    def check_launch(self, runs: Runs, dt: float | None, precision: Precision) -> list[str]:
        """Return warnings about these runs, or raise InputError. A `dt` of None is `auto`."""
        return []

    def first_fault(self, runs: Runs) -> tuple[int, str] | None:
        """The first run that can't be started, and why. It has to be quick for many runs."""
        return None

    def replaced(self, runs: Runs) -> dict[str, str]:
        """The parameters that have no effect in any of these runs, and what replaces each.

        The runs may have no subjects built.
        """
        return {}

    def idle_beside(self, numbers: Collection[str]) -> dict[str, str]:
        """The parameters that only serve to work out one of these numbers, and which."""
        return {}

    def trial(self, runs: Runs, dt: float) -> Trial:
        """Variants of these runs that take every branch and show every event in some 100 steps."""
        return Trial(TRIAL_STEPS * dt or 0.02, [runs])

    def describe(self, subject: Any) -> list[str]:
        """Sentences on how theory expects a subject to move, and why."""
        return []

    def expects_event(self, subject: Any) -> bool:
        """Whether a subject is made for the main event, so that a report says if none happens."""
        return False

    def advice(self, subject: Any, sought: bool = False) -> list[str]:
        """Sentences on why a subject misses the main event. A threshold search sets `sought`."""
        return []

    def objection(self, runs: Runs, along: str, event: str | None) -> str:
        """Why a threshold search would be futile, and what to ask instead. Usually it is empty.

        `event` is None if the user named none, so that the main one is only a guess.
        """
        return ""

    def assumptions(self, runs: Runs) -> list[str]:
        """Sentences on what these runs take for granted because nobody stated it."""
        return []

    def caveats(self, summary: Columns, subject_of: Callable[[int], Any]) -> list[str]:
        """Warnings of misleading outcomes. `subject_of(row)` builds the subject of a run."""
        return []

    def theory(self, runs: Runs, along: str, event: str) -> Theory:
        """The closed-form threshold of the parameter `along` for an event, for each run."""
        return Theory(np.full(len(runs), np.nan), [])

    def perturbations(self, runs: Runs) -> list[Perturbation]:
        """The small changes that a threshold's sensitivity is measured with."""
        return []

    def computed(self, subject: Any, key: str) -> float:
        """The value of a key that is None in `Design.numbers`, such as a body's mass, or NaN."""
        return np.nan

    def ratio(self, subject: Any, name: str) -> float:
        """The value of one of `ratios`, or NaN if it doesn't apply to this subject."""
        return np.nan

    def closeness(self, summary: Columns, event: str) -> Floats:
        """How near each run came to an event, from 0 to 1. It guides an optimizer toward it."""
        return np.zeros(len(summary["outcome"]))

    def miss_distance(self, runs: Runs, summary: Columns, event: str) -> Floats:
        """How far each run stayed from the mark that an event has to pass, from -1 to 1.

        A threshold search tries every value where this is small, or at most 0 as by default.
        """
        return np.zeros(len(runs))

    def comes_to_rest(self, runs: Runs) -> bool:
        """Whether these runs have losses that end them, so that they are worth following."""
        return False

    def censored(self, summary: Columns, column: str) -> Flags:
        """Which runs ended before this one of `Spec.durations` did (are right-censored)."""
        return np.zeros(len(summary["outcome"]), bool)

    def differentiable(
        self,
        run: Runs,
        numbers: Mapping[str, float | None],
        names: Sequence[str],
        friction: CustomLaw | None = None,
    ) -> Differentiable:
        """One run as a function of the parameters `names`. `numbers` is its `Design.numbers`."""
        raise InputError(f"Model {self.spec.name} has no simulator for JAX. Use sweep.run.")

    def derive(self, runs: Runs, steps: Floats, samples: Columns, names: Sequence[str]) -> Columns:
        """Compute the named `derived` columns, for runs that were simulated with these steps.

        Samples and results are indexed by run and time. Each value follows from one sample alone,
        so the times need not be consecutive. An undefined value is NaN.
        """
        return {}

    def resample(self, run: Runs, dt: float, samples: Columns) -> Columns:
        """One run's samples, with rows added between them where a plot needs finer ones."""
        return samples

    def drawing(self, run: Runs, dt: float) -> Drawing:
        """How to replay one run, which was simulated with this step."""
        raise InputError(f"Model {self.spec.name} has no replay. Try `sweep plot` instead.")

    def figure(self, run: Runs, dt: float, samples: Columns) -> tuple[Panel, ...]:
        """What to plot of one run, which was simulated with this step, given its trajectory."""
        raise InputError(f"Model {self.spec.name} has no figure of one run. Plot a whole sweep.")
