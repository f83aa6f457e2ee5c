"""The figure of one run or of several.

The *stack* is a column of time series on one time axis. *Squares* (tracks and scatter plots) stand
beside it, and a row of density images may lie above.
"""

import textwrap
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure
from matplotlib.gridspec import GridSpecBase, SubplotSpec
from matplotlib.lines import Line2D
from matplotlib.typing import ColorType

from sweep.models.backend import Floats
from sweep.models.figure import Curve, Image, Panel, Quantity, Scatter, Series, Track
from sweep.models.spec import AUTO, Spec
from sweep.plan import Sweep
from sweep.report.plots import style
from sweep.report.plots.diagram import conditions, of_subject, parameter_names
from sweep.report.plots.scales import UNCHANGED, Side
from sweep.report.plots.style import ACCENT, DASHES, INK, MAX_VECTORS, SMALL, Legend
from sweep.report.slices import by_case
from sweep.report.text import seconds, value

MAX_RUNS = len(style.LINE_COLORS)
_MAX_NAMED = 4  # parameters in a run's label
_LABEL_WIDTH = 20  # characters in a line of an axis label
_MIN_SPAN = 1e-3  # the least relative range of a y axis, so that rounding errors don't fill it
_SEGMENTS = 256  # a track is coloured by time in this many segments
_IMAGE_ROW = 2.4  # the height of the density images, in inches
_DECADES = 3  # of density, in the colours of an image
_EVENT_ROW = 12  # the height of an event's label, in points
_LATE = 0.75  # of the time axis; beyond it an event's label goes to the left of its line
_MARKERS = "*DsXP^vph<>"  # for a model's events, in order
_LEADER_LINE = {"arrowstyle": "-", "color": ACCENT, "patchA": None, "shrinkA": 0, "shrinkB": 0}
_BELOW = {"loc": "upper center", "bbox_to_anchor": (0.5, -0.17), "ncols": 4, "frameon": False}


@dataclass(frozen=True)
class PlottedRun:
    """All that a figure shows of one run."""

    sweep: Sweep
    row: pd.DataFrame  # the run's parameters and summary
    panels: Sequence[Panel]
    events: Mapping[str, float]  # the time of each, by its verb
    images: Sequence[Image] = ()
    measured: Mapping[str, Curve] = field(default_factory=dict)  # by the name of a series

    @property
    def series(self) -> list[Series]:
        return [each for each in self.panels if isinstance(each, Series)]

    @property
    def squares(self) -> list[Track | Scatter]:
        return [each for each in self.panels if not isinstance(each, Series)]


def run_figure(run: PlottedRun) -> Figure:
    """The figure of one run."""
    extra = len(run.events) * _EVENT_ROW / 72
    figure, stack, square_axes = _lay_out(len(run.series), len(run.squares), extra, run.images)
    for axes, panel in zip(stack, run.series, strict=True):
        legend = _draw_measured(axes, panel, run)
        for index, curve in enumerate(panel.curves):
            legend[curve.name] = _draw_line(axes, curve, index, 1.1)
        _finish_series(axes, [panel], legend)
    if stack:
        _draw_event_lines(stack, run.events)
    for axes, square in zip(square_axes, run.squares, strict=True):
        if isinstance(square, Track):
            legend = _draw_track(axes, square, run)
        else:
            legend = {each.name: _draw_dots(axes, each, n) for n, each in enumerate(square.curves)}
        _finish_square(axes, square)
        _add_legend(axes, legend, **_BELOW)  # inside, its markers would look like data
    row = run.row.iloc[0]
    title = f"Run {row['run_id']}{of_subject(run.sweep, run.row)}: {row['outcome']}"
    return style.add_heading_and_legend(figure, title, conditions(run.sweep, run.row), {})


def overlay_figure(runs: Sequence[PlottedRun]) -> Figure:
    """The figure of several runs, each in its own colour, on the panels that they share."""
    series, squares = shared_series(runs), _shared_squares(runs)
    figure, stack, square_axes = _lay_out(len(series), len(squares), extra=0.2 * len(runs))
    sweep, rows = runs[0].sweep, pd.concat([run.row for run in runs])
    labels = _labels(sweep, rows)
    legend: Legend = {it: Line2D([], [], **style.line_style(n)) for n, it in enumerate(labels)}
    for axes, panels in zip(stack, series, strict=True):
        legend |= _overlay_series(axes, panels, runs)
    for axes, group in zip(square_axes, squares, strict=True):
        for index, (square, run) in enumerate(zip(group, runs, strict=True)):
            [curve] = square.curves
            if isinstance(square, Track):
                line = _draw_line(axes, curve, index, 0.8)
                _mark_track(axes, curve, square.t, run, line.get_color())
            else:
                _draw_dots(axes, curve, index)
        _finish_square(axes, group[0])
    title = f"{len(rows)} runs{of_subject(sweep, rows)}"
    return style.add_heading_and_legend(figure, title, conditions(sweep, rows), legend)


