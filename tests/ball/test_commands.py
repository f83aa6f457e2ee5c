"""The commands, which know nothing of balls, on a ring."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from typer.testing import CliRunner

from sweep import Results
from sweep.cli import app
from sweep.errors import InputError

LOOP = """\
model: ball
arena: {shape: ring, gap: 30, gap_angle: 90}
duration: 0.6
parameters: {y: -0.95, speed: [5, 9], restitution: 0}
"""


def sweep(*arguments):
    return CliRunner().invoke(app, arguments, catch_exceptions=False).stdout


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_the_threshold_for_looping_the_loop(tmp_path):
    """The ball has to stay on the wall up to the first place where it fits the gap."""
    (tmp_path / "loop.yaml").write_text(LOOP)
    sweep("threshold", "loop.yaml", "--event", "escaped")
    leeway = np.radians(15) - np.arcsin(0.05)
    [found] = pd.read_parquet("results/loop/thresholds.parquet").threshold
    assert found == approx(np.sqrt(9.81 * 0.95 * (2 + 3 * np.cos(leeway))), rel=5e-3)
    assert Results("results/loop").check().trusted


def test_a_folder_does_not_mix_trajectories_of_different_columns(tmp_path):
    square = "shape: polygon\nsides: 4\n"
    (tmp_path / "one.yaml").write_text(square)
    (tmp_path / "three.yaml").write_text(square + "balls: [{x: -0.4, y: 0}, {x: 0, y: 0}]")
    run = ("run", "square", "angle=5", "restitution=1", "duration=0.1", "--out", "out")
    sweep(*run, "arena=one.yaml")
    with pytest.raises(InputError, match="gain columns, such as x2"):
        sweep(*run, "arena=one.yaml,three.yaml")
    sweep(*run, "arena=one.yaml,three.yaml", "--overwrite")
    counts = pd.read_parquet("out/trajectories").groupby("run_id").x3.count()
    assert sorted(counts) == [0, 6]
