from typing import Annotated

from typer import Argument, Exit, Option

from sweep.cli import options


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
        Option(metavar="LIMIT", help='Such as "body.mass<=0.04", in quotes. It can be repeated.'),
    ] = None,
    worst: Annotated[
        bool, Option("--worst", help="Score by the worst of the conditions, not by their mean.")
    ] = False,
    budget: Annotated[
        int | None,
        Option(
            metavar="DESIGNS",
            parser=options.whole,
            help="How many to try. [default: 750 a variable]",
        ),
    ] = None,
    print_tolerance: Annotated[
        float | None,
        Option(
            metavar="LENGTH",
            parser=options.in_unit("m"),
            help="By which a dimension may come out wrong. [default: 0.1mm]",
        ),
    ] = None,
    event: Annotated[
        str | None,
        Option(
            metavar="NAME", help="Of a threshold: flipped, rose or reversed. [default: flipped]"
        ),
    ] = None,
    seed: options.Seed = 0,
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
    from sweep.cli.console import resumable, say
    from sweep.config import load_sweep
    from sweep.engine import Hardware
    from sweep.store import Results
    from sweep.store.destination import Destination
    from sweep.studies.optimize.plot import plot_optimum
    from sweep.studies.optimize.question import pose_question
    from sweep.studies.optimize.report import optimum_lines
    from sweep.studies.optimize.stored import FIGURE, require_optimum
    from sweep.studies.optimize.study import run_optimization
    from sweep.studies.run.preview import files_line
    from sweep.view.plots.files import save_figure

    sweep = load_sweep(config, overrides or [], as_bounds=True)
    destination = Destination.of(sweep, out, overwrite)
    with resumable(overwrite) as observer:
        asked = (minimize, maximize), require or [], worst, event, print_tolerance, budget, seed
        question = pose_question(sweep, *asked, observer)
        say(files_line(sweep))
        run_optimization(question, destination, Hardware(device, kernel, scheduler), observer)
        optimum = require_optimum(Results(destination.path))
        if optimum.notes.best:
            save_figure(plot_optimum(optimum).figure, destination.path / FIGURE, observer.warn)
    say(optimum_lines(optimum, destination.path))
    if not optimum.notes.best:
        raise Exit(1)
