"""Thresholds on a pair of axes, one of which is the parameter that they were sought along."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patheffects import withStroke

from sweep.models.backend import Floats
from sweep.models.spec import Event
from sweep.studies.threshold.table import NAME
from sweep.view.plots.scales import Scale, Side
from sweep.view.plots.style import ACCENT, DASHES, HALO, SMALL, Legend
from sweep.view.text import value

MAX_MARKED = 40  # thresholds; a curve of more is drawn without its points
MAX_LABELLED = 10
THICKEST_BAND = 0.05  # of the axis
_LINE: dict[str, Any] = {"linewidth": 2.2, "ms": 6.5, "path_effects": HALO, "zorder": 4}
_THEORY: dict[str, Any] = {  # thin, so that a threshold that agrees with it still shows
    "color": "black",
    "linestyle": DASHES[1],
    "linewidth": 0.9,
    "marker": "D",
    "ms": 2.5,
    "path_effects": [withStroke(linewidth=1.4, foreground="white")],
}
_BAND: dict[str, Any] = {"facecolor": (1, 1, 1, 0.45), "edgecolor": ACCENT, "hatch": "/////"}
_GAP: dict[str, Any] = {"facecolor": "#bdbdbd", "edgecolor": ACCENT}


@dataclass(frozen=True)
class Edges:
    rows: pd.DataFrame  # of the table of thresholds
    event: Event
    along: str
    scanned: tuple[float, float]
    by: str | None  # None if the figure has no other axis
    joined: bool  # the rows differ in `by` alone, so they make a curve
    name: ClassVar[str] = NAME

    def draw(self, axes: Axes, side: Side, along: Scale, by: Scale | None) -> Legend:
        """`side` is the axis of `along`. Without `by`, a threshold is a line across the figure."""
        rows = self.rows if self.by is None else self.rows.sort_values(self.by)
        places = None if by is None else by.place(rows[self.by])
        pen = _Pen(axes, side, along, by, places, self.joined)
        status, first = rows["status"], rows["threshold"]
        far_end = pd.Series(np.where(rows["flips"] == "above", *self.scanned[::-1]), rows.index)
        reliable = rows["reliable"].fillna(rows["mostly"]).fillna(far_end)
        sides = set(rows["flips"].dropna())
        name = f"threshold ({self.event.verb}s {sides.pop()})" if len(sides) == 1 else "threshold"
        until, late = rows["until"], status == "too_short"
        beyond, dashes = rows["reliable"].where(rows["reliable"] != first), "" if by else "-"
        solid = rows["gap_from"].notna()
        mixed = reliable.where((status == "ragged") & ~solid)
        bands = [pen.band(first, mixed, _BAND), pen.band(until, rows["last"], _BAND)]
        legend = {
            name: pen.line(first, color=ACCENT, marker="o"),
            "reliable": pen.line(beyond, color=ACCENT, marker="D", ms=4.5, linestyle=dashes),
            "few failures beyond": pen.points(rows["mostly"], "D"),
            "mixed outcomes": next((each for each in bands if each is not None), None),
            f"gap: no {self.event.verb}": pen.band(rows["gap_from"], rows["gap_to"], _GAP),
            "end of the window": pen.line(
                until.mask(late), color=ACCENT, marker="s", linestyle=DASHES[2]
            ),
            "end within the duration": pen.points(until.where(late), "s"),
            "needs a longer duration": pen.points(first.where(late), "o"),
            "not converged": pen.points(first.where(rows["converged"].isin([False])), "*"),
            "theory": pen.line(rows["theory"], **_THEORY),
        }
        return {label: artist for label, artist in legend.items() if artist is not None}


def mark_missing(axes: Axes, edges: Edges, side: Side, along: Scale, by: Scale) -> Legend:
    """A mark at an end of the scanned range, for each row that has no threshold inside it."""
    rows, (low, high) = edges.rows, edges.scanned
    pen = _Pen(axes, side, along, by, by.place(rows[edges.by]), edges.joined)
    legend = {}
    for status, label, end, marker in (
        ("never", f"never {edges.event.verb}s in the range", high, "X"),
        ("always", f"always {edges.event.verb}s in the range", low, "P"),
        ("too_short", "none within the duration", high, "h"),
        ("failed", "trial runs failed", high, "v"),
    ):
        missing = (rows["status"] == status) & rows["threshold"].isna()
        legend[label] = pen.points(pd.Series(np.where(missing, end, np.nan)), marker)
    return {label: artist for label, artist in legend.items() if artist is not None}


def label_values(axes: Axes, edges: Edges, side: Side, along: Scale, by: Scale) -> None:
    """Write each of a few thresholds beside its point, on the side where nothing happens."""
    rows = edges.rows.dropna(subset="threshold")
    if len(rows) > MAX_LABELLED:
        return
    places = zip(along.place(rows["threshold"]), by.place(rows[edges.by]), strict=True)
    for (_, row), place in zip(rows.iterrows(), places, strict=True):
        ends = row[["threshold", "reliable"] if row["status"] == "ragged" else ["threshold"]]
        between = " to " if ends.min() < 0 else "–"
        text = between.join(dict.fromkeys(value(each, 4) for each in sorted(ends.dropna())))
        if pd.notna(row["gap_from"]):
            text = f"first {value(row['threshold'], 4)},\nreliably {value(row['reliable'], 4)}"
        sign = -1 if row["flips"] == "above" else 1
        point, offset = (place, (8 * sign, 0)) if side == "x" else (place[::-1], (0, 12 * sign))
        label = axes.annotate(text, point, offset, textcoords="offset points", fontsize=SMALL)
        align = "center" if side == "y" else "right" if sign < 0 else "left"
        label.set(ha=align, va="center", path_effects=HALO, zorder=6)


@dataclass(frozen=True)
class _Pen:
    """Draws a value of `along` for each row. Each method gives None if all of them are null."""

    axes: Axes
    side: Side
    along: Scale
    by: Scale | None
    places: Floats | None  # of the rows, on the other axis
    joined: bool

    def line(self, values: pd.Series, **changes: Any) -> Line2D | None:
        if values.isna().all():
            return None
        look = _LINE | changes
        levels = self.along.place(values)
        if self.by is None or self.places is None:
            look["marker"] = ""
            return self.axes.axvline(levels[0], **look)
        if not (self.joined and self.by.continuous):
            look["linestyle"] = ""
        elif len(values) > MAX_MARKED:
            look["marker"] = ""
        points = (levels, self.places) if self.side == "x" else (self.places, levels)
        return self.axes.plot(*points, **look)[0]

    def points(self, values: pd.Series, marker: str) -> Line2D | None:
        look = {"linestyle": "" if self.by else DASHES[1], "mfc": "white", "ms": 8, "zorder": 5}
        return self.line(values, color=ACCENT, gapcolor="white", marker=marker, **look)

    def band(self, starts: pd.Series, stops: pd.Series, look: dict[str, Any]) -> object:
        """A bar for each row, since nothing is known of the band between two of them."""
        if not (known := (starts.notna() & stops.notna()).to_numpy()).any():
            return None
        start, stop = self.along.place(starts[known]), self.along.place(stops[known])
        if self.by is None or self.places is None:
            return self.axes.axvspan(start[0], stop[0], linewidth=0.6, **look)
        places = self.places[known]
        share = min(0.5, len(self.by.values) * THICKEST_BAND)
        low, high = (places + share * (edge - places) for edge in self.by.cell_around(places))
        draw = self.axes.barh if self.side == "x" else self.axes.bar
        bars = draw(low, stop - start, high - low, start, align="edge", lw=0.6, zorder=3, **look)
        return bars[0]
