"""The constraint solver: the floor's impulses in one kick, by projected Gauss-Seidel.

It starts from the last kick's impulses (a warm start). Friction opposes the slip *midway through*
the kick. The usual choice, the slip after it, is first order, and flips tops that shouldn't.
"""

from functools import partial, reduce
from itertools import combinations
from operator import or_
from typing import NamedTuple

from sweep.models.backend import Backend, Scalar
from sweep.models.top import numerics
from sweep.models.top.friction import Load, Sliding
from sweep.models.top.geometry.contacts import Contact, ContactGeometry, Delassus
from sweep.models.top.geometry.frames import Spatial
from sweep.models.top.state import Impulses, Top
from sweep.models.vectors import TINY, Symmetric, Vec3, is_zero, select_lazily


class Constraint(NamedTuple):
    """One contact's conditions. Its speeds are scaled to a whole step, as the impulses are."""

    contact: Contact
    active: Scalar  # if false, the contact gets no impulse, and `response` may be anything
    shortfall: Scalar  # the normal speed that it must gain, beyond what the warm start gives
    slip: Vec3  # the tangential velocity that the warm start would leave
    coefficient: Scalar  # of friction
    slope: Scalar  # how fast that rises with the slip, beyond `slip`. ZERO if it is constant
    response: tuple[Delassus, Sliding]


class Iterate(NamedTuple):
    impulses: tuple[Vec3, ...]
    change: Spatial  # in the body's velocity, from the corrections to the warm start


def solve_constraints(
    xp: Backend,
    top: Top,
    geometry: ContactGeometry,
    constraints: list[Constraint],
    warm_start: Impulses,
    angular_velocity: Vec3,
    impact: Scalar,
) -> Impulses:
    """Solve for the contacts' impulses, and then for the couple against rolling and pivoting.

    `angular_velocity` is the predicted one, scaled by `Timing.slip_scale` as the slips are.
    """
    iterate = start = Iterate(warm_start.contacts, Spatial(Vec3(), Vec3()))

    def accelerated() -> Iterate:
        better = start
        for _ in range(min(len(constraints) - 1, numerics.MAX_AITKEN_ROUNDS)):
            better = _aitken(xp, top, geometry, constraints, better)
        return better

    if len(constraints) > 1 and not is_zero(top.max_extrapolation):
        # A lone contact has no load to share, and a good warm start except at an impact.
        several = reduce(or_, (a.active & b.active for a, b in combinations(constraints, 2)))
        iterate = select_lazily(xp, several | impact, accelerated, start)
    for _ in range(numerics.ITERATIONS):
        iterate = _gauss_seidel(xp, geometry, constraints, iterate)

    # All the contacts turn alike, so they share one couple.
    omega, inverse = angular_velocity + iterate.change.angular, geometry.inverse_inertia
    guess, couple = warm_start.couple, Vec3()
    loaded = list(zip(constraints, (each.z for each in iterate.impulses), strict=True))
    if not is_zero(guess.x):
        loads = [(con.contact.radii, load) for con, load in loaded]
        couple = _rolling_couple(xp, top, loads, guess, omega, inverse)
    if not is_zero(guess.z):
        limit = _pivoting_limit(xp, loaded)
        couple = couple._replace(z=xp.clip(guess.z - omega.z / inverse.zz, -limit, limit))
    return Impulses(iterate.impulses, couple)


def _aitken(
    xp: Backend, top: Top, geometry: ContactGeometry, constraints: list[Constraint], start: Iterate
) -> Iterate:
    """Three iterations, extrapolated to their limit (Aitken's Δ²) or until a contact opens.

    Gauss-Seidel shifts the load only slowly between contacts that are close together. That lag
    would rock a coin on its edge for ever.
    """
    first = _gauss_seidel(xp, geometry, constraints, start)
    second = _gauss_seidel(xp, geometry, constraints, first)
    third = _gauss_seidel(xp, geometry, constraints, second)
    earlier, later = (
        [new - old for new, old in zip(a.impulses, b.impulses, strict=True)]
        for a, b in ((second, first), (third, second))
    )
    delta2 = [a - b for a, b in zip(earlier, later, strict=True)]
    factor = sum(a.dot(b) for a, b in zip(later, delta2, strict=True))
    factor = xp.divide(factor, sum(each.squared for each in delta2) + TINY**2)
    factor = xp.clip(factor, 0, top.max_extrapolation)
    pairs = list(zip(third.impulses, later, strict=True))
    for impulse, step in pairs:
        factor = xp.where(impulse.z + step.z * factor < 0, impulse.z / (TINY - step.z), factor)
    change = third.change.plus(third.change.plus(second.change.scaled(-1)).scaled(factor))
    return Iterate(tuple(impulse + step * factor for impulse, step in pairs), change)


