"""The figure of a fit: the data over the best run and its band, the residuals, a corner plot."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import SubFigure
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from sweep.report.plots import style
from sweep.report.plots.style import ACCENT, INK, LINE_COLORS, MAX_VECTORS, SMALL, Legend, Plot
from sweep.report.text import assignments, counted, value
from sweep.studies.fit.findings import FitFindings, fit_findings
from sweep.studies.fit.stored import StoredFit, rows_of, untagged

BLUE = LINE_COLORS[0]
CORNER_SIZE = 6  # unknowns, where several measurements share none
CORNER_DOTS = 700  # samples in each scatter plot
TITLES = {
    "matches": "the model matches",
    "approximate": "the model follows it, with a systematic error",
    "unclear": "too noisy to tell whether the model matches",
    "mismatch": "the model does not match",
}


def plot_fit(fit: StoredFit) -> Plot:
    findings = fit_findings(fit)
    # Of several measurements, the corner plot has what they share.
    table = findings.estimates
    table = table[table["data"] == ""] if (table["data"] == "").any() else table.head(CORNER_SIZE)
    columns, count = findings.units, len(table)
    corner = max(4.0, 1.3 * count)
    height = max(corner, 2.3 * len(columns)) + 1.3
    figure = style.blank_figure((6.0 + corner, height))
    left, right = figure.subfigures(1, 2, squeeze=False, width_ratios=[6.0, corner])[0]
    stack = left.subplots(2 * len(columns), sharex=True, height_ratios=[2.6, 1] * len(columns))
    legend: Legend = {}
    for (name, unit), above, below in zip(columns.items(), stack[::2], stack[1::2], strict=True):
        legend |= _draw_column(fit, name, unit, above, below)
    stack[-1].set_xlabel("time (s)")
    left.align_ylabels(stack)
    legend |= _draw_corner(fit, list(table.assign(name=table.index).itertuples(index=False)), right)
    title = f"Fit to {style.shortened(fit.notes.source, 40)}: {TITLES[fit.notes.verdict]}"
    notes = [assignments({name: each}) for name, each in findings.exact.items()]
    caption = f"the fit of {counted(len(fit.table), 'unknown')} to {value(fit.notes.source)}"
    return Plot(style.add_heading_and_legend(figure, title, notes, legend), fit.sweep.name, caption)


def _draw_column(fit: StoredFit, label: str, unit: str, above: Axes, below: Axes) -> Legend:
    """Draw one quantity against time above, and its residuals below."""
    name, source = untagged(label)
    curves, data = rows_of(fit.curves, source), rows_of(fit.data[fit.data["fitted"]], source)
    above.set_title(style.shortened(source, 40), loc="left", fontsize=SMALL, pad=2)
    band: dict[str, Any] = {"color": BLUE, "alpha": 0.3, "lw": 0}
    dots: dict[str, Any] = {"color": INK, "markersize": 3 if len(data) < 400 else 1.8, "mew": 0}
    legend: Legend = {}
    [legend["data"]] = above.plot(data["t"], data[name], "o", zorder=3, **dots)
    [legend["best run"]] = above.plot(curves["t"], curves[f"best.{name}"], color=ACCENT, lw=1.1)
    for axes, level in ((above, 0), (below, curves[f"best.{name}"])):
        lower, upper = (curves[f"{side}.{name}"] - level for side in ("lower", "upper"))
        axes.fill_between(curves["t"], lower, upper, rasterized=len(data) > MAX_VECTORS, **band)
        axes.margins(x=0.01)
        axes.ticklabel_format(useOffset=False)
        style.style_axes(axes)
    residuals = data[name] - data[f"best.{name}"]
    below.axhline(0, color=ACCENT, linewidth=0.8)
    below.plot(data["t"], residuals, "o", **dots)
    above.set_ylabel(style.axis_label(name, unit))
    below.set_ylabel("residual")
    summary = fit.notes.residuals[label]
    title = f"{value(summary.rms, 2)} {style.typeset_unit(unit)} rms"
    if summary.outliers:  # the axes leave them out, as they would flatten all the rest
        title += f", without {counted(summary.outliers, 'outlier')}"
        inliers = data[name][residuals.abs() <= 6 * summary.rms]
        both = np.concatenate([inliers, curves[f"best.{name}"].dropna()])
        above.set_ylim(both.min() - 0.1 * np.ptp(both), both.max() + 0.1 * np.ptp(both))
        below.set_ylim(-6 * summary.rms or -1, 6 * summary.rms or 1)
    below.set_title(title, loc="right", fontsize=SMALL - 1, pad=2)
    # Older matplotlib puts no subfigure's own collection into the figure's legend.
    return legend | {"95% of the sampled runs": Patch(**band)}


def _draw_corner(fit: StoredFit, rows: list[Any], panel: SubFigure) -> Legend:
    """Draw each unknown's histogram on the diagonal, and the samples of each pair below it."""
    grid = panel.subplots(len(rows), len(rows), sharex="col", squeeze=False)
    spans = [_span(fit, row) for row in rows]
    some, legend = fit.samples.head(CORNER_DOTS), Legend()
    dots: dict[str, Any] = {"color": BLUE, "ms": 2.5, "mew": 0, "alpha": 0.5, "rasterized": True}
    for (up, across), axes in np.ndenumerate(grid):
        if across > up:
            axes.remove()
            continue
        x, y = rows[across], rows[up]
        if across == up:
            legend |= _draw_marginal(fit, x, spans[up], axes, up == 0)
        else:
            [legend["samples"]] = axes.plot(some[x.name], some[y.name], ".", **dots)
            axes.plot(x.best, y.best, "+", color=ACCENT)
            axes.set_ylim(spans[up])
            axes.yaxis.set_major_locator(MaxNLocator(3))
            axes.tick_params(labelleft=across == 0)
            axes.set_ylabel(_label(y) if across == 0 else "", fontsize=SMALL - 1)
        axes.set_xlim(spans[across])
        axes.xaxis.set_major_locator(MaxNLocator(3))
        axes.ticklabel_format(axis="x" if across == up else "both", useOffset=False)
        axes.set_xlabel(_label(x) if up == len(rows) - 1 else "", fontsize=SMALL - 1)
        axes.tick_params(labelsize=SMALL - 2, length=2)
        axes.tick_params("x", labelrotation=45)
        axes.spines[["top", "right"]].set_visible(False)
    return legend


