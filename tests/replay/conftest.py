import pytest

from sweep.config import load_design_sweep, load_sweep
from sweep.engine import Hardware
from sweep.replay.animation import Animation, Clip
from sweep.replay.playback import Playback
from sweep.report.observer import Observer
from sweep.store.destination import Destination
from sweep.studies.run.study import run_sweep
from sweep.studies.study import Context
from validation.drive import simulate

DT = 0.001
STEPS_PER_SAMPLE = 20


@pytest.fixture(scope="session")
def drawing():
    sweep = load_design_sweep("tippe", ["rpm=2200", "drop=0.005"])
    return sweep.model.drawing(sweep.runs(sweep.points.rows()), DT)


@pytest.fixture(scope="session")
def every_step():
    """The toy's flip, integrated without a break and observed at each step."""
    _, [path] = simulate("tippe", 1.4, 1 / DT, DT, "float64", rpm=2200, drop=0.005)
    return {name: path[name].to_numpy() for name in path}


@pytest.fixture(scope="session")
def stored(every_step):
    return {name: column[::STEPS_PER_SAMPLE] for name, column in every_step.items()}


@pytest.fixture(scope="session")
def playback(drawing, stored):
    return Playback(drawing, [stored])


@pytest.fixture(scope="session")
def animation(playback):
    return Animation([Clip(["run 7", "rpm=2200"], playback, {"flip": 0.9})])


def store(folder, *overrides):
    """Two runs of the toy: run 0 is too slow to flip, and run 1 flips."""
    fixed = ["rpm=900,2200", "tilt=5", "friction=0.5", "restitution=0.5", "duration=2"]
    sweep = load_sweep("tippe", [*fixed, *overrides])
    run_sweep(sweep, Destination.of(sweep, folder, False), Context(Observer(), Hardware("cpu")))
    return folder


@pytest.fixture(scope="session")
def folder(tmp_path_factory):
    return store(tmp_path_factory.mktemp("replay") / "sampled")


@pytest.fixture(scope="session")
def summary_folder(tmp_path_factory):
    return store(tmp_path_factory.mktemp("replay") / "summary", "sample_rate=0")
