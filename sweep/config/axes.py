"""Axes: the values of one name, written as single values, lists and ranges.

A range is counted before it is built. Its values are computed exactly from the decimals that were
typed and rounded once, so a value is 0.3, never 0.30000000000000004, and a refined range shares its
old values bit for bit. Numbers that a program computed are rounded as `plan.rounding` describes.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from decimal import Context
from fractions import Fraction
from itertools import chain
from typing import Self

from pydantic import Field, model_validator

from sweep.config import limits
from sweep.config.entry import Allowed, Amount, Entry, parameter_value
from sweep.errors import shown
from sweep.inputs.fields import FaultAt, Fields, Whole
from sweep.inputs.units import WITH_UNIT, converted, number, require_one_unit
from sweep.models.spec import Parameter, Value
from sweep.plan.points import in_order, is_text
from sweep.plan.rounding import rounded

END_SLACK = Fraction(1, 10**13)  # of a range: steps of π/4 that miss its end by this reach it


class Interval(Fields):
    """The ends of a range, as written."""

    start: Allowed = Field(alias="from")
    stop: Allowed = Field(alias="to")
    log: bool = False

    @model_validator(mode="after")
    def _log_avoids_zero(self) -> Self:
        if self.log and min(self.start, self.stop) <= 0 <= max(self.start, self.stop):
            raise FaultAt("a log range can't reach or cross 0; keep both ends on one side", "log")
        return self


class RangeFields(Interval):
    """A range as written, with its step or its count."""

    step: Amount = 0.0  # a descending range takes either sign
    count: Whole = 0

    @model_validator(mode="after")
    def _has_one_spacing(self) -> Self:
        if len({"step", "count"} & self.model_fields_set) != 1:
            raise FaultAt("it needs either `step` or `count`; give one of them")
        if "count" in self.model_fields_set:
            if self.count < (least := 1 if self.start == self.stop else 2):
                raise FaultAt(f"count is {self.count}; give at least {least}", "count")
        elif self.log:
            raise FaultAt("a log range has no even `step`; give `count` instead")
        elif self.step == 0 or (self.step < 0 and self.start < self.stop):
            raise FaultAt(
                f"a step of {self.step:g} never reaches the end; make it positive", "step"
            )
        return self


@dataclass(frozen=True)
class Range:
    """`count` values in arithmetic or, with `log`, geometric progression."""

    first: Fraction
    last: Fraction
    count: int
    log: bool = False
    units: tuple[str, str] | None = None  # that of the ends, and the one to convert each value to

    def __len__(self) -> int:
        return self.count

    def __iter__(self) -> Iterator[float]:
        if self.count == 1:
            values = iter([float(self.first)])
        else:
            values = self._geometric() if self.log else self._linear()
        return iter(converted(values, *self.units)) if self.units else values

    def _linear(self) -> Iterator[float]:
        step = (self.last - self.first) / (self.count - 1)
        denominator = math.lcm(self.first.denominator, step.denominator)
        start, stride = int(self.first * denominator), int(step * denominator)
        return ((start + index * stride) / denominator for index in range(self.count))

    def _geometric(self) -> Iterator[float]:
        exact = Context(prec=40)
        value = exact.divide(*self.first.as_integer_ratio())
        span = exact.divide(*(self.last / self.first).as_integer_ratio())
        ratio = exact.power(span, exact.divide(1, self.count - 1))
        for _ in range(self.count):
            yield float(value)
            value = exact.multiply(value, ratio)


@dataclass(frozen=True)
class Axis:
    """The single values and the ranges of one name. `values` builds the ranges."""

    entry: Entry
    pieces: tuple[Range | tuple[Value, ...], ...]
    name: str = ""  # if it has one, its values are rounded

    @property
    def count(self) -> int:
        """The number of values, or more where ranges overlap."""
        return sum(len(piece) for piece in self.pieces)

    def values(self) -> tuple[Value, ...]:
        """Each value once: numbers in ascending order, and text in the order written."""
        values = chain.from_iterable(self.pieces)
        distinct = tuple(dict.fromkeys(rounded(self.name, values) if self.name else values))
        return distinct if is_text(distinct) else in_order(distinct)


def read_axis(entry: Entry, parameter: Parameter, exact: bool = False) -> Axis:
    """With `exact`, no value is rounded: a selection is matched with the stored numbers later."""
    if entry.value == []:
        raise entry.error(f"{parameter.name} is an empty list. Give it at least one value.")
    if not parameter.choices:
        refuse_mixed_units(entry, parameter)
    singles: dict[Value, None] = {}
    ranges = []
    items = entry.items()
    # Rounded before they are judged, since an array may end at a restitution of 1.0000000000000002.
    for item, value in zip(items, rounded(parameter.name, (it.value for it in items)), strict=True):
        if value is not item.value and not exact:
            item = replace(item, value=value)
        is_range = isinstance(item.value, dict) or (
            isinstance(item.value, str) and ":" in item.value
        )
        if is_range and not parameter.choices:
            ranges.append(_read_range(item, parameter))
        else:
            singles[parameter_value(item, parameter)] = None
    axis = Axis(entry, (tuple(singles), *ranges), "" if exact else parameter.name)
    _refuse_long(entry, parameter.name, axis.count)
    return axis


def typed_values(entry: Entry) -> list[str]:
    """Each value, and each end and step of a range, as it was written."""
    if isinstance(entry.value, list):
        return [text for item in entry.items() for text in typed_values(item)]
    if isinstance(entry.value, dict):
        return [entry.child(key).text for key in ("from", "to", "step") if key in entry.value]
    return [part.strip() for part in entry.text.split(":")]


def refuse_mixed_units(entry: Entry, parameter: Parameter) -> None:
    try:
        require_one_unit(typed_values(entry), parameter.unit)
    except ValueError as error:
        raise entry.error(f"{parameter.name}: {error}") from None


def _read_range(entry: Entry, parameter: Parameter) -> Range:
    name = parameter.name
    if isinstance(entry.value, str):
        if len(parts := entry.value.split(":")) != 3:
            raise entry.error(
                f"{name} is {shown(entry.value)}, which is not a range. "
                "Write from:to:step, like 600:3000:100."
            )
        entry = replace(entry, value=dict(zip(("from", "to", "step"), parts, strict=True)))
    entry = replace(entry, value={k: rounded(name, [it])[0] for k, it in entry.value.items()})
    span = entry.read(RangeFields, f"the range of {name}", context=parameter)
    amounts, units = [span.start, span.stop, span.step], None
    if span.step and (typed := _in_one_unit(entry)):
        # Each value is converted by itself, so that it is the same as if it had been typed.
        amounts, units = typed[0], (typed[1], parameter.unit)
    first, last, step = (Fraction(repr(each)) for each in amounts)
    count = span.count
    if span.step:
        step = abs(step) if last >= first else -abs(step)
        steps = (last - first) / step
        count = math.floor(steps * (1 + END_SLACK)) + 1
        if steps - (count - 1) > steps * END_SLACK:
            last = first + (count - 1) * step
    _refuse_long(entry, name, count)
    found = Range(min(first, last), max(first, last), count, span.log, units)
    if parameter.whole and not all(map(float.is_integer, found)):
        raise entry.error(f"{name} takes whole numbers. Give its range a step such as 1.")
    return found


def _in_one_unit(entry: Entry) -> tuple[list[float], str] | None:
    """The amounts of a range's ends and step, and their unit, if all but a 0 have the same one."""
    texts = [str(entry.value[key]).strip() for key in ("from", "to", "step")]
    parts = [WITH_UNIT.fullmatch(text) for text in texts]
    units = {it[2] if it else "" for it, text in zip(parts, texts, strict=True) if text != "0"}
    if len(units) > 1 or "" in units:
        return None
    return [number(it[1]) if it else 0.0 for it in parts], units.pop()


def _refuse_long(entry: Entry, name: str, count: int) -> None:
    if count > limits.AXIS_VALUES:
        many = f"{count:,}" if count < 10**18 else f"about 10^{len(str(count)) - 1}"
        raise entry.error(
            f"{name} has {many} values, and the limit is {limits.AXIS_VALUES:,}. "
            "Use a larger step or a smaller count."
        )
