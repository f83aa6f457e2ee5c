"""The schema of a config's `arena`: a ring or a polygon, and any balls besides the first."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from sweep.inputs.fields import FaultAt, Fields, Number, whole
from sweep.models.backend import Floats
from sweep.models.design import Numbers, SchemaDesign

MAX_CORNERS = 1000
MAX_BALLS = 16
MAX_LENGTH = 1e6  # metres
MAX_SPEED = 1e12  # m/s; its square is still a float32

Coordinate = Annotated[Number, Field(ge=-MAX_LENGTH, le=MAX_LENGTH)]
Length = Annotated[Number, Field(gt=0), Field(ge=1 / MAX_LENGTH, le=MAX_LENGTH)]
Points = tuple[tuple[Coordinate, ...], ...]

# The keys of each form of arena, with their defaults.
_FORMS: dict[str, dict[str, Any]] = {
    "a ring": {"radius": 1, "gap": 0, "gap_angle": -90, "rpm": 0},
    "a polygon of points": {"points": None, "scale": 1, "rotation": 0},
    "a regular polygon": {"sides": None, "radius": 1, "rotation": 0},
}
_UNITS = {"sides": "", "scale": "", "rpm": "rpm", "speed": "m/s"}  # of the keys that aren't lengths
_UNITS |= dict.fromkeys(["gap", "gap_angle", "rotation", "angle"], "deg")


def _corners(points: Points) -> Points:
    """The corners of a simple polygon, without repeats such as a last one that closes the loop."""
    from shapely import LinearRing

    for index, point in enumerate(points):
        if len(point) != 2:
            raise FaultAt("a corner is two numbers, as in [0.5, -1]", index)
    following = points[1:] + points[:1]
    corners = tuple(point for point, after in zip(points, following, strict=True) if point != after)
    if len(corners) < 3:
        raise ValueError("a polygon needs at least 3 different corners")
    if not LinearRing(corners).is_simple:
        raise ValueError("the outline crosses or touches itself; list its corners in order")
    return corners


class ExtraBall(Fields):
    """The launch of a further ball. That of the first ball is among the run's parameters."""

    x: Coordinate
    y: Coordinate
    speed: Annotated[Number, Field(ge=0, le=MAX_SPEED)] = 0.0
    angle: Number = 0.0

    @classmethod
    def unit_of(cls, key: str) -> str | None:
        return _UNITS.get(key, "m")


class Arena(Fields):
    """The wall. Lengths are in metres, and angles in degrees anticlockwise from the x axis."""

    shape: Literal["ring", "polygon"]
    radius: Length | None = None
    gap: Annotated[Number, Field(ge=0, le=360)] | None = None
    gap_angle: Number | None = None
    rpm: Annotated[Number, Field(ge=-1e6, le=1e6)] | None = None
    sides: Annotated[float, Field(ge=3, le=MAX_CORNERS), BeforeValidator(whole)] | None = None
    points: Annotated[Points, Field(max_length=MAX_CORNERS), AfterValidator(_corners)] | None = None
    scale: Length | None = None
    rotation: Number | None = None
    balls: Annotated[tuple[ExtraBall, ...], Field(max_length=MAX_BALLS - 1)] = ()

    @classmethod
    def unit_of(cls, key: str) -> str | None:
        return None if key == "shape" else _UNITS.get(key, "m")

    @model_validator(mode="before")
    @classmethod
    def _with_defaults(cls, data: Any) -> Any:
        """Defaults are written out, so that a stored definition never depends on them."""
        if not isinstance(data, dict):
            return data
        empty = [key for key in cls.model_fields if data.get(key) is None]
        given = {key: value for key, value in data.items() if key not in empty}
        return _FORMS[_form(given)] | given if "shape" in given else given

    @model_validator(mode="after")
    def _is_one_form(self) -> Self:
        if self.shape == "polygon" and self.points is None and self.sides is None:
            raise FaultAt("a polygon needs its points, or a number of sides; add one", "shape")
        given = self.model_dump(exclude_none=True, exclude={"balls"})
        form = _form(given)
        for key in given:
            if key not in ("shape", *_FORMS[form]):
                raise FaultAt(f"{form} has no {key}; it takes {', '.join(_FORMS[form])}", key)
        return self

    @property
    def corners(self) -> Floats:
        """A polygon's corners as (n, 2). A regular one stands on a side until it is rotated."""
        if self.sides:
            turns = (np.arange(self.sides) + 0.5) / self.sides - 0.25
            vertices = np.exp(2j * np.pi * turns) * (self.radius or 1)
        else:
            vertices = np.array(self.points) @ [1, 1j] * self.scale
        vertices *= np.exp(1j * np.radians(self.rotation or 0))
        return np.column_stack([vertices.real, vertices.imag])

    @property
    def bounds(self) -> Floats:
        """The wall's bounding box, as [[x_min, y_min], [x_max, y_max]]."""
        if self.shape == "ring":
            return np.array([[-1.0, -1.0], [1.0, 1.0]]) * (self.radius or 1)
        corners = self.corners
        return np.array([corners.min(axis=0), corners.max(axis=0)])

    @property
    def size(self) -> float:
        """Half the longer side of the bounding box."""
        return float(np.ptp(self.bounds, axis=0).max() / 2)

    def outline(self, time: float) -> Floats:
        """The wall at a time, as a polyline of (n, 2) points. A ring's leaves out its gap."""
        if self.shape == "polygon":
            return np.vstack([self.corners, self.corners[:1]])
        middle, half = (self.gap_angle or 0) + 6 * (self.rpm or 0) * time, (self.gap or 0) / 2
        angles = np.radians(middle + np.linspace(half, 360 - half, 181))
        return np.column_stack([np.cos(angles), np.sin(angles)]) * self.size


def _form(given: Mapping[str, Any]) -> str:
    if given["shape"] == "ring":
        return "a ring"
    return "a polygon of points" if "points" in given else "a regular polygon"


class ArenaDesign(SchemaDesign):
    """An arena as a `Design`, with axes such as `gap` and `ball2.speed`."""

    schema = Arena

    def _locate_numbers(self) -> Numbers:
        found: Numbers = {key: ((key,), it) for key, it in self.subject if isinstance(it, float)}
        for index, ball in enumerate(self.subject.balls):
            found |= {f"ball{index + 2}.{key}": (("balls", index, key), it) for key, it in ball}
        return found

    @staticmethod
    def unit(key: str) -> str:
        return _UNITS.get(key.rpartition(".")[2], "m")

    def warnings(self, swept: Sequence[str], variants: Sequence[Mapping[str, float]]) -> list[str]:
        if self.subject.gap == 0 and "gap" not in swept and "gap_angle" in swept:
            return [f"{self.name} has no gap, so arena.gap_angle changes nothing; give it a gap"]
        return []
