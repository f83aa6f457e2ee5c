"""One time step of a top: a leapfrog, with impulses for contact. docs/method.md has the equations.

The *drift* moves the pose at constant momentum, and the *kick* changes the momentum at that pose.
So poses are at whole steps and velocities at half steps. Impulses are solved for as if the kick
lasted a whole step, and then scaled to its true length, which differs around an impact.
"""

from collections.abc import Callable
from functools import partial, reduce
from operator import or_
from typing import NamedTuple

from sweep.models.backend import Backend, Scalar
from sweep.models.rigid import events
from sweep.models.rigid.events import Criteria, EventDetector, Reversal
from sweep.models.top import numerics, smooth
from sweep.models.top.constraint import Constraint, solve_constraints
from sweep.models.top.friction import ContactMotion, Sliding
from sweep.models.top.friction.varying import ContactProblem, SlipHistory, linearize
from sweep.models.top.geometry.contacts import Contact, ContactGeometry, Delassus, contact_geometry
from sweep.models.top.geometry.frames import Spatial
from sweep.models.top.smooth import drift, external_impulse
from sweep.models.top.state import Impulses, Span, State, Top
from sweep.models.vectors import TINY, ZERO, Vec3, select_lazily


class Carry(NamedTuple):
    """The carry of the time loop."""

    state: State
    detector: EventDetector
    reversal: Reversal


def step(xp: Backend, constants: tuple[Top, Criteria], carry: Carry, index: Scalar) -> Carry:
    top, criteria = constants
    time = top.dt * carry.state.span.steps
    state = drift(xp, top, carry.state, time)
    detector, reversal = detect_events(xp, top, criteria, carry, state, time, index + 1)
    return Carry(kick(xp, top, state), detector, reversal)


def kick(xp: Backend, top: Top, state: State, may_lift: Scalar = True) -> State:
    """Take the velocities from the middle of the last drift to the middle of the next."""
    geometry = contact_geometry(xp, top, state.position, state.orientation, state.cache)
    external = external_impulse(xp, top, state, geometry)
    motion = predict_motion(state, geometry, external)
    gaps = stabilize_gaps(xp, top, motion, may_lift)
    timing = locate_impact(xp, top, motion, gaps)
    shortfalls = normal_shortfalls(xp, top, motion, gaps, timing)
    active = active_contacts(xp, top, state, shortfalls)
    constraints = apply_friction_laws(xp, top, motion, timing, shortfalls, active)
    omega, warm_start = motion.now.angular * timing.slip_scale(xp), state.impulses
    impulses = solve_constraints(xp, top, geometry, constraints, warm_start, omega, timing.impact)
    return integrate(xp, motion, gaps, timing, impulses)


class Motion(NamedTuple):
    """The body before the floor's impulses are solved for. Twists are in `geometry.frame`."""

    state: State
    geometry: ContactGeometry
    external: Spatial  # the impulse of gravity and the air
    before: Spatial  # the twist during the last drift
    now: Spatial  # the twist predicted for the instant of the kick
    velocities: list[Vec3]  # of each contact at that instant, in the contact's frame
    gains: list[Scalar]  # the normal speed that each contact would gain in a whole step


def predict_motion(state: State, geometry: ContactGeometry, external: Spatial) -> Motion:
    """Predict the velocities at the kick, by reusing the last kick's impulses (a warm start)."""
    frame, contacts = geometry.frame, geometry.contacts
    before = geometry.response(Spatial(*map(frame.from_parent, (state.velocity, state.momentum))))
    change = geometry.response(geometry.total(state.impulses).plus(external))
    now = before.plus(change.scaled(state.span.steps / 2))
    velocities = [contact.velocity(now) for contact in contacts]
    gains = [contact.velocity(change).z for contact in contacts]
    return Motion(state, geometry, external, before, now, velocities, gains)


class Gaps(NamedTuple):
    lift: Scalar  # the position correction that moves the body out of the floor
    actual: tuple[Scalar, ...]  # each contact's gap, after that correction
    to_close: tuple[Scalar, ...]  # how much of each gap the next drift may close
    biases: list[Scalar]  # bias velocities, which are added to the contacts' normal targets


