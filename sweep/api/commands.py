"""The commands that simulate, as functions."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import pandas as pd
from numpy.typing import ArrayLike

from sweep.api.arguments import (
    Config,
    Delay,
    Values,
    as_hardware,
    as_number,
    as_several,
    as_values,
    as_whole,
    as_window,
)
from sweep.api.results import Fit, Optimum, Results
from sweep.config import load_sweep
from sweep.environment import Device, Kernel
from sweep.errors import InputError
from sweep.store.bookmark import Bookmark
from sweep.store.destination import Destination
from sweep.studies.fit.measurement import Data
from sweep.studies.fit.question import pose_question
from sweep.studies.fit.report import doubts
from sweep.studies.fit.study import run_fit
from sweep.studies.optimize import report as design_report
from sweep.studies.optimize.question import pose_question as pose_design_question
from sweep.studies.optimize.study import run_optimization
from sweep.studies.run.grid import run_sweep
from sweep.studies.threshold.search import find_thresholds
from sweep.studies.threshold.shares.from_fit import load_with_fit
from sweep.view.observer import Observer


def run(
    config: Config,
    overrides: Values | None = None,
    *,
    out: str | Path | None = None,
    overwrite: bool = False,
    device: Device = "auto",
    kernel: Kernel = "auto",
    scheduler: str | None = None,
) -> Results:
    """Simulate the runs of a config that its folder lacks, as `sweep run` does.

    `config` is a path, a bundled name or a dict. `overrides` are NAME=VALUE: `{"tilt": [2, 5]}`.
    """
    sweep = load_sweep(config, as_values(overrides))
    destination = Destination.of(sweep, out, overwrite)
    run_sweep(sweep, destination, as_hardware(device, kernel, scheduler), Observer())
    return Results._of(Bookmark.after(sweep, destination.path, pinned=True))


def threshold(
    config: Config,
    overrides: Values | None = None,
    *,
    along: str | None = None,
    event: str | None = None,
    tolerance: float | None = None,
    sensitivity: bool = False,
    fit: Fit | Results | str | Path | None = None,
    out: str | Path | None = None,
    overwrite: bool = False,
    device: Device = "auto",
    kernel: Kernel = "auto",
    scheduler: str | None = None,
) -> pd.DataFrame:
    """Find where an event starts along one parameter, as `sweep threshold` does.

    The table has a row for each combination of the other axes, and is stored with the results.
    `fit` is a fit, or its folder.
    """
    source, observer = None if fit is None else _as_fit(fit), Observer()
    fitted, folder = (source._stored, source.results._bookmark.path) if source else (None, None)
    sweep, posterior = load_with_fit(config, as_values(overrides), fitted, along, observer)
    destination = Destination.of(sweep, out, overwrite).sparing(folder)
    hardware = as_hardware(device, kernel, scheduler)
    tolerance = as_number(tolerance, "tolerance", "")
    find_thresholds(
        sweep, destination, hardware, observer, along, event, tolerance, sensitivity, posterior
    )
    return Results._of(Bookmark.after(sweep, destination.path, pinned=False)).thresholds()


def fit(
    config: Config,
    data: Data,
    overrides: Values | None = None,
    *,
    columns: Values | None = None,
    delay: Delay = None,
    start: float | str | None = None,
    stop: float | str | None = None,
    seed: int = 0,
    out: str | Path | None = None,
    overwrite: bool = False,
    device: Device = "auto",
    kernel: Kernel = "auto",
    scheduler: str | None = None,
) -> Fit:
    """Fit each axis, within its ends, to a measurement, as `sweep fit` does.

    `data` is a path or a DataFrame. `columns` says what its headers hold: `{"tilt_deg": "Angle"}`.
    `start` and `stop` are --from and --to.
    """
    sweep, observer = load_sweep(config, as_values(overrides), as_bounds=True), Observer()
    question = pose_question(
        sweep, data, as_values(columns), delay, as_window(start, stop), observer
    )
    destination = Destination.of(question.sweep, out, overwrite)
    hardware = as_hardware(device, kernel, scheduler)
    run_fit(question, destination, hardware, observer, as_whole(seed, "The seed"))
    found = Results._of(Bookmark.at(destination.path)).fit()
    for doubt in doubts(found._stored):
        observer.warn(doubt)
    return found


def optimize(
    config: Config,
    overrides: Values | None = None,
    *,
    minimize: str | None = None,
    maximize: str | None = None,
    require: str | Iterable[str] = (),
    worst: bool = False,
    budget: int | None = None,
    print_tolerance: float | None = None,
    event: str | None = None,
    seed: int = 0,
    out: str | Path | None = None,
    overwrite: bool = False,
    device: Device = "auto",
    kernel: Kernel = "auto",
    scheduler: str | None = None,
) -> Optimum:
    """Find the best design within the ends of each `body.*` axis, as `sweep optimize` does.

    `require` is one or more of such as `"body.mass<=0.04"`. If no design will do, it raises.
    """
    sweep, observer = load_sweep(config, as_values(overrides), as_bounds=True), Observer()
    question = pose_design_question(
        sweep,
        (minimize, maximize),
        as_several(require),
        bool(worst),
        event,
        as_number(print_tolerance, "print_tolerance", "m"),
        None if budget is None else as_whole(budget, "The budget"),
        as_whole(seed, "The seed"),
        observer,
    )
    destination = Destination.of(sweep, out, overwrite)
    run_optimization(question, destination, as_hardware(device, kernel, scheduler), observer)
    found = Results._of(Bookmark.at(destination.path)).optimum()
    for doubt in design_report.doubts(found._stored):
        observer.warn(doubt)
    return found


def simulator(
    config: Config, times: ArrayLike, overrides: Values | None = None
) -> Callable[[Values], dict[str, Any]]:
    """A pure function from a dict of parameters to the trajectory's columns at these times.

    It works under `jax.jit`, `vmap`, `jacfwd` and `grad`. It has to be given each axis of the
    config, and may be given any other launch or contact parameter, the mass and the inertia.
    """
    from sweep.studies.simulator import make_simulator

    return make_simulator(load_sweep(config, as_values(overrides)), times, Observer())


def _as_fit(given: Fit | Results | str | Path) -> Fit:
    if isinstance(given, str | Path):
        given = Results(given)
    if isinstance(given, Results):
        given = given.fit()
    if not isinstance(given, Fit):
        raise InputError(f"fit is what sweep.fit gave, or its folder, not {given!r:.40}.")
    return given
