"""A mesh file as a body: its shape, and what the file says that it is made of.

A file that sweep saved has notes (notes.py), and a slicer's project has settings (slicers.py).
Either gives defaults, which the keys of a body file override.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from manifold3d import Manifold
from trimesh import Trimesh

from sweep.bodies.body import revolved_volume
from sweep.bodies.mass import Floats, MassProperties, Triangles, connected_components, lowest_part
from sweep.bodies.mesh import read
from sweep.bodies.mesh.notes import CORNERED, NOT_ROUND, Note, Saved, measured_tensor
from sweep.bodies.mesh.slicers import SettingsError, project_note
from sweep.bodies.mesh.summary import summarize
from sweep.bodies.mesh.threemf import read_3mf
from sweep.bodies.schema import MeshOptions, Print
from sweep.errors import InputError
from sweep.inputs.plausible import with_unit

ROUNDING = 1e-4  # a smaller relative asymmetry of measured values is that of their digits
ROUND_INSERT = 5e-3  # the most by which a round insert's volume differs from its revolved section's
ALIGNED = 0.95  # the cosine of the angle within which a print's layers lie across the axis
CLEARANCE = 0.05  # of the largest part's size: the widest gap between the parts of one object
MATTER_KEYS = ("material", "density", "print")


def mesh_body(path: Path, options: MeshOptions, stated: Mapping[str, Any]) -> dict[str, Any]:
    """The keys of the body in a mesh file, as defaults for those that a body file has `stated`."""
    saved, keys = _described(path, stated), dict[str, Any]()
    notes = [*saved.notes.values()] if saved else []
    if is_intact := bool(saved and not saved.fault and "" not in saved.notes):
        keys = {"up": "+z"} | ({"round": False} if notes[0].hull == NOT_ROUND else {})
        options = MeshOptions(**keys | options.model_dump(exclude_none=True))
    is_printed = any(each.printing for each in notes)
    is_modified = "shapes" in stated or "print" in stated or is_printed or len(notes) > 1
    summary, mesh = summarize(path, options, is_modified)
    if not (is_intact or "shapes" in stated or "inertia" in stated):
        _require_one_object(mesh, path)
    if not saved:
        return {"mesh": summary}
    summary["warnings"] = [it for it in summary["warnings"] if read.ONE_MATERIAL not in it]
    if is_intact:
        summary |= {"warnings": [], "is_saved": True}
        summary["has_corners"] = notes[0].hull == CORNERED or None
    main, frame = notes[0], read.frame_of(mesh)
    is_uniform = any(stated.get(key) is not None for key in MATTER_KEYS)
    parts = read.saved_parts(path, saved) if len(notes) > 1 and not main.measured else []
    if fault := _loss(saved, bool(parts)):
        if not (is_uniform or "shapes" in stated):
            cure = "to read it as one solid, name it in a body file with its `material`"
            raise InputError(f"{path} {fault}, so its mass is unknown; {cure}")
        summary["warnings"] = [*summary["warnings"], f"{fault}, so it is read as one solid"]
    elif main.measured and not is_uniform:
        summary["measured"] = _measured(main, frame)
    elif parts:
        summary["inserts"] = _inserts(path, saved, [each.transformed(frame) for each in parts])
    if stated.get("material") is None and stated.get("density") is None:
        # What a file records gets its unit, so that it is believed whatever its size.
        density = main.density and with_unit(main.density, "kg/m^3")
        keys |= {"material": main.material, "density": density}
    if main.printing:
        upward = frame[:3, 2] * (-1 if stated.get("upside_down") is True else 1)
        how = _about_the_axis(main.printing, upward, mesh, frame[:3, 2])
        keys["print"] = {k: v if k == "infill" else with_unit(v, "m") for k, v in how.items()}
    return {key: each for key, each in keys.items() if each is not None} | {"mesh": summary}


def source_parts(path: Path, options: MeshOptions, has_inserts: bool) -> list[Triangles]:
    """All of a file's triangles in the frame of its summary: its main part, and its inserts."""
    mesh = summarize(path, options)[1]
    if has_inserts and (saved := read.saved(path)):
        return [each.transformed(read.frame_of(mesh)) for each in read.saved_parts(path, saved)]
    return [Triangles.of_trimesh(mesh)]


