"""The figure of a sweep: a map over two axes, or times along one."""

from dataclasses import replace
from functools import partial

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from sweep.view.plots import style
from sweep.view.plots.captions import Diagram
from sweep.view.plots.files import Plot
from sweep.view.plots.outcomes import Outcomes, draw_cells, draw_points, draw_times
from sweep.view.plots.scales import Side
from sweep.view.plots.style import Legend
from sweep.view.text import counted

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
