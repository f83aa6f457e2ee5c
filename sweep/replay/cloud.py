"""A picture of many points: their density in characters, and shaded spheres where they are large.

Each group has its own hue. A cell is twice as tall as it is wide, and a pixel is its width.
"""

from functools import lru_cache
from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sweep.models.backend import Floats
from sweep.replay.camera import Camera
from sweep.replay.canvas import Canvas, Size, slope_glyphs
from sweep.replay.solid import LIGHT, RAMP
from sweep.studies.snapshots.cloud import Cloud, Points, brightness

_DENSITIES = np.array(list(".:-=+*#%@"))
_HUES = np.array(  # from dim to bright
    [
        [94, 130, 166, 172, 208, 214, 221, 229],
        [25, 26, 32, 33, 39, 75, 117, 159],
        [28, 34, 70, 71, 77, 114, 150, 194],
        [90, 127, 133, 170, 176, 212, 218, 225],
    ]
)
_WALL = 240
_SHADED = 1.5  # pixels: the least radius that has room for light and shade
_FEW, _MAX_SHADED = 32, 2000
_AMBIENT = 0.15
_MAX_POINTS = 200_000  # that are drawn; they stand for the rest


class _View(NamedTuple):
    size: Size
    axes: Floats
    centre: Floats
    pixel: float  # metres

    def project(self, position: Floats) -> Floats:
        """As column, row and depth toward the viewer. The first two have fractions."""
        right, up, depth = self.axes @ (position - self.centre).T / self.pixel
        return np.column_stack([self.size.width / 2 + right, (self.size.height - up) / 2, depth])

    def cells(self, projected: Floats) -> tuple[NDArray[np.bool_], NDArray[np.intp]]:
        """Which points are in the picture, and the flat index of the cell of each of those."""
        seen = np.all((projected[:, :2] >= 0) & (projected[:, :2] < self.size), axis=1)
        columns, rows = projected[seen, :2].astype(int).T
        return seen, rows * self.size.width + columns


def paint_cloud(canvas: Canvas, cloud: Cloud, time: float, camera: Camera) -> None:
    view, points = _aim(cloud, time, camera, canvas.size), cloud.at(time)
    projected, shaded = view.project(points.position), _shaded(points, view)
    beads = np.zeros(len(shaded), bool)
    beads[cloud.scene.bonds] = beads[cloud.scene.bonds + 1] = True
    _paint_walls(canvas, view, cloud)
    _paint_density(canvas, view, points, ~shaded & ~beads, _peak(cloud, camera, canvas.size))
    _paint_bonds(canvas, view, projected, cloud.scene.bonds)
    if shaded.any():
        _paint_spheres(canvas, view, projected, points, shaded)


def _aim(cloud: Cloud, time: float, camera: Camera, size: Size) -> _View:
    boxed = cloud.scene.walls is not None
    spans = abs(camera.axes[:2]) * cloud.reach
    across, up = spans.sum(1) * 1.03 if boxed else np.linalg.norm(spans, axis=1)
    pixel = max(2 * across / size.width, up / size.height) / camera.zoom
    return _View(size, camera.axes, cloud.centre(time), pixel)


def _shaded(points: Points, view: _View) -> NDArray[np.bool_]:
    large = points.radius >= _SHADED * view.pixel / (2 if len(points.radius) <= _FEW else 1)
    return large if large.sum() <= _MAX_SHADED else points.radius > 2 * np.median(points.radius)


