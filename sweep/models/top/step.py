"""One time step of a top: a leapfrog, with impulses for contact. docs/method.md has the equations.

The pose lives at whole steps and the velocities at half steps. Impulses are solved for as if the
kick lasted a whole step, and then scaled to its true length, which differs around an impact.
"""

from functools import partial, reduce
from operator import or_
from typing import NamedTuple

from sweep.models.backend import Backend, Scalar
from sweep.models.rigid import events
from sweep.models.rigid.events import Criteria, EventDetector, Reversal
from sweep.models.top import numerics, smooth
from sweep.models.top.constraint import Constraint, solve_constraints
from sweep.models.top.friction import ContactMotion, Sliding
from sweep.models.top.geometry.contacts import Contact, ContactGeometry, Delassus, contact_geometry
from sweep.models.top.geometry.frames import Spatial
from sweep.models.top.smooth import drift, external_impulse
from sweep.models.top.state import Impulses, Span, State, Top
from sweep.models.vectors import TINY, ZERO, Vec3, select_lazily


class Run(NamedTuple):
    state: State
    detector: EventDetector
    reversal: Reversal


def step(xp: Backend, constants: tuple[Top, Criteria], run: Run, index: Scalar) -> Run:
    top, criteria = constants
    time = top.dt * run.state.span.steps
    state = drift(xp, top, run.state, time)
    detector, reversal = detect_events(xp, top, criteria, run, state, time, index + 1)
    return Run(kick(xp, top, state), detector, reversal)


def kick(xp: Backend, top: Top, state: State) -> State:
    """Take the velocities from the middle of the last drift to the middle of the next."""
    geometry = contact_geometry(xp, top, state.position, state.orientation, state.tracking)
    external = external_impulse(xp, top, state, geometry.frame)
    motion = predict_motion(state, geometry, external)
    gaps = stabilize_gaps(xp, top, state, geometry, motion)
    timing = locate_impact(xp, top, state, motion, gaps)
    shortfalls = normal_targets(xp, top, motion, gaps, timing)
    active = active_contacts(xp, top, state, shortfalls)
    constraints = apply_friction_laws(xp, top, state, geometry, motion, timing, shortfalls, active)
    spin = motion.now.angular * timing.slip_scale
    impulses = solve_constraints(xp, top, geometry, constraints, state, spin, timing.impact)
    return integrate(xp, state, geometry, external, motion, gaps, timing, impulses)


class Motion(NamedTuple):
    before: Spatial  # the velocity during the last drift
    now: Spatial  # at the instant of the kick
    velocities: list[Vec3]  # of each contact at that instant, in its own frame
    gains: list[Scalar]  # the normal speed that each would gain in a whole step


def predict_motion(state: State, geometry: ContactGeometry, external: Spatial) -> Motion:
    """Predict the velocities at the kick, if the floor pushes as in the last one (a warm start)."""
    frame, contacts = geometry.frame, geometry.contacts
    before = geometry.response(Spatial(*map(frame.from_parent, (state.velocity, state.momentum))))
    change = geometry.response(geometry.total(state.impulses).plus(external))
    now = before.plus(change.scaled(state.span.steps / 2))
    velocities = [contact.velocity(now) for contact in contacts]
    return Motion(before, now, velocities, [contact.velocity(change).z for contact in contacts])


class Gaps(NamedTuple):
    lift: Scalar  # by which the body is moved out of the floor
    actual: tuple[Scalar, ...]  # of each contact, after that
    to_close: tuple[Scalar, ...]  # what the next drift may close
    leads: list[Scalar]  # the speed at which each has to rise besides


def stabilize_gaps(
    xp: Backend, top: Top, state: State, geometry: ContactGeometry, motion: Motion
) -> Gaps:
    """Constraint stabilisation: decide how penetration is undone, by position or by velocity."""
    found = [contact.gap for contact in geometry.contacts]
    rises = [contact.velocity(motion.before).z for contact in geometry.contacts]
    lift = excess_penetration(xp, top, found, rises)
    actual = tuple(gap + lift for gap in found)
    to_close = _levelled(xp, actual, state.impulses) if len(actual) > 2 else actual
    leads = [
        # An axisymmetric body rolls so steadily that it needs none.
        _curvature_lead(xp, top, state.span, gap - last_gap, rise) if top.asymmetric else ZERO
        for gap, last_gap, rise in zip(found, state.gaps, rises, strict=True)
    ]
    return Gaps(lift, actual, to_close, leads)


