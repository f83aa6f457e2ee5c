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
from sweep.models.top.state import Impulses, State, Top
from sweep.models.vectors import TINY, Symmetric, Vec3, is_zero, select_lazily


class Constraint(NamedTuple):
    """One contact's conditions. Its speeds are scaled to a whole step, as the impulses are."""

    contact: Contact
    active: Scalar  # if not, it gets no impulse, and its `response` may be anything
    shortfall: Scalar  # how much faster it has to rise than the warm start makes it
    slip: Vec3  # that the warm start leaves
    coefficient: Scalar  # of friction
    response: tuple[Delassus, Sliding]


class Iterate(NamedTuple):
    impulses: tuple[Vec3, ...]
    change: Spatial  # in the body's velocity, from the corrections to the warm start


def solve_constraints(
    xp: Backend,
    top: Top,
    geometry: ContactGeometry,
    constraints: list[Constraint],
    state: State,
    spin: Vec3,
    impact: Scalar,
) -> Impulses:
    """Each contact's impulse, and then the couples. `spin` is scaled as the slips are."""
    iterate = start = Iterate(state.impulses.contacts, Spatial(Vec3(), Vec3()))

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
    spin, inverse = spin + iterate.change.angular, geometry.inverse_inertia
    guess, couple = state.impulses.couple, Vec3()
    loaded = list(zip(constraints, (each.z for each in iterate.impulses), strict=True))
    if not is_zero(guess.x):
        loads = [(own.contact.radii, load) for own, load in loaded]
        couple = _rolling_couple(xp, top, loads, guess, spin, inverse)
    if not is_zero(guess.z):
        limit = _pivoting_limit(xp, loaded)
        couple = couple._replace(z=xp.clip(guess.z - spin.z / inverse.zz, -limit, limit))
    return Impulses(iterate.impulses, couple)


def _aitken(
    xp: Backend, top: Top, geometry: ContactGeometry, constraints: list[Constraint], start: Iterate
) -> Iterate:
    """Three iterations, extrapolated by Aitken's rule to their limit or until a contact opens.

    Between contacts that are close together, an iteration moves little of the load. Its lag would
    rock a coin on its edge for ever.
    """
    first = _gauss_seidel(xp, geometry, constraints, start)
    second = _gauss_seidel(xp, geometry, constraints, first)
    third = _gauss_seidel(xp, geometry, constraints, second)
    earlier, later = (
        [new - old for new, old in zip(a.impulses, b.impulses, strict=True)]
        for a, b in ((second, first), (third, second))
    )
    slowing = [a - b for a, b in zip(earlier, later, strict=True)]
    more = sum(a.dot(b) for a, b in zip(later, slowing, strict=True))
    more = xp.divide(more, sum(each.squared for each in slowing) + TINY**2)
    more = xp.clip(more, 0, top.max_extrapolation)
    pairs = list(zip(third.impulses, later, strict=True))
    for impulse, step in pairs:
        more = xp.where(impulse.z + step.z * more < 0, impulse.z / (TINY - step.z), more)
    change = third.change.plus(third.change.plus(second.change.scaled(-1)).scaled(more))
    return Iterate(tuple(impulse + step * more for impulse, step in pairs), change)


def _gauss_seidel(
    xp: Backend, geometry: ContactGeometry, constraints: list[Constraint], last: Iterate
) -> Iterate:
    """One iteration: solve each active contact in turn, with the others' impulses held."""
    impulses, change = [], last.change
    for own, impulse in zip(constraints, last.impulses, strict=True):
        solved = partial(_solve_contact, xp, geometry, own, impulse, change)
        better, change = select_lazily(xp, own.active, solved, (impulse, change))
        impulses.append(better)
    return Iterate(tuple(impulses), change)


def _solve_contact(
    xp: Backend, geometry: ContactGeometry, own: Constraint, impulse: Vec3, change: Spatial
) -> tuple[Vec3, Spatial]:
    (delassus, _), moved = own.response, own.contact.velocity(change)
    # The normal impulse that would just meet its target, and the slip that this would leave.
    normal = impulse.z + (own.shortfall - moved.z) * delassus.normal_mass
    slip = own.slip + moved.horizontal + delassus.coupling * (own.shortfall - moved.z)
    better = _project_on_cone(xp, own, impulse._replace(z=normal), slip)
    return better, change.plus(geometry.response(own.contact.spatial(better - impulse)))


def _project_on_cone(xp: Backend, own: Constraint, impulse: Vec3, slip: Vec3) -> Vec3:
    """An impulse within the friction cone, from one that meets the normal target and its slip.

    The law is slip = -λ·impulse for some λ ≥ 0. The estimate's own λ gives the direction, and
    along that the solution is exact. So even an impact, which has no warm start, converges at once.
    """
    ((_, coupling, tangent), (creep, _)), mu = own.response, own.coefficient
    friction = impulse.horizontal
    free_slip = slip - tangent.times(friction)
    free_normal = xp.maximum(impulse.z + coupling.dot(friction), 0)

    size = friction.squared
    ratio = xp.divide(xp.maximum(-slip.dot(friction), 0), size + numerics.NEGLIGIBLE_SPEED**2)
    ratio = xp.where(size > 0, ratio, 1 / numerics.NEGLIGIBLE_SPEED)  # λ
    along = Symmetric(tangent.yy + ratio, tangent.xx + ratio, xy=-tangent.xy).times(free_slip)
    along = along * xp.rsqrt(along.squared + TINY**2)

    limit = mu * xp.maximum(impulse.z, 0)
    inverse_mass = along.dot(tangent.times(along))
    sticking = free_slip.dot(along) * limit / (inverse_mass * limit + creep + TINY)
    sliding = mu * free_normal / xp.maximum(1 - mu * coupling.dot(along), numerics.JAMMING_FLOOR)
    friction = along * -xp.minimum(sticking, sliding)
    return friction._replace(z=xp.maximum(free_normal - coupling.dot(friction), 0))


def _rolling_couple(
    xp: Backend, top: Top, loads: list[Load], guess: Vec3, spin: Vec3, inverse_inertia: Symmetric
) -> Vec3:
    """The couple that would stop the rolling, cut down to the laws' limit. `spin` has `guess`."""
    # Any bound on the spin that a unit couple gives will do: it only sets the rate of convergence.
    bound = inverse_inertia.xx + inverse_inertia.yy
    unresisted = spin.horizontal - guess.horizontal * bound
    axis = unresisted * xp.rsqrt(unresisted.squared + TINY**2)
    limit = top.friction.rolling_torque(xp, axis, loads)
    if is_zero(limit.x):  # contour friction alone, on corners, which don't travel
        return guess.horizontal * 0
    stopping = xp.divide(unresisted.dot(limit), bound * limit.squared + TINY**2)
    return limit * -xp.minimum(stopping, 1)


def _pivoting_limit(xp: Backend, loaded: list[tuple[Constraint, Scalar]]) -> Scalar:
    """The most angular impulse against spin about the normal, from each contact's load."""

    def moment(own: Constraint, load: Scalar) -> Scalar:
        return select_lazily(xp, own.active, lambda: own.response[1].pivot_arm * load, 0.0)

    shared = loaded[0][0].coefficient
    if all(own.coefficient is shared for own, _ in loaded):  # one product then serves them all
        return shared * sum(moment(*each) for each in loaded)
    return sum(own.coefficient * moment(own, load) for own, load in loaded)
