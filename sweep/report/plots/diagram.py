"""The figure of a sweep: a phase diagram over two axes, or values along one.

The text of its heading, which lets a figure stand alone, is shared with the figures of runs.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Protocol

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
from sweep.models.spec import AUTO, Column, Event, Outcome, Spec
from sweep.plan import Sweep
from sweep.plan.points import CASE
from sweep.report.plots import style
from sweep.report.plots.scales import Scale, Side, tick_by_logarithm
from sweep.report.plots.style import INK, MAX_VECTORS, SIZE, Legend, Plot, Swatch
from sweep.report.slices import Slice, by_case
from sweep.report.text import HEADLINE, assignments, counted, design_name, listing, value

MAX_MARKED = 64  # cells along an axis; smaller ones have no room for a marker
MAX_ABREAST = 5  # runs at one point. More are set closer together, to stay in their cell
LOG_TIMES = 5  # the ratio of the last time to the first, beyond which colours are logarithmic

Mask = NDArray[np.bool_]


class Overlay(Protocol):
    """Thresholds along one parameter, which their study draws over a diagram."""

    @property
    def along(self) -> str: ...

    def draw(self, axes: Axes, side: Side, along: Scale, by: Scale | None) -> Legend: ...


@dataclass(frozen=True)
class Diagram:
    """What `diagram_plot` draws: a slice of a sweep, coloured by the time of an event."""

    sweep: Sweep
    slice: Slice
    event: Event
    overlay: Overlay | None = None
    color: Column | None = None  # the column that colours the runs, in place of the event's time
    outcomes: tuple[Outcome, ...] = ()  # in place of the model's, where the rows aren't runs
    noun: str = "run"  # what a row is

    def scale(self, name: str, values: pd.Series) -> Scale:
        ratios = {each.name: each.meaning for each in self.sweep.model.ratios}
        label = ratios.get(name) or style.parameter_label(self.sweep.model.spec, name)
        scale = Scale.for_values(label, values)
        return replace(scale, missing=AUTO) if self.sweep.model.spec.takes_auto(name) else scale

    def finish(self, figure: Figure, legend: Legend, kind: str, runs: str = "runs") -> None:
        """Add a title such as `Phase diagram of tippe`, notes on the `runs`, and the legend."""
        title = kind if self.color else kind.capitalize()  # a column's name keeps its case
        title += of_subject(self.sweep, self.slice.runs)
        notes = [f"{runs} of {value(self.sweep.settings.duration)} s"]
        notes += conditions(self.sweep, self.slice.runs)
        if self.slice.pooled:
            notes.append(self.slice.pooling)
        style.add_heading_and_legend(figure, title, notes, legend)

    def caption(self, kind: str, *axes: str | None) -> str:
        caption = f"{kind} by {listing([value(name) for name in axes if name])}"
        caption += " with thresholds" if self.overlay else ""
        return f"{caption}, at {assignments(self.slice.fixed)}" if self.slice.fixed else caption


class Shading:
    """The runs that a diagram colours by a value: `color` or else the time of the event.

    The other runs take the swatch of their outcome.
    """

    def __init__(self, runs: pd.DataFrame, spec: Spec, event: Event, color: Column | None) -> None:
        self.runs, self.spec, self.event, self.color = runs, spec, event, color
        if color:
            self.column, self.label = color.name, style.axis_label(color.name, color.unit)
            meaningful = ~runs["outcome"].isin(spec.outcomes_that_are("failed"))
        else:
            self.column, self.label = event.time, f"{event.time.replace('_', ' ')} (s)"
            meaningful = runs[event.name].isin([True])  # null in runs older than the event
        values = runs[self.column].to_numpy(float, na_value=np.nan)
        self.shaded: Mask = np.isfinite(values) & meaningful.to_numpy()
        self.values: Floats = values[self.shaded]

    def by_outcome(self, among: Mask | bool = True) -> Iterator[tuple[str, Swatch, Mask]]:
        """Each outcome that occurs among these runs, its swatch, and which runs have it."""
        for name, swatch in style.outcome_swatches(self.spec).items():
            if (which := (self.runs["outcome"] == name).to_numpy() & among).any():
                yield name, swatch, which

    def unshaded_label(self, outcome: str) -> str:
        return f"{outcome}, no value" if self.color else outcome

    def colors(self) -> dict[str, Any]:
        """The colour map and its norm. Times that span a wide range get a logarithmic one."""
        low, high = self.values.min(), self.values.max()
        if low == high:
            low, high = sorted([0, 2 * high or 1])
        is_time = any(self.column == event.time for event in self.spec.all_events)
        norm = LogNorm if is_time and 0 < LOG_TIMES * low < high else Normalize
        return {"cmap": style.TIME_COLORS, "norm": norm(low, high)}


def diagram_plot(diagram: Diagram) -> Plot:
    plane, color, spec = diagram.slice, diagram.color, diagram.sweep.model.spec
    spec = replace(spec, outcomes=diagram.outcomes or spec.outcomes)
    shading = Shading(plane.runs, spec, diagram.event, color)
    figure = style.blank_figure(SIZE)
    assert plane.x is not None
    if plane.y is None:
        kind, legend = f"{diagram.event.verb} time", _draw_line(figure, diagram, shading, plane.x)
    else:
        kind, legend = "phase diagram", _draw_map(figure, diagram, shading, (plane.x, plane.y))
    kind, rows = color.name if color else kind, counted(len(plane.runs), diagram.noun)
    diagram.finish(figure, legend, kind, rows if diagram.noun == "run" else f"{rows}, from runs")
    name = diagram.sweep.name + (f"-{color.name}" if color else "")
    return Plot(figure, name, diagram.caption(kind, plane.x, plane.y))


def of_subject(sweep: Sweep, rows: pd.DataFrame) -> str:
    """` of tippe`, for a title, if all the rows are of one design."""
    names = rows[subject := sweep.model.spec.subject].unique()
    return f" of {style.shortened(design_name(names[0], subject), 40)}" if len(names) == 1 else ""


def conditions(sweep: Sweep, rows: pd.DataFrame) -> list[str]:
    """Text such as `tilt=5 deg`, with a no-break space, for each of the `shared_parameters`."""
    texts = []
    for name, each in shared_parameters(sweep, rows).items():
        unit = style.typeset_unit(sweep.model.spec.unit(name))
        after = (
            ""
            if unit in ("", name) or each == AUTO
            else f" {unit}".replace(" ", "\N{NO-BREAK SPACE}")
        )
        texts.append(assignments({name: each}) + after)
    return texts


def shared_parameters(sweep: Sweep, rows: pd.DataFrame) -> dict[str, Any]:
    """The parameters with one value in all rows, if they are main ones, axes or not at default."""
    spec, labels = sweep.model.spec, [it for it in sweep.points.label_names if it in rows]
    shared = {
        name: rows[name].iloc[0]
        for name in (*parameter_names(spec, rows), *labels)
        if name != spec.subject and rows[name].notna().all() and rows[name].nunique() == 1
    }
    shared |= {it: AUTO for it in map(str, rows) if spec.takes_auto(it) and not rows[it].count()}
    main = (each.name for each in spec.parameters[:HEADLINE])
    names = [*main, *sweep.points.varying, *(it for it in spec.non_default(shared) if it != CASE)]
    replaced = sweep.replaced_in(rows)
    names = by_case(sweep.points, rows, names)
    return {name: shared[name] for name in names if name in shared and name not in replaced}


def parameter_names(spec: Spec, rows: pd.DataFrame) -> list[str]:
    """The columns that are parameters, the design and its numbers included."""
    return [it for it in rows.columns if spec.parameter(it) or it.split(".")[0] == spec.subject]


def _draw_line(figure: Figure, diagram: Diagram, shading: Shading, name: str) -> Legend:
    """Runs along one axis: their values above, and below them a strip with a row per outcome."""
    x, color = diagram.scale(name, shading.runs[name]), style.LINE_COLORS[0]
    if shading.color:
        rows = list(shading.by_outcome())
    else:
        rows = [(shading.event.name, Swatch(color, "o"), shading.shaded)]
        rows += shading.by_outcome(~shading.shaded)
    axes, strip = figure.subplots(2, sharex=True, height_ratios=[11, len(rows)])
    style.style_axes(axes)
    style.style_axes(strip)
    x.apply(strip, "x", ticked=diagram.overlay is None)
    across = x.place(shading.runs[name])
    size = float(np.clip(300 / len(across), 2, 6))
    for row, (_, swatch, which) in enumerate(rows):
        marks = _mark(strip, across[which], np.full(which.sum(), row), swatch, size)
        marks.set_color(INK if row or shading.color else color)
    strip.set_yticks(range(len(rows)), [label for label, _, _ in rows])
    strip.set_ylim(len(rows) - 0.4, -0.6)

    order, values = np.argsort(across), np.full(len(across), np.nan)  # NaN breaks the line
    values[shading.shaded] = shading.values
    joined = "-" if x.continuous and not diagram.slice.pooled else ""
    axes.plot(across[order], values[order], f"o{joined}", color=color, markersize=size, linewidth=1)
    axes.set_ylabel(shading.label)
    if not shading.color:
        axes.set_ylim(0, 1.08 * shading.values.max(initial=0) or 1)
    if not (shading.color or shading.shaded.any()):
        axes.set_yticks([])
        axes.text(0.5, 0.5, f"no run {shading.event.name}", ha="center", transform=axes.transAxes)
    if diagram.overlay is None:
        return {}
    strip.set_xlim(strip.get_xlim())
    diagram.overlay.draw(strip, "x", x, None)
    return diagram.overlay.draw(axes, "x", x, None)


def _draw_map(figure: Figure, diagram: Diagram, shading: Shading, names: tuple[str, str]) -> Legend:
    """Runs over two axes, under the model's theoretical boundaries and any overlay."""
    axes, runs, overlay = figure.subplots(), diagram.slice.runs, diagram.overlay
    x, y = (diagram.scale(name, runs[name]) for name in names)
    listed = diagram.slice.pooled or set(names) & set(diagram.sweep.points.cases)
    along = overlay and overlay.along  # thresholds lie between its values, so it gets even ticks
    x.apply(axes, "x", ticked=names[0] != along)
    y.apply(axes, "y", ticked=names[1] != along)
    if listed or diagram.slice.scattered:
        across, up = x.place(runs[names[0]]), y.place(runs[names[1]])
        across = across if diagram.slice.scattered else _side_by_side(x, across, up)
        legend = _draw_points(axes, shading, across, up)
        style.style_axes(axes)
    else:
        legend = _draw_cells(axes, shading, x, y, names)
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


