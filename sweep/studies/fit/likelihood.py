"""The likelihood of a measurement given simulated curves, and the verdict on the residuals.

The noise is Student-t, of a scale that is estimated from the residuals. Correlated residuals count
as fewer independent ones: the sampler divides the log-likelihood by their integrated
autocorrelation time. Residuals run along the last axis of an array.
"""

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

NOISE_FLOOR = 1e-3  # the least noise, over a column's spread, as no simulation is more exact
EM_STEPS = 5  # iterations of expectation-maximization for the scale of the noise
NAN_PENALTY = 30  # where a curve has no value, it counts as this many spreads above the data
GRID_TIMES = (1024, 4096)  # the fewest and the most samples of a curve, before `refinement`
MAX_LAGS = 256  # trial delays in the scan for the best delay
NEWTON_STEPS = 3  # Gauss-Newton steps on the delay, after the scan
MAX_WINDOWS = 5  # the whole, its first half, and so on; see `Misfit.search_scores`

OUTLYING = 5  # an outlier is off by over this many scales of the noise
MAX_OUTLIERS = 0.1  # of the rows
MIN_ROWS = 8  # with this many rows or fewer, none is an outlier
MAX_GLITCH = 0.05  # of the rows, or 3 rows: a longer stretch of outliers is something real
SIGNIFICANT = 3  # standard errors, for an autocorrelation not to be chance
MAX_SYSTEMATIC = 0.1  # of the data's spread: a larger systematic error is a mismatch
MAX_UNEXPLAINED = 0.5  # of the data's spread: larger residuals leave the verdict unclear
FEW_ROWS = 12  # with this many rows or fewer, a large systematic error may pass for noise

Verdict = Literal["matches", "approximate", "unclear", "mismatch"]


@dataclass(frozen=True)
class StudentT:
    """Student-t noise. A `floor` is added to each residual in quadrature."""

    dof: float  # degrees of freedom

    def scale(self, residuals: Floats, floor: float) -> Floats:
        """The maximum-likelihood scale, by expectation-maximization from the geometric mean."""
        squares = residuals**2 + floor**2
        variance = 3 * np.exp(np.log(squares).mean(axis=-1, keepdims=True))
        for _ in range(EM_STEPS):
            weights = 1 / (self.dof + squares / variance)
            variance = np.average(squares, -1, weights, keepdims=True)
        return np.sqrt(variance)

    def log_likelihood(self, residuals: Floats, scale: Floats, floor: float) -> Floats:
        tails = np.log1p((residuals**2 + floor**2) / (self.dof * scale**2)).sum(axis=-1)
        return -residuals.shape[-1] * np.log(scale[..., 0]) - (self.dof + 1) / 2 * tails

    def weights(self, residuals: Floats, scale: Floats) -> Floats:
        """The weights of iteratively reweighted least squares."""
        return (self.dof + 1) / (self.dof * scale**2 + residuals**2)

    def correlation_time(self, residuals: Floats, scale: Floats) -> float:
        """The integrated autocorrelation time in rows, by Geyer's initial positive sequence."""
        weighted = residuals * self.weights(residuals, scale)
        products = np.correlate(weighted, weighted, "full")[len(weighted) - 1 :]
        if not products[0] > 0:
            return 1.0
        pairs = np.add.reduceat(products, np.arange(0, len(products), 2))
        initial = np.minimum.accumulate(pairs).clip(0)
        return float(max(1, 2 * initial.sum() / products[0] - 1))


ROBUST = StudentT(5)  # an outlier has almost no influence
NORMAL = StudentT(1000)


