"""Reading a measurement: times and some columns of a trajectory, in the model's units."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sweep.errors import InputError, printable, shown
from sweep.inputs import tables, units
from sweep.inputs.fields import typed_path
from sweep.models.backend import Floats
from sweep.models.spec import Column
from sweep.report.observer import Observer
from sweep.report.text import listing
from sweep.studies.fit.headers import (
    ERROR,
    TIME,
    Source,
    error_of,
    find_sources,
    is_header,
    resolve_aliases,
)

MAX_BYTES = 20_000_000
MAX_ROWS = 100_000
MAX_FITTED_ROWS = 2000
LIKE_RADIANS = 1.05 * math.pi  # angles that stay under this many degrees are probably radians
MIN_CLIPPED = 4  # rows at an extreme, for each row at one of the next values, that show clipping
MIN_LEVELS = 8  # with fewer distinct values, clipping can't be told from rounding
CLIPS = (".mp4", ".mov", ".m4v", ".avi", ".mkv", ".webm", ".mts")
TRACKER_PROJECTS = (".trk", ".trz")

# [hours:]minutes:seconds, in three groups. An ISO date before it and a time zone are ignored.
_CLOCK = r"^(?:\d{4}-\d\d-\d\d[ T])?(?:(\d+):)?(\d+):(\d\d(?:\.\d*)?)(?:Z|[-+]\d\d:\d\d)?$"
_CLOCK_UNIT = r"(?i)[^:]*|(?:h+:)?m\w*:s\w*(?:[.,]\w+)?"  # any unit but one like hh:mm

Data = str | Path | pd.DataFrame


class Seconds(float):
    """A time that was given with a unit. A bare number is in the unit of the file's times."""


def read_time(given: object) -> float:
    """The value of --from or --to. Raises ValueError."""
    time = units.number(given, TIME.unit)
    return Seconds(time) if units.has_unit(given) else time


@dataclass(frozen=True)
class Measurement:
    name: str  # of its file
    table: pd.DataFrame  # `t`, rising, and each quantity, with NaN for an empty cell
    columns: tuple[Column, ...]  # the quantities
    sources: Mapping[str, Source]
    kept: NDArray[np.bool_]  # which rows are fitted

    @property
    def names(self) -> list[str]:
        return [each.name for each in self.columns]

    @property
    def times(self) -> Floats:
        return self.table[TIME.name].to_numpy(float)[self.kept]

    @property
    def elapsed(self) -> Floats:
        """The seconds since the first fitted row."""
        return self.times - self.times[0]

    @property
    def values(self) -> Floats:
        """The fitted values, indexed by column and row."""
        return self.table[self.names].to_numpy(float)[self.kept].T

    @property
    def errors(self) -> Floats:
        """The stated error of each of `values`, or NaN."""
        stated = self.table.reindex(columns=[name + ERROR for name in self.names]).to_numpy(float)
        return np.where(stated > 0, stated, np.nan)[self.kept].T

    @property
    def clipped(self) -> Floats | None:
        """For each of `values`, 1 or -1 if it is at the top or the bottom of a sensor's range."""
        found = self._clipping
        return found if found.any() else None

    @property
    def _clipping(self) -> Floats:
        """No angle is clipped: one that stays at an extreme is that of a body at rest."""
        pairs = zip(self.columns, self.values, strict=True)
        return np.array([_clipped(each) * (column.unit != "deg") for column, each in pairs])

    @property
    def range_ends(self) -> dict[str, list[float]]:
        """The values at which each clipped column is clipped."""
        pairs = zip(self.values, self._clipping, strict=True)
        ends = (np.unique(each[clipping != 0]).tolist() for each, clipping in pairs)
        return {name: each for name, each in zip(self.names, ends, strict=True) if each}

    @property
    def skipped(self) -> float:
        """The seconds of data before the first fitted row."""
        return float(self.times[0] - self.table[TIME.name].iloc[0])

    def between(self, start: float | None, stop: float | None) -> "Measurement":
        """Keep the rows from `start` to `stop`, which are in the file's unit or are `Seconds`."""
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
        """Keep every n-th row of each column, since a fit's time grows with their number."""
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


