"""Parameters, cases and a Sobol sample, joined into the points of a sweep."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field

from sweep.config import limits
from sweep.config.axes import Axis, read_axis
from sweep.config.cases import Sobol, Table, crossed, distinct_rows, read_cases, read_span
from sweep.config.designs import Designs
from sweep.config.entry import Entry
from sweep.config.settings import SETTINGS
from sweep.config.values import parameter_value
from sweep.fields import shown, suggestion
from sweep.models.spec import Parameter, Spec, Value
from sweep.plan import Points


@dataclass
class PointsReader:
    spec: Spec
    designs: Designs
    overrides: Mapping[str, Entry]  # each replaces whatever the config says of its name
    origins: dict[str, Entry] = field(default_factory=dict)  # where each name got its values

    def read(
        self, root: Entry, parameters: Mapping[str, Entry], sections: Mapping[str, Entry]
    ) -> Points:
        """`parameters` includes the subject; `sections` may hold `cases` and `sobol`."""
        subject = self.spec.subject
        written = {**parameters, **self.overrides}
        cases = self._cases(sections.get("cases"))
        axes = self._subject_axis(written.pop(subject, None), cases, root)
        for name, entry in written.items():
            axes[name] = read_axis(entry, self.parameter(name, entry))
        self.origins |= {name: axis.entry for name, axis in axes.items()}
        listed = self._listed(cases, axes)
        counts = {"cases": len(distinct_rows(listed))}
        counts |= {name: axis.count for name, axis in axes.items() if name not in listed}
        sampled = self._sampled(sections.get("sobol"), root, counts)
        _refuse_many(root, counts)
        table = crossed(listed, sampled)
        grid = {name: axis.values() for name, axis in axes.items() if name not in table}
        for each in self.spec.parameters:
            if each.name not in table:
                grid.setdefault(each.name, (each.standing,))
        return Points(grid, table)

    def _cases(self, entry: Entry | None) -> list[dict[str, Entry]]:
        return [
            {name: each for name, each in case.items() if name not in self.overrides}
            for case in ([] if entry is None else read_cases(entry))
        ]

    def _subject_axis(
        self, entry: Entry | None, cases: list[dict[str, Entry]], root: Entry
    ) -> dict[str, Axis]:
        """Read every design, since they decide which of their numbers can be swept."""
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

    def _listed(self, cases: list[dict[str, Entry]], axes: Mapping[str, Axis]) -> Table:
        table: Table = {}
        for name in dict.fromkeys(name for case in cases for name in case):
            first = self.origins[name] = next(case[name] for case in cases if name in case)
            fallback = self._fallback(name, first, axes.get(name))
            table[name] = tuple(
                self._case_value(name, case[name]) if name in case else fallback for case in cases
            )
        return table

    def _fallback(self, name: str, first: Entry, axis: Axis | None) -> Value | None:
        """The value in a case that leaves this name out."""
        if axis is None:
            parameter = self.spec.parameter(name)
            return None if parameter is None else parameter.standing
        if axis.count > 1:
            raise first.error(
                f"{name} is set by a case and is also an axis ({axis.entry.place}). "
                "Remove it from one of the two."
            )
        return axis.values()[0]

    def _case_value(self, name: str, entry: Entry) -> Value:
        if name == self.spec.subject:
            return self.designs.add(entry)
        return parameter_value(entry, self.parameter(name, entry))

    def _sampled(self, entry: Entry | None, root: Entry, counts: dict[str, int]) -> Table:
        if entry is None:
            return {}
        cure = "Write it like `sobol: {count: 256, ranges: {rpm: {from: 600, to: 3000}}}`."
        sobol: Sobol = entry.read(Sobol, "sobol", cure)
        ranges = {name: entry.child("ranges").child(name) for name in sobol.ranges}
        spans = {key: read_span(each, self.parameter(key, each)) for key, each in ranges.items()}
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


def _refuse_many(root: Entry, counts: Mapping[str, int]) -> None:
    total = math.prod(counts.values())
    if total > limits.RUNS:
        factors = " × ".join(f"{count:,} {name}" for name, count in counts.items() if count > 1)
        raise root.error(
            f"this asks for {total:,} runs ({factors}), and the limit is {limits.RUNS:,}. "
            "Use fewer values, or sample the ranges with sobol."
        )
