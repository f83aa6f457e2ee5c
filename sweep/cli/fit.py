from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from sweep.cli import options


def fit(
    config: options.Config,
    data: Annotated[
        Path,
        Argument(
            metavar="DATA",
            parser=options.path,
            help="A table of times and what was measured: text, xlsx or zip.",
        ),
    ],
    overrides: Annotated[
        list[str] | None,
        Argument(
            metavar="[NAME=VALUE]...",
            help="The bounds of an unknown, as friction=0.1,0.8, or a known value, as drop=0.",
        ),
    ] = None,
    column: options.DataColumns = None,
    delay: options.Delay = None,
    start: options.From = None,
    stop: options.To = None,
    seed: options.Seed = 0,
    out: Annotated[
        Path | None,
        Option(
            metavar="DIR",
            parser=options.path,
            help="The results folder. [default: results/<DATA's name>]",
        ),
    ] = None,
    overwrite: options.Overwrite = False,
    device: options.DeviceChoice = "auto",
    kernel: options.KernelChoice = "auto",
    scheduler: options.Scheduler = None,
) -> None:
    """Fit friction, spin or other parameters to a measurement.

    Each axis is an unknown, and its ends are its bounds. Each answer comes with an interval.
    """
    from sweep.cli.console import resumable, say
    from sweep.config import load_sweep
    from sweep.engine import Hardware
    from sweep.errors import InputError
    from sweep.store import Results
    from sweep.store.destination import Destination
    from sweep.studies.fit.headers import read_choices
    from sweep.studies.fit.plot import plot_fit
    from sweep.studies.fit.question import pose_question
    from sweep.studies.fit.report import fit_lines
    from sweep.studies.fit.stored import FIGURE, require_fit
    from sweep.studies.fit.study import run_fit
    from sweep.studies.run.preview import files_line
    from sweep.view.plots.files import save_figure

    if "=" in str(data) and not data.exists():
        raise InputError("Give the data's file after the config: sweep fit CONFIG DATA NAME=VALUE.")
    sweep, choices = load_sweep(config, overrides or [], as_bounds=True), read_choices(column or [])
    with resumable(overwrite) as observer:
        question = pose_question(sweep, data, choices, delay, (start, stop), observer)
        destination = Destination.of(question.sweep, out, overwrite)
        say(files_line(sweep))
        run_fit(question, destination, Hardware(device, kernel, scheduler), observer, seed)
        stored = require_fit(Results(destination.path))
        save_figure(plot_fit(stored).figure, destination.path / FIGURE, observer.warn)
    say(fit_lines(stored, destination.path))
