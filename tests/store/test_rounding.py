"""Numbers that differ by rounding alone are one value, and those that are meant to differ do."""

import math
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import sweep
from sweep.config import load_sweep
from sweep.plan.rounding import as_stored, rounded
from sweep.store import Results
from sweep.store.results import pick_run, reported_runs

TENTHS = (0.1, 0.2, 0.3, 0.4)
NEARLY = 0.1 + 0.2  # 0.30000000000000004


def values(name, written):
    return load_sweep({"body": "tippe"}, {name: written}).points.values(name)


@pytest.mark.parametrize(
    ("name", "written", "expected"),
    [
        ("friction", np.arange(0.1, 0.5, 0.1), TENTHS),
        ("friction", np.linspace(0.1, 0.4, 4), TENTHS),
        ("friction", np.arange(0.1, 0.5, 0.1, dtype=np.float32), TENTHS),
        ("friction", np.float32(TENTHS).tolist(), TENTHS),
        (
            "friction",
            np.arange(0.1, 0.95, 0.1, dtype=np.float32)[5:].tolist(),
            (0.6, 0.7, 0.8, 0.9),
        ),
        ("friction", np.float32(0.1) * np.float32(9), (0.9,)),
        ("friction", [0.3, NEARLY, 0.7 - 0.4], (0.3,)),
        ("friction", repr(NEARLY), (0.3,)),
        ("friction", {"from": 0.1, "to": 0.7 - 0.3, "step": 0.1}, TENTHS),
        ("friction", {"from": 0, "to": 0.9, "step": NEARLY}, (0, 0.3, 0.6, 0.9)),
        ("restitution", np.arange(0.4, 1.1, 0.2), (0.4, 0.6, 0.8, 1)),
        ("push", np.arange(-0.3, 0.15, 0.1), (-0.3, -0.2, -0.1, 0, 0.1)),
        ("rpm", np.geomspace(100, 3200, 6), (100, 200, 400, 800, 1600, 3200)),
        ("body.mass", np.arange(1, 4) * 0.1 / 10, (0.01, 0.02, 0.03)),
    ],
)
def test_an_axis_holds_the_decimals_that_were_meant(name, written, expected):
    assert values(name, written) == expected


@pytest.mark.parametrize(
    ("name", "written"),
    [
        ("tilt", [5, 5 + 1e-14, 5 + 1e-12, 5 + 1e-7]),
        ("tilt", [1 + 1e-15]),
        ("tilt", [10, 20, 30 + 1e-12]),
        ("tilt", (5 + np.arange(20) * math.ulp(5)).tolist()),
        ("tilt", [1e-18, 1, 2]),
        ("tilt", [2**-10, 1 + 2**-23, math.pi]),
        ("orientation", [2**52, 2**52 + 1]),
        ("start.vx", [0.3, NEARLY, float(np.float32(0.3))]),
    ],
)
def test_perturbations_seeds_and_states_stay_exact(name, written):
    assert values(name, written) == tuple(written)


def test_a_state_in_float32_keeps_its_bits():
    speed = np.float32(0.1) * np.float32(9)
    points = load_sweep({"body": "tippe", "parameters": {"start": {"vx": speed}}}).points
    assert np.float32(points.values("start.vx")[0]) == speed != np.float32(0.9)


def test_a_range_in_another_unit_holds_what_typing_each_value_gives():
    for step in (7, 30, 50):
        typed = [f"{step * count}rad/s" for count in range(1, 10)]
        assert values("rpm", f"{typed[0]}:{typed[-1]}:{step}rad/s") == values("rpm", typed)


def test_a_computed_step_reaches_the_end():
    for parts in (3, 7, 11, 13):
        found = values("tilt", {"from": 0, "to": math.pi, "step": math.pi / parts})
        assert (len(found), found[-1]) == (parts + 1, math.pi)


@settings(derandomize=True, deadline=None, database=None, max_examples=50)
@given(
    st.decimals(-1000, 1000, places=3),
    st.decimals(Decimal("0.001"), 100, places=3),
    st.integers(3, 1000),
)
def test_numpys_arrays_become_the_decimals_that_one_would_type(first, step, count):
    typed = tuple(float(first + index * step) for index in range(count))
    stepped = np.arange(typed[0], typed[-1] + float(step) / 2, float(step)).tolist()
    for array in (stepped, np.linspace(typed[0], typed[-1], count).tolist()):
        assert rounded("x", array) == typed
        assert as_stored("x", typed, [array]) == tuple(array)


def test_a_stored_row_of_float32_is_matched_and_a_perturbation_is_not():
    row = (0.5, 0.6, 0.70000005, 0.8000001)
    assert as_stored("x", (0.7, 0.8), [row]) == row[2:]
    assert as_stored("x", (5.0,), [(1.0, 5.000001, 10.0)]) == (5,)


