"""A closed surface of triangles: its mass properties, and points strewn over it."""

import base64
import io
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sweep.bodies.mass import Floats, MassProperties

PLASTIC = 1.324717957244746  # its powers space points in a plane as the golden ratio does on a line


class Patches(NamedTuple):
    """Small pieces of a surface, for quadrature."""

    points: Floats
    normals: Floats
    areas: Floats


@dataclass(frozen=True, eq=False)
class Triangles:
    vertices: Floats
    faces: NDArray[np.intp]  # anticlockwise from outside

    @classmethod
    def of_manifold(cls, solid: Any) -> "Triangles":
        mesh = solid.to_mesh64()
        return cls(np.array(mesh.vert_properties)[:, :3], np.array(mesh.tri_verts, np.intp))

    def manifold(self) -> Any:
        from manifold3d import Manifold, Mesh64

        return Manifold(Mesh64(np.array(self.vertices, order="C"), self.faces.astype(np.uint64)))

    @classmethod
    def decoded(cls, text: str) -> "Triangles":
        with np.load(io.BytesIO(base64.b64decode(text))) as arrays:
            return cls(arrays["vertices"].astype(float), arrays["faces"].astype(np.intp))

    def encoded(self) -> str:
        """NumPy's .npz in base 64, which is a tenth as long in JSON as the numbers are."""
        file = io.BytesIO()
        np.savez_compressed(
            file, vertices=self.vertices.astype("<f4"), faces=self.faces.astype("<i4")
        )
        return base64.b64encode(file.getvalue()).decode()

    @property
    def corners(self) -> Floats:
        return self.vertices[self.faces]

    def moved(self, shift: Floats) -> "Triangles":
        return Triangles(self.vertices + shift, self.faces)

    def mass_properties(self) -> MassProperties:
        """At density 1, as a sum over tetrahedra."""
        apex = self.vertices.mean(axis=0)
        corners = self.corners - apex
        volumes, sums = np.linalg.det(corners) / 6, corners.sum(axis=1)
        center = volumes @ sums / 4 / volumes.sum()
        points = np.concatenate([corners, sums[:, None]], axis=1)
        spread = (points * (volumes / 20)[:, None, None]).reshape(-1, 3).T @ points.reshape(-1, 3)
        spread -= volumes.sum() * np.outer(center, center)
        return MassProperties.of_spread(float(volumes.sum()), center + apex, spread)

    def shells(self) -> list[tuple[float, "Triangles"]]:
        """The separate surfaces, each with its volume, which is negative for a cavity."""
        from scipy.sparse import coo_array, csgraph

        starts, ends = self.faces[:, :2].ravel(), self.faces[:, 1:].ravel()
        links = coo_array((np.ones(len(starts)), (starts, ends)), shape=(len(self.vertices),) * 2)
        labels = csgraph.connected_components(links, directed=False)[1][self.faces[:, 0]]
        volumes = np.bincount(labels, np.linalg.det(self.corners - self.vertices[0]) / 6)
        return [
            (float(volumes[label]), Triangles(self.vertices, self.faces[labels == label]))
            for label in np.unique(labels)
        ]

    def strewn(self, count: int) -> Patches:
        """Patches of equal area, at quasi-random places."""
        corners, index = self.corners, np.arange(count) + 0.5
        normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
        areas = np.linalg.norm(normals, axis=1) / 2
        face = np.searchsorted(np.cumsum(areas), index / count * areas.sum())
        depth, across = np.sqrt(index / PLASTIC % 1), index / PLASTIC**2 % 1
        weights = np.column_stack([1 - depth, depth * across, depth * (1 - across)])
        return Patches(
            (weights[:, :, None] * corners[face]).sum(axis=1),
            normals[face] / (2 * areas[face, None]),
            np.full(count, areas.sum() / count),
        )
