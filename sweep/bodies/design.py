"""A body as it is written: checked once, then built for each value of the numbers being swept."""

import json
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from sweep.bodies.body import Body
from sweep.bodies.builder import Workshop, build_body
from sweep.bodies.csg.shapes import NOT_LENGTHS
from sweep.bodies.schema import BodyFile, Inertia
from sweep.bodies.validation import (
    idle_cuts,
    slips_of_change,
    slips_of_drawing,
    slips_of_magnitude,
    slips_of_shape,
)
from sweep.errors import FieldError, KeyPath
from sweep.inputs.fields import shown, suggestion, validated

_MEASURED = ("mass", "center_of_mass", "inertia")

_NOT_LENGTHS = {"mass": "kg", "scale": "", "infill": "", **NOT_LENGTHS}

Edits = frozenset[tuple[KeyPath, float]]


class BodyDesign:
    """Raises FieldError, whose path lies inside the mapping, unless the body can be built."""

    def __init__(self, name: str, mapping: Mapping[str, Any]) -> None:
        self.name = name
        self.file: BodyFile = validated(BodyFile, mapping)
        self._lines: tuple[str, ...] = tuple(mapping.get("drawing") or ())  # as typed
        self._paths = _number_paths(self.file)
        self._body = build_body(name, self.file)
        self._json = json.dumps(self.definition)

    @property
    def definition(self) -> dict[str, Any]:
        return self.file.model_dump(mode="json", exclude_none=True)

    @property
    def identity(self) -> dict[str, Any]:
        remarks = ("description", "launch")
        return {k: v for k, v in self.definition.items() if k not in remarks and v != {}}

    def numbers(self) -> dict[str, float | None]:
        definition = _spelt_out(self.definition)
        definition.setdefault("scale", 1)
        written = {key: _holder(definition, at).get(at[-1]) for key, at in self._paths.items()}
        return {
            key: None if isinstance(it, str | None) else float(it) for key, it in written.items()
        }

    @staticmethod
    def unit(key: str) -> str:
        """The unit of one of `numbers`."""
        holder, _, name = key.rpartition(".")
        return "kg m^2" if holder == "inertia" else _NOT_LENGTHS.get(name, "m")

    def build(self, changes: Mapping[str, float]) -> Body:
        if not changes:
            return self._body
        return _WORKSHOP.build((self.name, self._json, self._edits(changes)))

    def build_ahead(self, every: Iterable[Mapping[str, float]]) -> None:
        """On all cores, if they are many, so that `build` finds them done."""
        known = (changes for changes in every if changes and changes.keys() <= self._paths.keys())
        _WORKSHOP.build_ahead([(self.name, self._json, self._edits(each)) for each in known])

    def changed(self, changes: Mapping[str, float]) -> "BodyDesign":
        """The design that has these values written in it."""
        definition = _edited(self._json, self._edits(changes))
        if isinstance(center := definition.get("center_of_mass"), dict) and [*center] == ["z"]:
            definition["center_of_mass"] = center["z"]
        if self.file.mesh:
            definition["mesh"]["source"] = self.file.mesh.source
        return BodyDesign(self.name, definition)

    def _edits(self, changes: Mapping[str, float]) -> Edits:
        for key in changes:
            if key not in self._paths:
                cure = suggestion(key, self._paths)
                raise FieldError(f"{self.name} has no parameter {shown(key)}; {cure}")
        if {"center_of_mass", "center_of_mass.z"} <= changes.keys():
            raise FieldError("center_of_mass and center_of_mass.z are one number; give one of them")
        return frozenset((self._paths[key], value) for key, value in changes.items())

    @property
    def measured(self) -> list[str]:
        """The mass properties that are written, and so don't follow the geometry."""
        return [key for key in _MEASURED if getattr(self.file, key) is not None]

    def warnings(
        self, swept: Sequence[str], variants: Sequence[Mapping[str, float]] = ({},)
    ) -> list[str]:
        found = self._about_fixed_values(swept)
        for changes in variants:
            slips = slips_of_magnitude(self._file_with(changes), self.build(changes))
            if slips := slips or slips_of_change(self.file, self._body, self._lengths(changes)):
                typed = " ".join(f"body.{key}={each:.12g}" for key, each in changes.items())
                found += [f"with {typed}, " * bool(typed) + each for each in slips]
                break
        if self.file.drawing:
            return found + slips_of_drawing(self.name, self._lines, bool(self.file.mass))
        files = map(self._file_with, variants or [{}])
        return found + idle_cuts(self.name, files) + slips_of_shape(self.file, self._body)

    def _file_with(self, changes: Mapping[str, float]) -> BodyFile:
        if not changes:
            return self.file
        file: BodyFile = validated(BodyFile, _edited(self._json, self._edits(changes)))
        return file.model_copy(update={"mesh": self.file.mesh})  # which knows its file

    def _lengths(self, changes: Mapping[str, float]) -> list[tuple[float, float]]:
        """Each length among the changes: as it is written, and as it is now."""
        written = self.numbers() if changes else {}
        return [(written[key] or 0, it) for key, it in changes.items() if self.unit(key) == "m"]

    def _about_fixed_values(self, swept: Sequence[str]) -> list[str]:
        fixed = self.measured
        dimensions = [key for key in swept if key.partition(".")[0] not in _MEASURED]
        if not (fixed and dimensions):
            return []
        return [
            f"sweeping body.{', body.'.join(dimensions)} leaves the measured {', '.join(fixed)} "
            f"of {self.name} unchanged; remove what should be computed from the body file"
        ]


