"""`check` on wrong results as revision 1 of the model stored them, and on sound ones."""

import shutil
from pathlib import Path

import pytest

import sweep
from sweep.store import Results
from sweep.studies.check.study import CheckStudy
from sweep.studies.study import Context
from validation.sound_sweeps import random_sweep


def check(folder):
    findings = CheckStudy(Results(folder)).run(Context())
    assert "trusted" in findings.paragraphs("report")[-1]
    return findings


@pytest.mark.filterwarnings("ignore:.*older revision")
@pytest.mark.parametrize(
    ("stored", "moved", "unexpected", "drifted"),
    [("hidden-gap", 1, 0, []), ("run-in-the-gap", 0, 1, []), ("never-slows", 0, 0, ["final_rpm"])],
)
def test_it_fails_what_an_older_revision_got_wrong(tmp_path, stored, moved, unexpected, drifted):
    found = check(shutil.copytree(Path(__file__).with_name(stored), tmp_path / stored))
    assert (found.thresholds.moved, len(found.unexpected)) == (moved, unexpected)
    assert (list(found.drifted), found.shifted) == (drifted, [])
    assert found.outdated
    assert not found.succeeded
    assert found.paragraphs("remedy") == ["--overwrite"]


@pytest.mark.parametrize("seed", [0, 1, 2, 5])
def test_it_passes_sound_sweeps(tmp_path, seed):
    assert sweep.run(random_sweep(seed), out=tmp_path).check().trusted


def test_it_fails_a_search_that_failed_beside_sound_runs(tmp_path):
    config = {"body": "tippe", "duration": 1, "dt": 0.001, "sample_rate": 0}
    sweep.threshold(config, {"rpm": [1e29, 1e30]}, tolerance=0.1, out=tmp_path)
    sweep.run(config, {"rpm": [600, 700]}, out=tmp_path)
    found = check(tmp_path)
    assert (found.thresholds.failed, bool(found.faults), found.succeeded) == (1, False, False)
