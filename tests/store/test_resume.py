"""A sweep that is killed, repeated, widened or narrowed."""

import signal

import numpy as np
import pandas as pd
import pytest

import sweep
from sweep.config import load_sweep
from sweep.store import Results, tables
from sweep.store.destination import Destination
from validation.drive import invoke
from validation.kills import assert_same, interrupt

LARGE = ["tippe", "sample_rate=2", "rpm=600:2925:25"]


def runs_in(folder):
    return pd.read_parquet(folder / "runs.parquet")


def test_a_sweep_that_is_killed_or_stopped_resumes_to_the_same_results(tmp_path):
    whole, broken = tmp_path / "whole", tmp_path / "broken"
    invoke("run", *LARGE, "--out", whole)
    for delay in np.random.default_rng(0).uniform(0, 0.05, 1):
        assert interrupt(LARGE, broken, delay)[0] == -signal.SIGKILL
    assert len(Results(broken).runs()) > 0
    for how, status in ((signal.SIGINT, 130), (signal.SIGTERM, 143)):
        ended, errors = interrupt(LARGE, broken, how=how)
        assert (ended, "Traceback" in errors) == (status, False)
        assert len(runs_in(broken)) == len(Results(broken).runs())
    assert 0 < len(runs_in(broken)) < len(runs_in(whole))
    assert "Unfinished" in invoke("show", broken).stdout
    assert "rpm" in invoke("replay", broken, "--at", "1").stdout

    resumed = invoke("run", *LARGE, "--out", broken)
    assert "already stored" in resumed.stdout
    assert_same(whole, broken)
    assert runs_in(whole).equals(runs_in(broken))


def test_a_finished_sweep_computes_nothing(run, folder):
    assert run() == 4
    before = {file: file.stat().st_mtime_ns for file in folder.rglob("*.parquet")}
    assert run() == 0
    assert before == {file: file.stat().st_mtime_ns for file in folder.rglob("*.parquet")}


def test_a_grid_extended_in_two_steps_equals_one_run_whole(run, folder, tmp_path):
    widest = {"rpm": [1000, 1500, 2000, 9000], "tilt": [2, 5, 20], "duration": 1}
    assert run(duration=1) == 4
    first = runs_in(folder)
    assert run(rpm=[1000, 1500, 2000], duration=1) == 2
    assert run(**widest) == 6
    assert runs_in(folder)[:4].equals(first)
    run("whole", **widest)
    assert_same(folder, tmp_path / "whole")


def test_a_number_is_one_point_however_it_is_typed(run):
    run(tilt=5, friction=0.3)
    assert run(tilt=5.0, friction={"from": 0.1, "to": 0.3, "step": 0.1}, push=-0.0) == 4


def test_a_narrower_grid_deletes_nothing_and_is_what_reports_cover(run, folder):
    run()
    assert run(tilt=5) == 0
    runs = runs_in(folder)
    assert list(runs.in_grid) == list(runs.tilt == 5)
    assert len(runs) == 4
    assert "2 runs" in invoke("show", folder).stdout
    assert len(Results(folder).trajectory(0)) == 11
    run()
    assert runs_in(folder).in_grid.all()


def test_a_new_axis_over_the_body_keeps_the_runs_of_the_body_as_written(run, folder):
    run()
    assert run(**{"body.stem.length": [0.0245, 0.025]}) == 4
    assert list(runs_in(folder)["body.stem.length"]) == [0.0245] * 4 + [0.025] * 4
    assert run(**{"body.center_of_mass": -0.002}) == 4
    assert run() == 0
    assert list(runs_in(folder).in_grid) == [True] * 4 + [False] * 8


def test_a_further_body_extends_the_sweep(run, folder):
    run()
    assert run(body=["tippe", "leine-glocker"]) == 4
    assert set(Results(folder).sweep.designs) == {"tippe", "leine-glocker"}


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"duration": 0.3}, "duration changed from 0.2 to 0.3"),
        ({"dt": 0.0005}, "dt changed from auto to 0.0005"),
        ({"sample_rate": 0}, "sample_rate changed from 50 to 0"),
        ({"body": "friedl"}, "the body is friedl, not tippe"),
    ],
)
def test_incomparable_runs_are_moved_aside_with_the_reason(run, folder, change, reason):
    run()
    first = runs_in(folder)
    assert run(**change) == 4
    assert run() == 4
    assert reason in run.warnings[0]
    assert runs_in(folder.with_name("tippe.1")).equals(first)
    assert len(Results(folder.with_name("tippe.2")).runs()) == 4


def test_an_edited_body_moves_results_aside_but_an_edited_remark_does_not(run, tmp_path):
    invoke("init", "tippe")
    body = tmp_path / "bodies" / "tippe.yaml"
    run(body=body)
    body.write_text(body.read_text().replace("wooden", "beech") + "# a comment\n")
    assert run(body=body) == 0
    body.write_text(body.read_text().replace("0.0245", "0.025"))
    assert run(body=body) == 4
    assert "the body tippe changed (shapes)" in run.warnings[-1]


def test_a_folder_with_no_runs_takes_other_settings_in_place(run, folder):
    sweep = load_sweep("tippe", ["duration=5"])
    with Destination.of(sweep, folder).open(sweep, run):
        pass
    assert run(folder) == 4
    assert Results(folder).sweep.settings.duration == 0.2
    assert not run.warnings


def test_summaries_are_whole_when_they_span_several_row_groups(run, folder, monkeypatch):
    monkeypatch.setattr(tables, "ROWS_PER_GROUP", 3)
    run()
    assert run(tilt=[2, 5, 10]) == 2
    assert run(tilt=[5, 10, 20]) == 2
    runs = runs_in(folder)
    assert list(runs.run_id) == list(range(8))
    assert list(runs.in_grid) == list(runs.tilt > 2)


def test_a_sweep_is_repeated_from_its_manifest_alone(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "cases.csv").write_text("rpm,who\n900,first\n2400,second\n")
    overrides = {"duration": 0.2, "friction": [0.2, 0.4], "body.stem.length": 0.025}
    config = {"body": "tippe", "cases": "cases.csv", "labels": ["who"]}
    first = sweep.run(config, overrides, out="first")
    (tmp_path / "cases.csv").unlink()
    (tmp_path / "mailed").mkdir()
    (tmp_path / "mailed/manifest.json").write_bytes((first.path / "manifest.json").read_bytes())
    again = sweep.run("mailed")
    assert again.path.name == "sweep-repeat" and len(again.cases()) == 4
    pd.testing.assert_frame_equal(again.cases(), first.cases())
    with pytest.raises(sweep.InputError, match="repeated as it is"):
        sweep.run("mailed", {"tilt": 3})
