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
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import accumulate, chain, islice, pairwise
from pathlib import Path
from typing import IO, Any, TypeVar

import pandas as pd
import pyarrow as pa
from python_calamine import CalamineError, CalamineWorkbook, CellError

from sweep.errors import InputError, shown
from sweep.inputs import units

MAX_COLUMNS = 200
MAX_PREAMBLE = 200  # the header is sought in this many rows
SNIFFED_LINES = 120
CHUNK = 100_000  # characters of a long file that are read at a time
WORKBOOK_MARKUP = 3  # a workbook's XML may be this many times the limit on bytes
TEXT = pd.StringDtype("pyarrow")

_NUMBER = re.compile(r"(?!1/[a-z]|\d+(st|nd|rd|th)\b|\d+ ?[a-z]{2,} [a-z])[-+−]?[.,]?\d")
_DIGITS_AND_MARKS = r"[-+]?[\d.,]*\d[\d.,]*(?:[eE][-+]?\d+)?"  # a number in any locale
_SPACED_DIGITS = "[\xa0\u202f]([0-9]{3})"  # a no-break space marks thousands
_NO_VALUE = r"(?i:|[-–—?]+|nan|nat|<?n/?a>?|null|none|[-+]?(?:inf|infinity|∞)|#.*)"
_COMMENT_LINE = re.compile(r' *(?:#|"# )')
_NO_ROW = re.compile(r'\n(?: *#|"# |[ \t,;|]*(?=\n))')  # a comment, or an empty line
_FILLED_CELL = re.compile(rb'<c r="([A-Z]+)(\d+)"[^>]*><(?:v>|is>|f)')  # in the XML of an .xlsx
_TABLE_IN_ZIP = re.compile(r"(?i)(?!(.*/)?(meta|__MACOSX)/).*\.(csv|tsv|txt)")  # meta is phyphox's
_UNREADABLE = (zipfile.BadZipFile, zlib.error, CalamineError, RuntimeError, OSError, ValueError)
_SPLIT_UNIT = re.compile(r"((?<![)\]])\0)?[(\[][^()\[\]]*[)\]]")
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
    spaced: bool = False  # runs of spaces separate the columns, so an empty cell leaves no trace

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
        extra = cells.iloc[:, width:].map(bool if strict else has_number)
        if len(long := lines[extra.any(axis=1)]):
            raise InputError(f"line {long[0]} has more values than there are headers. {cure}")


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
    """Whether a cell is a number, with any unit. `1/min`, `2nd` and `12 rows saved` aren't."""
    return bool(_NUMBER.match(cell))


def with_decimal_points(cells: pd.DataFrame) -> pd.DataFrame:
    """Text columns with a point as their decimal mark, and no thousands separators.

    What a comma means is decided from all the cells together. If they leave it open, this raises.
    """
    text = {name: it.str.replace("−", "-") for name, it in cells.items() if it.dtype == TEXT}
    text = {name: it.str.replace(_SPACED_DIGITS, r"\1", regex=True) for name, it in text.items()}
    if any(it.str.contains(",", regex=False).any() for it in text.values()):
        thousands = _thousands_separator(pd.concat(text.values()))
        for name, it in text.items():
            plain = it.str.replace(thousands, "").str.replace(",", ".")
            text[name] = plain.where(it.str.fullmatch(r"[-+\d.,:eE]+"), it)
    return pd.DataFrame({name: text.get(name, it) for name, it in cells.items()})


def to_numbers(cells: pd.Series, header: str) -> "pd.Series[float]":
    """A column of `with_decimal_points` as floats, with NaN for an empty cell, n/a and the like."""
    if cells.dtype != TEXT:
        return cells
    is_number = cells.str.fullmatch(units.DECIMAL)
    for line, word in cells[~(is_number | cells.str.fullmatch(_NO_VALUE))].items():
        where = f"line {line} has {shown(word)} under {shown(header)}"
        raise InputError(f"{where}, which is not a number. Correct it")
    return cells.where(is_number).astype(float)


