"""What new users really type and save, and what happens to their files when something fails."""

import os
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pyarrow.parquet as pq
import pytest
import trimesh
from matplotlib.figure import Figure

import sweep
from sweep.cli import app
from sweep.config import bundled_designs, load_design_sweep, load_sweep, parse_selection
from sweep.errors import InputError
from sweep.replay.sources import stored_animation
from sweep.report.observer import Observer
from sweep.store import Results
from tests.bodies.test_mesh_files import an_object, project
from validation.drive import sweep_command

ONE = "rpm=2200 tilt=5 friction=0.5 restitution=0.5"


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def say(capsys):
    def say(command):
        app(shlex.split(command), standalone_mode=False)
        return capsys.readouterr().out

    return say


def test_the_mass_of_a_group_may_be_taken_for_that_of_a_particle():
    assert "lighter than air" in load_sweep("projectile", ["system.clump.mass=6"]).warnings[0]


def test_ordinary_values_and_the_bundled_bodies_get_no_warning():
    typed = ["drop=0.5", "rpm=0,500", "patch_radius=2mm", "body.mass=6g", "floor_radius=1"]
    assert not load_sweep("tippe", typed).warnings
    drawings = [name for name, path in bundled_designs().items() if path.suffix == ".txt"]
    assert not [each for name in drawings for each in load_design_sweep(name).warnings]


def test_a_decimal_comma_before_a_unit_in_braces():
    Path("b.yaml").write_text("shapes: [sphere: {radius: 1,5 cm}]")
    with pytest.raises(sweep.InputError, match="'1,5 cm' looks like one number"):
        load_design_sweep("b.yaml")


def test_a_setting_is_not_taken_for_a_misspelt_parameter():
    with pytest.raises(sweep.InputError, match="all the runs share one duration"):
        parse_selection(["duration=2"], {"friction": float})
    body = {"density": 700, "shapes": [{"sphere": {"radius": 0.01}}], "launch": {"duration": 2}}
    with pytest.raises(InputError, match="give it in the command"):
        load_design_sweep(body)


@pytest.mark.parametrize("name", ["top.stl", "top.txt", "top.yaml", "peg-top"])
def test_a_body_stands_in_for_a_config(name):
    Path("top.stl").write_bytes(TOP.export(file_type="stl"))
    Path("top.txt").write_text("#\n####\n#\n")
    Path("top.yaml").write_text("mesh: top.stl\n")
    found = load_sweep(name, ["rpm=900,1200"])
    assert (found.name, found.points.count) == (Path(name).stem, 2)


def test_a_config_that_was_saved_as_text_is_no_drawing():
    Path("mine.txt").write_text("# a comment\nbody: tippe\nduration: 3\n")
    assert load_sweep("mine.txt").settings.duration == 3


def test_a_fit_does_not_take_a_suggested_launch_for_a_measured_one():
    Path("top.yaml").write_text("drawing: ['#', '####', '#']\nlaunch: {tilt: 9}\n")
    assert load_sweep("top.yaml").points.values("tilt") == (9,)
    assert "tilt" in load_sweep("top.yaml", ["friction=0.1,0.8"], as_bounds=True).unstated


@pytest.mark.parametrize(
    ("config", "typed", "cure"),
    [
        ("tippe", "body.gamma", "choose from"),
        ("tippe", "body.stem.diameter", "choose from body.stem."),
        ("tippe", "body.stem.lenght", "did you mean body.stem.length"),
        ("tippe", "body.stme.length", "did you mean body.stem.length"),
        ("projectile", "system.clump.gamma", "choose from system.clump."),
        ("projectile", "system.clump.vx", "choose from .*system.clump.velocity.x"),
    ],
)
def test_a_shared_prefix_does_not_count_as_similar(config, typed, cure):
    with pytest.raises(sweep.InputError, match=cure):
        load_sweep(config, [f"{typed}=1"])


TOP = trimesh.creation.revolve([[0, 0], [15, 8], [15, 10], [2, 10], [2, 25], [0, 25]], sections=32)


def in_pieces():
    """Each triangle follows its own three vertices."""
    corners = ("".join(f"v {x} {y} {z}\n" for x, y, z in each) for each in TOP.triangles)
    return "".join(f"{each}f -3 -2 -1\n" for each in corners).encode()


SAVED = {
    "negative-indices.obj": in_pieces,
    "decimal-commas.stl": lambda: TOP.export(file_type="stl_ascii").replace(".", ",").encode(),
    "trailing-bytes.stl": lambda: TOP.export(file_type="stl") + b"\r\n",
    "solid-header.stl": lambda: b"solid" + TOP.export(file_type="stl")[5:],
    "inches.3mf": lambda: project(an_object(1, TOP.copy().apply_scale(1 / 25.4)), unit="inch"),
}


