"""Outcomes and the times of standing, falling and stopping, on tops that are made up here."""

import numpy as np
import pytest

import sweep
from tests.top.test_closed_forms import BALL, RADIUS, G
from validation.drive import findings_in, simulate
from validation.published import RPM
from validation.spin_down import FLYWHEEL
from validation.wooden_tops import toy

# Its stem meets the floor only at 161 degrees.
SHORT_STEM = toy(cut=0.6, hollow=0.7, floor=-0.2, tip=0.9, flat=False)
TOY = {"rolling_friction": 0.00002}


@pytest.mark.parametrize("body", [FLYWHEEL, "onion-top", "disc-top"])
def test_a_top_that_lies_on_its_rim_has_fallen(body):
    runs, [path] = simulate(body, 3, 1000, rpm=0, restitution=0)
    [run] = runs.itertuples()
    assert run.final_tilt < 30
    assert (run.outcome, run.fell, run.stopped) == ("fallen", True, True)
    assert run.fall_time == pytest.approx(
        path.t[path.tilt_deg > run.final_tilt - 0.6].min(), abs=0.01
    )


@pytest.mark.parametrize("body", [FLYWHEEL, "onion-top"])
def test_to_drop_onto_the_rim_is_no_rise(body):
    runs, _ = simulate(body, 3, rpm=0, tilt=[35, 60])
    assert set(runs.outcome) == {"fallen"}


def test_a_late_fall_counts_at_once():
    launch = {"rpm": list(range(800, 1000, 5)), "friction": 0.2}
    short, whole = (simulate("peg-top", duration, **launch)[0] for duration in (4, 12))
    clear = ~whole.fall_time.between(3.9, 4.1)
    assert 0 < short.fell.mean() < 1
    assert list(short.fell[clear]) == list(whole.fall_time[clear] < 4)


def test_a_coin_that_settles_flat_has_neither_risen_nor_flipped():
    runs, _ = simulate("coin", 10, rpm=900, tilt=[75, 105], restitution=0.2, rolling_friction=1e-4)
    assert list(runs.outcome) == ["upright", "inverted"]
    assert not runs[["rose", "flipped", "fell"]].any(axis=None)
    assert runs.stop_time[0] == pytest.approx(runs.stop_time[1], rel=0.05)


def test_a_tossed_coin_that_lands_on_its_other_face_has_flipped():
    half_turn = 30 / np.sqrt(2 * 0.1 / G)
    runs, _ = simulate("coin", 2, rpm=0, tilt=0, drop=0.1, rpm_y=half_turn, restitution=0)
    assert runs.outcome[0] == "flipped"


@pytest.mark.parametrize("duration", [2, 3, 6, 12, 24, 48])
def test_a_top_that_rocks_for_ever_is_called_so_at_any_duration(duration):
    runs, _ = simulate("tippe", duration, rpm=0, tilt=[35, 45, 100])
    assert set(runs.outcome) == {"wobbling"}
    assert not runs[["fell", "stopped"]].any(axis=None)


def test_swinging_past_flip_angle_for_ever_is_not_undecided():
    for duration in np.arange(8, 9, 0.1):
        runs, _ = simulate("tippe", duration, rpm=0, tilt=5, rpm_y=90, flip_angle=20)
        assert runs.max_tilt[0] > 20
        assert runs.outcome[0] != "undecided"


def test_the_toy_stands_on_its_stem_falls_and_stops_upright():
    runs, [path] = simulate("tippe", 70, 1000, rpm=2200, **TOY)
    [run], inverted = runs.itertuples(), path.t[path.tilt_deg > 150]
    assert run.inverted_time == pytest.approx(np.ptp(inverted), abs=0.05)
    assert run.fall_time == pytest.approx(inverted.max(), abs=0.05)
    assert run.stopped and run.final_tilt < 1
    turning = np.linalg.norm(path[["wx", "wy", "wz"]], axis=1) > 0.1
    assert 0 < run.stop_time - path.t[turning].max() < 1


