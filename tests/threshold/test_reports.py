"""`sweep threshold` and `sweep show`, as they are typed and read."""

import shlex
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from typer.testing import CliRunner

from sweep.cli import app
from sweep.config import load_sweep
from sweep.errors import InputError
from sweep.report.findings import shown as on_screen
from sweep.store import Results
from sweep.studies.threshold.findings import CommonStretch, Verdict, threshold_findings
from tests.threshold.made_up import findings_of, made_up


@pytest.fixture
def sweep(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(line):
        done = CliRunner().invoke(app, shlex.split(line), catch_exceptions=False)
        assert done.exit_code == 0, done.output
        return done.stdout

    return run


def test_show_repeats_the_thresholds_and_the_edge_can_be_replayed(sweep):
    printed = sweep("threshold tippe tilt=2 friction=0,0.2,0.6 restitution=0 --tolerance 0.01")
    shown = sweep("show results/tippe")
    assert printed.endswith(shown)
    assert "half the step" in sweep(shown.splitlines()[-1].removeprefix("More: sweep"))
    assert threshold_findings(Results("results/tippe")).table["status"].eq("never").sum() == 1
    one = sweep("show results/tippe friction=0.2")
    row = threshold_findings(Results("results/tippe"), ["friction=0.2"]).single
    assert row["threshold"] < row["gap_from"] < row["gap_to"] < row["reliable"]
    assert f"{row['reliable']:g} rpm" in one
    *_, replay, more = map(str.split, one.splitlines())
    assert replay[:3] == ["sweep", "replay", "results/tippe"] and "friction=0.2" in more
    assert "flipped" in sweep(f"show results/tippe run_id={replay[-1]}")


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("tippe body=cube orientation=1:200:1 tilt=5 --event flipped", "how it lands is chance"),
        ("thick-coin --along body.coin.length", "how it lands is chance"),
        ("rattleback", "--event reversed"),
        ("egg", "egg is not a tippe top.*--event rose"),
        ("dreidel", "dreidel is not a tippe top"),
    ],
)
def test_a_question_that_has_no_threshold_is_refused_before_any_run(sweep, line, words):
    with pytest.raises(InputError, match=words):
        app(["threshold", *line.split()], standalone_mode=False)
    assert not Path("results").exists()


@pytest.mark.parametrize(
    ("config", "changes", "along", "event"),
    [
        ("egg", [], "rpm", "flipped"),
        ("egg", ["orientation=1:4:1"], "rpm", "rose"),
        ("thick-coin", ["orientation=1"], "rpm", "stopped"),
        ("tippe", ["body.center_of_mass.x=0.001"], "rpm", None),
        ("tippe", ["orientation=1:4:1", "tilt=5"], "rpm", None),
        ("tippe", ["body=peg-top"], "body.center_of_mass", None),
        ("dzhanibekov", [], "rpm", None),
    ],
)
def test_a_question_that_may_have_one_is_searched(config, changes, along, event):
    loaded = load_sweep(config, changes)
    assert not loaded.model.objection(loaded.runs(loaded.points.rows()), along, event)


def findings_on(advice=(), **columns):
    """The findings on a table with these columns, and nothing else of note."""
    table, notes = made_up(0, (max(np.size(each) for each in columns.values()),))
    blank = dict.fromkeys(["threshold", "reliable", "until", "mostly", "longer_threshold"], np.nan)
    plain = {"status": "ragged", "flips": "above", "converged": True, "longer_duration": 12}
    notes = replace(notes, uncertain={}, nudges={}, advice=list(advice))
    return findings_of(table.assign(**blank | plain | columns), notes)


@pytest.mark.parametrize(
    ("reliable", "until", "common"),
    [
        ([1365, 1896, 1570], np.nan, CommonStretch(1896, None, "above", 3, True)),
        ([1365, 1896, 1570], 2500, CommonStretch(1896, 2500, "above", 3, True)),
        ([1365, 1896, 1570], 1800, None),
        ([1365, np.nan, 1570], 1800, CommonStretch(1570, 1800, "above", 2, True)),
    ],
)
def test_the_verdict_on_a_table_holds_in_every_row(reliable, until, common):
    findings = findings_on(
        threshold=[1365, 1400, 1560], reliable=reliable, until=[until, np.nan, np.nan]
    )
    assert findings.common == common
    assert findings.verdict == (Verdict.RELIABLE if common else Verdict.CONFLICTING)


