"""The commands that simulate. Each builds a study from its arguments, and runs it."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from sweep.cli import options
from sweep.errors import InputError

if TYPE_CHECKING:
    from sweep.studies.fit.stored import StoredFit


def run(
    config: options.Config,
    overrides: options.Overrides = None,
    fit: options.Fit = None,
    explain: options.Explain = False,
    out: options.Out = None,
    overwrite: options.Overwrite = False,
    dry_run: Annotated[bool, Option("--dry-run", help="Show the axes, runs and disk.")] = False,
    device: options.DeviceChoice = "auto",
    kernel: options.KernelChoice = "auto",
    scheduler: options.Scheduler = None,
) -> None:
    """Simulate every run of a config, and map the outcomes.

    Repeating the command resumes it, and a wider grid computes only its new points. Given a
    results folder in place of a config, it repeats that sweep in another folder.
    """
    from sweep.cli.console import run_study
    from sweep.studies.run.study import DryRun, RunStudy

    fitted = _stored_fit(fit) if fit else None
    study = (DryRun if dry_run else RunStudy)(config, overrides or [], fitted)
    run_study(study, device, kernel, scheduler, out, overwrite, explain)


def _stored_fit(folder: Path) -> "StoredFit":
    from sweep.store import Results
    from sweep.studies.fit.study import FitStudy

    return FitStudy.require_stored(Results(folder))


def threshold(
    config: options.Config,
    overrides: options.Overrides = None,
    along: Annotated[
        str | None, Option(metavar="NAME", help="The parameter to search. [default: rpm]")
    ] = None,
    event: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="What to look for. A top: flipped, rose, reversed, fell or stopped. A ball: "
            "escaped. Rubble: disrupted or shed. [default: the first of these]",
        ),
    ] = None,
    tolerance: Annotated[
        float | None,
        options.quantity(
            "SHARE", "", "How closely to bracket each edge. [default: 0.001, or 0.1%]"
        ),
    ] = None,
    sensitivity: Annotated[
        bool, Option("--sensitivity", help="Also show what small errors in the body would do.")
    ] = False,
    fit: options.Fit = None,
    explain: options.Explain = False,
    out: options.Out = None,
    overwrite: options.Overwrite = False,
    device: options.DeviceChoice = "auto",
    kernel: options.KernelChoice = "auto",
    scheduler: options.Scheduler = None,
) -> None:
    """Find the spin at which a top flips, and how sure that is.

    It searches the range of one axis, for every combination of the others.
    """
    from sweep.cli.console import run_study
    from sweep.studies.threshold.study import ThresholdStudy

    fitted = _stored_fit(fit) if fit else None
    study = ThresholdStudy(config, overrides or [], along, event, tolerance, sensitivity, fitted)
    run_study(study, device, kernel, scheduler, out, overwrite, explain)


def fit(
    config: options.Config,
    data: Annotated[
        Path,
        Argument(
            metavar="DATA",
            parser=options.read_path,
            help="A video of a top, or a table of times and what was measured.",
        ),
    ],
    more: Annotated[
        list[str] | None,
        Argument(
            metavar="[DATA]... [NAME=VALUE]...",
            help="Further launches of the same body on the same floor. Then the bounds of an "
            "unknown, as friction=0.1,0.8, or a known value, as drop=0.",
        ),
    ] = None,
    fps: options.FrameRate = None,
    column: options.DataColumns = None,
    delay: options.Delay = None,
    start: options.From = None,
    stop: options.To = None,
    seed: options.Seed = 0,
    explain: options.Explain = False,
    out: Annotated[
        Path | None, options.path("DIR", "The results folder. [default: results/<DATA's name>]")
    ] = None,
    overwrite: options.Overwrite = False,
    device: options.DeviceChoice = "auto",
    kernel: options.KernelChoice = "auto",
    scheduler: options.Scheduler = None,
) -> None:
    """Fit friction, spin or other parameters to measurements.

    Each axis is an unknown, and its ends are its bounds. Each answer comes with an interval.
    """
    from sweep.cli.console import run_study
    from sweep.config.bundled import is_file
    from sweep.studies.fit.headers import read_choices
    from sweep.studies.fit.study import FitStudy

    if "=" in str(data) and not is_file(data):
        raise InputError("Give the data's file after the config: sweep fit CONFIG DATA NAME=VALUE.")
    columns = read_choices(column or [])
    overrides = [each for each in more or [] if "=" in each and not is_file(Path(each))]
    files = [data, *(options.read_path(each) for each in more or [] if each not in overrides)]
    study = FitStudy(config, files, overrides, columns, delay, (start, stop), seed, fps)
    run_study(study, device, kernel, scheduler, out, overwrite, explain)


def optimize(
    config: options.Config,
    overrides: Annotated[
        list[str] | None,
        Argument(
            metavar="[NAME=VALUE]...",
            help="Bounds, as body.stem.length=0.01,0.03, or conditions, as friction=0.2,0.4.",
        ),
    ] = None,
    minimize: Annotated[
        str | None, Option(metavar="COLUMN", help="reliable, threshold, or a column of the runs.")
    ] = None,
    maximize: Annotated[str | None, Option(metavar="COLUMN", help="Such as fall_time.")] = None,
    require: Annotated[
        list[str] | None,
        Option(
            metavar="LIMIT", help='Such as "body.diameter<=40 mm", in quotes. It can be repeated.'
        ),
    ] = None,
    worst: Annotated[
        bool, Option("--worst", help="Score by the worst of the conditions, not by their mean.")
    ] = False,
    budget: Annotated[
        int | None, options.whole("DESIGNS", "How many to try. [default: 750 a variable]")
    ] = None,
    print_tolerance: Annotated[
        float | None,
        options.quantity(
            "LENGTH", "m", "By which a dimension may come out wrong. [default: 0.1mm]"
        ),
    ] = None,
    event: Annotated[
        str | None,
        Option(
            metavar="NAME", help="Of a threshold: flipped, rose or reversed. [default: flipped]"
        ),
    ] = None,
    seed: options.Seed = 0,
    explain: options.Explain = False,
    out: options.Out = None,
    overwrite: options.Overwrite = False,
    device: options.DeviceChoice = "auto",
    kernel: options.KernelChoice = "auto",
    scheduler: options.Scheduler = None,
) -> None:
    """Find the best design of a body, and save it as a file to print.

    Each body.* axis is a design variable, and its ends are its bounds. The other axes are
    conditions.
    """
    from sweep.cli.console import run_study
    from sweep.studies.optimize.study import OptimizeStudy

    study = OptimizeStudy(
        config,
        overrides or [],
        minimize=minimize,
        maximize=maximize,
        require=require or [],
        worst=worst,
        event=event,
        print_tolerance=print_tolerance,
        budget=budget,
        seed=seed,
    )
    run_study(study, device, kernel, scheduler, out, overwrite, explain)


def check(
    results: options.ResultsFolder,
    column: Annotated[
        list[str] | None,
        Option(
            metavar="NAME",
            help="A column that has to hold, such as stop_time. It can be repeated. "
            "[default: the outcome, and what the report is about]",
        ),
    ] = None,
    seed: options.Seed = 0,
    explain: options.Explain = False,
    device: options.DeviceChoice = "auto",
    kernel: options.KernelChoice = "auto",
    scheduler: options.Scheduler = None,
) -> None:
    """Say which stored results can be trusted.

    A sample is run again at half the step and in float64, and chaotic runs are judged by their
    shares. The exit status is 1 if a column that was asked about disagrees.
    """
    from sweep.cli.console import run_study
    from sweep.store import Results
    from sweep.studies.check.study import CheckStudy

    columns = [name for each in column or [] for name in each.split(",")]
    study = CheckStudy(Results(results), columns, seed)
    run_study(study, device, kernel, scheduler, explain=explain)


COMMANDS = (run, threshold, fit, optimize, check)
