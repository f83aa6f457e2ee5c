"""The `Design` of a subject that needs no building: it is its mapping, once that is validated."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from functools import reduce
from operator import getitem
from typing import Any, ClassVar

from sweep.errors import FieldError, KeyPath, shown, suggestion
from sweep.inputs.fields import Fields, validated
from sweep.inputs.plausible import ANY, Plausible, bare_paths

# For each key that can be swept: its path in the definition, and its value.
Numbers = dict[str, tuple[KeyPath, float | None]]


class SchemaDesign(ABC):
    """A subclass names its `schema` and lists its numbers. A bad mapping raises FieldError."""

    schema: ClassVar[type[Fields]]

    def __init__(self, name: str, mapping: Mapping[str, Any]) -> None:
        self.name = name
        self.subject = validated(self.schema, mapping)
        self._numbers = self._locate_numbers()
        self._bare = set(bare_paths(mapping))

    @abstractmethod
    def _locate_numbers(self) -> Numbers: ...

    @staticmethod
    @abstractmethod
    def unit(key: str) -> str: ...

    @property
    def definition(self) -> dict[str, Any]:
        return self.subject.model_dump(mode="json", exclude_none=True)

    identity = definition

    def numbers(self) -> dict[str, float | None]:
        return {key: value for key, (_, value) in self._numbers.items()}

    def build(self, changes: Mapping[str, float | None]) -> Any:
        """The subject with some numbers changed. None unsets a number."""
        if not changes:
            return self.subject
        definition: Any = self.definition
        for key, value in changes.items():
            if key not in self._numbers:
                hint = suggestion(key, self._numbers)
                raise FieldError(f"{self.name} has no parameter {shown(key)}; {hint}")
            *parents, last = self._numbers[key][0]
            reduce(getitem, parents, definition)[last] = value
        return validated(self.schema, definition)

    def check_swept(  # noqa: B027
        self, swept: Sequence[str], variants: Sequence[Mapping[str, float]]
    ) -> None:
        """Any of its numbers may be swept."""

    def warnings(self, swept: Sequence[str], variants: Sequence[Mapping[str, float]]) -> list[str]:
        return []

    def check_units(self, variants: Sequence[Mapping[str, float]]) -> None:
        for key, (path, value) in self._numbers.items():
            if not value or path not in self._bare or all(key in it for it in variants):
                continue
            if refusal := self.plausible(key, {}).refusal(key, value, self.unit(key)):
                raise FieldError(refusal, path)

    def plausible(self, key: str, changes: Mapping[str, float]) -> Plausible:
        return ANY
