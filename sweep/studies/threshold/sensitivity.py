"""How far a threshold moves when one poorly known number is a little less, or a little more."""

from dataclasses import replace

import numpy as np
import pandas as pd

from sweep.studies.threshold import edges
from sweep.studies.threshold.probes import Prober, Traces
from sweep.studies.threshold.table import SIDES, moved_thresholds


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
    again = prober.refine(prober.probe(asked), edges.to_find_first_edge)
    moved = moved_thresholds(originals, again, prober.grid)
    return moved.reindex(rows.index).set_axis(changed.index)


def _can_be_built(prober: Prober, row: pd.DataFrame) -> bool:
    """A number at its limit, such as the inertia of a thin ring, can be changed only one way."""
    ends = row.iloc[np.zeros(2, int)].assign(**{prober.along: prober.grid.values[[0, -1]]})
    return bool(prober.sweep.possible(ends).all())
