"""A results folder, and what the studies have found in it.

Each class gives its answer as its `repr`, and as HTML in a notebook. The HTML needs matplotlib,
which is slow to import, so `notebook` is imported where it is used.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sweep import store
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
from sweep.api.outline import Outline
from sweep.api.progress import progress
from sweep.environment import Device, Kernel
from sweep.errors import InputError, SweepError
from sweep.inputs.fields import typed_path
from sweep.report.findings import Findings
from sweep.report.observer import Observer
from sweep.report.text import paragraph, plain
from sweep.store.bookmark import Bookmark
from sweep.store.results import read_selection, runs_by_case, select_runs
from sweep.studies.answers import AnswerList, list_answers
from sweep.studies.body.findings import BodyFindings
from sweep.studies.body.save import save_body
from sweep.studies.body.study import body_findings
from sweep.studies.check.study import CheckFindings, CheckStudy
from sweep.studies.fit.measurement import Data
from sweep.studies.fit.stored import StoredFit
from sweep.studies.fit.study import FitStudy
from sweep.studies.one_run import derived_trajectory, stored_result
from sweep.studies.optimize.stored import StoredOptimum
from sweep.studies.optimize.study import OptimizeStudy
from sweep.studies.run.findings import RunFindings
from sweep.studies.show import stored_findings
from sweep.studies.snapshots.cloud import stored_cloud
from sweep.studies.snapshots.export import Export, snapshot_at
from sweep.studies.study import Context
from sweep.studies.threshold.stored import (
    require_own_thresholds,
    select_thresholds,
    with_own_thresholds,
    without_foreign_thresholds,
)
from sweep.studies.track import study as tracking

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MAX_RUNS_IN_REPR = 100_000  # a debugger or a list calls `repr` too, so it has to be quick

Found = TypeVar("Found")


class Body:
    """What `sweep body --json` prints, as attributes in SI units."""

    name: str
    description: str
    mass: float
    diameter: float  # of the smallest round hole that it passes through along its axis
    height: float
    width: float  # along x
    depth: float  # along y
    volume: float
    center_of_mass: float  # its z
    center_of_mass_xyz: NDArray[np.float64]
    inertia_axial: float
    inertia_transverse: float
    inertia_x: float
    inertia_y: float
    inertia_tensor: NDArray[np.float64]
    faces: list[dict[str, Any]]
    launch: dict[str, float | str]
    theory: list[str]
    _findings: BodyFindings

    @classmethod
    def _of(cls, findings: BodyFindings) -> "Body":
        found = cls.__new__(cls)
        vars(found).update(findings.to_dict(), _findings=findings)
        found.center_of_mass_xyz = np.array(found.center_of_mass_xyz)
        found.inertia_tensor = np.array(found.inertia_tensor)
        return found

    def __repr__(self) -> str:
        return "\n".join(map(plain, self._findings.lines()))

    def _repr_html_(self) -> str:
        from sweep.api import notebook

        return notebook.of_body(self._findings)

    def plot(self) -> "Figure":
        """A drawing of its cross-section, with dimensions."""
        from sweep.studies.body.plot import plot_body

        return plot_body(self._findings.design)

    def save(self, path: str | Path, *, overwrite: bool = False) -> list[Path]:
        """Save it as `sweep body --save` does.

        Args:
            path: A .stl or .3mf to print, a .yaml, or a cross-section as .png, .svg or .pdf.
            overwrite: Replace a file that is yours, or that you have edited.

        Returns:
            The files that were written. An STL takes one for each material.
        """
        design, sources = self._findings.design, self._findings.files
        return list(save_body(design, typed_path(path), Observer(), sources, overwrite))


class Track(tracking.Track):
    """What `sweep.track` read from a clip."""

    def __repr__(self) -> str:
        return "\n".join(map(plain, self.lines()))

    def _repr_html_(self) -> str:
        from sweep.api import notebook

        return notebook.of_track(self)


@dataclass(frozen=True, eq=False, repr=False)
class Check:
    """The verdict of `Results.check`, and the sample that it rests on. It is true if `trusted`."""

    trusted: bool
    runs: pd.DataFrame
    columns: pd.DataFrame  # a row for each, with its verdict: holds, shares or fails
    _outline: Outline  # the findings themselves can't be pickled

    def __bool__(self) -> bool:
        return self.trusted

    def __repr__(self) -> str:
        return "\n".join(self._outline.lines())

    def _repr_html_(self) -> str:
        from sweep.api import notebook

        return notebook.of_outlines([self._outline])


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

    def _stored_now(self) -> StoredFit:
        """With its folder's absolute path, since the working directory may have changed."""
        return replace(self._stored, folder=self.results.path)

    def __repr__(self) -> str:
        return "\n".join(map(plain, FitStudy.findings(self._stored).lines("answer")))

    def _repr_html_(self) -> str:
        from sweep.api import notebook
        from sweep.studies.fit.plot import plot_fit

        return notebook.of_search(FitStudy.findings(self._stored), plot_fit(self._stored))

    def plot(self) -> "Figure":
        """The data over the best run, the residuals and a corner plot."""
        from sweep.studies.fit.plot import plot_fit

        return plot_fit(self._stored).figure