@dataclass(frozen=True)
class Misfit:
    """Compares simulated curves, as arrays of (column, run, time) at `times`, with the data.

    The delay only shifts a curve, so it costs no run: each curve is tried at every delay.
    """

    names: list[str]  # of the measured columns
    elapsed: Floats  # the time of each row since the first
    values: Floats  # (column, row), with NaN for an empty cell
    delay: tuple[float, float]  # its bounds
    dt: float  # the step of the simulation, or 0 if the model has none
    refinement: int = 1  # multiplies the number of `times`
    noise: StudentT = ROBUST

    @property
    def is_delay_fixed(self) -> bool:
        return self.delay[0] == self.delay[1]

    @cached_property
    def times(self) -> Floats:
        """The times of the rows or, if the delay is free, an even grid to interpolate in."""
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
    def counts(self) -> NDArray[np.intp]:
        return np.array([len(each) for each in self.measured])

    @cached_property
    def spreads(self) -> Floats:
        return np.array([_robust_std(each) for each in self.measured])

    @cached_property
    def _groups(self) -> list[int]:
        """A group number for each column. Components such as vx, vy and vz share a noise scale."""
        stems = [re.sub(r"^([a-z]?)[wxyz](?=_|$)", r"\1*", name) for name in self.names]
        return [stems.index(each) for each in stems]

    @cached_property
    def _floors(self) -> Floats:
        return NOISE_FLOOR * self._group_means(self.spreads)

    def residuals(self, curves: Floats, delays: Floats) -> list[Floats]:
        """For each column, measured minus simulated, as an array of (run, row)."""
        return [each for each, _ in self._residuals_and_slopes(self._finite(curves), delays)]

    def scales(self, residuals: list[Floats]) -> list[Floats]:
        """The scale of the noise in each column."""
        found = {}
        for first in set(self._groups):
            same = [it for it, group in zip(residuals, self._groups, strict=True) if group == first]
            found[first] = self.noise.scale(np.concatenate(same, axis=-1), self._floors[first])
        return [found[first] for first in self._groups]

    def log_likelihoods(self, residuals: list[Floats]) -> Floats:
        """An array of (run, column), which takes the rows as independent."""
        columns = zip(residuals, self.scales(residuals), self._floors, strict=True)
        return np.column_stack([self.noise.log_likelihood(*each) for each in columns])

    def correlation_times(self, residuals: list[Floats], unknowns: int) -> Floats:
        """One run's autocorrelation time by column, capped so that enough effective rows remain."""
        pairs = zip(residuals, self.scales(residuals), strict=True)
        times = self._group_means(np.array([self.noise.correlation_time(*it) for it in pairs]))
        return np.maximum(1, times * min(1, (self.counts / times).sum() / (unknowns + 3)))

    def adapted_to(self, residuals: list[Floats]) -> "Misfit":
        """Drop the outliers of the best run, and choose the noise model by its other residuals.

        Correlated residuals are the model's error. Heavy tails would discount whole stretches of
        it, so the noise is then taken as normal.
        """
        values = self.values.copy()
        for column, errors in zip(values, residuals, strict=True):
            column[np.flatnonzero(~np.isnan(column))[outliers(errors)]] = np.nan
        noise = ROBUST if all(map(is_white, residuals)) else NORMAL
        return replace(self, values=values, noise=noise)

    def search_scores(self, curves: Floats, min_window: int | None) -> Columns:
        """Each curve's best `delay`, its `log_likelihoods` there, and its `nested` score.

        `nested` is the log-likelihood per row, averaged over all the data, their first half, their
        first quarter and so on, down to `min_window` rows. A curve of the wrong frequency still
        does well in a short window, so this score leads past the local optima of the whole.
        """
        windows, delays = self._windows(min_window), self.best_delays(curves, min_window)[0]
        residuals = self.residuals(curves, delays)
        by_window = [
            self.log_likelihoods([it[:, :n] for it, n in zip(residuals, counts, strict=True)])
            for counts in windows
        ]
        nested = np.mean(np.array(by_window) / windows[:, None], axis=(0, 2))
        return {"delay": delays, "log_likelihoods": by_window[0], "nested": nested}

    def posterior_scores(self, curves: Floats, uniforms: Floats, correlation: float) -> Columns:
        """Each curve's `log_likelihoods` at a `delay` that is importance-sampled near its best.

        The proposal is a truncated logistic distribution, whose density is `log_proposal`.
        """
        delays, errors = self.best_delays(curves)
        log_proposal = np.zeros(len(delays))
        if not self.is_delay_fixed:
            widths = np.minimum(0.7 * errors * math.sqrt(correlation), np.ptp(self.delay))
            low, high = (0.5 + np.tanh((end - delays) / widths / 2) / 2 for end in self.delay)
            cdf = (low + uniforms * (high - low)).clip(1e-12, 1 - 1e-12)
            delays = (delays + widths * np.log(cdf / (1 - cdf))).clip(*self.delay)
            log_proposal = np.log(cdf * (1 - cdf) / (widths * (high - low)))
        log_likelihoods = self.log_likelihoods(self.residuals(curves, delays))
        return {"delay": delays, "log_likelihoods": log_likelihoods, "log_proposal": log_proposal}

    def best_delays(self, curves: Floats, min_window: int | None = None) -> tuple[Floats, Floats]:
        """Each curve's best delay and its standard error, by a scan and then Gauss-Newton."""
        if self.is_delay_fixed:
            return np.full(curves.shape[1], self.delay[0]), np.zeros(curves.shape[1])
        curves, row_weights = self._finite(curves), self._row_weights(min_window)
        delays, stride = self._scan_delays(curves, row_weights)
        for _ in range(NEWTON_STEPS):
            gradient = np.zeros(len(delays))
            hessian = np.full(len(delays), np.ptp(self.delay) ** -2)  # not 0 for a flat curve
            compared = self._residuals_and_slopes(curves, delays)
            scales = self.scales([residuals for residuals, _ in compared])
            for (residuals, slopes), rows, scale in zip(compared, row_weights, scales, strict=True):
                weighted = self.noise.weights(residuals, scale) * slopes
                gradient += (weighted * residuals) @ rows
                hessian += (weighted * slopes) @ rows
            delays = (delays + np.clip(gradient / hessian, -stride, stride)).clip(*self.delay)
        return delays, hessian**-0.5

    def _scan_delays(self, curves: Floats, row_weights: list[Floats]) -> tuple[Floats, float]:
        """Each curve's least-squares delay on an even grid, and the spacing of that grid."""
        interval = self.times[1] - self.times[0]
        last = int(np.ptp(self.delay) / interval)
        lags = np.unique(np.linspace(0, last, min(last + 1, MAX_LAGS)).round().astype(np.intp))
        shifted = np.arange(len(self.times))[:, None] - lags
        errors = np.zeros((curves.shape[1], len(lags)))
        for index, (curve, rows) in enumerate(zip(curves, row_weights, strict=True)):
            middle, spread = np.median(self.measured[index]), self.spreads[index]
            places = np.rint(self.elapsed[~np.isnan(self.values[index])] / interval).astype(np.intp)
            # Wild values on either side would decide a sum of squares.
            values = ((self.measured[index] - middle) / spread).clip(-5, 5)
            curve = ((curve - middle) / spread).clip(-5, 5)
            # Of (curve - value)², these two terms depend on the lag. Each is a matrix product.
            for factor, weights in ((curve**2, rows), (curve, -2 * rows * values)):
                on_grid = np.bincount(places, weights, len(shifted))
                errors += factor @ (on_grid[shifted] * (shifted >= 0))
        stride = interval * max(1, last / MAX_LAGS)
        return self.delay[0] + lags[errors.argmin(axis=1)] * interval, stride

    def _residuals_and_slopes(self, curves: Floats, delays: Floats) -> list[tuple[Floats, Floats]]:
        """For each column, the residuals and the curves' slopes there, by linear interpolation."""
        found, interval = [], self.times[1] - self.times[0]
        for curve, values, measured in zip(curves, self.values, self.measured, strict=True):
            if self.is_delay_fixed:
                found.append((measured - curve[:, ~np.isnan(values)], np.zeros(1)))
                continue
            places = (delays[:, None] - self.times[0] + self.elapsed[~np.isnan(values)]) / interval
            before = places.astype(np.intp).clip(0, len(self.times) - 2)
            first, second = (np.take_along_axis(curve, it, axis=1) for it in (before, before + 1))
            rise = second.astype(float) - first
            found.append((measured - first - rise * (places - before), rise / interval))
        return found

    def _finite(self, curves: Floats) -> Floats:
        """The curves with each NaN or infinity replaced by a value far from the data."""
        if np.isfinite(curves.sum(dtype=float)):
            return curves
        far = np.array([each.max() for each in self.measured]) + NAN_PENALTY * self.spreads
        return np.where(np.isfinite(curves), curves, far[:, None, None])

    def _windows(self, min_window: int | None) -> NDArray[np.intp]:
        """The rows in each nested window, as (window, column). The first window is the whole."""
        counts = self.counts >> np.arange(MAX_WINDOWS if min_window else 1)[:, None]
        long_enough = np.sum(counts.max(axis=1) >= (min_window or 0))
        return counts[: max(1, long_enough)].clip(self.counts.clip(max=3))

    def _row_weights(self, min_window: int | None) -> list[Floats]:
        """For each column, weights of its rows under which every window counts equally."""
        return [
            np.sum([(np.arange(counts[0]) < it) * counts[0] / it for it in counts], axis=0)
            for counts in self._windows(min_window).T
        ]

    def _group_means(self, by_column: Floats) -> Floats:
        return np.array([by_column[np.equal(self._groups, it)].mean() for it in self._groups])


