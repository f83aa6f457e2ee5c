"""The outcomes of a slice, as a map of characters."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sweep.models.spec import Column, Spec
from sweep.report.slices import Slice
from sweep.report.text import (
    WIDTH,
    assignments,
    labelled,
    paragraph,
    parameter_value,
    value,
)

MAX_ROWS = 20
MAX_LABEL = 16  # characters


class Cells(NamedTuple):
    """An axis cut into cells."""

    cell: NDArray[np.intp]  # of each run
    labels: list[str]
    binned: bool  # a cell holds several values


def cut(values: pd.Series, most: int) -> Cells:
    index, distinct = pd.factorize(values, sort=True, use_na_sentinel=False)
    if len(distinct) <= most:
        return Cells(index, [parameter_value(each, 5)[:MAX_LABEL] for each in distinct], False)
    # By rank, so that a logarithmic axis stays even.
    middles = ((np.arange(most) + 0.5) * len(distinct) / most).astype(int)
    labels = [parameter_value(each, 3)[:MAX_LABEL] for each in distinct[middles]]
    return Cells(index * most // len(distinct), labels, True)


def phase_map(
    shown: Slice, spec: Spec, color: Column | None = None, most_rows: int = MAX_ROWS
) -> list[str]:
    """With `color`, a cell that has a value of that column shows it as a digit."""
    if shown.x is None:
        return []
    runs = shown.runs
    # Sampled points need several to a cell, or the map is mostly holes.
    count = len(runs)
    sparse = shown.y is not None and runs[shown.y].nunique() * runs[shown.x].nunique() > 4 * count
    if sparse:
        most_rows = int(np.clip(np.sqrt(count / 6), 4, most_rows))
    rows = cut(runs[shown.y], most_rows) if shown.y else Cells(np.zeros(count, int), [""], False)
    margin = max(map(len, rows.labels)) + 2
    room = WIDTH - margin - 3
    columns = cut(runs[shown.x], min(room, max(8, count // (3 * most_rows))) if sparse else room)
    pitch = int(np.clip(room // len(columns.labels), 1, max(map(len, columns.labels)) + 2))

    symbols = _commonest(runs["outcome"], rows, columns, spec)
    lines = paragraph(_title(shown, spec, rows.binned or columns.binned))
    if color:
        put = _put_modes if color.name in spec.categories else _put_medians
        lines += paragraph(put(symbols, runs[color.name], rows, columns, color))
    for label, row in reversed(list(zip(rows.labels, symbols, strict=True))):
        lines.append(f"{label:>{margin}} | {''.join(each.ljust(pitch) for each in row)}".rstrip())
    ticks, labels = _ruler(columns.labels, pitch, room)
    return [*lines, f"{'':{margin}} +-{ticks}", f"{'':{margin}}   {labels}"]


def _title(shown: Slice, spec: Spec, binned: bool) -> str:
    x, y = (labelled(name, spec.unit(name)) if name else "" for name in (shown.x, shown.y))
    title = f"Outcome by {x} across and {y} up" if y else f"Outcome by {x}"
    if shown.fixed:
        title += f", at {assignments(shown.fixed)}"
    if shown.pooled:
        title += f", {shown.pooling}"
    return title + (" (the commonest in each cell)" if binned or shown.pooled else "")


def _commonest(outcomes: pd.Series, rows: Cells, columns: Cells, spec: Spec) -> NDArray[np.str_]:
    kinds = pd.Index([each.name for each in spec.outcomes]).get_indexer(pd.Index(outcomes))
    counts = np.zeros((len(rows.labels), len(columns.labels), len(spec.outcomes)), int)
    np.add.at(counts, (rows.cell, columns.cell, kinds), 1)
    symbols = np.array([each.symbol for each in spec.outcomes])
    return np.where(counts.any(axis=2), symbols[counts.argmax(axis=2)], " ")


def _put_modes(
    symbols: NDArray[np.str_], values: pd.Series, rows: Cells, columns: Cells, color: Column
) -> str:
    """Replace each cell's symbol by its commonest value, and return the legend."""
    cells = pd.DataFrame({"row": rows.cell, "column": columns.cell, "value": values.to_numpy()})
    for row, column, each in cells.value_counts(ascending=True).index:
        symbols[row, column] = np.base_repr(int(each), 36)[-1].lower()
    return f"Digits show the commonest {color.name}, and letters go on from 10."


def _put_medians(
    symbols: NDArray[np.str_], values: pd.Series, rows: Cells, columns: Cells, color: Column
) -> str:
    """Replace each cell's symbol by its median on a scale of 0 to 9, and return the legend."""
    medians = values.astype(float).groupby([rows.cell, columns.cell]).median().dropna()
    if medians.empty:
        return f"{color.name} is null in every one of these runs."
    low, high = medians.min(), medians.max()
    digits = (9 * (medians - low) / ((high - low) or 1)).round().astype(int)
    symbols[tuple(np.array(medians.index.to_list()).T)] = digits.astype(str).to_numpy()
    ends = f"0 stands for {value(low, 3)}"
    if high > low:
        ends += f", and 9 for {value(high, 3)}"
    return f"Digits show {labelled(color.name, color.unit)}: {ends}"


def _ruler(labels: list[str], pitch: int, room: int) -> tuple[str, str]:
    """A line with ticks, and as many evenly spaced labels under them as fit."""
    least = -(-(max(map(len, labels)) + 2) // pitch)
    stride = next((each for each in (1, 2, 4, 5, 8, 10) if each >= least), least)
    ticks, text = ["-"] * ((len(labels) - 1) * pitch + 1), ""
    for cell in range(0, len(labels), stride):
        if cell * pitch + len(labels[cell]) <= room:
            ticks[cell * pitch] = "+"
            text = text.ljust(cell * pitch) + labels[cell]
    return "".join(ticks), text
