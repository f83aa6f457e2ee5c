"""Elementary functions as plain arithmetic.

A maths library would take one lane at a time, and a GPU has another. These vectorise, round alike
everywhere, and are good to a few units in the last place.
"""

import math
from collections.abc import Callable, Iterable
from functools import reduce
from itertools import count, takewhile

import numpy as np

from sweep.engine.kernels.fused.tracer import Trace
from sweep.models.backend import Scalar


def arctan2(trace: Trace, y: Scalar, x: Scalar) -> Scalar:
    """By Taylor's series, about whichever of 0 and 45° is nearer to the angle in its octant."""
    steep, limit = abs(y) > abs(x), math.tan(math.pi / 8)
    least, most = trace.where(steep, abs(x), abs(y)), trace.where(steep, abs(y), abs(x))
    far = least > limit * most
    divisor = trace.where(far, most + least, most)
    ratio = trace.where(far, least - most, least) / trace.where(divisor == 0, 1, divisor)
    terms = _terms(trace, lambda n: (-1) ** n / (2 * n + 1), limit**2)
    angle = ratio * _polynomial(terms, ratio * ratio) + trace.where(far, math.pi / 4, 0)
    angle = trace.where(steep, math.pi / 2 - angle, angle)
    angle = trace.where(x < 0, math.pi - angle, angle)
    return trace.where(y < 0, -angle, angle)


def cbrt(trace: Trace, value: Scalar) -> Scalar:
    """Of a positive number, by Newton's method for its inverse, which needs no division.

    A float's bits are nearly its logarithm, so a third of them gives a start within 4%.
    """
    single = trace.precision == "float32"
    bias, unit = (127, 2**23) if single else (1023, 2**20)
    bits = _reinterpreted(trace, "high_bits", "int32", value)
    start = (4 / 3 * (bias - 0.05) * unit - bits * (1 / 3)).astype("int32")
    inverse = _reinterpreted(trace, "from_high_bits", trace.precision, start)
    for _ in range(3 if single else 4):
        error = 1 - (value * inverse) * (inverse * inverse)
        inverse = inverse + (inverse * (1 / 3)) * error
    return (value * inverse) * inverse


def sin(trace: Trace, angle: Scalar, quarter_turns: int = 0) -> Scalar:
    """By Taylor's series, about the nearest multiple of 90°."""
    quarters = trace.apply("floor", angle * (2 / math.pi) + 0.5)
    rest = reduce(lambda rest, part: rest - quarters * part, _quarter_turn(trace), angle)
    square, limit = rest * rest, (math.pi / 4) ** 2
    odd = _terms(trace, lambda n: (-1) ** n / math.factorial(2 * n + 1), limit)
    even = _terms(trace, lambda n: (-1) ** n / math.factorial(2 * n), limit)
    quarters = quarters + quarter_turns
    quadrant = quarters - 4 * trace.apply("floor", quarters * 0.25)
    swapped = (quadrant == 1) | (quadrant == 3)
    size = trace.where(swapped, _polynomial(even, square), rest * _polynomial(odd, square))
    return trace.where(quadrant >= 2, -size, size)


def _quarter_turn(trace: Trace) -> list[float]:
    """π/2 as a sum whose leading parts have exact multiples (Cody and Waite's reduction)."""
    bits, rest, parts = np.finfo(trace.precision).nmant // 2, math.pi / 2, []
    for place in (bits, 2 * bits):
        parts.append(round(rest * 2**place) / 2**place)
        rest -= parts[-1]
    return [*parts, rest + math.cos(math.pi / 2)]  # which is what math.pi / 2 lacks


def _terms(trace: Trace, coefficient: Callable[[int], float], most: float) -> list[float]:
    """Those of a power series that matter, where its argument is `most` or less."""
    least = np.finfo(trace.precision).eps / 4
    orders = takewhile(lambda n: abs(coefficient(n)) * most**n > least, count())
    return list(map(coefficient, orders))


def _polynomial(coefficients: Iterable[float], at: Scalar) -> Scalar:
    return reduce(lambda total, each: total * at + each, reversed(list(coefficients)))


def _reinterpreted(trace: Trace, op: str, dtype: str, value: Scalar) -> Scalar:
    return trace.wrap(trace.graph.elementwise(op, dtype, value.nodes.item()))
