"""The objective function: builds each design, runs it in every condition, and scores it."""

from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from sweep.bodies.body import Body, Size
from sweep.bodies.design import mass_properties
from sweep.config import limits
from sweep.models.backend import Columns, Floats
from sweep.report.observer import Observer
from sweep.studies.evaluate import Evaluator, memoized
from sweep.studies.optimize.question import THRESHOLDS, Question, is_of_body
from sweep.studies.soundness import unhealthy, with_role
from sweep.studies.threshold import probes
from sweep.studies.threshold.probes import Indices, Prober, Stretch, Trace
from sweep.studies.threshold.question import THOROUGH, SearchGrid

COARSE = THOROUGH._replace(tolerance=0.004, scan_size=8, sparse=True)  # only ranks the designs
PROBE_DENSITY = 3  # past the last edge, a quick search steps by its distance from it over this
EXTENSIONS = (2, 4, 8, 16)  # multiples of the duration, for a run that outlasts it
TO_REST = 256  # one more, for a run that is sure to end, and takes no more steps once it has
MAX_RUNS, MAX_DESIGNS = 4096, 256  # in one checkpoint


class Accuracy(NamedTuple):
    """The numerical settings with which a design is scored."""

    precise: bool  # find thresholds as `sweep threshold` does
    step: float = 1  # a factor on dt
    duration: float = 1  # a factor on the duration


QUICK, PRECISE = Accuracy(precise=False), Accuracy(precise=True)