def stabilize_gaps(xp: Backend, top: Top, motion: Motion, may_lift: Scalar) -> Gaps:
    """Constraint stabilisation: decide how penetration is undone, by position or by velocity."""
    state, contacts = motion.state, motion.geometry.contacts
    found = [contact.gap for contact in contacts]
    speeds = [contact.velocity(motion.before).z for contact in contacts]
    # A launch is as deep as it should be, but has no last drift to show that.
    lift = select_lazily(xp, may_lift, partial(excess_penetration, xp, top, found, speeds), ZERO)
    actual = tuple(gap + lift for gap in found)
    to_close = _levelled(xp, actual, state.impulses) if len(actual) > 2 else actual
    biases = [
        # An axisymmetric body rolls so steadily that it needs no bias.
        _curvature_bias(xp, top, state.span, gap - last_gap, speed) if top.asymmetric else ZERO
        for gap, last_gap, speed in zip(found, state.gaps, speeds, strict=True)
    ]
    return Gaps(lift, actual, to_close, biases)


def excess_penetration(xp: Backend, top: Top, gaps: list[Scalar], speeds: list[Scalar]) -> Scalar:
    """The depth that is too great to undo by velocity, given each contact's normal speed.

    A point that rolls swings along an arc, and so ends each drift a little under the floor and
    still sinking. Lifting it out would add energy, so one step's worth of sinking is allowed.
    """
    allowed = ((xp.minimum(speed, 0) - numerics.PUSH_OUT_SPEED) * top.dt for speed in speeds)
    return reduce(xp.maximum, (least - gap for least, gap in zip(allowed, gaps, strict=True)), 0)


def _levelled(xp: Backend, gaps: tuple[Scalar, ...], impulses: Impulses) -> tuple[Scalar, ...]:
    """The gaps, with those of the loaded contacts drawn toward their mean.

    Closing their differences faster than the solver can shift the load makes a tall block jitter.
    """
    pairs = [(gap, impulse.z) for gap, impulse in zip(gaps, impulses.contacts, strict=True)]
    mean = sum(gap * load for gap, load in pairs) / (sum(load for _, load in pairs) + TINY)
    return tuple(
        xp.where(load > 0, mean + (gap - mean) * numerics.GAP_LEVELLING, gap) for gap, load in pairs
    )


def _curvature_bias(xp: Backend, top: Top, last: Span, gap_change: Scalar, speed: Scalar) -> Scalar:
    """A bias velocity, from how far a gap's change in the last drift differed from speed · time.

    That difference comes from the curved path of the contact. Correcting it a step late damps a
    rocking body at third order in dt, which costs a rattleback a tenth of its spin. Correcting a
    share of it in advance cancels that order.
    """
    error = gap_change / (xp.maximum(last.steps, numerics.MIN_DRIFT) * top.dt) - speed
    bias = xp.clip(error, -abs(speed), 2 * abs(speed)) * numerics.CURVATURE_BIAS
    return xp.where(last.steps > 0, bias, 0)


class Timing(NamedTuple):
    span: Span  # of the next drift
    length: Scalar  # of this kick, in steps
    strikes: list[Scalar]  # whether each contact hits the floor now
    approaches: list[Scalar]  # whether it is falling toward a later impact
    impact: Scalar  # whether any contact strikes

    def slip_scale(self, xp: Backend) -> Scalar:
        """The factor that fits a predicted slip to the impulse of a whole step.

        Friction opposes the slip midway through a kick, but the slip after an impact.
        """
        return xp.where(self.impact, 1, 1 / numerics.MIDPOINT_WEIGHT) * (1 / self.length)


