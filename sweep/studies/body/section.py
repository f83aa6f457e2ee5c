"""Cross-sections of a body as ASCII art. A character is twice as high as it is wide."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sweep.bodies.body import Body, region_of
from sweep.bodies.mass import Floats

MAX_COLUMNS, MAX_ROWS = 22, 18  # of a round body; the columns are of one half
MAX_DRAWN_COLUMNS, MAX_DRAWN_ROWS = 24, 40  # a larger drawing is scaled like a solid
MAX_SIDE_BY_SIDE, MAX_PLAN_ROWS = 58, 12  # of the sections of a body that isn't round
SMALL_COLUMNS, SMALL_ROWS = 16, 14  # of one half, where bodies are compared
FULL, FAINT = 0.55, 0.02  # coverage of a character from which it is # and not blank
CENTER = "()"  # marks the centre of mass


def cross_section(body: Body) -> tuple[list[str], float, float]:
    """A round body's section as rows from the top, and the z of its bottom and of its top."""
    columns = max((mark.column for mark in body.marks), default=0)
    rows = max((mark.row + 1 for mark in body.marks), default=0)
    bottom, top = (0, (rows - 1) * body.row_height) if rows else body.geometry.bounds[:, 2]
    if 0 < columns <= MAX_DRAWN_COLUMNS and rows <= MAX_DRAWN_ROWS:
        cells = np.full((rows, columns), " ")
        for mark in body.marks:
            cells[-1 - mark.row, mark.column - 1] = "#" if mark.heavy else "."
        center_row = rows - 1 - round(body.center_of_mass / body.row_height)
        return _mirrored(cells, center_row), bottom, top
    return _round_section(body), bottom, top


def three_sections(body: Body, row_height: float = 0) -> dict[str, list[str]]:
    """Sections through the centre of mass of a body that isn't round. `xz` has x across, z up."""
    assert body.geometry.triangles
    solid = body.geometry.triangles.moved(-body.center).manifold()
    bounds = body.geometry.bounds - body.center
    x, y, z = np.ptp(bounds, axis=0)
    row_height = row_height or max(2 * (x + y) / MAX_SIDE_BY_SIDE, max(y, z) / MAX_PLAN_ROWS)
    pictures = {}
    for view in ("xz", "yz", "xy"):
        shown = ["xyz".index(axis) for axis in view]
        loops = sliced(solid, shown, 1 / row_height, 1e-6)
        edges = bounds[:, shown] / row_height
        spare = -2 * np.ptp(edges[:, 0]) % 1  # of a character, shared so that symmetry shows
        edges[:, 0] += np.array([-1, 1]) * spare / 4 * (spare < 1 - 1e-6)
        cells, (column, row) = _shaded(loops, edges, 1.0)
        cells = np.pad(cells, [(0, 0), (0, 1)], constant_values=" ")
        cells[row, max(column - 1, 0) :][:2] = list(CENTER)
        pictures[view] = list(map("".join, cells))
    return pictures


def sketch(body: Body, rows: int) -> list[str]:
    """One small section, of at most this many rows."""
    drawn = cross_section(body)[0] if body.marks else []
    if 0 < len(drawn) <= rows and len(drawn[0]) <= 2 * SMALL_COLUMNS:
        return drawn
    return _side_view(body, _fitting(body, rows))


def _fitting(body: Body, rows: int) -> float:
    """The height of a row at which a body fills these rows, or the width of a small section."""
    width, _, height = np.ptp(body.geometry.bounds, axis=0)
    return max(width / SMALL_COLUMNS, height / rows)


def _side_view(body: Body, row_height: float) -> list[str]:
    if body.section:
        return _round_section(body, row_height)
    return three_sections(body, row_height)["xz"]


def side_by_side(bodies: Sequence[Body], titles: Sequence[str]) -> list[str]:
    """The sections of some bodies, to one scale and on one floor."""
    row_height = max(_fitting(body, SMALL_ROWS) for body in bodies)
    pictures = [_side_view(body, row_height) for body in bodies]
    rows = max(map(len, pictures))
    columns = [
        [each.center(2 * SMALL_COLUMNS + 4) for each in (*[""] * (rows - len(own)), *own, title)]
        for own, title in zip(pictures, titles, strict=True)
    ]
    return ["".join(row).rstrip() for row in zip(*columns, strict=True)]


def sliced(manifold: Any, axes: Sequence[int], scale: float, depth: float) -> list[Floats]:
    """The loops of a manifold's section along two axes, at a depth along the third.

    The manifold is scaled first, since manifold3d rounds a slice to a fixed grid. Offset the depth
    slightly from a round number, so that the plane doesn't lie in a face or an edge.
    """
    across, up = np.eye(3)[axes]
    turn = np.column_stack([scale * np.array([across, up, np.cross(across, up)]), [0] * 3])
    return manifold.transform(turn).slice(depth).to_polygons()


def _round_section(body: Body, row_height: float = 0) -> list[str]:
    r, z = np.vstack(body.section).T
    row_height = row_height or max(2 * r.max() / MAX_COLUMNS, np.ptp(z) / MAX_ROWS)
    bounds = np.array([[0, z.min()], [r.max(), z.max()]])
    cells, (_, center_row) = _shaded(body.section, bounds, row_height)
    return _mirrored(cells, center_row)


def _mirrored(half: NDArray[np.str_], center_row: int) -> list[str]:
    whole = np.hstack([half[:, ::-1], half])
    whole[center_row, half.shape[1] - 1 :][:2] = list(CENTER)
    return list(map("".join, whole))


def _shaded(
    loops: Iterable[Floats], bounds: Floats, row_height: float
) -> tuple[NDArray[np.str_], tuple[int, int]]:
    """The loops rasterized as characters, and the column and the row of the origin."""
    import shapely

    lengths = np.ptp(bounds, axis=0) * [2, 1]
    columns, rows = (max(1, math.ceil(length / row_height - 1e-6)) for length in lengths)
    # In units of a character's width, counted from the picture's upper left corner.
    corner = np.array([bounds[0, 0], (bounds[:, 1].sum() + rows * row_height) / 2])
    matter = region_of((loop - corner) * [2, -2] / row_height for loop in loops)
    down, out = np.mgrid[: 2 * rows, :columns]
    covered = shapely.area(shapely.intersection(shapely.box(out, down, out + 1, down + 1), matter))
    upper, lower = covered[0::2], covered[1::2]
    share = (upper + lower) / 2
    kinds = [share >= FULL, share < FAINT, lower > 2 * upper, upper > 2 * lower]
    origin = round(-2 * corner[0] / row_height), min(rows - 1, int(corner[1] / row_height))
    return np.select(kinds, list("# .'"), ":"), origin
