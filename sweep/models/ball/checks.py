"""Launches that were probably meant otherwise."""

import numpy as np

from sweep.models.runs import Runs


def check_launch(runs: Runs) -> list[str]:
    width = runs.of_subject(lambda arena: np.ptp(arena.bounds, axis=0).min())
    if not len(too_large := np.flatnonzero(2 * runs["radius"] > width)):
        return []
    radius = runs["radius"][too_large[0]]
    return [
        f"radius is the ball's, in metres, and a ball of radius {radius:g} m doesn't fit in an "
        f"arena {width[too_large[0]]:g} m across. If you meant centimetres, write "
        f"radius={radius:g}cm."
    ]
