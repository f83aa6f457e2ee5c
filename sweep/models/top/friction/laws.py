"""The friction laws. To add one, subclass `FrictionLaw` and append it to `LAWS`."""

import math
from collections.abc import Mapping

import numpy as np

from sweep.bodies.materials import MATERIALS
from sweep.inputs.plausible import Plausible
from sweep.models.backend import Backend, Columns, Scalar
from sweep.models.rigid.spec import FRICTION
from sweep.models.runs import Runs
from sweep.models.spec import AUTO, PLAUSIBLE_FRICTION, Parameter
from sweep.models.top import numerics
from sweep.models.top.friction.interface import (
    ContactMotion,
    FrictionLaw,
    Laws,
    Load,
    Regularization,
    Sliding,
)
from sweep.models.top.friction.losses import EDGE_RADIUS
from sweep.models.vectors import TINY, ZERO, Symmetric, Vec3, is_zero, select

ROLLING_FADE = 0.05  # rolling over pivoting, under which the patch stays on the same material
# Over the patch's, the mean radius by torque. With it, a viscous torque against pivoting is exact.
MEAN_RADIUS = 32 / (15 * math.pi)


class Coulomb(FrictionLaw):
    """Dry friction at a point: a force of up to μN against the slip. It is always compiled in."""

    parameters = (FRICTION,)

    @classmethod
    def switches(cls, runs: Runs) -> Columns:
        return {"friction": np.full(len(runs), True)}

    def coefficient(self, xp: Backend, contact: ContactMotion, so_far: Scalar) -> Scalar:
        return self.constants["friction"]


class Stribeck(FrictionLaw):
    """Static friction, which gives way to the sliding one along a Gaussian in the slip speed."""

    parameters = (
        Parameter(
            "static_friction",
            AUTO,
            "",
            "coefficient at no slip; auto is the same as friction",
            0,
            plausible=PLAUSIBLE_FRICTION,
            optional=True,
        ),
        Parameter(
            "stribeck_speed",
            0.001,
            "m/s",
            "slip over which static friction gives way to friction",
            0,
            plausible=Plausible(0, 0.5, "too fast for static friction to last"),
            optional=True,
        ),
    )
    resolved = ("stribeck_speed",)
    varies = True

    @classmethod
    def switches(cls, runs: Runs) -> Columns:
        is_stated = ~np.isnan(cls.column(runs, "static_friction"))
        return {"static_friction": is_stated, "stribeck_speed": np.full(len(runs), False)}

    def coefficient(self, xp: Backend, contact: ContactMotion, so_far: Scalar) -> Scalar:
        width = xp.maximum(self.constants["stribeck_speed"], numerics.SLOWEST_SLIP)
        ratio = xp.minimum(contact.slip_speed(xp) / width, 7)  # further on, exp would underflow
        static = self.constants.get("static_friction", so_far)
        return so_far + (static - so_far) * xp.exp(-ratio * ratio)


class Viscous(FrictionLaw):
    """A part of the coefficient that is in proportion to the slip speed."""

    parameters = (
        Parameter(
            "viscous_friction",
            0,
            "s/m",
            "rise of the coefficient with the slip speed",
            0,
            optional=True,
        ),
    )
    varies = True

    def coefficient(self, xp: Backend, contact: ContactMotion, so_far: Scalar) -> Scalar:
        return so_far + self.constants["viscous_friction"] * contact.slip_speed(xp)


class Contensou(FrictionLaw):
    """Sliding and pivoting share the friction of a patch of radius ρ under parabolic pressure.

    Sliding meets a force μN·f(σ) and pivoting a torque μNρ·m(σ), where σ = slip / (ρ·|spin|)
    (Leine and Glocker, ASME DETC2003/VIB-48426). ρ is Hertz's, unless it is fixed. With both
    a fixed radius and a modulus, edges have the one and rounded contacts the other.
    """

    parameters = (
        Parameter(
            "patch_radius",
            AUTO,
            "m",
            "size of the contact area; auto is Hertz's, and 0 a point",
            0,
            default_is_typical=True,
            legacy=0.0005,
        ),
        Parameter("contact_modulus", 0, "Pa", "for Hertz's patch; 0 takes the materials'", 0),
        Parameter(
            "floor",
            "wood",
            "",
            "the floor's material",
            choices=tuple(MATERIALS),
            default_is_typical=True,
        ),
    )
    resolved = ("least_radius",)
    resists_pivoting = True

    @classmethod
    def switches(cls, runs: Runs) -> Columns:
        return {
            "patch_radius": runs["patch_radius"] > 0,
            "contact_modulus": runs["contact_modulus"] > 0,
            "floor": np.isnan(runs["patch_radius"]),
        }

    @classmethod
    def prepare(cls, used: Mapping[str, Scalar], mass: Scalar, dt: float) -> Mapping[str, Scalar]:
        modulus = used.get("contact_modulus")
        # ρ³ over the radius of curvature and the normal impulse.
        hertz = ZERO if modulus is None else 3 * mass / (4 * modulus * dt)
        if "floor" not in used:  # the patch is fixed
            return {"hertz": hertz, "patch_radius": used.get("patch_radius", ZERO)}
        fade = np.full(len(mass), ROLLING_FADE)
        return {"hertz": hertz, "least_radius": used["least_radius"], "rolling_fade": fade}

    @property
    def needs_curvature(self) -> bool:
        return not is_zero(self.constants["hertz"])

    def regularization(self, xp: Backend, contact: ContactMotion) -> Regularization | None:
        radius = self._patch_radius(xp, contact.radii, contact.impulse.z)
        if is_zero(radius):
            return None
        rim_speed = radius * abs(contact.spin)

        def apply(speed: Scalar, _: Sliding) -> Sliding:
            creep, torque = contensou(xp, speed, rim_speed)
            return Sliding(creep, radius * torque)

        return Regularization(rim_speed, apply, pivot_slip=MEAN_RADIUS * rim_speed)

    def _patch_radius(self, xp: Backend, radii: Symmetric, load: Scalar) -> Scalar:
        """Hertz's radius for the geometric mean of the radii, or the fixed one."""

        def hertz(radius: Scalar) -> Scalar:
            return xp.cbrt(self.constants["hertz"] * radius * load + TINY**2)

        product, total = radii.xx * radii.yy - radii.xy * radii.xy, radii.xx + radii.yy
        if (fixed := self.constants.get("patch_radius")) is not None:
            if not self.needs_curvature or is_zero(radii.xx):
                return fixed
            is_rounded = product > numerics.MIN_RADIUS_RATIO * total * total
            return select(xp, is_rounded, hertz(xp.sqrt(xp.maximum(product, 0))), fixed)
        least = self.constants["least_radius"]
        if is_zero(radii.xx):  # a corner
            return hertz(least)
        if radii.xx is radii.yy:  # a ball
            return hertz(xp.maximum(radii.xx, least))
        blunted = xp.maximum(product, EDGE_RADIUS * (total - EDGE_RADIUS))
        return hertz(xp.sqrt(xp.maximum(blunted, least * least)))


