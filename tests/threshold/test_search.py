"""Thresholds of real physics."""

import numpy as np
import pandas as pd
import pytest

from sweep.config import load_sweep
from sweep.engine import open_engine
from sweep.errors import InputError
from sweep.models.model import Perturbation
from sweep.models.top.model import TopModel
from sweep.report.observer import Observer
from sweep.store import Results
from sweep.studies.evaluate import Evaluator
from sweep.studies.optimize.scorer import PRECISE, Scorer
from sweep.studies.optimize.study import OptimizeStudy
from sweep.studies.threshold.findings import Verdict, threshold_findings
from validation.drive import IDEAL, simulate
from validation.published import THRESHOLDS
from validation.reference.stored import load

LEINE = "tilt=5 spin_axis=vertical sample_rate=0 rpm=600,3000"
LOSSES = IDEAL | {"rolling_friction": 0.00002}  # with which the toy has the islands below
TYPED_LOSSES = " ".join(f"{name}={each}" for name, each in LOSSES.items())


def test_leine_and_glockers_top(search):
    table = search("leine-glocker", f"{LEINE} friction=0.1,0.3,0.7")
    assert table["threshold"].tolist() == pytest.approx(list(THRESHOLDS.values()), rel=0.01)
    assert (table["dt_shift"] < 0.005).all()
    assert table["theory"].isna().all()


def test_spheres_agree_with_the_closed_form(search):
    def sphere(radius, offset, mass, ratio):
        axial = 0.4 * mass * radius**2
        return {
            "body.ball.radius": radius,
            "body.center_of_mass": -offset,
            "body.mass": mass,
            "body.inertia.axial": axial,
            "body.inertia.transverse": ratio * axial,
        }

    cases = [
        sphere(0.025, 0.005, 0.015, 1),
        sphere(0.02, 0.006, 0.01, 1.1),
        sphere(0.03, 0.0075, 0.04, 0.95),
    ]
    parameters = {"rpm": [300, 1200], "patch_radius": 0, "slip_speed": 0.05, "restitution": 0}
    parameters["air_density"] = 0
    config = {"body": "cohen", "duration": 40, "sample_rate": 0, "cases": cases}
    table = search(config | {"parameters": parameters}, tolerance=0.003)
    assert (table["status"] == "found").all()
    assert table["threshold"].tolist() == pytest.approx(table["theory"].tolist(), rel=0.02)


def toy_runs(duration, rpms, **launch):
    return simulate(
        "tippe", duration, rpm=list(rpms), restitution=0, drop=0.005, **LOSSES, **launch
    )[0]


def toy_search(search, launch):
    return search("tippe", f"{launch} restitution=0 sample_rate=0 {TYPED_LOSSES}")


def test_an_island_and_a_gap_are_where_a_plain_grid_has_them(search):
    table = toy_search(search, "tilt=10 friction=0.4,0.5")
    assert table["status"].tolist() == ["ragged", "ragged"]
    for row in table.itertuples():
        grid = toy_runs(6, range(1500, 1900), tilt=10, friction=row.friction, dt=row.dt)
        assert row.threshold == grid["rpm"][grid["flipped"]].min()
        assert row.reliable == grid["rpm"][~grid["flipped"]].max() + 1
        assert 600 < row.scanned_from < row.threshold and row.scanned_to == 2925
    assert table["threshold"][0] < 1700 < 1790 < table["reliable"][1]


@pytest.mark.parametrize(("goal", "friction"), [("threshold", 0.4), ("reliable", 0.5)])
def test_a_confirmed_score_of_optimize_steps_over_no_island(tmp_path, goal, friction):
    launch = f"tilt=10 friction={friction} restitution=0 {TYPED_LOSSES} body.stem.length=0.02,0.03"
    question = OptimizeStudy("tippe", launch.split(), minimize=goal).question(Observer())
    with open_engine() as engine:
        scorer = Scorer(question, Evaluator(question.sweep, engine, Observer()), tmp_path)
        [score] = scorer.score(np.array([[np.nan]]), PRECISE)["score"]  # the body as it is written
    grid = toy_runs(6, range(1600, 1850), tilt=10, friction=friction)
    flips, misses = (grid["rpm"][grid["flipped"] == each] for each in (True, False))
    assert score == {"threshold": flips.min(), "reliable": misses.max() + 1}[goal]


