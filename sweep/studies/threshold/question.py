"""What a threshold search is asked: which event, along what range, and for which combinations."""

import numpy as np
import pandas as pd

from sweep.errors import InputError
from sweep.fields import shown, suggestion
from sweep.plan import Points, Sweep
from sweep.studies.threshold.grid import SearchGrid
from sweep.studies.threshold.scrutiny import scrutiny_of
from sweep.view.observer import Observer
from sweep.view.text import listing, value

TOLERANCES = (1e-5, 0.1)
AROUND = 4  # the usual parameter, if it has one value, is searched within this factor of it
MAX_COMBINATIONS = 200_000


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


def choose_grid(sweep: Sweep, along: str, tolerance: float, observer: Observer) -> SearchGrid:
    if not TOLERANCES[0] <= tolerance <= TOLERANCES[1]:
        raise InputError(
            f"The tolerance is a share of the threshold, so 0.001 is 0.1%. Give one from "
            f"{TOLERANCES[0]:.5f} to {TOLERANCES[1]}, not {tolerance:g}."
        )
    _require_numeric(sweep, along)
    points = sweep.points
    axis = [float(each) for each in points.values(along)] if along in points.names else []
    if len(axis) < 2:
        axis = _range_around(sweep, along, axis)
        observer.warn(
            f"{along} has one value, so it is searched from {value(axis[0])} to {value(axis[1])}. "
            f"{along}=FROM,TO sets another range."
        )
    axis = [axis[0], axis[-1]] if along in points.cases else axis
    return SearchGrid.over(axis, tolerance, scrutiny_of(sweep.model.spec))


def _require_numeric(sweep: Sweep, along: str) -> None:
    spec = sweep.model.spec
    known = [each.name for each in spec.parameters if not each.choices]
    known += [f"{spec.subject}.{key}" for each in sweep.designs.values() for key in each.numbers()]
    if along in known:
        return
    if along in sweep.points.names:
        raise InputError(f"{along} is not a number, so there is no threshold along it.")
    raise InputError(
        f"There is no parameter {shown(along)} to search along; "
        f"{suggestion(along, dict.fromkeys(known))}"
    )


def _range_around(sweep: Sweep, along: str, axis: list[float]) -> list[float]:
    spec = sweep.model.spec
    parameter = spec.parameter(along)
    if along != spec.along or parameter is None or not any(axis):
        raise InputError(
            f"{along} needs a range to search. Add its two ends to the command, as "
            f"{along}=FROM,TO, or make it an axis of the config."
        )
    ends = sorted(float(f"{axis[0] * factor:.2g}") for factor in (1 / AROUND, AROUND))
    return [max(ends[0], parameter.low), min(ends[1], parameter.high)]


def other_points(sweep: Sweep, along: str) -> Points:
    points = sweep.points.without([along])
    if points.count > MAX_COMBINATIONS:
        raise InputError(
            f"{points.count:,} combinations of {listing(points.varying)} are too many to search "
            f"at once. Keep to {MAX_COMBINATIONS:,}, or map them with `sweep run`."
        )
    return points


def with_held_steps(sweep: Sweep, rows: pd.DataFrame, along: str, grid: SearchGrid) -> pd.DataFrame:
    """Give each combination the least `dt` that its range needs, so that no edge is the step's."""
    ends = (sweep.runs(rows.assign(**{along: end})) for end in grid.values[[0, -1]])
    return rows.assign(dt=np.min([sweep.steps(runs) for runs in ends], axis=0))
