"""The errors of a measurement: Student-t, of an unknown scale, and correlated.

Residuals that are correlated count as fewer independent ones, by their integrated
autocorrelation time, and the log-likelihood is divided by it.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sweep.models.backend import Floats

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
