"""The search, the sampler and the model of the noise, against distributions that are known."""

from dataclasses import dataclass
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy import signal

from sweep.models.spec import Prior
from sweep.report.observer import Observer
from sweep.studies.fit import likelihood, study
from sweep.studies.fit.likelihood import Misfit, Noise, sample_times
from sweep.studies.fit.problem import Ledger, Problem, probes
from sweep.studies.fit.question import Unknowns
from sweep.studies.fit.sampler import MAX_R_HAT, diagnose, sample_posterior
from sweep.studies.fit.search import search, slow_motion

TIMES = np.linspace(0, 1, 60)


@dataclass(frozen=True)
class Formula(Problem):
    """Its curve is a formula in a shared `a` and each measurement's own `b`, with normal priors."""

    def curves(self, scores, times, names):
        return {"x": self.evaluator.formula(scores[:, :1], scores[:, 1:2], times)}


def posterior_of(formula, measured, folder):
    spec = SimpleNamespace(launch=("b",), chaotic=False, converges=False, revision=1)
    spec.experiment = True
    sweep = SimpleNamespace(model=SimpleNamespace(spec=spec), subject_keys=lambda _: ["body"])
    priors = [Prior(name, "normal", 0, 1) for name in "ab"]
    unknowns = Unknowns(sweep, priors, ["a", "b"], {}, None, {})
    evaluator = SimpleNamespace(sweep=sweep, observer=Observer(), formula=formula)
    misfits = [Misfit(["x"], TIMES, each[None], (0, 0), TIMES) for each in measured]
    noises = [*map(Noise.plain, misfits)]
    problem = Formula(evaluator, unknowns, misfits, noises, 0, Ledger(folder, 0))
    return sample_posterior(problem, *search(problem))


def test_three_measurements_on_a_curved_ridge_have_the_posterior_of_a_quadrature(tmp_path):
    def formula(a, b, t):
        return 0.3 * a * t + (b + a**2 / 2) * np.cos(3 * t)

    noise = np.random.default_rng(0).normal(0, 0.2, (3, len(TIMES)))
    measured = formula(0.8, np.array([[-1], [0.2], [1]]), TIMES) + noise
    found = posterior_of(formula, measured, tmp_path)

    a, b = np.linspace(-1, 2.5, 200), np.linspace(-4, 4, 500)
    curves, density = formula(a[:, None, None], b[:, None], TIMES), np.exp(-(a**2) / 2)
    for each, noise in zip(measured, found.problem.noises, strict=True):
        density *= ((each - curves) ** 2).sum(axis=-1) ** (-noise.count / 2) @ np.exp(-(b**2) / 2)
    mean = np.average(a, weights=density)
    deviation = np.average((a - mean) ** 2, weights=density) ** 0.5
    assert found.points[:, 0].mean() == pytest.approx(mean, abs=0.2 * deviation)
    assert found.points[:, 0].std() == pytest.approx(deviation, rel=0.12)
    assert found.settled.all()


def test_two_modes_are_both_kept_and_named_and_not_taken_for_settled(tmp_path):
    def formula(a, b, t):
        return a**2 * t + b

    noise = np.random.default_rng(0).normal(0, 0.02, len(TIMES))
    found = posterior_of(formula, [formula(1, 0, TIMES) + noise], tmp_path)
    [(name, modes)] = study.modes(pd.DataFrame(found.points, columns=["a", "b"])).items()
    assert (name, modes) == ("a", pytest.approx([-1, 1], abs=0.02))
    assert found.settled.tolist() == [False, True]


def test_times_that_are_four_times_too_long_are_named(tmp_path):
    def formula(a, b, t):
        return a * np.sin(24 * t) + b

    measured = formula(1, 0, TIMES / 4) + np.random.default_rng(0).normal(0, 0.05, len(TIMES))
    found = posterior_of(formula, [measured], tmp_path)
    [residuals] = found.problem.residuals(found.best[found.problem.places])
    assert slow_motion(found.problem, residuals) == 4
    # With a swing that no time base explains, the clock is not to blame.
    found = posterior_of(formula, [measured + 0.7 * np.sin(25 * TIMES)], tmp_path)
    [residuals] = found.problem.residuals(found.best[found.problem.places])
    assert slow_motion(found.problem, residuals) == 0


