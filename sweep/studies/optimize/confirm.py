"""The finalists again, closely: at half the step, and with each dimension off by the tolerance."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from sweep.studies.optimize.archive import Archive, by_merit, together, with_costs
from sweep.studies.optimize.scorer import Care

FINALISTS, MAX_HEATS = 4, 3
APART = 0.01  # of the bounds, between two finalists
AS_EXPECTED = 0.02  # of a score


class Winner(NamedTuple):
    design_id: int
    own: "pd.Series[float]"  # its row of scores
    finer: "pd.Series[float]"  # the same at half the step
    longer: "pd.Series[float]"  # and in twice the time
    neighbours: pd.DataFrame  # theirs at half the step, after their variables


def confirm(archive: Archive) -> Winner | None:
    scorer, variables = archive.scorer, archive.variables
    waiting = archive.spaced(by_merit(archive.robust), FINALISTS * MAX_HEATS, APART)
    step = 0.5 if scorer.question.sweep.model.spec.converges else 1
    merits, families = {}, {}
    while len(waiting):
        heat, waiting = waiting[:FINALISTS], waiting[FINALISTS:]
        designs = archive.values(heat)
        stars = np.vstack([[each, *variables.neighbours(each)] for each in designs])
        scorer.evaluator.observer.begin("Confirming the best", len(designs) + len(stars))
        usual = variables.frame(designs).join(scorer.score(designs, Care(True)))
        finer = variables.frame(stars).join(scorer.score(stars, Care(True, step)))
        for n, rows in enumerate(np.split(finer.index, len(heat))):
            if usual["status"][n] == "ok":
                family = with_costs(scorer, pd.concat([usual.loc[[n]], finer.loc[rows]]))
                families[heat[n]], merits[heat[n]] = family, together(family.reset_index())
        table = pd.DataFrame(merits.values(), list(merits), archive.robust.columns)
        if len(table) and len(waiting):
            best, hope = table.loc[by_merit(table)[0]], archive.robust["cost"][waiting[0]]
            if not best.iloc[:2].any() and best["cost"] <= hope + AS_EXPECTED * abs(hope):
                break
    if not merits:
        return None
    family = families[winner := by_merit(table)[0]]
    longer = scorer.score(archive.values([winner]), Care(True, time=2)).iloc[0]
    return Winner(int(winner), family.iloc[0], family.iloc[1], longer, family.iloc[2:])
