"""The search on landscapes with a known answer, and whole optimizations against closed forms."""

import json
import shlex
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import trimesh

import sweep
from sweep.cli import app
from sweep.report.findings import shown
from sweep.report.observer import Observer
from sweep.store import Results
from sweep.studies.optimize import question, search
from sweep.studies.optimize.question import Goal, Requirement
from sweep.studies.optimize.scorer import Scorer
from sweep.studies.optimize.study import OptimizeStudy

CAN = {"density": 1000, "shapes": [{"cylinder": {"name": "can", "radius": 0.01, "length": 0.01}}]}
SIZES = {"body.can.radius": [0.005, 0.02], "body.can.length": [0.005, 0.02]}
CANS = {"body": CAN, "duration": 0.01, "parameters": SIZES}


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(autouse=True)
def _with_no_figure(request, monkeypatch):
    """Drawing takes longer than most of these searches."""
    if "drawn" not in request.fixturenames:
        monkeypatch.setattr(OptimizeStudy, "plot", lambda *_: None)


@pytest.fixture(autouse=True)
def _with_few_rounds(monkeypatch):
    """With budgets this small, later rounds find next to no new design."""
    monkeypatch.setattr(search, "MAX_ROUNDS", 12)


@pytest.fixture
def drawn():
    """The search saves its figure."""


@pytest.fixture
def short(monkeypatch):
    """A search may have a budget of a few designs, and has few rounds and few finalists."""
    monkeypatch.setattr(question, "BUDGETS", (1, 100))
    monkeypatch.setattr(search, "FINALISTS", 1)
    monkeypatch.setattr(search, "MAX_ROUNDS", 5)


def say(command, capsys):
    status = app(shlex.split(command), standalone_mode=False)
    return status or " ".join(capsys.readouterr().out.split())


def stored(folder="results/sweep"):
    return OptimizeStudy.require_stored(Results(folder))


def findings_of(folder="results/sweep"):
    return OptimizeStudy.findings(stored(folder))


@pytest.fixture
def landscape(monkeypatch):
    """`max_tilt` becomes this function of a can's radius and length in mm, with no simulation.

    Setting it gives a list, which gains the radius and the length of each run that is asked for.
    """

    def set_to(function, closeness=lambda *sizes: 0.0):
        runs = []

        def run_columns(self, rows, accuracy):
            sizes = [1000 * rows[name].fillna(0.01) for name in SIZES]
            runs.extend(zip(*sizes, strict=True))
            found = pd.DataFrame({"max_tilt": function(*sizes, rows["friction"])}, rows.index)
            return found.assign(closeness=closeness(*sizes), censored=False)

        monkeypatch.setattr(Scorer, "_run_columns", run_columns)
        return runs

    return set_to


def test_the_winner_keeps_a_tolerance_from_a_cliff_and_leaves_a_lucky_island(landscape):
    def heights(r, h, _):
        island = abs(r - 10) < 0.06  # the body as it is written
        return np.where(island, 1, np.where(r <= 15, 30 - r + (h - 12) ** 2 / 10, np.nan))

    landscape(heights)
    found = sweep.optimize(CANS, minimize="max_tilt", budget=300)
    assert 0.0146 < found.best["body.can.radius"] <= 0.0149
    assert found.best["body.can.length"] == pytest.approx(0.012, abs=0.001)
    assert (found.score_before, found.designs["score"].min()) == (1, 1)
    assert found.score < found.worst_score < found.score + 0.11
    assert len(found.designs) <= 300 and found.designs["best"].sum() == 1


def test_where_next_to_none_has_a_score_it_follows_how_near_they_come(landscape):
    def away(r, h):
        return np.hypot(r - 17, h - 7)

    landscape(
        lambda r, h, _: np.where(away(r, h) < 0.3, 5, np.nan), lambda *it: 1 / (1 + away(*it))
    )
    assert sweep.optimize(CANS, minimize="max_tilt", budget=400).worst_score == 5


def test_a_worst_score_of_zero_is_stored_as_zero(landscape, short):
    landscape(lambda r, h, _: np.maximum(r - 15, 0))
    designs = sweep.optimize(CANS, minimize="max_tilt", budget=30).designs
    assert designs["worst_score"][designs["best"]].tolist() == [0]


