"""The likelihood of a measurement given simulated curves, and the verdict on the residuals.

The search takes the noise for Student-t, so that outliers have no say. The posterior drops those,
and takes the rest for normal, with the covariance in `Noise`. Residuals run along the last axis of
an array, with one column's rows after another's.
"""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, Self

import numpy as np
from numpy.typing import NDArray

from sweep.models.backend import Floats
from sweep.models.spec import Column

NOISE_FLOOR = 1e-3  # the least noise, over a column's spread, as no simulation is more exact
EM_STEPS = 5  # iterations of expectation-maximization for the scale of the noise
NAN_PENALTY = 30  # where a curve has no value, it counts as this many spreads above the data
GRID_TIMES = (512, 4096)  # the fewest and the most samples of a curve, before `refinement`
MAX_LAGS = 256  # trial delays in the scan for the best delay
NEWTON_STEPS = 3  # Gauss-Newton steps on the delay, after the scan
LEAST_ERROR = 0.5  # of a column's median stated error: no row is trusted more
ERROR_MARGIN = 4.0  # multiplies the samples of the simulation's error, as they only estimate it
RICHARDSON = 4 / 3  # the whole error of a second-order step, over what halving the step removes
NOISE_STEPS = 5  # the noise is estimated from what the last estimate left of the residuals
BIAS_TERMS = 4  # cosines over the range of a column's values
SLOW = 0.3  # residuals whose neighbours correlate by more are no fast oscillation
LAGS, CHANCE_PORTMANTEAU = 10, 27.0  # white noise exceeds this χ² once in 400 series
BAND = 8  # neighbouring frequencies of a periodogram
CHANCE_PEAK = 3.2  # times the mean power. White noise has such a band once in 100 to 1000 series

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
        """That of each residual."""
        tails = np.log1p((residuals**2 + floor**2) / (self.dof * scale**2))
        return -np.log(scale) - (self.dof + 1) / 2 * tails

    def weights(self, residuals: Floats, scale: Floats) -> Floats:
        """The weights of iteratively reweighted least squares."""
        return (self.dof + 1) / (self.dof * scale**2 + residuals**2)


ROBUST = StudentT(5)  # an outlier has almost no influence


def sample_times(
    elapsed: Sequence[Floats], delays: Sequence[tuple[float, float]], dt: float, refinement: int = 1
) -> Floats:
    """The times of all rows or, if the delay is free, an even grid to interpolate in."""
    pairs = list(zip(elapsed, delays, strict=True))
    if all(low == high for low, high in delays):
        return np.unique(np.concatenate([low + each for each, (low, _) in pairs]))
    low, high = min(delays)[0], max(high + each[-1] for each, (_, high) in pairs)
    interval = min(np.median(np.diff(np.unique(each))) for each in elapsed)
    count = refinement * np.clip(2 * (high - low) / interval, *GRID_TIMES)
    count = min(count, (high - low) / dt) if dt else count
    return np.linspace(low, high, max(math.ceil(count), 16) + 1)