def _gauss_seidel(
    xp: Backend, geometry: ContactGeometry, constraints: list[Constraint], last: Iterate
) -> Iterate:
    """One iteration: solve each active contact in turn, with the others' impulses held."""
    impulses, change = [], last.change
    for con, impulse in zip(constraints, last.impulses, strict=True):
        solved = partial(_solve_contact, xp, geometry, con, impulse, change)
        better, change = select_lazily(xp, con.active, solved, (impulse, change))
        impulses.append(better)
    return Iterate(tuple(impulses), change)


def _solve_contact(
    xp: Backend, geometry: ContactGeometry, con: Constraint, impulse: Vec3, change: Spatial
) -> tuple[Vec3, Spatial]:
    (delassus, _), moved = con.response, con.contact.velocity(change)
    # The normal impulse that would just meet its target, and the slip that this would leave.
    normal = impulse.z + (con.shortfall - moved.z) * delassus.normal_mass
    slip = con.slip + moved.horizontal + delassus.coupling * (con.shortfall - moved.z)
    better = _project_on_cone(xp, con, impulse._replace(z=normal), slip)
    return better, change.plus(geometry.response(con.contact.spatial(better - impulse)))


def _project_on_cone(xp: Backend, con: Constraint, impulse: Vec3, slip: Vec3) -> Vec3:
    """Project an impulse onto the friction cone.

    On entry, `impulse` gives the contact its least allowed normal speed, and `slip` is the
    tangential velocity that it would leave.

    Maximum dissipation requires slip = -λ·friction for some λ ≥ 0. Estimating λ from the current
    impulse gives the direction of friction, and along that direction the solution is exact. So even
    an impact, which has no warm start, converges at once.
    """
    ((_, coupling, tangent), (creep, _)), mu = con.response, con.coefficient
    friction = impulse.horizontal
    # The slip and the normal impulse that there would be without friction.
    free_slip = slip - tangent.times(friction)
    free_normal = xp.maximum(impulse.z + coupling.dot(friction), 0)

    size = friction.squared
    ratio = xp.divide(xp.maximum(-slip.dot(friction), 0), size + numerics.NEGLIGIBLE_SPEED**2)
    ratio = xp.where(size > 0, ratio, 1 / numerics.NEGLIGIBLE_SPEED)  # λ
    # The direction of (tangent + λ)⁻¹ · free_slip, by the adjugate.
    along = Symmetric(tangent.yy + ratio, tangent.xx + ratio, xy=-tangent.xy).times(free_slip)
    along = along * xp.rsqrt(along.squared + TINY**2)

    limit = mu * xp.maximum(impulse.z, 0)
    inverse_mass = along.dot(tangent.times(along))
    sticking = free_slip.dot(along) * limit / (inverse_mass * limit + creep + TINY)
    if not is_zero(con.slope):  # μ at the slip that it leaves, so that no rise is too steep
        excess = free_slip.dot(along) - xp.sqrt(con.slip.squared)
        stiffness = con.slope * inverse_mass * xp.maximum(impulse.z, 0)
        mu = xp.maximum(mu + con.slope * excess, 0) / (1 + stiffness)
    sliding = mu * free_normal / xp.maximum(1 - mu * coupling.dot(along), numerics.JAMMING_FLOOR)
    friction = along * -xp.minimum(sticking, sliding)
    return friction._replace(z=xp.maximum(free_normal - coupling.dot(friction), 0))


def _rolling_couple(
    xp: Backend, top: Top, loads: list[Load], guess: Vec3, spin: Vec3, inverse_inertia: Symmetric
) -> Vec3:
    """The couple that would stop the rolling, within the laws' bound. `spin` includes `guess`."""
    # Any bound on the spin that a unit couple gives will do: it only sets the rate of convergence.
    bound = inverse_inertia.xx + inverse_inertia.yy
    unresisted = spin.horizontal - guess.horizontal * bound
    scale = xp.rsqrt(unresisted.squared + TINY**2)
    limit = top.friction.rolling_torque(xp, unresisted * scale, loads)
    if is_zero(limit.x):  # contour friction alone, on corners, which don't travel
        return guess.horizontal * 0
    stopping = xp.divide(unresisted.dot(limit), bound * limit.squared + TINY**2)
    # At its full bound the couple would hold a sleeping top exactly upright for good.
    fade = top.friction.constant("rolling_fade") * abs(spin.z)
    most = 1 if is_zero(fade) else 1 / xp.maximum(fade * scale, 1)
    return limit * -xp.minimum(stopping, most)


def _pivoting_limit(xp: Backend, loaded: list[tuple[Constraint, Scalar]]) -> Scalar:
    """The bound on the angular impulse against spin about the normal, from each contact's load."""

    def moment(con: Constraint, load: Scalar) -> Scalar:
        return select_lazily(xp, con.active, lambda: con.response[1].pivot_arm * load, 0.0)

    shared = loaded[0][0].coefficient
    if all(con.coefficient is shared for con, _ in loaded):  # one product then serves them all
        return shared * sum(moment(*each) for each in loaded)
    return sum(con.coefficient * moment(con, load) for con, load in loaded)
