"""An optimization in a results folder: a table of all designs, with notes on the winner."""

from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from sweep.bodies.design import BodyDesign
from sweep.config import load_design_sweep
from sweep.errors import InputError
from sweep.models.spec import Column, Value
from sweep.plan import Sweep
from sweep.report.text import value
from sweep.store import Draft, Results
from sweep.studies.optimize.question import Goal, Requirement, quantities

TABLE = "designs"
FIGURE = "best.png"

Scores = dict[str, Any]  # a design's status, score and required columns, with None for no value


@dataclass(frozen=True)
class Best:
    """The winner's scores. The names of the fields are stored as keys."""

    own: Scores  # at the nominal settings
    finer: Scores  # at half the step
    longer: Scores  # at twice the duration
    worst: Scores  # the worst of `own`, `finer`, and the neighbours at half the step
    off: str  # the variable in which the worst neighbour differs, or empty if none is the worst
    off_by: float  # that difference
    touched: dict[str, str]  # low or high, for each variable that is at a bound
    files: dict[str, str]  # the name of each file that was saved, and what it holds
    limited: list[str] = field(default_factory=list)  # the body's quantities that are at a limit


@dataclass(frozen=True)
class Notes:
    """The metadata of designs.parquet. The names of the fields are its keys."""

    question: str  # `Question.digest`
    body: str
    goal: Goal
    requirements: list[Requirement]
    event: str
    span: list[float] | None  # the range of the threshold search
    bounds: dict[str, list[float]]
    written: dict[str, float | None]  # each variable in the starting design
    fixed: dict[str, Value]  # the parameters that have one value
    conditions: dict[str, list[Value]]  # the other axes
    tolerance: float  # of printing, in metres
    seed: int
    finished: bool
    before: Scores  # of the starting design
    best: Best | None
    revision: int = 1  # of the model. The store adds it


@dataclass(frozen=True)
class StoredOptimum:
    folder: Path
    sweep: Sweep
    table: pd.DataFrame  # a row for each design
    notes: Notes

    @property
    def run_id(self) -> int | None:
        return next(map(int, self.table["run_id"].dropna()), None)

    @property
    def values(self) -> dict[str, float]:
        """The variables of the best design."""
        row = self.table[self.table["best"]].iloc[0]
        return {name: float(row[name]) for name in self.notes.bounds}

    @property
    def column(self) -> Column:
        """The goal's quantity."""
        return quantities(self.sweep)[self.notes.goal.column]

    def design(self, best: bool) -> BodyDesign:
        """The best design, or else the starting one."""
        design, values = self.sweep.designs[self.notes.body], self.values if best else {}
        assert isinstance(design, BodyDesign)
        parameters: dict[str, Any] = self.notes.fixed | values
        names = self.sweep.subject_keys(parameters)[1:]
        return design.changed({name.partition(".")[2]: parameters[name] for name in names})

    def to_print(self) -> BodyDesign:
        """The best design, from best.yaml if possible, since only that names any mesh file."""
        design = self.design(best=True)
        with suppress(InputError):
            [saved] = load_design_sweep(str(self.folder / "best.yaml")).designs.values()
            if isinstance(saved, BodyDesign) and saved.identity == design.identity:
                return saved
        return design

    def write(self, draft: Draft) -> None:
        known, score = quantities(self.sweep), self.column
        described = [
            Column("design_id", "", "counts from 0, in the order in which they were tried", "int"),
            Column("score", score.unit, f"{score.name}, over the conditions"),
            Column("status", "", "ok, no_score, unmet, apart or impossible", "text"),
            Column("worst_score", score.unit, "the worst of its own and its neighbours'"),
            Column("neighbour_of", "", "the design that it is a tolerance away from", "int"),
            Column("round", "", "of the search", "int"),
            Column("best", "", "whether it is the winner", "bool"),
            Column("run_id", "", "the stored run of the winner", "int"),
        ]
        required = (known[each.column] for each in self.notes.requirements)
        described += [Column(each.name, each.unit, each.meaning) for each in required]
        draft.write_table(TABLE, self.table, described, asdict(self.notes))


def stored_optimum(results: Results) -> StoredOptimum | None:
    if (stored := results.table(TABLE)) is None:
        return None
    designs, notes = stored
    notes["goal"], notes["best"] = Goal(*notes["goal"]), notes["best"] and Best(**notes["best"])
    notes["requirements"] = [Requirement(*each) for each in notes["requirements"]]
    return StoredOptimum(results.path, results.sweep, designs, Notes(**notes))


def describe_optimum(results: Results) -> tuple[dict[str, Any], str] | None:
    """What the optimization was asked, and what it found."""
    if (optimum := stored_optimum(results)) is None:
        return None
    notes, goal = optimum.notes, optimum.notes.goal
    limits = [f"{it.column}{it.relation}{value(it.bound)}" for it in notes.requirements]
    asked = {
        "maximize" if goal.maximize else "minimize": goal.column,
        "worst": goal.worst,
        "require": limits or "none",
        "event": notes.event,
        **notes.bounds,
        **notes.fixed,
        **notes.conditions,
        **({str(optimum.sweep.along): notes.span} if notes.span else {}),
        "print_tolerance": notes.tolerance,
        "seed": notes.seed,
    }
    if not notes.best:
        return asked, "no design will do" if notes.finished else "stopped"
    return asked, f"{goal.column}={value(notes.best.own['score'], 4)}"