@dataclass(frozen=True)
class Misfit:
    """Compares simulated curves, as arrays of (column, run, time) at `times`, with one measurement.

    The delay only shifts a curve, so it costs no run.
    """

    names: list[str]  # of the measured columns
    elapsed: Floats  # the time of each row since the first
    values: Floats  # (column, row), with NaN for an empty cell
    delay: tuple[float, float]  # its bounds
    times: Floats
    errors: Floats | None = None  # like `values`: the stated error of each, or NaN
    clipped: Floats | None = None  # like `values`: 1 where the truth may be greater, -1 less

    @property
    def is_delay_fixed(self) -> bool:
        return self.delay[0] == self.delay[1]

    @cached_property
    def _cells(self) -> tuple[NDArray[np.intp], ...]:
        """The column and the row of each residual."""
        return np.nonzero(~np.isnan(self.values))

    @cached_property
    def measured(self) -> Floats:
        return self.values[self._cells]

    @cached_property
    def columns(self) -> list[NDArray[np.intp]]:
        """Which residuals belong to each column."""
        return [np.flatnonzero(self._cells[0] == n) for n in range(len(self.names))]

    @cached_property
    def groups(self) -> list[NDArray[np.intp]]:
        """Which residuals share a scale of noise. Components such as vx, vy and vz do."""
        stems = np.array([re.sub(r"^([a-z]?)[wxyz](?=_|$)", r"\1*", it) for it in self.names])
        return [np.flatnonzero(stems[self._cells[0]] == stem) for stem in np.unique(stems)]

    @cached_property
    def spreads(self) -> Floats:
        return np.array([_robust_std(self.measured[each]) for each in self.columns])

    @cached_property
    def progress(self) -> Floats:
        """For each residual, the share of its column's rows that come before it."""
        return np.concatenate([np.arange(len(each)) / len(each) for each in self.columns])

    @cached_property
    def stated_errors(self) -> Floats:
        """The stated error of each residual's row, or NaN."""
        return self.measured * np.nan if self.errors is None else self.errors[self._cells]

    @cached_property
    def sizes(self) -> Floats:
        """What each residual is measured in: its group's spread, times its relative error."""
        sizes = self.spreads[self._cells[0]]
        for group in self.groups:
            sizes[group] = sizes[group].mean()
        for column in self.columns:
            if not np.isnan(stated := self.stated_errors[column]).all():
                relative = np.nan_to_num(stated / np.nanmedian(stated), nan=1)
                sizes[column] *= relative.clip(min=LEAST_ERROR)
        return sizes

    def residuals(self, curves: Floats, delays: Floats) -> Floats:
        """Measured minus simulated, as (run, residual). A clipped row that is passed has none."""
        residuals = self.measured - self._interpolated(self._finite(curves), delays)
        if self.clipped is None:
            return residuals
        return np.where(residuals * self.clipped[self._cells] < 0, 0, residuals)

    @cached_property
    def exact(self) -> NDArray[np.bool_]:
        """Which residuals are of values, and not of bounds. Only those show the noise."""
        if self.clipped is None:
            return np.ones(len(self.measured), bool)
        return np.asarray(self.clipped[self._cells] == 0)

    def scales(self, relative: Floats, used: NDArray[np.bool_] | bool = True) -> Floats:
        """For residuals over their `sizes`, the robust scale of each, from those that are used."""
        found, used = np.empty_like(relative), used & self.exact
        for group in self.groups:
            some = group[used[group]] if used[group].any() else group
            found[..., group] = ROBUST.scale(relative[..., some], NOISE_FLOOR)
        return found

    def scores(self, relative: Floats, used: NDArray[np.bool_] | bool = True) -> Floats:
        """The robust log-likelihood of the residuals that are used."""
        each = ROBUST.log_likelihood(relative, self.scales(relative, used), NOISE_FLOOR)
        return np.asarray(each @ np.broadcast_to(used, len(self.measured)))

    def without_outliers(self, residuals: Floats) -> "Misfit":
        """A copy that lacks the outliers of one run."""
        values, relative = self.values.copy(), residuals / self.sizes
        for column in (each[self.exact[each]] for each in self.columns):
            wild = column[outliers(relative[column])]
            values[self._cells[0][wild], self._cells[1][wild]] = np.nan
        return replace(self, values=values)

    def best_delays(self, curves: Floats) -> Floats:
        """Each curve's least-squares delay, by a scan and then Gauss-Newton."""
        if self.is_delay_fixed:
            return np.full(curves.shape[1], self.delay[0])
        delays, stride = self._scan_delays(curves := self._finite(curves))
        for _ in range(NEWTON_STEPS):
            now, later = (
                self.residuals(curves, delays + it) / self.sizes for it in (0, stride / 8)
            )
            slopes = (now - later) / (stride / 8)
            weighted = ROBUST.weights(now, self.scales(now)) * slopes
            hessian = (weighted * slopes).sum(axis=1) + np.ptp(self.delay) ** -2  # never 0
            change = (weighted * now).sum(axis=1) / hessian
            delays = (delays + change.clip(-stride, stride)).clip(*self.delay)
        return delays

    def _scan_delays(self, curves: Floats) -> tuple[Floats, float]:
        """Each curve's least-squares delay on an even grid, and the spacing of that grid."""
        interval = self.times[1] - self.times[0]
        first, last = (int((end - self.times[0]) / interval) for end in self.delay)
        lags = np.unique(np.linspace(first, last, MAX_LAGS).round().astype(np.intp))
        shifted = np.arange(len(self.times))[:, None] - lags
        errors = np.zeros((curves.shape[1], len(lags)))
        for curve, column, spread in zip(curves, self.columns, self.spreads, strict=True):
            middle = np.median(self.measured[column])
            places = np.rint(self.elapsed[self._cells[1][column]] / interval).astype(np.intp)
            # Wild values on either side would decide a sum of squares.
            values = ((self.measured[column] - middle) / spread).clip(-5, 5)
            curve = ((curve - middle) / spread).clip(-5, 5)
            # Of (curve - value)², these two terms depend on the lag. Each is a matrix product.
            for factor, weights in ((curve**2, None), (curve, -2 * values)):
                on_grid = np.bincount(places, weights, len(shifted))
                errors += factor @ (on_grid[shifted] * (shifted >= 0))
        delays = self.times[0] + lags[errors.argmin(axis=1)] * interval
        return delays.clip(*self.delay), interval * max(1, (last - first) / MAX_LAGS)

    def _interpolated(self, curves: Floats, delays: Floats) -> Floats:
        """The curves at the measured cells, by Lagrange's cubic through the four nearest times."""
        column, row = self._cells
        if self.is_delay_fixed:
            return curves[
                column, :, np.searchsorted(self.times, self.delay[0] + self.elapsed[row])
            ].T
        _, runs, count = curves.shape
        interval = self.times[1] - self.times[0]
        places = np.add.outer((delays - self.times[0]) / interval, self.elapsed[row] / interval)
        first = (places.astype(np.intp) - 1).clip(0, count - 4)
        x = (places - first).astype(curves.dtype)
        first += np.add.outer(np.arange(runs) * count, column * runs * count)
        flat = curves.ravel()
        a, b, c, d = (flat[n:].take(first) for n in range(4))
        bend = (a - b) + (c - b)
        return a + x * (b - a + (x - 1) * (bend / 2 + (x - 2) * ((b - c) + (d - c) - bend) / 6))

    def _finite(self, curves: Floats) -> Floats:
        """The curves with each NaN or infinity replaced by a value far from the data."""
        if np.isfinite(curves.sum(dtype=float)):
            return curves
        far = np.nanmax(self.values, axis=1) + NAN_PENALTY * self.spreads
        return np.where(np.isfinite(curves), curves, far[:, None, None])


