"""Compiled programs on disk save the tracing, and can never change or stop a run."""

import os
import sys
from subprocess import check_output

import pytest

SCRIPT = """
import sys
from sweep.config import load_sweep
from sweep.engine import Hardware, open_engine
from sweep.models.ball.dynamics import BallDynamics
calls = []  # a ball that meets no wall is quick to compile, and still falls between samples
BallDynamics.advance = lambda self, xp, constants, state, *times: calls.append(1) or state
sweep = load_sweep("ring", {"speed": 2, "angle": 30, "duration": 2})
runs = sweep.runs(sweep.points.rows())
with open_engine(Hardware(kernel=sys.argv[1])) as engine:
    samples = engine.simulate(sweep.settings, runs, sweep.steps(runs)).samples
print("traced" if calls else "loaded", samples["y"][-1], "jax" in sys.modules)
"""


@pytest.mark.parametrize("kernel", ["fused", "loop"])
def test_a_stored_program_is_not_traced_again_and_a_damaged_one_is_replaced(tmp_path, kernel):
    def run(before=""):
        own = {"JAX_COMPILATION_CACHE_DIR": str(tmp_path), "JAX_PLATFORMS": "cpu"}
        command = [sys.executable, "-c", before + SCRIPT, kernel]
        return check_output(command, env=os.environ | own, text=True).split()

    how, *result = run()
    assert (how, result[1]) == ("traced", str(kernel == "loop"))
    assert float(result[0]) == pytest.approx(0.2 + 1 * 2 - 9.81 * 2**2 / 2)
    assert not list(tmp_path.glob("*simulate_chunk*"))
    stored = max((tmp_path / "sweep").iterdir(), key=lambda path: path.stat().st_size)
    damaged = bytearray(stored.read_bytes())
    damaged[len(damaged) // 2] ^= 1
    stored.write_bytes(damaged)
    assert run() == ["traced", *result]
    assert run() == ["loaded", *result]
    if kernel == "fused":
        edited = "from sweep.engine import cache; cache.source_digest = lambda: 'other'"
        assert run(edited) == ["traced", *result]
