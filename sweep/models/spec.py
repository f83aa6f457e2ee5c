"""What a model declares about itself, so that nothing above it needs to know its physics."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Protocol

Value = float | str
Precision = Literal["float32", "float64"]
# A failed run says nothing about the physics, and an undecided one needs more time.
Role = Literal["sound", "failed", "undecided"]

UNHEALTHY = 0.01  # in a model's `health` column
LIKELY_FRICTION = 3  # above racing tyres'
LIKELY_GRAVITY = 30  # m/s², above any planet's


@dataclass(frozen=True)
class Parameter:
    """A number from `low` to `high`, both included, or one of `choices`."""

    name: str
    default: Value
    unit: str
    meaning: str
    low: float = -math.inf
    high: float = math.inf
    choices: tuple[str, ...] = ()
    likely: float = math.inf  # more than this is probably a slip, and gets a warning
    guessed: bool = False  # the default is only typical, so a fit says that it took it as exact

    @property
    def standing(self) -> Value:
        """The default, as runs hold it."""
        return self.default if isinstance(self.default, str) else float(self.default)


@dataclass(frozen=True)
class Column:
    name: str
    unit: str
    meaning: str
    kind: Literal["float", "int", "bool", "text"] = "float"
    aliases: tuple[str, ...] = ()  # what the header of a measurement may call it, in lower case


@dataclass(frozen=True)
class Outcome:
    name: str
    symbol: str  # one ASCII character, for maps
    meaning: str
    role: Role = "sound"
    cure: str = ""  # for a failure that a smaller step doesn't mend: precision=float64


@dataclass(frozen=True)
class Event:
    """Something that a run does or doesn't do: a boolean column, and the column of its time."""

    name: str  # flipped
    time: str  # flip_time
    verb: str  # flip


class Design(Protocol):
    """The thing that is simulated, a body or an arena, with numbers that can be swept."""

    @property
    def name(self) -> str: ...

    @property
    def definition(self) -> dict[str, Any]:
        """Plain JSON that names no file, and from which `Spec.design` makes an equal design."""

    @property
    def identity(self) -> dict[str, Any]:
        """The part of `definition` that decides results, without remarks and suggestions."""

    def numbers(self) -> dict[str, float | None]:
        """Each key that can be swept, and its value as written; None where it is computed."""

    def build(self, changes: Mapping[str, float]) -> Any:
        """The subject that the model simulates, with some of `numbers` changed."""

    def warnings(self, swept: Sequence[str], variants: Sequence[Mapping[str, float]]) -> list[str]:
        """What looks like a mistake in it, in sweeping these `numbers`, or in these changes."""


class DesignFiles(Protocol):
    """For designs that are bundled, or that can be written in other formats than YAML."""

    BUNDLED_FOLDER: str  # empty if none are bundled
    BUNDLED_SUFFIXES: tuple[str, ...]  # besides YAML's
    TELLTALE_KEY: str  # shows that a design was given in place of a config

    def file_mapping(self, path: Path, read_text: Callable[[Path], str]) -> dict[str, Any]: ...

    def text_mapping(self, text: str, source: str) -> dict[str, Any]: ...

    def inline_files(
        self, mapping: Mapping[str, Any], folder: Path
    ) -> tuple[dict[str, Any], list[Path]]:
        """The mapping with data in place of the files that it names, and those files."""


@dataclass(frozen=True)
class SnapshotSpec:
    """For a run of many points, whose states are stored at some of the times of its samples."""

    folder: str  # inside the results
    item: str  # the column that numbers the points
    columns: tuple[Column, ...]  # with x y z, vx vy vz, mass, radius and group among them
    count: Callable[[Any], int]  # of a subject's points


@dataclass(frozen=True)
class Spec:
    name: str
    noun: str  # what a run is of: top
    subject: str  # the config key of the design, and the prefix of its numbers: body
    design: Callable[[str, Mapping[str, Any]], Design]  # from a name and a mapping, or FieldError
    design_unit: Callable[[str], str]  # of a key of a design's `numbers`
    parameters: tuple[Parameter, ...]
    summary: tuple[Column, ...]  # `outcome` among them
    trajectory: Callable[[Sequence[Design]], tuple[Column, ...]]  # after run_id and t
    outcomes: tuple[Outcome, ...]  # in the order of reports
    events: tuple[Event, ...]  # the first is the one that reports are about
    along: str | None  # the parameter whose threshold people usually want; None is a sweep's axis
    health: str | None  # a summary column that stays near 0 in a sound run
    precision: Precision
    converges: bool  # whether a finer step gives a better answer
    endings: tuple[Event, ...] = ()  # events that most runs come to, so that only their time tells
    durations: tuple[str, ...] = ()  # summary columns that say how long something took or lasted
    shares: tuple[str, ...] = ()  # and those from 0 to 1 that a finer step must give again
    tallies: tuple[str, ...] = ()  # and those of whole numbers that name something, to be counted
    spent: tuple[str, str] | None = None  # a final value, and the parameter that it started at
    revision: int = 1  # stored with the runs. Raise it when a correction changes results
    design_files: DesignFiles | None = None
    snapshots: SnapshotSpec | None = None
    # Runs are costly and their details chaotic. Studies take few, and ask less of their agreement.
    chaotic: bool = False
    # Its times and values may be of any size. So a run has a set number of samples by default, a
    # replay has a set length, and trajectories are stored in float64.
    scale_free: bool = False

    @property
    def all_events(self) -> tuple[Event, ...]:
        return (*self.events, *self.endings)

    def outcomes_that_are(self, role: Role) -> list[str]:
        return [each.name for each in self.outcomes if each.role == role]

    def parameter(self, name: str) -> Parameter | None:
        return next((each for each in self.parameters if each.name == name), None)

    def unit(self, name: str) -> str:
        """The unit of a parameter, a design's number or a summary column; empty if it has none."""
        if name.startswith(f"{self.subject}."):
            return self.design_unit(name.partition(".")[2])
        known: tuple[Parameter | Column, ...] = (*self.parameters, *self.summary)
        return next((each.unit for each in known if each.name == name), "")
