"""NAME=VALUE arguments, and their counterparts from Python, as overrides or to select runs.

A value is one item, a list `a,b` or a range `from:to:step`.
"""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from os import PathLike, fspath
from typing import Any

import numpy as np
import pandas as pd

from sweep.config import limits
from sweep.config.axes import read_axis
from sweep.config.cases import CASES
from sweep.config.entry import Entry, Source, refuse_unknown, split_number
from sweep.config.settings import SETTINGS
from sweep.errors import InputError, printable, shown
from sweep.models.spec import AUTO, Parameter, Value
from sweep.plan.rounding import from_float32, is_exact

Arguments = Sequence[str] | Mapping[str, Any]


def read_arguments(arguments: Arguments) -> dict[str, Entry]:
    """Each name's value, with text as it was typed."""
    if isinstance(arguments, Mapping):
        return {str(name): python_entry(value, str(name)) for name, value in arguments.items()}
    entries: dict[str, Entry] = {}
    for argument in [arguments] if isinstance(arguments, str) else arguments:
        name, equals, text = (part.strip() for part in argument.partition("="))
        entry = Entry(text, Source(argument if len(argument) <= 80 else f"{argument[:77]}..."))
        if not (name and equals and text):
            raise entry.error(
                "this is not NAME=VALUE. Write it with no spaces, like duration=8 or tilt=2,5,10."
            )
        if name in entries:
            raise entry.error(
                f"{shown(name)} is given twice. Give it once, with commas between its values."
            )
        entries[name] = entry
    return entries


def split_list(entry: Entry) -> Entry:
    """The entry with text split at its commas. Brackets around it, as in a config, are allowed."""
    if not isinstance(entry.value, str):
        return entry
    text = entry.value[1:-1] if re.fullmatch(r"\[.*\]", entry.value) else entry.value
    items = [item.strip() for item in text.split(",")]
    if not all(items):
        raise entry.error("a value is missing. Write a list with no spaces, like 2,5,10.")
    # 0,5mm is one number with a decimal comma, since only its second part has a unit.
    suspect = bool(re.fullmatch(r"0,\d+ ?(?![eE][-+]?\d)[^\W\d][^,:]*", text))
    for left, right in pairwise(items):
        if refusal := split_number(left.rpartition(":")[2], right, suspect):
            raise entry.error(refusal)
    if len(items) == 1:
        return replace(entry, value=items[0])
    numerals = {} if ", " in text else {entry.path: text}
    return replace(entry, value=items, source=replace(entry.source, numerals=numerals))


def parse_selection(
    arguments: Arguments,
    known: Mapping[str, type],
    unit_of: Callable[[str], str] = lambda name: "",
    takes_auto: Callable[[str], bool] = lambda name: False,
) -> dict[str, tuple[Value | bool, ...]]:
    """The values wanted of each column. `known` gives each column's type: float, str or bool."""
    entries = read_arguments(arguments)
    for name, entry in entries.items():
        if name in SETTINGS and name not in known:
            raise entry.error(f"all the runs share one {name}, so it picks none out. Remove this.")
    refuse_unknown(entries, known, "a column of these results")
    wanted: dict[str, tuple[Value | bool, ...]] = {}
    for name, entry in entries.items():
        entry = split_list(entry)
        if known[name] in (bool, str) and entry.value != []:
            wanted[name] = tuple(dict.fromkeys(it.read(known[name], name) for it in entry.items()))
        else:
            parameter = Parameter(name, AUTO if takes_auto(name) else 0.0, unit_of(name), "")
            wanted[name] = read_axis(entry, parameter, exact=True).values()
    return wanted


def python_entry(value: Any, label: str) -> Entry:
    """A Python value as the plain data that a YAML file would hold."""
    return Entry(_plain(value, printable(label), 0, label, is_exact(label)), Source(label))


def as_numpy(value: Any, label: str) -> Any:
    """Convert an array of any library to NumPy, and a 0-d array to a scalar. Leave the rest."""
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


def _plain(value: Any, label: str, depth: int, key: object = None, exact: bool = False) -> Any:
    if depth > limits.NESTING:
        raise InputError(f"{label}: this is nested more than {limits.NESTING} deep. Flatten it.")
    value = as_numpy(value, label)
    if isinstance(value, np.float32) and not exact:
        return from_float32(value)
    if isinstance(value, np.floating):
        return float(str(value))
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, PathLike):
        return fspath(value)
    if isinstance(value, pd.DataFrame):
        # A table of cases is read by its columns, unless it holds designs as mappings.
        cells = (it for _, column in value.items() if column.dtype == object for it in column)
        if key == CASES and not any(isinstance(each, Mapping) for each in cells):
            return value
        value = [row.dropna().to_dict() for _, row in value.iterrows()]
    if isinstance(value, Mapping):
        return {
            str(k): _plain(each, label, depth + 1, k, exact or is_exact(str(k)))
            for k, each in value.items()
        }
    if isinstance(value, bytes) or not isinstance(value, Collection):
        return str(value)
    if len(value) > limits.AXIS_VALUES:
        raise InputError(
            f"{label}: a list holds {len(value):,} values, and the limit is "
            f"{limits.AXIS_VALUES:,}. Give fewer."
        )
    return [_plain(each, label, depth + 1, exact=exact) for each in value]
