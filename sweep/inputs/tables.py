"""The table reader: delimited text, a spreadsheet, a zip, Parquet or a DataFrame, to a `Table`.

Text is read in four steps: drop the comments, let CleverCSV find the delimiter, split the rows, and
find the header. The cells stay text until the caller knows which columns it wants.

The message of each InputError is a clause, which the caller puts after the name of the file.
"""

import csv
import io
import re
import zipfile
import zlib
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, islice, pairwise
from pathlib import Path, PurePosixPath
from typing import IO, TypeVar

import pandas as pd
import pyarrow as pa

from sweep.errors import InputError, shown
from sweep.inputs import units

MAX_COLUMNS = 200
MAX_PREAMBLE = 200  # the header is sought in this many rows
SNIFFED_LINES = 120
WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
WORKBOOK_MARKUP = 3  # a workbook's XML may be this many times the limit on bytes
TEXT = pd.StringDtype("pyarrow")

_NUMBER_START = re.compile(r"[-+−]?[.,]?\d")
_WORDS_AFTER_DIGITS = re.compile(r"1/[a-z]|\d+ ?[a-z]{2,} [a-z]")  # 1/min, 2nd take, 12 rows saved
_DIGITS_AND_MARKS = r"[-+]?[\d.,]*\d[\d.,]*(?:[eE][-+]?\d+)?"  # a number in any locale
_NO_VALUE = r"(?i:|[-–—?]+|nan|nat|<?n/?a>?|null|none|[-+]?(?:inf|infinity|∞)|#.*)"
_COMMENT_LINE = re.compile(r' *(?:#|"# )')
_TRAILING_COMMENT = re.compile(
    r"""("[^"]*")                # quoted text, which is kept
    | (?<=\d)[ ]+\#[ ].*         # any comment after a number
    | \s\#(?:[ a-z]|$)           # any other comment, but not #N/A or `grain #2`,
      (?!.*(?:\t|[,;]-?\d)).*    # unless more cells follow, as in `take # 3,12`
    """,
    re.VERBOSE,
)
# A delimiter before a number, or before a spreadsheet's error value such as #N/A.
_NEXT_CELL = re.compile(r'[,;\s]"?[-+−]?[.,]?\d|[,;\t]#| #[A-Z]')

Rows = dict[int, tuple[str, ...]]  # by line number, from 1
Result = TypeVar("Result")


@dataclass(frozen=True)
class TableSpec:
    """What the caller expects of a table."""

    is_header: Callable[[str], bool]  # whether a cell names a column that the caller knows
    max_rows: int
    max_bytes: int  # unpacked
    strict: bool = False  # no row may be lost, so a doubtful one is refused instead of skipped
    words: Collection[str] = ()  # that are values, so a row of them is no row of units


@dataclass(frozen=True)
class Table:
    headers: list[str]  # "" for an unnamed column. Any row of units is merged in, as in `t (ms)`
    cells: pd.DataFrame  # text or floats, indexed by line number, with columns numbered from 0
    spaced: bool = False  # spaces separate the columns, so an empty cell leaves no trace

    def require_aligned(self, lines: pd.Index, strict: bool = False) -> None:
        """Refuse lines with too many or too few values, which may be under the wrong headers."""
        cells, width = self.cells.loc[lines], len(self.headers)
        if self.spaced and len(short := lines[cells.ne("").sum(axis=1).between(2, width - 1)]):
            raise InputError(
                f"line {short[0]} has fewer values than there are headers, and spaces don't show "
                "which is missing. Save it with commas or tabs between the columns"
            )
        cure = "If its commas mark decimals too, save it with semicolons or tabs between columns"
        if self.spaced:
            cure = "Name every column. A # before the headers starts a comment, and is not a name"
        for _, extra in cells.iloc[:, width:].items():
            for line, cell in extra[extra != ""].items():
                if strict or has_number(cell):
                    raise InputError(f"line {line} has more values than there are headers. {cure}")


def read_table(
    data: Path | pd.DataFrame, spec: TableSpec, interpret: Callable[[Table], Result]
) -> Result:
    """Read a table, and return what `interpret` makes of it.

    In a workbook or a zip, `interpret` must raise InputError for all the tables but one.
    """
    sheets = {"": data} if isinstance(data, pd.DataFrame) else _read_sheets(data, spec)
    found, faults = {}, []
    for name, sheet in sorted(sheets.items(), key=lambda it: -len(it[1])):
        parse = _from_frame if isinstance(sheet, pd.DataFrame) else _from_lines
        try:
            found[name] = interpret(parse(sheet, spec))  # type: ignore[arg-type]
        except InputError as error:
            faults.append(f"in {shown(name)}, {error}" if name else str(error))
    if len(found) > 1:
        first, second, *_ = map(shown, found)
        raise InputError(f"{first} and {second} both fit. Save one as a file of its own")
    if not found:
        raise InputError(faults[0] if faults else "it holds no table")
    return next(iter(found.values()))