@pytest.mark.filterwarnings("ignore:The best is fragile")
def test_a_winner_whose_neighbours_all_fail_has_no_worst_score(landscape, short):
    landscape(lambda r, h, _: np.where(abs(r - 10) < 0.01, 1, np.nan))
    designs = sweep.optimize(CANS, minimize="max_tilt", budget=30).designs
    assert designs["worst_score"][designs["best"]].isna().tolist() == [True]
    assert findings_of().fragile and findings_of().notes.best.off == "body.can.radius"


@pytest.mark.parametrize(("worst", "radius"), [(False, 0.011), (True, 0.012)])
def test_conditions_are_averaged_or_taken_at_their_worst(landscape, short, worst, radius):
    landscape(lambda r, h, friction: 50 + (r - 20 * friction) ** 2)
    changes = {"friction": [0.4, 0.45, 0.8], "body.can.length": 0.01}
    found = sweep.optimize(CANS, changes, minimize="max_tilt", worst=worst, budget=60)
    assert found.best["body.can.radius"] == pytest.approx(radius, abs=1.5e-4)


def test_a_stopped_search_keeps_its_designs_and_resumes_to_the_same_answer(landscape, short):
    calls, stop = [], 0

    def bowl(r, h, _):
        calls.append(len(r))
        if len(calls) == stop:
            raise KeyboardInterrupt
        return 9 + (r - 12) ** 2 + (h - 12) ** 2

    landscape(bowl)
    whole = sweep.optimize(CANS, minimize="max_tilt", budget=60, out="whole")
    count = len(calls)
    stop = count + 5
    with pytest.raises(KeyboardInterrupt):
        sweep.optimize(CANS, minimize="max_tilt", budget=60)
    assert findings_of().cause == "stopped" and findings_of().lines()
    resumed = sweep.optimize(CANS, minimize="max_tilt", budget=60)
    pd.testing.assert_frame_equal(resumed.designs, whole.designs)
    assert len(calls) - stop == count - 4
    assert len(resumed.results.answers()) == 1  # the stopped search is not kept beside it


def test_a_limit_on_mass_holds_with_each_dimension_off(capsys, drawn):
    """The most inertia for a mass is the widest and thinnest disc."""
    found = sweep.optimize(
        CANS, maximize="body.inertia.axial", require="body.mass<=0.004", budget=100
    )
    r, h = found.best.values()
    assert 1000 * np.pi * r**2 * (h + 1e-4) <= 0.004
    assert (r, h) == pytest.approx((np.sqrt(0.004 / (1000 * np.pi * 0.0051)), 0.005), rel=0.015)
    assert found.score == pytest.approx(found.body.mass * r**2 / 2)
    assert sweep.body("results/sweep/best.yaml").mass == found.body.mass
    assert trimesh.load_mesh("results/sweep/best.stl").volume == pytest.approx(
        1e6 * found.body.mass, rel=1e-3
    )
    findings = findings_of()
    assert findings.notes.best.touched == {"body.can.length": "low"}
    assert findings.figure.name == "best.png" and not findings.fragile
    assert say("show results/sweep", capsys).startswith(" ".join(repr(found).split()))
    assert "best design" in say("plot results/sweep", capsys)
    assert "by body.mass and" in say("plot results/sweep --x body.mass", capsys)


def test_the_search_reaches_its_limits_and_runs_no_design_that_misses_them(landscape):
    """The starting design misses them too. The optimum is compared with a grid of 0.01 mm."""
    runs = landscape(lambda r, h, _: r * r * np.sqrt(h))
    limits = ["diameter<=15 mm", "body.mass ≤ 2 g", "body.height<19mm"]
    found = sweep.optimize(CANS, maximize="max_tilt", require=limits, budget=200)
    r, h = np.transpose(runs)
    assert r.max() <= 7.5 and h.max() < 19 and (np.pi * r * r * h).max() <= 2000
    designs = found.designs
    assert (designs["status"] == "ok").sum() in range(195, 201)
    assert findings_of().ruled_out == designs["score"].isna().sum() > 0
    assert designs["body.diameter"].to_numpy() == pytest.approx(2 * designs["body.can.radius"])
    assert np.isnan(found.score_before) and findings_of().notes.before["body.diameter"] == 0.02

    r, h = np.meshgrid(*[np.arange(500, 2001) / 100] * 2)
    mass = np.pi * np.maximum((r + 0.1) ** 2 * h, r * r * (h + 0.1))
    best = (r * r * np.sqrt(h))[(r <= 7.4) & (h < 18.9) & (mass <= 2000)].max()
    assert 0.995 * best <= found.score <= best * (1 + 1e-9)
    assert findings_of().notes.best.limited == ["body.diameter", "body.mass"]
    assert not findings_of().fragile


