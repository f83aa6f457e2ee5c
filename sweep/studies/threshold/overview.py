"""Several thresholds as a table of plain numbers: a line for each, or for each group of them."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from sweep.report.text import WIDTH, parameter_value, percent, value
from sweep.studies.threshold.table import LEVELS, Notes

MAX_LABEL = 24  # characters of a name among an axis's values
REMARK = ""  # the header of the column of words
SHARE_HEADERS = {name: f"{level:.0%} do past" for name, level in LEVELS.items()}

Cells = dict[str, list[str]]  # by header


class Overview(NamedTuple):
    cells: Cells
    by: str | None = None  # the axis that groups the rows, if a line stands for several

    @property
    def rows(self) -> list[Sequence[str]]:
        return [[*self.cells], *zip(*self.cells.values(), strict=True)]

    @property
    def fits(self) -> bool:
        return sum(max(map(len, [name, *it])) + 2 for name, it in self.cells.items()) <= WIDTH

    def narrowed(self, expendable: Sequence[str]) -> "Overview":
        """Without as few of these columns as it takes to fit."""
        if self.fits or not expendable:
            return self
        cells = {name: each for name, each in self.cells.items() if name != expendable[0]}
        return self._replace(cells=cells).narrowed(expendable[1:])


def overview(table: pd.DataFrame, notes: Notes, verb: str, lines: int) -> Overview:
    """Every row if all fit these lines, or else groups along the axis that matters most."""
    expendable = ["off by", "theory", SHARE_HEADERS["p05"], SHARE_HEADERS["p50"]]
    if len(table) <= lines and (listed := _listed(table, notes, verb).narrowed(expendable)).fits:
        return listed
    expendable += [f"first {verb}s", "threshold"]  # the answer gives their span
    return _grouped(table, notes, verb, lines).narrowed(expendable)


def every_row(table: pd.DataFrame, notes: Notes, verb: str) -> Overview:
    """Every row, with its checks and its runs. If too wide, it gets numbers to be folded by."""
    cells = _listed(table, notes, verb).cells
    remarks = {REMARK: cells.pop(REMARK)} if REMARK in cells else {}
    ids = table["lower_run_id"].astype("string") + " " + table["upper_run_id"].astype("string")
    longer = table["longer_threshold"].where(table["status"] == "too_short")
    cells |= _as_text("in places to", table["last"], value)
    for header, name in (("some from", "p05_first"), ("95% up to", "p95_until")):
        cells |= _as_text(header, table[name], value) if notes.uncertain else {}
    cells |= _as_text("in longer runs", longer, notes.formatted)
    cells |= _as_text("half the step", table["dt_shift"], percent)
    cells |= _as_text("run ids", ids, value)
    if (whole := Overview(cells | remarks).narrowed(["run ids"])).fits:
        return whole
    return Overview({"row": [str(n) for n in range(1, len(table) + 1)]} | whole.cells)


def _edges(table: pd.DataFrame, notes: Notes, verb: str) -> "dict[str, pd.Series[float]]":
    """The threshold and the two ends of the reliable stretch, where they say anything."""
    (low, high), reliable, always = notes.range, table["reliable"], table["status"] == "always"
    upward = (table["flips"] == "above") | (reliable > table["threshold"])
    start = reliable.where(upward, table["until"].fillna(low)).where(reliable.notna())
    end = table["until"].fillna(high).where(upward, reliable).where(reliable.notna())
    edges, lead = {}, f"{verb}s"
    if not reliable.equals(table["threshold"]):
        first = "threshold" if table["flips"].eq("below").any() else f"first {verb}s"
        edges[first], lead = table["threshold"], "reliably"
    if has_start := start.gt(low).any():
        edges[f"{lead} from"] = start.mask(always, low)
    if end.lt(high).any():
        edges["up to" if has_start else f"{lead} up to"] = end.mask(always, high)
    return edges


def _listed(table: pd.DataFrame, notes: Notes, verb: str) -> Overview:
    cells = {
        name: [_label(each) if name in notes.axes else value(each, 6) for each in table[name]]
        for name in notes.varying(table, notes.named_by)
    }
    for header, column in _edges(table, notes, verb).items():
        cells |= _as_text(header, column, value)
    for name, header in SHARE_HEADERS.items() if notes.uncertain else ():
        cells[header] = [_share_span(table[n : n + 1], name, notes) for n in range(len(table))]
    cells |= _as_text("theory", table["theory"], partial(value, digits=4))
    off_by = table["threshold"] / table["theory"] - 1
    cells |= _as_text("off by", off_by, partial(percent, sign="+"))
    remarks = [*map(_remark, table.to_dict("records"))]
    return Overview(cells | {REMARK: remarks} if any(remarks) else cells)


def _remark(row: dict[Any, Any]) -> str:
    """The one thing that a row's numbers most need beside them."""
    if row["status"] == "failed":
        return "runs failed"
    if row["status"] == "too_short":
        return "too short to tell" if pd.isna(row["threshold"]) else "needs more time"
    if row["converged"] is False:
        return "not converged"
    if row["status"] in ("never", "always"):
        return str(row["status"])
    if pd.notna(row["mostly"]):
        return f"mostly past {value(row['mostly'])}"
    if pd.isna(row["reliable"]):
        return "never reliably"
    return "at both ends" if row["flips"] == "below" and row["reliable"] > row["threshold"] else ""


