"""The keys of a body file (docs/reference/bodies.md), and their checks, as pydantic models."""

import math
from collections.abc import Mapping
from contextlib import suppress
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from sweep.bodies.csg.shapes import (
    MAX_POINTS,
    MAX_SHAPES,
    Density,
    Length,
    MaterialName,
    Profile,
    Shape,
    ShapeItem,
    with_density,
)
from sweep.bodies.drawing import ROW_HEIGHT, clean_rows
from sweep.inputs import units
from sweep.inputs.fields import FaultAt, Fields, NonNegative, Number, Positive, validated
from sweep.inputs.units import WITH_UNIT, number

UNITS = {"mm": 0.001, "cm": 0.01, "m": 1.0, "in": 0.0254}
MESH_UNIT = "mm"
MESH_DENSITY = 1240.0  # solid PLA

_UNITS_OF_KEYS = {
    "row_height": "m",
    "density": "kg/m^3",
    "scale": "",
    "mass": "kg",
    "center_of_mass": "m",
}
_SOURCES = ("shapes", "drawing", "mesh")
# Keys that are valid only with these sources of geometry.
_KEYS_BY_SOURCE = {
    ("shapes", "mesh"): ("print", "scale"),
    ("drawing",): ("row_height",),
    ("mesh",): ("unit", "upside_down", "up", "round"),
}


def _word_or_number(value: object) -> float | str:
    """A launch value. One with a unit stays text, since only a model knows how to convert it."""
    is_text = isinstance(value, str) and (value.isidentifier() or WITH_UNIT.fullmatch(value))
    return str(value) if is_text else number(value)


def _direction(value: object) -> object:
    """A direction such as +y, from any of y, Y and +Y."""
    return value.lower().rjust(2, "+") if isinstance(value, str) and value else value


def unit_symbol(value: object) -> object:
    """The key of UNITS, for any spelling of one."""
    if isinstance(value, str) and value not in UNITS:
        with suppress(ValueError):
            metres = units.factor(value.lower(), "m")
            return next((key for key, it in UNITS.items() if math.isclose(it, metres)), value)
    return value


def _point_or_z(value: object) -> object:
    if isinstance(value, list | tuple):
        raise ValueError("expected a z, or a mapping such as {x: 0.0001, y: 0, z: -0.002}")
    return validated(Center, value) if isinstance(value, Mapping) else number(value)


class Center(Fields):
    x: Number | None = None
    y: Number | None = None
    z: Number | None = None

    @classmethod
    def unit_of(cls, key: str) -> str | None:
        return "m"


class Inertia(Fields):
    """Entries of the inertia tensor, so a product of inertia is -∫xy dm."""

    axial: Positive | None = None
    transverse: Positive | None = None
    x: Positive | None = None
    y: Positive | None = None
    xy: Number | None = None
    xz: Number | None = None
    yz: Number | None = None

    @classmethod
    def unit_of(cls, key: str) -> str | None:
        return "kg m^2"

    @model_validator(mode="after")
    def _is_one_form(self) -> Self:
        if self.transverse and (self.x or self.y):
            raise FaultAt("inertia takes either transverse, or x and y")
        return self


class Print(Fields):
    wall: Length
    infill: Annotated[NonNegative, Field(le=1)]  # the share of the core that is matter
    # The wall's thickness where it faces up and where it faces down, if that differs:
    top: Length | None = None
    bottom: Length | None = None

    @classmethod
    def unit_of(cls, key: str) -> str | None:
        return "" if key == "infill" else "m"


_Pair = tuple[Number, Number]
_Row = tuple[Number, Number, Number]
_Loop = Annotated[tuple[_Pair, ...], Field(min_length=3)]
Up = Annotated[Literal["+x", "-x", "+y", "-y", "+z", "-z"], BeforeValidator(_direction)]


class MeshOptions(Fields):
    """The keys of a body file that say how its mesh is read."""

    up: Up | None = None
    round: bool | None = None


class Insert(Fields):
    """A part of a saved mesh that has its own material. It is round, or else has triangles."""

    name: str
    material: MaterialName | None = None
    density: Positive
    is_tip: bool
    section: tuple[_Loop, ...] | None = None
    triangles: str | None = None


class Measured(Fields):
    """The distribution of a saved mesh's mass, where that doesn't follow from its shape."""

    center: _Row
    inertia: tuple[_Row, _Row, _Row]  # over the mass


