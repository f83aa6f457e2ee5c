"""Reading a mesh file as one closed solid."""

import re
import zipfile
from collections.abc import Iterator
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np

from sweep.bodies.mass import Triangles
from sweep.errors import InputError
from sweep.inputs.fields import shown

# 3MF files, which may be a slicer's whole project.

MAX_UNPACKED = 200_000_000  # bytes
FILM = 1e-4  # of the volume: what is left between a part and its pocket

# What the standard, PrusaSlicer, and Bambu Studio and OrcaSlicer call a part that is printed.
_SOLID = ("model", "ModelPart", "normal_part")
_CURA_ROLES = ("infill_mesh", "cutting_mesh", "support_mesh", "anti_overhang_mesh")

Role = tuple[str, str]  # a part's name, and what it is for


def of_3mf(path: Path) -> Any:
    """A trimesh in millimetres."""
    import trimesh

    with zipfile.ZipFile(path) as archive:
        if sum(each.file_size for each in archive.infolist()) > MAX_UNPACKED:
            raise InputError(f"{path} unpacks to over {MAX_UNPACKED // 10**6} MB; make it coarser")
        volumes = list(_slicer_roles(archive))
        for name, role in (*volumes, *_object_roles(archive)):
            if role not in _SOLID:
                raise InputError(
                    f"{path}: its part {shown(name)} is marked {shown(role)}, so it isn't plain "
                    "solid; delete it in the slicer and save again. For a hole or another "
                    "density, add a shape after the mesh in a body file"
                )
    scene = trimesh.load_scene(BytesIO(path.read_bytes()), "3mf")
    parts = scene.dump()
    mesh = parts[0] if len(parts) == 1 else _union(parts)
    mesh.apply_scale(trimesh.units.unit_conversion(scene.units or "millimeter", "millimeter"))
    if (count := max(len(parts), len(volumes))) > 1:
        mesh.metadata["remarks"] = [
            f"has {count} parts, which are all taken to be of one material; for another "
            "density, add a shape after the mesh in a body file"
        ]
    return mesh


def _elements(archive: zipfile.ZipFile, ending: str, *tags: str) -> Iterator[tuple[str, Any]]:
    """With the name of the file that each is in."""
    from lxml import etree  # type: ignore[import-untyped]

    for name in archive.namelist():
        if name.lower().endswith(ending):
            wanted = [f"{{*}}{tag}" for tag in tags]
            for _, each in etree.iterparse(archive.open(name), tag=wanted, resolve_entities=False):
                yield name.lower(), each


def _slicer_roles(archive: zipfile.ZipFile) -> Iterator[Role]:
    """A slicer stores a modifier or a hole as any other part, and says so only in its settings."""
    for ending in ("_model.config", "model_settings.config"):
        for number, (_, part) in enumerate(_elements(archive, ending, "volume", "part"), 1):
            keys = {each.get("key"): each.get("value") for each in part.iterfind("{*}metadata")}
            oldest = "modifier" if keys.get("modifier") == "1" else "model"
            role = part.get("subtype") or keys.get("volume_type") or oldest
            yield keys.get("name") or str(number), role


def _object_roles(archive: zipfile.ZipFile) -> list[Role]:
    """Of the objects that are used."""
    roles: dict[tuple[str, str], Role] = {}
    uses = []
    for file, each in _elements(archive, ".model", "object", "item", "component"):
        if used := each.get("objectid"):
            other = (value for key, value in each.items() if key.endswith("}path"))
            uses.append(((next(other, file).lower().strip("/"), used), each.get("printable")))
            continue
        flags = (
            setting.get("name", "").rpartition(":")[2]
            for setting in each.iter("{*}metadata")
            if (setting.text or "").lower() in ("true", "1")
        )
        role = next((flag for flag in flags if flag in _CURA_ROLES), each.get("type", "model"))
        roles[file, each.get("id")] = each.get("name") or each.get("id"), role
    return [
        (roles[key][0], "not printable") if printable == "0" else roles[key]
        for key, printable in uses
        if key in roles
    ]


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


