"""Random launches of several bodies, each filmed in a random way."""

import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import sweep
from sweep.studies.body.study import BodyStudy
from sweep.studies.study import Context
from validation.clips.render import Shot, film
from validation.fits import random_launch

_TURN = np.linspace(0, np.pi, 41)
_HEN = np.c_[0.0215 * np.sin(_TURN) * (1 + 0.15 * np.cos(_TURN)), -0.0285 * np.cos(_TURN)]
_CONE = [[0, 0], [0.002, 0.001], [0.02, 0.018], [0.02, 0.021], [0.003, 0.021], [0.003, 0.036]]
MADE_UP = {
    "hen-egg": {"density": 1050, "shapes": [{"profile": {"points": _HEN.round(6).tolist()}}]},
    "cone-top": {"material": "wood", "shapes": [{"profile": {"points": _CONE}}]},
}
LAUNCHES = {  # the bounds of rpm, tilt and friction
    "tippe": [(2200, 2800), (4, 12), (0.25, 0.45)],
    "cone-top": [(2200, 3000), (10, 25), (0.1, 0.3)],
    "egg": [(1400, 1800), (80, 87), (0.2, 0.4)],
    "peg-top": [(1800, 2400), (15, 30), (0.08, 0.15)],
    "hen-egg": [(1400, 1800), (80, 87), (0.2, 0.4)],
    "onion-top": [(1800, 2500), (10, 20), (0.1, 0.3)],
}
SECONDS = 2


def built(name):
    return BodyStudy(MADE_UP.get(name, name)).run(Context()).body


def motion(name, rng, seconds=SECONDS, by_hand=False):
    launch = {
        key: rng.uniform(*bounds)
        for key, bounds in zip(("rpm", "tilt", "friction"), LAUNCHES[name], strict=True)
    }
    if name.endswith("top"):
        launch["spin_axis"] = "body"
    if by_hand:
        launch |= {k: v for k, v in random_launch(rng).items() if k not in ("rpm", "tilt")}
    config = {"body": MADE_UP.get(name, name), "duration": seconds, "sample_rate": 1000}
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        return sweep.run(config | {"parameters": launch}, out=Path(folder, "run")).trajectory(0)


def random_shot(seed, rng):
    fps, start = rng.choice([120, 240, 240]), rng.uniform(-0.15, 1.2)
    return Shot(
        seed=seed,
        radius=rng.uniform(42, 65),
        focal=rng.uniform(520, 1000),
        elevation=rng.uniform(6, 35),
        roll=rng.uniform(-4, 4),
        fps=int(fps),
        saved_fps=30 if rng.random() < 0.25 else None,
        exposure=1 / rng.uniform(600, 2000),
        readout=rng.uniform(0.002, 0.004),
        paint=rng.choice(["plain", "stripes", "sectors", "wood"]),
        gloss=rng.uniform(0, 0.7),
        defocus=rng.uniform(0.5, 1.1),
        noise=rng.uniform(1, 4),
        hand=(start, start + 0.35) if rng.random() < 0.4 else None,
        dropped=rng.choice([0, 0, 0.03]),
        codec=rng.choice(["libx264", "libx264", "libx265"]).item(),
        turns=int(rng.choice([0, 0, 1, 2, -1])),
    )


def case(seed, folder, by_hand=False):
    """The body's name, the shot, the clip and its truth. A clip in the folder is used again."""
    name = "tippe" if by_hand else list(LAUNCHES)[seed % len(LAUNCHES)]
    rng, label = np.random.default_rng(seed), "by-hand" if by_hand else name
    shot, clip = random_shot(seed, rng), Path(folder, f"{seed}-{label}.mp4")
    if not (truth := clip.with_suffix(".csv")).exists():
        moving = motion(name, rng, by_hand=by_hand)
        film(clip, built(name).section, moving, shot).to_csv(truth, index=False)
    return name, shot, clip, pd.read_csv(truth)
