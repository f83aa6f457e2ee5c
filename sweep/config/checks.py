"""What can be learnt before any run starts: designs that can't be built, and steps that won't do.

A grid may hold millions of points, so these checks look at its corners, where each axis takes its
least or its greatest value.
"""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from sweep.config import limits
from sweep.config.axes import typed_values
from sweep.config.designs import Designs
from sweep.config.entry import Entry
from sweep.config.points import crossed
from sweep.errors import InputError
from sweep.inputs import commas
from sweep.inputs.fields import shown, suggestion
from sweep.models.spec import Parameter, Value
from sweep.plan import Points, Sweep

# Warnings of values that are allowed, but were probably meant otherwise.

IN_THOUSANDS = 100  # a parameter whose default is this large often has four digits
_HUNDREDTHS = {"": "%", "m/s^2": "cm/s^2"}


def magnitude_warnings(sweep: Sweep, origins: Mapping[str, Entry]) -> list[str]:
    """At most one for each parameter that was written."""
    warnings = []
    for name, entry in origins.items():
        parameter, hint = sweep.model.spec.parameter(name), ""
        if parameter is None:  # a number of the design, which judges its size itself
            hint = commas.as_thousands(_listed(entry))
        elif not parameter.choices:
            most = max(map(float, sweep.points.values(name)))
            hint = _of_marks(parameter, entry) or _of_size(parameter, most, sweep.settings.duration)
        warnings += [f"{entry.place}: {name} {hint}"] * bool(hint)
    return warnings


def _listed(entry: Entry) -> list[str]:
    """The values as typed, if they are a list with no range in it."""
    typed = typed_values(entry)
    return typed if isinstance(entry.value, list) and len(entry.value) == len(typed) else []


def _of_marks(parameter: Parameter, entry: Entry) -> str:
    listed, default = _listed(entry), float(parameter.default)
    if default >= IN_THOUSANDS:
        return commas.as_thousands(listed) or commas.point_as_thousands(typed_values(entry))
    return commas.as_decimal_point(listed, default, parameter.likely)


def _of_size(parameter: Parameter, most: float, duration: float) -> str:
    name, unit = parameter.name, parameter.unit
    if unit == "s" and most > duration:
        return (
            f"is {most:g} s, the {parameter.meaning}, but a run is only {duration:g} s. Raise "
            f"duration or, if you meant milliseconds, write {name}={most:g}ms."
        )
    if most <= parameter.likely:
        return ""
    amount, hint = f"{most:g} {unit}".strip(), ""
    if unit in _HUNDREDTHS and most / 100 <= parameter.likely:
        hint = f" If you meant {most:g} {_HUNDREDTHS[unit]}, write {name}={most / 100:g}."
    return f"is {amount}, where more than {parameter.likely:g} is rare.{hint}"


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
