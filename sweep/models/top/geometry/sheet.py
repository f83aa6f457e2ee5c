"""The lowest point of a smooth sheet: the gradient of the spline in `bodies/hull/sheet.py`."""

from typing import NamedTuple

from sweep.models.backend import Backend, Scalar, Table
from sweep.models.top.geometry.frames import Frame, SurfacePoint
from sweep.models.vectors import Symmetric, Vec3


class Cell(NamedTuple):
    """A node of the spline, as whole numbers from the pole of its chart."""

    u: Scalar
    v: Scalar
    side: Scalar  # 1 for the upper chart, and -1 for the lower
    place: Scalar  # in the table


class Patch(NamedTuple):
    cell: Cell
    values: tuple[Scalar, ...]  # the 3 × 3 coefficients around it

    @classmethod
    def read(cls, xp: Backend, table: Table, cell: Cell) -> "Patch":
        size, flat = table.values.shape[-1], table.values.ravel()
        offsets = (row * size + column for row in (-1, 0, 1) for column in (-1, 0, 1))
        return cls(cell, tuple(xp.look_up(flat, cell.place + offset) for offset in offsets))


class Sheet(NamedTuple):
    center: Vec3
    stretch: Symmetric  # from the whitened hull
    resolution: Scalar  # cells from a pole to the equator
    chart: Scalar  # the index of its upper chart in the table; the lower is the next

    def cell(self, xp: Backend, pose: Frame, size: int) -> Cell:
        way = self.stretch.times(pose.from_parent(Vec3(z=-1)))
        scale = self.resolution / (xp.sqrt(way.squared) + abs(way.z))
        sound, lower = scale > 0, way.z < 0  # NaN is no index
        u, v = (xp.where(sound, xp.floor(part * scale + 0.5), 0) for part in (way.x, way.y))
        place = xp.where(lower, self.chart + 1, self.chart)
        for part in (u, v):
            place = place * size + (part + size // 2).astype("int32")
        return Cell(u, v, xp.where(lower, 0 * u - 1, 1), place)

    def lowest(self, xp: Backend, patch: Patch, pose: Frame, curved: bool) -> SurfacePoint:
        (node_u, node_v, side, _), cells = patch.cell, self.resolution
        way = self.stretch.times(pose.from_parent(Vec3(z=-1)))
        length = xp.sqrt(way.squared)
        scale = 1 / (length + side * way.z)
        u, v = way.x * scale, way.y * scale
        du, dv = u * cells - node_u, v * cells - node_v

        middle = patch.values[4]  # taken out, since the slopes are small differences
        relative = [value - middle for value in patch.values]
        rows = (_spline(dv, *relative[first : first + 3]) for first in (0, 3, 6))
        along_u = (_spline(du, *column) for column in zip(*rows, strict=True))
        (value, by_u, by_uu), (by_v, by_uv, _), (by_vv, _, _) = along_u
        by_u, by_v = by_u * cells, by_v * cells
        polar = (middle + value - u * by_u - v * by_v) / (1 + u * u + v * v)
        whitened = Vec3(by_u / 2 + u * polar, by_v / 2 + v * polar, side * polar)
        point = pose.to_parent(self.center + self.stretch.times(whitened))
        if not curved:
            return SurfacePoint(point)

        def across_chart(tangent: Vec3) -> Vec3:
            turn = self.stretch.times(pose.from_parent(tangent))
            return (turn.horizontal - Vec3(u, v) * (way.dot(turn) / length + side * turn.z)) * scale

        x, y = across_chart(Vec3(x=1)), across_chart(Vec3(y=1))
        uu, vv, uv = (each * (cells * cells) for each in (by_uu, by_vv, by_uv))
        bend = Symmetric(uu + 2 * polar, vv + 2 * polar, xy=uv).times
        xx, yy, xy = (a.dot(bend(b)) / (2 * scale) for a, b in ((x, x), (y, y), (x, y)))
        return SurfacePoint(point, Symmetric(xp.maximum(xx, 0), xp.maximum(yy, 0), xy=xy))


def _spline(at: Scalar, before: Scalar, own: Scalar, after: Scalar) -> tuple[Scalar, ...]:
    """A uniform quadratic B-spline and its two derivatives, `at` cells from a node."""
    slope, bend = (after - before) * 0.5, (after - own) + (before - own)
    return own + bend * 0.125 + at * (slope + at * bend * 0.5), slope + at * bend, bend