def excess_penetration(xp: Backend, top: Top, gaps: list[Scalar], rises: list[Scalar]) -> Scalar:
    """The depth that is too great to undo by velocity, given each contact's normal speed.

    A point that rolls swings along an arc, and so ends each drift a little under the floor and
    still sinking. To lift it out would feed the top energy: it may leave as fast as it came.
    """
    allowed = ((xp.minimum(rise, 0) - numerics.PUSH_OUT_SPEED) * top.dt for rise in rises)
    return reduce(xp.maximum, (least - gap for least, gap in zip(allowed, gaps, strict=True)), 0)


def _levelled(xp: Backend, gaps: tuple[Scalar, ...], impulses: Impulses) -> tuple[Scalar, ...]:
    """The gaps, with those of the loaded contacts drawn toward their mean.

    To close their differences faster than the solver shifts the load keeps a tall block trembling.
    """
    pairs = [(gap, impulse.z) for gap, impulse in zip(gaps, impulses.contacts, strict=True)]
    mean = sum(gap * load for gap, load in pairs) / (sum(load for _, load in pairs) + TINY)
    return tuple(
        xp.where(load > 0, mean + (gap - mean) * numerics.GAP_LEVELLING, gap) for gap, load in pairs
    )


def _curvature_lead(xp: Backend, top: Top, last: Span, opening: Scalar, rise: Scalar) -> Scalar:
    """A share of the speed at which the curve of the last drift took a contact down.

    To undo that depth a step late takes energy from a body that rocks, at third order, which on a
    rattleback's long curve is a tenth of its spin. Undoing some in advance cancels that order.
    """
    curving = opening / (xp.maximum(last.steps, numerics.MIN_DRIFT) * top.dt) - rise
    lead = xp.clip(curving, -abs(rise), 2 * abs(rise)) * numerics.CURVATURE_LEAD
    return xp.where(last.steps > 0, lead, 0)


class Timing(NamedTuple):
    span: Span  # of the next drift
    length: Scalar  # of this kick, in steps
    strikes: list[Scalar]  # whether each contact hits the floor now...
    approaches: list[Scalar]  # ...or later
    impact: Scalar  # whether any hits it now
    slip_scale: Scalar  # turns a predicted slip into the one that a whole step's impulse opposes


def locate_impact(xp: Backend, top: Top, state: State, motion: Motion, gaps: Gaps) -> Timing:
    """Event location: stretch or shorten the next drift, so that it ends where a point lands.

    The drift after that makes up the time. So an impact needs no sub-step, and its impulse acts at
    the right instant and pose, to second order.
    """
    last, fast = state.span, numerics.IMPACT_SPEED
    earliest, latest = xp.maximum(0.5 - last.lag, numerics.MIN_DRIFT), 1.5 - last.lag
    steps, strikes, approaches = latest, [], []
    for gap, last_gap, velocity, gain in zip(
        gaps.to_close, state.gaps, motion.velocities, motion.gains, strict=True
    ):
        wait = gap / xp.maximum((velocity.z + gain / 2) * -top.dt, TINY)
        strikes.append((wait < earliest) & (velocity.z < -fast) & (last_gap > 0))
        approaches.append((wait >= earliest) & (velocity.z < -fast / 2))
        steps = xp.where(approaches[-1], xp.minimum(steps, wait), steps)
    steps = xp.where(steps < latest, steps, 1 - last.lag)
    length, impact = (last.steps + steps) / 2, reduce(or_, strikes)
    # Friction opposes the slip midway through a kick, but the slip after an impact.
    slip_scale = xp.where(impact, 1, 1 / numerics.MIDPOINT_WEIGHT) * (1 / length)
    span = Span(steps, last.lag + (steps - 1))
    return Timing(span, length, strikes, approaches, impact, slip_scale)


def normal_targets(
    xp: Backend, top: Top, motion: Motion, gaps: Gaps, timing: Timing
) -> list[Scalar]:
    """How much faster than predicted each contact must rise: to stay out, or to rebound."""
    steps, shortfalls = timing.span.steps, []
    for n, (gap, velocity) in enumerate(zip(gaps.to_close, motion.velocities, strict=True)):
        least = gap * (-1 / (steps * top.dt)) - motion.gains[n] * (steps / 2) + gaps.leads[n]
        # The drift may end a little past the floor. To brake for that would take from the impact.
        least = xp.where(timing.approaches[n], least - numerics.IMPACT_SPEED, least)
        rebound = partial(_rebound_speed, xp, top, gap, velocity.z, otherwise=least)
        least = select_lazily(xp, timing.strikes[n], rebound, least)
        shortfalls.append((least - velocity.z) * (1 / timing.length))
    return shortfalls