@dataclass(frozen=True)
class Residual:
    """A summary of one column's residuals. Sizes are root mean squares, without the outliers."""

    rows: int
    outliers: int
    rms: float
    systematic: float  # the part that neighbouring rows share; 0 if that may be chance
    spread: float  # the standard deviation of the data

    @classmethod
    def of(cls, residuals: Floats, measured: Floats, rows: int) -> "Residual":
        """Summarize residuals whose outliers were dropped. `rows` is the count before that."""
        rms, spread = float(np.sqrt(np.mean(residuals**2))), float(measured.std())
        return cls(rows, rows - len(residuals), rms, _systematic(residuals), spread)


def judge(columns: Sequence[Column], residuals: Sequence[Residual]) -> Verdict:
    """Whether the model matches. An error is relative to the widest column of the same unit."""
    pairs = list(zip(columns, residuals, strict=True))
    spreads = {
        column.unit: max(it.spread for other, it in pairs if other.unit == column.unit)
        for column in columns
    }
    error = max(it.systematic / (spreads[column.unit] or math.inf) for column, it in pairs)
    if error > MAX_SYSTEMATIC:
        return "mismatch"
    if all(
        it.rms > (MAX_UNEXPLAINED if it.rows > FEW_ROWS else MAX_SYSTEMATIC) * it.spread
        for it in residuals
    ):
        return "unclear"
    return "approximate" if error > 2 * NOISE_FLOOR else "matches"


