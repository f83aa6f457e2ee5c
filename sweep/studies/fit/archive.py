"""Adaptive multiple importance sampling (AMIS) in the unit cube.

Each round is one wide batch of independent runs, which suits the engine as a Markov chain doesn't.
Every point is weighted as if it had been drawn from all the proposals so far, so none is wasted.
"""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from sweep.errors import InputError
from sweep.models.backend import Columns, Floats
from sweep.studies.fit.mixture import Mixture, fit_mixture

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