def test_a_verdict_is_limited_by_the_duration_if_time_ran_out_at_one_of_its_edges():
    edges = [1400, 1940, 1500]
    rows = {"status": ["too_short", "found", "found"], "threshold": edges, "reliable": edges}
    assert findings_on(**rows, until=[2460, np.nan, np.nan]).limited_by_duration
    findings = findings_on(**rows)
    assert not findings.limited_by_duration
    assert findings.needs_time.to_dict() == {0: 12}


@pytest.mark.parametrize(
    ("columns", "verdict"),
    [
        ({"reliable": 1458}, Verdict.SHARP),
        ({"reliable": 1916}, Verdict.RELIABLE),
        ({"reliable": 1916, "flips": "below"}, Verdict.BOTH_ENDS),
        ({"mostly": 1916}, Verdict.MOSTLY),
        ({}, Verdict.UNRELIABLE),
    ],
)
def test_the_verdict_on_one_threshold(columns, verdict):
    assert findings_on(threshold=1458, **columns).verdict == verdict


def test_the_islands_of_one_threshold_are_read_as_numbers():
    findings = findings_on(threshold=1400, reliable=1600, islands="1400..1429 1500")
    assert findings.islands == [[1400, 1429], [1500]]


def test_a_top_of_the_wrong_shape_is_not_told_to_wait_for_a_flip():
    findings = findings_on(status="too_short")
    assert findings.verdict == Verdict.UNDECIDED
    assert findings.needs_time.tolist() == [24]
    assert findings_on(["It is not a tippe top."], status="too_short").needs_time.empty


def test_a_list_gives_each_reliable_stretch_by_its_two_ends():
    cells = (
        findings_on(
            status=["found", "found", "window", "always", "never"],
            flips=["above", "below", "above", None, None],
            threshold=[1400, 1500, 1000, np.nan, np.nan],
            reliable=[1400, 1500, 1100, np.nan, np.nan],
            until=[np.nan, np.nan, 2000, np.nan, np.nan],
        )
        .overview(5)
        .cells
    )
    assert cells["reliably from"] == ["1400", "600", "1100", "600", "-"]
    assert cells["up to"] == ["3000", "1500", "2000", "3000", "-"]
    assert cells[""] == ["", "", "", "always", "never"]


def test_many_rows_are_grouped_by_the_axis_that_matters_and_the_exceptions_are_counted():
    table, notes = made_up(0, (4, 3))
    edges = (1000 + 800 * table["friction"] + 8 * table["tilt"]).mask(table.index == 0)
    table = table.assign(threshold=edges, reliable=edges, until=np.nan, flips="above")
    table = table.assign(status=np.where(edges.isna(), "failed", "found"), converged=True)
    table.loc[[3, 6, 9], ["threshold", "reliable"]] = [[2902] * 2, [2903] * 2, [2904] * 2]
    overview = findings_of(table, replace(notes, event="flipped", uncertain={})).overview(4)
    assert overview.cells == {
        "friction": ["0.125", "0.25", "0.375"],
        "flips from": ["2902 to 2904", "1201 to 1204", "1301 to 1304"],
        "reliable in": ["3 of 4", "4 of 4", "4 of 4"],
        "in doubt": ["1 of 4", "0 of 4", "0 of 4"],
    }


def test_a_value_is_printed_with_its_parameter_and_its_unit():
    findings = findings_on(threshold=1, reliable=1)
    findings = findings_of(findings.table, replace(findings.notes, event="flipped", along="tilt"))
    assert findings.paragraphs("answer") == ["The top flips at tilt 1 deg and above."]


@pytest.mark.parametrize(
    ("lengths", "count"),
    [((), 50), ((2,), 20), ((1, 3), 8), ((2, 2, 3), 6), ((90,), 2), ((5, 6), 6), ((9, 5, 5), 1)],
)
def test_any_report_fits_a_screen_with_its_answer_first_and_all_of_its_warnings(lengths, count):
    for seed in range(count):
        findings = findings_of(*made_up(seed, lengths))
        lines, whole = on_screen([findings]), findings.lines()
        assert len(lines) <= 23 and max(map(len, lines + whole)) <= 80
        [answer], said = findings.paragraphs("answer"), " ".join(lines)
        assert said.startswith(answer.partition(". ")[0]) and "--explain" in lines[-1]
        assert all(each in said for each in findings.paragraphs("warnings"))
        assert said.count("not a tippe top") <= 1
        words = {word.strip("%+-.,") for line in lines + whole for word in line.split()}
        assert not words & {"nan", "inf", "None", "<NA>", "probe"}
