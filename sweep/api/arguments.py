"""Python's values, checked as the command line checks its words."""

from collections.abc import Callable, Mapping, Sequence
from numbers import Real
from pathlib import Path
from typing import Any, get_args

import numpy as np

from sweep.config.arguments import as_numpy
from sweep.engine import Hardware
from sweep.environment import Device, Kernel
from sweep.errors import InputError
from sweep.inputs.units import number
from sweep.studies.fit.measurement import read_time
from sweep.studies.study import Context

Values = Mapping[str, Any]
Delay = float | str | Sequence[float | str] | None


def as_context(
    device: Device,
    kernel: Kernel,
    scheduler: str | None,
    out: str | Path | None = None,
    overwrite: bool = False,
) -> Context:
    for name, given, known in (("device", device, Device), ("kernel", kernel, Kernel)):
        if given not in get_args(known):
            raise InputError(f"{name} is {given!r}. Give one of {', '.join(get_args(known))}.")
    return Context(hardware=Hardware(device, kernel, scheduler), out=out, overwrite=overwrite)


def as_values(given: Values | None) -> Values:
    if not isinstance(given, Mapping | None):
        raise InputError(f'NAME=VALUE is a dict here, such as {{"tilt": 5}}, not {given!r:.40}.')
    return given or {}


def as_window(start: object, stop: object) -> tuple[float | None, float | None]:
    return _read(start, "start", read_time), _read(stop, "stop", read_time)


def as_number(given: Any, name: str, unit: str | None = None) -> float | None:
    return _read(given, name, lambda value: number(value, unit))


def _read(given: Any, name: str, read: Callable[[object], float]) -> float | None:
    try:
        return None if given is None else read(as_numpy(given, name))
    except (ValueError, TypeError) as error:
        cause = f": {error}" if isinstance(given, str) else f", not {given!r:.40}"
        raise InputError(f"{name} is one finite number{cause}.") from None


def as_several(given: Any) -> list[Any]:
    return list(given) if np.iterable(given) and not isinstance(given, str) else [given]


def as_whole(given: Any, name: str = "A run's id") -> int:
    """A row of numbers that is taken from a DataFrame holds its id as a float."""
    given = as_numpy(given, name)
    if not (isinstance(given, Real) and float(given).is_integer()):
        raise InputError(f"{name} is one whole number, not {type(given).__name__} {given!r:.40}.")
    return int(float(given))
