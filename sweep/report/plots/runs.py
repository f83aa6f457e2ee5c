"""Several runs on one figure, each in its own colour."""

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

from sweep.models.backend import Floats
from sweep.models.figure import Curve, Image, Panel, Quantity, Scatter, Series, Track
from sweep.models.spec import Spec
from sweep.plan import Sweep
from sweep.report.plots import style
from sweep.report.plots.captions import conditions, parameter_names
from sweep.report.plots.scales import UNCHANGED, Side
from sweep.report.plots.style import ACCENT, DASHES, INK, MAX_VECTORS, SMALL, Legend
from sweep.report.text import seconds, value

# A run's events on its figure.

ROW = 12  # points
_MARKERS = "*DsXP^vph<>"
_LATE = 0.75  # of the time axis; beyond it a label goes to the left of its line


def mark_event(axes: Axes, spec: Spec, verb: str, x: float, y: float, fill: str) -> Line2D:
    """An event has the same marker in every figure of its model."""
    index = [each.verb for each in spec.all_events].index(verb)
    marker = _MARKERS[index % len(_MARKERS)]
    size = 12 if marker == "*" else 7
    [mark] = axes.plot(x, y, marker, color=INK, mfc=fill, markersize=size, mew=0.8, zorder=3)
    return mark


def rule_events(stack: Sequence[Axes], events: Mapping[str, float]) -> None:
    """A line down the stack for each, under a label with a row of its own, so none can collide."""
    start, end = stack[0].get_xlim()
    late = start + _LATE * (end - start)
    # A label hangs over the shorter lines of its neighbours.
    rows = sorted(events.items(), key=lambda it: (0, it[1]) if it[1] > late else (1, -it[1]))
    for row, (verb, time) in enumerate(rows):
        for axes in stack:
            axes.axvline(time, color=ACCENT, linewidth=1.1, linestyle=DASHES[1])
        stack[0].annotate(
            f"{verb} at {seconds(time, 2)}",
            (time, 1),
            (0, 4 + ROW * row),
            xycoords=("data", "axes fraction"),
            textcoords="offset points",
            ha="right" if time > late else "left",
            va="bottom",
            color=ACCENT,
            fontsize=SMALL,
            zorder=3 + len(rows) - row,
            annotation_clip=False,
            bbox={"facecolor": "white", "linewidth": 0, "pad": 0},
            arrowprops={
                "arrowstyle": "-",
                "color": ACCENT,
                "relpos": (float(time > late), 0),
                "patchA": None,
                "shrinkA": 0,
                "shrinkB": 0,
            },
        )


# A row of density images, on one logarithmic scale.

DECADES = 3


def draw_images(place: SubplotSpec, images: Sequence[Image]) -> None:
    row = place.subgridspec(1, len(images)).subplots(squeeze=False)[0]
    peak = max(each.values.max() for each in images) or 1
    scale = LogNorm(peak / 10**DECADES, peak, clip=True)
    colors = colormaps["magma"].with_extremes(bad="black")
    for axes, image in zip(row, images, strict=True):
        extent = image.low[0], image.high[0], image.low[1], image.high[1]
        drawn = axes.imshow(image.values.T, colors, scale, origin="lower", extent=extent)
        axes.set_title(f"{value(image.time, 4)} s", fontsize=10)
        axes.set_xlabel(f"{image.axes[0]} (m)")
        axes.tick_params(labelsize=style.SMALL - 1)
        axes.locator_params(nbins=4)
    row[0].set_ylabel(f"{images[0].axes[1]} (m)")
    bar = row[-1].inset_axes((1.04, 0, 0.05, 1))
    row[-1].figure.colorbar(drawn, bar, format="%g", label="column density (kg/m²)")


# The layout and the axes that figures of one run and of several share.

_MIN_SPAN = 1e-3  # of a series' size, so that rounding errors don't fill a panel
_LABEL_WIDTH = 20  # characters in a line of a label
_IMAGE_ROW = 2.4  # inches


