"""Ray casting: where parallel rays first meet a solid of revolution or a triangle mesh.

Each straight piece of a section sweeps out a band of a cone. A ray enters a cone at one root of a
quadratic, and a depth buffer keeps the nearest entry within its band. That is exact, so no wall is
too thin to show. A mesh is rasterised instead. All lengths are in pixels, in the solid's frame.
"""

from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import shapely
from numpy.typing import NDArray

from sweep.bodies.mass import Triangles
from sweep.models.backend import Floats
from sweep.models.scene import SolidScene

_TOLERANCE = 0.1  # pixels by which the bands may stray from the section
_SEAM = 1e-6  # pixels by which neighbouring bands overlap, against rounding
_MIN_RADIUS = 0.6  # pixels of radius, so that no stem slips between the rays
_DILATION = 0.2  # pixels by which a triangle is widened, for the same reason
_MAX_POINTS = 30_000


class Hits(NamedTuple):
    """The first intersection of each ray with the surface."""

    depth: Floats  # towards the viewer; -inf for a miss
    normal: Floats
    longitude: Floats  # about the solid's z axis


@dataclass(frozen=True)
class RevolvedSurface:
    starts: Floats  # (bands, 3) of r, z and the arc length along the section
    ends: Floats
    arcs: Floats  # the arc length at each corner of the section
    normal_sums: Floats  # (corners, 2): the outward normal, integrated along the section
    smoothing: float  # normals are averaged over this much arc to each side
    points: Floats  # (n, 3), spread over the surface, for shadows and motion blur
    reach: float  # the greatest distance from the origin

    def cast(self, right: Floats, up: Floats, axes: Floats) -> Hits:
        """Cast a ray through each of these pixels. `axes` are the camera's."""
        origins, toward_viewer = np.stack([right, up], axis=1) @ axes[:2], axes[2]
        sine, cosine = np.hypot(*toward_viewer[:2]), toward_viewer[2]
        heading = np.arctan2(toward_viewer[1], toward_viewer[0])
        sideways = np.array([-np.sin(heading), np.cos(heading), 0])
        across, along = origins @ sideways, origins @ np.cross(toward_viewer, sideways)

        ray, band = self._candidates(across, along, sine, cosine)
        entry, arc = self._enter(band, across[ray], along[ray], sine, cosine)
        depth = np.full(len(origins), -np.inf)
        np.maximum.at(depth, ray, entry)
        nearest = np.isfinite(entry) & (entry == depth[ray])
        arcs = np.zeros(len(origins))
        arcs[ray[nearest]] = arc[nearest]

        points = origins + np.outer(np.nan_to_num(depth, neginf=0), toward_viewer)
        longitude = np.arctan2(points[:, 1], points[:, 0])
        return Hits(depth, self._normals(arcs, longitude), longitude)

    def _candidates(
        self, across: Floats, along: Floats, sine: float, cosine: float
    ) -> tuple[NDArray[np.intp], ...]:
        """The pairs of a ray and a band in whose bounding box it lies."""
        r, z, _ = np.stack([self.starts, self.ends]).T
        low = (z * sine - r * abs(cosine)).min(axis=1) - _SEAM
        high = (z * sine + r * abs(cosine)).max(axis=1) + _SEAM
        along, across = along[:, None], abs(across)[:, None]
        return np.nonzero((along >= low) & (along <= high) & (across <= r.max(axis=1)))

    @np.errstate(invalid="ignore", divide="ignore")  # a ray that misses a cone gets NaN
    def _enter(
        self, band: NDArray[np.intp], across: Floats, along: Floats, sine: float, cosine: float
    ) -> tuple[Floats, Floats]:
        """The depth and the arc length at which each ray enters its band.

        At depth t a ray is at (x + t·sine, across, z + t·cosine), and the band's cone is
        normal_r·r + normal_z·z = constant.
        """
        step_r, step_z, step_arc = (self.ends - self.starts).T
        length = np.hypot(step_r, step_z)
        normal_r, normal_z = (step_z / length)[band], (-step_r / length)[band]
        start_r, start_z, start_arc = (column[band] for column in self.starts.T)
        x, z = -along * cosine, along * sine

        offset = normal_r * start_r + normal_z * (start_z - z)
        slope = normal_z * cosine
        a = (normal_r * sine) ** 2 - slope**2
        half_b = normal_r**2 * x * sine + offset * slope
        c = normal_r**2 * (x**2 + across**2) - offset**2
        root = normal_r * np.sqrt((offset * sine + slope * x) ** 2 - a * across**2)
        # Two forms of the same root: each cancels where the other doesn't.
        depth = np.where(half_b * root > 0, -c / (half_b + root), (root - half_b) / a)

        from_r = np.sqrt((x + depth * sine) ** 2 + across**2) - start_r
        from_z = z + depth * cosine - start_z
        share = (from_z * normal_r - from_r * normal_z) / length[band]
        on_cone = abs(from_r * normal_r + from_z * normal_z) < _TOLERANCE  # not its mirror image
        within = on_cone & (abs(share - 0.5) <= 0.5 + _SEAM)
        return np.where(within, depth, -np.inf), start_arc + share * step_arc[band]

    def _normals(self, arc: Floats, longitude: Floats) -> Floats:
        """Normals averaged along the section, so that detail too fine to draw doesn't sparkle."""
        radial, axial = (
            np.interp(arc + self.smoothing, self.arcs, sums)
            - np.interp(arc - self.smoothing, self.arcs, sums)
            for sums in self.normal_sums.T
        )
        normal = np.stack([radial * np.cos(longitude), radial * np.sin(longitude), axial], axis=1)
        return normal / np.maximum(np.hypot(radial, axial), _SEAM)[:, None]


