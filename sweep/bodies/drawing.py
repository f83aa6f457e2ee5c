"""Drawings: text that is revolved about its left edge, so that each mark becomes a thin ring.

The format is that of Yusuke Endoh's entry to the IOCCC of 2024.
"""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from sweep.bodies.body import Geometry, Mark, Solid, loops_of, revolved_volume
from sweep.bodies.mass import Floats, MassProperties
from sweep.bodies.outline import Piece, supports_of
from sweep.errors import InputError
from sweep.inputs.fields import FaultAt
from sweep.inputs.units import WITH_UNIT, number

ROW_HEIGHT = 0.024525  # metres; a column is half as wide
HEAVY, LIGHT = 1e-3, 1e-6  # kg, times ⌈πc⌉/c for the ring in column c
DENSITY = 700.0  # kg/m³, of a heavy mark if nothing else is given: wood
MAX_ROWS = MAX_COLUMNS = 250
SKIN = 0.02  # rows of margin around the outline, so that a single row still has an area

_LAUNCH_OPTIONS = ("rpm", "tilt", "friction", "restitution", "rolling_friction", "air_density")
# The units that may follow a number after a space. A word such as "in" is more likely prose.
_SPACED_UNIT = re.compile(r"(?i)(?<=\d) +(?=(rp[ms]|hz|rev/s|rad|deg(rees?)?|[cm]?m)\b|°)")


def drawing_mapping(text: str, source: str) -> dict[str, Any]:
    """The body that a drawing's text describes. `source` names the text in messages."""
    lines = re.split(r"\r\n|\r|\n", text.removeprefix("\ufeff"))
    try:
        clean_rows(lines)
        launch = _launch(lines)
    except FaultAt as fault:
        place = "".join(f":{int(index) + 1}" for index in fault.path)
        raise InputError(f"{source}{place}: {fault}.") from None
    mapping: dict[str, Any] = {"drawing": lines}  # as typed, for the warnings
    comments = (line.partition("/")[2].strip("/ \t") for line in lines)
    if description := next((each for each in comments if each and "-D" not in each), None):
        mapping["description"] = description
    return mapping | ({"launch": launch} if launch else {})


def clean_rows(lines: Sequence[str]) -> tuple[str, ...]:
    """The rows from the highest mark to the lowest, with `#` for heavy and `.` for light."""
    rows = [line.partition("/")[0].rstrip() for line in lines]
    marked = [index for index, row in enumerate(rows) if row]
    if not marked:
        raise FaultAt("the drawing is empty; draw its right half with # for heavy and . for light")
    for index in marked:
        if stray := re.search(r"[^ -~]", rows[index]):
            raise FaultAt(f"column {stray.start() + 1} is {_describe_invalid(stray[0])}", index)
        if len(rows[index]) > MAX_COLUMNS or index - marked[0] >= MAX_ROWS:
            raise FaultAt(f"a drawing has at most {MAX_ROWS} rows and {MAX_COLUMNS} columns", index)
    return tuple(
        re.sub(r"\S", lambda mark: ".#"[ord(mark[0]) % 2], row)
        for row in rows[marked[0] : marked[-1] + 1]
    )


@lru_cache(maxsize=32)
def drawing_solid(rows: tuple[str, ...], row_height: float) -> Solid:
    """The solid of rows from `clean_rows`. Heights count from the middle of the lowest row."""
    marks = tuple(
        Mark(column, row, character == "#")
        for row, text in enumerate(reversed(rows))
        for column, character in enumerate(text, 1)
        if character != " "
    )
    column, row, heavy = np.array(marks, dtype=float).T
    radius, z = (column - 0.5) / 2 * row_height, row * row_height
    mass = np.where(heavy, HEAVY, LIGHT) * np.ceil(np.pi * column) / column
    outermost = np.column_stack([radius, z])[np.append(np.diff(row) > 0, True)]
    supports = supports_of([Piece.corner(point) for point in outermost])
    section = tuple(loop * row_height for loop in loops_of(_cells(rows)))
    properties = MassProperties.of_rings(mass, radius**2, z)
    volume = sum(map(revolved_volume, tight_section(rows, row_height)))
    return Solid(properties, volume, Geometry(supports, section), marks)


def heavy_volume(marks: Sequence[Mark], row_height: float) -> float:
    """The volume of the rings' cells, with a light one counted by its share of a heavy one."""
    column, _, heavy = np.array(marks, dtype=float).T
    cells = np.pi * (column - 0.5) / 2 * row_height**3
    return float(cells @ np.where(heavy, 1, LIGHT / HEAVY))


def _describe_invalid(character: str) -> str:
    if character == "\t":
        return "a tab, whose width is ambiguous; use spaces"
    cure = "use # for heavy, . for light and a plain space for nothing"
    return f"{character!r} (U+{ord(character):04X}), not a printable ASCII mark; {cure}"


def _launch(lines: Sequence[str]) -> dict[str, float | str]:
    """The first launch that a comment suggests, as in Use `-Drpm=2500 -Dtilt=5`."""
    for index, line in enumerate(lines):
        comment = _SPACED_UNIT.sub("", line.partition("/")[2])
        if options := re.search(r"(-D\w+=[^\s`]+\s*)+", comment):
            pairs = re.findall(r"-D(\w+)=(\S+)", options[0])
            try:
                return {k: _amount(v.rstrip(".,;")) for k, v in pairs if k in _LAUNCH_OPTIONS}
            except ValueError as error:
                raise FaultAt(f"in the suggested launch, {error}", index) from None
    return {}


def _amount(text: str) -> float | str:
    """A number or, if it has a unit, the text for the model to convert."""
    return text if WITH_UNIT.fullmatch(text) else number(text)


def tight_section(rows: Sequence[str], row_height: float) -> tuple[Floats, ...]:
    """The section with no margin, so that a mesh of it meets the floor where the rings do."""
    return tuple(loop * row_height for loop in loops_of(_cells(rows, 0)) or loops_of(_cells(rows)))


def _cells(rows: Sequence[str], skin: float = SKIN) -> Any:
    """The region of the marks' cells, in units of a row, trimmed to the rings' convex hull."""
    import shapely

    runs = [
        (run.start() / 2, row, run.end() / 2)
        for row, text in enumerate(reversed(rows))
        for run in re.finditer(r"\S+", text)
    ]
    cells = shapely.union_all([shapely.box(a, row - 0.5, b, row + 0.5) for a, row, b in runs])
    rings = [(side * (end - 0.25), row) for _, row, end in runs for side in (-1, 1)]
    outline = shapely.MultiPoint(rings).convex_hull.buffer(skin, quad_segs=1)
    return (cells & outline).simplify(1e-9)
