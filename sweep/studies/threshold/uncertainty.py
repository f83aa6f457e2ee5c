"""The share of the sampled tops that show the event, along the range, and its quantiles."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from sweep.errors import InputError
from sweep.models.backend import Floats
from sweep.plan import Deviation, Sweep
from sweep.report.observer import Observer
from sweep.report.text import assignments, listing, value
from sweep.studies.threshold.probes import MAX_ORDERLY, Indices, Prober, Trace, Traces, cuts
from sweep.studies.threshold.question import SearchGrid, with_held_steps
from sweep.studies.threshold.table import LEVELS, share_columns

# The tops that the uncertain numbers allow: the same draws, about each combination.

MAX_COMBINATIONS = 1000
LEAST_POSSIBLE = 1 / 8  # of the draws


class Posterior(NamedTuple):
    samples: pd.DataFrame
    source: str


@dataclass(frozen=True)
class Population:
    tops: pd.DataFrame  # rows of parameters and `dt`, each indexed by its combination
    drawn: int  # for each combination, with the impossible ones
    sources: dict[str, str]  # of each number that varies, in words


def draw_population(
    sweep: Sweep,
    combinations: pd.DataFrame,
    along: str,
    grid: SearchGrid,
    posterior: Posterior | None,
    observer: Observer,
) -> Population | None:
    """None if every number is exact."""
    fitted = list(posterior.samples.columns) if posterior else []
    deviations = {k: v for k, v in sweep.uncertainty.items() if k not in (along, *fitted)}
    if along in sweep.uncertainty:
        observer.warn(f"{along} is what is searched along, so its uncertainty is left out.")
    if twice := [name for name in fitted if name in sweep.uncertainty]:
        observer.warn(f"The uncertainty of {listing(twice)} is the fit's, not the one given.")
    if not (deviations or fitted):
        return None
    if len(combinations) > MAX_COMBINATIONS:
        raise InputError(
            f"{len(combinations):,} combinations are too many to search with uncertain numbers. "
            f"Keep to {MAX_COMBINATIONS:,}."
        )
    count, ends = grid.settings.sampled, grid.values[[0, -1]]
    # Each top stands twice, at the two ends of the range, until it is known to be possible.
    owners, draws, sides = np.indices((len(combinations), count, 2)).reshape(3, -1)
    rows = combinations.iloc[owners].assign(**{along: ends[sides]}).reset_index(drop=True)
    if posterior:
        picks = np.linspace(0, len(posterior.samples) - 1, count).round().astype(int)
        rows[fitted] = posterior.samples.to_numpy()[picks[draws]]
    scores = dict(zip(deviations, _normal_scores(len(deviations), count), strict=True))
    observer.begin(f"Drawing {count} of each", len(deviations) + 1)
    for name in sorted(deviations, key=lambda it: _turn(sweep, it)):
        if _turn(sweep, name):
            rows = _possible(sweep, rows)
        usual, (size, relative) = _present(sweep, rows, name, along), deviations[name]
        if relative and not usual.any():
            observer.warn(f"{name} is 0, so a share of it is 0 too. Give an amount.")
        if not relative and 0 < abs(usual).max() < size / 2:
            written = _written(deviations[name], sweep.model.spec.unit(name))
            observer.warn(f"{name} is uncertain by far more than its size. Is {written} meant?")
        rows[name] = usual + scores[name][draws[rows.index]] * size * (
            abs(usual) if relative else 1
        )
        observer.advance(1)
    rows = _possible(sweep, rows)
    rows = rows[sides[rows.index] == 0]
    tops = rows.drop(columns=along).set_axis(combinations.index[owners[rows.index]])
    _require_enough(tops, combinations, count, sweep.points.varying, list(deviations))
    sweep.model.check_launch(sweep.runs(rows), sweep.settings.dt, sweep.settings.precision)
    sources = dict.fromkeys(fitted, f"from {posterior.source}") if posterior else {}
    sources |= {name: _written(it, sweep.model.spec.unit(name)) for name, it in deviations.items()}
    return Population(with_held_steps(sweep, tops, along, grid), count, sources)


def _normal_scores(dimensions: int, count: int) -> Floats:
    """From a Sobol sequence, whose tails are much steadier than those of random draws."""
    from scipy.stats import norm, qmc

    cube = qmc.Sobol(max(dimensions, 1), rng=0).random(count).T[:dimensions]
    return np.asarray(norm.ppf((np.floor(cube * count) + 0.5) / count))


def _turn(sweep: Sweep, name: str) -> int:
    """0 for a written number. What is computed varies later, about its value for the rest."""
    key, design = name.partition(".")[2], next(iter(sweep.designs.values()))
    numbers = design.numbers()
    is_computed = key in numbers and numbers[key] is None and name not in sweep.points.names
    return 1 + list(numbers).index(key) if is_computed else 0


def _present(sweep: Sweep, rows: pd.DataFrame, name: str, along: str) -> Floats:
    values = rows[name].to_numpy(float, copy=True) if name in rows else np.full(len(rows), np.nan)
    subject, key = sweep.model.spec.subject, name.partition(".")[2]
    for design in rows[subject][np.isnan(values)].unique():
        own = (rows[subject] == design).to_numpy() & np.isnan(values)
        if (written := sweep.designs[design].numbers().get(key)) is not None:
            values[own] = written
        elif along.startswith(f"{subject}."):
            raise InputError(
                f"{name} is computed, and may change with {along}. To make it uncertain, give it a "
                f"value, as {name}=VALUE."
            )
        else:
            values[own] = sweep.runs(rows[own]).of_subject(lambda it: sweep.model.computed(it, key))
    if np.isnan(values).any():
        raise InputError(f"{name} is uncertain, but has no value. Give it one, as {name}=VALUE.")
    return values


def _possible(sweep: Sweep, rows: pd.DataFrame) -> pd.DataFrame:
    for each in sweep.model.spec.parameters:
        rows = rows if each.choices else rows[rows[each.name].between(each.low, each.high)]
    rows = rows[sweep.possible(rows)]
    return rows[(rows.index // 2).duplicated(keep=False)]


def _require_enough(
    tops: pd.DataFrame, combinations: pd.DataFrame, count: int, axes: list[str], names: list[str]
) -> None:
    possible = tops.index.value_counts().reindex(combinations.index, fill_value=0)
    if possible.min() < LEAST_POSSIBLE * count:
        worst = combinations.iloc[int(possible.argmin())]
        where = assignments({name: worst[name] for name in axes if name in worst})
        raise InputError(
            f"Only {possible.min()} of {count} draws are possible{f' at {where}' * bool(where)}. "
            f"Check the size and the unit of the uncertainty of {listing(names) or 'the fit'}."
        )


def _written(deviation: Deviation, unit: str) -> str:
    if deviation.relative:
        return f"± {value(100 * deviation.size, 6)}%"
    return f"± {value(deviation.size, 6)} {unit}".rstrip()


STEEP = 0.1  # a greater change of the share between two values is looked into, for the figure
PROBES_AT_ONCE = 2**19

Curve = pd.Series  # the share at each position of the grid that was probed, as in a Trace


def find_shares(
    prober: Prober, traces: Traces, population: Population
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The columns for the table of thresholds, and the curves."""
    tops, grid = population.tops, prober.grid
    steps = np.minimum(tops["dt"], prober.combinations["dt"][tops.index])
    tops = tops.assign(dt=steps).loc[list(traces)]
    members = {row: np.flatnonzero(tops.index == row).tolist() for row in traces}
    noun = prober.sweep.model.spec.noun
    prober = replace(prober, combinations=tops.reset_index(drop=True), activity=f"Sampled {noun}s")

    def probe(asked: dict[int, Indices]) -> dict[int, Curve]:
        seen = prober.probe({top: own for row, own in asked.items() for top in members[row]})
        return {
            row: Curve(np.mean([seen[top].happened for top in members[row]], axis=0), own)
            for row, own in asked.items()
        }

    curves: dict[int, Curve] = {}
    together = max(1, PROBES_AT_ONCE // (population.drawn * len(grid.scan)))
    for first in range(0, len(traces), together):
        some = list(traces)[first : first + together]
        new = probe({row: _scan(traces[row], grid.scan) for row in some})
        curves |= {row: _facing_the_event(it, traces[row]) for row, it in new.items()}
        while asked := {row: more for row in some if len(more := _wanted(curves[row], grid))}:
            for row, own in probe(asked).items():
                curves[row] = pd.concat([curves[row], own]).sort_index()

    in_values = {row: it.set_axis(grid.values[np.abs(it.index)]) for row, it in curves.items()}
    read = [{**read_curve(in_values[row]), "sampled": len(members[row])} for row in curves]
    table = pd.DataFrame(read, list(curves), [it.name for it in share_columns("")])
    long = pd.concat(in_values, names=["row", prober.along]) if curves else None
    shares = pd.DataFrame() if long is None else long.rename("share").reset_index()
    return table, shares.reindex(columns=["row", prober.along, "share"])


def _scan(trace: Trace, scan: Indices) -> Indices:
    """With the middle of each of the exact top's islands and gaps, which the scan may miss."""
    bounds = trace.positions[[each[0] for each in trace.frayed_edges[:MAX_ORDERLY]]]
    return np.union1d(scan, np.abs(bounds[1:] + bounds[:-1]) // 2)


def _facing_the_event(curve: Curve, trace: Trace) -> Curve:
    """As the exact top's trace does, or else so that the share rises."""
    downward = trace.positions[0] < 0 if len(trace.edges) else curve.iloc[0] > curve.iloc[-1]
    return curve.set_axis(-curve.index).sort_index() if downward else curve


def _stretches(shares: np.ndarray) -> dict[str, tuple[int, int]]:
    """For each level that is reached, the probes about the curve's summit that stay over it."""
    found: dict[str, tuple[int, int]] = {}
    for name, level in reversed(LEVELS.items()):
        bounds = np.flatnonzero(np.diff(shares >= level, prepend=False, append=False))
        runs = [(int(a), int(b) - 1) for a, b in zip(bounds[::2], bounds[1::2], strict=True)]
        for inner, _ in found.values():
            runs = [(first, last) for first, last in runs if first <= inner <= last]
        if runs:
            found[name] = runs[-1] if runs[-1][1] == len(shares) - 1 else _highest(shares, runs)
    return found


def _highest(shares: np.ndarray, runs: list[tuple[int, int]]) -> tuple[int, int]:
    return max(runs, key=lambda it: shares[it[0] : it[1] + 1].sum())


def _wanted(curve: Curve, grid: SearchGrid) -> Indices:
    shares, positions = curve.to_numpy(), curve.index.to_numpy()
    widths, stretches = np.diff(positions), _stretches(shares)
    steep = (abs(np.diff(shares)) > STEEP) & (len(curve) < 2 * len(grid.scan))
    allowed = np.where(steep, np.maximum(widths / 2, 8), np.inf)
    ends = [first - 1 for first, _ in stretches.values()] + list(stretches.get("p95", ())[1:])
    ends.append(int(np.argmax(shares >= LEVELS["p05"])) - 1)
    allowed[[each for each in ends if 0 <= each < len(allowed)]] = 1
    return cuts(positions, allowed, pieces=2)


def read_curve(curve: Curve) -> dict[str, float]:
    """A quantile is infinite if the share is over its level from the start of the range on."""
    values, stretches = curve.index.to_numpy(), _stretches(curve.to_numpy())
    before = -np.inf if values[0] < values[-1] else np.inf
    row = {name: values[first] if first else before for name, (first, _) in stretches.items()}
    if stretches and (first := np.argmax(curve >= LEVELS["p05"])) < stretches["p05"][0]:
        row["p05_first"] = values[first]
    if "p95" in stretches and (last := stretches["p95"][1]) < len(values) - 1:
        row["p95_until"] = values[last]
    return {**row, "peak_share": curve.max()}
