"""How far simulated curves are from a measurement, each at the delay that suits it."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from sweep.models.backend import Columns, Floats
from sweep.models.spec import Column

# The errors of a measurement: Student-t, of an unknown scale, and correlated.
#
# Residuals that are correlated count as fewer independent ones, by their integrated
# autocorrelation time, and the log-likelihood is divided by it.

LEAST_SCALE = 1e-3  # of a column's spread: no simulation here is held to be more exact
SCALE_STEPS = 5


@dataclass(frozen=True)
class StudentT:
    """Residuals run along the last axis. None counts as smaller than `least`."""

    freedom: float

    def scale(self, residuals: Floats, least: float) -> Floats:
        """The most likely one, by EM from the geometric mean."""
        squares = residuals**2 + least**2
        variance = 3 * np.exp(np.log(squares).mean(axis=-1, keepdims=True))
        for _ in range(SCALE_STEPS):
            weights = 1 / (self.freedom + squares / variance)
            variance = np.average(squares, -1, weights, keepdims=True)
        return np.sqrt(variance)

    def log_likelihood(self, residuals: Floats, scale: Floats, least: float) -> Floats:
        """For independent errors."""
        tails = np.log1p((residuals**2 + least**2) / (self.freedom * scale**2)).sum(axis=-1)
        return -residuals.shape[-1] * np.log(scale[..., 0]) - (self.freedom + 1) / 2 * tails

    def precisions(self, residuals: Floats, scale: Floats) -> Floats:
        """The weights of iteratively reweighted least squares."""
        return (self.freedom + 1) / (self.freedom * scale**2 + residuals**2)

    def correlation_time(self, residuals: Floats, scale: Floats) -> float:
        """In rows, by Geyer's initial positive sequence, of the pull that each residual has."""
        pulls = residuals * self.precisions(residuals, scale)
        products = np.correlate(pulls, pulls, "full")[len(pulls) - 1 :]
        if not products[0] > 0:
            return 1.0
        pairs = np.add.reduceat(products, np.arange(0, len(products), 2))
        initial = np.minimum.accumulate(pairs).clip(0)
        return float(max(1, 2 * initial.sum() / products[0] - 1))


ROBUST = StudentT(5)  # an outlier has next to no say
NORMAL = StudentT(1000)


def instruments(names: Sequence[str]) -> tuple[int, ...]:
    """For each column, the first with the same noise: one instrument measures a whole vector."""
    stems = [re.sub(r"^([a-z]?)[wxyz](?=_|$)", r"\1*", name) for name in names]
    return tuple(map(stems.index, stems))


def spread(values: Floats) -> float:
    """Near the standard deviation, but deaf to a few wild values."""
    low, high = np.quantile(values, [0.05, 0.95])
    return float(values.clip(2 * low - high, 2 * high - low).std() or values.std())


# Whether the model matches the data, going by the residuals of the best run.

Verdict = Literal["matches", "approximate", "unclear", "mismatch"]

OUTLYING = 5  # scales of the noise
MAX_OUTLIERS = 0.1  # of the rows
LEAST_ROWS = 8  # among which an outlier can be told
LONGEST_GLITCH = 0.05  # of the rows, or 3: a longer stretch of outliers is something real
BY_CHANCE = 3  # standard errors of an autocorrelation
GROSS = 0.1  # of the data's spread, for a systematic error
UNEXPLAINED = 0.5  # of the data's spread, for the residuals
FEW = 12  # rows, in which a gross error may pass for noise


@dataclass(frozen=True)
class Residual:
    """Of one column. The sizes are root mean squares, without the outliers."""

    rows: int
    outliers: int
    rms: float
    systematic: float  # the part that neighbouring rows share; 0 if that may be chance
    spread: float  # of the data


