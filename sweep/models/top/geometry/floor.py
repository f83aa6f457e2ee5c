"""The floor: a plane, which may slope, or the inside of a sphere.

A run is stepped in the floor's frame, in which the floor is level and gravity is tilted. So a gap
stays a small number however far a body has run downhill.
"""

from collections.abc import Callable
from typing import NamedTuple

from sweep.models.backend import Backend, Scalar
from sweep.models.rigid.kinematics import Kinematics
from sweep.models.top import numerics
from sweep.models.top.geometry.frames import Frame, SurfacePoint, unit
from sweep.models.vectors import ZERO, Quaternion, Symmetric, Vec3, is_zero


class Floor(NamedTuple):
    curvature: Scalar = ZERO
    slope: Quaternion | Scalar = ZERO  # the rotation from the floor's frame to the world's

    @property
    def up(self) -> Vec3:
        """The direction opposite to gravity, in the floor's frame."""
        return Vec3(z=1) if is_zero(self.slope) else Frame.of(self.slope).from_parent(Vec3(z=1))

    def oriented(self, orientation: Quaternion) -> Quaternion:
        """An orientation in the floor's frame, taken to the world's."""
        return orientation if is_zero(self.slope) else self.slope.compose(orientation)

    def to_world(self, motion: Kinematics) -> Kinematics:
        if is_zero(self.slope):
            return motion
        position, orientation, velocity, spin = motion
        turn = Frame.of(self.slope).to_parent
        return Kinematics(turn(position), self.oriented(orientation), turn(velocity), turn(spin))

    def from_world(self, motion: Kinematics) -> Kinematics:
        return (self if is_zero(self.slope) else Floor(slope=self.slope.inverse)).to_world(motion)

    def under(self, xp: Backend, point: Vec3) -> tuple[Scalar, Frame]:
        """A point's height above the floor, and a frame whose z is the floor's normal there."""
        if is_zero(self.curvature):
            return point.z, Frame()
        inward = Vec3(z=1) - point * self.curvature
        # The radius less the distance from the centre, in a form that doesn't cancel.
        height = (2 * point.z - self.curvature * point.squared) / (1 + xp.sqrt(inward.squared))
        return height, Frame.with_normal(unit(xp, inward + Vec3(z=1e-12)))

    def haversine(self, xp: Backend, position: Vec3, orientation: Quaternion) -> Scalar:
        """The haversine of the tilt from the floor's normal."""
        if is_zero(self.curvature):
            return orientation.haversine
        return (1 - self.under(xp, position)[1].z.dot(orientation.z_axis)) / 2

    def nearest(
        self, xp: Backend, count: int, lowest: Callable[[list[Frame]], list[SurfacePoint]]
    ) -> tuple[list[Frame], list[SurfacePoint]]:
        """Each contact's frame, and its point in that frame, where body and floor are parallel.

        In a bowl that takes Newton's method. `lowest` finds each contact's lowest point in its
        frame, and the frames' parent is the one from `under`.
        """
        frames = [Frame()] * count
        for _ in range(0 if is_zero(self.curvature) else numerics.BOWL_NEWTON_STEPS):
            frames = [self._newton_step(xp, *it) for it in zip(frames, lowest(frames), strict=True)]
        return frames, lowest(frames)

    def _newton_step(self, xp: Backend, frame: Frame, found: SurfacePoint) -> Frame:
        miss = frame.to_parent(found.point).horizontal * -self.curvature - frame.z.horizontal
        gain = self._conformity(xp, found.radii, numerics.MIN_NEWTON_CLEARANCE)
        level, most = frame.z.horizontal + gain.times(miss), numerics.MAX_NORMAL_SINE
        level = level * (most * xp.rsqrt(xp.maximum(level.squared, most**2)))
        return Frame.with_normal(level._replace(z=xp.sqrt(1 - level.squared)))

    def _conformity(self, xp: Backend, radii: Symmetric, least: float) -> Symmetric:
        """(1 − curvature · radii)⁻¹, which grows as a surface comes to fit the bowl."""
        xx, yy = (xp.maximum(1 - self.curvature * it, least) for it in (radii.xx, radii.yy))
        xy = self.curvature * radii.xy
        scale = 1 / xp.maximum(xx * yy - xy * xy, least * least)
        return Symmetric(yy * scale, xx * scale, xy=xy * scale)

    def relative_radii(self, xp: Backend, radii: Symmetric) -> Symmetric:
        """The relative radii of curvature of body and floor, as in Hertz's theory."""
        if is_zero(self.curvature) or is_zero(radii.xx):
            return radii
        times = self._conformity(xp, radii, numerics.MIN_CLEARANCE).times
        first, second = times(Vec3(radii.xx, radii.xy)), times(Vec3(radii.xy, radii.yy))
        return Symmetric(first.x, second.y, xy=first.y)
