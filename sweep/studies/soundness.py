"""Which runs can't be believed, by the roles of their outcomes and by the model's health check."""

from collections.abc import Callable
from typing import Any

import pandas as pd

from sweep.models.model import Model
from sweep.models.spec import UNHEALTHY, Role, Spec
from sweep.view.text import counted


def with_role(runs: pd.DataFrame, spec: Spec, role: Role) -> "pd.Series[bool]":
    return runs["outcome"].isin(spec.outcomes_that_are(role))


def unhealthy(runs: pd.DataFrame, spec: Spec) -> "pd.Series[bool]":
    return runs[spec.health].abs() > UNHEALTHY if spec.health else pd.Series(False, runs.index)


def faults(runs: pd.DataFrame, spec: Spec) -> list[str]:
    """Such as `3 runs diverged`."""
    counts = {name: runs["outcome"].eq(name).sum() for name in spec.outcomes_that_are("failed")}
    counts[f"had {spec.health} over {UNHEALTHY:.0%}"] = unhealthy(runs, spec).sum()
    return [f"{counted(int(count), 'run')} {fault}" for fault, count in counts.items() if count]


def own_cures(runs: pd.DataFrame, spec: Spec) -> list[str]:
    """For the failures among these runs that have one."""
    return [it.cure for it in spec.outcomes if it.cure and runs["outcome"].eq(it.name).any()]


def caveats(model: Model, runs: pd.DataFrame, subject_of: Callable[[int], Any]) -> list[str]:
    names = (each.name for each in model.spec.summary if each.kind != "text")
    return model.caveats({name: runs[name].to_numpy() for name in names}, subject_of)


def outdated_remark(which: str, command: str, overwrite: bool = True) -> str:
    cure = " with --overwrite, which empties the folder first" * overwrite
    return (
        f"{which} from an older revision of the model, which has since been corrected. To compute "
        f"them again, repeat the `sweep {command}` command{cure}."
    )
