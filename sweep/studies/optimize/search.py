"""The search: differential evolution, first for the best score and then for the best worst case.

The best score usually lies on a cliff, very near to where the top no longer works. So the second
half ranks each design by the worst of its neighbours, which are a printing tolerance away. Then a
few finalists are scored again precisely.

Limits on the body are judged with no run, so a design that they rule out costs none of the budget.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.random import Generator

from sweep.models.backend import Floats
from sweep.studies.optimize.limits import Repair
from sweep.studies.optimize.question import Variables
from sweep.studies.optimize.scorer import PRECISE, Scorer

RANKING = ["violation", "shortfall", "cost"]  # designs are ordered lexicographically by these
GENERATIONS = 24  # the population size is the budget divided by this
NOMINAL_SHARE = 0.5  # of the budget is spent before neighbours count
# The least distance between parents, as a share of the bounds. It shrinks as the search converges.
FIRST_GAP, LAST_GAP = 0.12, 0.005
MAX_ROUNDS = 40  # generations in each half of the search
CROSSOVER = 0.9  # the probability that a child takes a variable from the mutant
FINALISTS, MAX_FINAL_ROUNDS = 4, 3  # finalists in each round of `confirm`, and its most rounds
FINALIST_GAP = 0.01  # the least distance between finalists, as a share of the bounds
SCOUTS = 16  # designs for each variable, with which the search for an allowed body begins
STRIDES = (1, 1 / 4, 1 / 16, 1 / 64, 1 / 256)  # of that search, as shares of the bounds
MAX_STALLS, LEAST_GAIN = 2, 1e-4  # it ends after so many rounds that cut the violation by less
GOOD_ENOUGH = 0.02  # confirming ends once no other finalist promises to be better by this share


class Archive:
    """Every design that has been scored. A design's id is its row in `table`."""

    def __init__(self, scorer: Scorer) -> None:
        self.scorer, self.variables = scorer, scorer.question.variables
        self.population = max(8, scorer.question.budget // GENERATIONS)
        self.table = pd.DataFrame()
        self.robust = pd.DataFrame(columns=RANKING, dtype=float)  # `_worst_case` of some designs
        self._ids: dict[bytes, int] = {}
        self._rounds = 0

    def __len__(self) -> int:
        return len(self.table)

    @property
    def spent(self) -> int:
        """The number of designs that count against the budget."""
        return int((~self.table["ruled_out"]).sum())

    def allowed(self) -> pd.Index:
        """The `ranked` designs whose bodies meet the limits."""
        ranked = self.ranked()
        return ranked[~self.table["ruled_out"][ranked]]

    def repair(self, ids: pd.Index) -> Repair:
        """The repair of designs near the first of these."""
        return Repair.around(self.values(ids[:1])[0], self.scorer)

    def values(self, ids: list[int] | pd.Index) -> Floats:
        return self.table[self.variables.names].to_numpy(float)[ids]

    def add(self, designs: Floats, neighbour_of: Floats | None = None) -> pd.Index:
        """Score the new ones among these designs as one round, and return the ids of all."""
        keys, new = [each.tobytes() for each in designs], list[int]()
        for row, key in enumerate(keys):
            if key not in self._ids:
                self._ids[key] = len(self) + len(new)
                new.append(row)
        if new:
            centres = np.nan if neighbour_of is None else neighbour_of[new]
            rows = self.scorer.score(designs[new]).assign(round=self._rounds, neighbour_of=centres)
            self.table = pd.concat([self.table, rows], ignore_index=True) if len(self) else rows
        self._rounds += 1
        return pd.Index([self._ids[key] for key in keys], dtype=int)

    def add_neighbours(self, ids: pd.Index) -> np.ndarray:
        """Score these designs' neighbours, and update `robust`. Returns a row of ids for each."""
        neighbours = np.array([self.variables.neighbours(each) for each in self.values(ids)])
        _, count, size = neighbours.shape
        added = self.add(neighbours.reshape(-1, size), np.repeat(np.asarray(ids, float), count))
        found = np.reshape(added, (len(ids), count))
        for centre, others in zip(ids, found, strict=True):
            self.robust.loc[centre] = _worst_case(self.table.loc[[centre, *others]])
        return found

    def ranked(self) -> pd.Index:
        """The ids of all designs that lie within the bounds and can be made, best first."""
        values = self.values(self.table.index)
        within = (values == self.variables.snapped(values)).all(axis=1)
        return best_first(self.table[within & np.isfinite(self.table["violation"])])

    def spaced(self, ids: pd.Index, count: int, gap: float) -> pd.Index:
        """Pick up to `count` ids greedily, over `gap` apart in the max norm of the unit cube."""
        points, chosen = self.values(ids) / self.variables.range, list[int]()
        for row, point in enumerate(points):
            if len(chosen) < count and (abs(points[chosen] - point).max(axis=1) > gap).all():
                chosen.append(row)
        return ids[chosen]


class Winner(NamedTuple):
    """The best design, and its rows of precise scores."""

    design_id: int
    trials: pd.DataFrame  # the design, the design at half the step, and its neighbours at that step
    longer: "pd.Series[float]"  # the design at twice the duration


def approach_limits(archive: Archive, rng: Generator) -> None:
    """Seek a body that meets the limits, or else the nearest: a pattern search with children."""
    variables = archive.variables
    count = SCOUTS * len(variables.names)
    archive.scorer.evaluator.observer.begin("Measuring designs", 6 * count)
    archive.add(np.vstack([_initial(variables), _sobol(variables, count, rng)[:count]]))
    strides = np.vstack([np.diag(share * variables.range) for share in STRIDES])
    least, stalls = np.inf, 0
    for _ in range(MAX_ROUNDS):
        if len(archive.allowed()) or (ranked := archive.ranked()).empty:
            return
        before, least = least, archive.table["violation"][ranked[0]]
        stalls = stalls + 1 if least > before - LEAST_GAIN else 0
        if stalls == MAX_STALLS:
            return
        nearest, parents = archive.values(ranked[:1]), archive.spaced(ranked, 8, FIRST_GAP)
        children = np.vstack([nearest, _offspring(archive, parents, count // 4, rng)])
        pattern = variables.snapped(nearest + np.vstack([-strides, strides]))
        archive.add(np.vstack([archive.repair(ranked)(children), pattern]))


def evolve(archive: Archive, rng: Generator, allowed: Floats) -> None:
    """Score a Sobol sample, and evolve it and the `allowed` designs toward the best score."""
    budget, variables, size = archive.scorer.question.budget, archive.variables, archive.population
    sobol = _sobol(variables, budget, rng)
    used, parent_count = 3 * size, max(4, size // 4)
    if len(allowed):  # so that a third of the sample lies on the limits, or else within them
        sobol[:size] = Repair.around(allowed[0], archive.scorer)(sobol[:size])
    archive.add(np.vstack([_initial(variables), allowed[:size], sobol[:used]]))
    for _ in range(MAX_ROUNDS):
        working = archive.table["status"].eq("ok").sum()
        limit = budget * (NOMINAL_SHARE if working and variables.tolerances.any() else 1)
        if (room := min(size, int(limit) - archive.spent)) <= 0:
            break
        gap = FIRST_GAP * (LAST_GAP / FIRST_GAP) ** (archive.spent / limit)
        parents = archive.spaced(archive.ranked(), parent_count, gap)
        # Until enough designs work, part of each generation is new Sobol points.
        fresh = room // 2 if working < parent_count else 0
        fresh = room if len(parents) < 2 else fresh
        children = _offspring(archive, parents, room - fresh, rng)
        children = np.vstack([children, sobol[used : used + fresh]])
        archive.add(archive.repair(parents)(children) if len(parents) else children)
        used += fresh


def make_robust(archive: Archive, rng: Generator) -> None:
    """Spend the rest of the budget on the best worst case among a design and its neighbours."""
    budget, size = archive.scorer.question.budget, archive.population
    per_design = max(1, 2 * int(np.count_nonzero(archive.variables.tolerances)))  # neighbours
    count, ranked = max(2, size // per_design), archive.ranked()
    ranked = archive.spaced(ranked[archive.table["status"][ranked] == "ok"], 4 * size, 2 * LAST_GAP)
    # Designs that aren't quite the best are often farther from the cliff.
    picks = np.geomspace(1, max(len(ranked), 1), 2 * count).round().astype(int) - 1
    trial = ranked[np.unique(picks)[: len(ranked)]]
    for _ in range(MAX_ROUNDS):
        affordable = (budget - archive.spent) // per_design
        if len(trial := trial[: max(affordable, 1 if archive.robust.empty else 0)]):
            backed_off = _backed_off(archive, trial, archive.add_neighbours(trial), rng)
        elif archive.robust.empty or affordable <= 0:
            return
        # A round with nothing to try goes on with the last round's `backed_off`.
        parents = archive.spaced(best_first(archive.robust), max(4, count), LAST_GAP)
        room, repair = max(0, budget - archive.spent - per_design), archive.repair(parents)
        moved = archive.add(repair(backed_off[:room]))
        child_count = min(size // 2, max(0, room - len(moved)))
        children = archive.add(repair(_offspring(archive, parents, child_count, rng)))
        # Only a design that beats the third best worst case is worth scoring the neighbours of.
        rival = archive.robust.loc[parents[:3][-1]]
        cutoff = rival["cost"] if rival["violation"] == rival["shortfall"] == 0 else np.inf
        moved, children = (_promising(archive, each, cutoff) for each in (moved, children))
        trial = moved[: count // 2 + 1].append(pd.Index(rng.permutation(children))).unique()[:count]


def confirm(archive: Archive) -> Winner | None:
    """Score the finalists precisely, with their neighbours at half the step, and pick the best."""
    scorer, variables = archive.scorer, archive.variables
    waiting = archive.spaced(best_first(archive.robust), FINALISTS * MAX_FINAL_ROUNDS, FINALIST_GAP)
    half_step = PRECISE._replace(step=0.5 if scorer.question.sweep.model.spec.converges else 1)
    trials, worst_cases = {}, pd.DataFrame(columns=RANKING, dtype=float)
    while len(waiting):
        finalists, waiting = waiting[:FINALISTS], waiting[FINALISTS:]
        designs = archive.values(finalists)
        stencils = np.vstack([[each, *variables.neighbours(each)] for each in designs])
        scorer.evaluator.observer.begin("Confirming the best", len(designs) + len(stencils))
        nominal, finer = scorer.score(designs, PRECISE), scorer.score(stencils, half_step)
        for n, rows in enumerate(np.split(finer.index, len(finalists))):
            if nominal["status"][n] == "ok":
                scores = pd.concat([nominal.loc[[n]], finer.loc[rows]], ignore_index=True)
                trials[finalists[n]], worst_cases.loc[finalists[n]] = scores, _worst_case(scores)
        if trials and len(waiting):
            violation, shortfall, cost = worst_cases.loc[best_first(worst_cases)[0]]
            promised = archive.robust["cost"][waiting[0]]
            if not (violation or shortfall) and cost <= promised + GOOD_ENOUGH * abs(promised):
                break
    if not trials:
        return None
    winner = best_first(worst_cases)[0]
    longer = scorer.score(archive.values([winner]), PRECISE._replace(duration=2))
    return Winner(int(winner), trials[winner], longer.iloc[0])


def best_first(table: pd.DataFrame) -> pd.Index:
    return table.sort_values(RANKING, kind="stable").index


def _worst_case(rows: pd.DataFrame) -> "pd.Series[float]":
    """The robust RANKING values of the design in the first row, whose neighbours are the others.

    An impossible neighbour, as with a negative radius, can't be printed, so it doesn't count. One
    that a limit rules out counts by its violation alone, since it wasn't run.
    """
    rows = pd.concat([rows[:1], rows[1:][rows["status"][1:] != "impossible"]])
    violations = rows["violation"].mask(rows["status"] == "apart", 0)
    run = rows[~rows["ruled_out"]]
    return pd.Series([violations.mean(), run["shortfall"].mean(), run["cost"].max()], RANKING)


def _initial(variables: Variables) -> Floats:
    """The starting design within the bounds, or no design if its file lacks a variable."""
    return variables.snapped(variables.initial[None])[: int(np.isfinite(variables.initial).all())]


def _sobol(variables: Variables, count: int, rng: Generator) -> Floats:
    """A Sobol sample of the bounds, of more than `count` designs."""
    from scipy.stats import qmc

    points = qmc.Sobol(len(variables.names), rng=rng).random_base2(count.bit_length())
    return variables.snapped(variables.low + points * variables.range)


def _promising(archive: Archive, ids: pd.Index, cutoff: float) -> pd.Index:
    """The designs with no worst case yet, whose nominal cost is under `cutoff`, best first."""
    rows = archive.table.loc[ids.difference(archive.robust.index)]
    return best_first(rows[(rows["status"] == "ok") & (rows["cost"] < cutoff)])


def _offspring(archive: Archive, ids: pd.Index, count: int, rng: Generator) -> Floats:
    """Children by DE/current-to-pbest/1/bin, of parents that are given best first."""
    variables, parents = archive.variables, archive.values(ids)
    if not len(parents):
        return parents
    current, one, other = parents[rng.integers(len(parents), size=(3, count))]
    leader = parents[rng.integers(max(1, len(parents) // 5), size=count)]
    weights = rng.uniform(0.3, 1, (count, 1))
    mutants = current + weights * (leader - current + one - other)
    mutants += rng.normal(0, LAST_GAP, mutants.shape) * variables.range
    return variables.snapped(np.where(rng.random(current.shape) < CROSSOVER, mutants, current))


def _backed_off(archive: Archive, ids: pd.Index, neighbours: np.ndarray, rng: Generator) -> Floats:
    """Each design, moved about one tolerance away from its worst neighbours."""
    table, variables = archive.table, archive.variables
    status = table["status"].to_numpy()
    costs = np.select([status == "ok", status == "impossible"], [table["cost"], -np.inf], np.inf)
    harm = costs[neighbours] - costs[ids][:, None]
    is_worst = (harm > 0) & (harm >= harm.max(axis=1, initial=0)[:, None] / 2)
    below, above = np.split(is_worst, 2, axis=1)
    moves = np.zeros((len(ids), len(variables.names)))
    moves[:, variables.tolerances > 0] = below.astype(int) - above
    moves *= rng.uniform(0.5, 1.5, moves.shape) * variables.tolerances
    return variables.snapped(archive.values(ids) + moves)
