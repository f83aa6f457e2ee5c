"""Where to probe next along one line.

An event need not be monotone, so bisection alone would settle on any one of several edges. Two
edges are followed instead: the first, and the one past which every probe shows the event. Around
them the probes thin out in proportion to their distance, as stray outcomes do. Each stray that
turns up moves an edge, and the search goes on from there.
"""

from typing import NamedTuple

import numpy as np

from sweep.models.backend import Floats
from sweep.studies.threshold.trace import Indices, Trace

MAX_PIECES = 3  # that a gap is cut into in one round
NEAR_AN_EDGE = np.array([-5, -2, 0, 1, 3, 6])  # positions from the probe before it


class Density(NamedTuple):
    """Two probes may be as far apart as a distance over this."""

    before: float  # the distance from the first edge, before it
    after: float  # from its ends, in the stretch that is called reliable
    between: float  # the width of the band between those


FULL = Density(4, 20, 8)
SECOND_OPINION = Density(1, 4, 2)
ERRATIC = Density(40, 200, 48)


def to_close_first_edge(trace: Trace) -> Indices:
    """The next probes, if all that is wanted is to narrow the first edge as it stands."""
    allowed = np.full(len(trace.positions) - 1, np.inf)
    allowed[trace.edges[:1]] = 1
    return cuts(trace.positions, allowed)


def to_find_first_edge(trace: Trace) -> Indices:
    """The next probes that narrow the first edge, and look for an earlier one."""
    return cuts(trace.positions, _allowed_before(trace, FULL))


def to_find_band(trace: Trace, density: Density = FULL) -> Indices:
    """The next probes for the first edge, the ends of the steady stretch, and what lies between."""
    if not len(edges := trace.edges):
        return edges
    if trace.sparse:
        allowed = np.full(len(trace.positions) - 1, np.inf)
        allowed[edges[[0, -1]]] = 1
        return cuts(trace.positions, allowed)
    if len(usual := cuts(trace.positions, _allowed(trace, density))) or not trace.is_erratic:
        return usual
    return cuts(trace.positions, _allowed(trace, ERRATIC), pieces=ERRATIC.after)


def to_repeat(trace: Trace, scan: Indices) -> Indices:
    """Probes for a second opinion: half of the scan, and some about each narrowed edge."""
    positions = trace.positions
    narrowed = positions[trace.edges][np.diff(positions)[trace.edges] == 1]
    offsets = (0, 1) if trace.sparse else NEAR_AN_EDGE
    near = np.add.outer(narrowed, offsets).clip(positions[0], positions[-1])
    fewer = scan[[0, -1]] if trace.sparse else np.append(scan[::2], scan[-1])
    return np.union1d(fewer if positions[-1] > 0 else -fewer, near)


def _allowed(trace: Trace, density: Density) -> Floats:
    """The greatest width of each gap between two probes."""
    positions, edges, allowed = trace.positions, trace.edges, _allowed_before(trace, density)
    band = positions[edges[-1] + 1] - positions[edges[0]]
    allowed[edges[0] + 1 : edges[-1] + 1] = band / density.between
    if len(trace.frayed_edges) <= 3:
        allowed[edges] = 1
    if steady := trace.steady:
        first, last = steady
        distance = positions[first:last] - positions[first]
        if last < len(allowed):
            distance = np.minimum(distance, positions[last] - positions[first + 1 : last + 1])
        allowed[first:last] = distance / density.after
        allowed[first - 1] = allowed[last : last + 1] = 1
    return allowed


def _allowed_before(trace: Trace, density: Density) -> Floats:
    allowed = np.full(len(trace.positions) - 1, np.inf)
    for edge in trace.edges[:1]:
        allowed[:edge] = (trace.positions[edge] - trace.positions[1 : edge + 1]) / density.before
        allowed[edge] = 1
    return allowed


def cuts(positions: Indices, allowed: Floats, pieces: float = MAX_PIECES) -> Indices:
    """Positions that divide each gap which is wider than it is allowed to be."""
    widths = np.diff(positions)
    counts = np.minimum(np.ceil(widths / np.maximum(np.floor(allowed), 1)), pieces).astype(int)
    new = [
        positions[gap] + widths[gap] * np.arange(1, counts[gap]) // counts[gap]
        for gap in np.flatnonzero(counts > 1)
    ]
    return np.concatenate([np.empty(0, np.intp), *new])
