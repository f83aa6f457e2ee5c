"""The data of the interactive map of runs, thresholds or designs, which chart.js draws."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from itertools import cycle
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from sweep.models.spec import AUTO, Column, Outcome, Spec
from sweep.page.parts import packed_json
from sweep.plan import Points
from sweep.report.plots import style
from sweep.report.plots.diagram import LOG_TIMES
from sweep.report.plots.scales import Scale
from sweep.report.text import value

MAX_RUNS = 32_768  # in a page
MAX_CASES = 4096  # at one point of a grid, since each is a marker that the browser has to draw
MAP_DETAIL = 12  # times as many values are kept of an axis of the map as of any other
CATEGORY_COLORS = (
    *style.LINE_COLORS[:-1],
    style.ACCENT,
    "#f0e442",
    "#332288",
    "#882255",
    "#999933",
)


@dataclass(frozen=True)
class Chart:
    rows: pd.DataFrame
    spec: Spec
    noun: str  # what a row is
    axes: Sequence[str]  # the first two are across and up
    gridded: Collection[str]  # the axes of which every combination was tried
    status: str  # the column that colours the rows which have no value
    statuses: Mapping[Outcome, str]  # its values, and their colours
    colors: Sequence[Column]  # to choose from, the default first
    shown: Sequence[Column]  # for the row under the cursor
    start: int  # the position of the row that the cursor starts on

    @property
    def packed(self) -> str:
        rows, names = self.rows, pd.Index([each.name for each in self.statuses])
        kinds = [
            {"label": it.name, "fill": fill, "symbol": it.symbol, "failed": it.role == "failed"}
            for it, fill in self.statuses.items()
        ]
        present = [each for each in self.shown if rows[each.name].notna().any()]
        position = {each.name: index for index, each in enumerate(present)}
        colors = [self._color(it, position) for it in self.colors if it.name in position]
        return packed_json(
            {
                "start": self.start,
                "axes": [self._axis(name) for name in self.axes],
                "status": names.get_indexer(pd.Index(rows[self.status])).tolist(),
                "statuses": kinds,
                "colors": colors,
                "columns": [
                    {"label": style.axis_label(it.name, it.unit), "values": _cells(rows[it.name])}
                    for it in present
                ],
            }
        )

    def _axis(self, name: str) -> dict[str, Any]:
        scale = Scale.for_values(style.axis_label(name, self.spec.unit(name)), self.rows[name])
        places = scale.place(scale.values)
        missing = AUTO if self.spec.takes_auto(name) else scale.missing
        return {
            "label": scale.label,
            "kind": scale.kind,
            "gridded": name in self.gridded,
            "places": (np.log10(places) if scale.kind == "log" else places).tolist(),
            "texts": [missing if pd.isna(each) else value(each, 7) for each in scale.values],
            "codes": scale.cell(self.rows[name]).tolist(),
        }

    def _color(self, column: Column, position: Mapping[str, int]) -> dict[str, Any]:
        values = self.rows[column.name].dropna()
        color: dict[str, Any] = {"column": position[column.name]}
        if column.name == self.status:
            return color
        if column.name in self.spec.categories:
            kinds = _cells(values.drop_duplicates().sort_values())
            return color | {"fills": dict(zip(kinds, cycle(CATEGORY_COLORS)))}
        failed = [each.name for each in self.statuses if each.role == "failed"]
        sound = values[~self.rows[self.status].isin(failed) & np.isfinite(values)]
        low, high = (float(sound.min()), float(sound.max())) if len(sound) else (0, 1)
        if low == high:
            low, high = sorted([0, 2 * high or 1])
        is_time = any(column.name == event.time for event in self.spec.all_events)
        return color | {"range": [low, high], "log": is_time and 0 < LOG_TIMES * low < high}


def _cells(column: pd.Series) -> list[Any]:
    """Numbers to six digits, whole numbers and text as they are, and None for a null."""

    def cell(each: Any) -> Any:
        if isinstance(each, float) and math.isfinite(each):
            return int(each) if each.is_integer() else float(f"{each:.6g}")
        return None if pd.isna(each) else each if type(each) is int else value(each)

    return [cell(each) for each in column.tolist()]


class Thinned(NamedTuple):
    runs: pd.DataFrame
    kept: dict[str, tuple[int, int]]  # for each axis that lost values: how many of how many


def thinned(runs: pd.DataFrame, points: Points, mapped: Collection[str | None]) -> Thinned:
    """At most MAX_RUNS of the runs: evenly spread values of each axis, and the first cases.

    What is left is a whole grid again, in which the `mapped` axes keep the most detail.
    """
    whole = {name: len(values) for name, values in points.axes.items()} | {
        "cases": points.case_count
    }
    detail = {name: MAP_DETAIL if name in mapped else 1 for name in whole} | {
        "cases": MAP_DETAIL**2
    }
    counts = whole | {"cases": min(points.case_count, MAX_CASES)}
    while math.prod(counts.values()) > MAX_RUNS:
        name = max(counts, key=lambda it: (counts[it] - 1) / detail[it])
        counts[name] = int(0.97 * counts[name])
    kept = {name: (counts[name], whole[name]) for name in whole if counts[name] < whole[name]}
    for name in [it for it in kept if it in points.axes]:
        values = runs[name].drop_duplicates().sort_values()
        places = np.linspace(0, len(values) - 1, counts[name]).round().astype(int)
        runs = runs[runs[name].isin(values.iloc[places])]
    if "cases" in kept:
        groups = list(points.axes) or np.zeros(len(runs))
        runs = runs.groupby(groups, dropna=False).head(counts["cases"])
    return Thinned(runs, kept)