def has_number(cell: str) -> bool:
    """Whether a cell holds a number, in any locale and perhaps with a unit."""
    return bool(_NUMBER_START.match(cell)) and not _WORDS_AFTER_DIGITS.match(cell)


def with_decimal_points(cells: pd.DataFrame) -> pd.DataFrame:
    """Text columns with a point as their decimal mark, and no thousands separators.

    What a comma means is decided from all the cells together. If they leave it open, this raises.
    """
    text = {name: it.str.replace("−", "-") for name, it in cells.items() if it.dtype == TEXT}
    if any(it.str.contains(",", regex=False).any() for it in text.values()):
        numeric = {name: it.str.fullmatch(r"[-+\d.,:eE]+") for name, it in text.items()}
        thousands = _thousands_separator(pd.concat(text.values()))
        for name, it in text.items():
            plain = it.str.replace(thousands, "").str.replace(",", ".")
            text[name] = plain.where(numeric[name], it)
    return pd.DataFrame({name: text.get(name, it) for name, it in cells.items()})


def to_numbers(cells: pd.Series, header: str) -> "pd.Series[float]":
    """A column of `with_decimal_points` as floats, with NaN for an empty cell, n/a and the like."""
    if cells.dtype != TEXT:
        return cells
    is_number = cells.str.fullmatch(units.DECIMAL)
    words = cells[~is_number]
    if len(faulty := words[~words.str.fullmatch(_NO_VALUE)]):
        raise InputError(
            f"line {faulty.index[0]} has {shown(faulty.iloc[0])} under {shown(header)}, "
            "which is not a number. Correct it"
        )
    return cells.where(is_number).astype(float)


def _thousands_separator(cells: pd.Series) -> str:
    """The mark that can only be a thousands separator in these cells, or "" if none has a comma."""

    def groups_thousands(marked: pd.Series, mark: str, decimal: str) -> bool:
        grouped = rf"[-+]?[1-9]\d?\d?(?:[{mark}]\d{{3}})+(?:[{decimal}]\d*)?"
        return bool(marked.str.fullmatch(grouped).all())

    cells = cells[cells.str.fullmatch(_DIGITS_AND_MARKS)]
    commas, points = (cells[cells.str.contains(mark, regex=False)] for mark in ",.")
    cure = "Write numbers with a decimal point alone"
    if commas.empty:
        return ""
    if groups_thousands(commas, ",", "."):
        if not groups_thousands(points, ".", ","):
            return ","
        example = _first_cell(commas)
        raise InputError(f"the comma of {example} may mark thousands or decimals. {cure}")
    if points.str.contains(",", regex=False).all():
        return "."
    both = f"{_first_cell(commas)} and {_first_cell(points)}"
    raise InputError(f"it has {both}, so a comma or a point may mark thousands. {cure}")


def _first_cell(cells: pd.Series) -> str:
    return f"{shown(cells.iloc[0])} on line {cells.index[0]}"


def _read_sheets(path: Path, spec: TableSpec) -> dict[str, list[str] | pd.DataFrame]:
    """The lines or the cells of each table in a file, by name. Sizes are checked first."""
    suffix = path.suffix.lower()
    try:
        _require_bytes(path.stat().st_size, spec)
        with path.open("rb") as file:  # given a name, Arrow may take it for a URI
            if suffix == ".zip":
                return dict(_read_archive(file, spec))
            if suffix in WORKBOOKS:
                return dict(_read_workbook(file, spec))
            if suffix != ".parquet":
                return {"": _read_lines(file, spec)}
            import pyarrow.parquet as pq

            stored = pq.read_metadata(file)
            _require_shape(stored.num_rows, stored.num_columns, spec)
            return {"": pd.read_parquet(file)}
    except (zipfile.BadZipFile, zlib.error, RuntimeError, OSError, ValueError) as error:
        if cause := getattr(error, "strerror", None):
            raise InputError(f"it can't be read: {cause}") from None
        raise InputError(f"it can't be read as a {suffix or 'text'} file. Save it again") from None


def _read_archive(file: IO[bytes], spec: TableSpec) -> Iterator[tuple[str, list[str]]]:
    with zipfile.ZipFile(file) as archive:
        members = [
            each
            for each in archive.infolist()
            if (name := PurePosixPath(each.filename)).suffix.lower() in (".csv", ".tsv", ".txt")
            and not {"meta", "__MACOSX"} & set(name.parts)  # phyphox describes the phone in meta
        ]
        _require_bytes(sum(each.file_size for each in members), spec)
        for each in members:
            yield each.filename, _read_lines(archive.open(each), spec)


