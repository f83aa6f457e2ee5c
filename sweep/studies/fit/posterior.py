"""The two stages of a fit: a global search for the best point, then sampling of the posterior.

The search is a cross-entropy method: each round draws from a mixture that is fitted to the elite,
the best points so far. Its points start the importance sampling, which is repeated at half the time
step until that no longer moves the answer.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import count
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from sweep.errors import InputError
from sweep.models.backend import Columns, Floats
from sweep.studies.evaluate import Evaluator, memoized
from sweep.studies.fit.likelihood import Misfit, is_white
from sweep.studies.fit.question import Unknowns
from sweep.studies.fit.sampler import Archive, Mixture, clipped_weights, effective_size, resample

BATCH = 288  # runs. They fill two of the engine's blocks exactly, so only one size is compiled
MAX_CURVE_VALUES = 2**22  # of one column, in memory at once

# The search's tolerances are in log-likelihood per row, so they are relative changes of the rms.
NESTED_TOLERANCE = 0.15  # between the best and the worst of the elite, on nested windows
FINAL_TOLERANCE = 0.02  # the same on the whole measurement
SAME_OPTIMUM = 0.03  # between the best points of two attempts
STALLED_ROUNDS = 5  # a stage of the search ends after this many rounds with no progress

SAMPLES = 2000  # from the posterior, which are stored
MIN_EFFECTIVE = 100  # with fewer effective samples, the intervals are rough
TEMPERATURES = 1.5 ** np.arange(6)  # that the log-likelihood may be divided by
MAX_HALVINGS = 3  # of the time step
MAX_SHIFT = 0.5  # standard deviations by which halving the step may move an unknown
NEGLIGIBLE_SHIFT = 1e-3  # or this share of its value
COMPARED_CURVES = 16  # samples that are run at both steps


class SamplerSettings(NamedTuple):
    batch: int  # runs in a round
    first_batch: int
    attempts: int  # of the search, at most
    search_rounds: int  # in each of its stages, at most
    sampling_rounds: int  # at most
    effective_samples: int  # at which sampling stops

    @property
    def elite(self) -> int:
        return max(self.batch // 5, 12)


class Candidate(NamedTuple):
    point: Floats  # in the unit cube
    delay: float


@dataclass(frozen=True)
class Problem:
    """Simulates points of the unit cube, and scores them against the measurement."""

    evaluator: Evaluator
    unknowns: Unknowns
    misfit: Misfit
    checkpoints: Path  # holds each round's scores, from which a stopped fit resumes
    rng: np.random.Generator
    round_sizes: list[int] = field(default_factory=list)  # counts the runs; copies share the list

    @property
    def dimension(self) -> int:
        """The number of unknowns, with the delay unless that is fixed."""
        return len(self.unknowns.names) + (not self.misfit.is_delay_fixed)

    @property
    def settings(self) -> SamplerSettings:
        size = len(self.unknowns.names)
        if self.evaluator.sweep.model.spec.chaotic:  # such a model's runs are costly
            batch = 16 * (size + 1)
            return SamplerSettings(batch, 2 * batch, 1, 15, 15, effective_samples=100)
        batch = BATCH * min(math.ceil(size / 2), 4)
        return SamplerSettings(batch, 4 * BATCH, 3, 60, 24, effective_samples=800)

    def refined(self) -> "Problem":
        """A copy with twice as many sampled times and, if the model converges, half the step."""
        dt = self.misfit.dt / (2 if self.evaluator.sweep.model.spec.converges else 1)
        finer = replace(self.misfit, dt=dt, refinement=2 * self.misfit.refinement)
        return replace(self, misfit=finer)

    def rows(self, points: Floats) -> pd.DataFrame:
        return self.unknowns.rows(points).assign(dt=self.misfit.dt)

    def curves(self, points: Floats, times: Floats | None = None) -> Floats:
        """The simulated values of the measured columns, as (column, run, time)."""
        times = self.misfit.times if times is None else times
        found = self.evaluator.samples(self.rows(points), times, self.misfit.names)
        return np.stack([found[name] for name in self.misfit.names])

    def residuals(self, candidate: Candidate) -> list[Floats]:
        curves = self.curves(candidate.point[None])
        return [each[0] for each in self.misfit.residuals(curves, np.array([candidate.delay]))]

    def search_scores(self, label: str, min_window: int | None, points: Floats) -> Columns:
        return self._round(label, points, lambda it, _: self.misfit.search_scores(it, min_window))

    def posterior_scores(
        self, label: str, uniforms: Floats, correlation: float, points: Floats
    ) -> Columns:
        def score(curves: Floats, part: slice) -> Columns:
            return self.misfit.posterior_scores(curves, uniforms[part], correlation)

        return self._round(label, points, score)

    def _round(
        self, label: str, points: Floats, score: Callable[[Floats, slice], Columns]
    ) -> Columns:
        """Simulate and score the points a slice at a time, unless a checkpoint has the round."""

        def compute() -> pd.DataFrame:
            self.evaluator.observer.begin(label, len(points))
            step = BATCH * max(1, MAX_CURVE_VALUES // (BATCH * len(self.misfit.times)))
            parts = [slice(first, first + step) for first in range(0, len(points), step)]
            found = [score(self.curves(points[part]), part) for part in parts]
            whole = {name: np.concatenate([each[name] for each in found]) for name in found[0]}
            return pd.DataFrame({name: list(each) for name, each in whole.items()})

        self.round_sizes.append(len(points))
        # The key needs no model, designs or precision, since a folder has only one of each.
        misfit, revision = self.misfit, self.evaluator.sweep.model.spec.revision
        key = label, revision, self.unknowns, misfit.names, misfit.delay, misfit.dt, misfit.noise
        arrays = self.unknowns.values(points), misfit.elapsed, misfit.values, misfit.times
        stored = memoized(self.checkpoints, (*key, *arrays), compute)
        return {str(name): np.stack(list(each)) for name, each in stored.items()}


@dataclass(frozen=True)
class Posterior:
    problem: Problem  # with the time step at which it was sampled
    points: Floats  # equally weighted samples
    delays: Floats
    best: Candidate
    residuals: list[Floats]  # of the best candidate
    correlation_times: Floats  # of those residuals, by column
    effective_samples: float
    converged: bool = True  # halving the time step no longer moves the samples

    @property
    def values(self) -> Floats:
        """The samples as (sample, unknown), with the delay last unless it is fixed."""
        return self._values(self.points, self.delays)

    @property
    def best_values(self) -> Floats:
        return self._values(self.best.point[None], np.array([self.best.delay]))[0]

    def _values(self, points: Floats, delays: Floats) -> Floats:
        unknowns = self.problem.unknowns
        values = unknowns.rows(points)[unknowns.names].to_numpy(float)
        return np.column_stack([values, delays])[:, : self.problem.dimension]


def global_search(problem: Problem) -> tuple[list[Archive], Candidate]:
    """Search, and restart until the residuals are noise or the best point was found twice."""
    archives, record = [], -math.inf
    for attempt in range(problem.settings.attempts):
        archive = _search_once(problem, "Searching again" if attempt else "Searching")
        archives.append(archive)
        scores = _per_row(problem, archive)
        if (gain := scores.max() - record) > 0:
            best, record = _candidate(archive, int(scores.argmax())), scores.max()
        if all(map(is_white, problem.residuals(best))) or abs(gain) < SAME_OPTIMUM:
            break
    return archives, best


def sample_posterior(problem: Problem, archives: list[Archive], best: Candidate) -> Posterior:
    """Sample, starting from the search's points, and halve the time step until it converges."""
    problem = replace(problem, misfit=problem.misfit.adapted_to(problem.residuals(best)))
    times = problem.misfit.correlation_times(problem.residuals(best), problem.dimension)
    points = np.vstack([each.points for each in archives])
    log_weights = np.concatenate([_log_weights(problem, each, times) for each in archives])
    weights = clipped_weights(log_weights, problem.settings.elite)
    fine = _sample(problem, points, weights, times, "Sampling")
    for _ in range(MAX_HALVINGS):
        coarse, refined = fine, fine.problem.refined()
        if _curves_agree(coarse, refined):
            return coarse
        label, times = "Sampling at half the step", coarse.correlation_times
        fine = _sample(refined, coarse.points, np.ones(SAMPLES), times, label)
        if _medians_agree(coarse, fine):
            return fine
    # Pool the samples of the last two steps, so that the intervals cover both.
    order = problem.rng.permutation(SAMPLES)
    points = np.concatenate([fine.points, coarse.points])[::2][order]
    delays = np.concatenate([fine.delays, coarse.delays])[::2][order]
    return replace(fine, points=points, delays=delays, converged=False)


