"""The failures that a user is told about in words, never with a traceback."""

from collections.abc import Sequence
from pathlib import Path

KeyPath = tuple[str | int, ...]


class SweepError(Exception):
    """Something went wrong that is not the input's fault, such as a full disk."""


class BrokenOffError(SweepError):
    """Work that stopped part-way, and may succeed if it is started again."""


class InputError(SweepError):
    """A config, a body or an argument is wrong. The message gives the cause and the cure."""


class FieldError(InputError):
    """A fault at `path` inside a mapping. Whoever read the file adds its name and the line."""

    def __init__(self, message: str, path: KeyPath = ()) -> None:
        super().__init__(message)
        self.path = path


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
