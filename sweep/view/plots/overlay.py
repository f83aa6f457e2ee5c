"""Several runs on one figure, each in its own colour."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from sweep.models.figure import Panel, Scatter, Series, Track
from sweep.view.plots import style
from sweep.view.plots.captions import conditions, parameter_names
from sweep.view.plots.events import mark_event
from sweep.view.plots.panels import frame_series, frame_square, lay_out
from sweep.view.plots.run import RunStory, add_legend, draw_dots, draw_measured
from sweep.view.plots.scales import UNCHANGED
from sweep.view.plots.style import INK, Legend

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
        marks |= _draw_series(axes, panels, stories)
    for axes, squares in zip(beside, others, strict=True):
        _draw_square(axes, squares, stories)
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


def _draw_series(axes: Axes, panels: Sequence[Series], stories: Sequence[RunStory]) -> Legend:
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


def _draw_square(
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
