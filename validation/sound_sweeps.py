"""`check` must fail no sweep at the automatic step, and must fail a far longer one.

    python -m validation.sound_sweeps [tops|dice|bundled|coarse] [COUNT]

COUNT is that of the made-up sweeps or, for the bundled configs, of the check's seeds.
"""

import sys
import tempfile
import warnings

import numpy as np

import sweep
from sweep.store import Results
from sweep.studies.check.study import CheckStudy
from sweep.studies.study import Context
from validation.wooden_tops import random_toy

BUNDLED = ("tippe", "tippe-weighted", "egg", "peg-top", "onion-top", "coin", "disc-top", "cylinder")
CONFIGS = ("tippe", "egg", "rattleback", "euler-disk", "thick-coin", "dreidel", "classic", "heart")
COUNTS = {"tops": 50, "dice": 24, "bundled": 3, "coarse": 6}


def random_sweep(seed):
    """A wooden toy or a bundled body, in turns, at a few launches."""
    random = np.random.default_rng(seed)

    def some(low, high, count):
        return sorted(set(random.uniform(low, high, count).round(2).tolist()))

    body = BUNDLED[seed // 2 % len(BUNDLED)] if seed % 2 else random_toy(seed // 2)["body"]
    parameters = {
        "rpm": some(200, 3000, random.integers(1, 12)),
        "friction": some(0.1, 0.8, random.integers(1, 3)),
        "tilt": some(60, 88, 1) if body in ("egg", "coin") else some(2, 20, 1),
        "restitution": some(0, 0.7, 1),
        "rolling_friction": [0, 0.00002][random.integers(2)],
    }
    duration = [3, 6, 20][random.integers(3)]
    return {"body": body, "duration": duration, "sample_rate": 0, "parameters": parameters}


def random_throws(seed):
    """A made-up die, or now and then a thick coin, thrown from random launches."""
    random = np.random.default_rng(seed)
    size = round(random.uniform(0.008, 0.02), 4)
    width, depth, length = (size * random.uniform(0.8, 1.25, 3)).round(4).tolist()
    die = {"box": {"width": width, "depth": depth, "length": length}}
    coin = {"cylinder": {"radius": width, "length": length}}
    spins = {name: {"from": -600, "to": 600} for name in ("rpm", "rpm_x", "rpm_y")}
    ranges = spins | {"tilt": {"from": 0, "to": 180}, "drop": {"from": 0.03, "to": 0.15}}
    return {
        "body": {"density": 1200, "shapes": [coin if seed % 4 == 3 else die]},
        "duration": 3,
        "sample_rate": 0,
        "parameters": {
            "friction": round(random.uniform(0.2, 0.6), 2),
            "restitution": round(random.uniform(0.2, 0.6), 2),
        },
        "sobol": {"count": [16, 64, 256][seed % 3], "ranges": ranges},
    }


def cases(kind, count):
    """Each sweep's name, config and overrides, and the seeds to check it with."""
    if kind == "bundled":
        return [(name, name, {"sample_rate": 0}, range(count)) for name in CONFIGS]
    if kind == "coarse":
        return [(f"die {n}", random_throws(3 * n + 2), {"dt": 0.01}, [0]) for n in range(count)]
    make = {"tops": random_sweep, "dice": random_throws}[kind]
    return [(f"{kind} {seed}", make(seed), {}, [0]) for seed in range(count)]


def main(kind="tops", count=None):
    warnings.filterwarnings("ignore", ".*call for steps of")
    checks = []
    for name, config, overrides, seeds in cases(kind, int(count or COUNTS[kind])):
        with tempfile.TemporaryDirectory() as folder:
            sweep.run(config, overrides, out=folder)
            for seed in seeds:
                checks.append(found := CheckStudy(Results(folder), seed=seed).run(Context()))
                verdict = found.paragraphs("answer")[0]
                print(f"{name}, {found.stored} runs: {verdict}", flush=True)
    trusted = [it for it in checks if it.succeeded]
    whole = sum(it.table["verdict"].isin(["holds", "shares"]).all() for it in trusted)
    print(f"{len(trusted)} of {len(checks)} are trusted, and {whole} with no exception")


if __name__ == "__main__":
    main(*sys.argv[1:])
