"""Bodies that can be built, but are probably or surely not what was meant.

These are misplaced shapes, and text that is not a drawing of a top, since nearly any text parses
as a drawing. A sure mistake is refused, and the rest get a warning. Wrong units are in units.py.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial

import numpy as np

from sweep.bodies.body import Body
from sweep.bodies.csg import slabs
from sweep.bodies.csg.assembly import SLIVER, Assembly, cells_of
from sweep.bodies.csg.shapes import Placed
from sweep.bodies.drawing import clean_rows
from sweep.bodies.schema import BodyFile
from sweep.errors import FieldError, shown

MAX_KINDS = 4  # of marks in a drawing. The format has a use for only two
DEEP_INDENT = 3  # columns; a narrower hole about the axis is common in hollow stems

_BODY_KEY = re.compile(r"""\b(shapes|mesh|drawing|body)["']?\s*:""")
_FENCE_OR_NUMBERS = re.compile(r"^\s*(```|~~~)\w*$|\d[,;]\s*-?\d")
_FAINT = ".,:`|"  # light marks that also look light
_OTHERS = "a body that is no drawing is a .yaml, .stl, .obj, .ply or .3mf file"
_RIGHT_HALF = "for a top, draw only the right half, with its axis in the first column"


def shape_warnings(file: BodyFile, body: Body) -> list[str]:
    found = [f"{body.name} {each}" for each in (file.mesh.warnings if file.mesh else ())]
    if body.parts > 1 and not (file.mesh and file.mesh.measured):  # as a saved drawing may be
        found.append(
            f"{body.name} is in {body.parts} parts that don't touch; they are simulated as one "
            "rigid body, so check their positions if that is not meant"
        )
    return found


def cut_warnings(name: str, variants: Iterator[BodyFile]) -> list[str]:
    """Warnings on cuts that remove nothing in any variant. A sweep may well start with no cut."""
    first = next(variants)
    if first.shapes and not first.mesh and first.shapes[0].shape.density == 0:
        cure = "a cut takes only from the shapes before it, so move it down"
        raise FieldError(f"the first shape of {name} removes nothing; {cure}", ("shapes", 0))
    useless = list(_useless_cuts(first))
    while useless and (file := next(variants, None)):
        also_useless = set(_useless_cuts(file))
        useless = [each for each in useless if each in also_useless]
    cause = "a cut takes only from the shapes before it"
    return [f"the cut {label} removes nothing from {name}; {cause}" for label in useless]


def drawing_warnings(name: str, lines: Sequence[str], file: BodyFile) -> list[str]:
    """Warnings on a drawing, or a FieldError if it is none. `lines` are as they were typed."""
    if mistake := not_a_drawing(lines):
        raise FieldError(f"{name} {mistake}", ("drawing",))
    light = _has_light_marks(_uncommented(lines), bool(file.mass))
    return [f"{name} {it}" for it in (drawing_mistake(lines), light) if it]


def not_a_drawing(lines: Sequence[str]) -> str | None:
    """Why some text surely isn't a drawing, if it isn't."""
    return _looks_like_text(_uncommented(lines)) or _looks_like_line_art(lines)


def drawing_mistake(lines: Sequence[str]) -> str | None:
    """Why a drawing is hardly the right half of a section, if it isn't."""
    if (kinds := len(set("".join(_uncommented(lines))) - {" "})) > MAX_KINDS:
        return f"is read as a drawing with {kinds} kinds of mark, where # and . would do; {_OTHERS}"
    rows = [row for row in clean_rows(lines) if row]
    return _has_a_background(rows) or _misses_the_axis(rows)


def _uncommented(lines: Sequence[str]) -> list[str]:
    return [row for line in lines if (row := line.partition("/")[0].rstrip())]


def _useless_cuts(file: BodyFile) -> Iterator[str]:
    """A label for each cut that leaves the volume as it was."""
    assembly = Assembly.of(file)
    if all(is_matter := assembly.is_matter):
        return
    shapes = assembly.placed()
    volume: Callable[[int], float] = partial(_round_volume, shapes, is_matter)
    if not all(each.is_round for each in shapes):
        from sweep.bodies.csg.booleans import prefix_volumes

        volume = prefix_volumes(shapes, is_matter)
    for number, entry in enumerate(assembly.entries, 1):
        count = number + len(shapes) - len(assembly.entries)
        if not is_matter[count - 1] and volume(count) >= (1 - SLIVER) * volume(count - 1):
            yield entry.shape.name or f"by shape {number}, a {entry.kind},"


def _round_volume(shapes: Sequence[Placed], is_matter: Sequence[bool], count: int) -> float:
    """The volume that the first `count` shapes make."""
    if any(is_matter[:count]):
        with suppress(slabs.NoMatter):
            return slabs.mass_properties(cells_of(shapes[:count], is_matter[:count])).mass
    return 0


def _looks_like_text(typed: Sequence[str]) -> str | None:
    if any(map(_BODY_KEY.search, typed)):
        return "looks like YAML or JSON, but is read as a drawing; end its file's name in .yaml"
    if row := next(filter(_is_text, typed), None):
        return (
            f"is read as a drawing, in which the text {shown(row.strip())} becomes part of the "
            f"body; start a comment with //, and note that {_OTHERS}"
        )
    return None


def _is_text(row: str) -> bool:
    """Whether a row has words or numbers. Letters that serve as marks repeat, as in XXXooo."""
    words = re.findall(r"[A-Za-z0-9]{2,}", row)
    has_word = any(len(set(word)) >= min(3, len(word)) for word in words)
    return has_word or bool(_FENCE_OR_NUMBERS.search(row))


def _looks_like_line_art(lines: Sequence[str]) -> str | None:
    # A backslash among the marks, or a lone slash that has no words after it.
    if not any(re.match(r"[^/]*(\\|/(?!/)[\W_]*$)", line) for line in lines):
        return None
    return (
        "looks like line art, but / starts a comment and every other stroke is a ring; "
        "fill the right half of its section with #"
    )


def _has_a_background(rows: Sequence[str]) -> str | None:
    is_filled = len(set(map(len, rows))) == 1 and " " not in "".join(rows)
    heavy_widths = {len(row.rstrip(".")) for row in rows} - {0}
    if not (is_filled and rows[-1].endswith(".") and len(heavy_widths) > 1):
        return None
    return (
        "looks drawn on a background of light marks, which the floor touches, so it is a "
        f"cylinder; leave empty places blank and, {_RIGHT_HALF}"
    )


def _misses_the_axis(rows: Sequence[str]) -> str | None:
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
    if has_a_margin and starts[-1] == indent and len(set(rows)) > 1:  # equal rows are a plain ring
        return f"is indented by {indent}, which leaves a hole along its axis; {_RIGHT_HALF}"
    return None


def _has_light_marks(typed: Sequence[str], has_mass: bool) -> str | None:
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
