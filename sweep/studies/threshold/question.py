"""The input of a threshold search: its event, its grid of values, and its combinations.

The search runs along one parameter, `along`. A combination is one value of each of the others.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sweep.errors import InputError, shown, suggestion
from sweep.inputs.plausible import Plausible
from sweep.models.backend import Floats
from sweep.models.spec import AUTO, Spec
from sweep.plan import Points, Sweep
from sweep.report.observer import Observer
from sweep.report.text import listing, value

TOLERANCES = (1e-5, 0.1)  # the bounds of --tolerance
MAX_COMBINATIONS = 200_000
RANGE_FACTOR = 4  # if the default `along` has one value x, the range is from x / this to x * this
NEAR_ZERO = 0.01  # of the range's larger end. For smaller values, the tolerance is absolute
SCAN_SPACING = 0.02  # relative: the greatest spacing of the first scan, unless it is sparse
CLUSTER_WIDTH = 0.015  # relative: closer edges count as one. About 1% on the actual, finer grid


class SearchSettings(NamedTuple):
    """The resolution and convergence criteria of a search. Tolerances and shifts are relative."""

    tolerance: float  # the default spacing of the grid, and so the width of a bracket
    scan_size: int  # the least number of values in the first scan
    max_edge_shift: float  # two time steps agree if no edge differs by more
    max_longer_shift: float  # a row is `too_short` if a longer duration moves an edge by more
    max_halvings: int  # of the time step. From 1 ms, float32's rounding would swamp a fifth
    rechecked: int  # combinations that `sweep check` searches again
    draws: int  # Monte Carlo samples of the uncertain numbers
    sparse: bool  # only bracket the edges that the scan shows, and look for no others


THOROUGH = SearchSettings(0.001, 32, 0.005, 0.01, 4, 32, 256, sparse=False)
SPARSE = SearchSettings(0.02, 6, 0.05, 0.05, 1, 1, 32, sparse=True)


def search_settings(spec: Spec) -> SearchSettings:
    return SPARSE if spec.chaotic else THOROUGH


@dataclass(frozen=True)
class SearchGrid:
    """The values that a search may try: round numbers, no farther apart than the tolerance."""

    values: Floats  # rising
    scan: NDArray[np.intp]  # the indices of the values that are tried first
    floor: float  # the least magnitude that a tolerance or a shift is relative to
    tolerance: float
    settings: SearchSettings

    @classmethod
    def over(
        cls, axis: Sequence[float], tolerance: float, settings: SearchSettings = THOROUGH
    ) -> "SearchGrid":
        low, high = min(axis), max(axis)
        ends = sorted([abs(low), abs(high)])
        floor = ends[0] if low * high > 0 else NEAR_ZERO * ends[1]

        def spaced(share: float) -> Floats:
            sizes = _round_numbers(floor, ends[1], share, from_zero=low * high <= 0)
            values = np.union1d(np.concatenate([sizes, 0 - sizes]), axis)
            return values[(low <= values) & (values <= high)]

        values, scan = spaced(tolerance), _densified(axis, settings.scan_size)
        if not settings.sparse:
            scan = np.append(scan, spaced(SCAN_SPACING))
        return cls(values, np.unique(np.searchsorted(values, scan)), floor, tolerance, settings)

    def scan_of(self, count: int) -> NDArray[np.intp]:
        """The indices of at most this many evenly spaced values, with both ends."""
        even = np.linspace(self.values[0], self.values[-1], count)
        return np.unique(np.searchsorted(self.values, even))

    @property
    def cluster_width(self) -> float:
        """CLUSTER_WIDTH as a number of grid values."""
        return CLUSTER_WIDTH / self.tolerance

    def shift(self, old: Floats, new: Floats) -> Floats:
        """The distance between two values, relative to the first."""
        return np.abs(new - old) / np.maximum(np.abs(old), self.floor)


def choose_event(sweep: Sweep, event: str | None) -> str:
    spec = sweep.model.spec
    known = [each.name for each in spec.all_events]
    if event is not None and event not in known:
        raise InputError(f"Model {spec.name} has no event {shown(event)}. It has {listing(known)}.")
    return event or known[0]


def choose_along(sweep: Sweep, along: str | None) -> str:
    if along := along or sweep.along:
        return along
    raise InputError("There is no axis to search along. Add one to the command, as NAME=FROM,TO.")


def choose_grid(
    sweep: Sweep, along: str, tolerance: float | None, observer: Observer
) -> SearchGrid:
    settings = search_settings(sweep.model.spec)
    tolerance = settings.tolerance if tolerance is None else tolerance
    if not TOLERANCES[0] <= tolerance <= TOLERANCES[1]:
        raise InputError(
            f"The tolerance is a share of the threshold, so 0.001 is 0.1%. Give one from "
            f"{TOLERANCES[0]:.5f} to {TOLERANCES[1]}, not {tolerance:g}"
            + (Plausible(*TOLERANCES).hint(tolerance, "") or ".")
        )
    _require_numeric(sweep, along)
    points = sweep.points
    given = points.values(along) if along in points.names else ()
    axis = [float(each) for each in given if each != AUTO]
    if len(axis) < 2:
        axis = _range_around(sweep, along, axis)
        observer.warn(
            f"{along} has one value, so it is searched from {value(axis[0])} to {value(axis[1])}. "
            f"{along}=FROM,TO sets another range."
        )
    axis = [axis[0], axis[-1]] if along in points.cases else axis
    return SearchGrid.over(axis, tolerance, settings)


def choose_combinations(sweep: Sweep, along: str) -> Points:
    points = sweep.points.without([along])
    if points.count > MAX_COMBINATIONS:
        raise InputError(
            f"{points.count:,} combinations of {listing(points.varying)} are too many to search "
            f"at once. Keep to {MAX_COMBINATIONS:,}, or map them with `sweep run`."
        )
    return points


def with_time_steps(sweep: Sweep, rows: pd.DataFrame, along: str, grid: SearchGrid) -> pd.DataFrame:
    """Give each row one `dt` for the whole range, so that a change of step makes no false edge."""
    ends = (sweep.runs(rows.assign(**{along: end})) for end in grid.values[[0, -1]])
    return rows.assign(dt=np.min([sweep.steps(runs) for runs in ends], axis=0))


def _require_numeric(sweep: Sweep, along: str) -> None:
    spec = sweep.model.spec
    known = [each.name for each in spec.parameters if not each.choices]
    known += [f"{spec.subject}.{key}" for each in sweep.designs.values() for key in each.numbers()]
    if sweep.is_seed(along):
        raise InputError(f"{along} is a random seed, so there is no threshold along it.")
    if other := sweep.replaced.get(along):
        raise InputError(
            f"{along} has no effect, since {other} is given, so there is no threshold along it. "
            f"Remove {other}, or name another parameter with --along."
        )
    if along in known:
        return
    if along in sweep.points.names:
        raise InputError(f"{along} is not a number, so there is no threshold along it.")
    raise InputError(
        f"There is no parameter {shown(along)} to search along; "
        f"{suggestion(along, dict.fromkeys(known))}"
    )


def _range_around(sweep: Sweep, along: str, axis: list[float]) -> list[float]:
    """The default range, for an axis that has only one value."""
    spec = sweep.model.spec
    parameter = spec.parameter(along)
    if along != spec.along or parameter is None or not any(axis):
        raise InputError(
            f"{along} needs a range to search. Add its two ends to the command, as "
            f"{along}=FROM,TO, or make it an axis of the config."
        )
    ends = sorted(float(f"{axis[0] * factor:.2g}") for factor in (1 / RANGE_FACTOR, RANGE_FACTOR))
    return [max(ends[0], parameter.low), min(ends[1], parameter.high)]


def _round_numbers(least: float, most: float, tolerance: float, from_zero: bool) -> Floats:
    """Positive numbers, spaced by the largest of ... 1, 2, 5, 10 ... within the tolerance."""
    powers = range(math.floor(math.log10(least * tolerance)), math.ceil(math.log10(most)) + 1)
    steps = [Decimal(digit).scaleb(power) for power in powers for digit in (1, 2, 5)]
    parts, start = [], 0.0 if from_zero else least
    for step, next_step in pairwise(steps):
        stop = min(float(next_step) / tolerance, most)
        if stop > least and stop > start:
            counts = np.arange(math.floor(start / float(step)), math.ceil(stop / float(step)) + 1)
            numerator, denominator = step.as_integer_ratio()
            parts.append(counts * float(numerator) / float(denominator))
            start = stop
    return np.concatenate(parts)


def _densified(axis: Sequence[float], least: int) -> Floats:
    """The axis, subdivided until it is everywhere as dense as `least` evenly spaced values."""
    values = np.unique(axis)
    pieces = np.ceil(np.diff(values) / np.ptp(values) * (least - 1) - 1e-6).astype(int)
    gaps = zip(values, values[1:], pieces, strict=False)
    return np.concatenate([values, *(np.linspace(low, high, n + 1) for low, high, n in gaps)])
