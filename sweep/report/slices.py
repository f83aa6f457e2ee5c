"""Cutting a sweep of many axes down to the two that a map can show.

An axis of the map may also be one of the dimensionless ratios that papers use, such as a top's
ratio of inertias. It then stands in for a number of the design.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd

from sweep.errors import InputError, shown, suggestion
from sweep.models.spec import AUTO, Column, Event, Spec, Value, in_column
from sweep.plan import Points, Sweep
from sweep.plan.points import CASE
from sweep.plan.rounding import selected
from sweep.report.text import listing, value

MAX_NAMED = 4  # parameters that vary by case. More are counted, and a run is known by its case
RATIO_DIGITS = 7  # so that ratios which differ by rounding share a cell

Selection = Mapping[str, tuple[Value | bool, ...]]


@dataclass(frozen=True)
class Slice:
    runs: pd.DataFrame
    x: str | None  # None if nothing varies but what is pooled
    y: str | None  # None if only x does
    fixed: dict[str, Value]  # the other axes of the grid, each held at one value
    pooled: list[str]  # seeds, and listed or sampled parameters, which can't be held
    scattered: bool = False  # the runs make no grid over x and y

    @property
    def pooling(self) -> str:
        """The words for what is pooled: `over every tilt and drop`."""
        if len(self.pooled) > MAX_NAMED:
            return f"over {len(self.pooled)}{' other' if self.x else ''} parameters"
        return f"over every {listing([value(name) for name in self.pooled])}"


def is_wide(points: Points) -> bool:
    """Whether the cases differ in too many parameters to name them all."""
    return bool(points.written) and len(set(points.varying) & set(points.cases)) > MAX_NAMED


def by_case(points: Points, rows: pd.DataFrame, names: Sequence[str]) -> list[str]:
    """`run_names` for rows that may lack their cases' numbers."""
    return run_names(points, names) if CASE in rows else list(names)


def run_names(points: Points, varying: Sequence[str]) -> list[str]:
    """The columns by which a report tells a run from the others."""
    if is_wide(points):
        return [*points.label_names, *(it for it in varying if it not in points.cases)]
    return [*points.labels, *varying]


def matching(runs: pd.DataFrame, selection: Selection) -> pd.DataFrame:
    mask = np.ones(len(runs), bool)
    for name, values in selection.items():
        mask &= runs[name].isin(list(map(in_column, selected(values, runs[name])))).to_numpy()
    return runs if mask.all() else runs[mask]


def choose_slice(
    runs: pd.DataFrame, sweep: Sweep, x: str | None, y: str | None, most: int = 2
) -> Slice:
    """Slice along `x` and `y`, or else the longest axes. The rest are held at typical values."""
    spec, varying = sweep.model.spec, sweep.points.varying
    for flag, name in (("--x", x), ("--y", y)):
        if name is not None and name not in varying:
            axes = f"Its axes are {', '.join(varying)}" if varying else "It has none"
            raise InputError(f"{flag} {name} is not an axis of this sweep. {axes}.")
    if x is not None and x == y:
        raise InputError(f"--x and --y are both {x}. Name two different axes.")
    lengths = {name: runs[name].nunique(dropna=False) for name in varying}
    free = [name for name in varying if lengths[name] > 1 and name not in (x, y)]
    free.sort(key=lambda name: (runs[name].dtype != float, name != spec.along, -lengths[name]))
    pooled = [name for name in free if is_pooled(sweep, name)] if "run_id" in runs else []
    free = [name for name in free if name not in pooled]
    x = x or (free.pop(0) if free else None)
    y = y or (free.pop(0) if free and most > 1 else None)
    if x is None:
        x, y = y, None
    held = [name for name in sweep.points.axes if name not in (x, y, *pooled) and lengths[name]]
    fixed = {}
    for name in held:
        fixed[name] = ordinary_value(runs[name], spec, name)
        runs = matching(runs, {name: (fixed[name],)})
    return Slice(runs, x, y, fixed, [name for name in free if name not in held] + pooled)


