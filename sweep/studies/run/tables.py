"""The tables of a sweep's report: shares, the lowest values with an event, and a list of runs."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from sweep.models.spec import AUTO, Column, Event, Spec, Value
from sweep.plan import Sweep
from sweep.report.slices import Slice, happened, main_result
from sweep.report.text import WIDTH, parameter_value, value

MAX_LOWEST = 32  # values of y, in the table of lowest values
MAX_VARIANTS = 16  # rows of a tally
MIN_FOR_SHARES = 30  # runs. Fewer are counted, and not given as shares
ON_THE_MAP = "on this map"  # the label of a row of the lowest values


class Tally(NamedTuple):
    """How often each value of a column comes up, such as the faces of a die."""

    column: Column
    by: list[str]  # the parameters that label its rows
    counts: pd.DataFrame  # a column for each value, and one named None for the runs with none
    margin: float | None  # the 95% sampling error of a share, if there are enough runs
    is_random: bool  # the runs are over a seed, so that the margin surely applies


class Lowest(NamedTuple):
    """The lowest x at which a run showed the event: overall, and for each y if there are few."""

    x: str
    y: str | None
    by_magnitude: bool  # x takes both signs, as a spin may
    overall: float
    is_first: bool  # no lower x was run, so the event may start lower still
    by_y: pd.DataFrame | None  # a column for each y; the runs on the map, and then all runs


def tallies_of(runs: pd.DataFrame, sweep: Sweep, varying: Sequence[str]) -> list[Tally]:
    """Each has a row for each variant of the design or, over seeds, each point, if they are few."""
    spec = sweep.model.spec
    others = [name for name in varying if not sweep.is_seed(name)]
    is_repeated = len(others) < len(varying)
    designs = [name for name in others if name.partition(".")[0] == spec.subject]
    groups = (others, designs) if is_repeated else (designs,)
    by = next((it for it in groups if it and _has_few(runs, it)), [])
    names = [*spec.categories, *([main_result(runs, spec)] if by and is_repeated else [])]
    columns = [it for it in spec.summary if it.name in names and runs[it.name].nunique() > 1]
    labels = pd.Series("", runs.index)
    if by and columns:
        # Worded once for each variant, since there may be millions of runs.
        worded = runs[by].drop_duplicates().map(parameter_value).agg(" ".join, axis=1).to_numpy()
        labels[:] = worded[runs.groupby(by, sort=False, dropna=False).ngroup()]
    return [_tally(runs[column.name], column, by, labels, is_repeated) for column in columns]


def _has_few(runs: pd.DataFrame, names: list[str]) -> bool:
    return len(runs[names].drop_duplicates()) <= MAX_VARIANTS


def _tally(
    values: pd.Series, column: Column, by: list[str], labels: pd.Series, is_random: bool
) -> Tally:
    codes, distinct = pd.factorize(values, sort=True, use_na_sentinel=False)
    counts = pd.crosstab(labels, codes).loc[labels.unique()]
    counts.columns = pd.Index([None if pd.isna(each) else each for each in distinct], dtype=object)
    totals = counts.sum(axis=1)
    shares = counts.div(totals, axis=0)
    margin = 1.96 * np.sqrt((shares * (1 - shares)).div(totals, axis=0).to_numpy().max())
    return Tally(column, by, counts, margin if totals.min() >= MIN_FOR_SHARES else None, is_random)


def lowest_of(runs: pd.DataFrame, spec: Spec, shown: Slice, event: Event) -> Lowest | None:
    x, y, hits = shown.x, shown.y, runs[happened(runs, event)]
    if x is None or hits[x].dtype != float or not hits[x].count():
        return None
    # A spin of -2400 is no lower than one of -1800, but a height of -3 mm is lower than -2.
    by_magnitude = spec.parameter(x) is not None and bool((hits[x] < 0).any())
    hits = hits.sort_values(x, key=abs if by_magnitude else None, kind="stable")
    overall = hits[x].iloc[0]
    is_first = not (runs[x].abs() < abs(overall) if by_magnitude else runs[x] < overall).any()
    if y is None or runs[y].nunique() > MAX_LOWEST or len(hits) == len(runs):
        return Lowest(x, y, by_magnitude, overall, is_first, None)
    groups = {ON_THE_MAP: hits[hits.index.isin(shown.runs.index)]}
    if len(shown.runs) < len(runs):
        groups["in any run"] = hits
    by_y = pd.DataFrame(
        {label: each.groupby(y, dropna=False)[x].first() for label, each in groups.items()}
    )
    by_y = by_y.reindex(runs[y].drop_duplicates().sort_values())
    return Lowest(x, y, by_magnitude, overall, is_first, by_y.rename(index=or_auto).T)


def or_auto(each: Any) -> Value:
    return AUTO if pd.isna(each) else each


def listed_columns(runs: pd.DataFrame, spec: Spec, parameters: list[str]) -> dict[str, list[str]]:
    """The parameters, and as many results as fit the terminal, the main ones first."""
    results = [it.name for it in spec.summary if it.kind != "bool" and runs[it.name].notna().any()]
    times = [event.time for event in spec.events if runs[event.name].any()]
    ends = (it.time for it in spec.terminal_events if runs[it.time].any())
    first = ["outcome", *spec.categories, *(times or ends)]
    results = [it for it in results if it not in spec.durations or runs[it].any()]
    results.sort(key=lambda it: it not in first)
    columns = {}
    for name in ["run_id", *parameters]:
        as_text = parameter_value if spec.parameter(name) or "." in name else value
        columns[value(name)] = [as_text(each, 6) for each in runs[name]]
    for name in results:
        # What is left of a spin or a tilt at rest is rounding error.
        is_rounded = not spec.scale_free and spec.unit(name) in ("deg", "rpm")
        values = runs[name].round(4) if is_rounded else runs[name]
        wider = columns | {name: [value(each, 4) for each in values]}
        width = sum(max(map(len, [header, *cells])) + 2 for header, cells in wider.items()) - 2
        if width <= WIDTH or name == "outcome":
            columns = wider
    return columns