def contensou(xp: Backend, slip: Scalar, rim_speed: Scalar) -> tuple[Scalar, Scalar]:
    """The creep speed slip / f(σ) and the torque factor m(σ), where σ = slip / rim_speed.

    For σ > 1 the closed forms cancel badly in float32. Polynomials in 1/σ with the same limits
    meet the other branch at σ = 1, and stay within 0.03% of f and 0.2% of m.
    """
    faster = xp.maximum(slip, rim_speed)
    ratio = xp.minimum(slip, rim_speed) / faster
    ratio2 = ratio * ratio
    sliding = slip > rim_speed
    force = xp.where(
        sliding,
        1 + ratio2 * (-0.1 + ratio2 * (-0.00723 - ratio2 * 0.009197)),
        3 * math.pi / 8 - 3 * math.pi / 32 * ratio2,
    )
    torque = xp.where(
        sliding,
        ratio * (0.2 + ratio2 * (0.01162 + ratio2 * 0.009273)),
        3 * math.pi / 16 + ratio2 * (9 * math.pi / 128 * ratio2 - 3 * math.pi / 16),
    )
    return faster / force, torque


class Regularized(FrictionLaw):
    """Smoothed friction: at a slip u, the force is scaled by u / √(u² + slip_speed²)."""

    parameters = (
        Parameter("slip_speed", 0, "m/s", "slip under which friction fades; 0 is exact Coulomb", 0),
    )

    def regularization(self, xp: Backend, contact: ContactMotion) -> Regularization:
        width = self.constants["slip_speed"]

        def apply(speed: Scalar, so_far: Sliding) -> Sliding:
            factor = xp.sqrt(speed * speed + width * width) / speed
            return so_far._replace(creep=so_far.creep * factor)

        return Regularization(width, apply)


class Rolling(FrictionLaw):
    """Rolling resistance: a torque of up to a fixed length times the normal force."""

    parameters = (
        Parameter(
            "rolling_friction",
            AUTO,
            "m",
            "torque against rolling, over the load",
            0,
            legacy=0,
            auto_needs=("patch_radius", "contour_friction"),
        ),
    )
    resists_rolling = True

    def rolling_torque(self, xp: Backend, axis: Vec3, loads: list[Load], so_far: Vec3) -> Vec3:
        total = sum((load for _, load in loads), ZERO)
        return so_far + axis * (self.constants["rolling_friction"] * total)


class Contour(FrictionLaw):
    """Contour friction: a force μ_c·N against the travel of the contact point over the body."""

    parameters = (
        Parameter(
            "contour_friction",
            AUTO,
            "",
            "force against the contact's travel, over the load",
            0,
            1,
            legacy=0,
            auto_needs=("patch_radius",),
        ),
    )
    resists_rolling = True
    needs_curvature = True

    def rolling_torque(self, xp: Backend, axis: Vec3, loads: list[Load], so_far: Vec3) -> Vec3:
        for radii, load in loads:
            if radii.xx is radii.yy:  # a ball, or a corner
                so_far = so_far + axis * (self.constants["contour_friction"] * radii.xx * load)
                continue
            # The point travels at radii · (ω × n), and the torque is along that speed's gradient.
            travel = radii.times(axis.cross(Vec3(z=1)))
            force = self.constants["contour_friction"] * load * xp.rsqrt(travel.squared + TINY**2)
            so_far = so_far + Vec3(z=1).cross(radii.times(travel)) * force
        return so_far


# Each is applied to the result of those before it.
LAWS: Laws = (Coulomb, Stribeck, Viscous, Contensou, Regularized, Rolling, Contour)
