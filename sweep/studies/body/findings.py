"""What `sweep body` prints."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sweep.bodies.body import Body
from sweep.bodies.design import BodyDesign
from sweep.bodies.mass import Floats
from sweep.report import text
from sweep.report.findings import Findings
from sweep.report.text import paragraph, value

# A body's cross-section in characters, which are twice as high as they are wide.

MAX_COLUMNS, MAX_ROWS = 22, 18  # of one half of a solid
MAX_DRAWN_COLUMNS, MAX_DRAWN_ROWS = 24, 40  # a larger drawing is scaled like a solid
MAX_SIDE_BY_SIDE, MAX_PLAN_ROWS = 58, 12  # of the sections of a body that isn't round
SMALL_COLUMNS, SMALL_ROWS = 16, 14  # of one half, where bodies are compared
FULL, FAINT = 0.55, 0.02  # shares of a character that the body covers
CENTER = "()"


class Section(NamedTuple):
    rows: list[str]  # of one length, from the top
    center_row: int
    bottom: float  # as a z of the body file
    top: float


def cross_section(body: Body) -> Section:
    """Both halves, with the centre of mass marked on the axis between them."""
    columns = max((mark.column for mark in body.marks), default=0)
    rows = max((mark.row + 1 for mark in body.marks), default=0)
    small_drawing = 0 < columns <= MAX_DRAWN_COLUMNS and rows <= MAX_DRAWN_ROWS
    return _mirrored(_as_drawn(body, columns, rows) if small_drawing else _as_solid(body))


def _mirrored(half: Section) -> Section:
    whole = [row[::-1] + row for row in half.rows]
    marked = half.rows[half.center_row][1:]
    whole[half.center_row] = marked[::-1] + CENTER + marked
    return half._replace(rows=whole)


def _as_drawn(body: Body, columns: int, rows: int) -> Section:
    cells = np.full((rows, columns), " ")
    for mark in body.marks:
        cells[-1 - mark.row, mark.column - 1] = "#" if mark.heavy else "."
    center_row = rows - 1 - round(body.center_of_mass / body.row_height)
    return Section(list(map("".join, cells)), center_row, 0, (rows - 1) * body.row_height)


def side_by_side(bodies: Sequence[Body], titles: Sequence[str]) -> list[str]:
    """Their sections to one scale, on one floor."""
    width, _, height = np.max([np.ptp(body.geometry.bounds, axis=0) for body in bodies], axis=0)
    row_height = max(width / SMALL_COLUMNS, height / SMALL_ROWS)
    pictures = [
        _mirrored(_as_solid(body, row_height)).rows
        if body.section
        else three_sections(body, row_height)["xz"]
        for body in bodies
    ]
    rows = max(map(len, pictures))
    columns = [
        [each.center(2 * SMALL_COLUMNS + 4) for each in (*[""] * (rows - len(own)), *own, title)]
        for own, title in zip(pictures, titles, strict=True)
    ]
    return ["".join(row).rstrip() for row in zip(*columns, strict=True)]


def _as_solid(body: Body, row_height: float = 0) -> Section:
    points = np.vstack(body.section)
    radius, bottom, top = points[:, 0].max(), points[:, 1].min(), points[:, 1].max()
    row_height = row_height or max(2 * radius / MAX_COLUMNS, (top - bottom) / MAX_ROWS)
    cells, (_, center_row) = _shaded(
        body.section, np.array([[0, bottom], [radius, top]]), row_height
    )
    shift = body.center_of_mass
    return Section(list(map("".join, cells)), center_row, bottom + shift, top + shift)


def three_sections(body: Body, row_height: float = 0) -> dict[str, list[str]]:
    """Of a body that isn't round, through its centre of mass. `xz` has x across and z up."""
    assert body.geometry.triangles
    solid = body.geometry.triangles.moved(-body.center).manifold()
    bounds = body.geometry.bounds - body.center
    x, y, z = np.ptp(bounds, axis=0)
    row_height = row_height or max(2 * (x + y) / MAX_SIDE_BY_SIDE, max(y, z) / MAX_PLAN_ROWS)
    pictures = {}
    for name in ("xz", "yz", "xy"):
        shown = ["xyz".index(axis) for axis in name]
        across, up = np.eye(3)[shown]
        # In rows, since a slice is rounded to a fixed grid. A hair off, to miss its own edges.
        turn = np.column_stack([np.array([across, up, np.cross(across, up)]) / row_height, [0] * 3])
        loops = solid.transform(turn).slice(1e-6).to_polygons()
        cells, (column, row) = _shaded(loops, bounds[:, shown] / row_height, 1.0)
        cells = np.pad(cells, [(0, 0), (0, 1)], constant_values=" ")
        cells[row, max(column - 1, 0) :][:2] = list(CENTER)
        pictures[name] = list(map("".join, cells))
    return pictures


def _shaded(
    loops: Iterable[Floats], bounds: Floats, row_height: float
) -> tuple[NDArray[np.str_], tuple[int, int]]:
    """The characters that cover the loops, and the column and the row of the origin."""
    import shapely

    lengths = np.ptp(bounds, axis=0) * [2, 1]
    columns, rows = (max(1, math.ceil(length / row_height - 1e-6)) for length in lengths)
    # In units of a character's width, counted from the picture's upper left corner.
    corner = np.array([bounds[0, 0], (bounds[:, 1].sum() + rows * row_height) / 2])
    polygons = (shapely.Polygon((loop - corner) * [2, -2] / row_height) for loop in loops)
    matter = reduce(
        shapely.symmetric_difference, map(shapely.make_valid, polygons), shapely.Polygon()
    )
    down, out = np.mgrid[: 2 * rows, :columns]
    covered = shapely.area(shapely.intersection(shapely.box(out, down, out + 1, down + 1), matter))
    upper, lower = covered[0::2], covered[1::2]
    share = (upper + lower) / 2
    kinds = [share >= FULL, share < FAINT, lower > 2 * upper, upper > 2 * lower]
    origin = round(-2 * corner[0] / row_height), min(rows - 1, int(corner[1] / row_height))
    return np.select(kinds, list("# .'"), ":"), origin