def _search_once(problem: Problem, activity: str) -> Archive:
    """One attempt, which scores first on nested windows and then on the whole measurement."""
    archive, settings = Archive(problem.unknowns, problem.rng), problem.settings
    labels = (f"{activity}, round {number}" for number in count(1))
    min_window = max(12, 3 * problem.dimension)
    score = partial(problem.search_scores, next(labels), min_window)
    archive.extend(None, settings.first_batch, score)
    if not np.ptp(archive.scores["nested"]) > 0:
        raise InputError(
            f"No unknown makes any difference to {', '.join(problem.misfit.names)}, or every run "
            "diverges. Look at one of them with `sweep plot`."
        )
    final_tolerance = max(FINAL_TOLERANCE, (problem.dimension + 3) / problem.misfit.counts.sum())
    for window, tolerance in ((min_window, NESTED_TOLERANCE), (None, final_tolerance)):
        levels: list[float] = []  # the worst score of the elite, in each round
        for _ in range(settings.search_rounds):
            scores = archive.scores["nested"] if window else _per_row(problem, archive)
            levels.append(level := np.sort(scores)[-settings.elite])
            gain = level - levels[-1 - STALLED_ROUNDS] if len(levels) > STALLED_ROUNDS else np.inf
            if gain < tolerance / 2 or (scores.max() - level < tolerance and len(levels) > 2):
                break
            # Where the draws were sparse, a point stands for more of the level set.
            log_weights = np.where(scores >= level, -archive.log_density, -np.inf)
            weights = clipped_weights(log_weights, settings.elite // 2)
            score = partial(problem.search_scores, next(labels), window)
            archive.extend(Mixture.fit(archive.points, weights, problem.rng), settings.batch, score)
    return archive


def _sample(
    problem: Problem, points: Floats, weights: Floats, times: Floats, activity: str
) -> Posterior:
    """Sample by AMIS at one time step, from these weighted points and autocorrelation times."""
    settings, rng, misfit = problem.settings, problem.rng, problem.misfit
    archive, peak = Archive(problem.unknowns, rng), -1
    for index in range(settings.sampling_rounds):
        label = f"{activity}, round {index + 1}"
        score = partial(problem.posterior_scores, label, rng.random(settings.batch), times.max())
        archive.extend(Mixture.fit(points, weights, rng), settings.batch, score)
        earlier, peak = peak, int(archive.scores["log_likelihoods"].sum(axis=1).argmax())
        if peak != earlier:
            residuals = problem.residuals(best := _candidate(archive, peak))
            times = misfit.correlation_times(residuals, problem.dimension)
        log_weights = _log_weights(problem, archive, times)
        effective = effective_size(clipped_weights(log_weights, 1))
        if effective >= settings.effective_samples:
            break
        points, weights = archive.points, clipped_weights(log_weights, settings.elite)
    weights = _tempered_weights(problem, archive, times)
    chosen = resample(weights, SAMPLES, rng)
    # The mean depends less on the draws than the peak does, but it may lie off a curved ridge.
    mean = np.average(archive.points, 0, weights)
    if problem.unknowns.feasible(mean[None])[0]:
        curves = problem.curves(mean[None])
        delay = misfit.best_delays(curves)[0]
        at_mean = misfit.residuals(curves, delay)
        typical = np.median(archive.scores["log_likelihoods"][chosen] @ (1 / times))
        if misfit.log_likelihoods(at_mean)[0] @ (1 / times) >= typical:
            best, residuals = Candidate(mean, float(delay[0])), [each[0] for each in at_mean]
    points, delays = archive.points[chosen], archive.scores["delay"][chosen]
    return Posterior(problem, points, delays, best, residuals, times, effective)


def _candidate(archive: Archive, index: int) -> Candidate:
    return Candidate(archive.points[index], float(archive.scores["delay"][index]))


def _per_row(problem: Problem, archive: Archive) -> Floats:
    return archive.scores["log_likelihoods"].sum(axis=1) / problem.misfit.counts.sum()


def _log_weights(problem: Problem, archive: Archive, times: Floats) -> Floats:
    """The log importance weights, with each column discounted by its autocorrelation time."""
    log_likelihood = archive.scores["log_likelihoods"] @ (1 / times)
    log_posterior = log_likelihood + problem.unknowns.log_prior(archive.points)
    return log_posterior - archive.log_density - archive.scores.get("log_proposal", 0)


def _tempered_weights(problem: Problem, archive: Archive, times: Floats) -> Floats:
    """The importance weights, with the likelihood tempered until enough samples are effective.

    Under chaos the likelihood has many narrow peaks, and the draws have hit only some of them.
    """
    enough = min(2 * MIN_EFFECTIVE, len(archive.points) // 8)
    for temperature in TEMPERATURES:
        log_weights = _log_weights(problem, archive, temperature * times)
        if effective_size(weights := clipped_weights(log_weights, 1)) >= enough:
            return weights
    return clipped_weights(log_weights, enough)


def _curves_agree(coarse: Posterior, refined: Problem) -> bool:
    """A cheap test of the step: whether the curves change too little to move any unknown."""
    points, delays = coarse.points[:COMPARED_CURVES], coarse.delays[:COMPARED_CURVES]
    old, new = (it.misfit.residuals(it.curves(points), delays) for it in (coarse.problem, refined))
    scales, times = coarse.problem.misfit.scales(old), coarse.correlation_times
    chi_squared = sum(
        (((after - before) / scale) ** 2).sum(axis=1) / time
        for before, after, scale, time in zip(old, new, scales, times, strict=True)
    )
    return bool(np.median(chi_squared) < MAX_SHIFT**2)


def _medians_agree(coarse: Posterior, fine: Posterior) -> bool:
    low, median, high = np.quantile(fine.values, [0.16, 0.5, 0.84], axis=0)
    allowed = np.maximum(MAX_SHIFT * (high - low) / 2, NEGLIGIBLE_SHIFT * abs(median))
    return bool((abs(median - np.quantile(coarse.values, 0.5, axis=0)) <= allowed).all())
