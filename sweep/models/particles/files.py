"""Reads particles from a table, and embeds them in the design: the model's `DesignFiles`."""

import base64
import zlib
from collections.abc import Callable, Mapping
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from sweep.errors import FieldError, InputError, printable, shown
from sweep.inputs import units
from sweep.inputs.fields import typed_path
from sweep.models.backend import Columns
from sweep.models.particles.system import EXTREME, Table

if TYPE_CHECKING:
    from sweep.inputs import tables

BUNDLED_FOLDER = ""
BUNDLED_SUFFIXES: tuple[str, ...] = ()
IDENTIFYING_KEY = "groups"

MAX_ROWS = 2_000_000  # a results folder's manifest holds them
MAX_BYTES = 500_000_000
UNITS = {
    **dict.fromkeys(["x", "y", "z", "radius"], "m"),
    **dict.fromkeys(["vx", "vy", "vz"], "m/s"),
    "mass": "kg",
}
_ALIASES = {"m": "mass", "r": "radius", "v_x": "vx", "v_y": "vy", "v_z": "vz"}
_IGNORED = {"", "id", "particle", "group", "name", "run_id", "t"}
_IGNORED |= {"remark", "remarks", "note", "notes", "comment", "comments"}
_LOWER_BOUNDS = dict.fromkeys(["mass", "radius"], (0, "0 or more"))


def file_mapping(path: Path, read_text: Callable[[Path], str]) -> dict[str, Any]:
    return {"groups": [{"file": path.name}]}


def text_mapping(text: str, source: str) -> dict[str, Any]:
    raise InputError(f"{source}: a system of particles can't be piped in. Give a file.")


def inline_files(mapping: Mapping[str, Any], folder: Path) -> tuple[dict[str, Any], list[Path]]:
    groups, files = mapping.get("groups"), []
    if not isinstance(groups, list):
        return dict(mapping), []
    groups = list(groups)
    for index, entry in enumerate(groups):
        if not isinstance(entry, dict) or "file" not in entry:
            continue
        keys = dict(entry["file"]) if isinstance(entry["file"], dict) else {"path": entry["file"]}
        if "table" in keys:
            continue
        key_path, name = ("groups", index, "file"), keys.pop("path", None)
        if not isinstance(name, str):
            raise FieldError("give `file: start.csv`, or `file: {path: start.csv, ...}`", key_path)
        files.append(folder / typed_path(name))
        try:
            groups[index] = entry | {"file": keys | {"table": _pack(_read(files[-1]))}}
        except InputError as error:
            raise FieldError(f"{printable(name)}: {error}", key_path) from error
    return {**mapping, "groups": groups}, files


@lru_cache(maxsize=4)
def unpack(table: Table) -> Columns:
    """The columns that `_pack` compressed."""
    values = np.frombuffer(zlib.decompress(base64.b64decode(table.data)), "<f8")
    return dict(zip(table.columns, values.reshape(-1, table.count), strict=True))


def _pack(columns: Columns) -> dict[str, Any]:
    raw = np.array(list(columns.values()), "<f8").tobytes()
    return {
        "count": len(columns["x"]),
        "columns": list(columns),
        "data": base64.b64encode(zlib.compress(raw, 1)).decode(),
    }


def _read(path: Path) -> Columns:
    from sweep.inputs import tables  # it needs pandas, which is slow to import

    spec = tables.TableSpec(lambda cell: _name(cell) in UNITS, MAX_ROWS, MAX_BYTES, strict=True)
    return tables.read_table(path, spec, _columns)


def _columns(table: "tables.Table") -> Columns:
    """Each known column, in SI units."""
    from sweep.inputs.tables import to_numbers, with_decimal_points

    indices = _column_indices(table.headers)
    if table.cells.empty:
        raise InputError(f"it has 0 rows of particles. Give from 1 to {MAX_ROWS:,}")
    if "t" in table.headers and table.cells[table.headers.index("t")].nunique() > 1:
        raise InputError("it holds several times. `sweep export` saves one snapshot")
    cells, columns = with_decimal_points(table.cells[list(indices.values())]), {}
    for name, index in indices.items():
        header = table.headers[index]
        try:
            factor = units.factor(units.split_header(header)[1] or UNITS[name], UNITS[name])
        except ValueError as error:
            raise InputError(f"in its column {shown(header)}, {error}") from None
        columns[name] = values = to_numbers(cells[index], header).to_numpy() * factor
        least, wanted = _LOWER_BOUNDS.get(name, (-EXTREME, "a number"))
        if len(bad := np.flatnonzero(~((least <= values) & (values <= EXTREME)))):
            line, cell = cells.index[bad[0]], shown(str(cells[index].iloc[bad[0]]) or None)
            raise InputError(f"line {line} has {cell} for {name}, which must be {wanted}")
    return columns


def _column_indices(headers: list[str]) -> dict[str, int]:
    """The index of each known column. An unknown one is refused, as it may be a misspelt mass."""
    found: dict[str, int] = {}
    hint = "Its first line must name x, y and z, and may name vx, vy, vz, mass and radius"
    for index, header in enumerate(headers):
        if (name := _name(header)) in _IGNORED:
            continue
        if name not in UNITS or name in found:
            which = "a second" if name in found else "a"
            raise InputError(f"it has {which} column {shown(header)}. {hint}")
        found[name] = index
    if missing := [axis for axis in "xyz" if axis not in found]:
        raise InputError(f"it has no column {missing[0]}. {hint}")
    return {name: found[name] for name in UNITS if name in found}


def _name(header: str) -> str:
    word = units.split_header(header)[0].lstrip("# ").lower()
    return _ALIASES.get(word, word)
