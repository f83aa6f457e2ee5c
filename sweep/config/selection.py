"""NAME=VALUE arguments that pick runs from results."""

from collections.abc import Callable, Mapping

from sweep.config.arguments import Arguments, read_arguments, split_list
from sweep.config.axes import read_axis
from sweep.config.entry import Entry, refuse_unknown
from sweep.config.settings import SETTINGS
from sweep.models.spec import Parameter, Value


def parse_selection(
    arguments: Arguments, known: Mapping[str, type], unit_of: Callable[[str], str] = lambda name: ""
) -> dict[str, tuple[Value | bool, ...]]:
    """The values wanted of each column. `known` gives each column's type: float, str or bool."""
    entries = read_arguments(arguments)
    for name, entry in entries.items():
        if name in SETTINGS and name not in known:
            raise entry.error(f"all the runs share one {name}, so it picks none out. Remove this.")
    refuse_unknown(entries, known, "a column of these results")
    return {
        name: _values(split_list(entry), name, known[name], unit_of(name))
        for name, entry in entries.items()
    }


def _values(entry: Entry, name: str, kind: type, unit: str) -> tuple[Value | bool, ...]:
    if kind not in (bool, str) or entry.value == []:
        return read_axis(entry, Parameter(name, 0.0, unit, "")).values()
    return tuple(dict.fromkeys(item.read(kind, name) for item in entry.items()))
