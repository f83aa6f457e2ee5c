"""Figures of the stored thresholds.

Thresholds are drawn as lines against one other axis, alone or over a diagram of runs, or as a heat
map over two other axes. With uncertain numbers, the curves of their shares are drawn.
"""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patheffects import withStroke
from matplotlib.text import Text
from matplotlib.ticker import PercentFormatter

from sweep.errors import InputError, shown, suggestion
from sweep.models.backend import Floats
from sweep.models.spec import Event, Outcome
from sweep.plan import Points, Sweep
from sweep.report.observer import Observer
from sweep.report.plots import style
from sweep.report.plots.diagram import Diagram, diagram_plot, parameter_names
from sweep.report.plots.scales import Scale, Side
from sweep.report.plots.style import ACCENT, DASHES, HALO, SIZE, SMALL, Legend, Plot
from sweep.report.slices import Slice, choose_slice, is_ratio, slice_with_ratios
from sweep.report.text import assignments, command, counted, value
from sweep.store import Results
from sweep.store.results import Arguments
from sweep.studies.threshold.stored import require_thresholds, stored_thresholds, with_fixed
from sweep.studies.threshold.table import LEVELS, SHARES, Notes, columns

MAX_CURVES = len(style.LINE_COLORS)
SINGLE_HEIGHT = 2.6  # inches, of the figure of one threshold
MAX_MARKED = 40  # thresholds; a curve of more is drawn without its points
MAX_LABELLED = 10  # thresholds; more would overlap
MAX_BAR_WIDTH = 0.05  # as a share of the axis
_LINE: dict[str, Any] = {"linewidth": 2.2, "ms": 6.5, "path_effects": HALO, "zorder": 4}
_THEORY: dict[str, Any] = {  # thin, so that a threshold that agrees with it still shows
    "color": "black",
    "linestyle": DASHES[1],
    "linewidth": 0.9,
    "marker": "D",
    "ms": 2.5,
    "path_effects": [withStroke(linewidth=1.4, foreground="white")],
}
_BAND: dict[str, Any] = {"facecolor": (1, 1, 1, 0.45), "edgecolor": ACCENT, "hatch": "/////"}
_GAP: dict[str, Any] = {"facecolor": "#bdbdbd", "edgecolor": ACCENT}
STATUSES = (  # a map draws them like the outcomes of runs, whose symbols pick the markers
    Outcome("found", ".", ""),
    Outcome("ragged", "~", ""),
    Outcome("window", "^", ""),
    Outcome("too_short", "?", ""),
    Outcome("never", "-", ""),
    Outcome("always", "v", ""),
    Outcome("failed", "!", "", "failed"),
)


def plot_thresholds(
    results: Results, arguments: Arguments, x: str | None, y: str | None, color: str | None
) -> Plot:
    """The thresholds alone: as a map, as curves of shares, or by default as lines."""
    table, notes = require_thresholds(results, arguments)
    rows = with_fixed(table, notes)
    searched = _searched_points(rows, notes)
    if color or (len(table) > 1 and _wants_a_map(results.sweep, notes, x, y)):
        sweep = replace(results.sweep, points=searched.without([notes.along]))
        return _plot_map(sweep, rows, notes, x, y, color)
    as_curves = len(table) <= MAX_CURVES and y is None and x in (None, notes.along)
    if notes.uncertain and as_curves and (shares := results.table(SHARES)):
        return _plot_shares(results.sweep, table, shares[0], notes)
    if notes.along not in (x, y):
        if x and y:
            raise InputError(f"The thresholds lie along {notes.along}, so make it --x or --y.")
        x, y = (notes.along, y) if y or (x is None and len(table) == 1) else (x, notes.along)
    sweep = replace(results.sweep, points=searched)
    plane = choose_slice(rows.assign(**{notes.along: rows["threshold"]}), sweep, x, y)
    if plane.y is None:
        subject = sweep.model.spec.subject
        plane = replace(plane, x=x or subject, y=y or subject)
    return _plot_lines(sweep, plane, notes)


