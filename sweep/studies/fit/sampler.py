"""Samples of the posterior, at steps that are halved until they no longer move it."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from itertools import count
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sweep.errors import InputError
from sweep.models.backend import Columns, Floats
from sweep.studies.fit.likelihood import is_white
from sweep.studies.fit.problem import BLOCKS, Problem

# The sampler's proposal: a mixture of Student-t distributions, fitted to weighted points by EM.

FREEDOM = 5  # tails heavier than the posterior's keep the importance weights bounded
MAX_COMPONENTS = 8
EM_STEPS = 8
WHOLE_SHARE = 0.1  # of the draws come from one component that covers all the points
NARROWEST = 1e-7  # of the cube


@dataclass(frozen=True)
class Mixture:
    shares: Floats
    means: Floats
    roots: Floats  # Cholesky factors of the scale matrices

    def draw(self, count: int, rng: np.random.Generator) -> Floats:
        which = rng.choice(len(self.shares), count, p=self.shares)
        steps = rng.standard_normal((count, self.means.shape[1]))
        steps /= np.sqrt(rng.chisquare(FREEDOM, (count, 1)) / FREEDOM)
        return self.means[which] + np.einsum("nij,nj->ni", self.roots[which], steps)

    def log_density(self, points: Floats) -> Floats:
        size = points.shape[1]
        squares, log_volumes = _mahalanobis(points, self.means, self.roots)
        constant = math.lgamma((FREEDOM + size) / 2) - math.lgamma(FREEDOM / 2)
        constant -= size / 2 * math.log(FREEDOM * math.pi)
        each = np.log(self.shares)[:, None] - log_volumes
        each = each - (FREEDOM + size) / 2 * np.log1p(squares / FREEDOM)
        peak = each.max(axis=0)
        return constant + peak + np.log(np.exp(each - peak).sum(axis=0))


def fit_mixture(points: Floats, weights: Floats, rng: np.random.Generator) -> Mixture:
    size, effective = points.shape[1], effective_size(weights)
    weights = weights * effective / weights.sum()  # so that they count points
    _, mean, root = _components(points, weights[None])
    count = int(np.clip(effective // (4 * (size + 2)), 1, MAX_COMPONENTS))
    members = _seeded(np.linalg.solve(root[0], (points - mean).T).T, weights, count, rng)
    for _ in range(EM_STEPS):
        members = members[(members @ weights) > 1]
        shares, means, roots = _components(points, members * weights)
        squares, log_volumes = _mahalanobis(points, means, roots)
        fits = np.log(shares)[:, None] - log_volumes - squares / 2
        members = np.exp(fits - fits.max(axis=0))
        members /= members.sum(axis=0)
    # A small component gets more than its share of the draws, lest a second mode die out by chance.
    shares = np.sqrt(shares) / np.sqrt(shares).sum()
    return Mixture(
        np.append(shares * (1 - WHOLE_SHARE), WHOLE_SHARE),
        np.concatenate([means, mean]),
        np.concatenate([roots, root]),
    )


def effective_size(weights: Floats) -> float:
    """Kish's effective sample size."""
    return float(weights.sum() ** 2 / (weights**2).sum())


def _seeded(points: Floats, weights: Floats, count: int, rng: np.random.Generator) -> Floats:
    """By k-means++: for each cluster, which points are its own."""
    squares: list[Floats] = []
    for _ in range(count):
        odds = weights * (np.min(squares, axis=0) + 1e-12 if squares else 1)
        seed = points[rng.choice(len(points), p=odds / odds.sum())]
        squares.append(((points - seed) ** 2).sum(axis=1))
    return (np.argmin(squares, axis=0) == np.arange(count)[:, None]).astype(float)


def _components(points: Floats, weights: Floats) -> tuple[Floats, Floats, Floats]:
    """Each covariance is shrunk toward the pooled one, which matters to a component of few."""
    size, counts = points.shape[1], weights.sum(axis=1)
    means = weights @ points / counts[:, None]
    offsets = points - means[:, None]
    scatters = (offsets * weights[..., None]).transpose(0, 2, 1) @ offsets
    pooled = scatters.sum(axis=0) / counts.sum()
    covariances = (scatters + size * pooled) / (counts + size)[:, None, None]
    floor = np.diag(NARROWEST**2 + 1e-10 * np.diag(pooled))
    return counts / counts.sum(), means, np.linalg.cholesky(covariances + floor)


