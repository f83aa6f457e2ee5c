"""`sweep show`: the findings or the rows of whatever a results folder holds."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from sweep.config.arguments import Arguments
from sweep.report.files import Rows
from sweep.report.findings import Findings
from sweep.report.text import assignments
from sweep.store import Results
from sweep.store.results import read_selection, select_runs
from sweep.studies.answers import list_answers
from sweep.studies.fit.study import FitStudy
from sweep.studies.optimize.study import OptimizeStudy
from sweep.studies.run.findings import run_findings
from sweep.studies.study import Search
from sweep.studies.threshold.findings import threshold_findings, threshold_findings_for_runs
from sweep.studies.threshold.stored import select_thresholds

MOST_LISTED = 8  # answers, under a report
SEARCHES: tuple[type[Search[Any]], ...] = (FitStudy, OptimizeStudy)


def stored_search(results: Results) -> tuple[type[Search[Any]], Any] | None:
    """The search that a folder with no grid of its own is about, and its result."""
    for search in () if results.sweep.points.count else SEARCHES:
        if result := search.load(results):
            return search, result
    return None


def stored_findings(
    results: Results,
    arguments: Arguments = (),
    thresholds: bool = False,
    x: str | None = None,
    y: str | None = None,
    color: str | None = None,
) -> list[Findings]:
    """The findings of a stored search or of the matching runs, and a list of any other answers."""
    found: list[Findings]
    if thresholds:
        found, shown = [threshold_findings(results, arguments)], "threshold"
    elif not arguments and (stored := stored_search(results)):
        search, result = stored
        found, shown = [search.findings(result)], search.command
    else:
        selection, shown = read_selection(results, arguments), "threshold"
        found = [*filter(None, [threshold_findings_for_runs(results, selection)])]
        if results.sweep.points.count or not found:
            found.insert(0, run_findings(results, selection, x, y, color))
    if arguments or results.answer:
        return found
    listed = list_answers(results, MOST_LISTED)
    has_others = any(not each.newest or each.command != shown for each in listed.answers)
    return [*found, listed] if has_others else found


def stored_rows(results: Results, arguments: Arguments = (), thresholds: bool = False) -> Rows:
    """The same as a table, for export. Runs are read a batch at a time."""
    if thresholds:
        table = select_thresholds(results, arguments)[0]
    elif not arguments and (found := stored_search(results)):
        table = found[1].table
    else:
        names = ["run_id", *results.sweep.points.label_names]
        chosen = select_runs(results, read_selection(results, arguments), names, each_case=True)
        return Rows(results.schema.names, _batches(results, chosen[names]))
    return Rows(list(table.columns), [table])


def _batches(results: Results, chosen: pd.DataFrame) -> Iterator[pd.DataFrame]:
    """The whole row of each chosen run, with the number and the labels that it was chosen by."""
    run_ids = pd.Index(chosen["run_id"].unique())
    for table in results.batches():
        wanted = run_ids.get_indexer(pd.Index(table["run_id"].to_numpy())) >= 0
        rows = table.filter(wanted).to_pandas()
        if len(labels := chosen.columns[1:]):
            rows = rows.drop(columns=labels).merge(chosen, on="run_id")[rows.columns]
        yield rows


def answer_rows(results: Results) -> Rows:
    """The list of answers as a table, for export."""
    table = list_answers(results).table()
    table = table.assign(path=table["path"].map(str), asked=table["asked"].map(assignments))
    return Rows(list(table.columns), [table])
