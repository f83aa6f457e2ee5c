"""One run: its time series in a stack, and the model's other panels beside them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from sweep.models.backend import Floats
from sweep.models.figure import Curve, Image, Panel, Scatter, Series, Track
from sweep.plan import Sweep
from sweep.view.plots import style
from sweep.view.plots.captions import conditions
from sweep.view.plots.events import ROW, mark_event, rule_events
from sweep.view.plots.panels import frame_series, frame_square, lay_out
from sweep.view.plots.style import ACCENT, INK, MAX_VECTORS, SMALL, Legend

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
