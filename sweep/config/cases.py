"""Reading `cases`: a list of mappings, or a table whose headers are the parameters' names.

A table may have a million rows, so it is converted a column at a time. Only the cells that may be
at fault become entries, which the code for typed values then judges.
"""

import re
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import Field

from sweep.config import limits
from sweep.config.bundled import find_file
from sweep.config.designs import Designs
from sweep.config.entry import Entry, Source, flattened, name_advice, parameter_value, sentence
from sweep.config.settings import SETTINGS
from sweep.config.typed import POINT_AS_SEPARATOR, refuse_separators
from sweep.errors import InputError, printable, shown, suggestion
from sweep.inputs import tables, units
from sweep.inputs.tables import TEXT, Table
from sweep.models import load_model
from sweep.models.spec import AUTO, Parameter, Value
from sweep.plan.points import CASE, Label
from sweep.plan.rounding import rounded

CASES, LABELS = "cases", "labels"

_BOOKKEEPING = ("run_id", "in_grid", "probe", CASE)  # columns of stored runs
_LEFT_OUT = r"index|level_\d+|unnamed: \d+|(remark|note|comment)s?"  # pandas's index, and notes
_EMPTY = r"(?i:|nan|<?n/?a>?|null|none)"  # as programs write a missing value
_PLAIN_LABEL = r"|-?(?:0|[1-9]\d{0,14})(?:\.\d+)?"  # a number, and no code such as 007

ParameterOf = Callable[[str, Entry], Parameter]


@dataclass
class Cases:
    """The cases in the order in which they were written, with any repeats."""

    count: int = 0
    # The place of a case, or of one of its values.
    place: Callable[[int, str | None], Entry] = lambda row, name: Entry(None, Source(CASES))
    columns: dict[str, list[Value | None]] = field(default_factory=dict)  # None if left out
    typed: dict[str, list[Entry]] = field(default_factory=dict)  # to check for a wrong unit
    labels: dict[str, tuple[Label, ...]] = field(default_factory=dict)

    def first(self, name: str) -> Entry:
        """The place of the first value of a name."""
        return self.place(
            next(n for n, it in enumerate(self.columns[name]) if it is not None), name
        )


class Header(NamedTuple):
    place: int  # from 0
    text: str
    unit: str = ""


@dataclass
class CasesReader:
    designs: Designs
    parameter_of: ParameterOf
    overridden: Collection[str]  # these names are left out
    subject: Entry | None  # the config's body or bodies, which a case may leave out

    def read(self, entry: Entry | None, labels: Entry | None, is_other: bool) -> Cases:
        """`is_other` says that the labels were written for another table, and may be missing."""
        if entry and isinstance(entry.value, str | pd.DataFrame):
            return _TableReader(self, entry, labels).read(is_other)
        if labels and not is_other:
            raise labels.error(
                f"{LABELS} names columns of a table, but {CASES} is none. Remove it."
            )
        return self._listed(entry) if entry else Cases()

    def add_own_designs(self, named: list[Value | None]) -> None:
        """Add the config's designs if a case names none, to know names such as `body.mass`."""
        if self.subject and (None in named or not named):
            for item in self.subject.items():
                self.designs.add(item)

    def _listed(self, entry: Entry) -> Cases:
        cure = "List one case or more, each like `- {rpm: 900, tilt: 5}`, or name a table's file."
        entry.read(Annotated[list[Any], Field(min_length=1)], CASES, cure)
        items, subject = entry.items(), self.designs.spec.subject
        rows = [item.fields("a case", "- {rpm: 900, tilt: 5}") for item in items]
        rows = [flattened(row, self.designs.spec) for row in rows]
        for name, each in (pair for row in rows for pair in row.items()):
            if isinstance(each.value, list):
                raise each.error(f"a case takes one value of {name}. Write a case for each value.")
        cases = Cases(len(rows), lambda row, name: rows[row].get(name or "", items[row]))
        names = {name: None for row in rows for name in row if name not in self.overridden}
        if subject in names:
            named = [self.designs.add(row[subject]) if subject in row else None for row in rows]
            cases.columns[subject] = [*named]
        self.add_own_designs(cases.columns.get(subject, []))
        for name in (it for it in names if it != subject):
            cases.typed[name] = [row[name] for row in rows if name in row]
            parameter = self.parameter_of(name, cases.typed[name][0])
            cases.columns[name] = [
                parameter_value(row[name], parameter) if name in row else None for row in rows
            ]
            for each in cases.typed[name]:
                refuse_separators(each, parameter, bool(self.designs.spec.parameter(name)))
        return replace(cases, columns={name: cases.columns[name] for name in names})


