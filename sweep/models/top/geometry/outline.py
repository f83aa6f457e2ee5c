"""The contacts of a body that is round to the floor.

It can only touch in the plane through its axis and the floor's normal, so contact is worked out in
that plane's frame: x is level and points the way the body leans. Only a flat end that lies on the
floor touches outside the plane, and can have two more contacts, at its sides.
"""

from typing import NamedTuple

from sweep.models.backend import Backend, Scalar
from sweep.models.top.geometry.frames import Frame, SurfacePoint, Tracking, direction
from sweep.models.vectors import TINY, ZERO, Symmetric, Vec3, is_zero, select

FLAT = 2e-3  # radians. Nearer to lying on its end, a body's lean swings faster than a step


class Piece(NamedTuple):
    """An arc of the outline, as in `bodies.outline.Arc`."""

    from_cos: Scalar
    radial: Scalar
    height: Scalar
    radius: Scalar  # the radial semi-axis
    axial_radius: Scalar  # ZERO where every arc of the support is a circle


class Rim(NamedTuple):
    radius: Scalar
    height: Scalar


class Outline(NamedTuple):
    """The origin is on the axis, level with the centre of mass."""

    supports: tuple[tuple[Piece, ...], ...]
    rims: tuple[Rim, ...] = ()  # of both ends, if they have contacts at their sides

    @property
    def contacts(self) -> int:
        return len(self.supports) + len(self.rims)

    def pose(self, xp: Backend, axes: Frame, last: Tracking) -> tuple[Frame, Frame, Tracking]:
        """The frame to work in, and in it the body's axes, less its spin about its own."""
        axis = axes.z
        if not self.rims:  # an upright axis has no plane of its own, and takes the one through x
            level = Vec3(xp.where(axis.horizontal.squared > TINY**2, axis.x, TINY), axis.y)
            heading = direction(xp, level)
            axis = Vec3(heading.dot(axis), ZERO, axis.z)
        else:  # the contacts stay where they were, so that their impulses still fit
            leans = axis.horizontal.squared > FLAT**2
            heading = direction(xp, select(xp, leans, axis.horizontal, last.heading))
            axis, last = Frame.headed(heading).from_parent(axis), last._replace(heading=heading)
        outward, side = Vec3(axis.z, ZERO, -axis.x), Vec3(ZERO, 1, -axis.y * axis.z)
        return Frame.headed(heading), Frame(outward, side, axis), last

    def lowest(
        self, xp: Backend, pose: Frame, frames: list[Frame], last: Tracking, curved: bool
    ) -> list[SurfacePoint]:
        """Each contact's point, in that contact's frame."""
        found, sides = [], frames[len(self.supports) :]
        for support, frame in zip(self.supports, frames, strict=False):
            own = pose.seen_from(frame)
            found.append(_on_arc(xp, _piece_in_use(xp, support, own.z.z), own, curved))
        return found + (_at_sides(xp, self.rims, pose, sides) if sides else [])


def _at_sides(
    xp: Backend, rims: tuple[Rim, ...], pose: Frame, frames: list[Frame]
) -> list[SurfacePoint]:
    radius, height = select(xp, pose.z.z > 0, *rims)
    points = (pose.to_parent(Vec3(ZERO, radius * side, height)) for side in (1, -1))
    return [SurfacePoint(it.from_parent(point)) for it, point in zip(frames, points, strict=True)]


def _piece_in_use(xp: Backend, support: tuple[Piece, ...], cos: Scalar) -> Piece:
    chosen = support[0]
    for piece in support[1:]:
        chosen = select(xp, cos <= piece.from_cos, piece, chosen)
    return chosen


def _on_arc(xp: Backend, piece: Piece, pose: Frame, curved: bool) -> SurfacePoint:
    sin, _, cos = pose.z
    point = pose.to_parent(Vec3(piece.radial, ZERO, piece.height))
    if is_zero(piece.axial_radius):
        point, meridian, around = point - Vec3(z=piece.radius), piece.radius, piece.radius
    else:
        across, along = piece.radius * sin, piece.axial_radius * cos
        scale = xp.rsqrt(across * across + along * along + TINY**2)
        reach = Vec3(piece.radius * across, ZERO, -piece.axial_radius * along)
        point = point + pose.to_parent(reach) * scale
        around = piece.radius * (piece.radius * scale)
        meridian = around * (piece.axial_radius * scale) ** 2
    if not curved:
        return SurfacePoint(point)
    if not is_zero(piece.radial):
        around = around + xp.maximum(piece.radial * sin, 0) / (sin * sin + (FLAT / 20) ** 2)
    return SurfacePoint(point, Symmetric(meridian, around))
