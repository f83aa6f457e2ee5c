"""Comparing stored runs with the same runs at half the step and in float64.

Near the edge between two outcomes, the smallest change can tip a run over, and that is no fault.
So each run that changed is also tried at nearby values of the model's main parameter, such as the
spin. The change is expected if the finer settings give the stored outcome at one of them, or the
stored settings give the finer outcome. Likewise, a time or a final value may move as far as it
varies among those nearby runs. Another outcome next to it in the grid doesn't count.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sweep.models.backend import Floats
from sweep.models.spec import Event, Spec
from sweep.studies.evaluate import Evaluator

RTOL, ATOL = 0.05, 0.05  # of a duration, a share or a final value, in its own unit
LAUNCH_RTOL = 0.0005  # of the launch value, added for the final value that it decays to


class ConvergenceSettings(NamedTuple):
    sample: int  # the runs that are repeated
    nearby: float  # relative distance in the main parameter, within which an edge explains a change
    offsets: tuple[Floats, ...]  # as shares of that distance; a coarse set, then a fine one
    max_time_shift: float  # relative, of an event's time in the median run


_EVEN = np.linspace(-1, 1, 64)
# The fine offsets are dense near the run, where the gaps in a ragged band are narrow.
REGULAR = ConvergenceSettings(512, 0.01, (np.linspace(-1, 1, 6), _EVEN * np.abs(_EVEN)), 0.01)
CHAOTIC = ConvergenceSettings(4, 0.05, (np.array([-1.0, 1.0]),), 0.1)


def settings_for(spec: Spec) -> ConvergenceSettings:
    return CHAOTIC if spec.chaotic else REGULAR


def choose_sample(runs: pd.DataFrame, varying: list[str], size: int) -> pd.DataFrame:
    """A deterministic sample, half of it from boundaries between outcomes where it can be."""
    boundary = _on_boundary(runs, varying)
    shuffled = np.random.default_rng(0).permutation(len(runs))
    near, far = shuffled[boundary[shuffled]], shuffled[~boundary[shuffled]]
    near = near[: max(size // 2, size - len(far))]
    rows = np.sort(np.concatenate([near, far[: size - len(near)]]))
    return runs.assign(boundary=boundary).iloc[rows].reset_index(drop=True)


def _on_boundary(runs: pd.DataFrame, varying: list[str]) -> NDArray[np.bool_]:
    """Whether each run has a near neighbour with another outcome, in a grid or not."""
    from scipy.spatial import KDTree

    if len(runs) < 2 or not varying:
        return np.zeros(len(runs), bool)
    ranks = runs[varying].rank(method="dense", na_option="top")
    places = (ranks / ranks.max()).to_numpy(float)
    _, neighbours = KDTree(places).query(places, k=min(len(runs), 2 * len(varying) + 1))
    outcomes = pd.factorize(runs["outcome"])[0]
    return np.asarray((outcomes[neighbours] != outcomes[:, None]).any(axis=1))


def compare(as_stored: Evaluator, sample: pd.DataFrame) -> pd.DataFrame:
    """The sample, with its summary at the finer settings as `new_*`, and four more columns.

    `changed` marks another outcome, and `unexpected` one that no nearby edge explains. `fragile`
    marks an event time that varies as much among nearby runs. `drifted` names a result that is
    beyond its tolerance.
    """
    spec, finer = as_stored.sweep.model.spec, as_stored.with_settings(precision="float64")
    settings = settings_for(spec)
    rows = sample.assign(dt=sample["dt"] / 2) if spec.converges else sample
    finer.observer.begin(f"Running {len(rows):,} again", len(rows))
    again = finer.summaries(rows)
    runs = sample.join(again.add_prefix("new_"))
    changed = runs["new_outcome"] != runs["outcome"]

    # First: do the finer settings give the stored outcome nearby?
    explained = _share_alike(finer, rows[changed], settings.offsets[-1]) > 0
    left = sample.loc[explained.index[~explained]]
    # If not: do the stored settings give the finer outcome nearby?
    as_changed = sample.assign(outcome=runs["new_outcome"]).loc[left.index]
    converse = _share_alike(as_stored, as_changed, settings.offsets[-1]) > 0
    # A run of an older revision may not repeat today, and then its neighbours prove nothing.
    repeats = _share_alike(as_stored, left, np.zeros(1)) > 0
    unexpected = runs.index.isin(converse.index[~(converse & repeats)])

    moved = [time_shifts(runs, event) > settings.max_time_shift for event in spec.events]
    fragile = runs.index.isin(_fragile(finer, rows[np.any(moved, axis=0)]))
    drifted = _drifted(finer, rows[~changed], again[~changed])
    return runs.assign(changed=changed, unexpected=unexpected, fragile=fragile, drifted=drifted)


def time_shifts(runs: pd.DataFrame, event: Event) -> "pd.Series[float]":
    """The relative change of an event's time beyond one step. NaN unless it happened both times."""
    old, new = runs[event.time], runs[f"new_{event.time}"]
    return ((new - old).abs() - runs["dt"]).clip(lower=0) / np.maximum(old, new)


