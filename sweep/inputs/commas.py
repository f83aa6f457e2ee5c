"""Hints for a comma that was meant as a decimal point, or to separate thousands.

Each function gives its hint, or empty text if what was typed shows no sign of that slip.
"""

import math
import re
from collections.abc import Sequence

_SPLIT_NUMBER = r"[-+]?\d*,\d+([eE][-+]?\d+)?"
_UNIT = r" ?(?![eE][-+]?\d)(?:[^\W\d]|[°%])[^,:]*"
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
    is_number = re.fullmatch(rf"[-+.\d]+([eE][-+]?\d+)?({_UNIT})?", str(key))
    return hint if value is None and is_number else ""


def between_values(left: str, right: str, spaced: bool) -> str:
    """[0,1] is two numbers, but not [0,05], nor [0,1, 0,2], whose other commas are `spaced`."""
    text = f"{left},{right}"
    is_split = left and re.fullmatch(rf"{_SPLIT_NUMBER}({_UNIT})?", text)
    if is_split and (spaced or re.match(r"0\d", right)):
        return f"{text!r:.40} {_ONE_NUMBER}, or put a space after every comma between two values"
    return ""


def in_argument(text: str) -> str:
    padded = re.search(r"(?<![^,:])[-+]?\d+,0\d+(?![^,:eE])", text)
    padded = padded or re.fullmatch(rf"0,\d+(?! ?[°%]){_UNIT}", text)  # 0,5mm
    return f"{padded[0]!r:.40} {_ONE_NUMBER}, since commas separate values" if padded else ""


def in_refused_argument(argument: str) -> str:
    """`restitution=0,5` is refused for its 5."""
    hint = "Commas separate the values of a list, so write a fraction with a decimal point."
    return hint if re.search(r"=0,\d+$", argument) else ""


def before_unit(typed: Sequence[str]) -> str:
    """`7,5g` is refused for its bare 7."""
    hint = f"If that is a decimal comma, write {'.'.join(typed):.40}; if not, give each its unit"
    return hint if re.fullmatch(rf"[-+]?\d+,\d*[1-9]{_UNIT}", ",".join(typed)) else ""


def as_decimal_point(typed: Sequence[str], default: float, likely: float) -> str:
    """`friction=0,3` and `gravity=9,81` are sound lists, but more likely slips for one number.

    `likely` is the most that is usually meant.
    """
    if not (parts := re.fullmatch(rf"(\d+),(\d+)({_UNIT})?", ",".join(typed))):
        return ""
    first, last = float(parts[1]), float(parts[2])
    fraction = 0 < default < 1 and first == 0 and last > 1 and not parts[3]
    odd = first < likely < math.inf and last % 10 and (last > likely or last < first)
    hint = f"takes two values, {first:g} and {last:g}. If you meant {'.'.join(typed)}"
    return f"{hint}, write it with a point." if fraction or odd else ""


def as_thousands(typed: Sequence[str]) -> str:
    """And `rpm=1,200,2,400` for 1200 and 2400."""
    text = ",".join(typed)
    if not re.fullmatch(rf"(?:[-+]?\d{{1,3}}(?:{_UNIT})?(?:,|$))+", text):
        return ""
    meant = re.sub(r"(?<![^,])([-+]?(?:1\d|[1-9])),(\d{3})", r"\1\2", text)
    if meant == text or re.search(r"(?<![^,])[-+]?(?:1\d|[1-9])(?!\d)", meant):
        return ""
    return (
        f"takes the values {_listed(text)}, since commas separate values. If you meant "
        f"{_listed(meant)}, write no comma inside a number."
    )


def point_as_thousands(typed: Sequence[str]) -> str:
    """And `rpm=2.200` for 2200, which its three decimals tell from a meant 2.2."""
    for text in typed:
        if re.fullmatch(r"[-+]?[1-9]\d?\.\d{3}", text):
            return (
                f"has the value {float(text):g}, since a point marks decimals. If you meant "
                f"{text.replace('.', '')}, write it with no point."
            )
    return ""


def _listed(text: str) -> str:
    *others, last = text.split(",")
    return " and ".join(filter(None, [", ".join(others), last]))
