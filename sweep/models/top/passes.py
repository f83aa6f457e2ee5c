"""The floor's impulses in one kick, by projected Gauss-Seidel passes over the contacts."""

from functools import partial, reduce
from itertools import combinations
from operator import or_
from typing import NamedTuple

from sweep.models.backend import Backend, Scalar
from sweep.models.top.friction import Grip, resist_rolling, rub
from sweep.models.top.geometry.contacts import Contact, ContactGeometry, Delassus
from sweep.models.top.spatial import Twist
from sweep.models.top.state import Impulses, Top
from sweep.models.vectors import TINY, Vec3, is_zero, select_lazily

PASSES = 2  # one is cheaper, but shifts some thresholds


class Law(NamedTuple):
    """How a contact answers an impulse, and how it grips."""

    delassus: Delassus
    grip: Grip


class Constraint(NamedTuple):
    """What the passes need to know about one contact. Its speeds are scaled as the impulses are."""

    contact: Contact
    active: Scalar  # if not, it gets no impulse, and its `law` may be anything
    shortfall: Scalar  # how much faster it has to rise than the guess makes it
    slip: Vec3  # that the guess leaves
    law: Law


class Iterate(NamedTuple):
    impulses: tuple[Vec3, ...]
    change: Twist  # what the corrections to the guess do to the motion


def solve(
    xp: Backend,
    top: Top,
    geometry: ContactGeometry,
    constraints: list[Constraint],
    guess: Impulses,
    spin: Vec3,
    impact: Scalar,
) -> Impulses:
    """Improve on `guess`."""
    iterate = start = Iterate(guess.contacts, Twist(Vec3(), Vec3()))

    def shared() -> Iterate:
        better = start
        for _ in range(min(len(constraints) - 1, 2)):  # an extrapolation settles one way to rock
            better = _extrapolated(xp, top, geometry, constraints, better)
        return better

    if len(constraints) > 1 and not is_zero(top.extrapolation):
        # A lone contact has no load to share, and a good guess except at an impact.
        several = reduce(or_, (a.active & b.active for a, b in combinations(constraints, 2)))
        iterate = select_lazily(xp, several | impact, shared, start)
    for _ in range(PASSES):
        iterate = _pass(xp, top, geometry, constraints, iterate)
    impulses, spin = iterate.impulses, spin + iterate.change.angular
    couple = _couple(xp, top, geometry, constraints, impulses, guess.couple, spin)
    return Impulses(impulses, couple)


def _extrapolated(
    xp: Backend, top: Top, geometry: ContactGeometry, constraints: list[Constraint], start: Iterate
) -> Iterate:
    """Three passes, carried on to their limit by Aitken's rule, or until a contact lets go.

    Between contacts that are close together, a pass moves little of the load. Its lag would rock a
    coin on its edge for ever.
    """
    first = _pass(xp, top, geometry, constraints, start)
    second = _pass(xp, top, geometry, constraints, first)
    third = _pass(xp, top, geometry, constraints, second)
    earlier, later = (
        [new - old for new, old in zip(a.impulses, b.impulses, strict=True)]
        for a, b in ((second, first), (third, second))
    )
    slowing = [a - b for a, b in zip(earlier, later, strict=True)]
    more = sum(a.dot(b) for a, b in zip(later, slowing, strict=True))
    more = xp.divide(more, sum(each.squared for each in slowing) + TINY**2)
    more = xp.clip(more, 0, top.extrapolation)
    pairs = list(zip(third.impulses, later, strict=True))
    for impulse, step in pairs:
        more = xp.where(impulse.z + step.z * more < 0, impulse.z / (TINY - step.z), more)
    change = third.change.plus(third.change.plus(second.change.scaled(-1)).scaled(more))
    return Iterate(tuple(impulse + step * more for impulse, step in pairs), change)


def _pass(
    xp: Backend, top: Top, geometry: ContactGeometry, constraints: list[Constraint], last: Iterate
) -> Iterate:
    impulses, change = [], last.change
    for own, impulse in zip(constraints, last.impulses, strict=True):
        relaxed = partial(_relax, xp, top, geometry, own, impulse, change)
        better, change = select_lazily(xp, own.active, relaxed, (impulse, change))
        impulses.append(better)
    return Iterate(tuple(impulses), change)


def _relax(
    xp: Backend, top: Top, geometry: ContactGeometry, own: Constraint, impulse: Vec3, change: Twist
) -> tuple[Vec3, Twist]:
    """Meet one contact's laws, with the others held as they are."""
    (delassus, grip), moved = own.law, own.contact.velocity(change)
    # The normal impulse that would just meet its law, and the slip that this would leave.
    normal = impulse.z + (own.shortfall - moved.z) * delassus.normal_mass
    slip = own.slip + moved.horizontal + delassus.coupling * (own.shortfall - moved.z)
    better = rub(xp, top.friction, impulse._replace(z=normal), slip, delassus, grip.creep)
    return better, change.plus(geometry.response(own.contact.push(better - impulse)))


def _couple(
    xp: Backend,
    top: Top,
    geometry: ContactGeometry,
    constraints: list[Constraint],
    impulses: tuple[Vec3, ...],
    guess: Vec3,
    spin: Vec3,
) -> Vec3:
    """The torques against rolling and pivoting. All contacts turn alike, so they share them."""
    inverse, couple = geometry.inverse_inertia, Vec3()
    pairs = list(zip(constraints, impulses, strict=True))
    if not is_zero(guess.x):
        loads = [(own.contact.radii, each.z) for own, each in pairs]
        bound = inverse.xx + inverse.yy
        couple = resist_rolling(xp, top, loads, guess.horizontal, spin.horizontal, bound)
    if not is_zero(guess.z):
        limit = top.friction * sum(_most_torque(xp, own, each.z) for own, each in pairs)
        couple = couple._replace(z=xp.clip(guess.z - spin.z / inverse.zz, -limit, limit))
    return couple


def _most_torque(xp: Backend, own: Constraint, load: Scalar) -> Scalar:
    """Against pivoting, over the coefficient of friction."""
    return select_lazily(xp, own.active, lambda: own.law.grip.pivot * load, 0.0)
