"""A fit's unknowns, its data and its simulator together: points of the cube in, scores out."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sweep.models.backend import Columns, Floats
from sweep.studies.evaluate import Evaluator, remembered
from sweep.studies.fit.likelihood import Misfit
from sweep.studies.fit.question import Unknowns

BLOCKS = 288  # runs that fill two of the engine's blocks, and so need no other program
SAMPLES_AT_ONCE = 2**22


@dataclass
class Tally:
    runs: int = 0


@dataclass(frozen=True)
class Problem:
    evaluator: Evaluator
    unknowns: Unknowns
    names: list[str]  # of the measured columns
    misfit: Misfit
    memory: Path  # a folder for each round's scores, from which a stopped fit goes on
    tally: Tally = field(default_factory=Tally)

    @property
    def size(self) -> int:
        return len(self.unknowns.names)

    @property
    def freedom(self) -> int:
        """The number of unknowns, with the delay."""
        return self.size + (not self.misfit.is_delay_fixed)

    def refined(self) -> "Problem":
        """With half the step, if that is the better answer, and half the grid's spacing."""
        dt = self.misfit.dt / (2 if self.evaluator.sweep.model.spec.converges else 1)
        finer = replace(self.misfit, dt=dt, refinement=2 * self.misfit.refinement)
        return replace(self, misfit=finer)

    def rows(self, cube: Floats) -> pd.DataFrame:
        return self.unknowns.rows(cube).assign(dt=self.misfit.dt)

    def possible(self, cube: Floats) -> NDArray[np.bool_]:
        return self.evaluator.sweep.possible(self.unknowns.rows(cube))

    def curves(self, cube: Floats, times: Floats | None = None) -> Floats:
        """By column, run and time."""
        times = self.misfit.times if times is None else times
        found = self.evaluator.samples(self.rows(cube), times, self.names)
        return np.stack([found[name] for name in self.names])

    def residuals(self, point: Floats, delay: float) -> list[Floats]:
        every = self.misfit.residuals(self.curves(point[None]), np.array([delay]))
        return [each[0] for each in every]

    def search_scores(self, activity: str, shortest: int | None, cube: Floats) -> Columns:
        return self._score(activity, cube, lambda it, _: self.misfit.search_scores(it, shortest))

    def posterior_scores(
        self, activity: str, draws: Floats, correlation: float, cube: Floats
    ) -> Columns:
        def scores(curves: Floats, part: slice) -> Columns:
            return self.misfit.posterior_scores(curves, draws[part], correlation)

        return self._score(activity, cube, scores)

    def _score(
        self, activity: str, cube: Floats, scores: Callable[[Floats, slice], Columns]
    ) -> Columns:
        """`scores` takes the curves of a slice of the points. `activity` tells rounds apart."""

        def compute() -> pd.DataFrame:
            self.evaluator.observer.begin(activity, len(cube))
            step = BLOCKS * max(1, SAMPLES_AT_ONCE // (BLOCKS * len(self.misfit.times)))
            parts = [slice(first, first + step) for first in range(0, len(cube), step)]
            found = [scores(self.curves(cube[part]), part) for part in parts]
            whole = {name: np.concatenate([each[name] for each in found]) for name in found[0]}
            return pd.DataFrame({name: list(each) for name, each in whole.items()})

        self.tally.runs += len(cube)
        # A folder keeps to one model, one set of designs and one precision.
        misfit, revision = self.misfit, self.evaluator.sweep.model.spec.revision
        words = activity, self.names, self.unknowns, misfit.delay, misfit.dt, misfit.errors
        arrays = self.unknowns.values(cube), misfit.elapsed, misfit.values, misfit.times
        stored = remembered(self.memory, (*words, revision, *arrays), compute)
        return {str(name): np.stack(list(each)) for name, each in stored.items()}
