"""What `sweep threshold` and `sweep show` say of stored thresholds, as data for `report.jinja`."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from enum import StrEnum, auto
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from sweep.models.spec import Spec, Value
from sweep.plan import Sweep
from sweep.report import text
from sweep.report.findings import Findings
from sweep.report.slices import Selection, matching
from sweep.report.text import parameter_value
from sweep.store import Results
from sweep.store.results import Arguments
from sweep.studies.body.made_of import made_of
from sweep.studies.threshold.overview import Overview, every_row, overview
from sweep.studies.threshold.question import search_settings
from sweep.studies.threshold.stored import (
    effective_fixed,
    require_thresholds,
    stored_thresholds,
    with_fixed,
)
from sweep.studies.threshold.table import LEVELS, SIDES, STATUS_MEANINGS, Notes, read_islands

Row = dict[Any, Any]


class Verdict(StrEnum):
    """The kind of answer that the report's first sentence gives."""

    RELIABLE = auto()  # the event happens throughout a stretch
    UNRELIABLE = auto()  # there are thresholds, but no reliable stretch
    NO_THRESHOLD = auto()
    CONFLICTING = auto()  # several combinations have no reliable value in common
    # The rest are only for a table of one row.
    SHARP = auto()  # there is one edge
    MOSTLY = auto()  # no stretch is reliable, but one has few misses
    BOTH_ENDS = auto()  # the event happens at both ends of the range
    UNDECIDED = auto()  # no probe showed the event, and even the longest ran out of time


class CommonStretch(NamedTuple):
    """The intersection of the reliable stretches of all the combinations that have one."""

    start: float
    until: float | None
    side: str  # above or below
    combinations: int  # how many it holds for, counting those with the status `always`
    converged: bool  # False if a row that sets its start has not converged


class Sensitivity(NamedTuple):
    """The thresholds with one number perturbed down and up, as medians over the rows."""

    thresholds: list[float]
    shifts: list[float]  # relative
    greatest_shift: float


@dataclass(frozen=True)
class ThresholdFindings(Findings):
    template = "studies/threshold/report.jinja"
    infinity = math.inf  # for which Jinja has no literal
    max_islands = 4  # more are summed up, and not listed
    max_listed = 200  # rows, with --explain
    statuses = STATUS_MEANINGS

    folder: Path
    spec: Spec
    duration: float
    made_of: str  # what a mesh was taken to be made of
    held: dict[str, Value]  # the fixed parameters that are main ones, or not at their defaults
    table: pd.DataFrame
    notes: Notes
    single: Row | None  # the row, if there is only one, with None for its nulls
    islands: list[list[float]]  # of a single row: the two ends of each, or its one value
    verdict: Verdict
    common: CommonStretch | None
    limited_by_duration: bool  # longer runs would change a number in the first sentence
    never_seen: bool  # no probe showed the event, even with more time
    steps_agree: bool  # the last two time steps gave a single row the same edges
    quantiles: dict[float, float]  # of a single row, by level
    sensitivities: dict[str, Sensitivity]
    needs_time: pd.Series  # a duration to try, for each row that is `too_short`
    not_converged: pd.DataFrame
    example: Row | None  # a row whose runs the report offers to replay, without its nulls
    advice: list[str]  # why the design never shows the event, unless a report above says so
    selected: tuple[str, ...] = ()  # the NAME=VALUE that picked these rows

    @property
    def conditions(self) -> dict[str, Value]:
        """The main fixed numbers that differ from table to table, without which it misleads."""
        names = (it.name for it in self.spec.parameters[: text.HEADLINE] if it.default_is_typical)
        return {name: self.held[name] for name in names if name in self.held}

    def overview(self, lines: int) -> Overview:
        return overview(self.table, self.notes, self.notes.event_in(self.spec).verb, lines)

    def every_row(self) -> Overview:
        verb = self.notes.event_in(self.spec).verb
        return every_row(self.table[: self.max_listed], self.notes, verb)


def threshold_findings(results: Results, arguments: Arguments = ()) -> ThresholdFindings:
    """The findings on the thresholds that match NAME=VALUE. It is an error if there are none."""
    found = summarize(results.path, results.sweep, *require_thresholds(results, arguments))
    return found if isinstance(arguments, Mapping) else replace(found, selected=tuple(arguments))


def threshold_findings_for_runs(results: Results, selection: Selection) -> ThresholdFindings | None:
    """The findings to show beside runs, or None if the selection picks out no thresholds."""
    if (stored := stored_thresholds(results)) is None:
        return None
    table, notes = stored
    if not set(selection) <= {*notes.axes, *notes.fixed}:
        return None
    table = table.loc[matching(with_fixed(table, notes), selection).index]
    if table.empty:
        return None
    found = summarize(results.path, results.sweep, table, notes)
    typed = (f"{name}={','.join(map(parameter_value, it))}" for name, it in selection.items())
    advice = [] if results.sweep.points.count else found.advice
    return replace(found, selected=tuple(typed), advice=advice)


