"""Bodies that can be simulated, but are probably not what was meant. Each slip is a clause."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from sweep.bodies.body import Body, Geometry
from sweep.bodies.csg import slabs
from sweep.bodies.csg.assembly import SLIVER, Assembly, meshed
from sweep.bodies.csg.shapes import Placed
from sweep.bodies.drawing import ROW_HEIGHT, clean_rows
from sweep.bodies.mesh import NOTABLE_DEVIATION
from sweep.bodies.schema import BodyFile
from sweep.errors import FieldError
from sweep.inputs.fields import shown
from sweep.inputs.units import AIR_DENSITY, LIKELY_DENSITY

# Text that is a valid drawing, as nearly any text is, but probably not of what was meant.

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


# Numbers that are probably in another unit.

LARGEST_LIKELY = 1.0  # metres across; a top that was measured in inches is just past it
SMALLEST_LIKELY_MESH = 0.008  # a top that was drawn in centimetres or inches is under it
LARGEST_RELATIVE = 100  # with a mass, densities up to this may be mere proportions
LARGEST_CHANGE = 5  # sizes of the body as it is written


def slips_of_magnitude(file: BodyFile, body: Body) -> list[str]:
    if file.mesh and (stock := Assembly.of(file).stock):
        size = _size(stock.geometry)
        if not SMALLEST_LIKELY_MESH <= size <= LARGEST_LIKELY:
            cure = f"its mesh was read in {file.unit}; a body file can set another unit"
            if (file.mesh.source or "").lower().endswith(".3mf"):
                cure = "a 3MF has its own unit, but a body file can set a scale"
            subject = "the mesh of " * bool(file.shapes) + body.name
            return [f"{subject} is {size:.3g} m across: {cure}"]
    size = _size(body.geometry)
    if size > LARGEST_LIKELY and file.row_height != ROW_HEIGHT:
        cure = "lengths are in metres, so if these are in another unit, say so, as in 15mm"
        return [f"{body.name} is {size:.3g} m across: {cure}"]
    if file.print and file.print.wall > size:
        cure = "lengths are in metres, so write a wall as 0.8mm"
        return [f"a wall of {file.print.wall:g} m makes {body.name} solid: {cure}"]
    return _of_mass(file, body) or _of_densities(file, body.name)


def slips_of_change(
    file: BodyFile, body: Body, lengths: Sequence[tuple[float, float]]
) -> list[str]:
    """Of lengths that go from one value to another, in a body as it is written."""
    size, scale = _size(body.geometry), file.scale or 1
    for written, length in lengths:
        if abs(length) > LARGEST_CHANGE * max(size / scale, abs(written)):
            return [
                f"a length of {abs(length):.3g} m dwarfs {body.name}, which is {size:.3g} m "
                "across: lengths are in metres, so if this is another unit, say so, as in 1.5cm"
            ]
    return []


def _size(geometry: Geometry) -> float:
    return float(np.ptp(geometry.bounds, axis=0).max())


def _of_mass(file: BodyFile, body: Body) -> list[str]:
    if file.row_height:  # rings have no volume, so it gets all the room that they span
        width, _, height = np.ptp(body.geometry.bounds, axis=0) + file.row_height
        volume = np.pi / 4 * width**2 * height
    elif file.mass:
        volume = sum(body.geometry.volumes())
    else:
        return []
    mean = body.mass / volume
    if mean < AIR_DENSITY and not file.row_height:
        cure = "lengths are in metres, so if these are in another unit, say so, as in 0.5in"
        return [f"{body.name} is {_size(body.geometry):.3g} m across, and lighter than air: {cure}"]
    if mean <= LIKELY_DENSITY[1]:
        return []
    cure = "mass is in kilograms, so if this is grams, say so, as in 6g"
    if not file.mass:
        cure = "a drawing's mass doesn't follow its row_height, so give a mass"
    return [f"{body.name} has a mean density of {mean:.3g} kg/m^3: {cure}"]


def _of_densities(file: BodyFile, name: str) -> list[str]:
    given = (file.density, *(entry.shape.density for entry in file.shapes or ()))
    written = [each for each in given if each]
    if file.mass and (len(set(written)) < 2 or max(written) <= LARGEST_RELATIVE):
        return []
    for each in written:
        if each < LIKELY_DENSITY[0]:
            cure = "wood has 700, so if this is g/cm^3, say so, as in 0.7g/cm^3"
        elif each > LIKELY_DENSITY[1]:
            cure = "no material is so dense; wood has 700kg/m^3, which is 0.7g/cm^3"
        else:
            continue
        return [f"{name} has a density of {each:.3g} kg/m^3: {cure}"]
    return []


# Shapes and meshes that probably aren't where they were meant to be.


def slips_of_shape(file: BodyFile, body: Body) -> list[str]:
    found = [f"{body.name} {each}" for each in (file.mesh.remarks if file.mesh else ())]
    if body.parts > 1:
        found.append(
            f"{body.name} is in {body.parts} parts that don't touch; they are simulated as one "
            "rigid body, so check their positions if that is not meant"
        )
    if (deviation := (file.mesh and file.mesh.deviation) or 0) > NOTABLE_DEVIATION:
        found.append(
            f"{body.name} strays from a solid of revolution by {deviation:.1%} of its radius; it "
            "is simulated as round, unless its body file says `round: false`"
        )
    return found


def idle_cuts(name: str, variants: Iterable[BodyFile]) -> list[str]:
    """Those that are idle in every variant, since a sweep may well start with no cut."""
    always: list[str] | None = None
    for file in variants:
        idle = list(_idle_labels(file))
        always = idle if always is None else [each for each in always if each in idle]
        if not always:
            break
    return [
        f"the cut {label} removes nothing from {name}; a cut takes only from the shapes before "
        "it, and its position is in metres unless it has a unit, as in 8mm"
        for label in always or ()
    ]


def _idle_labels(file: BodyFile) -> Iterator[str]:
    assembly = Assembly.of(file)
    if all(matter := assembly.is_matter):
        return
    shapes = assembly.placed()
    find = _idle_round if all(each.is_round for each in shapes) else _idle_meshed
    for index in find(shapes, matter):
        entry = assembly.entries[number := index - bool(assembly.mesh)]
        yield entry.shape.name or f"by shape {number + 1}, a {entry.kind},"


def _idle_round(shapes: Sequence[Placed], matter: Sequence[bool]) -> Iterator[int]:
    def volume(count: int) -> float:
        if not any(matter[:count]):
            return 0
        try:
            cells = slabs.cells_of([each.edges for each in shapes[:count]], matter[:count])
        except FieldError:  # all is cut away
            return 0
        return slabs.mass_properties(cells).mass

    for index, is_matter in enumerate(matter):
        if not is_matter and volume(index + 1) >= (1 - SLIVER) * volume(index):
            yield index


def _idle_meshed(shapes: Sequence[Placed], matter: Sequence[bool]) -> Iterator[int]:
    from manifold3d import Manifold

    whole = Manifold()
    for index in range(max(n for n, is_matter in enumerate(matter) if not is_matter) + 1):
        before, own = whole, meshed(shapes[index])
        whole = before + own if matter[index] else before - own
        if not matter[index] and whole.volume() >= (1 - SLIVER) * before.volume():
            yield index


__all__ = [
    "idle_cuts",
    "slips_of_change",
    "slips_of_drawing",
    "slips_of_magnitude",
    "slips_of_shape",
]
