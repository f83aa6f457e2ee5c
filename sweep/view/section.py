"""A body's cross-section in characters, which are twice as high as they are wide."""

import math
from collections.abc import Iterable, Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sweep.bodies.body import Body
from sweep.bodies.mass import Floats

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
