"""Hints for a comma that was meant as a decimal point, or to separate thousands.

Each function gives its hint, or empty text if what was typed shows no sign of that slip.
"""

import re
from collections.abc import Sequence

_SPLIT_NUMBER = r"[-+]?\d*,\d+([eE][-+]?\d+)?"
_ONE_NUMBER = "looks like one number with a comma in it; write a point, and no thousands separator"


def in_number(text: str) -> str:
    meant = text.replace(",", ".")
    hint = f"{text!r:.40} has a decimal comma; write {meant:.40}, with no thousands separator"
    if re.fullmatch(r"[-+]?[1-9]\d{0,2},\d{3}", text):
        hint = (
            f"{text!r} has a thousands or decimal comma; write {text.replace(',', '')} or {meant}"
        )
    return hint if re.fullmatch(_SPLIT_NUMBER, text) else ""


def in_bare_list(value: object) -> str:
    hint = "a list needs brackets, like [2, 5, 10], and a number no separator but a decimal point"
    return hint if isinstance(value, str) and re.search(r", |,.*,", value) else ""


def in_stray_key(key: object, value: object) -> str:
    """Inside braces, YAML reads `radius: 0,5` as `radius: 0` and an empty key `5`."""
    hint = "a number has a decimal comma; write it with a point, as in 0.5"
    return hint if value is None and re.fullmatch(r"[-+.\d]+([eE][-+]?\d+)?", str(key)) else ""


def between_values(left: str, right: str, spaced: bool) -> str:
    """[0,1] is two numbers, but not [0,05], nor [0,1, 0,2], whose other commas are `spaced`."""
    text = f"{left},{right}"
    if left and re.fullmatch(_SPLIT_NUMBER, text) and (spaced or re.match(r"0\d", right)):
        return f"{text!r:.40} {_ONE_NUMBER}, or put a space after every comma between two values"
    return ""


def in_argument(text: str) -> str:
    padded = re.search(r"(?<![^,:])[-+]?\d+,0\d+(?![^,:eE])", text)
    padded = padded or re.fullmatch(r"0,\d+ ?(?![eE][-+]?\d)[^\W\d][^,:]*", text)  # 0,5mm
    return f"{padded[0]!r:.40} {_ONE_NUMBER}, since commas separate values" if padded else ""


def in_refused_argument(argument: str) -> str:
    """`restitution=0,5` is refused for its 5."""
    hint = "Commas separate the values of a list, so write a fraction with a decimal point."
    return hint if re.search(r"=0,\d+$", argument) else ""


def in_axis(values: Sequence[float | str], default: float | str) -> str:
    """`friction=0,3` is a sound list of two values, but more likely a slip for 0.3."""
    if not isinstance(default, str) and default >= 100:
        return _about_thousands(sorted(abs(float(each)) for each in values))
    if isinstance(default, str) or not 0 < default < 1 or len(values) != 2:
        return ""
    first, last = map(float, values)
    hint = f"takes two values, 0 and {last:g}. If you meant 0.{last:g}, write it with a point."
    return hint if first == 0 and last > 1 and last.is_integer() else ""


def _about_thousands(values: Sequence[float]) -> str:
    """And `rpm=2,200` for 2200."""
    few, hundreds = [it for it in values if 0 < it < 20], [it for it in values if 100 <= it < 1000]
    if not (few and hundreds) or len(few) + len(hundreds) < len(values) or few[0] % 1:
        return ""
    return (
        f"takes the values {few[0]:g} and {hundreds[-1]:g}, since commas separate values. If you "
        f"meant {few[0]:g}{hundreds[-1]:g}, write it with no comma."
    )
