"""What is drawn between the stored samples, in figures and in the replay."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from sweep.config import load_sweep
from sweep.engine import Hardware
from sweep.models.figure import Scatter, Track
from sweep.replay.camera import Camera
from sweep.replay.canvas import Size
from sweep.replay.playback import Playback
from sweep.replay.sources import stored_animation
from sweep.report.observer import Observer
from sweep.store import Results
from sweep.store.destination import Destination
from sweep.studies.run.study import run_sweep
from sweep.studies.study import Context
from validation.drive import simulate_config

REFERENCE = ["speed=1.931320792", "angle=21.25050551"]


def one_run(config, *overrides):
    sweep = load_sweep(config, overrides)
    runs, [path] = simulate_config(config, overrides)
    samples = {name: column.to_numpy() for name, column in path.items()}
    return sweep.model, sweep.runs(runs), samples, runs.iloc[0]


@pytest.mark.parametrize(
    "launch", [["ring", *REFERENCE], ["heart", "angle=30", "restitution=0.6", "friction=0.2"]]
)
def test_the_way_between_sparse_samples_is_the_simulated_one(launch):
    model, run, sparse, _ = one_run(*launch, "duration=4", "sample_rate=10")
    dense = one_run(*launch, "duration=4", "sample_rate=200")[2]
    drawn = Playback(model.drawing(run, 0), [sparse]).at(dense["t"])
    for name in {"x", "y", "x2", "y2"} & set(dense):
        assert_allclose(drawn[name], dense[name], atol=1e-3)


def test_the_figure_shows_every_bounce_and_the_path_settling():
    model, run, samples, summary = one_run("square", "angle=40", "restitution=0.8", "sample_rate=1")
    panels = {type(panel): panel for panel in model.figure(run, 0, samples)}
    [landings], [path] = panels[Scatter].curves, panels[Track].curves
    assert len(landings.y) == summary.bounces
    assert_allclose([path.x.min(), path.x.max()], [-0.95, 0.95])
    drift = abs(landings.y[4:] - landings.y[:-4])
    assert_allclose(drift[-4:] / drift[-8:-4], 0.8**2)


@pytest.fixture(scope="module")
def animation(tmp_path_factory):
    folder, sweep = tmp_path_factory.mktemp("ball") / "ring", load_sweep("ring", REFERENCE)
    run_sweep(sweep, Destination.of(sweep, folder), Context(Observer(), Hardware("cpu")))
    return stored_animation(Results(folder), [0], Observer())


def places(animation, time, glyphs):
    """Where these characters are in the picture, as complex numbers with the ring's radius as 1."""
    rows, columns = np.nonzero(
        np.isin(animation.frame(time, Size(120, 62), Camera()).glyphs[:55], glyphs)
    )
    return ((columns + 0.5 - 60) - 2j * (rows + 0.5 - 27.5)) / 50


@pytest.mark.parametrize("time", [0, 1, 2.5])
def test_the_replay_turns_the_gap(animation, time):
    from_gap = np.angle(
        places(animation, time, list("_-'/|\\")) / np.exp(1j * np.pi / 2 * (time - 1))
    )
    assert 8 < np.degrees(abs(from_gap).min()) < 13


def test_the_replay_shows_the_ball_its_trail_and_its_escape(animation):
    flown = 0.3 + 0.2j + (1.8 + 0.7j) * 0.3 - 9.81j * 0.3**2 / 2
    assert abs(places(animation, 0.3, ["@"]).mean() - flown) < 0.02
    assert (
        abs(places(animation, 0.3, ["o"]) - flown).max()
        < abs(places(animation, 0.3, [":"]) - flown).min()
    )
    assert abs(places(animation, 3.15, ["@"]).mean()) > 1.05
    assert len(places(animation, 6, ["@"])) == 0
