"""`sweep threshold` and `sweep show`, as they are typed and read."""

import shlex
from dataclasses import replace

import numpy as np
import pytest
from typer.testing import CliRunner

from sweep.cli import app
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
    assert threshold_findings(Results("results/tippe")).table["status"].eq("never").sum() == 1
    one = sweep("show results/tippe friction=0.2")
    row = threshold_findings(Results("results/tippe"), ["friction=0.2"]).single
    assert row["threshold"] < row["gap_from"] < row["gap_to"] < row["reliable"]
    assert f"{row['reliable']:g} rpm" in one
    assert one.splitlines()[-1].split()[:3] == ["sweep", "replay", "results/tippe"]
    assert "flipped" in sweep(f"show results/tippe run_id={one.split()[-1]}")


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


def test_a_list_shows_shifts_of_zero_but_no_blank_or_repeated_columns():
    edges = [1400.0, 1500.0]
    listed = findings_on(threshold=edges, reliable=edges, dt_shift=0.0).listed
    assert "dt_shift" in listed
    assert not {"reliable", "mostly", "flips", "converged"} & set(listed)


def test_a_value_is_printed_with_its_parameter_and_its_unit():
    findings = findings_on(threshold=1, reliable=1)
    findings = findings_of(findings.table, replace(findings.notes, event="flipped", along="tilt"))
    assert findings.paragraphs("answer") == ["It flips at tilt 1 deg and above."]


@pytest.mark.parametrize(
    ("lengths", "count"),
    [((), 100), ((2,), 40), ((1, 3), 10), ((90,), 2), ((5, 6), 10), ((9, 30), 1), ((20, 20, 5), 1)],
)
def test_any_report_renders_and_fits_the_terminal(lengths, count):
    for seed in range(count):
        table, notes = made_up(seed, lengths)
        if len(lengths) > 2:  # a list of quantiles isn't folded, so it has room for two axes
            notes = replace(notes, uncertain={})
        lines = findings_of(table, notes).lines(detail=None if seed % 2 else 3)
        # The legend of `failed` can be a column or two over.
        assert max(len(it) for it in lines if not it.startswith("  failed  failed")) <= 80
        assert len(lines) < 200
        words = {word.strip("%+-.,") for line in lines for word in line.split()}
        assert not words & {"nan", "inf", "None", "<NA>", "probe"}