def test_a_top_that_is_still_on_its_stem_has_not_fallen():
    runs, _ = simulate("tippe", 2, rpm=2200)
    assert runs.flipped[0] and not runs.fell[0]
    assert runs.inverted_time[0] == pytest.approx(2 - runs.flip_time[0], abs=0.002)


def test_a_body_at_rest_upside_down_is_so_to_the_end():
    runs, _ = simulate("cylinder", 30, rpm=0, tilt=[0, 180])
    assert list(runs.inverted_time) == [0, 30]
    assert list(runs.stop_time) == pytest.approx([0, 0], abs=0.01)


def test_stop_times_follow_the_closed_forms():
    spinning, _ = simulate(BALL, 8, rpm=300, tilt=0, friction=0.4, patch_radius=0.001)
    slowing = 3 * np.pi / 16 * 0.4 * G * 0.001 / (0.4 * RADIUS**2)
    assert spinning.stop_time[0] == pytest.approx(300 / RPM / slowing, rel=0.002)
    rolling = {"rpm": 0, "tilt": 0, "push": 0.5, "rpm_y": 0.5 / RADIUS * RPM}
    rolled, _ = simulate(BALL, 4, rolling_friction=0.0005, **rolling)
    assert rolled.stop_time[0] == pytest.approx(0.5 / (5 / 7 * G * 0.0005 / RADIUS), rel=0.002)


def caveats(folder):
    return " ".join(findings_in(folder)[0].caveats)


def test_leaning_past_flip_angle_gets_a_warning(tmp_path):
    config = {"body": SHORT_STEM, "duration": 8, "sample_rate": 0}
    launch = {"rpm": "600:2400:20", "friction": 0.3, "flip_angle": 140}
    runs = sweep.run(config, launch, out=tmp_path / "runs").runs()
    slumped = runs[runs.flipped & (runs.inverted_time == 0)]
    assert len(slumped) and slumped.max_tilt.max() < 162
    assert f"{len(slumped)} only leaned past flip_angle" in caveats(tmp_path / "runs")
    sweep.threshold(config, launch, out=tmp_path / "edge", tolerance=0.01)
    assert "never stood on the stem alone" in " ".join(
        findings_in(tmp_path / "edge")[0].notes.caveats
    )


@pytest.mark.parametrize(("body", "remarked"), [(FLYWHEEL, True), ("cylinder", False)])
def test_a_balance_that_only_rolling_friction_holds_gets_a_warning(tmp_path, body, remarked):
    config = {"body": body, "duration": 12, "sample_rate": 0, "parameters": {"rpm": 600, "tilt": 2}}
    [run] = sweep.run(config, {"rolling_friction": 0.0001}, out=tmp_path).runs().itertuples()
    assert (run.outcome, run.stopped) == ("upright", True)
    assert ("came to rest balanced" in caveats(tmp_path)) == remarked
    assert ("stop_time may be too early" in caveats(tmp_path)) != remarked


def test_the_times_are_reported_mapped_and_searched(tmp_path):
    config = {"body": FLYWHEEL, "duration": 10, "sample_rate": 0}
    runs = sweep.run(config, {"rpm": "400:2400:100"}, out=tmp_path).runs()
    assert runs.fall_time.dropna().is_monotonic_increasing
    [found] = findings_in(tmp_path, color="fall_time")
    assert {it.column.name: it.runs for it in found.durations}["fall_time"] == runs.fell.sum()
    assert found.color.name == "fall_time"
    [row] = sweep.threshold(config, {"rpm": [400, 2400]}, event="fell", out=tmp_path).itertuples()
    assert (row.status, row.flips) == ("found", "below")
    assert runs.rpm[runs.fell].max() <= row.threshold < runs.rpm[~runs.fell].min()
    [found] = findings_in(tmp_path, thresholds=True)
    assert (found.notes.event, found.duration, found.single["threshold"]) == (
        "fell",
        10,
        row.threshold,
    )
