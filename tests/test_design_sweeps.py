import numpy as np
import pytest

from sweep.config import load_sweep
from sweep.engine import group_by_key
from validation.drive import simulate_config


def test_the_map_of_classes_follows_the_closed_form():
    runs, _ = simulate_config("classes", ["sample_rate=0"])
    alpha = -runs["body.center_of_mass"] / 0.025
    gamma = runs["body.inertia.transverse"] / 3.75e-6
    expected = np.select([gamma < 1 - alpha, gamma < 1 + alpha], ["upright", "flipped"], "fallen")
    # Right at a boundary, the spin and the time that theory asks for are without limit.
    clear = abs(abs(gamma - 1) - alpha) > 0.015
    assert clear.mean() > 0.9
    assert set(expected[clear]) == {"upright", "flipped", "fallen"}
    outcomes = runs.outcome.replace("wobbling", "fallen")  # one that stalls near 30 degrees
    assert list(outcomes[clear]) == list(expected[clear])


def test_the_map_of_classes_is_one_compiled_program():
    sweep = load_sweep("classes")
    runs = sweep.runs(sweep.points.rows())
    kinds = [kind for kind, _ in group_by_key(sweep.model, runs, sweep.steps(runs))]
    assert len(runs.subjects) > 300
    assert len({kind.dynamics for kind in kinds}) == 1


def test_the_dzhanibekov_period():
    runs, [path] = simulate_config("dzhanibekov")
    side = np.cos(np.radians(path.tilt_deg.to_numpy()))
    before = np.flatnonzero(side[:-1] * side[1:] < 0)
    crossings = path.t[before] + side[before] / (side[before] - side[before + 1]) * path.t[1]
    assert list(np.diff(crossings)) == pytest.approx([6.16747] * 2, rel=0.005)
    assert path.tilt_deg.max() > 175
    # It floats, so it neither stands nor falls.
    assert not runs.fell[0] and runs[["inverted_time", "fall_time"]].isna().all(axis=None)


def test_the_egg_rises_from_a_fast_spin_only():
    runs, _ = simulate_config("egg", ["sample_rate=0"])
    assert runs.query("rpm >= 1200").rose.all()
    assert not runs.query("rpm <= 400").rose.any()
