"""Checks before any run starts: impossible designs and launches, and bad time steps.

A grid may hold millions of points, so the checks look at its corners, where each axis takes its
least or its greatest value. `survey` looks at every case too.
"""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from sweep.config import limits
from sweep.config.entry import Entry
from sweep.config.points import PointsReader
from sweep.errors import InputError, shown, suggestion
from sweep.inputs.plausible import Plausible
from sweep.inputs.units import has_unit
from sweep.models.spec import Value
from sweep.plan import Points, Sweep
from sweep.plan.points import ROWS_PER_BATCH

MAX_CORNERS = 1024  # if there are more, a random sample of them is checked
MAX_SURVEYED = 2**18  # cases times corners. Past that, each case gets a sample of the corners
MAX_VARIANTS = 64  # of bodies or arenas: up to this many, all are built and not only the corners
# A bare `dt` of at least so many seconds, and so many automatic steps, is in milliseconds.
LONG_STEP, COARSENING = 0.1, 100


def time_warnings(sweep: Sweep, origins: Mapping[str, Entry]) -> list[str]:
    """A warning for each time that outlasts the run, as it may in a short trial."""
    duration = sweep.settings.duration
    return [
        f"{origins[it.name].place}: {it.name} is {most:g} s, the {it.meaning}, but a run is only "
        f"{duration:g} s. Raise duration."
        for it in sweep.model.spec.parameters
        if it.unit == "s" and it.name in origins
        if (most := max(map(float, sweep.points.values(it.name)))) > duration
    ]