def test_launches_that_flip_too_late_make_no_window(search):
    [row] = toy_search(search, "tilt=2 friction=0.1 rpm=2700,2925").itertuples()
    assert row.status == "too_short"
    late = toy_runs(12, [row.threshold, row.threshold + 2], tilt=2, friction=0.1)
    assert late["flip_time"][0] <= 6 - 0.25 <= late["flip_time"][1]


FLAT = load()["flat stem"]


@pytest.mark.parametrize("axis", ["1000,2000", "1750,1900", "1500,1800", "600,1800", "300,2800"])
def test_a_flat_stem_is_reliable_past_its_gap_in_any_range(search, axis):
    config = {name: FLAT[name] for name in ("body", "duration", "parameters")}
    [row] = search(config, f"rpm={axis} sample_rate=0").itertuples()
    assert row.reliable == pytest.approx(FLAT["values"]["edges"][-1], rel=0.005)
    assert row.converged


def test_a_coarse_step_is_halved_until_two_agree(search, tmp_path):
    config = {name: FLAT[name] for name in ("body", "duration", "parameters")}
    with pytest.warns(UserWarning, match="Use dt=auto"):
        [row] = search(config, "rpm=1000,2000 sample_rate=0 dt=0.004").itertuples()
    first, gap, *_, reliable = FLAT["values"]["edges"]
    assert row.converged and row.dt <= 0.001
    found = [row.threshold, row.gap_from, row.reliable]
    assert found == pytest.approx([first, gap, reliable], rel=0.01)
    assert threshold_findings(Results(tmp_path)).verdict == Verdict.RELIABLE
    assert set(Results(tmp_path).runs()["dt"]) == {row.dt}


def test_only_a_window_of_inertias_flips(search):
    overrides = "body.inertia.transverse=5e-7,1e-6 sample_rate=0"
    table = search("leine-glocker", overrides, along="body.inertia.transverse", tolerance=0.01)
    [row] = table.to_dict("records")
    assert row["status"] == "window"
    assert 0.8 < row["threshold"] / 7e-7 < 1 < row["until"] / 7e-7 < 1.25  # theory's class, roughly


def test_flips_beyond_a_window_are_not_passed_over(search):
    overrides = "rpm=1700 tilt=5 restitution=0.5 friction=0,1 sample_rate=0 " + TYPED_LOSSES
    [row] = search("tippe", overrides, along="friction", tolerance=0.01).to_dict("records")
    runs, _ = simulate("tippe", 6, rpm=1700, drop=0.005, friction=[0.4, 0.5, 0.7], **LOSSES)
    assert runs["flipped"].tolist() == [False, True, False]
    assert row["until"] < 0.4 and 0.5 <= row["last"] < 0.7


def test_a_search_for_a_flip_points_an_egg_to_its_rise(search, tmp_path):
    overrides = "friction=0.5 duration=2 rpm=1200,2000 sample_rate=0"
    with pytest.raises(InputError, match=r"not a tippe top.*--event rose"):
        search("egg", overrides)
    search("egg", overrides, event="flipped")
    findings = threshold_findings(Results(tmp_path))
    assert findings.never_seen
    assert findings.notes.other_events == ["rose"]


def test_never_and_always(search):
    table = search("leine-glocker", "rpm=1800,2400 body=leine-glocker,friedl sample_rate=0")
    assert table["status"].tolist() == ["always", "never"]
    assert table[["threshold", "flips", "lower_run_id", "dt_shift"]].isna().all(axis=None)


@pytest.mark.parametrize("duration", [0.1, 0.4, 1, 1.5, 1.8])
def test_a_late_flip_is_too_short_and_not_never(search, duration):
    [row] = search("leine-glocker", f"{LEINE} duration={duration}").to_dict("records")
    assert row["status"] == "too_short"


def test_the_runs_beside_an_edge_are_stored_once_and_whole(search, tmp_path):
    for _ in range(2):
        table = search("tippe", "tilt=5 friction=0.6 restitution=0", tolerance=0.01)
    results, [row] = Results(tmp_path), table.to_dict("records")
    runs = results.runs().set_index("run_id").loc[[row["lower_run_id"], row["upper_run_id"]]]
    assert len(results.runs()) == 2
    assert runs["rpm"].tolist() == [row["lower"], row["upper"]]
    assert runs["flipped"].tolist() == [False, True]
    assert not runs["in_grid"].any()
    assert results.trajectory(row["upper_run_id"])["tilt_deg"].max() > 150
    assert pd.read_parquet(tmp_path / "thresholds.parquet")["threshold"][0] == row["threshold"]


