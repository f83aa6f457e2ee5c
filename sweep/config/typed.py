"""Refusals of values as they were typed: bare numbers in the wrong unit, and other locales' marks.

Only what was written is judged: single values and the ends of ranges, and nothing between them.
"""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from sweep.config.entry import Entry
from sweep.errors import InputError
from sweep.inputs.plausible import ANY, Plausible
from sweep.inputs.units import has_unit, number
from sweep.models.runs import Runs
from sweep.models.spec import Parameter
from sweep.plan import Sweep

Typed = Mapping[str, Sequence[Entry]]  # by name: its axis, its sampled range, or its cases' values
Ranges = Callable[[], Iterator[Plausible]]  # lazy, since a range may need a body to be built

LEAST_DEVIATION = 0.005  # metres. A smaller one is never taken for millimetres
LONGEST_TIME = 5  # seconds. A longer time that also outlasts the run is in milliseconds
# A spin such as 2.200. With a unit, only a last digit of 0 shows that the point marks thousands.
POINT_AS_SEPARATOR = r"(-?[1-9]\d?)\.(\d{3}$|\d\d0) ?((?i:rpm))?"


class UnitCheck:
    """Holds a sweep's bare numbers to the ranges that its designs and its model find plausible."""

    def __init__(self, sweep: Sweep, corners: pd.DataFrame, typed: Typed) -> None:
        self.sweep, self.spec, self.typed = sweep, sweep.model.spec, typed
        self.variants = sweep.variants(corners)
        columns = {str(name): column.to_numpy() for name, column in corners.items()}
        self.applies = sweep.model.is_in_si_units(columns)

    def check_designs(self, written: Mapping[str, Entry]) -> None:
        """Check the designs' numbers. This comes before building, which a wrong one may fail."""
        for name, design in self.sweep.designs.items() if self.applies else ():
            try:
                design.check_units([changes for it, changes in self.variants if it == name])
            except InputError as error:
                raise written[name].located(error) from error
        for name in self.sweep.subject_keys(self.typed)[1:]:
            self._refuse(name, self.typed[name], partial(self._of_design, name))

    def check_parameters(self, runs: Runs, deviations: Mapping[str, Entry]) -> None:
        for name in filter(self.spec.parameter, self.typed):
            self._refuse(name, self.typed[name], partial(self._of_parameter, name, runs))
        for name, entry in deviations.items():
            plausible = partial(self._of_deviation, name, runs)
            self._refuse(name, [entry], plausible, "the uncertainty of ")

    def _refuse(
        self, name: str, entries: Sequence[Entry], ranges: Ranges, prefix: str = ""
    ) -> None:
        """Refuse the greatest or the least bare value, if it is outside all of the ranges."""
        bare = sorted(_bare_values(entries), key=lambda it: abs(it[0])) if self.applies else []
        for value, entry in (*bare[-1:], *bare[:1]):
            refusal = ""
            for each in ranges():
                if not (refusal := each.refusal(prefix + name, value, self.spec.unit(name))):
                    break
            if refusal and (header := entry.source.header):
                unit = each.likely_unit(value, self.spec.unit(name)) or self.spec.unit(name)
                refusal += f". A header gives all its cells a unit, as in `{header} ({unit})`"
            if refusal:
                raise entry.error(refusal)

    def _of_design(self, name: str) -> Iterator[Plausible]:
        """A range for each variant. A grid's mass need suit only one of its sizes."""
        key, designs = name.partition(".")[2], self.sweep.designs
        for design, changes in self.variants:
            if key in designs[design].numbers():
                yield designs[design].plausible(key, changes)

    def _of_parameter(self, name: str, runs: Runs) -> Iterator[Plausible]:
        duration = self.sweep.settings.duration
        if self.spec.unit(name) == "s" and not self.spec.scale_free:
            yield Plausible(0, max(duration, LONGEST_TIME), f"longer than a run of {duration:g} s")
        else:
            yield self.sweep.model.plausible(name, runs)

    def _of_deviation(self, name: str, runs: Runs) -> Iterator[Plausible]:
        """The range of a standard deviation, from that of the number and from its value."""
        key, unit = self._design_key(name), self.spec.unit(name)
        own = next(self._of_design(name) if key else self._of_parameter(name, runs), ANY)
        size, reason = self._nominal(name, runs), "more than it can be off by"
        if unit == "kg/m^3" and own.low:
            yield Plausible(1, np.inf, "finer than a density is known")
        elif unit == "m" and own != ANY:
            yield Plausible(0, max(size / 2, own.high / 40, LEAST_DEVIATION), reason)
        elif key and size and (unit == "kg m^2" or own != ANY) and not self.spec.scale_free:
            yield Plausible(0, size / 2, reason)
        else:
            yield Plausible(0, own.high if unit else max(size, 1), reason)

    def _design_key(self, name: str) -> str:
        """`mass` for `body.mass`, and nothing for a parameter of the model."""
        return "" if self.spec.parameter(name) else name.partition(".")[2]

    def _nominal(self, name: str, runs: Runs) -> float:
        """A number's greatest magnitude: in the points, as written, or else as computed."""
        sweep, key = self.sweep, self._design_key(name)
        values: list[object] = list(sweep.points.values(name)) if name in sweep.points.names else []
        if key and not any(values):
            values = [each.numbers().get(key) for each in sweep.designs.values()]
        if key and not any(values):
            values = [sweep.model.computed(each, key) for each in runs.subjects]
        return max((abs(it) for it in values if isinstance(it, float) and it == it), default=0)