@dataclass(frozen=True)
class Noise:
    """The covariance of a measurement's residuals: a diagonal, and a part of low rank.

    The diagonal is the noise, widened by its autocorrelation time. The rest is what no run can be
    expected to match: the error of the simulation itself, which is large where the motion is
    chaotic, and a tracker's bias. That is the Bayesian approximation error approach.
    """

    sizes: Floats  # the standard deviation of each residual's noise
    times: Floats  # the autocorrelation time at each residual, in rows
    offsets: Floats  # the systematic part of the simulation's error
    weights: Floats  # near 0 where that error is far greater than the noise, and else near 1
    axes: Floats  # (residual, axis): the principal axes of the part of low rank
    shrinkage: Floats  # the share of a residual along each axis that is put down to that part
    count: float  # of effective rows

    @classmethod
    def plain(cls, misfit: Misfit) -> "Noise":
        ones = np.ones(count := len(misfit.sizes))
        return cls(misfit.sizes, ones, 0 * ones, ones, np.empty((count, 0)), np.empty(0), count)

    @classmethod
    def of(cls, misfit: Misfit, residuals: Floats, errors: Floats, unknowns: int) -> "Noise":
        """From the residuals of the best run, and samples of the simulation's error."""
        factors = np.vstack([ERROR_MARGIN * errors / math.sqrt(len(errors)), *_biases(misfit)])
        # The samples span only some of the ways in which a chaotic run can go astray.
        scatter, typical = errors.var(axis=0), np.median(errors, axis=0)
        noise, exact = cls.plain(misfit), misfit.exact
        for _ in range(NOISE_STEPS):
            left, (sizes, times) = (
                noise.discounted(residuals) / misfit.sizes,
                np.ones((2, len(exact))),
            )
            for group in misfit.groups:
                own = [it[exact[it]] for it in misfit.columns if it[0] in group]
                used = np.concatenate(own)
                variance = np.sum(left[used] ** 2) / np.sum(noise.weights[used] ** 2)
                sizes[group] = math.sqrt(variance + NOISE_FLOOR**2)
                times[group] = np.mean([correlation_time(left[each]) for each in own])
            sizes *= misfit.sizes
            weights = sizes / np.sqrt(sizes**2 + scatter)
            # Enough effective rows have to remain.
            rows = exact * weights**2
            times = np.maximum(1, times * min(1, (rows / times).sum() / (unknowns + 3)))
            scaled = factors * weights / (sizes * times**0.5)
            _, singular, axes = np.linalg.svd(scaled, full_matrices=False)
            shrinkage = 1 - (1 + singular[singular > 0.1] ** 2) ** -0.5
            count = max((rows / times).sum() - shrinkage.sum(), unknowns + 3)
            offsets = RICHARDSON * typical * weights**2
            noise = cls(sizes, times, offsets, weights, axes[: len(shrinkage)].T, shrinkage, count)
        return noise

    def whitened(self, changes: Floats) -> Floats:
        scaled = changes * (self.weights / (self.sizes * self.times**0.5))
        rows = scaled.reshape(-1, scaled.shape[-1])
        return scaled - ((rows @ self.axes * self.shrinkage) @ self.axes.T).reshape(scaled.shape)

    def discounted(self, residuals: Floats) -> Floats:
        """The residuals, less what the simulation's error and a bias account for."""
        return self.whitened(residuals - self.offsets) * (self.sizes * self.times**0.5)

    def squares(self, residuals: Floats, misfit: Misfit) -> Floats:
        """The sum of squares of the whitened residuals, with a floor."""
        floor = ((NOISE_FLOOR * misfit.sizes / self.sizes) ** 2 / self.times).sum()
        return np.asarray((self.whitened(residuals - self.offsets) ** 2).sum(axis=-1) + floor)

    def log_likelihood(self, residuals: Floats, misfit: Misfit) -> Floats:
        """With the overall scale of the noise integrated out, under Jeffreys's prior."""
        return -self.count / 2 * np.log(self.squares(residuals, misfit))


