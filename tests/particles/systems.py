"""Made-up systems, run without a results folder."""

import numpy as np
import pandas as pd

from sweep.config import load_sweep
from sweep.engine import Hardware, SaveAt, open_engine

NO_GRAVITY = {"gravitational_constant": 0}
GRAINS = 600  # and one larger sphere: the tests of Verlet lists share that program


def config(groups, duration=1, walls=None, settings=None, **parameters):
    system = {"groups": groups} | ({"walls": walls} if walls else {})
    head = {"model": "particles", "system": system, "duration": duration}
    return head | {"parameters": parameters} | (settings or {})


def one(**keys):
    """A single particle."""
    return {"ball": {"count": 1, **keys}}


def simulate(described, snapshots=(), hardware=None):
    """The summaries, the samples, and the snapshots by time."""
    sweep = load_sweep(described)
    runs = sweep.runs(sweep.points.rows())
    with open_engine(hardware or Hardware()) as engine:
        save = SaveAt(snapshots=list(snapshots))
        found = engine.simulate(sweep.settings, runs, sweep.steps(runs), save=save)
    shots = [each.to_pandas() for each in found.snapshots]
    table = pd.concat(shots).sort_values(["run", "t", "particle"]) if shots else None
    return found.summary.to_pandas(), found.samples.to_pandas(), table


def places(snapshot, prefix=""):
    return snapshot[[prefix + axis for axis in "xyz"]].to_numpy()


def from_table(folder, **columns):
    path = folder / "start.parquet"
    pd.DataFrame({name: np.asarray(each, float) for name, each in columns.items()}).to_parquet(path)
    return {"file": str(path)}
