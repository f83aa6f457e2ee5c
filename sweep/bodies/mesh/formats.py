"""STL, OBJ and 3MF files as programs really save them, to triangles."""

import re
import zipfile
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np

from sweep.bodies.triangles import Triangles
from sweep.errors import InputError

MAX_UNPACKED = 200_000_000  # bytes of a 3MF
FILM = 1e-4  # of the volume: what is left between a part and its pocket
STL_HEADER, STL_TRIANGLE = 84, 50  # bytes


def load_triangles(path: Path) -> Any:
    """A trimesh in the file's own unit or, since a 3MF names its unit, in millimetres."""
    import trimesh

    kind, data = path.suffix[1:].lower(), path.read_bytes()
    if kind == "3mf":
        return _of_3mf(path)
    if kind == "obj" or (b"vertex" in data[:2000].lower() and b"\0" not in data[:2000]):
        # Names and remarks don't matter, and no number is parted from the next by a comma.
        text = re.sub(r"(?<=\d),(?=\d)", ".", data.decode("ascii", errors="ignore"))
        data = (_with_absolute_indices(text) if kind == "obj" else text).encode()
    else:
        data = _binary_stl(data, path)
    return trimesh.load_mesh(BytesIO(data), kind, process=False, skip_materials=True)


def _binary_stl(data: bytes, path: Path) -> bytes:
    """Without any bytes after its last triangle."""
    count = int.from_bytes(data[STL_HEADER - 4 : STL_HEADER], "little")
    found = (len(data) - STL_HEADER) // STL_TRIANGLE
    if 0 < found < count < 2**26:
        raise InputError(
            f"{path} is cut short: it has {found:,} of its {count:,} triangles; copy it again"
        )
    return data[: STL_HEADER + STL_TRIANGLE * count]


def _with_absolute_indices(text: str) -> str:
    """A negative one counts back from the vertices so far, and not from all of the file's."""
    if not re.search(r"^\s*f\s.*-", text, re.MULTILINE):
        return text
    lines, count = [], 0
    for words in filter(None, map(str.split, text.replace("\\\n", " ").splitlines())):
        count += words[0] == "v"
        if words[0] == "f":
            indices = (int(each.partition("/")[0]) for each in words[1:] if each[0] != "#")
            words[1:] = (str(each if each > 0 else count + 1 + each) for each in indices)
        lines += [" ".join(words)] * (words[0] in ("v", "f"))
    return "\n".join(lines)


def _of_3mf(path: Path) -> Any:
    import trimesh

    with zipfile.ZipFile(path) as archive:
        if sum(each.file_size for each in archive.infolist()) > MAX_UNPACKED:
            raise InputError(f"{path} unpacks to over {MAX_UNPACKED // 10**6} MB; make it coarser")
    scene = trimesh.load_scene(BytesIO(path.read_bytes()), "3mf")
    parts = scene.dump()
    mesh = parts[0] if len(parts) == 1 else _union(parts)
    mesh.apply_scale(trimesh.units.unit_conversion(scene.units or "millimeter", "millimeter"))
    if len(parts) > 1:
        mesh.metadata["remarks"] = [
            f"has {len(parts)} parts, which are all taken to be of one material; for another "
            "density, add a shape after the mesh in a body file"
        ]
    return mesh


def _union(parts: list[Any]) -> Any:
    """Each part of a 3MF is a solid, even one that lies inside another."""
    import trimesh

    solids = [Triangles(np.array(it.vertices), np.array(it.faces)).manifold() for it in parts]
    if any(each.is_empty() for each in solids):
        return trimesh.util.concatenate(parts)  # for an account of what is wrong with it
    whole = Triangles.of_manifold(sum(solids[1:], solids[0]))
    shells = whole.shells()
    least = FILM * max(volume for volume, _ in shells)
    faces = np.vstack([shell.faces for volume, shell in shells if abs(volume) > least])
    return trimesh.Trimesh(whole.vertices, faces)
