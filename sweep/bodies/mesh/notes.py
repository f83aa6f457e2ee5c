"""The note that a saved mesh carries on what it is made of: in an STL's header, a 3MF's metadata.

    sweep1 STAMP PART/PARTS[HULL] MATERIAL DENSITY [WALL INFILL [TOP BOTTOM]]
    sweep1 STAMP PART/PARTS[HULL] MATERIAL PACKED

Lengths are in millimetres, and `-` is no material. A body whose mass doesn't follow from its shape
takes the second form, which packs its mean density, its centre of mass and its inertia into the 80
bytes of a header. The stamp is a checksum of all of the body's parts. It finds them among other
files, and shows whether another program has changed them.
"""

import base64
import json
import re
import zlib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple
from xml.sax.saxutils import escape, unescape

import numpy as np

from sweep.bodies.materials import MATERIALS
from sweep.bodies.schema import Print
from sweep.inputs.units import MM

HEADER = 80  # bytes
# Kinds of hull: round with curves, round with only corners that mustn't be smoothed, and any other.
CURVED, CORNERED, NOT_ROUND = "", "^", "*"

_LINE = re.compile(r"sweep1 ([0-9a-f]{6}) ((\d+)/(\d+)([*^]?) (\S+) ([ -~]*?)) *")
_METADATA = re.compile(rb'<metadata name="\w+:parts"[^>]*>([^<]*)</metadata>')  # any prefix
_PRINT_KEYS = {"wall": MM, "infill": 1, "top": MM, "bottom": MM}  # and the factor of each
_MOMENTS = np.triu_indices(3)


class Note(NamedTuple):
    """What one part is made of."""

    material: str | None
    density: float
    printing: Print | None = None
    # The whole body's centre of mass, and the upper triangle of its inertia over its mass.
    measured: tuple[float, ...] = ()
    hull: str = CURVED


class Saved(NamedTuple):
    """The parts of a body that sweep saved, the main one first."""

    notes: dict[str, Note]  # by the name of an STL file, or of a 3MF's part
    fault: str = ""  # how it differs from what was saved
    total: int = 1  # the number of parts that were saved


class _Line(NamedTuple):
    stamp: str
    text: str  # all that follows the stamp
    number: int
    total: int
    note: Note


def measured_values(center: np.ndarray, inertia_over_mass: np.ndarray) -> tuple[float, ...]:
    return (*center, *inertia_over_mass[_MOMENTS])


def measured_tensor(measured: Sequence[float]) -> np.ndarray:
    tensor = np.zeros((3, 3))
    tensor[_MOMENTS] = tensor.T[_MOMENTS] = measured[3:]
    return tensor


def noted_stls(files: Sequence[bytes], notes: Sequence[Note]) -> list[bytes]:
    """Binary STL files of one body's parts, each with its note as its header."""
    triangles = [each[HEADER:] for each in files]
    headers = (each.encode().ljust(HEADER) for each in _lines(notes, triangles))
    return [header + rest for header, rest in zip(headers, triangles, strict=True)]


def noted_model(model: bytes, notes: Mapping[str, Note]) -> bytes:
    """A 3MF's model file with the notes on its parts, by their names, as its metadata."""
    model = model.replace(b"<model ", b'<model xmlns:sweep="urn:tippe-sweep" ', 1)
    lines = dict(zip(notes, _lines([*notes.values()], [model]), strict=True))
    metadata = f'<metadata name="sweep:parts">{escape(json.dumps(lines))}</metadata>'
    return model.replace(b"<resources>", f"{metadata}<resources>".encode(), 1)


