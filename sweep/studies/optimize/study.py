"""An optimization from start to end: search, confirm and store."""

import hashlib
import shutil
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from sweep.config import load_sweep
from sweep.config.arguments import Arguments
from sweep.report.observer import Observer
from sweep.store import Results
from sweep.store.destination import Destination
from sweep.studies.body.save import save_body
from sweep.studies.optimize.findings import OptimumFindings
from sweep.studies.optimize.question import Question, pose_question
from sweep.studies.optimize.scorer import Care, Scorer
from sweep.studies.optimize.search import Archive, Winner, by_merit, confirm, search
from sweep.studies.optimize.stored import (
    FIGURE,
    FILES,
    TABLE,
    Best,
    Notes,
    Scores,
    StoredOptimum,
    changes_of,
    require_optimum,
    stored_optimum,
)
from sweep.studies.study import Config, Context, Search

if TYPE_CHECKING:
    from sweep.report.plots.style import Plot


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

    best_run = "the best design"
    load = staticmethod(stored_optimum)
    findings = staticmethod(OptimumFindings)

    def run(self, context: Context) -> StoredOptimum:
        sweep = load_sweep(self.config, self.overrides, as_bounds=True)
        question = pose_question(
            sweep,
            (self.minimize, self.maximize),
            self.require,
            self.worst,
            self.event,
            self.print_tolerance,
            self.budget,
            self.seed,
            context.observer,
        )
        destination = context.start(sweep)
        run_optimization(question, destination, context)
        optimum = require_optimum(Results(destination.path))
        if optimum.notes.best:
            from sweep.report.plots.style import save_figure

            figure = self.plot(optimum, None, None, None).figure
            save_figure(figure, optimum.folder / FIGURE, context.observer.warn)
        return optimum

    @staticmethod
    def plot(result: StoredOptimum, x: str | None, y: str | None, color: str | None) -> "Plot":
        from sweep.studies.optimize.plot import plot_designs, plot_optimum

        return plot_designs(result, x, y, color) if x or y or color else plot_optimum(result)


def run_optimization(question: Question, destination: Destination, context: Context) -> None:
    observer = context.observer
    sweep, earlier = question.sweep, destination.stored_table(TABLE)
    if earlier and earlier[1]["question"] != _digest(question):
        destination = replace(
            destination,
            clash="the goal, the bounds, the conditions, the budget or the seed changed",
        )
    with context.open(sweep, destination) as (evaluator, writer):
        memory = writer.checkpoints / "optimize"
        archive = Archive(scorer := Scorer(question, evaluator, memory))
        observer.begin("Trying designs", question.budget)
        as_written = np.full((1, len(question.variables.names)), np.nan)
        notes = _notes(question, scorer.score(as_written, Care(closely=True)).iloc[0])
        kept = destination.stored_table(TABLE)
        try:
            search(archive)
            winner = confirm(archive)
        except (KeyboardInterrupt, SystemExit):
            if len(archive) and not (kept and kept[1]["finished"]):
                StoredOptimum(destination.path, sweep, _table(archive), notes).write(writer)
            raise
        table = _table(archive)
        if winner:
            own = table.index == winner.design_id
            rows = question.rows(table.loc[own, question.variables.names])[:1]
            rows = rows.assign(dt=sweep.steps(sweep.runs(rows)))
            [run_id] = evaluator.store_probes(rows, writer, "Storing the best design")
            table.loc[own, ["best", "run_id", "score"]] = True, run_id, winner.own["score"]
        stale = earlier[1]["best"]["files"] if earlier and earlier[1]["best"] else ()
        for name in (FIGURE, *stale):
            (destination.path / Path(name).name).unlink(missing_ok=True)
        best = _best(question, winner, notes, destination.path, observer) if winner else None
        if best:
            table.loc[table["best"], "worst_score"] = best.worst["score"] or np.nan
        StoredOptimum(
            destination.path, sweep, table, replace(notes, finished=True, best=best)
        ).write(writer)
        shutil.rmtree(memory, ignore_errors=True)


def _digest(question: Question) -> str:
    variables = question.variables
    asked = question.scoring, variables.low.tolist(), variables.high.tolist()
    effort = question.tolerance, question.budget, question.seed
    return hashlib.sha256(repr((asked, effort)).encode()).hexdigest()[:32]


def _notes(question: Question, before: "pd.Series[Any]") -> Notes:
    variables, conditions = question.variables, question.conditions
    ends = np.column_stack([variables.low, variables.high]).tolist()
    values = {name: list(conditions.values(name)) for name in conditions.names}
    written = [None if np.isnan(each) else each for each in variables.written.tolist()]
    return Notes(
        question=_digest(question),
        body=question.design.name,
        goal=question.goal,
        requirements=list(question.requirements),
        event=question.event,
        span=list(question.span) if question.span else None,
        bounds=dict(zip(variables.names, ends, strict=True)),
        written=dict(zip(variables.names, written, strict=True)),
        fixed={name: own[0] for name, own in values.items() if name not in conditions.varying},
        conditions={name: values[name] for name in conditions.varying},
        tolerance=question.tolerance,
        seed=question.seed,
        finished=False,
        before=_scores(question, before),
        best=None,
    )


def _scores(question: Question, row: "pd.Series[Any]") -> Scores:
    names = ["score", *(each.column for each in question.requirements if each.column in row)]
    numbers = {name: None if pd.isna(row[name]) else float(row[name]) for name in names}
    return {"status": str(row["status"]), "censored": bool(row["censored"]), **numbers}


def _table(archive: Archive) -> pd.DataFrame:
    question, table, robust = archive.scorer.question, archive.table, archive.robust
    held = robust[(robust["violation"] == 0) & (robust["shortfall"] == 0)]
    required = [each.column for each in question.requirements]
    names = dict.fromkeys([*question.variables.names, "score", "status", *required])
    return pd.concat([table.index.to_frame(name="design_id"), table[list(names)]], axis=1).assign(
        worst_score=question.goal.sign * held["cost"],
        neighbour_of=table["neighbour_of"].astype("Int64"),
        round=table["round"],
        best=False,
        run_id=pd.Series(pd.NA, table.index, dtype="Int64"),
    )


def _best(
    question: Question, winner: Winner, notes: Notes, folder: Path, observer: Observer
) -> Best:
    names = question.variables.names
    values = winner.own[names].astype(float)
    design = question.design.changed(
        changes_of(notes.fixed | dict(zip(names, values, strict=True)))
    )
    files = save_body(design, folder / f"{FILES}.yaml", observer)
    files |= save_body(design, folder / f"{FILES}.stl", observer)
    family = pd.concat([pd.DataFrame([winner.own, winner.finer]), winner.neighbours])
    family = family[family["status"] != "impossible"].reset_index(drop=True)
    worst = family.loc[by_merit(family)[-1]]
    moved = worst[names].astype(float) - values
    off = str(moved.abs().idxmax()) if moved.any() else ""
    return Best(
        own=_scores(question, winner.own),
        finer=_scores(question, winner.finer),
        longer=_scores(question, winner.longer),
        worst=_scores(question, worst),
        off=off,
        off_by=float(f"{moved[off]:.3g}") if off else 0.0,
        touched=question.variables.touched(np.array(values, float)),
        files={path.name: holds for path, holds in files.items()},
    )