def _thousands_separator(cells: pd.Series) -> str:
    """The mark that can only be a thousands separator in these cells, or "" if none has a comma."""
    cells = cells[cells.str.fullmatch(_DIGITS_AND_MARKS)]
    commas, points = (cells[cells.str.contains(mark, regex=False)] for mark in ",.")
    if commas.empty:
        return ""
    grouped = r"[-+]?[1-9]\d?\d?(?:[{}]\d\d\d)+(?:[{}]\d*)?".format  # by thousands and decimal mark
    first = [f"{shown(it.iloc[0])} on line {it.index[0]}" for it in (commas, points) if len(it)]
    cure = "Write numbers with a decimal point alone"
    if commas.str.fullmatch(grouped(",", ".")).all():
        if not points.str.fullmatch(grouped(".", ",")).all():
            return ","
        raise InputError(f"the comma of {first[0]} may mark thousands or decimals. {cure}")
    if points.str.contains(",", regex=False).all():
        return "."
    both = " and ".join(first)
    raise InputError(f"it has {both}, so a comma or a point may mark thousands. {cure}")


def _read_sheets(path: Path, spec: TableSpec) -> dict[str, list[str] | pd.DataFrame]:
    """The lines or the cells of each table in a file, by name. Sizes are checked first."""
    suffix = path.suffix.lower()
    try:
        _require_size(spec, size=path.stat().st_size)
        with path.open("rb") as file:  # given a name, Arrow may take it for a URI
            if suffix == ".zip":
                archive = zipfile.ZipFile(file)
                members = [it for it in archive.infolist() if _TABLE_IN_ZIP.fullmatch(it.filename)]
                _require_size(spec, size=sum(it.file_size for it in members))
                return {it.filename: _read_lines(archive.open(it), spec) for it in members}
            if suffix in (".xlsx", ".xlsm", ".xls", ".ods"):
                return dict(_read_workbook(file, spec))
            if suffix != ".parquet":
                return {"": _read_lines(file, spec)}
            import pyarrow.parquet as pq

            stored = pq.read_metadata(file)
            _require_size(spec, stored.num_rows, stored.num_columns)
            return {"": pd.read_parquet(file)}
    except UnicodeDecodeError:
        raise InputError("it is not UTF-8 text. Save it as CSV UTF-8, or as .xlsx") from None
    except _UNREADABLE as error:
        if cause := getattr(error, "strerror", None):
            raise InputError(f"it can't be read: {cause}") from None
        raise InputError(f"it can't be read as a {suffix or 'text'} file. Save it again") from None


