"""What an optimization is given, checked before anything is simulated or stored."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from sweep.bodies.design import BodyDesign, mass_properties
from sweep.errors import InputError, require_seed
from sweep.inputs.fields import number, shown, suggestion
from sweep.models.backend import Floats
from sweep.models.spec import Column
from sweep.plan import Points, Sweep
from sweep.report.observer import Observer
from sweep.report.text import listing, value
from sweep.studies.threshold.question import choose_along, choose_grid

# What is wished for: a quantity to make small or large, and requirements.

EDGES = ("threshold", "reliable")
_REQUIREMENT = re.compile(r"([^<>=\s]+)\s*(?:(<=|>=|==?|<|>)\s*(.+))?")


class Goal(NamedTuple):
    column: str
    maximize: bool
    worst: bool  # of the conditions, and not their mean

    @property
    def sign(self) -> int:
        """Times a score, it gives a cost."""
        return -1 if self.maximize else 1


class Requirement(NamedTuple):
    column: str
    relation: str  # <, <=, > or >=
    bound: float

    def __str__(self) -> str:
        return f"{value(self.column)}{self.relation}{value(self.bound)}"

    @property
    def sign(self) -> int:
        return 1 if self.relation[0] == "<" else -1

    def violations(self, values: Floats) -> Floats:
        """From 0, where it holds, up to 1, where there is no value."""
        excess = self.sign * (values - self.bound) / (abs(self.bound) or 1)
        excess = np.maximum(excess + 1e-12 * (len(self.relation) == 1), 0)
        return np.nan_to_num(excess / (1 + excess), nan=1)


def quantities(sweep: Sweep) -> dict[str, Column]:
    """All that a goal or a requirement can be about."""
    spec, along = sweep.model.spec, str(sweep.model.spec.along)
    numbers = [f"{spec.subject}.{key}" for it in sweep.designs.values() for key in it.numbers()]
    every = [
        Column("threshold", spec.unit(along), f"the least {along} that shows the event"),
        Column("reliable", spec.unit(along), f"the {along} from which every run shows the event"),
        *(each for each in spec.summary if each.kind in ("float", "bool")),
        *(Column(name, spec.unit(name), "of the design") for name in numbers),
        *sweep.model.ratios,
    ]
    return {each.name: each for each in every}


def read_goal(
    minimize: str | None, maximize: str | None, worst: bool, known: Mapping[str, Column]
) -> Goal:
    if (minimize is None) == (maximize is None):
        raise InputError(
            "Say what the best design is, with one of --minimize and --maximize. For example, "
            "--minimize reliable or --maximize fall_time."
        )
    flag, column = ("--minimize", minimize) if maximize is None else ("--maximize", maximize)
    return Goal(_known(flag, column, known), maximize is not None, worst)


def read_requirement(typed: str, known: Mapping[str, Column]) -> Requirement:
    flag, cure = f"--require {shown(typed)}", 'Write such as "body.mass<=0.04", in quotes.'
    if not (parts := _REQUIREMENT.fullmatch(str(typed).strip())):
        raise InputError(f"{flag} can't be read. {cure}")
    column, relation, bound = _known(flag, parts[1], known), parts[2], (parts[3] or "true").lower()
    if (
        known[column].kind == "bool"
        and bound in ("true", "false")
        and relation in (None, "=", "==")
    ):
        return Requirement(column, *((">=", 1) if bound == "true" else ("<=", 0)))
    if relation in (None, "=", "=="):
        raise InputError(f"{flag} needs a limit, with <= or >=. {cure}")
    try:
        return Requirement(column, relation, number(parts[3], known[column].unit))
    except ValueError as error:
        raise InputError(f"{flag}: {error}.") from None


def _known(flag: str, name: object, known: Mapping[str, Column]) -> str:
    if not isinstance(name, str) or name not in known:
        raise InputError(
            f"{flag}: {shown(name)} is not a result of a design; {suggestion(name, known)}"
        )
    return name


# The design variables: each axis of the body's numbers, between its ends.

MAX_VARIABLES = 12
RESOLUTION = 2e-3  # of the bounds' range, at the coarsest
NOT_A_LENGTH = 0.01  # of the bounds' range: the tolerance of a density, say
TOUCHING = 0.02


@dataclass(frozen=True)
class Variables:
    """Designs are arrays of their values, by design and variable."""

    names: list[str]
    low: Floats
    high: Floats
    written: Floats  # as the body has them
    tolerances: Floats  # by which a print may be off; 0 for a count
    decimals: list[int]

    @classmethod
    def of(cls, sweep: Sweep, design: BodyDesign, tolerance: float) -> "Variables":
        points, names = sweep.points, sweep.subject_keys(sweep.points.varying)[1:]
        if not names:
            example = next(key for key, at in reversed(design.numbers().items()) if at)
            raise InputError(
                f"There is nothing to vary. Give some numbers of the body their bounds, as "
                f"body.{example}=LOW,HIGH. `sweep body` lists them."
            )
        if partial := [name for name in names if len(points.values(name)) < 2]:
            raise InputError(f"{partial[0]} is set in only some cases. Give it one value, or two.")
        if len(names) > MAX_VARIABLES:
            raise InputError(
                f"{listing(names)} are {len(names)} design variables, and the limit is "
                f"{MAX_VARIABLES}. Give some of them one value."
            )
        low, high = np.array(
            [[end(points.values(it)) for it in names] for end in (min, max)], float
        )
        body, keys = design.build({}), [name.partition(".")[2] for name in names]
        given = {key: at for key, at in design.numbers().items() if at is not None}
        written = [(mass_properties(body) | given).get(key, np.nan) for key in keys]
        size = np.ptp(body.geometry.bounds, axis=0).max() / given.get("scale", 1)
        is_count = np.char.endswith(keys, ".copies")
        tolerances = np.select(
            [is_count, np.equal(keys, "scale"), [design.unit(key) == "m" for key in keys]],
            [0, tolerance / size, tolerance],
            NOT_A_LENGTH * (high - low) * (tolerance > 0),
        )
        finest = np.minimum(RESOLUTION * (high - low), np.where(tolerances, tolerances / 2, np.inf))
        decimals = np.where(is_count, 0, -np.floor(np.log10(finest))).astype(int).tolist()
        return cls(names, low, high, np.array(written), tolerances, decimals)

    @property
    def range(self) -> Floats:
        return self.high - self.low

    def allowed(self, designs: Floats) -> Floats:
        """Within the bounds, and with few digits."""
        return self.rounded(designs).clip(self.low, self.high)

    def rounded(self, designs: Floats, more: int = 0) -> Floats:
        columns = zip(designs.T, self.decimals, strict=True)
        return np.column_stack([each.round(n + more) for each, n in columns]) + 0.0

    def neighbours(self, design: Floats) -> Floats:
        """With each variable that has a tolerance less by it, and then more, bounds or not."""
        steps = np.diag(self.tolerances)[self.tolerances > 0]
        return self.rounded(design + np.vstack([-steps, steps]), more=4)

    def frame(self, designs: Floats) -> pd.DataFrame:
        return pd.DataFrame(designs, columns=self.names)

    def touched(self, design: Floats) -> dict[str, str]:
        """For each variable that is at a bound, which."""
        near = np.minimum(np.maximum(TOUCHING * self.range, self.tolerances), self.range / 10)
        ends = np.select(
            [design - self.low <= near, self.high - design <= near], ["low", "high"], ""
        )
        return {name: str(end) for name, end in zip(self.names, ends, strict=True) if end}


PRINT_TOLERANCE = 1e-4  # metres
BUDGET_PER_VARIABLE, BUDGETS = 750, (100, 200_000)
MAX_CONDITIONS = 256
FAR_OFF = 50  # times the body's own value


@dataclass(frozen=True)
class Question:
    sweep: Sweep
    design: BodyDesign
    variables: Variables
    conditions: Points  # of everything else; with a search, at the top of its range
    goal: Goal
    requirements: tuple[Requirement, ...]
    event: str
    span: tuple[float, float] | None  # of the search for a threshold, if one is asked about
    tolerance: float
    budget: int
    seed: int

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys([self.goal.column, *(it.column for it in self.requirements)]))

    @property
    def scoring(self) -> str:
        """All that decides a design's score, within one folder."""
        asked = self.goal, self.requirements, self.event, self.span, self.variables.names
        return repr((*asked, self.conditions.to_json(), self.sweep.model.spec.revision))

    def rows(self, designs: pd.DataFrame) -> pd.DataFrame:
        """Each design in each condition, under the design's index."""
        conditions = self.conditions.rows()
        rows = conditions.iloc[np.tile(np.arange(len(conditions)), len(designs))]
        own = designs.loc[designs.index.repeat(len(conditions))]
        return pd.concat([rows.set_axis(own.index), own], axis=1)


