"""Dice thrown at random: how they land, and that none gains energy, sinks or fails to come to rest.

python -m validation.throws [THROWS [BODY ...]]

The cube is thrown 60,000 times by default, and the other bodies a thirtieth as often.
"""

import sys
import tempfile
from itertools import product
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation
from scipy.stats import chisquare

from sweep.config import load_sweep
from sweep.engine import open_engine

CUBE = {"density": 1200, "shapes": [{"box": {"width": 0.016, "depth": 0.016, "length": 0.016}}]}
CORNERS = np.array(list(product((-1.0, 1.0), repeat=3)))
DURATION = 5


def meshes():
    """Simulated dice in millimetres, each of another kind of hull."""
    import trimesh
    from manifold3d import Manifold

    def hull(points):
        return trimesh.convex.convex_hull(points)

    def of(solid):
        return hull(np.array(solid.to_mesh().vert_properties))

    ball, d20 = trimesh.creation.icosphere(2, 1.5).vertices, trimesh.creation.icosahedron()
    return {
        "d4": hull(8 * CORNERS[CORNERS.prod(axis=1) > 0]),
        "d12": hull(12 * d20.triangles_center),
        "d20": hull(11 * d20.vertices),
        "rounded": hull((6.5 * CORNERS[:, None] + ball).reshape(-1, 3)),
        "ball-cut": of(Manifold.cube([16] * 3, True) ^ Manifold.sphere(11.5, 64)),
        "pencil": of(Manifold.cylinder(14, 8, 8, 6)),
    }


def throw(body, count, seed=0, sample_rate=0, duration=DURATION, push=0, **floor):
    """From a random `orientation`, always the same way and with topspin. Gives the runs' table."""
    random = np.random.default_rng(seed)
    rows = load_sweep(config := _config(body, duration, sample_rate, floor)).points.rows()
    rows = rows.loc[[0] * count].reset_index(drop=True)
    rows["orientation"] = seed * count + np.arange(count, dtype=float)
    for name, low, high in [
        *(("drop", 0.01, 0.15), ("push", 0, push), ("rpm", -300, 300), ("rpm_y", 0, 600)),
        *(("friction", 0.2, 0.8), ("restitution", 0.1, 0.7)),
    ]:
        rows[name] = random.uniform(low, high, count)
    sweep = load_sweep(config)
    runs = sweep.runs(rows)
    with open_engine() as engine:
        summary, samples, _ = engine.simulate(sweep.settings, runs, sweep.steps(runs))
    table = rows.join(summary.to_pandas())
    if sample_rate:
        table["deepest"] = sinking(runs.subjects[0], samples).reshape(count, -1).max(axis=1)
    return table


def _config(body, duration, sample_rate, floor):
    return {"body": body, "duration": duration, "sample_rate": sample_rate, "parameters": floor}


def sinking(body, samples):
    """Of its mesh under a flat floor, over its reach, apart from the simulator's contacts."""
    from scipy.spatial import ConvexHull

    vertices = body.geometry.triangles.vertices - body.center
    vertices = vertices[ConvexHull(vertices).vertices]
    turns = Rotation.from_quat(np.column_stack([samples[f"q{part}"] for part in "xyzw"]))
    downs = np.array_split(-turns.as_matrix()[:, 2], 1 + len(turns) // 10_000)
    depths = np.concatenate([(down @ vertices.T).max(axis=1) for down in downs])
    return (depths - samples["z"].to_numpy()) / body.reach


def report(name, runs):
    counts = runs.face.value_counts().sort_index()
    print(
        f"{name:9}{len(runs):7,} throws  at rest on a face {counts.sum():6,}  "
        f"by {runs.stop_time.max():.2f} s  energy_gain {runs.energy_gain.max():.1e}  "
        f"deepest {runs.deepest.max():.2%}  p of even faces {chisquare(counts).pvalue:.2f}\n"
        f"{'':9}{counts.tolist()}",
        flush=True,
    )


def main(count="60000", *names):
    with tempfile.TemporaryDirectory() as folder:
        bodies = {"cube": CUBE}
        for name, mesh in meshes().items():
            bodies[name] = str(Path(folder, f"{name}.stl"))
            mesh.export(bodies[name])
        for name in names or bodies:
            throws = int(count) if name == "cube" else max(int(count) // 30, 100)
            report(name, throw(bodies[name], throws, sample_rate=20, push=0.5))


if __name__ == "__main__":
    main(*sys.argv[1:])
