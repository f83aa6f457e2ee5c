"""Collision detection by conservative advancement, and impacts by impulses.

Detection. An edge, a corner and another ball are convex, so each lies wholly behind its tangent at
the point nearest to the ball. The time at which a parabola meets that line is the root of a
quadratic. For a flat wall it is the impact itself. Otherwise it falls short, and repeating from
there converges on the impact as Newton's method does. So no speed carries a ball through.

Impacts have Newton's restitution along the normal, and Coulomb's friction along the wall. To avoid
inelastic collapse (infinitely many bounces in a finite time), a contact that is pressed shut, or
struck twice in quick succession, rebounds at no less than the speed of a tiny hop. Lasting contact
is a string of such hops, whose impulses add up to the normal force and to its friction. The sides
of a wedge would throw a ball to and fro, and lift it, so they act as one contact.

A ring and a polygon are the two kinds of `Wall`. The code has no branches: a ball that strikes
nothing goes through the same arithmetic with a normal of zero.
"""

from typing import NamedTuple

import numpy as np

from sweep.models.backend import Array, Backend
from sweep.models.ball.state import INERTIA, Balls, Params, State, Vec2, anywhere, total
from sweep.models.vectors import TINY, select

RING_REFINEMENTS = 4  # extra advancements within a step, which are cheaper than whole steps
MIN_BOUNCE = 4  # times the speed of a hop; a softer impact is lasting contact, and not a bounce
CHATTER = 1 / 16  # of a hop's time; friction fades for quicker hops, or a wedged ball would lock
WEDGE = -0.5  # the cosine between the normals of two walls that meet at 60°; sharper is a wedge
PARALLEL = 3e-4  # radians: two walls at a smaller angle count as parallel


class Contacts(NamedTuple):
    distance: Array  # signed, from the ball's surface to the obstacle: negative in an overlap
    normal: Vec2  # from the obstacle toward the ball


def time_to_impact(xp: Backend, distance: Array, rate: Array, accel: Array) -> Array:
    """When distance + rate t + accel t²/2 falls through 0, or peaks if it stays below 0."""
    discriminant = rate * rate - 2 * accel * distance
    root = xp.sqrt(xp.maximum(discriminant, 0))
    closing = rate < 0
    # Each form of the root is used where it takes no difference of near-equal numbers.
    time = xp.where(closing, 2 * distance, rate + root) / xp.where(closing, root - rate, -accel)
    return xp.where(xp.where(closing, discriminant >= 0, accel < 0), time, np.inf)


class Ring(NamedTuple):
    radius: Array
    turn_rate: Array  # rad/s
    gap_angle: Array  # of the gap's middle at time 0, in radians
    cos_opening: Array  # a ball fits the gap within this angle of its middle; 2 if it never does

    @property
    def sliding_speed(self) -> Array:
        """The wall's own velocity, along `normal.perp`."""
        return -self.turn_rate * self.radius

    def contacts(self, xp: Backend, params: Params, position: Vec2) -> Contacts:
        """The distance is taken as (orbit² − |position|²) / 2 orbit, a polynomial in time.

        `orbit` is the radius at which a ball's centre touches, and there the distance is exact.
        """
        orbit = self.radius - params.radius
        return Contacts((orbit * orbit - position.squared) / (2 * orbit), position * (-1 / orbit))

    def centrifugal(self, params: Params, velocity: Vec2) -> Array:
        return velocity.squared / (self.radius - params.radius)

    def safe_time(self, xp: Backend, params: Params, contacts: Contacts, balls: Balls) -> Array:
        """A lower bound on the time to each ball's next impact."""
        time = self._time_bound(xp, params, contacts, balls)
        for _ in range(RING_REFINEMENTS):
            later = balls.after(params, time)
            contacts = self.contacts(xp, params, later.position)
            more = self._time_bound(xp, params, contacts, later)
            time += xp.where(contacts.distance > params.tolerance, more, 0)
        return time

    def _time_bound(self, xp: Backend, params: Params, contacts: Contacts, balls: Balls) -> Array:
        """One advancement. The distance is a quartic in time, bounded here by a quadratic."""
        gravity, orbit = params.gravity, self.radius - params.radius
        rate = contacts.normal.dot(balls.velocity)
        accel = -gravity * contacts.normal.y - self.centrifugal(params, balls.velocity)
        fall_time = xp.sqrt(2 * orbit / (gravity + TINY))
        horizon = xp.minimum(time_to_impact(xp, contacts.distance, rate, accel), fall_time)
        fall = gravity * horizon
        least_accel = accel - xp.maximum(fall * (fall / 4 - balls.velocity.y), 0) / orbit
        return xp.minimum(time_to_impact(xp, contacts.distance, rate, least_accel), horizon)

    def time_to_open(self, xp: Backend, contacts: Contacts, time: Array) -> Array:
        """A lower bound on the time until the gap would let each ball through; 0 if it does."""
        angle = self.gap_angle + self.turn_rate * time
        deficit = self.cos_opening + contacts.normal.dot(Vec2(xp.cos(angle), xp.sin(angle)))
        return xp.where(deficit > 0, deficit / abs(self.turn_rate), 0)


