"""Warnings of values that are allowed, but were probably meant otherwise."""

from collections.abc import Mapping

from sweep import commas
from sweep.config.axes import typed_values
from sweep.config.entry import Entry
from sweep.models.spec import Parameter
from sweep.plan import Sweep

IN_THOUSANDS = 100  # a parameter whose default is this large often has four digits
_HUNDREDTHS = {"": "%", "m/s^2": "cm/s^2"}


def magnitude_warnings(sweep: Sweep, origins: Mapping[str, Entry]) -> list[str]:
    """At most one for each parameter that was written."""
    warnings = []
    for name, entry in origins.items():
        parameter, hint = sweep.model.spec.parameter(name), ""
        if parameter is None:  # a number of the design, which judges its size itself
            hint = commas.as_thousands(_listed(entry))
        elif not parameter.choices:
            most = max(map(float, sweep.points.values(name)))
            hint = _of_marks(parameter, entry) or _of_size(parameter, most, sweep.settings.duration)
        warnings += [f"{entry.place}: {name} {hint}"] * bool(hint)
    return warnings


def _listed(entry: Entry) -> list[str]:
    """The values as typed, if they are a list with no range in it."""
    typed = typed_values(entry)
    return typed if isinstance(entry.value, list) and len(entry.value) == len(typed) else []


def _of_marks(parameter: Parameter, entry: Entry) -> str:
    listed, default = _listed(entry), float(parameter.default)
    if default >= IN_THOUSANDS:
        return commas.as_thousands(listed) or commas.point_as_thousands(typed_values(entry))
    return commas.as_decimal_point(listed, default, parameter.likely)


def _of_size(parameter: Parameter, most: float, duration: float) -> str:
    name, unit = parameter.name, parameter.unit
    if unit == "s" and most > duration:
        return (
            f"is {most:g} s, the {parameter.meaning}, but a run is only {duration:g} s. Raise "
            f"duration or, if you meant milliseconds, write {name}={most:g}ms."
        )
    if most <= parameter.likely:
        return ""
    amount, hint = f"{most:g} {unit}".strip(), ""
    if unit in _HUNDREDTHS and most / 100 <= parameter.likely:
        hint = f" If you meant {most:g} {_HUNDREDTHS[unit]}, write {name}={most / 100:g}."
    return f"is {amount}, where more than {parameter.likely:g} is rare.{hint}"
