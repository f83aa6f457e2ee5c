from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from sweep.cli import options
from sweep.errors import InputError, require_writable


def export(
    results: options.ResultsFolder,
    save: Annotated[
        Path,
        Option(
            metavar="FILE",
            parser=options.path,
            help="Density as .png, .pgm, .gif or .npy; a snapshot as .csv, .txt, .raw or .rad.",
        ),
    ],
    run: Annotated[
        list[str] | None,
        Argument(metavar="[RUN_ID | NAME=VALUE...]", help="One id, or the run nearest to these."),
    ] = None,
    at: Annotated[
        float | None,
        Option(
            metavar="SECONDS",
            parser=options.in_unit("s"),
            help="The nearest snapshot. [default: the last]",
        ),
    ] = None,
    view: Annotated[Literal["x", "y", "z"] | None, Option(help="The axis to look along.")] = None,
    cells: Annotated[
        int | None,
        Option(
            metavar="COUNT",
            parser=options.whole,
            help="Along the longest side. [default: 512, or 128 with --volume]",
        ),
    ] = None,
    volume: Annotated[bool, Option("--volume", help="A field in three dimensions.")] = False,
) -> None:
    """Save a picture or a table of a galaxy, rubble or grains.

    It is for runs of many small bodies, such as those of the configs galaxy, moon and pile, and
    not for a top or a ball. It saves their density, or one snapshot as text or for Radiance.
    """
    from sweep.cli.console import progress_bar, remark, say
    from sweep.replay.sources import choose_runs
    from sweep.store import Results
    from sweep.studies.snapshots.export import WRITERS, Export, save_export, snapshot_at
    from sweep.studies.snapshots.source import stored_cloud
    from sweep.view.text import paragraph

    require_writable(save, list(WRITERS))
    stored = Results(results)
    run_ids, how = choose_runs(stored, run or [])
    if len(run_ids) > 1:
        raise InputError("An export is of one run. Give one id.")
    remark(how)
    with progress_bar() as observer:
        cloud = stored_cloud(stored, run_ids[0], observer)
        said = save_export(
            Export(cloud, snapshot_at(cloud, at), view, cells, volume), save, observer
        )
    say(paragraph(f"Saved {save}: {said}", indent="  "))
