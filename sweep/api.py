"""The commands as functions. They print nothing: what a command warns of is a Python warning."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from sweep import store
from sweep.config import load_sweep
from sweep.config.python_data import as_numpy
from sweep.engine import Hardware
from sweep.environment import Device, Kernel
from sweep.errors import InputError
from sweep.fields import number
from sweep.store.bookmark import Bookmark
from sweep.store.destination import Destination
from sweep.store.select import read_selection, select_runs
from sweep.studies.check.rerun import check_results
from sweep.studies.derived import derived_trajectory
from sweep.studies.fit.measurement import Data
from sweep.studies.fit.question import pose_question
from sweep.studies.fit.report import answer_lines, doubts
from sweep.studies.fit.stored import StoredFit, require_fit
from sweep.studies.fit.study import run_fit
from sweep.studies.one_run import stored_result
from sweep.studies.own_thresholds import require_own_thresholds, without_foreign_thresholds
from sweep.studies.run.grid import run_sweep
from sweep.studies.snapshots.export import Export, snapshot_at
from sweep.studies.snapshots.source import stored_cloud
from sweep.studies.threshold.search import find_thresholds
from sweep.studies.threshold.shares.from_fit import load_with_fit
from sweep.studies.threshold.stored import select_thresholds
from sweep.view.observer import Observer
from sweep.view.text import plain

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Config = str | Path | Mapping[str, Any]
Values = Mapping[str, Any]
Delay = float | Sequence[float] | None


@dataclass(frozen=True, eq=False)
class Check:
    """The verdict of `Results.check`, and the sample that it rests on. It is true if `trusted`."""

    trusted: bool
    runs: pd.DataFrame

    def __bool__(self) -> bool:
        return self.trusted


class Fit:
    """What `sweep.fit` found."""

    verdict: str  # matches, approximate, unclear or mismatch
    rms: dict[str, float]  # of each column's residuals, without the outliers
    table: pd.DataFrame  # a row for each unknown
    samples: pd.DataFrame  # of the posterior, with a column for each unknown
    data: pd.DataFrame  # in sweep's units, beside the best run's values
    results: "Results"  # the folder, with the best run
    _stored: StoredFit

    @classmethod
    def _of(cls, stored: StoredFit, results: "Results") -> "Fit":
        fit = cls.__new__(cls)
        fit.verdict, fit.results, fit._stored = stored.notes.verdict, results, stored
        fit.rms = {name: each.rms for name, each in stored.notes.residuals.items()}
        fit.table, fit.samples, fit.data = (
            stored.table.copy(),
            stored.samples.copy(),
            stored.data.copy(),
        )
        return fit

    def __repr__(self) -> str:
        return "\n".join(map(plain, answer_lines(self._stored)))

    def plot(self) -> "Figure":
        """The data over the best run, the residuals and a corner plot."""
        from sweep.studies.fit.plot import plot_fit

        return plot_fit(self._stored).figure


class Results:
    """A results folder. Each method reads it afresh, and follows it if it was moved aside.

    One that `sweep.run` gave keeps to the grid of that call. One that is opened from a path
    covers the grid last asked for.

    `where` picks rows as NAME=VALUE does, such as `{"tilt": [2, 5], "outcome": "fallen"}`.
    """

    def __init__(self, path: str | Path) -> None:
        self._bookmark = Bookmark.at(Path(path).expanduser())

    @classmethod
    def _of(cls, bookmark: Bookmark) -> "Results":
        results = cls.__new__(cls)
        results._bookmark = bookmark
        return results

    def __repr__(self) -> str:
        return f"Results({str(self.path)!r})"

    @property
    def path(self) -> Path:
        """Where the folder is now."""
        return self._bookmark.locate()

    def runs(self, where: Values | None = None) -> pd.DataFrame:
        """A row for each run of the grid."""
        runs = self._bookmark.read(lambda it: select_runs(it, read_selection(it, _values(where))))
        return runs.reset_index(drop=True)

    def trajectory(self, run_id: int, *, derived: bool = False) -> pd.DataFrame:
        """A row for each sample of one run. If none were stored, the run is simulated again.

        `derived` adds the columns that the model works out from the stored ones, such as `slip`.
        """

        def read(stored: store.Results) -> pd.DataFrame:
            if derived:
                return derived_trajectory(stored, _whole(run_id), Observer())
            return stored_result(stored, _whole(run_id), Observer()).trajectory

        return self._bookmark.read(read)

    def snapshot(self, run_id: int, at: float | None = None) -> pd.DataFrame:
        """A row for each point of one run, in the snapshot nearest to a time, or in the last."""

        def read(stored: store.Results) -> pd.DataFrame:
            cloud = stored_cloud(stored, _whole(run_id), Observer())
            export = Export(cloud, snapshot_at(cloud, _number(at, "at")))
            return export.table().assign(t=export.time)

        return self._bookmark.read(read)

    def thresholds(self, where: Values | None = None) -> pd.DataFrame:
        """The table of the last threshold search."""

        def read(stored: store.Results) -> pd.DataFrame:
            require_own_thresholds(stored, Observer())
            return select_thresholds(stored, _values(where))[0].reset_index(drop=True)

        return self._bookmark.read(read)

    def fit(self) -> Fit:
        """The last fit."""
        return Fit._of(self._bookmark.read(require_fit), self)

    def check(
        self, *, device: Device = "auto", kernel: Kernel = "auto", scheduler: str | None = None
    ) -> Check:
        """Run a sample again at half the step and in float64, as `sweep check` does."""
        hardware = _hardware(device, kernel, scheduler)
        check = self._bookmark.read(
            lambda stored: check_results(without_foreign_thresholds(stored), hardware, Observer())
        )
        return Check(check.trusted, check.runs)

    def plot(
        self,
        where: Values | None = None,
        *,
        x: str | None = None,
        y: str | Iterable[str] | None = None,
        run: int | Iterable[int] | None = None,
        color: str | None = None,
        thresholds: bool = False,
        data: Data | None = None,
        columns: Values | None = None,
        delay: Delay = None,
        start: float | None = None,
        stop: float | None = None,
    ) -> "Figure":
        """The figure that `sweep plot` would save. With `run`, `y` names trajectory columns.

        `data` is a measurement to lay over the runs, which is read as by `sweep.fit`.
        """
        from sweep.studies.fit.overlay import compared_with
        from sweep.studies.plot import plot_results

        run_ids = None if run is None else [_whole(each) for each in _several(run)]
        up = None if y is None else ",".join(map(str, _several(y)))

        comparison = compared_with(data, _values(columns), delay, _window(start, stop))

        def read(stored: store.Results) -> "Figure":
            if thresholds:
                require_own_thresholds(stored, Observer())
            own, values = without_foreign_thresholds(stored), _values(where)
            return plot_results(
                own, values, Observer(), x, up, run_ids, thresholds, color, comparison
            ).figure

        return self._bookmark.read(read)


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
    sweep = load_sweep(config, _values(overrides))
    destination = Destination.of(sweep, out, overwrite)
    run_sweep(sweep, destination, _hardware(device, kernel, scheduler), Observer())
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
    sweep, posterior = load_with_fit(config, _values(overrides), fitted, along, observer)
    destination = Destination.of(sweep, out, overwrite).sparing(folder)
    hardware = _hardware(device, kernel, scheduler)
    tolerance = _number(tolerance, "tolerance")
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
    start: float | None = None,
    stop: float | None = None,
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
    sweep, observer = load_sweep(config, _values(overrides), as_bounds=True), Observer()
    question = pose_question(sweep, data, _values(columns), delay, _window(start, stop), observer)
    destination = Destination.of(question.sweep, out, overwrite)
    hardware = _hardware(device, kernel, scheduler)
    run_fit(question, destination, hardware, observer, _whole(seed, "The seed"))
    found = Results._of(Bookmark.at(destination.path)).fit()
    for doubt in doubts(found._stored):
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

    return make_simulator(load_sweep(config, _values(overrides)), times, Observer())


def _as_fit(given: Fit | Results | str | Path) -> Fit:
    if isinstance(given, str | Path):
        given = Results(given)
    if isinstance(given, Results):
        given = given.fit()
    if not isinstance(given, Fit):
        raise InputError(f"fit is what sweep.fit gave, or its folder, not {given!r:.40}.")
    return given


def _hardware(device: Device, kernel: Kernel, scheduler: str | None) -> Hardware:
    for name, given, known in (("device", device, Device), ("kernel", kernel, Kernel)):
        if given not in get_args(known):
            raise InputError(f"{name} is {given!r}. Give one of {', '.join(get_args(known))}.")
    return Hardware(device, kernel, scheduler)


def _values(given: Values | None) -> Values:
    if not isinstance(given, Mapping | None):
        raise InputError(f'NAME=VALUE is a dict here, such as {{"tilt": 5}}, not {given!r:.40}.')
    return given or {}


def _window(start: float | None, stop: float | None) -> tuple[float | None, float | None]:
    return _number(start, "start"), _number(stop, "stop")


def _number(given: Any, name: str) -> float | None:
    try:
        return None if given is None else number(as_numpy(given, name))
    except (ValueError, TypeError):
        raise InputError(f"{name} is one finite number, not {given!r:.40}.") from None


def _several(given: Any) -> list[Any]:
    return list(given) if np.iterable(given) and not isinstance(given, str) else [given]


def _whole(given: Any, name: str = "A run's id") -> int:
    """A row of numbers that is taken from a DataFrame holds its id as a float."""
    given = as_numpy(given, name)
    if not (isinstance(given, Real) and float(given).is_integer()):
        raise InputError(f"{name} is one whole number, not {type(given).__name__} {given!r:.40}.")
    return int(float(given))
