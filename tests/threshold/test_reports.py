"""`sweep threshold`, `sweep show` and `sweep check`, as they are typed and read."""

import shlex
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from sweep.cli import app
from sweep.models import load_model
from sweep.studies.threshold.findings import ThresholdReport, answer, threshold_lines
from sweep.studies.threshold.table import Notes, columns

FEW = "tippe tilt=5 restitution=0.5 drop=0 sample_rate=0"


@pytest.fixture
def sweep(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(line, status=0):
        done = CliRunner().invoke(app, shlex.split(line), catch_exceptions=False)
        assert done.exit_code == status, done.output
        return done.stdout

    return run


def test_show_repeats_the_thresholds_and_the_edge_can_be_replayed(sweep):
    printed = sweep("threshold tippe tilt=2 friction=0,0.2,0.6 restitution=0 --tolerance 0.01")
    shown = sweep("show results/tippe")
    assert printed.endswith(shown)
    assert "never" in shown
    assert "In 1 of 3 combinations, a threshold may lie outside the range" in shown
    one = sweep("show results/tippe friction=0.2")
    assert "It flips reliably from 16" in one
    assert "It first flips at 14" in one
    assert one.splitlines()[-1].split()[:3] == ["sweep", "replay", "results/tippe"]
    assert "flipped" in sweep(f"show results/tippe run_id={one.split()[-1]}")
    assert "can be trusted" in sweep("check results/tippe")


def test_check_passes_the_main_config(sweep):
    sweep("run tippe sample_rate=0")
    printed = sweep("check results/tippe")
    assert "512 of 4,096 runs again at half the step and in float64" in printed
    assert printed.endswith("These results can be trusted.\n")


@pytest.mark.parametrize(
    ("dt", "faults"),
    [(0.005, ["inverted_time is off"]), (0.02, ["far from any edge", "flip_time moved"])],
)
def test_check_fails_a_coarse_step(sweep, dt, faults):
    sweep(f"run tippe sample_rate=0 restitution=0.5 dt={dt}")
    verdict = " ".join(sweep("check results/tippe", status=1).split("\n\n")[-1].split())
    assert verdict.startswith("These results can't be trusted")
    assert [each for each in faults if each not in verdict] == []
    assert verdict.endswith("dt=0.001.")


def test_check_judges_flip_times_where_every_run_is_beside_another_outcome(sweep):
    sweep(f"run {FEW} duration=2 rpm=1200,1800,2400 friction=0.5,0.7 dt=0.02")
    printed = sweep("check results/tippe", status=1)
    assert "6 of them lie next to a run with another outcome" in printed
    assert "flip_time moved by over 1%" in " ".join(printed.split())


def test_check_fails_thresholds_that_the_step_decides(sweep):
    printed = " ".join(sweep(f"threshold {FEW} friction=0.5 dt=0.05").split())
    assert "that has not converged with the time step." in printed
    verdict = " ".join(sweep("check results/tippe", status=1).split())
    assert "most thresholds have not converged" in verdict


def test_check_says_what_it_can_test_of_a_model_without_steps(sweep):
    sweep("run ring angle=0 duration=2 sample_rate=0")
    assert "tests only that the runs repeat" in sweep("check results/ring")


def made_up_report(random, lengths):
    """A table with every status, in any mixture."""
    axes = ["tilt", "friction", "body.inertia.transverse"][: len(lengths)]
    grid = [np.arange(1, length + 1) / 8 for length in lengths]
    table = (
        pd.MultiIndex.from_product(grid, names=axes).to_frame(index=False)
        if axes
        else pd.DataFrame(index=[0])
    )
    status = random.choice(
        ["found", "ragged", "window", "too_short", "never", "always"], len(table)
    )
    edge = pd.Series(random.integers(1000, 2000, len(table)), dtype=float)
    edge[np.isin(status, ["never", "always"]) | (status == "too_short") & (edge < 1500)] = np.nan
    nudges = {"patch_radius": "10%"}
    table = table.reindex(columns=[*axes, *(each.name for each in columns("rpm", nudges))])
    ids = pd.Series(table.index, dtype="Int64").where(edge.notna())

    solid = (status == "ragged") & (edge < 1500)

    def moved():
        return edge + random.choice([0, 7, np.inf, -np.inf, np.nan], len(table))

    table = table.assign(
        status=status, threshold=edge, lower=edge - 1, upper=edge, dt=0.001, longer_duration=12,
        flips=pd.Series("above", table.index).where(edge.notna()),
        reliable=edge + 100 * (status == "ragged"), until=(edge + 500).where(status == "window"),
        last=(edge + 900).where((status == "window") & (edge < 1500)),
        lower_run_id=2 * ids, upper_run_id=2 * ids + 1, dt_shift=(moved() / edge - 1).abs(),
        longer_threshold=moved(), theory=1500.0, edge_shift=random.choice([0, 0.02, np.inf]),
        converged=pd.array(random.choice([True, True, False], len(table)), "boolean"),
        gap_from=(edge + 40).where(solid), gap_to=(edge + 99).where(solid),
        **{"less.patch_radius": moved(), "more.patch_radius": moved()},
    )  # fmt: skip
    notes = Notes("flipped", "rpm", [600, 3000], 0.001, axes, {}, 99, 999, 1, [], nudges)
    return ThresholdReport(Path("out"), load_model("top").spec, 6, table, notes)


def test_the_headline_of_a_table_holds_in_every_row():
    report = made_up_report(np.random.default_rng(0), (3,))
    table = report.table
    table[["status", "flips", "converged", "until"]] = "ragged", "above", True, np.nan
    table["threshold"], table["reliable"] = [1365, 1400, 1560], [1365, 1896, 1570]
    assert answer(report).startswith("In every combination it flips reliably from 1896 rpm up. ")
    table["until"] = [2500, np.nan, np.nan]
    assert answer(report).startswith("In every combination it flips reliably from 1896 to 2500 ")
    table["until"] = [1800, np.nan, np.nan]
    assert answer(report).startswith("No single rpm is sure to flip it in every combination. ")
    table["reliable"] = [1365, np.nan, 1570]
    assert answer(report).startswith("In 2 of 3 combinations it flips reliably from 1570 to 1800 ")


def test_the_headline_says_when_one_of_its_figures_is_where_time_ran_out():
    report = made_up_report(np.random.default_rng(0), (3,))
    table = report.table
    table[["flips", "converged"]] = "above", True
    table["threshold"] = table["reliable"] = [1400, 1940, 1500]
    table["status"], table["until"] = ["too_short", "found", "found"], [2460, np.nan, np.nan]
    assert answer(report).startswith(
        "Within 6 s in every combination it flips reliably from 1940 to 2460 rpm, but more time"
    )
    table["until"] = np.nan
    assert answer(report).startswith("In every combination it flips reliably from 1940 rpm up. ")


def test_one_threshold_is_told_in_whole_sentences_with_its_unit():
    report = made_up_report(np.random.default_rng(0), ())
    columns = ["status", "flips", "threshold", "reliable", "until", "longer_threshold", "theory"]
    report.table[columns] = "found", "above", 1.0, 1.0, np.nan, 1.0, 0.8
    report = replace(report, notes=replace(report.notes, along="tilt"))
    printed = " ".join(" ".join(threshold_lines(report)).split())
    assert "It flips at tilt 1 deg and above" in printed
    assert "in 12 s runs the threshold is the same" in printed
    assert "theory 0.8 deg in unlimited time; +25" in printed


def test_the_headline_tells_rare_failures_from_common_ones():
    report = made_up_report(np.random.default_rng(0), ())
    columns = ["status", "flips", "converged", "threshold", "reliable", "until"]
    report.table[columns] = "ragged", "above", True, 1458.0, np.nan, np.nan
    assert answer(report) == "It flips nowhere reliably. It first flips at 1458 rpm."
    report.table["mostly"] = 1916.0
    assert answer(report).startswith("It nearly always flips from 1916 rpm up, but isolated runs")


def test_a_top_of_the_wrong_shape_is_not_told_to_wait_for_a_flip():
    report = made_up_report(np.random.default_rng(0), ())
    report.table[["threshold", "reliable", "longer_threshold"]] = np.nan
    report.table[["status", "converged"]] = "too_short", True
    assert answer(report) == "Within 12 s it doesn't flip anywhere from 600 to 3000 rpm."
    assert "try duration=24" in " ".join(threshold_lines(report))
    report.notes.advice.append("It is not a tippe top.")
    assert "duration" not in " ".join(threshold_lines(report))


@pytest.mark.parametrize("seed", range(8))
def test_a_table_explains_the_terms_that_it_shows_and_no_others(seed):
    lines = threshold_lines(made_up_report(np.random.default_rng(seed), (1 + seed,)))
    explained = {line.split()[0] for line in lines if line.split()[1:2] == ["is"]}
    words = [word for line in lines if line.startswith("  ") for word in line.split()]
    for term in ("dt_shift", "mostly"):
        assert words.count(term) == 2 * (term in explained)
    assert "probe" not in " ".join(lines)


def test_shifts_of_zero_are_shown_and_advice_says_whom_it_concerns():
    report = made_up_report(np.random.default_rng(0), (3,))
    report.table["dt_shift"] = 0.0
    report.table["status"] = ["found", "too_short", "found"]
    printed = "\n".join(threshold_lines(report))
    assert "dt_shift" in printed
    assert "In 1 of 3 combinations, the runs need more time" in printed


@pytest.mark.parametrize(
    "lengths", [()] * 30 + [(3,), (90,), (4, 4), (9, 30), (4, 8, 4), (20, 20, 5)]
)
def test_any_table_fits_the_terminal(lengths, request):
    random = np.random.default_rng(request.node.callspec.indices["lengths"])
    lines = threshold_lines(made_up_report(random, lengths))
    assert max(map(len, lines)) <= 80
    assert len(lines) < 140
    words = {word.strip("%+-.,") for line in lines for word in line.split()}
    assert not words & {"nan", "inf", "None", "<NA>"}
