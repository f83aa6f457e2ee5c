"""The input of an optimization: its objective, its requirements and its design variables."""

import hashlib
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations
from typing import NamedTuple

import numpy as np
import pandas as pd

from sweep.bodies.body import Size
from sweep.bodies.design import BodyDesign, mass_properties
from sweep.errors import InputError, shown, suggestion
from sweep.inputs.plausible import ANY, DENSITY, Plausible
from sweep.inputs.units import has_unit, number
from sweep.models.backend import Flags, Floats
from sweep.models.spec import Column
from sweep.plan import Points, Sweep
from sweep.report.observer import Observer
from sweep.report.text import listing, value
from sweep.studies.study import search_bounds
from sweep.studies.threshold.question import choose_along, choose_grid

THRESHOLDS = ("threshold", "reliable")  # the quantities that take a threshold search
BUDGETS = (100, 200_000)  # the fewest and the most designs
MAX_CONDITIONS = 256
RESOLUTION = 2e-3  # of the bounds' range: a variable is rounded at least this finely
OTHER_TOLERANCE = 0.01  # of the bounds' range: the printing tolerance of what is not a length
AT_BOUND = 0.02  # of the bounds' range: a value this near to a bound is reported as at it
SUSPECT_FACTOR = 50  # a bare limit of over this times the body's value is in another unit
REQUIREMENT = re.compile(r"([^<>=\s]+)\s*(?:(<=|>=|==?|<|>)\s*(.+))?")
RELATIONS = str.maketrans({"≤": "<=", "≥": ">="})
UNCLEAR_SIZES = ("size", "length", "radius", "thickness")  # each could mean several measures


# The reprs of Goal and Requirement are hashed into a stored digest, so their names must stay.
class Goal(NamedTuple):
    """The objective."""

    column: str
    maximize: bool
    worst: bool  # score the worst of the conditions, and not their mean

    @classmethod
    def read(
        cls, minimize: str | None, maximize: str | None, worst: bool, known: Mapping[str, Column]
    ) -> "Goal":
        if (minimize is None) == (maximize is None):
            raise InputError(
                "Say what the best design is, with one of --minimize and --maximize. For example, "
                "--minimize reliable or --maximize fall_time."
            )
        flag, column = ("--minimize", minimize) if maximize is None else ("--maximize", maximize)
        return cls(_known(flag, column, known), maximize is not None, worst)

    @property
    def sign(self) -> int:
        """The factor that turns a score into a cost, which is minimized."""
        return -1 if self.maximize else 1


class Requirement(NamedTuple):
    """An inequality constraint."""

    column: str
    relation: str  # <, <=, > or >=
    bound: float

    @classmethod
    def read(cls, typed: str, known: Mapping[str, Column]) -> "Requirement":
        flag, hint = f"--require {shown(typed)}", 'Write such as "body.mass<=40 g", in quotes.'
        if not (parts := REQUIREMENT.fullmatch(str(typed).translate(RELATIONS).strip())):
            raise InputError(f"{flag} can't be read. {hint}")
        column, relation = _known(flag, parts[1], known), parts[2]
        if relation in (None, "=", "=="):
            wanted = (parts[3] or "true").lower()
            if known[column].kind != "bool" or wanted not in ("true", "false"):
                raise InputError(f"{flag} needs a limit, with <= or >=. {hint}")
            return cls(column, ">=", 1) if wanted == "true" else cls(column, "<=", 0)
        try:
            return cls(column, relation, number(parts[3], known[column].unit))
        except ValueError as error:
            raise InputError(f"{flag}: {error}.") from None

    def __str__(self) -> str:
        return f"{value(self.column)}{self.relation}{value(self.bound)}"

    @property
    def sign(self) -> int:
        """1 for an upper limit, and -1 for a lower one."""
        return 1 if self.relation[0] == "<" else -1

    def excess(self, values: Floats) -> Floats:
        """How far each value lies past the limit, as a share of it. It is negative within it."""
        strictness = 1e-9 if self.relation in ("<", ">") else 0
        return self.sign * (values - self.bound) / (abs(self.bound) or 1) + strictness

    def excludes(self, other: "Requirement") -> bool:
        """Whether no value meets both."""
        middle = np.array((self.bound + other.bound) / 2)
        are_opposed = self.column == other.column and self.sign != other.sign
        return are_opposed and bool(self.excess(middle) > 0 or other.excess(middle) > 0)

    def violations(self, values: Floats) -> Floats:
        """Each value's constraint violation, squashed into [0, 1]: 0 if it holds, 1 for NaN."""
        excess = np.maximum(self.excess(values), 0)
        return np.nan_to_num(excess / (1 + excess), nan=1)


