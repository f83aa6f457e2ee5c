"""Points that lie on no grid: listed `cases`, and a seeded `sobol` sample of some ranges."""

from collections.abc import Mapping
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from sweep.config import limits
from sweep.config.axes import Span, refuse_mixed_units
from sweep.config.entry import Entry
from sweep.fields import Fields, Whole
from sweep.models.spec import Parameter, Value

Table = dict[str, tuple[Value | None, ...]]  # columns of equal length

# Sampled values keep this many digits, so that another machine's `exp` gives the same points.
SOBOL_DIGITS = 10

_Cases = Annotated[list[Any], Field(min_length=1)]


def read_cases(entry: Entry) -> list[dict[str, Entry]]:
    entry.read(_Cases, "cases", "List one case or more, each like `- {rpm: 900, tilt: 5}`.")
    cases = [item.fields("a case", "- {rpm: 900, tilt: 5}") for item in entry.items()]
    for case in cases:
        for name, each in case.items():
            if isinstance(each.value, list):
                raise each.error(f"a case takes one value of {name}. Write a case for each value.")
    return cases


class Sobol(Fields):
    count: Annotated[Whole, Field(ge=1, le=limits.AXIS_VALUES)]
    seed: Annotated[Whole, Field(ge=0, le=2**32 - 1)] = 0
    ranges: Annotated[dict[str, Any], Field(min_length=1)]  # for `read_span`, with their parameters

    def draw(self, spans: Mapping[str, Span]) -> Table:
        """The first `count` points of the scrambled sequence, whatever the order of the ranges."""
        from scipy.stats import qmc

        names = sorted(spans)
        sequence = qmc.Sobol(len(names), rng=self.seed)
        unit = sequence.random_base2((self.count - 1).bit_length())[: self.count]
        return {name: _stretch(unit[:, names.index(name)], span) for name, span in spans.items()}


def read_span(entry: Entry, parameter: Parameter) -> Span:
    name = parameter.name
    if parameter.choices:
        raise entry.error(f"{name} is not a number to sample. List its values under parameters.")
    refuse_mixed_units(entry, parameter)
    cure = "" if isinstance(entry.value, dict) else "Write it like `{from: 1, to: 2}`."
    span = entry.read(Span, f"the range of {name}", cure, parameter)
    if span.start == span.stop:
        raise entry.error(f"the range of {name} has no width. Fix its value under parameters.")
    return span


def _stretch(unit: np.ndarray, span: Span) -> tuple[float, ...]:
    low, high = sorted((span.start, span.stop))
    if span.log:
        values = np.sign(low) * abs(low) ** (1 - unit) * abs(high) ** unit
    else:
        values = low * (1 - unit) + high * unit
    rounded = [float(f"{value:.{SOBOL_DIGITS}g}") for value in values.tolist()]
    return tuple((np.clip(rounded, low, high) + 0.0).tolist())


def crossed(first: Table, second: Table) -> Table:
    """Each distinct row of `first` with each of `second`."""
    left, right = distinct_rows(first), distinct_rows(second)
    rows = [one + other for one in left for other in right]
    return dict(zip([*first, *second], zip(*rows, strict=True), strict=True))


def distinct_rows(table: Mapping[str, tuple[Value | None, ...]]) -> list[tuple[Value | None, ...]]:
    return list(dict.fromkeys(zip(*table.values(), strict=True))) or [()]