def _grouped(table: pd.DataFrame, notes: Notes, verb: str, lines: int) -> Overview:
    options = {name: _groups(table[name], lines) for name in notes.varying(table)}
    missing = pd.Series(np.where(table["status"] == "always", *notes.range), table.index)
    numbers = pd.concat([table[it].fillna(missing) for it in ("threshold", "reliable")], axis=1)

    def variance_within(name: str) -> float:
        deviations = numbers - numbers.groupby(options[name]).transform("mean")
        return float((deviations**2).sum().sum() / max(len(table) - options[name].nunique(), 1))

    groups = options[by := min(options, key=variance_within)]
    if groups.is_unique:  # only the other axes had no room
        alone = replace(notes, names=[by])
        return _listed(table.loc[groups.sort_values().index], alone, verb)._replace(by=by)
    cells = {by: [_label_span(each) for _, each in table[by].groupby(groups)]}
    for header, column in _edges(table, notes, verb).items():
        cells[header] = [_span(each, value) for _, each in column.groupby(groups)]
    for name, header in SHARE_HEADERS.items() if notes.uncertain else ():
        cells[header] = [_share_span(each, name, notes) for _, each in table.groupby(groups)]
    # A span leaves out the rows that have no number, so those are counted.
    reliable = table["reliable"].notna() | table["status"].eq("always")
    doubtful = table["status"].isin(["failed", "too_short"]) | table["converged"].isin([False])
    for header, flags, usual in (("reliable in", reliable, True), ("in doubt", doubtful, False)):
        if flags.ne(usual).any():
            cells[header] = [f"{it.sum():,} of {len(it):,}" for _, it in flags.groupby(groups)]
    return Overview(cells, by)


def _groups(axis: "pd.Series[Any]", most: int) -> "pd.Series[int]":
    """Each row's group: one for each value, or for several neighbours if they are too many."""
    codes, values = pd.factorize(axis, sort=True, use_na_sentinel=False)
    return pd.Series(codes * min(most, len(values)) // len(values), axis.index)


def _label(item: Any, digits: int = 6) -> str:
    label = parameter_value(item, digits)
    return label if len(label) <= MAX_LABEL else f"...{label[3 - MAX_LABEL :]}"


def _label_span(axis: "pd.Series[Any]") -> str:
    first, *others = axis.drop_duplicates().sort_values()
    return f"{_label(first, 4)} to {_label(others[-1], 4)}" if others else _label(first)


def _span(column: "pd.Series[float]", to_text: Callable[[float], str]) -> str:
    return " to ".join(dict.fromkeys(map(to_text, (column.min(), column.max()))))


def _share_span(rows: pd.DataFrame, name: str, notes: Notes) -> str:
    """Where these rows reach one of the shares."""
    if rows[name].notna().all():
        return _span(rows[name], notes.formatted)
    if rows[name].count():
        return "not in all"
    return "-" if rows["sampled"].hasnans else "not reached"


def _as_text(header: str, column: "pd.Series[Any]", to_text: Callable[[Any], str]) -> Cells:
    """A column of cells, or none if it is empty."""
    cells = ["-" if pd.isna(each) else to_text(each) for each in column]
    return {header: cells} if column.count() else {}