class Mesh(Fields):
    """The stored summary of a mesh file: in its unit, at density 1, with z = 0 at the bottom."""

    volume: Positive
    center_of_mass: Number
    inertia_axial: Positive
    inertia_transverse: Positive
    # Only if the mass is not balanced about z:
    offset: tuple[Number, Number] | None = None
    inertia_tensor: tuple[_Row, _Row, _Row] | None = None
    deviation: NonNegative | None = None  # from a solid of revolution, over the radius
    # Only if the convex hull is round: that hull's points (r, z), from the bottom up.
    outline: Annotated[tuple[_Pair, ...], Field(min_length=2)] | None = None
    # If both are stored, the section is drawn, and boolean operations use the triangles.
    section: Annotated[tuple[_Loop, ...], Field(min_length=1)] | None = None
    triangles: str | None = None
    # Only from the notes in a file that sweep saved:
    has_corners: bool | None = None  # the outline's points are no samples of a curve
    inserts: tuple[Insert, ...] | None = None
    measured: Measured | None = None
    is_saved: bool = Field(False, exclude=True)  # by sweep, so its units are right
    source: str | None = Field(None, exclude=True)  # the file's path, which isn't stored
    warnings: tuple[str, ...] = Field((), exclude=True)  # warnings from reading it

    @model_validator(mode="after")
    def _has_a_surface(self) -> Self:
        if not (self.triangles or (self.section and self.outline)):
            raise FaultAt("mesh takes the name of an .stl, .obj, .ply or .3mf file")
        return self


class BodyFile(MeshOptions):
    description: Annotated[str, Field(coerce_numbers_to_str=True)] | None = None
    launch: dict[str, Annotated[float | str, BeforeValidator(_word_or_number)]] | None = None
    shapes: tuple[ShapeItem, ...] | None = Field(None, min_length=1, max_length=MAX_SHAPES)
    drawing: Annotated[tuple[str, ...], AfterValidator(clean_rows)] | None = None
    row_height: Length | None = None
    mesh: Mesh | None = None
    unit: Annotated[Literal["mm", "cm", "m", "in"], BeforeValidator(unit_symbol)] | None = None
    upside_down: bool | None = None
    material: MaterialName | None = None
    density: Annotated[Density, Field(ge=1e-9)] | None = None
    print: Print | None = None
    scale: Annotated[Positive, Field(ge=1e-4, le=1e4)] | None = None
    mass: Annotated[Positive, Field(ge=1e-15, le=1e15)] | None = None
    center_of_mass: Annotated[float | Center, BeforeValidator(_point_or_z)] | None = None
    inertia: Inertia | None = None

    @classmethod
    def unit_of(cls, key: str) -> str | None:
        return _UNITS_OF_KEYS.get(key)

    @property
    def members(self) -> list[Insert | Shape]:
        """All that may have a material of its own: the mesh's inserts, and then the shapes."""
        inserts = (self.mesh and self.mesh.inserts) or ()
        return [*inserts, *(entry.shape for entry in self.shapes or ())]

    @model_validator(mode="before")
    @classmethod
    def _with_defaults(cls, data: Any) -> Any:
        """Defaults are written out, so that a stored definition never depends on them."""
        if not isinstance(data, dict):
            return data
        defaults: dict[str, Any] = {}
        if "drawing" in data:
            defaults = {"row_height": ROW_HEIGHT}
        data = with_density(data)
        if "mesh" in data and "drawing" not in data:
            defaults = {"unit": MESH_UNIT, "density": MESH_DENSITY, "upside_down": False}
        return data | {key: value for key, value in defaults.items() if data.get(key) is None}

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        given = [key for key in _SOURCES if getattr(self, key) is not None]
        if not given or ("drawing" in given and len(given) > 1):
            raise FaultAt("a body is shapes, a mesh, both of those, or a drawing", *given[1:2])
        for sources, keys in _KEYS_BY_SOURCE.items():
            for key in keys:
                if getattr(self, key) is not None and not set(given) & set(sources):
                    raise FaultAt(f"{key} goes with {' or '.join(sources)} only; remove it", key)
        return self

    @model_validator(mode="after")
    def _shapes_are_complete(self) -> Self:
        shapes = [entry.shape for entry in self.shapes or ()]
        if sum(len(each.points) for each in shapes if isinstance(each, Profile)) > MAX_POINTS:
            raise FaultAt(f"the profiles have over {MAX_POINTS} points; use fewer", "shapes")
        if sum(each.copies or 1 for each in shapes) > MAX_SHAPES:
            raise FaultAt(f"with their copies, the shapes are over {MAX_SHAPES}", "shapes")
        if self.density is None and any(each.density is None for each in shapes):
            if any(each.density for each in shapes):
                raise FaultAt("only some shapes have a density or a material; add the body's too")
            if self.mass is None:
                raise FaultAt("the body needs a density (kg/m^3), a material or a mass (kg)")
        return self
