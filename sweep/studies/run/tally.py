"""How often each value of a column comes up, such as the faces of a die."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from sweep.models.spec import Spec
from sweep.view import text
from sweep.view.text import paragraph, value

MAX_VARIANTS = 16
FEW = 30  # runs. Fewer are counted, and not given as shares


def tally_lines(runs: pd.DataFrame, spec: Spec, varying: Sequence[str]) -> list[str]:
    """With a row for each variant of the subject, if there are few."""
    own = [name for name in varying if name.partition(".")[0] == spec.subject]
    if own and len(runs[own].drop_duplicates()) > MAX_VARIANTS:
        own = []
    columns = (it for it in spec.summary if it.name in spec.tallies and runs[it.name].nunique() > 1)
    return text.sections(_table(runs, column.name, column.meaning, own) for column in columns)


def _table(runs: pd.DataFrame, name: str, meaning: str, by: list[str]) -> list[str]:
    labels = pd.Series("", runs.index)
    if by:  # worded once for each variant, since there may be millions of runs
        variants = runs[by].drop_duplicates().map(value).agg(" ".join, axis=1).to_numpy()
        labels[:] = variants[runs.groupby(by, sort=False, dropna=False).ngroup()]
    counts = pd.crosstab(labels, runs[name].astype(float).fillna(np.inf)).loc[labels.unique()]
    totals = counts.sum(axis=1)
    title, cells = f"Runs by {name}, {meaning}", counts.astype(str)
    if totals.min() >= FEW:
        shares = counts.div(totals, axis=0)
        chance = 1.96 * np.sqrt((shares * (1 - shares)).div(totals, axis=0).to_numpy().max())
        title += f" (if the launches are random, give or take {chance:.1%} at 95%)"
        cells = shares.map("{:.1%}".format)
    heading = ["none" if np.isinf(each) else value(each) for each in map(float, counts.columns)]
    rows = [[" ".join(map(value, by)), *heading], *cells.reset_index().to_numpy().tolist()]
    return [*paragraph(title), *text.folded_table(rows)]
