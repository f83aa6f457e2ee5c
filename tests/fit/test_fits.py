"""Whole fits, to curves whose truth is known: from the independent solver, or in closed form."""

import json
import re
import shlex
import shutil
import warnings
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from scipy import stats

import sweep
from sweep.cli import app
from sweep.report.findings import shown
from sweep.store import Results
from sweep.studies.fit.problem import Problem
from sweep.studies.fit.study import FitStudy
from validation.drive import IDEAL
from validation.reference import bodies, motion
from validation.reference.launch import Launch

TRUTH = {"rpm": 2200, "friction": 0.3}
KNOWN = {"tilt": 8, "restitution": 0.3, "patch_radius": IDEAL["patch_radius"]}
STILL_HAND = {"spin_axis": "vertical", "rpm_x": 0, "rpm_y": 0, "drop": 0, "push": 0}
TOP = {
    "body": "leine-glocker",
    "parameters": {"rpm": [1200, 3000], "friction": [0.1, 0.8], **KNOWN, **IDEAL, **STILL_HAND},
    "uncertainty": {"body.scale": "0.001%"},
}
# With no gravity and no wall within reach, x is linear in the unknowns.
LINE = {
    "model": "ball",
    "arena": {"shape": "ring", "radius": 10},
    "parameters": {"gravity": 0, "x": [-1, 1], "speed": [0.5, 3]},
}
TIMES = np.linspace(0, 1, 100)
NOISE = np.random.default_rng(0).normal(0, 0.01, len(TIMES))


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def undrawn(monkeypatch):
    """Drawing the figure takes longer than these fits."""
    monkeypatch.setattr(FitStudy, "plot", lambda *_: None)


def hurry(monkeypatch):
    """Chains take all their rounds to cross a long ridge. One shows that it is there."""
    effort = Problem.effort.fget
    hurried = property(lambda self: effort(self)._replace(sampling_rounds=3))
    monkeypatch.setattr(Problem, "effort", hurried)
    monkeypatch.setattr(FitStudy, "plot", lambda *_: None)


def fit_line(x, overrides=None, **options):
    options = {"delay": 0, "overwrite": True} | options
    return sweep.fit(LINE, pd.DataFrame({"t": TIMES, "x": x}), overrides, **options)


def findings_of(fit):
    return FitStudy.findings(FitStudy.require_stored(Results(fit.results.path)))


def widths(fit):
    return (fit.table.upper - fit.table.lower).to_numpy()


def test_a_fit_to_a_video_of_a_flip_and_the_commands_on_its_folder(capsys, monkeypatch):
    def say(command):
        app(shlex.split(command), standalone_mode=False)
        return " ".join(capsys.readouterr().out.split())

    times = np.arange(150) / 120
    states = motion.solve(bodies.SOLIDS["leine-glocker"], Launch(**TRUTH, **KNOWN), 0.12 + times)
    tilts = np.degrees(motion.tilt_of(states)) + np.random.default_rng(0).normal(0, 2, len(times))
    pd.DataFrame({"t": 31 + times, "θ": tilts}).to_csv("video.txt", sep="\t", index=False)
    fit = sweep.fit(TOP, "video.txt")
    table = fit.table.set_index("name")
    for name, truth in (TRUTH | {"delay": 0.12}).items():
        assert table.lower[name] < truth < table.upper[name]
    assert table.status.tolist() == ["determined"] * 3
    assert (fit.verdict, fit.rms["tilt_deg"]) == ("matches", pytest.approx(2, rel=0.15))

    findings = findings_of(fit)
    assert findings.exact["patch_radius"] == 0.0005  # though it is the default
    assert findings.figure.name == "fit.png"
    assert say("show results/video").startswith(" ".join(repr(fit).split()))
    assert say("show results/video --format csv").startswith("name,best,lower,upper,status")
    assert f"rpm={table.best['rpm']:.6g}" in say("replay results/video --at 1")
    assert "the fit of 3 unknowns" in say("plot results/video")
    laid_over = say("plot results/video --run 0 --data video.txt")
    assert float(re.search(r"from ([\d.]+) s", laid_over)[1]) == pytest.approx(0.12, abs=0.02)

    hurry(monkeypatch)
    with pytest.warns(UserWarning):
        early = sweep.fit(TOP, "video.txt", stop=31.5, out="early")
    assert {"rpm", "friction"} <= set(findings_of(early).notes.entangled[0])
    assert (widths(early) > 5 * widths(fit))[:2].all()
    assert early.table.status[:2].tolist() == ["loose"] * 2


