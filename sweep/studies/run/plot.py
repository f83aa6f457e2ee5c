"""The figure of one run or of several: the model's own panels, or one for each named column."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from sweep.errors import InputError
from sweep.inputs.fields import shown, suggestion
from sweep.models.backend import Columns
from sweep.models.figure import Curve, Panel, Quantity, Series
from sweep.models.spec import Column
from sweep.plan import Sweep
from sweep.report.observer import Observer
from sweep.report.plots.captions import worth_saying
from sweep.report.plots.runs import MAX_RUNS, RunStory, overlay_figure, run_figure, shared_series
from sweep.report.plots.style import Plot
from sweep.report.text import assignments, listing
from sweep.store import Results
from sweep.studies.one_run import derive, stored_result
from sweep.studies.snapshots.cloud import cloud_of, density_images

MAX_PANELS = 12


def plot_runs(results: Results, run_ids: Sequence[int], y: str | None, observer: Observer) -> Plot:
    """`y` names columns, with commas between them."""
    return plot_stories(tell_runs(results, run_ids, y, observer), named=y is not None)


def tell_runs(
    results: Results, run_ids: Sequence[int], y: str | None, observer: Observer
) -> list[RunStory]:
    run_ids = list(dict.fromkeys(run_ids))
    if not 1 <= len(run_ids) <= MAX_RUNS:
        raise InputError(f"A figure takes from 1 to {MAX_RUNS} runs, not {len(run_ids)}.")
    columns = [] if y is None else _named_columns(results.sweep, y)
    return [_story(results, run_id, columns, observer) for run_id in run_ids]


def plot_stories(stories: Sequence[RunStory], named: bool) -> Plot:
    """`named`, the panels are of columns that were asked for."""
    sweep, rows = stories[0].sweep, pd.concat(each.row for each in stories)
    if len(stories) > 1 and not 1 <= len(shared_series(stories)) <= MAX_PANELS:
        raise InputError("The usual panels of these runs can't be overlaid. Name columns with --y.")
    figure = run_figure(stories[0]) if len(stories) == 1 else overlay_figure(stories)
    noun, ids = "run" if len(stories) == 1 else "runs", list(map(str, rows["run_id"]))
    names = [each.y.name for each in stories[0].panels if named and isinstance(each, Series)]
    caption = f"{listing(names)} of " * named + f"{noun} {listing(ids)}"
    if shared := worth_saying(sweep, rows):
        caption += f", at {assignments(shared)}"
    return Plot(figure, "-".join([sweep.name, noun, *ids]), caption)


def _named_columns(sweep: Sweep, y: str) -> list[Column]:
    known, names = sweep.trajectory_columns, dict.fromkeys(it.strip() for it in y.split(","))
    for name in names:
        if name not in known:
            raise InputError(
                f"--y: {shown(name)} is not a stored or derived column of a trajectory of model "
                f"{sweep.model.spec.name}; {suggestion(name, known)}"
            )
    if len(names) > MAX_PANELS:
        raise InputError(f"--y takes up to {MAX_PANELS} columns, not {len(names)}.")
    return [known[name] for name in names]


def _story(results: Results, run_id: int, columns: list[Column], observer: Observer) -> RunStory:
    sweep, row = results.sweep, results.rows(run_id)
    model, run, dt = sweep.model, sweep.runs(row), row["dt"].item()
    result = stored_result(results, run_id, observer, to_fill_in=True)
    samples = result.finite_samples(f"run {run_id}", observer)
    if columns:
        samples = model.fill_in(run, dt, samples)
        samples |= derive(sweep, row, samples, [it.name for it in columns if it in model.derived])
        panels = tuple(_panel(column, samples) for column in columns)
        if empty := [it.name for it in columns if not _is_defined(it, samples)]:
            observer.warn(f"run {run_id} has no {listing(empty)}: null at every sample.")
    else:
        panels = model.figure(run, dt, samples)
    cloud = cloud_of(model.drawing(run, dt), result) if result.snapshots and not columns else None
    images = density_images(cloud) if cloud else ()
    return RunStory(sweep, row, panels, result.events(model.spec.all_events), images)


def _panel(column: Column, samples: Columns) -> Panel:
    values = samples.get(column.name, np.full(len(samples["t"]), np.nan))
    return Series(Quantity(column.name, column.unit), (Curve(samples["t"], values),))


def _is_defined(column: Column, samples: Columns) -> bool:
    return column.name in samples and bool(np.isfinite(samples[column.name]).any())
