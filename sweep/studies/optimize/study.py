"""An optimization from start to end: search, confirm the finalists, and store the winner."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from sweep.bodies.design import BodyDesign
from sweep.bodies.files import mesh_files
from sweep.config import load_sweep
from sweep.config.arguments import Arguments
from sweep.errors import InputError, require_seed
from sweep.models.backend import Floats
from sweep.plan import Sweep
from sweep.report.observer import Observer
from sweep.store import Draft, Writer
from sweep.studies.body.save import body_files
from sweep.studies.optimize.findings import optimum_findings
from sweep.studies.optimize.question import Goal, Question, Requirement, Variables, quantities
from sweep.studies.optimize.scorer import PRECISE, Scorer
from sweep.studies.optimize.search import (
    Archive,
    Winner,
    approach_limits,
    best_first,
    confirm,
    evolve,
    make_robust,
)
from sweep.studies.optimize.stored import FIGURE, TABLE, Best, Notes, StoredOptimum, stored_optimum
from sweep.studies.study import Config, Context, Search

if TYPE_CHECKING:
    from sweep.report.plots.style import Plot

PRINT_TOLERANCE = 1e-4  # metres, by default
BUDGET_PER_VARIABLE = 750  # designs, by default
AT_LIMIT = 0.005  # of a limit: a value this near to it is reported as at it


@dataclass(frozen=True)
class OptimizeStudy(Search[StoredOptimum]):
    config: Config
    overrides: Arguments = ()
    minimize: str | None = None
    maximize: str | None = None
    require: Sequence[str] = ()
    worst: bool = False
    event: str | None = None
    print_tolerance: float | None = None
    budget: int | None = None
    seed: int = 0

    command, figure, best_run = "optimize", FIGURE, "the best design"
    missing = "designs. `sweep optimize CONFIG` makes them."
    load = staticmethod(stored_optimum)
    findings = staticmethod(optimum_findings)

    def run(self, context: Context) -> StoredOptimum:
        question = self.question(context.observer)
        sweep, rng = question.sweep, np.random.default_rng(self.seed)
        destination = context.start(sweep)
        with self.checkpointed(context, sweep, destination) as (evaluator, writer, checkpoints):
            earlier = stored[1] if (stored := destination.stored_table(TABLE)) else {}
            archive, allowed = _opening(Scorer(question, evaluator, checkpoints), rng)
            notes, winner = _starting_notes(archive.scorer), None
            try:
                if not archive.scorer.dry:
                    evolve(archive, rng, allowed)
                    make_robust(archive, rng)
                    winner = confirm(archive)
            except (KeyboardInterrupt, SystemExit):
                if len(archive) and not earlier.get("finished"):
                    with writer.publishing(self.command, provisional=True) as draft:
                        StoredOptimum(destination.path, sweep, _table(archive), notes).write(draft)
                raise
            optimum = StoredOptimum(destination.path, sweep, _table(archive), notes)
            # A search that found nothing doesn't take the place of one that did.
            with writer.publishing(self.command, bool(winner) or not earlier.get("best")) as draft:
                _write(optimum, winner, archive.scorer, writer, draft)
                optimum = self.load_and_draw(draft, writer, context.observer)
        return replace(optimum, folder=destination.path)

    def question(self, observer: Observer) -> Question:
        """Read and check all input."""
        require_seed(self.seed)
        sweep = load_sweep(self.config, self.overrides, as_bounds=True)
        design, known = _starting_design(sweep), quantities(sweep)
        goal = Goal.read(self.minimize, self.maximize, self.worst, known)
        requirements = tuple(Requirement.read(each, known) for each in self.require)
        tolerance = PRINT_TOLERANCE if self.print_tolerance is None else self.print_tolerance
        variables = Variables.of(sweep, design, tolerance)
        budget = BUDGET_PER_VARIABLE * len(variables.names) if self.budget is None else self.budget
        event = sweep.model.spec.events[0].name if self.event is None else self.event
        question = Question(
            sweep, design, variables, goal, requirements, event, tolerance, budget, self.seed
        )
        for typed, each in zip(self.require, requirements, strict=True):
            question.check_unit(typed, each)
        return question.checked(observer)

    @staticmethod
    def plot(result: StoredOptimum, x: str | None, y: str | None, color: str | None) -> "Plot":
        from sweep.studies.optimize.plot import plot_designs, plot_optimum

        return plot_designs(result, x, y, color) if x or y or color else plot_optimum(result)


def _starting_design(sweep: Sweep) -> BodyDesign:
    design, *others = sweep.designs.values()
    if not isinstance(design, BodyDesign):
        raise InputError(f"Model {sweep.settings.model} has no body to design.")
    if others:
        raise InputError(f"One body is designed at a time. Choose, as with body={design.name}.")
    return design


def _opening(scorer: Scorer, rng: np.random.Generator) -> tuple[Archive, Floats]:
    """The archive to search in, and some designs that are known to meet the limits on the body.

    If no body meets them, it is the dry archive of those that were measured.
    """
    measured = Archive(replace(scorer, dry=True))
    if not scorer.question.limits:
        return Archive(scorer), np.empty((0, len(measured.variables.names)))
    approach_limits(measured, rng)
    allowed = measured.values(measured.allowed())
    is_out_of_reach = measured.table["ruled_out"].any() and not len(allowed)
    return measured if is_out_of_reach else Archive(scorer), allowed


def _starting_notes(scorer: Scorer) -> Notes:
    """The metadata before the search: the question, and the starting design's scores."""
    question = scorer.question
    scorer.evaluator.observer.begin("Trying designs", question.budget)
    variables, conditions = question.variables, question.conditions
    unchanged = np.full((1, len(variables.names)), np.nan)  # NaN keeps the body file's value
    ends = np.column_stack([variables.low, variables.high]).tolist()
    values = {name: list(conditions.values(name)) for name in conditions.names}
    initial = [None if np.isnan(each) else each for each in variables.initial.tolist()]
    return Notes(
        question=question.digest,
        body=question.design.name,
        goal=question.goal,
        requirements=list(question.requirements),
        event=question.event,
        span=list(question.span) if question.span else None,
        bounds=dict(zip(variables.names, ends, strict=True)),
        written=dict(zip(variables.names, initial, strict=True)),
        fixed={name: it[0] for name, it in values.items() if name not in conditions.varying},
        conditions={name: values[name] for name in conditions.varying},
        tolerance=question.tolerance,
        seed=question.seed,
        finished=False,
        before=_scores(question, scorer.score(unchanged, PRECISE).iloc[0]),
        best=None,
    )


