"""Whether the model matches the data, going by the residuals of the best run."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from sweep.models.backend import Floats
from sweep.models.spec import Column
from sweep.studies.fit import noise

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
    scale = noise.ROBUST.scale(residuals, 1e-6 * abs(residuals).max() or 1.0)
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
    return "approximate" if max(errors) > 2 * noise.LEAST_SCALE else "matches"
