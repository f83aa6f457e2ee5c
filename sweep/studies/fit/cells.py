"""From a sheet of text to its header and its columns of numbers."""

import re
from collections.abc import Mapping

import numpy as np
import pandas as pd

from sweep.errors import InputError
from sweep.fields import shown
from sweep.models.spec import Column
from sweep.numerals import with_decimal_points
from sweep.studies.fit.headers import TIME, Source, find_sources, is_time
from sweep.studies.fit.sheets import Sheet, Spaced

MAX_PREAMBLE = 200  # lines above the header

# But not 1/min, 2nd take or 12 rows exported.
_STARTS_AS_NUMBER = re.compile(r"(?!1/[a-z]|\d+ ?[a-z]{2,} [a-z])[-+−]?[.,]?\d")
_THOUSANDS = r"-?[1-9]\d?\.\d{3}"
_HOURS_TO_SECONDS = r"(?i)[^:]*|(?:h+:)?m\w*:s\w*(?:[.,]\w+)?"
_NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
_CLOCK = r"(?:\d{4}-\d\d-\d\d[ T])?(?:(\d+):)?(\d+):(\d\d(?:\.\d*)?)(?:Z|[-+]\d\d:\d\d)?"
_EMPTY = r"(?i)|[-–—?]+|nan|nat|<?n/?a>?|null|none|[-+]?(?:inf|infinity|∞)|#.*"


def read_cells(
    sheet: Sheet, known: Mapping[str, Column], choices: Mapping[str, str]
) -> tuple[pd.DataFrame, dict[str, Source]]:
    """A column of numbers for each quantity, by the line that they stand on, and its source."""
    rows = {line: [cell.strip() for cell in row] for line, row in enumerate(sheet, 1)}
    rows = {line: row for line, row in rows.items() if any(row)}
    headers, first = _header(rows, choices)
    body = {line: row for line, row in rows.items() if line >= first and not _is_comment(row)}
    sources = find_sources(headers, known, choices)
    place = sources[TIME.name].place
    timed = [line for line, row in body.items() if _has_number(row[place : place + 1])]
    if not timed:
        raise InputError(f"it has no numbers under {shown(sources[TIME.name].header)}")
    body = {line: row for line, row in body.items() if line <= timed[-1]}  # the rest is a footer
    _require_aligned({line: body[line] for line in timed}, len(headers), isinstance(sheet, Spaced))
    text = pd.DataFrame(list(body.values()), index=list(body)).reindex(columns=range(len(headers)))
    text = text.astype("string").fillna("")
    for place, header in enumerate(headers[1:]):
        if re.fullmatch("(?i)units?", header):  # of the column before, row by row
            text[place] += (" " + text[place + 1]).where(text[place] != "", "")
    text = text[[each.place for each in sources.values()]].set_axis(list(sources), axis=1)
    for name, source in sources.items():
        text[name], unit = _without_unit(text[name])
        sources[name] = source._replace(unit=source.unit or unit)
        _require_no_thousands(text[name], sources[name], known[name])
    text = with_decimal_points(text)
    numbers = {name: _numbers(text[name], source) for name, source in sources.items()}
    if text[TIME.name].str.contains(":").any():
        if not re.fullmatch(_HOURS_TO_SECONDS, unit := sources[TIME.name].unit):
            raise InputError(f"its times are in {shown(unit)}. Write them as h:mm:ss.s or seconds")
        sources[TIME.name] = sources[TIME.name]._replace(unit=TIME.unit)
    return pd.DataFrame(numbers), sources


def _header(rows: dict[int, list[str]], choices: Mapping[str, str]) -> tuple[list[str], int]:
    """The headers, and the line at which the numbers begin."""
    lines = list(rows)[:MAX_PREAMBLE]
    wordy = [line for line in lines if not _has_number(rows[line])]
    named = [line for line in wordy if any(is_time(it.lstrip("# "), choices) for it in rows[line])]
    numeric = (
        line
        for line in lines
        if line > min(named, default=0)
        and not _is_comment(rows[line])
        and sum(_has_number([cell]) for cell in rows[line]) > (not named)
    )
    if (first := next(numeric, None)) is None:
        raise InputError("it holds no table of numbers, with a time and a quantity in each row")
    above = [line for line in named or wordy if line < first]
    if not above or (not named and len(rows[above[-1]]) < 2):
        return [""] * max(map(len, rows.values())), first
    line = max(reversed(above), key=lambda it: sum(map(bool, rows[it]))) if named else above[-1]
    headers = [cell.lstrip("# ") for cell in rows[line]]
    under = [rows[each] for each in wordy if line < each < first and len(rows[each]) > 1]
    for place, unit in enumerate(under[0][: len(headers)] if under else ()):
        if not re.fullmatch(_EMPTY, unit) and not headers[place].endswith((")", "]")):
            headers[place] += f" ({unit.strip('()[] ')})"
    return headers, first


def _has_number(row: list[str]) -> bool:
    return any(_STARTS_AS_NUMBER.match(cell) for cell in row)


def _is_comment(row: list[str]) -> bool:
    return row[0].startswith("#")


def _require_aligned(body: dict[int, list[str]], width: int, spaced: bool) -> None:
    for line, row in body.items():
        if spaced and 1 < len(row) < width:
            raise InputError(
                f"line {line} has fewer values than there are headers, and spaces don't show which "
                "is missing. Save it with commas or tabs between the columns"
            )
        if _has_number(row[width:]):
            raise InputError(
                f"line {line} has more values than there are headers. If its commas mark "
                "decimals too, save it with semicolons or tabs between the columns"
            )


def _require_no_thousands(cells: "pd.Series[str]", source: Source, column: Column) -> None:
    """Where commas mark decimals, a tachometer shows 2.400 for 2400."""
    marked, whole = cells.str.fullmatch(_THOUSANDS), cells.str.fullmatch(r"(?:-?\d{1,3})?")
    in_rpm = (source.unit or column.unit).lower() in ("rpm", "u/min", "1/min")
    if in_rpm and marked.any() and (marked | whole).all() and not source.insisted:
        raise InputError(
            f"the point in {shown(cells[marked].iloc[0])} may mark thousands. Remove it if so, or "
            f'else give --column "{column.name}={source.place + 1} (rpm)"'
        )


def _without_unit(cells: "pd.Series[str]") -> tuple["pd.Series[str]", str]:
    """A spreadsheet may write the same unit after each number: 14.1°."""
    parts = cells.str.extract(r"^([-+−\d.,]*\d)\s*([^\W\d][^\d]*|°)$")
    if parts[1].nunique() != 1 or parts[1].count() < cells.str.contains(r"\d").sum():
        return cells, ""
    return parts[0].fillna(cells), str(parts[1].dropna().iloc[0])


def _numbers(cells: "pd.Series[str]", source: Source) -> "pd.Series[float]":
    numbers = cells.where(cells.str.fullmatch(_NUMBER)).astype(float)
    if cells.name == TIME.name and numbers.isna().any():
        clock = cells.str.extract(f"^{_CLOCK}$").astype(float)
        numbers = numbers.fillna(3600 * clock[0].fillna(0) + 60 * clock[1] + clock[2])
    faulty = cells[numbers.isna() & ~cells.str.fullmatch(_EMPTY)]
    if len(faulty):
        raise InputError(
            f"line {faulty.index[0]} has {shown(faulty.iloc[0])} under "
            f"{shown(source.header or source.place + 1)}, which is not a number. Fix it, or empty "
            "the cell"
        )
    return numbers.where(np.isfinite(numbers))
