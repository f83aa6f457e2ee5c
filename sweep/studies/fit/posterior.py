"""Samples of the posterior, at steps that are halved until they no longer move it."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from sweep.models.backend import Floats
from sweep.studies.fit.archive import Archive, clipped, propose, resampled
from sweep.studies.fit.mixture import effective_size
from sweep.studies.fit.problem import Problem
from sweep.studies.fit.search import Effort, Found

SAMPLES = 2000
MAX_ROUNDS = 24
LEAST_EFFECTIVE = 100  # with fewer, the intervals are rough
TEMPERATURES = 1.5 ** np.arange(6)
MAX_HALVINGS = 3
UNMOVED = 0.5  # standard deviations
NEGLIGIBLE = 1e-3  # of a value
CHECKED = 16  # samples whose curves are compared at the two steps


@dataclass(frozen=True)
class Posterior:
    problem: Problem  # with the step that gave it
    points: Floats  # equally weighted
    delays: Floats
    best: tuple[Floats, float]  # a point and its delay
    residuals: list[Floats]  # of the best
    correlation_times: Floats
    effective_samples: float
    converged: bool = True

    @property
    def values(self) -> Floats:
        """By sample and unknown, with the delay last unless it is fixed."""
        return self._with_delays(self.points, self.delays)

    @property
    def best_values(self) -> Floats:
        return self._with_delays(self.best[0][None], np.array([self.best[1]]))[0]

    def _with_delays(self, points: Floats, delays: Floats) -> Floats:
        unknowns = self.problem.unknowns
        values = unknowns.rows(points)[unknowns.names].to_numpy(float)
        return np.column_stack([values, delays])[:, : self.problem.freedom]


def sample_posterior(
    problem: Problem, found: Found, effort: Effort, rng: np.random.Generator
) -> Posterior:
    problem = replace(
        problem, misfit=problem.misfit.in_the_light_of(problem.residuals(*found.best))
    )
    times = problem.misfit.correlation_times(problem.residuals(*found.best), problem.freedom)
    points = np.vstack([each.points for each in found.archives])
    log_weights = np.concatenate([_log_weights(problem, each, times) for each in found.archives])
    seeds = points, clipped(log_weights, effort.elite)
    posterior = _sample(problem, seeds, times, effort, rng, "Sampling")
    for _ in range(MAX_HALVINGS):
        finer, coarse = posterior.problem.refined(), posterior
        if _curves_agree(coarse, finer):
            return coarse
        seeds = coarse.points, np.ones(SAMPLES)
        times = coarse.correlation_times
        posterior = _sample(finer, seeds, times, effort, rng, "Sampling at half the step")
        if _medians_agree(coarse, posterior):
            return posterior
    # The intervals are to cover what the step leaves open.
    points, delays = (
        np.concatenate(each)[::2]
        for each in ((posterior.points, coarse.points), (posterior.delays, coarse.delays))
    )
    order = rng.permutation(SAMPLES)
    return replace(posterior, points=points[order], delays=delays[order], converged=False)


def _sample(
    problem: Problem,
    seeds: tuple[Floats, Floats],
    times: Floats,
    effort: Effort,
    rng: np.random.Generator,
    activity: str,
) -> Posterior:
    archive, (points, weights) = Archive(problem.size, problem.possible, rng), seeds
    peak = -1
    for index in range(min(MAX_ROUNDS, effort.rounds)):
        label = f"{activity}, round {index + 1}"
        score = partial(problem.posterior_scores, label, rng.random(effort.batch), times.max())
        archive.extend(propose(points, weights, rng), effort.batch, score)
        if peak != (peak := int(archive.scores["by_column"].sum(axis=1).argmax())):
            residuals = problem.residuals(archive.points[peak], archive.scores["delay"][peak])
            times = problem.misfit.correlation_times(residuals, problem.freedom)
        log_weights = _log_weights(problem, archive, times)
        effective = effective_size(np.exp(log_weights - log_weights.max()))
        if effective >= effort.effective_samples:
            break
        points, weights = archive.points, clipped(log_weights, effort.elite)
    weights = _tempered(problem, archive, times, min(2 * LEAST_EFFECTIVE, len(log_weights) // 8))
    chosen, delays = resampled(weights, SAMPLES, rng), archive.scores["delay"]
    best = archive.points[peak], float(delays[peak])
    # The mean hardly depends on the draws, as the peak does, but may lie off a curved ridge.
    mean = np.average(archive.points, 0, weights)
    if problem.possible(mean[None])[0]:
        curves = problem.curves(mean[None])
        delay = problem.misfit.best_delays(curves)[0]
        own = problem.misfit.residuals(curves, delay)
        typical = np.median(archive.scores["by_column"][chosen] @ (1 / times))
        if problem.misfit.log_likelihoods(own)[0] @ (1 / times) >= typical:
            best, residuals = (mean, float(delay[0])), [each[0] for each in own]
    points = archive.points[chosen]
    return Posterior(problem, points, delays[chosen], best, residuals, times, effective)


def _tempered(problem: Problem, archive: Archive, times: Floats, least: int) -> Floats:
    """The weights, with the likelihood flattened as far as it takes for so many to count.

    Chaos makes it a thicket of spikes, and those that were hit by chance aren't all there are.
    """
    for temperature in TEMPERATURES:
        log_weights = _log_weights(problem, archive, temperature * times)
        if effective_size(weights := clipped(log_weights, 1)) >= least:
            return weights
    return clipped(log_weights, least)


def _log_weights(problem: Problem, archive: Archive, times: Floats) -> Floats:
    log_posterior = archive.scores["by_column"] @ (1 / times) + problem.unknowns.log_prior(
        archive.points
    )
    return log_posterior - archive.log_density - archive.scores.get("log_chance", 0)


def _curves_agree(posterior: Posterior, finer: Problem) -> bool:
    """Whether the change in the curves is too small to move any unknown, were it all to."""
    problem, points, delays = (
        posterior.problem,
        posterior.points[:CHECKED],
        posterior.delays[:CHECKED],
    )
    old, new = (it.misfit.residuals(it.curves(points), delays) for it in (problem, finer))
    squares = sum(
        (((after - before) / scale) ** 2).sum(axis=1) / time
        for before, after, scale, time in zip(
            old, new, problem.misfit.scales(old), posterior.correlation_times, strict=True
        )
    )
    return bool(np.median(squares) < UNMOVED**2)


def _medians_agree(coarse: Posterior, fine: Posterior) -> bool:
    before, after = (np.quantile(it.values, [0.16, 0.5, 0.84], axis=0) for it in (coarse, fine))
    allowed = np.maximum(UNMOVED * (after[2] - after[0]) / 2, NEGLIGIBLE * abs(after[1]))
    return bool((abs(after[1] - before[1]) <= allowed).all())
