"""Reading stored thresholds, and picking rows out of them by NAME=VALUE."""

import numpy as np
import pandas as pd

from sweep.config import parse_selection
from sweep.errors import InputError
from sweep.fields import shown, suggestion
from sweep.store import Results
from sweep.store.select import Arguments
from sweep.studies.threshold.headline import ThresholdReport
from sweep.studies.threshold.report import STATUSES
from sweep.studies.threshold.table import NAME, Notes, columns
from sweep.view.export import Rows
from sweep.view.slices import Selection, matching
from sweep.view.text import assignments, listing, value

MAX_OFFERED = 8
_KINDS: dict[str, type] = {"b": bool, "f": float, "i": float}


def stored_thresholds(results: Results) -> tuple[pd.DataFrame, Notes] | None:
    if (stored := results.table(NAME)) is None:
        return None
    table, notes = stored
    newer = {each.name: np.nan for each in columns("", {}) if each.name not in table}
    nullable = {"lower_run_id": "Int64", "upper_run_id": "Int64", "converged": "boolean"}
    nullable |= {"sampled": "Int64"} if "sampled" in table else {}
    return table.assign(**newer).astype(nullable), Notes(**notes)


def select_thresholds(results: Results, arguments: Arguments) -> tuple[pd.DataFrame, Notes]:
    stored = stored_thresholds(results)
    if stored is None:
        raise InputError(
            f"{results.path} holds no thresholds. Run `sweep threshold` on its config first."
        )
    table, notes = stored
    whole = with_fixed(table, notes)
    kinds = {str(name): _KINDS.get(column.dtype.kind, str) for name, column in whole.items()}
    selection = parse_selection(
        arguments, kinds | {notes.along: float}, results.sweep.model.spec.unit
    )
    if notes.along in selection:
        raise InputError(f"The thresholds lie along {notes.along}, so it can't pick among them.")
    if unknown := [each for each in selection.get("status", ()) if each not in STATUSES]:
        raise InputError(f"{shown(unknown[0])} is not a status; {suggestion(unknown[0], STATUSES)}")
    _require_known(results, whole[[*notes.axes, *notes.fixed]], selection)
    return table.loc[matching(whole, selection).index], notes


def require_thresholds(results: Results, arguments: Arguments) -> tuple[pd.DataFrame, Notes]:
    table, notes = select_thresholds(results, arguments)
    if table.empty:
        raise InputError(f"No threshold in {results.path} matches. Give fewer NAME=VALUE.")
    return table, notes


def report_on_thresholds(results: Results, arguments: Arguments) -> ThresholdReport:
    sweep, (table, notes) = results.sweep, require_thresholds(results, arguments)
    return ThresholdReport(results.path, sweep.model.spec, sweep.settings.duration, table, notes)


def report_beside_runs(results: Results, selection: Selection) -> ThresholdReport | None:
    """None if there are no thresholds, or if the selection picks runs and not combinations."""
    if (stored := stored_thresholds(results)) is None:
        return None
    sweep, (table, notes) = results.sweep, stored
    if not set(selection) <= {*notes.axes, *notes.fixed}:
        return None
    table = table.loc[matching(with_fixed(table, notes), selection).index]
    report = ThresholdReport(results.path, sweep.model.spec, sweep.settings.duration, table, notes)
    return report if len(table) else None


def threshold_rows(results: Results, arguments: Arguments) -> Rows:
    table, _ = select_thresholds(results, arguments)
    return Rows(list(table.columns), [table])


def with_fixed(table: pd.DataFrame, notes: Notes) -> pd.DataFrame:
    """The table with a column for every parameter but the one that was searched."""
    nan = float("nan")
    return table.assign(**{name: nan if it is None else it for name, it in notes.fixed.items()})


def _require_known(results: Results, parameters: pd.DataFrame, selection: Selection) -> None:
    for name, values in selection.items():
        if name in parameters and not parameters[name].isin(values).any():
            known = [value(each) for each in sorted(parameters[name].dropna().unique())]
            offer = listing(known) if len(known) <= MAX_OFFERED else f"{known[0]} to {known[-1]}"
            raise InputError(
                f"No threshold in {results.path} has {assignments({name: values})}. "
                f"They were found for {offer}."
            )
