"""Designs in, scores out, with what ranks those that have none."""

from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from sweep.bodies.body import Body
from sweep.bodies.design import mass_properties
from sweep.config import limits
from sweep.models.backend import Columns, Floats
from sweep.report.observer import Observer
from sweep.studies.evaluate import Evaluator, remembered
from sweep.studies.optimize.question import EDGES, Question
from sweep.studies.soundness import unhealthy, with_role
from sweep.studies.threshold.probes import Indices, Prober, Trace, cuts, to_find_band
from sweep.studies.threshold.question import CLOSE, SearchGrid

# The threshold and the reliable spin of many designs, which all show the event at the top.

QUICK = CLOSE._replace(tolerance=0.004, scanned=8)
STRAYS = 3  # probes are as far apart as their distance from the edge, over this


def find_edges(
    question: Question, evaluator: Evaluator, rows: pd.DataFrame, closely: bool
) -> pd.DataFrame:
    """`closely` is as `sweep threshold` looks. The quick way takes a tenth of the probes."""
    assert question.span
    settings, along = CLOSE if closely else QUICK, str(question.sweep.along)
    grid = SearchGrid.over(question.span, settings.tolerance, settings)
    prober = Prober(evaluator, rows.reset_index(drop=True), along, question.event, grid)

    def quickly(trace: Trace) -> Indices:
        allowed = np.full(len(trace.positions) - 1, np.inf)
        if "threshold" in question.columns:
            allowed[trace.edges[:1]] = 1
        for last in trace.edges[-1:] if "reliable" in question.columns else ():
            allowed[last + 1 :] = (trace.positions[last + 2 :] - trace.positions[last]) / STRAYS
            allowed[last + 1 :] = np.maximum(allowed[last + 1 :], 2)
            allowed[last] = 1
        return cuts(trace.positions, allowed)

    found = []
    for trace in prober.refine(prober.scan(), to_find_band if closely else quickly).values():
        values, misses = grid.values[trace.positions], np.flatnonzero(~trace.happened)
        reliable = np.append(values, np.nan)[misses[-1] + 1 if len(misses) else 0]
        found.append((np.append(values[trace.happened], np.nan)[0], reliable))
    return pd.DataFrame(found, rows.index, ["threshold", "reliable"])


LONGER = (2, 4, 8, 16)  # times the duration, for a run that outlasts it
RUNS_AT_ONCE = 4096
DESIGNS_AT_ONCE = 256


class Care(NamedTuple):
    closely: bool = False  # and so even where a requirement already rules the design out
    step: float = 1  # times the usual one
    time: float = 1


class _Quiet(Observer):
    """The progress of a round is counted in designs."""

    def __init__(self, observer: Observer) -> None:
        self._observer = observer

    def warn(self, message: str) -> None:
        self._observer.warn(message)


