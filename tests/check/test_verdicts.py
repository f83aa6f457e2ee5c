"""`check` on sound results, on those of a coarse step, and on those of revision 1 of the model."""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import sweep
from sweep.cli import app
from sweep.models import MODELS, load_model
from sweep.report.findings import shown
from sweep.store import Results
from sweep.store.results import reported_runs
from sweep.studies.check.convergence import choose_sample
from sweep.studies.check.shares import Shares
from sweep.studies.check.study import CheckStudy
from sweep.studies.study import Context
from validation.sound_sweeps import random_sweep

ONE_LAUNCH = {"tilt": 5, "restitution": 0.5, "drop": 0, "sample_rate": 0}


def coarsely(study, *arguments, **options):
    with pytest.warns(UserWarning, match="Use dt=auto"):
        study(*arguments, **options)


def check(folder, *columns):
    findings = CheckStudy(Results(folder), columns).run(Context())
    screen, answer = shown([findings]), " ".join(findings.lines("answer", detail=0))
    assert len(screen) <= 23 and max(map(len, screen)) <= 80
    assert " ".join(screen).startswith(answer) and "--explain" in screen[-1]
    assert answer.startswith("These results can be trusted") == findings.succeeded
    assert ". " not in answer and "--explain" not in "".join(findings.lines())
    return findings


@pytest.mark.filterwarnings("ignore:.*older revision")
@pytest.mark.parametrize(
    ("stored", "moved", "failing"),
    [("hidden-gap", 1, None), ("run-in-the-gap", 0, "outcome"), ("never-slows", 0, "final_rpm")],
)
def test_it_fails_what_an_older_revision_got_wrong(tmp_path, stored, moved, failing):
    found = check(shutil.copytree(Path(__file__).with_name(stored), tmp_path / stored))
    assert found.thresholds.moved == moved
    assert next(iter(found.named("fails", asked=True)), None) == failing
    assert found.outdated
    assert not found.succeeded
    assert found.paragraphs("remedy") == ["another --out"]


@pytest.mark.parametrize("seed", [0, 1])
def test_it_passes_sound_sweeps(tmp_path, seed):
    assert sweep.run(random_sweep(seed), out=tmp_path).check().trusted


def test_it_fails_a_search_that_failed_beside_sound_runs(tmp_path):
    config = {"body": "tippe", "duration": 1, "dt": 0.001, "sample_rate": 0}
    coarsely(sweep.threshold, config, {"rpm": [1e29, 1e30]}, tolerance=0.1, out=tmp_path)
    sweep.run(config, {"rpm": [600, 700]}, out=tmp_path)
    found = check(tmp_path)
    assert (found.thresholds.failed, bool(found.faults), found.succeeded) == (1, False, False)


def test_it_passes_the_main_config(tmp_path):
    sweep.run("tippe", {"sample_rate": 0}, out=tmp_path)
    found = check(tmp_path)
    assert (len(found.runs), found.stored, found.succeeded) == (512, 4096, True)
    assert found.columns["outcome"].verdict == "holds"


@pytest.mark.parametrize("dt", [0.005, 0.02])
def test_it_fails_a_coarse_step(tmp_path, dt):
    coarsely(sweep.run, "tippe", ONE_LAUNCH | {"duration": 4, "dt": dt}, out=tmp_path)
    found = check(tmp_path)
    assert found.columns["flip_time"].verdict == "fails"
    if dt == 0.02:
        assert found.columns["outcome"].too_many_off and found.runs["unexpected"].any()
    assert (found.succeeded, found.better_dt) == (False, 0.001)


def test_it_judges_flip_times_where_every_run_is_beside_another_outcome(tmp_path):
    grid = {"rpm": [1200, 1800, 2400], "friction": [0.5, 0.7], "duration": 2, "dt": 0.02}
    coarsely(sweep.run, "tippe", ONE_LAUNCH | grid, out=tmp_path)
    found = check(tmp_path)
    assert found.runs["boundary"].sum() == 6
    assert found.columns["flip_time"].shift > 0.01
    assert CliRunner().invoke(app, ["check", str(tmp_path)]).exit_code == 1


def test_the_noise_of_a_coarse_step_is_not_taken_for_chaos(tmp_path):
    """At the automatic step, a top at 3,000 rpm flips and one at 1,000 rpm falls, regularly."""
    grid = {"rpm": [1000, 3000, 9000], "friction": 0.3, "dt": 0.02}
    coarsely(sweep.run, "tippe", ONE_LAUNCH | grid, out=tmp_path)
    found = check(tmp_path)
    assert [name for name, it in found.columns.items() if it.shares] == []
    assert found.failed


def test_a_few_chaotic_runs_cannot_vouch_for_shares(tmp_path):
    """Rounding decides which of them change, but it is always far more than a verdict excepts."""
    grid = {"speed": 4, "angle": "1:360:13", "duration": 60, "arena.gap": 8, "sample_rate": 0}
    sweep.run("ring", grid, out=tmp_path)
    found = check(tmp_path)
    assert (found.stored, found.columns["escape_time"].verdict) == (28, "chaotic")
    assert (found.failed, found.succeeded) == (False, False)
    one = replace(
        found, columns={"escape_time": found.columns["escape_time"]._replace(changing=[4])}
    )
    assert one.succeeded and "except for the chaotic run 4:" in one.paragraphs("answer")[0]


