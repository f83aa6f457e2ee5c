"""A system as a design, whose numbers can be swept: `system.moon.speed`, `system.moon.at.x`."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from sweep.errors import FieldError
from sweep.fields import Fields, shown, suggestion, validated
from sweep.models.particles.system import UNITS, System

AXES = "xyz"
_OPTIONAL = ("mass", "density", "speed", "length", "tension_stiffness", "scale")  # though unset


class SystemDesign:
    """Raises FieldError, whose path lies inside the mapping, unless it describes a system."""

    def __init__(self, name: str, mapping: Mapping[str, Any]) -> None:
        self.name = name
        self._system: System = validated(System, mapping)
        holders: dict[str, Fields] = dict(self._system.named)
        holders |= {"walls": self._system.walls} if self._system.walls else {}
        self._numbers = {
            f"{name}.{key}": value for name, it in holders.items() for key, value in _numbers(it)
        }

    @property
    def definition(self) -> dict[str, Any]:
        return self._system.model_dump(mode="json", exclude_none=True)

    @property
    def identity(self) -> dict[str, Any]:
        return self.definition

    def numbers(self) -> dict[str, float | None]:
        return self._numbers

    @staticmethod
    def unit(key: str) -> str:
        return UNITS.get([*key.split("."), ""][1], "m")

    def build(self, changes: Mapping[str, float]) -> System:
        if not changes:
            return self._system
        definition = self.definition
        groups = (next(iter(entry.values())) for entry in definition["groups"])
        holders = dict(zip(self._system.names, groups, strict=True))
        holders["walls"] = definition.get("walls", {})
        for key, value in changes.items():
            if key not in self._numbers:
                cure = suggestion(key, self._numbers)
                raise FieldError(f"{self.name} has no parameter {shown(key)}; {cure}")
            name, field, *axis = key.split(".")
            if axis:
                holders[name][field][AXES.index(axis[0])] = value
            else:
                holders[name][field] = value
            rival = {"mass": "density", "density": "mass"}.get(field)
            if f"{name}.{rival}" not in changes:
                holders[name].pop(rival, None)
        return validated(System, definition)

    def warnings(self, swept: Sequence[str], variants: Sequence[Mapping[str, float]]) -> list[str]:
        return []


def _numbers(holder: Fields) -> Iterator[tuple[str, float | None]]:
    for key, value in holder:
        if isinstance(value, tuple):
            yield from zip((f"{key}.{axis}" for axis in AXES), value, strict=True)
        elif isinstance(value, int | float) and not isinstance(value, bool):
            yield key, float(value)
        elif key in _OPTIONAL:
            yield key, None