def _draw_marginal(
    fit: StoredFit, row: Any, span: tuple[float, float], axes: Axes, is_top: bool
) -> Legend:
    axes.hist(fit.samples[row.name], 24, range=span, color=BLUE, alpha=0.5, histtype="stepfilled")
    axes.axvline(row.best, color=ACCENT, linewidth=1)
    ends = [
        axes.axvline(it, color=INK, linewidth=0.8, linestyle=":") for it in (row.lower, row.upper)
    ]
    best, lower, upper = FitFindings.rounded(row)
    title = axes.set_title(f"{best}\n{lower} to {upper}", fontsize=SMALL - 2, pad=2, loc="left")
    title.set_in_layout(is_top)
    axes.set_yticks([])
    axes.spines["left"].set_visible(False)
    return {"95% interval": ends[0]}


def _span(fit: StoredFit, row: Any) -> tuple[float, float]:
    low, high = fit.samples[row.name].quantile([0.002, 0.998])
    low, high = min(low, row.lower), max(high, row.upper)
    margin = 0.06 * (high - low) or 1e-6 * (row.high_bound - row.low_bound)
    return low - margin, high + margin


def _label(row: Any) -> str:
    name = style.shortened(row.name, 18)
    return name if row.unit in ("", row.name) else f"{name}\n({style.typeset_unit(row.unit)})"