class Polygon(NamedTuple):
    start: Vec2  # of each edge
    end: Vec2
    tangent: Vec2

    @property
    def sliding_speed(self) -> Array:
        return 0

    def contacts(self, xp: Backend, params: Params, position: Vec2) -> Contacts:
        from_start, from_end = position - self.start, position - self.end
        before, beyond = from_start.dot(self.tangent) <= 0, from_end.dot(self.tangent) >= 0
        from_corner = select(xp, before, from_start, from_end)
        distance = xp.sqrt(from_corner.squared)
        height = from_start.dot(self.tangent.perp)
        face = self.tangent.perp * xp.where(height < 0, -1.0, 1.0)
        return Contacts(
            xp.where(before | beyond, distance, abs(height)) - params.radius,
            select(xp, before | beyond, from_corner * (1 / distance), face),
        )

    def centrifugal(self, params: Params, velocity: Vec2) -> Array:
        return 0

    def safe_time(self, xp: Backend, params: Params, contacts: Contacts, balls: Balls) -> Array:
        rate = contacts.normal.dot(balls.velocity)
        return time_to_impact(xp, contacts.distance, rate, -params.gravity * contacts.normal.y)

    def time_to_open(self, xp: Backend, contacts: Contacts, time: Array) -> Array:
        return time + np.inf


Wall = Ring | Polygon


def between_balls(xp: Backend, params: Params, position: Vec2, present: Array) -> Contacts:
    """The contacts of all pairs. The distance is infinite to itself or to a ball not `present`."""
    offset = position.pairwise
    distance = xp.sqrt(offset.squared)
    is_pair = present & present.swapaxes(-1, -2) & ~np.eye(present.shape[-2], dtype=bool)
    between_surfaces = xp.where(is_pair, distance - 2 * params.radius, np.inf)
    return Contacts(between_surfaces, offset * (1 / (distance + TINY)))


class Rebound(NamedTuple):
    change: Array  # in the relative velocity along the normal
    bounce: Array  # whether the impact is hard enough to count as a bounce
    work: Array  # the change in energy that restitution calls for, against a fixed obstacle
    friction_share: Array  # a factor on the friction, under 1 for a ball that chatters
    hop_time: Array  # the duration of the last hop in a lasting contact, or else 0


def min_separation_speed(xp: Backend, params: Params, state: State) -> Array:
    """A speed that is too small to matter, and too large for rounding to reverse."""
    squared = total(state.balls.velocity.squared) + params.gravity * params.size
    return xp.sqrt(params.epsilon * (squared + params.epsilon * params.energy_scale))