class _TableReader:
    """Reads cases from a file or a DataFrame."""

    def __init__(self, reader: CasesReader, entry: Entry, labels: Entry | None) -> None:
        self.reader, self.designs, self.spec = reader, reader.designs, reader.designs.spec
        self.labels = {it.text.strip(): it for it in labels.items()} if labels else {}
        self.data: Path | pd.DataFrame = entry.value
        self.whole = Entry(None, Source(CASES, entry.source.folder))
        if isinstance(entry.value, str):
            try:
                self.data = path = find_file(entry.value, entry.source.folder, {}, "table")
            except InputError as error:
                raise entry.located(error) from error
            self.whole = Entry(None, Source(str(path), path.parent))
            self.designs.files.append(path)
        # A trajectory's `x` is the parameter `start.x`.
        optional = (it.name for it in self.spec.parameters if it.optional and "." in it.name)
        self.state = {name.partition(".")[2]: name for name in optional}
        self.headers: dict[str, Header] = {}

    def read(self, is_other: bool) -> Cases:
        words = (AUTO, *(word for it in self.spec.parameters for word in it.choices))
        spec = tables.TableSpec(
            self._is_header, limits.AXIS_VALUES, limits.TABLE_BYTES, strict=True, words=words
        )
        try:
            self.table = table = tables.read_table(self.data, spec, self._require_cases)
        except InputError as error:
            raise self.whole.located(error) from error
        subject, cases = self.spec.subject, Cases(len(table.cells), self._place)
        headers = [Header(place, text) for place, text in enumerate(table.headers)]
        if is_other:
            present = {text.lower() for text in table.headers}
            self.labels = {k: v for k, v in self.labels.items() if k.lower() in present}
        for name, entry in self.labels.items():
            headers.remove(header := self._label_header(name, entry, headers))
            cases.labels[name] = _label_values(table.cells[header.place])
        for header in (it for it in headers if it.text.lower() == subject):
            self._add(subject, header)
            if subject not in self.reader.overridden:
                cases.columns[subject] = self._designs()
        self.reader.add_own_designs(cases.columns.get(subject, []))
        self._match([it for it in headers if it.text.lower() != subject])
        names = [it for it in self.headers if it not in (subject, *self.reader.overridden)]
        cells = table.cells[[self.headers[name].place for name in names]]
        try:
            cells = tables.with_decimal_points(cells)
        except InputError as error:
            raise self.whole.located(error) from error
        for name in names:
            parameter = self.reader.parameter_of(name, self.whole)
            column = cells[self.headers[name].place]
            if parameter.choices:
                cases.columns[name] = self._words(name, partial(_choice, parameter=parameter))
            else:
                cases.columns[name], cases.typed[name] = self._numbers(parameter, column)
        filled = {k: v for k, v in cases.columns.items() if any(it is not None for it in v)}
        return replace(cases, columns=filled)

    def _place(self, row: int, name: str | None = None) -> Entry:
        """A row, or its cell of that name. A file of text or a sheet is known by its lines."""
        label, line = self.whole.source.label, self.table.cells.index[row]
        if isinstance(self.data, pd.DataFrame):
            label = f"{label}.iloc[{row}]"
        elif self.data.suffix.lower() == ".parquet":
            label = f"{label}, row {row} (from 0)"
        else:
            label = f"{label}:{line}"
        if name not in self.headers:
            return Entry(None, replace(self.whole.source, label=label))
        header = self.headers[name]
        label = f"{label}, column {shown(header.text)}"
        source = replace(self.whole.source, label=label, header=header.text)
        cell = self.table.cells[header.place].iloc[row]
        return Entry(cell if isinstance(cell, str) else float(cell), source)

    def _is_header(self, cell: str) -> bool:
        names = {_normalized(name) for name, _ in units.header_splits(cell)}
        known = {self.spec.subject, *self.state, *(it.name for it in self.spec.parameters)}
        return bool(names & known) or cell.lower().startswith(f"{self.spec.subject}.")

    def _require_cases(self, table: Table) -> Table:
        """Refuse a table, or pass over a sheet, that can hold no cases."""
        if not any(map(self._is_header, table.headers)):
            first = next(filter(None, table.headers), None)
            if first is None or tables.has_number(first):
                example = ",".join(it.name for it in self.spec.parameters[:2])
                raise InputError(f"it has no headers. Name its columns, as in {example}")
            advice = suggestion(first, (it.name for it in self.spec.parameters))
            raise InputError(
                f"none of its headers is a parameter of model {self.spec.name}. For "
                f"{shown(first)}, {advice}"
            )
        if table.cells.empty:
            raise InputError("it has headers and no rows. Add a row for each case")
        return table

    def _label_header(self, name: str, entry: Entry, headers: list[Header]) -> Header:
        alike = (it for it in headers if it.text.lower() == name.lower())
        header = min(alike, key=lambda it: it.text != name, default=None)
        if header is None:
            advice = suggestion(name, filter(None, (it.text for it in headers)))
            raise entry.error(f"{self.whole.place} has no column {shown(name)}; {advice}")
        taken = {*_BOOKKEEPING, "dt", *(it.name for it in self.spec.summary)}
        if name in taken or self.spec.parameter(name) or name.split(".")[0] == self.spec.subject:
            raise entry.error(
                f"the results have a column {name} of their own. Give the table's another name."
            )
        return header

    def _match(self, headers: list[Header]) -> None:
        """Find the parameter of each header. Only sweep's own results and notes are passed over."""
        spec, designs = self.spec, list(self.designs.by_name.values())
        known = [it.name for it in spec.parameters]
        known += [f"{spec.subject}.{key}" for key in self.designs.numbers]
        names = {_normalized(name): name for name in known}
        names = self.state | {_normalized(k): v for k, v in self.state.items()} | names
        sampled = {it.name for it in (*spec.trajectory(designs), *load_model(spec.name).derived)}
        sampled -= names.keys()
        results = {*_BOOKKEEPING, "t", *(it.name for it in spec.summary)} - names.keys()
        if any(it.text == "run_id" for it in headers):
            results.add("dt")
        measured = []
        for header in headers:
            plain = _normalized(units.split_header(header.text)[0])
            if plain in sampled and header.text not in known:
                measured.append(header)
            elif plain not in results and not self._is_left_out(header):
                name, unit = next(self._readings(header.text, names), (None, ""))
                if name is None:
                    raise self._unknown(header, known)
                self._add(name, header._replace(unit=unit))
        # Beside a whole state these add nothing. Otherwise `tilt_deg` was likely meant as `tilt`.
        if measured and not (self.state and self.headers.keys() >= {*self.state.values()}):
            text = measured[0].text
            meant = next(self._readings(text, names), None)
            rename = f"Rename it {meant[0]} to launch at its values" if meant else "Remove it"
            raise self.whole.error(
                f"the column {shown(text)} is a result in a trajectory, and no parameter. "
                f"{rename}, or give {LABELS}={text} to keep it as a label."
            )
        for name, header in self.headers.items():
            try:
                if header.unit:
                    units.factor(header.unit, spec.unit(name))
            except ValueError as error:
                raise self.whole.error(f"in the header {shown(header.text)}, {error}") from None

    def _readings(self, header: str, names: Mapping[str, str]) -> Iterator[tuple[str, str]]:
        """Each parameter and unit that a header may stand for: drop (mm), drop_mm, drop in mm."""
        if header in names.values():
            yield header, ""
        for written, unit in units.header_splits(header):
            if (name := names.get(_normalized(written))) is None:
                continue
            own = self.spec.unit(name)
            is_bracketed = unit == units.split_header(header)[1]
            if is_bracketed or (not unit[:1].isdigit() and units.converts(unit, own)):
                yield name, "" if unit in ("-", own) else unit

    def _is_left_out(self, header: Header) -> bool:
        if header.text:
            return bool(re.fullmatch(_LEFT_OUT, header.text.lower()))
        return header.place == 0 or bool(_is_empty(self.table.cells[header.place]).all())

    def _unknown(self, header: Header, known: list[str]) -> InputError:
        if not (text := header.text):
            return self.whole.error(f"column {header.place + 1} has no header. Name it.")
        name = _normalized(units.split_header(text)[0])
        if name in SETTINGS:
            return self.whole.error(
                f"{name} is a setting, which all the runs share. Remove the column "
                f"{shown(text)}, and give {name}=VALUE."
            )
        advice = name_advice(name, known, known)
        if advice.startswith("choose") and "." not in name:
            advice = "rename it if it stands for one"
        labels = printable(",".join([*self.labels, text]))
        return self.whole.error(
            f"the column {shown(text)} is not a parameter of model {self.spec.name}; "
            f"{sentence(advice)} If it only labels the rows, give "
            f"{LABELS}={shown(labels) if ' ' in labels else labels}, and the results will have it."
        )

    def _add(self, name: str, header: Header) -> None:
        if (first := self.headers.setdefault(name, header)) != header:
            raise self.whole.error(
                f"columns {first.place + 1} ({shown(first.text)}) and {header.place + 1} "
                f"({shown(header.text)}) are both {name}. Remove one."
            )

    def _words(self, name: str, read: Callable[[Entry], Value]) -> list[Value | None]:
        """A column of text, of which each distinct cell is read once."""
        cells = self.table.cells[self.headers[name].place]
        codes, _ = pd.factorize(cells.mask(_is_empty(cells)))
        distinct, rows = np.unique(codes, return_index=True)
        values = [read(self._place(row, name)) for row in rows[distinct >= 0]]
        return np.array([*values, None], object)[codes].tolist()

    def _designs(self) -> list[Value | None]:
        """A cell is a path, or what results call one of the config's own designs."""
        own = {
            self.designs.inline_name if isinstance(it.value, dict) else Path(it.text).stem: it
            for it in (self.reader.subject.items() if self.reader.subject else ())
        }
        return self._words(self.spec.subject, lambda it: self.designs.add(own.get(it.value) or it))

    def _numbers(
        self, parameter: Parameter, cells: pd.Series
    ) -> tuple[list[Value | None], list[Entry]]:
        """A column's values in the parameter's unit, and its least and its greatest bare number."""
        name, unit = parameter.name, self.headers[parameter.name].unit

        def judge(row: int) -> Value:
            entry = self._place(row, name)
            if unit and re.fullmatch(units.DECIMAL, str(cells.iloc[row])):
                entry = replace(entry, value=f"{cells.iloc[row]} {unit}")
            elif np.isfinite(values[row]):
                entry = replace(entry, value=cells.iloc[row])
            return parameter_value(entry, parameter)

        values, suffixes = _split_amounts(cells)
        is_empty, is_auto = _is_empty(cells), np.zeros(len(cells), bool)
        is_bare = np.isfinite(values) & (suffixes == "")
        suffixes = np.where(is_bare, unit, suffixes)
        for suffix in filter(None, pd.unique(suffixes[~is_empty])):
            judge((rows := np.flatnonzero(suffixes == suffix))[0])
            if np.isnan(values[rows[0]]):  # the only word that passes
                is_auto[rows] = True
            else:
                values[rows] = units.converted(values[rows], suffix, parameter.unit)
        if ((values < parameter.low) | (values > parameter.high)).any():  # as 1.0000000000000002 is
            values[:] = rounded(name, values.tolist())
        is_allowed = np.isfinite(values) & (parameter.low <= values) & (values <= parameter.high)
        if parameter.whole:
            is_allowed &= values == np.round(values)
        for row in np.flatnonzero(~(is_allowed | is_empty | is_auto))[:1]:
            judge(row)
        self._refuse_thousands(parameter)
        column = (values + 0.0).astype(object)
        column[is_empty], column[is_auto] = None, AUTO
        bare = np.flatnonzero(is_bare & (values != 0) & (not unit))
        ends = [bare[end(abs(values[bare]))] for end in (np.argmin, np.argmax) if len(bare)]
        return column.tolist(), [replace(self._place(it, name), value=column[it]) for it in ends]

    def _refuse_thousands(self, parameter: Parameter) -> None:
        """Refuse spins such as 2.200, unless another cell shows that points mark decimals."""
        cells = self.table.cells[self.headers[parameter.name].place]
        if cells.dtype == TEXT and parameter.unit == "rpm":
            rows = np.flatnonzero(cells.str.contains(".", regex=False))
            if len(rows) and cells.iloc[rows].str.fullmatch(POINT_AS_SEPARATOR).all():
                is_own = bool(self.spec.parameter(parameter.name))
                if not self.headers[parameter.name].unit:
                    refuse_separators(self._place(rows[0], parameter.name), parameter, is_own)


