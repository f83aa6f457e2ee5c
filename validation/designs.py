"""Whether `optimize` beats Sobol points, and its STL is its design: python -m validation.designs"""

import argparse
import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import trimesh
from scipy.stats import qmc

import sweep
from sweep.config.bundled import bundled_configs
from sweep.config.yaml_file import read_yaml

SOBOL = 256
PROPERTIES = ("mass", "inertia_axial", "inertia_transverse")


def reliable(config, folder):
    """Of each design, in its worst condition, if that holds to the top of the range."""
    table = sweep.threshold(config, out=folder, overwrite=True)
    spins = table["reliable"].where(table["until"].isna()).fillna(np.inf)
    keys = [table[name] for name in table if name.startswith("body.")] or np.zeros(len(table))
    return spins.groupby(keys).max()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("config", nargs="?", default=bundled_configs()["printable"])
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--sobol", type=int, default=SOBOL)
    asked = parser.parse_args()
    config, passed = read_yaml(Path(asked.config)).value, True
    names = [name for name in config["parameters"] if name.startswith("body.")]
    launch = config | {
        "parameters": {k: v for k, v in config["parameters"].items() if k not in names}
    }
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as scratch:
        winners = []
        for seed in range(asked.seeds):
            began, folder = time.monotonic(), Path(scratch, str(seed))
            found = sweep.optimize(config, minimize="reliable", worst=True, seed=seed, out=folder)
            seconds, stl = time.monotonic() - began, str(folder / "best.stl")
            mesh = {
                key: config["body"][key] for key in ("density", "print") if key in config["body"]
            }
            bodies = str(folder / "best.yaml"), mesh | {"mesh": stl}
            written, read = (sweep.body(each) for each in bodies)
            off = max(abs(getattr(read, it) / getattr(written, it) - 1) for it in PROPERTIES)
            spins = [reliable(launch | {"body": it}, Path(scratch, "x")).item() for it in bodies]
            print(
                f"seed {seed}: {found.score:.0f} rpm, at worst {found.worst_score:.0f}, in "
                f"{seconds:.0f} s. best.yaml {spins[0]:.0f}, best.stl {spins[1]:.0f}, whose mass "
                f"properties are within {off:.2%}",
                flush=True,
            )
            passed &= trimesh.load_mesh(stl).is_volume and off < 0.005
            passed &= abs(spins[1] / spins[0] - 1) < 0.02
            winners.append(spins[0])
        if asked.sobol:
            values = found.designs[found.designs["neighbour_of"].isna()][names]
            points = qmc.Sobol(len(names), rng=0).random(asked.sobol)
            points = qmc.scale(points, values.min(), values.max())
            cases = [dict(zip(names, each, strict=True)) for each in points]
            best = reliable(launch | {"cases": cases}, Path(scratch, "x")).min()
            print(f"The best of {asked.sobol:,} Sobol designs: {best:.0f} rpm")
            passed &= max(winners) < best
    return int(not passed)


if __name__ == "__main__":
    sys.exit(main())
