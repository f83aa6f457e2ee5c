import csv
import io
import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import sweep
from sweep.cli import app
from sweep.errors import InputError
from sweep.report.files import ROWS_PER_BATCH, WRITERS, Rows


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    folder = tmp_path_factory.mktemp("export")
    body = shutil.copy(Path(__file__).parents[1] / "bodies" / "tippe.yaml", folder / "=1+1.yaml")
    parameters = {"rpm": [-900, 1200, 2400], "friction": [0, 0.5]}
    config = {"body": body, "duration": 2.5, "sample_rate": 0, "parameters": parameters}
    sweep.threshold(config, {"rpm": [1200, 2400]}, out=folder / "results", tolerance=0.05)
    return sweep.run(config, out=folder / "results")


def show(results, *arguments):
    command = ["show", str(results.path), *arguments]
    return CliRunner().invoke(app, command, catch_exceptions=False).stdout


def written(form, table):
    file = io.StringIO()
    WRITERS[form](Rows(list(table.columns), [table]), file)
    return file.getvalue()


def records(table):
    return table.astype(object).where(table.notna(), None).to_dict("records")


def test_json_holds_the_stored_runs_exactly(results):
    stored = pd.read_parquet(results.path / "runs.parquet")
    assert stored["flip_time"].isna().any() and not stored["in_grid"].all()
    assert json.loads(show(results, "--format", "json")) == records(stored[stored["in_grid"]])


def test_csv_holds_them_too_and_a_name_is_no_formula(results):
    text = show(results, "--format", "csv", "friction=0.5")
    table = pd.read_csv(io.StringIO(text))
    expected = results.runs({"friction": 0.5}).assign(body="'=1+1")
    pd.testing.assert_frame_equal(table, expected, rtol=1e-12, atol=0)
    assert next(csv.DictReader(io.StringIO(text)))["flip_time"] == ""


def test_thresholds_keep_their_nulls_and_whole_ids(results):
    stored = pd.read_parquet(results.path / "thresholds.parquet")
    assert json.loads(show(results, "--thresholds", "--format", "json")) == records(stored)
    never, found = csv.DictReader(io.StringIO(show(results, "--thresholds", "--format", "csv")))
    assert (never["threshold"], never["lower_run_id"], found["lower_run_id"]) == ("", "", "0")
    assert len(json.loads(show(results, "--thresholds", "--format", "json", "flips=above"))) == 1
    assert f"{float(found['threshold']):.0f}" in show(results, "--thresholds")


def test_no_match_is_an_empty_table(results):
    assert json.loads(show(results, "--format", "json", "outcome=diverged")) == []
    assert show(results, "--format", "csv", "outcome=diverged").count("\n") == 1


def test_an_axis_of_the_map_is_refused(results):
    with pytest.raises(InputError, match="--x, --y and --color"):
        show(results, "--format", "csv", "--x", "rpm")


def test_exporting_imports_no_jax(results):
    script = (
        "import sys; from sweep.cli import app\n"
        "for more in [], ['--thresholds']: app(sys.argv[1:] + more, standalone_mode=False)\n"
        "assert not {'jax', 'matplotlib'} & set(sys.modules)"
    )
    command = [sys.executable, "-c", script, "show", results.path, "--format", "csv"]
    assert subprocess.run(command, capture_output=True, check=True).stdout.count(b"\n") == 7 + 3


def test_any_double_survives_across_batches():
    numbers = np.random.default_rng(0).integers(0, 2**64, ROWS_PER_BATCH + 9, np.uint64).view(float)
    numbers = [*numbers[np.isfinite(numbers)].tolist(), 0.1 + 0.2, 5e-324]
    table = pd.DataFrame({"x": numbers})
    assert [row["x"] for row in json.loads(written("json", table))] == numbers
    assert [float(line) for line in written("csv", table).split()[1:]] == numbers


def test_json_stays_valid_for_a_run_that_diverged():
    text = written("json", pd.DataFrame({"x": [np.inf, -np.inf, np.nan]}))
    assert json.loads(text) == [{"x": None}] * 3


@pytest.mark.parametrize(
    ("name", "cell"),
    [
        *((name, f"'{name}") for name in ("=1+1", "+1", "-top", "@SUM(A1)", " =1")),
        ('a,"b"\nc', 'a,"b"\nc'),
        ("toupie é", "toupie é"),
        ("\x1b[2J", r"\x1b[2J"),
        ("\t=1", r"\t=1"),
    ],
)
def test_text_stays_text(name, cell):
    table = pd.DataFrame({"body": [name], "rpm": [-1.0]})
    assert list(csv.reader(io.StringIO(written("csv", table))))[1] == [cell, "-1.0"]
    assert json.loads(written("json", table)) == [{"body": name, "rpm": -1}]
    assert "\x1b" not in written("json", table)
