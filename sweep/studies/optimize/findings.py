"""The findings of an optimization: the best design, and how far it can be trusted."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd

from sweep.bodies.design import BodyDesign
from sweep.models.spec import in_column
from sweep.report.findings import Findings
from sweep.report.text import WIDTH, main_values
from sweep.studies.body.made_of import made_of
from sweep.studies.body.section import side_by_side
from sweep.studies.optimize.question import THRESHOLDS, Requirement, is_of_body, quantities
from sweep.studies.optimize.scorer import EXTENSIONS, TO_REST
from sweep.studies.optimize.stored import FIGURE, Notes, Scores, StoredOptimum

SENSITIVE = 0.02  # of the score: a larger change with the step or the duration is reported
FRAGILE = 0.1  # of the score: a winner is fragile if a neighbour is worse by more

Failure = Literal["stopped", "unconfirmed", "no_score", "unmet", "out_of_reach", "unbuildable"]
_FAILURES: dict[str, Failure] = {"ok": "unconfirmed", "no_score": "no_score", "unmet": "unmet"}


@dataclass(frozen=True)
class OptimumFindings(Findings):
    template = "studies/optimize/report.jinja"

    folder: Path
    figure: Path | None
    notes: Notes
    units: dict[str, str]  # of every quantity
    is_threshold: bool  # the goal is `threshold` or `reliable`
    along: str | None  # the parameter that a threshold lies along
    verb: str  # of the event, such as `flip`
    varies_lengths: bool  # some variable is a length, or the scale
    duration: float
    launch: dict[str, Any]  # the parameters that are worth stating
    made_of: str  # what a mesh was taken for
    assumptions: list[str]  # the model's own sentences
    outdated: bool  # it came from an older revision of the model
    counts: dict[str, int]  # of the designs, by status
    limits: list[Requirement]  # the requirements that the body alone decides
    ruled_out: int  # the number of designs that missed one of those, and so weren't run
    nearest_body: dict[str, float]  # the variables and limited quantities, if all were ruled out
    cause: Failure | None  # why there is no best design
    # For each other requirement: its column, the nearest value, and whether time ran out at that.
    nearest: list[tuple[str, float | None, bool]]
    values: dict[str, float]  # of the best design
    designs: list[BodyDesign]  # the starting design and the best
    run_id: int | None
    fragile: bool  # the winner's worst case fails, or is much worse than its score
    depends_on_step: bool
    depends_on_duration: bool
    extended: bool  # the winner's runs were given more time than the duration

    @property
    def succeeded(self) -> bool:
        return self.cause is None

    @staticmethod
    def fits(lines: str) -> bool:
        return max(map(len, lines.splitlines()), default=0) <= WIDTH

    def drawing(self, titles: list[str]) -> list[str]:
        return side_by_side([each.build({}) for each in self.designs], titles)


def optimum_findings(optimum: StoredOptimum) -> OptimumFindings:
    notes, best, sweep = optimum.notes, optimum.notes.best, optimum.sweep
    spec, figure = sweep.model.spec, optimum.folder / FIGURE
    is_threshold, is_time = notes.goal.column in THRESHOLDS, notes.goal.column in spec.durations
    conditions = {name: values[-1] for name, values in notes.conditions.items()}
    varied = pd.DataFrame([{name: in_column(each) for name, each in conditions.items()}])
    stated = main_values(spec, sweep.effective(notes.fixed, varied))
    limits = [each for each in notes.requirements if is_of_body(sweep, each.column)]
    violations = _violations(optimum.table, limits)
    cause, nearest_body = None if best else _failure(optimum, violations), {}
    if cause == "out_of_reach":
        names = [*notes.bounds, *(each.column for each in limits)]
        row = optimum.table.loc[violations.index].iloc[violations.to_numpy().argmin()]
        nearest_body = {name: float(row[name]) for name in names}
    fragile = on_step = on_duration = extended = False
    if best:
        fragile = best.worst["status"] != "ok" or _differs(best.own, best.worst, FRAGILE)
        on_step = best.finer["score"] is not None and _differs(best.own, best.finer, SENSITIVE)
        if (is_threshold or is_time) and not best.own["censored"]:
            on_duration = _differs(best.own, best.longer, SENSITIVE)
        extended = is_time and best.own["score"] > sweep.settings.duration
    return OptimumFindings(
        folder=optimum.folder,
        figure=figure if figure.exists() else None,
        notes=notes,
        units={name: each.unit for name, each in quantities(sweep).items()},
        is_threshold=is_threshold,
        along=sweep.along,
        verb=next(each.verb for each in spec.events if each.name == notes.event),
        varies_lengths=any(spec.unit(it) == "m" or it == "body.scale" for it in notes.bounds),
        duration=sweep.settings.duration,
        launch=stated | notes.conditions | ({str(sweep.along): notes.span} if notes.span else {}),
        made_of=made_of(sweep, notes.fixed, [*notes.bounds, *notes.conditions]),
        assumptions=sweep.assumptions(notes.fixed | conditions | optimum.values) if best else [],
        outdated=notes.revision < spec.revision,
        counts=dict(optimum.table["status"].value_counts()),
        limits=limits,
        ruled_out=int(violations.gt(0).sum()),
        nearest_body=nearest_body,
        cause=cause,
        nearest=[_nearest(optimum, each) for each in notes.requirements if each not in limits],
        values=optimum.values if best else {},
        designs=[optimum.design(best=False), optimum.design(best=True)] if best else [],
        run_id=optimum.run_id,
        fragile=fragile,
        depends_on_step=on_step,
        depends_on_duration=on_duration,
        extended=extended,
    )


def _differs(base: Scores, other: Scores, rtol: float) -> bool:
    return other["score"] is None or abs(other["score"] - base["score"]) > rtol * abs(base["score"])


def _violations(table: pd.DataFrame, limits: list[Requirement]) -> "pd.Series[float]":
    """How far each design of the status `unmet` is from meeting the limits on its body."""
    unmet = table[table["status"] == "unmet"]
    found = (each.violations(unmet[each.column].to_numpy(float)) for each in limits)
    return pd.Series(sum(found, np.zeros(len(unmet))), unmet.index)


def _failure(optimum: StoredOptimum, violations: "pd.Series[float]") -> Failure:
    """Why no design won, judged by the best status that any design reached."""
    if not optimum.notes.finished:
        return "stopped"
    statuses = set(optimum.table["status"])
    if statuses & _FAILURES.keys() == {"unmet"} and violations.gt(0).all():
        return "out_of_reach"
    return next((cause for it, cause in _FAILURES.items() if it in statuses), "unbuildable")


def _nearest(optimum: StoredOptimum, limit: Requirement) -> tuple[str, float | None, bool]:
    """The limit's column, the value nearest to meeting it, and whether time ran out at that."""
    nearest, sweep = limit.sign * (limit.sign * optimum.table[limit.column]).min(), optimum.sweep
    longest = np.array([EXTENSIONS[-1], TO_REST]) * sweep.settings.duration
    is_longest = bool(np.isclose(nearest, longest).any())
    timed_out = is_longest and limit.column in sweep.model.spec.durations
    return limit.column, None if np.isnan(nearest) else nearest, timed_out
