"""Numbers and units as people write them.

A unit is a product of powers of the symbols that are listed here, and any other is refused. A
general library of units would take px, gr and Grad for a printer's pixel, a grain and a gigaradian.
"""

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from sweep.errors import shown

MM = 1000  # millimetres in a metre
AIR_DENSITY = 1.2  # kg/m³

DECIMAL = r"[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?"
WITH_UNIT = re.compile(
    r"([-+]?[.,]?\d[\d.,]*(?:[eE][-+]?\d+)?)\s*"  # the amount
    # The unit starts with a letter that is no exponent, with a sign, or as /s and 1/s do.
    r'((?:(?![eE][-+]?\d)[^\W\d_]|[°˚%"]|(?:(?<=\s)1)?/(?! ?\d)).*)'
)
_BEFORE_A_UNIT = re.compile(r"\s+in\s+|\s*[/,]\s*|[_\s]+|(?=°)")  # t in s, t/s, t_s, θ°
_BRACKETED = re.compile(r"(.*?)\s*[(\[\uff08]([^()\[\]]*)[)\]\uff09]")  # or full-width


class _Unit(NamedTuple):
    size: float  # in SI units
    powers: tuple[int, ...]  # of length, mass, time and angle


_TURN = 2 * math.pi
_AU = 149_597_870_700
_PARSEC = _AU / math.tan(math.pi / 648_000)  # as stored systems have it; the IAU's is 8e-12 more
_YEAR = 365.25 * 86_400
# For the powers of each quantity, the spellings of its units and their sizes. A message shows the
# first spelling. A word may take a plural s.
_LISTED: dict[tuple[int, ...], dict[str, float]] = {
    (0, 0, 0, 0): {"% percent": 0.01},
    (1, 0, 0, 0): {
        "m metre meter": 1,
        "mm millimetre millimeter": 1e-3,
        "cm centimetre centimeter": 1e-2,
        "dm": 0.1,
        "km kilometre kilometer": 1e3,
        "um µm μm micron micrometre micrometer": 1e-6,
        "nm": 1e-9,
        'in inch inches "': 0.0254,
        "ft foot feet": 0.3048,
        "yd yard": 0.9144,
        "mi mile": 1609.344,
        "au astronomical_unit": _AU,
        "ly lightyear light_year": 299_792_458 * _YEAR,
        "pc parsec": _PARSEC,
        "kpc kiloparsec": 1e3 * _PARSEC,
        "Mpc megaparsec": 1e6 * _PARSEC,
    },
    (0, 1, 0, 0): {
        "kg kilogram": 1,
        "g gr gm gram gramme": 1e-3,
        "mg milligram": 1e-6,
        "ug µg μg microgram": 1e-9,
        "t tonne": 1e3,
        "oz ounce": 0.028349523125,
        "lb lbs pound": 0.45359237,
        "Msun M_sun Msol": 1.98841e30,
        "Mearth M_earth": 5.9722e24,
    },
    (0, 0, 1, 0): {
        "s sec sek second": 1,
        "ms msec millis millisec millisecond": 1e-3,
        "us µs μs usec micros microsecond": 1e-6,
        "ns nanosecond": 1e-9,
        "min minute": 60,
        "h hr hrs hour": 3600,
        "day d": 86_400,
        "week": 604_800,
        "yr year": _YEAR,
        "kyr": 1e3 * _YEAR,
        "Myr": 1e6 * _YEAR,
        "Gyr": 1e9 * _YEAR,
    },
    (0, 0, 0, 1): {
        "deg ° º ˚ degree": _TURN / 360,
        "rad radian": 1,
        "mrad": 1e-3,
        "arcmin": _TURN / 21_600,
        "arcsec": _TURN / 1_296_000,
        "turn rev revolution cycle": _TURN,
    },
    (0, 0, -1, 1): {"rpm upm": _TURN / 60, "rps": _TURN, "dps": _TURN / 360},
    (0, 0, -1, 0): {"Hz hertz": 1, "kHz": 1e3, "fps": 1},
    (1, 0, -1, 0): {"kph kmh": 1 / 3.6, "mph": 0.44704},
    (3, 0, 0, 0): {"cc ccm": 1e-6, "mL": 1e-6, "L litre liter": 1e-3},
    (1, 1, -2, 0): {"N newton": 1, "mN": 1e-3, "uN µN μN": 1e-6, "kN": 1e3, "MN": 1e6},
    (2, 1, -2, 0): {"J joule": 1, "mJ": 1e-3, "uJ µJ μJ": 1e-6, "kJ": 1e3},
    (-1, 1, -2, 0): {"Pa pascal": 1, "kPa": 1e3, "MPa": 1e6, "GPa": 1e9, "psi": 6894.757293168361},
}
_SYMBOLS = {
    spelling + plural: _Unit(size, powers)
    for powers, units in _LISTED.items()
    for spellings, size in units.items()
    for spelling in spellings.split()
    for plural in (("", "s") if len(spelling) > 2 and spelling.islower() else ("",))
}
# In another case these are other units, as Mg, mPa and Nm are.
_ONE_CASE = ("nm", "mg", "mN", "MN", "mJ", "MPa", "Mpc", "Myr")
_ANY_CASE = {name.lower(): it for name, it in _SYMBOLS.items() if name not in _ONE_CASE}
# What people write that has no one size, and why.
_UNCLEAR = {
    r"(?i)\b(grads?|gon)\b": "may mean degrees or gons, of which a turn has 400",
    r"(?i)\b(px|pix|pixels?)\b": "has no size until the picture is calibrated",
    r"(?i)^frames?$": "has no length without a frame rate, as in 1/240 s",
    r"\bM[msg]\b": "may mean milli or mega",
}
# The products that a message offers, beside the symbols.
_COMMON = (
    *("rad/s", "deg/s", "rev/s", "1/min", "mm/s", "cm/s", "km/s", "km/h", "cm/s^2", "ft/s^2"),
    *("g/cm^3", "g/cc", "g cm^2", "g mm^2", "cm^3", "mm^3", "N/mm", "N mm^2"),
)
_RESPELLINGS = {
    r"(?i)^r\.p\.m\.?$": "rpm",
    r"(?i)\s+per\s+|\s*/\s*": "/",
    r"(?i)^(r|u|tr|rot|rotations|umdr\.?|giri)/": "rev/",
    r"(?i)^(frames|samples)?/": "1/",
    r"(?<=[^\W\d])\.$": "",  # sec.
    r"\*\*": "^",
    r"\s*(?:[*·⋅]|[.-](?=[^\W\d]))\s*|\s+": " ",
}
_SUPERSCRIPTS = str.maketrans("⁻−¹²³", "--123")
_RUN_TOGETHER = re.compile(r"\b(k?g|N)(?=[kcm]?m(?![a-z]))|\b([kcm]?m|rad)(?=s\^?-)")  # kgm2, ms-1
# The number in 1/240 s, 10 ms, 1/s and 1.
_MULTIPLE = re.compile(r"1/([1-9]\d{0,5}(?:\.\d+)?)(?= )|(10*|0\.0*1)(?= )|1(?=/|$)")
_FACTOR = re.compile(r'([ /])([^\W\d]+|[°˚%"])\^?(-?[1-4])?')
_MAX_LENGTH = 32  # characters of a unit