def _described(path: Path, stated: Mapping[str, Any]) -> Saved | None:
    """A slicer's settings, as the note on one nameless part, or else the notes that sweep saved."""
    if path.suffix.lower() == ".3mf":
        try:
            if note := project_note(read_3mf(path)):
                return Saved({"": note})
        except SettingsError as error:
            if "print" in stated:
                return None
            cure = "name it in a body file with its `print` and its `material`"
            raise InputError(f"{path} {error}; {cure}") from None
    return read.saved(path)


def _require_one_object(mesh: Trimesh, path: Path) -> None:
    """Refuse a plate of objects. Parts that fit together may have a clearance, or be nested."""
    shells = [faces for volume, faces in Triangles.of_trimesh(mesh).shells() if volume > 0]
    corners = [mesh.metadata["in_file"][each.ravel()] for each in shells]
    low, high = (np.array([end(each, axis=0) for each in corners]) for end in (np.min, np.max))
    meets = (low[:, None] < high + CLEARANCE * (high - low).max()).all(axis=2)
    if (count := connected_components(len(shells), *np.nonzero(meets & meets.T)).max() + 1) > 1:
        raise InputError(
            f"{path} holds {count} objects that lie apart, and a body is one; delete the others, "
            "or put them together, or join them with `shapes` in a body file"
        )


def _loss(saved: Saved, has_parts: bool) -> str:
    """The fault, if it matters. A material and a print's walls hold for any shape and size."""
    main = next(iter(saved.notes.values()))
    return saved.fault if main.measured or (saved.total > 1 and not has_parts) else ""


def _measured(note: Note, frame: Floats) -> dict[str, Any]:
    turn = frame[:3, :3]
    center, tensor = turn @ note.measured[:3] + frame[:3, 3], measured_tensor(note.measured)
    moved = MassProperties(1, center, turn @ tensor @ turn.T).snapped(ROUNDING)
    return {
        "center": _short(moved.center),
        "inertia": _short((moved.inertia + moved.inertia.T) / 2),
    }


def _inserts(path: Path, saved: Saved, parts: list[Triangles]) -> list[dict[str, Any]]:
    """Each part but the main one, as its section if it is round and else as its triangles."""
    tip = lowest_part(parts)
    return [
        {"material": note.material, "density": note.density, "is_tip": index == tip}
        | {"name": Path(name).stem.removeprefix(f"{path.stem}-")}
        | _surface(parts[index])
        for index, (name, note) in enumerate(saved.notes.items())
        if index
    ]


def _surface(part: Triangles) -> dict[str, Any]:
    scale = 1e3 / np.ptp(part.vertices, axis=0).max()  # a cross-section is rounded to a fixed grid
    solid = part.manifold().scale((scale,) * 3).rotate((-90, 0, 0))
    half = solid ^ Manifold.cube((1e5,) * 3).translate((0, -5e4, -5e4))
    sides = half.slice(0).simplify(1e-3).to_polygons()
    loops = [np.vstack([each, each[:1]]).clip([0, -np.inf]) / scale for each in sides]
    properties = part.mass_properties().snapped(ROUND_INSERT)
    mismatch = abs(sum(map(revolved_volume, loops)) / properties.mass - 1)
    if properties.is_balanced and mismatch < ROUND_INSERT:
        return {"section": [_short(each) for each in loops]}
    return {"triangles": Triangles(np.array(_short(part.vertices)), part.faces).encoded()}


def _about_the_axis(how: Print, upward: Floats, mesh: Trimesh, layers: Floats) -> dict[str, float]:
    """A print's keys in the body's frame, in which its layers were stacked toward `upward`."""
    keys = how.model_dump(exclude_none=True)
    if how.top is None or how.bottom is None or upward[2] > ALIGNED:
        return keys
    if upward[2] < -ALIGNED:
        return keys | {"top": how.bottom, "bottom": how.top}
    # It was printed on its side, so it gets the one thickness that takes as much filament.
    rise = mesh.face_normals @ layers
    skin, shift = (how.top + how.bottom) / 2, (how.top - how.bottom) / 2
    thickness = np.sqrt(how.wall**2 * (1 - rise**2) + (skin * rise) ** 2) + shift * rise
    return {"wall": round(np.average(thickness, weights=mesh.area_faces), 7), "infill": how.infill}


def _short(numbers: Floats) -> Any:
    """Lists of numbers that are short, and the same on every machine."""
    return (numbers.round(6 - int(np.log10(abs(numbers).max() or 1))) + 0.0).tolist()
