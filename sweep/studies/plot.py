"""Figures of stored results: some runs, a slice of the sweep, thresholds, a fit or designs."""

from collections.abc import Sequence
from dataclasses import replace

from sweep.errors import InputError
from sweep.models.spec import Column
from sweep.report.observer import Observer
from sweep.report.plots.diagram import Diagram, diagram_plot
from sweep.report.plots.shares import shares_plot
from sweep.report.plots.style import Plot
from sweep.report.slices import (
    choose_slice,
    happened,
    is_pooled,
    is_ratio,
    main_event,
    numeric_column,
    slice_with_ratios,
)
from sweep.report.text import assignments
from sweep.store import Results
from sweep.store.results import Arguments, read_selection, select_runs
from sweep.studies.fit.overlay import Comparison, plot_over_runs
from sweep.studies.run.plot import plot_runs
from sweep.studies.show import stored_search
from sweep.studies.threshold.plot import diagram_with_thresholds, plot_thresholds
from sweep.studies.threshold.stored import stored_thresholds
from sweep.studies.threshold.table import EDGES

MIN_REPEATS = 5  # runs at each point, for a figure of their shares


def plot_results(
    results: Results,
    arguments: Arguments,
    observer: Observer,
    x: str | None = None,
    y: str | None = None,
    run_ids: Sequence[int] | None = None,
    thresholds: bool = False,
    color: str | None = None,
    comparison: Comparison | None = None,
) -> Plot:
    """Choose and draw the figure that suits what the folder holds and what was asked.

    With `run_ids`, `y` names trajectory columns, with commas between them. Otherwise it is an axis.
    """
    sweep = results.sweep
    is_plain = run_ids is None and not (sweep.points.count or arguments or thresholds)
    if is_plain and (found := stored_search(results)):
        search, result = found
        plot = search.plot(result, x, y, color)
        if plot and not comparison:
            return plot
        run_ids = None if result.run_id is None else [result.run_id]
    if run_ids is not None:
        if arguments or x or thresholds or color is not None:
            raise InputError(
                "--run names one run, so give no NAME=VALUE, --x, --color or --thresholds."
            )
        if comparison:
            return plot_over_runs(results, run_ids, y, comparison, observer)
        return plot_runs(results, run_ids, y, observer)
    if comparison:
        raise InputError("--data is laid over runs. Pick one with --run.")
    if thresholds or color in EDGES or (not sweep.points.count and stored_thresholds(results)):
        return plot_thresholds(results, arguments, x, y, color)
    spec = sweep.model.spec
    shade = None if color is None else numeric_column(spec, color)
    selection = read_selection(results, arguments)
    events = [name for event in spec.all_events for name in (event.name, event.time)]
    columns = ["run_id", "outcome", *events, *spec.categories, *sweep.points.names]
    columns += [color] if color else []
    runs = select_runs(results, selection, columns)
    if runs.empty:
        asked = f" with {assignments(selection)}" if selection else " yet"
        raise InputError(f"{results.path} holds no run{asked}.")
    is_axis = y is None or y in sweep.points.names or is_ratio(sweep, y)
    if len(runs) == 1:
        if shade:
            raise InputError("--color shades a diagram of several runs, and only one is selected.")
        return plot_runs(results, [int(runs["run_id"].item())], None if is_axis else y, observer)
    if y and not is_axis and y.split(",")[0] in sweep.trajectory_columns:
        raise InputError(f"--y {y} is not an axis. To draw it against time, pick runs with --run.")
    cut = slice_with_ratios(runs, sweep, x, y)
    if any(is_pooled(sweep, name) for name in cut.pooled) and not is_ratio(sweep, x, y):
        line = choose_slice(runs, sweep, x, y, most=1)
        is_repeated = line.x is None or line.runs[line.x].value_counts().min() >= MIN_REPEATS
        if line.y is None and is_repeated and (shade is None or shade.name in spec.categories):
            return shares_plot(Diagram(sweep, line, main_event(runs, spec), color=shade))
        cut = cut if cut.x else choose_slice(runs, sweep, cut.pooled[0], None)
    if cut.x is None:
        raise InputError("These runs differ in no axis of the latest grid. Pick one with --run.")
    diagram = (
        None if is_ratio(sweep, x, y) else diagram_with_thresholds(results, runs, x, y, observer)
    )
    diagram = diagram or Diagram(sweep, cut, main_event(runs, spec))
    if shade and diagram.slice.runs[shade.name].isna().all():
        raise InputError(f"--color: {shade.name} is null in every run of this slice.")
    if not shade and (ending := _time_to_draw_instead(diagram)):
        return diagram_plot(replace(diagram, color=ending))._replace(name=sweep.name)
    return diagram_plot(replace(diagram, color=shade))


def _time_to_draw_instead(diagram: Diagram) -> Column | None:
    """The time of an ending, such as the fall, if no run on a single axis shows the main event."""
    runs, spec = diagram.slice.runs, diagram.sweep.model.spec
    if diagram.slice.y or happened(runs, diagram.event).any():
        return None
    times = (each.time for each in spec.terminal_events if happened(runs, each).any())
    return next((numeric_column(spec, name) for name in times), None)