def number(value: object, unit: str | None = None) -> float:
    """A finite number, quoted or not. Raises ValueError with the cause and the cure.

    If `unit` is given, the number may carry any listed unit of the same quantity.
    """
    if isinstance(value, str):
        value = _parse(_tidy(value), unit)
    if isinstance(value, bool) or not hasattr(value, "__float__"):
        raise ValueError(f"expected a number, not {shown(value)}")
    try:
        result = float(value)
    except OverflowError:
        result = math.inf
    if not math.isfinite(result):
        raise ValueError(f"expected a finite number, not {result}")
    return result + 0.0  # -0.0 becomes 0.0


def has_unit(value: object) -> bool:
    return isinstance(value, str) and bool(WITH_UNIT.fullmatch(_tidy(value)))


def require_one_unit(values: Sequence[object], unit: str) -> None:
    """Raise ValueError for a list such as 1,2,3mm, whose bare numbers would be in metres."""
    if not any(isinstance(each, str) for each in _flatten(values)):
        return
    texts = [_tidy(str(each)) for each in _flatten(values)]
    bare = next((it for it in texts if re.fullmatch(DECIMAL, it) and float(it)), None)
    written = {parts[2]: text for text in texts if (parts := WITH_UNIT.fullmatch(text))}
    for given, text in written.items():
        if bare and not math.isclose(factor(given, unit), 1):
            meaning = f"in {unit}" if unit else "a plain number"
            raise ValueError(
                f"{shown(text)} has a unit but {shown(bare)} has none, so it would be {meaning}. "
                "Give each its unit, and write decimals with a point"
            )


def split_header(header: str) -> tuple[str, str]:
    """The name and the unit of a header such as `x (mm)` or `x [mm]`. The unit may be empty."""
    parts = _BRACKETED.fullmatch(header)
    return (parts[1], parts[2].strip()) if parts else (header, "")


def header_splits(header: str) -> Iterator[tuple[str, str]]:
    """Each way to split a header into a name and a unit, starting with `split_header`'s."""
    yield (parts := split_header(header))
    for gap in () if parts[1] else _BEFORE_A_UNIT.finditer(header):
        yield header[: gap.start()], header[gap.end() :]


