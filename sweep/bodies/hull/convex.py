"""The convex hull of a mesh, and which of its edges are real or only facets of a curved surface.

The hull is whitened: stretched until its second moments are a unit ball's. So an ellipsoid becomes
a sphere, and one tolerance serves a needle and a plate alike. Support functions carry over exactly.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from sweep.bodies.hull.support import MIN_SIDES
from sweep.bodies.mass import Floats, Indices, Mask, Triangles, connected_components
from sweep.bodies.smooth import SHARP_TURN

QHULL_OPTIONS = "Qt Q12"  # triangles, and no error for nearly coplanar points
MIN_TURN = 1e-4  # radians. A vertex that stands out less lies in an edge or a face, but for noise
LONG_EDGE = 3  # an edge that is this many times longer than the next is a real, straight edge
MIN_COSINE = 0.5  # the cosine of the widest turn at which one edge continues another
MAX_FLAT_TRIALS = 400  # the largest facets, which are tested for lying in a flat face
RIM_BEND = 2 * np.pi / (MIN_SIDES - 0.5)  # a sharp rim that bends by more has a corner there
SAME_FACE = np.radians(2)  # facets whose normals are this close may differ only by rounding
MIN_FACE_SHARE = 0.005  # of the surface: a smaller face is left as its file has it
MIN_FACET_SHARE = 0.04  # of a face. If all its facets are smaller, it is a shallow dome or cone
DISTINCT = 0.75  # the least share that a face has of the facets within 3 × SAME_FACE of it
PROJECTIONS = 100  # of the vertices onto their faces' planes, in turn
# A bevel is narrow beside its height and beside a face near it, as the chamfer of a die is.
BEVEL_WIDTH, BEVEL_RATIO, BEVEL_ANGLE = 0.25, 2.5, np.radians(80)
# Lengths in the whitened hull, whose radius is about 1:
IN_PLANE = 3e-4  # a vertex this near to a face's plane lies in it
MIN_HALF_WIDTH = 0.03  # of a flat face


class Edges(NamedTuple):
    """Each edge of a hull in both directions, sorted by `start`."""

    start: Indices
    end: Indices
    smooth: Mask  # whether it is a chord of a curve
    sag: Floats  # the sagitta: how far that curve stands above it


class Sags(NamedTuple):
    """For each vertex, how far the true curved surface may lie outside the facets around it."""

    limit: Floats  # the upper quartile of the sags of its smooth edges, or 0
    drop: Floats  # the vector to it from the mean of its neighbours along those edges

    def along(self, vertices: Indices, directions: Floats) -> Floats:
        """The sag of each vertex in a given direction, which is 0 normal to a flat rim's plane."""
        dropped = abs((self.drop[vertices] * directions).sum(axis=-1))
        return np.minimum(self.limit[vertices] * np.linalg.norm(directions, axis=-1), dropped / 2)


class Flat(NamedTuple):
    """A flat face of the whitened hull."""

    normal: Floats
    rim: Indices  # its vertices, in order


class Face(NamedTuple):
    """A face that a body can rest on, in the body's frame."""

    normal: tuple[float, float, float]
    height: float  # of the centre of mass above it

    @property
    def tilt(self) -> float:
        """In degrees. A launch with this tilt and `phase` puts the face on the floor."""
        return round(float(np.degrees(np.arccos(np.clip(-self.normal[2], -1, 1)))), 1)

    @property
    def phase(self) -> float:
        azimuth = 0 if self.tilt % 180 == 0 else np.arctan2(self.normal[1], self.normal[0])
        return round(-float(np.degrees(azimuth)), 1) % 360


