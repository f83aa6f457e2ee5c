"""The shapes of a body file: their keys, where they sit, and their edges."""

import re
from collections.abc import Sequence
from contextlib import suppress
from itertools import pairwise
from typing import Annotated, Any, ClassVar, NamedTuple, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from sweep.bodies.csg.slabs import Edge
from sweep.bodies.mass import Triangles
from sweep.bodies.materials import MATERIALS, material_name
from sweep.errors import FieldError, shown, suggestion
from sweep.inputs.fields import FaultAt, Fields, NonNegative, Number, Whole
from sweep.inputs.plausible import Plausible
from sweep.inputs.units import number

MAX_SHAPES = 100  # copies included
MAX_POINTS = 5000  # of all the profiles of a body together
SHORTEST, LONGEST = 1e-6, 1e4  # metres

NOT_LENGTHS = {"density": "kg/m^3", "turn": "deg", "copies": ""}  # the other keys, with their units

_NAME = r"[^\W\d]\w*"


def _length(value: object) -> float:
    length = _coordinate(value)
    if length < SHORTEST:
        raise ValueError(f"expected a length of at least {SHORTEST:g} m, not {shown(length)}")
    return length


def _coordinate(value: object) -> float:
    coordinate = number(value)
    if abs(coordinate) > LONGEST:
        limit = f"the limit of {LONGEST:g}"
        raise ValueError(f"{shown(coordinate)} is past {limit}; lengths are metres")
    return coordinate


def _height(value: object) -> float | str:
    if isinstance(value, str) and re.fullmatch(rf"{_NAME}\.\w+", value.strip()):
        return value.strip()
    return _coordinate(value)


def _point(value: object) -> object:
    if not isinstance(value, list | tuple) or len(value) != 2:
        raise ValueError("each point is two numbers, [radius, z], written with decimal points")
    return value


def _at_most(key: str, length: float, most: float, limit: str) -> None:
    """Refuse a length that another limits. One that is far over may be in another unit."""
    if length > most:
        hint = Plausible(0, most).hint(length, "m") if length > 10 * most else ""
        raise FaultAt(f"{key} can't exceed {limit}: {length:g} m is over {most:g} m{hint}", key)


def _name(name: str) -> str:
    if not re.fullmatch(_NAME, name) or name in ("inertia", "center_of_mass"):
        raise ValueError(f"{shown(name)} can't name a shape; use one word, such as stem")
    return name


Length = Annotated[float, BeforeValidator(_length)]
Radius = Annotated[float, Field(ge=0), BeforeValidator(_coordinate)]
Height = Annotated[float | str, BeforeValidator(_height)]  # a z, or such as stem.top
Coordinate = Annotated[float, BeforeValidator(_coordinate)]
Point = Annotated[tuple[Radius, Coordinate], BeforeValidator(_point)]
Density = Annotated[NonNegative, Field(le=1e9)]
MaterialName = Annotated[str, BeforeValidator(material_name)]


def with_density(keys: dict[str, Any]) -> dict[str, Any]:
    """The keys of a body or a shape, with its material's density unless it has its own."""
    if keys.get("material") is not None and keys.get("density") is None:
        with suppress(ValueError):  # which the check of `material` reports
            return keys | {"density": MATERIALS[material_name(keys["material"])].density}
    return keys


class Shape(Fields):
    """The keys that every shape has. A bare instance stands for a body's mesh."""

    anchor: ClassVar[str]  # the key that places it along the axis
    name: Annotated[str, AfterValidator(_name)] | None = None
    material: MaterialName | None = None
    density: Density | None = None
    x: Coordinate | None = None
    y: Coordinate | None = None
    copies: Annotated[Whole, Field(ge=1, le=MAX_SHAPES)] | None = None  # evenly round the axis

    @classmethod
    def unit_of(cls, key: str) -> str | None:
        return None if key in ("name", "material") else NOT_LENGTHS.get(key, "m")

    @model_validator(mode="before")
    @classmethod
    def _with_density(cls, data: Any) -> Any:
        return with_density(data) if isinstance(data, dict) else data

    @property
    def is_round(self) -> bool:
        """Whether it is a solid of revolution about the body's axis."""
        return not (self.x or self.y)

    def edges(self, at: float) -> list[Edge]:
        """The boundary in the (r, z) plane of the shape's axis, with `anchor` at this height."""
        raise NotImplementedError