def converts(written: str, unit: str) -> bool:
    try:
        return bool(factor(written, unit))
    except ValueError:
        return False


def converted(amounts: Iterable[float], written: str, unit: str) -> list[float]:
    """Amounts in the `written` unit, in `unit`. They are rounded, so 15 mm is 0.015 exactly."""
    times = factor(written, unit)
    return [each if times == 1 else float(f"{each * times:.14g}") for each in amounts]


def is_unit(written: str) -> bool:
    return bool(_readings(written)) or is_unclear(written)


def is_unclear(written: str) -> bool:
    """Whether this is meant as a unit but has no one size, as px has none."""
    return any(re.search(pattern, written) for pattern in _UNCLEAR)


def factor(written: str, unit: str) -> float:
    """The factor that converts from the `written` unit to `unit`. Raises ValueError."""
    if (found := _factor(written, unit)) is not None:
        return found
    if _factor(written, "1/s") and _factor("rad/s", unit) and "fps" not in written.lower():
        raise ValueError(f"{shown(written)} may count turns or radians; write Hz or rad/s")
    causes = (cause for pattern, cause in _UNCLEAR.items() if re.search(pattern, written))
    cause = next(causes, f"is not a unit that converts to {unit or 'a plain number'}")
    symbols = [spellings.split()[0] for units in _LISTED.values() for spellings in units]
    suited = [it for it in dict.fromkeys([unit, *symbols, *_COMMON]) if it and _factor(it, unit)]
    choice = " or ".join(", ".join(suited).rsplit(", ", 1))
    raise ValueError(f"{shown(written)} {cause}; use {choice}{'' if unit else ' or no unit'}")


def _tidy(text: str) -> str:
    return text.strip().replace("−", "-")


def _flatten(values: Sequence[object]) -> Iterator[object]:
    for each in values:
        yield from _flatten(each) if isinstance(each, list | tuple) else [each]


def _parse(text: str, unit: str | None) -> float:
    if re.fullmatch(rf"{DECIMAL}|[-+]?(?i:nan|inf)", text):
        return float(text)
    if re.search(r",\s*\d", text):
        raise ValueError(
            f"{shown(text)} is not one number. If it has a decimal comma, write a point, and no "
            "thousands separator. In a config, a list needs brackets, like [2, 5, 10]"
        )
    if not (parts := WITH_UNIT.fullmatch(text)) or not re.fullmatch(DECIMAL, parts[1]):
        raise ValueError(f"expected a number, not {shown(text)}")
    if unit is None:
        raise ValueError(f"{shown(text)} takes no unit; write the number alone")
    return converted([float(parts[1])], parts[2], unit)[0]


def _factor(written: str, unit: str) -> float | None:
    if written == unit:
        return 1.0
    # Hertz and 1/min count turns where a spin is wanted. 1/s may be radians as well.
    counts_turns = re.search("(?i)hz|hertz|min", written)
    for wanted in _readings(unit or "1")[:1]:
        for size, powers in _readings(written):
            if powers == wanted.powers:
                return size / wanted.size
            if counts_turns and (powers, wanted.powers) == ((0, 0, -1, 0), (0, 0, -1, 1)):
                return size * _TURN / wanted.size
    return None


@lru_cache(maxsize=1024)
def _readings(written: str) -> list[_Unit]:
    """What a unit may stand for. Only the quantity tells whether ms-1 is 1/ms or m/s."""
    if len(text := written.strip().translate(_SUPERSCRIPTS)) > _MAX_LENGTH:
        return []
    for pattern, plain in _RESPELLINGS.items():
        text = re.sub(pattern, plain, text)
    text = re.sub(r"/\(([^()/]+)\)$", lambda it: "/" + it[1].replace(" ", "/"), text)  # /(kg s^2)
    if is_unclear(text):
        return []
    return [it for each in (text, _RUN_TOGETHER.sub(r"\1\2 ", text)) if (it := _product(each))]


def _product(text: str) -> _Unit | None:
    """The value of a text such as `kg m^2/s` or `1/240 s`, or None if it is no unit."""
    size, factors = 1.0, f" {text}"
    if start := _MULTIPLE.match(text):
        size, factors = float(start[2] or 1) / float(start[1] or 1), text[start.end() :]
    if _FACTOR.sub("", factors):
        return None
    powers: tuple[int, ...] = (0, 0, 0, 0)
    for sign, symbol, exponent in _FACTOR.findall(factors):
        if not (unit := _SYMBOLS.get(symbol) or _ANY_CASE.get(symbol.lower())):
            return None
        power = int(exponent or 1) * (-1 if sign == "/" else 1)
        size *= unit.size**power
        powers = tuple(a + power * b for a, b in zip(powers, unit.powers, strict=True))
    return _Unit(size, powers) if 0 < size < math.inf else None