def pose_question(
    sweep: Sweep,
    wish: tuple[str | None, str | None],
    require: Sequence[str],
    worst: bool,
    event: str | None,
    tolerance: float | None,
    budget: int | None,
    seed: int,
    observer: Observer,
) -> Question:
    """`wish` is what to minimize, and what to maximize."""
    design, known, spec = _the_design(sweep), quantities(sweep), sweep.model.spec
    goal = read_goal(*wish, worst, known)
    requirements = tuple(read_requirement(each, known) for each in require)
    tolerance = PRINT_TOLERANCE if tolerance is None else tolerance
    size = np.ptp(design.build({}).geometry.bounds, axis=0).max()
    if not 0 <= tolerance < size / 4:
        raise InputError(
            f"--print-tolerance is in metres unless it has a unit, as 0.1mm has. {tolerance:g} m "
            f"doesn't suit a body of {size:.3g} m."
        )
    variables = Variables.of(sweep, design, tolerance)
    budget = BUDGET_PER_VARIABLE * len(variables.names) if budget is None else budget
    if not BUDGETS[0] <= budget <= BUDGETS[1]:
        raise InputError(f"--budget is from {BUDGETS[0]} to {BUDGETS[1]:,} designs, not {budget}.")
    require_seed(seed)
    events = [each.name for each in spec.events]
    if event not in (None, *events):
        raise InputError(f"--event is one of {listing(events)} here, not {shown(event)}.")
    if sweep.uncertainty:
        observer.warn("`uncertainty` is left out here. To allow for a number, make it an axis.")
    columns, span = [goal.column, *(each.column for each in requirements)], None
    for name in (it for it in columns if "." in it and it not in sweep.points.names):
        key = name.partition(".")[2]
        if design.numbers()[key] is None and key not in mass_properties(design.build({})):
            raise InputError(
                f"{name} isn't written as a number, so it can't be a goal or a requirement. Ask "
                "about the numbers that it follows from."
            )
    for each in requirements:
        if doubt := _far_off(each, known[each.column].unit, sweep, design, size):
            observer.warn(doubt)
    conditions = sweep.points.without(variables.names)
    if set(columns) & set(EDGES):
        along, span = choose_along(sweep, None), _span(sweep, observer)
        conditions = conditions.without([along])
        conditions = Points({**conditions.grid, along: (span[1],)}, conditions.cases)
    if conditions.count > MAX_CONDITIONS:
        raise InputError(
            f"{listing(conditions.varying)} make {conditions.count:,} conditions for each design. "
            f"Keep to {MAX_CONDITIONS}."
        )
    asked = goal, requirements, event or events[0], span
    return Question(sweep, design, variables, conditions, *asked, tolerance, budget, seed)


