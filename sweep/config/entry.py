"""A value together with the place where the user wrote it, so that an error can point there."""

import math
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any

from pydantic import PlainValidator, ValidationInfo

from sweep.errors import FieldError, InputError, KeyPath, printable, shown, suggestion
from sweep.inputs.fields import validated
from sweep.inputs.plausible import Plausible
from sweep.inputs.units import has_unit, number
from sweep.models.spec import AUTO, Parameter, Spec, Value


@dataclass(frozen=True)
class Source:
    """Where values were written: a file, a dict or one NAME=VALUE argument."""

    label: str
    folder: Path = Path()  # what relative paths start from
    lines: Mapping[KeyPath, int] = field(default_factory=dict)
    # A file's floats, and any list with no spaces after its commas, as they were written.
    numerals: Mapping[KeyPath, str] = field(default_factory=dict)
    header: str = ""  # of a table's cell


@dataclass(frozen=True)
class Entry:
    """A value at `path` within a source."""

    value: Any  # None, a bool, a number, text, a DataFrame, or a list or dict of those
    source: Source
    path: KeyPath = ()

    @property
    def place(self) -> str:
        """`file:line` of the deepest part of the path that was written."""
        label, lines = printable(self.source.label), self.source.lines
        for depth in range(len(self.path), 0, -1):
            if self.path[:depth] in lines:
                return f"{label}:{lines[self.path[:depth]]}"
        return label

    @property
    def text(self) -> str:
        """A single value as it was written: 2.200, and not 2.2."""
        return self.source.numerals.get(self.path) or str(self.value)

    def error(self, message: str) -> InputError:
        return InputError(f"{self.place}: {sentence(printable(message))}")

    def located(self, error: InputError) -> InputError:
        """An error about this value, with its file and line put before the message."""
        inner = error.path if isinstance(error, FieldError) else ()
        return Entry(None, self.source, (*self.path, *inner)).error(str(error))

    def read(self, kind: Any, name: str, cure: str = "", context: object = None) -> Any:
        """The value as a `kind`. An error begins with `name` and ends with `cure`."""
        try:
            return validated(kind, self.value, context)
        except FieldError as error:
            if not cure and re.search(r"=0,\d+$", self.source.label):
                cure = "Commas separate values, so write a fraction with a decimal point."
            lead = "" if self.source.header else f"{name}: "  # a cell's place names its column
            message = f"{lead}{sentence(str(error))} {cure}".rstrip()
            raise self.located(FieldError(message, error.path)) from None

    def child(self, key: str | int) -> "Entry":
        return Entry(self.value[key], self.source, (*self.path, key))

    def items(self) -> list["Entry"]:
        """The items of a list, or else the value itself as the only item."""
        if not isinstance(self.value, list):
            return [self]
        return [self.child(index) for index in range(len(self.value))]

    def fields(self, name: str, example: str) -> dict[str, "Entry"]:
        """The entries of a mapping. `name` and `example` serve the error if this is not one."""
        return {key: self.child(key) for key in self.read(dict, name, f"Write it like `{example}`")}


def refuse_unknown(entries: Mapping[str, Entry], known: Iterable[str], what: str) -> None:
    names = list(known)
    for key, entry in entries.items():
        if key not in names:
            raise entry.error(f"{shown(key)} is not {what}; {suggestion(key, names)}")


def is_group(name: str, spec: Spec) -> bool:
    """Whether some parameters' names begin with this one, as `start.x` does with `start`."""
    return any(each.name.startswith(f"{name}.") for each in spec.parameters)


def flattened(entries: Mapping[str, Entry], spec: Spec) -> dict[str, Entry]:
    """The entries, with `start: {x: 0.1}` as `start.x: 0.1`."""
    found: dict[str, Entry] = {}
    for name, entry in entries.items():
        inner = {name: entry}
        if is_group(name, spec):
            example = next(it.name for it in spec.parameters if it.name.startswith(f"{name}."))
            inner = {f"{name}.{k}": v for k, v in entry.fields(name, f"{example}: 0").items()}
        for key, each in inner.items():
            if found.setdefault(key, each) is not each:
                raise each.error(f"{key} is given twice. Remove one of them.")
    return found


def name_advice(name: str, full_names: Iterable[str], known: Iterable[str]) -> str:
    """Advice for an unknown name, which may be part of one such as `body.mass` or `start.wx`."""
    full_names = list(full_names)
    if whole := [it for it in full_names if it.partition(".")[2] == name]:
        return f"did you mean {whole[0]}?"
    if "." in name and (parts := [it for it in full_names if it[:-1] == name]):
        return f"give each of its parts, as {', '.join(parts)}."
    return suggestion(name, known)


def split_number(left: str, right: str, suspect: bool) -> str:
    """An error message if `left,right` is surely one number with a comma in it, or else "".

    It is if `right` has a leading zero, as in 0,05, or if the context is `suspect`, as in
    [0,1, 0,2], whose other comma has a space. Cases that depend on the name are in `typed`.
    """
    is_number = re.fullmatch(r"[-+]?\d+", left) and re.match(r"\d+(?![\d.])", right)
    if not (is_number and (suspect or re.match(r"0\d", right))):
        return ""
    return (
        f"{shown(f'{left},{right}')} looks like one number, but commas separate values. Write a "
        "decimal point and no thousands separator or, in YAML, a space after each comma."
    )


def sentence(text: str) -> str:
    return text if text.endswith((".", "?")) else f"{text}."


def _allowed(value: object, info: "ValidationInfo[Parameter]") -> Value:
    parameter = info.context
    if parameter.choices:
        if not isinstance(value, str):
            raise ValueError(f"expected one of {', '.join(parameter.choices)}, not {shown(value)}")
        if "," in value:
            raise ValueError(f"{shown(value)} is not one value; a list needs brackets")
        if value not in parameter.choices:
            raise ValueError(f"{shown(value)} is unknown; {suggestion(value, parameter.choices)}")
        return str(value)
    if not parameter.low <= (result := number(value, parameter.unit)) <= parameter.high:
        span = f"{_span(parameter.low, parameter.high)} {parameter.unit}".rstrip()
        is_large = result > parameter.high and not has_unit(value)
        hint = Plausible(0, parameter.high).hint(result, parameter.unit) if is_large else ""
        raise ValueError(f"{shown(result)} is out of range; give a number {span}{hint}")
    if parameter.whole and not result.is_integer():
        raise ValueError(f"expected a whole number, not {shown(result)}")
    return result


# pydantic types whose validation context is a Parameter. An Amount is a number in its unit, such
# as a step, and an Allowed value is also within its range or among its choices.
Allowed = Annotated[Any, PlainValidator(_allowed)]
Amount = Annotated[float, PlainValidator(lambda value, info: number(value, info.context.unit))]


def parameter_value(entry: Entry, parameter: Parameter) -> Value:
    # NaN is how auto comes back from a DataFrame of runs.
    if parameter.takes_auto and (str(entry.value).lower() == AUTO or entry.value != entry.value):
        return AUTO
    is_word = parameter.takes_auto and str(entry.value).isalpha()
    return entry.read(
        Allowed, parameter.name, "Give a number, or auto." if is_word else "", parameter
    )


def _span(low: float, high: float) -> str:
    if math.isinf(high):
        return f"of at least {low:,.12g}"
    return f"of at most {high:,.12g}" if math.isinf(low) else f"from {low:,.12g} to {high:,.12g}"
