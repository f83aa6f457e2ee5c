"""What there is to say about stored results."""

import numpy as np
import pandas as pd

from sweep.store import Results
from sweep.store.select import beyond_grid, select_runs
from sweep.studies.run.report import Report
from sweep.studies.soundness import caveats
from sweep.view.slices import Selection, choose_slice, numeric_column, typical_run, unmapped_event

SELDOM = 0.1  # of the runs: a tumbling body may hold a flip now and then by chance


def make_report(
    results: Results,
    selection: Selection,
    x: str | None = None,
    y: str | None = None,
    color: str | None = None,
) -> Report:
    sweep = results.sweep
    spec, varying = sweep.model.spec, sweep.points.varying
    if beyond_grid(selection):
        varying = [name for name in results.parameters if _varies(results, name)]
    summary = [column.name for column in spec.summary]
    columns = ["run_id", "in_grid", *sweep.points.varying, *varying, *summary]
    runs = select_runs(results, selection, columns)

    if color is None and (event := unmapped_event(runs, spec)):
        color = event.time

    def subject_of(row: int) -> object:
        return sweep.runs(results.rows(runs["run_id"].iloc[row])).subjects[0]

    return Report(
        folder=results.path,
        sweep=sweep,
        grid_size=results.grid_size,
        varying=varying,
        timing=results.timing,
        selection=selection,
        runs=runs,
        slice=choose_slice(runs, sweep, x, y),
        example=typical_run(runs, spec, varying) if len(runs) else None,
        advice=[] if selection else _advice(results, runs),
        caveats=caveats(sweep.model, runs, subject_of),
        color=None if color is None else numeric_column(spec, color),
        outdated=results.outdated_runs(),
    )


def _varies(results: Results, name: str) -> bool:
    return results.runs([name])[name].nunique(dropna=False) > 1


def _advice(results: Results, runs: pd.DataFrame) -> list[str]:
    sweep, spec = results.sweep, results.sweep.model.spec
    if any(_varies(results, name) for name in sweep.subject_keys(runs.columns)[1:]):
        return []  # what stops one variant needn't stop the others
    eventful = runs[[event.name for event in spec.events]].any(axis=1)
    designs = runs.get(spec.subject, np.zeros(len(runs)))
    sentences = []
    for _, shown in eventful.groupby(designs, sort=False, observed=True):
        if shown.mean() < SELDOM:
            run = results.run(runs["run_id"][shown.index[0]])
            sentences += sweep.model.advice(sweep.runs(pd.DataFrame([run])).subjects[0])
    return sentences
