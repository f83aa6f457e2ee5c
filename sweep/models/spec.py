"""What a model declares about itself, so that the higher layers need not know its physics."""

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, NamedTuple, Protocol

from sweep.inputs.plausible import ANY, Plausible
from sweep.models.backend import Columns
from sweep.models.runs import Runs

Value = float | str
Precision = Literal["float32", "float64"]
# A sound run gives a valid answer, a failed one gives none, and an undecided one needs more time.
Role = Literal["sound", "failed", "undecided"]

# The value of a number that the model works out for each run. It is this word in configs and in a
# sweep's points, NaN in columns of runs, and null in stored tables.
AUTO = "auto"

MAX_ERROR = 0.01  # a run with a greater value in `Spec.error_column` is suspect
PLAUSIBLE_FRICTION = Plausible(0, 3, "more than racing tyres have")
PLAUSIBLE_GRAVITY = Plausible(0, 30, "more than any planet has", least=0.5)


def in_column(value: Value | None) -> Value:
    """A parameter's value as a column of runs holds it. None leaves a design's number as it is."""
    return math.nan if value is None or value == AUTO else value


@dataclass(frozen=True)
class Parameter:
    """A number from `low` to `high`, both included, or one of `choices`.

    A number whose default is AUTO also takes that word.
    """

    name: str
    default: Value
    unit: str
    meaning: str
    low: float = -math.inf
    high: float = math.inf
    choices: tuple[str, ...] = ()
    plausible: Plausible = ANY  # a value outside this is refused, unless it is given with a unit
    default_is_typical: bool = False  # the default is a guess, which a fit lists as an assumption
    # What stored runs that lack this parameter were made with, if that isn't the default.
    legacy: Value | None = None
    # AUTO means 0 where one of these parameters is a number, so the default is then stored as 0.
    auto_needs: tuple[str, ...] = ()
    optional: bool = False  # runs that never state it have no such column
    whole: bool = False  # it is an integer, such as a seed

    @property
    def takes_auto(self) -> bool:
        return self.default == AUTO and not self.choices

    @property
    def default_value(self) -> Value:
        """The default, with a number converted to a float as in a run's parameters."""
        return self.default if isinstance(self.default, str) else float(self.default)

    @property
    def legacy_value(self) -> Value:
        """The value in runs that were stored before the parameter existed."""
        value = self.default if self.legacy is None else self.legacy
        return value if isinstance(value, str) else float(value)


@dataclass(frozen=True)
class Column:
    """A column of a summary or a trajectory."""

    name: str
    unit: str
    meaning: str
    kind: Literal["float", "int", "bool", "text"] = "float"
    aliases: tuple[str, ...] = ()  # other headers for it in measured data, in lower case


@dataclass(frozen=True)
class Outcome:
    """One of the values of the summary's column `outcome`."""

    name: str
    symbol: str  # one ASCII character, for maps
    meaning: str
    role: Role = "sound"
    remedy: str = ""  # the remedy for a failure, if not a smaller step: precision=float64


@dataclass(frozen=True)
class Event:
    """Something that a run does or doesn't do: a boolean column, and the column of its time."""

    name: str  # flipped
    time: str  # flip_time
    verb: str  # flip
    until: str = ""  # what a run did until a terminal event: stayed up
    otherwise: str = ""  # what a run did that will never have it: never stood
    criteria: tuple[str, ...] = ()  # the parameters that say what counts as one


class Design(Protocol):
    """The description of a body or an arena, from which the subject of a run is built."""

    @property
    def name(self) -> str: ...

    @property
    def definition(self) -> dict[str, Any]:
        """Plain JSON that names no file, and from which `Spec.design` makes an equal design."""

    @property
    def identity(self) -> dict[str, Any]:
        """The part of `definition` that affects results: no descriptions or suggested launches."""

    def numbers(self) -> dict[str, float | None]:
        """Each key that can be swept, and its value as written; None where it is computed."""

    def build(self, changes: Mapping[str, float]) -> Any:
        """The subject that the model simulates, with some of `numbers` changed."""

    def warnings(self, swept: Sequence[str], variants: Sequence[Mapping[str, float]]) -> list[str]:
        """Warn of likely mistakes in it, its `swept` keys or its `variants`."""

    def check_swept(self, swept: Sequence[str], variants: Sequence[Mapping[str, float]]) -> None:
        """Raise FieldError if these keys can't be swept over these `variants`."""

    def check_units(self, variants: Sequence[Mapping[str, float]]) -> None:
        """Raise FieldError for a bare number in the wrong unit that none of `variants` mends."""

    def plausible(self, key: str, changes: Mapping[str, float]) -> Plausible:
        """The range of a bare value for one of `numbers`, in the variant with these changes."""


class DesignFiles(Protocol):
    """How to find and read designs that are bundled, or written in other formats than YAML."""

    BUNDLED_FOLDER: str  # empty if none are bundled
    BUNDLED_SUFFIXES: tuple[str, ...]  # besides YAML's
    IDENTIFYING_KEY: str  # a key by which a design's file can be told from a config

    def file_mapping(self, path: Path, read_text: Callable[[Path], str]) -> dict[str, Any]: ...

    def text_mapping(self, text: str, source: str) -> dict[str, Any]: ...

    def inline_files(
        self, mapping: Mapping[str, Any], folder: Path
    ) -> tuple[dict[str, Any], list[Path]]:
        """Replace the file names in a mapping by the files' data, and also return their paths."""


