"""The figure of a sweep: a map over two axes, or times along one."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import ListedColormap, LogNorm, Normalize
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.patheffects import withStroke
from numpy.typing import NDArray

from sweep.models.backend import Floats
from sweep.models.spec import Column, Event, Spec
from sweep.report.plots import style
from sweep.report.plots.captions import Diagram
from sweep.report.plots.scales import Scale, Side, tick_by_logarithm
from sweep.report.plots.style import INK, MAX_VECTORS, Legend, Look, Plot
from sweep.report.text import counted

# Runs on a pair of axes: the event's time or another number in colour, and outcomes as marks.

MAX_MARKED = 64  # cells along an axis; smaller ones have no room for a marker
MAX_APART = 5  # runs at one point that keep their full spacing
LOG_TIMES = 5  # the ratio of the last time to the first, beyond which colours are logarithmic

Group = tuple[str, Look, NDArray[np.bool_]]  # an outcome, and which runs have it


@dataclass(frozen=True)
class Outcomes:
    runs: pd.DataFrame
    spec: Spec
    event: Event
    color: Column | None = None

    @property
    def column(self) -> str:
        return self.color.name if self.color else self.event.time

    @property
    def label(self) -> str:
        if self.color:
            return style.axis_label(self.color.name, self.color.unit)
        return style.time_label(self.event)

    @property
    def shaded(self) -> NDArray[np.bool_]:
        """The runs that have a value. A failed run's says nothing, and an older run may lack it."""
        known = np.isfinite(self.runs[self.column].to_numpy(float, na_value=np.nan))
        if self.color:
            failed = self.runs["outcome"].isin(self.spec.outcomes_that_are("failed"))
            return known & ~failed.to_numpy()
        return known & self.runs[self.event.name].isin([True]).to_numpy()

    @property
    def values(self) -> Floats:
        return self.runs[self.column].to_numpy(float, na_value=np.nan)[self.shaded]

    def others(self) -> Iterator[Group]:
        """The outcomes of the runs that aren't shaded."""
        return self._by_outcome(~self.shaded)

    def marked(self) -> Iterator[Group]:
        """The outcomes of the shaded runs, if their shade doesn't tell."""
        return self._by_outcome(self.shaded & bool(self.color))

    def unshaded_name(self, outcome: str) -> str:
        return f"{outcome}, no value" if self.color else outcome

    def rows(self) -> list[Group]:
        """All the runs, for a strip."""
        if self.color:
            return list(self._by_outcome(np.ones(len(self.runs), bool)))
        return [(self.event.name, Look(style.LINE_COLORS[0], "o"), self.shaded), *self.others()]

    def _by_outcome(self, among: NDArray[np.bool_]) -> Iterator[Group]:
        for name, look in style.outcome_looks(self.spec).items():
            if (rows := (self.runs["outcome"] == name).to_numpy() & among).any():
                yield name, look, rows


def draw_cells(axes: Axes, shown: Outcomes, x: Scale, y: Scale, names: tuple[str, str]) -> Legend:
    """A grid, with a cell for each run."""
    across, up = (shown.runs[name].to_numpy() for name in names)
    shape, columns, rows = (len(y.values), len(x.values)), x.cell(across), y.cell(up)

    def paint(which: NDArray[np.bool_], values: Floats | float, **colors: Any) -> ScalarMappable:
        cells = np.full(shape, np.nan)
        cells[rows[which], columns[which]] = values
        # As a picture, or viewers of SVG and PDF show seams between the cells.
        return axes.pcolormesh(x.edges(), y.edges(), cells, rasterized=True, **colors)

    legend: Legend = {}
    for name, look, which in shown.others():
        paint(which, 0, cmap=ListedColormap([look.fill]))
        name = shown.unshaded_name(name)
        legend[name] = Patch(facecolor=look.fill, edgecolor="#999999", linewidth=0.5)
        if max(shape) <= MAX_MARKED:
            marks = _mark(axes, x.place(across[which]), y.place(up[which]), look, 4)
            marks.set(color="#555555", markerfacecolor="#555555", markeredgewidth=0.7)
            legend[name] = (legend[name], marks)
    if not shown.shaded.any():
        return legend
    cells = paint(shown.shaded, shown.values, **_colors(shown))
    _color_bar(axes, cells, shown.label)
    if not shown.color:
        return {shown.event.name: Patch(facecolor=cells.cmap(0.4)), **legend}
    if max(shape) <= MAX_MARKED:
        return _mark_shaded(axes, shown, x.place(across), y.place(up), 4) | legend
    return legend


