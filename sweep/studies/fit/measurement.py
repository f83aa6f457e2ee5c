"""A measurement: times and some columns of a trajectory, in the model's units."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sweep.errors import InputError
from sweep.inputs import units
from sweep.inputs.fields import WITH_UNIT, number, printable, shown, typed_path
from sweep.models.backend import Floats
from sweep.models.spec import Column
from sweep.report.observer import Observer
from sweep.report.text import listing
from sweep.studies.fit.headers import TIME, Source, by_own_names
from sweep.studies.fit.table import read_cells, read_sheets

MAX_FITTED_ROWS = 2000
LIKE_RADIANS = 1.05 * math.pi  # angles that stay under this many degrees

Data = str | Path | pd.DataFrame


class Seconds(float):
    """A time that was given with a unit, where a bare one is in that of the measurement."""


def read_time(given: object) -> float:
    """Of --from or --to. Raises ValueError."""
    time = number(given, TIME.unit)
    has_unit = isinstance(given, str) and WITH_UNIT.fullmatch(given.strip().replace("−", "-"))
    return Seconds(time) if has_unit else time


@dataclass(frozen=True)
class Measurement:
    name: str  # of its file
    table: pd.DataFrame  # `t`, rising, and each quantity, with NaN for an empty cell
    columns: tuple[Column, ...]  # the quantities
    sources: Mapping[str, Source]
    kept: NDArray[np.bool_]  # the rows that count

    @property
    def names(self) -> list[str]:
        return [each.name for each in self.columns]

    @property
    def times(self) -> Floats:
        return self.table[TIME.name].to_numpy(float)[self.kept]

    @property
    def elapsed(self) -> Floats:
        """Since the first row that counts."""
        return self.times - self.times[0]

    @property
    def values(self) -> Floats:
        """By column and row."""
        return self.table[self.names].to_numpy(float)[self.kept].T

    @property
    def skipped(self) -> float:
        """The seconds before the first row that counts."""
        return float(self.times[0] - self.table[TIME.name].iloc[0])

    def is_in(self, table: pd.DataFrame) -> bool:
        """Whether a table holds the same recording, by the quantities that both have."""
        shared = self.table.columns.intersection(table.columns)
        return len(shared) > 1 and self.table[shared].equals(table[shared])

    def between(self, start: float | None, stop: float | None) -> "Measurement":
        """The ends are in the measurement's own times, and in their unit unless `Seconds`."""
        unit = self.sources[TIME.name].unit or TIME.unit
        factor = units.factor(unit, TIME.unit)
        times = self.table[TIME.name].to_numpy() / factor
        start, stop = (it / factor if isinstance(it, Seconds) else it for it in (start, stop))
        slack = 1e-9 * np.ptp(times) + 4 * np.spacing(abs(times).max())
        low, high = -math.inf if start is None else start, math.inf if stop is None else stop
        kept = (low - slack <= times) & (times <= high + slack)
        if len(set(times[kept])) < 2:
            raise InputError(
                f"--from and --to leave nothing of {self.name} to go by. Its times run from "
                f"{times[0]:.10g} to {times[-1]:.10g} {printable(unit)}."
            )
        return replace(self, kept=kept)

    def thinned(self) -> "Measurement":
        """Every so many rows of each column, since a fit's time grows with their number."""
        kept = np.zeros_like(self.kept)
        for name in self.names:
            rows = np.flatnonzero(self.kept & self.table[name].notna())
            kept[rows[:: max(1, math.ceil(len(rows) / MAX_FITTED_ROWS))]] = True
        return replace(self, kept=kept)

    def without_constants(self, observer: Observer) -> "Measurement":
        varies = self.table.loc[self.kept, self.names].nunique() > 1
        constant = listing(list(varies.index[~varies]))
        if not varies.any():
            raise InputError(f"In {self.name}, {constant} never changes: there is nothing to fit.")
        if constant:
            observer.warn(f"{constant} of {self.name} never changes, so it is left out.")
        return replace(self, columns=tuple(it for it in self.columns if varies[it.name]))