class Prior(NamedTuple):
    """What is known of a number before a measurement."""

    name: str
    shape: Literal["uniform", "log", "normal"]  # log is uniform in the logarithm
    first: float  # the lower bound, or the mean of a normal distribution
    second: float  # the upper bound, or the standard deviation


class Experiment(Protocol):
    """What a real experiment leaves to chance, so that a fit can integrate it out.

    A `run` is one run of the config, whose subject is the design as it is written.
    """

    @property
    def length_error(self) -> float:
        """The standard deviation of a measured length, in metres."""

    @property
    def sizes(self) -> tuple[str, ...]:
        """The keys of a design that size all of it. An uncertainty of one replaces that error."""

    def priors(self, unstated: Collection[str], sought: Collection[str], run: Runs) -> list[Prior]:
        """The priors of those `unstated` parameters that differ from one experiment to another.

        The parameters that are `sought` have priors of the config's.
        """

    def widened(self, prior: Prior, measured: Columns, times: Columns) -> Prior:
        """One of those priors, with a higher upper bound if the measurement needs that.

        `measured` has the values of each column, and `times` has their times.
        """

    def folds(self, run: Runs, measured: Columns) -> dict[str, float]:
        """The columns that a measurement can't tell from their mirror image, and about what value.

        Such a measurement reads the lesser of the two.
        """

    def parameters(self, values: Columns) -> Columns:
        """The parameters of runs, from columns in which some were drawn from `priors`."""

    def mismeasured(self, design: Design, run: Runs) -> list[Any]:
        """Subjects that are `alike`, and each have one length off by `length_error`."""

    def alike(self, run: Runs, subject: Any) -> bool:
        """Whether a subject's numbers correspond to those of the run's, as `Offsets` needs."""


@dataclass(frozen=True)
class SnapshotSpec:
    """The format of snapshots, which hold the state of every point of a run at some times."""

    folder: str  # inside the results
    item: str  # the column that numbers the points
    columns: tuple[Column, ...]  # with x y z, vx vy vz, mass, radius and group among them
    count: Callable[[Any], int]  # the number of a subject's points


@dataclass(frozen=True)
class Spec:
    """A model's names, parameters, columns, outcomes and events."""

    name: str
    noun: str  # what one run simulates, for reports: top
    subject: str  # the config key of the design, and the prefix of its numbers: body
    design: Callable[[str, Mapping[str, Any]], Design]  # parses a name and mapping, or FieldError
    design_unit: Callable[[str], str]  # the unit of a key of `Design.numbers`
    parameters: tuple[Parameter, ...]
    summary: tuple[Column, ...]  # `outcome` among them
    trajectory: Callable[[Sequence[Design]], tuple[Column, ...]]  # its columns after run_id and t
    outcomes: tuple[Outcome, ...]  # in the order of reports
    events: tuple[Event, ...]  # the first is the one that reports are about
    along: str | None  # the default parameter of a threshold search; None takes the longest axis
    error_column: str | None  # a summary column that measures numerical error, such as energy drift
    precision: Precision
    converges: bool  # whether a finer step gives a better answer
    terminal_events: tuple[Event, ...] = ()  # these end most runs, so only their time matters
    durations: tuple[str, ...] = ()  # summary columns that say how long something took or lasted
    fractions: tuple[str, ...] = ()  # summary columns from 0 to 1 that a finer step must reproduce
    categories: tuple[str, ...] = ()  # summary columns of integer categories, which reports count
    # A summary column, and its value at launch from a table of runs. `check` compares the loss.
    decays: tuple[str, Callable[[Any], Any]] | None = None
    revision: int = 1  # stored with the runs. Raise it when a correction changes results
    design_files: DesignFiles | None = None
    snapshots: SnapshotSpec | None = None
    launch: tuple[str, ...] = ()  # the parameters that each measurement of a fit has its own of
    experiment: Experiment | None = None
    # Runs are costly and their details chaotic, so studies make fewer, with looser tolerances.
    chaotic: bool = False
    # Times and values may be of any magnitude. So a run has a fixed number of samples by default, a
    # replay has a fixed length, and trajectories are stored in float64.
    scale_free: bool = False

    @property
    def usual_parameters(self) -> tuple[Parameter, ...]:
        """The parameters that every run has a column for."""
        return tuple(each for each in self.parameters if not each.optional)

    @property
    def all_events(self) -> tuple[Event, ...]:
        return (*self.events, *self.terminal_events)

    def outcomes_that_are(self, role: Role) -> list[str]:
        return [each.name for each in self.outcomes if each.role == role]

    def parameter(self, name: str) -> Parameter | None:
        return next((each for each in self.parameters if each.name == name), None)

    def takes_auto(self, name: str) -> bool:
        return any(each.name == name and each.takes_auto for each in self.parameters)

    def non_default(self, values: Mapping[str, Value]) -> dict[str, Value]:
        """The values that a config would have to state. Names that are no parameters count too."""
        known = {each.name: each for each in self.parameters}
        found = {k: v for k, v in values.items() if k not in known or v != known[k].default}
        zeros = [k for k, v in found.items() if k in known and known[k].auto_needs and v == 0]
        others = found.keys() - zeros
        implied = [name for name in zeros if others.intersection(known[name].auto_needs)]
        return {name: each for name, each in found.items() if name not in implied}

    def unit(self, name: str) -> str:
        """The unit of a parameter, a design's number or a summary column; empty if it has none."""
        if name.startswith(f"{self.subject}."):
            return self.design_unit(name.partition(".")[2])
        known: tuple[Parameter | Column, ...] = (*self.parameters, *self.summary)
        return next((each.unit for each in known if each.name == name), "")
