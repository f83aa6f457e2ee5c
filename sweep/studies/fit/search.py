"""The search for points that fit: Levenberg-Marquardt from many starts at once.

Each iteration is two wide batches of runs, one for finite differences and one for trial steps. The
first round starts from the best of many draws from the prior. Later rounds keep what the data fix
of the best points and draw the rest anew, so that the points end up all along the ridges of the
posterior. Each measurement is searched alone, and then their points are drawn together.
"""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from sweep.errors import InputError
from sweep.models.backend import Columns, Floats
from sweep.studies.fit.likelihood import NOISE_FLOOR, ROBUST, Misfit, Noise, is_white, sample_times
from sweep.studies.fit.problem import Problem, probes

FIRST_PROBE = 1e-3  # the step of the first finite differences, in scores
EFFECT, LONGEST_PROBE = 2.0, 0.02  # of later ones; see `probes`
DAMPINGS = np.array([0.1, 1, 10])  # the multiples of its damping that each point tries
FIRST_DAMPING = 10.0
MAX_SCORE = 5.0  # no search goes further into a prior's tail
WINDOWS = (0.15, 0.25, 0.4, 0.6)  # shares of the rows, from the first, that are fitted in turn
MIN_WINDOW = 12  # rows
DRAWS_PER_SUBJECT = 16  # where subjects have to be built
LOOSE = 0.3  # a score whose standard deviation is greater is drawn anew in each round
NEAR = 6.0  # in log-likelihood: a point that is this near the best one fits as well
MANY, MOST = 0.25, 0.75  # shares of a round's starts that fit as well as the best
SETTLED = 0.1  # in log-likelihood: a point that can gain no more than this stops
PATIENCE = 3  # iterations, over which a point's gain is averaged
LEADING = 0.25  # the share of the points that go on however far behind they are
ERROR_SAMPLES = 96  # of the simulation's error
SLOW_MOTIONS = (8.0, 4.0, 2.0, 0.5)  # as from filming at 240 frames a second and reading 30
MIN_CORRELATION, MIN_MISFIT = 2.0, 0.02  # in rows, and of the spread: a better fit is not doubted
FAR_BETTER = 1.25  # another time base must make the residuals smaller by this factor
NEARLY = 2.0  # and bring them within this factor of a good fit's, as its search is short
PULLS = 10.0 ** np.arange(0, 6, 0.5)  # the precisions that draw shared scores together, in turn


class Points(NamedTuple):
    """Points of a search, with each measurement's Gauss-Newton Hessian at each."""

    scores: Floats
    hessians: Floats

    def take(self, rows: np.ndarray | slice) -> "Points":
        return Points(self.scores[rows], self.hessians[rows])

    @staticmethod
    def joined(parts: "list[Points]") -> "Points":
        return Points(*map(np.concatenate, zip(*parts, strict=True)))


def search(problem: Problem) -> tuple[Problem, Points]:
    """Points that fit, the best first, and the problem with the noise that they show."""
    count = len(problem.misfits)
    labels = [f"Searching {n + 1} of {count}" for n in range(count)] if count > 1 else ["Searching"]
    alone = [search_one(problem.alone(n), label) for n, label in enumerate(labels)]
    misfits, noises = [it.misfits[0] for it, _ in alone], [it.noises[0] for it, _ in alone]
    problem, found = replace(problem, misfits=misfits, noises=noises), [it for _, it in alone]
    if count == 1:
        return problem, found[0]
    work = count * _work(problem, problem.effort.starts, len(PULLS) + problem.effort.iterations)
    compute = partial(_drawn_together, problem, found)
    points = Points(
        **problem.stage("Joining the launches", work, compute, *(it[0] for it in found))
    )
    return problem, ranked(problem, points)[0]


