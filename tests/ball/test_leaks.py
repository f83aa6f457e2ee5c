"""No ball gets into a wall or another ball, as Shapely measures it."""

import numpy as np
import pytest

from tests.ball.arenas import CLOSED_RING
from validation.long_runs import (
    ARENAS,
    HEART,
    RADIUS,
    bounce,
    check_for_leaks,
    clearance,
    random_launches,
)


@pytest.mark.parametrize("arena", ARENAS.values(), ids=ARENAS)
def test_no_random_launch_leaks(arena):
    runs = check_for_leaks(arena, 3000, 0.5)
    assert set(runs.outcome) == {"moving"}
    assert runs.bounces.sum() > 2 * len(runs)
    assert runs.energy_drift.max() < 1e-4


@pytest.mark.parametrize("radius", [0, RADIUS])
@pytest.mark.parametrize("faster", [1e-6, 1e9])
def test_speed_makes_no_leak(faster, radius):
    wall, cases = random_launches(HEART, 60)
    cases |= {"speed": cases["speed"] * faster, "gravity": 0.0, "arena.ball2.speed": 0.0}
    runs, paths = bounce(HEART, 3 / faster, 5 * faster, cases=cases, radius=radius)
    assert set(runs.outcome) == {"moving"}
    assert clearance(wall, paths["x"], paths["y"]).min() > radius - 1e-12


def test_the_ring_holds_in_single_precision():
    _, cases = random_launches(CLOSED_RING, 200)
    runs, paths = bounce(CLOSED_RING, 3, 20, "float32", cases | {"restitution": 0.3})
    assert set(runs.outcome) <= {"moving", "resting"}
    assert np.hypot(paths["x"], paths["y"]).max() < 1 - RADIUS + 1e-5
