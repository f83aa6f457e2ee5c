"""Strands against the catenary and against Euler and Bernoulli's beam."""

import numpy as np
import pytest
from scipy.optimize import brentq

from tests.particles.systems import NO_GRAVITY, config, simulate

BEADS = {"count": 41, "mass": 0.41, "to": [1, 0, 0]}


def test_a_slack_strand_hangs_in_a_catenary():
    strand = BEADS | {"length": 1.5, "fixed": "both"}
    described = config([{"strand": strand}], 4, gravity=9.81, drag=8, **NO_GRAVITY)
    summary, _, shots = simulate(described, [4])
    a = brentq(lambda a: 2 * a * np.sinh(0.5 / a) - 1.5, 0.1, 10)
    expected = a * (np.cosh((shots["x"] - 0.5) / a) - np.cosh(0.5 / a))
    assert shots["z"].to_numpy() == pytest.approx(expected.to_numpy(), abs=0.002)
    assert summary["outcome"].item() == "intact" and summary["energy_error"].item() < 1e-3


@pytest.mark.parametrize(
    ("ends", "root"),
    [({"fixed": "both"}, np.pi), ({"fixed": "start", "clamped": True}, 1.8751)],
)
def test_a_stiff_strand_vibrates_at_the_first_frequency_of_a_beam(ends, root):
    """A clamp holds the middle of the first bond, and the last bead reaches half a bond further."""
    strand = BEADS | ends | {"bending_stiffness": 2, "tension_stiffness": 1e4}
    frequency = root**2 * np.sqrt(2 / 0.4)
    duration = 4 * 2 * np.pi / frequency
    settings = {"sample_rate": 120 / duration}
    described = config([{"strand": strand}], duration, None, settings, gravity=0.05, **NO_GRAVITY)
    summary, samples, _ = simulate(described)
    sag = samples["potential_energy"].to_numpy() - samples["potential_energy"].mean()
    before = np.flatnonzero((sag[1:] < 0) & (sag[:-1] >= 0))
    crossings = (before - sag[before] / np.diff(sag)[before]) / settings["sample_rate"]
    assert 2 * np.pi / np.diff(crossings).mean() == pytest.approx(frequency, rel=0.01)
    assert summary["energy_error"].item() < 0.005