def outliers(residuals: Floats) -> NDArray[np.bool_]:
    """A mask of the rows that jump far off and straight back, as no real motion does."""
    scale = ROBUST.scale(residuals, 1e-6 * abs(residuals).max() or 1.0)
    far = abs(residuals) > OUTLYING * scale
    jumps = np.concatenate([[True], abs(np.diff(residuals)) > scale, [True]])
    for first, stop in np.flatnonzero(np.diff(far, prepend=False, append=False)).reshape(-1, 2):
        brief = stop - first <= max(3, MAX_GLITCH * len(far))
        far[first:stop] = brief and jumps[first] and jumps[stop]
    few = far.sum() <= max(1, MAX_OUTLIERS * len(far)) and len(far) > MIN_ROWS
    return far & few


def is_white(residuals: Floats) -> bool:
    """Whether the residuals, outliers apart, look like uncorrelated noise."""
    return not _systematic(residuals[~outliers(residuals)])


def _systematic(residuals: Floats) -> float:
    """The rms of the correlated part, by von Neumann's ratio, which works on a dozen rows."""
    squares, steps = residuals @ residuals, np.diff(residuals)
    shared, limit = squares - steps @ steps / 2, min(SIGNIFICANT / len(residuals) ** 0.5, 0.6)
    return math.sqrt(shared / len(residuals)) if shared > limit * squares else 0.0


def _robust_std(values: Floats) -> float:
    """The standard deviation, with a few wild values clipped."""
    low, high = np.quantile(values, [0.05, 0.95])
    return float(values.clip(2 * low - high, 2 * high - low).std() or values.std())
