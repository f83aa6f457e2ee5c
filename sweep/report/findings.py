"""A study's findings are data, and a Jinja template turns them into text.

A template is a set of macros. `report` is the whole report, and the others are parts of it. They
see the fields of the findings by name, the object itself as `findings`, and the filters and
globals in `_environment`. Indentation in a template is ignored, and an empty line starts a section.

`report` begins with the macro `answer`, and has to fit a screen. So it sees `detail`, which `shown`
lowers from 3 to 0 until it does: at 0, give only the answer and the warnings. What belongs only to
--explain and to the HTML page goes under `{% if explain %}`, and there `detail` is 3.

    {% filter paragraph %}       joins its lines, and wraps them to the terminal's width
    {{ items | listing }}        joins a list, or the lines of a macro, as "a, b and c"
    {% filter table(left=[0]) %} aligns lines of {{ row(cell, cell) }}; so does `folded_table`
    {{ count | number(".1f") }}  formats a number; by default with commas between its thousands
    {{ lines | verbatim }}       prints a list of lines as they are, such as a drawing
    {% filter beside(lines) %}   puts its lines to the right of those

Pass a user's text through `value`, which escapes control characters. `row` does so itself.

The HTML page renders the same macros as `blocks`. It leaves out a line that has a `command`, with
any line before it that ends in a colon, and a line over a table with no full stop is its caption.
There each path among the fields is None, so test a path before you print it. `in_terminal` is false
there, for a remark on a flag.
"""

import re
import sys
from collections.abc import Iterable, Sequence
from functools import cache
from importlib.resources import files
from itertools import product
from pathlib import Path
from typing import Any, ClassVar

import jinja2
from jinja2.bccache import Bucket
from jinja2.runtime import Context
from rich.filesize import decimal

from sweep.engine import cache as disk_cache
from sweep.report import text
from sweep.report.blocks import COMMAND, SET_ASIDE, Block, Table, Verbatim, read_blocks
from sweep.report.phase_map import phase_map

DETAILS = (3, 2, 1, 0)
_CELL_END = "\t"  # `text.value` escapes any tab within a cell


class Findings:
    """The base class of each study's findings, which are a frozen dataclass."""

    template: ClassVar[str]  # its path within the package

    @property
    def succeeded(self) -> bool:
        """If not, the command's exit status is 1."""
        return True

    def lines(
        self, macro: str = "report", width: int = text.WIDTH, detail: int | None = None
    ) -> list[str]:
        """The lines that one macro of the template gives. With no `detail`, it explains all."""
        return render(self.template, macro, **self._data(detail), width=width)

    def paragraphs(self, macro: str) -> list[str]:
        """The same with each paragraph on one line, for a warning, an error or a caption."""
        return [line for line in self.lines(macro, sys.maxsize) if line]

    def blocks(self, macro: str = "report", detail: int | None = None) -> list[Block]:
        """The same as paragraphs and tables, without the terminal's map and commands."""
        set_aside: list[Block] = []
        hidden = {"command": lambda *_: COMMAND, "phase_map": lambda *_: []}
        data = self._data(detail) | hidden | {"set_aside": set_aside, "in_terminal": False}
        return read_blocks(render(self.template, macro, **data), set_aside)

    def _data(self, detail: int | None) -> dict[str, Any]:
        level = DETAILS[0] if detail is None else detail
        return vars(self) | {
            "findings": self,
            "detail": level,
            "explain": detail is None,
            "in_terminal": True,
        }


def shown(parts: Sequence[Findings], explain: bool = False) -> list[str]:
    """The reports, in the most detail that fits a screen. The last is the first to be shortened."""
    if explain:
        return text.sections(each.lines() for each in parts)
    report = cache(lambda index, detail: parts[index].lines(detail=detail))
    for details in product(DETAILS, repeat=len(parts)):
        lines = text.sections(map(report, range(len(parts)), details))
        if text.height(lines) <= text.HEIGHT:
            break
    return lines


