"""The cells of a data file as text, before anything is known of what they mean."""

import csv
import io
import zipfile
import zlib
from pathlib import Path, PurePosixPath

import pandas as pd

from sweep.errors import InputError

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
