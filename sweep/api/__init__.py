"""The commands as functions. They print nothing: what a command warns of is a Python warning.

In a notebook they show their progress, and what they return shows itself.
"""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import pandas as pd
from numpy.typing import ArrayLike

from sweep.api.arguments import (
    Delay,
    Values,
    as_context,
    as_number,
    as_several,
    as_values,
    as_whole,
    as_window,
)
from sweep.api.progress import run_study
from sweep.api.results import Body, Fit, Optimum, Results, Track
from sweep.api.results import Check as Check
from sweep.config import load_sweep
from sweep.environment import Device, Kernel
from sweep.errors import InputError
from sweep.report.observer import Observer
from sweep.store.bookmark import Bookmark
from sweep.studies.body.study import BodyStudy
from sweep.studies.fit.measurement import Data
from sweep.studies.fit.study import FitStudy
from sweep.studies.optimize.study import OptimizeStudy
from sweep.studies.run.study import RunStudy
from sweep.studies.study import Config, Context
from sweep.studies.threshold.study import ThresholdStudy
from sweep.studies.track.study import TrackStudy


def run(
    config: Config,
    overrides: Values | None = None,
    *,
    fit: Fit | Results | str | Path | None = None,
    out: str | Path | None = None,
    overwrite: bool = False,
    device: Device = "auto",
    kernel: Kernel = "auto",
    scheduler: str | None = None,
) -> Results:
    """Simulate the runs of a config that its folder lacks, as `sweep run` does.

    Args:
        config: A path, a bundled name such as `"tippe"`, or a dict with a config's keys. The path
            of a results folder repeats its sweep.
        overrides: NAME=VALUE as a dict, such as `{"tilt": [2, 5]}`.
        fit: A fit or its folder. Every run is repeated for 64 of its samples.
        out: The results folder. By default it is `results/<the config's name>`.
        overwrite: Delete the folder's stored runs and answers.
        device: `"auto"` takes the GPUs if JAX has any, and otherwise all CPU cores.
        kernel: `"auto"` takes the fastest that passes a trial against NumPy.
        scheduler: The address of a Dask cluster to run on.
    """
    context = as_context(device, kernel, scheduler, out, overwrite)
    fitted = None if fit is None else _as_fit(fit)._stored_now()
    sweep, folder, *_ = run_study(RunStudy(config, as_values(overrides), fitted), context)
    return Results._of(Bookmark.after(sweep, folder, pinned=True))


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

    Args:
        config, overrides, out, overwrite, device, kernel, scheduler: As for `sweep.run`.
        along: The parameter to search, between the ends of its axis. For a top it is `"rpm"`.
        event: What to look for. By default it is the model's first event, such as `"flipped"`.
        tolerance: The relative width to which each edge is bracketed, 0.001 for a top.
        sensitivity: Add how far small errors in the body and the floor move each threshold.
        fit: A fit or its folder. Its values replace the config's, with their uncertainty.

    Returns:
        A row for each combination of the other axes. The table is also stored in the folder.
    """
    fitted = None if fit is None else _as_fit(fit)._stored_now()
    tolerance = as_number(tolerance, "tolerance", "")
    study = ThresholdStudy(
        config, as_values(overrides), along, event, tolerance, sensitivity, fitted
    )
    sweep, folder = run_study(study, as_context(device, kernel, scheduler, out, overwrite))
    return Results._of(Bookmark.after(sweep, folder, pinned=False)).thresholds()


def fit(
    config: Config,
    data: Data | Sequence[Data],
    overrides: Values | None = None,
    *,
    fps: float | None = None,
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
    """Fit each axis of a config to a measurement, within the axis's ends, as `sweep fit` does.

    Args:
        config, overrides, out, overwrite, device, kernel, scheduler: As for `sweep.run`.
        data: A path or a DataFrame, with times and one or more measured trajectory columns.
            A video of a top will do too. A list holds several launches of one body on one floor.
        fps: The rate at which the videos were filmed, as for `sweep.track`.
        columns: The header of each quantity in the data, such as `{"tilt_deg": "Angle"}`.
        delay: Seconds from the launch to the first row: two bounds, or one exact value.
        start, stop: Leave out the data before and after these times.
        seed: The same seed gives the same answer.
    """
    window, seed = as_window(start, stop), as_whole(seed, "The seed")
    values, headers, rate = as_values(overrides), as_values(columns), as_number(fps, "fps", "")
    study = FitStudy(config, data, values, headers, delay, window, seed, rate)
    stored = run_study(study, as_context(device, kernel, scheduler, out, overwrite))
    for warning in study.findings(stored).paragraphs("warnings"):
        Observer().warn(warning)
    return Fit._of(stored, Results._of(Bookmark.at(stored.folder)))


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

    Args:
        config, overrides, out, overwrite, device, kernel, scheduler: As for `sweep.run`.
        minimize, maximize: Give one: `"reliable"`, `"threshold"` or a column of the runs.
        require: One or more limits, such as `"body.diameter<=40 mm"` or `"body.mass<=0.04"`.
        worst: Score a design by the worst of the conditions, and not by their mean.
        budget: How many designs to try, by default 750 for each variable. Those that a limit on
            the body rules out are not simulated, and don't count.
        print_tolerance: Metres by which a dimension may come out wrong, by default 0.1 mm.
        event: The event of a threshold, by default `"flipped"`.
        seed: The same seed gives the same answer.

    Raises:
        SweepError: If no design meets the requirements.
    """
    study = OptimizeStudy(
        config,
        as_values(overrides),
        minimize=minimize,
        maximize=maximize,
        require=as_several(require),
        worst=bool(worst),
        event=event,
        print_tolerance=as_number(print_tolerance, "print_tolerance", "m"),
        budget=None if budget is None else as_whole(budget, "The budget"),
        seed=as_whole(seed, "The seed"),
    )
    stored = run_study(study, as_context(device, kernel, scheduler, out, overwrite))
    optimum = Optimum._of(stored, Results._of(Bookmark.at(stored.folder)))
    for warning in study.findings(stored).paragraphs("warnings"):
        Observer().warn(warning)
    return optimum