def test_with_no_tolerance_the_winner_and_its_files_are_on_the_limit(short):
    limits = ["body.diameter<=1.1 in", "body.height<=8 mm"]
    options = {"require": limits, "print_tolerance": 0, "budget": 30}
    found = sweep.optimize(CANS, maximize="volume", **options)
    saved = sweep.body("results/sweep/best.yaml")
    assert (saved.diameter, saved.height, saved.volume) == (0.02794, 0.008, found.score)
    extents = trimesh.load_mesh("results/sweep/best.stl").extents
    assert extents == pytest.approx([27.94, 27.94, 8], rel=1e-6)


@pytest.mark.filterwarnings("ignore:The best is fragile")
def test_a_limit_that_leaves_no_room_for_the_tolerance_makes_the_best_fragile(landscape, short):
    landscape(lambda r, h, _: 50 + (h - 12) ** 2)
    found = sweep.optimize(CANS, minimize="max_tilt", require="diameter<=10 mm", budget=60)
    assert list(found.best.values()) == [0.005, pytest.approx(0.012, abs=5e-4)]
    assert findings_of().fragile and findings_of().notes.best.worst["status"] == "unmet"


@pytest.mark.filterwarnings("ignore:The best is fragile")
def test_a_narrow_band_between_limits_is_found(landscape, short):
    landscape(lambda r, h, _: r)
    limits = ["mass>=10 g", "mass<=10.1 g", "height>=19.5 mm"]
    found = sweep.optimize(CANS, minimize="max_tilt", require=limits, budget=30)
    assert 0.01 <= found.body.mass <= 0.0101 and found.body.height >= 0.0195


@pytest.mark.parametrize(
    ("limits", "nearest"),
    [
        (["diameter<=9 mm"], {"body.diameter": 0.01, "body.can.radius": 0.005}),
        (["mass>=26 g"], {"body.mass": 0.008 * np.pi, "body.can.length": 0.02}),
        # The starting design meets these, but lies outside the bounds.
        (["diameter<=20 mm", "mass>=3 g", "height<=10 mm"], {"body.diameter": 0.022}),
    ],
)
def test_limits_out_of_reach_end_the_search_before_any_run(landscape, limits, nearest):
    runs = landscape(lambda r, h, _: r)
    bounds = {"body.can.radius": [0.011, 0.02]} if len(limits) > 1 else {}
    with pytest.raises(sweep.SweepError, match="The nearest has"):
        sweep.optimize(CANS, bounds, minimize="max_tilt", require=limits)
    findings = findings_of()
    assert (findings.cause, runs) == ("out_of_reach", [])
    assert {name: findings.nearest_body[name] for name in nearest} == pytest.approx(nearest)
    assert findings.ruled_out == len(stored().table) < 150
    assert max(map(len, findings.lines())) <= 80


def test_a_starting_state_is_no_number_of_the_body(short):
    changes = {"start.vx": 0.01, "orientation": [1, 2]}
    found = sweep.optimize(CANS, changes, minimize="mass", print_tolerance=0, budget=1)
    assert found.body.mass == found.score
    assert "start.vx" in findings_of().launch and "tilt" not in findings_of().launch


def test_a_shape_may_have_the_name_of_a_measure():
    body = {"density": 1000, "shapes": [{"sphere": {"name": "diameter", "radius": 0.01}}]}
    config = {"body": body, "parameters": {"body.diameter.radius": [0.01, 0.02]}}
    study = OptimizeStudy(config, minimize="diameter", require=["diameter.radius>=12 mm"])
    assert study.question(Observer()).columns == ["body.diameter", "body.diameter.radius"]


def test_the_command_reports_the_winner_and_fails_if_there_is_none(capsys, short):
    Path("cans.yaml").write_text(json.dumps(CANS))
    command = "optimize cans.yaml --minimize body.mass --budget 50"
    assert say(command, capsys).endswith(say("show results/cans", capsys))
    assert stored("results/cans").values == pytest.approx(dict.fromkeys(SIZES, 0.005), rel=0.2)
    assert say(f"{command} --require 'body.mass>=0.03' --out none", capsys) == 1


