"""Repeat a search to see how far its edges move: at finer steps, for longer, or perturbed.

`sweep check` also repeats it, for a sample of the stored thresholds.
"""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from sweep.store import Results
from sweep.studies.evaluate import Evaluator
from sweep.studies.threshold import probes
from sweep.studies.threshold.probes import Indices, Prober, Trace, Traces
from sweep.studies.threshold.question import SearchGrid, search_settings, with_time_steps
from sweep.studies.threshold.stored import stored_thresholds, with_fixed
from sweep.studies.threshold.table import SIDES, edge_shifts, moved_thresholds, read_traces

# A repeated search starts with probes at these offsets from each known edge, in grid steps.
REPEAT_OFFSETS, RECHECK_OFFSETS = (-5, -2, 0, 1, 3, 6), range(-4, 5)
MAX_SHIFT = 0.02  # of an edge in `sweep check`, unless the search's tolerances are wider
MAX_DOUBLINGS = 3  # of the duration


def converge(prober: Prober, traces: Traces) -> tuple[Prober, Traces, pd.DataFrame]:
    """Halve each combination's time step until two searches agree on all of its edges.

    Of two searches that agree, the coarser is kept, and where none do, the finest. Returns a prober
    at the steps that were kept, their traces, and the table of thresholds.
    """
    grid, settings = prober.grid, prober.grid.settings
    shifts = pd.DataFrame(np.nan, prober.combinations.index, ["dt_shift", "edge_shift"])
    traces, steps = dict(traces), prober.combinations["dt"].copy()
    rows = [row for row, trace in traces.items() if trace.status != "failed"]
    finer, auto = replace(prober, activity="Half the step"), prober.sweep.with_settings(dt=None)
    # At a step coarser than the automatic one, agreement may be chance.
    automatic = with_time_steps(auto, prober.combinations, prober.along, grid)["dt"]
    for _ in range(settings.max_halvings if prober.sweep.model.spec.converges else 0):
        finer = replace(finer, combinations=finer.combinations.assign(dt=lambda it: it["dt"] / 2))
        old = {row: traces[row] for row in rows}
        new = _search_again(finer, old)
        before, after = read_traces(old, grid), read_traces(new, grid)
        moved = np.asarray(moved_thresholds(old, new, grid))
        first = grid.shift(before["threshold"].to_numpy(np.float64), moved)
        shifts.loc[rows] = np.column_stack([first, edge_shifts(before, after, grid)])
        unconverged = (shifts["edge_shift"] > settings.max_edge_shift) | (steps > automatic)
        rows = [it for it in rows if unconverged[it] or _may_agree_by_chance(old[it], new[it])]
        traces |= finer.refine({row: new[row] for row in rows}, probes.to_find_edges)
        steps[rows] = finer.combinations["dt"][rows]
        if not rows:
            break
    agree = (shifts["edge_shift"] <= settings.max_edge_shift) & (steps <= automatic)
    shifts["converged"] = agree.astype("boolean").mask(shifts["edge_shift"].isna())
    prober = replace(prober, combinations=prober.combinations.assign(dt=steps))
    return prober, traces, prober.combinations.join(read_traces(traces, grid)).join(shifts)


def _search_again(prober: Prober, traces: Traces) -> Traces:
    """A cheaper search, from half of the scan and some probes about each bracketed edge."""

    def first_probes(trace: Trace) -> Indices:
        positions, scan = trace.positions, prober.grid.scan
        bracketed = positions[trace.edges][np.diff(positions)[trace.edges] == 1]
        near = np.add.outer(bracketed, (0, 1) if trace.sparse else REPEAT_OFFSETS)
        fewer = scan[[0, -1]] if trace.sparse else np.append(scan[::2], scan[-1])
        return np.union1d(trace.direction * fewer, near.clip(positions[0], positions[-1]))

    again = prober.probe({row: first_probes(trace) for row, trace in traces.items()})
    again = {row: replace(new, was_erratic=traces[row].is_erratic) for row, new in again.items()}
    return prober.refine(again, partial(probes.to_find_edges, density=probes.REPEATED))


