"""For `sweep check`: search a sample of the stored thresholds again, at half the step."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from sweep.store import Results
from sweep.studies.evaluate import Evaluator
from sweep.studies.threshold.probes import Indices, Prober
from sweep.studies.threshold.question import SearchGrid, search_settings
from sweep.studies.threshold.stored import stored_thresholds, with_fixed
from sweep.studies.threshold.table import edge_shifts, read_traces

MAX_SHIFT = 0.02  # of an edge, unless the search's own tolerances are wider
NEAR = range(-4, 5)  # positions about a stored edge


class ThresholdCheck(NamedTuple):
    """How many of the stored thresholds have each kind of fault."""

    failed: int = 0
    not_converged: int = 0
    most_not_converged: bool = False
    searched: int = 0  # again, at half the step
    worst_shift: float | None = 0  # relative; None if an edge came or went
    moved: int = 0  # by more than `allowed`
    allowed: float = MAX_SHIFT

    @property
    def has_faults(self) -> bool:
        """A row that is marked as not converged is no fault, unless most are."""
        return bool(self.failed or self.most_not_converged or self.moved)


def recheck_thresholds(results: Results, exact: Evaluator) -> ThresholdCheck:
    if (stored := stored_thresholds(results)) is None:
        return ThresholdCheck()
    table, notes = stored
    failed, marked = table["status"].eq("failed"), table["converged"].isin([False])
    counts = ThresholdCheck(int(failed.sum()), int(marked.sum()), bool(marked.mean() > 0.5))
    claims = table[~failed & ~marked]
    if claims.empty:
        return counts
    settings = search_settings(results.sweep.model.spec)
    sample = claims.sample(min(settings.rechecked, len(claims)), random_state=0)
    rows = with_fixed(sample, notes)[[*notes.axes, *notes.fixed]]
    rows["dt"] = sample["dt"] / (2 if results.sweep.model.spec.converges else 1)
    grid = SearchGrid.over(notes.range, notes.tolerance, settings)
    prober = Prober(exact, rows, notes.along, notes.event, grid, "Searching again")
    scanned = prober.probe({row: _first_probes(sample.loc[row], grid) for row in sample.index})
    shifts = edge_shifts(sample, read_traces(prober.find_edges(scanned), grid), grid)
    allowed = max(MAX_SHIFT, 2 * notes.tolerance, 2 * settings.max_edge_shift)
    worst = None if np.isinf(shifts.max()) else float(shifts.max())
    moved = int((shifts > allowed).sum())
    return counts._replace(searched=len(sample), worst_shift=worst, moved=moved, allowed=allowed)


def _first_probes(row: "pd.Series[float]", grid: SearchGrid) -> Indices:
    """The scan, and both sides of each stored edge, so that no narrow gap is lost by chance."""
    stored = row[["threshold", "reliable", "until", "gap_from"]].dropna().to_numpy(float)
    scan, offsets = (grid.scan[[0, -1]], (-1, 0)) if grid.settings.sparse else (grid.scan, NEAR)
    near = np.add.outer(np.searchsorted(grid.values, stored), offsets)
    return np.union1d(scan, near.clip(0, len(grid.values) - 1))