def test_designs_that_come_apart_or_cannot_be_built_stop_nothing(short):
    stem = {"cylinder": {"name": "stem", "radius": 0.002, "bottom": 0.005, "length": 0.02}}
    bounds = {"body.stem.bottom": [0, 0.02], "body.stem.radius": [-0.001, 0.002]}
    config = CANS | {"body": CAN | {"shapes": [*CAN["shapes"], stem]}, "parameters": bounds}
    found = sweep.optimize(config, maximize="body.center_of_mass", budget=100)
    assert set(found.designs["status"]) == {"ok", "apart", "impossible"}
    assert 0.009 < found.best["body.stem.bottom"] <= 0.0099
    with pytest.raises(sweep.SweepError):  # only a design that is apart is so tall
        sweep.optimize(config, minimize="body.mass", require="height>=35 mm", budget=100, out="no")
    assert findings_of("no").nearest_body["body.height"] == pytest.approx(0.03, abs=1e-4)


def test_the_winner_and_its_stl_flip_from_the_spin_that_is_reported(short):
    launch = {"rpm": [1400, 2200], "friction": 0.5}
    config = {"body": "tippe", "duration": 2.5, "parameters": launch}
    bounds = {"body.stem.length": [0.022, 0.027]}
    found = sweep.optimize(config, bounds, minimize="reliable", budget=12)
    assert found.score <= found.score_before
    body = {"mesh": "results/sweep/best.stl", "density": 700}
    table = sweep.threshold(config | {"body": body}, out="read-back")
    assert table["reliable"].item() == pytest.approx(found.score, rel=0.01)


def test_a_run_that_outlasts_the_duration_gets_more_time(short):
    """A ball on a patch slows at (3π/16) μ g a / (0.4 R²), so the largest allowed spins longest."""
    ball = {"density": 1000, "shapes": [{"sphere": {"name": "ball", "radius": 0.01}}]}
    launch = {"rpm": 200, "tilt": 0, "patch_radius": 0.001, "body.ball.radius": [0.005, 0.015]}
    config = {"body": ball, "duration": 0.2, "parameters": launch}
    found = sweep.optimize(config, maximize="stop_time", require="diameter<=26.2 mm", budget=20)
    slowing = 3 * np.pi / 16 * 0.5 * 9.81 * 0.001 / (0.4 * 0.013**2)
    assert found.score == pytest.approx(200 * np.pi / 30 / slowing, rel=0.02)
    assert findings_of().extended and found.best["body.ball.radius"] == 0.013


@pytest.mark.parametrize(
    ("changes", "options", "cause"),
    [
        ({}, {"minimize": None}, "one of --minimize and --maximize"),
        ({}, {"minimize": "fliptime"}, "did you mean flip_time"),
        ({}, {"require": "body.mass=0.04"}, "needs a limit"),
        ({}, {"require": "weight<=0.04"}, "did you mean body.mass"),
        ({}, {"require": "body.length<=0.04"}, "body.height .along its axis"),
        ({}, {"require": "body.diameter<=40"}, "write 40mm"),
        ({}, {"require": "height<=3"}, "write 3cm"),
        ({}, {"require": "volume<=20"}, r"write 20cm\^3"),
        ({}, {"require": "a b c"}, "can't be read"),
        ({}, {"require": "body.mass<=3 s"}, "converts to kg"),
        ({}, {"require": ["mass>=8 g", "mass<=5 g"]}, "both body.mass>=0.008 and body.mass<=0.005"),
        ({}, {"require": ["height<=1 cm", "height>1 cm"]}, "can meet both"),
        ({}, {"require": ["flipped", "flipped=false"]}, "can meet both"),
        ({}, {"event": "fell"}, "--event is one of"),
        (
            {"tilt": "1:30:1", "friction": "0.1:1:0.1", "rpm": [600, 3000]},
            {},
            "conditions for each design",
        ),
        ({}, {"print_tolerance": 0.1}, "is in metres"),
        ({}, {"budget": 5}, "from 100"),
        ({"body.can.radius": 0.01, "body.can.length": 0.01}, {}, "nothing to vary"),
        ({"rpm": [-2000, -600]}, {}, "can't be negative"),
    ],
)
def test_a_bad_question_is_refused_before_anything_is_stored(changes, options, cause, tmp_path):
    with pytest.raises(sweep.InputError, match=cause):
        sweep.optimize(CANS, changes, **{"minimize": "reliable"} | options)
    assert not list(tmp_path.iterdir())


