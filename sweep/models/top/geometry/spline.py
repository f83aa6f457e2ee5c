"""The lowest point of a smooth spline: the gradient of the spline in `bodies/hull/spline.py`."""

from typing import NamedTuple

from sweep.models.backend import Backend, Scalar, Table
from sweep.models.top.geometry.frames import Frame, SurfacePoint
from sweep.models.vectors import Symmetric, Vec3


class Spline(NamedTuple):
    center: Vec3
    stretch: Symmetric  # from the whitened hull
    resolution: Scalar  # cells from a pole to the equator
    chart: Scalar  # the index of its upper chart in the table; the lower is the next

    def lowest(self, xp: Backend, table: Table, pose: Frame, curved: bool) -> SurfacePoint:
        way, cells = self.stretch.times(pose.from_parent(Vec3(z=-1))), self.resolution
        length, lower = xp.sqrt(way.squared), way.z < 0
        side, scale = xp.where(lower, 0 * length - 1, 1), 1 / (length + abs(way.z))
        u, v = way.x * scale, way.y * scale
        # The nearest node of the spline, from the pole of its chart. NaN is no index.
        node = [xp.where(scale > 0, xp.floor(each * cells + 0.5), 0) for each in (u, v)]
        du, dv = u * cells - node[0], v * cells - node[1]

        values = _around(xp, table, xp.where(lower, self.chart + 1, self.chart), node)
        middle = values[4]  # taken out, since the slopes are small differences
        relative = [value - middle for value in values]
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


def _around(xp: Backend, table: Table, chart: Scalar, node: list[Scalar]) -> list[Scalar]:
    """The 3 × 3 coefficients around a node."""
    size, flat, place = table.values.shape[-1], table.values.ravel(), chart
    for part in node:
        place = place * size + (part + size // 2).astype("int32")
    offsets = (row * size + column for row in (-1, 0, 1) for column in (-1, 0, 1))
    return [xp.look_up(flat, place + offset) for offset in offsets]


def _spline(at: Scalar, before: Scalar, own: Scalar, after: Scalar) -> tuple[Scalar, ...]:
    """A uniform quadratic B-spline and its two derivatives, `at` cells from a node."""
    slope, bend = (after - before) * 0.5, (after - own) + (before - own)
    return own + bend * 0.125 + at * (slope + at * bend * 0.5), slope + at * bend, bend