@dataclass(frozen=True)
class Scorer:
    """Scores designs in batches, which are memoized on disk so that a search can resume."""

    question: Question
    evaluator: Evaluator
    checkpoints: Path
    dry: bool = False  # build and measure the designs, but run none

    def score(self, designs: Floats, accuracy: Accuracy = QUICK) -> pd.DataFrame:
        """A row for each design, with its variables, each required column, and these:

        status      ok, no_score, unmet, apart or impossible
        ruled_out   whether its body misses a limit, so that it was not run
        score       the goal's quantity over the conditions. `cost` is this, signed for minimizing
        violation   how far the design is from meeting the requirements
        shortfall   how far it is from having a score: 0 with one, and small if it nearly flips
        censored    whether the range or the time ran out, so that the true score lies beyond
        """
        question, found = self.question, []
        step = int(np.clip(MAX_RUNS // question.conditions.count, 1, MAX_DESIGNS))
        for first in range(0, len(designs), step):
            batch = designs[first : first + step]
            key = (question.scoring_key, self.dry), accuracy, batch
            found.append(memoized(self.checkpoints, key, partial(self._score, batch, accuracy)))
            is_free = found[-1]["ruled_out"] & (not self.dry and not accuracy.precise)
            self.evaluator.observer.advance(int((~is_free).sum()))
        table = question.variables.frame(designs).join(pd.concat(found, ignore_index=True))
        return table.assign(cost=(question.goal.sign * table["score"]).fillna(np.inf))

    def _score(self, values: Floats, accuracy: Accuracy) -> pd.DataFrame:
        question, goal = self.question, self.question.goal
        designs, table = question.variables.frame(values), self.body_columns(values)
        buildable = table["status"].eq("ok")
        violations = (it.violations(table[it.column].to_numpy()) for it in question.limits)
        table["violation"] = sum(violations, 0.0)
        table["ruled_out"] = buildable & table["violation"].gt(0)
        worth_running = buildable & ~table["ruled_out"] & (not self.dry)
        runs = self._run_columns(question.rows(designs[worth_running]), accuracy)
        by_design = runs.groupby(level=0)
        for each in (it for it in question.requirements if it not in question.limits):
            by_run = pd.Series(each.violations(runs[each.column].to_numpy(float)), runs.index)
            table["violation"] += by_run.groupby(level=0).mean().reindex(table.index, fill_value=1)
            table[each.column] = _worst(runs[each.column], each.sign)
        if goal.column in runs:
            scores = runs[goal.column]
            mean = by_design[goal.column].mean().where(scores.notna().groupby(level=0).all())
            table["score"] = _worst(scores, goal.sign) if goal.worst else mean
            shortfalls = scores.isna() * (1 - 0.99 * runs["closeness"])
            table["shortfall"] = shortfalls.groupby(level=0).mean()
        else:
            table["score"] = table[goal.column]
            table["shortfall"] = table["score"].isna().astype(float)
        table["shortfall"] = table["shortfall"].fillna(1)
        table["censored"] = by_design["censored"].any().reindex(table.index, fill_value=False)
        table["status"] = np.select(
            [~buildable, table["violation"] > 0, table["score"].isna()],
            [table["status"], "unmet", "no_score"],
            "ok",
        )
        table.loc[~buildable, ["score", "violation"]] = np.nan, np.inf
        return table.drop(columns=question.variables.names, errors="ignore")

    def body_columns(self, values: Floats) -> pd.DataFrame:
        """Each design's `status` before any run, and the quantities that its body alone gives."""
        question, sweep = self.question, self.question.sweep
        designs = question.variables.frame(values)
        rows = question.rows(designs, count=1)
        rows = rows[sweep.possible(rows)]
        table = pd.DataFrame({"status": "impossible"}, designs.index)
        runs = sweep.runs(rows)
        # A published top may be given as its mass properties, and the parts that touch the floor.
        parts = question.design.build({}).parts if "inertia" in question.design.measured else 1
        whole = runs.of_subject(lambda body: body.parts <= parts)
        table.loc[rows.index, "status"] = np.where(whole, "ok", "apart")
        for name in question.columns:
            if is_of_body(sweep, name):
                computed = runs.of_subject(partial(self._body_value, name))
                given = rows[name] if name in rows else pd.Series(np.nan, rows.index)
                table[name] = given.fillna(pd.Series(computed, rows.index, dtype=float))
        return table

    def _body_value(self, name: str, body: Body) -> float:
        """A ratio of the body, or a `body.<key>` that is computed or else given in its file."""
        key = name.partition(".")[2]
        if not key:
            return self.question.sweep.model.ratio(body, name)
        if key in Size._fields:
            return float(getattr(body.size, key))
        written = self.question.design.numbers()[key]
        return mass_properties(body).get(key, np.nan if written is None else written)

    def _run_columns(self, rows: pd.DataFrame, accuracy: Accuracy) -> pd.DataFrame:
        """For each row, the quantities that take a simulation, and its `closeness` to the event."""
        question, model = self.question, self.question.sweep.model
        summarized = [it.name for it in model.spec.summary if it.name in question.columns]
        names = summarized + [name for name in THRESHOLDS if name in question.columns]
        found = pd.DataFrame(np.nan, range(len(rows)), names).assign(closeness=0.0, censored=False)
        if not names or rows.empty:
            return found.set_axis(rows.index)
        design_ids, rows = rows.index, rows.reset_index(drop=True)
        rows["dt"] = accuracy.step * question.sweep.steps(question.sweep.runs(rows))
        evaluator = replace(self.evaluator, observer=Observer())  # progress is counted in designs
        duration = accuracy.duration * question.sweep.settings.duration
        evaluator = evaluator.with_settings(duration=duration)
        summary = self._summaries(evaluator, rows)
        timed = [it.name for it in model.spec.events if it.time == question.goal.column]
        closeness = model.closeness(_arrays(summary), next(iter(timed), question.event))
        found["closeness"] = pd.Series(closeness).fillna(0)
        for name in summarized:
            found[name], censored = self._extended(evaluator, rows, summary, name)
            found["censored"] |= censored & (name == question.goal.column)
            if any(it.column == name and it.sign > 0 for it in question.requirements):
                found[name] = found[name].mask(censored)  # it may be past any upper limit
        if question.span and (happened := summary[question.event].eq(True)).any():
            thresholds = self._thresholds(evaluator, rows[happened], accuracy.precise)
            for name in thresholds.columns.intersection(names):
                found[name] = thresholds[name]
            if question.goal.column in THRESHOLDS:
                found["censored"] |= found[question.goal.column].eq(question.span[0])
        return found.set_axis(design_ids)

    def _thresholds(self, evaluator: Evaluator, rows: pd.DataFrame, precise: bool) -> pd.DataFrame:
        """The `threshold` and `reliable` values of rows that show the event at the range's top."""
        question, settings = self.question, THOROUGH if precise else COARSE
        assert question.span
        grid = SearchGrid.over(question.span, settings.tolerance, settings)
        along = str(question.sweep.along)
        prober = Prober(evaluator, rows.reset_index(drop=True), along, question.event, grid)
        next_probes = self._precise_probes if precise else self._quick_probes
        found = []
        for trace in prober.refine(prober.scan(), next_probes).values():
            values, misses = grid.values[trace.positions], np.flatnonzero(~trace.happened)
            reliable = np.append(values, np.nan)[misses[-1] + 1 if len(misses) else 0]
            found.append((np.append(values[trace.happened], np.nan)[0], reliable))
        return pd.DataFrame(found, rows.index, list(THRESHOLDS))

    def _precise_probes(self, trace: Trace) -> Indices:
        """The next probes of `sweep threshold`, less those that can't move the edges it needs."""
        needed, found = self.question.columns, [np.empty(0, np.intp)]
        if "threshold" in needed and not trace.happened[0]:
            found.append(probes.to_find_first_edge(trace))
        if "reliable" in needed and trace.happened[-1]:
            last_miss = np.flatnonzero(~trace.happened).max(initial=0)
            found.append(probes.untried(trace, Stretch(last_miss, len(trace.positions) - 1)))
        return np.unique(np.concatenate(found))

    def _quick_probes(self, trace: Trace) -> Indices:
        """The next probes of a quick threshold search, which narrows only the edges it needs."""
        positions, needed = trace.positions, self.question.columns
        max_widths = np.full(len(positions) - 1, np.inf)
        if "threshold" in needed:
            max_widths[trace.edges[:1]] = 1
        if "reliable" in needed and len(trace.edges):
            last = trace.edges[-1]
            distances = positions[last + 2 :] - positions[last]
            max_widths[last], max_widths[last + 1 :] = 1, np.maximum(distances / PROBE_DENSITY, 2)
        return probes.subdivide(positions, max_widths)

    def _summaries(self, evaluator: Evaluator, rows: pd.DataFrame) -> pd.DataFrame:
        """The runs' summaries, with NaN for a run that failed or is numerically unsound."""
        summary, spec = evaluator.summaries(rows), self.question.sweep.model.spec
        wrong = np.asarray(with_role(summary, spec, "failed") | unhealthy(summary, spec))
        return summary[~wrong].reindex(rows.index)

    def _extended(
        self, evaluator: Evaluator, rows: pd.DataFrame, summary: pd.DataFrame, name: str
    ) -> tuple["pd.Series[float]", "pd.Series[bool]"]:
        """A summary column, with longer runs where it was censored, and where it still is."""
        model, usual = self.question.sweep.model, evaluator.sweep.settings.duration
        values, duration = summary[name].astype(float), usual
        waiting = summary.index[model.censored(_arrays(summary), name)]
        will_end = not waiting.empty and model.comes_to_rest(evaluator.sweep.runs(rows))
        for factor in (*EXTENSIONS, TO_REST) if will_end else EXTENSIONS:
            if waiting.empty or factor * usual / rows["dt"].min() > limits.STEPS:
                break
            duration = factor * usual
            summary = self._summaries(evaluator.with_settings(duration=duration), rows.loc[waiting])
            values[waiting] = summary[name].astype(float)
            waiting = summary.index[model.censored(_arrays(summary), name)]
        values[waiting] = values[waiting].fillna(duration)
        return values, pd.Series(rows.index.isin(waiting), rows.index)


def _arrays(table: pd.DataFrame) -> Columns:
    return {str(name): each.to_numpy() for name, each in table.items()}


def _worst(values: "pd.Series[float]", sign: int) -> "pd.Series[float]":
    """Each design's worst value over its conditions, or NaN if any of them has none."""
    costs = (sign * values).fillna(np.inf).groupby(level=0).max()
    return sign * costs.replace(np.inf, np.nan)
