"""Mass properties, and the closed surfaces of triangles that they are integrated over."""

import base64
import io
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]
Mask = NDArray[np.bool_]

PLASTIC_RATIO = 1.324717957244746  # generates R2, a low-discrepancy sequence in the plane


class MassProperties(NamedTuple):
    mass: float
    center: Floats
    inertia: Floats  # the tensor about the centre of mass

    @classmethod
    def of_rings(cls, mass: Floats, radius_squared: Floats, z: Floats) -> "MassProperties":
        """The sum of flat rings about the z axis, each with its mean squared radius."""
        total = float(mass.sum())
        center = float((mass * z).sum()) / total
        axial = float((mass * radius_squared).sum())
        transverse = axial / 2 + float((mass * (z - center) ** 2).sum())
        return cls(total, np.array([0, 0, center]), np.diag([transverse, transverse, axial]))

    @classmethod
    def of_second_moment(cls, mass: float, center: Floats, moment: Floats) -> "MassProperties":
        return cls(mass, center, np.trace(moment) * np.eye(3) - moment)

    @classmethod
    def of_parts(cls, parts: Sequence["MassProperties"]) -> "MassProperties":
        """The sum of parts, by the parallel axis theorem. A part of negative mass is removed."""
        if len(parts) == 1:
            return parts[0]
        mass = sum(part.mass for part in parts)
        center = np.sum([part.mass * part.center for part in parts], axis=0) / mass
        arms = [(part, part.center - center) for part in parts]
        moments = [part.second_moment + part.mass * np.outer(arm, arm) for part, arm in arms]
        return cls.of_second_moment(mass, center, np.sum(moments, axis=0))

    @property
    def second_moment(self) -> Floats:
        """∫r rᵀ dm about the centre of mass."""
        return np.trace(self.inertia) / 2 * np.eye(3) - self.inertia

    @property
    def is_balanced(self) -> bool:
        """Whether a solid of revolution about z could have these mass properties."""
        transverse, _, axial = np.diag(self.inertia)
        is_symmetric = (self.inertia == np.diag([transverse, transverse, axial])).all()
        return bool(is_symmetric and not self.center[:2].any())

    def times(self, density: float) -> "MassProperties":
        return MassProperties(self.mass * density, self.center, self.inertia * density)

    def corrected(self, rough: "MassProperties", exact: "MassProperties") -> "MassProperties":
        """Add this part's share, by mass, of the whole solid's faceting error, exact − rough."""
        share = self.mass / rough.mass
        return self.of_parts([self, exact.times(share), rough.times(-share)])

    def symmetrized(self, order: int) -> "MassProperties":
        """The mean over `order` equal rotations about z, or over all angles if it is 0."""
        if order == 1:
            return self
        offset = self.center * [1, 1, 0]
        moment = self.second_moment + self.mass * np.outer(offset, offset)
        moment[2, :2] = moment[:2, 2] = 0
        if order != 2:
            moment[:2, :2] = np.eye(2) * np.trace(moment[:2, :2]) / 2
        return self.of_second_moment(self.mass, self.center * [0, 0, 1] + 0.0, moment)

    def snapped(self, tolerance: float) -> "MassProperties":
        """A copy in which asymmetries about z below a relative tolerance are exactly zero."""
        center, inertia, moments = self.center.copy(), self.inertia.copy(), np.diag(self.inertia)
        center[:2] *= abs(center[:2]) > tolerance * np.sqrt(moments[2] / self.mass)
        inertia *= abs(inertia) > tolerance * moments.min()
        if abs(moments[0] - moments[1]) < tolerance * moments[0]:
            inertia[0, 0] = inertia[1, 1] = moments[:2].mean()
        return MassProperties(self.mass, center + 0.0, inertia + 0.0)  # + 0.0 turns -0.0 into 0.0


class Patches(NamedTuple):
    """Small pieces of a surface, for quadrature."""

    points: Floats
    normals: Floats
    areas: Floats


