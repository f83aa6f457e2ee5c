"""Saves a body as meshes for a slicer, as a body file, or as a dimensioned section."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from sweep.bodies.builder import build_body
from sweep.bodies.design import BodyDesign
from sweep.bodies.files import mesh_files
from sweep.bodies.mass import Triangles, lowest_part
from sweep.bodies.materials import MATERIALS, likely_tip
from sweep.bodies.units import with_units
from sweep.config.bundled import YAML_SUFFIXES
from sweep.errors import require_writable
from sweep.inputs.units import MM
from sweep.inputs.yaml_text import yaml_text
from sweep.report.files import saving
from sweep.report.observer import Observer
from sweep.report.text import listing, value
from sweep.studies.body.made_of import material_words

if TYPE_CHECKING:
    from sweep.bodies.csg.booleans import Part
    from sweep.bodies.mesh.notes import Note

MESHES, FIGURES = (".stl", ".3mf"), (".png", ".svg", ".pdf")
DISTINCT = 1e-5  # of the size. Closer vertices could merge in float32, and leave a hole
# The first keys of a saved body file.
ORDER = (
    *("description", "mesh", "unit", "up", "upside_down", "round"),
    *("material", "density", "print", "scale"),
)


Files = dict[Path, tuple[bytes, str]]  # each file's contents, and a description of them


def save_body(
    design: BodyDesign,
    path: Path,
    observer: Observer,
    sources: Sequence[Path] = (),
    overwrite: bool = False,
) -> dict[Path, str]:
    """Save a body, but never over `sources`. Returns a description of each file written."""
    require_writable(path, (*MESHES, *YAML_SUFFIXES, *FIGURES))
    if (mesh := design.file.mesh) and mesh.source:
        sources = [*sources, *mesh_files(Path(mesh.source))]
    if path.suffix.lower() in FIGURES:
        from sweep.report.plots.style import save_figure
        from sweep.studies.body.plot import plot_body

        with saving(path, overwrite=overwrite, inputs=sources) as [staged]:
            save_figure(plot_body(design), staged, observer.warn)
        return {path: "a dimensioned section"}
    files = body_files(design, path, observer)
    with saving(*files, overwrite=overwrite, inputs=sources) as every:
        for staged, (contents, _) in zip(every, files.values(), strict=True):
            staged.write_bytes(contents)
    return {each: description for each, (_, description) in files.items()}


def body_files(design: BodyDesign, path: Path, observer: Observer) -> Files:
    """The files that hold a body under a name that ends in .yaml, .stl or .3mf. Writes nothing."""
    if path.suffix.lower() in YAML_SUFFIXES:
        return {path: (_body_file(design, path.resolve().parent).encode(), "the body file")}
    if design.file.mesh and not design.file.mesh.source:
        observer.warn(f"The mesh file of {design.name} isn't at hand, so fine details are lost.")
    from sweep.bodies.csg.booleans import SAVED_SIDES, parts_of
    from sweep.bodies.mesh.notes import noted_stls
    from sweep.bodies.mesh.threemf import write_3mf

    if design.measured or design.file.drawing:
        lost = listing(design.measured) or "heavy and light marks"
        observer.warn(f"The file records the {lost} of {design.name}, which a print won't have.")
    parts = parts_of(design.file, design.build({}), SAVED_SIDES)
    bottom = min(each.solid.bounding_box()[2] for each in parts)
    meshes = [_for_a_slicer(each.solid, bottom) for each in parts]
    notes, descriptions = _notes(design, parts, bottom), list(map(_described, parts))
    labels: list[str] = ["main material"]
    for number, each in enumerate(parts[1:], 2):  # in any case of letters, names have to differ
        label = re.sub(r"[^\w-]", "_", each.name)
        is_free = label and label.lower() not in map(str.lower, labels)
        labels.append(label if is_free else f"part-{number}")
    if path.suffix.lower() == ".3mf":
        named = dict(zip(labels, map(Triangles.of_trimesh, meshes), strict=True))
        return {path: (write_3mf(design.name, named, notes), "; ".join(descriptions))}
    # An STL holds one material, so each material gets a file.
    paths = [path, *(path.with_stem(f"{path.stem}-{label}") for label in labels[1:])]
    contents = noted_stls([mesh.export(file_type="stl") for mesh in meshes], notes)
    return dict(zip(paths, zip(contents, descriptions, strict=True), strict=True))


def _notes(design: BodyDesign, parts: Sequence["Part"], bottom: float) -> list["Note"]:
    """What each part has to say of itself, for the files to read back as this body."""
    from sweep.bodies.mesh.notes import CORNERED, CURVED, NOT_ROUND, Note, measured_values

    file, body = design.file, design.build({})
    unweighed = file.model_copy(update=dict.fromkeys(("mass", "center_of_mass", "inertia")))
    factor = body.mass / build_body(design.name, unweighed).mass if file.mass else 1
    is_curved = any(arc.radial_semi_axis for support in body.supports for arc in support)
    hull = CURVED if is_curved else CORNERED if body.is_round else NOT_ROUND
    notes = [Note(it.material, factor * (it.density or 1), it.printing, (), hull) for it in parts]
    lowest = lowest_part([Triangles.of_manifold(each.solid) for each in parts])
    is_uneven = file.drawing or (file.mesh and file.mesh.measured and not file.print)
    if is_uneven or file.center_of_mass is not None or file.inertia:
        measured = measured_values(
            MM * (body.center - [0, 0, bottom]), MM**2 * body.inertia / body.mass
        )
        density = body.mass / sum(each.solid.volume() for each in parts)
        notes[0], lowest = Note(None, density, None, measured, hull), 0
    tip, is_stated = body.tip_material
    if is_stated or likely_tip(notes[lowest].density) != tip:
        notes[lowest] = notes[lowest]._replace(material=tip.name)
    return notes


def _for_a_slicer(manifold: Any, bottom: float) -> Any:
    """A watertight trimesh in millimetres, moved so that the height `bottom` is at z = 0."""
    import trimesh
    from scipy.spatial import KDTree

    solid = manifold.translate((0, 0, -bottom)).scale((MM,) * 3)
    least = DISTINCT * np.ptp(solid.bounding_box())
    triangles = Triangles.of_manifold(solid.simplify(least))
    mesh = trimesh.Trimesh(triangles.vertices, triangles.faces, process=False)
    # Where a surface touches itself, its two sides are pulled apart.
    touching = np.unique(KDTree(mesh.vertices).query_pairs(least / 10, output_type="ndarray"))
    mesh.vertices[touching] -= least * mesh.vertex_normals[touching]
    return mesh


def _described(part: "Part") -> str:
    what = value(part.name) or "a part"
    if part.material and part.density in (None, MATERIALS[part.material].density):
        what += f" of {material_words(part.material)}"
    elif part.density:
        what += f" of {value(part.density)} kg/m^3"
    if how := part.printing:
        return f"{what}, to print with walls of {MM * how.wall:g} mm and {how.infill:.0%} infill"
    return f"{what}, solid"


def _body_file(design: BodyDesign, folder: Path) -> str:
    definition = design.definition
    if design.file.mesh and (source := design.file.mesh.source):
        _leave_to_the_mesh(definition, design, Path(source))
        if Path(source).drive == folder.drive:
            source = os.path.relpath(source, folder)
        definition["mesh"] = Path(source).as_posix()
    shapes = (keys for entry in definition.get("shapes", ()) for keys in entry.values())
    for keys in (definition, *shapes):  # so that editing a material changes the density too
        if "material" in keys and keys.get("density") == MATERIALS[keys["material"]].density:
            del keys["density"]
    definition = with_units(design.name, design.file, definition)
    keys = (key for key in (*ORDER, *definition) if key in definition)
    return yaml_text({key: definition[key] for key in keys}, in_lines=["drawing"])


def _leave_to_the_mesh(definition: dict[str, Any], design: BodyDesign, source: Path) -> None:
    """Remove the material of a saved mesh that isn't uniform, since to state it says that it is."""
    from sweep.bodies.mesh.read import saved

    file = design.file
    if not (file.mesh and (file.mesh.measured or file.mesh.inserts) and (found := saved(source))):
        return
    note = next(iter(found.notes.values()))
    is_unchanged = (file.material, file.density) == (note.material, note.density)
    if is_unchanged or (file.mesh.measured and not file.print):
        definition.pop("material", None)
        del definition["density"]
        definition |= {} if is_unchanged else {"mass": design.build({}).mass}
