"""The global search: each round draws from a mixture that is fitted to the best points so far."""

import math
from dataclasses import dataclass
from functools import partial
from itertools import count
from typing import NamedTuple

import numpy as np

from sweep.errors import InputError
from sweep.models.backend import Floats
from sweep.studies.fit.archive import Archive, clipped, propose
from sweep.studies.fit.problem import BLOCKS, Problem
from sweep.studies.fit.verdict import is_white

MAX_ROUNDS = 60  # of a stage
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
        return cls(batch, 4 * BLOCKS, attempts=3, effective_samples=800, rounds=MAX_ROUNDS)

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
