"""Figures of an optimization: the body before and after, or a map of the designs."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from sweep.errors import InputError, shown
from sweep.report.plots import style
from sweep.report.plots.style import ACCENT, LINE_COLORS, MAX_VECTORS, Legend, Plot, shortened
from sweep.report.text import counted, value
from sweep.studies.body.plot import draw_section
from sweep.studies.optimize.findings import optimum_findings
from sweep.studies.optimize.question import quantities
from sweep.studies.optimize.stored import StoredOptimum


def plot_optimum(optimum: StoredOptimum) -> Plot:
    """The sections of the starting and the best design, and the score of each design in turn."""
    notes = optimum.notes
    if not notes.best:
        [failure] = optimum_findings(optimum).paragraphs("failure")
        raise InputError(f"{failure} --x and --y map the designs.")
    figure = style.blank_figure((11, 4.8))
    before, after, history = figure.subplots(1, 3, width_ratios=[1, 1, 1.15])
    legend: Legend = {}
    for axes, is_best, scores in ((before, False, notes.before), (after, True, notes.best.own)):
        legend |= draw_section(axes, optimum.design(is_best))
        score = f"{value(scores['score'], 4)} {optimum.column.unit}"
        if scores["score"] is None:
            score = "ruled out" if scores["status"] == "unmet" else "no score"
        axes.set_title(f"{'best' if is_best else 'start'}: {score}", fontsize=10)
    corners = np.vstack([each.dataLim.get_points() for each in (before, after)])
    for axes in (before, after):  # so that both have the same scale
        axes.update_datalim(corners)
        axes.autoscale_view()
    legend |= _draw_history(history, optimum)
    _add_heading(figure, optimum, legend, "lengths in mm")
    return Plot(figure, f"{optimum.sweep.name}-best", "the starting and the best design")


def _draw_history(axes: Axes, optimum: StoredOptimum) -> Legend:
    designs = optimum.table[optimum.table["status"] == "ok"]
    style.style_axes(axes)
    label = style.axis_label(optimum.column.name, optimum.column.unit)
    axes.set(xlabel="design, in the order tried", ylabel=label)
    [dots] = axes.plot(designs["design_id"], designs["score"], ".", ms=2, color=LINE_COLORS[0])
    dots.set_rasterized(len(designs) > MAX_VECTORS)
    return {"a design": dots, **_mark_best(axes, optimum, "design_id", "score")}


def _mark_best(axes: Axes, optimum: StoredOptimum, x: str, y: str) -> Legend:
    best = optimum.table[optimum.table["best"]]
    [star] = axes.plot(best[x], best[y], "*", ms=14, color=ACCENT, mec="white", clip_on=False)
    return {"the best": star} if len(best) else {}


def plot_designs(optimum: StoredOptimum, x: str | None, y: str | None, color: str | None) -> Plot:
    """A scatter plot of all designs by two of their columns, with the better ones on top."""
    notes, known = optimum.notes, quantities(optimum.sweep)
    required = [each.column for each in notes.requirements]
    labels = {it: style.axis_label(it, known[it].unit) for it in (*notes.bounds, *required)}
    labels["score"] = style.axis_label(optimum.column.name, optimum.column.unit)
    labels["worst_score"] = f"worst {labels['score']}"
    x, y, color = (
        "score" if it == notes.goal.column and it not in labels else it for it in (x, y, color)
    )
    free = [name for name in (*notes.bounds, "score") if name not in (x, y)]
    x, y, color = x or free.pop(0), y or free.pop(0), color or "score"
    for flag, name in (("--x", x), ("--y", y), ("--color", color)):
        if name not in labels:
            raise InputError(
                f"{flag}: the designs can't be mapped by {shown(name)}; "
                f"choose from {', '.join(labels)}"
            )
    designs = optimum.table.sort_values("score", ascending=notes.goal.maximize)
    shaded = designs["status"].eq("ok") & designs[color].notna()
    figure, axes = style.new_figure()
    axes.set(xlabel=labels[x], ylabel=labels[y])
    [others] = axes.plot(designs[x][~shaded], designs[y][~shaded], ".", ms=3, color="#cccccc")
    rows = designs[shaded]
    dots = axes.scatter(rows[x], rows[y], 14, rows[color], lw=0, cmap=style.TIME_COLORS, zorder=2)
    figure.colorbar(dots, label=labels[color], pad=0.02, aspect=28)
    legend: Legend = {"no value, or ruled out": others, **_mark_best(axes, optimum, x, y)}
    for limit in notes.requirements:
        for name, draw in ((x, axes.axvline), (y, axes.axhline)):
            if name == limit.column:
                legend["a limit"] = draw(limit.bound, color=style.INK, lw=0.8, ls="--")
    _add_heading(figure, optimum, legend)
    return Plot(figure, f"{optimum.sweep.name}-designs", f"{color} of the designs by {x} and {y}")


def _add_heading(figure: Figure, optimum: StoredOptimum, legend: Legend, *remarks: str) -> None:
    notes, tried = optimum.notes, counted(len(optimum.table), "design")
    verb = "maximizing" if notes.goal.maximize else "minimizing"
    title = f"{shortened(notes.body, 40)}: {verb} {shortened(notes.goal.column)}"
    known = quantities(optimum.sweep)
    required = (f"{each} {known[each.column].unit}".strip() for each in notes.requirements)
    subtitle = [tried, *required, *remarks]
    style.add_heading_and_legend(figure, title, subtitle, legend)
