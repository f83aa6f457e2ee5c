"""The share of the sampled tops that show the event, against what was searched."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from sweep.plan import Sweep
from sweep.studies.threshold.shares.report import spreads
from sweep.studies.threshold.table import LEVELS, Notes
from sweep.view.plots import style
from sweep.view.plots.diagram import SIZE
from sweep.view.plots.files import Plot
from sweep.view.text import assignments, counted, value

MAX_CURVES = len(style.LINE_COLORS)


def plot_shares(sweep: Sweep, table: pd.DataFrame, shares: pd.DataFrame, notes: Notes) -> Plot:
    spec, figure = sweep.model.spec, Figure(SIZE, layout="constrained")
    axes, legend = figure.subplots(), style.Legend()
    verb = next(each.verb for each in spec.all_events if each.name == notes.event)
    differing = [name for name in notes.axes if table[name].nunique(dropna=False) > 1]
    for index, (row, own) in enumerate(table.iterrows()):
        curve, look = shares[shares["row"] == row], style.line_style(index)
        label = (
            assignments({it: own[it] for it in differing if pd.notna(own[it])})
            or f"sampled {spec.noun}s"
        )
        [legend[label]] = axes.plot(curve[notes.along], curve["share"], **look)
        reached = {it: own[name] for name, it in LEVELS.items() if np.isfinite(own[name])}
        axes.plot(list(reached.values()), list(reached), "o", color=look["color"], markersize=5)
        if len(table) == 1:
            legend |= _annotate(
                axes, own, reached, falling=curve[notes.along].is_monotonic_decreasing
            )
    style.tidy(axes)
    axes.set(xlim=notes.range, ylim=(-0.02, 1.02), yticks=[0.05, 0.25, 0.5, 0.75, 0.95])
    axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    axes.set_xlabel(style.parameter_label(spec, notes.along))
    axes.set_ylabel(f"share that {verb} within {value(sweep.settings.duration)} s")
    held = {name: table[name].iloc[0] for name in notes.axes if name not in differing}
    remarks = [assignments({name: each}) for name, each in held.items()]
    remarks += spreads(notes)
    subject = style.shortened(notes.fixed.get(spec.subject) or sweep.name)
    title = f"{subject}: how many of {counted(notes.drawn, f'sampled {spec.noun}')} {verb}"
    caption = f"the share of the sampled {spec.noun}s that {verb}, against {value(notes.along)}"
    return Plot(style.finish(figure, title, remarks, legend), f"{sweep.name}-thresholds", caption)


def _annotate(
    axes: Axes, row: pd.Series, reached: dict[float, float], falling: bool
) -> style.Legend:
    for level, each in reached.items():
        axes.annotate(
            f"{level:.0%}: {value(each)}",
            (each, level),
            (-8 if falling else 8, -9),
            textcoords="offset points",
            ha="right" if falling else "left",
            fontsize=style.SMALL,
            path_effects=style.HALO,
        )
    if pd.isna(row["threshold"]):
        return {}
    line = axes.axvline(row["threshold"], color=style.ACCENT, linewidth=1, linestyle=":")
    return {"the threshold, if every number is exact": line}