def _read_workbook(file: IO[bytes], spec: TableSpec) -> Iterator[tuple[str, pd.DataFrame]]:
    parts = (archive := zipfile.ZipFile(file)).infolist() if zipfile.is_zipfile(file) else []
    _require_size(spec, size=sum(it.file_size for it in parts) // WORKBOOK_MARKUP)
    # calamine builds a sheet whole, so its size is first judged by the last cells of each megabyte.
    for xml in (archive.open(it) for it in parts if it.filename.startswith("xl/worksheets/")):
        while chunk := xml.read(2**20):
            for letters, row in _FILLED_CELL.findall(chunk[-(2**14) :]):
                column = sum((it - ord("@")) * 26**n for n, it in enumerate(letters[::-1]))
                _require_size(spec, int(row) - MAX_PREAMBLE, column)
    file.seek(0)
    book = CalamineWorkbook.from_filelike(file)
    for name in (it for it in book.sheet_names if not it.startswith("Metadata ")):  # of phyphox
        if end := (sheet := book.get_sheet_by_name(name, load_merged_cells=False)).end:
            _require_size(spec, end[0] - MAX_PREAMBLE, end[1] + 1)
            rows = partial(sheet.to_python, skip_empty_area=False, preserve_errors=True)
            if end[0] >= spec.max_rows:
                head = _as_lines(rows(nrows=2 * MAX_PREAMBLE))
                _find_body(head, spec, "\t", more=[end[0] + 1 - len(head)])
            yield name, pd.DataFrame(rows(), dtype=object)


def _read_lines(file: IO[bytes], spec: TableSpec) -> list[str]:
    with io.TextIOWrapper(file, encoding="utf-8-sig") as text:
        chunks = iter(lambda: text.read(CHUNK) + text.readline(CHUNK), "")
        if len(head := next(chunks, "")) > CHUNK:  # the rest is counted before it is kept
            counts = (it.count("\n") + 1 - len(_NO_ROW.findall(f"\n{it}\n")) for it in chunks)
            _find_body(head.split("\n"), spec, more=counts)
        text.seek(0)
        return list(text)


def _require_size(spec: TableSpec, rows: int = 0, columns: int = 0, size: int = 0) -> None:
    sizes = {"rows": rows, "columns": columns, "MB": size / 1e6}
    limits = {"rows": spec.max_rows, "columns": MAX_COLUMNS, "MB": spec.max_bytes // 10**6}
    for unit in (it for it in sizes if sizes[it] > limits[it]):
        raise InputError(f"it is past the limit of {limits[unit]:,} {unit}. Save less of it")


def _from_frame(frame: pd.DataFrame, spec: TableSpec) -> Table:
    """The table of a DataFrame, whose rows get the line numbers that they would have in a CSV."""
    _require_size(spec, len(frame) - MAX_PREAMBLE, frame.shape[1])
    if any(name is not None and name not in frame for name in frame.index.names):
        frame = frame.reset_index()
    named = frame.columns.dtype.kind not in "iuf"
    headers = [str(name).strip() if named else "" for name in frame.columns]
    is_headed = spec.strict and any(map(spec.is_header, headers))
    # Otherwise text may hold a title or a row of units.
    if all(kind.kind == "O" for kind in frame.dtypes) and not is_headed:
        rows = frame.astype(object).fillna("").to_numpy().tolist()
        return _from_lines(_as_lines([headers, *rows] if named else rows), spec, "\t")
    _require_size(spec, *frame.shape)
    columns: dict[int, pd.Series] = {}
    for place, (_, column) in enumerate(frame.set_axis(range(2, len(frame) + 2)).items()):
        column = column.dt.total_seconds() if column.dtype.kind == "m" else column
        if column.dtype == "float32":  # by way of its digits, so that 0.1 is 0.1 as in a CSV
            digits = pa.array(column).cast(pa.string())
            column = digits.cast(pa.float64()).to_pandas().set_axis(column.index)
        is_long = column.dtype.kind in "iu" and (column.abs() > 2**53).any()  # a float loses digits
        if column.dtype.kind in "iuf" and not is_long:
            columns[place] = column.astype(float)
        else:
            columns[place] = column.astype(TEXT).fillna("").str.strip()
    return Table(headers, pd.DataFrame(columns))


def _as_lines(rows: list[list[Any]]) -> list[str]:
    def written(cell: object) -> str:
        text = str(cell.value if isinstance(cell, CellError) else cell)
        return text.removesuffix(".0") if type(cell) is float else re.sub(r"[\t-\r]", " ", text)

    csv.writer(text := io.StringIO(), delimiter="\t").writerows(map(written, it) for it in rows)
    return text.getvalue().split("\r\n")[:-1]


def _from_lines(lines: list[str], spec: TableSpec, delimiter: str = "") -> Table:
    headers, body, comments, spaced = _find_body(lines, spec, delimiter)
    columns = {}
    for place in range(max([len(headers), *map(len, body.values())])):
        column = [row[place] if place < len(row) else "" for row in body.values()]
        columns[place] = pd.Series(column, dtype=TEXT).str.strip()
    table = Table(headers, pd.DataFrame(columns).set_axis(list(body)), spaced)
    if spec.strict:
        _require_no_doubtful_rows(table, body, comments)
    return table


def _find_body(
    lines: list[str], spec: TableSpec, delimiter: str = "", more: Iterable[int] = ()
) -> tuple[list[str], Rows, dict[int, str], bool]:
    """The headers, the rows and comments below, and `Table.spaced`. `more` counts further rows."""
    lines, comments = _without_comments(lines)
    delimiter = delimiter or _sniff(lines, spec)
    rows = _split(lines, delimiter)
    _require_size(spec, columns=max(map(len, rows.values()), default=0))

    # A header or a row of units may be a comment, as NumPy's savetxt writes them.
    end = max(top := dict(islice(rows.items(), MAX_PREAMBLE)), default=0)
    for number in [line for line in comments if line < end][-MAX_PREAMBLE:]:
        for row in _split([comments[number].lstrip("# ")], delimiter).values():
            top[number] = row
    head = [_Line(n, _join_units(top[n], delimiter), n in comments, spec) for n in sorted(top)]
    headers, start = _find_headers(head, spec.strict)

    body = {line: row for line, row in rows.items() if line > start}
    for count in accumulate(more, initial=len(body)):
        _require_size(spec, count)
    if (spaced := delimiter == " ") and len(set(map(len, body.values()))) > 1:
        # An empty cell does leave a trace if single spaces line all the rows up, as Tracker's do.
        exact = {n: tuple(*csv.reader([lines[n - 1]], delimiter=" ")) for n in body}
        tight = any(len(it) == len(headers) and it == exact[n][: len(it)] for n, it in body.items())
        if tight and len(set(map(len, exact.values()))) == 1:
            body, spaced = exact, False
    return headers, body, {line: it for line, it in comments.items() if line > start}, spaced


def _without_comments(lines: list[str]) -> tuple[list[str], dict[int, str]]:
    """The lines with their comments blanked out, and the whole-line comments by line number."""
    lines, comments = list(lines), {}
    for number, line in enumerate(lines, 1):
        if "\0" in line:
            raise InputError(f"line {number} has a NUL byte. Save it again, as CSV UTF-8")
        if line.startswith("```"):  # a Markdown fence
            lines[number - 1] = ""
        elif "#" in line and _COMMENT_LINE.match(line):
            comments[number], lines[number - 1] = line.strip(" \n"), ""
        elif "#" in line:
            lines[number - 1] = _TRAILING_COMMENT.sub(r"\1", line)
    return lines, comments


def _sniff(lines: list[str], spec: TableSpec) -> str:
    """The delimiter. A title would mislead the sniffer, so it starts just above the numbers."""
    from clevercsv import Sniffer

    filled = (line[:500].strip(" \n").replace(" (", "(") for line in lines if line.strip())
    sample = list(islice(filled, MAX_PREAMBLE + SNIFFED_LINES))
    first = units.split_header("".join(sample[:1]).strip())[0]
    if spec.strict and spec.is_header(first) and re.fullmatch(r"[\w.]+", first):
        return "\t"  # a single column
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
    text = "\0".join(map(str.strip, row))  # no cell has a NUL
    if delimiter == " ":
        text = _SPLIT_UNIT.sub(lambda it: it[0].replace("\0", " "), text)
    return tuple(text.split("\0"))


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

    def words_over(self, data: "_Line") -> list[str]:
        """The words that stand where a row of data has numbers."""
        cells = (it for it, below in zip(self.cells, data.cells, strict=False) if has_number(below))
        return [it for it in cells if not has_number(it) and not re.fullmatch(_NO_VALUE, it)]


def _find_headers(head: list[_Line], strict: bool) -> tuple[list[str], int]:
    """The headers with their units, and the number of the last line above the data."""
    data = _first_data_row(head, strict)
    above, width = (head[: head.index(data)], len(data.cells)) if data else (head, 1)
    above = [it for it in above if not it.is_data and len(it.cells) >= min(2, width)]
    header = _choose_header(above, width) if above else None
    if not (header and header.names):
        if not data:
            raise InputError("it holds no table of numbers under a row of headers")
        after = next((it for it in head if it.number > data.number and it.is_data), data)
        if data.words_over(after) and not (header and len(header.words_over(after)) > 1):
            header = data  # headers with numbers among them, as `t,1,2`
        elif not header or len(header.cells) < width:  # the columns have no names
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
        lambda it: it.names > 1 or not it.spec.strict,  # a row of words may hold a name by chance
    ]
    for preferred in preferences:
        lines = list(filter(preferred, lines)) or lines
    # Of a repeated header take the first, so that no row between the two is lost.
    return next(it for it in lines if it.cells == lines[-1].cells)


def _is_row_of_units(line: _Line, data: _Line) -> bool:
    """Whether a line under the headers has words where the first row of data has numbers."""
    if any(it.lower() in line.spec.words or has_number(it) for it in line.cells):
        return False
    words = line.words_over(data)
    if line.is_comment and not all(units.is_unit(word.strip("()[] ")) for word in words):
        return False
    return len(line.cells) > 1 and (bool(words) or not "".join(line.cells).strip("-–—"))


def _require_no_doubtful_rows(table: Table, body: Rows, comments: dict[int, str]) -> None:
    """Refuse a comment that may be a row, and a row that may be a note, a total or cut off."""
    for line, comment in comments.items():
        if not comment.startswith(("# ", "## ", '"# ')) and _NEXT_CELL.search(comment):
            raise InputError(
                f"line {line}, {shown(comment)}, starts with # but looks like a row. Mend its "
                "first value or, if it is a comment, put a space after the #"
            )
    last = next(reversed(body), 0)
    if last and re.fullmatch(r"(?i)\s*(totals?|sum|mean|average):?\s*", body[last][0]):
        raise InputError(f"line {last} looks like a row of totals. Remove it, or rename it")
    table.require_aligned(table.cells.index, strict=True)
    width = min(len(table.headers), max(map(len, body.values()), default=0))
    for line, row in body.items():
        if len(row) < width and (len(row) == 1 or line == last):
            raise InputError(
                f"line {line} has fewer cells than the other rows. Remove it or, if the rest are "
                "empty, write their separators"
            )
