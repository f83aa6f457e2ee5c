"""The search: differential evolution, first for the best score and then for the best worst case.

The best score usually lies on a cliff, a hair from where the top no longer works. So the second
half ranks each design by the worst of its neighbours, which are a printing tolerance away.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from sweep.models.backend import Floats
from sweep.studies.optimize.scorer import Care, Scorer

# Every design that has been tried, and their order of merit.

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


GENERATIONS = 24  # that the budget would pay for
EXPLORING = 0.5  # of the budget
FIRST_GAP, LAST_GAP = 0.12, 0.005  # of the bounds, between two parents
MAX_ROUNDS = 40
CROSSOVER = 0.9


def search(archive: Archive) -> None:
    from scipy.stats import qmc

    question, variables = archive.scorer.question, archive.variables
    rng, size = np.random.default_rng(question.seed), max(8, question.budget // GENERATIONS)
    points = qmc.Sobol(len(variables.names), rng=rng).random_base2(question.budget.bit_length())
    fresh = variables.allowed(variables.low + points * variables.range)
    start = [variables.allowed(variables.written[None])] * bool(
        np.isfinite(variables.written).all()
    )
    archive.add(np.vstack([*start, fresh[: 3 * size]]))
    used, parents = 3 * size, max(4, size // 4)
    for _ in range(MAX_ROUNDS):
        # Until there are enough that work, half of each generation looks everywhere.
        working = archive.table["status"].eq("ok").sum()
        limit = question.budget * (EXPLORING if working and variables.tolerances.any() else 1)
        if (room := min(size, int(limit) - len(archive))) <= 0:
            break
        gap = FIRST_GAP * (LAST_GAP / FIRST_GAP) ** (len(archive) / limit)
        best = archive.spaced(archive.ranked(), parents, gap)
        strangers = room if len(best) < 2 else room // 2 * (working < parents)
        children = _bred(archive, best, room - strangers, rng)
        archive.add(np.vstack([children, fresh[used : used + strangers]]))
        used += strangers
    _harden(archive, size, rng)


def _harden(archive: Archive, size: int, rng: np.random.Generator) -> None:
    question, table = archive.scorer.question, archive.table
    star = max(1, 2 * int(np.count_nonzero(archive.variables.tolerances)))
    count, ranked = max(2, size // star), archive.ranked()
    ranked = archive.spaced(ranked[table["status"][ranked] == "ok"], 4 * size, 2 * LAST_GAP)
    # Those that aren't quite the best are often further from the cliff.
    picks = np.geomspace(1, max(len(ranked), 1), 2 * count).round().astype(int) - 1
    trial = ranked[np.unique(picks)[: len(ranked)]]
    for _ in range(MAX_ROUNDS):
        room = (question.budget - len(archive)) // star
        if len(trial := trial[: max(room, archive.robust.empty)]):
            stepped = _stepped_back(archive, trial, archive.neighbours(trial), rng)
        elif archive.robust.empty or room <= 0:
            return
        best = archive.spaced(by_merit(archive.robust), max(4, count), LAST_GAP)
        room = max(0, question.budget - len(archive) - star)
        back = archive.add(stepped[:room])
        bred = archive.add(_bred(archive, best, min(size // 2, max(0, room - len(back))), rng))
        # No design does better with its neighbours than alone.
        bar = archive.robust.loc[best[min(2, len(best) - 1)]]
        bar = bar["cost"] if bar["violation"] == bar["shortfall"] == 0 else np.inf
        back, bred = (_promising(archive, each, bar) for each in (back, bred))
        trial = back[: count // 2 + 1].append(pd.Index(rng.permutation(bred))).unique()[:count]


def _promising(archive: Archive, ids: pd.Index, cost: float) -> pd.Index:
    own = archive.table.loc[archive.ranked(ids.difference(archive.robust.index))]
    return own.index[(own["status"] == "ok") & (own["cost"] < cost)]


def _bred(archive: Archive, best: pd.Index, count: int, rng: np.random.Generator) -> Floats:
    """By DE/current-to-pbest/1/bin. The parents are in order of merit."""
    variables, parents = archive.variables, archive.values(best)
    if not len(parents):
        return parents
    own, one, other = parents[rng.integers(len(parents), size=(3, count))]
    leader = parents[rng.integers(max(1, len(parents) // 5), size=count)]
    weights = rng.uniform(0.3, 1, (count, 1))
    mutants = own + weights * (leader - own + one - other)
    mutants += rng.normal(0, LAST_GAP, mutants.shape) * variables.range
    return variables.allowed(np.where(rng.random(own.shape) < CROSSOVER, mutants, own))


def _stepped_back(
    archive: Archive, ids: pd.Index, neighbours: np.ndarray, rng: np.random.Generator
) -> Floats:
    """Each design, moved away from those of its neighbours that do it the most harm."""
    table, variables = archive.table, archive.variables
    status = table["status"].to_numpy()
    costs = np.select([status == "ok", status == "impossible"], [table["cost"], -np.inf], np.inf)
    harm = costs[neighbours] - costs[ids][:, None]
    less, more = np.split(
        (harm > 0) & (harm >= harm.max(axis=1, initial=0)[:, None] / 2), 2, axis=1
    )
    moves = np.zeros((len(ids), len(variables.names)))
    moves[:, variables.tolerances > 0] = less.astype(int) - more
    moves *= rng.uniform(0.5, 1.5, moves.shape) * variables.tolerances
    return variables.allowed(archive.values(ids) + moves)


# The finalists again, closely: at half the step, and with each dimension off by the tolerance.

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