@pytest.mark.usefixtures("undrawn")
def test_a_linear_problem_has_the_intervals_of_least_squares():
    x = 0.2 + 1.5 * TIMES + NOISE
    fit, line = fit_line(x), stats.linregress(TIMES, x)
    errors = np.array([line.intercept_stderr, line.stderr])
    assert (abs(fit.table.best - [line.intercept, line.slope]) < errors / 2).all()
    assert widths(fit) == pytest.approx(2 * stats.t.ppf(0.975, 98) * errors, rel=0.2)
    assert fit.samples.corr().iloc[0, 1] == pytest.approx(-np.sqrt(3) / 2, abs=0.04)

    x[[5, 40, 41, 97]] += [3, -1, -1, 8]
    wild = fit_line(x)
    assert (abs(wild.table.best - fit.table.best) < errors / 2).all()
    assert wild.verdict == "matches"


@pytest.mark.usefixtures("undrawn")
def test_correlated_errors_widen_the_intervals():
    drifting = np.convolve(NOISE, np.ones(10), "same")
    white, red = (fit_line(1.5 * TIMES + 0.01 * it / it.std()) for it in (NOISE, drifting))
    assert red.verdict == "approximate"
    assert (widths(red) > 2 * widths(white)).all()


@pytest.mark.usefixtures("undrawn")
def test_a_model_that_cannot_match_says_so_and_determines_nothing():
    with pytest.warns(UserWarning):
        fit = fit_line(1.5 * TIMES + 0.3 * np.sin(9 * TIMES) + NOISE)
    assert fit.verdict == "mismatch"
    assert "determined" not in set(fit.table.status)


@pytest.mark.usefixtures("undrawn")
def test_a_bound_that_holds_an_unknown_back_is_named():
    with pytest.warns(UserWarning):
        fit = fit_line(1.5 * TIMES + NOISE, {"speed": [0.5, 1.49]})
    assert fit.table.set_index("name").status["speed"] == "at_bound"
    assert (findings_of(fit).active_bounds, findings_of(fit).quotable) == ({"speed": 1.49}, [])


def test_a_free_delay_is_confounded_with_the_start(monkeypatch):
    hurry(monkeypatch)
    with pytest.warns(UserWarning):
        fit = fit_line(0.2 + 1.5 * TIMES + NOISE, delay=None)
    assert findings_of(fit).notes.entangled == [["x", "delay"]]


@pytest.mark.usefixtures("undrawn")
def test_a_bow_in_a_dozen_rows_is_no_noise():
    few = pd.DataFrame({"t": TIMES[::9], "x": 1.5 * TIMES[::9] ** 2})
    with pytest.warns(UserWarning):
        assert sweep.fit(LINE, few, delay=0).verdict == "mismatch"


@pytest.mark.usefixtures("undrawn")
def test_every_branch_of_the_report_renders_within_80_columns():
    fit_line(0.2 + 1.5 * TIMES + NOISE, out="line")
    plain = FitStudy.findings(FitStudy.require_stored(Results("line")))
    assert not plain.paragraphs("warnings")
    notes = replace(
        plain.notes,
        headers={"t": "t", "x": "Position", "vx": "vx"},
        residuals=dict.fromkeys(["x", "vx"], replace(plain.notes.residuals["x"], outliers=1)),
        entangled=[["x", "speed"], ["y", "delay"]],
        modes={"x": [0.1, 0.3]},
        converged=False,
        clipped={"x": [1.5]},
        length_error=5e-5,
    )
    troubled = replace(
        plain,
        figure=None,
        quotable=[],
        active_bounds={"speed": 3, "delay": 0.5},
        rough=["speed"],
        units={"x": "m", "vx": "m/s"},
        row_count=200,
    )
    for verdict, warned in {"matches": 5, "approximate": 5, "unclear": 6, "mismatch": 6}.items():
        findings = replace(troubled, notes=replace(notes, verdict=verdict))
        assert max(map(len, plain.lines() + findings.lines())) <= 80
        assert len(findings.paragraphs("warnings")) == warned


@pytest.mark.usefixtures("undrawn")
def test_the_launch_may_lie_in_what_is_left_out():
    with pytest.warns(UserWarning, match="The launch may lie in what --from leaves out"):
        late = fit_line(1.5 * TIMES + NOISE, {"x": 0}, delay=None, start=0.6).table
    assert late.best.tolist() == pytest.approx([1.5, 0.606], rel=0.05)


@pytest.mark.usefixtures("undrawn")
def test_a_stopped_fit_resumes_to_the_same_answer(monkeypatch):
    x, curves, batches = 1.5 * TIMES + NOISE, Problem.curves, []

    def counted(self, scores, *others):
        batches.append(len(scores))
        if len(batches) == stop:
            raise KeyboardInterrupt
        return curves(self, scores, *others)

    monkeypatch.setattr(Problem, "curves", counted)
    stop = 0
    whole, runs = fit_line(x, out="whole"), sum(batches)
    stop = 2 * len(batches) - 20
    with pytest.raises(KeyboardInterrupt):
        fit_line(x)
    pd.testing.assert_frame_equal(fit_line(x, overwrite=False).table, whole.table)
    assert sum(batches[stop:]) < runs / 2