def locate_impact(xp: Backend, top: Top, motion: Motion, gaps: Gaps) -> Timing:
    """Event location: stretch or shorten the next drift, so that it ends where a point lands.

    The drift after that makes up the time. So an impact needs no sub-step, and its impulse acts at
    the right instant and pose, to second order.
    """
    last, fast = motion.state.span, numerics.IMPACT_SPEED
    earliest, latest = xp.maximum(0.5 - last.lag, numerics.MIN_DRIFT), 1.5 - last.lag
    steps, strikes, approaches = latest, [], []
    for gap, last_gap, velocity, gain in zip(
        gaps.to_close, motion.state.gaps, motion.velocities, motion.gains, strict=True
    ):
        wait = gap / xp.maximum((velocity.z + gain / 2) * -top.dt, TINY)
        strikes.append((wait < earliest) & (velocity.z < -fast) & (last_gap > 0))
        approaches.append((wait >= earliest) & (velocity.z < -fast / 2))
        steps = xp.where(approaches[-1], xp.minimum(steps, wait), steps)
    steps = xp.where(steps < latest, steps, 1 - last.lag)
    length, impact = (last.steps + steps) / 2, reduce(or_, strikes)
    span = Span(steps, last.lag + (steps - 1))
    return Timing(span, length, strikes, approaches, impact)


def normal_shortfalls(
    xp: Backend, top: Top, motion: Motion, gaps: Gaps, timing: Timing
) -> list[Scalar]:
    """Each contact's shortfall: its least allowed normal speed, minus the predicted one."""
    steps, targets = timing.span.steps, []
    for n, (gap, velocity) in enumerate(zip(gaps.to_close, motion.velocities, strict=True)):
        least = gap * (-1 / (steps * top.dt)) - motion.gains[n] * (steps / 2) + gaps.biases[n]
        # The drift may end a little past the floor. Braking for that would weaken the impact.
        least = xp.where(timing.approaches[n], least - numerics.IMPACT_SPEED, least)
        rebound = partial(_rebound_speed, xp, top, gap, velocity.z, otherwise=least)
        targets.append(select_lazily(xp, timing.strikes[n], rebound, least))
    # The kernel keeps this order, and is 3% faster with these after the loop's branches.
    pairs = zip(targets, motion.velocities, strict=True)
    return [(target - velocity.z) * (1 / timing.length) for target, velocity in pairs]


def _rebound_speed(xp: Backend, top: Top, gap: Scalar, speed: Scalar, otherwise: Scalar) -> Scalar:
    """Newton's restitution, corrected for the remaining gap so that the bounce's apex is right."""
    elastic = top.restitution**2
    square = elastic * speed**2 - gap * (2 * top.gravity * (1 - elastic))
    return xp.where(square > 0, xp.sqrt(xp.maximum(square, 0)), otherwise)


def active_contacts(xp: Backend, top: Top, state: State, shortfalls: list[Scalar]) -> list[Scalar]:
    """The active set: the loaded contacts, and any that an impulse at another could close."""
    if len(shortfalls) == 1:
        return [True]
    pairs = list(zip(shortfalls, (each.z for each in state.impulses.contacts), strict=True))
    margin = top.max_response * sum(xp.maximum(shortfall, 0) + load for shortfall, load in pairs)
    return [(load > 0) | (shortfall > -margin) for shortfall, load in pairs]


def apply_friction_laws(
    xp: Backend,
    top: Top,
    motion: Motion,
    timing: Timing,
    shortfalls: list[Scalar],
    active: list[Scalar],
) -> list[Constraint]:
    """Evaluate the friction laws at each contact, which completes its constraint."""

    def if_active(contact: Contact, moving: ContactMotion, mu: Scalar) -> tuple[Delassus, Sliding]:
        creep, arm = top.friction.sliding(xp, moving, mu, timing.impact, rocks)
        return motion.geometry.delassus(contact), Sliding(creep * scale, arm)

    rocks = top.asymmetric or len(active) > 2
    constraints, spin, scale = [], motion.now.angular.z, timing.slip_scale(xp)
    coefficient = _coefficients(xp, top, motion, timing, shortfalls, active)
    for n, contact in enumerate(motion.geometry.contacts):
        slip, guess = motion.velocities[n].horizontal, motion.state.impulses.contacts[n]
        moving = ContactMotion(slip, spin, contact.radii, guess, top.mass, top.dt)
        mu, slope = coefficient(n, moving)
        compute = partial(if_active, contact, moving, mu)
        response = compute() if active[n] is True else xp.skippable(active[n], compute)
        slip = slip * scale
        constraints.append(Constraint(contact, active[n], shortfalls[n], slip, mu, slope, response))
    return constraints


