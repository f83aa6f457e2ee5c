"""The threshold and the reliable spin of many designs, which all show the event at the top."""

import numpy as np
import pandas as pd

from sweep.studies.evaluate import Evaluator
from sweep.studies.optimize.question import Question
from sweep.studies.threshold import edges
from sweep.studies.threshold.grid import SearchGrid
from sweep.studies.threshold.probes import Prober
from sweep.studies.threshold.scrutiny import CLOSE
from sweep.studies.threshold.trace import Indices, Trace

QUICK = CLOSE._replace(tolerance=0.004, scanned=8)
STRAYS = 3  # probes are as far apart as their distance from the edge, over this


def find_edges(
    question: Question, evaluator: Evaluator, rows: pd.DataFrame, closely: bool
) -> pd.DataFrame:
    """`closely` is as `sweep threshold` looks. The quick way takes a tenth of the probes."""
    assert question.span
    scrutiny, along = CLOSE if closely else QUICK, str(question.sweep.along)
    grid = SearchGrid.over(question.span, scrutiny.tolerance, scrutiny)
    prober = Prober(evaluator, rows.reset_index(drop=True), along, question.event, grid)

    def quickly(trace: Trace) -> Indices:
        allowed = np.full(len(trace.positions) - 1, np.inf)
        if "threshold" in question.columns:
            allowed[trace.edges[:1]] = 1
        for last in trace.edges[-1:] if "reliable" in question.columns else ():
            allowed[last + 1 :] = (trace.positions[last + 2 :] - trace.positions[last]) / STRAYS
            allowed[last + 1 :] = np.maximum(allowed[last + 1 :], 2)
            allowed[last] = 1
        return edges.cuts(trace.positions, allowed)

    found = []
    for trace in prober.refine(prober.scan(), edges.to_find_band if closely else quickly).values():
        values, misses = grid.values[trace.positions], np.flatnonzero(~trace.happened)
        reliable = np.append(values, np.nan)[misses[-1] + 1 if len(misses) else 0]
        found.append((np.append(values[trace.happened], np.nan)[0], reliable))
    return pd.DataFrame(found, rows.index, ["threshold", "reliable"])