def _may_agree_by_chance(old: Trace, new: Trace) -> bool:
    """Whether agreement proves nothing: edges abound, or a narrow gap is opening or closing."""
    return new.is_erratic or abs(_narrow_gap(new) - _narrow_gap(old)) > _narrow_gap(new) / 3 > 0


def _narrow_gap(trace: Trace) -> int:
    """The width of the gap before the reliable stretch, if it is narrow and isolated, or else 0."""
    if not trace.reliable:
        return 0
    before = trace.positions[trace.edges[trace.edges < trace.reliable.first]]
    if len(before) < 3 or before[-1] - before[-3] < trace.cluster_width / 2:
        return 0
    return int(width) if (width := before[-1] - before[-2]) <= trace.cluster_width else 0


def with_more_time(prober: Prober, traces: Traces, table: pd.DataFrame) -> pd.DataFrame:
    """Add the thresholds of longer runs to the table, and mark those that move as `too_short`.

    The duration is doubled once, and again where nothing has happened yet but something might.
    """
    waiting = {row: trace for row, trace in traces.items() if trace.status != "always"}
    if prober.is_terminal:
        waiting = {}  # most runs end sooner or later, so the duration is part of the question
    grid, durations = prober.grid, pd.Series(np.nan, table.index)
    longer: Traces = {}
    for _ in range(MAX_DOUBLINGS):
        evaluator = prober.evaluator.with_settings(duration=2 * prober.sweep.settings.duration)
        prober = replace(prober, evaluator=evaluator, activity="More time")
        again = _repeat_misses(prober, waiting)
        longer |= again
        durations[list(again)] = prober.sweep.settings.duration
        waiting = {row: it for row, it in again.items() if it.undecided and not it.happened.any()}
    moved = moved_thresholds(traces, longer, grid).reindex(table.index)
    old, new = table["threshold"].to_numpy(), np.asarray(moved)
    grown = [row for row in longer if _reliable_stretch_grows(traces[row], longer[row], grid)]
    too_short = (
        (grid.shift(old, new) > grid.settings.max_longer_shift)
        | (np.isnan(old) & ~np.isnan(new))
        | table.index.isin([*grown, *waiting])
    )
    status = table["status"].mask(too_short, "too_short")
    return table.assign(status=status, longer_duration=durations, longer_threshold=moved)


def _repeat_misses(prober: Prober, traces: Traces) -> Traces:
    """Run again only the probes that more time could change, and bracket the first edge."""
    asked = {
        row: it.positions[~it.happened & ~np.isin(np.abs(it.positions), list(it.settled))]
        for row, it in traces.items()
    }
    repeated = {row: replace(trace, undecided=False) for row, trace in traces.items()}
    for row, new in prober.probe({row: it for row, it in asked.items() if len(it)}).items():
        repeated[row] = new.joined(repeated[row])
    return prober.refine(repeated, probes.to_bracket_first_edge)


def _reliable_stretch_grows(before: Trace, after: Trace, grid: SearchGrid) -> bool:
    was, now = before.reliable, after.reliable
    if was is None or now is None:
        return was is None and now is not None
    old = grid.values[np.abs(before.positions[list(was)])]
    new = grid.values[np.abs(after.positions[list(now)])]
    reaches_the_end = after.happened[-1] and not before.happened[-1]
    return bool(reaches_the_end or grid.shift(old, new).max() > grid.settings.max_longer_shift)


