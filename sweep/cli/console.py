"""Printing. Only the answer goes to standard output, so that it can be piped."""

import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn
from typer import Exit

from sweep.environment import Device, Kernel
from sweep.errors import InputError
from sweep.report.observer import Observer
from sweep.report.text import listing, paragraph, plain, value

if TYPE_CHECKING:
    from sweep.studies.study import Study


def say(lines: Iterable[str]) -> None:
    _print(map(plain, lines), sys.stdout)


def remark(message: str) -> None:
    _print(paragraph(plain(message), indent="  "), sys.stderr)


def _print(lines: Iterable[str], stream: TextIO) -> None:
    """A closed pipe, as after `| head`, doesn't stop the work."""
    try:
        print(*(f"{line}\n" for line in lines), sep="", end="", file=stream, flush=True)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def read_stdin(command: str) -> str:
    from sweep.config.limits import FILE_BYTES

    if sys.stdin is None or sys.stdin.isatty():
        raise InputError(
            f"Nothing is piped in for `-`. Give a drawing: sweep {command} - < top.txt"
        )
    try:
        with open(sys.stdin.fileno(), encoding="utf-8-sig", closefd=False) as file:
            return file.read(FILE_BYTES + 1)
    except UnicodeDecodeError:
        raise InputError("Standard input is not UTF-8 text. Save the drawing as UTF-8.") from None


class ProgressBar(Observer):
    def __init__(self, progress: Progress) -> None:
        self._progress = progress
        self._task = progress.add_task("Starting", total=None)

    def warn(self, message: str) -> None:
        remark(f"warning: {message}")

    def read(self, files: Sequence[Path]) -> None:
        if files:
            remark(f"Read {listing([value(_short_name(each.resolve())) for each in files])}")

    def begin(self, activity: str, work: float) -> None:
        self._progress.reset(self._task, total=work, description=plain(activity))

    def advance(self, work: float) -> None:
        self._progress.advance(self._task, work)


def _short_name(path: Path) -> str:
    from sweep.config.bundled import bundled_root

    if path.is_relative_to(Path.cwd()) and not path.is_relative_to(sys.prefix):
        return str(path.relative_to(Path.cwd()))
    if path.parent.parent == bundled_root():
        return f"the bundled {path.parent.name}/{path.name}"
    return str(path)


@contextmanager
def progress_bar() -> Iterator[Observer]:
    console = Console(stderr=True)
    progress = Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TaskProgressColumn(),
        TimeRemainingColumn(compact=True),
        TextColumn("left"),
        console=console,
        transient=True,
        redirect_stdout=False,
        disable=not console.is_terminal,
    )
    with progress if console.is_terminal else nullcontext():
        yield ProgressBar(progress)


def run_study(
    study: "Study[Any]",
    device: Device = "auto",
    kernel: Kernel = "auto",
    scheduler: str | None = None,
    out: Path | None = None,
    overwrite: bool = False,
    explain: bool = False,
) -> None:
    """Run a study under a progress bar, and print its report."""
    from sweep.engine import Hardware
    from sweep.report.findings import shown
    from sweep.store import how_to_resume
    from sweep.studies.study import Context, Search

    hardware = Hardware(device, kernel, scheduler)
    try:
        with progress_bar() as observer:
            result = study.run(Context(observer, hardware, out, overwrite))
    except KeyboardInterrupt:
        if study.resumable:
            remark(f"Stopped. {how_to_resume(overwrite and not isinstance(study, Search))}")
        raise
    findings = study.findings(result)
    say(shown([findings], explain))
    if not findings.succeeded:
        raise Exit(1)
