"""Remarks on runs whose summary is true of the model, and yet would mislead about a real top."""

from collections.abc import Callable

import numpy as np

from sweep.bodies.body import Body
from sweep.models.backend import Columns
from sweep.models.rigid.events import TILTS, find_ends

ON_END = 1  # degrees from the vertical
FACE = 0.3  # of the body's reach: the radius of a flat end that it can rattle on
BRIEF = 0.1  # s: it was at rest from the start
MAX_TRIED = 8  # runs: each may have a body of its own to build


def slumps(summary: Columns, body_of: Callable[[int], Body]) -> list[str]:
    slumped = np.flatnonzero(summary["flipped"] & (summary["inverted_time"] == 0))
    if not len(slumped):
        return []
    body = body_of(slumped[0])
    tilt = np.ceil(find_ends(body.meridians(np.radians(TILTS))).upper)
    return [
        f"Of the runs that flipped, {len(slumped):,} only leaned past flip_angle, and never "
        f"stood on the stem alone. For {body.name} that takes {tilt:.0f}°: "
        f"flip_angle={tilt:.0f} counts only those that do."
    ]


def rests(summary: Columns, body_of: Callable[[int], Body]) -> list[str]:
    """On coming to rest on an end: a rounded one that is unstable, or a flat one."""
    found = {}
    for pole, beside in ((180, 180 - ON_END), (0, ON_END)):
        on_end = np.abs(summary["final_tilt"] - pole) < ON_END
        rows = np.flatnonzero(on_end & np.equal(summary["stopped"], True))
        for row in rows[:: max(1, len(rows) // MAX_TRIED)]:
            body = body_of(row)
            on_it, off_it = body.heights(np.radians([pole, beside]))
            if off_it < on_it * (1 - 1e-9):
                found["balance"] = (
                    f"Some runs came to rest balanced on an end of {body.name}, where only "
                    "rolling_friction or a perfect launch holds them. A real top would topple, so "
                    "they stand too long: try rolling_friction=0, and some tilt."
                )
            elif (
                body.is_round
                and off_it - on_it > FACE * body.reach * np.radians(ON_END)
                and summary["stop_time"][row] > BRIEF
            ):
                found["rattle"] = (
                    f"Some runs came to rest on a flat face of {body.name}. It rattles ever faster "
                    "as it settles, until no step can follow, so stop_time may be too early by the "
                    "time that it spends within a few degrees of flat. Under "
                    "contour_friction that is brief."
                )
    return list(found.values())
