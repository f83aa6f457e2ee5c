"""Vectors, symmetric matrices and quaternions whose components are separate scalars.

Each component stays in its own array over the batch (structure of arrays), so these compile to
plain scalar algebra. A component or a constant that is known to vanish is `ZERO` (a symbolic
zero), and its arithmetic is never traced. All are named tuples, and so JAX pytrees.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from sweep.models.backend import Backend, Scalar

TINY = 1e-18  # added to a divisor, to avoid 0/0. Its square is still a normal float32


class Zero(NamedTuple):
    """A symbolic zero, known while tracing. XLA can't drop `0.0 * x` itself: x might be NaN."""

    __array_ufunc__ = None  # type: ignore[misc]  # NumPy defers to the operators below

    def __add__(self, other: Scalar) -> Scalar:
        return other

    def __sub__(self, other: Scalar) -> Scalar:
        return -other

    def __mul__(self, other: Scalar) -> Scalar:
        return self

    def __neg__(self) -> Scalar:
        return self

    __radd__, __rsub__, __rmul__ = __add__, __add__, __mul__  # type: ignore[misc]


ZERO: Scalar = Zero._make(())


def is_zero(value: Scalar) -> bool:
    return isinstance(value, Zero)


def select(xp: Backend, condition: Scalar, yes: Any, no: Any) -> Any:
    """`xp.where` over nested tuples. A component that is ZERO on both sides stays ZERO."""
    if is_zero(yes) and is_zero(no):
        return yes
    if is_zero(yes) or is_zero(no) or not isinstance(yes, tuple):
        return xp.where(condition, *(0 if is_zero(each) else each for each in (yes, no)))
    parts = [select(xp, condition, *pair) for pair in zip(yes, no, strict=True)]
    return getattr(yes, "_make", tuple)(parts)


def select_lazily(xp: Backend, condition: Scalar, yes: Callable[[], Any], no: Any) -> Any:
    """`select`, but a kernel may skip `yes()` if the condition is false in all its SIMD lanes."""
    if condition is True:
        return yes()
    return xp.skippable(condition, lambda: select(xp, condition, yes(), no), no)


class Vec3(NamedTuple):
    x: Scalar = ZERO
    y: Scalar = ZERO
    z: Scalar = ZERO

    def __add__(self, other: "Vec3") -> "Vec3":  # type: ignore[override]
        return Vec3(self.x + other.x, self.y + other.y, self.z + other.z)

    def __sub__(self, other: "Vec3") -> "Vec3":
        return Vec3(self.x - other.x, self.y - other.y, self.z - other.z)

    def __mul__(self, factor: Scalar) -> "Vec3":
        return Vec3(_times(self.x, factor), _times(self.y, factor), _times(self.z, factor))

    def add_compensated(self, change: "Vec3", residue: "Vec3") -> tuple["Vec3", "Vec3"]:
        """Kahan's compensated summation: the sum, and the residue that rounding left out of it.

        A component whose residue is ZERO is added plainly.
        """
        corrected = change + residue
        total = self + corrected
        left = zip(corrected - (total - self), residue, strict=True)
        return total, Vec3(*(old if is_zero(old) else new for new, old in left))

    def dot(self, other: "Vec3") -> Scalar:
        return _times(self.x, other.x) + _times(self.y, other.y) + _times(self.z, other.z)

    def cross(self, other: "Vec3") -> "Vec3":
        return Vec3(
            self.y * other.z - self.z * other.y,
            self.z * other.x - self.x * other.z,
            self.x * other.y - self.y * other.x,
        )

    @property
    def horizontal(self) -> "Vec3":
        return Vec3(self.x, self.y)

    @property
    def squared(self) -> Scalar:
        return self.dot(self)


class Symmetric(NamedTuple):
    """A symmetric 3 × 3 matrix."""

    xx: Scalar = ZERO
    yy: Scalar = ZERO
    zz: Scalar = ZERO
    xy: Scalar = ZERO
    xz: Scalar = ZERO
    yz: Scalar = ZERO

    def plus_outer(self, axis: Vec3, weight: Scalar) -> "Symmetric":
        """The rank-one update self + weight · axis axisᵀ."""
        x, y, z = axis * weight
        outer = (x * axis.x, y * axis.y, z * axis.z, x * axis.y, x * axis.z, y * axis.z)
        return Symmetric(*(mine + more for mine, more in zip(self, outer, strict=True)))

    def times(self, vector: Vec3) -> Vec3:
        return Vec3(
            Vec3(self.xx, self.xy, self.xz).dot(vector),
            Vec3(self.xy, self.yy, self.yz).dot(vector),
            Vec3(self.xz, self.yz, self.zz).dot(vector),
        )


class Quaternion(NamedTuple):
    """A rotation from the body's frame to the world's."""

    w: Scalar
    x: Scalar
    y: Scalar
    z: Scalar

    @classmethod
    def from_rotation_vector(cls, rotation: Vec3) -> "Quaternion":
        """The exponential map of a rotation vector, by Taylor series.

        The series cost far less than sin and cos. They are exact in float32 up to 1 radian, and
        good to 1e-10 at 0.35 radians, which is the most that a step turns.
        """
        angle2 = rotation.squared
        cos_half = 1 + angle2 * (-1 / 8 + angle2 * (1 / 384 - angle2 * (1 / 46080)))
        sinc_half = 1 / 2 + angle2 * (-1 / 48 + angle2 * (1 / 3840 - angle2 * (1 / 645120)))
        return cls(cos_half, *(rotation * sinc_half))

    @property
    def vector(self) -> Vec3:
        return Vec3(self.x, self.y, self.z)

    @property
    def inverse(self) -> "Quaternion":
        return Quaternion(self.w, -self.x, -self.y, -self.z)

    def compose(self, first: "Quaternion") -> "Quaternion":
        """The Hamilton product self · first: the rotation `first`, and then this one."""
        vector = first.vector * self.w + self.vector * first.w + self.vector.cross(first.vector)
        return Quaternion(self.w * first.w - self.vector.dot(first.vector), *vector)

    def normalized(self, xp: Backend) -> "Quaternion":
        scale = xp.rsqrt(self.w * self.w + self.vector.squared)
        return Quaternion(*(part * scale for part in self))

    @property
    def haversine(self) -> Scalar:
        """The haversine of the tilt, sin²(tilt / 2). It is cheap, and precise near upright."""
        return self.x * self.x + self.y * self.y

    def tilt(self, xp: Backend) -> Scalar:
        """The angle between the body's z axis and the world's, in radians."""
        return 2 * xp.arctan2(xp.sqrt(self.haversine), xp.sqrt(self.w * self.w + self.z * self.z))

    @property
    def x_axis(self) -> Vec3:
        w, x, y, z = self
        return Vec3(1 - 2 * (y * y + z * z), 2 * (x * y + w * z), 2 * (x * z - w * y))

    @property
    def y_axis(self) -> Vec3:
        w, x, y, z = self
        return Vec3(2 * (x * y - w * z), 1 - 2 * (x * x + z * z), 2 * (y * z + w * x))

    @property
    def z_axis(self) -> Vec3:
        w, x, y, z = self
        return Vec3(2 * (x * z + w * y), 2 * (y * z - w * x), 1 - 2 * self.haversine)


def _times(one: Scalar, other: Scalar) -> Scalar:
    """A product that skips a literal 1, as in a level floor's axes, to spare NumPy a column."""
    if type(one) is int and one == 1:
        return other
    return one if type(other) is int and other == 1 else one * other
