"""The parts of a page: text, pictures, tables and files. Each carries all of its own data."""

import base64
import gzip
import io
import json
import re
import warnings
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple, Self

import matplotlib
import pandas as pd
from matplotlib.figure import Figure
from PIL import Image

from sweep.report.blocks import Block, Table
from sweep.report.files import Rows, write_csv
from sweep.report.findings import Findings
from sweep.report.text import value

MAX_PREVIEW = 100  # rows of a table
PHOTO_PIXELS = 1400  # along the longer side
# Text stays text, so that the browser finds a font for any name. The salt fixes the ids.
_SVG: Any = {"svg.fonttype": "none", "svg.hashsalt": "sweep"}


def prose(findings: Findings, macro: str = "report", detail: int | None = None) -> list[Block]:
    """A macro's text without any path, since a page leaves the machine."""
    fields: dict[str, Any] = {}
    for name, each in vars(findings).items():
        if isinstance(each, Path):
            fields[name] = None
        elif isinstance(each, list) and any(isinstance(it, Path) for it in each):
            fields[name] = []
    return replace(findings, **fields).blocks(macro, detail)  # type: ignore[type-var]


def packed(data: bytes) -> str:
    """Data for an attribute, which `unpack` in page.js reads."""
    return base64.b64encode(gzip.compress(data, compresslevel=6, mtime=0)).decode()


def packed_json(data: Any) -> str:
    return packed(json.dumps(data, separators=(",", ":"), allow_nan=False).encode())


def file_stem(name: str) -> str:
    """A name that is safe for a file on any system, and in a shell."""
    return re.sub(r"[^\w-]+", "-", name).strip("-") or "sweep"


class Picture(NamedTuple):
    source: str  # a data URL
    caption: str
    inches: float  # its width, at which its text is as large as it is meant to be

    @classmethod
    def of(cls, figure: Figure, caption: str) -> Self:
        with matplotlib.rc_context(_SVG), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph")
            figure.savefig(file := io.BytesIO(), format="svg", dpi=150, metadata={"Date": None})
        return cls(data_url("image/svg+xml", file.getvalue()), caption, figure.get_figwidth())

    @classmethod
    def of_photo(cls, path: Path, caption: str) -> Self:
        with Image.open(path) as photo:
            photo.thumbnail((PHOTO_PIXELS, PHOTO_PIXELS))
            photo.convert("RGB").save(file := io.BytesIO(), "JPEG", quality=80)
        return cls(data_url("image/jpeg", file.getvalue()), caption, 7.5)


def data_url(kind: str, contents: bytes) -> str:
    return f"data:{kind};base64,{base64.b64encode(contents).decode()}"


class Download(NamedTuple):
    name: str
    data: str  # packed
    size: int  # in bytes

    @classmethod
    def of(cls, name: str, contents: bytes) -> Self:
        return cls(name, packed(contents), len(contents))

    @classmethod
    def of_table(cls, name: str, table: pd.DataFrame) -> Self:
        write_csv(Rows(list(table.columns), [table]), text := io.StringIO())
        return cls.of(name, text.getvalue().encode())


class Dataset(NamedTuple):
    """A table: its first rows to look at, and the whole as CSV."""

    title: str
    row_count: int
    preview: Table
    glossary: Table
    download: Download
    remark: str = ""

    @classmethod
    def of(
        cls, title: str, name: str, table: pd.DataFrame, meanings: Mapping[str, tuple[str, str]]
    ) -> Self:
        """`meanings` has each column's unit and meaning. The preview omits constant columns."""
        varied = [it for it in table if len(table) == 1 or table[it].nunique(dropna=False) > 1]
        first = table[varied].dropna(axis=1, how="all").head(MAX_PREVIEW).astype(object)
        cells = [[value(each, 6) for each in row] for row in first.to_numpy()]
        glossary = [[value(it), *meanings[it]] for it in table.columns if it in meanings]
        return cls(
            title,
            len(table),
            Table(cells, header=[value(it) for it in first.columns]),
            Table(glossary, [0, 1, 2], ["column", "unit", "meaning"]),
            Download.of_table(name, table),
        )
