"""A binary's energy over many orbits, and balls that must stay in their arenas.

    python -m validation.long_runs

The tests make the same checks on shorter runs.
"""

import numpy as np
import shapely

from sweep.config import load_sweep
from sweep.engine import open_engine
from sweep.models.ball.arena import ArenaDesign
from validation.drive import simulate_config

RADIUS = 0.05
HEART = load_sweep("heart").designs["heart"].definition
ARENAS = {"heart": HEART, "35-gon": {"shape": "polygon", "sides": 35}}


def binary(eccentricity, axis=1.0, masses=(0.75, 0.25), constant=1.0):
    """The groups of two point masses at the apocentre of a Kepler orbit, and its period."""
    total, apart = sum(masses), axis * (1 + eccentricity)
    speed = np.sqrt(constant * total * (1 - eccentricity) / apart)
    shares = -masses[1] / total, masses[0] / total
    bodies = [
        {"count": 1, "mass": mass, "at": [share * apart, 0, 0], "velocity": [0, share * speed, 0]}
        for mass, share in zip(masses, shares, strict=True)
    ]
    return [{"ball": body} for body in bodies], 2 * np.pi * np.sqrt(axis**3 / (constant * total))


def check_binary(orbits):
    """Assert that a binary keeps its energy and its angular momentum."""
    groups, period = binary(0.5)
    config = {"model": "particles", "system": {"groups": groups}, "duration": orbits * period}
    runs, [samples] = simulate_config(config | {"parameters": {"gravitational_constant": 1}})
    np.testing.assert_allclose(samples["energy"], -0.75 * 0.25 / 2, rtol=3e-4)
    np.testing.assert_allclose(samples["lz"], samples["lz"][0], rtol=1e-3)
    assert runs["outcome"].item() == "intact"


def bounce(arena, duration, sample_rate=0, precision="float64", cases=None, **parameters):
    """Simulate balls. Gives the runs, and each column of their trajectories as (run, sample)."""
    config = {"model": "ball", "arena": arena, "duration": duration, "sample_rate": sample_rate}
    sweep = load_sweep(config | {"precision": precision, "parameters": parameters})
    rows = sweep.points.rows()
    if cases:
        rows = rows.loc[np.zeros(len(cases["x"]), int)].reset_index(drop=True).assign(**cases)
    runs = sweep.runs(rows)
    with open_engine() as engine:
        summary, samples, _ = engine.simulate(sweep.settings, runs, sweep.steps(runs))
    paths = {name: samples[name].to_numpy().reshape(len(rows), -1) for name in samples.schema.names}
    return rows.join(summary.to_pandas()), paths


def random_launches(arena, count):
    """The wall, and launches. Half are aimed at a corner of it, or of its inward offset."""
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
    """The distance from each centre to the wall; negative outside."""
    distance = shapely.distance(wall.exterior, shapely.points(x, y))
    return np.where(shapely.contains_xy(wall, x, y), distance, -distance)


def check_for_leaks(arena, launches, duration):
    """Assert that no ball gets into a wall or another ball. Gives the runs."""
    wall, cases = random_launches(arena, launches)
    runs, paths = bounce(arena, duration, 4, cases=cases)
    assert clearance(wall, paths["x"], paths["y"]).min() > RADIUS - 1e-12
    if "x2" in paths:
        assert clearance(wall, paths["x2"], paths["y2"]).min() > RADIUS - 1e-12
        apart = np.hypot(paths["x"] - paths["x2"], paths["y"] - paths["y2"])
        assert apart.min() > 2 * RADIUS - 1e-12
    return runs


def main():
    check_binary(1000)
    print("a binary keeps its energy within 0.03% over 1,000 orbits")
    for name, arena in ARENAS.items():
        runs = check_for_leaks(arena, 10_000, 5)
        outcomes = runs.outcome.value_counts().to_dict()
        print(f"{name}: no leak in {runs.bounces.sum():,} bounces; {outcomes}")


if __name__ == "__main__":
    main()
