"""Propagate uncertain numbers to a threshold, by quasi-Monte Carlo.

Each combination is perturbed by the same set of draws (common random numbers). The share of the
draws that show the event is then a curve along the range, like a cumulative distribution of the
threshold. The search brackets where that curve crosses 5, 50 and 95%.

The curve may have islands and gaps, as one trace has. To run every draw at every value would cost
too much, so each value is screened with a few of them, and gets all if those contradict a quantile.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from sweep.errors import InputError
from sweep.models.backend import Floats
from sweep.plan import Sweep
from sweep.report.observer import Observer
from sweep.report.text import assignments, listing, value
from sweep.studies.threshold import probes
from sweep.studies.threshold.probes import Indices, Prober, Stretch, Trace, Traces
from sweep.studies.threshold.question import SearchGrid, with_time_steps
from sweep.studies.threshold.table import LEVELS, share_columns

MAX_COMBINATIONS = 1000
MIN_POSSIBLE = 1 / 8  # if a smaller share of the draws is possible, a size or unit is likely wrong
STEEP = 0.1  # an interval over which the share changes by more is bisected, for a smooth figure
MAX_CONFIRMED = 16  # about this many screened values get all the draws in one round
SCREEN_DRAWS = 8  # consecutive, so that they are spread evenly, and others at each value
PROBES_AT_ONCE = 2**19  # bounds the memory of a round

Curve = pd.Series  # the share at each position that was probed, signed as in a Trace


class Posterior(NamedTuple):
    """The posterior samples of a fit, and a phrase that names the fit."""

    samples: pd.DataFrame
    source: str


class Population(NamedTuple):
    """The physically possible draws of all combinations."""

    rows: pd.DataFrame  # each draw's parameters and `dt`, indexed by its combination
    sources: dict[str, str]  # the spread of each uncertain number, in words


def draw_population(
    sweep: Sweep,
    combinations: pd.DataFrame,
    along: str,
    grid: SearchGrid,
    posterior: Posterior | None,
    observer: Observer,
) -> Population | None:
    """Draw from the fit's samples and the config's normal errors. None if there are neither."""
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
    count, ends = grid.settings.draws, grid.values[[0, -1]]
    # Each draw has a row at either end of the range, since it has to be possible at both.
    owners, draws, sides = np.indices((len(combinations), count, 2)).reshape(3, -1)
    rows = combinations.iloc[owners].assign(**{along: ends[sides]}).reset_index(drop=True)
    if posterior:
        picks = np.linspace(0, len(posterior.samples) - 1, count).round().astype(int)
        rows[fitted] = posterior.samples.to_numpy()[picks[draws]]
    scores = dict(zip(deviations, _normal_scores(len(deviations), count), strict=True))
    sources = dict.fromkeys(fitted, f"from {posterior.source}") if posterior else {}
    sources |= {name: _formatted_deviation(sweep, name) for name in deviations}
    observer.begin(f"Drawing {count} of each", len(deviations) + 1)
    for name in sorted(deviations, key=lambda it: _draw_order(sweep, it)):
        if _draw_order(sweep, name):
            rows = _possible(sweep, rows)
        nominal, (size, relative) = _nominal(sweep, rows, name, along), deviations[name]
        if relative and not nominal.any():
            raise InputError(f"{name} is 0, so a share of it is 0 too. Give an amount.")
        if not relative and 0 < abs(nominal).max() < size / 2:
            observer.warn(
                f"{name} is uncertain by far more than its size. Is {sources[name]} meant?"
            )
        errors = scores[name][draws[rows.index]] * size
        rows[name] = nominal + (errors * abs(nominal) if relative else errors)
        observer.advance(1)
    rows = _possible(sweep, rows)
    rows = rows[sides[rows.index] == 0]
    drawn = rows.drop(columns=along).set_axis(combinations.index[owners[rows.index]])
    _require_enough(drawn, combinations, count, sweep.points.varying, list(deviations))
    sweep.model.check_launch(sweep.runs(rows), sweep.settings.dt, sweep.settings.precision)
    return Population(with_time_steps(sweep, drawn, along, grid), sources)


def _normal_scores(dimensions: int, count: int) -> Floats:
    """Standard normal values from a Sobol sequence, whose tails vary less than random ones."""
    from scipy.stats import norm, qmc

    cube = qmc.Sobol(max(dimensions, 1), rng=0).random(count).T[:dimensions]
    return np.asarray(norm.ppf((np.floor(cube * count) + 0.5) / count))


def _draw_order(sweep: Sweep, name: str) -> int:
    """A sort key: 0 for an input, and more for a number computed from inputs, like an inertia."""
    key, design = name.partition(".")[2], next(iter(sweep.designs.values()))
    numbers = design.numbers()
    is_computed = key in numbers and numbers[key] is None and name not in sweep.points.names
    return 1 + list(numbers).index(key) if is_computed else 0


def _nominal(sweep: Sweep, rows: pd.DataFrame, name: str, along: str) -> Floats:
    """A number's value before its error is added: from the row, or else from its design."""
    values = rows[name].to_numpy(float, copy=True) if name in rows else np.full(len(rows), np.nan)
    if sweep.model.spec.takes_auto(name) and np.isnan(values).any():
        raise InputError(
            f"{name} is auto, so it can't be uncertain. Give it a value, as {name}=VALUE."
        )
    subject, key = sweep.model.spec.subject, name.partition(".")[2]
    for design in rows[subject][np.isnan(values)].unique():
        unset = (rows[subject] == design).to_numpy() & np.isnan(values)
        if (given := sweep.designs[design].numbers().get(key)) is not None:
            values[unset] = given
        elif along.startswith(f"{subject}."):
            raise InputError(
                f"{name} is computed, and may change with {along}. To make it uncertain, give it a "
                f"value, as {name}=VALUE."
            )
        else:
            runs = sweep.runs(rows[unset])
            values[unset] = runs.of_subject(lambda it: sweep.model.computed(it, key))
    if np.isnan(values).any():
        raise InputError(f"{name} is uncertain, but has no value. Give it one, as {name}=VALUE.")
    return values