def with_sensitivity(
    prober: Prober, traces: Traces, table: pd.DataFrame
) -> tuple[pd.DataFrame, dict[str, str]]:
    """Add a one-at-a-time sensitivity: the thresholds with each number perturbed down and up.

    Returns the table, and the size of each number's change in words.
    """
    sweep, grid, found = prober.sweep, prober.grid, table["threshold"].dropna()
    if found.empty:
        return table, {}
    changes = sweep.model.perturbations(sweep.runs(prober.rows(found)))
    if not (changes := [each for each in changes if each.name != prober.along]):
        name, warn = sweep.model.spec.name, prober.evaluator.observer.warn
        warn(f"Model {name} names no numbers for a sensitivity along {prober.along}.")
        return table, {}
    variants = {
        f"{side}.{change.name}": prober.combinations.loc[found.index].assign(**{change.name: to})
        for change in changes
        for side, to in zip(SIDES, (change.less, change.more), strict=True)
    }
    rows = pd.concat(variants)  # all in one search, indexed by column and original combination
    prober = replace(prober, combinations=rows.reset_index(drop=True), activity="Sensitivity")
    originals = {row: traces[original] for row, (_, original) in enumerate(rows.index)}
    # A number at its limit, such as the inertia of a thin ring, can only be changed one way.
    asked = {
        row: np.sort(original.direction * grid.scan)
        for row, original in originals.items()
        if sweep.possible(prober.rows(pd.Series(grid.values[[0, -1]], [row, row]))).all()
    }
    again = prober.refine(prober.probe(asked), probes.to_find_first_edge)
    moved = moved_thresholds(originals, again, grid).reindex(list(originals)).set_axis(rows.index)
    return table.join(moved.unstack(0)), {change.name: change.size for change in changes}


class ThresholdCheck(NamedTuple):
    """What `sweep check` finds of the stored thresholds, mostly as counts of rows."""

    failed: int = 0
    not_converged: int = 0
    most_not_converged: bool = False
    searched: int = 0  # rows that were searched again
    worst_shift: float | None = 0  # relative; None if an edge came or went
    moved: int = 0  # rows in which an edge moved by more than `allowed`
    allowed: float = MAX_SHIFT

    @property
    def has_faults(self) -> bool:
        """A row that is marked as not converged is no fault, unless most are."""
        return bool(self.failed or self.most_not_converged or self.moved)


def recheck_thresholds(results: Results, evaluator: Evaluator) -> ThresholdCheck:
    """Search a sample of the stored thresholds again, at half the step."""
    if (stored := stored_thresholds(results)) is None:
        return ThresholdCheck()
    table, notes = stored
    failed, flagged = table["status"].eq("failed"), table["converged"].isin([False])
    counts = ThresholdCheck(int(failed.sum()), int(flagged.sum()), bool(flagged.mean() > 0.5))
    trusted = table[~failed & ~flagged]
    if trusted.empty:
        return counts
    settings = search_settings(results.sweep.model.spec)
    sample = trusted.sample(min(settings.rechecked, len(trusted)), random_state=0)
    rows = with_fixed(sample, notes)[[*notes.axes, *notes.fixed]]
    rows["dt"] = sample["dt"] / (2 if results.sweep.model.spec.converges else 1)
    grid = SearchGrid.over(notes.range, notes.tolerance, settings)
    prober = Prober(evaluator, rows, notes.along, notes.event, grid, "Searching again")
    scanned = prober.probe({row: _first_probes(sample.loc[row], grid) for row in sample.index})
    shifts = edge_shifts(sample, read_traces(prober.find_edges(scanned), grid), grid)
    allowed = max(MAX_SHIFT, 2 * notes.tolerance, 2 * settings.max_edge_shift)
    worst = None if np.isinf(shifts.max()) else float(shifts.max())
    moved = int((shifts > allowed).sum())
    return counts._replace(searched=len(sample), worst_shift=worst, moved=moved, allowed=allowed)


def _first_probes(row: "pd.Series[float]", grid: SearchGrid) -> Indices:
    """The scan, and both sides of each stored edge, so that no narrow gap is lost by chance."""
    stored = row[["threshold", "reliable", "until", "gap_from"]].dropna().to_numpy(float)
    sparse = grid.settings.sparse
    scan, offsets = (grid.scan[[0, -1]], (-1, 0)) if sparse else (grid.scan, RECHECK_OFFSETS)
    near = np.add.outer(np.searchsorted(grid.values, stored), offsets)
    return np.union1d(scan, near.clip(0, len(grid.values) - 1))
