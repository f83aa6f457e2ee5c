"""A fit from start to end: search, sample, judge and store."""

import shutil
from dataclasses import replace

import numpy as np
import pandas as pd

from sweep.engine import Hardware, open_engine
from sweep.errors import require_seed
from sweep.models.backend import Floats
from sweep.store import Writer
from sweep.store.destination import Destination
from sweep.studies.evaluate import Evaluator
from sweep.studies.fit import intervals, noise, verdict
from sweep.studies.fit.archive import NothingPossibleError
from sweep.studies.fit.headers import TIME
from sweep.studies.fit.misfit import Misfit
from sweep.studies.fit.posterior import Posterior, sample_posterior
from sweep.studies.fit.problem import BLOCKS, Problem
from sweep.studies.fit.question import Question, held_step, nothing_possible
from sweep.studies.fit.search import Effort, search
from sweep.studies.fit.stored import COLUMNS, DATA, FIGURE, FITTED, Notes, StoredFit
from sweep.studies.fit.unknowns import DELAY
from sweep.view.observer import Observer

CURVE_TIMES = 1200


def run_fit(
    question: Question, destination: Destination, hardware: Hardware, observer: Observer, seed: int
) -> None:
    require_seed(seed)
    sweep, measurement, rng = question.sweep, question.measurement, np.random.default_rng(seed)
    instruments, dt = noise.instruments(measurement.names), held_step(question)
    misfit = Misfit(measurement.elapsed, measurement.values, instruments, question.delay, dt)
    if (earlier := destination.stored_table(DATA)) and not measurement.is_in(earlier[0]):
        destination = replace(destination, clash="the data changed")
    with (
        destination.open(sweep, observer) as writer,
        open_engine(hardware, observer.warn) as engine,
    ):
        evaluator, memory = Evaluator(sweep, engine, observer), writer.checkpoints / "fit"
        problem = Problem(evaluator, question.unknowns, measurement.names, misfit, memory)
        effort = Effort.of(problem)
        try:
            posterior = sample_posterior(problem, search(problem, effort, rng), effort, rng)
        except NothingPossibleError as error:
            raise nothing_possible(question, error.example) from None
        (destination.path / FIGURE).unlink(missing_ok=True)  # of an earlier fit
        _tables(question, posterior, min(effort.batch, BLOCKS), writer, seed).write(writer)
        shutil.rmtree(memory, ignore_errors=True)


def _tables(
    question: Question, posterior: Posterior, band_runs: int, writer: Writer, seed: int
) -> StoredFit:
    sweep, unknowns, measurement = question.sweep, question.unknowns, question.measurement
    problem = posterior.problem
    names = [*unknowns.names, DELAY.name][: problem.freedom]
    samples = pd.DataFrame(posterior.values, columns=names)
    bounds = np.column_stack([[unknowns.low, unknowns.high], question.delay])[:, : len(names)]
    table = intervals.intervals(samples, posterior.best_values, bounds, [DELAY.name])
    (point, delay), data = (
        posterior.best,
        measurement.table.assign(**{FITTED.name: measurement.kept}),
    )
    at_rows = problem.curves(point[None], delay + measurement.elapsed)[:, 0]
    for name, values in zip(problem.names, at_rows, strict=True):
        data.loc[measurement.kept, f"best.{name}"] = values.astype(float)
    rows = np.sum(~np.isnan(measurement.values), axis=1).tolist()
    every = zip(posterior.residuals, problem.misfit.measured, rows, strict=True)
    residuals = [verdict.summarized(*each) for each in every]
    judged = verdict.judge(measurement.columns, residuals)
    notes = Notes(
        source=measurement.name,
        headers={name: measurement.sources[name].header for name in (TIME.name, *problem.names)},
        verdict=judged,
        residuals=dict(zip(problem.names, residuals, strict=True)),
        entangled=intervals.entangled(samples, table),
        modes=intervals.modes(samples),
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
    return StoredFit(sweep, table, samples, data, _curves(question, posterior, band_runs), notes)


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
        lower, upper = pd.DataFrame(shifted).quantile(list(intervals.TAILS)).to_numpy()
        curves |= {
            f"best.{name}": own.astype(float),
            f"lower.{name}": lower,
            f"upper.{name}": upper,
        }
    return pd.DataFrame(curves)