def _normalized(name: str) -> str:
    return re.sub(r"[\s-]+", "_", name.strip().lower())


def _choice(entry: Entry, parameter: Parameter) -> Value:
    """A spreadsheet capitalises the words that are typed into it."""
    is_known = str(entry.value).lower() in parameter.choices
    return parameter_value(
        replace(entry, value=entry.value.lower()) if is_known else entry, parameter
    )


def _is_empty(cells: pd.Series) -> np.ndarray:
    return (cells.str.fullmatch(_EMPTY) if cells.dtype == TEXT else cells.isna()).to_numpy(bool)


def _split_amounts(cells: pd.Series) -> tuple[np.ndarray, np.ndarray]:
    """The number that each cell starts with, or NaN, and the rest of it."""
    if cells.dtype != TEXT:
        return cells.to_numpy(float, copy=True), np.full(len(cells), "", object)
    parts = pc.extract_regex(pa.array(cells), rf"(?s)^(?P<amount>{units.DECIMAL}|)\s*(?P<rest>.*)")
    amounts, rests = parts.flatten()
    amounts = pc.if_else(pc.equal(amounts, ""), "nan", amounts).cast(pa.float64())
    return np.array(amounts), np.array(rests, object)


def _label_values(cells: pd.Series) -> tuple[Label, ...]:
    """Whole numbers, other numbers or else text, with None for an empty cell."""
    values = _split_amounts(cells)[0]
    known = values[np.isfinite(values)]
    if cells.dtype == TEXT:
        merges = len(np.unique(known)) < cells[cells != ""].nunique()  # as of 1.1 and 1.10
        if merges or not cells.str.fullmatch(_PLAIN_LABEL).all():
            return tuple(each or None for each in cells.tolist())
    kind = int if ((known == known.round()) & (abs(known) <= 2**53)).all() else float
    return tuple(kind(each) if np.isfinite(each) else None for each in values.tolist())
