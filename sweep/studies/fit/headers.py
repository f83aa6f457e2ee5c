"""Which column of a table holds which quantity, and in what unit."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from sweep.errors import InputError
from sweep.inputs import units
from sweep.inputs.fields import shown, suggestion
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
MAX_LISTED = 8

_BRACKETED = re.compile(r"(.*?)\s*[(\[]([^()\[\]]*)[)\]]")
_IN_BRACKETS = re.compile(r"[(\[]([^()\[\]]*)[)\]]")
_BEFORE_A_UNIT = re.compile(r"\s+in\s+|\s*[/,]\s*|[_\s]+|(?=°)")


class Source(NamedTuple):
    """Where a quantity stands in the table."""

    place: int
    header: str
    unit: str  # empty if none is given
    insisted: bool = False  # the unit was given with --column


def read_choices(typed: Sequence[str]) -> dict[str, str]:
    """Of --column NAME=HEADER."""
    choices: dict[str, str] = {}
    for name, equals, header in (each.partition("=") for each in typed):
        if not equals:
            raise InputError(
                f'--column {shown(name)}: write NAME=HEADER, as in --column "t=Time (ms)".'
            )
        if choices.setdefault(name.strip(), header) != header:
            raise InputError(f"--column gives {shown(name)} twice. Give it one header.")
    return choices


def by_own_names(choices: Mapping[str, object], known: Mapping[str, Column]) -> dict[str, str]:
    """The choices, with a quantity's own name in place of an alias."""
    found = {}
    for name, header in choices.items():
        own = next((it.name for it in known.values() if _calls(str(name), it)), None)
        if own is None:
            raise InputError(
                f"--column: {shown(name)} is not a trajectory column; {suggestion(name, known)}"
            )
        found[own] = "" if header is None else str(header).strip()
    return found


def is_time(header: str, choices: Mapping[str, str]) -> bool:
    if chosen := choices.get(TIME.name):
        return _folded(_split(chosen)[0]) == _folded(_split(header)[0])
    return _unit_as(header, TIME) is not None


def find_sources(
    headers: Sequence[str], known: Mapping[str, Column], choices: Mapping[str, str]
) -> dict[str, Source]:
    """Each quantity that is chosen, and each other one that a header names."""
    found = {name: _chosen(headers, known[name], it) for name, it in choices.items() if it}
    taken = [each.place for each in found.values()]
    if twice := [it.header for it in found.values() if taken.count(it.place) > 1]:
        raise InputError(f"--column takes {shown(twice[0])} twice. Give each quantity its own")
    for column in (each for each in known.values() if each.name not in choices):
        sources = [
            Source(place, header, unit)
            for place, header in enumerate(headers)
            if place not in taken and (unit := _unit_as(header, column)) is not None
        ]
        if len(sources) > 1:
            which = listing([f"{it.place + 1} ({shown(it.header)})" for it in sources[:4]])
            raise InputError(
                f"columns {which} could each be {column.name}. Choose by header or by number, "
                f"as in --column {column.name}={sources[0].place + 1}"
            )
        found |= dict.fromkeys([column.name] * len(sources), *sources)
    if TIME.name not in found:
        raise InputError(f"{_has(headers)}, and none is called time. Name it: --column t=HEADER")
    if len(found) == 1:
        raise InputError(_nothing_to_fit(headers, found[TIME.name], known))
    return found


def _chosen(headers: Sequence[str], column: Column, chosen: str) -> Source:
    """`chosen` is a header or a column's number. It may add a unit, or leave the header's out."""
    (name, unit), every = _split(chosen), list(enumerate(headers))
    places = (
        [n for n, header in every if header == chosen]
        or [n for n, header in every if _folded(header) == _folded(chosen)]
        or [n for n, header in every if _folded(_split(header)[0]) == _folded(name)]
        or [n for n, _ in every if name == str(n + 1)]
    )
    if not places:
        raise InputError(f"it has no column {shown(chosen)} for {column.name}: {_has(headers)}")
    if len(places) > 1:
        raise InputError(
            f"several columns are called {shown(chosen)}. Give the number of one, as in "
            f"--column {column.name}={places[0] + 1}"
        )
    header = headers[places[0]]
    own = [it for _, it in _readings(header, column) if it]
    # As in "Time (ms) Run #1", or "Hz" alone.
    own += [it for it in (*_IN_BRACKETS.findall(header), header) if it and _converts(it, column)]
    return Source(places[0], header, unit or next(iter(own), ""), insisted=bool(unit))


def _unit_as(header: str, column: Column) -> str | None:
    """The unit that a header gives this quantity, which may be empty; None if it names another."""
    for name, unit in _readings(header):
        if _calls(name, column) and (unit == _split(header)[1] or _converts(unit, column)):
            return unit or column.unit * _folded(name).endswith(column.unit)
    return None


def _readings(header: str, column: Column | None = None) -> Iterator[tuple[str, str]]:
    """The ways to part a header into a name and a unit; given a column, into one that suits it."""
    yield (parts := _split(header))
    for gap in () if parts[1] else _BEFORE_A_UNIT.finditer(header):
        if column is None or _converts(header[gap.end() :], column):
            yield header[: gap.start()], header[gap.end() :]


def _split(header: str) -> tuple[str, str]:
    parts = _BRACKETED.fullmatch(header)
    return (parts[1], parts[2].strip()) if parts else (header, "")


def _folded(name: str) -> str:
    """Without punctuation, but for what marks an error or a rate."""
    return "_".join(re.findall(r"(?:[^\W_]|[±'\u2032\u0300-\u036f])+", name.lower()))


def _calls(name: str, column: Column) -> bool:
    plain = _folded(name)
    return plain in (column.name, *column.aliases) or plain == column.name.replace("_", "")


def _converts(unit: str, column: Column) -> bool:
    try:
        return bool(units.factor(unit, column.unit))
    except ValueError:
        return False


def _has(headers: Sequence[str]) -> str:
    named = [shown(each) for each in headers if each]
    if not named:
        return "its columns have numbers for headers, from 1"
    more = ["more"] * (len(named) > MAX_LISTED)
    return f"its column{'s are' if len(named) > 1 else ' is'} {listing(named[:MAX_LISTED] + more)}"


def _nothing_to_fit(headers: Sequence[str], time: Source, known: Mapping[str, Column]) -> str:
    others = [it or str(n + 1) for n, it in enumerate(headers) if n != time.place]
    if not others:
        return "it has only times. Add a column of what was measured"
    offered = sorted((it for it in known.values() if it != TIME), key=lambda it: not it.aliases)
    header, unit = others[0], _split(others[0])[1]
    suited = [it for it in offered if unit and _converts(unit, it)]
    names = ", ".join(it.name for it in suited or offered)
    return (
        f"{_has(headers)}, and none but the time is a quantity that sweep knows. Say which is "
        f"which, as in --column {shown(f'QUANTITY={header}')}. The quantities"
        f"{f' in {shown(unit)}' * bool(suited)} are {names}"
    )