def search_one(problem: Problem, activity: str) -> tuple[Problem, Points]:
    """Search one measurement until many points fit equally well, and a round finds no better."""
    effort, whole = problem.effort, problem
    work = _work(problem, effort.starts, effort.iterations)
    found, is_stalled = _first_round(problem, f"{activity}, round 1"), False
    for number in range(1, effort.rounds + 1):
        problem = with_noise(whole, found)[0]
        found, fits = ranked(problem, found)
        [misfit], [noise] = problem.misfits, problem.noises
        left = noise.discounted(problem.residuals(found.scores[:1, None])[0][0]) / misfit.sizes
        is_noise = all(is_white(left[each]) for each in misfit.columns)
        share = (fits > fits[0] - NEAR).sum() / effort.starts
        is_easy = is_noise and share > MOST
        if is_easy or (is_stalled and share >= MANY and (is_noise or number > 2)):
            break
        if number < effort.rounds:
            again, label = partial(_from_the_best, problem, found), f"round {number + 1}"
            more = Points(**problem.stage(f"{activity}, {label}", work, again, found.scores))
            found, later = ranked(problem, Points.joined([found, more]))
            is_stalled = later[0] - fits[0] < NEAR
    return problem, found


def slow_motion(problem: Problem, residuals: Floats) -> float:
    """The factor by which a measurement's times seem too long, or 0, given its best `residuals`.

    Only a model of real experiments is asked, and only where the best run is poor. The other time
    base has to fit well, and far better than the given one does after the same search.
    """
    [misfit], [noise] = problem.misfits, problem.noises
    relative = residuals / misfit.sizes
    if not problem.unknowns.sweep.model.spec.experiment or problem.unknowns.built:
        return 0
    if noise.times.max() < MIN_CORRELATION or _is_close(misfit, relative):
        return 0
    factor, record = 0.0, misfit.scores(relative)
    for each in (1, *SLOW_MOTIONS):
        elapsed = misfit.elapsed / each
        times = sample_times([elapsed], [misfit.delay], problem.dt)
        other = replace(misfit, elapsed=elapsed, times=times)
        trial = replace(problem, misfits=[other], noises=[Noise.plain(other)])
        best = _first_round(trial, f"Trying the times × {1 / each:g}").scores[:1, None]
        score = other.scores(left := trial.residuals(best)[0][0] / other.sizes)
        if each == 1:
            record = max(record, score) + len(left) * np.log(FAR_BETTER)
        elif score > record and _is_close(other, left, NEARLY):
            factor, record = each, score
    return factor


def _is_close(misfit: Misfit, relative: Floats, margin: float = 1) -> bool:
    """Whether the typical residual is small, or within its scatter or its stated error."""
    stated = np.median(np.nan_to_num(misfit.stated_errors / misfit.sizes))
    scatter = np.median(abs(np.diff(relative)))
    return bool(np.median(abs(relative)) < margin * max(MIN_MISFIT, scatter, stated))


def _first_round(problem: Problem, label: str) -> Points:
    effort = problem.effort
    work = effort.draws + _work(problem, effort.starts, effort.iterations)
    found = Points(**problem.stage(label, work, partial(_from_the_prior, problem)))
    return ranked(problem, found)[0]


def ranked(problem: Problem, points: Points) -> tuple[Points, Floats]:
    """The points from the best to the worst, and their robust log-likelihoods."""
    fits = _fits(problem, _relative(problem, points.scores[:, problem.places]))
    # A typical point of the prior costs nothing, so that the search keeps its variety.
    fits -= np.maximum(points.scores**2 - 4, 0).sum(axis=1) / 2
    order = np.argsort(-fits, kind="stable")
    return points.take(order), fits[order]


