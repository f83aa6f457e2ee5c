"""Sampling of the posterior by many Metropolis chains, whose steps are taken as one batch of runs.

The posterior is a thin, curved ridge. So each chain proposes along the axes of its own Gauss-Newton
Hessian, which is renewed for each round. Given the shared scores the launches are independent, and
some steps move them all at once and accept each by itself.
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from sweep.models.backend import Columns, Floats
from sweep.studies.fit.problem import Problem, probes
from sweep.studies.fit.search import NEAR, Points, descend, ranked, with_noise

SAMPLES = 2000  # from the posterior, which are stored
MAX_R_HAT = 1.1  # under this, the chains agree on an unknown
MIN_EFFECTIVE = 100  # with fewer effective samples, an interval is rough
WARM_UP = 2  # rounds, each with a new estimate of the noise, after which lost chains are replaced
EFFECT, LONGEST_PROBE = 3.0, 0.15  # of the central differences; see `probes`
ACCEPTANCE = 0.35  # the share of the proposals that their lengths are tuned to have accepted
FIRST_LENGTH = 0.0  # the logarithm of a proposal's length, in standard deviations
JITTER = 0.7  # by which that varies at random
TUNING = 2.0  # its change from round to round, over the share of acceptances that was too many
LISTED_SHARE, SOUGHT_SHARE = 0.25, 0.5  # of the joint steps follow such an unknown; see `Problem`
LAUNCH_EVERY = 5  # steps, the launches move apart from the shared scores
LAUNCH_MOVES = (1, 0.1)  # the longest of those moves, in turn: along the ridge, and across it
MIN_FAMILY = 4  # chains that start from one point
THINNING = 3  # steps for each that is kept
DRIFT_WEIGHT = 4  # the halves of a run differ by only half of its whole drift
TINY = 1e-30
MAX_HALVINGS = 3  # of the time step
MAX_STEP_ERROR = 0.5  # of the noise: the step is halved if that moves a typical row by more
HAIR = 0.02  # in scores
POLISHED = 8  # samples from which the best point is sought


@dataclass(frozen=True)
class Posterior:
    problem: Problem  # with the noise and the time step that it was sampled with
    points: Floats  # equally weighted samples
    best: Floats
    r_hat: Floats  # of each score
    effective_samples: Floats  # likewise
    converged: bool  # halving the time step no longer moves the curves

    @property
    def settled(self) -> NDArray[np.bool_]:
        return _settled(self.r_hat, self.effective_samples)


def sample_posterior(whole: Problem, problem: Problem, found: Points) -> Posterior:
    """Sample from the points of a search. `whole` is the problem with its outliers."""
    effort, halvings, converged = problem.effort, 0, True
    found, fits = ranked(problem, found)
    good = (fits > fits[0] - 2 * NEAR * len(problem.misfits) ** 0.5).sum()
    origins = np.arange(effort.chains) % np.clip(good, 1, effort.chains // MIN_FAMILY)
    chains, history = found.take(origins), []
    lengths = np.full((effort.chains, 2 * problem.dimension + 2), FIRST_LENGTH)
    for number in range(effort.sampling_rounds):
        if number < WARM_UP:
            problem, error = with_noise(whole, chains, effort.chains)
            while not (converged := error < MAX_STEP_ERROR) and halvings < MAX_HALVINGS:
                whole, halvings = whole.refined(), halvings + 1
                problem, error = with_noise(whole, chains, effort.chains)
        work = effort.chains * (effort.steps + 2 * problem.places.shape[1]) * len(problem.misfits)
        compute = partial(_round, problem, chains, lengths)
        done = problem.stage(f"Sampling, round {number + 1}", work, compute, *chains, lengths)
        chains, lengths = Points(done["points"][-1], done["hessians"]), done["lengths"]
        if number < WARM_UP:
            order = _without_the_lost(done["log_likelihoods"], len(problem.misfits))
            chains, lengths, origins = chains.take(order), lengths[order], origins[order]
            continue
        history.append(done["points"][::THINNING])
        kept = np.concatenate(history[len(history) // 3 :])
        r_hat, effective = diagnose(kept, origins)
        if _settled(r_hat, effective)[problem.sought].all():
            break
    points = kept.reshape(-1, problem.dimension)
    points = points[np.resize(np.random.default_rng(0).permutation(len(points)), SAMPLES)]
    work = POLISHED * effort.iterations * (problem.places.shape[1] + 5) * len(problem.misfits) // 2
    best = problem.stage("Finding the best run", work, partial(_best, problem, points), points)
    return Posterior(problem, points, best["point"], r_hat, effective, converged)


def _settled(r_hat: Floats, effective: Floats) -> NDArray[np.bool_]:
    return (r_hat < MAX_R_HAT) & (effective >= MIN_EFFECTIVE)


def diagnose(chains: Floats, origins: NDArray[np.intp]) -> tuple[Floats, Floats]:
    """The nested R-hat and the effective sample size of each score, from (step, chain, score).

    Many short chains need not each cross the posterior, but they must forget where they began. So
    nested R-hat compares the families of chains that had the same origin (Margossian and others,
    2024). Here it also compares the earlier steps with the later, as all may drift or spread.
    """
    total, means = chains.var(axis=(0, 1)) + TINY, chains.mean(axis=0)
    _, family, sizes = np.unique(origins, return_inverse=True, return_counts=True)
    count, families = len(means), len(sizes)
    centres = np.array([means[family == each].mean(axis=0) for each in range(families)])
    # By the analysis of variance: what the origin explains, beyond chance.
    within = ((means - centres[family]) ** 2).sum(axis=0) / max(count - families, 1)
    among = sizes @ (centres - means.mean(axis=0)) ** 2 / max(families - 1, 1)
    remembered = ((among - within) * families / count).clip(0)
    early, late = np.array_split(chains, 2)
    drift = sum((it(early, axis=(0, 1)) - it(late, axis=(0, 1))) ** 2 for it in (np.mean, np.std))
    r_hat = np.sqrt((total + DRIFT_WEIGHT * drift) / np.maximum(total - remembered, total / 100))
    if families == 1:  # only chains that each cross the posterior show that there is no more of it
        r_hat = np.maximum(r_hat, np.sqrt(total / (chains.var(axis=0).mean(axis=0) + TINY)))
    variance_of_mean = within / count + remembered * (sizes @ sizes) / count**2
    return r_hat, np.minimum(total / (variance_of_mean + TINY), len(chains) * count)


def _without_the_lost(log_likelihoods: Floats, launches: int) -> NDArray[np.intp]:
    """The chains from the best on, with copies in place of those in a far worse local optimum."""
    means = log_likelihoods[len(log_likelihoods) // 2 :].mean(axis=0)
    good = int((means > np.quantile(means, 0.9) - NEAR * launches**0.5).sum())
    return np.argsort(-means)[np.arange(len(means)) % good]


def _hessians(problem: Problem, chains: Points) -> Floats:
    """Each measurement's Gauss-Newton Hessian at each chain, by central differences."""
    steps = probes(chains.hessians, EFFECT, LONGEST_PROBE)
    moves = np.array([steps, -steps]).transpose(0, 1, 3, 2, 4)
    scores, found = chains.scores[:, problem.places], np.empty(steps.shape)
    probed = zip(problem.residuals(scores), problem.residuals(scores[:, None] + moves), strict=True)
    for index, (now, (ahead, behind)) in enumerate(probed):
        noise = problem.noises[index]
        slopes = np.linalg.inv(steps[:, index]) @ noise.whitened((ahead - behind) / 2)
        variances = noise.squares(now, problem.misfits[index]) / noise.count
        found[:, index] = slopes @ slopes.mT / variances[:, None, None]
    return found


