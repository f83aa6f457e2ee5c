"""The sampler's proposal: a mixture of Student-t distributions, fitted to weighted points by EM."""

import math
from dataclasses import dataclass

import numpy as np

from sweep.models.backend import Floats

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
