"""Reading `parameters`, `cases` and a `sobol` sample, and crossing them into a sweep's points."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from sweep.bodies.body import Size
from sweep.config import limits
from sweep.config.axes import Axis, Interval, read_axis, refuse_mixed_units
from sweep.config.cases import CASES, LABELS, Cases, CasesReader
from sweep.config.designs import Designs
from sweep.config.entry import Entry, name_advice
from sweep.config.settings import SETTINGS
from sweep.config.typed import refuse_separators
from sweep.errors import shown, suggestion
from sweep.inputs.fields import Fields, Whole
from sweep.models.spec import AUTO, Parameter, Spec, Value
from sweep.plan import Points
from sweep.plan.rounding import rounded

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
    cases: Cases = field(default_factory=Cases)
    # The names that arguments set, themselves or in a table. The config gives way to those.
    from_arguments: set[str] = field(default_factory=set)

    def read(
        self, root: Entry, parameters: Mapping[str, Entry], sections: Mapping[str, Entry]
    ) -> Points:
        """The points. `parameters` includes the subject; `sections` may hold cases and sobol."""
        subject = self.spec.subject
        written = {**parameters, **self.overrides}
        own = written.pop(subject, None)
        reader = CasesReader(self.designs, self.parameter, self.overrides, own)
        is_other = CASES in self.from_arguments and LABELS not in self.from_arguments
        cases = self.cases = reader.read(sections.get(CASES), sections.get(LABELS), is_other)
        self.from_arguments |= {
            *self.overrides,
            *(cases.columns if CASES in self.from_arguments else ()),
        }
        axes = self._subject_axis(own, root)
        for name, entry in written.items():
            axes[name] = read_axis(entry, self.parameter(name, entry))
            self._record(name, entry)
        self.origins |= {name: axis.entry for name, axis in axes.items()}
        listed, order = distinct_rows(self._case_columns(axes), cases.count)
        counts = {"cases": max(order, default=0) + 1}
        counts |= {name: axis.count for name, axis in axes.items() if name not in listed}
        if any(
            name in self.from_arguments and _is_optional(self.spec, name) for name in self.origins
        ):
            # These may yet be left out for having no effect, so `refuse_many` counts them later.
            counts = {k: v for k, v in counts.items() if k in ("cases", *self.from_arguments)}
        sampled = self._sobol_columns(sections.get("sobol"), root, counts)
        _refuse_many(root, counts)
        table = crossed(listed, sampled)
        grid = {name: axis.values() for name, axis in axes.items() if name not in table}
        stated = grid | table
        for each in (it for it in self.spec.usual_parameters if it.name not in stated):
            is_off = any(AUTO not in stated.get(name, [AUTO]) for name in each.auto_needs)
            self.unstated[each.name] = 0.0 if is_off else each.default_value
            grid[each.name] = (self.unstated[each.name],)
        return Points(grid, table, order, cases.labels)

    def _subject_axis(self, entry: Entry | None, root: Entry) -> dict[str, Axis]:
        """The axis of bodies or arenas, unless every case names its own."""
        subject = self.spec.subject
        if self.designs.handed:
            return {subject: Axis(root, ((self.designs.handed,),))}
        named = self.cases.columns.get(subject, [None])
        is_axis = entry and isinstance(entry.value, list) and subject not in self.from_arguments
        if None not in named and not is_axis:
            return {}
        if entry is None and subject in self.cases.columns:
            raise self.cases.place(named.index(None), subject).error(
                f"this case names no {subject}, and nor does the config. Give it one."
            )
        if entry is None or entry.value == []:
            raise (entry or root).error(
                f"this config names no {subject}. Add a line like `{subject}: my-{subject}.yaml`."
            )
        names = tuple(dict.fromkeys(self.designs.add(item) for item in entry.items()))
        return {subject: Axis(entry, (names,))}

    def _case_columns(self, axes: Mapping[str, Axis]) -> CaseColumns:
        """The cases' columns, with what they leave out filled in."""
        table: CaseColumns = {}
        for name, values in self.cases.columns.items():
            self.origins[name], axis = self.cases.first(name), axes.get(name)
            if None not in values or (axis and axis.count > 1):
                self.typed.pop(name, None)  # no run takes the config's value
            if name in self.cases.typed:
                self.typed.setdefault(name, []).extend(self.cases.typed[name])
            fallback = self._fallback(name, axis, values)
            if axis is None and fallback is not None and None in values:
                self.unstated[name] = fallback
            table[name] = rounded(name, [fallback if each is None else each for each in values])
        return table

    def _fallback(self, name: str, axis: Axis | None, values: list[Value | None]) -> Value | None:
        """The value in a case that leaves this name out."""
        if axis is None:
            parameter = self.spec.parameter(name)
            return None if parameter is None else parameter.default_value
        if axis.count > 1 and name not in self.from_arguments:
            raise self.origins[name].error(
                f"{name} is set by a case and is also an axis ({axis.entry.place}). "
                "Remove it from one of the two."
            )
        if axis.count > 1 and None in values:
            raise self.cases.place(values.index(None), name).error(
                f"this case leaves {name} out, but the config has an axis of it "
                f"({axis.entry.place}), and no one value to take. Give the case a value."
            )
        return axis.values()[0]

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
        kept = [name for name in ranges if name not in self.from_arguments]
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
        for name in (it for it in kept if self.parameter(it, entry).whole):
            drawn[name] = tuple(np.round(drawn[name]).tolist())  # type: ignore[arg-type]
        return distinct_rows({name: drawn[name] for name in kept}, sobol.count)[0]

    def parameter(self, name: str, entry: Entry) -> Parameter:
        """A parameter of the model, or a number of the designs."""
        subject = self.spec.subject
        if parameter := self.spec.parameter(name):
            return parameter
        numbers = [f"{subject}.{key}" for key in self.designs.numbers]
        if name in numbers:
            return Parameter(name, 0.0, self.spec.unit(name), f"a number of the {subject}")
        if name in (*SETTINGS, subject, CASES, LABELS, "sobol"):
            raise entry.error(f"{name} is not a parameter. Move it to the top level, unindented.")
        if name.startswith(f"{subject}."):
            owners = " or ".join(self.designs.by_name)
            cure = suggestion(name, numbers)
            if name.removeprefix("body.") in Size._fields:
                cure = (
                    "that is measured, and can't be set. Change body.scale or a shape, or limit "
                    "it with `sweep optimize --require`."
                )
            raise entry.error(f"{owners} has no parameter {shown(name)}; {cure}")
        known = [each.name for each in self.spec.parameters]
        if name in self.overrides:
            known += [*SETTINGS, subject, CASES]
        advice = name_advice(name, [*known, *numbers], known)
        raise entry.error(f"{shown(name)} is not a parameter of model {self.spec.name}; {advice}")


