"""From a convex hull to the parts that the floor meets: exact ones if there are any, or fitted."""

from collections.abc import Sequence

import numpy as np

from sweep.bodies.hull.convex import Convex, Flat, Indices, deepest, depths, directions, unit
from sweep.bodies.hull.parts import Ellipsoid, Hull, Slot
from sweep.bodies.hull.spline import fit_spline
from sweep.bodies.mass import Floats

# Dealing a hull's parts to contacts, so that parts which touch the floor together share none.
#
# That is a graph colouring. Four colours are enough for the edges of any hull, but not for the
# corners of a face that has five or more. So conflicts are weighed, and the lightest are kept.

MAX_CONTACTS = 4
NEAR = 0.04  # of the hull's size: a part this near to the floor is about to touch
ATTEMPTS, SWEEPS = 64, 30


def deal(depths: Floats) -> Indices:
    """A contact for each part, from its support function in many directions: (parts, ways)."""
    count = len(depths)
    if count <= MAX_CONTACTS:
        return np.arange(count)
    nearness = np.exp((depths - depths.max(axis=0)) / NEAR)
    conflicts = np.sqrt(nearness @ nearness.T) * (1 - np.eye(count))
    conflicts /= conflicts.max()

    # Simulated annealing, from several starts at once.
    random, choices = np.random.default_rng(0), np.eye(MAX_CONTACTS)
    dealt = choices[random.integers(MAX_CONTACTS, size=(ATTEMPTS, count))]
    for temperature in (*np.geomspace(0.5, 0.01, SWEEPS), 0, 0):
        for part, noise in enumerate(random.gumbel(size=(count, ATTEMPTS, MAX_CONTACTS))):
            dealt[:, part] = choices[(conflicts[part] @ dealt - temperature * noise).argmin(axis=1)]
    # Rounded, so that equal deals are told apart in the same way on every machine.
    costs = (conflicts @ dealt * dealt).sum(axis=(1, 2)).round(6)
    return dealt[costs.argmin()].argmax(axis=1)


# Four feet under each flat face that four contacts can't bear by its own rim.
#
# A curved rim has no lowest point when it lies flat. Where a face's corners outnumber their
# contacts,
# those in use need not enclose the centre of mass, and would swap with the others for ever.

MAX_FOOTED = 14  # faces, the largest first
MAX_RIM = 5  # corners, of which any four enclose its middle
TIPPED = 0.03  # radians
# In the whitened hull, whose radius is about 1:
CLUSTER = 0.08  # points of a rim that are this close are one corner
INSET = 0.15  # of the way to the middle, so that they are no bumps to a body that rolls on the rim
PROUD = 1.5e-3  # how far they stand out of the face, and of the slight dome that a spline has there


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


MAX_CORNERS, MAX_ELLIPSOIDS = 64, 16  # each costs time in every step
FEWEST_SAMPLES = 8  # of a curved lobe; fewer vertices stay corners
PROBES = 2000  # directions
ALIKE = 3e-3  # of the whitened hull: the facets of shapes stray less than this from their curves


def misfit_probes(convex: Convex) -> tuple[Floats, Floats, Floats]:
    """Directions in the body, the hull's support function there, and how near counts as equal."""
    spread = directions(PROBES)
    normals = np.vstack([spread, convex.normals])
    touching = np.append(deepest(convex.points, spread), convex.facets[:, 0])
    ways = convex.body_normals(normals)
    found = (convex.in_body(convex.points[touching]) * ways).sum(axis=1)
    return ways, found, ALIKE * np.linalg.norm(ways @ convex.stretch, axis=1)


def hull_of_parts(convex: Convex, corners: Floats, ellipsoids: Sequence[Ellipsoid]) -> Hull | None:
    """The exact hull, if it is that of some of these parts. Others may be hidden, or cut away."""
    ways, wanted, slack = misfit_probes(convex)
    reached = np.vstack([corners @ ways.T, *(each.depths(ways) for each in ellipsoids)])
    gaps = (reached - wanted) / slack
    whole = np.flatnonzero(gaps.max(axis=1) < 1)
    if not len(whole) or gaps[whole].max(axis=0).min() < -1:
        return None
    used = np.unique(whole[gaps[whole].round(6).argmax(axis=0)])
    is_corner = used < len(corners)
    if is_corner.sum() > MAX_CORNERS or (~is_corner).sum() > MAX_ELLIPSOIDS:
        return None
    dealt = deal(gaps[used, :PROBES] * ALIKE)
    slots = (
        Slot(
            corners[used[(dealt == slot) & is_corner]],
            tuple(ellipsoids[it - len(corners)] for it in used[(dealt == slot) & ~is_corner]),
        )
        for slot in np.unique(dealt)
    )
    hull = Hull(convex, tuple(slots))
    return with_feet(hull) if len(used) > MAX_CONTACTS else hull


def hull_of_mesh(convex: Convex) -> Hull:
    """Curved lobes become splines, and other vertices stay corners."""
    points, labels, ways = convex.points, convex.lobes, directions(PROBES)
    curved = np.bincount(labels) >= FEWEST_SAMPLES
    lobes = [np.flatnonzero(labels == label) for label in np.flatnonzero(curved)]
    sharp = _most_prominent(points[~curved[labels]], MAX_CORNERS)

    dealt = deal(np.vstack([*(depths(points[lobe], ways) for lobe in lobes), sharp @ ways.T]))
    (of_lobes, of_corners), sags, slots = np.split(dealt, [len(lobes)]), convex.sags(), []
    for slot in np.unique(dealt):
        own = [each for index in np.flatnonzero(of_lobes == slot) for each in lobes[index]]
        spline = fit_spline(points[own], sags.take(own)) if own else None
        slots.append(Slot(convex.in_body(sharp[of_corners == slot]), (), spline))
    return with_feet(Hull(convex, tuple(slots)))


def _most_prominent(points: Floats, count: int) -> Floats:
    """Each next one is the one that the others fall furthest short of."""
    if len(points) <= count:
        return points
    reached = points @ directions(PROBES).T
    chosen, covered = [], reached.min(axis=0)
    for _ in range(count):
        chosen.append((reached - covered).max(axis=1).argmax())
        covered = np.maximum(covered, reached[chosen[-1]])
    return points[np.unique(chosen)]
