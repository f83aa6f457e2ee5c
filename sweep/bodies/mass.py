"""Mass, centre of mass and inertia tensor."""

import base64
import io
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]


class MassProperties(NamedTuple):
    mass: float
    center: Floats
    inertia: Floats  # the tensor about the centre of mass

    @classmethod
    def balanced(cls, mass: float, z: float, axial: float, transverse: float) -> "MassProperties":
        return cls(mass, np.array([0, 0, z]), np.diag([transverse, transverse, axial]))

    @classmethod
    def of_rings(cls, mass: Floats, radius_squared: Floats, z: Floats) -> "MassProperties":
        """Of flat rings about the axis, each with its mean squared radius."""
        total = float(mass.sum())
        center = float((mass * z).sum()) / total
        axial = float((mass * radius_squared).sum())
        transverse = axial / 2 + float((mass * (z - center) ** 2).sum())
        return cls.balanced(total, center, axial, transverse)

    @classmethod
    def of_spread(cls, mass: float, center: Floats, spread: Floats) -> "MassProperties":
        return cls(mass, center, np.trace(spread) * np.eye(3) - spread)

    @classmethod
    def of_parts(cls, parts: Sequence["MassProperties"]) -> "MassProperties":
        """A part of negative mass is taken away."""
        if len(parts) == 1:
            return parts[0]
        mass = sum(part.mass for part in parts)
        center = np.sum([part.mass * part.center for part in parts], axis=0) / mass
        away = [(part, part.center - center) for part in parts]
        spread = np.sum([it.spread + it.mass * np.outer(arm, arm) for it, arm in away], axis=0)
        return cls.of_spread(mass, center, spread)

    @property
    def spread(self) -> Floats:
        """The second moment of the mass, ∫r rᵀ dm."""
        return np.trace(self.inertia) / 2 * np.eye(3) - self.inertia

    def denser(self, factor: float) -> "MassProperties":
        return MassProperties(self.mass * factor, self.center, self.inertia * factor)

    def corrected(self, rough: "MassProperties", true: "MassProperties") -> "MassProperties":
        """Of a part of `rough`, which stands for `true`: with its share of their difference."""
        share = self.mass / rough.mass
        return self.of_parts([self, true.denser(share), rough.denser(-share)])

    def symmetrized(self, order: int) -> "MassProperties":
        """The mean over so many equal turns about z. 0 is for every turn."""
        if order == 1:
            return self
        spread = self.spread + self.mass * np.outer(*[self.center * [1, 1, 0]] * 2)
        spread[2, :2] = spread[:2, 2] = 0
        if order != 2:
            spread[:2, :2] = np.eye(2) * np.trace(spread[:2, :2]) / 2
        return self.of_spread(self.mass, self.center * [0, 0, 1] + 0.0, spread)

    def snapped(self, tolerance: float) -> "MassProperties":
        """Without any asymmetry under this share of its radius of gyration, or of its moments."""
        center, inertia, moments = self.center.copy(), self.inertia.copy(), np.diag(self.inertia)
        center[:2] *= abs(center[:2]) > tolerance * np.sqrt(moments[2] / self.mass)
        inertia *= abs(inertia) > tolerance * moments.min()
        if abs(moments[0] - moments[1]) < tolerance * moments[0]:
            inertia[0, 0] = inertia[1, 1] = moments[:2].mean()
        return MassProperties(self.mass, center + 0.0, inertia + 0.0)

    @property
    def is_balanced(self) -> bool:
        """Whether its mass might be that of a solid of revolution about z."""
        transverse, _, axial = np.diag(self.inertia)
        even = (self.inertia == np.diag([transverse, transverse, axial])).all()
        return bool(even and not self.center[:2].any())


# A closed surface of triangles: its mass properties, and points strewn over it.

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
