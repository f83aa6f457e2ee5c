"""Units as people write them. pint is slow to import, so it waits for one that needs converting."""

import math
import re
from functools import cache
from typing import Any

MM = 1000  # in a metre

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
_COMMONEST = {("mm", "m"): 1e-3, ("g", "kg"): 1e-3, ("%", ""): 0.01}
_POWER = r"(?:\^|\*\*)?-?\d|⁻?[¹²³]"
_FACTOR = rf"(?:[^\W\d¹²³]+|[°%]|\d+(?:\.\d+)?)(?:{_POWER})?"
_UNIT = re.compile(rf"{_FACTOR}(?:(?: ?[/*·] ?| ){_FACTOR})*")
_LONGEST = 24


def factor(written: str, unit: str) -> float:
    """What turns an amount in the `written` unit into one in `unit`, or ValueError."""
    text = _SPELLINGS.get(written.strip().lower(), written.strip())
    if text == unit:
        return 1.0
    fault = f"{written!r:.30} is not a unit that converts to {unit or 'a plain number'}"
    if (text, unit) in _COMMONEST:
        return _COMMONEST[text, unit]
    given, wanted = _in_root_units(text), _in_root_units(unit or "1")
    if given is None or not given.magnitude > 0:
        raise ValueError(fault)
    turn = _registry().Quantity(2 * math.pi, "radian")
    # pint takes a radian for a plain number, so that 1 Hz would be 1 rad/s.
    if (given * turn).units == wanted.units and re.search("Hz|min", text):
        given = given * turn
    if given.units != wanted.units:
        raise ValueError(fault)
    return float(given.magnitude / wanted.magnitude)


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

    return pint.UnitRegistry()
