"""Units as people write them. pint is slow to import, so it waits for one that needs converting."""

import math
import re
from functools import cache
from typing import Any

MM = 1000  # in a metre
AIR_DENSITY = 1.2  # kg/m³
LIKELY_DENSITY = (25, 25_000)  # kg/m³; less is likelier in g/cm³, and no metal has more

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
# Words that are the same in any case, but for those of _MEGA, which SI writes just so.
_WORDS = {
    each.lower(): each
    for each in (
        *("m", "mm", "cm", "km", "in", "ft", "au", "g", "kg", "s", "ms", "min"),
        *("Pa", "kPa", "GPa", "Msun", "Mearth"),
    )
}
_MEGA = ("Mm", "Ms")
_MASSES = ("Msun = 1.98841e30 kg = M_sun = Msol", "Mearth = 5.9722e24 kg = M_earth")
_RUN_TOGETHER = re.compile(r"\b(k?g|N)(?=[kcm]?m(?![a-z]))|\b([kcm]?m)(?=s\^?[-⁻])")  # kgm2, ms-1
_COMMONEST = {("mm", "m"): 1e-3, ("g", "kg"): 1e-3, ("%", ""): 0.01}
_POWER = r"(?:\^|\*\*)?-?\d|⁻?[¹²³]"
_FACTOR = rf"(?:[^\W\d¹²³]+|[°%]|\d+(?:\.\d+)?)(?:{_POWER})?"
_UNIT = re.compile(rf"{_FACTOR}(?:(?: ?[/*·] ?| ){_FACTOR})*")
_LONGEST = 24


def factor(written: str, unit: str) -> float:
    """What turns an amount in the `written` unit into one in `unit`, or ValueError."""
    text = _respelt(written.strip())
    for reading in dict.fromkeys([text, _RUN_TOGETHER.sub(r"\1\2 ", text)]):
        if (found := _factor(reading, unit)) is not None:
            return found
    if _factor(text, "1/s") and _factor("Hz", unit) and _factor("rad/s", unit):
        raise ValueError(f"{written!r:.30} may count turns or radians; write Hz or rad/s")
    raise ValueError(f"{written!r:.30} is not a unit that converts to {unit or 'a plain number'}")


def _respelt(text: str) -> str:
    if text.lower() in _SPELLINGS:
        return _SPELLINGS[text.lower()]
    text = re.sub(r"[.⋅](?=[^\W\d])", " ", "1" * text.startswith("/") + text)
    return re.sub(
        r"[^\W\d¹²³]+",
        lambda it: it[0] if it[0] in _MEGA else _WORDS.get(it[0].lower(), it[0]),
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
    if len(text) > _LONGEST or not _UNIT.fullmatch(text):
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
