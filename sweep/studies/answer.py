"""What a folder with no grid is about, if that is a fit or an optimization."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import pandas as pd

from sweep.store import Results
from sweep.studies.fit.report import fit_lines
from sweep.studies.fit.stored import stored_fit
from sweep.studies.optimize.report import optimum_lines
from sweep.studies.optimize.stored import stored_optimum


class Answer(NamedTuple):
    lines: Callable[[], list[str]]
    table: pd.DataFrame
    run_id: int | None
    remark: str  # on that run


def stored_answer(results: Results) -> Answer | None:
    if results.sweep.points.count:
        return None
    if fit := stored_fit(results):
        lines = partial(fit_lines, fit, results.path)
        return Answer(lines, fit.table, fit.run_id, "This is the best run of the fit.")
    if optimum := stored_optimum(results):
        lines = partial(optimum_lines, optimum, results.path)
        return Answer(lines, optimum.designs, optimum.run_id, "This is the best design.")
    return None