def shared_series(runs: Sequence[PlottedRun]) -> list[list[Series]]:
    """The time series that all the runs have, by panel and run. Each curve gets a panel."""
    by_run = [{each.y: each for each in _one_curve_each(run.series)} for run in runs]
    return [[it[key] for it in by_run] for key in by_run[0] if all(key in it for it in by_run)]


def _one_curve_each(panels: Sequence[Series]) -> Iterator[Series]:
    for panel in panels:
        for curve in panel.curves:
            name = ", ".join(filter(None, [panel.y.name, curve.name]))
            yield replace(panel, y=panel.y._replace(name=name), curves=(curve,))


def _shared_squares(runs: Sequence[PlottedRun]) -> list[list[Track | Scatter]]:
    """The square panels that can be overlaid: those of one curve, on the same axes and walls."""

    def frame(panel: Track | Scatter) -> object:
        walls = [line.tolist() for line in getattr(panel, "outlines", ())]
        return panel.title, panel.x, panel.y, walls

    single = [it for run in runs for it in run.squares if len(it.curves) == 1]
    groups = ([it for it in single if frame(it) == frame(first)] for first in runs[0].squares)
    return [group for group in groups if len(group) == len(runs)]


def _lay_out(
    series: int, squares: int, extra: float, images: Sequence[Image] = ()
) -> tuple[Figure, list[Axes], list[Axes]]:
    """The figure, with `extra` inches of height, and the axes of its series and its squares."""
    height = max(1.45 * series, 4.2 * squares, 3.2) + 1.2 + extra
    above = _IMAGE_ROW if images else 0
    size = 10.5 if (series and squares) or images else 7.2, height + above
    figure = style.blank_figure(size)
    widths = [width for width, count in ((1.15, series), (1, squares)) if count]
    columns: GridSpecBase
    if images:
        rows = figure.add_gridspec(2, 1, height_ratios=[above, height - 1.2])
        _draw_images(rows[0], images)
        columns = rows[1].subgridspec(1, len(widths), width_ratios=widths)
    else:
        columns = figure.add_gridspec(1, len(widths), width_ratios=widths)
    stack, square_axes = _stacked(columns[0], series, sharex=True), _stacked(columns[-1], squares)
    for axes in (*stack, *square_axes):
        style.style_axes(axes)
    if stack:
        stack[-1].set_xlabel("time (s)")
        figure.align_ylabels(stack)
    return figure, stack, square_axes


def _stacked(column: SubplotSpec, count: int, sharex: bool = False) -> list[Axes]:
    if not count:
        return []
    return list(column.subgridspec(count, 1).subplots(sharex=sharex, squeeze=False)[:, 0])


def _draw_images(place: SubplotSpec, images: Sequence[Image]) -> None:
    """Draw a row of density images on one logarithmic scale."""
    row = place.subgridspec(1, len(images)).subplots(squeeze=False)[0]
    peak = max(each.values.max() for each in images) or 1
    scale = LogNorm(peak / 10**_DECADES, peak, clip=True)
    colors = colormaps["magma"].with_extremes(bad="black")
    for axes, image in zip(row, images, strict=True):
        extent = image.low[0], image.high[0], image.low[1], image.high[1]
        drawn = axes.imshow(image.values.T, colors, scale, origin="lower", extent=extent)
        axes.set_title(f"{value(image.time, 4)} s", fontsize=10)
        axes.set_xlabel(f"{image.axes[0]} (m)")
        axes.tick_params(labelsize=SMALL - 1)
        axes.locator_params(nbins=4)
    row[0].set_ylabel(f"{images[0].axes[1]} (m)")
    bar = row[-1].inset_axes((1.04, 0, 0.05, 1))
    row[-1].figure.colorbar(drawn, bar, format="%g", label=f"column density ({images[0].unit})")


