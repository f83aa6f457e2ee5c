"""The share of the sampled tops that show the event, along the range, and its quantiles."""

from dataclasses import replace

import numpy as np
import pandas as pd

from sweep.studies.threshold import edges
from sweep.studies.threshold.grid import SearchGrid
from sweep.studies.threshold.probes import Prober, Traces
from sweep.studies.threshold.shares.population import Population
from sweep.studies.threshold.table import LEVELS, share_columns
from sweep.studies.threshold.trace import MAX_ORDERLY, Indices, Trace

STEEP = 0.1  # a greater change of the share between two values is looked into, for the figure
PROBES_AT_ONCE = 2**19

Curve = pd.Series  # the share at each position of the grid that was probed, as in a Trace


def find_shares(
    prober: Prober, traces: Traces, population: Population
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The columns for the table of thresholds, and the curves."""
    tops, grid = population.tops, prober.grid
    steps = np.minimum(tops["dt"], prober.combinations["dt"][tops.index])
    tops = tops.assign(dt=steps).loc[list(traces)]
    members = {row: np.flatnonzero(tops.index == row).tolist() for row in traces}
    noun = prober.sweep.model.spec.noun
    prober = replace(prober, combinations=tops.reset_index(drop=True), activity=f"Sampled {noun}s")

    def probe(asked: dict[int, Indices]) -> dict[int, Curve]:
        seen = prober.probe({top: own for row, own in asked.items() for top in members[row]})
        return {
            row: Curve(np.mean([seen[top].happened for top in members[row]], axis=0), own)
            for row, own in asked.items()
        }

    curves: dict[int, Curve] = {}
    together = max(1, PROBES_AT_ONCE // (population.drawn * len(grid.scan)))
    for first in range(0, len(traces), together):
        some = list(traces)[first : first + together]
        new = probe({row: _scan(traces[row], grid.scan) for row in some})
        curves |= {row: _facing_the_event(it, traces[row]) for row, it in new.items()}
        while asked := {row: more for row in some if len(more := _wanted(curves[row], grid))}:
            for row, own in probe(asked).items():
                curves[row] = pd.concat([curves[row], own]).sort_index()

    in_values = {row: it.set_axis(grid.values[np.abs(it.index)]) for row, it in curves.items()}
    read = [{**read_curve(in_values[row]), "sampled": len(members[row])} for row in curves]
    table = pd.DataFrame(read, list(curves), [it.name for it in share_columns("")])
    long = pd.concat(in_values, names=["row", prober.along]) if curves else None
    shares = pd.DataFrame() if long is None else long.rename("share").reset_index()
    return table, shares.reindex(columns=["row", prober.along, "share"])


def _scan(trace: Trace, scan: Indices) -> Indices:
    """With the middle of each of the exact top's islands and gaps, which the scan may miss."""
    bounds = trace.positions[[each[0] for each in trace.frayed_edges[:MAX_ORDERLY]]]
    return np.union1d(scan, np.abs(bounds[1:] + bounds[:-1]) // 2)


def _facing_the_event(curve: Curve, trace: Trace) -> Curve:
    """As the exact top's trace does, or else so that the share rises."""
    downward = trace.positions[0] < 0 if len(trace.edges) else curve.iloc[0] > curve.iloc[-1]
    return curve.set_axis(-curve.index).sort_index() if downward else curve


def _stretches(shares: np.ndarray) -> dict[str, tuple[int, int]]:
    """For each level that is reached, the probes about the curve's summit that stay over it."""
    found: dict[str, tuple[int, int]] = {}
    for name, level in reversed(LEVELS.items()):
        bounds = np.flatnonzero(np.diff(shares >= level, prepend=False, append=False))
        runs = [(int(a), int(b) - 1) for a, b in zip(bounds[::2], bounds[1::2], strict=True)]
        for inner, _ in found.values():
            runs = [(first, last) for first, last in runs if first <= inner <= last]
        if runs:
            found[name] = runs[-1] if runs[-1][1] == len(shares) - 1 else _highest(shares, runs)
    return found


def _highest(shares: np.ndarray, runs: list[tuple[int, int]]) -> tuple[int, int]:
    return max(runs, key=lambda it: shares[it[0] : it[1] + 1].sum())


def _wanted(curve: Curve, grid: SearchGrid) -> Indices:
    shares, positions = curve.to_numpy(), curve.index.to_numpy()
    widths, stretches = np.diff(positions), _stretches(shares)
    steep = (abs(np.diff(shares)) > STEEP) & (len(curve) < 2 * len(grid.scan))
    allowed = np.where(steep, np.maximum(widths / 2, 8), np.inf)
    ends = [first - 1 for first, _ in stretches.values()] + list(stretches.get("p95", ())[1:])
    ends.append(int(np.argmax(shares >= LEVELS["p05"])) - 1)
    allowed[[each for each in ends if 0 <= each < len(allowed)]] = 1
    return edges.cuts(positions, allowed, pieces=2)


def read_curve(curve: Curve) -> dict[str, float]:
    """A quantile is infinite if the share is over its level from the start of the range on."""
    values, stretches = curve.index.to_numpy(), _stretches(curve.to_numpy())
    before = -np.inf if values[0] < values[-1] else np.inf
    row = {name: values[first] if first else before for name, (first, _) in stretches.items()}
    if stretches and (first := np.argmax(curve >= LEVELS["p05"])) < stretches["p05"][0]:
        row["p05_first"] = values[first]
    if "p95" in stretches and (last := stretches["p95"][1]) < len(values) - 1:
        row["p95_until"] = values[last]
    return {**row, "peak_share": curve.max()}
