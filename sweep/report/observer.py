"""How a study tells its caller what is going on."""

import sys
import traceback
import warnings
from collections.abc import Sequence
from pathlib import Path


class Observer:
    """The default raises Python warnings, and shows no progress. A subclass draws a bar."""

    def warn(self, message: str) -> None:
        warnings.warn(message, stacklevel=_callers_level())

    def read(self, files: Sequence[Path]) -> None:
        """The input came from these files."""

    def begin(self, activity: str, work: float) -> None:
        """A stage starts, of this much work in any unit."""

    def advance(self, work: float) -> None:
        """This much more of the stage is done."""


class Quiet(Observer):
    """For a figure within a report, whose warnings are hints to the user of `sweep plot`."""

    def warn(self, message: str) -> None:
        pass


def _callers_level() -> int:
    """The `stacklevel` of the user's call into sweep, so that a warning cites the user's line."""
    frames = enumerate(traceback.walk_stack(sys._getframe(1)), 1)
    modules = ((level, frame.f_globals.get("__name__", "")) for level, (frame, _) in frames)
    return 1 + max(level for level, name in modules if name.partition(".")[0] == "sweep")