def _draw_cells(axes: Axes, shading: Shading, x: Scale, y: Scale, names: tuple[str, str]) -> Legend:
    """A grid, with a cell for each run."""
    across, up = (shading.runs[name].to_numpy() for name in names)
    shape, columns, rows = (len(y.values), len(x.values)), x.cell(across), y.cell(up)

    def paint(which: Mask, values: Floats | float, **colors: Any) -> ScalarMappable:
        cells = np.full(shape, np.nan)
        cells[rows[which], columns[which]] = values
        # Rasterised, or viewers of SVG and PDF show seams between the cells.
        return axes.pcolormesh(x.edges(), y.edges(), cells, rasterized=True, **colors)

    legend: Legend = {}
    for name, swatch, which in shading.by_outcome(~shading.shaded):
        paint(which, 0, cmap=ListedColormap([swatch.fill]))
        name = shading.unshaded_label(name)
        legend[name] = Patch(facecolor=swatch.fill, edgecolor="#999999", linewidth=0.5)
        if max(shape) <= MAX_MARKED:
            marks = _mark(axes, x.place(across[which]), y.place(up[which]), swatch, 4)
            marks.set(color="#555555", markerfacecolor="#555555", markeredgewidth=0.7)
            legend[name] = (legend[name], marks)
    if not shading.shaded.any():
        return legend
    cells = paint(shading.shaded, shading.values, **shading.colors())
    _color_bar(axes, cells, shading.label)
    if not shading.color:
        return {shading.event.name: Patch(facecolor=cells.cmap(0.4)), **legend}
    if max(shape) <= MAX_MARKED:
        return _mark_shaded(axes, shading, x.place(across), y.place(up), 4) | legend
    return legend