def is_pooled(sweep: Sweep, name: str) -> bool:
    """Whether a map of runs along this name would show nothing, unless it is asked for."""
    is_one_of_many = name in sweep.points.cases and is_wide(sweep.points)
    return sweep.is_seed(name) or (is_one_of_many and name != sweep.model.spec.along)


def ordinary_value(values: pd.Series, spec: Spec, name: str) -> Value:
    """The value nearest to the parameter's default or, where that is no number, the middle one."""
    distinct, parameter = list(values.unique()), spec.parameter(name)
    if spec.takes_auto(name) and values.hasnans:
        return AUTO
    if isinstance(distinct[0], str):
        return parameter.default if parameter and parameter.default in distinct else distinct[0]
    aim = (
        float(parameter.default)
        if parameter and not parameter.takes_auto
        else np.nanmedian(distinct)
    )
    return float(min(distinct, key=lambda each: abs(each - aim) if each == each else np.inf))


def numeric_column(spec: Spec, name: str) -> Column:
    known = {each.name: each for each in spec.summary if each.kind in ("float", "int")}
    if name not in known:
        raise InputError(
            f"--color: {shown(name)} is not a numeric column of the runs; {suggestion(name, known)}"
        )
    return known[name]


def happened(runs: pd.DataFrame, event: Event) -> "pd.Series[bool]":
    """Which runs show an event. One that was stored before the model had it holds null."""
    return runs[event.name].eq(True)


def unmapped_event(runs: pd.DataFrame, spec: Spec) -> Event | None:
    """The main event, if a map of the outcomes wouldn't show it. Its time is mapped instead."""
    event = main_event(runs, spec)
    is_outcome = any(each.name == event.name for each in spec.outcomes)
    return None if is_outcome or event == spec.events[0] else event


def main_event(runs: pd.DataFrame, spec: Spec) -> Event:
    """The first of the model's events that any of these runs shows."""
    return next((event for event in spec.events if runs[event.name].any()), spec.events[0])


def main_result(runs: pd.DataFrame, spec: Spec) -> str:
    """What to give shares of: a category, if more runs have one than an event, or the outcome."""
    eventful = sum(happened(runs, event).sum() for event in spec.events)
    common = (name for name in spec.categories if runs[name].count() > eventful)
    return next((name for name in common if runs[name].nunique() > 1), "outcome")


def typical_run(runs: pd.DataFrame, spec: Spec, varying: Sequence[str]) -> pd.Series:
    """A run to watch: it shows an event if any does, at typical values, far from the threshold."""
    for event in spec.events:
        if runs[event.name].any():
            runs = runs[happened(runs, event)]
            break
    for name in varying:
        if name != spec.along and runs[name].notna().any():
            runs = matching(runs, {name: (ordinary_value(runs[name], spec, name),)})
    if spec.along and spec.along in varying:
        runs = runs.sort_values(spec.along, kind="stable")
    return runs.iloc[[len(runs) // 2]].astype(object).iloc[0]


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
    cells = np.prod([cut.runs[name].nunique(dropna=False) for name in (x, y) if name])
    return replace(cut, x=x, y=y, scattered=bool(cells != len(cut.runs)))


def _with_ratios(rows: pd.DataFrame, sweep: Sweep, names: list[str]) -> pd.DataFrame:
    def ratio(name: str, subject: object) -> float:
        return float(f"{sweep.model.ratio(subject, name):.{RATIO_DIGITS}g}")

    runs = sweep.runs(rows)
    rows = rows.assign(**{name: runs.of_subject(partial(ratio, name)) for name in names})
    if (rows := rows.dropna(subset=names)).empty:
        meanings = (it.meaning for it in sweep.model.ratios if it.name in names)
        raise InputError(f"None of these designs has {listing(names)}: {'; '.join(meanings)}.")
    return rows


def _effect(rows: pd.DataFrame, axis: str, axes: list[str], ratio: str) -> float:
    """How much a ratio varies along one axis, while the others are held."""
    others = [rows[each] for each in axes if each != axis] or np.zeros(len(rows))
    return float(np.nan_to_num(rows[ratio].groupby(others, dropna=False).std().mean()))