def with_noise(problem: Problem, points: Points, among: int = 0) -> tuple[Problem, float]:
    """The problem without the first point's outliers, and with the noise that the first few show.

    The simulation's error is how far a run is from the mean of two at half the step, a hair to
    either side of it. Also gives its systematic part in a typical row, over the noise.
    """
    among = among or max(2, problem.effort.starts // 8)
    rng, count = np.random.default_rng(0), min(ERROR_SAMPLES, 4 * problem.effort.chains)
    count = count // 4 if problem.evaluator.sweep.model.spec.chaotic else count
    some = points.take(np.arange(count) % min(among, len(points.scores)))
    scores = some.scores[:, problem.places]
    steps = probes(some.hessians, EFFECT, LONGEST_PROBE)
    draws = rng.normal(size=(2, *scores.shape)) / np.sqrt(scores.shape[-1])
    draws[..., : problem.unknowns.built] = 0
    moved, hair = np.einsum("snli,nlij->snlj", draws, steps)
    moved[0] = 0
    best = [each[0] for each in problem.residuals(scores[:1])]
    misfits = [it.without_outliers(each) for it, each in zip(problem.misfits, best, strict=True)]
    problem = replace(problem, misfits=misfits)
    coarse = problem.residuals(scores + moved)
    fine = problem.refined().residuals(scores + moved + np.array([hair, -hair]))
    noises, systematic = [], 0.0
    for misfit, own, sides in zip(misfits, coarse, fine, strict=True):
        errors = own - sides.mean(axis=0)
        noises.append(Noise.of(misfit, own[0], errors, len(problem.unknowns.listed) + 1))
        systematic = max(systematic, np.median(abs(np.median(errors, axis=0)) / noises[-1].sizes))
    return replace(problem, noises=noises), systematic


def descend(
    problem: Problem,
    start: Floats,
    hessians: Floats | None,
    anchors: Floats,
    windows: list[float],
    pulls: list[Floats] | None = None,
) -> Points:
    """Levenberg-Marquardt, with an iteration for each of `windows`: the share of the rows it fits.

    It minimizes the robust misfit plus half of the squared distance from `anchors`, in which
    each iteration's `pulls` weight the scores. Once all rows are fitted, a point stops if it has
    settled, or if it is behind and gains too slowly to catch up.
    """
    count, size = len(start), problem.places.shape[1]
    found = Points(start.copy(), np.empty((count, *problem.places.shape, size)))
    damping, active = np.full(count, FIRST_DAMPING), np.arange(count)
    gains, fits = np.full((PATIENCE, count), np.inf), np.zeros(count)
    for number, window in enumerate(windows):
        steps = np.broadcast_to(FIRST_PROBE * np.eye(size), found.hessians.shape)
        if (last := found.hessians if number else hessians) is not None:
            steps = probes(last, EFFECT, LONGEST_PROBE)
        pull = pulls[number] if pulls else np.ones(problem.dimension)
        points, own_anchors = found.scores[active], anchors[active]
        done = _iterate(problem, points, steps[active], own_anchors, damping[active], pull, window)
        found.scores[active], found.hessians[active] = done.points
        damping[active], fits[active] = done.damping, done.fits
        if window == 1 and not pulls:
            gains[number % PATIENCE, active] = done.gains
            behind = (fits.max() - NEAR - fits) * (fits < np.quantile(fits, 1 - LEADING))
            pace, left = gains.mean(axis=0), len(windows) - number
            active = np.flatnonzero(pace * left > behind.clip(SETTLED))
            if not len(active):
                break
    return found


class Iteration(NamedTuple):
    points: Points
    damping: Floats
    gains: Floats  # by how much each point's cost fell
    fits: Floats  # its robust log-likelihood


def _iterate(
    problem: Problem,
    points: Floats,
    steps: Floats,
    anchors: Floats,
    damping: Floats,
    pull: Floats,
    window: float,
) -> Iteration:
    """One iteration of `descend`, with finite differences along `steps`."""
    places, size = problem.places, problem.places.shape[1]
    # The last probe takes all the steps at once, and so shows which rows are rough.
    moves = np.concatenate([0 * steps[:, :, :1], steps, steps.sum(2, keepdims=True)], axis=2)
    probed = _relative(problem, points[:, None, places] + moves.transpose(0, 2, 1, 3))
    hessians, gradient, losses = np.empty(steps.shape), (points - anchors) * pull, []
    for index, (misfit, each) in enumerate(zip(problem.misfits, probed, strict=True)):
        now, changes = each[:, 0], each[:, 1:-1] - each[:, :1]
        used = misfit.progress < max(window, MIN_WINDOW * len(misfit.names) / now.shape[1])
        rough = _running_mean((each[:, -1] - now - changes.sum(axis=1)) ** 2)
        scales = np.sqrt(misfit.scales(now, used) ** 2 + rough * now.shape[1] / size)
        shares = used / problem.noises[index].times
        weights = ROBUST.weights(now, scales) * shares
        inverse, weighted = np.linalg.inv(steps[:, index]), changes * weights[:, None]
        hessians[:, index] = inverse @ (weighted @ changes.mT) @ inverse.mT
        gradient[:, places[index]] += (inverse @ (weighted @ now[..., None]))[..., 0]
        losses.append((now, scales, shares))
    diagonal = (pull + (damping[:, None] * DAMPINGS)[..., None])[..., None] * np.eye(len(pull))
    matrices = problem.joined(hessians)[:, None] + diagonal
    trials = points[:, None] - np.linalg.solve(matrices, gradient[:, None, :, None])[..., 0]
    trials = np.concatenate([points[:, None], trials.clip(-MAX_SCORE, MAX_SCORE)], axis=1)
    costs, tried = ((trials - anchors[:, None]) ** 2 * pull).sum(axis=-1) / 2, []
    reached = _relative(problem, trials[:, 1:, places])
    for (now, scales, shares), each in zip(losses, reached, strict=True):
        tried.append(np.concatenate([now[:, None], each], axis=1))
        costs -= ROBUST.log_likelihood(tried[-1], scales[:, None], NOISE_FLOOR) @ shares
    chosen = np.arange(len(points)), costs.argmin(axis=1)
    return Iteration(
        Points(trials[chosen], hessians),
        (damping * np.array([100, *DAMPINGS])[chosen[1]]).clip(0.1, 1e6),
        costs[:, 0] - costs[chosen],
        _fits(problem, [each[chosen] for each in tried]),
    )


def _fits(problem: Problem, relative: list[Floats]) -> Floats:
    """The robust log-likelihood of each point, given each measurement's relative residuals."""
    each = zip(problem.misfits, problem.noises, relative, strict=True)
    return np.sum([misfit.scores(it) / noise.times.mean() for misfit, noise, it in each], axis=0)


def _relative(problem: Problem, scores: Floats) -> list[Floats]:
    """Residuals as the search compares them."""
    each = zip(problem.misfits, problem.noises, problem.residuals(scores), strict=True)
    return [noise.discounted(residuals) / misfit.sizes for misfit, noise, residuals in each]


def _running_mean(values: Floats) -> Floats:
    from scipy.ndimage import uniform_filter1d

    return np.asarray(uniform_filter1d(values, 9)).clip(0)


def _work(problem: Problem, starts: int, iterations: int) -> int:
    return starts * iterations * (problem.places.shape[1] + 2 + len(DAMPINGS))


def _with_best_delays(problem: Problem, scores: Floats) -> tuple[Floats, Floats]:
    """The scores of one measurement with the best delay for each, and their relative residuals."""
    from scipy.special import ndtri

    [misfit], delays, residuals = problem.misfits, [], []
    for _, _, curves in problem.batches(scores[:, None]):
        delays.append(misfit.best_delays(curves))
        residuals.append(misfit.residuals(curves, delays[-1]))
    if problem.has_delay:
        shares = (np.concatenate(delays) - misfit.delay[0]) / np.ptp(misfit.delay)
        scores = np.column_stack([scores[:, :-1], ndtri(shares.clip(0.005, 0.995))])
    return scores, problem.noises[0].discounted(np.concatenate(residuals)) / misfit.sizes


def _from_the_prior(problem: Problem, rng: Generator) -> Columns:
    """The first round. As an oscillation has false minima, half fit the early rows first."""
    effort, unknowns, [misfit] = problem.effort, problem.unknowns, problem.misfits
    draws = rng.normal(size=(effort.draws, problem.dimension))
    draws[:, [unknowns.names.index(name) for name in unknowns.variants]] = 0
    if unknowns.built and not unknowns.sweep.model.spec.chaotic:
        same = np.arange(effort.draws) // DRAWS_PER_SUBJECT
        draws[:, : unknowns.built] = draws[same, : unknowns.built]
    if not (feasible := unknowns.feasible(draws)).any():
        raise unknowns.infeasible_error(draws[0])
    draws, relative = _with_best_delays(problem, draws[feasible])
    if not np.ptp(whole := misfit.scores(relative)) > 0:
        raise InputError(
            f"No unknown makes any difference to {', '.join(misfit.names)}, or every run "
            "diverges. Look at one of them with `sweep plot`."
        )
    nested = whole + sum(misfit.scores(relative, misfit.progress < it) / it for it in WINDOWS)
    growing = np.repeat(WINDOWS, effort.iterations // 8).tolist()
    found = []
    for fits, windows in ((whole, []), (nested, growing)):
        start = draws[np.argsort(-fits)[: effort.starts // 2]]
        windows = windows + [1.0] * (effort.iterations - len(windows))
        found.append(descend(problem, start, None, 0 * start, windows))
    return Points.joined(found)._asdict()


def _from_the_best(problem: Problem, found: Points, rng: Generator) -> Columns:
    """A later round. Each start is the best of many draws about one of the best points so far."""
    effort = problem.effort
    parents = found.take(
        rng.geometric(8 / max(effort.starts, 16), effort.starts).clip(max=len(found.scores)) - 1
    )
    covariances = np.linalg.inv(parents.hessians[:, 0] + np.eye(problem.dimension))
    deviations = np.sqrt(np.diagonal(covariances, axis1=1, axis2=2))[:, None]
    shape = effort.starts, effort.draws // effort.starts, problem.dimension
    fresh, own = rng.normal(size=shape), parents.scores[:, None]
    # The errors of the subject stay, since the scores that the data fix would have to follow them.
    anew = deviations > LOOSE
    anew[..., [problem.unknowns.names.index(name) for name in problem.unknowns.variants]] = False
    reach = rng.choice([0, 0.03], (shape[0], 1, 1))
    draws = np.where(anew, fresh, own + fresh * reach * (deviations <= LOOSE))
    draws[..., : problem.unknowns.built] = own[..., : problem.unknowns.built]
    draws, relative = _with_best_delays(problem, draws.reshape(-1, shape[2]))
    chosen = problem.misfits[0].scores(relative).reshape(shape[:2]).argmax(axis=1)
    start = draws.reshape(shape)[np.arange(shape[0]), chosen]
    anchors = np.where(anew[:, 0], start, 0)
    return descend(problem, start, None, anchors, [1.0] * (effort.iterations * 3 // 4))._asdict()


def _drawn_together(problem: Problem, found: list[Points], rng: Generator) -> Columns:
    """Combine good points of each measurement, and pull their shared scores to a common value."""
    effort, shared = problem.effort, problem.unknowns.shared
    picks = rng.geometric(4 / max(effort.starts, 8), (len(found), 16 * effort.starts)) - 1
    chosen = [it.take(n.clip(max=len(it.scores) - 1)) for it, n in zip(found, picks, strict=True)]
    # By Laplace's approximation, each point says this of the shared scores.
    means = np.array([it.scores[:, :shared, None] for it in chosen])
    covariances = np.linalg.inv([it.hessians[:, 0] + np.eye(it.scores.shape[1]) for it in chosen])
    precisions = np.linalg.inv(covariances[..., :shared, :shared])
    common = np.linalg.solve(precisions.sum(axis=0), (precisions @ means).sum(axis=0))
    conflict = ((means - common).mT @ precisions @ (means - common)).sum(axis=0).ravel()
    kept = np.argsort(conflict)[: 2 * effort.starts : 3]
    points, hessians = np.empty((len(kept), problem.dimension)), []
    is_shared = np.arange(problem.places.shape[1]) < shared
    pulls = [np.where(is_shared, each, 1) for each in PULLS]
    for index, each in enumerate(it.take(kept) for it in chosen):
        anchors = np.hstack([common[kept, :, 0], each.scores[:, shared:]])
        moved = descend(problem.alone(index), *each, anchors, [1.0] * len(pulls), pulls)
        points[:, problem.places[index]] = moved.scores
        hessians.append(moved.hessians)
    points[:, :shared] = common[kept, :, 0]
    windows = [1.0] * (effort.iterations // 2)
    return descend(problem, points, np.hstack(hessians), 0 * points, windows)._asdict()
