"""Finding the runs that can't be trusted: those that failed, or whose error column is large."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import pandas as pd

from sweep.models.model import Model
from sweep.models.spec import MAX_ERROR, Role, Spec


def with_role(runs: pd.DataFrame, spec: Spec, role: Role) -> "pd.Series[bool]":
    return runs["outcome"].isin(spec.outcomes_that_are(role))


def unhealthy(runs: pd.DataFrame, spec: Spec) -> "pd.Series[bool]":
    return (
        runs[spec.error_column].abs() > MAX_ERROR
        if spec.error_column
        else pd.Series(False, runs.index)
    )


@dataclass(frozen=True)
class Faults:
    """How many runs can't be believed. It is true if there are any."""

    failed: dict[str, int]  # by outcome, such as `diverged`
    unhealthy: int  # their health column, such as the energy error, is over `limit`
    remedies: list[str]  # that the model names for these outcomes
    limit: float = MAX_ERROR

    def __bool__(self) -> bool:
        return bool(self.failed or self.unhealthy)


def count_faults(runs: pd.DataFrame, spec: Spec) -> Faults:
    counts = runs["outcome"].value_counts()
    return Faults(
        failed={it: int(counts[it]) for it in spec.outcomes_that_are("failed") if counts.get(it)},
        unhealthy=int(unhealthy(runs, spec).sum()),
        remedies=[it.remedy for it in spec.outcomes if it.remedy and counts.get(it.name)],
    )


def caveats(model: Model, runs: pd.DataFrame, subject_of: Callable[[int], Any]) -> list[str]:
    names = (each.name for each in model.spec.summary if each.kind != "text")
    return model.caveats({name: runs[name].to_numpy() for name in names}, subject_of)
