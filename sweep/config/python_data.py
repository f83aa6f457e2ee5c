"""What the Python API is given, as the plain data that a YAML file would hold."""

from collections.abc import Collection, Mapping
from os import PathLike, fspath
from typing import Any

import numpy as np
import pandas as pd

from sweep.config import limits
from sweep.config.entry import Entry, Source
from sweep.errors import InputError
from sweep.fields import printable


def python_entry(value: Any, label: str) -> Entry:
    return Entry(_plain(value, printable(label), 0), Source(label))


def as_numpy(value: Any, label: str) -> Any:
    """Another library's array, such as JAX's, as NumPy's; and one of no dimensions as a scalar."""
    if not hasattr(value, "__array__") or isinstance(value, pd.DataFrame):
        return value
    try:
        array = np.asarray(value)
    except TypeError:
        raise InputError(
            f"{label}: this array has no values that can be read, as under jax.jit, vmap or grad. "
            "For those, use sweep.simulator."
        ) from None
    if array.dtype.kind == "V" and not array.dtype.names:  # bfloat16
        array = array.astype(np.float32)
    return array[()]


def _plain(value: Any, label: str, depth: int) -> Any:
    if depth > limits.NESTING:
        raise InputError(f"{label}: this is nested more than {limits.NESTING} deep. Flatten it.")
    value = as_numpy(value, label)
    if isinstance(value, np.floating):
        return float(str(value))  # a float32's 0.1 is 0.1, not 0.10000000149
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, PathLike):
        return fspath(value)
    if isinstance(value, pd.DataFrame):
        value = [row.dropna().to_dict() for _, row in value.iterrows()]
    if isinstance(value, Mapping):
        return {str(key): _plain(each, label, depth + 1) for key, each in value.items()}
    if isinstance(value, bytes) or not isinstance(value, Collection):
        return str(value)
    if len(value) > limits.AXIS_VALUES:
        raise InputError(
            f"{label}: a list holds {len(value):,} values, and the limit is "
            f"{limits.AXIS_VALUES:,}. Give fewer."
        )
    return [_plain(each, label, depth + 1) for each in value]
