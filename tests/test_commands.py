"""`sweep run`, `show` and `init`, as a user meets them."""

import os
import shlex
import signal
import subprocess
import sys

import pandas as pd
import pytest

from sweep.cli import app
from sweep.errors import InputError
from sweep.store import Results
from sweep.store.results import pick_run
from sweep.studies.run.study import DryRun, RunStudy
from sweep.studies.show import stored_findings
from sweep.studies.study import Context
from validation.drive import run_command, sweep_command

GRID = ["tilt=5,10", "restitution=0.5", "duration=3", "sample_rate=10"]


@pytest.fixture(scope="module")
def ran(tmp_path_factory):
    folder = tmp_path_factory.mktemp("commands")
    return folder, run_command("run", "tippe", *GRID, cwd=folder)


@pytest.fixture
def say(ran, monkeypatch, capsys):
    """What a command prints, run in this process beside the stored results."""
    monkeypatch.chdir(ran[0])

    def say(*arguments):
        app(list(arguments), standalone_mode=False)
        return capsys.readouterr().out

    return say


def findings_of(study, out):
    return study.findings(study.run(Context(out=out)))


def map_rows(output):
    rows = (line.split("|") for line in output.splitlines() if " | " in line)
    return {label.strip(): cells.replace(" ", "") for label, cells in rows}


def test_the_report_fits_a_screen_and_tells_the_truth(ran, say):
    folder, done = ran
    runs = pd.read_parquet(folder / "results/tippe/runs.parquet")
    report, explained = done.stdout, say("show", "results/tippe", "--explain")
    assert report.startswith(f"{runs.flipped.sum()} of 512 runs of tippe flipped within 3 s.")
    assert len(report.splitlines()) < 24
    assert done.stderr == "Read the bundled configs/tippe.yaml and the bundled bodies/tippe.yaml\n"
    assert report.isascii()
    assert "\x1b" not in report
    assert max(map(len, (report + explained).splitlines())) <= 80
    assert ["#", "flipped", str(runs.flipped.sum())] in [
        line.split()[:3] for line in explained.splitlines()
    ]
    assert "at tilt=5" in report
    shown = runs[runs.tilt == 5]
    for friction, row in shown.groupby("friction"):
        assert [cell == "#" for cell in map_rows(report)[f"{friction:g}"]] == list(row.flipped)
    lowest = next(line for line in explained.splitlines() if "on this map" in line).split()[3:]
    assert list(map(float, lowest)) == list(shown[shown.flipped].groupby("friction").rpm.min())


def test_the_replay_line_can_be_pasted_and_shows_a_flip(ran, say):
    folder, done = ran
    _, *arguments = shlex.split(done.stdout.splitlines()[-2].partition(": ")[2])
    assert Results(folder / arguments[1]).run(int(arguments[2]))["flipped"]
    assert "flip" in say(*arguments, "--at", "2")


def test_show_prints_what_run_did(ran, say):
    lines = [it for it in ran[1].stdout.splitlines() if not it.startswith("Computed on")]
    assert lines == say("show", "results/tippe").splitlines()


def test_show_picks_a_slice_and_lists_its_runs(say):
    [found] = stored_findings(Results("results/tippe"), ["tilt=10", "friction=0.3"])
    assert (found.run_count, found.map.x, found.map.y) == (32, "rpm", None)
    cells = map_rows("\n".join(found.lines()))[""]
    assert [cell == "#" for cell in cells] == [it == "flipped" for it in found.listed["outcome"]]
    assert set(map_rows(say("show", "results/tippe", "--x", "friction", "--y", "tilt"))) == {
        "5",
        "10",
    }


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["results/tippe", "tilt=7"], "There are 5 and 10"),
        (["results/tippe", "rpm=1000"], "The nearest are 975 and 1050"),
        (["results/tippe", "outcome=fliped"], "flipped"),
        (["results/tippe", "frction=0.3"], "friction"),
        (["results/tippe", "--x", "drop"], "Its axes are rpm, tilt, friction"),
        (["tippe"], "Did you mean results/tippe"),
        (["results/tippe/runs.parquet"], "Did you mean results/tippe"),
        (["results"], "Did you mean results/"),
    ],
)
def test_show_explains_a_mistake(say, arguments, message):
    with pytest.raises(InputError, match=message):
        say("show", *arguments)


def test_the_nearest_run_is_picked_and_named(ran):
    results = Results(ran[0] / "results/tippe")
    run_id, remark = pick_run(results, ["rpm=1000", "friction=0.3", "tilt=9"])
    assert list(results.run(run_id)[["rpm", "friction", "tilt"]]) == [975, 0.3, 10]
    assert "No run has rpm=1000 tilt=9" in remark
    with pytest.raises(InputError, match="whole number"):
        pick_run(results, ["run_id=1.5"])


def test_a_dry_run_writes_nothing_and_its_estimate_holds(ran, say):
    preview = findings_of(DryRun("tippe", GRID), "dry")
    assert {name: len(it) for name, it in preview.axes.items()} == {
        "rpm": 32,
        "tilt": 2,
        "friction": 8,
    }
    used = sum(file.stat().st_size for file in (ran[0] / "results").rglob("*.parquet"))
    assert preview.bytes_needed == pytest.approx(used, rel=0.4)
    assert "600, 675, ..., 2925" in say("run", "tippe", *GRID, "--dry-run", "--out", "dry")
    assert not (ran[0] / "dry").exists()


