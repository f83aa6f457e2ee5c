"""Every design that has been tried, and their order of merit."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from sweep.models.backend import Floats
from sweep.studies.optimize.scorer import Scorer

MERIT = ["violation", "shortfall", "cost"]  # each counts only where those before it are equal


class Archive:
    def __init__(self, scorer: Scorer) -> None:
        self.scorer, self.variables = scorer, scorer.question.variables
        self.table = pd.DataFrame()  # by design_id
        self.robust = pd.DataFrame(columns=MERIT, dtype=float)  # of a design with its neighbours
        self._ids: dict[bytes, int] = {}
        self._rounds = 0

    def __len__(self) -> int:
        return len(self.table)

    def values(self, ids: Sequence[int] | pd.Index) -> Floats:
        return self.table[self.variables.names].to_numpy(float)[ids]

    def add(self, designs: Floats, near: Floats | None = None) -> pd.Index:
        """Their ids. The new ones are scored. `near` is the id that each is a neighbour of."""
        keys, new = [each.tobytes() for each in designs], list[int]()
        for row, key in enumerate(keys):
            if key not in self._ids:
                self._ids[key] = len(self) + len(new)
                new.append(row)
        if new:
            scores = with_costs(self.scorer, self.scorer.score(designs[new]))
            rows = self.variables.frame(designs[new]).join(scores)
            rows = rows.assign(
                round=self._rounds, neighbour_of=np.nan if near is None else near[new]
            )
            self.table = pd.concat([self.table, rows], ignore_index=True) if len(self) else rows
        self._rounds += 1
        return pd.Index([self._ids[key] for key in keys], dtype=int)

    def neighbours(self, ids: Sequence[int] | pd.Index) -> np.ndarray:
        """The ids of theirs, by design. This gives each design its robust merit."""
        stars = np.array([self.variables.neighbours(each) for each in self.values(ids)])
        count = stars.shape[1]
        near = np.repeat(np.asarray(ids, float), count)
        found = np.reshape(self.add(stars.reshape(-1, stars.shape[2]), near), (len(ids), count))
        for own, others in zip(ids, found, strict=True):
            self.robust.loc[own] = together(self.table.loc[[own, *others]])
        return found

    def ranked(self, ids: pd.Index | None = None) -> pd.Index:
        """By their own merit. By default all that lie within the bounds, and can be made."""
        if ids is None:
            values = self.values(self.table.index)
            within = (values == self.variables.allowed(values)).all(axis=1)
            ids = self.table.index[within & np.isfinite(self.table["violation"])]
        return by_merit(self.table.loc[ids.unique()])

    def spaced(self, ids: pd.Index, count: int, gap: float) -> pd.Index:
        """The first of these, without any that is within `gap` of the unit cube of an earlier."""
        cube, chosen = self.values(ids) / self.variables.range, list[int]()
        for row, point in enumerate(cube):
            if len(chosen) < count and (abs(cube[chosen] - point).max(axis=1) > gap).all():
                chosen.append(row)
        return ids[chosen]


def with_costs(scorer: Scorer, scores: pd.DataFrame) -> pd.DataFrame:
    return scores.assign(cost=(scorer.question.goal.sign * scores["score"]).fillna(np.inf))


def by_merit(table: pd.DataFrame) -> pd.Index:
    return table.sort_values(MERIT, kind="stable").index


def together(family: pd.DataFrame) -> "pd.Series[float]":
    """The merit of the first design, which is as good as the worst of these.

    A neighbour that can't be described, as with a negative radius, can't be printed either.
    """
    family = pd.concat([family[:1], family[1:][family["status"][1:] != "impossible"]])
    apart = family["status"] == "apart"
    violations = family["violation"].mask(apart, 0)
    return pd.Series([violations.mean(), family["shortfall"].mean(), family["cost"].max()], MERIT)