def diagram_with_thresholds(
    results: Results, runs: pd.DataFrame, x: str | None, y: str | None, observer: Observer
) -> Diagram | None:
    """A diagram of runs with the stored thresholds over it, if they cross a slice in x and y."""
    if (stored := stored_thresholds(results)) is None:
        return None
    if not (diagram := _crossed_diagram(results.sweep, runs, x, y, with_fixed(*stored), stored[1])):
        observer.warn(
            f"The stored thresholds, along {stored[1].along}, don't cross this slice. To see them: "
            f"{command('plot', results.path, '--thresholds')}"
        )
    return diagram


@dataclass(frozen=True)
class ThresholdOverlay:
    """Thresholds to draw on a pair of axes, of which one is `along` and the other `by`."""

    rows: pd.DataFrame  # of the table of thresholds
    event: Event
    along: str
    range: list[float]  # that was searched
    by: str | None  # None if the figure has no other axis
    joined: bool  # the rows differ in `by` alone, so they make a curve

    @classmethod
    def of(cls, sweep: Sweep, plane: Slice, rows: pd.DataFrame, notes: Notes) -> Self:
        event, by = notes.event_in(sweep.model.spec), plane.y if plane.x == notes.along else plane.x
        return cls(rows, event, notes.along, notes.range, by, joined=not plane.pooled)

    def draw(self, axes: Axes, side: Side, along: Scale, by: Scale | None) -> Legend:
        """Draw every edge. `side` says which axis `along` is. Without `by`, lines are vertical."""
        rows = self.rows if self.by is None else self.rows.sort_values(self.by)
        places = None if by is None else by.place(rows[self.by])
        paint = _Painter(axes, side, along, by, places, self.joined)
        status, first, until = rows["status"], rows["threshold"], rows["until"]
        too_short, sides = status == "too_short", set(rows["flips"].dropna())
        name = f"threshold ({self.event.verb}s {sides.pop()})" if len(sides) == 1 else "threshold"
        reliable, dashes = rows["reliable"].where(rows["reliable"] != first), "" if by else "-"
        # Outcomes are mixed up to the first of these that a row has.
        far_end = pd.Series(np.where(rows["flips"] == "above", *self.range[::-1]), rows.index)
        mixed_until = rows["reliable"].fillna(rows["mostly"]).fillna(far_end)
        mixed_until = mixed_until.where((status == "ragged") & rows["gap_from"].isna())
        bands = [paint.band(first, mixed_until, _BAND), paint.band(until, rows["last"], _BAND)]
        return {
            name: paint.line(first, color=ACCENT, marker="o"),
            "reliable": paint.line(reliable, color=ACCENT, marker="D", ms=4.5, linestyle=dashes),
            "few failures beyond": paint.points(rows["mostly"], "D"),
            "mixed outcomes": bands[0] or bands[1],
            f"gap: no {self.event.verb}": paint.band(rows["gap_from"], rows["gap_to"], _GAP),
            "end of the window": paint.line(
                until.mask(too_short), color=ACCENT, marker="s", linestyle=DASHES[2]
            ),
            "end within the duration": paint.points(until.where(too_short), "s"),
            "needs a longer duration": paint.points(first.where(too_short), "o"),
            "not converged": paint.points(first.where(rows["converged"].isin([False])), "*"),
            "theory": paint.line(rows["theory"], **_THEORY),
        }

    def mark_missing(self, axes: Axes, side: Side, along: Scale, by: Scale) -> Legend:
        """Put a mark at an end of the range, for each row that has no threshold inside it."""
        rows, (low, high), legend = self.rows, self.range, {}
        paint = _Painter(axes, side, along, by, by.place(rows[self.by]), self.joined)
        for status, label, end, marker in (
            ("never", f"never {self.event.verb}s in the range", high, "X"),
            ("always", f"always {self.event.verb}s in the range", low, "P"),
            ("too_short", "none within the duration", high, "h"),
            ("failed", "trial runs failed", high, "v"),
        ):
            missing = (rows["status"] == status) & rows["threshold"].isna()
            legend[label] = paint.points(pd.Series(np.where(missing, end, np.nan)), marker)
        return legend

    def label_values(self, axes: Axes, side: Side, along: Scale, by: Scale) -> None:
        """Write each of a few thresholds beside its point, on the side without the event."""
        rows = self.rows.dropna(subset="threshold")
        if len(rows) > MAX_LABELLED:
            return
        places = zip(along.place(rows["threshold"]), by.place(rows[self.by]), strict=True)
        for (_, row), place in zip(rows.iterrows(), places, strict=True):
            ends = row[["threshold", "reliable"] if row["status"] == "ragged" else ["threshold"]]
            between = " to " if ends.min() < 0 else "–"
            text = between.join(dict.fromkeys(value(each, 4) for each in sorted(ends.dropna())))
            if pd.notna(row["gap_from"]):
                text = f"first {value(row['threshold'], 4)},\nreliably {value(row['reliable'], 4)}"
            sign = -1 if row["flips"] == "above" else 1
            point, offset = (place, (8 * sign, 0)) if side == "x" else (place[::-1], (0, 12 * sign))
            _annotate(axes, text, point, offset).set(va="center", zorder=6)


