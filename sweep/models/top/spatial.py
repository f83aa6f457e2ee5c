"""Six-dimensional velocities and impulses of a rigid body."""

from typing import NamedTuple

from sweep.models.backend import Scalar
from sweep.models.vectors import Vec3


class Twist(NamedTuple):
    """A velocity and an angular velocity, or a change in them."""

    linear: Vec3
    angular: Vec3

    def at(self, arm: Vec3) -> Vec3:
        return self.linear + self.angular.cross(arm)

    def plus(self, change: "Twist") -> "Twist":
        return Twist(self.linear + change.linear, self.angular + change.angular)

    def scaled(self, factor: Scalar) -> "Twist":
        return Twist(self.linear * factor, self.angular * factor)


class SpatialImpulse(NamedTuple):
    """An impulse, and an angular impulse about the centre of mass."""

    linear: Vec3
    angular: Vec3

    @classmethod
    def at(cls, arm: Vec3, impulse: Vec3) -> "SpatialImpulse":
        return cls(impulse, arm.cross(impulse))

    def plus(self, other: "SpatialImpulse") -> "SpatialImpulse":
        return SpatialImpulse(self.linear + other.linear, self.angular + other.angular)

    def scaled(self, factor: Scalar) -> "SpatialImpulse":
        return SpatialImpulse(self.linear * factor, self.angular * factor)

    def work(self, twist: Twist) -> Scalar:
        return self.linear.dot(twist.linear) + self.angular.dot(twist.angular)
