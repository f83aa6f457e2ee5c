"""The errors that a user sees as a message, never as a traceback, and helpers to word them."""

import difflib
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

LONGEST_QUOTE = 40
MIN_SIMILARITY = 0.65  # difflib's ratio, if first letters differ: duration is not like friction

KeyPath = tuple[str | int, ...]  # the keys and indices that lead to a value in nested data


class SweepError(Exception):
    """Something went wrong that is not the input's fault, such as a full disk."""


class InterruptedSweepError(SweepError):
    """Work that stopped part-way, and may succeed if it is started again."""


class InputError(SweepError):
    """A config, a body or an argument is wrong. The message gives the cause and the cure."""


class FieldError(InputError):
    """An error at `path` inside a mapping. The reader of the file adds its name and the line."""

    def __init__(self, message: str, path: KeyPath = ()) -> None:
        super().__init__(message)
        self.path = path


def shown(value: object) -> str:
    """A user's value, formatted for a message: shortened, and with no control characters."""
    if value is None:
        return "an empty value"
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, Mapping):
        return "a mapping"
    if isinstance(value, list | tuple):
        return "a list"
    if isinstance(value, float):
        return f"{value:.12g}"
    text = repr(str(value)) if isinstance(value, str) else str(value)
    return text if len(text) <= LONGEST_QUOTE else text[:LONGEST_QUOTE] + "..."


def printable(text: str) -> str:
    """The text with control and invisible characters spelt out."""
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)


def suggestion(word: object, known: Iterable[str]) -> str:
    """Advice for an unknown word: "did you mean ...?", or else "choose from" all known words."""
    choices = list(known)
    typed = str(word)[:100].lower()
    # A shared prefix, such as `body.stem.`, narrows the choice but doesn't count as similar.
    prefixes = [typed[: dot.end()] for dot in re.finditer(r"\.", typed)]
    prefix = max(
        (it for it in prefixes if any(each.startswith(it) for each in choices)), default=""
    )
    choices = [each for each in choices if each.startswith(prefix)]
    rests = [each.removeprefix(prefix) for each in choices]
    rest = typed.removeprefix(prefix)
    # Nor does a shared last word: kinetic_friction is friction, and not static_friction.
    qualifier, _, noun = rest.rpartition("_")
    if qualifier and noun in rests:
        others = {it.removesuffix(f"_{noun}"): it for it in rests if it.endswith(f"_{noun}")}
        alike = difflib.get_close_matches(qualifier, others)
        return f"did you mean {prefix}{others[alike[0]] if alike else noun}?"
    close = [
        each
        for each in difflib.get_close_matches(rest, rests)
        if each[:1] == rest[:1]
        or rest in each
        or difflib.SequenceMatcher(None, each, rest).ratio() >= MIN_SIMILARITY
    ]
    return f"did you mean {prefix}{close[0]}?" if close else f"choose from {', '.join(choices)}"


def require_writable(path: Path, suffixes: Sequence[str]) -> None:
    """Refuse a --save that can't work, before anything is computed for it."""
    if path.suffix.lower() not in suffixes:
        choices = f"{', '.join(suffixes[:-1])} or {suffixes[-1]}"
        raise InputError(f"--save {path}: end the name in {choices}.")
    if path.is_dir():
        raise InputError(f"--save {path}: this is a folder. Name a file.")
    if not path.parent.is_dir():
        raise InputError(f"--save {path}: there is no folder {path.parent}. Make it first.")


def require_seed(seed: int) -> None:
    if seed < 0:
        raise InputError(f"The seed is a whole number from 0 up, not {seed}.")
