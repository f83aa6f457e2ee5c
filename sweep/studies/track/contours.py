"""The edges that a solid of revolution shows, from each angle between its axis and the camera.

They are its occluding contours, where the surface turns away from the camera, and the circles of
its corners and of any painted stripes. Lengths are in bounding radii, from the centre of mass.
A point of a picture is the complex number x + iy, with y downwards.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import shapely
from numpy.typing import NDArray
from scipy import ndimage, signal

from sweep.bodies.body import Body, loops_of, whole_section
from sweep.bodies.mass import Floats

Array = NDArray[Any]

ANGLES = np.radians(np.arange(0, 181, 2))
LONGITUDES = np.radians(np.arange(0, 181, 2.5))  # of one half, since the other is its mirror image
ARC = 0.006  # between the samples of the section
SPACING = 0.055  # between the points of an edge
BLUR = 0.07  # edges that are about this close read the same pixels, so they share their weight
LONE = np.sqrt(2 * np.pi) * BLUR / SPACING  # the crowding of a single straight edge
CORNER = np.radians(35)  # the least turn of the section that shows as an edge
CELLS = 300  # for each unit of length, in the raster that tests what is hidden
RAY = np.arange(0.02, 2, 0.025)
ALIKE = 0.005  # ends that differ by less than this are the same
USUAL_PERSPECTIVE = 1 / 15  # the bounding radius over the distance to the camera


class Profile:
    """A body's section, sampled evenly."""

    def __init__(self, body: Body) -> None:
        region = whole_section([loop / body.reach for loop in body.section])
        samples = np.hstack([_sampled(loop) for loop in loops_of(region)])
        self.r, self.z, self.normal_r, self.normal_z, turn = samples[:, samples[0] > 0]
        self.corners = signal.find_peaks(turn, CORNER, distance=6)[0]
        self.middle = (self.z.min() + self.z.max()) / 2
        grid = (np.arange(2 * CELLS + 2) + 0.5) / CELLS
        self._solid = shapely.contains_xy(region, grid[: CELLS + 2, None], grid - 1)
        outside = shapely.multipolygons(
            shapely.polygons(shapely.get_exterior_ring(shapely.get_parts(region)))
        )
        flipped = shapely.transform(outside, lambda p: p * [1, -1] + [0, 2 * self.middle])
        self.symmetric = bool(shapely.hausdorff_distance(outside, flipped) < ALIKE)

    def surface(self, sample: Array, longitude: Array) -> tuple[Floats, Floats]:
        """Points and their normals, with x, y and z along the first axis."""
        r, z, out, up = (
            np.interp(sample, np.arange(len(each)), each)
            for each in (self.r, self.z, self.normal_r, self.normal_z)
        )
        cos, sin = np.cos(longitude), np.sin(longitude)
        return np.array([r * cos, r * sin, z]), np.array([out * cos, out * sin, up])

    def is_clear(self, points: Floats, normals: Floats, directions: Floats) -> Array:
        """Whether rays from just above the surface miss the body."""
        starts = (points + 0.012 * normals).astype("f4")
        x, y, z = starts[..., None] + directions.astype("f4")[..., None] * RAY.astype("f4")
        column = np.minimum(np.sqrt(x * x + y * y) * CELLS, CELLS + 1).astype(int)
        row = np.clip((z + 1) * CELLS, -1, 2 * CELLS + 1).astype(int)
        return ~self._solid[column, row].any(axis=-1)


class Edges(NamedTuple):
    """Points on the edges of some views. Each field has a row for each view."""

    at: Array  # in the picture
    normal: Array  # of the edge, in the picture
    depth: Floats  # towards the camera
    weight: Array  # 0 for the padding of a row, and under 1 where edges crowd together
    outer: Array  # on the silhouette, and so against the background
    sample: Array  # of the profile


@dataclass(frozen=True)
class Contours:
    """The visible edges at each of `ANGLES`, for a camera in the body's plane y = 0."""

    points: Floats  # (3, angles, points), in the body's frame
    normal: Array
    weight: Array
    outer: Array
    sample: Array

    @classmethod
    def of(
        cls, profile: Profile, perspective: float = USUAL_PERSPECTIVE, stripes: Sequence[int] = ()
    ) -> "Contours":
        circles = np.array([*profile.corners, *stripes], int)
        views = [_visible_edges(profile, angle, perspective, circles) for angle in ANGLES]
        most = max(len(view[1]) for view in views)

        def padded(rows: Sequence[Array]) -> Array:
            pads = [[(0, 0)] * (row.ndim - 1) + [(0, most - row.shape[-1])] for row in rows]
            return np.stack([np.pad(*pair) for pair in zip(rows, pads, strict=True)], axis=-2)

        return cls(*map(padded, zip(*views, strict=True)))

    def seen(self, angle: Floats, direction: Floats, perspective: float) -> Edges:
        """The edges with the axis at these angles to the camera, and these ways in the picture."""
        view = np.rint(angle / ANGLES[1]).astype(int)
        at, depth = project(self.points[:, view], angle[:, None], perspective)
        turn = np.exp(1j * direction)[:, None]
        rest = self.weight[view], self.outer[view], self.sample[view]
        return Edges(at * turn, self.normal[view] * turn, depth, *rest)