def crossed(first: CaseColumns, second: CaseColumns) -> CaseColumns:
    """The Cartesian product of the rows of two tables."""
    if not (first and second):
        return first | second
    left, right = (len(next(iter(each.values()))) for each in (first, second))
    repeated = {name: tuple(it for it in first[name] for _ in range(right)) for name in first}
    return repeated | {name: values * left for name, values in second.items()}


def distinct_rows(table: CaseColumns, count: int) -> tuple[CaseColumns, tuple[int, ...]]:
    """A table of `count` rows without its repeats, and the place in it of each of those rows."""
    places: dict[tuple[Value | None, ...], int] = {}
    rows = zip(*table.values(), strict=True) if table else [()] * count
    order = tuple(places.setdefault(row, len(places)) for row in rows)
    if len(places) < count:
        table = dict(zip(table, zip(*places, strict=True), strict=True))
    return table, order


def refuse_many(root: Entry, points: Points) -> None:
    counts = {name: len(values) for name, values in points.grid.items()}
    _refuse_many(root, {"cases": points.case_count} | counts)


def _is_optional(spec: Spec, name: str) -> bool:
    return any(each.name == name and each.optional for each in spec.parameters)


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
    short = [float(f"{value:.{SOBOL_DIGITS}g}") for value in values.tolist()]
    return tuple((np.clip(short, low, high) + 0.0).tolist())


def _refuse_many(root: Entry, counts: Mapping[str, int]) -> None:
    total = math.prod(counts.values())
    if total > limits.RUNS:
        factors = " × ".join(f"{count:,} {name}" for name, count in counts.items() if count > 1)
        raise root.error(
            f"this asks for {total:,} runs ({factors}), and the limit is {limits.RUNS:,}. "
            "Use fewer values, or sample the ranges with sobol."
        )
