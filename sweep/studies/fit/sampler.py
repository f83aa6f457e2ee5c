"""Adaptive multiple importance sampling (AMIS) in the unit cube.

Each round is one wide batch of independent runs, which suits the engine better than a Markov chain.
Its proposal is a mixture of Student-t distributions that is fitted to the weighted points so far.
Every point is weighted as if it had been drawn from all proposals together, so none is wasted.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from sweep.models.backend import Columns, Floats
from sweep.studies.fit.question import Unknowns

DOF = 5  # tails heavier than the posterior's keep the importance weights bounded
MAX_COMPONENTS = 8
EM_STEPS = 8
DEFENSIVE_SHARE = 0.1  # of the draws come from one wide component that covers all the points
MIN_WIDTH = 1e-7  # of a component, so that its covariance stays positive definite
MAX_FITTED = 2000  # points that a proposal is fitted to
MAX_REJECTED = 50  # infeasible points for each feasible one, before the bounds are refused


@dataclass(frozen=True)
class Mixture:
    """A mixture of multivariate Student-t distributions."""

    shares: Floats  # the mixing proportions
    means: Floats
    cholesky: Floats  # the factors of the scale matrices

    @classmethod
    def fit(cls, points: Floats, weights: Floats, rng: Generator) -> "Mixture":
        """Fit a mixture to weighted points, by expectation-maximization from a k-means++ start."""
        points, weights = _thinned(points, weights, rng)
        effective = effective_size(weights)
        weights = weights * effective / weights.sum()  # now they sum to the effective sample size
        whole = _components(points, weights[None])
        count = int(np.clip(effective // (4 * (points.shape[1] + 2)), 1, MAX_COMPONENTS))
        whitened = np.linalg.solve(whole.cholesky[0], (points - whole.means).T).T
        members = _initial_clusters(whitened, weights, count, rng)
        for _ in range(EM_STEPS):
            members = members[(members @ weights) > 1]
            mixture = _components(points, members * weights)
            squares, log_peaks = mixture._mahalanobis(points)
            log_densities = log_peaks - squares / 2
            members = np.exp(log_densities - log_densities.max(axis=0))
            members /= members.sum(axis=0)
        # A small component gets more than its share, so that no second mode dies out by chance.
        shares = np.sqrt(mixture.shares) / np.sqrt(mixture.shares).sum()
        return cls(
            np.append(shares * (1 - DEFENSIVE_SHARE), DEFENSIVE_SHARE),
            np.concatenate([mixture.means, whole.means]),
            np.concatenate([mixture.cholesky, whole.cholesky]),
        )

    def draw(self, count: int, rng: Generator) -> Floats:
        which = rng.choice(len(self.shares), count, p=self.shares)
        steps = rng.standard_normal((count, self.means.shape[1]))
        steps /= np.sqrt(rng.chisquare(DOF, (count, 1)) / DOF)
        return self.means[which] + np.einsum("nij,nj->ni", self.cholesky[which], steps)

    def log_density(self, points: Floats) -> Floats:
        size = points.shape[1]
        squares, log_peaks = self._mahalanobis(points)
        constant = math.lgamma((DOF + size) / 2) - math.lgamma(DOF / 2)
        constant -= size / 2 * math.log(DOF * math.pi)
        each = log_peaks - (DOF + size) / 2 * np.log1p(squares / DOF)
        largest = each.max(axis=0)
        return constant + largest + np.log(np.exp(each - largest).sum(axis=0))

    def _mahalanobis(self, points: Floats) -> tuple[Floats, Floats]:
        """Squared distances as (component, point), and each component's log(share / volume)."""
        whitened = (points - self.means[:, None]) @ np.linalg.inv(self.cholesky).transpose(0, 2, 1)
        log_volumes = np.log(np.diagonal(self.cholesky, axis1=1, axis2=2)).sum(axis=1)
        log_peaks = np.log(self.shares) - log_volumes
        return np.einsum("kni,kni->kn", whitened, whitened), log_peaks[:, None]


