"""The floor: a plane, which may slope, or the inside of a sphere.

A run is stepped in the floor's own frame, where a slope is level and gravity leans. So a gap is a
small number however far a body has run downhill.
"""

from collections.abc import Callable
from typing import NamedTuple

from sweep.models.backend import Backend, Scalar
from sweep.models.rigid.kinematics import Kinematics
from sweep.models.top.geometry.frames import Frame, SurfacePoint, direction
from sweep.models.vectors import ZERO, Quaternion, Symmetric, Vec3, is_zero

NEWTON_STEPS = 2  # toward a contact in a bowl. One is exact for a ball or a corner
STEEPEST = 0.9  # the sine of the angle between a contact's normal and that under the body


class Floor(NamedTuple):
    curvature: Scalar = ZERO
    slope: Quaternion | Scalar = ZERO  # the turn from its frame to the world's

    @property
    def is_level(self) -> bool:
        return is_zero(self.curvature) and is_zero(self.slope)

    @property
    def up(self) -> Vec3:
        """The true vertical."""
        return Vec3(z=1) if is_zero(self.slope) else self._frame.from_parent(Vec3(z=1))

    @property
    def _frame(self) -> Frame:
        return Frame.of(self.slope)

    def oriented(self, orientation: Quaternion) -> Quaternion:
        """In the world's frame."""
        return orientation if is_zero(self.slope) else self.slope.after(orientation)

    def to_world(self, motion: Kinematics) -> Kinematics:
        if is_zero(self.slope):
            return motion
        position, orientation, velocity, spin = motion
        turn = self._frame.to_parent
        return turn(position), self.oriented(orientation), turn(velocity), turn(spin)

    def from_world(self, motion: Kinematics) -> Kinematics:
        return (self if is_zero(self.slope) else Floor(slope=self.slope.inverse)).to_world(motion)

    def under(self, xp: Backend, point: Vec3) -> tuple[Scalar, Frame]:
        """A point's height above the floor, and a frame whose z is the floor's normal there."""
        if is_zero(self.curvature):
            return point.z, Frame()
        inward = Vec3(z=1) - point * self.curvature
        # The radius less the distance from the centre, in a form that doesn't cancel.
        height = (2 * point.z - self.curvature * point.squared) / (1 + xp.sqrt(inward.squared))
        return height, Frame.with_normal(direction(xp, inward + Vec3(z=1e-12)))

    def lean(self, xp: Backend, position: Vec3, orientation: Quaternion) -> Scalar:
        """As `Quaternion.lean`, but from the floor's normal."""
        if is_zero(self.curvature):
            return orientation.lean
        return (1 - self.under(xp, position)[1].z.dot(orientation.z_axis)) / 2

    def nearest(
        self, xp: Backend, count: int, lowest: Callable[[list[Frame]], list[SurfacePoint]]
    ) -> tuple[list[Frame], list[SurfacePoint]]:
        """Where each part of a body is parallel to the floor: a frame, and the point in it.

        The frames lie in one from `under`. `lowest` finds each part's lowest point in its frame.
        """
        frames = [Frame()] * count
        for _ in range(0 if is_zero(self.curvature) else NEWTON_STEPS):
            frames = [self._newton_step(xp, *it) for it in zip(frames, lowest(frames), strict=True)]
        return frames, lowest(frames)

    def _newton_step(self, xp: Backend, frame: Frame, found: SurfacePoint) -> Frame:
        miss = frame.to_parent(found.point).horizontal * -self.curvature - frame.z.horizontal
        level = frame.z.horizontal + self.closeness(xp, found.radii, least=0.1).times(miss)
        level = level * (STEEPEST * xp.rsqrt(xp.maximum(level.squared, STEEPEST**2)))
        return Frame.with_normal(level._replace(z=xp.sqrt(1 - level.squared)))

    def closeness(self, xp: Backend, radii: Symmetric, least: float) -> Symmetric:
        """(1 − curvature · radii)⁻¹, which grows as a surface comes to fit the bowl."""
        xx, yy = (xp.maximum(1 - self.curvature * it, least) for it in (radii.xx, radii.yy))
        xy = self.curvature * radii.xy
        scale = 1 / xp.maximum(xx * yy - xy * xy, least * least)
        return Symmetric(yy * scale, xx * scale, xy=xy * scale)

    def relative(self, xp: Backend, radii: Symmetric) -> Symmetric:
        """The radii of a surface that would meet a plane as this one meets the floor."""
        if is_zero(self.curvature) or is_zero(radii.xx):
            return radii
        times = self.closeness(xp, radii, least=1e-3).times
        first, second = times(Vec3(radii.xx, radii.xy)), times(Vec3(radii.xy, radii.yy))
        return Symmetric(first.x, second.y, xy=first.y)
