"""A convex hull as corners, ellipsoids and splines, assigned to at most four contacts.

A contact is the lowest point of the parts in its *slot*, so parts that touch the floor together
need different slots. That is a graph colouring. Four colours are enough for the edges of any hull,
but not for a face with five corners or more, or with a curved rim. Such a face is given four
*feet*: added corners that protrude slightly, one for each contact.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from sweep.bodies.hull.convex import Convex, Flat, unit
from sweep.bodies.hull.spline import RESOLUTION, fit_spline, spline_depths
from sweep.bodies.hull.support import deepest, depths, fibonacci_sphere
from sweep.bodies.mass import Floats, Indices

MAX_CONTACTS = 4
MAX_CORNERS, MAX_ELLIPSOIDS = 64, 16  # each costs time in every step
MIN_SAMPLES = 8  # of a curved lobe; fewer vertices stay corners
PROBES = 2000  # the directions in which support functions are compared
RESTARTS, TEMPERATURES = 64, 30  # of the simulated annealing
MAX_FACES_WITH_FEET = 14  # the largest ones
MAX_RIM = 5  # corners of a face. With more, four of them may not enclose its centre
TIPPED = 0.03  # radians by which a face is tipped, to see which contact bears a corner
FOOT_INSET = 0.15  # of the way from rim to centre, to stay clear while the body rolls on the rim
# Lengths in the whitened hull, whose radius is about 1:
FOOT_HEIGHT = 1.5e-3  # above the face, and above the slight dome that a spline has there
NEAR = 0.04  # a part this near to the floor is about to touch
CLUSTER = 0.08  # points of a rim that are this close are one corner
FACET_ERROR = 3e-3  # the most that a meshed shape deviates from its true surface


class Ellipsoid(NamedTuple):
    center: Floats
    squared: Floats  # the matrix whose eigenvalues are the squares of its semi-axes

    def depths(self, down: Floats) -> Floats:
        return down @ self.center + np.sqrt((down @ self.squared * down).sum(axis=1))


class Slot(NamedTuple):
    """The parts of the hull that belong to one contact."""

    corners: Floats
    ellipsoids: tuple[Ellipsoid, ...] = ()
    spline: Floats | None = None  # of the whitened hull


@dataclass(frozen=True, eq=False)
class Hull:
    """The parts that the floor meets, in the frame of the body's file."""

    convex: Convex
    slots: tuple[Slot, ...]
    resolution = RESOLUTION

    def depths(self, down: Floats) -> Floats:
        """The support function."""
        return np.max(self.depths_by_slot(down), axis=0)

    def depths_by_slot(self, down: Floats) -> Floats:
        found = np.full((len(self.slots), len(down)), -np.inf)
        for row, slot in zip(found, self.slots, strict=True):
            parts = [each.depths(down) for each in slot.ellipsoids]
            if len(slot.corners):
                parts.append(depths(slot.corners, down))
            if slot.spline is not None:
                whitened = spline_depths(slot.spline, down @ self.convex.stretch)
                parts.append(down @ self.convex.center + whitened)
            row[:] = np.max(parts, axis=0)
        return found


def hull_of_parts(convex: Convex, corners: Floats, ellipsoids: Sequence[Ellipsoid]) -> Hull | None:
    """The exact hull, if a subset of these corners and ellipsoids forms it, or else None."""
    down, wanted, tolerance = misfit_probes(convex)
    reached = np.vstack([corners @ down.T, *(each.depths(down) for each in ellipsoids)])
    gaps = (reached - wanted) / tolerance
    uncut = np.flatnonzero(gaps.max(axis=1) < 1)
    if not len(uncut) or gaps[uncut].max(axis=0).min() < -1:
        return None
    used = np.unique(uncut[gaps[uncut].round(6).argmax(axis=0)])
    is_corner = used < len(corners)
    if is_corner.sum() > MAX_CORNERS or (~is_corner).sum() > MAX_ELLIPSOIDS:
        return None
    contacts, slots = _assign_contacts(gaps[used, :PROBES] * FACET_ERROR), []
    for contact in np.unique(contacts):
        curved = (ellipsoids[it - len(corners)] for it in used[(contacts == contact) & ~is_corner])
        slots.append(Slot(corners[used[(contacts == contact) & is_corner]], tuple(curved)))
    hull = Hull(convex, tuple(slots))
    return _with_feet(hull) if len(used) > MAX_CONTACTS else hull


def hull_of_mesh(convex: Convex) -> Hull:
    """The fitted hull, in which curved lobes become splines and other vertices stay corners."""
    points, labels, down = convex.points, convex.lobes, fibonacci_sphere(PROBES)
    curved = np.bincount(labels) >= MIN_SAMPLES
    lobes = [np.flatnonzero(labels == label) for label in np.flatnonzero(curved)]
    sharp = _most_prominent(points[~curved[labels]], down)

    reached = np.vstack([*(depths(points[lobe], down) for lobe in lobes), sharp @ down.T])
    contacts, sags, slots = _assign_contacts(reached), convex.sags(), []
    of_lobes, of_corners = np.split(contacts, [len(lobes)])
    for contact in np.unique(contacts):
        chosen = [lobes[index] for index in np.flatnonzero(of_lobes == contact)]
        spline = fit_spline(points, sags, np.concatenate(chosen)) if chosen else None
        slots.append(Slot(convex.in_body(sharp[of_corners == contact]), (), spline))
    return _with_feet(Hull(convex, tuple(slots)))


