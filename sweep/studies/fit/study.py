"""A fit from start to end: search, sample, judge and store."""

import shutil
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from sweep.config import load_sweep
from sweep.config.arguments import Arguments
from sweep.errors import InputError, require_seed
from sweep.models.backend import Floats
from sweep.store import Results, Writer
from sweep.store.destination import Destination
from sweep.studies.fit.findings import FitFindings
from sweep.studies.fit.headers import TIME
from sweep.studies.fit.likelihood import Misfit, instruments, judge, summarized
from sweep.studies.fit.measurement import Data
from sweep.studies.fit.problem import BLOCKS, Problem
from sweep.studies.fit.question import DELAY, Question, held_step, nothing_possible, pose_question
from sweep.studies.fit.sampler import (
    Effort,
    NothingPossibleError,
    Posterior,
    sample_posterior,
    search,
)
from sweep.studies.fit.stored import (
    COLUMNS,
    DATA,
    FIGURE,
    FITTED,
    Notes,
    StoredFit,
    require_fit,
    stored_fit,
)
from sweep.studies.study import Config, Context, Search

if TYPE_CHECKING:
    from sweep.report.plots.style import Plot

# What the samples say of each unknown, and of those that the data can't tell apart.

TAILS = (0.025, 0.975)
NARROW = 0.2  # the width of an interval, over its value
NARROW_AT_ZERO = 0.1  # or over the bounds' range, if its value says nothing of its size
INFORMED = 0.5  # of the bounds' range: a wider interval may owe its width to them
TOUCHING = 0.04  # of its width, from a bound. A normal peak this near is one deviation away
ENTANGLED = 0.8  # a correlation of ranks
GAP = 0.4  # of an interval, with no sample in it
LEAST_MODE = 0.05  # of the samples


def intervals(
    samples: pd.DataFrame, best: Floats, bounds: Floats, origins: list[str]
) -> pd.DataFrame:
    """A row for each unknown. `origins` names those whose zero is arbitrary."""
    low, high = bounds
    lower, upper = samples.quantile(list(TAILS)).to_numpy()
    width = upper - lower
    at_low, at_high = lower - low <= TOUCHING * width, high - upper <= TOUCHING * width
    informed = width < INFORMED * (high - low)
    no_size = samples.columns.isin(origins) | (lower * upper < 0)
    narrow = (width <= NARROW * abs(best)) | (no_size & (width <= NARROW_AT_ZERO * (high - low)))
    status = np.select(
        [~informed, at_low | at_high, narrow], ["loose", "at_bound", "determined"], "loose"
    )
    return pd.DataFrame(
        {
            "name": samples.columns,
            "best": best,
            "lower": np.where(at_low, low, np.minimum(lower, best)),
            "upper": np.where(at_high, high, np.maximum(upper, best)),
            "status": status,
            "low_bound": low,
            "high_bound": high,
        }
    )


def entangled(samples: pd.DataFrame, table: pd.DataFrame) -> list[list[str]]:
    """Groups of unknowns that aren't determined, of which one can make up for another."""
    names = list(table["name"][table["status"] != "determined"])
    linked = samples[names].rank().corr().abs() >= ENTANGLED
    groups: list[set[str]] = []
    for name in names:
        own = {name, *linked.index[linked[name]]}
        groups = [it for it in groups if not it & own] + [
            own.union(*(it for it in groups if it & own))
        ]
    return [[name for name in names if name in group] for group in groups if len(group) > 1]


def modes(samples: pd.DataFrame) -> dict[str, list[float]]:
    """For each unknown whose samples fall into two heaps, the median of each."""
    found = {}
    for name, column in samples.items():
        levels = np.linspace(LEAST_MODE, 1 - LEAST_MODE, 46)
        values = column.quantile(levels).to_numpy()
        gap = int(np.diff(values).argmax())
        if values[gap + 1] - values[gap] > GAP * np.ptp(values):
            below = column < values[gap : gap + 2].mean()
            found[str(name)] = [float(column[below].median()), float(column[~below].median())]
    return found


CURVE_TIMES = 1200


@dataclass(frozen=True)
class FitStudy(Search[StoredFit]):
    config: Config
    data: Data
    overrides: Arguments = ()
    columns: Mapping[str, object] = field(default_factory=dict)  # each quantity's header
    delay: object = None
    window: tuple[float | None, float | None] = (None, None)
    seed: int = 0

    best_run = "the best run of the fit"
    load = staticmethod(stored_fit)
    findings = staticmethod(FitFindings)

    def run(self, context: Context) -> StoredFit:
        require_seed(self.seed)
        sweep, observer = load_sweep(self.config, self.overrides, as_bounds=True), context.observer
        question = pose_question(sweep, self.data, self.columns, self.delay, self.window, observer)
        destination = context.start(question.sweep)
        run_fit(question, destination, context, self.seed)
        fit = require_fit(Results(destination.path))
        from sweep.report.plots.style import save_figure
        from sweep.studies.fit.plot import plot_fit

        save_figure(plot_fit(fit).figure, fit.folder / FIGURE, observer.warn)
        return fit

    @staticmethod
    def plot(result: StoredFit, x: str | None, y: str | None, color: str | None) -> "Plot | None":
        from sweep.studies.fit.plot import plot_fit

        if x or color is not None:
            raise InputError("--x and --color are for a diagram, and a fit has none.")
        return None if y else plot_fit(result)


