"""Whole commands beside those of another commit, in turns, so that both meet the same machine.

python -m benchmarks.compare COMMIT [ROUNDS] [WORD IN A CASE'S NAME]

Each figure is a median over the rounds. "Computing" is the time that `sweep run` reports.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.scale import MILLION, timed

ROOT = Path(__file__).parents[1]
ONE = "run tippe rpm=2200 tilt=5 friction=0.5 restitution=0.5"
PUBLISHED = "run leine-glocker sample_rate=0 rpm=1700:1740"
CASES = {
    "Leine and Glocker's top, 16,001 runs": f"{PUBLISHED}:0.0025",
    "the same in a bowl, 8,001 runs": f"{PUBLISHED}:0.005 floor_radius=0.3",
    "the dreidel's config": "run dreidel",
    "the main config": "run tippe",
    "the main config, summary only, 30,720 runs": "run tippe rpm=600:2990:10 sample_rate=0",
    "sweep threshold tippe": "threshold tippe",
    "a million runs of 2 ms, summary only": f"run tippe {' '.join(MILLION)} duration=0.002",
    "one run of 6 s": ONE,
    "one run of 600 s": f"{ONE} duration=600",
}


def measure(tree, cache, arguments):
    """Seconds for the whole command and for computing, and its peak memory."""
    environment = os.environ | {"PYTHONPATH": str(tree), "JAX_COMPILATION_CACHE_DIR": str(cache)}
    environment.pop("PYTHONDONTWRITEBYTECODE", None)
    with tempfile.TemporaryDirectory() as out:
        elapsed, memory = timed([*arguments.split(), "--out", out], cwd=tree, env=environment)
        timing = json.loads(Path(out, "manifest.json").read_text(encoding="utf-8"))["timing"]
    return elapsed, timing["seconds"] if timing else np.nan, memory


def row(label, theirs, ours, unit="s"):
    medians = "".join(f"{np.median(each):7.1f} {unit:2}" for each in (theirs, ours))
    print(f"  {label:22}{medians}{np.median(theirs / ours):7.2f} x", flush=True)


def main(commit, rounds="5", word=""):
    with tempfile.TemporaryDirectory() as folder:
        other = Path(folder, "other")
        other.mkdir()
        archive = subprocess.check_output(["git", "archive", commit], cwd=ROOT)
        subprocess.run(["tar", "-x"], input=archive, cwd=other, check=True)
        print(f"{commit:>33}{'here':>10}{'ratio':>10}")
        for number, (name, arguments) in enumerate(CASES.items()):
            if word not in name:
                continue
            sides = [
                (tree, Path(folder, f"cache-{number}-{tree == ROOT}")) for tree in (other, ROOT)
            ]
            cold, *warm = (
                [measure(*side, arguments) for side in sides] for _ in range(int(rounds) + 1)
            )
            whole, computing, memory = np.array(warm).T
            print(name)
            row("whole command", *whole)
            if np.isfinite(computing).all():
                row("computing", *computing)
            row("empty cache, once", *np.array(cold)[:, 0])
            row("peak memory", *memory / 1e6, "MB")


if __name__ == "__main__":
    main(*sys.argv[1:])