def lay_out(
    series: int, others: int, extra: float, images: Sequence[Image] = ()
) -> tuple[Figure, list[Axes], list[Axes]]:
    """A stack on one time axis, and square panels beside it, under a row of any images.

    `extra` is more height, in inches.
    """
    height = max(1.45 * series, 4.2 * others, 3.2) + 1.2 + extra
    above = _IMAGE_ROW * bool(images)
    size = 10.5 if (series and others) or images else 7.2, height + above
    figure = Figure(size, layout="constrained")
    widths = [width for width, count in ((1.15, series), (1, others)) if count]
    columns: GridSpecBase
    if images:
        rows = figure.add_gridspec(2, 1, height_ratios=[above, height - 1.2])
        draw_images(rows[0], images)
        columns = rows[1].subgridspec(1, len(widths), width_ratios=widths)
    else:
        columns = figure.add_gridspec(1, len(widths), width_ratios=widths)
    stack, beside = _stacked(columns[0], series, sharex=True), _stacked(columns[-1], others)
    for axes in (*stack, *beside):
        style.tidy(axes)
    if stack:
        stack[-1].set_xlabel("time (s)")
        figure.align_ylabels(stack)
    return figure, stack, beside


def _stacked(column: SubplotSpec, count: int, sharex: bool = False) -> list[Axes]:
    if not count:
        return []
    return list(column.subgridspec(count, 1).subplots(sharex=sharex, squeeze=False)[:, 0])


def frame_series(axes: Axes, panels: Sequence[Series]) -> None:
    """Scale and label the axes on which these have been drawn."""
    curves = [curve for panel in panels for curve in panel.curves if len(curve.x)]
    ends = [(time, 0) for curve in curves for time in curve.x[[0, -1]]]
    axes.update_datalim(ends, updatey=False)  # nulls at an end don't shorten the run
    axes.margins(x=0)
    low, high = axes.get_ylim()
    if high - low < (least := _MIN_SPAN * abs(high)):
        axes.set_ylim(low - least, high + least)
    _measure(axes, "y", panels[0].y)
    if not any(np.isfinite(curve.y).any() for curve in curves):
        axes.set_yticks([])
        axes.text(0.5, 0.5, "not defined", ha="center", va="center", transform=axes.transAxes)


def frame_square(axes: Axes, panel: Track | Scatter) -> None:
    axes.set_title(panel.title, fontsize=10)
    axes.set_box_aspect(1)
    if isinstance(panel, Track):
        for outline in panel.outlines:
            axes.plot(*outline.T, color=style.INK, linewidth=1.5, zorder=1.5)
        axes.set_aspect("equal", adjustable="datalim")
    _measure(axes, "x", panel.x)
    _measure(axes, "y", panel.y)


def _measure(axes: Axes, side: Side, quantity: Quantity) -> None:
    axis = axes.xaxis if side == "x" else axes.yaxis
    label = style.axis_label(quantity.name, quantity.unit)
    axis.set_label_text(textwrap.fill(label, _LABEL_WIDTH) if side == "y" else label)
    axes.ticklabel_format(axis=side, useOffset=False)
    if ticks := quantity.ticks:
        margin = 0.04 * (ticks[-1] - ticks[0])
        axis.set_ticks(ticks)
        axes.set(**{f"{side}lim": (ticks[0] - margin, ticks[-1] + margin)})


# One run: its time series in a stack, and the model's other panels beside them.

_STRETCHES = 256  # of one colour each, along a track
_UNDER = {"loc": "upper center", "bbox_to_anchor": (0.5, -0.17), "ncols": 4, "frameon": False}


@dataclass(frozen=True)
class RunStory:
    sweep: Sweep
    row: pd.DataFrame  # the run's parameters and summary
    panels: Sequence[Panel]
    events: Mapping[str, float]  # the time of each, by its verb
    images: Sequence[Image] = ()
    measured: Mapping[str, Curve] = field(default_factory=dict)  # by the name of a series


def run_figure(story: RunStory) -> Figure:
    series = [each for each in story.panels if isinstance(each, Series)]
    others = [each for each in story.panels if not isinstance(each, Series)]
    extra = len(story.events) * ROW / 72
    figure, stack, beside = lay_out(len(series), len(others), extra, story.images)
    for axes, panel in zip(stack, series, strict=True):
        _draw_series(axes, panel, story)
    if stack:
        rule_events(stack, story.events)
    for axes, square in zip(beside, others, strict=True):
        _draw_square(axes, square, story)
    run = story.row.iloc[0]
    subject = style.shortened(run[story.sweep.model.spec.subject], 40)
    title = f"Run {run['run_id']} of {subject}: {run['outcome']}"
    return style.finish(figure, title, conditions(story.sweep, story.row), {})