class Archive:
    """The points of all rounds, with their scores and the density that they were drawn from."""

    def __init__(self, unknowns: Unknowns, rng: Generator) -> None:
        self.points = np.empty((0, len(unknowns.names)))
        self.log_density = np.empty(0)  # of the sum over all rounds of draws × proposal density
        self.scores: Columns = {}
        self._unknowns, self._rng = unknowns, rng
        self._rounds: list[tuple[Mixture | None, int]] = []

    def extend(
        self, proposal: Mixture | None, count: int, score: Callable[[Floats], Columns]
    ) -> None:
        """Draw and score `count` feasible points. With no proposal, they are uniform."""
        new, draws = self._draw(proposal, count)
        self._rounds.append((proposal, draws))
        at_old = np.logaddexp(self.log_density, _log_density(proposal, draws, self.points))
        at_new = np.logaddexp.reduce([_log_density(*each, new) for each in self._rounds])
        self.points, self.log_density = np.vstack([self.points, new]), np.append(at_old, at_new)
        for name, values in score(new).items():
            self.scores[name] = np.concatenate([self.scores.get(name, values[:0]), values])

    def _draw(self, proposal: Mixture | None, count: int) -> tuple[Floats, int]:
        """Rejection sampling. Gives the points, and the number of draws that they took."""
        size, rng = self.points.shape[1], self._rng
        found, rejected, draws = np.empty((0, size)), np.empty((0, size)), 0
        while lacking := count - len(found):
            tried = proposal.draw(4 * count, rng) if proposal else rng.random((count, size))
            inside = np.flatnonzero(((tried > 0) & (tried < 1)).all(axis=1))[:lacking]
            draws += inside[-1] + 1 if len(inside) == lacking else len(tried)
            feasible = self._unknowns.feasible(tried[inside]) if len(inside) else np.empty(0, bool)
            found = np.vstack([found, tried[inside][feasible]])
            rejected = np.vstack([rejected, tried[inside][~feasible]])
            if len(rejected) > MAX_REJECTED * (len(found) + 20):
                raise self._unknowns.infeasible_error(rejected[0])
        return found, int(draws)


def clipped_weights(log_weights: Floats, count: int) -> Floats:
    """Importance weights with the `count` largest clipped to 1, so that a few can't dominate."""
    finite = np.sort(log_weights[np.isfinite(log_weights)])
    return np.exp(np.minimum(log_weights - finite[-min(count, len(finite))], 0))


def effective_size(weights: Floats) -> float:
    """Kish's effective sample size."""
    return float(weights.sum() ** 2 / (weights**2).sum())


def resample(weights: Floats, count: int, rng: Generator) -> NDArray[np.intp]:
    """Indices by systematic resampling, in a random order."""
    marks = (np.arange(count) + rng.random()) / count * weights.sum()
    return rng.permutation(np.searchsorted(np.cumsum(weights), marks).clip(max=len(weights) - 1))


def _log_density(proposal: Mixture | None, draws: int, points: Floats) -> Floats:
    return math.log(draws) + (proposal.log_density(points) if proposal else np.zeros(len(points)))


def _thinned(points: Floats, weights: Floats, rng: Generator) -> tuple[Floats, Floats]:
    """Drop the points of negligible weight, and resample the rest if they are too many."""
    relevant = weights > 1e-4 * weights.max()
    if relevant.sum() <= MAX_FITTED:
        return points[relevant], weights[relevant]
    chosen, counts = np.unique(resample(weights, MAX_FITTED, rng), return_counts=True)
    return points[chosen], counts.astype(float)


def _initial_clusters(points: Floats, weights: Floats, count: int, rng: Generator) -> Floats:
    """Memberships of 0 or 1 as (cluster, point), by k-means++ seeding."""
    squares: list[Floats] = []
    for _ in range(count):
        odds = weights * (np.min(squares, axis=0) + 1e-12 if squares else 1)
        centre = points[rng.choice(len(points), p=odds / odds.sum())]
        squares.append(((points - centre) ** 2).sum(axis=1))
    return (np.argmin(squares, axis=0) == np.arange(count)[:, None]).astype(float)


def _components(points: Floats, weights: Floats) -> Mixture:
    """The maximization step. Covariances shrink toward the pooled one, most for few points."""
    size, counts = points.shape[1], weights.sum(axis=1)
    means = weights @ points / counts[:, None]
    offsets = points - means[:, None]
    scatters = (offsets * weights[..., None]).transpose(0, 2, 1) @ offsets
    pooled = scatters.sum(axis=0) / counts.sum()
    covariances = (scatters + size * pooled) / (counts + size)[:, None, None]
    floor = np.diag(MIN_WIDTH**2 + 1e-10 * np.diag(pooled))
    return Mixture(counts / counts.sum(), means, np.linalg.cholesky(covariances + floor))
