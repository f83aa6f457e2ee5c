"""Particles from a table, as text or Parquet. This module is the model's `DesignFiles`."""

import base64
import csv
import io
import re
import zlib
from collections.abc import Callable, Collection, Mapping
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from sweep.errors import FieldError, InputError
from sweep.inputs import units
from sweep.inputs.fields import printable, shown, typed_path
from sweep.inputs.numerals import with_decimal_points
from sweep.models.backend import Columns
from sweep.models.particles.system import EXTREME, Table

# The lines of a text table without its comments, none of which may hide a row.

_AXES = {"x", "y", "z"}
_BRACKETED = re.compile(r" *([(\[][^()\[\]]*[)\]])")
# Such as `#N/A,0,0` or `#1 0 0`, where a cell begins with the mark.
_LIKE_CELLS = r"""(?!#{1,2} )#.*?(?:[,;\s]"?[-+−]?[.,]?\d|[,;\t]#| #[A-Z])"""
_AT_THE_END = re.compile(rf'"[^"]*"|(# .*|(?<![,;\t])#$|(?<=[^,;\s])\s+(?!{_LIKE_CELLS})#.*)')


def table_lines(text: str, names: Collection[str]) -> list[str]:
    """The header, which may be a comment as NumPy's savetxt writes it, and then the rows."""
    lines = text.split("\n")
    start = _header_index(lines, names)
    rows = [_row(line, number) for number, line in enumerate(lines[start + 1 :], start + 2)]
    # Spaces may separate the columns, so none may stand in `vx [km s-1]`.
    header = _BRACKETED.sub(lambda it: "·".join(it[1].split()), _bare_header(lines[start]))
    return [re.sub(r"(?<=[(\[/])·|·(?=[)\]/])", "", header), *rows]


def _header_index(lines: list[str], names: Collection[str]) -> int:
    plain = (n for n, line in enumerate(lines) if line.strip()[:1] not in ("", "#"))
    first = next(plain, len(lines) - 1)
    heads = {n: _bare_header(lines[n]).lower() for n in range(first, -1, -1)}
    words = {n: re.findall(r"\w+", _BRACKETED.sub(" ", head)) for n, head in heads.items()}
    named = [n for n, each in words.items() if set(each) >= _AXES]
    if first in named or not named:
        return first
    # Of several comments that name the axes, the header is the one with the least prose.
    return min(named, key=lambda n: sum(word not in names for word in words[n]))


def _bare_header(line: str) -> str:
    line = line.strip(" ")
    return line[:1] + _without_comment(line[1:])


def _row(line: str, number: int) -> str:
    if not line.lstrip().startswith("#"):
        return _without_comment(line)
    if re.match(_LIKE_CELLS, line.lstrip()):
        raise InputError(
            f"line {number}, {shown(line.strip())}, starts with # but looks like a row. Mend its "
            "first value or, if it is a comment, put a space after the #"
        )
    return ""


def _without_comment(line: str) -> str:
    if "#" not in line:
        return line.rstrip(" ")
    return _AT_THE_END.sub(lambda it: "" if it[1] else it[0], line).rstrip()


if TYPE_CHECKING:
    import pandas as pd

BUNDLED_FOLDER = ""
BUNDLED_SUFFIXES: tuple[str, ...] = ()
TELLTALE_KEY = "groups"

MAX_ROWS = 2_000_000  # a results folder's manifest holds them
MAX_BYTES = 500_000_000
UNITS = {
    **dict.fromkeys(["x", "y", "z", "radius"], "m"),
    **dict.fromkeys(["vx", "vy", "vz"], "m/s"),
    "mass": "kg",
}
_ALIASES = {"m": "mass", "r": "radius", "v_x": "vx", "v_y": "vy", "v_z": "vz"}
_IGNORED = {"", "id", "particle", "group", "name", "run_id", "t"}
_HEADER = re.compile(r"#?\s*(.*?)\s*(?:[(\[](.*)[)\]])?\s*")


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
        place, name = ("groups", index, "file"), keys.pop("path", None)
        if not isinstance(name, str):
            raise FieldError("give `file: start.csv`, or `file: {path: start.csv, ...}`", place)
        files.append(folder / typed_path(name))
        try:
            groups[index] = entry | {"file": keys | {"table": _packed(_read(files[-1]))}}
        except InputError as error:
            raise FieldError(f"{printable(name)}: {error}", place) from error
    return {**mapping, "groups": groups}, files


@lru_cache(maxsize=4)
def unpacked(table: Table) -> Columns:
    values = np.frombuffer(zlib.decompress(base64.b64decode(table.data)), "<f8")
    return dict(zip(table.columns, values.reshape(-1, table.count), strict=True))


