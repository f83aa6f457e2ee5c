"""Comparing stored runs, one by one, with the same runs at a finer step and in float64.

Near an edge between two outcomes, or in chaos, the smallest change gives another result, and that
is no fault. So each run that changed is also tried from nearby launches. It is *sensitive* if its
result varies as much among those, and otherwise *off*. Its neighbours in the grid don't count.

A *control* tells chaos from a clean edge: the same run with its launch changed by rounding and its
step by a thousandth, which is no more and no less accurate. Rounding alone would be too little,
since most of the noise in a bouncing body comes from where its impacts fall within a step. A
*coarse* step, of over twice the automatic one, makes noise of its own. So the control of such a run
is at the finer step, and nothing that varies at the coarse one excuses it.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sweep.models.backend import Floats
from sweep.plan import Sweep
from sweep.studies.check.columns import Measures
from sweep.studies.evaluate import Evaluator

ROUNDING = 16  # units in the last place, by which a launch is changed
CONTROL_STEP = 0.999  # of the stored step
MANY = 24  # a column with more runs unexplained, and over a quarter, skips the costly last round
FEW_DIMENSIONS, MAX_TRIED = 6, 1024  # with more, only so many runs are tried for a boundary
POINT_BUDGET = 16_384  # a costly model's points, in all the runs of a comparison of shares

# Shares of the distance to a nearby launch, dense near the run, where ragged bands have narrow
# gaps. They are tried in rounds, the farthest first, and few runs need the later ones.
_EVEN = np.linspace(-1, 1, 64)
_ROUNDS = ([0, 63], [6, 13, 22, 41, 50, 57])
OFFSETS = tuple(
    (_EVEN * np.abs(_EVEN))[places]
    for places in (*_ROUNDS, np.setdiff1d(np.arange(64), np.concatenate(_ROUNDS)))
)


class ConvergenceSettings(NamedTuple):
    sample: int = 512  # the runs that are compared one by one
    max_pairs: int = 65_536  # the runs that are compared by their shares
    nearby: float = 0.01  # the relative distance to the farthest nearby launch
    rounds: int = len(OFFSETS)
    max_time_shift: float = 0.01  # relative, of an event's time in the median run


def settings_for(sweep: Sweep, stored: pd.DataFrame) -> ConvergenceSettings:
    """A model whose runs are costly gets fewer, by their size, and looser tolerances."""
    spec = sweep.model.spec
    if not spec.chaotic:
        return ConvergenceSettings()
    size = POINT_BUDGET
    if spec.snapshots:
        size = max(map(spec.snapshots.count, sweep.runs(stored.iloc[[0, -1]]).subjects))
    pairs = int(np.clip(POINT_BUDGET // size, 4, 128))
    return ConvergenceSettings(max(pairs // 4, 4), pairs, 0.05, 1 if pairs < 64 else 2, 0.1)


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
    # In many dimensions a search visits most of the tree, so only some runs are tried.
    tried = np.random.default_rng(0).permutation(len(runs))
    tried = tried[:MAX_TRIED] if len(varying) > FEW_DIMENSIONS else np.sort(tried)
    _, neighbours = KDTree(places).query(places[tried], k=min(len(runs), 2 * len(varying) + 1))
    outcomes, found = pd.factorize(runs["outcome"])[0], np.zeros(len(runs), bool)
    found[tried] = (outcomes[neighbours] != outcomes[tried, None]).any(axis=1)
    return found


@dataclass(frozen=True)
class Rerun:
    """Simulates stored rows again. Each method gives rows of parameters with their summaries."""

    evaluator: Evaluator  # with the stored settings
    settings: ConvergenceSettings
    random: np.random.Generator

    def as_stored(self, rows: pd.DataFrame) -> pd.DataFrame:
        return _with_summaries(self.evaluator, rows)

    def finer(self, rows: pd.DataFrame) -> pd.DataFrame:
        """At a finer step and in float64. Where neither applies, only the rounding changes."""
        sweep = self.evaluator.sweep
        if sweep.model.spec.converges:
            rows = rows.assign(dt=finer_steps(sweep, rows))
        elif sweep.settings.precision == "float64":
            rows = self._rounded(rows, -1)
        return _with_summaries(self.evaluator.with_settings(precision="float64"), rows)

    def control(self, rows: pd.DataFrame) -> pd.DataFrame:
        if self.evaluator.sweep.model.spec.converges:
            rows = rows.assign(dt=rows["dt"] * CONTROL_STEP)
        return self.as_stored(self._rounded(rows, 1))

    def nearby(self, rows: pd.DataFrame, offsets: Floats) -> pd.DataFrame:
        """The rows, each moved by its offset in the main parameter, and by less in the others."""
        return self._moved(rows, self.settings.nearby * offsets, self.evaluator.sweep.along)

    def _rounded(self, rows: pd.DataFrame, sign: int) -> pd.DataFrame:
        unit = float(np.finfo(self.evaluator.sweep.settings.precision).eps)
        return self._moved(rows, np.full(len(rows), sign * ROUNDING * unit), None)

    def _moved(self, rows: pd.DataFrame, shares: Floats, main: str | None) -> pd.DataFrame:
        """Only quantities with a unit move, since a bare number may be a count or a seed."""
        spec, rows = self.evaluator.sweep.model.spec, rows.copy()
        names = [it.name for it in spec.parameters] + ([main] if main else [])
        for name in filter(spec.unit, rows.select_dtypes(float).columns.intersection(names)):
            weights = 1 if name == main else self.random.uniform(-1, 1, len(rows))
            rows[name] *= 1 + shares * weights
            if parameter := spec.parameter(name):
                rows[name] = rows[name].clip(parameter.low, parameter.high)
        return rows


def finer_steps(sweep: Sweep, rows: pd.DataFrame) -> Floats:
    """Half of each step, but at most the automatic one: two steps that are too long may agree."""
    half = rows["dt"].to_numpy(float) / 2
    if sweep.settings.dt is None:
        return half
    return np.minimum(half, sweep.model.auto_dt(sweep.runs(rows)))


def _with_summaries(evaluator: Evaluator, rows: pd.DataFrame) -> pd.DataFrame:
    summaries = evaluator.summaries(rows)
    return rows.assign(**{name: summaries[name].to_numpy() for name in summaries.columns})


class Comparison(NamedTuple):
    """The flags have a row for each run of the sample, and a column for each that is judged."""

    again: pd.DataFrame  # the sample at the finer settings
    changed: pd.DataFrame
    off: pd.DataFrame  # changed, by more than among nearby launches
    chaotic: pd.DataFrame  # changed in the control
    shifts: dict[str, float]  # of the events' times that moved too far in the median run
    is_coarse: bool  # some run has a step of over twice the automatic one


def compare(rerun: Rerun, measures: Measures, sample: pd.DataFrame, outdated: bool) -> Comparison:
    rerun.evaluator.observer.begin(f"Running {len(sample):,} again", (2 + outdated) * len(sample))
    again = rerun.finer(sample)
    today = rerun.as_stored(sample) if outdated else sample
    is_coarse = again["dt"] < sample["dt"] / 2
    sound = pd.concat([today[~is_coarse], again[is_coarse]]).sort_index()
    changed, chaotic = measures.differ(sample, again), measures.differ(sound, rerun.control(sound))
    off = _unexplained(rerun, rerun.finer, measures, changed, sample, again)
    # A narrow band of another outcome may close at the finer step, so look from the other side too.
    # That proves nothing if the stored result is noise of the longer step, or doesn't repeat.
    jumped = np.isnan(measures.values(sample)) != np.isnan(measures.values(again))
    jumped[measures.categories] = True
    jumped.loc[changed[measures.categories].any(axis=1)] = True
    jumped.loc[is_coarse] = False
    band = off & jumped & ~chaotic & ~measures.differ(sample, today)
    off = (off & ~band) | _unexplained(rerun, rerun.as_stored, measures, band, again, today)
    shifts = {name: _time_shift(rerun, measures, name, sample, again) for name in measures.times}
    shifts = {name: it for name, it in shifts.items() if it}
    return Comparison(again, changed, off, chaotic, shifts, bool(is_coarse.any()))


def _time_shift(
    rerun: Rerun, measures: Measures, name: str, sample: pd.DataFrame, again: pd.DataFrame
) -> float:
    """The median relative change of a time beyond one step, or 0 if that is within the limit.

    A run whose stored time lies among those of nearby launches is left out.
    """
    old, new, limit = sample[name].astype(float), again[name], rerun.settings.max_time_shift
    shifts = ((new - old).abs() - sample["dt"]) / np.maximum(old, new)
    if not shifts.count() or shifts.median() <= limit:
        return 0
    moved, close = (shifts > limit).to_frame(name), replace(measures, names=[name], time_rtol=limit)
    off = _unexplained(rerun, rerun.finer, close, moved, sample, again, spreads=0)
    shifts = shifts[(off | ~moved)[name]].dropna()
    return float(shifts.median()) if len(shifts) and shifts.median() > limit else 0


def _unexplained(
    rerun: Rerun,
    simulate: Callable[[pd.DataFrame], pd.DataFrame],
    measures: Measures,
    flags: pd.DataFrame,
    sought: pd.DataFrame,
    centres: pd.DataFrame,
    spreads: int = 1,
) -> pd.DataFrame:
    """Of the flagged results in `sought`, those beyond what launches near `centres` give.

    A number may lie outside their range by its tolerance, and by `spreads` times that range.
    """
    values, tolerances = measures.values(sought), measures.tolerances(sought)
    stored, seen = (
        sought.assign(dt=np.maximum(sought["dt"], centres["dt"])),
        [measures.values(centres)],
    )
    hopeless = np.maximum(MANY, flags.sum() / 4)
    for offsets in OFFSETS[: rerun.settings.rounds]:
        is_open = (flags.sum() <= hopeless) | (offsets is not OFFSETS[-1])
        if (left := flags.index[(flags & is_open).any(axis=1)]).empty:
            break
        rows = rerun.nearby(stored.loc[left.repeat(len(offsets))], np.tile(offsets, len(left)))
        rerun.evaluator.observer.begin("Looking near the runs that differ", len(rows))
        seen.append(measures.values(simulate(rows)))
        near = pd.concat(seen).groupby(level=0)
        low, high, count = near.min(), near.max(), near.count()
        margin = spreads * (high - low) + tolerances
        explained = (values >= low - margin) & (values <= high + margin)
        explained[measures.categories] = (high > low)[measures.categories]
        flags = flags & ~explained & ~((count > 0) & count.lt(near.size(), axis=0))
    return flags
