"""The lowest points of a body, from the support functions of its parts.

A convex hull that is a solid of revolution is a `RoundHull` of arcs. Any other is a `Hull` of
corners, ellipsoids and splines. Both have the same methods. A `pose` is the body's axes in a frame
whose z is the floor's normal, and `curved` asks for the radii of curvature at each point too.
"""

from functools import reduce
from typing import NamedTuple

from sweep.models.backend import Backend, Scalar, Table
from sweep.models.top.geometry.frames import Cache, Frame, SurfacePoint, unit
from sweep.models.top.numerics import FLAT_TILT
from sweep.models.vectors import TINY, ZERO, Symmetric, Vec3, is_zero, select


class Arc(NamedTuple):
    """An arc of the outline, as in `bodies.outline.Arc`."""

    from_cos: Scalar  # the cosine of the tilt from which this arc touches
    radial: Scalar
    height: Scalar
    radius: Scalar  # the radial semi-axis
    axial_radius: Scalar  # ZERO where every arc of the support is a circle


class RoundHull(NamedTuple):
    """A solid of revolution, whose origin is on its axis, level with the centre of mass.

    It can only touch in the plane through its axis and the floor's normal, so its contacts are
    found in that plane. Only a flat end that lies on the floor has two more, at its sides.
    """

    supports: tuple[tuple[Arc, ...], ...]  # the arcs of each contact
    rims: tuple[tuple[Scalar, ...], ...] = ()  # both ends' radius and height, for side contacts
    # Only for derivatives: at either end, the tilt within which the heading has none.
    poles: tuple[Scalar, ...] = ()

    @property
    def contacts(self) -> int:
        return len(self.supports) + len(self.rims)

    def start_cache(self, zeros: Scalar) -> Cache:
        return Cache(Vec3(zeros + 1, zeros) if self.rims else Vec3())

    def pose(self, xp: Backend, axes: Frame, last: Cache) -> tuple[Frame, Frame, Cache]:
        """A frame whose x is the way that the axis tilts, and the pose in it without the spin."""
        axis = axes.z
        if not self.rims:  # a vertical axis has no azimuth, so take x
            level = Vec3(xp.where(axis.horizontal.squared > TINY**2, axis.x, TINY), axis.y)
            heading = unit(xp, level)
            if self.poles:
                return *self._near_poles(xp, axis, heading), last
            axis = Vec3(heading.dot(axis), ZERO, axis.z)
        else:  # near the vertical keep the last azimuth, so that the warm start still fits
            leans = axis.horizontal.squared > FLAT_TILT**2
            heading = unit(xp, select(xp, leans, axis.horizontal, last.heading))
            axis, last = Frame.headed(heading).from_parent(axis), last._replace(heading=heading)
        outward, side = Vec3(axis.z, ZERO, -axis.x), Vec3(ZERO, 1, -axis.y * axis.z)
        return Frame.headed(heading), Frame(outward, side, axis), last

    def _near_poles(self, xp: Backend, axis: Vec3, heading: Vec3) -> tuple[Frame, Frame]:
        """The same frame and pose, with derivatives that hold on the vertical too.

        The heading's derivative is infinite there. So the frame is held, and the axis leans out of
        its plane instead, by a y that is 0 but has a derivative.
        """
        is_near = axis.horizontal.squared < xp.where(axis.z > 0, *self.poles) ** 2
        held = Vec3(xp.stop_gradient(heading.x), xp.stop_gradient(heading.y))
        frame = Frame.headed(select(xp, is_near, held, heading))
        x, y, z = frame.from_parent(axis)
        axis, outward = Vec3(x, y - xp.stop_gradient(y), z), Vec3(z, ZERO, -x)
        return frame, Frame(outward, axis.cross(outward), axis)

    def lowest(
        self, xp: Backend, pose: Frame, frames: list[Frame], last: Cache, curved: bool
    ) -> list[SurfacePoint]:
        """Each contact's point, in that contact's frame."""
        found, sides = [], frames[len(self.supports) :]
        for support, frame in zip(self.supports, frames, strict=False):
            local, arc = pose.seen_from(frame), support[0]
            for later in support[1:]:
                arc = select(xp, local.z.z <= later.from_cos, later, arc)
            found.append(_on_arc(xp, arc, local, curved))
        if sides:
            radius, height = select(xp, pose.z.z > 0, *self.rims)
            for frame, side in zip(sides, (1, -1), strict=True):
                point = pose.to_parent(Vec3(ZERO, radius * side, height))
                found.append(SurfacePoint(frame.from_parent(point)))
        return found