@dataclass(frozen=True)
class MeshSurface:
    corners: Floats  # (triangles, 3, 3)
    normals: Floats
    points: Floats
    reach: float

    def cast(self, right: Floats, up: Floats, axes: Floats) -> Hits:
        """Rasterise the triangles at these pixels, which must lie a whole number apart."""
        origin = np.array([right.min(initial=self.reach), up.min(initial=self.reach), 0])
        column, row = np.rint([right - origin[0], up - origin[1]]).astype(int)
        size = np.array([column.max(initial=0), row.max(initial=0)]) + 1
        facing = np.flatnonzero(self.normals @ axes[2] > 1e-6)
        corners = self.corners[facing] @ axes.T - origin

        # Each pair of a triangle and a pixel of its bounding box.
        low = np.ceil(corners.min(axis=1)[:, :2] - _DILATION).clip(0, size).astype(int)
        sides = np.floor(corners.max(axis=1)[:, :2] + _DILATION + 1).clip(0, size).astype(int) - low
        counts = sides.prod(axis=1)
        triangle = np.repeat(np.arange(len(counts)), counts)
        rank = np.arange(len(triangle)) - (np.cumsum(counts) - counts)[triangle]
        pixels = low[triangle] + np.column_stack(np.divmod(rank, sides[triangle, 1]))

        # Edge functions, which are also the barycentric weights of the depth.
        offsets = corners[triangle, :, :2] - pixels[:, None]
        first, second = np.roll(offsets, -1, axis=1), np.roll(offsets, 1, axis=1)
        areas = first[..., 0] * second[..., 1] - first[..., 1] * second[..., 0]
        inside = (areas > -_DILATION * np.linalg.norm(first - second, axis=-1)).all(axis=1)
        triangle, pixels, weights = triangle[inside], pixels[inside], areas[inside].clip(1e-12)
        depths = (weights * corners[triangle, :, 2]).sum(axis=1) / weights.sum(axis=1)

        depth, nearest = np.full(size, -np.inf), np.zeros(size, int)
        np.maximum.at(depth, tuple(pixels.T), depths)
        seen = depths == depth[tuple(pixels.T)]
        nearest[tuple(pixels[seen].T)] = facing[triangle[seen]]
        found = depth[column, row]
        x, y, _ = (np.column_stack([right, up, np.nan_to_num(found, neginf=0)]) @ axes).T
        return Hits(found, self.normals[nearest[column, row]], np.arctan2(y, x))


@lru_cache(maxsize=8)
def surface_of(solid: SolidScene, pixel: float) -> RevolvedSurface | MeshSurface:
    """The solid's surface, in units of pixels that are `pixel` metres wide."""
    return _mesh(solid.triangles, pixel) if solid.triangles else _revolved(solid, pixel)


def _revolved(solid: SolidScene, pixel: float) -> RevolvedSurface:
    smoothing = max(0.5, solid.grain / pixel)
    loops, normal_sums, arc = [], [], 0.0
    for corners in solid.section:
        loop = np.vstack([corners, corners[:1]]) / pixel
        loop[(loop[:, 0] > _SEAM) & (loop[:, 0] < _MIN_RADIUS), 0] = _MIN_RADIUS
        steps = np.diff(loop, axis=0, prepend=loop[:1])
        arcs = arc + np.cumsum(np.hypot(*steps.T))
        exposed = loop[:, 0] + np.roll(loop[:, 0], 1) > _SEAM  # the axis is no surface
        normal_sums.append(steps[:, ::-1] * [1, -1] * exposed[:, None])
        loops.append(np.column_stack([loop, arcs]))
        arc = arcs[-1] + 2 * smoothing

    # Simplifying in the plane carries the third coordinate, the arc length, along.
    simple = [np.array(shapely.LineString(loop).simplify(_TOLERANCE).coords) for loop in loops]
    starts = np.vstack([loop[:-1] for loop in simple])
    ends = np.vstack([loop[1:] for loop in simple])
    bands = (starts[:, 0] + ends[:, 0] > _SEAM) & (starts[:, :2] != ends[:, :2]).any(axis=1)
    section = np.vstack(loops)
    return RevolvedSurface(
        starts=starts[bands],
        ends=ends[bands],
        arcs=section[:, 2],
        normal_sums=np.cumsum(np.vstack(normal_sums), axis=0),
        smoothing=smoothing,
        points=_spiral_points(starts[bands], ends[bands]),
        reach=float(np.hypot(section[:, 0], section[:, 1]).max()),
    )


def _spiral_points(starts: Floats, ends: Floats) -> Floats:
    """Points spread evenly over the bands along a golden spiral, about one to a pixel."""
    areas = np.pi * (starts[:, 0] + ends[:, 0]) * np.hypot(*(ends - starts)[:, :2].T)
    count = min(_MAX_POINTS, int(areas.sum()) + 1)
    edges = np.cumsum([0, *areas])
    place = np.interp((np.arange(count) + 0.5) / count * edges[-1], edges, np.arange(len(edges)))
    band = place.astype(int)
    r, z, _ = (starts[band] + (place - band)[:, None] * (ends - starts)[band]).T
    longitude = np.arange(count) * np.pi * (3 - np.sqrt(5))
    return np.stack([r * np.cos(longitude), r * np.sin(longitude), z], axis=1)


def _mesh(triangles: Triangles, pixel: float) -> MeshSurface:
    corners = triangles.corners / pixel
    normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
    areas = np.linalg.norm(normals, axis=1, keepdims=True) / 2
    points = triangles.sample(min(_MAX_POINTS, int(areas.sum()) + 1)).points / pixel
    reach = float(np.linalg.norm(corners, axis=-1).max())
    return MeshSurface(corners, normals / np.maximum(2 * areas, 1e-30), points, reach)
