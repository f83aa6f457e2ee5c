"""Checks what people type into configs and designs with pydantic, and words what is wrong."""

import difflib
import math
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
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

from sweep.errors import FieldError, KeyPath
from sweep.inputs import commas, units

_DECIMAL = r"[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?"
WITH_UNIT = re.compile(
    r"([-+]?[.,]?\d[\d.,]*(?:[eE][-+]?\d+)?)\s*"
    r'((?:(?![eE][-+]?\d)[^\W\d_]|[°%"]|(?:(?<=\s)1)?/(?! ?\d)).*)'
)
_LONGEST_QUOTE = 40
_ALIKE = 0.65  # of words that begin differently; duration is not like friction
_EXPECTED = {
    "model_type": "a mapping of keys to values",
    "dict_type": "a mapping of keys to values",
    "list_type": "a list",
    "tuple_type": "a list",
    "string_type": "text",
    "bool_type": "true or false",
    "bool_parsing": "true or false",
    "literal_error": "{expected}",
    "greater_than": "more than {gt:,.12g}",
    "greater_than_equal": "{ge:,.12g} or more",
    "less_than": "less than {lt:,.12g}",
    "less_than_equal": "{le:,.12g} or less",
}


class FaultAt(ValueError):
    """What a validator raises to blame a key or an index below the value that it was given."""

    def __init__(self, message: str, *path: str | int) -> None:
        super().__init__(message)
        self.path: KeyPath = path


def shown(value: object) -> str:
    """A typed value as a message quotes it: short, and with no control characters."""
    if value is None:
        return "an empty value"
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, Mapping):
        return "a mapping"
    if isinstance(value, list | tuple):
        return "a list"
    if isinstance(value, float):
        return f"{value:.12g}"
    text = repr(str(value)) if isinstance(value, str) else str(value)
    return text if len(text) <= _LONGEST_QUOTE else text[:_LONGEST_QUOTE] + "..."


def printable(text: str) -> str:
    """The text with control and invisible characters spelt out."""
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)


def suggestion(word: object, known: Iterable[str]) -> str:
    """The end of a message about an unknown word: the likely one, or else all of them."""
    choices = list(known)
    typed = str(word)[:100].lower()
    # A shared prefix, such as `body.stem.`, is no likeness. It narrows the choice.
    prefixes = [typed[: dot.end()] for dot in re.finditer(r"\.", typed)]
    prefix = max(
        (it for it in prefixes if any(each.startswith(it) for each in choices)), default=""
    )
    choices = [each for each in choices if each.startswith(prefix)]
    rests = [each.removeprefix(prefix) for each in choices]
    rest = typed.removeprefix(prefix)
    close = [
        each
        for each in difflib.get_close_matches(rest, rests)
        if each[:1] == rest[:1]
        or rest in each
        or difflib.SequenceMatcher(None, each, rest).ratio() >= _ALIKE
    ]
    return f"did you mean {prefix}{close[0]}?" if close else f"choose from {', '.join(choices)}"


def number(value: object, unit: str | None = None) -> float:
    """A finite number, quoted or not. Raises ValueError with the cause and the cure.

    Given the `unit` that it is wanted in, it may be written with another.
    """
    if isinstance(value, str):
        value = _parse(value.strip().replace("−", "-"), unit)
    if isinstance(value, bool) or not hasattr(value, "__float__"):
        raise ValueError(f"expected a number, not {shown(value)}")
    try:
        result = float(value)
    except OverflowError:
        result = math.inf
    if not math.isfinite(result):
        raise ValueError(f"expected a finite number, not {result}")
    return result + 0.0  # -0.0 becomes 0.0


def _parse(text: str, unit: str | None) -> float:
    if re.fullmatch(rf"{_DECIMAL}|[-+]?(?i:nan|inf)", text):
        return float(text)
    amount, written = parts.groups() if (parts := WITH_UNIT.fullmatch(text)) else (text, "")
    if hint := commas.in_number(amount):
        raise ValueError(hint)
    if not (written and re.fullmatch(_DECIMAL, amount)):
        raise ValueError(f"expected a number, not {shown(text)}")
    if unit is None:
        raise ValueError(f"{shown(text)} takes no unit; write the number alone")
    return float(f"{float(amount) * units.factor(written, unit):.14g}")  # 15 mm is 0.015 exactly


