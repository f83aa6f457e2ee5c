"""Whether a fit's 95% intervals hold the truth, for simulated videos: python -m validation.fits

An experiment is a toy tippe top whose lengths are each a little off, on a random floor, launched by
a random hand, and filmed with noise from a late start. sweep makes the curves, at a finer step than
the fit's, so this tests the inference and not the physics. Each result is kept as it is found, and
the same command goes on from there.
"""

import argparse
import sys
import tempfile
import time
import warnings
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd

import sweep
from sweep.studies.fit.study import FitStudy

CONFIG = {"body": "tippe", "parameters": {"rpm": [1200, 3000], "friction": [0.1, 0.8]}}
FRAME_RATE, SECONDS = 120, 2
CALIPER = 5e-5  # m, one standard deviation
LEAST_SHARE = 0.9


def measured_body(rng):
    """The bundled `tippe`, as it may really be."""

    def off(length):
        return float(length + rng.normal(0, CALIPER))

    ball, stem = off(0.015), off(0.004)
    shapes = [
        {"sphere": {"radius": ball, "z": 0}},
        {"cylinder": {"radius": ball, "bottom": off(0.0105), "length": 0.005, "density": 0}},
        {"sphere": {"radius": off(0.012), "z": off(0.0035), "density": 0}},
        {
            "cylinder": {
                "name": "stem",
                "radius": stem,
                "bottom": off(-0.0085),
                "length": off(0.0245),
            }
        },
        {"sphere": {"radius": stem, "z": "stem.top"}},
    ]
    return {"material": "wood", "shapes": shapes}


def random_floor(rng):
    """Half of the floors have the automatic contact, which the fit's model of the patch lacks."""
    floor = {"friction": rng.uniform(0.15, 0.6), "restitution": rng.uniform(0.15, 0.7)}
    return floor | ({"patch_radius": rng.uniform(5e-5, 6e-4)} if rng.random() < 0.5 else {})


def random_launch(rng):
    return {
        "rpm": rng.uniform(1800, 2800),
        "tilt": rng.uniform(2, 15),
        "spin_axis": str(rng.choice(["body", "vertical"])),
        "rpm_x": rng.uniform(-70, 70),
        "rpm_y": rng.uniform(-70, 70),
        "drop": rng.uniform(0.001, 0.015),
        "start.vx": rng.normal(0, 0.04),
        "start.vy": rng.normal(0, 0.04),
    }


def film(body, parameters, rng, folder):
    config = {"body": body, "duration": SECONDS + 0.5, "sample_rate": FRAME_RATE, "dt": 2.5e-4}
    run = sweep.run(config | {"parameters": parameters}, out=folder).trajectory(0)
    frames = run[rng.integers(5, 40) :][: SECONDS * FRAME_RATE]
    noise = rng.normal(0, rng.uniform(1, 3), len(frames))
    return pd.DataFrame({"t": frames["t"], "tilt (deg)": frames["tilt_deg"] + noise})


def experiment(seed, count):
    """A row for the friction and each launch's spin and delay, with its interval and its truth."""
    rng = np.random.default_rng(seed)
    body, floor = measured_body(rng), random_floor(rng)
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        launches, films = [], []
        for number in range(count):
            launches.append(random_launch(rng))
            films.append(film(body, floor | launches[-1], rng, Path(folder, str(number))))
        began = time.process_time()
        with mock.patch.object(FitStudy, "plot", return_value=None):  # nobody sees the figure
            fit = sweep.fit(CONFIG, films, out=Path(folder, "fit"))
    order = {"friction": 0, "rpm": 1, "delay": 2}
    table = fit.table.sort_values("name", kind="stable", key=lambda names: names.map(order))
    table = table[["name", "lower", "upper", "status"]]
    truth = [floor["friction"], *(it["rpm"] for it in launches), *(it["t"].iloc[0] for it in films)]
    return table.assign(truth=truth, verdict=fit.verdict, seconds=time.process_time() - began)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=100, help="experiments")
    parser.add_argument("--launches", type=int, default=1, help="in each experiment")
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--out", type=Path, default=Path("results/fit-coverage"))
    asked = parser.parse_args()
    asked.out.mkdir(parents=True, exist_ok=True)
    found = []
    for seed in range(asked.first_seed, asked.first_seed + asked.count):
        if not (file := asked.out / f"{asked.launches}-launches-{seed}.csv").exists():
            experiment(seed, asked.launches).to_csv(file.with_suffix(".part"), index=False)
            file.with_suffix(".part").replace(file)
        found.append(table := pd.read_csv(file))
        it = table.iloc[0]
        print(
            f"{seed:3}  {it.truth:.3f} in {it.lower:.3f} to {it.upper:.3f}  {it.status:11}"
            f"{it.verdict:12}{it.seconds:4.0f} s of CPU"
            f"{'' if it.lower <= it.truth <= it.upper else '  missed'}",
            flush=True,
        )
    trials = pd.concat(found, ignore_index=True)
    trials["holds"] = trials.truth.between(trials.lower, trials.upper)
    trials["width"] = (trials.upper - trials.lower) / 2 / trials.truth
    print("\nIntervals that hold the truth, and their median half width")
    for name, own in trials.groupby("name"):
        sure = own[own.status == "determined"]
        print(
            f"  {name:10}{own.holds.sum():4} of {len(own)}  ±{own.width.median():.1%}; "
            f"of the determined, {sure.holds.sum()} of {len(sure)}"
        )
    return int(trials.holds[trials.name == "friction"].mean() < LEAST_SHARE)


if __name__ == "__main__":
    sys.exit(main())