def _draw_series(axes: Axes, panel: Series, story: RunStory) -> None:
    legend = draw_measured(axes, panel, story)
    for index, curve in enumerate(panel.curves):
        [legend[curve.name]] = axes.plot(curve.x, curve.y, linewidth=1.1, **style.line_style(index))
    for name, level in panel.levels.items():
        legend[name] = axes.axhline(level, color=INK, linewidth=0.8, linestyle=":")
    frame_series(axes, [panel])
    add_legend(axes, legend, loc="best")


def draw_measured(axes: Axes, panel: Series, story: RunStory) -> Legend:
    if (curve := story.measured.get(panel.y.name)) is None:
        return {}
    [dots] = axes.plot(curve.x, curve.y, "o", color=INK, markersize=2.5, mew=0, zorder=1.8)
    dots.set_rasterized(len(curve.x) > MAX_VECTORS)
    return {curve.name: dots}


def _draw_square(axes: Axes, panel: Track | Scatter, story: RunStory) -> None:
    if isinstance(panel, Track):
        legend = _draw_track(axes, panel, story)
    else:
        legend = {each.name: draw_dots(axes, each, n) for n, each in enumerate(panel.curves)}
    frame_square(axes, panel)
    add_legend(axes, legend, **_UNDER)  # inside, its markers would pass for the run's


def _draw_track(axes: Axes, panel: Track, story: RunStory) -> Legend:
    legend: Legend = dict.fromkeys(curve.name for curve in panel.curves if len(panel.curves) > 1)
    for index, curve in enumerate(panel.curves):
        if len(panel.curves) == 1:
            _draw_timed(axes, curve, panel.t)
        else:
            look = style.line_style(index)
            [legend[curve.name]] = axes.plot(curve.x, curve.y, linewidth=0.8, **look)
        [legend["start"]] = axes.plot(
            curve.x[0], curve.y[0], "o", color=INK, mfc="white", markersize=7, mew=0.8
        )
        for verb, time in story.events.items():
            x, y = (float(np.interp(time, panel.t, part)) for part in (curve.x, curve.y))
            legend[verb] = mark_event(axes, story.sweep.model.spec, verb, x, y, ACCENT)
    return legend


def _draw_timed(axes: Axes, curve: Curve, t: Floats) -> None:
    """A path that changes colour with time."""
    points = np.column_stack([curve.x, curve.y])
    cuts = np.searchsorted(t, np.linspace(t[0], t[-1], _STRETCHES + 1))
    stretches = [points[first : last + 1] for first, last in pairwise(cuts)]
    path = LineCollection(stretches, array=t[cuts[:-1]], cmap=style.TIME_COLORS, linewidth=0.9)
    path.set(clim=(t[0], t[-1]), capstyle="round")
    axes.add_collection(path)
    axes.autoscale_view()
    axes.figure.colorbar(path, axes.inset_axes((1.03, 0, 0.035, 1)), label="time (s)")


def draw_dots(axes: Axes, curve: Curve, index: int) -> object:
    size = float(np.clip(60 / np.sqrt(len(curve.x) + 1), 1, 5))
    color, marker = style.line_style(index)["color"], "os^D"[index % 4]
    [dots] = axes.plot(curve.x, curve.y, marker, color=color, markersize=size, markeredgewidth=0)
    dots.set_rasterized(len(curve.x) > MAX_VECTORS)
    return dots


def add_legend(axes: Axes, legend: Legend, **place: Any) -> None:
    if named := {name: artist for name, artist in legend.items() if name}:
        axes.legend(named.values(), named, fontsize=SMALL - 1, edgecolor=style.FAINT, **place)


MAX_RUNS = len(style.LINE_COLORS)
_MAX_NAMED = 4  # parameters in a run's label


def shared_series(stories: Sequence[RunStory]) -> list[list[Series]]:
    """The time series that all the runs have, by panel and run. Each curve gets a panel."""
    own = [{each.y: each for each in _split(story.panels)} for story in stories]
    return [[each[key] for each in own] for key in own[0] if all(key in each for each in own)]


def overlay_figure(stories: Sequence[RunStory]) -> Figure:
    series, others = shared_series(stories), _shared_squares(stories)
    figure, stack, beside = lay_out(len(series), len(others), extra=0.2 * len(stories))
    marks: Legend = {}
    for axes, panels in zip(stack, series, strict=True):
        marks |= _overlay_series(axes, panels, stories)
    for axes, squares in zip(beside, others, strict=True):
        _overlay_square(axes, squares, stories)
    sweep, rows = stories[0].sweep, pd.concat([story.row for story in stories])
    labels = _labels(stories, rows)
    legend = {label: Line2D([], [], **style.line_style(n)) for n, label in enumerate(labels)}
    subjects = rows[sweep.model.spec.subject].unique()
    title = f"{len(rows)} runs" + f" of {style.shortened(subjects[0], 40)}" * (len(subjects) == 1)
    return style.finish(figure, title, conditions(sweep, rows), legend | marks)


