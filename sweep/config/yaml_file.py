"""Reading a YAML file into plain data, with the line of each key.

libyaml parses the text into events, which are converted here. Unlike loaded objects, they keep what
messages need: the line of each key, duplicate keys, and the spaces around commas.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import Any

from yaml import (
    AliasEvent,
    CollectionEndEvent,
    CollectionStartEvent,
    DocumentEndEvent,
    Event,
    MappingStartEvent,
    MarkedYAMLError,
    NodeEvent,
    ScalarEvent,
)
from yaml.cyaml import CParser
from yaml.reader import ReaderError

from sweep.config import limits
from sweep.config.entry import Entry, Source, split_number
from sweep.errors import InputError, KeyPath, printable, shown
from sweep.inputs.yaml_text import SCALAR

STANDARD_TAG = "tag:yaml.org,2002:"
TOO_DEEP = f"this is nested more than {limits.NESTING} deep, which is the limit. Flatten it."
TOO_MANY_ALIASES = (
    f"aliases stand for more than {limits.ALIASED_VALUES:,} values, which is the limit. "
    "Use fewer of them."
)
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
    label = printable(str(path))
    reader = _EventReader(iter(_only_document(text, label)), label)
    value = None if (first := next(reader.events, None)) is None else reader.value(first, ())
    return Entry(value, Source(str(path), path.parent, reader.lines, reader.numerals))


def _only_document(text: str, label: str) -> list[Event]:
    try:
        documents = [it for it in _documents(text, label) if getattr(it[0], "value", None) != ""]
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
        message = "a second YAML document begins here. Remove the `---` above it."
        raise _error(label, documents[1][0], message)
    return documents[0] if documents else []


def _documents(text: str, label: str) -> Iterator[list[Event]]:
    """The events of each document, with those of its anchor in place of each alias."""
    events, starts, anchors, aliased = list[Event](), list[int](), dict[str, slice](), 0
    for event in iter(CParser(text).get_event, None):
        if isinstance(event, AliasEvent):
            if event.anchor not in anchors:
                cure = "Define it above with &, or put it in quotes if it is text."
                raise _error(label, event, f"*{event.anchor[:50]} is an undefined alias. {cure}")
            events += (copied := events[anchors[event.anchor]])
            aliased += sum(isinstance(each, NodeEvent) for each in copied)
            if aliased > limits.ALIASED_VALUES:
                raise _error(label, event, TOO_MANY_ALIASES)
        elif isinstance(event, CollectionStartEvent):
            starts.append(len(events))
            events.append(event)
            if len(starts) > limits.NESTING + 1:
                raise _error(label, event, TOO_DEEP)
        elif isinstance(event, (ScalarEvent, CollectionEndEvent)):
            start = len(events) if isinstance(event, ScalarEvent) else starts.pop()
            events.append(event)
            if anchor := events[start].anchor:
                anchors[anchor] = slice(start, len(events))
        elif isinstance(event, DocumentEndEvent):
            yield events
            events, anchors = [], {}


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
    if "unexpected ':'" in problem:
        return index + 1, "a colon here needs a space and a value after it. Add them."
    if unfinished and "simple key" not in context and "escape" not in problem:
        return index + 1, f"a bracket or a quote here is not closed ({problem}). Close it."
    return index + 1, f"this is not valid YAML ({problem}). Check its indentation and colons."


class _EventReader:
    """Converts events to plain data, and records the lines of values and the text of floats."""

    def __init__(self, events: Iterator[Event], label: str) -> None:
        self.events, self.label = events, label
        self.lines: dict[KeyPath, int] = {}
        self.numerals: dict[KeyPath, str] = {}
        self._last: Event = None  # of the value that was read last

    def value(self, first: Event, path: KeyPath) -> Any:
        """The value that begins with this event."""
        if len(path) > limits.NESTING:  # by way of aliases
            raise _error(self.label, first, TOO_DEEP)
        if first.tag not in (None, "!") and not first.tag.startswith(STANDARD_TAG):
            raise _error(self.label, first, f"the tag {shown(first.tag)} is unknown. Remove it.")
        if not isinstance(first, ScalarEvent):
            is_mapping = isinstance(first, MappingStartEvent)
            return self._mapping(path) if is_mapping else self._sequence(path)
        self._last = first
        if isinstance(value := _scalar(first), float):
            self.numerals[path] = first.value
        return value

    def _children(self) -> Iterator[Event]:
        """The first event of each item of a list, or of each key of a mapping."""
        while not isinstance(event := next(self.events), CollectionEndEvent):
            yield event
        self._last = event

    def _sequence(self, path: KeyPath) -> list[Any]:
        values, items, touching = list[Any](), list[Event](), 0
        for item in self._children():
            touching += bool(items) and _touching(self._last, item)
            self.lines[place := (*path, len(items))] = item.start_mark.line + 1
            values.append(self.value(item, place))
            items.append(item)
        spaced = touching < len(items) - 1
        for left, right in pairwise(items if touching else ()):
            self._refuse_split_number(left, right, spaced)
        if not spaced and all(isinstance(item, ScalarEvent) for item in items):
            self.numerals[path] = ",".join(item.value for item in items)
        return values

    def _mapping(self, path: KeyPath) -> dict[str, Any]:
        merged: dict[str, Any] = {}
        written: dict[str, Any] = {}
        value = None
        for key in self._children():
            self._refuse_split_number(value, key, spaced=True)
            name = self._key(key, value := next(self.events))
            if name in written:
                both = f"{shown(name)} is given twice, here and on line {self.lines[(*path, name)]}"
                raise _error(self.label, key, f"{both}. Remove one of them.")
            self.lines[place := (*path, name)] = key.start_mark.line + 1
            if name == "<<":
                merged = self._merged(value, place) | merged
            else:
                written[name] = self.value(value, place)
        return merged | written

    def _merged(self, first: Event, path: KeyPath) -> dict[str, Any]:
        value = self.value(first, path)
        parts = value if isinstance(value, list) else [value]
        if not all(isinstance(part, dict) for part in parts):
            raise _error(self.label, first, "`<<` merges mappings only. Point it at a mapping.")
        return {name: each for part in reversed(parts) for name, each in part.items()}

    def _key(self, key: Event, value: Event) -> str:
        if not isinstance(key, ScalarEvent):
            raise _error(self.label, key, "a key must be a plain name. Remove the extra brackets.")
        name: str = key.value
        if getattr(value, "value", None) == "" and re.fullmatch(r"[\w.]+[:=]\S+", name):
            meant = shown(re.sub("[:=]", ": ", name, count=1))
            message = f"a name needs a colon and a space after it. Write {meant}."
            raise _error(self.label, key, message)
        return name

    def _refuse_split_number(self, left: Event, right: Event, spaced: bool) -> None:
        """Refuse neighbours that are really one number with a decimal or thousands comma."""
        if not (isinstance(left, ScalarEvent) and _touching(left, right)):
            return
        plain = isinstance(right, ScalarEvent) and not (left.style or right.style)
        if refusal := plain and split_number(left.value, right.value, spaced):
            raise _error(self.label, left, refusal)


def _error(label: str, event: Event, message: str) -> InputError:
    return InputError(f"{label}:{event.start_mark.line + 1}: {message}")


def _scalar(event: ScalarEvent) -> Any:
    """A scalar's value. Dates and hexadecimal stay text; .nan and .inf are refused later."""
    text, typed = event.value, event.implicit[0] and SCALAR.fullmatch(event.value)
    kind = typed.lastgroup if typed else (event.tag or "").removeprefix(STANDARD_TAG)
    if kind == "null":
        return None
    if kind == "bool" and text.lower() in ("true", "false"):
        return text.lower() == "true"
    if kind in ("int", "float"):
        with suppress(ValueError):
            digits = text.replace(".", "") if text[-1:].isalpha() else text  # .inf is inf
            return int(digits) if kind == "int" else float(digits)
    return text


def _touching(left: Event, right: Event) -> bool:
    """Whether a comma alone stands between two values."""
    return bool(right.start_mark.index == left.end_mark.index + 1)
