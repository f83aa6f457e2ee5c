"""The key `uncertainty`: a standard deviation for each number that isn't known exactly."""

import re
from collections.abc import Callable, Mapping
from dataclasses import replace

from sweep import units
from sweep.config.entry import Entry
from sweep.fields import NonNegative
from sweep.models.spec import Parameter, Spec
from sweep.plan import Deviation

KEY = "uncertainty"
_WITH_UNIT = re.compile(r"([-+\d.,]+(?:[eE][-+]?\d+)?)\s*((?![eE][-+]?\d)(?:[^\W\d]|[°%]).*)")


def is_override(name: str) -> bool:
    return name.startswith(f"{KEY}.")


def read_uncertainty(
    section: Entry | None,
    overrides: Mapping[str, Entry],
    spec: Spec,
    parameter_of: Callable[[str, Entry], Parameter],
) -> dict[str, Deviation]:
    """`overrides` may hold such as `uncertainty.friction`. A deviation of 0 is left out."""
    entries = {}
    if section is not None and section.value is not None:
        entries = section.fields(KEY, "uncertainty: {friction: 0.05}")
    entries |= {name.partition(".")[2]: it for name, it in overrides.items() if is_override(name)}
    found = {}
    for name, entry in entries.items():
        if parameter_of(name, entry).choices:
            raise entry.error(f"{name} is not a number, so it has no standard deviation.")
        found[name] = _deviation(name, entry, spec.unit(name))
    return {name: each for name, each in found.items() if each.size}


def _deviation(name: str, entry: Entry, unit: str) -> Deviation:
    parts = isinstance(entry.value, str) and _WITH_UNIT.fullmatch(entry.value.strip())
    number, written = parts.groups() if parts else (entry.value, unit)
    what = f"the uncertainty of {name}"
    cure = "Give one standard deviation, as a number or as a share such as 5%."
    size = replace(entry, value=number).read(NonNegative, what, cure)
    if written == "%":
        return Deviation(size / 100, relative=True)
    try:
        return Deviation(size * units.factor(written, unit))
    except ValueError as error:
        raise entry.error(f"{what}: {error}") from None