def draw_points(
    axes: Axes, shown: Outcomes, x: Scale, y: Scale, names: tuple[str, str], apart: bool = True
) -> Legend:
    """Listed or sampled runs, with a marker for each."""
    across, up = x.place(shown.runs[names[0]]), y.place(shown.runs[names[1]])
    across = _side_by_side(x, across, up) if apart else across
    size = float(np.clip(170 / np.sqrt(len(across)), 1, 9))
    legend: Legend = {}
    for name, look, which in shown.others():
        _mark(axes, across[which], up[which], look, 0.8 * size)
        legend[shown.unshaded_name(name)] = _mark(axes, np.empty(0), np.empty(0), look, 6)
    if not (which := shown.shaded).any():
        return legend
    area = (size * (1.4 if shown.color else 1)) ** 2  # with room for a mark inside
    dots = axes.scatter(across[which], up[which], area, shown.values, lw=0, **_colors(shown))
    dots.set(rasterized=len(across) > MAX_VECTORS, zorder=2)
    _color_bar(axes, dots, shown.label)
    if not shown.color:
        dot = Line2D([], [], linestyle="", marker="o", color=dots.cmap(0.4))
        return {shown.event.name: dot, **legend}
    return (_mark_shaded(axes, shown, across, up, 0.45 * size) if size > 7 else {}) | legend


def draw_times(axes: Axes, strip: Axes, shown: Outcomes, x: Scale, name: str) -> None:
    """Runs along one axis: their values above, and a row for each outcome in the strip."""
    across = x.place(shown.runs[name])
    size = float(np.clip(300 / len(across), 2, 6))
    color = style.LINE_COLORS[0]
    rows = shown.rows()
    for row, (_, look, which) in enumerate(rows):
        marks = _mark(strip, across[which], np.full(which.sum(), row), look, size)
        marks.set_color(INK if row or shown.color else color)
    strip.set_yticks(range(len(rows)), [label for label, _, _ in rows])
    strip.set_ylim(len(rows) - 0.4, -0.6)

    order = np.argsort(across)
    values = np.full(len(across), np.nan)  # NaN breaks the line
    values[shown.shaded] = shown.values
    joined = "-" if x.continuous else ""
    axes.plot(across[order], values[order], f"o{joined}", color=color, markersize=size, linewidth=1)
    axes.set_ylabel(shown.label)
    if shown.color:
        return
    axes.set_ylim(0, 1.08 * shown.values.max(initial=0) or 1)
    if not shown.shaded.any():
        axes.set_yticks([])
        axes.text(0.5, 0.5, f"no run {shown.event.name}", ha="center", transform=axes.transAxes)


def _mark(axes: Axes, x: Floats, y: Floats, look: Look, size: float) -> Line2D:
    [marks] = axes.plot(x, y, linestyle="", marker=look.marker, markersize=size, color="#666666")
    marks.set(markerfacecolor=look.fill, markeredgewidth=min(1.2, size / 4))
    marks.set_rasterized(len(x) > MAX_VECTORS)
    return marks


def _mark_shaded(axes: Axes, shown: Outcomes, x: Floats, y: Floats, size: float) -> Legend:
    """With a white edge, to show on any shade."""
    legend: Legend = {}
    for name, look, which in shown.marked():
        legend[name] = marks = _mark(axes, x[which], y[which], look, size)
        marks.set(color=INK, markerfacecolor=INK, markeredgewidth=0.7, zorder=2.05, snap=False)
        marks.set_path_effects([withStroke(linewidth=1.7, foreground="white")])
    return legend


def _colors(shown: Outcomes) -> dict[str, Any]:
    """Times that span a wide range are coloured by their logarithm, or a few take every colour."""
    low, high = shown.values.min(), shown.values.max()
    if low == high:
        low, high = sorted([0, 2 * high or 1])
    is_time = any(shown.column == event.time for event in shown.spec.all_events)
    norm = LogNorm if is_time and 0 < LOG_TIMES * low < high else Normalize
    return {"cmap": style.TIME_COLORS, "norm": norm(low, high)}