def _overlay_series(axes: Axes, panels: Sequence[Series], runs: Sequence[PlottedRun]) -> Legend:
    """Draw each run's curve with markers for its events. Returns the legend of the markers."""
    legend = _draw_measured(axes, panels[0], runs[0])
    for index, (panel, run) in enumerate(zip(panels, runs, strict=True)):
        [curve], spec = panel.curves, run.sweep.model.spec
        line, known = _draw_line(axes, curve, index, 1.1), np.isfinite(curve.y)
        for verb, time in run.events.items() if known.any() else ():
            height = np.interp(time, curve.x[known], curve.y[known])
            _mark_event(axes, spec, verb, (time, height), line.get_color())
            legend[verb] = _mark_event(axes, spec, verb, (np.nan, np.nan), "white")
    _finish_series(axes, panels, {})
    return legend


def _draw_measured(axes: Axes, panel: Series, run: PlottedRun) -> Legend:
    if (curve := run.measured.get(panel.y.name)) is None:
        return {}
    [dots] = axes.plot(curve.x, curve.y, "o", color=INK, markersize=2.5, mew=0, zorder=1.8)
    dots.set_rasterized(len(curve.x) > MAX_VECTORS)
    return {curve.name: dots}


def _draw_track(axes: Axes, panel: Track, run: PlottedRun) -> Legend:
    legend: Legend = dict.fromkeys(curve.name for curve in panel.curves if len(panel.curves) > 1)
    for index, curve in enumerate(panel.curves):
        if len(panel.curves) == 1:
            _draw_colored_by_time(axes, curve, panel.t)
        else:
            legend[curve.name] = _draw_line(axes, curve, index, 0.8)
        start = curve.x[0], curve.y[0]
        [legend["start"]] = axes.plot(*start, "o", color=INK, mfc="white", markersize=7, mew=0.8)
        legend |= _mark_track(axes, curve, panel.t, run, ACCENT)
    return legend


def _draw_colored_by_time(axes: Axes, curve: Curve, t: Floats) -> None:
    points = np.column_stack([curve.x, curve.y])
    cuts = np.searchsorted(t, np.linspace(t[0], t[-1], _SEGMENTS + 1))
    segments = [points[first : last + 1] for first, last in pairwise(cuts)]
    path = LineCollection(segments, array=t[cuts[:-1]], cmap=style.TIME_COLORS, linewidth=0.9)
    path.set(clim=(t[0], t[-1]), capstyle="round")
    axes.add_collection(path)
    axes.autoscale_view()
    axes.figure.colorbar(path, axes.inset_axes((1.03, 0, 0.035, 1)), label="time (s)")


def _draw_line(axes: Axes, curve: Curve, index: int, width: float) -> Line2D:
    return axes.plot(curve.x, curve.y, linewidth=width, **style.line_style(index))[0]


def _draw_dots(axes: Axes, curve: Curve, index: int) -> Line2D:
    size = float(np.clip(60 / np.sqrt(len(curve.x) + 1), 1, 5))
    color, marker = style.line_style(index)["color"], "os^D"[index % 4]
    [dots] = axes.plot(curve.x, curve.y, marker, color=color, markersize=size, markeredgewidth=0)
    dots.set_rasterized(len(curve.x) > MAX_VECTORS)
    return dots


def _mark_track(axes: Axes, curve: Curve, t: Floats, run: PlottedRun, fill: ColorType) -> Legend:
    """Mark where on its track the run was at each event."""
    legend: Legend = {}
    for verb, time in run.events.items():
        point = np.interp(time, t, curve.x), np.interp(time, t, curve.y)
        legend[verb] = _mark_event(axes, run.sweep.model.spec, verb, point, fill)
    return legend


def _mark_event(axes: Axes, spec: Spec, verb: str, point: tuple, fill: ColorType) -> Line2D:
    """Draw an event's marker, which is the same in every figure of its model."""
    index = [each.verb for each in spec.all_events].index(verb)
    marker = _MARKERS[index % len(_MARKERS)]
    size = 12 if marker == "*" else 7
    return axes.plot(*point, marker, color=INK, mfc=fill, markersize=size, mew=0.8, zorder=3)[0]


