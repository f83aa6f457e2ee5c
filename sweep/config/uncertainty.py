"""The key `uncertainty`: a standard deviation for each number that isn't known exactly."""

from collections.abc import Callable, Mapping
from typing import Annotated

from sweep.config.entry import Entry
from sweep.fields import NonNegative, in_unit
from sweep.models.spec import Parameter, Spec
from sweep.plan import Deviation

KEY = "uncertainty"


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
    relative = str(entry.value).endswith("%")
    kind = Annotated[NonNegative, in_unit("" if relative else unit)]
    cure = "Give one standard deviation, as a number or as a share such as 5%."
    return Deviation(entry.read(kind, f"the uncertainty of {name}", cure), relative)
