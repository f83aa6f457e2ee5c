"""The commands that read a results folder."""

import sys
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from sweep.cli import options
from sweep.errors import InputError, require_writable

Format = Literal["text", "csv", "json"]


def show(
    results: options.ResultsFolder,
    selection: options.Selection = None,
    x: options.Across = None,
    y: options.Up = None,
    thresholds: options.Thresholds = False,
    answers: Annotated[
        bool, Option("--answers", help="List the answer of every threshold, fit and optimize.")
    ] = False,
    explain: options.Explain = False,
    color: Annotated[
        str | None, Option(metavar="COLUMN", help="Map a result, such as fall_time, in digits.")
    ] = None,
    form: Annotated[
        Format, Option("--format", help="csv and json print every row that matches, exactly.")
    ] = "text",
) -> None:
    """Report on stored runs, thresholds, a fit or designs.

    With NAME=VALUE, it lists the runs that match.
    """
    from sweep.cli.console import say
    from sweep.report.files import WRITERS
    from sweep.report.findings import shown
    from sweep.store import Results
    from sweep.studies.answers import list_answers
    from sweep.studies.show import answer_rows, stored_findings, stored_rows

    stored, arguments = Results(results), selection or []
    if (x or y or color) and (thresholds or form != "text"):
        raise InputError(
            "--x, --y and --color are for the map. Leave them out with --format or --thresholds."
        )
    if answers and (arguments or x or y or color or thresholds):
        raise InputError("--answers lists them all. Give no other option but --format.")
    if answers and form == "text":
        say(list_answers(stored).lines())
    elif answers:
        WRITERS[form](answer_rows(stored), sys.stdout)
    elif form == "text":
        found = stored_findings(stored, arguments, thresholds, x, y, color)
        say(shown(found, explain))
    else:
        WRITERS[form](stored_rows(stored, arguments, thresholds), sys.stdout)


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
        options.whole("RUN_ID", "Plot a run against time. Repeat it for up to 6 runs."),
    ] = None,
    color: Annotated[
        str | None,
        Option(
            metavar="COLUMN", help="Shade the diagram by this number, such as max_tilt or reliable."
        ),
    ] = None,
    thresholds: options.Thresholds = False,
    data: Annotated[
        Path | None, options.path("FILE", "Lay this measurement over the runs of --run.")
    ] = None,
    column: options.DataColumns = None,
    delay: options.Delay = None,
    start: options.From = None,
    stop: options.To = None,
    save: Annotated[
        Path | None, options.path("FILE", "A .png, .svg or .pdf. [default: <config's name>.png]")
    ] = None,
    overwrite: options.OverwriteFile = False,
) -> None:
    """Draw a phase diagram, runs against time, a fit or designs."""
    from sweep.cli.console import progress_bar, say
    from sweep.report.files import saving
    from sweep.report.plots.style import FORMATS, save_figure
    from sweep.report.text import paragraph
    from sweep.store import Results
    from sweep.studies.fit.headers import read_choices
    from sweep.studies.fit.overlay import compared_with
    from sweep.studies.plot import plot_results

    if save:
        require_writable(save, FORMATS)
    comparison = compared_with(data, read_choices(column or []), delay, (start, stop))
    with progress_bar() as observer:
        stored, up = Results(results), ",".join(y) if y else None
        drawn = plot_results(
            stored, selection or [], observer, x, up, run or None, thresholds, color, comparison
        )
        which = f"-answer-{stored.answer.resolve().name}" if stored.answer else ""
        path = save or Path(f"{drawn.name}{which}.png")
        with saving(path, overwrite=overwrite, inputs=[data] if data else []) as [staged]:
            save_figure(drawn.figure, staged, observer.warn)
    say(paragraph(f"Saved {path}: {drawn.caption}", indent="  "))


def export(
    results: options.ResultsFolder,
    save: Annotated[
        Path,
        options.path(
            "FILE", "Density as .png, .pgm, .gif or .npy; a snapshot as .csv, .txt, .raw or .rad."
        ),
    ],
    run: Annotated[
        list[str] | None,
        Argument(metavar="[RUN_ID | NAME=VALUE...]", help="One id, or the run nearest to these."),
    ] = None,
    at: Annotated[
        float | None, options.quantity("SECONDS", "s", "The nearest snapshot. [default: the last]")
    ] = None,
    view: Annotated[Literal["x", "y", "z"] | None, Option(help="The axis to look along.")] = None,
    cells: Annotated[
        int | None,
        options.whole("COUNT", "Along the longest side. [default: 512, or 128 with --volume]"),
    ] = None,
    volume: Annotated[bool, Option("--volume", help="A field in three dimensions.")] = False,
    overwrite: options.OverwriteFile = False,
) -> None:
    """Save a picture or a table of a galaxy, rubble or grains.

    It is for runs of many small bodies, such as those of the configs galaxy, moon and pile, and
    not for a top or a ball. It saves their density, or one snapshot as text or for Radiance.
    """
    from sweep.cli.console import progress_bar, remark, say
    from sweep.replay.sources import choose_runs
    from sweep.report.files import file_digest, require_replaceable
    from sweep.report.text import paragraph
    from sweep.store import Results
    from sweep.studies.snapshots.cloud import stored_cloud
    from sweep.studies.snapshots.export import WRITERS, Export, save_export, snapshot_at

    require_writable(save, list(WRITERS))
    stored = Results(results)
    inputs = [save] if save.is_file() and file_digest(save) in stored.manifest.inputs else []
    require_replaceable(save, overwrite=overwrite, inputs=inputs)
    run_ids, how = choose_runs(stored, run or [])
    if len(run_ids) > 1:
        raise InputError("An export is of one run. Give one id.")
    remark(how)
    with progress_bar() as observer:
        cloud = stored_cloud(stored, run_ids[0], observer)
        said = save_export(
            Export(cloud, snapshot_at(cloud, at), view, cells, volume), save, observer, overwrite
        )
    say(paragraph(f"Saved {save}: {said}", indent="  "))


def report(
    results: Annotated[
        list[Path],
        Argument(
            metavar="RESULTS...",
            parser=options.read_path,
            help="A folder such as results/tippe, or several, such as a threshold and its fit.",
        ),
    ],
    save: Annotated[
        Path | None, options.path("FILE", "An .html file. [default: <config's name>.html]")
    ] = None,
    title: Annotated[str | None, Option(metavar="TEXT", help="A heading of your own.")] = None,
    run: Annotated[
        list[int] | None,
        options.whole("RUN_ID", "A run to play, in place of typical ones. Repeat it for up to 6."),
    ] = None,
    check: Annotated[
        bool | None,
        Option(
            "--check/--no-check",
            help="Run `sweep check` for it. [default: for runs and thresholds, but not of rubble]",
        ),
    ] = None,
    overwrite: options.OverwriteFile = False,
) -> None:
    """Write a page to hand in, with a map and animations.

    It is one HTML file of whatever the folders hold, and needs no network.
    """
    from rich.filesize import decimal

    from sweep.cli.console import progress_bar, say
    from sweep.page.document import save_page
    from sweep.report.text import paragraph
    from sweep.store import Results
    from sweep.studies.study import Context

    stored = [Results(each) for each in dict.fromkeys(results)]
    with progress_bar() as observer:
        path = save_page(stored, save, Context(observer), run or [], check, title, overwrite)
    size = decimal(path.stat().st_size)
    say(paragraph(f"Saved {path}: a page of {size}, to open in a browser", indent="  "))


COMMANDS = (show, plot, report, export)
