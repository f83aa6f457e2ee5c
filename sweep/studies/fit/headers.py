"""Matching the headers of a measurement to the columns of a trajectory, and to their units."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from sweep.errors import InputError, shown, suggestion
from sweep.inputs.units import converts, header_splits, is_unclear, split_header
from sweep.models.spec import Column
from sweep.report.text import listing

TIME = Column(
    "t",
    "s",
    "time, by the measurement's own clock",
    aliases=(
        *("time", "elapsed", "elapsed_time", "timestamp", "seconds", "seconds_elapsed"),
        "run_time",
        *("zeit", "temps", "tiempo", "tempo", "tijd"),
    ),
)
ERROR = "_error"  # after the name of a quantity, it names a column of standard errors
MAX_LISTED = 8  # headers in a message

_IN_BRACKETS = re.compile(r"[(\[]([^()\[\]]*)[)\]]")


class Source(NamedTuple):
    """The column of the table that a quantity is read from."""

    place: int  # from 0
    header: str
    unit: str  # empty if none is given
    explicit: bool = False  # the unit was given with --column

    @property
    def label(self) -> str:
        return self.header or str(self.place + 1)


def error_of(column: Column) -> Column:
    """The column that states a quantity's standard error in each row."""
    aliases = tuple(each + ERROR for each in column.aliases)
    return Column(
        column.name + ERROR, column.unit, f"stated error of {column.name}", aliases=aliases
    )


def read_choices(typed: Sequence[str]) -> dict[str, str]:
    """The header for each name, from the options --column NAME=HEADER."""
    choices: dict[str, str] = {}
    for name, equals, header in (each.partition("=") for each in typed):
        if not equals:
            raise InputError(
                f'--column {shown(name)}: write NAME=HEADER, as in --column "t=Time (ms)".'
            )
        if choices.setdefault(name.strip(), header) != header:
            raise InputError(f"--column gives {shown(name)} twice. Give it one header.")
    return choices


def resolve_aliases(choices: Mapping[str, object], known: Mapping[str, Column]) -> dict[str, str]:
    """The choices, with each alias replaced by the name of its trajectory column."""
    found = {}
    for name, header in choices.items():
        column = next((it.name for it in known.values() if _is_name_of(str(name), it)), None)
        if column is None:
            raise InputError(
                f"--column: {shown(name)} is not a trajectory column; {suggestion(name, known)}"
            )
        found[column] = "" if header is None else str(header).strip()
    return found


def is_header(cell: str, known: Mapping[str, Column], choices: Mapping[str, str]) -> bool:
    """Whether a cell is a header that --column chose, or names a known quantity."""
    name = _normalized(split_header(cell)[0])
    if any(name == _normalized(split_header(it)[0]) for it in choices.values() if it):
        return True
    return any(_unit_if_named(cell, it) is not None for it in known.values())


def find_sources(
    headers: Sequence[str], known: Mapping[str, Column], choices: Mapping[str, str]
) -> dict[str, Source]:
    """The table's column for each quantity: as --column chose it, or else by its header."""
    found = {name: _chosen_source(headers, known[name], it) for name, it in choices.items() if it}
    taken = [each.place for each in found.values()]
    if twice := [it.header for it in found.values() if taken.count(it.place) > 1]:
        raise InputError(f"--column takes {shown(twice[0])} twice. Give each quantity its own")
    for column in (each for each in known.values() if each.name not in choices):
        sources = [
            Source(place, header, unit)
            for place, header in enumerate(headers)
            if place not in taken and (unit := _unit_if_named(header, column)) is not None
        ]
        if len(sources) > 1:
            which = listing([f"{it.place + 1} ({shown(it.header)})" for it in sources[:4]])
            raise InputError(
                f"columns {which} could each be {column.name}. Choose by header or by number, "
                f"as in --column {column.name}={sources[0].place + 1}"
            )
        if sources:
            found[column.name] = sources[0]
    if TIME.name not in found:
        raise InputError(
            f"{_list_headers(headers)}, and none is called time. Give --column t=HEADER"
        )
    if len(found) == 1:
        raise InputError(_nothing_to_fit(headers, found[TIME.name], known))
    return found


def _chosen_source(headers: Sequence[str], column: Column, chosen: str) -> Source:
    """The source that a header or a column's number picks, with or without a unit after it."""
    (name, unit), every = split_header(chosen), list(enumerate(headers))
    places = (
        [n for n, header in every if header == chosen]
        or [n for n, header in every if _normalized(header) == _normalized(chosen)]
        or [n for n, header in every if _normalized(split_header(header)[0]) == _normalized(name)]
        or [n for n, _ in every if name == str(n + 1)]
    )
    if not places:
        raise InputError(
            f"it has no column {shown(chosen)} for {column.name}: {_list_headers(headers)}"
        )
    if len(places) > 1:
        raise InputError(
            f"several columns are called {shown(chosen)}. Give the number of one, as in "
            f"--column {column.name}={places[0] + 1}"
        )
    header = headers[places[0]]
    if name != str(places[0] + 1) and name in (str(n + 1) for n, _ in every):
        raise InputError(f"{shown(name)} is a header, and another column's number. Rename it")
    bracketed, *others = (it for _, it in header_splits(header))
    others += _IN_BRACKETS.findall(header)  # as in "Time (ms) Run #1"
    stated = [
        *filter(None, [bracketed]),
        *(it for it in [*others, header] if it and converts(it, column.unit)),
        *(it for it in others if is_unclear(it) or it == "1/s"),  # to refuse x_px, not ignore px
    ]
    return Source(places[0], header, unit or next(iter(stated), ""), explicit=bool(unit))


def _unit_if_named(header: str, column: Column) -> str | None:
    """The unit in a header, perhaps empty, if the header names this column. Otherwise None."""
    for name, unit in header_splits(header):
        if _is_name_of(name, column) and (
            unit == split_header(header)[1] or converts(unit, column.unit)
        ):
            return unit or (column.unit if _normalized(name).endswith(column.unit) else "")
    return None


def _normalized(name: str) -> str:
    """A name in lower case, without punctuation. ±, primes and accents stay, as ±θ is not θ."""
    return "_".join(re.findall(r"(?:[^\W_]|[±'\u2032\u0300-\u036f])+", name.lower()))


def _is_name_of(name: str, column: Column) -> bool:
    plain = _normalized(name)
    return plain in (column.name, *column.aliases) or plain == column.name.replace("_", "")


def _list_headers(headers: Sequence[str]) -> str:
    named = [shown(each) for each in headers if each]
    if not named:
        return "its columns have numbers for headers, from 1"
    if len(named) > MAX_LISTED:
        named[MAX_LISTED:] = ["more"]
    return f"its column{'s are' if len(named) > 1 else ' is'} {listing(named)}"


def _nothing_to_fit(headers: Sequence[str], time: Source, known: Mapping[str, Column]) -> str:
    others = [it or str(n + 1) for n, it in enumerate(headers) if n != time.place]
    if not others:
        return "it has only times. Add a column of what was measured"
    offered = [it for it in known.values() if it != TIME and not it.name.endswith(ERROR)]
    offered.sort(key=lambda it: not it.aliases)
    header, unit = others[0], split_header(others[0])[1]
    suited = [it for it in offered if unit and converts(unit, it.unit)]
    names = ", ".join(it.name for it in suited or offered)
    in_unit = f" in {shown(unit)}" if suited else ""
    return (
        f"{_list_headers(headers)}, and none but the time is a quantity that sweep knows. Say "
        f"which is which, as in --column {shown(f'QUANTITY={header}')}. "
        f"The quantities{in_unit} are {names}"
    )
