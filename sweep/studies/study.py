"""The interface of a study, which the command line and the Python API both call.

A study is a dataclass of what the user asked for. `run` does all of the work, and `findings`
turns its result into the data that the report shows.
"""

import shutil
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from hashlib import sha256
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Generic, TypeVar

import numpy as np

from sweep.engine import Hardware, open_engine
from sweep.errors import InputError
from sweep.models.backend import Floats
from sweep.plan import Points, Sweep
from sweep.report.findings import Findings
from sweep.report.observer import Observer
from sweep.report.text import listing
from sweep.store import Draft, Results, Writer
from sweep.store.destination import Destination
from sweep.studies.evaluate import Evaluator

if TYPE_CHECKING:
    from sweep.report.plots.style import Plot

Config = str | Path | Mapping[str, Any]  # a bundled name, a file, or what a file would hold
Result = TypeVar("Result")
MAX_DIMENSIONS = 12  # of a search


@dataclass(frozen=True)
class Context:
    """Where a study computes, where it stores its results, and whom it tells of its progress."""

    observer: Observer = field(default_factory=Observer)
    hardware: Hardware = field(default_factory=Hardware)
    out: Path | str | None = None  # by default results/<the sweep's name>
    overwrite: bool = False

    def start(self, sweep: Sweep) -> Destination:
        """Report the sweep's input files and warnings, and give the folder for its results."""
        destination = Destination.of(sweep, self.out, self.overwrite)
        self.observer.read(sweep.files)
        for warning in sweep.warnings:
            self.observer.warn(warning)
        return destination

    @contextmanager
    def evaluator(self, sweep: Sweep) -> Iterator[Evaluator]:
        with open_engine(self.hardware, self.observer.warn) as engine:
            yield Evaluator(sweep, engine, self.observer)

    @contextmanager
    def search(
        self, command: str, sweep: Sweep, destination: Destination
    ) -> Iterator[tuple[Evaluator, Writer]]:
        """Lock the results folder for a search, and start the engine."""
        opened = destination.open_for_search(command, sweep, self.observer)
        with opened as writer, self.evaluator(sweep) as evaluator:
            yield evaluator, writer


class Study(ABC, Generic[Result]):
    resumable: ClassVar[bool] = False  # after Ctrl-C, the same command continues the work

    @abstractmethod
    def run(self, context: Context) -> Result:
        """Check the input, do the work, and store what has to be stored."""

    @abstractmethod
    def findings(self, result: Result, /) -> Findings:
        """What the report on this result shows."""


class Search(Study[Result]):
    """A study whose result, with its one best run, is all that its folder is about.

    `show`, `plot` and `replay` open such a folder through these methods, once the class is listed
    in `show.SEARCHES`. Its result has the attributes `table` and `run_id`.
    """

    resumable = True
    best_run: ClassVar[str]  # what that run is, in words
    command: ClassVar[str]
    missing: ClassVar[str]  # what a folder without its result lacks, and how to make it
    figure: ClassVar[str]  # the name of the PNG that it saves in its folder

    @staticmethod
    @abstractmethod
    def load(results: Results) -> Result | None:
        """The stored result, or None if the folder has none."""

    @staticmethod
    @abstractmethod
    def findings(result: Result, /) -> Findings: ...

    @staticmethod
    @abstractmethod
    def plot(result: Result, x: str | None, y: str | None, color: str | None) -> "Plot | None":
        """Its figure. None leaves it to the figure of the best run, with the columns `y`."""

    @classmethod
    def require_stored(cls, results: Results) -> Result:
        if (result := cls.load(results)) is None:
            raise InputError(f"{results.path} holds no {cls.missing}")
        return result

    @contextmanager
    def checkpointed(
        self, context: Context, sweep: Sweep, destination: Destination
    ) -> Iterator[tuple[Evaluator, Writer, Path]]:
        """`Context.search`, with a folder for finished rounds that is deleted only on success."""
        # The results folder may still hold other settings and designs, and rounds made with them.
        shared = sweep.settings, [design.identity for design in sweep.designs.values()]
        with context.search(self.command, sweep, destination) as (evaluator, writer):
            checkpoints = writer.checkpoints / self.command
            yield evaluator, writer, checkpoints / sha256(repr(shared).encode()).hexdigest()[:16]
            shutil.rmtree(checkpoints, ignore_errors=True)

    def load_and_draw(self, draft: Draft, writer: Writer, observer: Observer) -> Result:
        """Read back the result in a draft, and add its figure to the draft."""
        result = self.require_stored(writer.read(draft))
        if self.findings(result).succeeded and (plot := self.plot(result, None, None, None)):
            from sweep.report.plots.style import save_figure

            save_figure(plot.figure, draft.path / self.figure, observer.warn)
        return result


def search_bounds(points: Points, names: Sequence[str], plural: str) -> Floats:
    """The lower ends of these axes and the upper ends. `plural` is what an error calls them."""
    if partial := [name for name in names if len(points.values(name)) < 2]:
        raise InputError(f"{partial[0]} is set in only some cases. Give it one value, or two.")
    if len(names) > MAX_DIMENSIONS:
        raise InputError(
            f"{listing(names)} are {len(names)} {plural}, and the limit is {MAX_DIMENSIONS}. "
            "Give some of them one value."
        )
    return np.array([[end(points.values(it)) for it in names] for end in (min, max)], float)
