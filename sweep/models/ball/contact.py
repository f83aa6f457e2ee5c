"""Impacts: Newton's restitution along the normal, and Coulomb's friction along the wall.

Inelastic bounces come ever faster, infinitely many in a finite time. So a contact that is pressed
shut, or struck twice in quick succession, rebounds at no less than the speed of a tiny hop. Lasting
contact is a string of such hops, whose impulses add up to the normal force and to its friction.
That one rule serves for sliding, rolling, corners and piles. Only a wedge needs a second: its sides
would throw a ball to and fro, and each throw would lift it. So they act as one contact.

A ball that strikes nothing goes through the same arithmetic with a normal of zero.
"""

from typing import NamedTuple

import numpy as np

from sweep.models.backend import Array, Backend
from sweep.models.ball.state import INERTIA, Balls, State, Table, Vec2, anywhere, total
from sweep.models.vectors import TINY

# How far each ball is from each obstacle, and for how long it surely can't reach it.
#
# An edge, a corner and another ball are convex, so each lies wholly behind its tangent at the point
# nearest to the ball. The time at which a parabola meets that line is the root of a quadratic. For
# a
# flat wall it is the impact itself. Otherwise it falls short, and asking again from there converges
# on the impact as Newton's method does, from the safe side. So no speed can carry a ball through.

RING_REFINEMENTS = 4


class Contacts(NamedTuple):
    gap: Array
    normal: Vec2  # from the obstacle toward the ball


def time_to_close(xp: Backend, gap: Array, rate: Array, acceleration: Array) -> Array:
    """When gap + rate t + acceleration t²/2 falls through 0, or peaks if it stays below."""
    discriminant = rate * rate - 2 * acceleration * gap
    root = xp.sqrt(xp.maximum(discriminant, 0))
    closing = rate < 0
    # Each form of the root is used where it takes no difference of near-equal numbers.
    time = xp.where(closing, 2 * gap, rate + root) / xp.where(closing, root - rate, -acceleration)
    return xp.where(xp.where(closing, discriminant >= 0, acceleration < 0), time, np.inf)


class Ring(NamedTuple):
    radius: Array
    turn_rate: Array  # rad/s
    gap_angle: Array  # of the gap's middle at time 0, in radians
    fit: Array  # the cosine of the angle from there within which a ball fits; 2 if it never does

    @property
    def sliding_speed(self) -> Array:
        """The wall's own velocity, along the left of its normal."""
        return -self.turn_rate * self.radius

    def contacts(self, xp: Backend, table: Table, position: Vec2) -> Contacts:
        """The gap is (ρ² − p²) / 2ρ: a polynomial in time, and the true gap near the wall."""
        orbit = self.radius - table.radius
        return Contacts((orbit * orbit - position.squared) / (2 * orbit), position * (-1 / orbit))

    def centrifugal(self, table: Table, velocity: Vec2) -> Array:
        return velocity.squared / (self.radius - table.radius)

    def clear_time(self, xp: Backend, table: Table, contacts: Contacts, balls: Balls) -> Array:
        """Several safe times in a row, which cost less here than as steps of their own."""
        time = self._safe_time(xp, table, contacts, balls)
        for _ in range(RING_REFINEMENTS):
            later = balls.after(table, time)
            contacts = self.contacts(xp, table, later.position)
            more = self._safe_time(xp, table, contacts, later)
            time += xp.where(contacts.gap > table.skin, more, 0)
        return time

    def _safe_time(self, xp: Backend, table: Table, contacts: Contacts, balls: Balls) -> Array:
        """The gap is a quartic. Bounding its last two terms up to a horizon leaves a quadratic."""
        gravity, orbit = table.gravity, self.radius - table.radius
        rate = contacts.normal.dot(balls.velocity)
        now = -gravity * contacts.normal.y - self.centrifugal(table, balls.velocity)
        fall_time = xp.sqrt(2 * orbit / (gravity + TINY))
        horizon = xp.minimum(time_to_close(xp, contacts.gap, rate, now), fall_time)
        fall = gravity * horizon
        worst = now - xp.maximum(fall * (fall / 4 - balls.velocity.y), 0) / orbit
        return xp.minimum(time_to_close(xp, contacts.gap, rate, worst), horizon)

    def time_to_open(self, xp: Backend, contacts: Contacts, time: Array) -> Array:
        """0 where the gap would let a ball through, and else a time for which it surely won't."""
        angle = self.gap_angle + self.turn_rate * time
        short = self.fit + contacts.normal.dot(Vec2(xp.cos(angle), xp.sin(angle)))
        return xp.where(short > 0, short / abs(self.turn_rate), 0)