def _on_arc(xp: Backend, arc: Arc, pose: Frame, curved: bool) -> SurfacePoint:
    sin, aside, cos = pose.z
    point = pose.to_parent(Vec3(arc.radial, ZERO, arc.height))
    if is_zero(arc.axial_radius):
        point, meridian, around = point - Vec3(z=arc.radius), arc.radius, arc.radius
    else:
        across, along = arc.radius * sin, arc.axial_radius * cos
        scale = xp.rsqrt(across * across + along * along + TINY**2)
        reach = Vec3(
            arc.radius * across, aside * arc.radius * arc.radius, -arc.axial_radius * along
        )
        point = point + pose.to_parent(reach) * scale
        around = arc.radius * (arc.radius * scale)
        meridian = around * (arc.axial_radius * scale) ** 2
    if not curved:
        return SurfacePoint(point)
    if not is_zero(arc.radial):
        around = around + xp.maximum(arc.radial * sin, 0) / (sin * sin + (FLAT_TILT / 20) ** 2)
    return SurfacePoint(point, Symmetric(meridian, around))


class Spline(NamedTuple):
    """A support function as a spline (`bodies/hull/spline.py`). Its gradient is the point."""

    center: Vec3
    stretch: Symmetric  # maps the whitened hull, which the spline describes, to the body
    resolution: Scalar  # cells from a pole to the equator
    chart: Scalar  # the index in the table of its upper stereographic chart; the lower is next

    def lowest(self, xp: Backend, table: Table, pose: Frame, curved: bool) -> SurfacePoint:
        down, cells = self.stretch.times(pose.from_parent(Vec3(z=-1))), self.resolution
        length, lower = xp.sqrt(down.squared), down.z < 0
        side, scale = xp.where(lower, 0 * length - 1, 1), 1 / (length + abs(down.z))
        u, v = down.x * scale, down.y * scale
        # The nearest node, counted from the chart's pole. A diverged run's NaN mustn't be an index.
        node = [xp.where(scale > 0, xp.floor(each * cells + 0.5), 0) for each in (u, v)]
        du, dv = u * cells - node[0], v * cells - node[1]

        values = _coefficients(xp, table, xp.where(lower, self.chart + 1, self.chart), node)
        middle = values[4]  # subtracted first, to avoid cancellation in the derivatives
        relative = [value - middle for value in values]
        rows = (_b_spline(dv, *relative[first : first + 3]) for first in (0, 3, 6))
        along_u = (_b_spline(du, *column) for column in zip(*rows, strict=True))
        (value, by_u, by_uu), (by_v, by_uv, _), (by_vv, _, _) = along_u
        by_u, by_v = by_u * cells, by_v * cells
        polar = (middle + value - u * by_u - v * by_v) / (1 + u * u + v * v)
        whitened = Vec3(by_u / 2 + u * polar, by_v / 2 + v * polar, side * polar)
        point = pose.to_parent(self.center + self.stretch.times(whitened))
        if not curved:
            return SurfacePoint(point)

        def across_chart(tangent: Vec3) -> Vec3:
            turn = self.stretch.times(pose.from_parent(tangent))
            return (
                turn.horizontal - Vec3(u, v) * (down.dot(turn) / length + side * turn.z)
            ) * scale

        x, y = across_chart(Vec3(x=1)), across_chart(Vec3(y=1))
        uu, vv, uv = (each * (cells * cells) for each in (by_uu, by_vv, by_uv))
        bend = Symmetric(uu + 2 * polar, vv + 2 * polar, xy=uv).times
        xx, yy, xy = (a.dot(bend(b)) / (2 * scale) for a, b in ((x, x), (y, y), (x, y)))
        return SurfacePoint(point, Symmetric(xp.maximum(xx, 0), xp.maximum(yy, 0), xy=xy))


