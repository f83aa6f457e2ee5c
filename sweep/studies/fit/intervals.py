"""What the samples say of each unknown, and of those that the data can't tell apart."""

import numpy as np
import pandas as pd

from sweep.models.backend import Floats

TAILS = (0.025, 0.975)
NARROW = 0.2  # the width of an interval, over its value
NARROW_AT_ZERO = 0.1  # or over the bounds' range, if its value says nothing of its size
INFORMED = 0.5  # of the bounds' range: a wider interval may owe its width to them
TOUCHING = 0.04  # of its width, from a bound. A normal peak this near is one deviation away
ENTANGLED = 0.8  # a correlation of ranks
GAP = 0.4  # of an interval, with no sample in it
LEAST_MODE = 0.05  # of the samples


def intervals(
    samples: pd.DataFrame, best: Floats, bounds: Floats, origins: list[str]
) -> pd.DataFrame:
    """A row for each unknown. `origins` names those whose zero is arbitrary."""
    low, high = bounds
    lower, upper = samples.quantile(list(TAILS)).to_numpy()
    width = upper - lower
    at_low, at_high = lower - low <= TOUCHING * width, high - upper <= TOUCHING * width
    informed = width < INFORMED * (high - low)
    no_size = samples.columns.isin(origins) | (lower * upper < 0)
    narrow = (width <= NARROW * abs(best)) | (no_size & (width <= NARROW_AT_ZERO * (high - low)))
    status = np.select(
        [~informed, at_low | at_high, narrow], ["loose", "at_bound", "determined"], "loose"
    )
    return pd.DataFrame(
        {
            "name": samples.columns,
            "best": best,
            "lower": np.where(at_low, low, np.minimum(lower, best)),
            "upper": np.where(at_high, high, np.maximum(upper, best)),
            "status": status,
            "low_bound": low,
            "high_bound": high,
        }
    )


def entangled(samples: pd.DataFrame, table: pd.DataFrame) -> list[list[str]]:
    """Groups of unknowns that aren't determined, of which one can make up for another."""
    names = list(table["name"][table["status"] != "determined"])
    linked = samples[names].rank().corr().abs() >= ENTANGLED
    groups: list[set[str]] = []
    for name in names:
        own = {name, *linked.index[linked[name]]}
        groups = [it for it in groups if not it & own] + [
            own.union(*(it for it in groups if it & own))
        ]
    return [[name for name in names if name in group] for group in groups if len(group) > 1]


def modes(samples: pd.DataFrame) -> dict[str, list[float]]:
    """For each unknown whose samples fall into two heaps, the median of each."""
    found = {}
    for name, column in samples.items():
        levels = np.linspace(LEAST_MODE, 1 - LEAST_MODE, 46)
        values = column.quantile(levels).to_numpy()
        gap = int(np.diff(values).argmax())
        if values[gap + 1] - values[gap] > GAP * np.ptp(values):
            below = column < values[gap : gap + 2].mean()
            found[str(name)] = [float(column[below].median()), float(column[~below].median())]
    return found