def _side_by_side(x: Scale, across: Floats, up: Floats) -> Floats:
    """Runs that would hide each other, moved a little apart."""
    alike = pd.Series(across).groupby([across, up])
    counts = alike.transform("size").to_numpy()
    offsets = (alike.cumcount().to_numpy() - (counts - 1) / 2) / np.maximum(counts, MAX_APART)
    low, high = x.cell_around(across)
    return across + offsets * np.minimum(across - low, high - across)


def _color_bar(axes: Axes, colored: ScalarMappable, label: str) -> None:
    bar = axes.figure.colorbar(colored, ax=axes, label=label, pad=0.02, aspect=28)
    if isinstance(colored.norm, LogNorm):
        tick_by_logarithm(bar.ax.yaxis, *colored.get_clim())


SIZE = (7.2, 5.2)  # inches


def diagram_plot(diagram: Diagram) -> Plot:
    figure, shown = Figure(SIZE, layout="constrained"), diagram.slice
    assert shown.x is not None
    if shown.y is None:
        legend = _draw_line(figure, diagram, shown.x)
    else:
        legend = _draw_map(figure.subplots(), diagram, (shown.x, shown.y))
    notes = diagram.notes(
        counted(len(shown.runs), diagram.noun) + ", from runs" * (diagram.noun != "run")
    )
    figure = style.finish(figure, diagram.title(diagram.kind), notes, legend)
    name = diagram.sweep.name + (f"-{diagram.color.name}" if diagram.color else "")
    return Plot(figure, name, diagram.caption(diagram.kind, shown.x, shown.y))


def _outcomes(diagram: Diagram) -> Outcomes:
    spec = diagram.sweep.model.spec
    spec = replace(spec, outcomes=diagram.outcomes or spec.outcomes)
    return Outcomes(diagram.slice.runs, spec, diagram.event, diagram.color)


def _draw_map(axes: Axes, diagram: Diagram, names: tuple[str, str]) -> Legend:
    runs, overlay = diagram.slice.runs, diagram.overlay
    x, y = (diagram.scale(name, runs[name]) for name in names)
    listed = diagram.slice.pooled or set(names) & set(diagram.sweep.points.cases)
    scattered = listed or diagram.slice.scattered
    along = overlay and overlay.along  # an overlay is read off between the values of its axis
    x.apply(axes, "x", ticked=names[0] != along)
    y.apply(axes, "y", ticked=names[1] != along)
    draw = partial(draw_points, apart=not diagram.slice.scattered) if scattered else draw_cells
    legend = draw(axes, _outcomes(diagram), x, y, names)
    if scattered:
        style.tidy(axes)
    axes.set(xlim=axes.get_xlim(), ylim=axes.get_ylim())
    for index, boundary in enumerate(diagram.sweep.model.boundaries):
        if set(names) == set(boundary.ratios):
            places = x.place(boundary.ratios[names[0]]), y.place(boundary.ratios[names[1]])
            dashes = style.DASHES[index % len(style.DASHES)]
            [legend[boundary.label]] = axes.plot(
                *places, color="black", lw=1.4, ls=dashes, path_effects=style.HALO
            )
    if overlay:
        side: Side = "x" if overlay.along == names[0] else "y"
        legend |= overlay.draw(axes, side, *((x, y) if side == "x" else (y, x)))
    return legend


def _draw_line(figure: Figure, diagram: Diagram, name: str) -> Legend:
    shown = _outcomes(diagram)
    x = diagram.scale(name, shown.runs[name])
    rows = len(shown.rows())
    axes, strip = figure.subplots(2, sharex=True, height_ratios=[11, rows])
    style.tidy(axes)
    style.tidy(strip)
    x.apply(strip, "x", ticked=diagram.overlay is None)
    draw_times(axes, strip, shown, x, name)
    if diagram.overlay is None:
        return {}
    strip.set_xlim(strip.get_xlim())
    diagram.overlay.draw(strip, "x", x, None)
    return diagram.overlay.draw(axes, "x", x, None)