@dataclass(frozen=True)
class _Painter:
    """Draws a value of `along` for each row. Methods return an artist, or None if all are NaN."""

    axes: Axes
    side: Side
    along: Scale
    by: Scale | None
    places: Floats | None  # the rows' coordinates on the axis `by`
    joined: bool

    def line(self, values: pd.Series, **changes: Any) -> Line2D | None:
        if values.isna().all():
            return None
        look, levels = _LINE | changes, self.along.place(values)
        if self.by is None or self.places is None:
            look["marker"] = ""
            return self.axes.axvline(levels[0], **look)
        if not (self.joined and self.by.continuous):
            look["linestyle"] = ""
        elif len(values) > MAX_MARKED:
            look["marker"] = ""
        points = (levels, self.places) if self.side == "x" else (self.places, levels)
        return self.axes.plot(*points, **look)[0]

    def points(self, values: pd.Series, marker: str) -> Line2D | None:
        look = {"linestyle": "" if self.by else DASHES[1], "mfc": "white", "ms": 8, "zorder": 5}
        return self.line(values, color=ACCENT, gapcolor="white", marker=marker, **look)

    def band(self, starts: pd.Series, stops: pd.Series, look: dict[str, Any]) -> object:
        """Draw a separate bar for each row, since nothing is known between two rows."""
        if not (known := (starts.notna() & stops.notna()).to_numpy()).any():
            return None
        start, stop = self.along.place(starts[known]), self.along.place(stops[known])
        if self.by is None or self.places is None:
            return self.axes.axvspan(start[0], stop[0], linewidth=0.6, **look)
        places = self.places[known]
        share = min(0.5, len(self.by.values) * MAX_BAR_WIDTH)
        low, high = (places + share * (edge - places) for edge in self.by.cell_around(places))
        draw = self.axes.barh if self.side == "x" else self.axes.bar
        return draw(low, stop - start, high - low, start, align="edge", lw=0.6, zorder=3, **look)[0]


