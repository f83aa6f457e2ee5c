"""From a convex hull to the parts that the floor meets: exact ones if there are any, or fitted."""

from collections.abc import Sequence

import numpy as np

from sweep.bodies.hull.convex import Convex, deepest, depths, directions
from sweep.bodies.hull.feet import with_feet
from sweep.bodies.hull.parts import Ellipsoid, Hull, Slot
from sweep.bodies.hull.sheet import fit_sheet
from sweep.bodies.hull.slots import MAX_CONTACTS, deal
from sweep.bodies.mass import Floats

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
    """Curved lobes become sheets, and other vertices stay corners."""
    points, labels, ways = convex.points, convex.lobes, directions(PROBES)
    curved = np.bincount(labels) >= FEWEST_SAMPLES
    lobes = [np.flatnonzero(labels == label) for label in np.flatnonzero(curved)]
    sharp = _most_prominent(points[~curved[labels]], MAX_CORNERS)

    dealt = deal(np.vstack([*(depths(points[lobe], ways) for lobe in lobes), sharp @ ways.T]))
    (of_lobes, of_corners), sags, slots = np.split(dealt, [len(lobes)]), convex.sags(), []
    for slot in np.unique(dealt):
        own = [each for index in np.flatnonzero(of_lobes == slot) for each in lobes[index]]
        sheet = fit_sheet(points[own], sags.take(own)) if own else None
        slots.append(Slot(convex.in_body(sharp[of_corners == slot]), (), sheet))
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