@dataclass(frozen=True)
class Variables:
    """The design variables. A set of designs is an array of (design, variable)."""

    names: list[str]
    low: Floats
    high: Floats
    initial: Floats  # the values of the starting design
    tolerances: Floats  # the error that printing may give each; 0 for a count
    decimals: list[int]  # the decimal places to which each is rounded

    @classmethod
    def of(cls, sweep: Sweep, design: BodyDesign, tolerance: float) -> "Variables":
        """Each `body.*` axis is a variable, and its ends are its bounds."""
        size = _size(design)
        if not 0 <= tolerance < size / 4:
            raise InputError(
                "--print-tolerance is in metres unless it has a unit, and "
                f"{tolerance:g} m doesn't suit a body of {size:.3g} m"
                + (Plausible(0, size / 4).hint(tolerance, "m") if tolerance > 0 else ".")
            )
        if not (names := sweep.subject_keys(sweep.points.varying)[1:]):
            example = next(key for key, at in reversed(design.numbers().items()) if at)
            raise InputError(
                f"There is nothing to vary. Give some numbers of the body their bounds, as "
                f"body.{example}=LOW,HIGH. `sweep body` lists them."
            )
        low, high = search_bounds(sweep.points, names, "design variables")
        keys = [name.partition(".")[2] for name in names]
        given = {key: at for key, at in design.numbers().items() if at is not None}
        initial = [(mass_properties(design.build({})) | given).get(key, np.nan) for key in keys]
        is_count = _is_count(keys)
        tolerances = np.select(
            [is_count, np.equal(keys, "scale"), [design.unit(key) == "m" for key in keys]],
            [0, tolerance / (size / given.get("scale", 1)), tolerance],
            OTHER_TOLERANCE * (high - low) if tolerance else 0.0,
        )
        finest = np.minimum(RESOLUTION * (high - low), np.where(tolerances, tolerances / 2, np.inf))
        decimals = np.where(is_count, 0, -np.floor(np.log10(finest))).astype(int).tolist()
        return cls(names, low, high, np.array(initial), tolerances, decimals)

    @property
    def range(self) -> Floats:
        return self.high - self.low

    @property
    def resolution(self) -> Floats:
        """The step to which each is rounded."""
        return 10.0 ** -np.array(self.decimals)

    @property
    def small_steps(self) -> Floats:
        """For finite differences: each variable's tolerance or one like it, and 0 for a count."""
        like_it = OTHER_TOLERANCE * self.range * ~_is_count(self.names)
        return np.where(self.tolerances, self.tolerances, like_it)

    def snapped(self, designs: Floats) -> Floats:
        """These designs, rounded and clipped to the bounds."""
        return self._rounded(designs).clip(self.low, self.high)

    def neighbours(self, design: Floats, steps: Floats | None = None) -> Floats:
        """The design with each variable in turn a tolerance lower, and then higher, unclipped.

        `steps` replace the tolerances. A variable with none has no neighbours.
        """
        steps = self.tolerances if steps is None else steps
        steps = np.diag(steps)[steps > 0]
        return self._rounded(design + np.vstack([-steps, steps]), extra_decimals=4)

    def frame(self, designs: Floats) -> pd.DataFrame:
        return pd.DataFrame(designs, columns=self.names)

    def at_bounds(self, design: Floats) -> dict[str, str]:
        """For each variable that is at a bound, `low` or `high`."""
        near = np.minimum(np.maximum(AT_BOUND * self.range, self.tolerances), self.range / 10)
        at_low, at_high = design - self.low <= near, self.high - design <= near
        ends = np.select([at_low, at_high], ["low", "high"], "")
        return {name: str(end) for name, end in zip(self.names, ends, strict=True) if end}

    def _rounded(self, designs: Floats, extra_decimals: int = 0) -> Floats:
        columns = zip(designs.T, self.decimals, strict=True)
        return np.column_stack([each.round(n + extra_decimals) for each, n in columns]) + 0.0


