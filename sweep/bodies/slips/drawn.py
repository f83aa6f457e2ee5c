"""Text that is a valid drawing, as nearly any text is, but probably not of what was meant."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np

from sweep.bodies.drawing import clean_rows
from sweep.fields import shown

MOST_KINDS = 4  # of marks. The format has a use for only two
DEEP_INDENT = 3  # columns; a narrower hole about the axis is common in hollow stems

_BODY_KEY = re.compile(r"""\b(shapes|mesh|drawing|body)["']?\s*:""")
_FENCE_OR_NUMBERS = re.compile(r"^\s*(```|~~~)\w*$|\d[,;]\s*-?\d")
_FAINT = ".,:`|"  # light marks that also look it
_RIGHT_HALF = "for a top, draw only the right half, with its axis in the first column"


def slips_of_drawing(name: str, lines: Sequence[str], has_mass: bool) -> list[str]:
    """Of the lines as they were typed."""
    typed = [row for line in lines if (row := line.partition("/")[0].rstrip())]
    if slip := _of_text(typed) or _of_strokes(lines):
        return [f"{name} {slip}"]
    rows = [row for row in clean_rows(lines) if row]
    slips = _of_background(rows) or _of_outline(rows), _of_weights(typed, has_mass)
    return [f"{name} {slip}" for slip in slips if slip]


def _of_text(typed: Sequence[str]) -> str | None:
    if any(map(_BODY_KEY.search, typed)):
        return "looks like YAML or JSON, but is read as a drawing; end its file's name in .yaml"
    cure = "a body that is no drawing is a .yaml, .stl, .obj or .3mf file"
    if row := next(filter(_is_text, typed), None):
        return (
            f"is read as a drawing, in which the text {shown(row.strip())} becomes part of the "
            f"body; start a comment with //, and note that {cure}"
        )
    if (kinds := len(set("".join(typed)) - {" "})) > MOST_KINDS:
        return f"is read as a drawing with {kinds} kinds of mark, where # and . would do; {cure}"
    return None


def _is_text(row: str) -> bool:
    """Letters that serve as marks repeat, as in XXXooo, and those of a word hardly do."""
    words = re.findall(r"[A-Za-z0-9]{2,}", row)
    has_word = any(len(set(word)) >= min(3, len(word)) for word in words)
    return has_word or bool(_FENCE_OR_NUMBERS.search(row))


def _of_strokes(lines: Sequence[str]) -> str | None:
    # A backslash among the marks, or a lone slash that has no words after it.
    if not any(re.match(r"[^/]*(\\|/(?!/)[\W_]*$)", line) for line in lines):
        return None
    return (
        "looks like line art, but / starts a comment and every other stroke is a ring; "
        "fill the right half of its section with #"
    )


def _of_background(rows: Sequence[str]) -> str | None:
    is_filled = len(set(map(len, rows))) == 1 and " " not in "".join(rows)
    heavy_widths = {len(row.rstrip(".")) for row in rows} - {0}
    if not (is_filled and rows[-1].endswith(".") and len(heavy_widths) > 1):
        return None
    return (
        "looks drawn on a background of light marks, which the floor touches, so it is a "
        f"cylinder; leave empty places blank and, {_RIGHT_HALF}"
    )


def _of_outline(rows: Sequence[str]) -> str | None:
    starts, ends = np.array([(len(row) - len(row.lstrip()), len(row)) for row in rows]).T
    indent, taper = starts.min(), min(np.ptp(starts), np.ptp(ends))
    if taper and np.ptp(starts + ends) <= max(1, taper // 2):
        return (
            "looks like a whole outline, which turning about its left edge makes a "
            f"doughnut; {_RIGHT_HALF}"
        )
    if ends[0] == ends[-1] == ends.max() and starts[-1] > indent:
        return f"looks like a left half, which stands on a wide rim once turned; {_RIGHT_HALF}"
    has_a_margin = indent >= DEEP_INDENT or np.median(starts) == indent > 0
    if has_a_margin and starts[-1] == indent and len(set(rows)) > 1:  # like rows are a plain ring
        return f"is indented by {indent}, which leaves a hole along its axis; {_RIGHT_HALF}"
    return None


def _of_weights(typed: Sequence[str], has_mass: bool) -> str | None:
    marks = Counter("".join(typed).replace(" ", ""))
    heavy = sum(count for mark, count in marks.items() if ord(mark) % 2)
    bold = sum(count for mark, count in marks.items() if not ord(mark) % 2 and mark not in _FAINT)
    rule = (
        "characters with an even code, such as * and . and @, are light, "
        "and those such as # are heavy"
    )
    if not heavy:
        return None if has_mass else f"has only light marks, so it weighs next to nothing; {rule}"
    if bold > heavy:
        return f"has nearly all its mass in {heavy} of its {marks.total()} marks; {rule}"
    return None
