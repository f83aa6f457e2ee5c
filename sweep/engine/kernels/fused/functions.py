"""Elementary functions, traced as plain arithmetic, and good to a few units in the last place.

Calls to a maths library would not vectorise, and would round differently on a CPU and on a GPU.
"""

import math
from collections.abc import Callable, Iterable
from functools import reduce
from itertools import count, takewhile

import numpy as np

from sweep.engine.kernels.fused.tracer import Trace
from sweep.models.backend import Scalar

# The bias of a float's exponent, and the value of its lowest bit within the float's high 32 bits.
EXPONENTS = {"float32": (127, 2**23), "float64": (1023, 2**20)}
# Constants as two floats each, of which the second is the rounding error of the first.
HALF_PI = (math.pi / 2, math.cos(math.pi / 2))
LOG_2 = (math.log(2), 2.3190468138462996e-17)


def arctan2(trace: Trace, y: Scalar, x: Scalar) -> Scalar:
    """A Taylor series in the first octant, about whichever of 0 and 45° is nearer."""
    steep, limit = abs(y) > abs(x), math.tan(math.pi / 8)
    smaller, larger = trace.where(steep, abs(x), abs(y)), trace.where(steep, abs(y), abs(x))
    near_45 = smaller > limit * larger
    divisor = trace.where(near_45, larger + smaller, larger)
    ratio = trace.where(near_45, smaller - larger, smaller) / trace.where(divisor == 0, 1, divisor)
    terms = _terms(trace, lambda n: (-1) ** n / (2 * n + 1), limit**2)
    angle = ratio * _horner(terms, ratio * ratio) + trace.where(near_45, math.pi / 4, 0)
    angle = trace.where(steep, math.pi / 2 - angle, angle)
    angle = trace.where(x < 0, math.pi - angle, angle)
    return trace.where(y < 0, -angle, angle)


def cbrt(trace: Trace, value: Scalar) -> Scalar:
    """The cube root of a positive number, by Newton's method for x^(-1/3), with no division.

    A float's bits are nearly its logarithm, so dividing them by -3 gives a first guess within 4%.
    """
    bias, unit = EXPONENTS[trace.precision]
    bits = _bitcast(trace, "high_bits", "int32", value)
    start = (4 / 3 * (bias - 0.05) * unit - bits * (1 / 3)).astype("int32")
    inverse = _bitcast(trace, "from_high_bits", trace.precision, start)
    for _ in range(3 if trace.precision == "float32" else 4):
        error = 1 - (value * inverse) * (inverse * inverse)
        inverse = inverse + (inverse * (1 / 3)) * error
    return (value * inverse) * inverse


def exp(trace: Trace, value: Scalar) -> Scalar:
    """2ⁿ, written into a float's exponent, times a Taylor series in what is left of the argument.

    A result under the least normal float is 0, and one near the greatest is infinite.
    """
    bias, unit = EXPONENTS[trace.precision]
    # Exponents beyond the normal range are the bits of 0 and of infinity.
    low, high = -bias * LOG_2[0], (bias + 1) * LOG_2[0]
    value = trace.where(value < low, low, trace.where(value > high, high, value))
    doublings = trace.apply("floor", value * (1 / LOG_2[0]) + 0.5)
    rest = _remainder(trace, value, doublings, LOG_2)
    bits = trace.where(doublings > -bias, (doublings + bias) * unit, 0).astype("int32")  # never NaN
    series = _horner(_terms(trace, lambda n: 1 / math.factorial(n), LOG_2[0] / 2), rest)
    return series * _bitcast(trace, "from_high_bits", trace.precision, bits)


def sin(trace: Trace, angle: Scalar, quarter_turns: int = 0) -> Scalar:
    """The sine of `angle` plus some quarter turns, by a Taylor series about the nearest one."""
    quarters = trace.apply("floor", angle * (2 / math.pi) + 0.5)
    rest = _remainder(trace, angle, quarters, HALF_PI)
    square, limit = rest * rest, (math.pi / 4) ** 2
    odd = _terms(trace, lambda n: (-1) ** n / math.factorial(2 * n + 1), limit)
    even = _terms(trace, lambda n: (-1) ** n / math.factorial(2 * n), limit)
    quarters = quarters + quarter_turns
    quadrant = quarters - 4 * trace.apply("floor", quarters * 0.25)
    swapped = (quadrant == 1) | (quadrant == 3)
    size = trace.where(swapped, _horner(even, square), rest * _horner(odd, square))
    return trace.where(quadrant >= 2, -size, size)


def _remainder(trace: Trace, value: Scalar, times: Scalar, period: tuple[float, float]) -> Scalar:
    """value − times·period, in parts whose multiples are exact (Cody and Waite's reduction)."""
    bits, (rest, error) = np.finfo(trace.precision).nmant // 2, period
    for place in (bits, 2 * bits):
        part = round(rest * 2**place) / 2**place
        value, rest = value - times * part, rest - part
    return value - times * (rest + error)


def _terms(trace: Trace, coefficient: Callable[[int], float], limit: float) -> list[float]:
    """The coefficients of a power series that exceed rounding, for arguments up to `limit`."""
    negligible = np.finfo(trace.precision).eps / 4
    orders = takewhile(lambda n: abs(coefficient(n)) * limit**n > negligible, count())
    return list(map(coefficient, orders))


def _horner(coefficients: Iterable[float], at: Scalar) -> Scalar:
    return reduce(lambda total, each: total * at + each, reversed(list(coefficients)))


def _bitcast(trace: Trace, op: str, dtype: str, value: Scalar) -> Scalar:
    return trace.wrap(trace.graph.elementwise(op, dtype, value.nodes.item()))