def read_measurement(
    data: Data, quantities: Mapping[str, Column], choices: Mapping[str, object], observer: Observer
) -> Measurement:
    """`choices` gives the header of a quantity, or none to leave it out."""
    if not isinstance(data, str | Path | pd.DataFrame):
        raise InputError(f"The data are a path or a DataFrame, not a {type(data).__name__}.")
    source = data if isinstance(data, pd.DataFrame) else typed_path(data)
    name = printable(source.name) if isinstance(source, Path) else "the data"
    known = {TIME.name: TIME, **quantities}
    chosen = by_own_names(choices, known)
    try:
        table, sources = _the_table(source, known, chosen)
        table = _in_order(table).apply(lambda it: _converted(it, sources, known, name, observer))
    except InputError as error:
        place = printable(str(source)) if isinstance(source, Path) else "The data"
        raise InputError(f"{place}: {error}.") from None
    columns = tuple(known[each] for each in table.columns if each != TIME.name)
    return Measurement(name, table, columns, sources, np.ones(len(table), bool))


def _the_table(
    data: Path | pd.DataFrame, known: Mapping[str, Column], choices: Mapping[str, str]
) -> tuple[pd.DataFrame, dict[str, Source]]:
    found, faults = {}, []
    for name, sheet in sorted(read_sheets(data).items(), key=lambda it: -len(it[1])):
        try:
            found[name] = read_cells(sheet, known, choices)
        except InputError as error:
            faults.append(f"in {shown(name)}, {error}" if name else str(error))
    if len(found) > 1:
        raise InputError(
            f"{listing([shown(each) for each in list(found)[:4]])} each hold a measurement. Save "
            "the one that you want as a file of its own"
        )
    if not found:
        raise InputError(faults[0] if faults else "it holds no table")
    return next(iter(found.values()))


def _in_order(table: pd.DataFrame) -> pd.DataFrame:
    table = table[table[TIME.name].notna()].dropna(axis=1, how="all")
    table = table[table.count(axis=1) > 1]
    if len(table) < 2 or table[TIME.name].nunique() < 2:
        raise InputError("it has fewer than two times at which something was measured")
    if table[TIME.name].is_monotonic_decreasing:
        table = table.iloc[::-1]
    if len(back := table.index[table[TIME.name].diff() < 0]):
        raise InputError(
            f"the time goes back at line {back[0]}. If another take starts there, save each as a "
            "file of its own"
        )
    return table.reset_index(drop=True)


def _converted(
    numbers: "pd.Series[float]",
    sources: Mapping[str, Source],
    known: Mapping[str, Column],
    file: str,
    observer: Observer,
) -> "pd.Series[float]":
    column, source = known[str(numbers.name)], sources[str(numbers.name)]
    header = source.header or str(source.place + 1)
    try:
        factor = units.factor(source.unit, column.unit) if source.unit else 1
    except ValueError as error:
        raise InputError(
            f"in {shown(header)}, {error}. Put it right with {restated(column, source, '...')}"
        ) from None
    largest = numbers.abs().quantile(0.98)
    if column.unit == "deg" and factor == 1 and largest <= LIKE_RADIANS and not source.insisted:
        doubt = f"stays under {max(largest, 0.01):.2f}, so it looks like radians"
        if not source.unit or source.header == column.name:
            raise InputError(
                f"{shown(header)} {doubt}. Say which it is, with "
                f"{restated(column, source, 'rad')} or {restated(column, source, 'deg')}"
            )
        observer.warn(f"{shown(header)} of {file} {doubt}, but is read in degrees as it says.")
    if column.unit == "deg" and numbers.abs().quantile(0.9) * factor > 370:
        raise InputError(
            f"{shown(header)} reaches {largest:.4g}, which is more than a turn. Check that "
            f"it is {column.name}, and give its unit, as with {restated(column, source, 'deg')}"
        )
    return numbers * factor


def restated(column: Column, source: Source, unit: str) -> str:
    """The option that gives a column this unit."""
    return f'--column "{column.name}={source.place + 1} ({unit})"'