def test_a_stored_range_in_another_unit_is_matched_and_a_perturbation_is_not():
    """Release 0.2 converted a range's start and step, and not each of its values."""
    start, step = (Decimal(repr(values("rpm", f"{it}rad/s")[0])) for it in (70, 7))
    stored = tuple(float(start + count * step) for count in range(11))
    assert as_stored("rpm", values("rpm", "70rad/s:140rad/s:7rad/s"), [stored]) == stored
    for number, nudged in ((5.0, 5.0000000000001), (math.pi, math.pi + 1e-14)):
        assert as_stored("x", (nudged,), [(number,)]) == (nudged,)


def test_other_numbers_move_by_rounding_at_most():
    random = np.random.default_rng(0)
    numbers = random.normal(size=20_000) * 10.0 ** random.integers(-40, 40, 20_000)
    assert np.allclose(rounded("x", numbers.tolist()), numbers, rtol=1e-15, atol=0)
    widened = random.random(20_000, np.float32).tolist()
    assert np.allclose(rounded("x", widened), widened, rtol=1e-15, atol=0)


def test_cases_are_rounded_and_share_their_runs():
    listed = [{"friction": each} for each in (0.3, NEARLY, 0.4)]
    for cases in (listed, pd.DataFrame(listed)):
        points = load_sweep({"body": "tippe", "cases": cases}).points
        assert (points.cases, points.written) == ({"friction": (0.3, 0.4)}, (0, 0, 1))


def test_a_run_is_selected_by_its_decimal_and_not_computed_again(run, folder):
    assert run(friction=np.arange(0.1, 0.5, 0.1)) == 16
    results = sweep.Results(folder)
    for typed in (0.3, NEARLY, np.float32(0.3), float(np.float32(0.3)), "30%"):
        assert results.runs({"friction": typed})["friction"].tolist() == [0.3] * 4
    with pytest.raises(sweep.InputError, match="No run"):
        results.runs({"friction": 0.3000001})
    assert run(friction=0.3, duration=0.6 - 0.4) == 0
    assert run.warnings == []


def test_what_a_report_prints_selects_its_run(run, folder):
    run(friction=1 / 3)
    assert len(sweep.Results(folder).runs({"friction": "0.3333333333"})) == 4


@pytest.fixture
def unrounded(run, monkeypatch):
    """Runs a sweep as release 0.2 did, which stored each number as it came."""

    def store(**overrides):
        with monkeypatch.context() as patch:
            for module in ("axes", "points"):
                patch.setattr(f"sweep.config.{module}.rounded", lambda name, values: tuple(values))
            return run(**overrides)

    return store


def test_runs_that_a_release_stored_unrounded_are_selected(unrounded, folder):
    unrounded(friction=np.arange(0.1, 0.5, 0.1))
    results = sweep.Results(folder)
    assert results.runs({"friction": 0.3})["friction"].tolist() == [NEARLY] * 4
    assert pick_run(Results(folder), ["friction=0.3", "rpm=1000", "tilt=2"])[1] == ""


def test_runs_that_a_release_stored_unrounded_are_not_computed_again(unrounded, run, folder):
    unrounded(friction=np.arange(0.1, 0.5, 0.1))
    assert run(friction=np.arange(0.1, 0.5, 0.1)) == run(friction=0.3) == 0
    cases = [{"friction": 0.3, "rpm": 1000}, {"friction": 0.3, "rpm": 3000}]
    others = {"cases": cases, "tilt": 2, "restitution": 0.5, "duration": 0.2}
    assert sweep.run("tippe", others).cases()["run_id"].lt(16).tolist() == [True, False]
    assert run(friction=0.3 + 1e-15) == 4


def test_thresholds_lie_on_runs_that_a_release_stored_unrounded(unrounded, folder):
    unrounded(friction=NEARLY)
    same = {"rpm": [1000, 2000], "tilt": 2, "restitution": 0.5, "duration": 0.2}
    sweep.threshold("tippe", same | {"friction": [0.3, 0.4]}, tolerance=0.1)
    assert sweep.Results(folder).thresholds({"friction": 0.3})["friction"].tolist() == [NEARLY]


def test_a_folder_that_has_both_numbers_opens_whole(unrounded, run, folder):
    unrounded(friction=[0.3, NEARLY, 0.4])
    results = sweep.Results(folder)
    assert (len(results.runs()), len(results.runs({"friction": 0.3}))) == (12, 8)
    assert run(friction=[0.3, NEARLY, 0.4]) == 0
    assert (len(results.runs()), len(Results(folder).runs())) == (8, 12)


def test_a_body_that_differs_by_rounding_is_the_same_body(run):
    def ball(radius):
        return {"density": 800, "shapes": [{"sphere": {"radius": radius}}]}

    stored = sweep.run({"body": ball(0.03), "duration": 0.01})
    again = sweep.run({"body": ball(NEARLY / 10), "duration": 0.01})
    assert (stored.path, len(reported_runs(Results(again.path)))) == (again.path, 1)
