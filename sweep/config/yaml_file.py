"""Reading a YAML file into plain data, with the line of each key.

libyaml parses the text into nodes, which are converted here. Unlike loaded objects, they keep what
messages need: the line of each key, duplicate keys, and the spaces around commas.
"""

import re
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import Any

from yaml import AliasEvent, MappingNode, MarkedYAMLError, Node, ScalarNode, SequenceNode
from yaml.composer import Composer
from yaml.cyaml import CParser
from yaml.reader import ReaderError
from yaml.resolver import BaseResolver

from sweep.config import limits
from sweep.config.entry import Entry, Source, split_number
from sweep.errors import InputError, KeyPath, printable, shown
from sweep.inputs.yaml_text import SCALAR

STANDARD_TAG = "tag:yaml.org,2002:"
TOO_DEEP = f"this is nested more than {limits.NESTING} deep, which is the limit. Flatten it."
# The lines in which tabs and no-break spaces become spaces. A drawing's lines are left alone.
KEY_OR_EMPTY_LINE = re.compile(r"^(?:[ \xa0{-]*[\w.]+[ \xa0]*:.*|[ \t\xa0]+)$", re.MULTILINE)


def read_text(path: Path) -> str:
    label = printable(str(path))
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(limits.FILE_BYTES + 1)
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(f"{label}:{line}: this is not UTF-8 text. Save it as UTF-8.") from None
    except OSError as error:
        raise InputError(f"{label}: this file can't be read. {error.strerror}.") from None
    refuse_large(text, label)
    return text


def refuse_large(text: str, label: str) -> None:
    if len(text) > limits.FILE_BYTES:
        raise InputError(
            f"{label}: this is larger than {limits.FILE_BYTES / 1e6:g} MB, which is the limit. "
            "Check that it is the file you meant."
        )


def read_yaml(path: Path) -> Entry:
    text = KEY_OR_EMPTY_LINE.sub(lambda line: re.sub(r"[\t\xa0]", " ", line[0]), read_text(path))
    reader = _NodeReader(printable(str(path)))
    root = _compose(text, reader.label)
    value = None if root is None else reader.document(root)
    return Entry(value, Source(str(path), path.parent, reader.lines, reader.numerals))


class _Composer(Composer, CParser, BaseResolver):
    """Builds nodes from libyaml's events. libyaml's own composer has no limit on their depth."""

    def __init__(self, text: str, label: str) -> None:
        CParser.__init__(self, text)
        Composer.__init__(self)
        BaseResolver.__init__(self)
        self.label, self.depth = label, 0

    def compose_node(self, parent: Node | None, index: Any) -> Node | None:
        event = self.peek_event()
        if self.depth > limits.NESTING:
            raise InputError(f"{self.label}:{event.start_mark.line + 1}: {TOO_DEEP}")
        if not isinstance(event, AliasEvent):
            self.anchors.pop(event.anchor, None)  # a name may be given anew
        self.depth += 1
        node = super().compose_node(parent, index)
        self.depth -= 1
        return node

    def resolve(self, kind: type[Node], value: str, implicit: Any) -> str:
        typed = kind is ScalarNode and implicit[0] and SCALAR.fullmatch(value)
        return f"{STANDARD_TAG}{typed.lastgroup if typed else 'str'}"


def _compose(text: str, label: str) -> Node | None:
    composer, documents = _Composer(text, label), []
    try:
        while composer.check_node():
            documents += [node] if (node := composer.get_node()) and node.value != "" else []
    except MarkedYAMLError as error:
        line, message = _syntax_fault(error, text.split("\n"))
        raise InputError(f"{label}:{line}: {message}") from None
    except ReaderError as error:
        line = text.encode().count(b"\n", 0, error.position) + 1
        raise InputError(
            f"{label}:{line}: the control character U+{error.character:04X} can't stand in YAML. "
            "Delete it, and save the file as UTF-8."
        ) from None
    if len(documents) > 1:
        raise InputError(
            f"{label}:{documents[1].start_mark.line + 1}: a second YAML document begins here. "
            "Remove the `---` above it."
        )
    return documents[0] if documents else None


def _syntax_fault(error: MarkedYAMLError, lines: list[str]) -> tuple[int, str]:
    """The line at fault, and what is wrong with it."""
    context, problem = error.context or "", printable(error.problem or "")
    unfinished = any(part in context for part in ("simple key", "flow seq", "flow map", "quoted"))
    mark = error.context_mark if unfinished and error.context_mark else error.problem_mark
    index = min(mark.line, len(lines) - 1)
    if "nesting depth" in problem:  # libyaml looks ahead, and has a limit of its own
        return index + 1, TOO_DEEP
    if re.match(r"[ -]*\t", lines[index]):
        return index + 1, "this line is indented with a tab. YAML needs spaces."
    if lines[index].startswith("```"):
        return index + 1, "this is a Markdown fence, not YAML. Delete both lines of backticks."
    # The parser may notice a missing space only on the line after it.
    for suspect in (index, max(index - 1, 0)):
        if typed := re.match(r" *([\w.]+)(?::(?=\S)| *= *)([^#]*)", lines[suspect]):
            meant = shown(f"{typed[1]}: {typed[2].strip()}")
            return suspect + 1, f"a name needs a colon and a space after it. Write {meant}."
    if unfinished and "simple key" not in context and "escape" not in problem:
        return index + 1, f"a bracket or a quote here is not closed ({problem}). Close it."
    return index + 1, f"this is not valid YAML ({problem}). Check its indentation and colons."