def _plot_lines(sweep: Sweep, plane: Slice, notes: Notes) -> Plot:
    """The thresholds against one other axis, with no runs under them."""
    overlay = ThresholdOverlay.of(sweep, plane, plane.runs, notes)
    assert overlay.by is not None
    plane = replace(plane, runs=plane.runs.drop(columns=notes.along))
    diagram, kind = Diagram(sweep, plane, overlay.event), f"{overlay.event.verb} threshold"
    side: Side = "x" if notes.along == plane.x else "y"
    other: Side = "y" if side == "x" else "x"
    is_single = len(plane.runs) == 1 and side == "x"
    figure, axes = style.new_figure((SIZE[0], SINGLE_HEIGHT) if is_single else SIZE)
    along = diagram.scale(notes.along, pd.Series(notes.range))
    by = diagram.scale(overlay.by, plane.runs[overlay.by])
    along.apply(axes, side, ticked=False)
    by.apply(axes, other)
    axes.use_sticky_edges = False  # so that bars get a margin too
    legend = overlay.draw(axes, side, along, by) | overlay.mark_missing(axes, side, along, by)
    overlay.label_values(axes, side, along, by)
    axes.margins(0.1)
    if plane.runs["threshold"].count() <= 1:  # only the range is there to compare it with
        axes.update_datalim([(end, end) for end in notes.range], side == "x", side == "y")
    axes.set(**{f"{other}lim": by.edges()[[0, -1]]})
    diagram.finish(figure, legend, kind)
    return Plot(figure, f"{sweep.name}-thresholds", diagram.caption(kind, overlay.by))


def _crossed_diagram(
    sweep: Sweep, runs: pd.DataFrame, x: str | None, y: str | None, rows: pd.DataFrame, notes: Notes
) -> Diagram | None:
    """A diagram of a slice of the runs whose fixed parameters match some rows of thresholds."""
    if notes.along not in sweep.points.varying or runs[notes.along].nunique() < 2:
        return None
    usual = choose_slice(runs, sweep, x, y)
    if notes.along not in (usual.x, usual.y):
        if x and y:
            return None
        usual = choose_slice(runs, sweep, x or notes.along, y or (x and notes.along))
    names = {name for each in (runs, rows) for name in parameter_names(sweep.model.spec, each)}
    rows = rows.reindex(columns=[*rows.columns, *names - set(rows.columns)])
    held = sorted(names - {usual.x, usual.y})
    covered = _keys(runs, held).isin(_keys(rows, held))
    if usual.pooled or not covered.any():
        return None
    plane = choose_slice(runs[covered], sweep, usual.x, usual.y)
    rows = rows[_keys(rows, held).isin(_keys(plane.runs, held))]
    if by := plane.y if plane.x == notes.along else plane.x:
        axis = plane.runs[by]
        discrete = axis.dtype != float or axis.hasnans
        rows = rows[rows[by].isin(axis) if discrete else rows[by].between(axis.min(), axis.max())]
    overlay = ThresholdOverlay.of(sweep, plane, rows, notes)
    return Diagram(sweep, plane, overlay.event, overlay) if len(rows) else None


def _keys(rows: pd.DataFrame, names: list[str]) -> pd.MultiIndex:
    """A tuple of these parameters for each row. NaN, or a missing column, is the design's value."""
    return pd.MultiIndex.from_frame(rows.reindex(columns=names))


def _wants_a_map(sweep: Sweep, notes: Notes, x: str | None, y: str | None) -> bool:
    """Whether neither axis can be `along`, or by default whether two numbers of the design vary."""
    if x or y:
        return notes.along not in (x, y) and (bool(x and y) or is_ratio(sweep, x, y))
    return len(sweep.subject_keys(notes.axes)) > 2


def _plot_map(
    sweep: Sweep, rows: pd.DataFrame, notes: Notes, x: str | None, y: str | None, color: str | None
) -> Plot:
    """A heat map of one column of the thresholds. The sweep's points are the combinations."""
    spec, color = sweep.model.spec, color or "threshold"
    described = columns(spec.unit(notes.along), notes.nudges, uncertain=True)
    known = {each.name: each for each in described if each.kind == "float" and each.name in rows}
    if color not in known:
        raise InputError(
            f"--color: {shown(color)} is not a numeric column of the thresholds; "
            f"{suggestion(color, known)}"
        )
    if notes.along in (x, y):
        raise InputError(f"With --color, {notes.along} is the shade. Put other axes on the map.")
    if not (x or y) and len(designed := sweep.subject_keys(sweep.points.varying)[1:]) > 1:
        x, y = sorted(designed, key=lambda name: -rows[name].nunique())[:2]
    plane = slice_with_ratios(rows.assign(outcome=rows["status"]), sweep, x, y)
    if plane.x is None:
        raise InputError("A map takes several thresholds, and there is only one.")
    event = notes.event_in(spec)
    return diagram_plot(Diagram(sweep, plane, event, None, known[color], STATUSES, "threshold"))


