"""What is said of a fit, and of its use, with a stored one changed to suit."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from sweep.config import load_sweep
from sweep.errors import InputError
from sweep.report.findings import shown
from sweep.report.observer import Observer
from sweep.store import Results
from sweep.studies.fit.findings import fit_findings
from sweep.studies.fit.stored import tagged
from sweep.studies.fit.study import VERDICTS, FitStudy
from sweep.studies.fitted import load_with_fit

SHARED = ["friction", "patch_radius", "restitution", "air_drag", "viscous_friction", "slip_speed"]
SHARED += ["rolling_friction", "contour_friction", "body.stem.length"]
TOP = {"body": "tippe", "parameters": {"rpm": [1200, 3000]}}
SWEEP = load_sweep(TOP)


@pytest.fixture(scope="module")
def stored():
    return FitStudy.require_stored(Results(Path(__file__).with_name("earlier-fit")))


def of_a_top(fit, names, files=("",), **notes):
    """The fit, as if it had found these numbers of a top, and the spin of each file."""
    sweep = SWEEP
    keys = [*((name, "") for name in names), *(("rpm", file) for file in files)]
    table = pd.DataFrame(keys, columns=["name", "data"])
    best = table["name"].map({"rpm": 2000, "friction": 0.3, SHARED[-1]: 0.02}).fillna(1.234e-4)
    table = table.assign(best=best, lower=0.99 * best, upper=1.01 * best, status="determined")
    table = table.assign(low_bound=0.99 * best, high_bound=2 * best, run_id=0)
    table["unit"] = table["name"].map(sweep.model.spec.unit)
    samples = pd.DataFrame([best.to_numpy()], columns=[tagged(*key) for key in keys])
    [residual], columns = fit.notes.residuals.values(), ["tilt_deg", "spin_rpm"]
    notes = {
        "fixed": {k: v for k, v in sweep.unstated.items() if k not in names} | {"body": "tippe"},
        "residuals": {tagged(name, file): residual for file in files for name in columns},
        "source": " and ".join(files) or "flip.csv",
    } | notes
    notes = replace(fit.notes, **notes)
    return replace(fit, folder=Path("out"), sweep=sweep, table=table, samples=samples, notes=notes)


@pytest.mark.parametrize("seed", range(18))
def test_any_report_fits_a_screen_and_keeps_its_warnings(stored, seed):
    random = np.random.default_rng(seed)

    def some(items):
        return [each for each in items if random.random() < seed % 3 / 3]

    count = random.choice([1, 2, 8])
    files = [f"PXL_20260312_101530123_{n}.mp4" for n in range(count)] if count > 1 else [""]
    fit = of_a_top(stored, SHARED[: random.integers(10)], files)
    labels, verdict = fit.labels, random.choice(VERDICTS)
    notes = replace(
        fit.notes,
        verdict=verdict,
        entangled=[each for each in (some(labels[n::3]) for n in range(3)) if len(each) > 1],
        modes={label: [0.1, 0.3] for label in some(labels)},
        slowed=dict.fromkeys(some(files), 8) if verdict == "mismatch" else {},
        converged=seed % 5 > 0,
        revision=seed % 7,
    )
    statuses = ["determined", "loose", "rough", "at_bound"][: 2 + seed % 3]
    table = fit.table.assign(status=random.choice(statuses, len(labels)))
    findings = fit_findings(replace(fit, table=table, notes=notes))
    lines = shown([findings])
    assert len(lines) <= 23 and max(map(len, lines)) <= 80
    said = " ".join(lines)
    assert ("Don't quote" in said) == (verdict == "mismatch")
    assert ("told apart" in said) == bool(notes.entangled)
    assert ("Two separate values" in said) == bool(notes.modes)
    assert ("may bias the rest" in said) == bool(findings.active_bounds)
    assert ("still moved" in said) != notes.converged


def test_a_fitted_patch_takes_the_place_of_the_floor(stored):
    class Strict(Observer):
        def warn(self, message):
            assert "floor" not in message

    def load(*overrides, config=TOP):
        return load_with_fit(config, overrides, fit, ["rpm"], Strict())[0]

    fit = of_a_top(stored, ["friction", "patch_radius"])
    fit.notes.fixed["floor"] = "glass"
    assert "floor" not in fit_findings(fit).exact
    on_steel = TOP | {"parameters": {"rpm": 2000, "floor": "steel"}}
    for sweep in (load(), load("floor=glass"), load(config=on_steel)):
        assert not sweep.warnings
    for floors in ("steel", "glass,steel"):
        with pytest.raises(InputError, match="the fit gives patch_radius for the floor"):
            load(f"floor={floors}")
    assert load("patch_radius=auto").points.values("floor") == ("glass",)
