"""What a fit is asked: each axis is an unknown, and its ends are its bounds."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from sweep.errors import InputError
from sweep.fields import number, require_one_unit
from sweep.models.backend import Floats
from sweep.models.spec import Column, Value
from sweep.plan import Sweep
from sweep.view.text import listing

MAX_UNKNOWNS = 12
DIGITS = 7  # of a value that is tried, so that it can be typed again
DELAY = Column("delay", "s", "the time from the launch to the first row that was fitted")
USUAL_DELAY = 0.5  # seconds, at the most


@dataclass(frozen=True)
class Unknowns:
    """They are sought in the unit cube, on a log scale where their bounds are positive.

    On that scale, a product or a ratio that the data fix is a straight ridge.
    """

    names: list[str]
    low: Floats
    high: Floats
    fixed: dict[str, Value]

    @classmethod
    def of(cls, sweep: Sweep) -> "Unknowns":
        points = sweep.points
        names = points.varying
        if not names:
            raise InputError("There is no unknown to fit. Give each its bounds, as NAME=LOW,HIGH.")
        for name in names:
            if isinstance(points.values(name)[0], str) or name.endswith(".seed"):
                raise InputError(
                    f"{name} can't be fitted, as it is not a quantity. Give it one value."
                )
            if len(points.values(name)) < 2:
                raise InputError(f"{name} is set in only some cases. Give it one value, or two.")
        if len(names) > MAX_UNKNOWNS:
            raise InputError(
                f"{listing(names)} are {len(names)} unknowns, and the limit is {MAX_UNKNOWNS}. "
                "Give one value to those that you know."
            )
        fixed = {it: points.values(it) for it in points.names if it not in names}
        low, high = np.array(
            [[end(points.values(it)) for it in names] for end in (min, max)], float
        )
        return cls(names, low, high, {name: it[0] for name, it in fixed.items() if it})

    def values(self, cube: Floats) -> Floats:
        evenly = self.low + cube * (self.high - self.low)
        return np.where(self.low > 0, self.low * np.exp(cube * self._log_ratios), evenly)

    def log_prior(self, cube: Floats) -> Floats:
        """The prior is uniform in the values."""
        return cube @ self._log_ratios

    def cube(self, values: Floats) -> Floats:
        with np.errstate(all="ignore"):
            by_ratio = np.log(values / self.low) / self._log_ratios
        return np.where(self.low > 0, by_ratio, (values - self.low) / (self.high - self.low))

    def rows(self, cube: Floats) -> pd.DataFrame:
        rounded = np.strings.mod(f"%.{self._digits}g", self.values(cube)).astype(float)
        rows = pd.DataFrame(rounded.clip(self.low, self.high), columns=self.names)
        return rows.assign(**self.fixed)

    @property
    def _digits(self) -> int:
        narrowest = np.max(np.maximum(abs(self.low), abs(self.high)) / (self.high - self.low))
        return DIGITS + max(0, int(math.log10(narrowest)) - 1)

    @property
    def _log_ratios(self) -> Floats:
        positive = self.low > 0
        return np.log(np.where(positive, self.high, 1) / np.where(positive, self.low, 1))


def read_delay(given: Any, sweep: Sweep, skipped: float) -> tuple[float, float]:
    """Its bounds, which are equal if it is fixed. The launch may lie in what --from `skipped`."""
    if given is None:
        return (skipped, skipped) if sweep.model.spec.scale_free else (0.0, USUAL_DELAY + skipped)
    parts = given.split(",") if isinstance(given, str) else given
    ends = list(parts) if isinstance(parts, Sequence) or np.ndim(parts) else [parts]
    cure = "Give the seconds from the launch to the first row, as 0.2, or their bounds, as 0,0.5."
    try:
        require_one_unit(ends, "s")
        times = [number(each, "s") for each in ends]
    except ValueError as error:
        raise InputError(f"--delay: {error}. {cure}") from None
    if not 1 <= len(times) <= 2 or times != sorted(times):
        raise InputError(f"--delay takes one value, or two that rise. {cure}")
    if times[0] < 0:
        raise InputError("--delay can't be negative. Cut what came before the launch with --from.")
    return times[0], times[-1]