def _packed(columns: Columns) -> dict[str, Any]:
    raw = np.array(list(columns.values()), "<f8").tobytes()
    return {
        "count": len(columns["x"]),
        "columns": list(columns),
        "data": base64.b64encode(zlib.compress(raw, 1)).decode(),
    }


def _read(path: Path) -> Columns:
    frame = _frame(path)
    if not 1 <= len(frame) <= MAX_ROWS:
        raise InputError(f"it has {len(frame):,} rows of particles. Give from 1 to {MAX_ROWS:,}")
    if "t" in frame and frame["t"].nunique() > 1:
        raise InputError("it holds several times. `sweep export` saves one snapshot")
    headers = _headers([str(each) for each in frame.columns])
    frame = frame[[header for header, _ in headers.values()]]
    if len((text := frame.select_dtypes(exclude="number")).columns):
        frame[text.columns] = with_decimal_points(text)
    columns = {name: _numbers(frame, name, *headers[name]) for name in UNITS if name in headers}
    for name, least in (("mass", "more than 0"), ("radius", "0 or more")):
        if name in columns and len(
            bad := np.flatnonzero(columns[name] < (name == "mass") * 1e-300)
        ):
            found = shown(float(columns[name][bad[0]]))
            raise InputError(f"particle {bad[0] + 1} has {name} {found}, which must be {least}")
    return columns


def _frame(path: Path) -> "pd.DataFrame":
    import pandas as pd

    try:
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"it is over the limit of {MAX_BYTES // 10**6} MB")
        if path.suffix.lower() == ".parquet":
            with path.open("rb") as file:
                return pd.read_parquet(file)
        lines = table_lines(path.read_text("utf-8-sig"), {*UNITS, *_ALIASES, *_IGNORED})
        text = io.StringIO("\n".join(lines))
        rows = pd.read_csv(
            text,
            sep=None,
            engine="python",
            skipinitialspace=True,
            header=None,
            dtype=str,
            keep_default_na=False,  # or a row of NaN or #N/A would pass for an empty line
            na_values=[""],
        )
    except OSError as error:
        raise InputError(f"it can't be read: {error.strerror or error}") from error
    except UnicodeDecodeError as error:
        raise InputError("it is not UTF-8 text. Save it as CSV in UTF-8, or as Parquet") from error
    except (ValueError, csv.Error) as error:
        cause = printable(str(error).strip())[:120]
        raise InputError(
            f"it is not a table ({cause}). Start with a line that names the columns, as x,y,z, and "
            "give each row as many values"
        ) from error
    rows = rows.dropna(how="all").dropna(axis=1, how="all")
    header, rows = list(rows[:1].fillna("").to_numpy().ravel()), rows[1:]
    if header[:1] == ["#"] and rows.iloc[:, -1].isna().all():  # as NumPy's savetxt writes it
        header, rows = header[1:], rows.iloc[:, :-1]
    return rows.set_axis(header, axis=1)


def _headers(written: list[str]) -> dict[str, tuple[str, float]]:
    """Each known column's header, and the factor to SI. An unknown one may be a misspelt mass."""
    found: dict[str, tuple[str, float]] = {}
    cure = "Its first line must name x, y and z, and may name vx, vy, vz, mass and radius"
    for header in written:
        word, unit = parts.groups() if (parts := _HEADER.fullmatch(header)) else (header, None)
        name = _ALIASES.get(word.lower(), word.lower())
        if name in _IGNORED:
            continue
        if name not in UNITS or name in found:
            which = "a second" if name in found else "a"
            raise InputError(f"it has {which} column {shown(header)}. {cure}")
        try:
            found[name] = header, units.factor(unit or UNITS[name], UNITS[name])
        except ValueError as error:
            raise InputError(f"in its column {shown(header)}, {error}") from None
    if missing := [axis for axis in "xyz" if axis not in found]:
        raise InputError(f"it has no column {missing[0]}. {cure}")
    return found


def _numbers(frame: "pd.DataFrame", name: str, header: str, factor: float) -> Any:
    import pandas as pd

    cells = frame[header]
    rough = pd.to_numeric(cells, errors="coerce").to_numpy(float, na_value=np.nan)
    if len(bad := np.flatnonzero(~(abs(rough) <= EXTREME / factor))):
        cell = None if pd.isna(cells.iloc[bad[0]]) else cells.iloc[bad[0]]
        raise InputError(f"particle {bad[0] + 1} has {shown(cell)} for {name}, and needs a number")
    return np.array(cells.tolist(), float) * factor  # pandas' own parser may miss the last digit
