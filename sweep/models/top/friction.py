"""The friction laws: Coulomb's at a point, Contensou's on a patch, and the couples.

On a patch of radius ρ under parabolic pressure, sliding and pivoting share one budget of friction
(Leine and Glocker, ASME DETC2003/VIB-48426). Sliding meets a force μN·f(s) and pivoting a torque
μNρ·m(s), where s = slip / (ρ·|ω_z|).

Each law is solved by projection: the impulse that would stop the motion is cut down to what the law
allows. So sticking is exact, and no smoothing is hidden in it.
"""

import math
from typing import NamedTuple

from sweep.models.backend import Backend, Scalar
from sweep.models.top.geometry.contacts import Delassus
from sweep.models.top.state import Top
from sweep.models.vectors import TINY, ZERO, Symmetric, Vec3, is_zero, select

FAINT = 1e-12  # m/s: an impulse that is as good as none, and keeps λ² finite in float32
EDGE = 3e-3  # one radius of curvature over the other: under it, a contact is not rounded
JAMMING = 1e-3  # friction that presses the point in as fast as the floor pushes back must stick


class Grip(NamedTuple):
    """A contact's friction law, for the length of one step."""

    # The force is μN·slip / creep, up to μN. ZERO leaves Coulomb's law as it is.
    creep: Scalar
    pivot: Scalar  # the torque against pivoting is at most μN times this length


def patch_radius(xp: Backend, top: Top, radii: Symmetric, load: Scalar) -> Scalar:
    """Hertz's, under this normal impulse. An oval patch counts as the circle of the mean radius."""
    if is_zero(top.hertz) or is_zero(radii.xx):
        return top.patch_radius
    product, larger = radii.xx * radii.yy - radii.xy * radii.xy, radii.xx + radii.yy
    cube = top.hertz * load * xp.sqrt(xp.maximum(product, 0)) + TINY**2
    return select(xp, product > EDGE * larger * larger, xp.cbrt(cube), top.patch_radius)


def find_grip(
    xp: Backend, top: Top, patch: Scalar, guess: Vec3, slip: Vec3, spin: Scalar, impact: Scalar
) -> Grip:
    """`slip` is what the impulse `guess` would leave."""
    if is_zero(patch) and is_zero(top.slip_speed):
        return Grip(ZERO, ZERO)
    speed = xp.sqrt(slip.squared + TINY**2)
    if top.lopsided:
        speed = xp.minimum(speed, _most_slip(xp, top, guess, patch * abs(spin), impact))
    creep, pivot = speed, ZERO
    if not is_zero(patch):
        creep, torque = contensou(xp, speed, patch * abs(spin))
        pivot = patch * torque
    if not is_zero(top.slip_speed):
        creep = creep * (xp.sqrt(speed * speed + top.slip_speed * top.slip_speed) / speed)
    # An impact changes the slip too much for its earlier value to stand in for it.
    return Grip(xp.where(impact, creep - speed, creep), pivot)


def _most_slip(xp: Backend, top: Top, guess: Vec3, rim_speed: Scalar, impact: Scalar) -> Scalar:
    """A bound on the slip at which the laws give as little friction as the guess has.

    Under a body that rocks, the guess lags, and the slip that it leaves is mostly that error.
    """
    used = xp.sqrt(guess.horizontal.squared)
    spare = xp.where(impact, 0, top.friction * guess.z - used)
    most = (rim_speed + top.slip_speed) * xp.sqrt(used / xp.maximum(spare, TINY))
    return xp.where(spare > 0, most + FAINT, 1 / TINY)


def contensou(xp: Backend, slip: Scalar, rim_speed: Scalar) -> tuple[Scalar, Scalar]:
    """slip / f(s) and m(s), where s = slip / rim_speed.

    For s > 1 the closed forms cancel badly in float32. These polynomials in 1/s have their limit,
    meet the other branch at s = 1, and stay within 0.03% of f and 0.2% of m.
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


def rub(
    xp: Backend, friction: Scalar, impulse: Vec3, slip: Vec3, delassus: Delassus, creep: Scalar
) -> Vec3:
    """A better estimate of a contact's impulse, from one that meets the normal law and its slip.

    The law is slip = -λ·impulse for some λ ≥ 0. The estimate's own λ gives the direction, and
    along that the solution is exact. So even an impact, which has no warm start, converges at once.
    """
    _, coupling, tangent = delassus
    level = impulse.horizontal
    free_slip = slip - tangent.times(level)
    free_normal = xp.maximum(impulse.z + coupling.dot(level), 0)

    size = level.squared
    ratio = xp.divide(xp.maximum(-slip.dot(level), 0), size + FAINT**2)
    ratio = xp.where(size > 0, ratio, 1 / FAINT)  # λ
    way = Symmetric(tangent.yy + ratio, tangent.xx + ratio, xy=-tangent.xy).times(free_slip)
    way = way * xp.rsqrt(way.squared + TINY**2)

    limit = friction * xp.maximum(impulse.z, 0)
    inverse_mass = way.dot(tangent.times(way))
    sticking = free_slip.dot(way) * limit / (inverse_mass * limit + creep + TINY)
    sliding = friction * free_normal / xp.maximum(1 - friction * coupling.dot(way), JAMMING)
    level = way * -xp.minimum(sticking, sliding)
    return level._replace(z=xp.maximum(free_normal - coupling.dot(level), 0))


def resist_rolling(
    xp: Backend,
    top: Top,
    loads: list[tuple[Symmetric, Scalar]],
    couple: Vec3,
    spin: Vec3,
    inverse_inertia: Scalar,
) -> Vec3:
    """A better estimate of the couple of rolling and contour friction. All vectors are level.

    `loads` has each contact's radii of curvature and normal impulse. `spin` includes the effect of
    the present estimate, `couple`. `inverse_inertia` bounds the spin that a unit of it gives; that
    changes how fast estimates converge, not where to.
    """
    unresisted = spin - couple * inverse_inertia
    way = unresisted * xp.rsqrt(unresisted.squared + TINY**2)
    most = way * (top.rolling_friction * sum((load for _, load in loads), ZERO))
    for radii, load in loads if not is_zero(top.contour_friction) else ():
        # The contact travels over the body at radii · (ω × n), and this is that speed's gradient.
        travel = radii.times(way.cross(Vec3(z=1)))
        force = top.contour_friction * load * xp.rsqrt(travel.squared + TINY**2)
        most = most + Vec3(z=1).cross(radii.times(travel)) * force
    if is_zero(most.x):  # contour friction alone, on corners, which don't travel
        return couple * 0
    stopping = xp.divide(unresisted.dot(most), inverse_inertia * most.squared + TINY**2)
    return most * -xp.minimum(stopping, 1)
