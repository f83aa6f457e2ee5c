"""A report as paragraphs and tables, for a medium that lays them out itself, such as HTML."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

# What a template gives in place of a table or a drawing, and of a command. `text.plain` escapes
# both, so that no text of a user's holds them.
SET_ASIDE, COMMAND = "\0", "\1"


@dataclass(frozen=True)
class Paragraph:
    text: str


@dataclass(frozen=True)
class Table:
    rows: list[list[str]]
    left: Sequence[int] = ()  # the columns that are aligned left
    header: list[str] | None = None
    caption: str = ""

    @classmethod
    def of(cls, rows: list[list[str]], left: Sequence[int]) -> "Table":
        """Without its empty columns. A first row with a word over numbers is the header."""
        filled = [index for index, column in enumerate(zip(*rows, strict=True)) if any(column)]
        rows = [[row[index] for index in filled] for row in rows]
        left = [new for new, old in enumerate(filled) if old in left]
        over_numbers = (cell for index, cell in enumerate(rows[0]) if index not in left)
        if len(rows) > 1 and any(re.match(r"[^\W\d]", cell) for cell in over_numbers):
            return cls(rows[1:], left, rows[0])
        return cls(rows, left)


@dataclass(frozen=True)
class Verbatim:
    """Lines that need a font of fixed width."""

    lines: list[str]


Block = Paragraph | Table | Verbatim


def read_blocks(lines: Iterable[str], set_aside: Sequence[Block]) -> list[Block]:
    """The blocks of a report with a line to each paragraph, without its hints of commands."""
    blocks: list[Block] = []
    above = ""  # the paragraph on the line before, if that was one
    for line in lines:
        if COMMAND in line:
            if above.endswith(":"):
                blocks.pop()
        elif line.startswith(SET_ASIDE):
            block = set_aside[int(line[1:])]
            if isinstance(block, Table) and above and not above.endswith("."):
                blocks[-1] = replace(block, caption=above)
            else:
                blocks.append(block)
        elif line:
            if above and line[0].islower():  # a sentence that the template wrapped itself
                blocks.pop()
                line = f"{above} {line}"
            blocks.append(Paragraph(above := line.strip()))
            continue
        above = ""
    return blocks
