"""A failed run is never taken for an answer, whatever its model calls it."""

import numpy as np
import pytest

import sweep
from sweep.studies.threshold.probes import Trace
from validation.drive import findings_in, invoke

# The ball fills the box, so every run is given up.
JAMMED = """
model: ball
arena: {shape: polygon, points: [[-1, -1], [1, -1], [1, 1], [-1, 1]]}
duration: 0.1
parameters: {radius: 1, speed: [1, 3], gravity: 0}
"""


def test_stalled_runs_are_not_trusted_and_give_no_threshold(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "jammed.yaml").write_text(JAMMED)
    invoke("run", "jammed.yaml")
    invoke("check", "results/jammed", status=1)
    invoke("threshold", "jammed.yaml")
    runs, thresholds = findings_in(tmp_path / "results" / "jammed")
    assert runs.faults.failed == {"stalled": 2}
    assert "never" not in " ".join(thresholds.lines())
    results = sweep.Results(tmp_path / "results" / "jammed")
    assert results.thresholds().status.tolist() == ["failed"]
    assert results.plot(thresholds=True).axes


def test_diverged_probes_spoil_only_their_own_combination(tmp_path):
    launch = {"tilt": 5, "friction": 0.5, "restitution": 0.5, "gravity": [9.81, "1e38 m/s^2"]}
    with pytest.warns(UserWarning, match="dt=auto"):
        table = sweep.threshold("tippe", launch | {"dt": 0.001, "patch_radius": 0}, out=tmp_path)
    assert table.status.eq("failed").tolist() == [False, True]
    assert table.threshold.isna().tolist() == [False, True]


@pytest.mark.parametrize(("failed", "status"), [(0, "failed"), (1, "failed"), (4, "window")])
def test_a_failed_probe_counts_if_it_could_hide_the_first_edge(failed, status):
    happened = np.array([False, False, True, True, False])
    trace = Trace(np.arange(5), happened, np.zeros(5), happened, 0, failed=frozenset([failed]))
    assert trace.status == status