def outliers(residuals: Floats) -> NDArray[np.bool_]:
    """Those that are far off for a moment, and jump there and back as no motion does."""
    scale = ROBUST.scale(residuals, 1e-6 * abs(residuals).max() or 1.0)
    far = abs(residuals) > OUTLYING * scale
    jumps = np.concatenate([[True], abs(np.diff(residuals)) > scale, [True]])
    for first, stop in np.flatnonzero(np.diff(far, prepend=False, append=False)).reshape(-1, 2):
        brief = stop - first <= max(3, LONGEST_GLITCH * len(far))
        far[first:stop] = brief and jumps[first] and jumps[stop]
    few = far.sum() <= max(1, MAX_OUTLIERS * len(far)) and len(far) > LEAST_ROWS
    return far & few


def is_white(residuals: Floats) -> bool:
    return not _systematic(residuals[~outliers(residuals)])


def summarized(residuals: Floats, measured: Floats, rows: int) -> Residual:
    """Of so many rows, these are the ones that weren't left out as outliers."""
    rms, spread = float(np.sqrt(np.mean(residuals**2))), float(measured.std())
    return Residual(rows, rows - len(residuals), rms, _systematic(residuals), spread)


def _systematic(residuals: Floats) -> float:
    """By von Neumann's ratio which, unlike an autocorrelation, sees a bow in a dozen rows."""
    squares, steps = residuals @ residuals, np.diff(residuals)
    shared, limit = squares - steps @ steps / 2, min(BY_CHANCE / len(residuals) ** 0.5, 0.6)
    return math.sqrt(shared / len(residuals)) if shared > limit * squares else 0.0


def judge(columns: Sequence[Column], residuals: Sequence[Residual]) -> Verdict:
    """The components of a vector are held to the spread of the liveliest."""
    pairs = list(zip(columns, residuals, strict=True))
    spreads = {
        column.unit: max(it.spread for other, it in pairs if other.unit == column.unit)
        for column in columns
    }
    errors = [it.systematic / (spreads[column.unit] or math.inf) for column, it in pairs]
    if max(errors) > GROSS:
        return "mismatch"
    if all(it.rms > (UNEXPLAINED if it.rows > FEW else GROSS) * it.spread for it in residuals):
        return "unclear"
    return "approximate" if max(errors) > 2 * LEAST_SCALE else "matches"


GRID_TIMES = (1024, 4096)  # the fewest and the most, before it is refined
MAX_LAGS = 256
NEWTON_STEPS = 3
MAX_WINDOWS = 5
UNDEFINED = 30  # spreads from the data, where a curve has no value


