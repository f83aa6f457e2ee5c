"""STL, OBJ and 3MF files as programs really save them, to triangles."""

import re
from io import BytesIO
from pathlib import Path
from typing import Any

from sweep.bodies.mesh.project import of_3mf

STL_HEADER, STL_TRIANGLE = 84, 50  # bytes

# How other files start, and what to do about each.
_IMPOSTORS = {
    rb"\s*\Z": "it is empty; export it again",
    rb"version https://git-lfs": "it is a Git LFS pointer; fetch the file with `git lfs pull`",
    rb"(?i)\s*<(!doctype )?html": "it is a web page; download the file itself",
    rb"\xff\xfe|\xfe\xff|s\0o\0l\0i\0d": "it is UTF-16 text; save it as UTF-8",
}


def load_triangles(path: Path) -> Any:
    """A trimesh in the file's own unit or, since a 3MF names its unit, in millimetres."""
    import trimesh

    kind, data, remarks = path.suffix[1:].lower(), path.read_bytes(), []
    if kind == "3mf":
        return of_3mf(path)
    if kind == "obj":
        data = _with_absolute_indices(_plain_obj(_text(data))).encode()
    elif _is_text_stl(data):
        # Normals follow from the corners, and some programs write them as no number.
        data = re.sub(r"(?i)facet +normal( +\S+){0,3}", "facet", _text(data)).encode()
        if _lacks_its_end(data):
            remarks.append("has a last solid with no `endsolid`, which is left out; copy it again")
    else:
        data = _binary_stl(data)
    mesh = trimesh.load_mesh(BytesIO(data), kind, process=False, skip_materials=True)
    mesh.metadata["remarks"] = remarks
    return mesh


def why_unreadable(path: Path) -> str:
    """The cause and the cure, for a file that gave no triangles."""
    kind, data = path.suffix[1:].lower(), path.read_bytes()
    fault = f"{path} holds no triangles that can be read as {kind.upper()}"
    for start, cause in _IMPOSTORS.items():
        if re.match(start, data):
            return f"{fault}: {cause}"
    if (real := _real_kind(data)) not in (kind, None):
        return f"{fault}: it seems to be {real.upper()}; end its name in .{real}"
    if kind == "stl" and _is_text_stl(data) and _lacks_its_end(data):
        return f"{path} is cut short: it doesn't end with `endsolid`; copy it again"
    count, found = _counts(data)
    if kind == "stl" and 0 < found < count < 2**26:
        return f"{path} is cut short: it has {found:,} of its {count:,} triangles; copy it again"
    if kind == "3mf" and b".gcode" in data:
        return f"{fault}: it is a sliced plate; save the project, or export the model"
    return f"{fault}; export it again"


def _real_kind(data: bytes) -> str | None:
    if data.startswith(b"PK\3\4"):
        return "3mf" if b".model" in data else None
    if re.search(rb"(?m)^v\s+[-+.\d]", data[:2000]):
        return "obj"
    is_binary_stl = len(data) == STL_HEADER + STL_TRIANGLE * _counts(data)[0]
    return "stl" if is_binary_stl or (_is_text_stl(data) and b"facet" in data.lower()) else None


def _text(data: bytes) -> str:
    """Names and remarks don't matter, and no number is parted from the next by a comma."""
    text = re.sub(r"\r\n?", "\n", data.decode("ascii", errors="ignore")).replace("\t", " ")
    return re.sub(r"(?<=\d),(?=\d)", ".", text)


def _is_text_stl(data: bytes) -> bool:
    return b"vertex" in data[:2000].lower() and b"\0" not in data[:2000]


def _lacks_its_end(text_stl: bytes) -> bool:
    return b"outer loop" in text_stl.lower().rpartition(b"endsolid")[2]


def _counts(data: bytes) -> tuple[int, int]:
    """How many triangles a binary STL claims, and how many it has room for."""
    count = int.from_bytes(data[STL_HEADER - 4 : STL_HEADER], "little")
    return count, (len(data) - STL_HEADER) // STL_TRIANGLE


def _binary_stl(data: bytes) -> bytes:
    """Without any bytes after its last triangle, and with a count that was too low put right."""
    count, found = _counts(data)
    if count == 0 or (len(data) - STL_HEADER) % STL_TRIANGLE == 0:
        count = max(count, found)
    triangles = data[STL_HEADER : STL_HEADER + STL_TRIANGLE * count]
    return data[: STL_HEADER - 4] + count.to_bytes(4, "little") + triangles


def _plain_obj(text: str) -> str:
    """Without indents, and without comments among its numbers."""
    return re.sub(r"(?m)^((?:f|v[tn]?) [^#\n]*)?#.*", r"\1", re.sub(r"(?m)^ +", "", text))


def _with_absolute_indices(text: str) -> str:
    """A negative one counts back from the vertices so far, and not from all of the file's."""
    if not re.search(r"^\s*f\s.*-", text, re.MULTILINE):
        return text
    lines, count = [], 0
    for words in filter(None, map(str.split, text.replace("\\\n", " ").splitlines())):
        count += words[0] == "v"
        if words[0] == "f":
            indices = (int(each.partition("/")[0]) for each in words[1:])
            words[1:] = (str(each if each > 0 else count + 1 + each) for each in indices)
        lines += [" ".join(words)] * (words[0] in ("v", "f"))
    return "\n".join(lines)
