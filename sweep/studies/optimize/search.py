"""The search: differential evolution, first for the best score and then for the best worst case.

The best score usually lies on a cliff, a hair from where the top no longer works. So the second
half ranks each design by the worst of its neighbours, which are a printing tolerance away.
"""

import numpy as np
import pandas as pd

from sweep.models.backend import Floats
from sweep.studies.optimize.archive import Archive, by_merit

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