def _draw_event_lines(stack: Sequence[Axes], events: Mapping[str, float]) -> None:
    """Draw a line down the stack for each event. Each label has its own row, so none collide."""
    start, end = stack[0].get_xlim()
    late = start + _LATE * (end - start)
    # In this order, no label is crossed by the line up to another.
    rows = sorted(events.items(), key=lambda it: (0, it[1]) if it[1] > late else (1, -it[1]))
    for row, (verb, time) in enumerate(rows):
        for axes in stack:
            axes.axvline(time, color=ACCENT, linewidth=1.1, linestyle=DASHES[1])
        is_late = time > late
        label = stack[0].annotate(
            f"{verb} at {seconds(time, 2)}",
            xy=(time, 1),
            xytext=(0, 4 + _EVENT_ROW * row),
            xycoords=("data", "axes fraction"),
            textcoords="offset points",
            arrowprops={**_LEADER_LINE, "relpos": (float(is_late), 0)},
            annotation_clip=False,
        )
        label.set(ha="right" if is_late else "left", va="bottom", color=ACCENT, fontsize=SMALL)
        label.set(zorder=3 + len(rows) - row, bbox={"facecolor": "white", "linewidth": 0, "pad": 0})


def _finish_series(axes: Axes, panels: Sequence[Series], legend: Legend) -> None:
    """Add the reference levels that all panels share, the limits, the labels and the legend."""
    for name, level in panels[0].levels.items():
        if all(panel.levels.get(name) == level for panel in panels):
            legend[name] = axes.axhline(level, color=INK, linewidth=0.8, linestyle=":")
    curves = [curve for panel in panels for curve in panel.curves if len(curve.x)]
    ends = [(time, 0) for curve in curves for time in curve.x[[0, -1]]]
    axes.update_datalim(ends, updatey=False)  # nulls at an end don't shorten the run
    axes.margins(x=0)
    low, high = axes.get_ylim()
    if high - low < (least := _MIN_SPAN * abs(high)):
        axes.set_ylim(low - least, high + least)
    _label_axis(axes, "y", panels[0].y)
    if not any(np.isfinite(curve.y).any() for curve in curves):
        axes.set_yticks([])
        axes.text(0.5, 0.5, "not defined", ha="center", va="center", transform=axes.transAxes)
    _add_legend(axes, legend, loc="best")


def _finish_square(axes: Axes, panel: Track | Scatter) -> None:
    axes.set_title(panel.title, fontsize=10)
    axes.set_box_aspect(1)
    if isinstance(panel, Track):
        for outline in panel.outlines:
            axes.plot(*outline.T, color=INK, linewidth=1.5, zorder=1.5)
        axes.set_aspect("equal", adjustable="datalim")
    _label_axis(axes, "x", panel.x)
    _label_axis(axes, "y", panel.y)


def _label_axis(axes: Axes, side: Side, quantity: Quantity) -> None:
    axis = axes.xaxis if side == "x" else axes.yaxis
    label = style.axis_label(quantity.name, quantity.unit)
    axis.set_label_text(textwrap.fill(label, _LABEL_WIDTH) if side == "y" else label)
    axes.ticklabel_format(axis=side, useOffset=False)
    if ticks := quantity.ticks:
        margin = 0.04 * (ticks[-1] - ticks[0])
        axis.set_ticks(ticks)
        axes.set(**{f"{side}lim": (ticks[0] - margin, ticks[-1] + margin)})


def _add_legend(axes: Axes, legend: Legend, **place: Any) -> None:
    if named := {name: artist for name, artist in legend.items() if name}:
        axes.legend(named.values(), named, fontsize=SMALL - 1, edgecolor=style.FAINT, **place)


def _labels(sweep: Sweep, rows: pd.DataFrame) -> list[str]:
    """A label such as `run 3, rpm=1800: flipped` for each run, with the parameters that differ."""
    spec = sweep.model.spec
    names = by_case(sweep.points, rows, parameter_names(spec, rows))
    differing = [it for it in names if rows[it].nunique(dropna=False) > 1]
    if not differing and rows["dt"].nunique() > 1:
        differing = ["dt"]
    columns = [_distinct_assignments(spec, it, rows[it]) for it in differing[:_MAX_NAMED]]
    if len(differing) > _MAX_NAMED:
        columns.append(["…"] * len(rows))
    return [
        f"run {run_id}, {' '.join(values)}: {outcome}" if values else f"run {run_id}: {outcome}"
        for run_id, outcome, *values in zip(rows["run_id"], rows["outcome"], *columns, strict=True)
    ]


def _distinct_assignments(spec: Spec, name: str, values: pd.Series) -> list[str]:
    """NAME=VALUE for each value, with enough digits to tell them apart."""
    missing = AUTO if spec.takes_auto(name) else UNCHANGED
    for digits in range(6, 18):
        texts = [missing if pd.isna(it) else style.shortened(it, digits=digits) for it in values]
        if len(set(texts)) == values.nunique(dropna=False):
            break
    return [f"{name}={each}" for each in texts]