def summarize(folder: Path, sweep: Sweep, table: pd.DataFrame, notes: Notes) -> ThresholdFindings:
    """The findings on some rows of a table of thresholds."""
    found, short = table.dropna(subset="threshold"), table[table["status"] == "too_short"]
    edgeless = table[["threshold", "longer_threshold"]].isna().all(axis=1)
    never_seen = bool((edgeless & table["status"].isin(["never", "too_short"])).all())
    if never_seen and notes.advice:
        short = short[:0]  # the design is at fault, and not the time
    first, common = table.iloc[0].to_dict(), _common_stretch(table)
    single = {name: None if pd.isna(it) else it for name, it in first.items()}
    typical = sharp if len(sharp := found[found["status"] == "found"]) else found
    return ThresholdFindings(
        folder=folder,
        spec=sweep.model.spec,
        duration=sweep.settings.duration,
        made_of=made_of(sweep, notes.fixed, [*notes.axes, notes.along]),
        held=text.main_values(sweep.model.spec, effective_fixed(sweep, table, notes)),
        table=table,
        notes=notes,
        single=single if len(table) == 1 else None,
        islands=read_islands(single["islands"]),
        verdict=_verdict(table, common, never_seen),
        common=common,
        limited_by_duration=_is_limited_by_duration(table),
        never_seen=never_seen,
        steps_agree=first["edge_shift"] <= search_settings(sweep.model.spec).max_edge_shift,
        quantiles=_quantiles(first) if notes.uncertain else {},
        sensitivities={name: _sensitivity(found, name) for name in notes.nudges if len(found)},
        needs_time=short["longer_duration"] * np.where(short["threshold"].isna(), 2, 1),
        not_converged=table[table["converged"].isin([False])],
        example=typical.iloc[len(typical) // 2].dropna().to_dict() if len(found) else None,
        advice=notes.advice,
    )


def _verdict(table: pd.DataFrame, common: CommonStretch | None, never_seen: bool) -> Verdict:
    row = table.iloc[0] if len(table) == 1 else None
    if table["threshold"].isna().all():
        undecided = row is not None and row["status"] == "too_short" and never_seen
        return Verdict.UNDECIDED if undecided else Verdict.NO_THRESHOLD
    if row is not None:
        if row["flips"] == "below" and row["reliable"] > row["threshold"]:
            return Verdict.BOTH_ENDS
        if pd.notna(row["mostly"]):
            return Verdict.MOSTLY
        if row["reliable"] == row["threshold"] and pd.isna(row["until"]):
            return Verdict.SHARP
    if table["reliable"].isna().all():
        return Verdict.UNRELIABLE
    return Verdict.RELIABLE if common or row is not None else Verdict.CONFLICTING


def _common_stretch(table: pd.DataFrame) -> CommonStretch | None:
    rows = table.dropna(subset="reliable")
    if rows["flips"].nunique() != 1:
        return None
    side = rows["flips"].iloc[0]
    sign = 1 if side == "above" else -1
    starts, ends = sign * rows["reliable"], sign * rows["until"]
    if (starts < sign * rows["threshold"]).any() or ends.min() < starts.max():
        return None
    until = sign * ends.min() if ends.count() else None
    combinations = len(rows) + int(table["status"].eq("always").sum())
    converged = not rows["converged"][starts == starts.max()].isin([False]).any()
    return CommonStretch(sign * starts.max(), until, side, combinations, converged)


def _is_limited_by_duration(table: pd.DataFrame) -> bool:
    """Whether all rows are `too_short`, or all of those that set one end of the common stretch."""
    late = table["status"].eq("too_short") & table["threshold"].notna()
    signs = np.where(table["flips"] == "above", 1, -1)
    starts, ends = signs * table["reliable"], signs * table["until"]
    groups = late, late[starts == starts.max()], late[ends == ends.min()]
    return any(len(each) and each.all() for each in groups)


def _quantiles(row: Row) -> dict[float, float]:
    """The quantiles that are reached, but only the highest of any that lie before the range."""
    reached = [(level, row[name]) for name, level in LEVELS.items() if pd.notna(row[name])]
    before = [each for each in reached if math.isinf(each[1])]
    return dict(before[-1:] + [each for each in reached if each not in before])


@np.errstate(invalid="ignore")  # thresholds that leave the range at both ends have no median
def _sensitivity(found: pd.DataFrame, name: str) -> Sensitivity:
    moved, threshold = [found[f"{side}.{name}"] for side in SIDES], found["threshold"]
    shifts = [(each - threshold) / threshold.abs() for each in moved]
    greatest = pd.concat(shifts).abs().max()
    return Sensitivity([it.median() for it in moved], [it.median() for it in shifts], greatest)
