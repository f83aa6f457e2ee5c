"""What `sweep threshold` and `sweep show` say of stored thresholds, as data for `report.jinja`."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum, auto
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from sweep.models.spec import Spec, Value
from sweep.plan import Sweep
from sweep.report import text
from sweep.report.findings import Findings
from sweep.report.slices import Selection, matching
from sweep.report.text import parameter_value, percent, value
from sweep.store import Results
from sweep.store.results import Arguments
from sweep.studies.body.made_of import made_of
from sweep.studies.threshold.question import search_settings
from sweep.studies.threshold.stored import (
    effective_fixed,
    require_thresholds,
    stored_thresholds,
    with_fixed,
)
from sweep.studies.threshold.table import LEVELS, SIDES, Notes, read_islands

MAX_ROWS = 24  # more thresholds are cross-tabulated, if they fill at least half of a grid
MAX_CELLS, MAX_LINES = 1000, 100  # of a cross-tabulation
MAX_LISTED = 40  # rows of a list

Row = dict[Any, Any]
Formatted = dict[str, tuple[pd.Series, Callable[[Any], str]]]  # columns, each with its format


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
    listed_quantiles: pd.DataFrame  # of several rows, as text
    crosstab: list[str]  # the lines of a cross-tabulation, if there are many rows
    listed: pd.DataFrame  # or else the first rows as text, with the columns that fit
    sensitivities: dict[str, Sensitivity]
    needs_time: pd.Series  # a duration to try, for each row that is `too_short`
    not_converged: pd.DataFrame
    example: Row | None  # a row whose runs the report offers to replay, without its nulls


def threshold_findings(results: Results, arguments: Arguments = ()) -> ThresholdFindings:
    """The findings on the thresholds that match NAME=VALUE. It is an error if there are none."""
    return summarize(results.path, results.sweep, *require_thresholds(results, arguments))


def threshold_findings_for_runs(results: Results, selection: Selection) -> ThresholdFindings | None:
    """The findings to show beside runs, or None if the selection picks out no thresholds."""
    if (stored := stored_thresholds(results)) is None:
        return None
    table, notes = stored
    if not set(selection) <= {*notes.axes, *notes.fixed}:
        return None
    table = table.loc[matching(with_fixed(table, notes), selection).index]
    return summarize(results.path, results.sweep, table, notes) if len(table) else None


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
    crosstab = _crosstab(table, notes)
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
        listed_quantiles=_listed_quantiles(table, notes) if notes.uncertain else pd.DataFrame(),
        crosstab=crosstab,
        listed=pd.DataFrame() if crosstab or len(table) == 1 else _listed(table, notes),
        sensitivities={name: _sensitivity(found, name) for name in notes.nudges if len(found)},
        needs_time=short["longer_duration"] * np.where(short["threshold"].isna(), 2, 1),
        not_converged=table[table["converged"].isin([False])],
        example=typical.iloc[len(typical) // 2].dropna().to_dict() if len(found) else None,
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


def _sensitivity(found: pd.DataFrame, name: str) -> Sensitivity:
    moved, threshold = [found[f"{side}.{name}"] for side in SIDES], found["threshold"]
    shifts = [(each - threshold) / threshold.abs() for each in moved]
    greatest = pd.concat(shifts).abs().max()
    return Sensitivity([it.median() for it in moved], [it.median() for it in shifts], greatest)


def _as_text(table: pd.DataFrame, notes: Notes, columns: Formatted) -> pd.DataFrame:
    """The first MAX_LISTED rows as text: the axes that vary, and then these columns."""
    rows = table[:MAX_LISTED]
    cells = {
        name: [(parameter_value if name in notes.axes else value)(each, 6) for each in rows[name]]
        for name in notes.varying(table, notes.named_by)
    }
    for name, (column, to_text) in columns.items():
        cells[name] = ["-" if pd.isna(each) else to_text(each) for each in column[:MAX_LISTED]]
    return pd.DataFrame(cells)


def _listed_quantiles(table: pd.DataFrame, notes: Notes) -> pd.DataFrame:
    table = table.dropna(subset="sampled")
    names = [*LEVELS, *(name for name in ("p05_first", "p95_until") if table[name].count())]
    columns: Formatted = {name: (table[name], notes.formatted) for name in names}
    if table["p95"].hasnans:
        columns["at most"] = table["peak_share"], "{:.0%}".format
    return _as_text(table, notes, columns)


def _listed(table: pd.DataFrame, notes: Notes) -> pd.DataFrame:
    """The list of thresholds as text. If too wide, it loses columns, or gets numbers to fold by."""
    rows = table.head(MAX_LISTED)
    gap = rows["gap_from"].map(value) + ".." + rows["gap_to"].map(value)
    ids = rows["lower_run_id"].astype("string") + " " + rows["upper_run_id"].astype("string")
    columns: Formatted = {
        **{it: (rows[it], value) for it in ("status", "threshold", "flips", "reliable", "mostly")},
        "gap": (gap.where(rows["gap_from"].notna()), value),
        "until": (rows["until"], value),
        "last": (rows["last"], value),
        "longer": (rows["longer_threshold"].where(rows["status"] == "too_short"), notes.formatted),
        "dt_shift": (rows["dt_shift"], percent),
        "converged": (rows["converged"], lambda agreed: "yes" if agreed else "NO"),
        "theory": (rows["theory"], partial(value, digits=4)),
        "off by": (rows["threshold"] / rows["theory"] - 1, partial(percent, sign="+")),
        "run ids": (ids, value),
    }
    redundant = {
        "converged": rows["converged"].all(),
        "flips": rows["flips"].nunique() < 2,
        "reliable": rows["reliable"].equals(rows["threshold"]),
    }
    blank = [name for name, (each, _) in columns.items() if not each.count() or redundant.get(name)]
    cells = _as_text(table, notes, columns)
    for dropped in (blank, "run ids", "off by", "dt_shift", "longer"):
        cells = cells.drop(columns=dropped, errors="ignore")
        if sum(max(map(len, [name, *cells[name]])) + 2 for name in cells.columns) <= text.WIDTH:
            return cells
    return cells.set_axis(cells.index + 1).reset_index(names="row")


def _crosstab(table: pd.DataFrame, notes: Notes) -> list[str]:
    """Cross-tabulate one axis against the rest, in the fewest lines. Empty if a list is better."""
    lengths = {name: table[name].nunique(dropna=False) for name in notes.varying(table)}
    axes = sorted(lengths, key=lengths.__getitem__)
    sparse = math.prod(lengths.values()) > min(2 * len(table), MAX_CELLS)
    if len(table) <= MAX_ROWS or len(axes) < 2 or sparse:
        return []
    both_sides = table["flips"].nunique() > 1
    cells = table.assign(cell=[_cell(row, both_sides) for row in table.to_dict("records")])
    layouts = [_layout(cells, it, [name for name in axes if name != it]) for it in reversed(axes)]
    lines = text.sections(min(layouts, key=lambda parts: (len(parts), len(parts[0]))))
    return lines if len(lines) <= MAX_LINES else []


def _cell(row: Row, both_sides: bool) -> str:
    """A row as one cell, such as `1450~1600` or `[1450,2800]`. The legend explains the marks."""
    if pd.isna(row["threshold"]):
        shown = "" if row["status"] == "too_short" else row["status"]
    elif row["reliable"] == row["threshold"]:
        shown = value(row["threshold"])
    else:
        reliable = "" if pd.isna(row["reliable"]) else value(row["reliable"])
        shown = value(row["threshold"]) + ("~" if pd.isna(row["gap_from"]) else "/") + reliable
    if pd.notna(row["until"]):
        shown = f"[{shown},{value(row['until'])}]" + ("" if pd.isna(row["last"]) else "+")
    shown += "?" if row["status"] == "too_short" else ""
    shown += "*" if row["converged"] is False else ""
    return f"<{shown}" if both_sides and row["flips"] == "below" else shown


def _layout(cells: pd.DataFrame, across: str, down: list[str]) -> list[list[str]]:
    """The lines of one cross-tabulation, split into parts that each repeat the row labels."""
    heads = [parameter_value(each) for each in cells[across].drop_duplicates().sort_values()]
    rows = [[*map(value, down), *heads]]
    previous = None
    for key, group in cells.groupby(down, dropna=False):
        *outer, inner = map(parameter_value, key)
        by_head = dict(zip(map(parameter_value, group[across]), group["cell"], strict=True))
        if previous and outer != previous:
            rows.append([""] * len(rows[0]))
        labels = [""] * len(outer) if outer == previous else outer
        rows.append([*labels, inner, *(by_head.get(head, "") for head in heads)])
        previous = outer
    widths = [max(map(len, column)) + 2 for column in zip(*rows, strict=True)]
    parts, first, margin = [], len(down), sum(widths[: len(down)]) + 2
    while first < len(widths):
        fitting = np.searchsorted(np.cumsum(widths[first:]), text.WIDTH + 2 - margin, "right")
        stop = first + max(1, int(fitting))
        lines = text.table([[*row[: len(down)], *row[first:stop]] for row in rows], range(stop))
        parts.append([" " * margin + value(across), *(f"  {line}" for line in lines)])
        first = stop
    return parts