def _coefficients(xp: Backend, table: Table, chart: Scalar, node: list[Scalar]) -> list[Scalar]:
    """The 3 × 3 coefficients around a node."""
    size, flat, place = table.values.shape[-1], table.values.ravel(), chart
    for part in node:
        place = place * size + (part + size // 2).astype("int32")
    offsets = (row * size + column for row in (-1, 0, 1) for column in (-1, 0, 1))
    return [xp.look_up(flat, place + offset) for offset in offsets]


def _b_spline(at: Scalar, before: Scalar, here: Scalar, after: Scalar) -> tuple[Scalar, ...]:
    """A uniform quadratic B-spline and its two derivatives, `at` cells from a node."""
    slope, bend = (after - before) * 0.5, (after - here) + (before - here)
    return here + bend * 0.125 + at * (slope + at * bend * 0.5), slope + at * bend, bend


class Ellipsoid(NamedTuple):
    center: Vec3
    squared: Symmetric  # its eigenvalues are the squares of the semi-axes

    def lowest(self, xp: Backend, pose: Frame, curved: bool) -> SurfacePoint:
        down = pose.from_parent(Vec3(z=-1))
        stretched = self.squared.times(down)
        scale = xp.rsqrt(down.dot(stretched))
        reach = stretched * scale
        point = pose.to_parent(self.center + reach)
        if not curved:
            return SurfacePoint(point)
        x, y = pose.from_parent(Vec3(x=1)), pose.from_parent(Vec3(y=1))
        bend = self.squared.plus_outer(reach, -1).times
        xx, yy, xy = (a.dot(bend(b)) * scale for a, b in ((x, x), (y, y), (x, y)))
        return SurfacePoint(point, Symmetric(xx, yy, xy=xy))


class Slot(NamedTuple):
    """The parts of a hull that share one contact, which is at the lowest of them."""

    corners: tuple[Vec3, ...]
    ellipsoids: tuple[Ellipsoid, ...]
    spline: Spline | None


class Hull(NamedTuple):
    """A convex hull of any shape, whose origin is the centre of mass."""

    slots: tuple[Slot, ...]
    # How much lower a corner must be to take over a contact. Without it, a face's corners chatter.
    hysteresis: Scalar
    splines: Table | None

    @property
    def contacts(self) -> int:
        return len(self.slots)

    def start_cache(self, zeros: Scalar) -> Cache:
        return Cache(corners=tuple(zeros if len(it.corners) > 1 else ZERO for it in self.slots))

    def pose(self, xp: Backend, axes: Frame, last: Cache) -> tuple[Frame, Frame, Cache]:
        return Frame(), axes, last

    def lowest(
        self, xp: Backend, pose: Frame, frames: list[Frame], last: Cache, curved: bool
    ) -> list[SurfacePoint]:
        """Each contact's point, in that contact's frame."""
        return [
            self._lowest_of(xp, slot, pose.seen_from(frame), corner, curved)
            for slot, frame, corner in zip(self.slots, frames, last.corners, strict=True)
        ]

    def _lowest_of(
        self, xp: Backend, slot: Slot, pose: Frame, last: Scalar, curved: bool
    ) -> SurfacePoint:
        parts = [each.lowest(xp, pose, curved) for each in slot.ellipsoids]
        if slot.spline and self.splines:
            parts.append(slot.spline.lowest(xp, self.splines, pose, curved))
        if slot.corners:
            parts.append(_lowest_corner(xp, slot.corners, pose, last, self.hysteresis))
        lowest = reduce(lambda old, new: select(xp, new.point.z < old.point.z, new, old), parts)
        return lowest._replace(corner=parts[-1].corner)


def _lowest_corner(
    xp: Backend, corners: tuple[Vec3, ...], pose: Frame, last: Scalar, hysteresis: Scalar
) -> SurfacePoint:
    if len(corners) == 1:
        return SurfacePoint(pose.to_parent(corners[0]))
    up = pose.from_parent(Vec3(z=1))
    each = (
        (corner.dot(up) - xp.where(last == index, hysteresis, 0), corner, 0 * last + index)
        for index, corner in enumerate(corners)
    )
    _, corner, index = reduce(lambda old, new: select(xp, new[0] < old[0], new, old), each)
    return SurfacePoint(pose.to_parent(corner), corner=index)