def is_clip(data: Data) -> bool:
    return isinstance(data, str | Path) and Path(data).suffix.lower() in CLIPS


def tracked(clip: Path, table: pd.DataFrame, quantities: Mapping[str, Column]) -> Measurement:
    """The measurement in the table that the tracker made of a clip."""
    columns = tuple(quantities[name] for name in table.columns if name in quantities)
    units = {TIME.name: TIME.unit} | {each.name: each.unit for each in columns}
    sources = {name: Source(n, name, unit, True) for n, (name, unit) in enumerate(units.items())}
    return Measurement(printable(clip.name), table, columns, sources, np.ones(len(table), bool))


def read_measurement(
    data: Data, quantities: Mapping[str, Column], choices: Mapping[str, object], observer: Observer
) -> Measurement:
    """The measurement in `data`. `choices` maps a quantity to its header, or None to omit it."""
    if not isinstance(data, str | Path | pd.DataFrame):
        raise InputError(f"The data are a path or a DataFrame, not a {type(data).__name__}.")
    source = data if isinstance(data, pd.DataFrame) else typed_path(data)
    name = printable(source.name) if isinstance(source, Path) else "the data"
    known = {TIME.name: TIME, **quantities}
    known |= {name + ERROR: error_of(each) for name, each in quantities.items()}
    chosen = resolve_aliases(choices, known)
    spec = tables.TableSpec(lambda cell: is_header(cell, known, chosen), MAX_ROWS, MAX_BYTES)
    try:
        if isinstance(source, Path) and source.suffix.lower() in (*CLIPS, *TRACKER_PROJECTS):
            raise InputError("a table is needed. Make one with `sweep track`, or with Tracker")
        table, sources = tables.read_table(
            source, spec, lambda it: _read_columns(it, known, chosen)
        )
        table = _in_time_order(table)
        for key in table.columns:
            table[key] = _in_model_unit(table[key], known[key], sources[key], name, observer)
    except InputError as error:
        place = printable(str(source)) if isinstance(source, Path) else "The data"
        raise InputError(f"{place}: {error}.") from None
    columns = tuple(known[each] for each in table.columns if each in quantities)
    if not columns:
        raise InputError(f"{name} has errors, but no values that they belong to.")
    return Measurement(name, table, columns, sources, np.ones(len(table), bool))


def _clipped(values: Floats) -> Floats:
    """1 where values stay at their greatest, and -1 at their least, as no moving thing's do.

    Coarse rounding repeats the values next to the extreme too, and a thing at rest reads 0.
    """
    found = np.zeros(len(values))
    levels, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    if len(levels) < MIN_LEVELS:
        return found
    for sign, level, (count, *others) in ((1, levels[-1], counts[::-1]), (-1, levels[0], counts)):
        if level and count >= max(MIN_CLIPPED, MIN_CLIPPED * max(others[:3])):
            found[values == level] = sign
    return found


def unit_option(column: Column, source: Source, unit: str) -> str:
    """The --column option that would give a column this unit."""
    return f'--column "{column.name}={source.place + 1} ({unit})"'