def corners(points: Points) -> pd.DataFrame:
    """The points at which each name has its least or its greatest value.

    The index is each one's row in the sweep's cases.
    """
    rows = {it.index(value) for it in points.cases.values() for value in _extremes(it, True)}
    extreme_rows = np.array(sorted(rows) or [0])
    outline = Points(
        {name: _extremes(values) for name, values in points.grid.items()},
        {name: tuple(it[row] for row in extreme_rows) for name, it in points.cases.items()},
    )
    positions = np.arange(min(outline.count, MAX_CORNERS))
    if outline.count > MAX_CORNERS:
        picks = np.random.default_rng(0).integers(outline.count, size=MAX_CORNERS)
        positions = np.array([0, *picks, outline.count - 1])
    index = extreme_rows[positions // (outline.count // len(extreme_rows))]
    return outline.rows(positions).set_axis(index)


def _extremes(values: tuple[Value | None, ...], near_zero: bool = False) -> tuple[Value, ...]:
    """Each word, and the ends of the numbers. With `near_zero`, also the least above 0."""
    numbers = [value for value in values if isinstance(value, (float, int))]
    words = [it for it in values if isinstance(it, str)] if len(numbers) < len(values) else []
    ends = [min(numbers), max(numbers)] if numbers else []
    if near_zero and ends and ends[0] == 0 < ends[1]:  # 0 often means that something is off
        ends.append(min(filter(None, numbers)))
    return tuple(dict.fromkeys([*words, *ends]))


def _case_place(sweep: Sweep, reader: PointsReader, row: int, name: str | None = None) -> Entry:
    """Where a row of the sweep's cases was written, or its value of `name`."""
    points = sweep.points
    [number] = points.case_numbers(np.array([row * (points.count // points.case_count)]))
    return reader.cases.place(int(number), name)


def check_subjects(sweep: Sweep, corner_rows: pd.DataFrame, reader: PointsReader) -> None:
    """Build the bodies or arenas. If one fails, the error points to where it was set."""
    points = sweep.points
    keys = sweep.subject_keys(points.names)
    subjects = points.without(set(points.names) - set(keys))
    rows = subjects.rows() if subjects.count <= MAX_VARIANTS else corner_rows
    for name, changes in sweep.variants(rows):
        written = reader.designs.entries[name]
        try:
            sweep.model.check(sweep.designs[name].build(changes))
        except InputError as error:
            if not changes:
                raise written.located(error) from error
            typed = {f"{keys[0]}.{key}": value for key, value in changes.items()}
            origins = reader.origins | _places_in_cases(sweep, reader, typed | {keys[0]: name})
            numbers = [f"{keys[0]}.{key}" for key in sweep.designs[name].numbers()]
            for key in (key for key in typed if key not in numbers):
                cure = suggestion(key, numbers)
                raise origins[key].error(f"{name} has no parameter {shown(key)}; {cure}") from error
            values = " ".join(f"{key}={value:.12g}" for key, value in typed.items())
            origin = origins[next(iter(typed))]
            raise origin.error(f"with {values} in {written.place}: {error}") from error


def _places_in_cases(
    sweep: Sweep, reader: PointsReader, variant: Mapping[str, Value]
) -> dict[str, Entry]:
    """Where the first case that has this variant gives each of its numbers."""
    keys = [key for key in sweep.subject_keys(reader.cases.columns) if key in reader.cases.columns]
    if not keys:
        return {}
    rows = list(zip(*(sweep.points.cases[key] for key in keys), strict=True))
    row = rows.index(tuple(map(variant.get, keys)))
    return {key: _case_place(sweep, reader, row, key) for key in keys}


def possible_rows(sweep: Sweep, corner_rows: pd.DataFrame, reader: PointsReader) -> pd.DataFrame:
    """The corners whose body or arena can be built or, failing that, random inner points."""
    possible = sweep.possible(corner_rows)
    if possible.any():
        return corner_rows[possible]
    rng = np.random.default_rng(0)
    rows = corner_rows.iloc[rng.integers(len(corner_rows), size=MAX_CORNERS)]
    for key in sweep.subject_keys(sweep.points.varying)[1:]:
        rows = rows.assign(**{key: rng.uniform(rows[key].min(), rows[key].max(), len(rows))})
    for first in range(0, len(rows), MAX_VARIANTS):
        some = rows.iloc[first : first + MAX_VARIANTS]
        if (possible := sweep.possible(some)).any():
            return some[possible]
    check_subjects(sweep, corner_rows, reader)  # raises, with the first fault
    return corner_rows


class Survey(NamedTuple):
    replaced: dict[str, str]  # the parameters that have no effect in any run, and by what
    demanding: list[pd.DataFrame]  # rows like the corners, with the shortest automatic steps


def survey(sweep: Sweep, reader: PointsReader, config: Entry, as_bounds: bool) -> Survey:
    """Look at every case, and refuse the first that can't be started."""
    model, replaced, demanding = sweep.model, None, []
    for rows in _every_case(sweep):
        if as_bounds and (rows := rows[sweep.possible(rows)]).empty:
            continue
        try:
            runs = sweep.runs(rows)
        except InputError:
            check_subjects(sweep, rows, reader)  # raises, with the place
            raise
        if fault := model.first_fault(runs):
            raise _fault_place(sweep, reader, rows.index[fault[0]], config).error(fault[1])
        found = model.replaced(runs)
        replaced = found if replaced is None else {k: v for k, v in found.items() if k in replaced}
        with np.errstate(all="ignore"):
            demanding.append(rows.iloc[[int(model.auto_dt(runs).argmin())]])
    return Survey(replaced or {}, demanding)


def _every_case(sweep: Sweep) -> Iterator[pd.DataFrame]:
    """Batches of the cases at the corners of the grid, indexed like `corners`."""
    points = sweep.points
    grid = {name: _extremes(values) for name, values in points.grid.items()}
    outline, count = Points(grid, points.cases), points.case_count
    designs = points.without(set(points.names) - set(sweep.subject_keys(points.names)))
    is_plain = set(points.names).isdisjoint(
        it.name for it in sweep.model.spec.parameters if it.optional
    )
    if is_plain and designs.case_count > MAX_VARIANTS:  # too many to build for no starting state
        yield corners(points)
        return
    each = outline.count // count
    most = min(max(MAX_SURVEYED // count, 1), MAX_CORNERS)
    chosen = np.random.default_rng(0).integers(each, size=most) if each > most else np.arange(each)
    positions = (each * np.arange(count)[:, None] + chosen).ravel()
    for first in range(0, len(positions), ROWS_PER_BATCH):
        some = positions[first : first + ROWS_PER_BATCH]
        yield outline.rows(some).set_axis(some // each)


def _fault_place(sweep: Sweep, reader: PointsReader, row: int, config: Entry) -> Entry:
    """The case that can't be started or, with no cases, the one value that is to blame."""
    if reader.cases.columns:
        return _case_place(sweep, reader, row)
    optional = [it.name for it in sweep.model.spec.parameters if it.optional]
    stated = [reader.origins[name] for name in optional if name in reader.origins]
    return stated[0] if len(stated) == 1 else config


def without_idle_axes(
    sweep: Sweep, replaced: Mapping[str, str], reader: PointsReader
) -> tuple[Sweep, list[str]]:
    """Refuse an axis that has no effect, or leave it out if an argument is what replaces it."""
    points, warnings, left_out = sweep.points, [], {}
    for name, other in replaced.items():
        cause = f"{name} has no effect, since {other} is given"
        if (
            name in points.axes
            and other in reader.from_arguments
            and name not in reader.from_arguments
        ):
            left_out[name] = next(it for it in sweep.model.spec.parameters if it.name == name)
        elif name in points.axes:
            raise reader.origins[name].error(f"{cause}. Remove one of the two.")
        elif name in points.varying or name in reader.overrides:
            warnings.append(f"{reader.origins[name].place}: {cause}.")
        elif name in sweep.uncertainty:
            warnings.append(f"The uncertainty of {cause}.")
    defaults = {name: each.default_value for name, each in left_out.items()}
    points = replace(points, grid=points.grid | {name: (it,) for name, it in defaults.items()})
    unstated = {**sweep.unstated, **defaults}
    return replace(sweep, points=points, unstated=unstated, replaced=replaced), warnings


def check_launch(
    sweep: Sweep, rows: pd.DataFrame, reader: PointsReader, config: Entry, hints: list[str]
) -> list[str]:
    """The model's warnings. A refusal comes with the `hints` so far, which may name its cause."""

    def check(some: pd.DataFrame) -> list[str]:
        return sweep.model.check_launch(
            sweep.runs(some), sweep.settings.dt, sweep.settings.precision
        )

    try:
        return check(rows)
    except InputError as error:
        faults, fault = {}, error
        for row in rows.index.unique() if reader.cases.count else ():
            try:
                check(rows.loc[[row]])
            except InputError as own:
                faults[row] = own
        if 0 < len(faults) < rows.index.nunique():
            config, fault = _case_place(sweep, reader, min(faults)), faults[min(faults)]
        raise config.error(" ".join([str(fault), *hints])) from error


def check_steps(sweep: Sweep, rows: pd.DataFrame, reader: PointsReader, origin: Entry) -> list[str]:
    """Refuse runs of too many steps and a `dt` in the wrong unit, and warn of a coarse one."""
    with np.errstate(all="ignore"):
        steps = sweep.model.auto_dt(sweep.runs(rows))
    if not (needed := float(steps.min())) > 0:  # the model takes no steps
        return []
    duration, dt = sweep.settings.duration, sweep.settings.dt or needed
    if duration / dt > limits.STEPS:
        if reader.cases.count and not sweep.settings.dt and duration / steps.max() <= limits.STEPS:
            origin = _case_place(sweep, reader, rows.index[int(steps.argmin())])
        raise origin.error(
            f"{duration:g} s in steps of {dt:g} s is more than {limits.STEPS:,} steps a run, "
            "which is the limit. Shorten duration, slow the launch, or set a larger dt."
        )
    if dt <= needed:
        return []
    if not (has_unit(origin.value) or sweep.model.spec.scale_free):
        high = 0.999 * max(LONG_STEP, COARSENING * needed)
        plausible = Plausible(0, high, f"far more than the automatic step of {needed:g} s")
        if refusal := plausible.refusal("dt", dt, "s"):
            raise origin.error(refusal)
    return [
        f"{origin.place}: the most demanding runs call for steps of {needed:g} s, not {dt:g} s, "
        "so their results may be wrong. Use dt=auto."
    ]