@dataclass(frozen=True, eq=False)
class Triangles:
    """A closed triangle mesh. Unlike trimesh's, it costs nothing to import."""

    vertices: Floats
    faces: Indices  # anticlockwise from outside

    @classmethod
    def of_trimesh(cls, mesh: Any) -> "Triangles":
        return cls(np.array(mesh.vertices), np.array(mesh.faces))

    @classmethod
    def of_manifold(cls, solid: Any) -> "Triangles":
        mesh = solid.to_mesh64()
        return cls(np.array(mesh.vert_properties)[:, :3], np.array(mesh.tri_verts, np.intp))

    def manifold(self) -> Any:
        from manifold3d import Manifold, Mesh64

        return Manifold(
            Mesh64(np.array(self.vertices, order="C"), np.array(self.faces, np.uint64, order="C"))
        )

    @classmethod
    def decoded(cls, text: str) -> "Triangles":
        with np.load(io.BytesIO(base64.b64decode(text))) as arrays:
            return cls(arrays["vertices"].astype(float), arrays["faces"].astype(np.intp))

    def encoded(self) -> str:
        """NumPy's .npz in base 64, which is a tenth as long in JSON as the numbers are."""
        vertices, faces = self.vertices.astype("<f4"), self.faces.astype("<i4")
        np.savez_compressed(file := io.BytesIO(), vertices=vertices, faces=faces)
        return base64.b64encode(file.getvalue()).decode()

    @property
    def corners(self) -> Floats:
        return self.vertices[self.faces]

    def moved(self, shift: Floats) -> "Triangles":
        return Triangles(self.vertices + shift, self.faces)

    def transformed(self, matrix: Floats) -> "Triangles":
        """The image under a 4 × 4 matrix. A mirror image has its corners in reverse order."""
        sense = -1 if np.linalg.det(matrix) < 0 else 1
        return Triangles(self.vertices @ matrix[:3, :3].T + matrix[:3, 3], self.faces[:, ::sense])

    def with_faces(self, faces: Indices) -> "Triangles":
        """These faces, with only the vertices that they use."""
        used, corners = np.unique(faces.ravel(), return_inverse=True)
        return Triangles(self.vertices[used], corners.reshape(-1, 3))

    def mass_properties(self) -> MassProperties:
        """The mass properties at density 1, as a sum over signed tetrahedra."""
        apex = self.vertices.mean(axis=0)
        corners = self.corners - apex
        volumes, sums = np.linalg.det(corners) / 6, corners.sum(axis=1)
        center = volumes @ sums / 4 / volumes.sum()
        points = np.concatenate([corners, sums[:, None]], axis=1)
        moment = (points * (volumes / 20)[:, None, None]).reshape(-1, 3).T @ points.reshape(-1, 3)
        moment -= volumes.sum() * np.outer(center, center)
        return MassProperties.of_second_moment(float(volumes.sum()), center + apex, moment)

    def shells(self) -> list[tuple[float, Indices]]:
        """The volume and the faces of each connected surface. A cavity's volume is negative."""
        starts, ends = self.faces[:, :2].ravel(), self.faces[:, 1:].ravel()
        labels = connected_components(len(self.vertices), starts, ends)[self.faces[:, 0]]
        order = np.argsort(labels, kind="stable")
        firsts = np.flatnonzero(np.diff(labels[order], prepend=-1))
        volumes = np.add.reduceat(np.linalg.det(self.corners - self.vertices[0])[order] / 6, firsts)
        return list(zip(volumes.tolist(), np.split(self.faces[order], firsts[1:]), strict=True))

    def sample(self, count: int) -> Patches:
        """A quasi-random sample of the surface, as patches of equal area."""
        corners, index = self.corners, np.arange(count) + 0.5
        normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
        areas = np.linalg.norm(normals, axis=1) / 2
        face = np.searchsorted(np.cumsum(areas), index / count * areas.sum())
        depth, across = np.sqrt(index / PLASTIC_RATIO % 1), index / PLASTIC_RATIO**2 % 1
        weights = np.column_stack([1 - depth, depth * across, depth * (1 - across)])
        points = (weights[:, :, None] * corners[face]).sum(axis=1)
        unit_normals = normals[face] / (2 * areas[face, None])
        return Patches(points, unit_normals, np.full(count, areas.sum() / count))


def lowest_part(parts: Sequence[Triangles]) -> int:
    """The index of the part that meets the floor: of those in a flat end, the one at its rim."""
    heights = np.concatenate([each.vertices[:, 2] for each in parts])
    level = heights.min() + 1e-5 * np.ptp(heights)
    ends = (each.vertices[each.vertices[:, 2] < level, :2] for each in parts)
    return int(np.argmax([np.hypot(*each.T).max(initial=-1) for each in ends]))


def connected_components(count: int, starts: Indices, ends: Indices) -> Indices:
    """A label for each of `count` vertices, shared by all that these edges connect."""
    from scipy.sparse import coo_array, csgraph

    links = coo_array((np.ones(len(starts)), (starts, ends)), shape=(count, count))
    return csgraph.connected_components(links, directed=False)[1]