def _masses(view: _View, points: Points, picked: NDArray[np.bool_]) -> Floats:
    """By hue and cell. A sphere lies in each cell that it covers much of."""
    some = np.flatnonzero(picked)[:: 1 + len(picked) // _MAX_POINTS]
    projected, radius = view.project(points.position[some]), points.radius[some, None] / view.pixel
    count = view.size.width * view.size.height
    shifts = [(0.0, 0.0)] if radius.max(initial=0) < 0.3 else product((-0.5, 0.5), (-0.25, 0.25))
    masses = np.zeros(len(_HUES) * count)
    for shift in (shifts := list(shifts)):
        seen, cells = view.cells(projected[:, :2] + radius * shift)
        hues = points.group[some[seen]] % len(_HUES)
        masses += np.bincount(hues * count + cells, points.mass[some[seen]], len(masses))
    return masses.reshape(len(_HUES), *view.size[::-1]) / len(shifts)


@lru_cache(maxsize=4)
def _peak(cloud: Cloud, camera: Camera, size: Size) -> float:
    """One scale for the whole run, so that what thins out fades."""
    peaks = []
    for index in cloud.surveyed[::4]:
        view, points = _aim(cloud, cloud.times[index], camera, size), cloud.snapshot(index)
        typical = points.mass <= 10 * np.median(points.mass)
        peaks.append(_masses(view, points, typical).sum(0).max())
    return max(peaks)


def _paint_density(
    canvas: Canvas, view: _View, points: Points, picked: NDArray[np.bool_], peak: float
) -> None:
    masses = _masses(view, points, picked)
    total, grain = masses.sum(0), np.median(points.mass)
    # A lone point among many is a speck, and one among a few is bright.
    decades = np.clip(
        np.log10(max(peak / grain, 1)) - 0.5, 0.3, 0.7 if points.radius.all() else 2.5
    )
    level = brightness(total, peak, decades)
    inks = _HUES[masses.argmax(0), _steps(level, _HUES.shape[1])]
    canvas.paint(total > 0, _DENSITIES[_steps(level, len(_DENSITIES))], inks)


def _paint_spheres(
    canvas: Canvas, view: _View, projected: Floats, points: Points, shaded: NDArray[np.bool_]
) -> None:
    width, height = view.size
    nearest, (seen, cells) = np.full((height, width), -np.inf), view.cells(projected[~shaded])
    np.maximum.at(nearest.ravel(), cells, projected[~shaded][seen, 2])
    light, hue = np.full(nearest.shape, np.nan), np.zeros(nearest.shape, int)
    for index in np.flatnonzero(shaded):
        (column, row, depth), radius = projected[index], points.radius[index] / view.pixel
        rows = slice(*np.clip([row - radius / 2, row + radius / 2 + 1], 0, height).astype(int))
        columns = slice(*np.clip([column - radius, column + radius + 1], 0, width).astype(int))
        right = (np.arange(width)[columns] + 0.5 - column) / radius
        up = 2 * (row - 0.5 - np.arange(height)[rows, None]) / radius
        toward = np.sqrt(np.maximum(1 - right**2 - up**2, 0))
        front = (toward > 0) & (depth + radius * toward > nearest[rows, columns])
        np.copyto(nearest[rows, columns], depth + radius * toward, where=front)
        lit = LIGHT[0] * right + LIGHT[1] * up + LIGHT[2] * toward
        np.copyto(light[rows, columns], _AMBIENT + (1 - _AMBIENT) * lit.clip(0) ** 2, where=front)
        np.copyto(hue[rows, columns], points.group[index] % len(_HUES), where=front)
    level = np.nan_to_num(light)
    glyphs = np.array(list(RAMP))[_steps(level, len(RAMP))]
    canvas.paint(np.isfinite(light), glyphs, _HUES[hue, _steps(level, _HUES.shape[1])])


def _paint_bonds(canvas: Canvas, view: _View, projected: Floats, bonds: NDArray[np.intp]) -> None:
    if len(bonds):
        strand = np.cumsum(np.diff(bonds, prepend=bonds[0]) > 1)
        depth = projected[bonds, 2]
        level = 1 - 0.7 * (depth.max() - depth) / max(np.ptp(depth), view.size.height)
        inks = _HUES[strand % len(_HUES), _steps(level, _HUES.shape[1])]
        _paint_lines(canvas, view, projected[bonds], projected[bonds + 1], inks)


def _paint_walls(canvas: Canvas, view: _View, cloud: Cloud) -> None:
    """The edges of a box, or of as much of a floor as is in the frame."""
    if (walls := cloud.scene.walls) is None:
        return
    frame = view.centre + np.outer([-1, 1], cloud.reach)
    corners = np.array(list(product(*np.where(np.isfinite(walls), walls, frame).T)))
    edges = [(a, a + bit) for a in range(8) for bit in (1, 2, 4) if not a & bit]
    if is_floor := not np.isfinite(walls).all():
        edges = [(a, b) for a, b in edges if not (a | b) & 1]
    starts, ends = view.project(corners)[np.transpose(edges)]
    _paint_lines(canvas, view, starts, ends, np.full(len(edges), _WALL))
    if is_floor:  # or without colour it would pass for a strand
        canvas.paint(canvas.inks == _WALL, ".", _WALL)


def _paint_lines(canvas: Canvas, view: _View, starts: Floats, ends: Floats, inks: NDArray) -> None:
    """Each cell takes the character that is nearest to the slope. Near lines cover far ones."""
    across, down, _ = (ends - starts).T
    glyphs = slope_glyphs(across, -down)
    count = int(min(np.maximum(abs(across), abs(down)).max(), 4 * view.size.width)) + 2
    shares = np.linspace(0, 1, count)[:, None]
    dots = (starts[:, None] + shares * (ends - starts)[:, None]).reshape(-1, 3)
    order = np.argsort(dots[:, 2])
    seen, cells = view.cells(dots[order])
    rows, columns = np.divmod(cells, view.size.width)
    lines = order[seen] // count
    canvas.glyphs[rows, columns], canvas.inks[rows, columns] = glyphs[lines], inks[lines]


def _steps(level: Floats, count: int) -> NDArray[np.intp]:
    return (level * count).astype(int).clip(0, count - 1)
