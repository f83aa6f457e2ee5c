"""Ways to drive the product, for the tests and the longer checks."""

import subprocess
import sys

from sweep.config import load_sweep
from sweep.engine import open_engine
from sweep.store import Results
from sweep.studies.show import stored_findings

# The losses of the reference solver and of most closed forms: no air, and a patch of fixed size.
IDEAL = {"air_density": 0, "patch_radius": 0.0005}


def simulate(
    body, duration, sample_rate=0, dt="auto", precision="float32", cases=None, **parameters
):
    """Run tops in memory. Gives the runs, and a list of their trajectories."""
    config = {
        "body": body,
        "duration": duration,
        "sample_rate": sample_rate,
        "dt": dt,
        "precision": precision,
        "parameters": parameters,
    }
    return simulate_config(config | ({"cases": cases} if cases else {}))


def simulate_ideal(*arguments, **parameters):
    """`simulate`, with the IDEAL losses where no others are given."""
    return simulate(*arguments, **IDEAL | parameters)


def _refuse_fallback(warning):
    """A slower kernel would give the right numbers, and so hide that the fastest is broken."""
    assert not warning.startswith("Using a slower kernel"), warning


def simulate_config(config, overrides=()):
    sweep = load_sweep(config, overrides)
    rows = sweep.points.rows()
    runs = sweep.runs(rows)
    steps = sweep.steps(runs)
    with open_engine(warn=_refuse_fallback) as engine:
        summary, samples, _ = engine.simulate(sweep.settings, runs, steps)
    length = len(samples) // len(rows)
    paths = [
        samples.slice(n * length, length).to_pandas().astype(float)
        for n in range(len(rows) * bool(length))
    ]
    return rows.assign(dt=steps).join(summary.to_pandas()), paths


def findings_in(folder, *selection, **options):
    """What `sweep show` would report: the findings on the runs, the thresholds, or both."""
    found = stored_findings(Results(folder), selection, **options)
    assert all(each.lines() for each in found)  # a template fails only when it is rendered
    return found


def invoke(*arguments, status=0):
    """Run a command in this process, which saves the second or two of its imports."""
    from typer.testing import CliRunner

    from sweep.cli import app

    done = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert done.exit_code == status, done.output
    return done


def sweep_command(*arguments):
    return [sys.executable, "-m", "sweep", *map(str, arguments)]


def run_command(*arguments, cwd, status=0, **options):
    """Run `sweep` as a user does, and check how it ends."""
    done = subprocess.run(
        sweep_command(*arguments), cwd=cwd, capture_output=True, text=True, timeout=300, **options
    )
    assert "Traceback" not in done.stderr, done.stderr
    assert done.returncode == status, done.stderr
    return done