@dataclass(frozen=True)
class Misfit:
    """Curves are by column, run and time, at `times`.

    A delay only shifts a curve, so it costs no run: each curve is tried at every delay.
    """

    elapsed: Floats
    values: Floats  # by column and row, with NaN for an empty cell
    instruments: tuple[int, ...]  # columns of the same one share the scale of their noise
    delay: tuple[float, float]
    dt: float  # the step of the simulation, or 0
    refinement: int = 1  # of the grid
    errors: StudentT = ROBUST

    @property
    def is_delay_fixed(self) -> bool:
        return self.delay[0] == self.delay[1]

    @cached_property
    def times(self) -> Floats:
        if self.is_delay_fixed:
            return self.delay[0] + self.elapsed
        low, high = self.delay[0], self.delay[1] + self.elapsed[-1]
        interval = np.median(np.diff(np.unique(self.elapsed)))
        count = self.refinement * np.clip(2 * (high - low) / interval, *GRID_TIMES)
        count = min(count, (high - low) / self.dt) if self.dt else count
        return np.linspace(low, high, max(math.ceil(count), 16) + 1)

    @cached_property
    def measured(self) -> list[Floats]:
        """Each column without its empty cells."""
        return [each[~np.isnan(each)] for each in self.values]

    @cached_property
    def counts(self) -> Floats:
        return np.array([len(each) for each in self.measured], float)

    @cached_property
    def spreads(self) -> Floats:
        return np.array([spread(each) for each in self.measured])

    @property
    def least_scales(self) -> Floats:
        return LEAST_SCALE * self._pooled(self.spreads)

    def scales(self, residuals: list[Floats]) -> list[Floats]:
        """Of the noise in each column."""
        found = {}
        for first in set(self.instruments):
            own = [it for it, of in zip(residuals, self.instruments, strict=True) if of == first]
            found[first] = self.errors.scale(np.concatenate(own, axis=-1), self.least_scales[first])
        return [found[first] for first in self.instruments]

    def correlation_times(self, residuals: list[Floats], unknowns: int) -> Floats:
        """Of each column of one run. They leave enough independent rows for the unknowns."""
        pairs = zip(residuals, self.scales(residuals), strict=True)
        times = self._pooled(np.array([self.errors.correlation_time(*each) for each in pairs]))
        return np.maximum(1, times * min(1, (self.counts / times).sum() / (unknowns + 3)))

    def _pooled(self, by_column: Floats) -> Floats:
        return np.array(
            [by_column[np.equal(self.instruments, it)].mean() for it in self.instruments]
        )

    def in_the_light_of(self, residuals: list[Floats]) -> "Misfit":
        """Without the outliers of the best run.

        If the rest are correlated, they are the model's error, of which no stretch may be
        discounted as heavy tails would. Then it is least squares.
        """
        values = self.values.copy()
        for column, own in zip(values, residuals, strict=True):
            column[np.flatnonzero(~np.isnan(column))[outliers(own)]] = np.nan
        errors = ROBUST if all(map(is_white, residuals)) else NORMAL
        return replace(self, values=values, errors=errors)

    def search_scores(self, curves: Floats, shortest: int | None) -> Columns:
        """At the best delay. `nested` has a window of each length from `shortest` up, doubling.

        A curve of the wrong frequency still does well in a short window, so that score leads
        toward the right one, past the false minima of the whole.
        """
        windows, delays = self._windows(shortest), self.best_delays(curves, shortest)[0]
        residuals = self.residuals(curves, delays)
        each = [
            self.log_likelihoods([own[:, :n] for own, n in zip(residuals, counts, strict=True)])
            for counts in windows
        ]
        whole, nested = each[0], np.mean(np.array(each) / windows[:, None], axis=(0, 2))
        return {"delay": delays, "by_column": whole, "nested": nested}

    def posterior_scores(self, curves: Floats, draws: Floats, correlation: float) -> Columns:
        """At a delay that is drawn near the best. `log_chance` is the density of that draw."""
        delays, errors = self.best_delays(curves)
        log_chance = np.zeros(len(delays))
        if not self.is_delay_fixed:
            widths = np.minimum(0.7 * errors * math.sqrt(correlation), np.ptp(self.delay))
            low, high = (0.5 + np.tanh((end - delays) / widths / 2) / 2 for end in self.delay)
            share = (low + draws * (high - low)).clip(1e-12, 1 - 1e-12)  # of a logistic
            delays = (delays + widths * np.log(share / (1 - share))).clip(*self.delay)
            log_chance = np.log(share * (1 - share) / (widths * (high - low)))
        by_column = self.log_likelihoods(self.residuals(curves, delays))
        return {"delay": delays, "by_column": by_column, "log_chance": log_chance}

    def log_likelihoods(self, residuals: list[Floats]) -> Floats:
        """By run and column."""
        every = zip(residuals, self.scales(residuals), self.least_scales, strict=True)
        return np.column_stack([self.errors.log_likelihood(*each) for each in every])

    def residuals(self, curves: Floats, delays: Floats) -> list[Floats]:
        """For each column, what was measured less what was simulated, by run and row."""
        return [own for own, _ in self._compared(self._defined(curves), delays)]

    def best_delays(self, curves: Floats, shortest: int | None = None) -> tuple[Floats, Floats]:
        """With their standard errors. By a scan, and then by reweighted Gauss-Newton."""
        if self.is_delay_fixed:
            return np.full(curves.shape[1], self.delay[0]), np.zeros(curves.shape[1])
        curves, emphases = self._defined(curves), self._emphases(shortest)
        delays, stride = self._scan(curves, emphases)
        for _ in range(NEWTON_STEPS):
            pull, stiffness = np.zeros(len(delays)), np.full(len(delays), np.ptp(self.delay) ** -2)
            compared = self._compared(curves, delays)
            scales = self.scales([residuals for residuals, _ in compared])
            for (residuals, slopes), emphasis, scale in zip(
                compared, emphases, scales, strict=True
            ):
                weights = self.errors.precisions(residuals, scale) * slopes
                pull += (weights * residuals) @ emphasis
                stiffness += (weights * slopes) @ emphasis
            delays = (delays + np.clip(pull / stiffness, -stride, stride)).clip(*self.delay)
        return delays, stiffness**-0.5

    def _defined(self, curves: Floats) -> Floats:
        if np.isfinite(curves.sum(dtype=float)):
            return curves
        far = np.array([each.max() for each in self.measured]) + UNDEFINED * self.spreads
        return np.where(np.isfinite(curves), curves, far[:, None, None])

    def _compared(self, curves: Floats, delays: Floats) -> list[tuple[Floats, Floats]]:
        """For each column, its residuals and the curves' slopes there."""
        compared, interval = [], self.times[1] - self.times[0]
        for own, values, measured in zip(curves, self.values, self.measured, strict=True):
            if self.is_delay_fixed:
                compared.append((measured - own[:, ~np.isnan(values)], np.zeros(1)))
                continue
            places = (delays[:, None] - self.times[0] + self.elapsed[~np.isnan(values)]) / interval
            before = places.astype(np.intp).clip(0, len(self.times) - 2)
            first, second = (np.take_along_axis(own, it, axis=1) for it in (before, before + 1))
            rise = second.astype(float) - first
            compared.append((measured - first - rise * (places - before), rise / interval))
        return compared

    def _windows(self, shortest: int | None) -> NDArray[np.intp]:
        """The number of rows, by window and column. The first window is the whole."""
        counts = self.counts.astype(np.intp) >> np.arange(MAX_WINDOWS if shortest else 1)[:, None]
        return counts[: max(1, np.sum(counts.max(axis=1) >= (shortest or 0)))].clip(
            self.counts.astype(np.intp).clip(max=3)
        )

    def _emphases(self, shortest: int | None) -> list[Floats]:
        """For each column, the weight of each row: 1, or more in the short windows."""
        return [
            np.sum([(np.arange(counts[0]) < it) * counts[0] / it for it in counts], axis=0)
            for counts in self._windows(shortest).T
        ]

    def _scan(self, curves: Floats, emphases: list[Floats]) -> tuple[Floats, float]:
        """Least squares at evenly spaced lags, as two products of matrices. And their spacing."""
        interval = self.times[1] - self.times[0]
        last = int(np.ptp(self.delay) / interval)
        lags = np.unique(np.linspace(0, last, min(last + 1, MAX_LAGS)).round().astype(np.intp))
        shifted = np.arange(len(self.times))[:, None] - lags
        errors = np.zeros((curves.shape[1], len(lags)))
        for index, (own, emphasis) in enumerate(zip(curves, emphases, strict=True)):
            middle, spread = np.median(self.measured[index]), self.spreads[index]
            places = np.rint(self.elapsed[~np.isnan(self.values[index])] / interval).astype(np.intp)
            # Wild values on either side would decide a sum of squares.
            values = ((self.measured[index] - middle) / spread).clip(-5, 5)
            own = ((own - middle) / spread).clip(-5, 5)
            for factor, weights in ((own**2, emphasis), (own, -2 * emphasis * values)):
                errors += factor @ (
                    np.bincount(places, weights, len(shifted))[shifted] * (shifted >= 0)
                )
        stride = interval * max(1, last / MAX_LAGS)
        return self.delay[0] + lags[errors.argmin(axis=1)] * interval, stride
