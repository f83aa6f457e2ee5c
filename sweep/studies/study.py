"""The interface of a study, which the command line and the Python API both call.

A study is a dataclass of what the user asked for. `run` does all of the work, and `findings`
turns its result into the data that the report shows.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Generic, TypeVar

from sweep.engine import Hardware, open_engine
from sweep.plan import Sweep
from sweep.report.findings import Findings
from sweep.report.observer import Observer
from sweep.store import Results, Writer
from sweep.store.destination import Destination
from sweep.studies.evaluate import Evaluator

if TYPE_CHECKING:
    from sweep.report.plots.style import Plot

Config = str | Path | Mapping[str, Any]  # a bundled name, a file, or what a file would hold
Result = TypeVar("Result")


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
    def open(self, sweep: Sweep, destination: Destination) -> Iterator[tuple[Evaluator, Writer]]:
        """Lock the results folder, and start the engine."""
        with destination.open(sweep, self.observer) as writer, self.evaluator(sweep) as evaluator:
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