def _draw_points(axes: Axes, shading: Shading, across: Floats, up: Floats) -> Legend:
    """Listed or sampled runs, with a marker for each."""
    size = float(np.clip(170 / np.sqrt(len(across)), 1, 9))
    legend: Legend = {}
    for name, swatch, which in shading.by_outcome(~shading.shaded):
        _mark(axes, across[which], up[which], swatch, 0.8 * size)
        legend[shading.unshaded_label(name)] = _mark(axes, np.empty(0), np.empty(0), swatch, 6)
    if not (which := shading.shaded).any():
        return legend
    area = (size * (1.4 if shading.color else 1)) ** 2  # with room for a mark inside
    dots = axes.scatter(across[which], up[which], area, shading.values, lw=0, **shading.colors())
    dots.set(rasterized=len(across) > MAX_VECTORS, zorder=2)
    _color_bar(axes, dots, shading.label)
    if not shading.color:
        dot = Line2D([], [], linestyle="", marker="o", color=dots.cmap(0.4))
        return {shading.event.name: dot, **legend}
    return (_mark_shaded(axes, shading, across, up, 0.45 * size) if size > 7 else {}) | legend


def _mark(axes: Axes, x: Floats, y: Floats, swatch: Swatch, size: float) -> Line2D:
    [marks] = axes.plot(x, y, linestyle="", marker=swatch.marker, markersize=size, color="#666666")
    marks.set(markerfacecolor=swatch.fill, markeredgewidth=min(1.2, size / 4))
    marks.set_rasterized(len(x) > MAX_VECTORS)
    return marks


