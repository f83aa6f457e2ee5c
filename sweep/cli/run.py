from typing import Annotated

from typer import Option

from sweep.cli import options


def run(
    config: options.Config,
    overrides: options.Overrides = None,
    out: options.Out = None,
    overwrite: options.Overwrite = False,
    dry_run: Annotated[bool, Option("--dry-run", help="Show the axes, runs and disk.")] = False,
    device: options.DeviceChoice = "auto",
    kernel: options.KernelChoice = "auto",
    scheduler: options.Scheduler = None,
) -> None:
    """Simulate every run of a config, and map the outcomes.

    Repeating the command resumes it, and a wider grid computes only its new points.
    """
    from sweep.cli.console import remark, resumable, say
    from sweep.config import load_sweep
    from sweep.engine import Hardware
    from sweep.store import Results
    from sweep.store.destination import Destination
    from sweep.studies.run.grid import run_sweep, survey
    from sweep.studies.run.preview import files_line, outline_lines
    from sweep.studies.run.report import report_lines
    from sweep.studies.run.show import make_report
    from sweep.view.text import counted

    sweep = load_sweep(config, overrides or [])
    destination = Destination.of(sweep, out, overwrite)
    say(files_line(sweep))
    if dry_run:
        steps = sorted({key.dt for key in survey(sweep)})
        needed = destination.bytes_needed(sweep, sweep.points.count)
        say(outline_lines(sweep, steps, destination.path, needed, destination.free_bytes()))
        for warning in sweep.warnings:
            remark(f"warning: {warning}")
        return
    with resumable(overwrite) as observer:
        computed = run_sweep(sweep, destination, Hardware(device, kernel, scheduler), observer)
    report = make_report(Results(destination.path), {})
    if stored := report.grid_size - computed:
        say([f"Found {counted(stored, 'run')} already stored, and computed {computed:,}"])
    say(report_lines(report))