def _possible(sweep: Sweep, rows: pd.DataFrame) -> pd.DataFrame:
    """Keep the draws whose two rows are both physically possible."""
    for each in sweep.model.spec.parameters:
        if each.name in rows and not each.choices:  # NaN is auto, and stays
            rows = rows[~((rows[each.name] < each.low) | (rows[each.name] > each.high))]
    rows = rows[sweep.possible(rows)]
    return rows[(rows.index // 2).duplicated(keep=False)]


def _require_enough(
    drawn: pd.DataFrame, combinations: pd.DataFrame, count: int, axes: list[str], names: list[str]
) -> None:
    possible = drawn.index.value_counts().reindex(combinations.index, fill_value=0)
    if possible.min() < MIN_POSSIBLE * count:
        worst = combinations.iloc[int(possible.argmin())]
        where = assignments({name: worst[name] for name in axes if name in worst})
        raise InputError(
            f"Only {possible.min()} of {count} draws are possible{where and f' at {where}'}. "
            f"Check the size and the unit of the uncertainty of {listing(names) or 'the fit'}."
        )


def _formatted_deviation(sweep: Sweep, name: str) -> str:
    (size, relative), unit = sweep.uncertainty[name], sweep.model.spec.unit(name)
    return f"± {value(100 * size, 6)}%" if relative else f"± {value(size, 6)} {unit}".rstrip()


def find_shares(
    prober: Prober, traces: Traces, population: Population
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Probe each combination's curve of shares. Returns a table of quantiles, and one of points."""
    rows, grid = population.rows, prober.grid
    steps = np.minimum(rows["dt"], prober.combinations["dt"][rows.index])
    rows = rows.assign(dt=steps).loc[list(traces)]
    members = {row: np.flatnonzero(rows.index == row).tolist() for row in traces}
    noun = prober.sweep.model.spec.noun
    prober = replace(prober, combinations=rows.reset_index(drop=True), activity=f"Sampled {noun}s")

    def probe(asked: dict[int, Indices]) -> dict[int, Curve]:
        seen = prober.probe({draw: at for row, at in asked.items() for draw in members[row]})
        return {
            row: Curve(np.mean([seen[draw].happened for draw in members[row]], axis=0), at)
            for row, at in asked.items()
        }

    def screen(curve: Curve, draws: list[int]) -> Curve:
        """The share of a few draws, at each position that the curve lacks."""
        lacking = np.setdiff1d(np.arange(curve.index[0], curve.index[-1]), curve.index)
        positions, count = lacking.repeat(SCREEN_DRAWS), len(draws)
        in_turn = {
            draw: positions[turn::count] for turn, draw in enumerate(draws[: len(positions)])
        }
        seen = prober.probe(in_turn).values()
        shares = [Curve(each.happened, each.positions, float) for each in seen]
        return pd.concat(shares).groupby(level=0).mean() if shares else curve[:0]

    def refine(batch: list[int], screened: dict[int, Curve]) -> None:
        while True:
            asked = {row: _next_probes(curves[row], screened.get(row), grid) for row in batch}
            if not (asked := {row: more for row, more in asked.items() if len(more)}):
                return
            for row, points in probe(asked).items():
                curves[row] = pd.concat([curves[row], points]).sort_index()

    curves: dict[int, Curve] = {}
    scan = grid.scan_of(grid.settings.scan_size)
    batch_size = max(1, PROBES_AT_ONCE // (grid.settings.draws * len(scan)))
    for first in range(0, len(traces), batch_size):
        batch = list(traces)[first : first + batch_size]
        new = probe(dict.fromkeys(batch, scan))
        curves |= {row: _oriented(it, traces[row]) for row, it in new.items()}
        refine(batch, {})
        if not grid.settings.sparse:
            refine(batch, {row: screen(curves[row], members[row]) for row in batch})

    in_values = {row: it.set_axis(grid.values[np.abs(it.index)]) for row, it in curves.items()}
    read = [{**read_curve(in_values[row]), "sampled": len(members[row])} for row in curves]
    table = pd.DataFrame(read, list(curves), [it.name for it in share_columns("")])
    if not curves:
        return table, pd.DataFrame().reindex(columns=["row", prober.along, "share"])
    return table, pd.concat(in_values, names=["row", prober.along]).reset_index(name="share")


def _oriented(curve: Curve, trace: Trace) -> Curve:
    """The curve in the direction of the unperturbed trace or, if that has no edge, rising."""
    downward = trace.direction < 0 if len(trace.edges) else curve.iloc[0] > curve.iloc[-1]
    return curve.set_axis(-curve.index).sort_index() if downward else curve


def _stretches_over_levels(shares: np.ndarray) -> dict[str, Stretch]:
    """For each of LEVELS that is reached, a stretch of probes whose shares are at or over it.

    The stretches are nested. Of several, that which ends the range is taken, or else that with the
    greatest sum of shares.
    """
    found: dict[str, Stretch] = {}
    for name, level in reversed(LEVELS.items()):
        over = probes.stretches(shares >= level)
        for inner in found.values():
            over = [each for each in over if each.first <= inner.first <= each.last]
        if over:
            greatest = max(over, key=lambda it: shares[it.first : it.last + 1].sum())
            found[name] = over[-1] if over[-1].last == len(shares) - 1 else greatest
    return found


def _next_probes(curve: Curve, screened: Curve | None, grid: SearchGrid) -> Indices:
    """Bisect each crossing that is reported, and the steep parts while probes are few.

    Once that is done, turn to the screened shares that contradict the crossings.
    """
    shares, positions = curve.to_numpy(), curve.index.to_numpy()
    widths, stretches = np.diff(positions), _stretches_over_levels(shares)
    steep = (abs(np.diff(shares)) > STEEP) & (len(curve) < 2 * grid.settings.scan_size)
    allowed = np.where(steep, np.maximum(widths / 2, 8), np.inf)
    ends = [first - 1 for first, _ in stretches.values()] + list(stretches.get("p95", ())[1:])
    ends.append(int(np.argmax(shares >= LEVELS["p05"])) - 1)
    allowed[[each for each in ends if 0 <= each < len(allowed)]] = 1
    if len(more := probes.subdivide(positions, allowed, pieces=2)) or screened is None:
        return more

    screened = screened.drop(curve.index, errors="ignore")
    at, seen = screened.index.to_numpy(), screened.to_numpy()
    start = positions[shares >= LEVELS["p05"]].min(initial=positions[-1])
    contrary = (at < start) & (seen >= LEVELS["p05"])
    for name, (first, last) in stretches.items():
        contrary |= (positions[first] < at) & (at < positions[last]) & (seen < LEVELS[name])
    # A few at a time, since one of them may move a crossing past the rest.
    return at[contrary][:: max(1, int(contrary.sum()) // MAX_CONFIRMED)]


def read_curve(curve: Curve) -> dict[str, float]:
    """A curve's quantiles. One is infinite if its level is passed from the range's start on."""
    values, stretches = curve.index.to_numpy(), _stretches_over_levels(curve.to_numpy())
    before = -np.inf if values[0] < values[-1] else np.inf
    row = {name: values[first] if first else before for name, (first, _) in stretches.items()}
    if stretches and (first := np.argmax(curve >= LEVELS["p05"])) < stretches["p05"][0]:
        row["p05_first"] = values[first]
    if "p95" in stretches and (last := stretches["p95"][1]) < len(values) - 1:
        row["p95_until"] = values[last]
    return {**row, "peak_share": curve.max()}
