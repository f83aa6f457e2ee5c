"""pydantic types for what people write in configs and designs, with errors in plain words."""

import difflib
import os
import re
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Annotated, Any

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    TypeAdapter,
    ValidationError,
    model_validator,
)

from sweep.errors import FieldError, KeyPath, shown, suggestion
from sweep.inputs.plausible import Plausible
from sweep.inputs.units import has_unit, number, require_one_unit

# The message for each of pydantic's error types.
_MESSAGES = {
    "model_type": "expected a mapping of keys to values, not {given}",
    "dict_type": "expected a mapping of keys to values, not {given}",
    "list_type": "expected a list, not {given}",
    "tuple_type": "expected a list, not {given}",
    "string_type": "expected text, not {given}",
    "bool_type": "expected true or false, not {given}",
    "bool_parsing": "expected true or false, not {given}",
    "literal_error": "expected {expected}, not {given}",
    "greater_than": "expected more than {gt:,.12g}, not {given}",
    "greater_than_equal": "expected {ge:,.12g} or more, not {given}",
    "less_than": "expected less than {lt:,.12g}, not {given}",
    "less_than_equal": "expected {le:,.12g} or less, not {given}",
    "too_long": "{actual_length} entries are too many; at most {max_length}",
    "too_short": "too few entries; give at least {min_length}",
}
_adapter = cache(TypeAdapter)


class FaultAt(ValueError):
    """A validator's error that blames a key or an index inside the value that it was given."""

    def __init__(self, message: str, *path: str | int) -> None:
        super().__init__(message)
        self.path: KeyPath = path


def in_unit(unit: str) -> BeforeValidator:
    """A validator that reads a number, and converts it to `unit` if it has another."""
    return BeforeValidator(lambda value: number(value, unit))


def whole(value: object) -> int:
    """An integer, which may be written as 3, 3.0 or 1e3. Raises ValueError."""
    if not (result := number(value)).is_integer():
        raise ValueError(f"expected a whole number, not {shown(result)}")
    return int(result)


def typed_path(typed: str | Path) -> Path:
    """The path with `~` expanded. As in a shell, `~old` is kept if no user is called old."""
    with suppress(ValueError):  # a name that no user can have
        typed = os.path.expanduser(typed)  # noqa: PTH111, since Path's raises for `~old`
    return Path(typed)


Number = Annotated[float, BeforeValidator(number)]
Whole = Annotated[int, BeforeValidator(whole)]
Positive = Annotated[float, Field(gt=0), BeforeValidator(number)]
NonNegative = Annotated[float, Field(ge=0), BeforeValidator(number)]


class Fields(BaseModel):
    """The base class of the input schemas. An unknown key is refused with a suggestion."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _check_keys_and_convert_units(cls, data: Any) -> Any:
        if not isinstance(data, Mapping):
            return data
        known = [field.alias or name for name, field in cls.model_fields.items()]
        converted = dict(data)
        for key, value in data.items():
            if key not in known:
                raise FaultAt(f"unknown key {shown(key)}; {_advice(str(key), known)}", str(key))
            if (unit := cls.unit_of(key)) is not None:
                try:
                    converted[key] = _convert_units(value, unit)
                except ValueError as error:
                    raise FaultAt(f"{key}: {error}", key) from None
        return converted

    @classmethod
    def unit_of(cls, key: str) -> str | None:
        """The unit that this key's value is converted to, or None if it takes no unit."""
        return None


def validated(kind: Any, data: object, context: object = None) -> Any:
    """Validate `data` as a `kind`, which is any type that pydantic knows. Raises FieldError."""
    try:
        return _adapter(kind).validate_python(data, context=context)
    except ValidationError as error:
        raise _field_error(error) from None


def _convert_units(value: Any, unit: str) -> Any:
    """The value with each amount that has a unit, in nested lists too, converted to `unit`."""
    if isinstance(value, list | tuple):
        require_one_unit(value, unit)
        return [_convert_units(each, unit) for each in value]
    return number(value, unit) if has_unit(value) else value


def _advice(key: str, known: list[str]) -> str:
    """For an unknown key. Calipers give diameters, and a drawing gives heights."""
    if "diam" in key.lower() and (radii := [it for it in known if "radius" in it]):
        alike = difflib.get_close_matches(re.sub(r"(?i)diam[a-z]*", "radius", key), radii, cutoff=0)
        return f"give {alike[0]}, which is half of it"
    if key.lower() == "height" and "length" in known:
        return "give length, which is along the axis"
    return suggestion(key, known)


def _field_error(error: ValidationError) -> FieldError:
    """The first of pydantic's complaints, in plain words, led by the key that it is about."""
    fault = error.errors()[0]
    kind, context = fault["type"], fault.get("ctx", {})
    path = tuple(part for part in fault["loc"] if part != "[key]")
    if kind == "missing":
        return FieldError(f"`{path[-1]}` is missing; add it", path[:-1])
    cause = context.get("error")
    if isinstance(cause, FaultAt):
        return FieldError(str(cause), path + cause.path)
    if cause is not None:
        message = str(cause)
    elif kind in _MESSAGES:
        message = _MESSAGES[kind].format(**context, given=shown(fault["input"]))
        if context.get("le") == 1:  # a share
            message += Plausible(high=1).hint(number(fault["input"]), "")
    else:
        message = fault["msg"]
    key = next((part for part in reversed(path) if isinstance(part, str)), None)
    return FieldError(f"{key}: {message}" if key and key.isprintable() else message, path)