def _rebound_speed(xp: Backend, top: Top, gap: Scalar, rise: Scalar, otherwise: Scalar) -> Scalar:
    """The speed that gives the apex of Newton's restitution from what is left of the gap."""
    elastic = top.restitution**2
    square = elastic * rise**2 - gap * (2 * top.gravity * (1 - elastic))
    return xp.where(square > 0, xp.sqrt(xp.maximum(square, 0)), otherwise)


def active_contacts(xp: Backend, top: Top, state: State, shortfalls: list[Scalar]) -> list[Scalar]:
    """Which contacts may get an impulse: the loaded ones, and any that another's could close."""
    if len(shortfalls) == 1:
        return [True]
    pairs = list(zip(shortfalls, (each.z for each in state.impulses.contacts), strict=True))
    reach = top.max_response * sum(xp.maximum(shortfall, 0) + load for shortfall, load in pairs)
    return [(load > 0) | (shortfall > -reach) for shortfall, load in pairs]


def apply_friction_laws(
    xp: Backend,
    top: Top,
    state: State,
    geometry: ContactGeometry,
    motion: Motion,
    timing: Timing,
    shortfalls: list[Scalar],
    active: list[Scalar],
) -> list[Constraint]:
    """Evaluate the friction laws at each contact, which completes its constraint."""

    def if_active(contact: Contact, moving: ContactMotion, mu: Scalar) -> tuple[Delassus, Sliding]:
        creep, arm = top.friction.sliding(xp, moving, mu, timing.impact, rocks=top.asymmetric)
        return geometry.delassus(contact), Sliding(creep * timing.slip_scale, arm)

    constraints, spin = [], motion.now.angular.z
    for n, contact in enumerate(geometry.contacts):
        slip, guess = motion.velocities[n].horizontal, state.impulses.contacts[n]
        moving = ContactMotion(slip, spin, contact.radii, guess, top.mass, top.dt)
        mu = top.friction.coefficient(xp, moving)
        compute = partial(if_active, contact, moving, mu)
        response = compute() if active[n] is True else xp.skippable(active[n], compute)
        slip = slip * timing.slip_scale
        constraints.append(Constraint(contact, active[n], shortfalls[n], slip, mu, response))
    return constraints


def integrate(
    xp: Backend,
    state: State,
    geometry: ContactGeometry,
    external: Spatial,
    motion: Motion,
    gaps: Gaps,
    timing: Timing,
    impulses: Impulses,
) -> State:
    """Add the impulses to the velocity and the angular momentum."""
    frame, floor, before = geometry.frame, geometry.total(impulses), motion.before

    def without_energy_gain() -> Scalar:
        """The most of an impact that adds no energy. Newton's law with friction can add a tenth."""
        approach = before._replace(linear=before.linear + external.linear * (state.span.steps / 2))
        share = -2 * floor.dot(approach) / (floor.dot(geometry.response(floor)) + TINY)
        return xp.clip(share, 0, timing.length)

    share = select_lazily(xp, timing.impact, without_energy_gain, timing.length)
    total = floor.scaled(share).plus(external.scaled(timing.length))
    # Only the increments turn back to the floor's frame: turning v and L adds energy by rounding.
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
        tracking=geometry.tracking,
    )


def detect_events(
    xp: Backend, top: Top, criteria: Criteria, run: Run, after: State, time: Scalar, count: Scalar
) -> tuple[EventDetector, Reversal]:
    """Record the energy, the tilt and the turn of the drift from `run.state` to `after`."""
    floor, before = top.floor, run.state
    energies = smooth.kinetic_energy(top, before), smooth.potential_energy(top, before, time / 2)
    detector = events.note_energy(xp, criteria, run.detector, count, *energies)
    lean = floor.oriented(after.orientation).lean
    last, now = (floor.lean(xp, it.position, it.orientation) for it in (before, after))
    detector = events.note_tilt(xp, criteria, detector, count, lean, (last, now))
    turn = floor.up.dot(smooth.angular_velocity(top, before)) * time
    return detector, events.note_turn(xp, run.reversal, count, turn)