def _read_columns(
    table: tables.Table, known: Mapping[str, Column], choices: Mapping[str, str]
) -> tuple[pd.DataFrame, dict[str, Source]]:
    """Each quantity's numbers by line, in the unit of the file, and each one's source."""
    sources = find_sources(table.headers, known, choices)
    cells, time = table.cells.astype(tables.TEXT).fillna(""), sources[TIME.name]
    timed = cells.index[cells[time.place].map(tables.has_number).astype(bool)]
    if timed.empty:
        raise InputError(f"it has no numbers under {shown(time.header)}")
    table.require_aligned(timed)
    cells = cells.loc[: timed[-1]]  # the rest is a footer
    for place, header in enumerate(table.headers[1:]):
        if re.fullmatch("(?i)units?", header):  # it gives the unit of the column before it
            cells[place] += (" " + cells[place + 1]).where(cells[place] != "", "")
    text = {}
    for name, source in sources.items():
        text[name], unit = _split_unit(cells[source.place])
        sources[name] = source if source.explicit else source._replace(unit=unit or source.unit)
        _require_no_thousands(text[name], known[name], sources[name])
    cells = tables.with_decimal_points(pd.DataFrame(text))
    if cells[TIME.name].str.contains(":").any():
        if not re.fullmatch(_CLOCK_UNIT, unit := sources[TIME.name].unit):
            raise InputError(f"its times are in {shown(unit)}. Write them as h:mm:ss.s or seconds")
        clock = cells[TIME.name].str.extract(_CLOCK).astype(float)
        seconds = 3600 * clock[0].fillna(0) + 60 * clock[1] + clock[2]
        cells[TIME.name] = seconds.astype(tables.TEXT).fillna(cells[TIME.name])
        sources[TIME.name] = time._replace(unit=TIME.unit)
    numbers = pd.DataFrame(
        {name: tables.to_numbers(cells[name], it.label) for name, it in sources.items()}
    )
    return numbers.where(np.isfinite(numbers)), sources


def _split_unit(cells: "pd.Series[str]") -> tuple["pd.Series[str]", str]:
    """The bare numbers and their unit, if the same one follows each, as in 14.1°."""
    parts = cells.str.extract(r"^([-+−\d.,]*\d)\s*([^\W\d][^\d]*|°)$")
    if parts[1].nunique() != 1 or parts[1].count() < cells.str.contains(r"\d").sum():
        return cells, ""
    return parts[0].fillna(cells), str(parts[1].dropna().iloc[0])


def _require_no_thousands(cells: "pd.Series[str]", column: Column, source: Source) -> None:
    """Refuse spins such as 2.400, which is how a tachometer shows 2400 in some countries."""
    marked, whole = cells.str.fullmatch(r"-?[1-9]\d?\.\d{3}"), cells.str.fullmatch(r"-?\d{0,3}")
    unit = source.unit or column.unit
    in_rpm = units.converts(unit, "rpm") and math.isclose(units.factor(unit, "rpm"), 1)
    if in_rpm and marked.any() and (marked | whole).all() and not source.explicit:
        raise InputError(
            f"the point in {shown(cells[marked].iloc[0])} may mark thousands. Remove it if so, or "
            f"else give {unit_option(column, source, 'rpm')}"
        )


def _in_time_order(table: pd.DataFrame) -> pd.DataFrame:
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


def _in_model_unit(
    numbers: "pd.Series[float]", column: Column, source: Source, file: str, observer: Observer
) -> "pd.Series[float]":
    """The numbers in the unit of the model's column. Implausible angles are refused."""
    header = source.label
    try:
        factor = units.factor(source.unit, column.unit) if source.unit else 1
    except ValueError as error:
        raise InputError(
            f"in {shown(header)}, {error}. Put it right with {unit_option(column, source, '...')}"
        ) from None
    largest = numbers.abs().quantile(0.98)
    if column.name.endswith(ERROR):
        return numbers * factor
    if column.unit == "deg" and factor == 1 and largest <= LIKE_RADIANS and not source.explicit:
        suspicion = f"stays under {max(largest, 0.01):.2f}, so it looks like radians"
        if not source.unit or source.header == column.name:
            raise InputError(
                f"{shown(header)} {suspicion}. Say which it is, with "
                f"{unit_option(column, source, 'rad')} or {unit_option(column, source, 'deg')}"
            )
        observer.warn(f"{shown(header)} of {file} {suspicion}, but is read in degrees as it says.")
    if column.unit == "deg" and numbers.abs().quantile(0.9) * factor > 370:
        raise InputError(
            f"{shown(header)} reaches {largest:.4g}, which is more than a turn. Check that "
            f"it is {column.name}, and give its unit, as with {unit_option(column, source, 'deg')}"
        )
    return numbers * factor
