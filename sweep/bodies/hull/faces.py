"""The flat faces of a convex hull, and those of them that a body can rest on."""

from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from sweep.bodies.hull.convex import Convex, Indices
from sweep.bodies.mass import Floats

# In the whitened hull, whose radius is about 1:
IN_PLANE = 3e-4
LEAST_HALF_WIDTH = 0.03
MAX_TRIED = 400  # facets, the largest first


class Flat(NamedTuple):
    """In the whitened hull."""

    normal: Floats
    rim: Indices  # of its vertices, in order


class Face(NamedTuple):
    """A face that a body can rest on, in the body's frame."""

    normal: tuple[float, float, float]
    height: float  # of the centre of mass above it

    @property
    def tilt(self) -> float:
        """With `phase`, the launch that puts it on the floor, in degrees."""
        return round(float(np.degrees(np.arccos(np.clip(-self.normal[2], -1, 1)))), 1)

    @property
    def phase(self) -> float:
        level = self.tilt % 180 == 0
        azimuth = 0 if level else np.arctan2(self.normal[1], self.normal[0])
        return round(-float(np.degrees(azimuth)), 1) % 360


@lru_cache(maxsize=32)  # a hull with feet has the flats of the one without
def flats_of(convex: Convex) -> list[Flat]:
    """Coplanar facets, where they are wider than the facets of the curves around them."""
    from scipy.spatial import ConvexHull, QhullError

    points, (start, end, smooth, _) = convex.points, convex.edges
    count, corners = len(points), points[convex.facets]
    chords = (start * count + end)[smooth]
    curved = np.isin(convex.facets * count + np.roll(convex.facets, 1, axis=1), chords).sum(axis=1)
    areas = np.linalg.norm(np.cross(*np.diff(corners, axis=1).swapaxes(0, 1)), axis=1)
    seen, flats = (curved > 1) | (areas < LEAST_HALF_WIDTH**2 / 10), []
    for facet in np.argsort(-areas * ~seen, kind="stable")[:MAX_TRIED]:
        if seen[facet]:
            continue
        normal = convex.normals[facet]
        in_plane = points @ normal > corners[facet, 0] @ normal - IN_PLANE
        seen |= in_plane[convex.facets].all(axis=1)
        try:
            polygon = ConvexHull(points[in_plane] @ _across(normal))
        except QhullError:  # a sliver
            continue
        rim = np.flatnonzero(in_plane)[polygon.vertices]
        sides = np.linalg.norm(points[rim] - points[np.roll(rim, 1)], axis=1)
        sides = sides[np.isin(rim * count + np.roll(rim, 1), chords)]
        half_width = 2 * polygon.volume / polygon.area  # its area over half its perimeter
        if half_width > max(LEAST_HALF_WIDTH, 2 * np.median(sides) if len(sides) else 0):
            flats.append(Flat(normal, rim))
    return flats


def resting_faces(convex: Convex, flats: Iterable[Flat], center: Floats) -> tuple[Face, ...]:
    """Those that lie under the centre of mass when they are down, by tilt and then by phase."""
    faces = []
    for flat in flats:
        normal, rim = convex.body_normals(flat.normal), convex.in_body(convex.points[flat.rim])
        turns = np.cross(rim - center, np.roll(rim, 1, axis=0) - center) @ normal
        if (turns > 0).all() or (turns < 0).all():
            faces.append(Face(tuple(normal.tolist()), float((rim[0] - center) @ normal)))
    return tuple(sorted(faces, key=lambda face: (round(face.tilt), round(face.phase) % 360)))


def _across(normal: Floats) -> Floats:
    """Two unit columns, square to `normal` and to each other."""
    return np.linalg.svd(normal[None])[2][1:].T