def _biases(misfit: Misfit) -> Iterator[Floats]:
    """For each column with stated errors, a bias of their size that is smooth in the value."""
    for column in misfit.columns:
        if not np.isnan(stated := misfit.stated_errors[column]).all():
            values, terms = misfit.measured[column], np.zeros((BIAS_TERMS, len(misfit.measured)))
            angles = np.pi * (values - values.min()) / (np.ptp(values) or 1)
            terms[:, column] = np.cos(np.outer(np.arange(BIAS_TERMS), angles))
            yield terms * np.nanmedian(stated) * math.sqrt(2 / BIAS_TERMS)


def correlation_time(residuals: Floats) -> float:
    """The integrated autocorrelation time in rows, or more if the residuals oscillate.

    The first is by Geyer's initial positive sequence. It misses a wobble that the run lacks.
    """
    products = np.correlate(residuals, residuals, "full")[len(residuals) - 1 :]
    if not products[0] > 0:
        return 1.0
    pairs = np.add.reduceat(products, np.arange(0, len(products), 2))
    initial = np.minimum.accumulate(pairs).clip(0)
    return float(max(1, 2 * initial.sum() / products[0] - 1, _oscillation(residuals)))


def _oscillation(residuals: Floats) -> float:
    """How many rows count as one in a fast oscillation, or 0 if there may be none.

    A steady one is a narrow peak of the periodogram. One that drifts fails the Box-Pierce test.
    """
    count, squares = len(residuals), residuals @ residuals
    if count < 4 * BAND or not squares:
        return 0.0
    lagged = np.array([residuals[n:] @ residuals[:-n] for n in range(1, LAGS + 1)]) / squares
    if lagged[0] > SLOW:
        return 0.0  # the autocorrelation time measures that
    power = abs(np.fft.rfft(residuals)[1:]) ** 2
    peak = np.convolve(power, np.ones(BAND) / BAND, "valid").max() / (power.mean() or 1)
    drifting = (1 + 2 * abs(lagged).sum()) * (count * lagged @ lagged > CHANCE_PORTMANTEAU)
    return float(max(peak * (peak > CHANCE_PEAK), drifting))


@dataclass(frozen=True)
class Residual:
    """A summary of one column's residuals. Sizes are root mean squares, without the outliers."""

    rows: int
    outliers: int
    rms: float
    systematic: float  # the part that neighbouring rows share; 0 if that may be chance
    spread: float  # the standard deviation of the data
    excused: float = 0  # the part that is put down to the simulation's error, or to a bias

    @classmethod
    def of(cls, misfit: Misfit, noise: Noise, residuals: Floats, column: int, rows: int) -> Self:
        """Summarize one column of a run's residuals. `rows` is its count with the outliers."""
        own = misfit.columns[column]
        left, stated = noise.discounted(residuals)[own], np.nan_to_num(misfit.stated_errors[own])
        rms, systematic = float(np.sqrt(np.mean(residuals[own] ** 2))), _systematic(left)
        # A tracker's errors are correlated, so the model isn't blamed for their stated size.
        tracking = min(systematic, float(np.median(stated)))
        excused = math.sqrt(max(0, rms**2 - np.mean(left**2)) + tracking**2)
        systematic = math.sqrt(systematic**2 - tracking**2)
        return cls(
            rows, rows - len(own), rms, systematic, float(misfit.measured[own].std()), excused
        )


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
    """The rms of the correlated part, by von Neumann's ratio, or else of an oscillation."""
    squares, steps = residuals @ residuals, np.diff(residuals)
    shared, limit = squares - steps @ steps / 2, min(SIGNIFICANT / len(residuals) ** 0.5, 0.6)
    if shared > limit * squares:
        return math.sqrt(shared / len(residuals))
    return math.sqrt(
        squares / len(residuals) * min(1, 2 * BAND * _oscillation(residuals) / len(residuals))
    )


def _robust_std(values: Floats) -> float:
    """The standard deviation, with a few wild values clipped."""
    low, high = np.quantile(values, [0.05, 0.95])
    return float(values.clip(2 * low - high, 2 * high - low).std() or values.std())
