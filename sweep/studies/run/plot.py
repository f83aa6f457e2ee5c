"""The figure of one run or of several: the model's default panels, or one for each named column."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from sweep.errors import InputError, shown, suggestion
from sweep.models.figure import Curve, Panel, Quantity, Series
from sweep.models.spec import Column
from sweep.plan import Sweep
from sweep.report.observer import Observer
from sweep.report.plots.diagram import shared_parameters
from sweep.report.plots.runs import MAX_RUNS, PlottedRun, overlay_figure, run_figure, shared_series
from sweep.report.plots.style import Plot
from sweep.report.text import assignments, listing
from sweep.store import Results
from sweep.studies.one_run import derive, stored_result
from sweep.studies.snapshots.cloud import cloud_of, density_images

MAX_PANELS = 12


def plot_runs(results: Results, run_ids: Sequence[int], y: str | None, observer: Observer) -> Plot:
    """The figure of stored runs. `y` names columns to draw, with commas between them."""
    return plot_loaded_runs(load_runs(results, run_ids, y, observer), named=y is not None)


def load_runs(
    results: Results, run_ids: Sequence[int], y: str | None, observer: Observer
) -> list[PlottedRun]:
    """Load what the figure shows of each run."""
    run_ids = list(dict.fromkeys(run_ids))
    if not 1 <= len(run_ids) <= MAX_RUNS:
        raise InputError(f"A figure takes from 1 to {MAX_RUNS} runs, not {len(run_ids)}.")
    columns = [] if y is None else _named_columns(results.sweep, y)
    return [_load_run(results, run_id, columns, observer) for run_id in run_ids]


def plot_loaded_runs(runs: Sequence[PlottedRun], named: bool) -> Plot:
    """The figure of loaded runs. `named` says that the user chose the panels' columns."""
    sweep, rows = runs[0].sweep, pd.concat(each.row for each in runs)
    if len(runs) > 1 and not 1 <= len(shared_series(runs)) <= MAX_PANELS:
        raise InputError("The usual panels of these runs can't be overlaid. Name columns with --y.")
    figure = run_figure(runs[0]) if len(runs) == 1 else overlay_figure(runs)
    noun, ids = "run" if len(runs) == 1 else "runs", list(map(str, rows["run_id"]))
    caption = f"{noun} {listing(ids)}"
    if named:
        caption = f"{listing([each.y.name for each in runs[0].series])} of {caption}"
    if shared := shared_parameters(sweep, rows):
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


def _load_run(
    results: Results, run_id: int, columns: list[Column], observer: Observer
) -> PlottedRun:
    sweep, row = results.sweep, results.rows(run_id)
    model, run, dt = sweep.model, sweep.runs(row), row["dt"].item()
    result = stored_result(results, run_id, observer, to_resample=True)
    samples = result.finite_samples(f"run {run_id}", observer)
    panels: Sequence[Panel]
    if columns:
        samples = model.resample(run, dt, samples)
        samples |= derive(sweep, row, samples, [it.name for it in columns if it in model.derived])
        times, null = samples["t"], np.full(len(samples["t"]), np.nan)
        curves = {it: Curve(times, samples.get(it.name, null)) for it in columns}
        panels = tuple(Series(Quantity(it.name, it.unit), (curves[it],)) for it in columns)
        if empty := [it.name for it in columns if not np.isfinite(curves[it].y).any()]:
            observer.warn(f"run {run_id} has no {listing(empty)}: null at every sample.")
    else:
        panels = model.figure(run, dt, samples)
    cloud = cloud_of(model.drawing(run, dt), result) if result.snapshots and not columns else None
    images = density_images(cloud) if cloud else ()
    return PlottedRun(
        sweep, results.labelled(row), panels, result.events(model.spec.all_events), images
    )
