"""The contacts of a body of any shape. Each is at the lowest of the parts that were dealt to it."""

from functools import reduce
from typing import NamedTuple

from sweep.models.backend import Backend, Scalar, Table
from sweep.models.top.geometry.frames import Frame, SurfacePoint, Tracking
from sweep.models.top.geometry.spline import Spline
from sweep.models.vectors import Symmetric, Vec3, select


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
    corners: tuple[Vec3, ...]
    ellipsoids: tuple[Ellipsoid, ...]
    spline: Spline | None


class Hull(NamedTuple):
    """The origin is the centre of mass."""

    slots: tuple[Slot, ...]
    # By which a corner has to be lower to take over. On a face, they would swap for ever.
    hysteresis: Scalar
    splines: Table | None

    @property
    def contacts(self) -> int:
        return len(self.slots)

    def pose(self, xp: Backend, axes: Frame, last: Tracking) -> tuple[Frame, Frame, Tracking]:
        return Frame(), axes, last

    def lowest(
        self, xp: Backend, pose: Frame, frames: list[Frame], last: Tracking, curved: bool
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
