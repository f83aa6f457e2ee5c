"""The schema of a config's `arena`: a ring or a polygon, and any balls besides the first."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from sweep.errors import FieldError, shown, suggestion
from sweep.inputs.fields import FaultAt, Fields, Number, validated, whole
from sweep.models.backend import Floats

MAX_CORNERS = 1000
MAX_BALLS = 16
FARTHEST = 1e6  # metres, for any length
FASTEST = 1e12  # m/s; its square is still a float32

Coordinate = Annotated[Number, Field(ge=-FARTHEST, le=FARTHEST)]
Length = Annotated[Number, Field(gt=0), Field(ge=1 / FARTHEST, le=FARTHEST)]
Points = tuple[tuple[Coordinate, ...], ...]

# The keys of each form of arena, with their defaults.
_FORMS: dict[str, dict[str, Any]] = {
    "a ring": {"radius": 1, "gap": 0, "gap_angle": -90, "rpm": 0},
    "a polygon of points": {"points": None, "scale": 1, "rotation": 0},
    "a regular polygon": {"sides": None, "radius": 1, "rotation": 0},
}
_UNITS = {"sides": "", "scale": "", "rpm": "rpm", "speed": "m/s"}  # of the keys that aren't lengths
_UNITS |= dict.fromkeys(["gap", "gap_angle", "rotation", "angle"], "deg")


def _outline(points: Points) -> Points:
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


class Launch(Fields):
    x: Coordinate
    y: Coordinate
    speed: Annotated[Number, Field(ge=0, le=FASTEST)] = 0.0
    angle: Number = 0.0

    @classmethod
    def unit_of(cls, key: str) -> str | None:
        return _UNITS.get(key, "m")


class Arena(Fields):
    """Lengths are in metres, and angles in degrees anticlockwise from the x axis."""

    shape: Literal["ring", "polygon"]
    radius: Length | None = None
    gap: Annotated[Number, Field(ge=0, le=360)] | None = None
    gap_angle: Number | None = None
    rpm: Annotated[Number, Field(ge=-1e6, le=1e6)] | None = None
    sides: Annotated[float, Field(ge=3, le=MAX_CORNERS), BeforeValidator(whole)] | None = None
    points: Annotated[Points, Field(max_length=MAX_CORNERS), AfterValidator(_outline)] | None = None
    scale: Length | None = None
    rotation: Number | None = None
    balls: Annotated[tuple[Launch, ...], Field(max_length=MAX_BALLS - 1)] = ()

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
            places = np.exp(2j * np.pi * turns) * (self.radius or 1)
        else:
            places = np.array(self.points) @ [1, 1j] * self.scale
        places *= np.exp(1j * np.radians(self.rotation or 0))
        return np.column_stack([places.real, places.imag])

    @property
    def bounds(self) -> Floats:
        """The wall's bounding box, as [[x_min, y_min], [x_max, y_max]]."""
        if self.shape == "ring":
            return np.array([[-1.0, -1.0], [1.0, 1.0]]) * (self.radius or 1)
        corners = self.corners
        return np.array([corners.min(axis=0), corners.max(axis=0)])

    @property
    def size(self) -> float:
        """Half the width or the height, whichever is more."""
        return float(np.ptp(self.bounds, axis=0).max() / 2)

    def outline(self, time: float) -> Floats:
        """The wall as one line of (n, 2) points. A ring's runs from end to end of its gap."""
        if self.shape == "polygon":
            return np.vstack([self.corners, self.corners[:1]])
        middle, half = (self.gap_angle or 0) + 6 * (self.rpm or 0) * time, (self.gap or 0) / 2
        angles = np.radians(middle + np.linspace(half, 360 - half, 181))
        return np.column_stack([np.cos(angles), np.sin(angles)]) * self.size


def _form(given: Mapping[str, Any]) -> str:
    if given["shape"] == "ring":
        return "a ring"
    return "a polygon of points" if "points" in given else "a regular polygon"


class ArenaDesign:
    """An arena as a `Design`, whose numbers can be swept. A bad mapping raises FieldError."""

    def __init__(self, name: str, mapping: Mapping[str, Any]) -> None:
        self.name = name
        self._arena: Arena = validated(Arena, mapping)
        self._numbers = self.numbers()

    @property
    def definition(self) -> dict[str, Any]:
        return self._arena.model_dump(mode="json", exclude_none=True)

    @property
    def identity(self) -> dict[str, Any]:
        return self.definition

    def numbers(self) -> dict[str, float | None]:
        own = {key: value for key, value in self._arena if isinstance(value, float)}
        balls = enumerate(self._arena.balls, 2)
        return own | {f"ball{number}.{key}": value for number, ball in balls for key, value in ball}

    @staticmethod
    def unit(key: str) -> str:
        return _UNITS.get(key.rpartition(".")[2], "m")

    def build(self, changes: Mapping[str, float]) -> Arena:
        if not changes:
            return self._arena
        definition = self.definition
        for key, value in changes.items():
            if key not in self._numbers:
                cure = suggestion(key, self._numbers)
                raise FieldError(f"{self.name} has no parameter {shown(key)}; {cure}")
            ball, _, name = key.rpartition(".")
            holder = definition["balls"][int(ball.removeprefix("ball")) - 2] if ball else definition
            holder[name] = value
        return validated(Arena, definition)

    def warnings(self, swept: Sequence[str], variants: Sequence[Mapping[str, float]]) -> list[str]:
        if self._arena.gap == 0 and "gap" not in swept and "gap_angle" in swept:
            return [f"{self.name} has no gap, so arena.gap_angle changes nothing; give it a gap"]
        return []