class Polygon(NamedTuple):
    start: Vec2
    end: Vec2
    tangent: Vec2

    @property
    def sliding_speed(self) -> Array:
        return 0

    def contacts(self, xp: Backend, table: Table, position: Vec2) -> Contacts:
        from_start, from_end = position - self.start, position - self.end
        before, beyond = from_start.dot(self.tangent) <= 0, from_end.dot(self.tangent) >= 0
        from_corner = from_start.where(xp, before, from_end)
        distance = xp.sqrt(from_corner.squared)
        height = from_start.dot(self.tangent.left)
        face = self.tangent.left * xp.where(height < 0, -1.0, 1.0)
        return Contacts(
            xp.where(before | beyond, distance, abs(height)) - table.radius,
            (from_corner * (1 / distance)).where(xp, before | beyond, face),
        )

    def centrifugal(self, table: Table, velocity: Vec2) -> Array:
        return 0

    def clear_time(self, xp: Backend, table: Table, contacts: Contacts, balls: Balls) -> Array:
        rate = contacts.normal.dot(balls.velocity)
        return time_to_close(xp, contacts.gap, rate, -table.gravity * contacts.normal.y)

    def time_to_open(self, xp: Backend, contacts: Contacts, time: Array) -> Array:
        return time + np.inf


Wall = Ring | Polygon


def between_balls(xp: Backend, table: Table, position: Vec2, present: Array) -> Contacts:
    """A ball is infinitely far from itself, and from one that is not `present`."""
    offset = position.pairwise
    distance = xp.sqrt(offset.squared)
    real = present & present.swapaxes(-1, -2) & ~np.eye(present.shape[-2], dtype=bool)
    gap = xp.where(real, distance - 2 * table.radius, np.inf)
    return Contacts(gap, offset * (1 / (distance + TINY)))


MIN_BOUNCE = 4  # hop speeds; a softer impact is lasting contact, and is not counted
RATTLE = 1 / 16  # of a hop's time; friction fades for quicker hops, or a wedged ball would lock
WEDGE = -0.5  # the cosine between the normals of two walls that meet at 60°; sharper is a wedge
PARALLEL = 3e-4  # radians between two walls


class Load(NamedTuple):
    """The acceleration that closes a contact."""

    own: Array  # in free flight
    most: Array  # to allow for, when other contacts push too


class Rebound(NamedTuple):
    change: Array  # in the speed at which the gap opens
    bounce: Array  # whether it counts as one
    work: Array  # the change in energy that restitution calls for, against a fixed obstacle
    grip: Array  # the share of friction that acts
    hop_time: Array  # 0 unless the contact is lasting


def least_parting(xp: Backend, table: Table, state: State) -> Array:
    """A speed that is too small to matter, and too large for rounding to reverse."""
    squared = total(state.balls.velocity.squared) + table.gravity * table.size
    return xp.sqrt(table.epsilon * (squared + table.epsilon * table.energy_scale))


def pressing(table: Table, contacts: Contacts, rate: Array, parting: Array) -> Array:
    """Which contacts touch and are not opening."""
    return (contacts.gap <= table.skin) & (rate < parting / 2)


def strike_wall(
    xp: Backend,
    table: Table,
    wall: Wall,
    state: State,
    contacts: Contacts,
    is_open: Array,
    parting: Array,
) -> State:
    """Each ball meets the piece of the wall that it presses hardest, or leaves by the gap."""
    balls = state.balls
    rates = contacts.normal.dot(balls.velocity)
    due = pressing(table, contacts, rates, parting) & state.flying
    leaving = due.any(axis=-1, keepdims=True) & is_open
    chosen = _hardest(xp, due & ~is_open, rates, _numbered(rates), axis=-1)

    normal = Vec2(*(_pick(xp, chosen, part) for part in contacts.normal))
    if rates.shape[-1] > 1:
        state = state._replace(credit=xp.where(_jammed(table, contacts, normal), 0, state.credit))
        normal, balls = _seat(xp, table, contacts, normal, balls, parting)
    since = _pick(xp, chosen, state.time - state.wall_struck)
    centrifugal = wall.centrifugal(table, balls.velocity)
    load = Load(table.gravity * normal.y + centrifugal, table.gravity + centrifugal)
    rebound = _rebound(xp, table, -normal.dot(balls.velocity), since, load, parting)
    balls = balls._replace(velocity=balls.velocity + normal * rebound.change)
    balls, friction_work = _rub(xp, table, wall, balls, normal, rebound)
    return state._replace(
        balls=balls,
        left_at=xp.where(leaving, state.time, state.left_at),
        wall_struck=xp.where(chosen, state.time, state.wall_struck),
        bounces=state.bounces + total(xp.where(rebound.bounce, 1.0, 0.0)),
        expected_energy=state.expected_energy + total(rebound.work + friction_work),
    )