@pytest.mark.parametrize("name", SAVED)
def test_a_mesh_however_it_was_saved(name):
    Path(name).write_bytes(SAVED[name]())
    body = sweep.body(name)
    assert body.mass == pytest.approx(1240e-9 * TOP.volume, rel=1e-5)
    assert body.center_of_mass == pytest.approx(TOP.center_mass[2] / 1000, rel=1e-5)


@pytest.mark.parametrize("degrees", [-89, -90, -91])
def test_a_mesh_with_y_up_is_upright_and_says_so(degrees):
    turn = trimesh.transformations.rotation_matrix(degrees / 57.29578, [1, 0, 0])
    TOP.copy().apply_transform(turn).export("y-up.stl")
    with pytest.warns(UserWarning, match=r"toward \+y is taken to be up"):
        body = sweep.body("y-up.stl")
    assert body.center_of_mass == pytest.approx(TOP.center_mass[2] / 1000, rel=1e-4)


def test_a_mesh_that_is_cut_short():
    Path("half.stl").write_bytes(TOP.export(file_type="stl")[:5084])
    with pytest.raises(sweep.InputError, match="cut short: it has 100 of its"):
        sweep.body("half.stl")


@pytest.mark.parametrize("name", ["calipers", "printable"])
def test_the_command_that_init_suggests_works(say, name):
    _, *suggested = say(f"init {name}").splitlines()[-1].split()
    assert say(" ".join(suggested + ["--dry-run"] * (suggested[0] == "run")))


def test_the_body_of_a_config_can_be_looked_at():
    Path("own.yaml").write_text(
        "body: {mass: 3 g, shapes: [sphere: {radius: 9 mm}]}\nduration: 2\n"
    )
    with pytest.warns(UserWarning, match="only its body is taken"):
        assert sweep.body("own.yaml").mass == 0.003


def test_a_folder_may_look_like_a_uri_and_its_summaries_share_their_columns(say):
    say(f"run tippe {ONE} duration=0.1 --out run-15:30")
    say(f"run tippe {ONE} duration=0.1 body.mass=6g,7g --out run-15:30")
    assert "2 runs" in say("show run-15:30")
    folder = Path("run-15:30/summaries").absolute()
    assert len({tuple(pq.read_schema(each).names) for each in folder.iterdir()}) == 1
    assert pd.read_parquet(folder)["body.mass"].fillna(0).tolist() == [0, 0.006, 0.007]


def test_a_figure_that_fails_leaves_the_older_one(say, monkeypatch):
    say(f"run tippe {ONE} duration=0.1")
    Path("old.png").write_text("older")

    def fail(self, path, **options):
        Path(path).write_text("half")
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(Figure, "savefig", fail)
    with pytest.raises(OSError, match=r"old\.png: No space"):
        say("plot results/tippe --save old.png --overwrite")
    assert (Path("old.png").read_text(), sorted(map(str, Path().iterdir()))) == (
        "older",
        ["old.png", "results"],
    )


def test_a_run_is_stored_although_nobody_listens():
    reader, writer = os.pipe()
    os.close(reader)
    command = sweep_command("run", "tippe", *ONE.split(), "duration=0.1", "flip_hold=1")
    assert subprocess.run(command, stdout=writer, stderr=writer).returncode == 0
    os.close(writer)
    assert len(sweep.Results("results/tippe").runs()) == 1


def test_ctrl_c_during_the_imports_prints_nothing():
    script = (
        "import os, signal, sys\n"
        "signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        "sys.addaudithook(lambda event, about: event == 'import' and about[0] == 'typer'"
        " and os.kill(os.getpid(), signal.SIGINT))\n"
        "from sweep.__main__ import main; main()"
    )
    root = Path(sweep.__file__).parents[1]
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, cwd=root)
    assert (done.returncode, done.stderr) == (-signal.SIGINT, b"")


def test_sparse_samples_are_simulated_again_for_a_replay(say):
    say(f"run tippe {ONE} duration=4 sample_rate=0.25")
    [clip] = stored_animation(Results("results/tippe"), [0], Observer()).clips
    assert len(clip.playback.samples["t"]) == 201


def test_two_bodies_play_side_by_side_each_at_its_own_launch(say):
    for bodies in ("tippe egg", "tippe,egg"):
        [labels] = [it for it in say(f"play {bodies} --at 0").splitlines() if "tippe" in it]
        assert labels.split()[:2] == ["tippe", "rpm=2200"] and "egg" in labels[40:]


def test_theory_waits_for_explain(say):
    plain = say("threshold tippe tilt=5 friction=0.5 restitution=0.5 duration=2 --tolerance 2%")
    assert "closed form" not in plain and "--explain" in plain
    assert "The closed form" in say("show results/tippe --explain")
