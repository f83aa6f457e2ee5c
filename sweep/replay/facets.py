"""A surface of triangles, rasterised into a depth buffer."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from sweep.bodies.triangles import Triangles
from sweep.models.backend import Floats
from sweep.replay.surface import MAX_SPECKS, Hits

_BLEED = 0.2  # pixels by which a triangle is widened, so that no thin stem slips between the rays


@dataclass(frozen=True)
class Facets:
    """A solid prepared for one size of picture, as a `Surface` is. All lengths are in pixels."""

    corners: Floats  # (triangles, 3, 3)
    normals: Floats
    specks: Floats
    reach: float

    def look(self, right: Floats, up: Floats, axes: Floats) -> Hits:
        """What the pixels at these places, a whole number apart, show. `axes` are the camera's."""
        origin = np.array([right.min(initial=self.reach), up.min(initial=self.reach), 0])
        column, row = np.rint([right - origin[0], up - origin[1]]).astype(int)
        size = np.array([column.max(initial=0), row.max(initial=0)]) + 1
        facing = np.flatnonzero(self.normals @ axes[2] > 1e-6)
        corners = self.corners[facing] @ axes.T - origin

        # Each pair of a triangle and a pixel of its bounding box.
        low = np.ceil(corners.min(axis=1)[:, :2] - _BLEED).clip(0, size).astype(int)
        sides = np.floor(corners.max(axis=1)[:, :2] + _BLEED + 1).clip(0, size).astype(int) - low
        counts = sides.prod(axis=1)
        own = np.repeat(np.arange(len(counts)), counts)
        rank = np.arange(len(own)) - (np.cumsum(counts) - counts)[own]
        pixels = low[own] + np.column_stack(np.divmod(rank, sides[own, 1]))

        offsets = corners[own, :, :2] - pixels[:, None]
        first, second = np.roll(offsets, -1, axis=1), np.roll(offsets, 1, axis=1)
        areas = first[..., 0] * second[..., 1] - first[..., 1] * second[..., 0]
        inside = (areas > -_BLEED * np.linalg.norm(first - second, axis=-1)).all(axis=1)
        own, pixels, weights = own[inside], pixels[inside], areas[inside].clip(1e-12)
        depths = (weights * corners[own, :, 2]).sum(axis=1) / weights.sum(axis=1)

        depth, nearest = np.full(size, -np.inf), np.zeros(size, int)
        np.maximum.at(depth, tuple(pixels.T), depths)
        seen = depths == depth[tuple(pixels.T)]
        nearest[tuple(pixels[seen].T)] = facing[own[seen]]
        found = depth[column, row]
        x, y, z = (np.column_stack([right, up, np.nan_to_num(found, neginf=0)]) @ axes).T
        return Hits(found, self.normals[nearest[column, row]], np.arctan2(y, x), z + np.hypot(x, y))


@lru_cache(maxsize=8)
def facets_of(triangles: Triangles, pixel: float) -> Facets:
    """The surface as seen with pixels of this size, in metres."""
    corners = triangles.corners / pixel
    normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
    areas = np.linalg.norm(normals, axis=1, keepdims=True) / 2
    specks = triangles.strewn(min(MAX_SPECKS, int(areas.sum()) + 1)).points / pixel
    reach = float(np.linalg.norm(corners, axis=-1).max())
    return Facets(corners, normals / np.maximum(2 * areas, 1e-30), specks, reach)
