"""3MF files, which may be a slicer's whole project."""

import zipfile
from collections.abc import Iterator
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np

from sweep.bodies.triangles import Triangles
from sweep.errors import InputError
from sweep.fields import shown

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
