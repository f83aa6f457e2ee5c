"""When a point meets the floor, and how fast it leaves: event location and Newton's restitution.

An impact needs no sub-step. The drift before it is stretched or cut short to end on the floor, and
the next makes up the time. So the impulse acts at the right instant and pose, to second order.
"""

from functools import reduce
from operator import or_
from typing import NamedTuple

from sweep.models.backend import Backend, Scalar
from sweep.models.top.geometry.contacts import ContactGeometry
from sweep.models.top.spatial import SpatialImpulse, Twist
from sweep.models.top.state import Stride, Top
from sweep.models.vectors import TINY, Vec3, select_lazily

IMPACT_SPEED = 0.03  # m/s; a slower landing doesn't bounce
PUSH_OUT_SPEED = 0.01  # m/s; depth that would take more than this to undo is lifted out instead
LEVELLING = 0.1  # of a difference in gaps, that a step closes
MIN_SPAN = 0.25  # of a step. Over less, closing a gap would amplify its rounding


class Point(NamedTuple):
    """A contact at the instant of a kick, in its own frame."""

    gap: Scalar
    velocity: Vec3
    gain: Scalar  # the speed upward that a step of the last forces would add
    lead: Scalar  # that it has to rise by, besides closing its gap


def lift(xp: Backend, top: Top, gaps: list[Scalar], rises: list[Scalar]) -> Scalar:
    """The depth that is too great to undo by velocity.

    A point that rolls swings along an arc, and so ends each drift a little under the floor and
    still sinking. To lift it out would feed the top energy: it may leave as fast as it came.
    """
    allowed = ((xp.minimum(rise, 0) - PUSH_OUT_SPEED) * top.dt for rise in rises)
    return reduce(xp.maximum, (least - gap for least, gap in zip(allowed, gaps, strict=True)), 0)


def lead(xp: Backend, top: Top, last: Stride, gain_in_gap: Scalar, rise: Scalar) -> Scalar:
    """A share of the speed at which the last drift's curve took a point down.

    To undo that depth a step late takes energy from a body that rocks, at third order, which on a
    rattleback's long curve is a tenth of its spin. A third of it in advance cancels that order.
    """
    curving = gain_in_gap / (xp.maximum(last.span, MIN_SPAN) * top.dt) - rise
    return xp.where(last.span > 0, xp.clip(curving, -abs(rise), 2 * abs(rise)) * (1 / 3), 0)


def evened(xp: Backend, gaps: tuple[Scalar, ...], loads: list[Scalar]) -> list[Scalar]:
    """The gaps, with less of the differences between contacts that bear the body.

    To close those faster than the passes can shift the load would keep a tall block trembling.
    """
    pairs = list(zip(gaps, loads, strict=True))
    mean = sum(gap * load for gap, load in pairs) / (sum(loads) + TINY)
    return [xp.where(load > 0, mean + (gap - mean) * LEVELLING, gap) for gap, load in pairs]


def locate(
    xp: Backend, top: Top, last: Stride, points: list[Point], last_gaps: tuple[Scalar, ...]
) -> tuple[Stride, Scalar, list[Scalar]]:
    """The next drift, whether there is an impact now, and the slowest that each point may rise."""
    earliest, latest = xp.maximum(0.5 - last.lag, MIN_SPAN), 1.5 - last.lag
    span, strikes, awaited = latest, [], []
    for (gap, velocity, gain, _), last_gap in zip(points, last_gaps, strict=True):
        wait = gap / xp.maximum((velocity.z + gain / 2) * -top.dt, TINY)
        strikes.append((wait < earliest) & (velocity.z < -IMPACT_SPEED) & (last_gap > 0))
        awaited.append((wait >= earliest) & (velocity.z < -IMPACT_SPEED / 2))
        span = xp.where(awaited[-1], xp.minimum(span, wait), span)
    span = xp.where(span < latest, span, 1 - last.lag)
    rises = [_least_rise(xp, top, span, *it) for it in zip(points, strikes, awaited, strict=True)]
    return Stride(span, last.lag + (span - 1)), reduce(or_, strikes), rises


def _least_rise(
    xp: Backend, top: Top, span: Scalar, point: Point, strikes: Scalar, awaited: Scalar
) -> Scalar:
    closing = point.gap * (-1 / (span * top.dt)) - point.gain * (span / 2) + point.lead
    # The drift may end a little past the floor. To brake for that would take from the impact.
    closing = xp.where(awaited, closing - IMPACT_SPEED, closing)

    def rebound() -> Scalar:
        """The speed that gives the right apex from what is left of the gap."""
        elastic = top.restitution**2
        square = elastic * point.velocity.z**2 - point.gap * (2 * top.gravity * (1 - elastic))
        return xp.where(square > 0, xp.sqrt(xp.maximum(square, 0)), closing)

    return select_lazily(xp, strikes, rebound, closing)


def lossless_share(geometry: ContactGeometry, floor: SpatialImpulse, approach: Twist) -> Scalar:
    """The most of an impact that adds no energy. Newton's law with friction can add a tenth."""
    return -2 * floor.work(approach) / (floor.work(geometry.response(floor)) + TINY)
