from pathlib import Path
from typing import Annotated

from typer import Option

from sweep.cli import options
from sweep.errors import require_writable


def plot(
    results: options.ResultsFolder,
    selection: options.Selection = None,
    x: options.Across = None,
    y: Annotated[
        list[str] | None,
        Option(
            "--y",
            metavar="NAME",
            help="The axis up the map or, for runs, columns to draw, such as tilt_deg,slip.",
        ),
    ] = None,
    run: Annotated[
        list[int] | None,
        Option(
            metavar="RUN_ID",
            parser=options.whole,
            help="Plot a run against time. Repeat it for up to 6 runs.",
        ),
    ] = None,
    color: Annotated[
        str | None,
        Option(
            metavar="COLUMN", help="Shade the diagram by this number, such as max_tilt or reliable."
        ),
    ] = None,
    thresholds: options.Thresholds = False,
    data: Annotated[
        Path | None,
        Option(
            metavar="FILE", parser=options.path, help="Lay this measurement over the runs of --run."
        ),
    ] = None,
    column: options.DataColumns = None,
    delay: options.Delay = None,
    start: options.From = None,
    stop: options.To = None,
    save: Annotated[
        Path | None,
        Option(
            metavar="FILE",
            parser=options.path,
            help="A .png, .svg or .pdf. [default: <config's name>.png]",
        ),
    ] = None,
) -> None:
    """Draw a phase diagram, runs against time, a fit or designs."""
    from sweep.cli.console import progress_bar, say
    from sweep.store import Results
    from sweep.studies.fit.headers import read_choices
    from sweep.studies.fit.overlay import compared_with
    from sweep.studies.plot import plot_results
    from sweep.view.plots.files import FORMATS, save_figure
    from sweep.view.text import paragraph

    if save:
        require_writable(save, FORMATS)
    comparison = compared_with(data, read_choices(column or []), delay, (start, stop))
    with progress_bar() as observer:
        stored, up = Results(results), ",".join(y) if y else None
        drawn = plot_results(
            stored, selection or [], observer, x, up, run or None, thresholds, color, comparison
        )
        path = save or Path(f"{drawn.name}.png")
        save_figure(drawn.figure, path, observer.warn)
    say(paragraph(f"Saved {path}: {drawn.caption}", indent="  "))