class _NodeReader:
    """Converts YAML nodes to plain data, and records their lines and the text of floats."""

    def __init__(self, label: str) -> None:
        self.label = label
        self.lines: dict[KeyPath, int] = {}
        self.numerals: dict[KeyPath, str] = {}

    def document(self, root: Node) -> Any:
        self._count_aliases(root)
        return self.value(root, ())

    def value(self, node: Node, path: KeyPath) -> Any:
        if len(path) > limits.NESTING:  # by way of aliases
            raise self._error(node, TOO_DEEP)
        if not str(node.tag).startswith(STANDARD_TAG):
            raise self._error(node, f"the tag {shown(str(node.tag))} is unknown. Remove it.")
        if isinstance(node, MappingNode):
            return self._mapping(node, path)
        if isinstance(node, SequenceNode):
            return self._sequence(node, path)
        if isinstance(value := _scalar(node), float):
            self.numerals[path] = node.value
        return value

    def _count_aliases(self, root: Node) -> None:
        seen, aliased, waiting = set(), 0, [root]
        while waiting:
            inner = [] if isinstance(node := waiting.pop(), ScalarNode) else node.value
            inner = [value for _, value in inner] if isinstance(node, MappingNode) else inner
            waiting += inner
            for each in inner:
                aliased += id(each) in seen
                seen.add(id(each))
            if aliased > limits.ALIASED_VALUES:
                raise self._error(
                    node,
                    f"aliases stand for more than {limits.ALIASED_VALUES:,} values, which is the "
                    "limit. Use fewer of them.",
                )

    def _sequence(self, node: SequenceNode, path: KeyPath) -> list[Any]:
        pairs = list(pairwise(node.value))
        spaced = not all(_touching(*pair) for pair in pairs)
        for left, right in pairs:
            self._refuse_split_number(left, right, spaced)
        if not spaced and all(isinstance(item, ScalarNode) for item in node.value):
            self.numerals[path] = ",".join(item.value for item in node.value)
        for index, item in enumerate(node.value):
            self.lines[(*path, index)] = item.start_mark.line + 1
        return [self.value(item, (*path, index)) for index, item in enumerate(node.value)]

    def _mapping(self, node: MappingNode, path: KeyPath) -> dict[str, Any]:
        for (_, left), (right, _) in pairwise(node.value):
            self._refuse_split_number(left, right, spaced=True)
        merged: dict[str, Any] = {}
        written: dict[str, Any] = {}
        for key, value in node.value:
            name = self._key(key, value)
            if name in written:
                raise self._error(
                    key,
                    f"{shown(name)} is given twice, here and on line {self.lines[(*path, name)]}. "
                    "Remove one of them.",
                )
            self.lines[(*path, name)] = key.start_mark.line + 1
            if name == "<<":
                merged = self._merged(value, (*path, name)) | merged
            else:
                written[name] = self.value(value, (*path, name))
        return merged | written

    def _merged(self, node: Node, path: KeyPath) -> dict[str, Any]:
        value = self.value(node, path)
        parts = value if isinstance(value, list) else [value]
        if not all(isinstance(part, dict) for part in parts):
            raise self._error(node, "`<<` merges mappings only. Point it at a mapping.")
        return {name: each for part in reversed(parts) for name, each in part.items()}

    def _key(self, key: Node, value: Node) -> str:
        if not isinstance(key, ScalarNode):
            raise self._error(key, "a key must be a plain name. Remove the extra brackets.")
        name: str = key.value
        if value.value == "" and re.fullmatch(r"[\w.]+[:=]\S+", name):
            meant = shown(re.sub("[:=]", ": ", name, count=1))
            raise self._error(key, f"a name needs a colon and a space after it. Write {meant}.")
        return name

    def _refuse_split_number(self, left: Node, right: Node, spaced: bool) -> None:
        """Refuse neighbours that are really one number with a decimal or thousands comma."""
        if not _touching(left, right):
            return
        plain = all(isinstance(node, ScalarNode) and not node.style for node in (left, right))
        if refusal := plain and split_number(left.value, right.value, spaced):
            raise self._error(left, refusal)

    def _error(self, node: Node, message: str) -> InputError:
        return InputError(f"{self.label}:{node.start_mark.line + 1}: {message}")


def _scalar(node: Node) -> Any:
    """A scalar's value. Dates and hexadecimal stay text; .nan and .inf are refused later."""
    kind = str(node.tag).removeprefix(STANDARD_TAG)
    if kind == "null":
        return None
    if kind == "bool" and node.value.lower() in ("true", "false"):
        return node.value.lower() == "true"
    if kind in ("int", "float"):
        with suppress(ValueError):
            text = re.sub(r"\.(?=[iInN])", "", node.value)
            return int(text) if kind == "int" else float(text)
    return node.value


def _touching(left: Node, right: Node) -> bool:
    """Whether a comma alone stands between two nodes."""
    return bool(right.start_mark.index == left.end_mark.index + 1)
