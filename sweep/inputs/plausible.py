"""Bare numbers that can only be in the wrong unit, and how they were likely meant.

A *bare* number is one that was typed with no unit. Only those are judged, and only as they are
read: never a number with a unit, a stored one, or one that a search or a sample chose.
"""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from sweep.errors import KeyPath
from sweep.inputs.units import converted, has_unit

# For each of sweep's units, those that people measure in, the likeliest first.
EVERYDAY_UNITS = {
    "": ("%",),
    "m": ("mm", "cm", "in", "um"),
    "m^3": ("cm^3", "mm^3"),
    "kg": ("g", "mg"),
    "s": ("ms", "us"),
    "m/s": ("mm/s", "cm/s"),
    "m/s^2": ("cm/s^2", "mm/s^2", "ft/s^2"),
    "kg/m^3": ("g/cm^3", "g/mm^3", "kg/mm^3"),
    "kg m^2": ("gcm^2", "gmm^2", "kgmm^2", "kgcm^2", "gm^2"),
    "Pa": ("GPa", "MPa"),
}


@dataclass(frozen=True)
class Plausible:
    """The magnitudes, from `low` to `high`, at which a bare number is believed. 0 always is."""

    low: float = 0
    high: float = math.inf
    reason: str = ""  # why others are not: "too long for tippe"
    least: float = 0  # a suggested unit has to make the number at least this, too

    def likely_unit(self, value: float, unit: str) -> str | None:
        """The first everyday unit in which the number would be plausible."""
        low = max(self.low, self.least)
        sizes = {it: converted([abs(value)], it, unit)[0] for it in EVERYDAY_UNITS.get(unit, ())}
        return next((it for it, size in sizes.items() if low <= size <= self.high), None)

    def hint(self, value: float, unit: str) -> str:
        """A clause to end the message on a value that is impossible in any spelling, or ""."""
        likely = self.likely_unit(value, unit)
        return f"; did you mean {value:.12g}{likely}?" if likely else ""

    def refusal(self, name: str, value: float, unit: str) -> str:
        """The message that refuses a bare number, or "" if it is taken."""
        if not value or self.low <= abs(value) <= self.high:
            return ""
        typed, likely = f"{value:.12g}", self.likely_unit(value, unit)
        insisted = f"{with_unit(value, unit)} if you do mean that"
        if not unit:  # one that is no percentage either is meant: a friction of 1e6 never slips
            cure = f"{typed}% for {value / 100:.12g}, or {insisted}"
            return f"{name} is {typed}, which is {self.reason}; write {cure}" if likely else ""
        cure = f"{typed}{likely}, or {insisted}" if likely else f"its unit, as in {insisted}"
        return f"{name} has no unit, so it is {typed} {unit}, which is {self.reason}; write {cure}"


ANY = Plausible()
DENSITY = Plausible(25, 25_000, "that of no solid")  # from foam to more than any metal's


def with_unit(value: float, unit: str) -> str:
    """A number spelt so that it is taken, whatever its size. A plain one becomes a percentage."""
    if not unit:
        return f"{100 * value:.14g}%"
    unit = f" {unit}" if unit[0].isdigit() else unit.replace("kg m", "kgm")
    return repr(float(value)).removesuffix(".0") + unit


def bare_paths(data: object, path: KeyPath = ()) -> Iterator[KeyPath]:
    """The path of each value in nested data that has no unit."""
    if isinstance(data, Mapping | list | tuple):
        for key, each in data.items() if isinstance(data, Mapping) else enumerate(data):
            yield from bare_paths(each, (*path, key))
    elif not has_unit(data):
        yield path