MAX_FACES = 24


@dataclass(frozen=True)
class BodyFindings(Findings):
    design: BodyDesign  # with its changes written in
    files: Sequence[Path]  # that it was read from
    expectations: Sequence[str]  # sentences
    numbers: Sequence[str]  # the parameters that change it
    simulation: str  # a command, if the expectations call for one

    def lines(self, macro: str = "report", width: int = text.WIDTH) -> list[str]:
        return portrait_lines(self)

    def to_dict(self) -> dict[str, Any]:
        return portrait_data(self)

    @property
    def body(self) -> Body:
        return self.design.build({})

    @property
    def description(self) -> str:
        return self.design.file.description or ""


def portrait_lines(portrait: BodyFindings) -> list[str]:
    body = portrait.body
    heading = ": ".join(value(each) for each in (body.name, portrait.description) if each)
    launch = f"Suggested launch: {text.assignments(body.launch)}" if body.launch else ""
    return [
        *paragraph(heading),
        "",
        *(_picture(body) if body.section else _pictures(body)),
        "",
        *_properties(body),
        "",
        *_faces(body),
        *paragraph(" ".join(portrait.expectations)),
        *[f"  {portrait.simulation}"] * bool(portrait.simulation),
        "",
        *paragraph(launch, indent="  "),
        *paragraph(f"Numbers to change: {', '.join(map(value, portrait.numbers))}", indent="  "),
    ]


def portrait_data(portrait: BodyFindings) -> dict[str, Any]:
    """For `--json`, in SI units."""
    body = portrait.body
    return {
        "name": body.name,
        "description": portrait.description,
        "mass": body.mass,
        "center_of_mass": body.center_of_mass,
        "inertia_axial": body.inertia_axial,
        "inertia_transverse": body.inertia_transverse,
        "inertia_x": body.inertia_x,
        "inertia_y": body.inertia_y,
        "center_of_mass_xyz": body.center.tolist(),
        "inertia_tensor": body.inertia.tolist(),
        "faces": [
            {"face": number, "tilt": face.tilt, "phase": face.phase, **face._asdict()}
            for number, face in enumerate(body.faces, 1)
        ],
        "launch": body.launch,
        "theory": list(portrait.expectations),
    }


def catalogue_lines(descriptions: Mapping[str, str]) -> list[str]:
    width = max(map(len, descriptions)) + 2
    return [
        *(
            line
            for name, description in descriptions.items()
            for line in paragraph(f"{name:{width}}{description}", indent=" " * width)
        ),
        "",
        "Look at one with `sweep body NAME`, or spin it with `sweep play NAME`.",
    ]


def _picture(body: Body) -> list[str]:
    section = cross_section(body)
    labels = {0: f"z = {_metres(section.top)}"}
    labels[len(section.rows) - 1] = f"z = {_metres(section.bottom)}"
    labels[section.center_row] = "() centre of mass"
    return [f"  {row}   {labels.get(index, '')}".rstrip() for index, row in enumerate(section.rows)]


def _pictures(body: Body) -> list[str]:
    pictures = three_sections(body)
    front, side, plan = (
        [f"{name[0]} across, {name[1]} up", *rows] for name, rows in pictures.items()
    )
    plan[0] += "   () centre of mass"
    upright = text.table(list(zip(front, [""] * len(front), side, strict=True)), left=[0, 2])
    return [f"  {row}".rstrip() for row in (*upright, "", *plan)]


def _properties(body: Body) -> list[str]:
    transverse = {"transverse": body.inertia_x}
    if not math.isclose(body.inertia_x, body.inertia_y):
        transverse = {"x": body.inertia_x, "y": body.inertia_y}
    products = {"xy": body.inertia[0, 1], "xz": body.inertia[0, 2], "yz": body.inertia[1, 2]}
    moments = {
        "axial": body.inertia_axial,
        **transverse,
        **{k: v for k, v in products.items() if v},
    }
    if body.section:
        extents = [["  diameter", f"{value(2 * body.geometry.bounds[1, 0], 3)} m"]]
    else:
        pairs = zip("xyz", body.geometry.bounds.T, strict=True)
        extents = [
            [f"  {axis}", f"{_metres(low)} to {_metres(high)}"] for axis, (low, high) in pairs
        ]
    shown = zip("xyz", body.center, strict=True)
    center = (f"{axis} = {_metres(at)}" for axis, at in shown if at or axis == "z")
    rows = [
        ["  mass", f"{value(body.mass, 5)} kg"],
        *extents,
        ["  centre of mass", ", ".join(center)],
        *([f"  inertia, {axis}", f"{value(each, 5)} kg m^2"] for axis, each in moments.items()),
    ]
    return text.table(rows, left=[0, 1])


def _faces(body: Body) -> list[str]:
    rows = [
        [f"  {number}", value(face.tilt), value(face.phase), _metres(face.height)]
        for number, face in enumerate(body.faces[:MAX_FACES], 1)
    ]
    more = [f"  ... {len(body.faces)} in all, which --json lists"] * (len(body.faces) > MAX_FACES)
    heading = ["  face", "rests on it at tilt", "phase", "height of its centre of mass"]
    return [*text.table([heading, *rows]), *more, ""] if rows else []


def _metres(length: float) -> str:
    return f"{value(round(length, 12), 4)} m"