@dataclass(frozen=True)
class Scorer:
    question: Question
    evaluator: Evaluator
    memory: Path

    def score(self, designs: Floats, care: Care = Care()) -> pd.DataFrame:  # noqa: B008
        """A row for each, with its `status`, its `score` and each column that is required.

        `violation` is how far it is from the requirements, and `shortfall` from having a score.
        A `censored` score is where the range or the time ran out, and the true one lies beyond.
        """
        step = int(np.clip(RUNS_AT_ONCE // self.question.conditions.count, 1, DESIGNS_AT_ONCE))
        found = []
        for first in range(0, len(designs), step):
            some = designs[first : first + step]
            asked = self.question.scoring, care, some
            found.append(remembered(self.memory, asked, partial(self._score, some, care)))
            self.evaluator.observer.advance(len(some))
        return pd.concat(found, ignore_index=True)

    def _score(self, values: Floats, care: Care) -> pd.DataFrame:
        question, goal = self.question, self.question.goal
        designs = question.variables.frame(values)
        table = self._of_bodies(designs)
        sound = table["status"].eq("ok")
        known = [it for it in question.requirements if it.column in table]
        table["violation"] = sum((it.violations(table[it.column].to_numpy()) for it in known), 0.0)
        worth_running = sound & (table["violation"].eq(0) | care.closely)
        runs = self._of_runs(question.rows(designs[worth_running]), care)
        by_design = runs.groupby(level=0)
        for each in (it for it in question.requirements if it not in known):
            own = pd.Series(each.violations(runs[each.column].to_numpy(float)), runs.index)
            table["violation"] += own.groupby(level=0).mean().reindex(table.index, fill_value=1)
            table[each.column] = _worst(runs[each.column], each.sign)
        if goal.column in runs:
            scores = runs[goal.column]
            mean = by_design[goal.column].mean().where(scores.notna().groupby(level=0).all())
            table["score"] = _worst(scores, goal.sign) if goal.worst else mean
            shortfalls = scores.isna() * (1 - 0.99 * runs["nearness"])
            table["shortfall"] = shortfalls.groupby(level=0).mean()
        else:
            table["score"] = table[goal.column]
            table["shortfall"] = table["score"].isna().astype(float)
        table["shortfall"] = table["shortfall"].fillna(1)
        table["censored"] = by_design["censored"].any().reindex(table.index, fill_value=False)
        table["status"] = np.select(
            [~sound, table["violation"] > 0, table["score"].isna()],
            [table["status"], "unmet", "no_score"],
            "ok",
        )
        table.loc[~sound, ["score", "violation"]] = np.nan, np.inf
        return table.drop(columns=question.variables.names, errors="ignore")

    def _of_bodies(self, designs: pd.DataFrame) -> pd.DataFrame:
        """Each one's `status` so far, and what is asked of its body."""
        question, sweep = self.question, self.question.sweep
        rows = question.rows(designs)
        rows = rows[~rows.index.duplicated()]
        rows = rows[sweep.possible(rows)]
        table = pd.DataFrame({"status": "impossible"}, designs.index)
        runs = sweep.runs(rows)
        # A published top may be given as its mass properties, and the parts that touch the floor.
        parts = question.design.build({}).parts if "inertia" in question.design.measured else 1
        whole = runs.of_subject(lambda body: body.parts <= parts)
        table.loc[rows.index, "status"] = np.where(whole, "ok", "apart")
        for name in question.columns:
            if name not in (*EDGES, *(each.name for each in sweep.model.spec.summary)):
                own = [self._number(runs.subjects[n], name) for n in runs.subject_index]
                written = rows[name] if name in rows else pd.Series(np.nan, rows.index)
                table[name] = written.fillna(pd.Series(own, rows.index, dtype=float))
        return table

    def _number(self, body: Body, name: str) -> float:
        key = name.partition(".")[2]
        if not key:
            return self.question.sweep.model.ratio(body, name)
        written = self.question.design.numbers()[key]
        return mass_properties(body).get(key, np.nan if written is None else written)

    def _of_runs(self, rows: pd.DataFrame, care: Care) -> pd.DataFrame:
        """For each of these rows, the columns that take a simulation."""
        question, model = self.question, self.question.sweep.model
        summarized = [it.name for it in model.spec.summary if it.name in question.columns]
        names = summarized + [name for name in EDGES if name in question.columns]
        found = pd.DataFrame(np.nan, range(len(rows)), names).assign(nearness=0.0, censored=False)
        if not names or rows.empty:
            return found.set_axis(rows.index)
        owners, rows = rows.index, rows.reset_index(drop=True)
        rows["dt"] = care.step * question.sweep.steps(question.sweep.runs(rows))
        evaluator = replace(self.evaluator, observer=_Quiet(self.evaluator.observer))
        evaluator = evaluator.with_settings(duration=care.time * question.sweep.settings.duration)
        summary = self._sound(evaluator, rows)
        found[summarized] = summary[summarized].astype(float)
        timed = [it.name for it in model.spec.events if it.time == question.goal.column]
        found["nearness"] = model.nearness(_arrays(summary), next(iter(timed), question.event))
        found["nearness"] = found["nearness"].fillna(0)
        for name in summarized:
            found[name], censored = self._to_its_end(evaluator, rows, summary, name)
            found["censored"] |= censored & (name == question.goal.column)
            if any(it.column == name and it.sign > 0 for it in question.requirements):
                found[name] = found[name].mask(censored)  # it may be past any upper limit
        if question.span and (eventful := summary[question.event].eq(True)).any():
            edges = find_edges(question, evaluator, rows[eventful], care.closely)
            for name in edges.columns.intersection(names):
                found[name] = edges[name]
                found["censored"] |= found[name].eq(question.span[0]) & (
                    name == question.goal.column
                )
        return found.set_axis(owners)

    def _sound(self, evaluator: Evaluator, rows: pd.DataFrame) -> pd.DataFrame:
        """Summaries, with nothing for a run that went wrong."""
        summary, spec = evaluator.summaries(rows), self.question.sweep.model.spec
        wrong = np.asarray(with_role(summary, spec, "failed") | unhealthy(summary, spec))
        return summary[~wrong].reindex(rows.index)

    def _to_its_end(
        self, evaluator: Evaluator, rows: pd.DataFrame, summary: pd.DataFrame, name: str
    ) -> tuple["pd.Series[float]", "pd.Series[bool]"]:
        """A column with more time for the runs that need it, and those that need still more."""
        model, usual = self.question.sweep.model, evaluator.sweep.settings.duration
        values, duration = summary[name].astype(float), usual
        waiting = summary.index[model.outlasted(_arrays(summary), name)]
        for factor in LONGER:
            if waiting.empty or factor * usual / rows["dt"].min() > limits.STEPS:
                break
            duration = factor * usual
            summary = self._sound(evaluator.with_settings(duration=duration), rows.loc[waiting])
            values[waiting] = summary[name].astype(float)
            waiting = summary.index[model.outlasted(_arrays(summary), name)]
        values[waiting] = values[waiting].fillna(duration)
        return values, pd.Series(rows.index.isin(waiting), rows.index)


def _arrays(table: pd.DataFrame) -> Columns:
    return {str(name): each.to_numpy() for name, each in table.items()}


def _worst(values: "pd.Series[float]", sign: int) -> "pd.Series[float]":
    """Of each design's conditions. It has no value if any of them has none."""
    costs = (sign * values).fillna(np.inf).groupby(level=0).max()
    return sign * costs.replace(np.inf, np.nan)