def _far_off(limit: Requirement, unit: str, sweep: Sweep, design: BodyDesign, size: float) -> str:
    """A warning of a limit that is probably in another unit, such as grams."""
    body, key = mass_properties(design.build({})), limit.column.partition(".")[2]
    what, usual, least, most = {
        "s": ("a run lasts", sweep.settings.duration, 0, 1),
        "m": ("the body's size is", size, 0, FAR_OFF),
        "kg": ("the body's mass is", body["mass"], 1 / FAR_OFF, FAR_OFF),
        "kg m^2": ("its axial inertia is", body["inertia.axial"], 0, FAR_OFF),
        "kg/m^3": ("it is written as", design.numbers().get(key) or 0, 1 / FAR_OFF, FAR_OFF),
    }.get(unit, ("", 0, 0, 0))
    if not (usual and limit.bound) or least <= abs(limit.bound) / usual <= most:
        return ""
    return (
        f"--require {limit} is in {unit}, and {what} {usual:.3g} {unit}. If you meant another "
        "unit, write it after the number."
    )


def _the_design(sweep: Sweep) -> BodyDesign:
    design, *others = sweep.designs.values()
    if not isinstance(design, BodyDesign):
        raise InputError(f"Model {sweep.settings.model} has no body to design.")
    if others:
        raise InputError(f"One body is designed at a time. Choose, as with body={design.name}.")
    return design


def _span(sweep: Sweep, observer: Observer) -> tuple[float, float]:
    along = choose_along(sweep, None)
    low, high = choose_grid(sweep, along, 0.1, observer).values[[0, -1]].tolist()
    if low < 0:
        raise InputError(f"The least {along} is sought from 0 up, so its range can't be negative.")
    return low, high