def test_a_time_that_ran_out_meets_no_upper_limit(short):
    ball = {"density": 1000, "shapes": [{"sphere": {"name": "ball", "radius": 0.01}}]}
    config = {"body": ball, "duration": 0.001, "parameters": {"body.ball.radius": [0.01, 0.02]}}
    for limit, nearest, timed_out in (("<=1s", None, False), (">=1s", 0.256, True)):
        with pytest.raises(sweep.SweepError):
            options = {"require": f"stop_time{limit}", "budget": 1, "overwrite": True}
            sweep.optimize(config, minimize="body.mass", **options)
        assert findings_of().nearest == [("stop_time", nearest, timed_out)]


def test_the_reprs_that_a_stored_digest_hashes_stay_the_same():
    assert repr((Goal("a", True, False), Requirement("b", "<", 1))) == (
        "(Goal(column='a', maximize=True, worst=False), "
        "Requirement(column='b', relation='<', bound=1))"
    )


def _with_more_variables(findings, count):
    names = [f"body.inner_ring_{n}.edge_radius" for n in range(count)]
    notes, best = findings.notes, findings.notes.best
    files = best.files | {f"best-{n}.stl": "a part of brass, " * 5 for n in range(count // 2)}
    notes = replace(
        notes,
        bounds=notes.bounds | {name: [0.00125, 0.01375] for name in names},
        written=notes.written | dict.fromkeys(names, 0.0012345),
        best=replace(best, files=files, touched=dict.fromkeys(names, "low")),
    )
    values, units = dict.fromkeys(names, 0.00125), dict.fromkeys(names, "m")
    return replace(
        findings, notes=notes, values=findings.values | values, units=findings.units | units
    )


def _assert_fits_a_screen(findings):
    lines = shown([findings])
    assert len(lines) <= 23 and max(map(len, lines)) <= 80
    assert all(each in " ".join(lines) for each in findings.paragraphs("warnings"))


def test_what_weakens_a_winner_is_found_and_every_branch_of_the_report_renders(landscape, short):
    landscape(lambda r, h, _: 50 + (r - 12) ** 2)
    changes = {"friction": [0.4, 0.5], "body.can.length": 0.01}
    sweep.optimize(CANS, changes, minimize="max_tilt", require="body.mass<=0.01", budget=30)
    optimum = stored()
    own = optimum.notes.best.own
    worse, failed = own | {"score": 70}, own | {"score": None, "status": "no_score"}
    for goal in ("threshold", "reliable", "fall_time"):
        notes = replace(optimum.notes, goal=Goal(goal, False, True), span=[0, 99], before=failed)
        for scores, flags, warned in [
            ({}, [], 0),
            ({"own": own | {"censored": True}, "longer": worse}, [], 1),
            ({"worst": failed}, ["fragile"], 1),
            ({"finer": worse}, ["depends_on_step"], 1),
            ({"finer": worse, "worst": worse, "off": ""}, ["fragile", "depends_on_step"], 2),
            ({"longer": failed}, ["depends_on_duration"], 1),
        ]:
            best = replace(notes.best, **scores)
            findings = OptimizeStudy.findings(replace(optimum, notes=replace(notes, best=best)))
            every = "fragile", "depends_on_step", "depends_on_duration"
            assert [each for each in every if getattr(findings, each)] == flags
            assert len(findings.paragraphs("warnings")) == warned
            assert max(map(len, findings.lines())) <= 80
            for count in (0, 5, 10):
                _assert_fits_a_screen(_with_more_variables(findings, count))
    causes = {"ok": "unconfirmed", "no_score": "no_score", "unmet": "unmet", "apart": "unbuildable"}
    for status, cause in causes.items():
        table, notes = optimum.table.assign(status=status), replace(optimum.notes, best=None)
        findings = OptimizeStudy.findings(replace(optimum, table=table, notes=notes))
        assert (findings.cause, findings.succeeded) == (cause, False)
        assert max(map(len, findings.lines())) <= 80
