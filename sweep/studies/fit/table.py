"""From a sheet of text to its header and its columns of numbers."""

import csv
import io
import re
import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path, PurePosixPath

import numpy as np
import pandas as pd

from sweep.errors import InputError
from sweep.inputs.fields import shown
from sweep.inputs.numerals import with_decimal_points
from sweep.models.spec import Column
from sweep.studies.fit.headers import TIME, Source, find_sources, is_time

# The cells of a data file as text, before anything is known of what they mean.

MAX_BYTES = 20_000_000  # unpacked
MAX_ROWS = 100_000
MAX_COLUMNS = 200
SNIFFED_LINES = 120
WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
VIDEOS = (".mp4", ".mov", ".avi", ".mkv", ".trk", ".trz")

Sheet = list[list[str]]


class Spaced(Sheet):
    """A sheet whose columns are parted by spaces, so that an empty cell leaves no trace."""


def read_sheets(data: Path | pd.DataFrame) -> dict[str, Sheet]:
    """By name, which is empty for a file of one table. Faults are clauses, to follow its name."""
    sheets = {"": _of_frame(data)} if isinstance(data, pd.DataFrame) else _of_file(data)
    for rows in sheets.values():
        _require_small(len(rows), max(map(len, rows), default=0))
    return sheets


def _of_file(path: Path) -> dict[str, Sheet]:
    if not path.is_file():
        raise InputError("this is a folder" if path.is_dir() else "there is no such file")
    suffix = path.suffix.lower()
    if suffix in VIDEOS:
        raise InputError("a table is needed. Track the video, as with Tracker, and export the data")
    _require_light(path.stat().st_size)
    try:
        if suffix == ".zip":
            return _of_archive(path)
        if suffix in WORKBOOKS:
            return _of_workbook(path)
        return {"": _of_parquet(path) if suffix == ".parquet" else _of_text(path.read_bytes())}
    except PermissionError:
        raise InputError("you have no permission to read it") from None
    except (zipfile.BadZipFile, zlib.error, RuntimeError, OSError, ValueError, csv.Error):
        raise InputError(f"it can't be read as a {suffix or 'text'} file. Save it again") from None


def _of_archive(path: Path) -> dict[str, Sheet]:
    """As phyphox makes them: its folder `meta` describes the phone."""
    with zipfile.ZipFile(path) as archive:
        named = ((each, PurePosixPath(each.filename)) for each in archive.infolist())
        members = [
            each
            for each, name in named
            if name.suffix.lower() in (".csv", ".tsv", ".txt")
            and not {"meta", "__MACOSX"} & set(name.parts)
        ]
        _require_light(sum(each.file_size for each in members))
        return {each.filename: _of_text(archive.read(each)) for each in members}


def _of_workbook(path: Path) -> dict[str, Sheet]:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        with CalamineWorkbook.from_path(path) as book:
            sheets = [book.get_sheet_by_name(name) for name in book.sheet_names]
    except CalamineError as error:
        raise ValueError from error
    for sheet in sheets:
        _require_small(sheet.height, sheet.width)
    return {
        sheet.name: [list(map(str, row)) for row in sheet.to_python(skip_empty_area=False)]
        for sheet in sheets
        if not sheet.name.startswith("Metadata ")  # phyphox's
    }


def _of_parquet(path: Path) -> Sheet:
    import pyarrow.parquet as pq

    with path.open("rb") as file:  # given a name, Arrow may take it for a URI
        _require_small((stored := pq.read_metadata(file)).num_rows, stored.num_columns)
        return _of_frame(pd.read_parquet(file))


def _of_frame(frame: pd.DataFrame) -> Sheet:
    _require_small(*frame.shape)
    if any(name is not None and name not in frame for name in frame.index.names):
        frame = frame.reset_index()
    columns = [
        each.dt.total_seconds() if each.dtype.kind == "m" else each for _, each in frame.items()
    ]
    unnamed = frame.columns.dtype.kind in "iuf"
    rows = [*[tuple(frame.columns)] * (not unnamed), *zip(*columns, strict=True)]
    return [list(map(str, row)) for row in rows]


def _of_text(content: bytes) -> Sheet:
    from clevercsv import Sniffer

    try:
        text = io.TextIOWrapper(io.BytesIO(content), encoding="utf-8-sig").read()
    except UnicodeDecodeError:
        raise InputError("it is not UTF-8 text. Save it as CSV UTF-8, or as .xlsx") from None
    lines = text.split("\n")
    _require_small(len(lines) - 2, 0)
    sample = [line[:2000] for line in lines if line.strip() and not line.startswith("#")]
    dialect = Sniffer().sniff("\n".join(sample[:SNIFFED_LINES]), delimiters=list(",;\t| "))
    separator = (dialect and dialect.delimiter) or ","
    rows, reader = [], csv.reader(lines, delimiter=separator, skipinitialspace=True)
    first = 1
    for row in reader:
        if any(it[:1].isdigit() and separator in it for it in lines[first : reader.line_num]):
            raise InputError(f'a " on line {first} takes in the rows after it. Remove it')
        rows.append(row)
        first = reader.line_num + 1
    return Spaced(map(_words, rows)) if separator == " " else rows


def _words(row: list[str]) -> list[str]:
    """Where spaces part the columns, a unit in brackets is still no column of its own."""
    cells: list[str] = []
    for word in filter(None, row):
        if cells and ((word[0] in "([" and cells[-1][0] not in "([") or cells[-1] == "#"):
            cells[-1] += f" {word}"
        else:
            cells.append(word)
    return cells


def _require_light(size: int) -> None:
    if size > MAX_BYTES:
        raise InputError(
            f"it holds {size / 1e6:.0f} MB, and the limit is {MAX_BYTES / 1e6:.0f} MB. "
            "Save only the stretch that you need"
        )


def _require_small(rows: int, columns: int) -> None:
    if rows > MAX_ROWS + 1 or columns > MAX_COLUMNS:
        raise InputError(
            f"it is past the limit of {MAX_ROWS:,} rows and {MAX_COLUMNS} columns. "
            "Save only the stretch that you need"
        )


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