def _read_workbook(file: IO[bytes], spec: TableSpec) -> Iterator[tuple[str, pd.DataFrame]]:
    from python_calamine import CalamineError, CalamineWorkbook

    if zipfile.is_zipfile(file):
        unpacked = sum(each.file_size for each in zipfile.ZipFile(file).infolist())
        _require_bytes(unpacked // WORKBOOK_MARKUP, spec)
    file.seek(0)
    try:
        book = CalamineWorkbook.from_filelike(file)
        sheets = [book.get_sheet_by_name(name) for name in book.sheet_names]
    except CalamineError as error:
        raise ValueError from error
    for sheet in sheets:
        if sheet.end and not sheet.name.startswith("Metadata "):  # as phyphox adds
            _require_shape(sheet.end[0] - MAX_PREAMBLE, sheet.end[1], spec)
            yield sheet.name, pd.DataFrame(sheet.to_python(skip_empty_area=False), dtype=object)


def _read_lines(file: IO[bytes], spec: TableSpec) -> list[str]:
    try:
        with io.TextIOWrapper(file, encoding="utf-8-sig") as text:
            lines = list(islice(text, spec.max_rows + MAX_PREAMBLE + 1))
    except UnicodeDecodeError:
        raise InputError("it is not UTF-8 text. Save it as CSV UTF-8, or as .xlsx") from None
    _require_shape(len(lines) - MAX_PREAMBLE, 0, spec)
    return lines


def _require_bytes(size: int, spec: TableSpec) -> None:
    if size > spec.max_bytes:
        raise InputError(f"it is past the limit of {spec.max_bytes / 1e6:g} MB. Save less of it")


def _require_shape(rows: int, columns: int, spec: TableSpec) -> None:
    if rows > spec.max_rows or columns > MAX_COLUMNS:
        limit = f"{spec.max_rows:,} rows and {MAX_COLUMNS} columns"
        raise InputError(f"it is past the limit of {limit}. Save less of it")


def _from_frame(frame: pd.DataFrame, spec: TableSpec) -> Table:
    """The table of a DataFrame, whose rows get the line numbers that they would have in a CSV."""
    _require_shape(len(frame) - MAX_PREAMBLE, frame.shape[1], spec)
    if any(name is not None and name not in frame for name in frame.index.names):
        frame = frame.reset_index()
    named = frame.columns.dtype.kind not in "iuf"
    headers = [str(name).strip() if named else "" for name in frame.columns]
    is_headed = spec.strict and any(map(spec.is_header, headers))
    # Otherwise text may hold a title or a row of units.
    if all(kind.kind == "O" for kind in frame.dtypes) and not is_headed:
        rows = [headers] if named else []
        rows += frame.astype(object).fillna("").to_numpy().tolist()
        text = io.StringIO()
        writer = csv.writer(text, delimiter="\t")
        writer.writerows([" ".join(str(cell).split()) for cell in row] for row in rows)
        return _from_lines(text.getvalue().splitlines(), spec, delimiter="\t")
    _require_shape(*frame.shape, spec)
    columns: dict[int, pd.Series] = {}
    for place, (_, column) in enumerate(frame.set_axis(range(2, len(frame) + 2)).items()):
        if column.dtype.kind == "m":
            column = column.dt.total_seconds()
        if column.dtype == "float32":  # by way of its digits, so that 0.1 is 0.1 as in a CSV
            digits = pa.array(column).cast(pa.string())
            column = digits.cast(pa.float64()).to_pandas().set_axis(column.index)
        is_long = column.dtype.kind in "iu" and (column.abs() > 2**53).any()  # a float loses digits
        if column.dtype.kind in "iuf" and not is_long:
            columns[place] = column.astype(float)
        else:
            columns[place] = column.astype(TEXT).fillna("").str.strip()
    return Table(headers, pd.DataFrame(columns))


def _from_lines(lines: list[str], spec: TableSpec, delimiter: str | None = None) -> Table:
    lines, comments = _without_comments(lines)
    first = next(filter(None, map(str.strip, lines)), "")
    is_one_column = spec.is_header(first) and re.fullmatch(r"[\w.]+", units.split_header(first)[0])
    delimiter = delimiter or ("\t" if is_one_column and spec.strict else _sniff(lines))
    rows = _split(lines, delimiter)
    _require_shape(0, max(map(len, rows.values()), default=0), spec)

    # A header or a row of units may be a comment, as NumPy's savetxt writes them.
    top = dict(islice(rows.items(), MAX_PREAMBLE))
    end = max(top, default=0)
    for number in [line for line in comments if line < end][-MAX_PREAMBLE:]:
        for row in _split([comments[number].lstrip("# ")], delimiter).values():
            top[number] = row
    head = [_Line(n, _join_units(top[n], delimiter), n in comments, spec) for n in sorted(top)]
    headers, start = _find_headers(head, spec.strict)

    body = {line: row for line, row in rows.items() if line > start}
    _require_shape(len(body), 0, spec)
    columns = {}
    for place in range(max(len(headers), max(map(len, body.values()), default=0))):
        column = [row[place] if place < len(row) else "" for row in body.values()]
        columns[place] = pd.Series(column, dtype=TEXT).str.strip()
    cells = pd.DataFrame(columns).set_axis(list(body))
    table = Table(headers, cells, spaced=delimiter == " ")
    if spec.strict:
        _require_no_doubtful_rows(body, {line: it for line, it in comments.items() if line > start})
        table.require_aligned(cells.index, strict=True)
        _require_whole_rows(body, len(headers))
    return table


def _without_comments(lines: list[str]) -> tuple[list[str], dict[int, str]]:
    """The lines with their comments blanked out, and the whole-line comments by line number."""
    lines, comments = list(lines), {}
    for number, line in enumerate(lines, 1):
        if "\0" in line:
            raise InputError(f"line {number} has a NUL byte. Save it again, as CSV UTF-8")
        if "#" in line and _COMMENT_LINE.match(line):
            comments[number], lines[number - 1] = line.strip(" \n"), ""
        elif "#" in line:
            lines[number - 1] = _TRAILING_COMMENT.sub(r"\1", line)
    return lines, comments


def _sniff(lines: list[str]) -> str:
    """The delimiter. A title would mislead the sniffer, so it starts just above the numbers."""
    from clevercsv import Sniffer

    filled = (line[:2000].strip(" \n").replace(" (", "(") for line in lines if line.strip())
    sample = list(islice(filled, MAX_PREAMBLE + SNIFFED_LINES))
    start = next((n for n, line in enumerate(sample[1:]) if has_number(line)), 0)
    dialect = Sniffer().sniff("\n".join(sample[start:][:SNIFFED_LINES]), delimiters=",;\t| ")
    return (dialect and dialect.delimiter) or ","


def _split(lines: list[str], delimiter: str) -> Rows:
    """The cells of each row that is not empty. An unclosed quote is refused."""
    stripped = (line.rstrip(" \n") + "\n" for line in lines)
    reader = csv.reader(stripped, delimiter=delimiter, skipinitialspace=True)
    # Inside a quoted cell, a further line that has a number and a delimiter.
    swallowed_row = re.compile(rf"\n(.*[{delimiter}] *-?\d|-?\d.*[{delimiter}])")
    rows, line = {}, 1
    try:
        for row in reader:
            if reader.line_num > line and any(map(swallowed_row.search, row)):
                raise csv.Error
            if "".join(row).strip():
                rows[line] = tuple(row)
            line = reader.line_num + 1
    except csv.Error:
        raise InputError(f'a " on line {line} takes in the rows after it. Remove it') from None
    return rows


def _join_units(row: tuple[str, ...], delimiter: str) -> tuple[str, ...]:
    """Strip the cells and, if spaces separate them, join `vx`, `[km` and `s-1]` into one."""
    cells: list[str] = []
    for word in map(str.strip, row):
        joined = f"{cells[-1]} {word}" if cells and delimiter == " " else ""
        if re.fullmatch(r"[^()\[\]]*[(\[][^()\[\]]*[)\]]?", joined):  # one bracket, open or closed
            cells[-1] = joined
        else:
            cells.append(word)
    return tuple(cells)


@dataclass
class _Line:
    """One of the first lines of a file, which may be a title, the header, units or data."""

    number: int
    cells: tuple[str, ...]
    is_comment: bool
    spec: TableSpec

    @cached_property
    def values(self) -> int:
        """How many cells hold a number. A comment holds none."""
        return 0 if self.is_comment else sum(map(has_number, self.cells))

    @cached_property
    def names(self) -> int:
        """How many cells name a known column. A lone name, as in `time,12:03`, labels a value."""
        count = sum(self.spec.is_header(it) for it in self.cells if it and not has_number(it))
        return 0 if count == 1 and self.values else count

    @property
    def is_data(self) -> bool:
        return self.values > 1 and self.names < 2

    @property
    def is_mostly_units(self) -> bool:
        words = [it for it in self.cells if not re.fullmatch(_NO_VALUE, it)]
        return sum(it != "t" and units.is_unit(it) for it in words) > len(words) / 2  # t is time


def _find_headers(head: list[_Line], strict: bool) -> tuple[list[str], int]:
    """The headers with their units, and the number of the last line above the data."""
    data = _first_data_row(head, strict)
    above, width = (head[: head.index(data)], len(data.cells)) if data else (head, 1)
    above = [it for it in above if not it.is_data and len(it.cells) >= min(2, width)]
    header = _choose_header(above, width) if above else None
    if not (header and header.names):
        if not data:
            raise InputError("it holds no table of numbers under a row of headers")
        if not header or len(header.cells) < width:  # the columns have no names
            return [""] * max(len(it.cells) for it in head if not it.is_comment), data.number - 1
    headers, start = list(header.cells), header.number
    below = head[head.index(header) + 1 :]  # a row of units may come before the first value
    if not (first := next((it for it in below if it.values), None)):
        return headers, start
    if row := next((it for it in below[: below.index(first)] if _is_row_of_units(it, first)), None):
        for place, unit in enumerate(row.cells[: len(headers)]):
            if not re.fullmatch(_NO_VALUE, unit) and not headers[place].endswith((")", "]")):
                headers[place] += f" ({unit.strip('()[] ')})"
        start = row.number
    return headers, start if strict else first.number - 1


def _first_data_row(head: list[_Line], strict: bool) -> _Line | None:
    """The row of numbers above which the header is sought.

    Unless `strict`, a preamble may hold numbers too. So this skips all rows above the first line
    that names known columns, and below it any row that stands alone, such as a date.
    """
    named = next((it for it in head if it.names > 1), None)
    named = named or next((it for it in head if it.names and not it.is_comment), None)
    below = [] if strict or not named else head[head.index(named) :]
    pairs = pairwise(it for it in below if not it.is_comment)
    not_alone = (one for one, two in pairs if one.is_data and two.is_data)
    return next((it for it in chain(not_alone, below, head) if it.is_data), None)


def _choose_header(lines: list[_Line], width: int) -> _Line:
    """Narrow the lines above the data down by each preference in turn, and take the last left."""
    preferences: list[Callable[[_Line], bool]] = [
        lambda it: sum(map(bool, it.cells)) > 1,  # a spreadsheet pads a title with empty cells
        lambda it: it.names > 0,
        lambda it: not it.is_comment,
        lambda it: len(it.cells) == width,
        lambda it: not it.is_mostly_units,  # as `m,m,m` and `s,rpm` are, which pass for names
    ]
    for preferred in preferences:
        if len(lines) > 1:
            lines = list(filter(preferred, lines)) or lines
    # Of a repeated header take the first, so that no row between the two is lost.
    return next(it for it in lines if it.cells == lines[-1].cells)


def _is_row_of_units(line: _Line, data: _Line) -> bool:
    """Whether a line under the headers has words where the first row of data has numbers."""
    if any(it.lower() in line.spec.words for it in line.cells):
        return False
    pairs = zip(line.cells, data.cells, strict=False)
    words = [it for it, below in pairs if has_number(below) and not re.fullmatch(_NO_VALUE, it)]
    if line.is_comment and not all(units.is_unit(word.strip("()[] ")) for word in words):
        return False
    return len(line.cells) > 1 and bool(words) and not any(map(has_number, line.cells))


def _require_whole_rows(body: Rows, width: int) -> None:
    """Refuse a short row that may be a note, or the end of a file that was cut off."""
    last, widest = next(reversed(body), 0), max(map(len, body.values()), default=0)
    for line, row in body.items():
        if len(row) < min(width, widest) and (len(row) == 1 or line == last):
            raise InputError(
                f"line {line} has fewer cells than the other rows. Remove it or, if the rest are "
                "empty, write their separators"
            )


def _require_no_doubtful_rows(body: Rows, comments: dict[int, str]) -> None:
    """Refuse a comment that may be a row, such as `#N/A,0,0`, and a row that may be a total."""
    for line, comment in comments.items():
        if not comment.startswith(("# ", "## ", '"# ')) and _NEXT_CELL.search(comment):
            raise InputError(
                f"line {line}, {shown(comment)}, starts with # but looks like a row. Mend its "
                "first value or, if it is a comment, put a space after the #"
            )
    for line in islice(reversed(body), 1):
        if re.fullmatch(r"(?i)\s*(totals?|sum|mean|average):?\s*", body[line][0]):
            raise InputError(f"line {line} looks like a row of totals. Remove it, or rename it")