class _Centered(Shape):
    anchor = "z"
    z: Height = 0.0


class _Standing(Shape):
    anchor = "bottom"
    bottom: Height = 0.0
    length: Length

    def _frustum(self, at: float, lower: float, upper: float) -> list[Edge]:
        return [Edge(at, at + self.length, 0, 0), Edge(at, at + self.length, lower, upper)]


class Sphere(_Centered):
    radius: Length

    def edges(self, at: float) -> list[Edge]:
        return _spheroid(at, self.radius, self.radius)


class Spheroid(_Centered):
    radius: Length
    length: Length

    def edges(self, at: float) -> list[Edge]:
        return _spheroid(at, self.radius, self.length / 2)


class Ellipsoid(_Centered):
    radius_x: Length
    radius_y: Length
    length: Length
    turn: Number | None = None  # degrees about z

    @property
    def is_round(self) -> bool:
        return super().is_round and self.radius_x == self.radius_y

    def edges(self, at: float) -> list[Edge]:
        return _spheroid(at, self.radius_x, self.length / 2)


class Box(_Standing):
    width: Length
    depth: Length
    turn: Number | None = None
    edge_radius: Radius | None = None  # to which all its edges and corners are rounded

    @model_validator(mode="after")
    def _has_room(self) -> Self:
        most = min(self.width, self.depth, self.length) / 2
        _at_most("edge_radius", self.edge_radius or 0, most, "half the shortest side")
        return self

    @property
    def is_round(self) -> bool:
        return False

    def edges(self, at: float) -> list[Edge]:
        return self._frustum(at, self.width / 2, self.width / 2)


class Egg(_Centered):
    """Two half-spheroids that meet at `z`, where the egg is widest."""

    radius: Length
    below: Length
    above: Length

    def edges(self, at: float) -> list[Edge]:
        lower = [edge._replace(z1=at) for edge in _spheroid(at, self.radius, self.below)]
        return lower + [edge._replace(z0=at) for edge in _spheroid(at, self.radius, self.above)]


class Torus(_Centered):
    radius: Length  # of the tube's centre line
    tube_radius: Length

    @model_validator(mode="after")
    def _has_a_hole(self) -> Self:
        _at_most("tube_radius", self.tube_radius, self.radius, "radius, that of the tube's centre")
        return self

    def edges(self, at: float) -> list[Edge]:
        ring, tube = self.radius, self.tube_radius
        return [Edge(at - tube, at + tube, ring, ring, bulge, at, tube) for bulge in (-tube, tube)]


class Cylinder(_Standing):
    radius: Length

    def edges(self, at: float) -> list[Edge]:
        return self._frustum(at, self.radius, self.radius)


class Cone(_Standing):
    bottom_radius: Radius = 0.0
    top_radius: Radius = 0.0

    @model_validator(mode="after")
    def _has_width(self) -> Self:
        if max(self.bottom_radius, self.top_radius) < SHORTEST:
            raise FaultAt("a cone needs a bottom_radius or a top_radius above 0")
        return self

    def edges(self, at: float) -> list[Edge]:
        return self._frustum(at, self.bottom_radius, self.top_radius)


class Profile(_Centered):
    """A path that is joined to the axis at both ends, unless it ends where it began."""

    points: Annotated[tuple[Point, ...], Field(min_length=2, max_length=MAX_POINTS)]

    @model_validator(mode="after")
    def _encloses_an_area(self) -> Self:
        import shapely

        if not shapely.LineString(self.points).is_simple:
            raise FaultAt("the profile crosses itself; list its points in order", "points")
        if shapely.Polygon(self._loop()).area < SHORTEST**2:
            raise FaultAt("the profile encloses nothing; each point is [radius, z]", "points")
        return self

    def _loop(self) -> list[tuple[float, float]]:
        first, last = self.points[0], self.points[-1]
        by_axis = [] if first == last else [(0.0, last[1]), (0.0, first[1])]
        return [*self.points, *by_axis, first, first]

    def edges(self, at: float) -> list[Edge]:
        return polygon_edges([(r, at + z) for r, z in self._loop()])


