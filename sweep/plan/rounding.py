"""Numbers that differ by rounding alone are one value.

Input is rounded to the decimal that it stands for, so that 0.1 + 0.2 runs as 0.3. Nothing that is
stored is ever changed: a later sweep or a selection takes the stored number in place of its own.

Some numbers stay exact: a launch state, a whole number, and a row of numbers so close together
that they can only be deliberate perturbations. A search's probes never come here.
"""

import math
from collections.abc import Iterable, Mapping
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from sweep.models.backend import Flags, Floats

T = TypeVar("T")

STATE = "start"  # the group of parameters that resumes a trajectory, bit for bit
EPSILON = float(np.finfo(np.float64).eps)
TOLERANCE = 4 * EPSILON  # relative: what a few operations leave. A change of 1e-15 is more
LOG_TOLERANCE = 32 * EPSILON  # what np.geomspace and np.logspace leave
CONVERTED = 2e-13  # relative: what a unit's conversion leaves, since it keeps 14 digits
FLOAT32_EPSILON = float(np.finfo(np.float32).eps)
DIGITS, FLOAT32_DIGITS = 10, 5  # the most that a decimal has, if a number is taken to stand for it
PRINTED = 1e-9  # relative: reports give 10 digits, and those select the run
MAX_WHOLE = 2**53  # every float above this is whole


def is_exact(name: str) -> bool:
    return name.partition(".")[0] == STATE


def rounded(name: str, values: Iterable[T]) -> tuple[T, ...]:
    """The values of one name, in their order, each as the number that it stands for."""
    values = tuple(values)
    numbers = _distinct_numbers(() if is_exact(name) else values)
    return _replaced(values, numbers, _meant(numbers))


def from_float32(number: np.float32) -> float:
    """The number by way of its digits: 0.1 and not 0.10000000149, and 0.7 for 0.70000005."""
    short = float(f"{number:.{FLOAT32_DIGITS}g}")
    is_rounding = math.isclose(short, number, rel_tol=2 * FLOAT32_EPSILON)
    return short if is_rounding and not number.is_integer() else float(str(number))


def as_stored(name: str, values: Iterable[T], stored: Iterable[Iterable[Any]]) -> tuple[T, ...]:
    """The values, each replaced by a stored one that differs from it by rounding alone.

    `stored` has sets of values, of which the first that has a match decides. Values that are
    distinct stay so.
    """
    values = tuple(values)
    own = _distinct_numbers(() if is_exact(name) else values)
    found, is_open = own.copy(), np.ones(len(own), bool)
    tolerance = CONVERTED if _are_converted(own) else TOLERANCE
    for known in map(_distinct_numbers, stored if len(own) else ()):
        is_open &= ~np.isin(own, known)
        if len(known) and is_open.any():
            for forms in (known, _meant(known)):
                places = _nearest(own, forms)
                hits = np.flatnonzero(is_open & _are_close(own, forms[places], tolerance))
                hits = hits[np.unique(places[hits], return_index=True)[1]]
                hits = hits[~np.isin(known[places[hits]], found)]
                found[hits], is_open[hits] = known[places[hits]], False
        if not is_open.any():
            break
    return _replaced(values, own, found)


def selected(wanted: Iterable[T], column: Any) -> tuple[T, ...]:
    """The wanted values, with each that a column of floats has only up to rounding as it has it."""
    wanted = tuple(wanted)
    if column.dtype != float or not len(own := _distinct_numbers(wanted)):
        return wanted
    if not len(known := _distinct_numbers(column.unique())):
        return wanted
    nearest = known[places := _nearest(own, known)]
    matches = _are_close(own, nearest, PRINTED)
    if not matches.all():
        matches |= _meant(own) == _meant(known)[places]
        matches |= own == [_meant_as_float32(each) for each in nearest.tolist()]
    # An evenly spaced array that crosses 0 misses it by a little.
    matches |= (nearest == 0) & (abs(own) <= PRINTED * abs(known).min(where=known != 0, initial=1))
    return _replaced(wanted, own, np.where(matches, nearest, own))


def with_equals(name: str, wanted: Iterable[T], column: Any) -> tuple[T, ...]:
    """`selected`, and any other values of the column that stand for the same numbers."""
    wanted = selected(wanted, column)
    if column.dtype != float or is_exact(name):
        return wanted
    meant = _meant(known := _distinct_numbers(column.unique()))
    equals = known[np.isin(meant, meant[np.isin(known, _distinct_numbers(wanted))])]
    return tuple(dict.fromkeys([*wanted, *equals.tolist()]))


def is_same(first: object, second: object, tolerance: float = TOLERANCE) -> bool:
    """Whether two numbers, or two nested lists or mappings, differ by rounding at most."""
    if first == second:
        return True
    if isinstance(first, Mapping) and isinstance(second, Mapping):
        keys = first.keys()
        return keys == second.keys() and all(is_same(first[k], second[k], tolerance) for k in keys)
    if isinstance(first, list | tuple) and isinstance(second, list | tuple):
        pairs = zip(first, second, strict=False)
        return len(first) == len(second) and all(is_same(a, b, tolerance) for a, b in pairs)
    if isinstance(first, int | float) and isinstance(second, int | float):
        return bool(_are_close(np.array(first, float), np.array(second, float), tolerance))
    return False


@np.errstate(over="ignore")
def _meant_as_float32(number: float) -> float:
    """0.7 for a float32 that came as its digits, 0.70000005, or widened, 0.7000000476837158."""
    single = np.float32(number)
    return from_float32(single) if number in (float(str(single)), float(single)) else number