def _bare_values(entries: Sequence[Entry]) -> Iterator[tuple[float, Entry]]:
    for entry in (each for whole in entries for each in _ends(whole)):
        with suppress(ValueError):  # a word
            if not has_unit(entry.value) and (value := number(entry.value)):
                yield value, entry


def _ends(entry: Entry) -> Iterator[Entry]:
    """Each single value, and both ends of each range."""
    for item in entry.items():
        if isinstance(item.value, dict):
            yield from (item.child(key) for key in ("from", "to"))
        elif isinstance(item.value, str):
            yield from (replace(item, value=each) for each in item.value.split(":")[:2])
        else:
            yield item


def refuse_separators(entry: Entry, parameter: Parameter, is_own: bool) -> None:
    """Refuse what another locale reads as other numbers: 1,500, 1.500 and 0,3.

    The parameter `is_own` if it is the model's, and not a number of a design.
    """
    if parameter.choices:
        return
    text = entry.source.numerals.get(entry.path, "") if isinstance(entry.value, list) else ""
    if (meant := _with_commas_joined(text, parameter, is_own)) != text:
        first, *others = text.split(",")
        raise entry.error(
            f"{parameter.name}: {text:.80} is ambiguous, since commas separate values. Write "
            f"{meant:.80} if the comma is part of a number, and "
            f"{','.join([f'{first}.0' if first.isdigit() else first, *others]):.80} for a list."
        )
    for each in _ends(entry) if parameter.unit == "rpm" and is_own else ():
        typed = each.value if isinstance(each.value, str) else each.source.numerals.get(each.path)
        if parts := re.fullmatch(POINT_AS_SEPARATOR, typed or ""):
            raise each.error(
                f"{parameter.name}: {typed} is ambiguous, since a point marks decimals. Write "
                f"{parts[1]}{parts[2]} with no separator, or {float(f'{parts[1]}.{parts[2]}'):g}"
                "rpm if you do mean that."
            )


def _with_commas_joined(text: str, parameter: Parameter, is_own: bool) -> str:
    """The text of a list, with each comma that is likely inside a number taken for that."""
    if "." in text:  # who writes a point doesn't use commas so
        return text
    if parameter.unit == "rpm" and is_own:
        # It is surely a list if a value has 4 digits, or if it starts as 1,10,100 or 50,100 does.
        if re.search(r"\d{4}|^[1-9],1\d,|^[2-9]\d,|^10,100$", text):
            return text
        return re.sub(r"(?<!\d)([1-9]\d?),(\d{3})(?!\d)", r"\1\2", text)
    if not is_own:  # 1,100 and 5,180 are likely bounds
        is_large = parameter.unit not in ("deg", "rpm")
        return re.sub(r"^([1-9]),(?!100)(\d{3})$", r"\1\2", text) if is_large else text
    is_fraction = parameter.takes_auto or float(parameter.default) % 1 or parameter.plausible != ANY
    if parameter.whole or not is_fraction or text == "0,1":
        return text
    # Just two whole numbers. Decimals rarely end in 0.
    return re.sub(r"^(\d+),(\d*[1-9])(?![\d%])(?=[^,]*$)", r"\1.\2", text)