def _coefficients(
    xp: Backend,
    top: Top,
    motion: Motion,
    timing: Timing,
    shortfalls: list[Scalar],
    active: list[Scalar],
) -> Callable[[int, ContactMotion], tuple[Scalar, Scalar]]:
    """A function for the coefficient of friction at the nth contact, and its `Constraint.slope`."""
    if not top.friction.varies:
        return lambda _, moving: (top.friction.coefficient(xp, moving), ZERO)
    contacts, guesses = motion.geometry.contacts, motion.state.impulses.contacts
    histories = [
        SlipHistory.of(xp, guess, now.horizontal, contact.velocity(motion.before).horizontal)
        for contact, guess, now in zip(contacts, guesses, motion.velocities, strict=True)
    ]
    mean, scale = SlipHistory.mean(xp, histories), timing.slip_scale(xp)

    def if_active(n: int, moving: ContactMotion) -> tuple[Scalar, Scalar]:
        delassus = motion.geometry.delassus(contacts[n])
        problem = ContactProblem(delassus, histories[n], mean, shortfalls[n], scale, timing.impact)
        return linearize(xp, top.friction, moving, problem)

    return lambda n, moving: select_lazily(xp, active[n], partial(if_active, n, moving), (0.0, 0.0))


def integrate(xp: Backend, motion: Motion, gaps: Gaps, timing: Timing, impulses: Impulses) -> State:
    """Add the impulses to the velocity and the angular momentum."""
    state, geometry, external, before, *_ = motion
    frame, floor = geometry.frame, geometry.total(impulses)

    def without_energy_gain() -> Scalar:
        """The largest share of an impact that adds no energy. With friction, it could add 10%."""
        approach = before._replace(linear=before.linear + external.linear * (state.span.steps / 2))
        share = -2 * floor.dot(approach) / (floor.dot(geometry.response(floor)) + TINY)
        return xp.clip(share, 0, timing.length)

    share = select_lazily(xp, timing.impact, without_energy_gain, timing.length)
    total = floor.scaled(share).plus(external.scaled(timing.length))
    # Rotate only the increments back to the floor's frame: rotating v and L gains rounding energy.
    lost = state.residues
    velocity, lost_velocity = state.velocity.add_compensated(
        frame.to_parent(total.linear), lost.velocity
    )
    momentum, lost_momentum = state.momentum.add_compensated(
        frame.to_parent(total.angular), lost.momentum
    )
    return State(
        position=state.position + frame.z * gaps.lift,
        orientation=state.orientation,
        velocity=velocity,
        momentum=momentum,
        impulses=impulses.scaled(xp.where(timing.impact, 0, 1.0)),  # an impact is no warm start
        gaps=gaps.actual,
        span=timing.span,
        residues=lost._replace(velocity=lost_velocity, momentum=lost_momentum),
        cache=geometry.cache,
    )


def detect_events(
    xp: Backend,
    top: Top,
    criteria: Criteria,
    carry: Carry,
    after: State,
    time: Scalar,
    count: Scalar,
) -> tuple[EventDetector, Reversal]:
    """Record the energy, the tilt and the turn of the drift from `carry.state` to `after`."""
    floor, before = top.floor, carry.state
    energies = smooth.kinetic_energy(top, before), smooth.potential_energy(top, before, time / 2)
    hav = floor.oriented(after.orientation).haversine
    last, now = (floor.haversine(xp, it.position, it.orientation) for it in (before, after))
    detector = events.update_detector(
        xp, criteria, carry.detector, count, hav, (last, now), energies
    )
    turn = floor.up.dot(smooth.angular_velocity(top, before)) * time
    return detector, events.update_reversal(xp, carry.reversal, count, turn)