def misfit_probes(convex: Convex) -> tuple[Floats, Floats, Floats]:
    """Test directions in the body's frame, the hull's depth in each, and its tolerance."""
    uniform = fibonacci_sphere(PROBES)
    lowest = np.append(deepest(convex.points, uniform), convex.facets[:, 0])
    down = convex.body_normals(np.vstack([uniform, convex.normals]))
    found = (convex.in_body(convex.points[lowest]) * down).sum(axis=1)
    return down, found, FACET_ERROR * np.linalg.norm(down @ convex.stretch, axis=1)


def _most_prominent(points: Floats, down: Floats) -> Floats:
    """At most MAX_CORNERS points, chosen greedily: each adds most to the support function."""
    if len(points) <= MAX_CORNERS:
        return points
    reached = points @ down.T
    chosen, covered = [], reached.min(axis=0)
    for _ in range(MAX_CORNERS):
        chosen.append((reached - covered).max(axis=1).argmax())
        covered = np.maximum(covered, reached[chosen[-1]])
    return points[np.unique(chosen)]


def _assign_contacts(reached: Floats) -> Indices:
    """A contact for each part, by simulated annealing. `reached` has each part's depths in a row.

    Two parts conflict to the extent that both are near the floor in the same directions.
    """
    if (count := len(reached)) <= MAX_CONTACTS:
        return np.arange(count)
    nearness = np.exp((reached - reached.max(axis=0)) / NEAR)
    conflicts = np.sqrt(nearness @ nearness.T) * (1 - np.eye(count))
    conflicts /= conflicts.max()

    random, one_hot = np.random.default_rng(0), np.eye(MAX_CONTACTS)
    colors = one_hot[random.integers(MAX_CONTACTS, size=(RESTARTS, count))]
    for temperature in (*np.geomspace(0.5, 0.01, TEMPERATURES), 0, 0):
        for part, noise in enumerate(random.gumbel(size=(count, RESTARTS, MAX_CONTACTS))):
            colors[:, part] = one_hot[(conflicts[part] @ colors - temperature * noise).argmin(1)]
    # Rounded, so that every machine breaks ties alike.
    costs = (conflicts @ colors * colors).sum(axis=(1, 2)).round(6)
    return colors[costs.argmin()].argmax(axis=1)


def _with_feet(hull: Hull) -> Hull:
    """The hull with feet added on each flat face that needs them."""
    from scipy.optimize import linear_sum_assignment

    convex = hull.convex
    flats = [flat for flat in convex.flats if _needs_feet(hull, flat)][:MAX_FACES_WITH_FEET]
    if not flats:
        return hull
    slots = [*hull.slots, *[Slot(np.empty((0, 3)))] * (MAX_CONTACTS - len(hull.slots))]
    for flat in flats:
        points = _four_extremes(convex.points[flat.rim], flat.normal)
        outward, normal = points - points.mean(axis=0), convex.body_normals(flat.normal)
        feet = convex.in_body(points.mean(axis=0) + (1 - FOOT_INSET) * outward)
        level = hull.depths(normal[None])[0] + FOOT_HEIGHT * np.linalg.norm(normal @ convex.stretch)
        feet += np.outer(level - feet @ normal, normal)
        # Each foot goes to the contact that would touch if the face tipped towards that foot.
        reached = hull.depths_by_slot(convex.body_normals(flat.normal + outward / 10))
        nearness = np.zeros((MAX_CONTACTS, len(feet)))
        nearness[: len(hull.slots)] = reached - reached.max(axis=0)
        for slot, foot in zip(*linear_sum_assignment(nearness, maximize=True), strict=True):
            slots[slot] = slots[slot]._replace(corners=np.vstack([slots[slot].corners, feet[foot]]))
    return Hull(convex, tuple(slots))


def _needs_feet(hull: Hull, flat: Flat) -> bool:
    """Whether the contacts on the face's rim might fail to enclose the centre of mass.

    The contacts would then jump between corners for ever. A curved rim always needs feet, since
    it has no unique lowest point when it lies flat.
    """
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
    bearing = hull.depths_by_slot(hull.convex.body_normals(flat.normal + TIPPED * over)).argmax(0)
    return len(set(bearing)) < min(len(corners), MAX_CONTACTS)


def _four_extremes(rim: Floats, normal: Floats) -> Floats:
    """A rim's extreme points along two perpendicular directions in its plane."""
    along = max(rim - (rim.max(axis=0) + rim.min(axis=0)) / 2, key=lambda each: each @ each)
    across = np.cross(normal, along)
    return rim[(rim @ np.array([along, across, -along, -across]).T).argmax(axis=0)]