def test_sampled_points_and_long_axes_are_mapped_within_80_columns(say, tmp_path):
    config = tmp_path / "sampled.yaml"
    config.write_text(
        "body: tippe\nduration: 2\nsample_rate: 0\nsobol:\n  count: 512\n  seed: 1\n  ranges:\n"
        "    rpm: {from: 600, to: 3000}\n    friction: {from: 0.1, to: 1}\n"
        "    tilt: {from: 1, to: 9}\n"
    )
    long = [
        "tippe",
        "rpm=600:3000:5",
        "tilt=5",
        "restitution=0",
        "duration=2",
        "sample_rate=0",
        "--out",
        "long",
    ]
    for arguments in ([str(config)], long):
        report = say("run", *arguments).split("\n\n", 1)[1]
        assert "commonest" in report
        assert max(map(len, report.splitlines())) <= 80
        assert all(row[0] != "#" and row[-1] == "#" for row in list(map_rows(report).values())[:3])


def test_names_from_files_print_as_text(say, tmp_path):
    body = tmp_path / "[red]a\x1b[2Jb.txt"
    body.write_text("####\n##\n#\n")
    config = tmp_path / "odd\x1b]0;x\x07.yaml"
    config.write_text("body: tippe\nduration: 0.1\n")
    output = say("run", str(config), f"body={body}")
    assert "[red]a\\x1b[2Jb" in output
    assert "\x1b" not in output


def test_bad_input_exits_with_2_and_names_the_line(tmp_path):
    (tmp_path / "bad.yaml").write_text("body: tippe\nparameters:\n  frction: 0.3\n")
    done = run_command("run", "bad.yaml", cwd=tmp_path, status=2)
    assert "bad.yaml:3" in done.stderr
    assert not done.stdout


def test_commands_that_need_not_simulate_do_not_import_jax(ran):
    commands = [["--help"], ["show", "results/tippe"], ["run", "tippe", *GRID]]
    script = f"""
import sys
from sweep.__main__ import main
for sys.argv[1:] in {commands}:
    try:
        main()
    except SystemExit as end:
        assert not end.code and "jax" not in sys.modules, sys.argv
"""
    done = subprocess.run(
        [sys.executable, "-c", script], cwd=ran[0], capture_output=True, text=True
    )
    assert (done.returncode, done.stdout.count("of 512 runs of tippe flipped")) == (0, 2), (
        done.stderr
    )


def test_a_closed_pipe_is_no_error(ran):
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run(
        sweep_command("show", "results/tippe"), cwd=ran[0], stdout=writer, stderr=subprocess.PIPE
    )
    os.close(writer)
    assert (done.returncode, done.stderr) == (0, b"")


def test_the_lowest_spin_the_other_way_is_the_slowest(say):
    fixed = ["tilt=5", "friction=0.3", "restitution=0.5", "duration=2", "sample_rate=0"]
    found = findings_of(RunStudy("tippe", [*fixed, "rpm=-2400,-2100,-600"]), "reverse")
    assert (found.lowest.by_magnitude, found.lowest.overall) == (True, -2100)
    assert any(line.endswith(": -2100") for line in found.lines())


def test_runs_outside_the_grid_are_listed_by_what_tells_them_apart(say):
    fixed = ["tilt=5", "friction=0.3", "restitution=0.5", "duration=0.1", "--out", "earlier"]
    say("run", "tippe", "rpm=1111,2222", *fixed)
    say("run", "tippe", "rpm=3333", *fixed)
    [found] = stored_findings(Results("earlier"), ["in_grid=false"])
    assert (found.listed["run_id"], found.listed["rpm"]) == (["0", "1"], ["1111", "2222"])


def test_a_case_that_spells_out_its_body_is_the_same_run(say, tmp_path):
    config = tmp_path / "twice.yaml"
    config.write_text(
        "body: tippe\nduration: 0.1\ncases: [{rpm: 900}, {rpm: 900, body.stem.length: 0.0245}]\n"
    )
    say("run", str(config), "--out", "twice")
    assert len(Results("twice").runs()) == 1
    again = findings_of(RunStudy(config), "twice")
    assert (again.grid_size, again.run_count, again.computed) == (1, 1, 0)


def test_a_tally_gives_shares_only_when_there_are_enough_runs(say):
    throws = ["rpm=0", "tilt=60", "drop=0.02", "duration=1.5", "sample_rate=0"]
    config = {"body": "dreidel"}
    for phases, has_margin in (("phase=0:350:50", False), ("phase=0:355:5", True)):
        found = findings_of(RunStudy(config, [*throws, phases]), "faces")
        [tally], faces = found.tallies, Results("faces").runs().query("in_grid")["face"]
        counts = tally.counts.iloc[0]
        assert counts[counts.index.notna()].to_dict() == faces.value_counts().to_dict()
        assert (tally.margin is not None) == has_margin
        assert max(map(len, found.lines())) <= 80


LOSSES = {
    "in a callback of the garbage collector": (
        "gc.callbacks.append(lambda *_: (gc.callbacks.clear(), send())); gc.collect()"
    ),
    "without a trace": "with suppress(BaseException): send()",
}


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize(("number", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, 143)])
def test_a_signal_that_is_lost_still_stops_the_command_and_lets_it_clean_up(number, status, loss):
    script = f"""
import gc, signal, time
from contextlib import suppress
from sweep import cli

def send():
    signal.raise_signal({number:d})

def work():
    try:
        {LOSSES[loss]}
        time.sleep(20)
    finally:
        time.sleep(0.3)
        print("cleaned up", end="")

signal.signal(signal.SIGINT, signal.default_int_handler)
cli.app = work
cli.main()
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (status, "cleaned up", "")
