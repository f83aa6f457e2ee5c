"""The kick of the leapfrog: gravity, and the floor's impulses under Coulomb's cone.

Time stepping by impulses, with a few projected Gauss-Seidel passes and a warm start from the last
step's. Friction opposes the slip *midway through* the kick. The usual choice, the slip after it, is
first order, and flips tops that shouldn't.

Impulses are solved for as if the kick lasted a whole step, and then scaled to its true length.
"""

from functools import partial
from typing import NamedTuple

from sweep.models.backend import Backend, Scalar
from sweep.models.top import impacts
from sweep.models.top.ambient import ambient_impulse
from sweep.models.top.friction import Grip, find_grip, patch_radius
from sweep.models.top.geometry.contacts import Contact, ContactGeometry, contact_geometry
from sweep.models.top.passes import Constraint, Law, solve
from sweep.models.top.spatial import SpatialImpulse, Twist
from sweep.models.top.state import Impulses, State, Stride, Top
from sweep.models.vectors import ZERO, Vec3, select_lazily

# Of a correction to the guess, the share that counts midway. A half is the trapezoidal rule, under
# which a sticking contact would ring for ever. This much damps that fastest.
MIDWAY_SHARE = 9 / 16


class Problem(NamedTuple):
    """A kick, but for the floor's impulses."""

    constraints: list[Constraint]
    spin: Vec3  # that the guess leaves, scaled likewise
    before: Twist
    ambient: SpatialImpulse
    lift: Scalar
    gaps: tuple[Scalar, ...]
    stride: Stride
    impact: Scalar


def kick(xp: Backend, top: Top, state: State) -> State:
    geometry = contact_geometry(xp, top, state.position, state.orientation, state.tracking)
    problem = _pose_problem(xp, top, state, geometry)
    constraints, spin, impact = problem.constraints, problem.spin, problem.impact
    impulses = solve(xp, top, geometry, constraints, state.impulses, spin, impact)
    return _apply(xp, top, state, geometry, problem, impulses)


def _pose_problem(xp: Backend, top: Top, state: State, geometry: ContactGeometry) -> Problem:
    frame, contacts, last = geometry.frame, geometry.contacts, state.stride
    momentum = frame.from_parent(state.momentum)
    before = geometry.response(SpatialImpulse(frame.from_parent(state.velocity), momentum))
    ambient = ambient_impulse(xp, top, state, frame)
    expected = geometry.response(geometry.total(state.impulses).plus(ambient))
    now = before.plus(expected.scaled(last.span / 2))

    rises = [contact.velocity(before).z for contact in contacts]
    lift = impacts.lift(xp, top, [contact.gap for contact in contacts], rises)
    gaps, points = tuple(contact.gap + lift for contact in contacts), []
    guesses = state.impulses.contacts
    loads = [each.z for each in guesses]
    aims = impacts.evened(xp, gaps, loads) if len(contacts) > 2 else gaps
    for it, gap, rise, last_gap in zip(contacts, aims, rises, state.gaps, strict=True):
        # A balanced body rolls so steadily that it needs none.
        lead = impacts.lead(xp, top, last, it.gap - last_gap, rise) if top.lopsided else ZERO
        points.append(impacts.Point(gap, it.velocity(now), it.velocity(expected).z, lead))
    stride, impact, least_rises = impacts.locate(xp, top, last, points, state.gaps)
    length = (last.span + stride.span) / 2

    scale = xp.where(impact, 1, 1 / MIDWAY_SHARE) * (1 / length)
    shortfalls = [
        (least - point.velocity.z) * (1 / length)
        for least, point in zip(least_rises, points, strict=True)
    ]

    def contact_law(contact: Contact, slip: Vec3, guess: Vec3) -> Law:
        patch = patch_radius(xp, top, contact.radii, guess.z)
        creep, pivot = find_grip(xp, top, patch, guess, slip, now.angular.z, impact)
        return Law(geometry.delassus(contact), Grip(creep * scale, pivot))

    constraints = []
    for contact, point, shortfall, guess, active in zip(
        contacts, points, shortfalls, guesses, _active(xp, top, shortfalls, loads), strict=True
    ):
        slip = point.velocity.horizontal
        compute = partial(contact_law, contact, slip, guess)
        law = compute() if active is True else xp.skippable(active, compute)
        constraints.append(Constraint(contact, active, shortfall, slip * scale, law))
    return Problem(constraints, now.angular * scale, before, ambient, lift, gaps, stride, impact)


def _active(xp: Backend, top: Top, shortfalls: list[Scalar], loads: list[Scalar]) -> list[Scalar]:
    """Which contacts may get an impulse: those that bear a load, or that another's could close."""
    if len(loads) == 1:
        return [True]
    pairs = list(zip(shortfalls, loads, strict=True))
    reach = top.leverage * sum(xp.maximum(shortfall, 0) + load for shortfall, load in pairs)
    return [(load > 0) | (shortfall > -reach) for shortfall, load in pairs]


def _apply(
    xp: Backend,
    top: Top,
    state: State,
    geometry: ContactGeometry,
    problem: Problem,
    impulses: Impulses,
) -> State:
    (_, _, before, ambient, lift, gaps, stride, impact), last = problem, state.stride
    frame, length = geometry.frame, (last.span + stride.span) / 2
    floor = geometry.total(impulses)

    def lossless() -> Scalar:
        approach = before._replace(linear=before.linear + ambient.linear * (last.span / 2))
        return xp.clip(impacts.lossless_share(geometry, floor, approach), 0, length)

    push = floor.scaled(select_lazily(xp, impact, lossless, length)).plus(ambient.scaled(length))
    # Only the increments turn back to the floor's frame: turning v and L adds energy by rounding.
    lost = state.residues
    velocity, lost_velocity = state.velocity.add(frame.to_parent(push.linear), lost.velocity)
    spin, lost_momentum = state.momentum.add(frame.to_parent(push.angular), lost.momentum)
    return State(
        position=state.position + frame.z * lift,
        orientation=state.orientation,
        velocity=velocity,
        momentum=spin,
        impulses=impulses.scaled(xp.where(impact, 0, 1.0)),  # it says nothing of the next step
        gaps=gaps,
        stride=stride,
        residues=lost._replace(velocity=lost_velocity, momentum=lost_momentum),
        tracking=geometry.tracking,
    )
