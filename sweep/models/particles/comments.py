"""The lines of a text table without its comments, none of which may hide a row."""

import re
from collections.abc import Collection

from sweep.errors import InputError
from sweep.fields import shown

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