def _searched_points(rows: pd.DataFrame, notes: Notes) -> Points:
    """Rebuild the points of a search: a grid of the fully crossed axes, and cases of the rest."""

    def crossed(name: str) -> bool:
        others = [each for each in notes.axes if each != name]
        combinations = len(rows[others].drop_duplicates()) if others else 1
        return combinations * rows[name].nunique(dropna=False) == len(rows)

    grid = {name: tuple(rows[name].unique()) for name in notes.axes if crossed(name)}
    cases = {name: tuple(rows[name]) for name in notes.axes if name not in grid}
    return Points({notes.along: tuple(notes.range), **grid}, cases)


def _plot_shares(sweep: Sweep, table: pd.DataFrame, shares: pd.DataFrame, notes: Notes) -> Plot:
    """For each combination, the share of the draws that show the event, along the range."""
    (figure, axes), spec, legend = style.new_figure(), sweep.model.spec, Legend()
    verb, varying = notes.event_in(spec).verb, notes.varying(table)
    for index, (row_id, row) in enumerate(table.iterrows()):
        curve, look = shares[shares["row"] == row_id], style.line_style(index)
        [line] = axes.plot(curve[notes.along], curve["share"], **look)
        label = assignments(
            {it: row[it] for it in varying if pd.notna(row[it]) or spec.takes_auto(it)}
        )
        legend[label or f"sampled {spec.noun}s"] = line
        reached = {it: row[name] for name, it in LEVELS.items() if np.isfinite(row[name])}
        axes.plot(list(reached.values()), list(reached), "o", color=look["color"], markersize=5)
        if len(table) == 1:
            offset = -8 if curve[notes.along].is_monotonic_decreasing else 8, -9
            for level, each in reached.items():
                _annotate(axes, f"{level:.0%}: {value(each)}", (each, level), offset)
            if pd.notna(row["threshold"]):
                line = axes.axvline(row["threshold"], color=ACCENT, linewidth=1, linestyle=":")
                legend["the threshold, if every number is exact"] = line
    axes.set(xlim=notes.range, ylim=(-0.02, 1.02), yticks=[0.05, 0.25, 0.5, 0.75, 0.95])
    axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    axes.set_xlabel(style.parameter_label(spec, notes.along))
    axes.set_ylabel(f"share that {verb} within {value(sweep.settings.duration)} s")
    held = [assignments({it: table[it].iloc[0]}) for it in notes.axes if it not in varying]
    subject = style.shortened(notes.fixed.get(spec.subject) or sweep.name)
    title = f"{subject}: how many of {counted(notes.drawn, f'sampled {spec.noun}')} {verb}"
    caption = f"the share of the sampled {spec.noun}s that {verb}, against {value(notes.along)}"
    style.add_heading_and_legend(figure, title, [*held, *notes.spreads], legend)
    return Plot(figure, f"{sweep.name}-thresholds", caption)


def _annotate(axes: Axes, text: str, point: tuple, offset: tuple[int, int]) -> Text:
    """Write a label that starts `offset` points from a point, and extends away from it."""
    align = "left" if offset[0] > 0 else "right" if offset[0] < 0 else "center"
    look: dict[str, Any] = {"ha": align, "fontsize": SMALL, "path_effects": HALO}
    return axes.annotate(text, point, offset, textcoords="offset points", **look)
