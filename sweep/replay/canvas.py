"""The frame buffer: a grid of cells, each with a character (glyph) and a colour (ink)."""

import unicodedata
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from rich.cells import cell_len
from rich.color import Color, ColorSystem

# An ink is one of xterm's 256 colours. 0 (black) stands for the terminal's default colour.
TEXT = 0
FAINT = 244
ACCENT = 203

SLOPES = np.array(list("-/|\\"))  # for lines at 0°, 45°, 90° and 135°
LEVELS = np.array(list("_.-'"))  # for a level line, from the bottom of a cell to its top
RAMP = np.array(list(".,-~:;=!*#$@"))  # for a lit surface, from dark to bright


class Size(NamedTuple):
    width: int
    height: int

    def locate(self, cells: NDArray) -> tuple[NDArray[np.bool_], NDArray[np.intp]]:
        """Which points (column, row, ...) lie in a grid of this size, and their flat indices."""
        inside = np.all((cells[:, :2] >= 0) & (cells[:, :2] < self), axis=1)
        columns, rows = cells[inside, :2].astype(int).T
        return inside, rows * self.width + columns


@dataclass(frozen=True)
class Canvas:
    glyphs: NDArray[np.str_]  # the cell after a double-width character is empty
    inks: NDArray[np.uint8]

    @classmethod
    def blank(cls, size: Size) -> "Canvas":
        shape = (size.height, size.width)
        return cls(np.full(shape, " "), np.full(shape, TEXT, np.uint8))

    @property
    def size(self) -> Size:
        return Size(*self.glyphs.shape[::-1])

    def part(self, rows: slice, columns: slice = slice(None)) -> "Canvas":
        """A view of some cells, which shares their memory."""
        return Canvas(self.glyphs[rows, columns], self.inks[rows, columns])

    def paint(self, where: NDArray[np.bool_], glyphs: NDArray | str, inks: NDArray | int) -> None:
        np.copyto(self.glyphs, glyphs, where=where)
        np.copyto(self.inks, inks, where=where, casting="unsafe")

    def plot(self, cells: NDArray, glyphs: NDArray | str, inks: NDArray | int) -> None:
        """Mark the points (column, row, ...) that are in the picture. A later one is on top."""
        inside, indices = self.size.locate(cells)
        self.glyphs.flat[indices] = np.broadcast_to(glyphs, inside.shape)[inside]
        self.inks.flat[indices] = np.broadcast_to(inks, inside.shape)[inside]

    def write(self, row: int, column: int, text: str, ink: int = TEXT) -> None:
        """Put a line of text, cut off at the right edge."""
        for character in unicodedata.normalize("NFC", text):
            end = column + cell_len(character)
            if end > self.size.width:
                return
            self.glyphs[row, column:end] = [character, ""][: end - column]
            self.inks[row, column:end] = ink
            column = end

    def lines(self, colors: ColorSystem | None = None) -> list[str]:
        """Each row at its full width, with ANSI escapes if `colors` is given."""
        rows = self.glyphs.tolist()
        if colors is not None:
            for row, glyphs, inks in zip(rows, self.glyphs, self.inks, strict=True):
                marked = np.flatnonzero(glyphs != " ")
                changes = marked[np.diff(inks[marked], prepend=TEXT) != 0]
                for column, ink in zip(changes.tolist(), inks[changes].tolist(), strict=True):
                    row[column] = _escape(ink, colors) + row[column]
                row.append(_escape(TEXT, colors))
        return ["".join(row) for row in rows]

    def __str__(self) -> str:
        return "\n".join(line.rstrip() for line in self.lines())


def shade(palette: NDArray, levels: NDArray) -> NDArray:
    """Map levels from 0 to 1 to the entries of a palette of glyphs or inks."""
    return palette[(levels * len(palette)).astype(int).clip(0, len(palette) - 1)]


def slope_glyphs(across: NDArray, up: NDArray) -> NDArray[np.str_]:
    """The glyph of `SLOPES` nearest to each direction, which is given in cells across and up."""
    return SLOPES[np.digitize(np.arctan2(up, across) % np.pi, np.radians([20, 62, 118, 160])) % 4]


@cache
def _escape(ink: int, colors: ColorSystem) -> str:
    color = Color.default() if ink == TEXT else Color.from_ansi(ink).downgrade(colors)
    return f"\x1b[{';'.join(color.get_ansi_codes())}m"
