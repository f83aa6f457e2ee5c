"""No ball gets into a wall or another ball, as Shapely measures it."""

import numpy as np
import pytest
import shapely

from sweep.models.ball.arena import ArenaDesign
from tests.ball.arenas import CLOSED_RING, HEART, bounce

RADIUS = 0.05
ARENAS = {"heart": HEART, "35-gon": {"shape": "polygon", "sides": 35}}


def random_launches(arena, count):
    """Half are aimed at a corner of the wall, or of the room that a ball's centre has."""
    rng, built = np.random.default_rng(8), ArenaDesign("arena", arena).build({})
    wall = shapely.Polygon(built.outline(0))
    room = wall.buffer(-RADIUS, join_style="mitre")
    x, y = rng.uniform(-1, 1, (2, 4 * count))
    free = shapely.contains_xy(room, x, y)
    for ball in built.balls:
        free &= np.hypot(x - ball.x, y - ball.y) > 2 * RADIUS
    x, y = x[free][:count], y[free][:count]
    corners = rng.choice(shapely.get_coordinates([wall, room]), count)
    aimed = rng.random(count) < 0.5
    at_corner = np.degrees(np.arctan2(corners[:, 1] - y, corners[:, 0] - x))
    return wall, {
        "x": x,
        "y": y,
        "speed": rng.uniform(3, 12, count),
        "angle": np.where(aimed, at_corner, rng.uniform(0, 360, count)),
        "gravity": np.where(aimed, 0, 9.81),
        "restitution": rng.choice([0.8, 1], count),
        "friction": rng.choice([0, 0.3], count),
    }


def clearance(wall, x, y):
    """From the centres to the wall; negative outside."""
    distance = shapely.distance(wall.exterior, shapely.points(x, y))
    return np.where(shapely.contains_xy(wall, x, y), distance, -distance)


@pytest.mark.parametrize("arena", ARENAS.values(), ids=ARENAS)
def test_no_random_launch_leaks(arena):
    runs = check_for_leaks(arena, 3000, 0.5)
    assert set(runs.outcome) == {"moving"}
    assert runs.bounces.sum() > 2 * len(runs)
    assert runs.energy_drift.max() < 1e-4


def check_for_leaks(arena, launches, duration):
    wall, cases = random_launches(arena, launches)
    runs, paths = bounce(arena, duration, 4, cases=cases)
    assert clearance(wall, paths["x"], paths["y"]).min() > RADIUS - 1e-12
    if "x2" in paths:
        assert clearance(wall, paths["x2"], paths["y2"]).min() > RADIUS - 1e-12
        apart = np.hypot(paths["x"] - paths["x2"], paths["y"] - paths["y2"])
        assert apart.min() > 2 * RADIUS - 1e-12
    return runs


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