class ShapeItem(Fields):
    """An item of `shapes`: one kind, with its keys."""

    sphere: Sphere | None = None
    cylinder: Cylinder | None = None
    cone: Cone | None = None
    torus: Torus | None = None
    spheroid: Spheroid | None = None
    egg: Egg | None = None
    profile: Profile | None = None
    ellipsoid: Ellipsoid | None = None
    box: Box | None = None

    @model_validator(mode="before")
    @classmethod
    def _is_one_shape(cls, data: Any) -> Any:
        if isinstance(data, dict) and (len(data) != 1 or None in data.values()):
            raise FaultAt(
                "each item of shapes is one shape with its keys inside it, "
                "such as `- sphere: {radius: 0.015, z: 0}`"
            )
        return data

    @property
    def kind(self) -> str:
        return next(iter(self.model_fields_set))

    @property
    def shape(self) -> Shape:
        return getattr(self, self.kind)

    def scaled(self, scale: float) -> Self:
        """A copy with every length multiplied by `scale`, and without its material."""
        changes: dict[str, Any] = {"material": None, "density": None}
        for key, each in self.shape if scale != 1 else ():
            if key == "points":
                changes[key] = tuple((r * scale, z * scale) for r, z in each)
            elif isinstance(each, float) and key not in NOT_LENGTHS:
                changes[key] = each * scale
        return self.model_copy(update={self.kind: self.shape.model_copy(update=changes)})


class Placed(NamedTuple):
    """A shape whose height on the axis is known."""

    shape: Shape
    edges: list[Edge]
    triangles: Triangles | None = None  # of a mesh, which then has edges only for its span

    @property
    def is_round(self) -> bool:
        return self.shape.is_round and not self.triangles

    @property
    def span(self) -> tuple[float, float]:
        return min(edge.z0 for edge in self.edges), max(edge.z1 for edge in self.edges)


def placed_shapes(entries: Sequence[ShapeItem], earlier: Sequence[Placed] = ()) -> list[Placed]:
    """The earlier shapes and these, with references such as `stem.top` resolved."""
    placed = list(earlier)
    heights = {name: z for each in earlier for name, z in _named_heights(each).items()}
    for index, entry in enumerate(entries):
        shape, path = entry.shape, ("shapes", index, entry.kind)
        key, at = shape.anchor, getattr(shape, shape.anchor)
        if isinstance(at, str) and at not in heights:
            cure = suggestion(at, heights) if heights else "give an earlier shape that name"
            raise FieldError(f"{key}: {shown(at)} is not on an earlier shape; {cure}", (*path, key))
        placed.append(Placed(shape, shape.edges(heights[at] if isinstance(at, str) else at)))
        if f"{shape.name}.top" in heights:
            raise FieldError(f"two shapes are named {shape.name}; rename one", (*path, "name"))
        heights |= _named_heights(placed[-1]) if shape.name else {}
    return placed


def polygon_edges(loop: Sequence[Sequence[float]]) -> list[Edge]:
    """The edges of a closed loop of points (r, z), except the horizontal ones."""
    sides = (sorted(pair) for pair in pairwise((z, r) for r, z in loop))
    return [Edge(z0, z1, r0, r1) for (z0, r0), (z1, r1) in sides if z1 > z0]


def _spheroid(at: float, radius: float, semi_axis: float) -> list[Edge]:
    span = at - semi_axis, at + semi_axis
    return [Edge(*span, 0, 0), Edge(*span, 0, 0, radius, at, semi_axis)]


def _named_heights(placed: Placed) -> dict[str, float]:
    (bottom, top), name = placed.span, placed.shape.name
    return {f"{name}.bottom": bottom, f"{name}.middle": (bottom + top) / 2, f"{name}.top": top}
