"""The convex hull of a mesh's vertices, with each edge told to be real or one of a curve's facets.

The hull is whitened: stretched until its second moments are a unit ball's. So an ellipsoid becomes
a sphere, and one tolerance serves a needle and a plate alike. Support functions carry over exactly.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sweep.bodies.mass import Floats, Triangles
from sweep.bodies.smooth import SHARP_TURN

Indices = NDArray[np.intp]

LEAST_TURN = 1e-4  # radians. A vertex that stands out less lies in an edge or a face, but for noise
STANDS_OUT = 3  # times the length of the next edge: an edge this long is really straight
ONWARD = 0.5  # the cosine of the widest turn at which an edge is the next
CHUNK = 2**21  # numbers, of a table of depths


class Edges(NamedTuple):
    """Each edge in both directions, in the order of `start`."""

    start: Indices
    end: Indices
    smooth: NDArray[np.bool_]  # it is a chord of a curve
    sag: Floats  # how far such a curve stands above it


class Sags(NamedTuple):
    """For each vertex, how far the curves through it may stand above their chords."""

    most: Floats  # the upper quartile of its smooth edges', or 0
    drop: Floats  # to it from the mean of its neighbours along them

    def take(self, vertices: Any) -> "Sags":
        return Sags(self.most[vertices], self.drop[vertices])

    def along(self, ways: Floats) -> Floats:
        """In one direction for each. A rim has no sag across its own plane."""
        dropped = abs((self.drop * ways).sum(axis=-1))
        return np.minimum(self.most * np.linalg.norm(ways, axis=-1), dropped / 2)


@dataclass(frozen=True, eq=False)
class Convex:
    """A point q of the whitened hull is at `center + q @ stretch` in the body."""

    center: Floats
    stretch: Floats  # symmetric
    points: Floats
    facets: Indices
    normals: Floats

    @classmethod
    def of(cls, vertices: Floats) -> "Convex":
        hull = _qhull(vertices)
        corners = vertices[hull.simplices] - vertices[hull.vertices].mean(axis=0)
        outward = np.linalg.det(corners)[:, None] > 0
        faces = np.where(outward, hull.simplices, hull.simplices[:, ::-1])
        solid = Triangles(vertices, faces).mass_properties()
        variances, axes = np.linalg.eigh(solid.spread / solid.mass)
        stretch = axes * np.sqrt(5 * variances) @ axes.T
        points = (vertices[hull.vertices] - solid.center) @ np.linalg.inv(stretch)
        for _ in range(2):
            points = cls._around(solid.center, stretch, points)._prominent()
        return cls._around(solid.center, stretch, points)

    @classmethod
    def _around(cls, center: Floats, stretch: Floats, points: Floats) -> "Convex":
        hull = _qhull(points)
        used, facets = np.unique(hull.simplices, return_inverse=True)
        return cls(center, stretch, points[used], facets.reshape(-1, 3), hull.equations[:, :3])

    def in_body(self, points: Floats) -> Floats:
        return self.center + points @ self.stretch

    def body_normals(self, normals: Floats) -> Floats:
        return unit(normals @ np.linalg.inv(self.stretch))

    @cached_property
    def _pairs(self) -> tuple[Indices, Indices]:
        start, end = self.facets.ravel(), np.roll(self.facets, 1, axis=1).ravel()
        count = len(self.points)
        return np.divmod(np.union1d(start * count + end, end * count + start), count)

    def _prominent(self) -> Floats:
        start, end = self._pairs
        normals = np.zeros_like(self.points)
        np.add.at(normals, self.facets, self.normals[:, None])
        drop = (unit(self.points[start] - self.points[end]) * unit(normals)[start]).sum(axis=1)
        return self.points[np.bincount(start, drop < LEAST_TURN) == 0]

    @cached_property
    def edges(self) -> Edges:
        """An edge is smooth if it is so either here or in the body, since each distorts angles."""
        start, end = self._pairs
        count = len(self.points)
        twin = np.searchsorted(start * count + end, end * count + start)
        smooth, turn = self._smooth(self.points, self.normals, twin)
        smooth |= self._smooth(self.in_body(self.points), self.body_normals(self.normals), twin)[0]
        lengths = np.linalg.norm(self.points[start] - self.points[end], axis=1)
        return Edges(start, end, smooth & self._creased, lengths * np.minimum(turn, turn[twin]) / 8)

    def _smooth(
        self, points: Floats, normals: Floats, twin: Indices
    ) -> tuple[NDArray[np.bool_], Floats]:
        """Smooth edges are in a row of three of like length, with gentle turns between them."""
        start, end = self._pairs
        lengths = np.linalg.norm(points[end] - points[start], axis=1)
        ways = (points[end] - points[start]) / lengths[:, None]

        order = np.argsort(self.facets.ravel(), kind="stable")
        edge, other, firsts = _join(start, self.facets.ravel()[order])
        falls = -(ways[edge] * normals[order[other] // 3]).sum(axis=1)
        turn = np.arcsin(np.maximum.reduceat(falls, firsts).clip(0, 1))

        edge, other, firsts = _join(start, start)
        cosines = -(ways[edge] * ways[other]).sum(axis=1)
        ahead = np.where((cosines > ONWARD) & self._creased[other], lengths[other], np.inf)
        alike = ahead < STANDS_OUT**2 * np.minimum.reduceat(ahead, firsts)[edge]
        beyond = np.maximum.reduceat(np.where(alike, ahead, 0), firsts)
        onward = other[np.lexsort((-cosines, np.isinf(ahead), edge))[firsts]]

        passes = (turn < SHARP_TURN) & (lengths < STANDS_OUT * beyond)
        in_a_row = passes & (passes[twin] | passes[twin[onward]])
        return in_a_row | in_a_row[twin], turn

    @cached_property
    def lobes(self) -> Indices:
        """A label for each vertex, shared by those that smooth edges join."""
        from scipy.sparse import coo_array, csgraph

        start, end, smooth, _ = self.edges
        shape = (len(self.points),) * 2
        links = coo_array((np.ones(smooth.sum()), (start[smooth], end[smooth])), shape=shape)
        return csgraph.connected_components(links, directed=False)[1]

    @cached_property
    def _creased(self) -> NDArray[np.bool_]:
        """For each edge, whether the facets on its two sides differ, unlike at a diagonal."""
        ends, count = (
            (self.facets.ravel(), np.roll(self.facets, 1, axis=1).ravel()),
            len(self.points),
        )
        keys = np.append(ends[0] * count + ends[1], ends[1] * count + ends[0])
        order = np.argsort(keys)
        normals = self.normals[order % self.facets.size // 3]
        firsts = np.flatnonzero(np.diff(keys[order], prepend=-1))
        return np.linalg.norm(normals[firsts] - normals[firsts + 1], axis=1) > 10 * LEAST_TURN

    def sags(self) -> Sags:
        start, end, smooth, sag = self.edges
        counts, firsts = np.bincount(start, smooth), np.flatnonzero(np.diff(start, prepend=-1))
        ranked = (sag * smooth)[np.lexsort((sag, ~smooth, start))]
        drops = np.add.reduceat((self.points[start] - self.points[end]) * smooth[:, None], firsts)
        return Sags(ranked[firsts + (counts * 3 // 4).astype(int)], drops / counts.clip(1)[:, None])


def unit(vectors: Floats) -> Floats:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


def directions(count: int) -> Floats:
    """Unit vectors spread evenly along a golden spiral."""
    z, longitude = np.linspace(-1, 1, count), np.arange(count) * np.pi * (3 - np.sqrt(5))
    radius = np.sqrt(1 - z * z)
    return np.column_stack([radius * np.cos(longitude), radius * np.sin(longitude), z])


def deepest(points: Floats, ways: Floats) -> Indices:
    """The point that reaches furthest in each direction."""
    parts = np.array_split(ways, 1 + len(ways) * len(points) // CHUNK)
    return np.concatenate([(part @ points.T).argmax(axis=1) for part in parts])


def depths(points: Floats, ways: Floats) -> Floats:
    """The support function of some points."""
    return (points[deepest(points, ways)] * ways).sum(axis=1)


def _qhull(points: Floats) -> Any:
    from scipy.spatial import ConvexHull

    return ConvexHull(points, qhull_options="Qt Q12")


def _join(vertices: Indices, owners: Indices) -> tuple[Indices, Indices, Indices]:
    """Each pair of an item of `vertices` and an equal one of the sorted `owners`.

    The third array says where each item's pairs begin.
    """
    low, high = np.searchsorted(owners, vertices), np.searchsorted(owners, vertices, side="right")
    firsts = np.cumsum(high - low) - (high - low)
    item = np.repeat(np.arange(len(vertices)), high - low)
    return item, low[item] + np.arange(len(item)) - firsts[item], firsts


# The flat faces of a convex hull, and those of them that a body can rest on.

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
