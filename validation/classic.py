"""Does `model: classic` give the outcomes of the IOCCC original?

    python -m validation.classic FOLDER

FOLDER holds the original's drawings: `2024/endoh2` of github.com/ioccc-src/winner.
"""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from sweep.config import load_sweep
from sweep.engine import open_engine

TOLERANCE = 0.2
DURATION = 60  # seconds: the last of the plain tops has fallen by then
STANDS = 1  # seconds for which a top has to stay upright before it falls
STAYS = 5  # and the bottle upside down; without the original's jitter it runs down in the end


class Case(NamedTuple):
    """What the original does at friction 0.5 and restitution 0.5."""

    body: str
    rpm: float
    tilt: float
    outcome: str
    time: float | None = None


CASES = (
    Case("tippe-top", 2200, 5, "flipped", 2.91),
    Case("tippe-top2", 4000, 5, "flipped", 5.12),
    Case("tippe-top3", 4000, 5, "flipped", 12.11),
    Case("vase", 2000, 5, "flipped", 4.53),
    Case("egg", 1300, 90, "rose", 2.25),
    Case("bottle", 1000, 175, "inverted"),
    *(Case(body, 1000, 5, "fallen") for body in ("top", "umbrella", "bottle")),
    *(Case(body, 500, 5, "fallen") for body in ("top2", "top3", "top4")),
)


def measure(folder: Path, cases: Sequence[Case], duration: float) -> pd.DataFrame:
    """A row for each case. `time` is that of the flip or the rise, or of first leaning past 30°."""
    listed = [
        {"body": str(folder / f"{case.body}.txt"), "rpm": case.rpm, "tilt": case.tilt}
        for case in cases
    ]
    sweep = load_sweep(
        {
            "model": "classic",
            "duration": duration,
            "parameters": {"flip_hold": 0.5},
            "cases": listed,
        }
    )
    runs = sweep.runs(sweep.points.rows())
    with open_engine() as engine:
        summary, samples, _ = engine.simulate(sweep.settings, runs, sweep.steps(runs))
    found, paths = summary.to_pandas(), samples.to_pandas()
    paths["run"] = paths.index // (len(paths) // len(cases))
    falls = paths[paths["tilt_deg"].between(30, 150)].groupby("run")["t"].min()
    return found.assign(time=found["flip_time"].fillna(found["rise_time"]).fillna(falls))


def agrees(case: Case, outcome: str, time: float) -> bool:
    if case.outcome == "inverted":
        return outcome == "inverted" or time > STAYS
    in_time = abs(time / case.time - 1) <= TOLERANCE if case.time else time > STANDS
    return outcome == case.outcome and in_time


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path, help="the folder of the original's drawings")
    found = measure(parser.parse_args().folder, CASES, DURATION)
    table = pd.DataFrame(CASES).assign(ours=found["outcome"], our_time=found["time"])
    table["off_by"] = (table["our_time"] / table["time"] - 1).map("{:+.0%}".format, "ignore")
    table["agrees"] = list(map(agrees, CASES, found["outcome"], found["time"]))
    print(table.to_string(index=False, na_rep="-", float_format="{:.2f}".format))
    print(f"\nThe upturned bottle agrees if it stays so for {STAYS} s (docs/reference/classic.md).")
    sys.exit(not table["agrees"].all())


if __name__ == "__main__":
    main()
