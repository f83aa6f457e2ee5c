"""The files that bodies are read from. This module is the `DesignFiles` of a model's `Spec`."""

import os
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from sweep.bodies.drawing import drawing_mapping
from sweep.bodies.mesh import read_mesh
from sweep.bodies.schema import MESH_DENSITY, MESH_UNIT, Reading, unit_symbol
from sweep.errors import FieldError, InputError
from sweep.inputs.fields import printable, typed_path, validated

BUNDLED_FOLDER = "bodies"
BUNDLED_SUFFIXES: tuple[str, ...] = (".txt", ".stl", ".obj")
TELLTALE_KEY = "shapes"

_READABLE = (".stl", ".obj", ".3mf")
# The others are known only so as to be refused, and not taken for drawings.
MESH_SUFFIXES = (*_READABLE, ".ply", ".off", ".glb", ".gltf", ".step", ".stp", ".scad")
MAX_DRAWING_BYTES = 1_000_000
MAX_MESH_BYTES = 50_000_000
_HEAD = 8000  # bytes, among which a binary file has a zero

text_mapping = drawing_mapping


def file_mapping(path: Path, read_text: Callable[[Path], str]) -> dict[str, Any]:
    if path.suffix.lower() in MESH_SUFFIXES:
        return mesh_mapping(path)
    try:
        return drawing_mapping(read_text(path), printable(str(path)))
    except InputError as error:
        raise _as_no_drawing(path, error) from None


def _as_no_drawing(path: Path, error: InputError) -> InputError:
    """Only .txt says that a drawing was meant, so the cure for one may be the wrong cure."""
    is_meant = path.suffix.lower() == ".txt" and Path(path.stem).suffix.lower() not in MESH_SUFFIXES
    if is_meant or not (os.access(path, os.R_OK) and path.is_file()):
        return error
    kinds = "a body is a .yaml file, a drawing in UTF-8 text, or a mesh"
    cure = f"{kinds}, so for a model from another program, export it as .stl, .obj or .3mf"
    with path.open("rb") as file:
        if b"\0" in file.read(_HEAD):
            return InputError(f"{printable(str(path))} is not a kind of file that is read; {cure}")
    return InputError(f"{str(error).rstrip('.')}. It was read as a drawing: {cure}")


def inline_files(mapping: Mapping[str, Any], folder: Path) -> tuple[dict[str, Any], list[Path]]:
    """The mapping with `drawing: FILE` or `mesh: FILE` replaced by data, and the files read.

    A drawing's description and launch stand wherever the mapping gives none of its own.
    """
    inlined, files = dict(mapping), []
    reading = validated(Reading, {key: mapping.get(key) for key in Reading.model_fields})
    readers: dict[str, Callable[[Path], dict[str, Any]]] = {
        "drawing": _drawing_file_mapping,
        "mesh": partial(
            mesh_mapping, reading=reading, worked_on=bool({"shapes", "print"} & set(mapping))
        ),
    }
    _check_rows(mapping.get("drawing"))
    for key, read in readers.items():
        if isinstance(name := mapping.get(key), str):
            if not name.isprintable():
                raise FieldError(f"{key}: expected the name of a file, on one line", (key,))
            files.append(folder / typed_path(name))
            try:
                found = read(files[-1])
            except InputError as error:
                raise FieldError(str(error), (key,)) from None
            inlined = found | inlined | {key: found[key]}
    if _is_3mf(mapping.get("mesh")) and unit_symbol(mapping.get("unit")) not in (None, MESH_UNIT):
        cure = "remove unit, and set scale if its size is wrong"
        raise FieldError(f"a 3MF has its own unit; {cure}", ("unit",))
    return inlined, files


def _is_3mf(name: object) -> bool:
    return isinstance(name, str) and name.lower().endswith(".3mf")


def _check_rows(drawing: object) -> None:
    """YAML takes a row of # with no quotes for a comment."""
    is_block = isinstance(drawing, str) and "\n" in drawing
    if is_block or (isinstance(drawing, list) and None in drawing):
        raise FieldError(
            "drawing: expected the name of a file, or a list of rows in quotes, "
            'such as ["#", "####", "#"]',
            ("drawing",),
        )


def mesh_mapping(
    path: Path, reading: Reading | None = None, worked_on: bool = False
) -> dict[str, Any]:
    """The body in a bare mesh file, taken to be in millimetres and of solid PLA."""
    if path.suffix.lower() not in _READABLE:
        raise InputError(
            f"{path} is not a kind of mesh that is read; export it as .stl, .obj or .3mf"
        )
    _check_file(path, MAX_MESH_BYTES)
    return {
        "mesh": read_mesh(path, reading or Reading(), worked_on),
        "unit": MESH_UNIT,
        "density": MESH_DENSITY,
    }


def _drawing_file_mapping(path: Path) -> dict[str, Any]:
    _check_file(path, MAX_DRAWING_BYTES)
    try:
        return drawing_mapping(path.read_text(encoding="utf-8-sig"), str(path))
    except UnicodeDecodeError:
        error = InputError(f"{path} is not UTF-8 text; save it as UTF-8")
        raise _as_no_drawing(path, error) from None


def _check_file(path: Path, limit: int) -> None:
    try:
        if not path.is_file():
            raise InputError(
                f"there is no file {path}; a path is relative to the file that names it"
            )
        with path.open("rb") as file:
            size = file.seek(0, 2)
    except OSError as error:
        raise InputError(f"can't read {path}: {error.strerror}") from None
    if size > limit:
        raise InputError(f"{path} is over the limit of {limit // 10**6} MB; make it coarser")
