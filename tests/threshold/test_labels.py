"""Thresholds of a table of cases."""

import pandas as pd

import sweep
from sweep.store import Results
from sweep.studies.threshold.findings import threshold_findings


def test_thresholds_have_their_cases_and_hold_only_what_has_an_effect(tmp_path):
    cases = pd.DataFrame({"trial": list("abcd"), "tilt": [2, 5, 2, 9], "status": "x"})
    config = {"body": "tippe", "duration": 0.2, "dt": 0.001, "cases": cases}
    config |= {"labels": ["trial", "status"], "parameters": {"start.wz": [100, 101]}}
    table = sweep.threshold(config, along="start.wz", event="fell", tolerance=0.1, out=tmp_path)
    found = table[["case", "trial", "tilt", "status"]].to_numpy().tolist()
    assert found == [[0, "a", 2, "never"], [1, "b", 5, "never"], [3, "d", 9, "never"]]
    findings = threshold_findings(Results(tmp_path))
    assert list(findings.overview(12).cells)[:2] == ["trial", "tilt"]
    assert "rpm" not in findings.held
    assert "more time" not in " ".join(findings.lines())  # a fall gets none
