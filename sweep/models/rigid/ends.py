"""A body's two ends, from the height of its centre of mass at each tilt: its support function.

The slope of that height is the contact's distance from the centre's plumb line. So it has a kink
where the contact leaps from one part of the body to another, as from a tip to a rim.
"""

from typing import NamedTuple

import numpy as np

from sweep.models.backend import Floats

TILTS = np.linspace(0, 180, 721)  # degrees
LEAP = 0.45  # of the body's radius. The facets of a drawn ball are shorter
CLEARANCE = 0.5  # degrees short of a leap: a body that lies on both parts trembles by less
LEVEL = 1e-6  # of the radius: heights that differ by less are equal


class Ends(NamedTuple):
    """Tilts in degrees, and heights in metres."""

    lower: float  # under this tilt, only the lower end touches
    upper: float  # and over this, only the upper
    rise_from: float  # from this tilt or more, to stand upright is to gain height somewhere
    flip_from: float  # and likewise, from this or less, to stand upside down
    lower_height: float  # of the centre of mass, on each end
    upper_height: float


def find_ends(meridians: Floats) -> Ends:
    """From the heights at TILTS, in a row for each azimuth."""
    radii, slopes = meridians[:, [len(TILTS) // 2]], np.diff(meridians) / np.radians(TILTS[1])
    # A kink between two tilts is shared by the slopes on either side.
    leaps = np.flatnonzero((slopes[:, 2:] - slopes[:, :-2] > LEAP * radii).any(axis=0))
    lower, upper = (TILTS[leaps[0] + 1], TILTS[leaps[-1] + 2]) if len(leaps) else (np.inf, -np.inf)
    heights = meridians.mean(axis=0)
    under_upright, under_inverted = (
        TILTS[heights < heights[end] - LEVEL * radii.mean()] for end in (0, -1)
    )
    return Ends(
        lower=lower - CLEARANCE,
        upper=upper + CLEARANCE,
        rise_from=under_upright.min(initial=np.inf),
        flip_from=under_inverted.max(initial=-np.inf),
        lower_height=heights[0],
        upper_height=heights[-1],
    )


def in_bowl(meridians: Floats, radius: float) -> Floats:
    """The heights over the bottom of a bowl, whose wall a wide part meets at a smaller tilt."""
    if not radius:
        return meridians
    angles = np.radians(TILTS)
    between = angles[:, None] - angles[::2]
    cos, sin, found = np.cos(between), np.sin(between), []
    for depths, levers in zip(
        meridians[:, ::2], np.gradient(meridians, angles, axis=1)[:, ::2], strict=True
    ):
        aside = levers * cos - depths * sin
        wall = radius - np.sqrt(np.maximum(radius**2 - aside**2, 0))
        found.append((depths * cos + levers * sin + wall).max(axis=1))
    return np.array(found)