def _split(panels: Sequence[Panel]) -> Iterator[Series]:
    for panel in panels:
        if isinstance(panel, Series):
            for curve in panel.curves:
                name = ", ".join(filter(None, [panel.y.name, curve.name]))
                yield replace(panel, y=panel.y._replace(name=name), curves=(curve,))


def _shared_squares(stories: Sequence[RunStory]) -> list[list[Track | Scatter]]:
    """Only panels of one curve, within the same walls, can be laid over each other."""

    def alike(one: Track | Scatter, other: Panel) -> bool:
        if isinstance(other, Series) or len(other.curves) != 1:
            return False
        walls = [[line.tolist() for line in getattr(it, "outlines", ())] for it in (one, other)]
        same_axes = (one.title, one.x, one.y) == (other.title, other.x, other.y)
        return same_axes and walls[0] == walls[1]

    own = [[it for it in story.panels if not isinstance(it, Series)] for story in stories]
    groups = ([it for panels in own for it in panels if alike(first, it)] for first in own[0])
    return [group for group in groups if len(group) == len(stories)]


def _overlay_series(axes: Axes, panels: Sequence[Series], stories: Sequence[RunStory]) -> Legend:
    """Gives the key to the markers."""
    marks = draw_measured(axes, panels[0], stories[0])
    for index, (panel, story) in enumerate(zip(panels, stories, strict=True)):
        [curve], look = panel.curves, style.line_style(index)
        axes.plot(curve.x, curve.y, linewidth=1.1, **look)
        known, spec = np.isfinite(curve.y), story.sweep.model.spec
        for verb, time in story.events.items() if known.any() else ():
            height = float(np.interp(time, curve.x[known], curve.y[known]))
            mark_event(axes, spec, verb, time, height, look["color"])
            marks[verb] = mark_event(axes, spec, verb, np.nan, np.nan, "white")
    levels = {
        name: axes.axhline(level, color=INK, linewidth=0.8, linestyle=":")
        for name, level in panels[0].levels.items()
        if all(panel.levels.get(name) == level for panel in panels)
    }
    frame_series(axes, panels)
    add_legend(axes, levels, loc="best")
    return marks


def _overlay_square(
    axes: Axes, panels: Sequence[Track | Scatter], stories: Sequence[RunStory]
) -> None:
    for index, (panel, story) in enumerate(zip(panels, stories, strict=True)):
        [curve], look = panel.curves, style.line_style(index)
        if isinstance(panel, Scatter):
            draw_dots(axes, curve, index)
            continue
        axes.plot(curve.x, curve.y, linewidth=0.8, **look)
        for verb, time in story.events.items():
            x, y = (float(np.interp(time, panel.t, part)) for part in (curve.x, curve.y))
            mark_event(axes, story.sweep.model.spec, verb, x, y, look["color"])
    frame_square(axes, panels[0])


def _labels(stories: Sequence[RunStory], rows: pd.DataFrame) -> list[str]:
    """`run 3, rpm=1800: flipped`, with the parameters in which the runs differ."""
    names = parameter_names(stories[0].sweep.model.spec, rows)
    differing = [name for name in names if rows[name].nunique(dropna=False) > 1]
    if not differing and rows["dt"].nunique() > 1:
        differing = ["dt"]
    columns = [_apart(name, rows[name]) for name in differing[:_MAX_NAMED]]
    columns += [["…"] * len(rows)] * (len(differing) > _MAX_NAMED)
    return [
        f"run {run_id}{',' * bool(said)}{''.join(f' {each}' for each in said)}: {outcome}"
        for run_id, outcome, *said in zip(rows["run_id"], rows["outcome"], *columns, strict=True)
    ]


def _apart(name: str, values: pd.Series) -> list[str]:
    """NAME=VALUE for each, with enough digits to tell them apart."""
    for digits in range(6, 18):
        said = [UNCHANGED if pd.isna(it) else style.shortened(it, digits=digits) for it in values]
        if len(set(said)) == values.nunique(dropna=False):
            break
    return [f"{name}={each}" for each in said]