@dataclass(frozen=True)
class Question:
    """The optimization problem. Each design is run in every one of its `conditions`."""

    sweep: Sweep
    design: BodyDesign
    variables: Variables
    goal: Goal
    requirements: tuple[Requirement, ...]
    event: str
    tolerance: float  # of printing, in metres
    budget: int  # designs
    seed: int
    span: tuple[float, float] | None = None  # the range of the threshold search, if one is needed

    @property
    def columns(self) -> list[str]:
        """The quantities of the goal and the requirements."""
        return list(dict.fromkeys([self.goal.column, *(it.column for it in self.requirements)]))

    @property
    def limits(self) -> list[Requirement]:
        """The requirements that the body alone decides."""
        return [it for it in self.requirements if is_of_body(self.sweep, it.column)]

    @cached_property
    def conditions(self) -> Points:
        """The combinations of all other parameters, at the top of a threshold search's range."""
        points = self.sweep.points.without(self.variables.names)
        if not self.span:
            return points
        points = points.without([along := str(self.sweep.along)])
        return Points({**points.grid, along: (self.span[1],)}, points.cases)

    @property
    def scoring_key(self) -> str:
        """A key of everything that decides a design's score, within one folder."""
        asked = self.goal, self.requirements, self.event, self.span, self.variables.names
        return repr((*asked, self.conditions.to_json(), self.sweep.model.spec.revision))

    @property
    def digest(self) -> str:
        """A hash of the whole question, by which a folder with its answer is recognised."""
        problem = self.scoring_key, self.variables.low.tolist(), self.variables.high.tolist()
        options = self.tolerance, self.budget, self.seed
        return hashlib.sha256(repr((problem, options)).encode()).hexdigest()[:32]

    @cached_property
    def _condition_rows(self) -> pd.DataFrame:
        return self.conditions.rows()

    def rows(self, designs: pd.DataFrame, count: int | None = None) -> pd.DataFrame:
        """Each design's parameters in all conditions, or the first `count`, under its index."""
        conditions = self._condition_rows[:count]
        rows = conditions.iloc[np.tile(np.arange(len(conditions)), len(designs))]
        repeated = designs.loc[designs.index.repeat(len(conditions))]
        return pd.concat([rows.set_axis(repeated.index), repeated], axis=1)

    def checked(self, observer: Observer) -> "Question":
        """Refuse what can't be answered, warn of likely mistakes, and fill in the `span`."""
        sweep, events = self.sweep, [each.name for each in self.sweep.model.spec.events]
        if not BUDGETS[0] <= self.budget <= BUDGETS[1]:
            raise InputError(
                f"--budget is from {BUDGETS[0]} to {BUDGETS[1]:,} designs, not {self.budget}."
            )
        if self.event not in events:
            raise InputError(f"--event is one of {listing(events)} here, not {shown(self.event)}.")
        for one, other in combinations(self.requirements, 2):
            if one.excludes(other):
                raise InputError(f"No design can meet both {one} and {other}. Change one of them.")
        if sweep.uncertainty:
            observer.warn("`uncertainty` is left out here. To allow for a number, make it an axis.")
        computed = mass_properties(self.design.build({}))
        for name in (
            it for it in sweep.subject_keys(self.columns)[1:] if it not in sweep.points.names
        ):
            key = name.partition(".")[2]
            if self.design.numbers().get(key, 0) is None and key not in computed:
                raise InputError(
                    f"{name} isn't written as a number, so it can't be a goal or a requirement. "
                    "Ask about the numbers that it follows from."
                )
        span = _threshold_span(sweep, observer) if set(self.columns) & set(THRESHOLDS) else None
        question = replace(self, span=span)
        if (conditions := question.conditions).count > MAX_CONDITIONS:
            raise InputError(
                f"{listing(conditions.varying)} make {conditions.count:,} conditions for each "
                f"design. Keep to {MAX_CONDITIONS}."
            )
        return question

    def check_unit(self, typed: str, limit: Requirement) -> None:
        """Refuse a bare limit that is so far from the body's value that it is in another unit."""
        if has_unit(re.split("[<>=≤≥]", str(typed))[-1]):
            return
        unit, far = quantities(self.sweep)[limit.column].unit, SUSPECT_FACTOR
        body, size = mass_properties(self.design.build({})), _size(self.design)
        duration, volume = self.sweep.settings.duration, self.design.build({}).size.volume
        least = size / 5 if limit.column.partition(".")[2] in Size._fields else 0
        plausible = {
            "s": Plausible(0, 10 * duration, f"longer than a run of {duration:g} s"),
            "m": Plausible(0, 10 * size, f"too long for a body of {size:.3g} m", least),
            "m^3": Plausible(0, far * volume, f"too much for a body of {volume:.3g} m^3"),
            "kg": Plausible(0, far * body["mass"], f"too much for one of {body['mass']:.3g} kg"),
            "kg m^2": Plausible(0, far * body["inertia.axial"], "too much for this body"),
            "kg/m^3": DENSITY,
        }.get(unit, ANY)
        if refusal := plausible.refusal("the limit", limit.bound, unit):
            raise InputError(f"--require {limit}: {refusal}.")


