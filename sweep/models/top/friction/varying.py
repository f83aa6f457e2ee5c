"""A coefficient of friction that varies with the slip, as the constraint solver takes it.

The slip that a kick predicts is not enough to go by. At a contact that sticks it is only the
prediction's error, a steep rise would make the step unstable, and in an impact it doesn't last.
"""

import math
from functools import partial
from operator import mul
from typing import NamedTuple

from sweep.models.backend import Backend, Scalar
from sweep.models.top import numerics
from sweep.models.top.friction.interface import ContactMotion, Friction
from sweep.models.top.geometry.contacts import Delassus
from sweep.models.vectors import TINY, ZERO, Symmetric, Vec3, select, select_lazily


class Curve(NamedTuple):
    """One contact's coefficient, as a function of the slip speed of its centre."""

    friction: Friction
    contact: ContactMotion
    pivot_slip: Scalar  # a patch that pivots slides at this speed too

    def at(self, xp: Backend, speed: Scalar) -> Scalar:
        return self.friction.coefficient(
            xp, self.contact._replace(slip=Vec3(speed, self.pivot_slip))
        )


class SlipHistory(NamedTuple):
    """How a contact has been slipping, or all the contacts in the mean over their loads."""

    load: Scalar  # the warm start's normal impulse
    speed: Scalar  # of the predicted slip
    last_speed: Scalar  # of the slip during the last drift
    used: Scalar  # the warm start's friction against the predicted slip, over the load

    @classmethod
    def of(cls, xp: Backend, impulse: Vec3, slip: Vec3, last_slip: Vec3) -> "SlipHistory":
        speed = _size(xp, slip)
        used = xp.divide(-impulse.dot(slip), impulse.z * speed + TINY)
        return cls(impulse.z, speed, _size(xp, last_slip), used)

    @classmethod
    def mean(cls, xp: Backend, histories: list["SlipHistory"]) -> "SlipHistory":
        load = sum(each.load for each in histories)
        shares = [xp.divide(each.load, load + TINY) for each in histories]
        _, *columns = zip(*histories, strict=True)
        return cls(load, *(sum(map(mul, shares, column)) for column in columns))

    def is_stuck(self, xp: Backend, static: Scalar, sliding: Scalar, reach: Scalar) -> Scalar:
        """Whether static friction has enough to spare to stop the slip within a step.

        `reach` is the slip that a coefficient of 1 takes away in a step.
        """
        # The kick that stops a slip overshoots, and static friction may need a while to undo that.
        recovers = (self.used > (static + sliding) / 2) & (self.speed < self.last_speed)
        margin = xp.where(recovers, numerics.STATIC_MARGINS[1], numerics.STATIC_MARGINS[0])
        return self.speed < reach * (static * (1 + margin) - self.used)


class ContactProblem(NamedTuple):
    """What a kick asks of one contact."""

    delassus: Delassus
    history: SlipHistory
    mean_history: SlipHistory
    shortfall: Scalar  # the normal speed that it must gain, beyond what the warm start gives
    scale: Scalar  # the factor that fits a slip to the impulse of a whole step
    impact: Scalar


def linearize(
    xp: Backend, friction: Friction, contact: ContactMotion, problem: ContactProblem
) -> tuple[Scalar, Scalar]:
    """The coefficient in this kick, and how fast it rises with the scaled slip."""
    pivot_slip = sum((each.pivot_slip for each in friction.regularizations(xp, contact)), ZERO)
    curve = Curve(friction, contact, pivot_slip)
    smooth, struck = _in_smooth_motion(xp, curve, problem), problem.impact & (problem.shortfall > 0)
    return select_lazily(xp, struck, lambda: (_in_impact(xp, curve, problem), 0.0), smooth)


