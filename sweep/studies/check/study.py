"""Running a sample of the stored runs again, and judging which results can be trusted."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from operator import attrgetter
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from sweep.errors import InputError
from sweep.models.spec import Precision, Spec
from sweep.report.findings import Findings, render
from sweep.report.text import counted
from sweep.store import Results
from sweep.store.results import reported_runs
from sweep.studies.body.made_of import made_of
from sweep.studies.check.columns import Measures, asked_about
from sweep.studies.check.convergence import (
    Comparison,
    ConvergenceSettings,
    Rerun,
    choose_sample,
    compare,
    settings_for,
)
from sweep.studies.check.shares import MIN_GROUP, Shares, compare_shares, groups_of
from sweep.studies.soundness import Faults, count_faults
from sweep.studies.study import Context, Study
from sweep.studies.threshold.robustness import ThresholdCheck, recheck_thresholds

MIN_CHAOTIC = 0.01  # of the sample: a column that the control changes so often is judged by shares
MAX_CHANGED = 0.05  # of the runs: if more of a chaotic column change, only its shares hold
# Nearby launches miss the spread of a chaotic run now and then. For each such run,
# this many may be off, by the rounds of nearby launches that are tried.
MISSED = {1: 0.5, 2: 0.3, 3: 0.2}
MAX_BOUND = 0.2  # of a share's change: a wider one gives no ground for trust
MAX_EXCEPTED, MAX_LISTED = 1 / 3, 7  # the share and the count of runs that a verdict may leave out
MAX_STRAYS = 0.02  # of the sample, in a column that is seldom chaotic itself


class Judgement(NamedTuple):
    """How one column fared. The counts are of runs in the sample."""

    asked: bool  # it decides the verdict on the whole
    same: int
    sensitive: int  # changed, by no more than among nearby launches
    off: int  # changed by more
    too_many_off: bool
    shift: float | None  # of an event's time in the median run, if that is too large
    shares: Shares | None  # if it is chaotic
    has_shares: bool  # the stored runs are enough for their shares to mean something
    changing: (
        list[int] | None
    )  # the runs that a finer step or the control changes, if all were tried

    @property
    def verdict(self) -> Literal["holds", "shares", "chaotic", "fails"]:
        if self.too_many_off or self.shift or (self.shares and self.shares.biased):
            return "fails"
        if not self.shares or self.shares.changed <= MAX_CHANGED:
            return "holds"
        if self.has_shares and self.shares.bound <= MAX_BOUND:
            return "shares"
        return "holds" if self.changing == [] else "chaotic"


@dataclass(frozen=True)
class CheckFindings(Findings):
    template = "studies/check/report.jinja"

    folder: Path
    made_of: str  # what meshes were taken to be made of, or empty
    spec: Spec
    settings: ConvergenceSettings
    precision: Precision  # of the stored runs
    varying: list[str]
    stored: int  # runs in the folder
    runs: pd.DataFrame  # the sample of them, with the finer settings' summary as `new_*`
    off: pd.DataFrame  # for each of those and each column, whether it is off
    columns: dict[str, Judgement]
    faults: Faults  # of all stored runs
    worst_error: float | None
    thresholds: ThresholdCheck
    outdated: bool  # some runs are of an older revision of the model
    halved: bool  # the finer step is half of the stored one, and not the automatic one
    better_dt: float  # a step to try if it fails

    @property
    def succeeded(self) -> bool:
        """Whether the results that were asked about can be trusted."""
        return not (self.failed or self.inconclusive)

    @property
    def failed(self) -> bool:
        return bool(self.named("fails", asked=True) or self.faults or self.thresholds.has_faults)

    @property
    def inconclusive(self) -> bool:
        """Whether the runs are too few to vouch for shares, and too chaotic to be quoted singly."""
        return bool(self.named("chaotic", asked=True) and not self.excepted_runs)

    @property
    def excepted_runs(self) -> list[int]:
        """In a sweep that is too small for shares, its chaotic runs, if they are few."""
        chaotic = (self.columns[name] for name in self.named("chaotic", asked=True))
        ids = sorted({each for it in chaotic for each in it.changing or ()})
        return ids if len(ids) <= min(MAX_EXCEPTED * self.stored, MAX_LISTED) else []

    def named(self, verdict: str, asked: bool) -> list[str]:
        each = self.columns.items()
        return [name for name, it in each if (it.verdict, it.asked) == (verdict, asked)]

    @property
    def table(self) -> pd.DataFrame:
        """A row for each column."""
        counts = ["verdict", "asked", "same", "sensitive", "off"]
        rows = {
            name: (*attrgetter(*counts)(it), it.shares.bound if it.shares else np.nan)
            for name, it in self.columns.items()
        }
        headers = [*counts, "share_bound"]
        return pd.DataFrame.from_dict(rows, orient="index", columns=headers).rename_axis("column")


@dataclass(frozen=True)
class CheckStudy(Study[CheckFindings]):
    results: Results
    columns: Sequence[str] = ()  # that decide the verdict; by default the sweep's answer
    seed: int = 0

    def run(self, context: Context) -> CheckFindings:
        results, sweep = self.results, self.results.sweep
        spec, stored = sweep.model.spec, reported_runs(results)
        if stored.empty:
            raise InputError(f"{results.path} holds no runs to check. `sweep run` stores some.")
        asked, settings = asked_about(stored, spec, self.columns), settings_for(sweep, stored)
        measures = Measures.of(stored, spec, asked, settings.max_time_shift)
        if outdated := bool(count := results.outdated_runs()):
            which, study = f"{counted(count, 'stored run')} came", results.command
            context.observer.warn(*render("report/shared.jinja", "outdated", which, study))
            asked = list(self.columns) or measures.names  # a correction may be to any of them
        varying = [name for name in sweep.points.names if stored[name].nunique(dropna=False) > 1]
        sample, shares = choose_sample(stored, varying, settings.sample), {}
        with context.evaluator(sweep) as evaluator:
            rerun = Rerun(evaluator, settings, np.random.default_rng(self.seed))
            compared = compare(rerun, measures, sample, outdated)
            chaotic = _chaotic_columns(measures, compared)
            if chaotic and sweep.points.count:  # a search's probes crowd its edges: no fair sample
                groups, own = groups_of(stored, varying), replace(measures, names=chaotic)
                shares = compare_shares(rerun, own, stored, groups, asked, outdated)
            thresholds = recheck_thresholds(results, evaluator.with_settings(precision="float64"))
        summary = compared.again[[it.name for it in spec.summary]]
        return CheckFindings(
            folder=results.path,
            made_of=made_of(sweep, dict(stored.iloc[0]), varying),
            spec=spec,
            settings=settings,
            precision=sweep.settings.precision,
            varying=varying,
            stored=len(stored),
            runs=sample.join(summary.add_prefix("new_")).join(_marks(measures, compared)),
            off=compared.off,
            columns={
                name: _judge(
                    name, name in asked, measures, settings, compared, shares.get(name), len(stored)
                )
                for name in measures.names
            },
            faults=count_faults(stored, spec),
            worst_error=float(stored[spec.error_column].abs().max()) if spec.error_column else None,
            thresholds=thresholds,
            outdated=outdated,
            halved=not compared.is_coarse,
            better_dt=min(stored["dt"].min() / 2, compared.again["dt"].min()),
        )

    def findings(self, result: CheckFindings) -> CheckFindings:
        return result


def _marks(measures: Measures, compared: Comparison) -> pd.DataFrame:
    """For each run, what became of its outcome and its times, and the first column that is off."""
    changed, off = compared.changed, compared.off.drop(columns="outcome")
    return pd.DataFrame(
        {
            "changed": changed["outcome"],
            "unexpected": compared.off["outcome"],
            "fragile": (changed & ~compared.off)[measures.times].any(axis=1),
            "drifted": [next(iter(off.columns[row]), None) for row in off.to_numpy(bool)],
        }
    )


def _chaotic_columns(measures: Measures, compared: Comparison) -> list[str]:
    """Those that the control changes. If a category is among them, so is any that changed."""
    chaotic = compared.chaotic.mean() >= MIN_CHAOTIC
    if chaotic[measures.categories].any():
        chaotic |= compared.changed.any()
    return [name for name in measures.names if chaotic[name]]


def _judge(
    name: str,
    asked: bool,
    measures: Measures,
    settings: ConvergenceSettings,
    compared: Comparison,
    shares: Shares | None,
    stored: int,
) -> Judgement:
    changed, off = compared.changed[name], compared.off[name]
    chaotic = MISSED[settings.rounds] * (compared.chaotic & ~compared.off).sum()
    # Where outcomes are chaotic, a few runs may also be off in a column that seldom is.
    allowed = max(chaotic[name], min(chaotic[measures.categories].max(), MAX_STRAYS * len(off)))
    if stored < MIN_GROUP and compared.is_coarse:  # no shares could show what the step does
        allowed = 0
    changing = compared.again["run_id"][changed | compared.chaotic[name]]
    return Judgement(
        asked=asked,
        same=int((~changed).sum()),
        sensitive=int((changed & ~off).sum()),
        off=int(off.sum()),
        too_many_off=bool(off.sum() > (np.ceil(allowed) if shares else allowed)),
        shift=compared.shifts.get(name),
        shares=shares,
        has_shares=stored >= MIN_GROUP,
        changing=changing.tolist() if len(changed) == stored else None,
    )
