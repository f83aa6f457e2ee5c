"""Numbers and units as people write them.

pint is slow to import, so it is loaded only when a unit needs converting.
"""

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from typing import Any

from sweep.errors import shown

MM = 1000  # millimetres in a metre
AIR_DENSITY = 1.2  # kg/m³

DECIMAL = r"[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?"
WITH_UNIT = re.compile(
    r"([-+]?[.,]?\d[\d.,]*(?:[eE][-+]?\d+)?)\s*"  # the amount
    # The unit starts with a letter that is no exponent, with a sign, or as /s and 1/s do.
    r'((?:(?![eE][-+]?\d)[^\W\d_]|[°%"]|(?:(?<=\s)1)?/(?! ?\d)).*)'
)
_BEFORE_A_UNIT = re.compile(r"\s+in\s+|\s*[/,]\s*|[_\s]+|(?=°)")  # t in s, t/s, t_s, θ°
_BRACKETED = re.compile(r"(.*?)\s*[(\[]([^()\[\]]*)[)\]]")

# Spellings that pint lacks, or takes for something else.
_SPELLINGS = {
    **dict.fromkeys(["°", "º", "deg", "degree", "degrees"], "deg"),
    **dict.fromkeys(["s", "sec", "secs", "second", "seconds"], "s"),
    **dict.fromkeys(["rad", "radian", "radians"], "rad"),
    **dict.fromkeys(["rpm", "r/min", "rev/min", "u/min", "tr/min"], "rpm"),
    **dict.fromkeys(["r/s", "rev/s", "u/s"], "rps"),
    **dict.fromkeys(["hz", "fps"], "Hz"),
    **dict.fromkeys(["gr", "gm", "grams"], "g"),  # not grains
    "g/cc": "g/cm^3",
    '"': "in",
}
# Symbols that may be in upper or lower case. The exceptions are _MEGA: Mm is not mm.
_ANY_CASE = {
    each.lower(): each
    for each in (
        *("m", "mm", "cm", "km", "in", "ft", "au", "g", "kg", "s", "ms", "min"),
        *("Pa", "kPa", "GPa", "Msun", "Mearth"),
    )
}
_MEGA = ("Mm", "Ms")
_MASSES = ("Msun = 1.98841e30 kg = M_sun = Msol", "Mearth = 5.9722e24 kg = M_earth")
_RUN_TOGETHER = re.compile(r"\b(k?g|N)(?=[kcm]?m(?![a-z]))|\b([kcm]?m)(?=s\^?[-⁻])")  # kgm2, ms-1
_COMMONEST = {("mm", "m"): 1e-3, ("g", "kg"): 1e-3, ("%", ""): 0.01}  # these need no pint
_POWER = r"(?:\^|\*\*)?-?\d|⁻?[¹²³]"
_FACTOR = rf"(?:[^\W\d¹²³]+|[°%]|\d+(?:\.\d+)?)(?:{_POWER})?"
_UNIT = re.compile(rf"{_FACTOR}(?:(?: ?[/*·] ?| ){_FACTOR})*")
_MAX_LENGTH = 24  # characters of a unit that pint is asked to parse


def number(value: object, unit: str | None = None) -> float:
    """A finite number, quoted or not. Raises ValueError with the cause and the cure.

    If `unit` is given, the number may carry any unit that converts to that one.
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
    return _in_root_units(_respell(written)) is not None


def factor(written: str, unit: str) -> float:
    """The factor that converts from the `written` unit to `unit`. Raises ValueError."""
    text = _respell(written.strip())
    for reading in dict.fromkeys([text, _RUN_TOGETHER.sub(r"\1\2 ", text)]):
        if (found := _factor(reading, unit)) is not None:
            return found
    if _factor(text, "1/s") and _factor("Hz", unit) and _factor("rad/s", unit):
        raise ValueError(f"{written!r:.30} may count turns or radians; write Hz or rad/s")
    raise ValueError(f"{written!r:.30} is not a unit that converts to {unit or 'a plain number'}")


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


def _respell(text: str) -> str:
    """A unit in the spelling that pint knows."""
    if text.lower() in _SPELLINGS:
        return _SPELLINGS[text.lower()]
    text = re.sub(r"[.⋅](?=[^\W\d])", " ", re.sub("^/", "1/", text))
    return re.sub(
        r"[^\W\d¹²³]+",
        lambda it: it[0] if it[0] in _MEGA else _ANY_CASE.get(it[0].lower(), it[0]),
        text,
    )


def _factor(text: str, unit: str) -> float | None:
    if text == unit:
        return 1.0
    if (text, unit) in _COMMONEST:
        return _COMMONEST[text, unit]
    given, wanted = _in_root_units(text), _in_root_units(unit or "1")
    if given is None or not given.magnitude > 0:
        return None
    turn = _registry().Quantity(2 * math.pi, "radian")
    # pint takes a radian for a plain number, so that 1 Hz would be 1 rad/s.
    if (given * turn).units == wanted.units and re.search("Hz|min", text):
        given = given * turn
    return float(given.magnitude / wanted.magnitude) if given.units == wanted.units else None


def _in_root_units(text: str) -> Any:
    """A unit as a pint quantity in base units, or None if the text is not a unit."""
    if len(text) > _MAX_LENGTH or not _UNIT.fullmatch(text):
        return None
    import pint

    try:
        powers = re.sub(r"(?<=[^\W\d])(-?\d)", r"^\1", text)  # as in m s-1
        return _registry().Quantity(powers).to_root_units()
    except (pint.PintError, ArithmeticError, ValueError, TypeError, AttributeError):
        return None


@cache
def _registry() -> Any:
    import pint

    registry: Any = pint.UnitRegistry()
    for definition in _MASSES:
        registry.define(definition)
    return registry
