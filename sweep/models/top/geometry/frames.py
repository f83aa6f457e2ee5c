"""The types that the geometry shares: frames, spatial vectors and points of a surface."""

from typing import NamedTuple

from sweep.models.backend import Backend, Scalar
from sweep.models.vectors import ZERO, Quaternion, Symmetric, Vec3


class Frame(NamedTuple):
    """Three unit axes, in the coordinates of a parent frame. The default is the identity."""

    x: Vec3 = Vec3(x=1)
    y: Vec3 = Vec3(y=1)
    z: Vec3 = Vec3(z=1)

    @classmethod
    def of(cls, orientation: Quaternion) -> "Frame":
        return cls(orientation.x_axis, orientation.y_axis, orientation.z_axis)

    @classmethod
    def headed(cls, heading: Vec3) -> "Frame":
        """The frame turned about z, so that its x is `heading`."""
        return cls(heading, Vec3(-heading.y, heading.x))

    @classmethod
    def with_normal(cls, normal: Vec3) -> "Frame":
        """The frame turned by the least rotation that takes z to `normal`."""
        halfway = Vec3(normal.x, normal.y, 1 + normal.z)
        back = halfway * (-1 / (halfway.z + 1e-6))
        return cls(Vec3(x=1) + back * normal.x, Vec3(y=1) + back * normal.y, normal)

    def from_parent(self, vector: Vec3) -> Vec3:
        return Vec3(self.x.dot(vector), self.y.dot(vector), self.z.dot(vector))

    def to_parent(self, vector: Vec3) -> Vec3:
        return self.x * vector.x + self.y * vector.y + self.z * vector.z

    def seen_from(self, other: "Frame") -> "Frame":
        """These axes in the coordinates of another frame with the same parent."""
        return Frame(*map(other.from_parent, self))

    def within(self, parent: "Frame") -> "Frame":
        """These axes in the coordinates of the parent's parent."""
        return Frame(*map(parent.to_parent, self))


class Spatial(NamedTuple):
    """A spatial vector about the centre of mass: a velocity (twist), or an impulse."""

    linear: Vec3
    angular: Vec3

    def plus(self, other: "Spatial") -> "Spatial":
        return Spatial(self.linear + other.linear, self.angular + other.angular)

    def scaled(self, factor: Scalar) -> "Spatial":
        return Spatial(self.linear * factor, self.angular * factor)

    def dot(self, other: "Spatial") -> Scalar:
        return self.linear.dot(other.linear) + self.angular.dot(other.angular)


class SurfacePoint(NamedTuple):
    """The lowest point of a part of a body, relative to the body's origin."""

    point: Vec3
    radii: Symmetric = Symmetric()  # of curvature, in x and y. ZERO at a corner, or if not needed
    corner: Scalar = ZERO  # the index of the corner, if its slot has several


class Cache(NamedTuple):
    """The contact cache, which is carried from one step to the next. Most bodies need none."""

    heading: Vec3 = Vec3()  # the last horizontal direction of a round body's axis
    corners: tuple[Scalar, ...] = ()  # for each contact of a `Hull`, the index of the corner in use


def unit(xp: Backend, vector: Vec3) -> Vec3:
    return vector * xp.rsqrt(vector.squared)