def project(points: Floats, angle: Any, perspective: float) -> tuple[Array, Floats]:
    """Where points are in a picture in which the axis lies along x, and their depths."""
    (x, y, z), sin, cos = points, np.sin(angle), np.cos(angle)
    depth = x * sin + z * cos
    return (z * sin - x * cos + 1j * y) / (1 - perspective * depth), depth


def towards_camera(points: Floats, angle: Any, perspective: float) -> Floats:
    x, y, z = -perspective * points
    rays = np.array([x + np.sin(angle), y, z + np.cos(angle)])
    return rays / np.linalg.norm(rays, axis=0)


def circle_normals(points: Floats, angle: Any, perspective: float) -> Array:
    """The normal in the picture of the circle of latitude through each point."""
    x, y, z = points
    ahead = np.array([x - 1e-4 * y, y + 1e-4 * x, z])
    tangent = project(ahead, angle, perspective)[0] - project(points, angle, perspective)[0]
    return 1j * np.exp(1j * np.angle(tangent))


def _sampled(loop: Floats) -> Floats:
    """Rows of r, z, the outward normal and the turn. A corner becomes a fan of normals."""
    arcs = np.r_[0, np.hypot(*np.diff(loop, axis=0).T).cumsum()]
    even = np.linspace(0, arcs[-1], max(8, round(arcs[-1] / ARC)), endpoint=False)
    r, z = (np.interp(even, arcs, each) for each in loop.T)
    dr, dz = (ndimage.gaussian_filter1d(each, 1, order=1, mode="wrap") for each in (r, z))
    normal = np.exp(1j * np.arctan2(-dr, dz))
    turn = abs(np.angle(np.roll(normal, 2) / np.roll(normal, -2)))
    return np.roll([r, z, normal.real, normal.imag, turn], -r.argmin(), axis=1)  # no seam at r > 0


def _visible_edges(
    profile: Profile, angle: float, perspective: float, circles: Array
) -> tuple[Array, ...]:
    """The fields of `Contours` for one view."""
    sample, longitude = _occluding_contour(profile, angle, perspective)
    on_circle = np.arange(len(sample) + len(circles) * len(LONGITUDES)) >= len(sample)
    sample = np.r_[sample, np.repeat(circles, len(LONGITUDES))]
    longitude = np.r_[longitude, np.tile(LONGITUDES, len(circles))]
    points, normals = profile.surface(sample, longitude)
    normal = np.exp(1j * np.angle(project(normals, angle, 0)[0]))
    normal = np.where(on_circle, circle_normals(points, angle, perspective), normal)
    rays = towards_camera(points, angle, perspective)
    facing = (rays * normals).sum(axis=0) > -0.5
    shown = np.flatnonzero(facing & profile.is_clear(points, normals, rays))
    at = project(points[:, shown], angle, perspective)[0]
    thinned = _thinned(at)
    kept, at = shown[thinned], at[thinned]
    points, normals, normal = points[:, kept], normals[:, kept], normal[kept]
    outer = profile.is_clear(points, normals, -rays[:, kept])
    crowding = np.exp(-(abs(at[:, None] - np.r_[at, at.conj()]) ** 2) / (2 * BLUR**2)).sum(axis=1)
    return (
        np.hstack([points, points * [[1], [-1], [1]]]).astype("f4"),
        np.r_[normal, normal.conj()].astype("c8"),
        np.tile(np.minimum(1, LONE / crowding), 2).astype("f4"),
        np.tile(outer, 2),
        np.tile(np.rint(sample[kept]).astype("i4"), 2),
    )


def _occluding_contour(profile: Profile, angle: float, perspective: float) -> tuple[Array, Array]:
    """The samples and longitudes at which a line of sight grazes the surface."""
    offset = profile.normal_r * profile.r + profile.normal_z * profile.z
    facing = np.outer(profile.normal_r * np.sin(angle), np.cos(LONGITUDES))
    facing += (profile.normal_z * np.cos(angle) - perspective * offset)[:, None]
    joined = np.hypot(np.diff(profile.r), np.diff(profile.z)) < 2 * ARC
    i, j = np.nonzero(np.diff(facing > 0, axis=0) & joined[:, None])
    along = i + facing[i, j] / (facing[i, j] - facing[i + 1, j])
    k, m = np.nonzero(np.diff(facing > 0, axis=1))
    around = m + facing[k, m] / (facing[k, m] - facing[k, m + 1])
    return np.r_[along, k], np.r_[j, around] * LONGITUDES[1]


def _thinned(at: Array) -> list[int]:
    """Points that are `SPACING` apart, from each other and from their mirror images."""
    kept, free = [], at.imag > SPACING / 3
    while free.any():
        kept.append(first := int(free.argmax()))
        free &= abs(at - at[first]) > 0.8 * SPACING
    return kept
