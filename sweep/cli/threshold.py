from pathlib import Path
from typing import Annotated

from typer import Option

from sweep.cli import options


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
        Option(
            metavar="SHARE",
            parser=options.in_unit(""),
            help="How closely to bracket each edge. [default: 0.001, or 0.1%]",
        ),
    ] = None,
    sensitivity: Annotated[
        bool, Option("--sensitivity", help="Also show what small errors in the body would do.")
    ] = False,
    fit: Annotated[
        Path | None,
        Option(
            metavar="RESULTS",
            parser=options.path,
            help="Take the numbers that a fit found, and their uncertainty.",
        ),
    ] = None,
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
    from sweep.cli.console import progress_bar, say
    from sweep.engine import Hardware
    from sweep.store import Results
    from sweep.store.destination import Destination
    from sweep.studies.fit.stored import require_fit
    from sweep.studies.run.preview import files_line
    from sweep.studies.threshold.report import threshold_lines
    from sweep.studies.threshold.search import find_thresholds
    from sweep.studies.threshold.shares.from_fit import load_with_fit
    from sweep.studies.threshold.stored import report_on_thresholds

    fitted = require_fit(Results(fit)) if fit else None
    hardware = Hardware(device, kernel, scheduler)
    with progress_bar() as bar:
        sweep, posterior = load_with_fit(config, overrides or [], fitted, along, bar)
        destination = Destination.of(sweep, out, overwrite).sparing(fit)
        say(files_line(sweep))
        find_thresholds(
            sweep, destination, hardware, bar, along, event, tolerance, sensitivity, posterior
        )
    say(threshold_lines(report_on_thresholds(Results(destination.path), ()), explain))