def _fragile(finer: Evaluator, rows: pd.DataFrame) -> pd.Index:
    """The rows whose stored times lie among their neighbours', or that have an edge nearby."""
    spec = finer.sweep.model.spec
    settings, times, suspect = settings_for(spec), [event.time for event in spec.events], rows
    for offsets in settings.offsets:
        if len(suspect):
            near = _nearby(finer, suspect, offsets)[1][times].groupby(level=0)
            stored = suspect[times]
            margin = settings.max_time_shift * stored
            beyond = (stored < near.min() - margin) | (stored > near.max() + margin)
            suspect = suspect[(beyond & (near.count().eq(near.size(), axis=0))).any(axis=1)]
    return rows.index.difference(suspect.index)


def _drifted(finer: Evaluator, rows: pd.DataFrame, again: pd.DataFrame) -> "pd.Series[str]":
    """For each run that has one, the name of a stored result that no nearby run comes close to."""
    spec = finer.sweep.model.spec
    old, new = (_measures(spec, rows, each) for each in (rows, again))
    tolerance = RTOL * new.abs() + ATOL
    if spec.decays:
        final, launch = spec.decays
        tolerance[final] += LAUNCH_RTOL * rows[launch].abs()
    off = (old - new).abs() > tolerance
    for offsets in settings_for(spec).offsets:
        if (off := off[off.any(axis=1)]).empty:
            return pd.Series(dtype=object)
        nearby = _measures(spec, *_nearby(finer, rows.loc[off.index], offsets))
        near = pd.concat([nearby, new.loc[off.index]]).groupby(level=0)
        low, high, stored = near.min(), near.max(), old.loc[off.index]
        margin = high - low + tolerance.loc[off.index]
        off &= (stored < low - margin) | (stored > high + margin)
    return off[off.any(axis=1)].idxmax(axis=1).astype(str)


def _measures(spec: Spec, rows: pd.DataFrame, summary: pd.DataFrame) -> pd.DataFrame:
    """The results that are compared run by run. A final value counts by what was lost of it."""
    found = summary[[*spec.durations, *spec.fractions]].astype(float)
    if spec.decays:
        final, launch = spec.decays
        found[final] = rows[launch].to_numpy() - summary[final]
    return found


def _share_alike(evaluator: Evaluator, rows: pd.DataFrame, offsets: Floats) -> "pd.Series[float]":
    """For each row, the share of its nearby runs that end in its `outcome`."""
    if rows.empty:
        return pd.Series(dtype=float)
    nearby, seen = _nearby(evaluator, rows, offsets)
    return (seen["outcome"] == nearby["outcome"]).astype(float).groupby(level=0).mean()


def _nearby(
    evaluator: Evaluator, rows: pd.DataFrame, offsets: Floats
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Each row at nearby values of the main parameter, if there is one, and their summaries."""
    spec, along = evaluator.sweep.model.spec, evaluator.sweep.along
    nearby = rows.loc[rows.index.repeat(len(offsets) if along else 1)]
    if along:
        factors = 1 + settings_for(spec).nearby * np.tile(offsets, len(rows))
        values = nearby[along].to_numpy() * factors
        if parameter := spec.parameter(along):
            values = values.clip(parameter.low, parameter.high)
        nearby = nearby.assign(**{along: values})
    evaluator.observer.begin("Looking near the runs that differ", len(nearby))
    return nearby, evaluator.summaries(nearby)