def _mahalanobis(points: Floats, means: Floats, roots: Floats) -> tuple[Floats, Floats]:
    """Squared distances by component and point, and each component's log volume."""
    whitened = (points - means[:, None]) @ np.linalg.inv(roots).transpose(0, 2, 1)
    log_volumes = np.log(np.diagonal(roots, axis1=1, axis2=2)).sum(axis=1)
    return np.einsum("kni,kni->kn", whitened, whitened), log_volumes[:, None]


# Adaptive multiple importance sampling (AMIS) in the unit cube.
#
# Each round is one wide batch of independent runs, which suits the engine as a Markov chain
# doesn't.
# Every point is weighted as if it had been drawn from all the proposals so far, so none is wasted.

MAX_FITTED = 2000  # points that a proposal is fitted to
MAX_REJECTED = 50  # impossible points for each that is wanted


class NothingPossibleError(InputError):
    def __init__(self, example: Floats) -> None:
        super().__init__("Next to nothing within these bounds can be built.")
        self.example = example


class Archive:
    def __init__(
        self, size: int, possible: Callable[[Floats], NDArray[np.bool_]], rng: np.random.Generator
    ) -> None:
        self.points = np.empty((0, size))
        self.log_density = np.empty(0)  # of the draws of all rounds together
        self.scores: Columns = {}
        self._possible, self._rng = possible, rng
        self._rounds: list[tuple[Mixture | None, int]] = []

    def extend(
        self, proposal: Mixture | None, count: int, score: Callable[[Floats], Columns]
    ) -> None:
        """Draw and score so many possible points. With no proposal, they are drawn evenly."""
        new, draws = self._draw(proposal, count)
        self._rounds.append((proposal, draws))
        old = np.logaddexp(self.log_density, _log_density(proposal, draws, self.points))
        own = np.logaddexp.reduce([_log_density(*each, new) for each in self._rounds])
        self.points, self.log_density = np.vstack([self.points, new]), np.append(old, own)
        for name, values in score(new).items():
            self.scores[name] = np.concatenate([self.scores.get(name, values[:0]), values])

    def _draw(self, proposal: Mixture | None, count: int) -> tuple[Floats, int]:
        """The points, and how many draws they took: a rejected one has a weight of 0."""
        size, rng = self.points.shape[1], self._rng
        found, draws, refused = np.empty((0, size)), 0, np.empty((0, size))
        while lacking := count - len(found):
            tried = proposal.draw(4 * count, rng) if proposal else rng.random((count, size))
            inside = np.flatnonzero(((tried > 0) & (tried < 1)).all(axis=1))[:lacking]
            draws += inside[-1] + 1 if len(inside) == lacking else len(tried)
            possible = self._possible(tried[inside]) if len(inside) else np.empty(0, bool)
            found = np.vstack([found, tried[inside][possible]])
            refused = np.vstack([refused, tried[inside][~possible]])
            if len(refused) > MAX_REJECTED * (len(found) + 20):
                raise NothingPossibleError(refused[0])
        return found, int(draws)


def _log_density(proposal: Mixture | None, draws: int, points: Floats) -> Floats:
    return math.log(draws) + (proposal.log_density(points) if proposal else np.zeros(len(points)))


def clipped(log_weights: Floats, least: int) -> Floats:
    """Weights of which at least so many share the greatest, so that a few can't take all."""
    finite = np.sort(log_weights[np.isfinite(log_weights)])
    return np.exp(np.minimum(log_weights - finite[-min(least, len(finite))], 0))


def propose(points: Floats, weights: Floats, rng: np.random.Generator) -> Mixture:
    """A proposal that is like these weighted points."""
    if np.count_nonzero(weights > 1e-4 * weights.max()) > MAX_FITTED:
        chosen, counts = np.unique(resampled(weights, MAX_FITTED, rng), return_counts=True)
        return fit_mixture(points[chosen], counts.astype(float), rng)
    chosen = np.flatnonzero(weights > 1e-4 * weights.max())
    return fit_mixture(points[chosen], weights[chosen], rng)