def _in_smooth_motion(xp: Backend, curve: Curve, problem: ContactProblem) -> tuple[Scalar, Scalar]:
    """The static coefficient if the contact is stuck, and else that at the predicted slip."""
    (normal_mass, _, tangent), own, mean = problem.delassus, problem.history, problem.mean_history
    speed, gain = own.speed, xp.maximum(problem.shortfall, 0)
    static, sliding = curve.at(xp, 0.0), curve.at(xp, speed)
    reach = xp.maximum(tangent.xx, tangent.yy) * (own.load + normal_mass * gain)
    share = xp.divide(own.load + TINY, mean.load + TINY)
    mu = xp.where(own.is_stuck(xp, static, sliding, reach * share), static, sliding)
    # Contacts that share the load are judged together too, or the first to yield would overload the
    # others. If they are all stuck, their patches don't pivot either.
    at_rest = curve._replace(pivot_slip=ZERO).at(xp, 0.0)
    all_stuck = (share < numerics.LONE_SHARE) & mean.is_stuck(xp, at_rest, sliding, mean.load)
    mu = xp.maximum(xp.where(all_stuck, at_rest, mu), sliding)

    # The steeper of two chords, from no slip and onward.
    behind, ahead = speed + numerics.SLOWEST_SLIP / 10, reach + numerics.SLOWEST_SLIP
    onward = curve.at(xp, speed + ahead)
    slope = xp.maximum(xp.maximum((sliding - static) / behind, (onward - sliding) / ahead), 0)
    # A maximum may drop a NaN, and the solver would go on as if the law had given a number.
    is_number = static + at_rest + sliding + onward >= 0
    return xp.where(is_number, mu, math.nan), slope / problem.scale


def _in_impact(xp: Backend, curve: Curve, problem: ContactProblem) -> Scalar:
    """The mean coefficient over the normal impulse, as the slip changes (Darboux and Keller)."""
    gain = xp.maximum(problem.shortfall, 0) / (problem.scale * numerics.IMPACT_STAGES)
    slip = curve.contact.slip
    start = (slip, slip.x * 0, slip.x * 0)
    constants = (curve, problem.delassus, gain)
    _, total, load = xp.fori_loop(partial(_stage, xp), constants, start, 0, numerics.IMPACT_STAGES)
    return xp.divide(total, load + TINY)


Progress = tuple[Vec3, Scalar, Scalar]  # the slip, the integral of μ, and the normal impulse


def _stage(
    xp: Backend, constants: tuple[Curve, Delassus, Scalar], so_far: Progress, _: Scalar
) -> Progress:
    """One share of an impact's gain in normal speed, by the midpoint rule."""
    (curve, delassus, gain), (slip, total, load) = constants, so_far
    (normal_mass, coupling, tangent), free = delassus, slip + delassus.coupling * gain
    sticking = _sticking_impulse(delassus, slip, gain)
    along = free * xp.rsqrt(free.squared + TINY**2)

    def after(mu: Scalar) -> tuple[Vec3, Scalar]:
        jamming = xp.maximum(1 - mu * coupling.dot(along), numerics.JAMMING_FLOOR)
        normal = normal_mass * gain / jamming
        sticks = _size(xp, sticking.horizontal) <= mu * sticking.z
        sliding = free - tangent.times(along) * (mu * normal)
        return select(xp, sticks, (Vec3(0.0, 0.0), sticking.z), (sliding, normal))

    guess, _ = after(curve.at(xp, _size(xp, slip)))
    mu = curve.at(xp, (_size(xp, slip) + _size(xp, guess)) / 2)
    slip, normal = after(mu)
    return slip, total + mu * normal, load + normal


def _sticking_impulse(delassus: Delassus, slip: Vec3, gain: Scalar) -> Vec3:
    """The impulse that stops a slip, and adds `gain` to the normal speed."""
    normal_mass, coupling, (xx, yy, _, xy, _, _) = delassus
    friction = Symmetric(yy, xx, xy=-xy).times(slip + coupling * gain) * (1 / (xy * xy - xx * yy))
    return friction._replace(z=normal_mass * gain - coupling.dot(friction))


def _size(xp: Backend, vector: Vec3) -> Scalar:
    return xp.sqrt(vector.squared)