def run_fit(question: Question, destination: Destination, context: Context, seed: int) -> None:
    sweep, measurement, rng = question.sweep, question.measurement, np.random.default_rng(seed)
    measured, dt = instruments(measurement.names), held_step(question)
    misfit = Misfit(measurement.elapsed, measurement.values, measured, question.delay, dt)
    if (earlier := destination.stored_table(DATA)) and not measurement.is_in(earlier[0]):
        destination = replace(destination, clash="the data changed")
    with context.open(sweep, destination) as (evaluator, writer):
        memory = writer.checkpoints / "fit"
        problem = Problem(evaluator, question.unknowns, measurement.names, misfit, memory)
        effort = Effort.of(problem)
        try:
            posterior = sample_posterior(problem, search(problem, effort, rng), effort, rng)
        except NothingPossibleError as error:
            raise nothing_possible(question, error.example) from None
        (destination.path / FIGURE).unlink(missing_ok=True)  # of an earlier fit
        band_runs = min(effort.batch, BLOCKS)
        _tables(question, posterior, band_runs, destination.path, writer, seed).write(writer)
        shutil.rmtree(memory, ignore_errors=True)


def _tables(
    question: Question,
    posterior: Posterior,
    band_runs: int,
    folder: Path,
    writer: Writer,
    seed: int,
) -> StoredFit:
    sweep, unknowns, measurement = question.sweep, question.unknowns, question.measurement
    problem = posterior.problem
    names = [*unknowns.names, DELAY.name][: problem.freedom]
    samples = pd.DataFrame(posterior.values, columns=names)
    bounds = np.column_stack([[unknowns.low, unknowns.high], question.delay])[:, : len(names)]
    table = intervals(samples, posterior.best_values, bounds, [DELAY.name])
    (point, delay), data = (
        posterior.best,
        measurement.table.assign(**{FITTED.name: measurement.kept}),
    )
    at_rows = problem.curves(point[None], delay + measurement.elapsed)[:, 0]
    for name, values in zip(problem.names, at_rows, strict=True):
        data.loc[measurement.kept, f"best.{name}"] = values.astype(float)
    rows = np.sum(~np.isnan(measurement.values), axis=1).tolist()
    every = zip(posterior.residuals, problem.misfit.measured, rows, strict=True)
    residuals = [summarized(*each) for each in every]
    judged = judge(measurement.columns, residuals)
    notes = Notes(
        source=measurement.name,
        headers={name: measurement.sources[name].header for name in (TIME.name, *problem.names)},
        verdict=judged,
        residuals=dict(zip(problem.names, residuals, strict=True)),
        entangled=entangled(samples, table),
        modes=modes(samples),
        fixed=unknowns.fixed,
        delay=delay,
        dt=problem.misfit.dt,
        converged=posterior.converged,
        effective_samples=posterior.effective_samples,
        runs=problem.tally.runs,
        seed=seed,
    )
    if judged == "mismatch":
        table["status"] = table["status"].replace("determined", "loose")
        notes = replace(notes, entangled=[], modes={})
    [run_id] = problem.evaluator.store_probes(
        problem.rows(point[None]), writer, "Storing the best run"
    )
    units = [DELAY.unit if it == DELAY.name else sweep.model.spec.unit(it) for it in names]
    table = table.assign(unit=units, run_id=run_id)[[each.name for each in COLUMNS]]
    return StoredFit(
        folder, sweep, table, samples, data, _curves(question, posterior, band_runs), notes
    )


def _curves(question: Question, posterior: Posterior, count: int) -> pd.DataFrame:
    """The best run and the band of the samples, by the measurement's clock."""
    problem, (point, delay) = posterior.problem, posterior.best
    elapsed = np.linspace(0, question.measurement.elapsed[-1], CURVE_TIMES)
    delays = posterior.delays[:count]
    times = np.linspace(delays.min(), delays.max() + elapsed[-1], 2 * CURVE_TIMES)
    problem.evaluator.observer.begin("Drawing the band", count)
    sampled = problem.curves(posterior.points[:count], times)
    best = problem.curves(point[None], delay + elapsed)[:, 0]
    curves: dict[str, Floats] = {TIME.name: question.measurement.times[0] + elapsed}
    for name, own, runs in zip(problem.names, best, sampled, strict=True):
        shifted = [
            np.interp(it + elapsed, times, run) for it, run in zip(delays, runs, strict=True)
        ]
        lower, upper = pd.DataFrame(shifted).quantile(list(TAILS)).to_numpy()
        curves |= {
            f"best.{name}": own.astype(float),
            f"lower.{name}": lower,
            f"upper.{name}": upper,
        }
    return pd.DataFrame(curves)