def test_several_measurements_share_all_but_the_launch_and_are_shown_by_name(capsys):
    """A ball falls by g t² / 2, whatever its speed across."""
    noise = np.random.default_rng(1).normal(0, 0.01, (2, len(TIMES)))
    for name, start, errors in zip(("a.csv", "b.csv"), (0.3, -0.4), noise, strict=True):
        pd.DataFrame({"t": TIMES, "y": start - 2 * TIMES**2 + errors}).to_csv(name, index=False)
    Path("fall.yaml").write_text(json.dumps(LINE | {"parameters": {"gravity": [1, 9]}}))
    app(shlex.split("fit fall.yaml a.csv b.csv y=-1,1 --delay 0"), standalone_mode=False)
    said = capsys.readouterr().out
    assert re.search(r"From 2 measurements, gravity is [34]\.\d+ \S+ \(95% interval", said)
    assert re.search(r"(?s) y .*a\.csv .* y .*b\.csv ", said)
    fit = sweep.Results("results/fall-fit").fit()
    assert fit.table["data"].tolist() == ["", "a.csv", "b.csv"]
    assert list(fit.samples) == ["gravity", "y[a.csv]", "y[b.csv]"]
    assert fit.table.best.tolist() == pytest.approx([4, 0.3, -0.4], abs=0.01)
    error = 0.01 / (np.std(TIMES**2 / 2) * np.sqrt(2 * len(TIMES)))
    assert widths(fit)[0] == pytest.approx(2 * 1.96 * error, rel=0.25)
    with pytest.raises(sweep.InputError, match="hold the same numbers"):
        sweep.fit("fall.yaml", ["a.csv", "b.csv", "a.csv"], {"y": [-1, 1]})


@pytest.mark.usefixtures("undrawn")
def test_an_uncertain_number_is_integrated_out_and_listed_on_request():
    """Across, a ball moves at speed × cos(angle), so 1° at 45° is 1.7% of the speed."""
    fit = fit_line(1.5 * TIMES + NOISE, {"x": 0, "angle": 45, "uncertainty.angle": 1})
    assert fit.table.name.tolist() == ["speed"]
    assert widths(fit) == pytest.approx(2 * 1.96 * np.radians(1) * 1.5 * 2**0.5, rel=0.15)
    stored = FitStudy.require_stored(Results(fit.results.path))
    for explain in (False, True):
        lines = shown([FitStudy.findings(stored)], explain)
        assert any("43 to 47 at 95%" in line for line in lines) == explain


@pytest.mark.usefixtures("undrawn")
def test_clipped_rows_count_as_bounds():
    fit = fit_line((0.2 + 1.5 * TIMES + NOISE).clip(max=1.2))
    assert (fit.verdict, findings_of(fit).notes.clipped) == ("matches", {"x": [1.2]})
    assert fit.table.best.tolist() == pytest.approx([0.2, 1.5], abs=0.015)


@pytest.mark.usefixtures("undrawn")
def test_stated_errors_weight_the_rows_and_allow_for_a_bias():
    errors = np.where(TIMES > 0.7, 0.3, 0.01)
    x = 0.2 + 1.5 * TIMES + NOISE * errors / 0.01 + 0.01 * TIMES
    fit = sweep.fit(LINE, pd.DataFrame({"t": TIMES, "x": x, "x_error": errors}), delay=0)
    assert fit.table.lower[1] < 1.5 < fit.table.upper[1]
    assert 0.04 < widths(fit)[1] < 0.15  # the noise alone gives 0.023, and unweighted rows 0.22


@pytest.mark.usefixtures("undrawn")
def test_correlated_errors_of_the_stated_size_are_no_fault_of_the_model():
    drifting = np.convolve(NOISE, np.ones(10), "same")
    data = pd.DataFrame({"t": TIMES, "x": 1.5 * TIMES + 0.01 * drifting / drifting.std()})
    assert sweep.fit(LINE, data.assign(x_error=0.01), delay=0).verdict == "matches"


