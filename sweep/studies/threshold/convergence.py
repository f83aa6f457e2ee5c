"""Halve each combination's step until two searches agree on all of its edges."""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from sweep.studies.threshold.probes import (
    SECOND_OPINION,
    Prober,
    Trace,
    Traces,
    to_find_band,
    to_find_first_edge,
    to_repeat,
)
from sweep.studies.threshold.question import with_held_steps
from sweep.studies.threshold.table import SIDES, edge_shifts, moved_thresholds, read_traces


def converge(prober: Prober, traces: Traces) -> tuple[Prober, Traces, pd.DataFrame]:
    """The prober at each combination's last step, its traces, and the columns that say how sure.

    Of two searches that agree, the coarser is kept, and where none do, the finest. Agreement may be
    chance while the step is coarser than the automatic one, or among strays, so halving goes on.
    """
    settings = prober.grid.settings
    shifts = pd.DataFrame(np.nan, prober.combinations.index, ["dt_shift", "edge_shift"])
    traces, steps = dict(traces), prober.combinations["dt"].copy()
    rows = [row for row, trace in traces.items() if trace.status != "failed"]
    finer, auto = prober, prober.sweep.with_settings(dt=None)
    automatic = with_held_steps(auto, prober.combinations, prober.along, prober.grid)["dt"]
    for _ in range(settings.max_halvings if prober.sweep.model.spec.converges else 0):
        finer, old = finer.at_half_the_step(), {row: traces[row] for row in rows}
        new = second_opinion(finer, old)
        before, after = (read_traces(each, prober.grid) for each in (old, new))
        moved = np.asarray(moved_thresholds(old, new, prober.grid))
        first = prober.grid.shift(before["threshold"].to_numpy(np.float64), moved)
        shifts.loc[rows] = np.column_stack([first, edge_shifts(before, after, prober.grid)])
        doubted = (shifts["edge_shift"] > settings.max_edge_shift) | (steps > automatic)
        rows = [it for it in rows if doubted[it] or _may_be_chance(old[it], new[it])]
        traces |= finer.refine({row: new[row] for row in rows}, to_find_band)
        steps[rows] = finer.combinations["dt"][rows]
        if not rows:
            break
    agree = ((shifts["edge_shift"] <= settings.max_edge_shift) & (steps <= automatic)).astype(
        "boolean"
    )
    shifts["converged"] = agree.mask(shifts["edge_shift"].isna())
    return replace(prober, combinations=prober.combinations.assign(dt=steps)), traces, shifts


def _may_be_chance(old: Trace, new: Trace) -> bool:
    """A narrow gap may be closing as the step shrinks, although its end hardly moves."""
    return new.is_erratic or abs(new.narrow_gap - old.narrow_gap) > new.narrow_gap / 3 > 0


def second_opinion(prober: Prober, traces: Traces) -> Traces:
    again = prober.probe({row: to_repeat(it, prober.grid.scan) for row, it in traces.items()})
    again = {row: replace(new, wary=traces[row].is_erratic) for row, new in again.items()}
    return prober.refine(again, partial(to_find_band, density=SECOND_OPINION))


# How far a threshold moves when one poorly known number is a little less, or a little more.


def find_sensitivity(
    prober: Prober, traces: Traces, table: pd.DataFrame
) -> tuple[dict[str, pd.Series], dict[str, str]]:
    """The columns of moved thresholds, and the size of each number's change in words."""
    sweep, found = prober.sweep, table["threshold"].dropna()
    if found.empty:
        return {}, {}
    rows = prober.combinations.loc[found.index]
    perturbations = sweep.model.perturbations(sweep.runs(rows.assign(**{prober.along: found})))
    if not perturbations:
        prober.evaluator.observer.warn(
            f"Model {sweep.model.spec.name} names no numbers for a sensitivity."
        )
        return {}, {}
    perturbations = [each for each in perturbations if each.name != prober.along]
    changed = {
        f"{side}.{perturbation.name}": rows.assign(**{perturbation.name: values})
        for perturbation in perturbations
        for side, values in zip(SIDES, (perturbation.less, perturbation.more), strict=True)
    }
    moved = _search(prober, traces, pd.concat(changed))
    return {name: moved[name] for name in changed}, {
        perturbation.name: perturbation.size for perturbation in perturbations
    }


def _search(prober: Prober, traces: Traces, changed: pd.DataFrame) -> pd.Series:
    """All the changed combinations in one search. They are indexed by column and by original."""
    rows, scan = changed.reset_index(drop=True), prober.grid.scan
    originals = {row: traces[original] for row, (_, original) in enumerate(changed.index)}
    asked = {
        row: scan if original.positions[-1] > 0 else -scan[::-1]
        for row, original in originals.items()
        if _can_be_built(prober, rows.loc[[row]])
    }
    prober = replace(prober, combinations=rows, activity="Sensitivity")
    again = prober.refine(prober.probe(asked), to_find_first_edge)
    moved = moved_thresholds(originals, again, prober.grid)
    return moved.reindex(rows.index).set_axis(changed.index)


def _can_be_built(prober: Prober, row: pd.DataFrame) -> bool:
    """A number at its limit, such as the inertia of a thin ring, can be changed only one way."""
    ends = row.iloc[np.zeros(2, int)].assign(**{prober.along: prober.grid.values[[0, -1]]})
    return bool(prober.sweep.possible(ends).all())
