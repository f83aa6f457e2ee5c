"""Slices along the dimensionless numbers that papers use, in place of a design's own numbers."""

from dataclasses import replace

import numpy as np
import pandas as pd

from sweep.errors import InputError
from sweep.plan import Sweep
from sweep.view.slices import Slice, choose_slice
from sweep.view.text import listing

DIGITS = 7  # so that ratios which differ by rounding share a cell


def is_ratio(sweep: Sweep, *names: str | None) -> bool:
    return any(each.name in names for each in sweep.model.ratios)


def slice_with_ratios(rows: pd.DataFrame, sweep: Sweep, x: str | None, y: str | None) -> Slice:
    """Each ratio takes the place of the design's axis that changes it most."""
    if not is_ratio(sweep, x, y):
        return choose_slice(rows, sweep, x, y)
    if x == y:
        raise InputError(f"--x and --y are both {x}. Name two different axes.")
    axes = [it for it in sweep.subject_keys(rows.columns) if it in sweep.points.varying]
    axes = [it for it in axes if it not in (x, y) and rows[it].nunique(dropna=False) > 1]
    if len(axes) > 1 and None in (x, y):
        other = next((it.name for it in sweep.model.ratios if it.name not in (x, y)), None)
        x, y = x or other, y or other
    asked = [name for name in (x, y) if name and is_ratio(sweep, name)]
    if not axes:
        raise InputError(f"{listing(asked)} can't vary, since every run has the same design.")
    rows = _with_ratios(rows, sweep, asked)
    stand_ins: dict[str | None, str | None] = {}
    for name in asked:
        free = [it for it in axes if it not in stand_ins.values()]
        stand_ins[name] = max(free, key=lambda it: _effect(rows, it, axes, name), default=None)
    if len(axes) == 1 and len(asked) == 2:  # the designs lie along a curve
        cut = choose_slice(rows, sweep, axes[0], None, most=1)
    else:
        cut = choose_slice(rows, sweep, stand_ins.get(x, x), stand_ins.get(y, y))
    x, y = x or cut.x, y or cut.y
    if x == y or stand_ins.get(y) == x:
        x, y = y, None
    cells = np.prod([cut.runs[name].nunique() for name in (x, y) if name])
    return replace(cut, x=x, y=y, scattered=bool(cells != len(cut.runs)))


def _with_ratios(rows: pd.DataFrame, sweep: Sweep, names: list[str]) -> pd.DataFrame:
    runs = sweep.runs(rows)
    for name in names:
        values = runs.of_subject(lambda it: float(f"{sweep.model.ratio(it, name):.{DIGITS}g}"))  # noqa: B023
        rows = rows.assign(**{name: values})
    if (rows := rows.dropna(subset=names)).empty:
        meanings = (it.meaning for it in sweep.model.ratios if it.name in names)
        raise InputError(f"None of these designs has {listing(names)}: {'; '.join(meanings)}.")
    return rows


def _effect(rows: pd.DataFrame, axis: str, axes: list[str], ratio: str) -> float:
    others = [rows[each] for each in axes if each != axis] or np.zeros(len(rows))
    return float(np.nan_to_num(rows[ratio].groupby(others, dropna=False).std().mean()))