def _mark_shaded(axes: Axes, shading: Shading, x: Floats, y: Floats, size: float) -> Legend:
    """Mark the outcomes of the shaded runs, with a white edge that shows on any shade."""
    legend: Legend = {}
    for name, swatch, which in shading.by_outcome(shading.shaded):
        legend[name] = marks = _mark(axes, x[which], y[which], swatch, size)
        marks.set(color=INK, markerfacecolor=INK, markeredgewidth=0.7, zorder=2.05, snap=False)
        marks.set_path_effects([withStroke(linewidth=1.7, foreground="white")])
    return legend


def _side_by_side(x: Scale, across: Floats, up: Floats) -> Floats:
    """The positions `across`, with runs that coincide moved a little apart within their cell."""
    alike = pd.Series(across).groupby([across, up])
    counts = alike.transform("size").to_numpy()
    offsets = (alike.cumcount().to_numpy() - (counts - 1) / 2) / np.maximum(counts, MAX_ABREAST)
    low, high = x.cell_around(across)
    return across + offsets * np.minimum(across - low, high - across)


def _color_bar(axes: Axes, colored: ScalarMappable, label: str) -> None:
    bar = axes.figure.colorbar(colored, ax=axes, label=label, pad=0.02, aspect=28)
    if isinstance(colored.norm, LogNorm):
        tick_by_logarithm(bar.ax.yaxis, *colored.get_clim())