class Optimum:
    """What `sweep.optimize` found."""

    best: dict[str, float]  # each design variable, as overrides for another call
    score: float
    worst_score: float  # at half the step, and with any one dimension off; NaN if that fails
    score_before: float  # of the body as it is written; NaN if it has none
    designs: pd.DataFrame  # a row for each that was tried
    body: Body
    results: "Results"  # the folder, with the best design's files and its run
    _stored: StoredOptimum

    @classmethod
    def _of(cls, stored: StoredOptimum, results: "Results") -> "Optimum":
        if not (best := stored.notes.best):
            raise SweepError(" ".join(OptimizeStudy.findings(stored).paragraphs("failure")))
        found = cls.__new__(cls)
        found.best, found.designs = stored.values, stored.table.copy()
        scores = (each["score"] for each in (best.own, best.worst, stored.notes.before))
        found.score, found.worst_score, found.score_before = np.array([*scores], float).tolist()
        found.body = Body._of(body_findings(stored.to_print(), stored.sweep.model))
        found.results, found._stored = results, stored
        return found

    def __repr__(self) -> str:
        return "\n".join(map(plain, OptimizeStudy.findings(self._stored).lines("answer")))

    def _repr_html_(self) -> str:
        from sweep.api import notebook
        from sweep.studies.optimize.plot import plot_optimum

        return notebook.of_search(OptimizeStudy.findings(self._stored), plot_optimum(self._stored))

    def plot(self) -> "Figure":
        """The body as it is written, the best design, and the course of the search."""
        from sweep.studies.optimize.plot import plot_optimum

        return plot_optimum(self._stored).figure


