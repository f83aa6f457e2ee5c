"""Running a sample of the stored runs again, and judging whether the results can be trusted."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from sweep.errors import InputError
from sweep.models.spec import Precision, Spec
from sweep.report.findings import Findings, render
from sweep.report.text import counted
from sweep.store import Results
from sweep.store.results import reported_runs
from sweep.studies.check.convergence import (
    ConvergenceSettings,
    choose_sample,
    compare,
    settings_for,
    time_shifts,
)
from sweep.studies.soundness import Faults, count_faults
from sweep.studies.study import Context, Study
from sweep.studies.threshold.robustness import ThresholdCheck, recheck_thresholds


@dataclass(frozen=True)
class CheckFindings(Findings):
    template = "studies/check/report.jinja"

    folder: Path
    spec: Spec
    settings: ConvergenceSettings
    precision: Precision  # of the stored runs
    along: str | None  # the parameter in which nearby runs differ
    varying: list[str]
    stored: int  # runs in the folder
    runs: pd.DataFrame  # the sample of them, as `convergence.compare` gives it
    unexpected: pd.DataFrame  # those whose outcome changed far from any edge
    drifted: dict[str, pd.DataFrame]  # those with a result beyond its tolerance, by its name
    shifts: dict[str, "pd.Series[float]"]  # of each event's time, without the chaotic runs
    shifted: list[str]  # the times whose median shift is too large
    faults: Faults  # of all stored runs
    worst_error: float | None
    thresholds: ThresholdCheck
    outdated: bool  # some runs are of an older revision of the model
    better_dt: float  # a step to try if it fails

    @property
    def succeeded(self) -> bool:
        """Whether the results can be trusted."""
        changed = len(self.unexpected) or self.drifted or self.shifted
        return not (changed or self.faults or self.thresholds.has_faults)


@dataclass(frozen=True)
class CheckStudy(Study[CheckFindings]):
    results: Results

    def run(self, context: Context) -> CheckFindings:
        results, sweep = self.results, self.results.sweep
        spec, stored = sweep.model.spec, reported_runs(results)
        if stored.empty:
            raise InputError(f"{results.path} holds no runs to check. `sweep run` stores some.")
        if outdated := results.outdated_runs():
            study = "run" if sweep.points.count else "threshold"
            which = f"{counted(outdated, 'stored run')} came"
            context.observer.warn(*render("report/shared.jinja", "outdated", which, study))
        settings = settings_for(spec)
        varying = [name for name in sweep.points.names if stored[name].nunique(dropna=False) > 1]
        sample = choose_sample(stored, varying, settings.sample)
        with context.evaluator(sweep) as as_stored:
            runs = compare(as_stored, sample)
            thresholds = recheck_thresholds(results, as_stored.with_settings(precision="float64"))
        regular = runs[~runs["fragile"]]
        shifts = {
            it.time: own for it in spec.events if len(own := time_shifts(regular, it).dropna())
        }
        return CheckFindings(
            folder=results.path,
            spec=spec,
            settings=settings,
            precision=sweep.settings.precision,
            along=sweep.along,
            varying=varying,
            stored=len(stored),
            runs=runs,
            unexpected=runs[runs["unexpected"]],
            drifted={str(name): own for name, own in runs.groupby("drifted")},
            shifts=shifts,
            shifted=[it for it, own in shifts.items() if own.median() > settings.max_time_shift],
            faults=count_faults(stored, spec),
            worst_error=float(stored[spec.error_column].abs().max()) if spec.error_column else None,
            thresholds=thresholds,
            outdated=bool(outdated),
            better_dt=min(stored["dt"].min() / 2, sweep.model.auto_dt(sweep.runs(sample)).min()),
        )

    def findings(self, result: CheckFindings) -> CheckFindings:
        return result