def require_one_unit(values: Sequence[object], unit: str) -> None:
    """Raise ValueError for such as 1,2,3mm, whose bare numbers would be in `unit`, metres."""
    texts = [str(each).strip().replace("−", "-") for each in _flat(values)]
    bare = next((it for it in texts if re.fullmatch(_DECIMAL, it) and float(it)), None)
    written = {parts[2]: text for text in texts if (parts := WITH_UNIT.fullmatch(text))}
    for own, text in written.items() if bare else ():
        if not math.isclose(units.factor(own, unit), 1):
            meaning = f"in {unit}" if unit else "a plain number"
            cure = commas.before_unit(texts) or "Give each its unit"
            raise ValueError(
                f"{shown(text)} has a unit but {shown(bare)} has none, so it would be {meaning}. "
                f"{cure}"
            )


def _flat(values: Sequence[object]) -> Iterator[object]:
    for each in values:
        yield from _flat(each) if isinstance(each, list | tuple) else [each]


def _converted(value: Any, unit: str) -> Any:
    """With each amount that has a unit, in lists too, as a number."""
    if isinstance(value, list | tuple):
        require_one_unit(value, unit)
        return [_converted(each, unit) for each in value]
    has_unit = isinstance(value, str) and WITH_UNIT.fullmatch(value.strip().replace("−", "-"))
    return number(value, unit) if has_unit else value


def in_unit(unit: str) -> BeforeValidator:
    return BeforeValidator(lambda value: number(value, unit))


def whole(value: object) -> int:
    if not (result := number(value)).is_integer():
        raise ValueError(f"expected a whole number, not {shown(result)}")
    return int(result)


def typed_path(typed: str | Path) -> Path:
    """As a shell reads it: `~` is the home folder, and `~old` a plain name if it is no user's."""
    with suppress(ValueError):  # a name that no user can have
        typed = os.path.expanduser(typed)  # noqa: PTH111, since Path's raises for `~old`
    return Path(typed)


Number = Annotated[float, BeforeValidator(number)]
Whole = Annotated[int, BeforeValidator(whole)]
Positive = Annotated[float, Field(gt=0), BeforeValidator(number)]
NonNegative = Annotated[float, Field(ge=0), BeforeValidator(number)]


class Fields(BaseModel):
    """The base of typed mappings: frozen, and an unknown key is refused with a suggestion."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _known_keys_in_own_units(cls, data: Any) -> Any:
        if not isinstance(data, Mapping):
            return data
        known = [field.alias or name for name, field in cls.model_fields.items()]
        converted = dict(data)
        for key, value in data.items():
            if hint := commas.in_stray_key(key, value):
                raise FaultAt(hint)
            if key not in known:
                raise FaultAt(f"unknown key {shown(key)}; {suggestion(key, known)}", str(key))
            if (unit := cls.unit_of(key)) is not None:
                try:
                    converted[key] = _converted(value, unit)
                except ValueError as error:
                    raise FaultAt(f"{key}: {error}", key) from None
        return converted

    @classmethod
    def unit_of(cls, key: str) -> str | None:
        """What an amount that is written with a unit is converted to. None is for no amount."""
        return None


_adapter = cache(TypeAdapter)


def validated(kind: Any, data: object, context: object = None) -> Any:
    """`data` as a `kind`, which is any type that pydantic knows, or FieldError."""
    try:
        return _adapter(kind).validate_python(data, context=context)
    except ValidationError as error:
        raise _field_error(error) from None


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
    elif kind in _EXPECTED:
        message = f"expected {_EXPECTED[kind].format(**context)}, not {shown(fault['input'])}"
    elif kind == "too_long":
        message = (
            f"{context['actual_length']} entries are too many; at most {context['max_length']}"
        )
    elif kind == "too_short":
        message = f"too few entries; give at least {context['min_length']}"
    else:
        message = fault["msg"]
    key = next((part for part in reversed(path) if isinstance(part, str)), None)
    return FieldError(f"{key}: {message}" if key and key.isprintable() else message, path)
