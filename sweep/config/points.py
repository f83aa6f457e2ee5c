"""Reading `parameters`, `cases` and a `sobol` sample, and crossing them into a sweep's points."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from sweep.config import limits
from sweep.config.axes import Axis, Interval, read_axis, refuse_mixed_units
from sweep.config.designs import Designs
from sweep.config.entry import Entry, parameter_value
from sweep.config.settings import SETTINGS
from sweep.config.typed import refuse_separators
from sweep.errors import shown, suggestion
from sweep.inputs.fields import Fields, Whole
from sweep.models.spec import AUTO, Parameter, Spec, Value
from sweep.plan import Points

CaseColumns = dict[str, tuple[Value | None, ...]]  # columns of equal length

# Sampled values keep this many digits, so that another machine's `exp` gives the same points.
SOBOL_DIGITS = 10


class Sobol(Fields):
    count: Annotated[Whole, Field(ge=1, le=limits.AXIS_VALUES)]
    seed: Annotated[Whole, Field(ge=0, le=2**32 - 1)] = 0
    ranges: Annotated[dict[str, Any], Field(min_length=1)]  # checked by `_read_interval`

    def draw(self, spans: Mapping[str, Interval]) -> CaseColumns:
        """The first `count` points of a scrambled Sobol sequence, over the sorted names."""
        from scipy.stats import qmc

        names = sorted(spans)
        sequence = qmc.Sobol(len(names), rng=self.seed)
        unit = sequence.random_base2((self.count - 1).bit_length())[: self.count]
        return {name: _scale(unit[:, names.index(name)], span) for name, span in spans.items()}


@dataclass
class PointsReader:
    """Reads the points of one config, and records where each name got its values."""

    spec: Spec
    designs: Designs
    overrides: Mapping[str, Entry]  # each replaces whatever the config says of its name
    origins: dict[str, Entry] = field(default_factory=dict)
    typed: dict[str, list[Entry]] = field(default_factory=dict)  # all that each name was given
    unstated: dict[str, Value] = field(default_factory=dict)  # the defaults that were taken

    def read(
        self, root: Entry, parameters: Mapping[str, Entry], sections: Mapping[str, Entry]
    ) -> Points:
        """The points. `parameters` includes the subject; `sections` may hold cases and sobol."""
        subject = self.spec.subject
        written = {**parameters, **self.overrides}
        cases = self._cases(sections.get("cases"))
        axes = self._subject_axis(written.pop(subject, None), cases, root)
        for name, entry in written.items():
            axes[name] = read_axis(entry, self.parameter(name, entry))
            self._record(name, entry)
        self.origins |= {name: axis.entry for name, axis in axes.items()}
        listed = self._case_columns(cases, axes)
        counts = {"cases": len(_distinct_rows(listed))}
        counts |= {name: axis.count for name, axis in axes.items() if name not in listed}
        sampled = self._sobol_columns(sections.get("sobol"), root, counts)
        _refuse_many(root, counts)
        table = crossed(listed, sampled)
        grid = {name: axis.values() for name, axis in axes.items() if name not in table}
        stated = grid | table
        for each in (it for it in self.spec.usual_parameters if it.name not in stated):
            is_off = any(AUTO not in stated.get(name, [AUTO]) for name in each.auto_needs)
            self.unstated[each.name] = 0.0 if is_off else each.default_value
            grid[each.name] = (self.unstated[each.name],)
        return Points(grid, table)

    def _cases(self, entry: Entry | None) -> list[dict[str, Entry]]:
        """The entries of each case, without the names that are overridden."""
        if entry is None:
            return []
        cure = "List one case or more, each like `- {rpm: 900, tilt: 5}`."
        entry.read(Annotated[list[Any], Field(min_length=1)], "cases", cure)
        cases = [item.fields("a case", "- {rpm: 900, tilt: 5}") for item in entry.items()]
        for name, each in (pair for case in cases for pair in case.items()):
            if isinstance(each.value, list):
                raise each.error(f"a case takes one value of {name}. Write a case for each value.")
        return [{k: v for k, v in case.items() if k not in self.overrides} for case in cases]

    def _subject_axis(
        self, entry: Entry | None, cases: list[dict[str, Entry]], root: Entry
    ) -> dict[str, Axis]:
        """The axis of bodies or arenas. It is read first, to know names such as `body.mass`."""
        subject = self.spec.subject
        if self.designs.by_name:  # a sweep with no config was handed its design
            return {subject: Axis(root, (tuple(self.designs.by_name),))}
        named = [self.designs.add(case[subject]) for case in cases if subject in case]
        if cases and len(named) == len(cases) and not (entry and isinstance(entry.value, list)):
            return {}
        if entry is None or entry.value == []:
            raise (entry or root).error(
                f"this config names no {subject}. Add a line like `{subject}: my-{subject}.yaml`."
            )
        names = tuple(dict.fromkeys(self.designs.add(item) for item in entry.items()))
        return {subject: Axis(entry, (names,))}

    def _case_columns(self, cases: list[dict[str, Entry]], axes: Mapping[str, Axis]) -> CaseColumns:
        table: CaseColumns = {}
        for name in dict.fromkeys(name for case in cases for name in case):
            first = self.origins[name] = next(case[name] for case in cases if name in case)
            fallback = self._fallback(name, first, axes.get(name))
            if name not in axes and fallback is not None and any(name not in it for it in cases):
                self.unstated[name] = fallback
            table[name] = tuple(
                self._case_value(name, case[name]) if name in case else fallback for case in cases
            )
        return table

    def _fallback(self, name: str, first: Entry, axis: Axis | None) -> Value | None:
        """The value in a case that leaves this name out."""
        if axis is None:
            parameter = self.spec.parameter(name)
            return None if parameter is None else parameter.default_value
        if axis.count > 1:
            raise first.error(
                f"{name} is set by a case and is also an axis ({axis.entry.place}). "
                "Remove it from one of the two."
            )
        return axis.values()[0]

    def _case_value(self, name: str, entry: Entry) -> Value:
        if name == self.spec.subject:
            return self.designs.add(entry)
        value = parameter_value(entry, self.parameter(name, entry))
        self._record(name, entry)
        return value

    def _record(self, name: str, entry: Entry) -> None:
        refuse_separators(entry, self.parameter(name, entry), bool(self.spec.parameter(name)))
        self.typed.setdefault(name, []).append(entry)

    def _sobol_columns(
        self, entry: Entry | None, root: Entry, counts: dict[str, int]
    ) -> CaseColumns:
        if entry is None:
            return {}
        cure = "Write it like `sobol: {count: 256, ranges: {rpm: {from: 600, to: 3000}}}`."
        sobol: Sobol = entry.read(Sobol, "sobol", cure)
        ranges = {name: entry.child("ranges").child(name) for name in sobol.ranges}
        spans = {
            key: _read_interval(each, self.parameter(key, each)) for key, each in ranges.items()
        }
        kept = [name for name in ranges if name not in self.overrides]
        if not kept:
            return {}
        for name in kept:
            if name in self.origins:
                raise ranges[name].error(
                    f"{name} is sampled here and is also set at {self.origins[name].place}. "
                    "Remove one of the two."
                )
            self.origins[name] = ranges[name]
            self._record(name, ranges[name])
        _refuse_many(root, {"sobol": sobol.count} | counts)
        if sobol.count * counts["cases"] > limits.AXIS_VALUES:
            raise entry.error(
                f"{counts['cases']:,} cases with {sobol.count:,} samples each are more than "
                f"{limits.AXIS_VALUES:,} points, which is the limit. Lower count."
            )
        # An overridden name is drawn too, so that the others keep their values.
        drawn = sobol.draw(spans)
        return {name: drawn[name] for name in kept}

    def parameter(self, name: str, entry: Entry) -> Parameter:
        """A parameter of the model, or a number of the designs."""
        subject = self.spec.subject
        if parameter := self.spec.parameter(name):
            return parameter
        numbers = [f"{subject}.{key}" for key in self.designs.numbers]
        if name in numbers:
            return Parameter(name, 0.0, self.spec.unit(name), f"a number of the {subject}")
        if name in (*SETTINGS, subject, "cases", "sobol"):
            raise entry.error(f"{name} is not a parameter. Move it to the top level, unindented.")
        if name.startswith(f"{subject}."):
            owners = " or ".join(self.designs.by_name)
            cure = suggestion(name, numbers)
            raise entry.error(f"{owners} has no parameter {shown(name)}; {cure}")
        known = [each.name for each in self.spec.parameters]
        if name in self.overrides:
            known += [*SETTINGS, subject]
        advice = suggestion(name, known)
        if f"{subject}.{name}" in numbers:
            advice = f"did you mean {subject}.{name}?"
        raise entry.error(f"{shown(name)} is not a parameter of model {self.spec.name}; {advice}")


def crossed(first: CaseColumns, second: CaseColumns) -> CaseColumns:
    """The Cartesian product of the distinct rows of two tables."""
    left, right = _distinct_rows(first), _distinct_rows(second)
    rows = [one + other for one in left for other in right]
    return dict(zip([*first, *second], zip(*rows, strict=True), strict=True))


def _distinct_rows(table: Mapping[str, tuple[Value | None, ...]]) -> list[tuple[Value | None, ...]]:
    return list(dict.fromkeys(zip(*table.values(), strict=True))) or [()]


def _read_interval(entry: Entry, parameter: Parameter) -> Interval:
    name = parameter.name
    if parameter.choices:
        raise entry.error(f"{name} is not a number to sample. List its values under parameters.")
    refuse_mixed_units(entry, parameter)
    cure = "" if isinstance(entry.value, dict) else "Write it like `{from: 1, to: 2}`."
    span = entry.read(Interval, f"the range of {name}", cure, parameter)
    if span.start == span.stop:
        raise entry.error(f"the range of {name} has no width. Fix its value under parameters.")
    return span


def _scale(unit: np.ndarray, span: Interval) -> tuple[float, ...]:
    """Samples from the unit interval, mapped onto `span`."""
    low, high = sorted((span.start, span.stop))
    if span.log:
        values = np.sign(low) * abs(low) ** (1 - unit) * abs(high) ** unit
    else:
        values = low * (1 - unit) + high * unit
    rounded = [float(f"{value:.{SOBOL_DIGITS}g}") for value in values.tolist()]
    return tuple((np.clip(rounded, low, high) + 0.0).tolist())


def _refuse_many(root: Entry, counts: Mapping[str, int]) -> None:
    total = math.prod(counts.values())
    if total > limits.RUNS:
        factors = " × ".join(f"{count:,} {name}" for name, count in counts.items() if count > 1)
        raise root.error(
            f"this asks for {total:,} runs ({factors}), and the limit is {limits.RUNS:,}. "
            "Use fewer values, or sample the ranges with sobol."
        )