def test_a_search_along_the_centre_of_mass_inverts_one_along_rpm(search):
    fixed = "tilt=5 spin_axis=vertical sample_rate=0"
    [row] = search("leine-glocker", LEINE, sensitivity=True).to_dict("records")
    moved = row["less.body.center_of_mass"]  # with it 0.1 mm lower
    assert abs(moved - row["threshold"]) > 5
    overrides = f"{fixed} rpm={moved} body.center_of_mass=-0.0033,-0.0029"
    [back] = search("leine-glocker", overrides, along="body.center_of_mass").to_dict("records")
    assert back["threshold"] == pytest.approx(-0.0031, abs=2e-5)


def test_a_sensitivity_follows_the_closed_form(search):
    overrides = "body.inertia.transverse=4.25e-6 rpm=700,1000 duration=15 sample_rate=0"
    [row] = search("theory", overrides, sensitivity=True).to_dict("records")
    sweep = load_sweep("theory", ["body.inertia.transverse=4.2075e-6,4.2925e-6", "rpm=800"])
    expected = sweep.model.theory(sweep.runs(sweep.points.rows()), "rpm", "flipped").values
    moved = [row[f"{side}.body.inertia.transverse"] / row["threshold"] for side in ("less", "more")]
    assert moved == pytest.approx(expected / row["theory"], abs=0.005)
    assert "less.patch_radius" not in row


def test_a_sensitivity_with_nothing_to_perturb_but_the_searched_number_warns(search, monkeypatch):
    only_rpm = Perturbation("rpm", "1%", np.array([990.0]), np.array([1010.0]))
    monkeypatch.setattr(TopModel, "perturbations", lambda self, runs: [only_rpm])
    with pytest.warns(UserWarning, match="no numbers for a sensitivity along rpm"):
        table = search("leine-glocker", LEINE, sensitivity=True, tolerance=0.1)
    assert table["threshold"].notna().all()
    assert "less.rpm" not in table


def test_a_sensitivity_of_a_model_that_perturbs_nothing_warns(search, tmp_path):
    with pytest.warns(UserWarning, match="no numbers for a sensitivity along speed"):
        search("ring", "angle=0,30 duration=2 sample_rate=0", tolerance=0.1, sensitivity=True)
    assert threshold_findings(Results(tmp_path)).sensitivities == {}


def test_the_egg_needs_a_spin_to_rise(search):
    [row] = search("egg", "friction=0.5 sample_rate=0", event="rose", tolerance=0.01).to_dict(
        "records"
    )
    assert row["status"] == "found"
    runs, _ = simulate("egg", 8, tilt=85, rpm=[0.97 * row["threshold"], 1.03 * row["threshold"]])
    assert runs["rose"].tolist() == [False, True]


def test_a_model_without_a_finer_step_has_no_shift(search):
    table = search("ring", "angle=0,30 duration=2 sample_rate=0", tolerance=0.01)
    assert (table["along"] == "speed").all()
    assert table["threshold"].notna().any()
    assert table["dt_shift"].isna().all()


@pytest.mark.parametrize(
    ("overrides", "options", "message"),
    [
        ("", {"along": "rmp"}, "rpm"),
        ("", {"along": "body.centre_of_mass"}, "body.center_of_mass"),
        ("", {"along": "spin_axis"}, "not a number"),
        ("", {"along": "drop"}, "drop=FROM,TO"),
        ("", {"along": "body.mass"}, "body.mass=FROM,TO"),
        ("rpm=0", {}, "rpm=FROM,TO"),
        ("", {"event": "flip"}, "flipped, rose, reversed, fell and stopped"),
        ("", {"tolerance": 1}, "0.001 is 0.1%"),
        ("", {"tolerance": float("nan")}, "0.001 is 0.1%"),
    ],
)
def test_a_wrong_question_is_refused_before_anything_is_written(
    search, tmp_path, overrides, options, message
):
    with pytest.raises(InputError, match=message):
        search("tippe", overrides, **options)
    assert not list(tmp_path.iterdir())
