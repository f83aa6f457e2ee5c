"""Numbers, names and tables as plain text for a terminal of 80 columns."""

import math
import shlex
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from itertools import zip_longest
from typing import Any

import pandas as pd

from sweep.models.spec import AUTO, Spec, Value

HEADLINE = 4  # reports name this many of a model's first parameters, even at their defaults
WIDTH, HEIGHT = 80, 23  # the prompt takes the last line of 24


def plain(text: object) -> str:
    """Escape control characters, so that a terminal shows them and doesn't act on them."""
    return "".join(
        char if char.isprintable() or char == "\n" else char.encode("unicode_escape").decode()
        for char in str(text)
    )


def value(item: Any, digits: int = 10) -> str:
    """Format a parameter as it would be typed or, given fewer digits, a result."""
    if isinstance(item, str):
        return plain(item).replace("\n", "\\n")
    if pd.isna(item):
        return "-"
    if pd.api.types.is_bool(item):
        return "true" if item else "false"
    if abs(item) >= 1e9 and item == float(f"{item:.2g}") and not pd.api.types.is_integer(item):
        return f"{item:.2g}"
    if 10**digits <= abs(item) < 1e15 or pd.api.types.is_integer(item):
        return f"{item:.0f}"
    return f"{item + 0:.{digits}g}"


def parameter_value(item: Any, digits: int = 10) -> str:
    """`value` for a parameter, where NaN is a number that sweep works out."""
    return AUTO if pd.isna(item) else value(item, digits)


def seconds(time: float, decimals: int) -> str:
    """A time with fixed decimals or, if it is very short or very long, with four digits."""
    plain_enough = time == 0 or 10.0**-decimals / 2 <= time < 1e4
    return f"{time:.{decimals}f} s" if plain_enough else f"{time:.4g} s"


def assignments(values: Mapping[str, Any], digits: int = 10) -> str:
    """`rpm=1500 tilt=2,5`"""

    def typed(item: Any) -> str:
        items = item if isinstance(item, tuple | list) else [item]
        shown = [parameter_value(each, digits) for each in items]
        return ",".join(shown if len(shown) <= 6 else [*shown[:2], "...", shown[-1]])

    return " ".join(f"{value(name)}={typed(item)}" for name, item in values.items())


def main_values(spec: Spec, values: Mapping[str, Value]) -> dict[str, Value]:
    """The values that a report states: the first parameters, and any that isn't at its default."""
    names = {*(it.name for it in spec.parameters[:HEADLINE]), *spec.non_default(values)}
    return {name: each for name, each in values.items() if name in names - {spec.subject}}


def design_name(name: Any, subject: str) -> str:
    """A design that was written in Python has only a stand-in for a name."""
    return f"the {subject}" if name in ("sweep", subject) else value(name)


def listing(items: Sequence[str]) -> str:
    """`a, b and c`"""
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def percent(share: float, sign: str = "") -> str:
    if math.isinf(share):
        return "out of range"
    return f"{share:{sign}.{2 if abs(share) < 0.01 else 1 if abs(share) < 1 else 0}%}"


def labelled(name: str, unit: str) -> str:
    """`tilt (deg)`, but `rpm`"""
    return f"{value(name)} ({unit})" if unit and unit != name else value(name)


def command(*words: object) -> str:
    """A line to paste into a shell."""
    return plain(shlex.join(["sweep", *map(str, words)]))


def paragraph(text: str, indent: str = "", width: int = WIDTH) -> list[str]:
    return textwrap.wrap(
        text, width, subsequent_indent=indent, break_long_words=False, break_on_hyphens=False
    )


def sections(parts: Iterable[Sequence[str]]) -> list[str]:
    """The lines of the parts that have any, with an empty line between them."""
    return [line for part in parts if part for line in ("", *part)][1:]


def height(lines: Iterable[str]) -> int:
    """The rows that a terminal needs for these lines, of which it wraps the long ones."""
    return sum(max(1, math.ceil(len(line) / WIDTH)) for line in lines)


def beside(left: Sequence[str], right: Sequence[str]) -> list[str]:
    width = max(map(len, left))
    return [f"  {one:{width}} {other}" for one, other in zip_longest(left, right, fillvalue="")]


def table(rows: Sequence[Sequence[str]], left: Sequence[int] = ()) -> list[str]:
    """Cells in columns, aligned right but for those in `left`."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return [
        "  ".join(
            cell.ljust(width) if index in left else cell.rjust(width)
            for index, (cell, width) in enumerate(zip(row, widths, strict=True))
        ).rstrip()
        for row in rows
    ]


def folded_table(rows: Sequence[Sequence[str]], indent: str = "  ") -> list[str]:
    """A wide table in as many parts as it takes to fit, each led by the first column."""
    lines: list[str] = []
    first, count = 1, len(rows[0])
    while first < count:
        for stop in range(count, first, -1):
            cells = [[row[0], *row[first:stop]] for row in rows]
            part = [indent + line for line in table(cells, [0])]
            if max(map(len, part)) <= WIDTH:
                break
        lines += [*([""] if lines else []), *part]
        first = stop
    return lines
