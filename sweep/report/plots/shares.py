"""The figure of runs that are repeats, as over a seed: the share of each outcome or face."""

from dataclasses import replace

import numpy as np
import pandas as pd
from matplotlib.ticker import PercentFormatter

from sweep.report.plots import style
from sweep.report.plots.diagram import Diagram
from sweep.report.plots.style import INK, Legend, Plot
from sweep.report.slices import main_result
from sweep.report.text import counted, value

MARKERS = "osD^v"  # one for each round of the colours
Z = 1.96  # standard deviations in a 95% interval


def shares_plot(diagram: Diagram) -> Plot:
    """Bars or, along an axis, lines. The error bars are Wilson's intervals at 95%."""
    runs, x, spec = diagram.slice.runs, diagram.slice.x, diagram.sweep.model.spec
    name = diagram.color.name if diagram.color else main_result(runs, spec)
    codes, kinds = pd.factorize(runs[name], sort=True, use_na_sentinel=False)
    labels = ["none" if pd.isna(each) else value(each) for each in kinds]
    scale = diagram.scale(x, runs[x]) if x else None
    cells = scale.cell(runs[x]) if scale else np.zeros(len(runs), int)
    counts = pd.crosstab(cells, codes).to_numpy()
    totals = counts.sum(axis=1, keepdims=True)
    shares, middle = counts / totals, (counts + Z**2 / 2) / (totals + Z**2)
    half = Z * np.sqrt(counts * (1 - shares) + Z**2 / 4) / (totals + Z**2)
    errors = abs(np.array([middle - half, middle + half]) - shares)

    figure, axes = style.new_figure()
    legend: Legend = {}
    if scale is None:
        axes.bar(labels, shares[0], yerr=errors[:, 0], color=style.LINE_COLORS[0], ecolor=INK)
        axes.set_xlabel(name)
    else:
        scale.apply(axes, "x")
        for index, label in enumerate(labels):
            line = style.line_style(index)
            if not scale.continuous:
                line["linestyle"] = ""
            legend[label if name == "outcome" else f"{name} {label}"] = axes.errorbar(
                scale.place(scale.values),
                shares[:, index],
                errors[:, :, index],
                marker=MARKERS[index // len(style.LINE_COLORS) % len(MARKERS)],
                **line,
            )
    axes.set(ylabel="share of the runs, with its 95% interval", ylim=(0, None))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    kind = f"{name} shares"
    replace(diagram, color=None).finish(figure, legend, kind, counted(len(runs), "run"))
    caption = diagram.caption(kind, x) if x else f"{kind}, {diagram.slice.pooling}"
    return Plot(figure, diagram.sweep.name, caption)
