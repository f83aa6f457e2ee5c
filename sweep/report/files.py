"""Writing a user's files: atomic replacement, and tables as CSV or JSON.

Tables are written a batch at a time, and each number reads back as exactly the stored one.
"""

import csv
import json
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple, TextIO

import numpy as np
import pandas as pd

from sweep.report.text import plain

ROWS_PER_BATCH = 8192
_FORMULA_SIGNS = ("=", "+", "-", "@")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Give a temporary file that replaces `path` once it is whole, so a failure loses nothing."""
    target = path.resolve()
    staged = target.with_name(f".sweep-{os.getpid()}{path.suffix}")
    try:
        yield staged
        staged.replace(target)
    except OSError as error:
        raise OSError(f"Can't write {path}: {error.strerror or error}.") from error
    finally:
        staged.unlink(missing_ok=True)


class Rows(NamedTuple):
    """A table that may be too long to hold at once."""

    names: list[str]
    parts: Iterable[pd.DataFrame]


def write_csv(rows: Rows, file: TextIO) -> None:
    writer = csv.writer(file, lineterminator="\n")
    writer.writerow(map(_as_text, rows.names))
    for batch in _batches(rows):
        columns = (_csv_cells(column) for _, column in batch.items())
        writer.writerows(zip(*columns, strict=True))


def write_json(rows: Rows, file: TextIO) -> None:
    """An array with an object on each line. JSON has no infinity, so that is null too."""
    encode, before = json.JSONEncoder(allow_nan=False).encode, "\n"
    file.write("[")
    for batch in _batches(rows):
        columns = (_cells(column.replace([np.inf, -np.inf], np.nan)) for _, column in batch.items())
        cells = zip(*columns, strict=True)
        lines = (encode(dict(zip(rows.names, row, strict=True))) for row in cells)
        file.write(before + ",\n".join(lines))
        before = ",\n"
    file.write("\n]\n")


WRITERS = {"csv": write_csv, "json": write_json}


def _batches(rows: Rows) -> Iterator[pd.DataFrame]:
    for part in rows.parts:
        for first in range(0, len(part), ROWS_PER_BATCH):
            yield part[rows.names].iloc[first : first + ROWS_PER_BATCH]


def _cells(column: pd.Series) -> list[Any]:
    """Python's own values, and None for a null."""
    return column.astype(object).where(column.notna(), None).tolist()


def _csv_cells(column: pd.Series) -> list[Any]:
    if pd.api.types.is_bool_dtype(column):
        column = column.map({True: "true", False: "false"})
    elif not pd.api.types.is_numeric_dtype(column):
        column = column.map({each: _as_text(each) for each in column.dropna().unique()})
    return _cells(column)


def _as_text(text: object) -> str:
    """A leading apostrophe keeps a spreadsheet from taking a name for a formula."""
    shown = plain(text)
    return f"'{shown}" if shown.lstrip().startswith(_FORMULA_SIGNS) else shown
