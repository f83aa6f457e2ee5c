"""What an optimization is given, checked before anything is simulated or stored."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from sweep.bodies.design import BodyDesign, mass_properties
from sweep.errors import InputError, require_seed
from sweep.fields import shown
from sweep.plan import Points, Sweep
from sweep.studies.optimize.goal import (
    EDGES,
    Goal,
    Requirement,
    quantities,
    read_goal,
    read_requirement,
)
from sweep.studies.optimize.variables import Variables
from sweep.studies.threshold.question import choose_along, choose_grid
from sweep.view.observer import Observer
from sweep.view.text import listing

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
    for warning in sweep.warnings:
        observer.warn(warning)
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
