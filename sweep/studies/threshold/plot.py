"""Figures of the stored thresholds: alone, or over the runs of a slice that they cross."""

from dataclasses import replace

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from sweep.errors import InputError
from sweep.plan import Points, Sweep
from sweep.store import Results
from sweep.store.select import Arguments
from sweep.studies.threshold.map import plot_map, wants_a_map
from sweep.studies.threshold.overlay import Edges, label_values, mark_missing
from sweep.studies.threshold.shares.plot import MAX_CURVES, plot_shares
from sweep.studies.threshold.stored import require_thresholds, stored_thresholds, with_fixed
from sweep.studies.threshold.table import SHARES, Notes
from sweep.view.observer import Observer
from sweep.view.plots import style
from sweep.view.plots.captions import Diagram, parameter_names
from sweep.view.plots.diagram import SIZE
from sweep.view.plots.files import Plot
from sweep.view.plots.scales import Side
from sweep.view.slices import Slice, choose_slice
from sweep.view.text import command

LOW = 2.6  # inches: the height for a single threshold


def diagram_with_thresholds(
    results: Results, runs: pd.DataFrame, x: str | None, y: str | None, observer: Observer
) -> Diagram | None:
    """A slice that fits what was asked for and that stored thresholds cross, if there is one."""
    stored = stored_thresholds(results)
    diagram = stored and _with_thresholds(results.sweep, runs, x, y, *stored)
    if stored and not diagram:
        observer.warn(
            f"The stored thresholds, along {stored[1].along}, don't cross this slice. To see them: "
            f"{command('plot', results.path, '--thresholds')}"
        )
    return diagram


def plot_thresholds(
    results: Results, arguments: Arguments, x: str | None, y: str | None, color: str | None
) -> Plot:
    """Several thresholds go up the figure, unless something else is asked to."""
    table, notes = require_thresholds(results, arguments)
    searched = _searched_points(with_fixed(table, notes), notes)
    if color or (len(table) > 1 and wants_a_map(results.sweep, notes, x, y)):
        sweep = replace(results.sweep, points=searched.without([notes.along]))
        return plot_map(sweep, with_fixed(table, notes), notes, x, y, color)
    as_curves = len(table) <= MAX_CURVES and y is None and x in (None, notes.along)
    if notes.uncertain and as_curves and (shares := results.table(SHARES)):
        return plot_shares(results.sweep, table, shares[0], notes)
    if notes.along not in (x, y):
        if x and y:
            raise InputError(f"The thresholds lie along {notes.along}, so make it --x or --y.")
        x, y = (notes.along, y) if y or (x is None and len(table) == 1) else (x, notes.along)
    rows = with_fixed(table, notes).assign(**{notes.along: table["threshold"]})
    sweep = replace(results.sweep, points=searched)
    shown = choose_slice(rows, sweep, x, y)
    if shown.y is None:
        subject = sweep.model.spec.subject
        shown = replace(shown, x=x or subject, y=y or subject)
    edges = _edges(sweep, shown, shown.runs, notes)
    shown = replace(shown, runs=shown.runs.drop(columns=notes.along))
    diagram, kind = Diagram(sweep, shown, edges.event), f"{edges.event.verb} threshold"
    single = len(shown.runs) == 1 and shown.x == notes.along
    figure = Figure((SIZE[0], LOW) if single else SIZE, layout="constrained")
    legend = _draw_thresholds(figure.subplots(), diagram, edges)
    figure = style.finish(figure, diagram.title(kind), diagram.notes("runs"), legend)
    return Plot(figure, f"{sweep.name}-thresholds", diagram.caption(kind, edges.by))


def _draw_thresholds(axes: Axes, diagram: Diagram, edges: Edges) -> style.Legend:
    assert edges.by is not None
    side: Side = "x" if edges.along == diagram.slice.x else "y"
    other: Side = "y" if side == "x" else "x"
    along = diagram.scale(edges.along, pd.Series(edges.scanned))
    by = diagram.scale(edges.by, edges.rows[edges.by])
    style.tidy(axes)
    along.apply(axes, side, ticked=False)
    by.apply(axes, other)
    axes.use_sticky_edges = False
    legend = edges.draw(axes, side, along, by) | mark_missing(axes, edges, side, along, by)
    label_values(axes, edges, side, along, by)
    axes.margins(0.1)
    if edges.rows["threshold"].count() <= 1:  # only the range is there to compare it with
        axes.update_datalim([(end, end) for end in edges.scanned], side == "x", side == "y")
    axes.set(**{f"{other}lim": by.edges()[[0, -1]]})
    return legend


def _with_thresholds(
    sweep: Sweep,
    runs: pd.DataFrame,
    x: str | None,
    y: str | None,
    table: pd.DataFrame,
    notes: Notes,
) -> Diagram | None:
    if notes.along not in sweep.points.varying or runs[notes.along].nunique() < 2:
        return None
    usual = choose_slice(runs, sweep, x, y)
    if notes.along not in (usual.x, usual.y):
        if x and y:
            return None
        usual = choose_slice(runs, sweep, x or notes.along, y or (x and notes.along))
    rows, spec = with_fixed(table, notes), sweep.model.spec
    names = {*parameter_names(spec, runs), *parameter_names(spec, rows)}
    rows = rows.reindex(columns=[*rows.columns, *names - set(rows.columns)])
    held = sorted(names - {usual.x, usual.y})
    covered = _keys(runs, held).isin(_keys(rows, held))
    if usual.pooled or not covered.any():
        return None
    shown = choose_slice(runs[covered], sweep, usual.x, usual.y)
    rows = rows[_keys(rows, held).isin(_keys(shown.runs, held))]
    if shown.y is not None:
        by = _other_axis(shown, notes.along)
        rows = rows[_within(rows[by], shown.runs[by])]
    if rows.empty:
        return None
    edges = _edges(sweep, shown, rows, notes)
    return Diagram(sweep, shown, edges.event, edges)


def _keys(rows: pd.DataFrame, names: list[str]) -> pd.MultiIndex:
    """A number of the design that has no column is as designed, like one that is null."""
    return pd.MultiIndex.from_frame(rows.reindex(columns=names))


def _within(values: pd.Series, axis: pd.Series) -> "pd.Series[bool]":
    if axis.dtype != float or axis.hasnans:
        return values.isin(axis.unique())
    return values.between(axis.min(), axis.max())


def _other_axis(shown: Slice, along: str) -> str:
    return str(shown.y if shown.x == along else shown.x)


def _edges(sweep: Sweep, shown: Slice, rows: pd.DataFrame, notes: Notes) -> Edges:
    return Edges(
        rows=rows,
        event=next(each for each in sweep.model.spec.all_events if each.name == notes.event),
        along=notes.along,
        scanned=(notes.range[0], notes.range[1]),
        by=shown.y and _other_axis(shown, notes.along),
        joined=not shown.pooled,
    )


def _searched_points(rows: pd.DataFrame, notes: Notes) -> Points:
    """An axis that is crossed with all the others can be held at one value. The rest are cases."""

    def crossed(name: str) -> bool:
        others = [each for each in notes.axes if each != name]
        combinations = len(rows[others].drop_duplicates()) if others else 1
        return combinations * rows[name].nunique() == len(rows)

    grid = {name: tuple(rows[name].unique()) for name in notes.axes if crossed(name)}
    cases = {name: tuple(rows[name]) for name in notes.axes if name not in grid}
    return Points({notes.along: tuple(notes.range), **grid}, cases)
