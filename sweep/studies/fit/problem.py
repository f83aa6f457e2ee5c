"""The posterior of a fit as a function: points in, residuals and their derivatives out.

A point has a standard normal score for each unknown, so its prior is the same in every direction.
The scores that the measurements share come first, then those of each one's launch and delay.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.random import Generator
from numpy.typing import NDArray

from sweep.models.backend import Columns, Floats
from sweep.models.spec import Prior
from sweep.studies.evaluate import Evaluator, memoized
from sweep.studies.fit.likelihood import Misfit, Noise, sample_times
from sweep.studies.fit.question import DELAY, Question, Unknowns, from_scores

MAX_CURVE_VALUES = 2**22  # in memory at once
BLOCK = 1056  # runs, which fill the widest of the engine's blocks


class Effort(NamedTuple):
    """How many runs each stage of a fit may take."""

    draws: int  # from the prior, of which the best start the search
    starts: int  # in a round of the search
    iterations: int  # from each start
    rounds: int  # of the search, at most
    chains: int
    steps: int  # of each chain in a round of sampling
    sampling_rounds: int  # at most


@dataclass
class Ledger:
    """Counts the runs and the stages of a fit, whose checkpoints let a stopped fit resume."""

    checkpoints: Path
    seed: int
    stages: int = 0
    runs: int = 0


@dataclass(frozen=True)
class Problem:
    evaluator: Evaluator
    unknowns: Unknowns
    misfits: list[Misfit]  # of each measurement, with the same `times`
    noises: list[Noise]
    dt: float
    ledger: Ledger = field(repr=False)
    refinement: int = 1  # multiplies the number of those times

    @classmethod
    def of(cls, question: Question, dt: float, evaluator: Evaluator, ledger: Ledger) -> "Problem":
        times = sample_times([it.elapsed for it in question.measurements], question.delays, dt)
        misfits = [
            Misfit(it.names, it.elapsed, it.values, delay, times, it.errors, it.clipped)
            for it, delay in zip(question.measurements, question.delays, strict=True)
        ]
        return cls(evaluator, question.unknowns, misfits, [*map(Noise.plain, misfits)], dt, ledger)

    @property
    def has_delay(self) -> bool:
        return not self.misfits[0].is_delay_fixed

    @cached_property
    def places(self) -> NDArray[np.intp]:
        """For each measurement, where its scores are in a point. Its delay is the last."""
        shared, count = self.unknowns.shared, len(self.misfits)
        own = len(self.unknowns.names) - shared + self.has_delay
        launches = shared + np.arange(count * own).reshape(count, own)
        return np.hstack([np.tile(np.arange(shared), (count, 1)), launches])

    @property
    def dimension(self) -> int:
        return int(self.places.max()) + 1

    @cached_property
    def listed(self) -> NDArray[np.intp]:
        """Where those scores are in a point that the report lists."""
        names = [*self.unknowns.names, *[DELAY.name] * self.has_delay]
        return np.unique(self.places[:, np.isin(names, [*self.unknowns.listed, DELAY.name])])

    @cached_property
    def sought(self) -> NDArray[np.intp]:
        """Those of them that the sampler goes on for.

        Many launches by hand end in the same motion, and no chain passes from one to another. So
        where the model has such unknowns, it is enough that the chains agree on what is shared.
        """
        shared = self.listed[self.listed < self.unknowns.shared]
        is_open = not {*self.unknowns.names[self.unknowns.shared :]} <= {*self.unknowns.listed}
        return shared if len(shared) and is_open else self.listed

    @property
    def effort(self) -> Effort:
        size = self.places.shape[1]
        if self.evaluator.sweep.model.spec.chaotic:  # such a model's runs are costly
            return Effort(32 * (size + 1), 4, 8, 1, chains=16, steps=12, sampling_rounds=6)
        if self.unknowns.built:
            return Effort(4 * BLOCK, 24, 20, 3, chains=32, steps=6 * size, sampling_rounds=8)
        if size <= 4:
            return Effort(BLOCK, 32, 12, 3, chains=160, steps=6 * size, sampling_rounds=8)
        return Effort(4 * BLOCK, 64, 20, 5, chains=160, steps=80, sampling_rounds=8)

    def alone(self, index: int) -> "Problem":
        """The problem of one of the measurements."""
        return replace(self, misfits=[self.misfits[index]], noises=[self.noises[index]])

    def refined(self) -> "Problem":
        """A copy with twice as many sampled times and, if the model converges, half the step."""
        dt = self.dt / (2 if self.evaluator.sweep.model.spec.converges else 1)
        rows = [it.elapsed for it in self.misfits], [it.delay for it in self.misfits]
        times = sample_times(*rows, dt, 2 * self.refinement)
        misfits = [replace(each, times=times) for each in self.misfits]
        return replace(self, misfits=misfits, dt=dt, refinement=2 * self.refinement)

    def delay_prior(self, index: int) -> Prior:
        return Prior(DELAY.name, "uniform", *self.misfits[index].delay)

    def delays(self, index: int, scores: Floats) -> Floats:
        """The delays of one measurement, given its scores."""
        return from_scores(self.delay_prior(index), scores[:, -1])

    def curves(self, scores: Floats, times: Floats, names: list[str]) -> Columns:
        """Simulate the scores of single launches. A run that can't be built gives NaN."""
        runs, feasible = self.unknowns.runs(scores)
        self.ledger.runs += len(runs)
        found = {name: np.full((len(scores), len(times)), np.nan, np.float32) for name in names}
        if len(runs):
            steps = np.full(len(runs), self.dt)
            for name, each in self.evaluator.samples_of(runs, steps, times, names).items():
                found[name] = found[name].astype(each.dtype, copy=False)
                found[name][feasible] = each
        for name in self.unknowns.folds.keys() & found.keys():
            fold = self.unknowns.folds[name]
            found[name] = fold - abs(found[name] - fold)
        return found

    def batches(self, scores: Floats) -> Iterator[tuple[int, Floats, Floats]]:
        """Of scores as (point, measurement, score), yield a measurement's index, scores, curves.

        All measurements are simulated together, for as many points at a time as memory allows.
        """
        times = self.misfits[0].times
        names = list(dict.fromkeys(name for it in self.misfits for name in it.names))
        runs = BLOCK * max(1, MAX_CURVE_VALUES // (BLOCK * len(times) * len(names)))
        step = max(1, runs // len(self.misfits))
        for some in (scores[first : first + step] for first in range(0, len(scores), step)):
            found = self.curves(some.reshape(-1, some.shape[-1]), times, names)
            for index, misfit in enumerate(self.misfits):
                own = [found[name][index :: len(self.misfits)] for name in misfit.names]
                yield index, some[:, index], np.stack(own)

    def residuals(self, scores: Floats) -> list[Floats]:
        """Each measurement's residuals, for scores whose last axes are (measurement, score)."""
        found: list[list[Floats]] = [[] for _ in self.misfits]
        for index, own, curves in self.batches(scores.reshape(-1, *scores.shape[-2:])):
            found[index].append(self.misfits[index].residuals(curves, self.delays(index, own)))
        return [np.concatenate(each).reshape(*scores.shape[:-2], -1) for each in found]

    def log_likelihoods(self, points: Floats) -> Floats:
        """An array of (point, measurement)."""
        each = zip(self.noises, self.residuals(points[:, self.places]), self.misfits, strict=True)
        return np.column_stack([noise.log_likelihood(it, misfit) for noise, it, misfit in each])

    def joined(self, matrices: Floats) -> Floats:
        """The sum of the measurements' matrices (point, measurement, score, score), for points."""
        whole = np.zeros((len(matrices), self.dimension, self.dimension))
        for index, places in enumerate(self.places):
            whole[:, places[:, None], places] += matrices[:, index]
        return whole

    def stage(
        self, label: str, work: int, compute: Callable[[Generator], Columns], *given: Floats
    ) -> Columns:
        """The arrays that `compute` makes of the `given` ones, from a checkpoint if there is one.

        `work` is about how many runs that takes.
        """
        ledger, before = self.ledger, self.ledger.runs

        def packed() -> pd.DataFrame:
            self.evaluator.observer.begin(label, work)
            found = compute(np.random.default_rng([ledger.seed, ledger.stages]))
            found["runs"] = np.array(ledger.runs - before)
            rows = [(name, it.shape, it.ravel().astype(float)) for name, it in found.items()]
            return pd.DataFrame(rows, columns=["name", "shape", "values"])

        ledger.stages += 1
        # The key needs no model, designs or precision, since a folder has only one of each.
        revision = self.evaluator.sweep.model.spec.revision
        key: list[object] = [label, ledger.seed, ledger.stages, revision, self.unknowns, self.dt]
        for it, noise in zip(self.misfits, self.noises, strict=True):
            key += [it.names, it.delay, it.elapsed, it.values, it.times, noise.sizes]
        table = memoized(ledger.checkpoints, (*key, *given), packed)
        found = {name: np.array(it).reshape(list(shape)) for name, shape, it in table.to_numpy()}
        ledger.runs = before + int(found.pop("runs"))
        return found


def probes(hessians: Floats, effect: float, longest: float) -> Floats:
    """Steps for finite differences, as the rows of upper triangular matrices.

    The data fix a few combinations of the unknowns a thousand times better than the rest. Steps
    along the unknowns would lose the rest in rounding. These each change the whitened residuals by
    about `effect`, in another way, unless they would be longer than `longest`. Only the first steps
    change the first scores, so few subjects have to be built.
    """
    precision = hessians / effect**2 + np.eye(hessians.shape[-1]) / longest**2
    # The inverse of a Cholesky factor that is taken from the other corner.
    factor = np.linalg.cholesky(precision[..., ::-1, ::-1])
    return np.triu(np.linalg.inv(factor)[..., ::-1, ::-1])
