"""Four feet under each flat face that four contacts can't bear by its own rim.

A curved rim has no lowest point when it lies flat. Where a face's corners outnumber their contacts,
those in use need not enclose the centre of mass, and would swap with the others for ever.
"""

import numpy as np

from sweep.bodies.hull.convex import unit
from sweep.bodies.hull.faces import Flat
from sweep.bodies.hull.parts import Hull, Slot
from sweep.bodies.hull.slots import MAX_CONTACTS
from sweep.bodies.mass import Floats

MAX_FOOTED = 14  # faces, the largest first
MAX_RIM = 5  # corners, of which any four enclose its middle
TIPPED = 0.03  # radians
# In the whitened hull, whose radius is about 1:
CLUSTER = 0.08  # points of a rim that are this close are one corner
INSET = 0.15  # of the way to the middle, so that they are no bumps to a body that rolls on the rim
PROUD = 1.5e-3  # how far they stand out of the face, and of the slight dome that a sheet has there


def with_feet(hull: Hull) -> Hull:
    from scipy.optimize import linear_sum_assignment

    convex = hull.convex
    flats = [flat for flat in hull.flats if _needs_feet(hull, flat)][:MAX_FOOTED]
    if not flats:
        return hull
    slots = [*hull.slots, *[Slot(np.empty((0, 3)))] * (MAX_CONTACTS - len(hull.slots))]
    for flat in flats:
        outward, middle = _spread(convex.points[flat.rim], flat.normal)
        normal = convex.body_normals(flat.normal)
        feet = convex.in_body(middle + (1 - INSET) * outward)
        level = hull.depths(normal[None])[0] + PROUD * np.linalg.norm(normal @ convex.stretch)
        feet += np.outer(level - feet @ normal, normal)
        # Each goes to the contact that it takes over from, where there is one.
        ways = convex.body_normals(flat.normal + outward / 10)
        nearness = np.zeros((MAX_CONTACTS, len(feet)))
        nearness[: len(hull.slots)] = [hull.slot_depths(slot, ways) for slot in hull.slots]
        nearness[: len(hull.slots)] -= hull.depths(ways)
        for slot, foot in zip(*linear_sum_assignment(nearness, maximize=True), strict=True):
            slots[slot] = slots[slot]._replace(corners=np.vstack([slots[slot].corners, feet[foot]]))
    return Hull(convex, tuple(slots))


def _needs_feet(hull: Hull, flat: Flat) -> bool:
    corners: list[int] = []
    points = hull.convex.points
    for vertex in flat.rim:
        if (np.linalg.norm(points[corners] - points[vertex], axis=1) > CLUSTER).all():
            corners.append(vertex)
    if len(corners) > MAX_RIM or len(set(hull.convex.lobes[corners])) < max(len(corners), 2):
        return True
    # Each corner is the lowest when the face tips a little over the two sides that meet there.
    rim = points[corners]
    over = unit(unit(rim - np.roll(rim, 1, axis=0)) + unit(rim - np.roll(rim, -1, axis=0)))
    ways = hull.convex.body_normals(flat.normal + TIPPED * over)
    bearing = np.argmax([hull.slot_depths(slot, ways) for slot in hull.slots], axis=0)
    return len(set(bearing)) < min(len(corners), MAX_CONTACTS)


def _spread(rim: Floats, normal: Floats) -> tuple[Floats, Floats]:
    """Four points of a rim that enclose much of it, from their middle, and that middle."""
    along = max(rim - (rim.max(axis=0) + rim.min(axis=0)) / 2, key=lambda each: each @ each)
    across = np.cross(normal, along)
    points = rim[(rim @ np.array([along, across, -along, -across]).T).argmax(axis=0)]
    return points - points.mean(axis=0), points.mean(axis=0)