def is_closing(params: Params, contacts: Contacts, rate: Array, min_speed: Array) -> Array:
    """Whether each contact touches, and is not opening."""
    return (contacts.distance <= params.tolerance) & (rate < min_speed / 2)


def collide_with_wall(
    xp: Backend,
    params: Params,
    wall: Wall,
    state: State,
    contacts: Contacts,
    is_open: Array,
    min_speed: Array,
) -> State:
    """Resolve each ball's fastest-closing contact with the wall, or let it out by the gap."""
    balls = state.balls
    rates = contacts.normal.dot(balls.velocity)
    due = is_closing(params, contacts, rates, min_speed) & state.flying
    leaving = due.any(axis=-1, keepdims=True) & is_open
    chosen = _fastest_closing(xp, due & ~is_open, rates, _indices(rates), axis=-1)

    normal = Vec2(*(_pick(xp, chosen, part) for part in contacts.normal))
    if rates.shape[-1] > 1:
        # A ball that touches a wall right opposite the one it strikes can't rebound: give up.
        opposite = (contacts.normal + normal).squared < PARALLEL**2
        jammed = anywhere((contacts.distance <= params.tolerance) & opposite)
        state = state._replace(step_budget=xp.where(jammed, 0, state.step_budget))
        normal, balls = _merge_wedge(xp, params, contacts, normal, balls, min_speed)
    elapsed = _pick(xp, chosen, state.time - state.last_wall_impact)
    centrifugal = wall.centrifugal(params, balls.velocity)
    loads = params.gravity * normal.y + centrifugal, params.gravity + centrifugal
    rebound = _rebound(xp, params, -normal.dot(balls.velocity), elapsed, loads, min_speed)
    balls = balls._replace(velocity=balls.velocity + normal * rebound.change)
    balls, friction_work = _apply_friction(xp, params, wall, balls, normal, rebound)
    return state._replace(
        balls=balls,
        escape_time=xp.where(leaving, state.time, state.escape_time),
        last_wall_impact=xp.where(chosen, state.time, state.last_wall_impact),
        bounces=state.bounces + total(xp.where(rebound.bounce, 1.0, 0.0)),
        expected_energy=state.expected_energy + total(rebound.work + friction_work),
    )


def collide_pair(
    xp: Backend, params: Params, state: State, contacts: Contacts, min_speed: Array
) -> State:
    """Resolve the fastest-closing contact between two balls, which has no friction."""
    balls = state.balls
    rates = contacts.normal.dot(balls.velocity.pairwise)
    due = is_closing(params, contacts, rates, min_speed) & state.flying
    one, other = _indices(rates), _indices(rates).T
    pairs = np.maximum(one, other) * one.size + np.minimum(one, other)
    chosen = _fastest_closing(xp, due, rates, pairs, axis=(-2, -1))

    normal = Vec2(*(_pick(xp, chosen, part) for part in contacts.normal))
    elapsed = _pick(xp, chosen, state.time - state.last_pair_impact)
    loads = 0 * params.gravity, params.gravity
    rebound = _rebound(xp, params, -_pick(xp, chosen, rates), elapsed, loads, min_speed)
    return state._replace(
        balls=balls._replace(velocity=balls.velocity + normal * (rebound.change / 2)),
        last_pair_impact=xp.where(chosen, state.time, state.last_pair_impact),
        # Both balls report the one impact, and its reduced mass is a half.
        bounces=state.bounces + total(xp.where(rebound.bounce, 0.5, 0.0)),
        expected_energy=state.expected_energy + total(rebound.work) / 4,
    )


