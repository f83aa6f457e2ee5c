"""Picking runs out of results by NAME=VALUE."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from sweep.config import parse_selection
from sweep.config.arguments import Arguments
from sweep.errors import InputError
from sweep.store.results import Results
from sweep.view.slices import Selection, matching, typical_run
from sweep.view.text import assignments, listing, value


class Pick(NamedTuple):
    run_id: int
    remark: str  # how it was chosen, where that isn't just what was asked for


def read_selection(results: Results, arguments: Arguments) -> Selection:
    kinds = {pa.string(): str, pa.bool_(): bool}
    known = {each.name: kinds.get(each.type, float) for each in results.schema}
    return parse_selection(arguments, known, results.sweep.model.spec.unit)


def reported_runs(results: Results, columns: Sequence[str] | None = None) -> pd.DataFrame:
    """The runs that reports cover: the grid last asked for or, without one, all that are stored."""
    runs = results.runs(None if columns is None else [*columns, "in_grid"])
    has_others = results.sweep.points.count and not runs["in_grid"].all()
    return runs[runs["in_grid"]] if has_others else runs


def beyond_grid(selection: Selection) -> bool:
    """Naming run_id or in_grid reaches beyond the latest grid."""
    return "run_id" in selection or "in_grid" in selection


def select_runs(
    results: Results, selection: Selection, columns: Sequence[str] | None = None
) -> pd.DataFrame:
    """The runs that match exactly."""
    wanted = None if columns is None else [*columns, *selection]
    runs = results.runs(wanted) if beyond_grid(selection) else reported_runs(results, wanted)
    for name, values in selection.items():
        _require_known(results, runs, name, values)
    return matching(runs, selection)


def _require_known(results: Results, runs: pd.DataFrame, name: str, values: Sequence[Any]) -> None:
    if name == "outcome":
        known = [outcome.name for outcome in results.sweep.model.spec.outcomes]
    elif name in results.sweep.points.names and len(runs):
        known = sorted(runs[name].dropna().unique())
    else:
        return
    if not set(values) & set(known):
        if not isinstance(values[0], str) and len(known) > 8:
            known = sorted(sorted(known, key=lambda each: abs(each - values[0]))[:2])
            offer = "The nearest are"
        else:
            offer = "There is" if len(known) == 1 else "There are"
        raise InputError(
            f"No run in {results.path} has {assignments({name: values})}. "
            f"{offer} {listing([value(each) for each in known])}."
        )


def pick_run(results: Results, arguments: Arguments = ()) -> Pick:
    """The run nearest to NAME=VALUE. Among equals, a typical one that shows the model's event."""
    spec, selection = results.sweep.model.spec, read_selection(results, arguments)
    if several := [name for name, values in selection.items() if len(values) > 1]:
        raise InputError(f"One run is needed here, so give {several[0]} one value.")
    wanted = {name: values[0] for name, values in selection.items()}
    if "run_id" in wanted:
        if not float(wanted["run_id"]).is_integer():
            raise InputError(f"A run's id is a whole number, not {value(wanted['run_id'])}.")
        return Pick(int(results.run(int(wanted["run_id"]))["run_id"]), "")
    varying = results.sweep.points.varying
    exact = {name: (each,) for name, each in wanted.items() if isinstance(each, str | bool)}
    columns = ["run_id", *(event.name for event in spec.events), *varying, *wanted]
    runs = select_runs(results, exact, columns)
    numbers = {name: float(each) for name, each in wanted.items() if name not in exact}
    runs = _nearest(runs.dropna(subset=list(numbers)), numbers)
    if runs.empty:
        asked = f" with {assignments(wanted)}" if wanted else " yet"
        raise InputError(f"{results.path} holds no run{asked}.")
    run = typical_run(runs, spec, varying)
    found = f"run {run['run_id']}"
    if varying:
        found += f" ({assignments({name: run[name] for name in varying})})"
    if missed := {name: each for name, each in numbers.items() if run[name] != each}:
        remark = f"No run has {assignments(missed)}. The nearest is {found}."
        return Pick(int(run["run_id"]), remark)
    return Pick(int(run["run_id"]), f"Chose {found}." if len(runs) > 1 else "")


def _nearest(runs: pd.DataFrame, numbers: Mapping[str, float]) -> pd.DataFrame:
    if runs.empty or not numbers:
        return runs
    offsets = [(runs[name] - each) / (np.ptp(runs[name]) or 1) for name, each in numbers.items()]
    distance = np.sum(np.square(offsets), axis=0)
    return runs[distance == distance.min()]
