"""The columns that a check judges, which of them decide its verdict, and their tolerances."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from sweep.errors import InputError, shown, suggestion
from sweep.models.spec import Spec
from sweep.report.slices import main_event

RTOL, ATOL = 0.05, 0.05  # of a duration, a share or a final value, in its own unit
ANGLE_ATOL = 1.0  # degrees
LAUNCH_RTOL = 0.0005  # of the launch value, added for the final value that it decays to
UNIFORM = 0.9  # a map on which this share of the runs have one outcome isn't the sweep's answer


def asked_about(stored: pd.DataFrame, spec: Spec, named: Sequence[str]) -> list[str]:
    """The named columns or else the sweep's answer: its map, its main event and its tallies.

    Where nearly all runs end alike, the answer is how long they took.
    """
    known = [it.name for it in spec.summary if it.name != spec.error_column]
    for name in named:
        if name not in known:
            raise InputError(
                f"{shown(name)} is not a column that can be checked; {suggestion(name, known)}"
            )
    if named:
        return list(named)
    answer = ["outcome", main_event(stored, spec).time, *spec.categories, *spec.fractions]
    if stored["outcome"].value_counts(normalize=True).max() >= UNIFORM:
        answer += spec.durations
    return [name for name in answer if _has_values(stored[name])]


def _has_values(column: pd.Series) -> bool:
    return bool(column.dropna().astype(object).ne(0).any())


@dataclass(frozen=True)
class Measures:
    """Summary columns as numbers, with NaN for a missing value, and how far each may move."""

    spec: Spec
    names: list[str]
    time_rtol: float = RTOL  # of an event's time

    @classmethod
    def of(
        cls, stored: pd.DataFrame, spec: Spec, asked: Sequence[str], time_rtol: float = 0
    ) -> "Measures":
        """The columns asked about, and the other physical results that some run has."""
        results = {it.name for it in spec.summary if it.unit or it.kind == "int"}
        results |= {*spec.categories, *spec.fractions, "outcome"}
        judged = {*asked, *(name for name in results if _has_values(stored[name]))}
        names = [it.name for it in spec.summary if it.name in judged]
        return cls(spec, names, max(time_rtol, RTOL))

    @property
    def categories(self) -> list[str]:
        labels = {it.name for it in self.spec.summary if it.kind in ("text", "bool")}
        return [name for name in self.names if name in labels or name in self.spec.categories]

    @property
    def times(self) -> list[str]:
        return [event.time for event in self.spec.events if event.time in self.names]

    def values(self, runs: pd.DataFrame) -> pd.DataFrame:
        """An outcome counts by its place in the spec, and a final value by what was lost of it."""
        places = {it.name: place for place, it in enumerate(self.spec.outcomes)}
        found = runs.assign(outcome=runs["outcome"].map(places))[self.names].astype(float)
        if self.spec.decays and (final := self.spec.decays[0]) in self.names:
            found[final] = self.spec.decays[1](runs) - found[final]
        return found

    def tolerances(self, runs: pd.DataFrame) -> pd.DataFrame:
        size = self.values(runs).abs().fillna(0)
        found = RTOL * size + [
            ANGLE_ATOL if self.spec.unit(it) == "deg" else ATOL for it in self.names
        ]
        found[self.categories] = 0.0
        found[self.times] = (self.time_rtol * size[self.times]).add(runs["dt"], axis=0)
        if self.spec.decays and (final := self.spec.decays[0]) in self.names:
            found[final] += LAUNCH_RTOL * abs(self.spec.decays[1](runs))
        return found

    def differ(self, runs: pd.DataFrame, others: pd.DataFrame) -> pd.DataFrame:
        """For each run and column, whether `others` has a result beyond the tolerance, or none."""
        old, new = self.values(runs), self.values(others)
        return ((old - new).abs() > self.tolerances(runs)) | (np.isnan(old) != np.isnan(new))
