"""The sampler and the model of the noise, against distributions that are known."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy import signal, stats

from sweep.studies.fit import likelihood, study
from sweep.studies.fit.likelihood import Misfit
from sweep.studies.fit.sampler import Archive, Mixture, clipped_weights, resample


def sample(log_density, feasible=lambda points: np.ones(len(points), bool)):
    rng, proposal = np.random.default_rng(0), None
    archive = Archive(SimpleNamespace(names=["a", "b"], feasible=feasible), rng)
    for _ in range(10):
        archive.extend(proposal, 600, lambda points: {"log": log_density(points)})
        log_weights = archive.scores["log"] - archive.log_density
        proposal = Mixture.fit(archive.points, clipped_weights(log_weights, 60), rng)
    return archive.points[resample(clipped_weights(log_weights, 1), 4000, rng)]


def test_a_narrow_ridge():
    covariance = 0.01**2 * np.array([[1, 0.99], [0.99, 1]])
    points = sample(stats.multivariate_normal([0.3, 0.6], covariance).logpdf)
    assert points.mean(axis=0) == pytest.approx([0.3, 0.6], abs=0.001)
    assert np.cov(points.T) == pytest.approx(covariance, rel=0.1)


def test_two_modes_keep_their_shares_and_are_named():
    one, other = (stats.multivariate_normal([x, 0.5], 0.02**2) for x in (0.2, 0.7))
    points = sample(lambda it: np.logaddexp(one.logpdf(it), np.log(3) + other.logpdf(it)))
    assert np.mean(points[:, 0] < 0.45) == pytest.approx(0.25, abs=0.03)
    [(name, modes)] = study.modes(pd.DataFrame(points, columns=["a", "b"])).items()
    assert (name, modes) == ("a", pytest.approx([0.2, 0.7], abs=0.01))


def test_correlated_unknowns_are_grouped_through_one_another():
    a, b, c, d = np.random.default_rng(0).normal(size=(4, 2000))
    samples = pd.DataFrame({"a": a, "b": b, "c": a + c, "d": d, "ac": 2 * a + c, "bb": -(b**3)})
    assert study.confounded(samples) == [["a", "c", "ac"], ["b", "bb"]]


def test_a_bound_and_an_infeasible_region_cut_the_posterior():
    density = stats.multivariate_normal([0, 0.5], 0.05**2).logpdf
    points = sample(density, feasible=lambda it: it[:, 1] > 0.5) - [0, 0.5]
    assert points.mean(axis=0) == pytest.approx(0.05 * np.sqrt(2 / np.pi), rel=0.06)


@pytest.mark.parametrize("memory", [0, 0.5, 0.9])
def test_the_correlation_time_of_autoregressive_noise(memory):
    errors = signal.lfilter([1], [1, -memory], np.random.default_rng(1).normal(size=20_000))
    time = likelihood.NORMAL.correlation_time(errors, likelihood.NORMAL.scale(errors, 0.01))
    assert time == pytest.approx((1 + memory) / (1 - memory), rel=0.15)
    assert likelihood.is_white(errors) == (memory == 0)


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
    misfit = Misfit(["x"], elapsed, chirp(delay + elapsed)[None], (0, 0.5), dt=0)
    assert misfit.best_delays(chirp(misfit.times)[None, None])[0] == pytest.approx(delay, abs=1e-5)
