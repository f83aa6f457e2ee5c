"""How a study tells its caller what is going on."""

import warnings
from collections.abc import Sequence
from pathlib import Path


class Observer:
    """The default raises Python warnings, and shows no progress. The command line draws a bar."""

    def warn(self, message: str) -> None:
        warnings.warn(message, stacklevel=2)

    def read(self, files: Sequence[Path]) -> None:
        """The input came from these files."""

    def begin(self, activity: str, work: float) -> None:
        """A stage starts, of this much work in any unit."""

    def advance(self, work: float) -> None:
        """This much more of the stage is done."""