def test_the_report_fits_a_screen_however_much_fails(tmp_path):
    sweep.run("tippe", ONE_LAUNCH | {"rpm": 600, "friction": 0.5, "duration": 0.1}, out=tmp_path)
    found = check(tmp_path)
    shares = Shares(9, 0.5, 0.199, False, True, 0.3, {"body.center_of_mass": 0.0123456789})
    chaotic = found.columns["outcome"]._replace(shares=shares, has_shares=True)
    for judged in (chaotic, chaotic._replace(shares=shares._replace(biased=True))):
        for model in MODELS:
            columns = {it.name: judged for it in load_model(model).spec.summary}
            screen = shown([replace(found, columns=columns)])
            assert len(screen) <= 23 and max(map(len, screen)) <= 80


def test_it_searches_sound_thresholds_again_and_passes_them(tmp_path):
    changes = {"tilt": 2, "friction": [0, 0.2, 0.6], "restitution": 0}
    sweep.threshold("tippe", changes, tolerance=0.01, out=tmp_path)
    found = check(tmp_path)
    assert (found.thresholds.searched, found.thresholds.moved, found.succeeded) == (3, 0, True)


def test_it_fails_thresholds_that_the_step_decides(tmp_path):
    coarsely(sweep.threshold, "tippe", ONE_LAUNCH | {"friction": 0.5, "dt": 0.05}, out=tmp_path)
    found = check(tmp_path)
    assert (found.thresholds.not_converged, found.thresholds.most_not_converged) == (1, True)
    assert not found.succeeded


def test_of_a_model_without_steps_it_tests_only_the_rounding(tmp_path):
    sweep.run("ring", {"angle": 0, "duration": 2, "sample_rate": 0}, out=tmp_path)
    found = check(tmp_path)
    assert (found.spec.converges, found.precision, found.succeeded) == (False, "float64", True)
    assert CliRunner().invoke(app, ["check", str(tmp_path)]).exit_code == 0


def spoil(monkeypatch, **factors):
    """Make the stored runs wrong by a known factor in some columns."""

    def spoilt(results):
        runs = reported_runs(results)
        return runs.assign(**{name: runs[name] * factor for name, factor in factors.items()})

    monkeypatch.setattr("sweep.studies.check.study.reported_runs", spoilt)


def test_a_wrong_column_fails_the_check_only_if_it_is_asked_about(tmp_path, monkeypatch):
    sweep.run("tippe", ONE_LAUNCH | {"rpm": [600, 2400], "friction": 0.5}, out=tmp_path)
    spoil(monkeypatch, inverted_time=0.5)
    found = check(tmp_path)
    assert (found.succeeded, found.named("fails", asked=False)) == (True, ["inverted_time"])
    assert "inverted_time" in found.paragraphs("answer")[0]
    assert found.runs["drifted"].dropna().tolist() == ["inverted_time"]
    table = sweep.Results(tmp_path).check("inverted_time").columns
    assert table[table["asked"]]["verdict"].to_dict() == {"inverted_time": "fails"}
    for columns, status in (("outcome,flip_time", 0), ("inverted_time", 1)):
        command = ["check", str(tmp_path), "--column", columns]
        assert CliRunner().invoke(app, command).exit_code == status
    assert check(tmp_path, "flipped", "max_tilt").named("holds", True) == ["flipped", "max_tilt"]
    with pytest.raises(sweep.InputError, match="flip_time"):
        check(tmp_path, "fliptime")


def test_where_all_runs_end_alike_their_durations_decide(tmp_path, monkeypatch):
    sweep.run("tippe", ONE_LAUNCH | {"rpm": [2400, 2700], "friction": 0.5}, out=tmp_path)
    spoil(monkeypatch, inverted_time=0.5)
    assert check(tmp_path).named("fails", asked=True) == ["inverted_time"]


def test_it_trusts_the_shares_of_thrown_coins_unless_the_step_biases_them(tmp_path):
    throws = {"body.coin.length": 0.008, "duration": 2}
    sweep.run("thick-coin", throws, out=tmp_path / "auto")
    found = check(tmp_path / "auto")
    face = found.columns["face"]
    assert (found.succeeded, face.verdict) == (True, "shares")
    assert face.shares.bound < 1024**-0.5 < face.shares.changed
    vague = replace(found, columns={"face": face._replace(shares=face.shares._replace(bound=0.6))})
    assert (found.inconclusive, vague.inconclusive, vague.succeeded) == (False, True, False)
    coarsely(sweep.run, "thick-coin", throws | {"dt": 0.016, "rpm_y": 600}, out=tmp_path / "coarse")
    assert check(tmp_path / "coarse").columns["face"].shares.biased


def test_a_chaotic_billiard_holds_only_as_shares(tmp_path):
    grid = {"speed": 4, "angle": "1:360:3", "duration": 60, "arena.gap": 8, "sample_rate": 0}
    sweep.run("ring", grid, out=tmp_path)
    found = check(tmp_path)
    assert (found.succeeded, found.columns["escape_time"].verdict) == (True, "shares")


@pytest.mark.parametrize(("near", "far", "expected"), [(900, 900, 50), (10, 900, 10), (900, 5, 95)])
def test_half_of_a_sample_is_on_the_boundary_where_it_can_be(near, far, expected):
    x = np.arange(near + far)
    sample = choose_sample(pd.DataFrame({"x": x, "outcome": (x < near) & (x % 2 == 0)}), ["x"], 100)
    assert sample["x"].nunique() == 100
    assert sample["boundary"].sum() == expected
