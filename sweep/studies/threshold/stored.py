"""Read the stored thresholds, and pick rows by NAME=VALUE.

The newest search in a folder may belong to another sweep than the runs of a `sweep.Results`.
"""

from typing import Any

import numpy as np
import pandas as pd

from sweep.config import parse_selection
from sweep.errors import InputError, shown, suggestion
from sweep.models.spec import Value, in_column
from sweep.plan import Sweep
from sweep.report.observer import Observer
from sweep.report.slices import matching
from sweep.report.text import assignments, listing, parameter_value, value
from sweep.store import Results
from sweep.store.answers import kept_answers
from sweep.store.folder import Folder
from sweep.store.results import Arguments
from sweep.studies.threshold.table import NAME, STATUSES, Notes, columns

MAX_OFFERED = 8  # values that an error lists
_KINDS: dict[str, type] = {"b": bool, "f": float, "i": float}  # by NumPy's `dtype.kind`


def stored_thresholds(results: Results) -> tuple[pd.DataFrame, Notes] | None:
    """The table and its notes. Columns that an older version didn't store are null."""
    if (stored := results.table(NAME)) is None:
        return None
    table, notes = stored
    notes.pop("grid_runs", None)  # which older tables hold
    spec, known = results.sweep.model.spec, {*notes["axes"], notes["along"], *notes["fixed"]}
    added = (it for it in spec.usual_parameters if it.name not in known)
    notes["fixed"] |= {it.name: it.legacy_value for it in added}
    newer = {each.name: np.nan for each in columns("", {}) if each.name not in table}
    nullable = {"lower_run_id": "Int64", "upper_run_id": "Int64", "converged": "boolean"}
    nullable |= {"sampled": "Int64"} if "sampled" in table else {}
    return table.assign(**newer).astype(nullable), Notes(**notes)


def select_thresholds(results: Results, arguments: Arguments) -> tuple[pd.DataFrame, Notes]:
    """The rows that match NAME=VALUE, which may be none, and the table's notes."""
    if (stored := stored_thresholds(results)) is None:
        raise InputError(
            f"{results.path} holds no thresholds. Run `sweep threshold` on its config first."
        )
    table, notes = stored
    whole = with_fixed(table, notes)
    kinds = {str(name): _KINDS.get(column.dtype.kind, str) for name, column in whole.items()}
    spec = results.sweep.model.spec
    selection = parse_selection(arguments, kinds | {notes.along: float}, spec.unit, spec.takes_auto)
    if notes.along in selection:
        raise InputError(f"The thresholds lie along {notes.along}, so it can't pick among them.")
    if unknown := [each for each in selection.get("status", ()) if each not in STATUSES]:
        raise InputError(f"{shown(unknown[0])} is not a status; {suggestion(unknown[0], STATUSES)}")
    for name, values in selection.items():
        if name in (*notes.axes, *notes.fixed) and matching(whole, {name: values}).empty:
            known = [parameter_value(it) for it in whole[name].drop_duplicates().sort_values()]
            offer = listing(known) if len(known) <= MAX_OFFERED else f"{known[0]} to {known[-1]}"
            raise InputError(
                f"No threshold in {results.path} has {assignments({name: values})}. "
                f"They were found for {offer}."
            )
    return table.loc[matching(whole, selection).index], notes


def require_thresholds(results: Results, arguments: Arguments) -> tuple[pd.DataFrame, Notes]:
    table, notes = select_thresholds(results, arguments)
    if table.empty:
        raise InputError(f"No threshold in {results.path} matches. Give fewer NAME=VALUE.")
    return table, notes


def with_fixed(table: pd.DataFrame, notes: Notes) -> pd.DataFrame:
    """The table with a column for every parameter but the one that was searched."""
    return table.assign(**{name: in_column(it) for name, it in notes.fixed.items()})


def effective_fixed(sweep: Sweep, table: pd.DataFrame, notes: Notes) -> dict[str, Value]:
    """The fixed values that had an effect on the search."""
    stated = {name: each for name, each in notes.fixed.items() if each is not None}
    return sweep.effective(stated, table.assign(**{notes.along: notes.range[0]}))


def describe_thresholds(results: Results) -> tuple[dict[str, Any], str] | None:
    """What the search was asked, and what it found."""
    if (stored := stored_thresholds(results)) is None:
        return None
    table, notes = stored
    asked = {
        "event": notes.event,
        notes.along: notes.range,
        **{name: table[name].drop_duplicates().tolist() for name in notes.axes},
        **effective_fixed(results.sweep, table, notes),
        "tolerance": notes.tolerance,
        "sensitivity": bool(notes.nudges),
        "uncertain": list(notes.uncertain) or "none",
    }
    statuses = listing(list(table["status"].unique()))
    if (edges := table["threshold"].dropna()).empty:
        return asked, statuses
    span = " to ".join(dict.fromkeys(map(value, (edges.min(), edges.max()))))
    return asked, f"{value(notes.along)}={span} ({statuses})"


def with_own_thresholds(results: Results) -> Results:
    """If the newest thresholds are a later sweep's, a view with the last that cross these runs."""
    if not (results.superseded and _off_grid(results)):
        return results
    for answer in reversed(kept_answers(Folder(results.path))):
        view = results.with_answer(answer.path)
        if answer.command == "threshold" and not _off_grid(view):
            return view
    return results


def without_foreign_thresholds(results: Results) -> Results:
    """Hide a later sweep's thresholds, so that they stay out of a check or a diagram."""
    results = with_own_thresholds(results)
    return results.without(NAME) if results.superseded and _off_grid(results) else results


def require_own_thresholds(results: Results, observer: Observer) -> None:
    """Raise or warn if the thresholds are of another sweep than these runs."""
    if not (results.pinned and _off_grid(results)):
        return
    fault = f"The last threshold search in {results.path} was at other parameters than these runs."
    if results.superseded:
        raise InputError(
            f"{fault} Search again with their config, or read that table with "
            f"sweep.Results({str(results.path)!r})."
        )
    observer.warn(fault)


def _off_grid(results: Results) -> bool:
    """Whether there are thresholds, and none of them is at parameters of the runs' grid."""
    stored = stored_thresholds(results)
    return stored is not None and not results.crosses_grid(with_fixed(*stored), stored[1].along)