def quantities(sweep: Sweep) -> dict[str, Column]:
    """Everything that a goal or a requirement can be about."""
    spec, along = sweep.model.spec, str(sweep.model.spec.along)
    numbers = [f"{spec.subject}.{key}" for it in sweep.designs.values() for key in it.numbers()]
    sizes = [f"{spec.subject}.{key}" for key in Size._fields]
    every = [
        Column("threshold", spec.unit(along), f"the least {along} that shows the event"),
        Column("reliable", spec.unit(along), f"the {along} from which every run shows the event"),
        *(each for each in spec.summary if each.kind in ("float", "bool")),
        *(Column(name, spec.unit(name), "of the design") for name in numbers),
        *(Column(name, spec.unit(name), "of the whole body") for name in sizes),
        *sweep.model.ratios,
    ]
    return {each.name: each for each in every}


def is_of_body(sweep: Sweep, name: str) -> bool:
    """Whether one of `quantities` follows from the body alone, with no run."""
    return name not in (*THRESHOLDS, *(each.name for each in sweep.model.spec.summary))


def _is_count(names: Sequence[str]) -> Flags:
    return np.char.endswith(names, ".copies")


def _threshold_span(sweep: Sweep, observer: Observer) -> tuple[float, float]:
    """The range in which each design's threshold is sought."""
    along = choose_along(sweep, None)
    low, high = choose_grid(sweep, along, 0.1, observer).values[[0, -1]].tolist()
    if low < 0:
        raise InputError(f"The least {along} is sought from 0 up, so its range can't be negative.")
    return low, high


def _known(flag: str, name: object, known: Mapping[str, Column]) -> str:
    """A quantity's full name. That of one of the body's may be typed without `body.`."""
    for spelling in (str(name), f"body.{name}"):
        if spelling in known:
            return spelling
    key = str(name).removeprefix("body.")
    if key in UNCLEAR_SIZES:
        cure = (
            "the body's size is body.diameter, body.height (along its axis), body.width (along x) "
            "and body.depth (along y)"
        )
    elif key == "weight":
        cure = "did you mean body.mass?"
    else:
        cure = suggestion(name, known)
    raise InputError(f"{flag}: {shown(name)} is not a result of a design; {cure}")


def _size(design: BodyDesign) -> float:
    """The longest side of the body's bounding box."""
    return np.ptp(design.build({}).geometry.bounds, axis=0).max()