# STL, OBJ and 3MF files as programs really save them, to triangles.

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


OVERLAP = 1e-4  # of the volume: less is rounding
MAX_PARTS = 1000


def closed_mesh(path: Path, up: str) -> Any:
    """A trimesh about the middle of its bounds, turned so that the direction `up` is +z."""
    import trimesh

    try:
        loaded = load_triangles(path)
        # Built anew, so that seams of texture or shading don't count as holes.
        mesh = trimesh.Trimesh(loaded.vertices, loaded.faces)
    except InputError:
        raise
    except Exception as error:  # trimesh's parsers fail in many ways on a damaged file
        raise InputError(why_unreadable(path)) from error
    mesh.update_faces((mesh.faces != np.roll(mesh.faces, 1, axis=1)).all(axis=1))
    if not len(mesh.faces):
        raise InputError(why_unreadable(path))
    # A part that was exported twice counts once. Two that touch have faces of opposite sense.
    turned = (mesh.faces.argmin(axis=1, keepdims=True) + np.arange(3)) % 3
    firsts = np.unique(np.take_along_axis(mesh.faces, turned, 1), axis=0, return_index=True)[1]
    mesh.update_faces(np.sort(firsts))
    mesh.remove_unreferenced_vertices()

    unpaired = np.bincount(mesh.edges_unique_inverse) % 2 == 1
    if unpaired.any():
        length = mesh.edges_unique_length[unpaired].sum()
        raise InputError(
            f"{path} is open: {unpaired.sum()} edges, {length:.3g} long in all, border on holes; "
            "close them with a slicer's or a mesh editor's repair"
        )
    if not mesh.is_winding_consistent:
        raise InputError(f"{path} has faces that point inwards; recalculate its normals")
    mesh.apply_translation(-mesh.bounds.mean(axis=0))
    with np.errstate(divide="ignore", invalid="ignore"):
        if abs(mesh.volume) < 1e-9 * mesh.scale**3:
            raise InputError(f"{path} encloses no volume; export a solid, not a sheet")
    if mesh.volume < 0:
        mesh.invert()
    if up != "+z":
        upward = np.eye(3)["xyz".index(up[1])] * int(f"{up[0]}1")
        turn = (
            np.diag([1, -1, -1, 1])
            if up == "-z"
            else trimesh.geometry.align_vectors(upward, [0, 0, 1])
        )
        mesh.apply_transform(np.round(turn))
    mesh = _united(mesh, path)
    mesh.metadata["remarks"] = loaded.metadata.get("remarks", [])
    return mesh


def _united(mesh: Any, path: Path) -> Any:
    """Parts that overlap count once."""
    import trimesh

    shells = Triangles(np.array(mesh.vertices), np.array(mesh.faces)).shells()
    if len(shells) > MAX_PARTS:
        raise InputError(f"{path} is in over {MAX_PARTS:,} separate surfaces; unite them")
    if sum(volume > 0 for volume, _ in shells) == 1:
        return mesh
    # The largest first, so that a part inside a cavity is put back after the cavity is cut.
    (_, first), *others = sorted(shells, key=lambda shell: -abs(shell[0]))
    whole = first.manifold()
    for volume, shell in others:
        part = Triangles(shell.vertices, shell.faces[:, :: 1 if volume > 0 else -1]).manifold()
        if volume > 0 and part.volume() > 0 and (part - whole).volume() < OVERLAP * volume:
            raise InputError(
                f"{path} has an inner surface whose normals point outwards; if it is a cavity, "
                "flip them, and if it is a solid part inside another, unite the two"
            )
        whole = whole + part if volume > 0 else whole - part
    if not 0 < whole.volume() < (1 - OVERLAP) * mesh.volume:
        return mesh
    united = Triangles.of_manifold(whole)
    return trimesh.Trimesh(united.vertices, united.faces, process=False)