def render(template: str, macro: str, /, *arguments: Any, **data: Any) -> list[str]:
    module = _environment().get_template(template).make_module(data)
    sections = re.sub(r"\n{3,}", "\n\n", getattr(module, macro)(*arguments).strip("\n"))
    return [line.rstrip() for line in sections.split("\n")] if sections else []


class _CompiledTemplates(jinja2.BytecodeCache):
    """Compiling a template takes up to a tenth of a second, so it is cached as kernels are."""

    def load_bytecode(self, bucket: Bucket) -> None:
        bucket.bytecode_from_string(disk_cache.read(self._key(bucket)) or b"")

    def dump_bytecode(self, bucket: Bucket) -> None:
        disk_cache.write(self._key(bucket), bucket.bytecode_to_string())

    def _key(self, bucket: Bucket) -> tuple[object, ...]:
        """The compiled code also depends on the settings in this file."""
        return bucket.checksum, jinja2.__version__, Path(__file__).read_bytes()


@cache
def _environment() -> jinja2.Environment:
    def source(template: str) -> tuple[str, str, None]:
        file = files("sweep") / template
        return re.sub(r"(?m)^ +", "", file.read_text("utf-8")), str(file), None

    environment = jinja2.Environment(
        loader=jinja2.FunctionLoader(source),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        optimized=False,  # it doubles the time to compile a template, which is used once
        bytecode_cache=_CompiledTemplates(),
    )
    shared = (text.value, text.seconds, text.assignments, text.counted, text.percent, text.labelled)
    environment.filters |= {each.__name__: each for each in shared} | {
        "design_name": text.design_name,
        "paragraph": _paragraph,
        "listing": _listing,
        "table": _table,
        "folded_table": _folded_table,
        "verbatim": _drawing,
        "beside": _beside,
        "number": lambda number, spec=",": format(number, spec),
        "filesize": decimal,
    }
    environment.globals |= {"row": _row, "command": text.command, "phase_map": phase_map}
    return environment


def _sentence(block: str) -> str:
    """A line that starts with punctuation continues the line before it without a space."""
    return re.sub(r" *\n[\n ]*", " ", re.sub(r"\n+(?=[,.:;)](\s|$))", "", block.strip("\n")))


@jinja2.pass_context
def _paragraph(context: Context, block: str, indent: str = "") -> str:
    return _verbatim(text.paragraph(_sentence(block), indent, context.get("width", sys.maxsize)))


def _listing(items: str | Iterable[str]) -> str:
    return text.listing([*filter(None, items.split("\n") if isinstance(items, str) else items)])


def _row(*cells: Any, digits: int = 10, missing: str = "-") -> str:
    return _CELL_END.join(missing if it is None else text.value(it, digits) for it in cells)


def _rows(block: str) -> list[list[str]]:
    return [line.split(_CELL_END) for line in block.split("\n") if line]


@jinja2.pass_context
def _table(context: Context, block: str, left: Sequence[int] = (), indent: str = "  ") -> str:
    if (rows := _rows(block)) and "set_aside" in context:
        return _set_aside(context, Table.of(rows, left))
    return _verbatim(indent + line for line in text.table(rows, left))


@jinja2.pass_context
def _folded_table(context: Context, block: str) -> str:
    header, *rows = _rows(block)
    if "set_aside" in context:
        return _set_aside(context, Table(rows, [0], header))
    return _verbatim(text.folded_table([header, *rows]))


@jinja2.pass_context
def _drawing(context: Context, lines: Sequence[str]) -> str:
    if lines and "set_aside" in context:
        return _set_aside(context, Verbatim(list(lines)))
    return _verbatim(lines)


def _beside(block: str, drawing: Sequence[str]) -> str:
    return _verbatim(text.beside(drawing, block.splitlines()))


def _set_aside(context: Context, block: Block) -> str:
    context["set_aside"].append(block)
    return f"{SET_ASIDE}{len(context['set_aside']) - 1}\n"


def _verbatim(lines: Iterable[str]) -> str:
    """An empty line becomes a space, so that it isn't taken for the end of a section."""
    return "".join(f"{line or ' '}\n" for line in lines)
