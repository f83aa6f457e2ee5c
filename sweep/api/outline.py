"""A report in the parts that a notebook shows: the answer, one short table, and the rest."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple, Self

from sweep.report.blocks import Block, Paragraph, Table
from sweep.report.findings import DETAILS
from sweep.report.text import paragraph, plain

MAX_ROWS = 12


class Outline(NamedTuple):
    answer: list[Paragraph]  # and then the warnings
    table: list[Table]  # one or none
    rest: list[Block]

    @classmethod
    def of(cls, blocks: Callable[[str, int | None], list[Block]]) -> Self:
        """`blocks` gives a macro of the report at a level of detail, as `Findings.blocks` does."""
        brief, usual, whole = (blocks("report", it) for it in (min(DETAILS), max(DETAILS), None))
        answer = [each for each in brief if isinstance(each, Paragraph)]
        table = [_shortened(each) for each in usual + whole if isinstance(each, Table)][:1]
        return cls(answer, table, [each for each in whole if each not in [*answer, *table]])

    def lines(self) -> list[str]:
        """The answer as plain text."""
        return paragraph(plain(self.answer[0].text))


def _shortened(table: Table) -> Table:
    if len(table.rows) <= MAX_ROWS:
        return table
    return replace(table, rows=[*table.rows[: MAX_ROWS - 1], ["…"] * len(table.rows[0])])