@dataclass(frozen=True, eq=False)
class Convex:
    """A whitened convex hull. Its point q is at `center + q @ stretch` in the body."""

    center: Floats
    stretch: Floats  # symmetric
    points: Floats
    facets: Indices
    normals: Floats

    @classmethod
    def of(cls, vertices: Floats, exact: bool = False) -> "Convex":
        """Unless the vertices are `exact`, faces that rounding has creased are made plane again."""
        from scipy.spatial import ConvexHull

        hull = ConvexHull(vertices, qhull_options=QHULL_OPTIONS)
        corners = vertices[hull.simplices] - vertices[hull.vertices].mean(axis=0)
        outward = np.linalg.det(corners)[:, None] > 0
        faces = np.where(outward, hull.simplices, hull.simplices[:, ::-1])
        solid = Triangles(vertices, faces).mass_properties()
        variances, axes = np.linalg.eigh(solid.second_moment / solid.mass)
        stretch = axes * np.sqrt(5 * variances) @ axes.T

        def around(points: Floats) -> "Convex":
            hull = ConvexHull(points, qhull_options=QHULL_OPTIONS)
            used, facets = np.unique(hull.simplices, return_inverse=True)
            normals = hull.equations[:, :3]
            return cls(solid.center, stretch, points[used], facets.reshape(-1, 3), normals)

        convex = around((vertices[hull.vertices] - solid.center) @ np.linalg.inv(stretch))
        if not exact and (flattened := convex._flattened_points()) is not None:
            convex = around(flattened)
        for _ in range(2):  # dropping a vertex can reveal that its neighbour is flat too
            convex = around(convex._prominent_points())
        return convex

    def in_body(self, points: Floats) -> Floats:
        return self.center + points @ self.stretch

    def body_normals(self, normals: Floats) -> Floats:
        return unit(normals @ np.linalg.inv(self.stretch))

    @cached_property
    def edges(self) -> Edges:
        """The edges. One that is smooth either before or after whitening counts as smooth."""
        start, end = self._pairs
        twin = np.searchsorted(self._key(start, end), self._key(end, start))
        smooth, turn = self._smooth(self.points, self.normals, twin)
        smooth |= self._smooth(self.in_body(self.points), self.body_normals(self.normals), twin)[0]
        lengths = np.linalg.norm(self.points[start] - self.points[end], axis=1)
        return Edges(start, end, smooth & self._creased, lengths * np.minimum(turn, turn[twin]) / 8)

    @cached_property
    def lobes(self) -> Indices:
        """A label for each vertex. A lobe is a curved region: vertices that smooth edges join."""
        start, end, smooth, _ = self.edges
        return connected_components(len(self.points), start[smooth], end[smooth])

    def sags(self) -> Sags:
        start, end, smooth, sag = self.edges
        counts, firsts = np.bincount(start, smooth), np.flatnonzero(np.diff(start, prepend=-1))
        ranked = (sag * smooth)[np.lexsort((sag, ~smooth, start))]
        drops = np.add.reduceat((self.points[start] - self.points[end]) * smooth[:, None], firsts)
        return Sags(ranked[firsts + (counts * 3 // 4).astype(int)], drops / counts.clip(1)[:, None])

    @cached_property
    def flats(self) -> list[Flat]:
        """The groups of coplanar facets that are wider than the facets of the curves nearby."""
        from scipy.spatial import ConvexHull, QhullError

        points, facets, (start, end, smooth, _) = self.points, self.facets, self.edges
        corners, areas = points[facets], self._areas
        chords = np.append(self._key(start, end)[smooth], len(points) ** 2)  # sorted, with an end

        def is_chord(start: Indices, end: Indices) -> Mask:
            keys = self._key(start, end)
            return chords[np.searchsorted(chords, keys)] == keys

        curved = is_chord(facets, np.roll(facets, 1, axis=1)).sum(axis=1)
        seen, flats = (curved > 1) | (areas < MIN_HALF_WIDTH**2 / 20), []
        for facet in np.argsort(-areas * ~seen, kind="stable")[:MAX_FLAT_TRIALS]:
            if seen[facet]:
                continue
            normal = self.normals[facet]
            in_plane = points @ normal > corners[facet, 0] @ normal - IN_PLANE
            seen |= in_plane[facets].all(axis=1)
            plane_axes = np.linalg.svd(normal[None])[2][1:].T
            try:
                polygon = ConvexHull(points[in_plane] @ plane_axes)
            except QhullError:  # a sliver
                continue
            rim = np.flatnonzero(in_plane)[polygon.vertices]
            sides = np.linalg.norm(points[rim] - points[np.roll(rim, 1)], axis=1)
            sides = sides[is_chord(rim, np.roll(rim, 1))]
            half_width = 2 * polygon.volume / polygon.area  # its area over half its perimeter
            if half_width > max(MIN_HALF_WIDTH, 2 * np.median(sides) if len(sides) else 0):
                flats.append(Flat(normal, rim))
        return flats

    def resting_faces(self, center_of_mass: Floats) -> tuple[Face, ...]:
        """The flat faces that the body can rest on, but for bevels, by tilt and then by phase."""
        faces, widths = [], []
        for flat in self.flats:
            normal = self.body_normals(flat.normal)
            rim = self.in_body(self.points[flat.rim]) - center_of_mass
            turns = np.cross(rim, np.roll(rim, 1, axis=0)) @ normal
            if (turns > 0).all() or (turns < 0).all():
                faces.append(Face(tuple(normal.tolist()), float(rim[0] @ normal)))
                sides = np.linalg.norm(rim - np.roll(rim, 1, axis=0), axis=1)
                widths.append(abs(turns.sum()) / sides.sum())  # the inradius, if it is regular
        normals = np.reshape([face.normal for face in faces], (-1, 3))
        widest = ((normals @ normals.T > np.cos(BEVEL_ANGLE)) * widths).max(axis=1, initial=0)
        faces = [
            face
            for face, width, beside in zip(faces, widths, widest, strict=True)
            if width > min(BEVEL_WIDTH * face.height, beside / BEVEL_RATIO)
        ]
        return tuple(sorted(faces, key=lambda face: (round(face.tilt), round(face.phase) % 360)))

    def _flattened_points(self) -> Floats | None:
        """The points with each face that rounding has creased made plane again, if there is one.

        A corner lies in several faces, so this takes alternating projections.
        """
        from scipy.spatial import ConvexHull

        points, kept, faces = self.points.copy(), np.ones(len(self.points), bool), []
        is_creased = False
        for normal, vertices in self._rough_faces():
            places = points[vertices] @ np.linalg.svd(normal[None])[2][1:].T
            fit = np.linalg.qr(np.insert(places, 0, 1, axis=1)).Q
            heights, sides = points[vertices] @ normal, ConvexHull(places).equations
            noise = np.ptp(heights - fit @ (fit.T @ heights))
            is_creased |= noise > MIN_TURN
            # What stands out inside the outline, such as the rim of a pip, is dropped.
            inside = (places @ sides[:, :2].T + sides[:, 2]).max(axis=1) < -4 * noise - MIN_TURN
            kept[vertices[inside]] = False
            rim = np.linalg.qr(np.insert(places[~inside], 0, 1, axis=1)).Q
            faces.append((normal, vertices[~inside], rim))
        if not is_creased:
            return None
        for normal, vertices, fit in faces * PROJECTIONS:
            heights = points[vertices] @ normal
            points[vertices] -= np.outer(heights - fit @ (fit.T @ heights), normal)
        return points[kept]

    def _rough_faces(self) -> Iterator[tuple[Floats, Indices]]:
        """The normal and the vertices of each group of facets that is flat but for rounding."""
        areas, seen = self._areas, np.zeros(len(self.facets), bool)
        in_body, least = self.body_normals(self.normals), MIN_FACE_SHARE * areas.sum()

        def cosines(normal: Floats) -> Floats:
            return np.minimum(self.normals @ normal, in_body @ self.body_normals(normal))

        for facet in np.argsort(-areas, kind="stable")[:MAX_FLAT_TRIALS]:
            if seen[facet] or areas[facet] < MIN_FACET_SHARE * least:
                continue
            near = cosines(self.normals[facet]) > np.cos(SAME_FACE)
            normal = unit(areas[near] @ self.normals[near])
            near |= cosines(normal) > np.cos(SAME_FACE) if near.sum() > 1 else False
            area, around = areas[near].sum(), areas[cosines(normal) > np.cos(3 * SAME_FACE)].sum()
            if max(least, DISTINCT * around) < area < areas[facet] / MIN_FACET_SHARE:
                heights = self.points @ normal
                own = heights[self.facets[near]]
                in_plane = heights >= own.min() - np.ptp(own)
                seen |= in_plane[self.facets].all(axis=1)
                yield normal, np.flatnonzero(in_plane)

    @cached_property
    def _areas(self) -> Floats:
        sides = np.diff(self.points[self.facets], axis=1).swapaxes(0, 1)
        return np.linalg.norm(np.cross(*sides), axis=1) / 2

    def _key(self, start: Indices, end: Indices) -> Indices:
        """One integer for each directed edge, to sort and search by."""
        return start * len(self.points) + end

    @cached_property
    def _side_keys(self) -> Indices:
        """The key of each side of each facet, and then those of the same sides reversed."""
        start, end = self.facets.ravel(), np.roll(self.facets, 1, axis=1).ravel()
        return np.append(self._key(start, end), self._key(end, start))

    @cached_property
    def _pairs(self) -> tuple[Indices, Indices]:
        """The start and the end of each directed edge."""
        return np.divmod(np.unique(self._side_keys), len(self.points))

    @cached_property
    def _creased(self) -> Mask:
        """For each edge, whether its two facets meet at an angle, unlike at a quad's diagonal."""
        order = np.argsort(self._side_keys)
        normals = self.normals[order % self.facets.size // 3]
        firsts = np.flatnonzero(np.diff(self._side_keys[order], prepend=-1))
        return np.linalg.norm(normals[firsts] - normals[firsts + 1], axis=1) > 10 * MIN_TURN

    def _prominent_points(self) -> Floats:
        """The vertices that stand out from all of their neighbours by more than noise."""
        start, end = self._pairs
        normals = np.zeros_like(self.points)
        np.add.at(normals, self.facets, self.normals[:, None])
        drop = (unit(self.points[start] - self.points[end]) * unit(normals)[start]).sum(axis=1)
        return self.points[np.bincount(start, drop < MIN_TURN) == 0]

    def _smooth(self, points: Floats, normals: Floats, twin: Indices) -> tuple[Mask, Floats]:
        """Which edges are smooth, and the surface's turn at the start of each.

        An edge is smooth if it is in a chain of three of similar length, with gentle turns between
        them. `twin` is the index of each edge's reverse.
        """
        start, end = self._pairs
        lengths = np.linalg.norm(points[end] - points[start], axis=1)
        tangents = (points[end] - points[start]) / lengths[:, None]

        # The turn is the steepest angle of an edge below any facet at its start.
        order = np.argsort(self.facets.ravel(), kind="stable")
        edge, other, firsts = _join(start, self.facets.ravel()[order])
        falls = -(tangents[edge] * normals[order[other] // 3]).sum(axis=1)
        turn = np.arcsin(np.maximum.reduceat(falls, firsts).clip(0, 1))

        # Of the edges that continue an edge backwards through its start, `beyond` is the longest
        # length, outliers aside, and `onward` is the straightest.
        edge, other, firsts = _join(start, start)
        cosines = -(tangents[edge] * tangents[other]).sum(axis=1)
        ahead = np.where((cosines > MIN_COSINE) & self._creased[other], lengths[other], np.inf)
        alike = ahead < LONG_EDGE**2 * np.minimum.reduceat(ahead, firsts)[edge]
        beyond = np.maximum.reduceat(np.where(alike, ahead, 0), firsts)
        onward = other[np.lexsort((-cosines, np.isinf(ahead), edge))[firsts]]

        gentle = (turn < SHARP_TURN) & (lengths < LONG_EDGE * beyond)
        on_rim = np.bincount(start, turn > SHARP_TURN)[start] > 0
        gentle &= ~on_rim | (-(tangents * tangents[onward]).sum(axis=1) > np.cos(RIM_BEND))
        in_a_row = gentle & (gentle[twin] | gentle[twin[onward]])
        return in_a_row | in_a_row[twin], turn


def unit(vectors: Floats) -> Floats:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


def _join(left: Indices, right: Indices) -> tuple[Indices, Indices, Indices]:
    """An inner join: each pair i, j with left[i] == right[j], and where each i's pairs begin.

    `right` has to be sorted.
    """
    low, high = np.searchsorted(right, left), np.searchsorted(right, left, side="right")
    firsts = np.cumsum(high - low) - (high - low)
    item = np.repeat(np.arange(len(left)), high - low)
    return item, low[item] + np.arange(len(item)) - firsts[item], firsts