def _are_converted(numbers: Floats) -> bool:
    """Whether these were typed in another unit: they have 14 digits, far from a short decimal."""
    return all(float(f"{each:.14g}") == each for each in numbers) and any(
        not _is_short(each) and not math.isclose(float(f"{each:.6g}"), each) for each in numbers
    )


def _distinct_numbers(values: Iterable[Any]) -> Floats:
    """The finite floats among some values, in ascending order."""
    if not isinstance(values, np.ndarray):
        values = np.array([each for each in values if isinstance(each, float)], float)
    return np.unique(values[np.isfinite(values)])


def _replaced(values: tuple[Any, ...], old: Floats, new: Floats) -> tuple[Any, ...]:
    changes = dict(zip(old[old != new].tolist(), new[old != new].tolist(), strict=True))
    if not changes:
        return values
    return tuple(changes.get(each, each) if isinstance(each, float) else each for each in values)


def _nearest(numbers: Floats, known: Floats) -> NDArray[np.intp]:
    """For each number, the place of the nearest in an ascending array."""
    above = np.searchsorted(known, numbers).clip(max=len(known) - 1)
    below = (above - 1).clip(min=0)
    return np.where(abs(numbers - known[below]) < abs(numbers - known[above]), below, above)


def _is_whole(numbers: Floats) -> Flags:
    return (numbers == np.rint(numbers)) & (abs(numbers) <= MAX_WHOLE)


def _are_close(first: Floats, second: Floats, tolerance: float) -> Flags:
    """Two whole numbers, which may be seeds, are close only if they are equal."""
    with np.errstate(all="ignore"):
        is_near = abs(first - second) <= tolerance * np.maximum(abs(first), abs(second))
    return (first == second) | (is_near & ~(_is_whole(first) & _is_whole(second)))


@np.errstate(all="ignore")
def _meant(numbers: Floats) -> Floats:
    """What each of these distinct, ascending numbers stands for."""
    if not len(numbers):
        return numbers
    # A cluster of neighbours is one value, unless it reaches further than rounding does.
    is_first = np.append(True, ~_are_close(numbers[:-1], numbers[1:], TOLERANCE))
    cluster = np.cumsum(is_first) - 1
    low, high = numbers[is_first], numbers[np.append(is_first[1:], True)]
    is_one = _are_close(low, high, 2 * TOLERANCE)
    middle = numbers[(np.flatnonzero(is_first) + np.searchsorted(numbers, high)) // 2]
    return np.where(is_one[cluster], _decimals(middle)[cluster], numbers)


def _decimals(numbers: Floats) -> Floats:
    """Each number as the short decimal that it is a rounding of, if there is one."""
    found = _shortened(numbers, abs(numbers), TOLERANCE * abs(numbers))
    # A float32 that was widened, as by `tolist`, is 0.30000001192092896. One measured number in 200
    # looks so by chance, so most of them have to.
    singles = np.flatnonzero(~_is_whole(numbers) & (numbers.astype(np.float32) == numbers))
    tried = numbers[singles[:: 1 + len(singles) // 100]].tolist()
    if 2 * sum(_narrowed(each) != each or _is_short(each) for each in tried) >= len(tried):
        found[singles] = [_narrowed(each) for each in numbers[singles].tolist()]
    if len(numbers) < 3:
        return found
    # np.arange adds an error at each step, in proportion to its largest value.
    steps, ratios, size = np.diff(numbers), numbers[1:] / numbers[:-1], abs(numbers).max()
    if np.ptp(steps) <= TOLERANCE * size < steps.min() / 1000:
        drift = min(len(numbers) * EPSILON + TOLERANCE, 10.0 ** -(DIGITS + 2)) * size
        evened = _shortened(numbers, size, min(drift, steps.min() / 1000))
    elif TOLERANCE * size < np.ptp(steps) <= 4 * FLOAT32_EPSILON * size < steps.min() / 1000:
        evened = np.array([_meant_as_float32(each) for each in numbers.tolist()])
    elif np.ptp(ratios) <= 4 * LOG_TOLERANCE * ratios[0] < abs(ratios[0] - 1) / 1000:
        evened = _shortened(numbers, abs(numbers), LOG_TOLERANCE * abs(numbers))
    else:
        return found
    return np.where(evened != numbers, evened, found)


def _shortened(numbers: Floats, size: Floats | float, tolerance: Floats | float) -> Floats:
    """The numbers, rounded at the last of the DIGITS of `size` where that is within a tolerance."""
    places = np.broadcast_to(DIGITS - 1 - np.floor(np.log10(size)), numbers.shape)
    tolerance, scaled = np.broadcast_to(tolerance, numbers.shape), numbers * 10**places
    # This estimate only picks the numbers for Python's `round`, which is exact but slow.
    estimate = np.rint(scaled) / 10**places
    is_near = abs(estimate - numbers) <= tolerance + TOLERANCE * abs(numbers)
    is_done = (estimate == numbers) & (places >= 0) & (places <= 22)  # 10²² is exact
    found = numbers.copy()
    for row in np.flatnonzero(is_near & ~is_done & ~_is_whole(numbers)):
        short = round(number := float(numbers[row]), int(places[row])) + 0.0
        if abs(short - number) <= tolerance[row] and not _is_short(number):
            found[row] = short
    return found


def _narrowed(number: float) -> float:
    """The short decimal of which a number is the nearest float32, or else the number."""
    short = float(f"{number:.{FLOAT32_DIGITS}g}")
    return short if float(np.float32(short)) == number and not _is_short(number) else number


def _is_short(number: float) -> bool:
    return float(f"{number:.{DIGITS}g}") == number