def test_a_clip_is_tracked_as_the_configs_body_and_its_frames_are_kept(monkeypatch):
    """The tracker is stood in for by the independent solver. tests/track has the real one."""
    times, asked = np.arange(50) / 120, []
    states = motion.solve(bodies.SOLIDS["leine-glocker"], Launch(**TRUTH, **KNOWN), times)
    tilts = np.degrees(motion.tilt_of(states)) + 50 * NOISE[:50]

    def track_clip(clip, body, fps, _):
        asked.append((clip.name, body.name, fps))
        table = pd.DataFrame({"t": times, "tilt_deg": tilts, "tilt_deg_error": 0.5})
        return SimpleNamespace(table=table, contact_sheet=Image.new("RGB", (4, 3)))

    hurry(monkeypatch)
    monkeypatch.setattr("sweep.studies.fit.study.track_clip", track_clip)
    Path("Spin.MOV").write_text("no video")
    for config, data, columns, cause in (
        (TOP, "Spin.MOV", {}, "can't be read as a video"),
        (TOP, ["Spin.MOV", "./Spin.MOV"], {}, "given twice"),
        (TOP, "Spin.MOV", {"tilt_deg": 2}, "--column is for a table"),
        (LINE, "Spin.MOV", {}, "For model ball, give a table"),
    ):
        with pytest.raises(sweep.InputError, match=cause):
            sweep.fit(config, data, columns=columns)
    clip = SimpleNamespace(times=times)
    monkeypatch.setattr("sweep.studies.fit.study.require_trackable", lambda *_: clip)
    fit = sweep.fit(TOP, "Spin.MOV", {"rpm": TRUTH["rpm"]}, fps=120, delay=0)
    assert asked == [("Spin.MOV", "leine-glocker", 120)]
    assert fit.table.lower[0] < TRUTH["friction"] < fit.table.upper[0]
    assert [Image.open(it).size for it in findings_of(fit).contact_sheets] == [(4, 3)]


@pytest.mark.usefixtures("undrawn")
def test_a_threshold_and_a_sweep_take_the_samples_and_the_fixed_values_of_a_fit():
    """A ball that starts at x leaves the ring within a second if its speed is over 10 - x."""
    with pytest.warns(UserWarning):
        fit = fit_line(0.2 + 1.5 * TIMES + 50 * NOISE)
    arena = LINE["arena"] | {"gap": 40, "gap_angle": 0}
    config = {"model": "ball", "duration": 1, "arena": arena}  # its gravity of 0 is the fit's
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        row = sweep.threshold(config, {"speed": [9, 11], "radius": 0}, fit=fit).iloc[0]
    assert any("another arena" in str(each.message) for each in caught)
    expected = 10 - fit.samples["x"].quantile([0.95, 0.5, 0.05])
    assert row[["p05", "p50", "p95"]].tolist() == pytest.approx(expected.tolist(), abs=0.05)
    with pytest.raises(sweep.InputError, match="of model ball, and this sweep of model top"):
        sweep.threshold("tippe", fit=fit.results.path)

    Path("line.yaml").write_text(json.dumps(LINE | {"parameters": {"speed": [1, 2]}}))
    app(["run", "line.yaml", "duration=0.1", "--fit", str(fit.results.path)], standalone_mode=False)
    runs = sweep.Results("results/line").runs()
    assert runs.groupby("speed").size().to_dict() == {1: 64, 2: 64}
    assert runs["x"].isin(fit.samples["x"]).all() and not runs["gravity"].any()


@pytest.mark.parametrize(
    ("overrides", "options", "cause"),
    [
        ({"x": 0, "speed": 1}, {}, "no unknown to fit"),
        ({}, {"delay": -1}, "can't be negative"),
        ({}, {"delay": [0.5, 0.1]}, "two that rise"),
        ({}, {"stop": 0.025}, "3 values to fit"),
        ({}, {"columns": {"z": "x"}}, "'z' is not a trajectory column"),
        ({}, {"fps": 240}, "none of the data is one"),
        ({"arena.radius": [-2, -1]}, {}, "radius"),
    ],
)
def test_a_bad_question_is_refused_before_anything_is_stored(overrides, options, cause, tmp_path):
    with pytest.raises(sweep.InputError, match=cause):
        fit_line(TIMES + NOISE, overrides, **options)
    assert not list(tmp_path.iterdir())


def test_a_fit_of_an_earlier_release_opens_and_goes_into_a_sweep():
    shutil.copytree(Path(__file__).parent / "earlier-fit", "earlier")
    fit = sweep.Results("earlier").fit()
    assert fit.table[["name", "data"]].to_numpy().tolist() == [["x", ""], ["speed", ""]]
    assert "Fitted x in 20 rows" in " ".join(findings_of(fit).lines())
    Path("line.yaml").write_text(json.dumps(LINE | {"duration": 0.1, "parameters": {}}))
    app(shlex.split("run line.yaml --fit earlier"), standalone_mode=False)
    runs = sweep.Results("results/line").runs()
    assert len(runs) == 64 and runs["speed"].isin(fit.samples["speed"]).all()