def body(body: Config, overrides: Values | None = None) -> Body:
    """A body's mass properties and what theory expects of it, as `sweep body` gives them.

    Args:
        body: A path, a bundled name, or a dict with a body file's keys.
        overrides: Numbers of the body to change, such as `{"body.scale": 2}`.
    """
    given = str(body) if isinstance(body, Path) else body
    return Body._of(BodyStudy(given, as_values(overrides)).run(Context()))


def track(
    clip: str | Path,
    body: Config,
    *,
    fps: float | None = None,
    save: str | Path | None = None,
    overwrite: bool = False,
) -> Track:
    """Read a top's tilt from a video, as `sweep track` does. It needs the extra `video`.

    Args:
        clip: An MP4 or MOV file.
        body: A path, a bundled name, or a dict with a body file's keys.
        fps: The rate at which the clip was filmed. A file of 60 frames a second or fewer needs it.
        save: A CSV file for the table, with the contact sheet beside it. By default, none.
        overwrite: Replace those files even if they aren't as sweep saved them.

    Returns:
        Its `table` has `t`, `tilt_deg` and `tilt_deg_error`, and its `contact_sheet` is an image.
    """
    given = str(body) if isinstance(body, Path) else body
    target = None if save is None else Path(save).expanduser()
    study = TrackStudy(Path(clip).expanduser(), given, as_number(fps, "fps", ""), target, overwrite)
    return Track(**vars(run_study(study, Context())))


def simulator(
    config: Config,
    times: ArrayLike,
    overrides: Values | None = None,
    *,
    friction: Callable[[Any, Any, dict[str, Any]], Any] | None = None,
) -> Callable[[Values], dict[str, Any]]:
    """A pure function from a dict of parameters to the trajectory's columns at these times.

    It works under `jax.jit`, `vmap`, `jacfwd` and `grad`. It has to be given each axis of the
    config, and may be given any other launch or contact parameter, `start.*`, and the body's mass,
    centre of mass and inertia.

    Args:
        config, overrides: As for `sweep.run`.
        times: Seconds since the launch.
        friction: A JAX function `f(slip_speed, normal_force, parameters)` that gives the
            coefficient of friction. `parameters` is a dict of the run's, and of any further ones
            that `f` uses and the simulator is given.
    """
    from sweep.studies.simulator import make_simulator

    return make_simulator(load_sweep(config, as_values(overrides)), times, Observer(), friction)


def _as_fit(given: Fit | Results | str | Path) -> Fit:
    if isinstance(given, str | Path):
        given = Results(given)
    if isinstance(given, Results):
        given = given.fit()
    if not isinstance(given, Fit):
        raise InputError(f"fit is what sweep.fit gave, or its folder, not {given!r:.40}.")
    return given