def mass_properties(body: Body) -> dict[str, float]:
    """By the keys that would set them."""
    moments = {"x": body.inertia_x, "y": body.inertia_y, "axial": body.inertia_axial}
    moments |= {"transverse": body.inertia_transverse}
    moments |= {"xy": body.inertia[0, 1], "xz": body.inertia[0, 2], "yz": body.inertia[1, 2]}
    return {
        "mass": body.mass,
        "center_of_mass": body.center_of_mass,
        **{f"center_of_mass.{axis}": it for axis, it in zip("xyz", body.center, strict=True)},
        **{f"inertia.{key}": each for key, each in moments.items()},
    }


def _number_paths(file: BodyFile) -> dict[str, KeyPath]:
    """Where each number that can be swept sits in the definition."""
    keys = ["mass", *(["row_height"] if file.drawing else ["density", "scale"])]
    keys += ["print.wall", "print.infill"] * (not file.drawing)
    paths: dict[str, KeyPath] = {key: tuple(key.split(".")) for key in keys}
    paths["center_of_mass"] = ("center_of_mass", "z")
    paths |= {f"center_of_mass.{key}": ("center_of_mass", key) for key in "xyz"}
    given = file.inertia or Inertia()
    moments = ("x", "y") if given.x else ("transverse",) + ("x", "y") * (not given.transverse)
    paths |= {f"inertia.{key}": ("inertia", key) for key in ("axial", *moments, "xy", "xz", "yz")}
    for index, entry in enumerate(file.shapes or ()):
        for key in type(entry.shape).model_fields:
            if entry.shape.name and key not in ("name", "points"):
                paths[f"{entry.shape.name}.{key}"] = ("shapes", index, entry.kind, key)
    return paths


def _spelt_out(definition: dict[str, Any]) -> dict[str, Any]:
    if isinstance(z := definition.get("center_of_mass"), float):
        definition["center_of_mass"] = {"z": z}
    return definition


def _holder(definition: Any, path: KeyPath) -> dict[Any, Any]:
    """The mapping that holds the last key of a path."""
    for part in path[:-1]:
        definition = definition[part] if isinstance(part, int) else definition.setdefault(part, {})
    return definition


def _edited(text: str, edits: Edits) -> dict[str, Any]:
    definition = _spelt_out(json.loads(text))
    for path, value in edits:
        _holder(definition, path)[path[-1]] = value
    return definition


def _build(name: str, text: str, edits: Edits) -> Body:
    return build_body(name, validated(BodyFile, _edited(text, edits)))


_WORKSHOP = Workshop(_build)  # by content, since a results folder has its own copy of each design