def strike_pair(
    xp: Backend, table: Table, state: State, contacts: Contacts, parting: Array
) -> State:
    """The two balls that press each other hardest share the rebound. They are smooth."""
    balls = state.balls
    rates = contacts.normal.dot(balls.velocity.pairwise)
    due = pressing(table, contacts, rates, parting) & state.flying
    one, other = _numbered(rates), _numbered(rates).T
    pairs = np.maximum(one, other) * one.size + np.minimum(one, other)
    chosen = _hardest(xp, due, rates, pairs, axis=(-2, -1))

    normal = Vec2(*(_pick(xp, chosen, part) for part in contacts.normal))
    since = _pick(xp, chosen, state.time - state.pair_struck)
    load = Load(0 * table.gravity, table.gravity)
    rebound = _rebound(xp, table, -_pick(xp, chosen, rates), since, load, parting)
    return state._replace(
        balls=balls._replace(velocity=balls.velocity + normal * (rebound.change / 2)),
        pair_struck=xp.where(chosen, state.time, state.pair_struck),
        # Both balls report the one impact, and its reduced mass is a half.
        bounces=state.bounces + total(xp.where(rebound.bounce, 0.5, 0.0)),
        expected_energy=state.expected_energy + total(rebound.work) / 4,
    )


def _jammed(table: Table, contacts: Contacts, normal: Vec2) -> Array:
    """Whether a ball touches a wall right opposite the one it strikes, so that it can't rebound."""
    opposite = (contacts.normal + normal).squared < PARALLEL**2
    return anywhere((contacts.gap <= table.skin) & opposite)


def _seat(
    xp: Backend, table: Table, contacts: Contacts, normal: Vec2, balls: Balls, parting: Array
) -> tuple[Vec2, Balls]:
    """Where a ball lies softly against both sides of a wedge, it meets the wedge along its axis."""
    hop = table.hop(xp)
    hop_speed = xp.sqrt(2 * hop * table.gravity)
    facing = (contacts.gap <= hop) & (contacts.normal.dot(normal) < WEDGE)
    other = _hardest(xp, facing, contacts.gap, _numbered(contacts.gap), axis=-1)
    both = normal + Vec2(*(_pick(xp, other, part) for part in contacts.normal))
    opening = xp.sqrt(both.squared)
    axis = both * (1 / (opening + TINY))
    across = axis.left.dot(balls.velocity)
    soft = xp.maximum(abs(across), abs(normal.dot(balls.velocity))) < MIN_BOUNCE * hop_speed
    # A hop along the axis has to part the ball from both sides.
    seated = other.any(axis=-1, keepdims=True) & soft & (hop_speed * opening > 4 * parting)
    velocity = balls.velocity - axis.left * xp.where(seated, across, 0)
    return axis.where(xp, seated, normal), balls._replace(velocity=velocity)


def _rebound(
    xp: Backend, table: Table, impact: Array, since: Array, load: Load, parting: Array
) -> Rebound:
    """`since` is the time from this contact's last impact."""
    hop = table.hop(xp)
    hop_speed = xp.sqrt(2 * hop * load.most) + parting
    hops_since = since * hop_speed / (4 * hop)
    lasting, bounce = hops_since < 2, impact > MIN_BOUNCE * hop_speed
    slowest = xp.where(lasting, hop_speed, xp.sqrt(2 * hop * xp.maximum(load.own, 0)) + parting)
    return Rebound(
        change=xp.maximum(impact + xp.maximum(table.restitution * impact, slowest), 0),
        bounce=bounce,
        work=xp.where(bounce, (table.restitution**2 - 1) * impact**2 / 2, 0),
        grip=xp.where(bounce, 1, xp.minimum(hops_since / RATTLE, 1)),
        hop_time=xp.where(lasting & ~bounce, since, 0),
    )


def _rub(
    xp: Backend, table: Table, wall: Wall, balls: Balls, normal: Vec2, rebound: Rebound
) -> tuple[Balls, Array]:
    """Stop the slip, as far as friction can. Also gives the work done on each ball."""
    along, inverse_mass = normal.left, 1 + 1 / INERTIA
    surface = balls.velocity.dot(along) - balls.spin
    # Gravity makes slip during a hop. Taking half of it in advance lets a ball roll without loss.
    wanted = wall.sliding_speed + table.gravity * along.y * rebound.hop_time / 2
    limit = table.friction * rebound.grip * rebound.change
    impulse = xp.clip((wanted - surface) / inverse_mass, -limit, limit)
    rubbed = Balls(balls.position, balls.velocity + along * impulse, balls.spin - impulse / INERTIA)
    return rubbed, impulse * (surface + inverse_mass * impulse / 2)


def _hardest(
    xp: Backend, due: Array, rates: Array, labels: Array, axis: int | tuple[int, int]
) -> Array:
    """The due contact that closes fastest, if there is one. The lowest label wins a tie."""
    if rates.shape[-1] == 1:
        return due
    fastest = xp.where(due, rates, np.inf).min(axis=axis, keepdims=True)
    return labels == xp.where(due & (rates <= fastest), labels, np.inf).min(axis, keepdims=True)


def _numbered(contacts: Array) -> Array:
    return np.arange(contacts.shape[-1], dtype=contacts.dtype)[None]


def _pick(xp: Backend, chosen: Array, values: Array) -> Array:
    """For each ball, the value at its chosen contact, or 0."""
    return xp.where(chosen, values, 0).sum(axis=-1, keepdims=True)