def _scores(question: Question, row: "pd.Series[Any]") -> dict[str, Any]:
    """A row of the scorer's table, as the notes store it."""
    names = ["score", *(each.column for each in question.requirements if each.column in row)]
    numbers = {name: None if pd.isna(row[name]) else float(row[name]) for name in names}
    return {"status": str(row["status"]), "censored": bool(row["censored"]), **numbers}


def _table(archive: Archive) -> pd.DataFrame:
    """The rows of designs.parquet, with no winner marked yet."""
    question, table, robust = archive.scorer.question, archive.table, archive.robust
    feasible = robust[(robust["violation"] == 0) & (robust["shortfall"] == 0)]
    required = [each.column for each in question.requirements]
    names = dict.fromkeys([*question.variables.names, "score", "status", *required])
    return pd.concat([table.index.to_frame(name="design_id"), table[list(names)]], axis=1).assign(
        worst_score=question.goal.sign * feasible["cost"],
        neighbour_of=table["neighbour_of"].astype("Int64"),
        round=table["round"],
        best=False,
        run_id=pd.Series(pd.NA, table.index, dtype="Int64"),
    )


def _write(
    optimum: StoredOptimum, winner: Winner | None, scorer: Scorer, writer: Writer, draft: Draft
) -> None:
    """Store the winner's run, and put the designs and the winner's files in the draft."""
    question, table, best = scorer.question, optimum.table, None
    if winner:
        row = [winner.design_id]
        run = question.rows(table.loc[row, question.variables.names], count=1)
        run = run.assign(dt=question.sweep.steps(question.sweep.runs(run)))
        [run_id] = scorer.evaluator.store_probes(run, writer, "Storing the best design")
        table.loc[row, ["best", "run_id", "score"]] = True, run_id, winner.trials["score"][0]
        files = _write_body(optimum.design(best=True), draft.path, scorer.evaluator.observer)
        best = _best(winner, question, files)
        table.loc[row, "worst_score"] = best.worst["score"]
    replace(optimum, notes=replace(optimum.notes, finished=True, best=best)).write(draft)


def _write_body(design: BodyDesign, folder: Path, observer: Observer) -> dict[str, str]:
    """Write the winner's body file and STL, and describe each file by its name."""
    files = body_files(design, folder / "best.stl", observer)
    if design.file.mesh and design.file.mesh.source:  # a copy, so that the answer stands alone
        source, definition = Path(design.file.mesh.source), design.definition
        for each in mesh_files(source):
            copy = folder / f"mesh{each.name.removeprefix(source.stem)}"
            files[copy] = each.read_bytes(), "a copy of the body's mesh"
        definition["mesh"]["source"] = str(folder.resolve() / f"mesh{source.suffix}")
        design = BodyDesign(design.name, definition)
    files = body_files(design, folder / "best.yaml", observer) | files
    for path, (contents, _) in files.items():
        path.write_bytes(contents)
    return {path.name: description for path, (_, description) in files.items()}


def _best(winner: Winner, question: Question, files: dict[str, str]) -> Best:
    """The winner's scores, with its worst case."""
    names, trials = question.variables.names, winner.trials
    worst = best_first(trials[trials["status"] != "impossible"])[-1]
    offsets = (trials[names] - trials[names].iloc[0]).iloc[worst]
    off = str(offsets.abs().idxmax()) if offsets.any() else ""
    return Best(
        own=_scores(question, trials.iloc[0]),
        finer=_scores(question, trials.iloc[1]),
        longer=_scores(question, winner.longer),
        worst=_scores(question, trials.iloc[worst]),
        off=off,
        off_by=float(f"{offsets[off]:.3g}") if off else 0.0,
        touched=question.variables.at_bounds(trials[names].to_numpy()[0]),
        files=files,
        limited=[it.column for it in question.limits if _is_active(it, trials[it.column])],
    )


def _is_active(limit: Requirement, values: "pd.Series[float]") -> bool:
    """Whether the first of these values is at the limit, but for room for its neighbours'."""
    excess = limit.excess(np.asarray(values, float))
    return bool(excess[0] + 2 * (np.nanmax(excess) - excess[0]) > -AT_LIMIT)