def resampled(weights: Floats, count: int, rng: np.random.Generator) -> NDArray[np.intp]:
    """Systematic resampling, in a random order."""
    marks = (np.arange(count) + rng.random()) / count * weights.sum()
    return rng.permutation(np.searchsorted(np.cumsum(weights), marks).clip(max=len(weights) - 1))


# The global search: each round draws from a mixture that is fitted to the best points so far.

MAX_SEARCH_ROUNDS = 60  # of a stage
STALLED_ROUNDS = 5
NESTED_SPREAD = 0.15  # in the log of the residuals' size, over the best points
POLISHED_SPREAD = 0.02
AGREED = 0.03  # two searches whose residuals differ by this share have found the same


@dataclass(frozen=True)
class Effort:
    batch: int
    first_batch: int
    attempts: int
    effective_samples: int
    rounds: int

    @classmethod
    def of(cls, problem: Problem) -> "Effort":
        if problem.evaluator.sweep.model.spec.chaotic:
            batch = 16 * (problem.size + 1)
            return cls(batch, 2 * batch, attempts=1, effective_samples=100, rounds=15)
        batch = BLOCKS * min(math.ceil(problem.size / 2), 4)
        return cls(batch, 4 * BLOCKS, attempts=3, effective_samples=800, rounds=MAX_SEARCH_ROUNDS)

    @property
    def elite(self) -> int:
        return max(self.batch // 5, 12)


class Found(NamedTuple):
    archives: list[Archive]
    best: tuple[Floats, float]  # a point and its delay


def search(problem: Problem, effort: Effort, rng: np.random.Generator) -> Found:
    """It starts afresh until the residuals are noise, or until the best has been found twice."""
    archives: list[Archive] = []
    peaks: list[float] = []
    for attempt in range(effort.attempts):
        activity = "Searching" + " again" * bool(attempt)
        archives.append(archive := _descend(problem, effort, activity, rng))
        scores = archive.scores["by_column"].sum(axis=1) / problem.misfit.counts.sum()
        best, known = scores.argmax(), max(peaks, default=-math.inf)
        peaks.append(scores[best])
        if scores[best] > known:
            top = archive.points[best], float(archive.scores["delay"][best])
        if all(map(is_white, problem.residuals(*top))) or abs(scores[best] - known) < AGREED:
            break
    return Found(archives, top)


def _descend(problem: Problem, effort: Effort, activity: str, rng: np.random.Generator) -> Archive:
    archive, rows = Archive(problem.size, problem.possible, rng), problem.misfit.counts.sum()
    stages = (
        (max(12, 3 * problem.freedom), NESTED_SPREAD),
        (None, max(POLISHED_SPREAD, (problem.freedom + 3) / rows)),
    )
    labels = (f"{activity}, round {number}" for number in count(1))
    score = partial(problem.search_scores, next(labels), stages[0][0])
    archive.extend(None, effort.first_batch, score)
    if not np.ptp(archive.scores["nested"]) > 0:
        raise InputError(
            f"No unknown makes any difference to {', '.join(problem.names)}, or every run "
            "diverges. Look at one of them with `sweep plot`."
        )
    for shortest, spread in stages:
        levels: list[float] = []
        for _ in range(effort.rounds):
            scores = (
                archive.scores["nested"] if shortest else archive.scores["by_column"].sum(1) / rows
            )
            levels.append(level := np.sort(scores)[-effort.elite])
            stalled = (
                len(levels) > STALLED_ROUNDS and level - levels[-1 - STALLED_ROUNDS] < spread / 2
            )
            if stalled or (scores.max() - level < spread and len(levels) > 2):
                break
            # Where the draws were sparse, a point stands for more of the level set.
            weights = clipped(
                np.where(scores >= level, -archive.log_density, -np.inf), effort.elite // 2
            )
            score = partial(problem.search_scores, next(labels), shortest)
            archive.extend(propose(archive.points, weights, rng), effort.batch, score)
    return archive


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
