"""Reads drawings and meshes into body mappings. This module is the `DesignFiles` of a `Spec`."""

import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from sweep.bodies.drawing import DENSITY, drawing_mapping
from sweep.bodies.schema import MeshOptions, unit_symbol
from sweep.bodies.validation import drawing_mistake, not_a_drawing
from sweep.errors import FieldError, InputError, printable
from sweep.inputs.fields import typed_path, validated

BUNDLED_FOLDER = "bodies"
BUNDLED_SUFFIXES: tuple[str, ...] = (".txt", ".stl", ".obj")
IDENTIFYING_KEY = "shapes"

_READABLE = (".stl", ".obj", ".ply", ".3mf")
# The others are listed only so that they are refused, and not taken for drawings.
MESH_SUFFIXES = (*_READABLE, ".off", ".glb", ".gltf", ".step", ".stp", ".scad")
MAX_DRAWING_BYTES = 1_000_000
MAX_MESH_BYTES = 50_000_000
_HEAD = 8000  # bytes that are searched for a NUL, the sign of a binary file
_WEIGHT_KEYS = ("mass", "density", "material")
_EXPORT = "export it as .stl, .obj or .3mf"


def text_mapping(text: str, source: str) -> dict[str, Any]:
    """A drawing that no body file names. Nearly any text parses as one, so it has to look it."""
    return _if_plausible(drawing_mapping(text, source), source)


def file_mapping(path: Path, read_text: Callable[[Path], str]) -> dict[str, Any]:
    if path.suffix.lower() in MESH_SUFFIXES:
        return mesh_mapping(path)
    try:
        mapping = drawing_mapping(read_text(path), printable(str(path)))
    except InputError as error:
        raise _with_file_type_hint(path, error) from None
    return _if_plausible(mapping, printable(str(path)))


def inline_files(mapping: Mapping[str, Any], folder: Path) -> tuple[dict[str, Any], list[Path]]:
    """The mapping with `drawing: FILE` or `mesh: FILE` replaced by data, and the files read.

    A drawing's description and launch are defaults, which the mapping overrides. So is what a
    mesh's file says that it is made of.
    """
    options = validated(MeshOptions, {key: mapping.get(key) for key in MeshOptions.model_fields})
    rows = mapping.get("drawing")  # YAML takes a row of # with no quotes for a comment
    if (isinstance(rows, str) and "\n" in rows) or (isinstance(rows, list) and None in rows):
        wanted = 'the name of a file, or a list of rows in quotes, such as ["#", "####", "#"]'
        raise FieldError(f"drawing: expected {wanted}", ("drawing",))
    inlined, files = dict(mapping), []
    for key in ("drawing", "mesh"):
        if not isinstance(name := mapping.get(key), str):
            continue
        if not name.isprintable():
            raise FieldError(f"{key}: expected the name of a file, on one line", (key,))
        files.append(path := folder / typed_path(name))
        try:
            if key == "mesh":
                found = mesh_mapping(path, options, mapping)
            else:
                found = _drawing_file_mapping(path)
        except InputError as error:
            raise FieldError(str(error), (key,)) from None
        inlined = found | inlined | {key: found[key]}
        if path.suffix.lower() == ".3mf" and unit_symbol(mapping.get("unit")) not in (None, "mm"):
            cure = "remove unit, and set scale if its size is wrong"
            raise FieldError(f"a 3MF has its own unit; {cure}", ("unit",))
    if "drawing" in inlined and all(inlined.get(key) is None for key in _WEIGHT_KEYS):
        inlined["density"] = DENSITY
    return inlined, files


def mesh_mapping(
    path: Path, options: MeshOptions | None = None, stated: Mapping[str, Any] | None = None
) -> dict[str, Any]:
    """The body in a mesh file. `BodyFile` supplies the default unit and density."""
    if path.suffix.lower() not in _READABLE:
        raise InputError(f"{path} is not a kind of mesh that is read; {_EXPORT}")
    _check_file(path, MAX_MESH_BYTES)
    if path.suffix.lower() == ".3mf":  # so that a refusal doesn't wait for trimesh to load
        from sweep.bodies.mesh.threemf import read_3mf

        read_3mf(path)
    from sweep.bodies.mesh.contents import mesh_body

    return mesh_body(path, options or MeshOptions(), stated or {})


def mesh_files(path: Path) -> list[Path]:
    """A mesh's file and, if it is an STL that sweep saved, those of its other parts."""
    from sweep.bodies.mesh.notes import saved_stl

    saved = saved_stl(path)
    return [path.with_name(name) for name in saved.notes] if saved else [path]


def _if_plausible(mapping: dict[str, Any], source: str) -> dict[str, Any]:
    if mistake := not_a_drawing(mapping["drawing"]):
        raise InputError(f"{source} {mistake}.")
    if mistake := drawing_mistake(mapping["drawing"]):
        cure = "If it is meant as it is, name it as the `drawing` of a body file."
        raise InputError(f"{source} {mistake}. {cure}")
    return mapping


def _drawing_file_mapping(path: Path) -> dict[str, Any]:
    _check_file(path, MAX_DRAWING_BYTES)
    try:
        return drawing_mapping(path.read_text(encoding="utf-8-sig"), str(path))
    except UnicodeDecodeError:
        error = InputError(f"{path} is not UTF-8 text; save it as UTF-8")
        raise _with_file_type_hint(path, error) from None


def _with_file_type_hint(path: Path, error: InputError) -> InputError:
    """A drawing's error, with a hint at the file types unless the file is a plain .txt."""
    is_txt = path.suffix.lower() == ".txt" and Path(path.stem).suffix.lower() not in MESH_SUFFIXES
    if is_txt or not (os.access(path, os.R_OK) and path.is_file()):
        return error
    kinds = "a body is a .yaml file, a drawing in UTF-8 text, or a mesh"
    cure = f"{kinds}, so for a model from another program, {_EXPORT}"
    with path.open("rb") as file:
        if b"\0" in file.read(_HEAD):
            return InputError(f"{printable(str(path))} is not a kind of file that is read; {cure}")
    return InputError(f"{str(error).rstrip('.')}. It was read as a drawing: {cure}")


def _check_file(path: Path, limit: int) -> None:
    try:
        if not path.is_file():
            cure = "a path is relative to the file that names it"
            raise InputError(f"there is no file {path}; {cure}")
        with path.open("rb") as file:
            size = file.seek(0, os.SEEK_END)
    except OSError as error:
        raise InputError(f"can't read {path}: {error.strerror}") from None
    if size > limit:
        raise InputError(f"{path} is over the limit of {limit // 10**6} MB; make it coarser")
