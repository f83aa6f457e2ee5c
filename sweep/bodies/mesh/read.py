"""Reading a mesh file as one closed solid."""

from pathlib import Path
from typing import Any

import numpy as np

from sweep.bodies.mesh.formats import load_triangles, why_unreadable
from sweep.bodies.triangles import Triangles
from sweep.errors import InputError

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
