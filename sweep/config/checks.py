"""What can be learnt before any run starts: designs that can't be built, and steps that won't do.

A grid may hold millions of points, so these checks look at its corners, where each axis takes its
least or its greatest value.
"""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from sweep.config import limits
from sweep.config.cases import crossed
from sweep.config.designs import Designs
from sweep.config.entry import Entry
from sweep.errors import InputError
from sweep.fields import shown, suggestion
from sweep.models.spec import Value
from sweep.plan import Points, Sweep

MAX_CORNERS = 1024
MAX_SUBJECTS = 64  # up to this many, every one is built and not only those at the corners


def corners(points: Points) -> pd.DataFrame:
    extreme_rows = sorted(
        {column.index(value) for column in points.cases.values() for value in _extremes(column)}
    )
    outline = Points(
        {name: _extremes(values) for name, values in points.grid.items()},
        {name: tuple(column[row] for row in extreme_rows) for name, column in points.cases.items()},
    )
    if outline.count <= MAX_CORNERS:
        return outline.rows()
    picks = np.random.default_rng(0).integers(outline.count, size=MAX_CORNERS)
    return outline.rows(np.array([0, *picks, outline.count - 1]))


def _extremes(values: tuple[Value | None, ...]) -> tuple[Value, ...]:
    given = [value for value in values if value is not None]
    return tuple(dict.fromkeys(given if isinstance(given[0], str) else (min(given), max(given))))


def check_subjects(
    sweep: Sweep, corner_rows: pd.DataFrame, designs: Designs, origins: Mapping[str, Entry]
) -> None:
    model, points = sweep.model, sweep.points
    keys = sweep.subject_keys(points.names)
    subjects = Points(
        {key: points.grid[key] for key in keys if key in points.grid},
        crossed({key: points.cases[key] for key in keys if key in points.cases}, {}),
    )
    rows = subjects.rows() if subjects.count <= MAX_SUBJECTS else corner_rows
    for name, changes in sweep.variants(rows):
        written = designs.entries[name]
        try:
            model.check(sweep.designs[name].build(changes))
        except InputError as error:
            if not changes:
                raise written.located(error) from error
            typed = {f"{keys[0]}.{key}": value for key, value in changes.items()}
            numbers = [f"{keys[0]}.{key}" for key in sweep.designs[name].numbers()]
            for key in (key for key in typed if key not in numbers):
                cure = suggestion(key, numbers)
                raise origins[key].error(f"{name} has no parameter {shown(key)}; {cure}") from error
            values = " ".join(f"{key}={value:.12g}" for key, value in typed.items())
            origin = origins[next(iter(typed))]
            raise origin.error(f"with {values} in {written.place}: {error}") from error


def possible_rows(
    sweep: Sweep, corner_rows: pd.DataFrame, designs: Designs, origins: Mapping[str, Entry]
) -> pd.DataFrame:
    """The corners whose subject can be built or, if none can, such points between them."""
    possible = sweep.possible(corner_rows)
    if possible.any():
        return corner_rows[possible]
    rng = np.random.default_rng(0)
    rows = corner_rows.iloc[rng.integers(len(corner_rows), size=MAX_CORNERS)]
    for key in sweep.subject_keys(sweep.points.varying)[1:]:
        rows = rows.assign(**{key: rng.uniform(rows[key].min(), rows[key].max(), len(rows))})
    for first in range(0, len(rows), MAX_SUBJECTS):
        some = rows.iloc[first : first + MAX_SUBJECTS]
        if (possible := sweep.possible(some)).any():
            return some[possible]
    check_subjects(sweep, corner_rows, designs, origins)  # for its account of the first fault
    return corner_rows


def check_launch(sweep: Sweep, corner_rows: pd.DataFrame, config: Entry) -> list[str]:
    try:
        runs = sweep.runs(corner_rows)
        return sweep.model.check_launch(runs, sweep.settings.dt, sweep.settings.precision)
    except InputError as error:
        raise config.error(str(error)) from error


def check_steps(sweep: Sweep, corner_rows: pd.DataFrame, blamed: Entry) -> list[str]:
    """Refuse runs of too many steps, and warn of a fixed `dt` that is too coarse."""
    with np.errstate(all="ignore"):
        needed = float(sweep.model.auto_dt(sweep.runs(corner_rows)).min())
    if not needed > 0:  # the model takes no steps
        return []
    duration, dt = sweep.settings.duration, sweep.settings.dt or needed
    if duration / dt > limits.STEPS:
        raise blamed.error(
            f"{duration:g} s in steps of {dt:g} s is more than {limits.STEPS:,} steps a run, "
            "which is the limit. Shorten duration, slow the launch, or set a larger dt."
        )
    if dt <= needed:
        return []
    return [
        f"{blamed.place}: the most demanding runs call for steps of {needed:g} s, not {dt:g} s, "
        "so their results may be wrong. Use dt=auto."
    ]