def test_r_hat_tells_chains_that_mix_from_those_that_remember_or_spread():
    rng, origins = np.random.default_rng(0), np.arange(160) % 20
    mixed, remembering, spreading = rng.normal(size=(3, 50, 160))
    remembering += rng.normal(size=20)[origins]
    chains = np.stack([mixed, remembering, spreading.cumsum(axis=0)], axis=-1)
    r_hat, effective = diagnose(chains, origins)
    assert (r_hat < MAX_R_HAT).tolist() == [True, False, False]
    assert effective[0] > 4000 and effective[1] < 100


def test_each_probe_has_the_same_effect_and_only_the_first_moves_the_first_score():
    slopes = np.random.default_rng(0).normal(size=(5, 40)) * 10.0 ** np.arange(5)[:, None]
    steps = probes(slopes @ slopes.T, effect=2, longest=1e6)
    assert (steps @ slopes) @ (steps @ slopes).T == pytest.approx(4 * np.eye(5), abs=1e-6)
    assert not steps[1:, 0].any()


def test_correlated_unknowns_are_grouped_through_one_another():
    a, b, c, d = np.random.default_rng(0).normal(size=(4, 2000))
    samples = pd.DataFrame({"a": a, "b": b, "c": a + c, "d": d, "ac": 2 * a + c, "bb": -(b**3)})
    assert study.confounded(samples) == [["a", "c", "ac"], ["b", "bb"]]


@pytest.mark.parametrize("memory", [0, 0.5, 0.9])
def test_the_correlation_time_of_autoregressive_noise(memory):
    rng = np.random.default_rng(1)
    errors = signal.lfilter([1], [1, -memory], rng.normal(size=(40, 1000)))
    time = np.median([likelihood.correlation_time(each) for each in errors])
    exact = (1 + memory) / (1 - memory)
    assert 0.85 * exact < time < 1.2 * exact
    white = np.mean([likelihood.is_white(each) for each in errors])
    assert white == pytest.approx(float(memory == 0), abs=0.1)


def test_a_wobble_that_the_run_lacks_is_no_noise_though_neighbours_are_uncorrelated():
    errors = np.random.default_rng(0).normal(size=240) + 1.5 * np.sin(np.pi / 2.03 * np.arange(240))
    assert not likelihood.is_white(errors)
    assert likelihood.correlation_time(errors) > 4


def test_rows_count_for_nothing_along_an_error_of_the_simulation():
    rng, swing = np.random.default_rng(0), np.sin(20 * TIMES) * (TIMES > 0.6)
    misfit, residuals = Misfit(["x"], TIMES, TIMES[None], (0, 0), TIMES), rng.normal(0, 0.01, 60)
    noise = Noise.of(misfit, residuals + swing, rng.normal(size=(50, 1)) * swing, 1)
    assert noise.sizes == pytest.approx(residuals[swing == 0].std(), rel=0.05)
    plain, swung = (noise.log_likelihood(it, misfit) for it in (residuals, residuals + swing))
    assert swung == pytest.approx(plain, abs=0.5)
    assert noise.log_likelihood(residuals + swing[::-1], misfit) < plain - 20


def test_the_systematic_error_of_a_second_order_step_is_corrected_for():
    misfit, whole = Misfit(["x"], TIMES, TIMES[None], (0, 0), TIMES), 0.01 * TIMES**2
    halving_removes = np.tile(whole - whole / 4, (20, 1))
    noise = Noise.of(misfit, whole + np.resize([0.01, -0.01], 60), halving_removes, 1)
    assert noise.discounted(whole) == pytest.approx(0, abs=1e-12)


def test_a_glitch_is_an_outlier_and_a_swing_is_not():
    errors = np.random.default_rng(2).normal(size=200)
    errors[[10, 11, 90]] += 30
    errors[120:160] += 20 * np.hanning(40)
    assert np.flatnonzero(likelihood.outliers(errors)).tolist() == [10, 11, 90]


@pytest.mark.parametrize("delay", np.random.default_rng(3).uniform(0, 0.5, 5))
def test_the_delay_of_a_chirp_is_found_between_the_samples(delay):
    def chirp(t):
        return np.sin(20 * t**2 + 10 * t)

    elapsed = np.linspace(0, 1, 120) ** 1.2
    times = sample_times([elapsed], [(0, 0.5)], dt=0)
    misfit = Misfit(["x"], elapsed, chirp(delay + elapsed)[None], (0, 0.5), times)
    assert misfit.best_delays(chirp(times)[None, None]) == pytest.approx(delay, abs=1e-5)