def _merge_wedge(
    xp: Backend, params: Params, contacts: Contacts, normal: Vec2, balls: Balls, min_speed: Array
) -> tuple[Vec2, Balls]:
    """Give a slow ball that lies against both sides of a wedge one contact, along the bisector."""
    hop = params.hop_height(xp)
    hop_speed = xp.sqrt(2 * hop * params.gravity)
    facing = (contacts.distance <= hop) & (contacts.normal.dot(normal) < WEDGE)
    other = _fastest_closing(xp, facing, contacts.distance, _indices(contacts.distance), axis=-1)
    both = normal + Vec2(*(_pick(xp, other, part) for part in contacts.normal))
    opening = xp.sqrt(both.squared)
    axis = both * (1 / (opening + TINY))
    across = axis.perp.dot(balls.velocity)
    soft = xp.maximum(abs(across), abs(normal.dot(balls.velocity))) < MIN_BOUNCE * hop_speed
    # A hop along the axis has to part the ball from both sides.
    seated = other.any(axis=-1, keepdims=True) & soft & (hop_speed * opening > 4 * min_speed)
    velocity = balls.velocity - axis.perp * xp.where(seated, across, 0)
    return select(xp, seated, axis, normal), balls._replace(velocity=velocity)


def _rebound(
    xp: Backend, params: Params, impact: Array, elapsed: Array, loads: Array, min_speed: Array
) -> Rebound:
    """The normal impulse for an approach speed `impact`, `elapsed` seconds after the last one.

    `loads` are two accelerations that close the contact: in free flight, and the most in a pile.
    """
    free_load, max_load = loads
    hop = params.hop_height(xp)
    hop_speed = xp.sqrt(2 * hop * max_load) + min_speed
    hops_since = elapsed * hop_speed / (4 * hop)
    lasting, bounce = hops_since < 2, impact > MIN_BOUNCE * hop_speed
    slowest = xp.where(lasting, hop_speed, xp.sqrt(2 * hop * xp.maximum(free_load, 0)) + min_speed)
    return Rebound(
        change=xp.maximum(impact + xp.maximum(params.restitution * impact, slowest), 0),
        bounce=bounce,
        work=xp.where(bounce, (params.restitution**2 - 1) * impact**2 / 2, 0),
        friction_share=xp.where(bounce, 1, xp.minimum(hops_since / CHATTER, 1)),
        hop_time=xp.where(lasting & ~bounce, elapsed, 0),
    )


def _apply_friction(
    xp: Backend, params: Params, wall: Wall, balls: Balls, normal: Vec2, rebound: Rebound
) -> tuple[Balls, Array]:
    """The balls after the Coulomb impulse that opposes slip, and the work that it does on each."""
    along, inverse_mass = normal.perp, 1 + 1 / INERTIA
    surface_speed = balls.velocity.dot(along) - balls.spin
    # Gravity makes slip during a hop. Taking half of it in advance lets a ball roll without loss.
    no_slip = wall.sliding_speed + params.gravity * along.y * rebound.hop_time / 2
    limit = params.friction * rebound.friction_share * rebound.change
    impulse = xp.clip((no_slip - surface_speed) / inverse_mass, -limit, limit)
    after = Balls(balls.position, balls.velocity + along * impulse, balls.spin - impulse / INERTIA)
    return after, impulse * (surface_speed + inverse_mass * impulse / 2)


def _fastest_closing(
    xp: Backend, due: Array, rates: Array, labels: Array, axis: int | tuple[int, int]
) -> Array:
    """A mask of the `due` contact with the least rate, if any. The lowest label wins a tie."""
    if rates.shape[-1] == 1:
        return due
    fastest = xp.where(due, rates, np.inf).min(axis=axis, keepdims=True)
    return labels == xp.where(due & (rates <= fastest), labels, np.inf).min(axis, keepdims=True)


def _indices(contacts: Array) -> Array:
    return np.arange(contacts.shape[-1], dtype=contacts.dtype)[None]


def _pick(xp: Backend, chosen: Array, values: Array) -> Array:
    """For each ball, the value at its chosen contact, or 0."""
    return xp.where(chosen, values, 0).sum(axis=-1, keepdims=True)
