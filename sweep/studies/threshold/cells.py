"""Many thresholds at a glance: a row for each, or a cell for each once rows would be too many."""

import math
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from sweep.studies.threshold.table import Notes
from sweep.view import text
from sweep.view.text import percent, value

Row = Mapping[Any, Any]

MAX_ROWS = 24  # a longer list is crossed, if it can be
MAX_CELLS = 1000
MAX_LINES = 100
MAX_LISTED = 40


def in_range(threshold: float, notes: Notes) -> str:
    """A threshold or, where it has left the range, the end by which it left."""
    if math.isinf(threshold):
        return f">{value(notes.range[1])}" if threshold > 0 else f"<{value(notes.range[0])}"
    return value(threshold)


def cell(row: Row) -> str:
    """`1450`, `1450~1600`, `1450/1600`, `[1450,2800]` or `1450?`"""
    if pd.isna(row["threshold"]):
        shown = str(row["status"]) * (row["status"] != "too_short")
    else:
        shown = value(row["threshold"])
    if pd.notna(row["threshold"]) and row["reliable"] != row["threshold"]:
        shown += "~/"[pd.notna(row["gap_from"])] + value(row["reliable"]) * pd.notna(
            row["reliable"]
        )
    if pd.notna(row["until"]):
        shown = f"[{shown},{value(row['until'])}]" + "+" * pd.notna(row["last"])
    shown += "?" * (row["status"] == "too_short")
    return shown + "*" * (row["converged"] is False)


def crossed(table: pd.DataFrame, notes: Notes) -> list[str]:
    """One axis across and the rest down, in the fewest lines. Empty if that doesn't suit."""
    lengths = {name: table[name].nunique(dropna=False) for name in notes.axes}
    axes = sorted((name for name in lengths if lengths[name] > 1), key=lengths.__getitem__)
    sparse = math.prod(lengths.values()) > min(2 * len(table), MAX_CELLS)
    if len(table) <= MAX_ROWS or len(axes) < 2 or sparse:
        return []
    cells = table.assign(cell=[cell(row) for row in table.to_dict("records")])
    if table["flips"].nunique() > 1:
        cells["cell"] = np.where(table["flips"] == "below", "<", "") + cells["cell"]
    layouts = [
        _fold(
            _cross(cells, across, [name for name in axes if name != across]), len(axes) - 1, across
        )
        for across in reversed(axes)
    ]
    parts = min(layouts, key=lambda parts: (len(parts), len(parts[0])))
    lines = text.sections(parts)
    return lines if len(lines) <= MAX_LINES else []


def _cross(cells: pd.DataFrame, across: str, down: list[str]) -> list[list[str]]:
    heads = [value(each) for each in cells[across].drop_duplicates().sort_values()]
    rows = [[*map(value, down), *heads]]
    above: list[str] = []
    for key, group in cells.groupby(down, dropna=False):
        labels = [value(each) for each in key]
        by_head = dict(zip(map(value, group[across]), group["cell"], strict=True))
        if labels[:-1] == above[:-1]:
            shown = [*[""] * len(labels[:-1]), labels[-1]]
        else:
            shown = labels
            rows += [[""] * len(rows[0])] * bool(above)
        rows.append([*shown, *(by_head.get(head, "") for head in heads)])
        above = labels
    return rows


def _fold(rows: list[list[str]], labels: int, across: str) -> list[list[str]]:
    """As many parts as it takes to fit, each led by the columns of labels."""
    widths = [max(map(len, column)) + 2 for column in zip(*rows, strict=True)]
    parts, first, margin = [], labels, sum(widths[:labels]) + 2
    while first < len(widths):
        fitting = np.searchsorted(np.cumsum(widths[first:]), text.WIDTH + 2 - margin, "right")
        stop = first + max(1, int(fitting))
        lines = text.table([[*row[:labels], *row[first:stop]] for row in rows], range(stop))
        parts.append([" " * margin + value(across), *(f"  {line}".rstrip() for line in lines)])
        first = stop
    return parts


def listed(table: pd.DataFrame, notes: Notes) -> tuple[list[str], list[str]]:
    """The lines, and the headings of the columns that had room."""
    shown = table.head(MAX_LISTED)
    axes = [name for name in notes.axes if table[name].nunique(dropna=False) > 1]
    columns = {value(name): [value(each, 6) for each in shown[name]] for name in axes}
    columns |= _results(shown, notes)
    for spare in ("run ids", "off by", "dt_shift", "longer"):
        if _width(columns) > text.WIDTH:
            columns.pop(spare, None)
    rows = [list(columns), *map(list, zip(*columns.values(), strict=True))]
    lines = [f"  {line}" for line in text.table(rows, left=[len(axes)])]
    if _width(columns) > text.WIDTH:
        lines = text.folded_table([[str(n or "row"), *row] for n, row in enumerate(rows)])
    if len(table) > len(shown):
        lines.append(f"  ... and {len(table) - len(shown):,} more. NAME=VALUE picks among them.")
    return lines, list(columns)


def _width(columns: dict[str, list[str]]) -> int:
    return sum(max(map(len, [name, *cells])) + 2 for name, cells in columns.items())


def _results(table: pd.DataFrame, notes: Notes) -> dict[str, list[str]]:
    """The columns that have something to say."""
    threshold, longer = table["threshold"], table["longer_threshold"]
    gap = table["gap_from"].map(value) + ".." + table["gap_to"].map(value)
    columns: dict[str, tuple[pd.Series, Callable[[Any], str]]] = {
        "status": (table["status"], value),
        "threshold": (threshold, value),
        "flips": (table["flips"], value),
        "reliable": (table["reliable"], value),
        "mostly": (table["mostly"], value),
        "gap": (gap.where(table["gap_from"].notna()), value),
        "until": (table["until"], value),
        "last": (table["last"], value),
        "longer": (longer.where(table["status"] == "too_short"), partial(in_range, notes=notes)),
        "dt_shift": (table["dt_shift"], percent),
        "converged": (table["converged"], lambda agreed: "yes" if agreed else "NO"),
        "theory": (table["theory"], partial(value, digits=4)),
        "off by": (threshold / table["theory"] - 1, partial(percent, sign="+")),
        "run ids": (
            table["lower_run_id"].astype("string") + " " + table["upper_run_id"].astype("string"),
            value,
        ),
    }
    if table["converged"].all():
        del columns["converged"]
    if table["flips"].nunique() < 2:
        del columns["flips"]
    if table["reliable"].equals(threshold):
        del columns["reliable"]
    return {
        name: ["-" if pd.isna(each) else written(each) for each in column]
        for name, (column, written) in columns.items()
        if column.notna().any()
    }