def saved_stl(path: Path) -> Saved | None:
    """The notes of an STL and of its other parts beside it. A later part stands for itself."""
    if not (first := _header(path)):
        return None
    if first.number > 1:
        return Saved({path.name: first.note})
    parts = {1: (path, first)}
    # By their stamps and not their names, so that files may be renamed.
    others = sorted(path.parent.glob("*.[sS][tT][lL]")) if first.total > 1 else []
    for other in sorted(others, key=lambda it: not it.name.startswith(f"{path.stem}-")):
        if (line := _header(other)) and line.stamp == first.stamp:
            parts.setdefault(line.number, (other, line))
    files, lines = zip(*(parts[number] for number in sorted(parts)), strict=True)
    if len(files) < first.total:
        fault = f"is one of {first.total} files, and not all of the others are beside it"
    elif _stamp([it.text for it in lines], [it.read_bytes()[HEADER:] for it in files]) != first[0]:
        fault = f"{'or one of its parts ' if len(files) > 1 else ''}has changed since it was saved"
    else:
        return Saved(
            {file.name: line.note for file, line in zip(files, lines, strict=True)},
            total=first.total,
        )
    return Saved({path.name: first.note}, fault, first.total)


def saved_model(model: bytes) -> Saved | None:
    if not (found := _METADATA.search(model)):
        return None
    with suppress(ValueError, AttributeError, TypeError):
        written = json.loads(unescape(found[1].decode(), {"&quot;": '"'}))
        lines = {name: line for name, text in written.items() if (line := _parsed(text))}
        if lines and len(lines) == len(written):
            stamp = _stamp([it.text for it in lines.values()], [_METADATA.sub(b"", model)])
            is_intact = all(each.stamp == stamp for each in lines.values())
            notes = {name: line.note for name, line in lines.items()}
            return Saved(notes, "" if is_intact else "has changed since it was saved", len(notes))
    return None


def _lines(notes: Sequence[Note], data: Sequence[bytes]) -> list[str]:
    texts = [
        f"{number}/{len(notes)}{it.hull} {it.material or '-'} {_numbers(it)}"
        for number, it in enumerate(notes, 1)
    ]
    stamp = _stamp(texts, data)
    return [f"sweep1 {stamp} {text}" for text in texts]


def _numbers(note: Note) -> str:
    if note.measured:  # as the first three bytes of each float32, which hold five digits
        rounded = np.array([note.density, *note.measured], ">f4").view(">u4") + 0x80
        return base64.b85encode(b"".join(int(it >> 8).to_bytes(3) for it in rounded)).decode()
    numbers = [MM * how.wall, how.infill] if (how := note.printing) else []
    if how and (how.top or how.bottom):
        numbers += [MM * (how.top or how.wall), MM * (how.bottom or how.wall)]
    return " ".join([f"{note.density:.6g}", *(f"{each:.4g}" for each in numbers)])


def _stamp(texts: Sequence[str], data: Sequence[bytes]) -> str:
    return f"{zlib.crc32(b''.join([*map(str.encode, texts), *data])):08x}"[:6]


def _header(path: Path) -> _Line | None:
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                return _parsed(file.read(HEADER).decode("latin-1").rstrip("\0"))
    return None


def _parsed(line: str) -> _Line | None:
    """The note in a line, or None if the line is anything else."""
    if not (found := _LINE.fullmatch(line)):
        return None
    stamp, text, number, total, hull, material, rest = found.groups()
    with suppress(ValueError):
        if len(rest) > 30 and " " not in rest:
            packed = np.frombuffer(base64.b85decode(rest), np.uint8).reshape(10, 3)
            density, *measured = np.pad(packed, [(0, 0), (0, 1)]).view(">f4").ravel().tolist()
            how = {}
        else:
            (density, *numbers), measured = map(float, rest.split()), []
            how = {k: it / _PRINT_KEYS[k] for k, it in zip(_PRINT_KEYS, numbers, strict=False)}
        if density > 0 and np.isfinite([density, *measured]).all():
            name = material if material in MATERIALS else None
            note = Note(name, density, Print(**how) if how else None, tuple(measured), hull)
            return _Line(stamp, text, int(number), int(total), note)
    return None
