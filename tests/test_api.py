import os
import subprocess
import sys
import typing

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import sweep
from sweep.cli import app

CONFIG = """\
body: tippe
duration: 2
sample_rate: 10
parameters: {rpm: [1200, 1800, 2400], friction: [0.5, 0.7]}
"""

NOTEBOOK = """
import os
import jax, matplotlib, numpy

matplotlib.use("agg")

def settings():
    used = {"dtype": (jax.numpy.ones(2) + 1).dtype, **numpy.geterr()}
    return used, dict(jax.config.values), dict(os.environ), dict(matplotlib.rcParams)

for x64, precision in (False, "float64"), (True, "float32"):
    jax.config.update("jax_enable_x64", x64)
    before = settings()
    import sweep
    sweep.run("spin.yaml", {"precision": precision}, out=precision).plot()
    for old, new in zip(before, settings()):
        assert old == new, {key: new.get(key) for key in old | new if old.get(key) != new.get(key)}
"""


@pytest.fixture(autouse=True)
def beside_a_config(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "spin.yaml").write_text(CONFIG)


def command(line):
    assert CliRunner().invoke(app, line, catch_exceptions=False).exit_code == 0


def test_the_import_is_light():
    script = "import sys, sweep; print(*sys.modules); sweep.run; print(*sys.modules)"
    done = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    )
    at_import, at_use = (set(line.split()) for line in done.stdout.splitlines())
    assert not at_import & {"numpy", "pandas"}
    assert "pandas" in at_use and not at_use & {"jax", "matplotlib"}


def test_the_public_names_are_these():
    assert dir(sweep) == [
        *("Body", "Check", "Fit", "InputError", "Optimum", "Results", "SweepError", "Track"),
        *("body", "fit", "optimize", "run", "simulator", "threshold", "track"),
    ]
    assert typing.get_type_hints(sweep.run)["return"] is sweep.Results
    assert not hasattr(sweep, "load_sweep")


def test_a_process_that_has_used_jax_keeps_its_settings_and_gets_the_commands_results():
    usual = {name: value for name, value in os.environ.items() if "JAX_NUMPY" not in name}
    done = subprocess.run(
        [sys.executable, "-c", NOTEBOOK], env=usual, capture_output=True, text=True
    )
    assert (done.returncode, done.stdout) == (0, ""), done.stderr
    for precision in ("float32", "float64"):
        command(f"run spin.yaml precision={precision}")
        for table in ("runs.parquet", "trajectories"):
            ours, theirs = (pd.read_parquet(f"{at}/{table}") for at in (precision, "results/spin"))
            pd.testing.assert_frame_equal(ours, theirs, check_exact=True)
        assert ours["z"].dtype == precision


def test_a_dict_with_overrides_is_a_config(tmp_path, monkeypatch):
    config = {"body": "tippe", "duration": 9, "parameters": {"rpm": np.array([1200, 2400])}}
    results = sweep.run(config, {"duration": 2, "sample_rate": 10, "friction": "0.5,0.7"})
    monkeypatch.chdir(tmp_path.parent)
    assert results.path == tmp_path / "results" / "sweep"
    runs = results.runs({"flipped": True})
    assert runs[["rpm", "friction"]].to_numpy().tolist() == [[2400, 0.5], [2400, 0.7]]
    row = runs[["run_id", "final_tilt"]].iloc[1]  # which makes the id a float
    samples = results.trajectory(row["run_id"])
    np.testing.assert_allclose(samples["t"], np.linspace(0, 2, 21))
    assert samples["tilt_deg"].iloc[-1] == pytest.approx(row["final_tilt"])


def test_a_trajectory_that_was_not_stored_is_the_one_that_would_have_been():
    stored, bare = (sweep.run("spin.yaml", {"sample_rate": n}, out=f"{n}") for n in (50, 0))
    pd.testing.assert_frame_equal(bare.trajectory(5), stored.trajectory(5), check_exact=True)


def test_thresholds_are_those_of_the_command():
    table = sweep.threshold("spin.yaml", tolerance=0.05, out="api")
    command("threshold spin.yaml --tolerance 0.05")
    stored = pd.read_parquet("results/spin/thresholds.parquet")
    pd.testing.assert_frame_equal(table, stored, check_dtype=False, check_exact=True)
    assert table["threshold"].between(1200, 2400).all()
    assert len(sweep.Results("api").thresholds({"friction": 0.7})) == 1
    with pytest.raises(sweep.InputError, match="did you mean ragged"):
        sweep.Results("api").thresholds({"status": "raged"})


def test_a_check_is_true_only_for_sound_results():
    check = sweep.run("spin.yaml").check()
    assert check and check.trusted and len(check.runs) == 6
    with pytest.warns(UserWarning, match="dt"):
        coarse = sweep.run("spin.yaml", {"dt": 0.02, "rpm": "2100:2700:100"}, out="coarse")
    assert not coarse.check()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: sweep.run("spin.yaml", {"frction": 1}), "did you mean friction"),
        (lambda: sweep.run("spin.yaml", device="tpu"), "one of auto, cpu, gpu"),
        (lambda: sweep.run("spin.yaml").plot(3), "is a dict here"),
        (lambda: sweep.Results("nowhere"), "doesn't exist"),
        (lambda: sweep.run("spin.yaml").thresholds(), "holds no thresholds"),
        (lambda: sweep.run("spin.yaml").trajectory(1.5), "one whole number"),
        (lambda: sweep.run("spin.yaml").trajectory(6), "has no run 6"),
    ],
)
def test_a_mistake_is_an_input_error(call, message):
    with pytest.raises(sweep.InputError, match=message):
        call()
