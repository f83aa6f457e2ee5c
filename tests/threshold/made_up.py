"""Random tables of thresholds, which between them reach every branch of the report."""

from pathlib import Path

import numpy as np
import pandas as pd

from sweep.config import load_sweep
from sweep.studies.threshold.findings import summarize
from sweep.studies.threshold.table import SIDES, STATUSES, Notes, columns

SWEEP = load_sweep("tippe", ["duration=6"])
AXES = ["tilt", "friction", "body.inertia.transverse"]
NUDGED = ["patch_radius", "body.inertia.axial", "body.inertia.transverse", "body.center_of_mass"]


def findings_of(table, notes):
    return summarize(Path("out"), SWEEP, table, notes)


def made_up(seed, lengths):
    """A table with axes of these lengths, and its notes."""
    random = np.random.default_rng(seed)

    def one(*options):
        return options[random.integers(len(options))]

    # Each table has only some statuses and sides, so that its rows can agree.
    statuses = random.choice(STATUSES, one(1, 2, 9))
    sides = one(["above"], ["above"], ["below"], ["above", "below"])
    axes = AXES[: len(lengths)]
    rows = [
        dict(zip(axes, (np.array(index) + 1) / 8, strict=True))
        | _row(one, one(*statuses), one(*sides), 2 * number)
        for number, index in enumerate(np.ndindex(lengths))
    ]
    uncertain = one({}, {}, {"friction": "± 0.05"}, {"tilt": "from a fit", "drop": "from a fit"})
    changes = one({}, {"patch_radius": "10%"}, dict.fromkeys(NUDGED, "1%"))
    described = columns("rpm", changes, bool(uncertain))
    kinds = {"float": float, "int": "Int64", "bool": "boolean", "text": object}
    table = pd.DataFrame(rows).reindex(columns=[*axes, *(each.name for each in described)])
    table = table.astype({each.name: kinds[each.kind] for each in described})
    return table, Notes(
        event=one("flipped", "flipped", "fell"),
        along=one("rpm", "rpm", "drop", "restitution"),
        range=[600, 3000],
        tolerance=0.001,
        axes=axes,
        fixed=one({}, {"body": "tippe"}),
        probes=9999,
        unsound=one(0, 1),
        theory=one([], ["Theory says this.", "And that."]),
        nudges=changes,
        other_events=one([], ["rose"]),
        caveats=one([], ["A caveat."]),
        uncertain=uncertain,
        advice=one([], [], ["It is not a tippe top."]),
        drawn=256,
        revision=one(0, 99),
    )


def _row(one, status, side, run_id):
    nan, inf = np.nan, np.inf
    row = {"status": status, "dt": 0.001, "theory": one(nan, 1500.0), "spacing": one(20, 20, nan)}
    row |= one({}, *({"scanned_from": start, "scanned_to": 3000} for start in (600, 1346)))
    if status == "failed":
        return row
    shift = one(nan, 0, 0.002, 0.02, inf)
    row |= {
        "edge_shift": shift,
        "converged": None if np.isnan(shift) else shift < one(0, 0.005, 0.005),
    }
    quantiles = one((), (-inf,), (-inf, -inf, 1700), (inf, 1500), (1400, 1500, 1600))
    row |= dict(zip(["p05", "p50", "p95"], quantiles, strict=False))
    row |= {"sampled": one(256, 256, 255, 200), "peak_share": 0.7, "p05_first": one(nan, 900)}
    row |= {"p95_until": one(nan, 2500) if "p95" in row else nan}
    row |= {"longer_duration": 12 if status == "too_short" else one(12, nan)}
    if status in ("never", "always") or (status == "too_short" and one(True, False)):
        return row | {"longer_threshold": one(nan, 1500, -inf) if status == "too_short" else nan}

    edge, step = one(*range(1400, 2000, 50)), 1 if side == "above" else -1
    row |= {"threshold": edge, "reliable": edge, "flips": side, "lower": edge - 1, "upper": edge}
    row |= {"lower_run_id": run_id, "upper_run_id": run_id + 1, "dt_shift": one(0, 0.01, inf, nan)}
    for name in ("longer_threshold", *(f"{side}.{it}" for side in SIDES for it in NUDGED)):
        row[name] = edge + one(0, 7, inf, -inf, nan)
    gap = {"gap_from": edge + step * one(40, 99), "gap_to": edge + step * 99}
    window = {"until": edge + step * 500, "last": one(nan, edge + step * 700)}
    ragged = one(
        {"reliable": edge + step * 100},
        {"reliable": edge + step * 100, **gap},
        {"reliable": nan, "mostly": one(nan, edge + step * 200)},
        {"reliable": edge + 100},  # if it flips below, then at both ends
    )
    ragged |= one({}, *({"islands": "1400..1409 1411 " * n, "island_share": 0.3} for n in (1, 9)))
    return row | {"ragged": ragged, "window": window, "too_short": one({}, window)}.get(status, {})