def _directions(problem: Problem, hessians: Floats) -> tuple[Floats, Floats]:
    """Each chain's directions for a joint step, one standard deviation long, and their odds."""
    size = problem.dimension
    covariances = np.linalg.inv(problem.joined(hessians) + np.eye(size))
    variances, axes = np.linalg.eigh(covariances)
    # A row of the covariance moves one score, and the others as far as they have to follow.
    following = covariances / np.sqrt(np.diagonal(covariances, axis1=1, axis2=2))[..., None]
    odds = np.full(2 * size, (1 - LISTED_SHARE - SOUGHT_SHARE) / (2 * size))
    odds[problem.listed] += LISTED_SHARE / len(problem.listed)
    odds[problem.sought] += SOUGHT_SHARE / len(problem.sought)
    return np.hstack([following, (axes * np.sqrt(variances.clip(0))[:, None]).mT]), odds


def _round(problem: Problem, chains: Points, lengths: Floats, rng: Generator) -> Columns:
    """Some steps of every chain. `lengths` has the logarithm of each kind of proposal's length."""
    points = chains.scores
    _, distinct, copies = np.unique(points, axis=0, return_index=True, return_inverse=True)
    hessians = _hessians(problem, chains.take(distinct))[copies]
    directions, odds = _directions(problem, hessians)
    shared, count = problem.unknowns.shared, len(points)
    own, everyone = problem.places[:, shared:], np.arange(count)
    launch_moves = [probes(hessians[..., shared:, shared:], 1, it) for it in LAUNCH_MOVES]
    likelihoods = problem.log_likelihoods(points)
    tries, surplus = np.zeros((2, *lengths.shape))
    visited, fits = [], []
    for step in range(problem.effort.steps):
        turn, phase = divmod(step, LAUNCH_EVERY)
        if apart := bool(own.size and not phase):
            kinds, moves = np.full(count, len(odds) + turn % 2), np.zeros(points.shape)
            draws = rng.normal(size=(count, *own.shape)) / own.shape[1] ** 0.5
            moves[:, own] = np.einsum("nli,nlij->nlj", draws, launch_moves[turn % 2])
        else:
            kinds = rng.choice(len(odds), count, p=odds)
            moves = directions[everyone, kinds] * rng.choice([-1, 1], (count, 1))
        reach = np.exp(lengths[everyone, kinds] + rng.uniform(-JITTER, JITTER, count))
        trials = points + moves * reach[:, None]
        tried, priors = problem.log_likelihoods(trials), (points**2 - trials**2) / 2
        gains = tried - likelihoods + priors[:, own].sum(axis=-1)
        if not apart:
            gains = (gains.sum(axis=1) + priors[:, :shared].sum(axis=1))[:, None]
        accepted = gains > -rng.exponential(size=gains.shape)
        moved = np.zeros(points.shape, bool)
        moved[:, problem.places] = accepted[..., None]
        points, likelihoods = (
            np.where(moved, trials, points),
            np.where(accepted, tried, likelihoods),
        )
        tries[everyone, kinds] += 1
        surplus[everyone, kinds] += np.exp(gains.clip(max=0)).mean(axis=1) - ACCEPTANCE
        visited.append(points)
        fits.append(likelihoods.sum(axis=1))
    # The lengths of the next round follow what all chains found, and each one's own.
    change = surplus.sum(axis=0) / (tries.sum(axis=0) + 5) + surplus / (tries + 10)
    return {
        "points": np.array(visited),
        "log_likelihoods": np.array(fits),
        "hessians": hessians,
        "lengths": (lengths + TUNING * change).clip(-7, 1),
    }


def _best(problem: Problem, points: Floats, rng: Generator) -> Columns:
    """The most probable point that is found from the best of the samples, or from their mean.

    Of many points a hair from it, that is taken which also follows the chaotic rows best.
    """
    effort = problem.effort

    def order(some: Floats, judges: list[Problem]) -> NDArray[np.intp]:
        fits = np.mean([it.log_likelihoods(some).sum(axis=1) for it in judges], axis=0)
        return np.argsort((some**2).sum(axis=1) / 2 - fits)

    start = np.vstack([points.mean(axis=0), points[: effort.chains]])
    start = start[order(start, [problem])[: min(POLISHED, effort.starts)]]
    found = descend(problem, start, None, 0 * start, [1.0] * (effort.iterations // 2))
    steps = probes(problem.joined(found.hessians), 1, HAIR)[:, problem.unknowns.built :]
    draws = rng.normal(size=(len(start), effort.chains // 2, steps.shape[1]))
    near = found.scores[:, None] + draws @ steps / problem.dimension**0.5
    tried = np.vstack([found.scores, start, *near])
    strict = [replace(it, shrinkage=0 * it.shrinkage) for it in problem.noises]
    return {"point": tried[order(tried, [problem, replace(problem, noises=strict)])[0]]}
