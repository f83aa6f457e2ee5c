"""Paths, amounts and help on the command line and in Python, with nothing simulated."""

import os
import re
import shlex
import sys
from contextlib import nullcontext
from pathlib import Path

import pandas as pd
import pytest
import typer
from typer.testing import CliRunner

import sweep
from sweep.api.arguments import as_window
from sweep.cli import app
from sweep.config import load_sweep
from sweep.models import MODELS, load_model
from sweep.report.observer import Observer
from sweep.store.destination import Destination
from sweep.studies.fit.study import FitStudy
from sweep.studies.optimize.study import OptimizeStudy
from validation.drive import run_command

COMMANDS = typer.main.get_command(app).commands
DATA = pd.DataFrame({"t (ms)": range(0, 1000, 10), "tilt (deg)": range(100)})


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    return tmp_path / "home"


def parsed(line):
    name, *words = shlex.split(line)
    return COMMANDS[name].make_context(name, words).params


def said(line):
    return CliRunner().invoke(app, line).output


@pytest.mark.parametrize(
    "line",
    [
        "run tippe --out=PATH",
        "threshold tippe --fit=PATH",
        "fit tippe PATH",
        "fit tippe d.csv --out=PATH",
        "show PATH",
        "plot r --data=PATH",
        *(f"{name} r --save=PATH" for name in ("plot", "body", "replay", "play", "export")),
        "report r --save=PATH",
    ],
)
def test_every_path_is_read_as_a_shell_would(home, line):
    assert home / "a" in parsed(line.replace("PATH", "~/a")).values()
    assert Path("~old.x") in parsed(line.replace("PATH", "~old.x")).values()


def test_a_tilde_that_is_no_home_is_a_name():
    with pytest.raises(sweep.InputError, match="~old"):
        sweep.Results("~old")
    assert Destination.of(load_sweep("tippe"), "~old").path == Path("~old")
    assert sweep.body("tippe").save("~b.yaml") == [Path("~b.yaml")]
    Path("~p.csv").write_text("x,y,z,mass\n0,0,0,1\n")
    assert load_sweep({"model": "particles", "system": {"groups": [{"file": "~p.csv"}]}}).files
    DATA.to_csv("~d.csv", index=False)
    assert question("~d.csv").measurements[0].name == "~d.csv"


@pytest.mark.skipif(sys.platform != "linux", reason="others allow only Unicode in a file's name")
def test_a_results_folder_whose_name_is_not_utf8(tmp_path):
    folder = os.fsdecode(b"caf\xe9")
    launch = ["rpm=900", "tilt=5", "friction=0.5", "restitution=0.5", "duration=0.1"]
    assert "The run" in run_command("run", "tippe", *launch, "--out", folder, cwd=tmp_path).stdout
    assert len(sweep.Results(tmp_path / folder).trajectory(0)) == 6


def question(data=DATA, delay=0, window=(None, None)):
    return FitStudy("tippe", data, delay=delay, window=window).question(Observer())


@pytest.mark.parametrize("ends", [("100", "500"), ("100ms", "0.5 s"), ("0.1s", "500")])
def test_a_bare_time_is_in_the_unit_of_the_data(ends):
    typed = parsed("fit tippe d.csv --from '{}' --to '{}'".format(*ends))
    for window in (typed["start"], typed["stop"]), as_window(*ends):
        assert question(window=window).measurements[0].times[[0, -1]].tolist() == [0.1, 0.5]


def test_numbers_in_options():
    for speed in ("0.5", "50%", "0.5x"):
        assert parsed(f"play tippe --speed {speed}")["speed"] == 0.5
    assert parsed("optimize printable --budget 1e3")["budget"] == 1000
    assert "expected a whole number, not 1.5" in said("plot r --run 1.5")
    assert "not a unit that converts to s" in said("fit tippe d.csv --to 2kg")


def test_a_delay_in_doubtful_units():
    for delay in ("100,500ms", (100, "500 ms")):
        with pytest.raises(sweep.InputError, match="'100' has none"):
            question(delay=delay)
    with pytest.raises(sweep.InputError, match="100ms"):
        question(delay="100")
    assert question(delay="100s").delays == [(100, 100)]


def test_times_with_no_unit_that_are_frames_or_milliseconds():
    data = pd.DataFrame({"t": range(0, 1000, 20), "tilt_deg": range(50)})
    with pytest.raises(sweep.InputError, match="have no unit"):
        question(data)
    assert question(data.rename(columns={"t": "t (s)"})).measurements[0].times[-1] == 980


@pytest.mark.parametrize(
    ("limit", "doubted"),
    [
        ("body.mass<=4", True),
        ("body.stem.length<=25", True),
        ("body.density>=1.2", True),
        ("body.inertia.axial<=7", True),
        ("flip_time<=900", True),
        ("body.mass<=40 g", False),
        ("body.mass<=4 kg", False),
        ("body.center_of_mass<=0.01mm", False),
        ("flip_time<=2", False),
    ],
)
def test_a_bare_requirement_far_from_the_body_is_refused(limit, doubted):
    with pytest.raises(sweep.InputError, match="has no unit") if doubted else nullcontext():
        OptimizeStudy("printable", minimize="reliable", require=[limit]).question(Observer())


def test_help_is_whole_and_free_of_python():
    assert "..." not in said("--help").partition("Commands:")[2]
    assert "run [OPTIONS] CONFIG [NAME=VALUE]...\n" in said("run --help")
    assert not [it for it in COMMANDS if re.search(r"[{}]|<(str|list|path)", said(f"{it} --help"))]


def test_help_lists_the_events():
    events = {each.name for model in MODELS for each in load_model(model).spec.all_events}
    assert events <= set(re.findall(r"\w+", said("threshold --help")))
    assert all(each.name in said("optimize --help") for each in load_model("top").spec.events)