class Results:
    """A results folder. Each method reads it afresh, and follows it if it was moved aside.

    One that `sweep.run` returned keeps to the grid of that call. One that is opened from a path
    covers the grid that was last asked for.

    Args:
        path: The folder, such as `"results/tippe"`, or one of its answers, as `answers` lists it.
    """

    def __init__(self, path: str | Path) -> None:
        self._bookmark = Bookmark.at(typed_path(path))

    @classmethod
    def _of(cls, bookmark: Bookmark) -> "Results":
        results = cls.__new__(cls)
        results._bookmark = bookmark
        return results

    def __repr__(self) -> str:
        def read(stored: store.Results) -> list[str]:
            if stored.grid_size > MAX_RUNS_IN_REPR:
                return []
            reports = _reports(without_foreign_thresholds(stored))
            return [line for each in reports for line in Outline.of(each.blocks).lines()]

        try:
            answers = self._bookmark.read(read)
        except (SweepError, OSError) as error:
            answers = paragraph(plain(error))
        return "\n".join([f"Results({str(self.path)!r})", *answers])

    def _repr_html_(self) -> str:
        from sweep.api import notebook

        def read(stored: store.Results) -> str:
            return notebook.of_results(own := without_foreign_thresholds(stored), _reports(own))

        try:
            return self._bookmark.read(read)
        except (SweepError, OSError) as error:
            return notebook.of_error(error)

    def _work_on(self, work: Callable[[store.Results, Observer], Found]) -> Found:
        """Read the folder for work that may have to simulate, and show its progress."""
        with progress() as observer:
            return self._bookmark.read(lambda stored: work(stored, observer))

    @property
    def path(self) -> Path:
        """Where the folder is now."""
        return self._bookmark.locate() / self._bookmark.answer

    def runs(self, where: Values | None = None) -> pd.DataFrame:
        """A row for each run of the grid, with its parameters and its summary.

        Args:
            where: Picks rows as NAME=VALUE does, such as `{"tilt": [2, 5], "outcome": "fallen"}`.
        """
        runs = self._bookmark.read(lambda it: select_runs(it, read_selection(it, as_values(where))))
        return runs.reset_index(drop=True)

    def cases(self) -> pd.DataFrame:
        """The runs in the order of the cases that were given. Cases that are alike share a run."""
        return self._bookmark.read(runs_by_case)

    def trajectory(self, run_id: int, *, derived: bool = False) -> pd.DataFrame:
        """A row for each sample of one run. If none were stored, the run is simulated again.

        Args:
            run_id: The run, as `runs` lists it.
            derived: Add the columns that the model computes from the stored ones, such as `slip`.
        """

        def read(stored: store.Results, observer: Observer) -> pd.DataFrame:
            if derived:
                return derived_trajectory(stored, as_whole(run_id), observer)
            return stored_result(stored, as_whole(run_id), observer).trajectory

        return self._work_on(read)

    def snapshot(self, run_id: int, at: float | str | None = None) -> pd.DataFrame:
        """A row for each point of a run of many points, such as a galaxy, at one time.

        Args:
            run_id: The run, as `runs` lists it.
            at: Seconds. The nearest stored snapshot is taken, and by default the last.
        """

        def read(stored: store.Results, observer: Observer) -> pd.DataFrame:
            cloud = stored_cloud(stored, as_whole(run_id), observer)
            export = Export(cloud, snapshot_at(cloud, as_number(at, "at", "s")))
            return export.table().assign(t=export.time)

        return self._work_on(read)

    def thresholds(self, where: Values | None = None) -> pd.DataFrame:
        """The table of the last threshold search.

        Args:
            where: Picks rows as NAME=VALUE does, such as `{"friction": 0.3}`.
        """

        def read(stored: store.Results) -> pd.DataFrame:
            require_own_thresholds(stored := with_own_thresholds(stored), Observer())
            return select_thresholds(stored, as_values(where))[0].reset_index(drop=True)

        return self._bookmark.read(read)

    def fit(self) -> Fit:
        """The last fit."""
        return Fit._of(self._bookmark.read(FitStudy.require_stored), self)

    def optimum(self) -> Optimum:
        """The last optimization."""
        return Optimum._of(self._bookmark.read(OptimizeStudy.require_stored), self)

    def answers(self) -> pd.DataFrame:
        """A row for each answer of `threshold`, `fit` or `optimize` that is kept.

        Its columns are `path`, which `Results` opens, `command`, `newest`, `found` and `asked`.
        """
        return self._bookmark.read(list_answers).table()

    def check(
        self,
        columns: str | Iterable[str] = (),
        *,
        seed: int = 0,
        device: Device = "auto",
        kernel: Kernel = "auto",
        scheduler: str | None = None,
    ) -> Check:
        """Run a sample again at half the step and in float64, as `sweep check` does.

        Args:
            columns: Those that have to hold. By default, the outcome and what the report is about.
            seed: The same seed gives the same answer.
            device, kernel, scheduler: As for `sweep.run`.
        """
        names, seed = [str(each) for each in as_several(columns)], as_whole(seed, "The seed")
        context = as_context(device, kernel, scheduler)

        def read(stored: store.Results, observer: Observer) -> CheckFindings:
            study = CheckStudy(without_foreign_thresholds(stored), names, seed)
            return study.run(replace(context, observer=observer))

        findings = self._work_on(read)
        return Check(findings.succeeded, findings.runs, findings.table, Outline.of(findings.blocks))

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
        start: float | str | None = None,
        stop: float | str | None = None,
    ) -> "Figure":
        """The figure that `sweep plot` would save.

        Args:
            where: Picks runs, as for `runs`.
            x, y: The axes across and up a diagram. With `run`, `y` names trajectory columns.
            run: One id or several, to plot against time.
            color: A result to shade the diagram by, such as `"max_tilt"`.
            thresholds: Draw only the thresholds, without the runs.
            data: A measurement to lay over the runs.
            columns, delay, start, stop: How to read it, as for `sweep.fit`.
        """
        from sweep.studies.fit.overlay import compared_with
        from sweep.studies.plot import plot_results

        run_ids = None if run is None else [as_whole(each) for each in as_several(run)]
        up = None if y is None else ",".join(map(str, as_several(y)))

        comparison = compared_with(data, as_values(columns), delay, as_window(start, stop))

        def read(stored: store.Results, observer: Observer) -> "Figure":
            if thresholds:
                require_own_thresholds(with_own_thresholds(stored), observer)
            own, values = without_foreign_thresholds(stored), as_values(where)
            return plot_results(
                own, values, observer, x, up, run_ids, thresholds, color, comparison
            ).figure

        return self._work_on(read)

    def report(
        self,
        save: str | Path | None = None,
        *,
        others: "Iterable[Results]" = (),
        title: str | None = None,
        run: int | Iterable[int] = (),
        check: bool | None = None,
        overwrite: bool = False,
    ) -> Path:
        """Write the HTML page that `sweep report` writes, and return its path.

        Args:
            save: An .html file. By default it has the config's name.
            others: Further folders to show on it, such as `[fit.results]`.
            title: A heading of your own.
            run: One id or several, to play in place of typical runs.
            check: Whether to run `check` for the page. By default it does for runs and thresholds,
                unless the model's runs are costly.
            overwrite: Replace a file that is yours, or that you have edited.
        """
        from sweep.page.document import save_page

        path = None if save is None else typed_path(save)
        options = [as_whole(each) for each in as_several(run)], check, title, overwrite

        def write(stored: store.Results, observer: Observer) -> Path:
            folders = [stored, *(each._bookmark.read(lambda it: it) for each in others)]
            own = [without_foreign_thresholds(each) for each in folders]
            return save_page(own, path, Context(observer), *options)

        return self._work_on(write)


def _reports(stored: store.Results) -> list[Findings]:
    """The reports of `sweep show`, without its list of earlier answers."""
    left_out = AnswerList if stored.sweep.points.count else AnswerList | RunFindings
    if found := [each for each in stored_findings(stored) if not isinstance(each, left_out)]:
        return found
    raise InputError(
        f"{stored.path} holds no answer yet. If a search was stopped, repeat it to carry on."
    )
