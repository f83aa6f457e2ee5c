"""Builds a solid from a mesh's stored summary, without the mesh file or trimesh."""

from functools import lru_cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from sweep.bodies.body import Geometry, Solid
from sweep.bodies.hull.contacts import Hull, hull_of_mesh
from sweep.bodies.hull.convex import Convex
from sweep.bodies.mass import Floats, MassProperties, Triangles
from sweep.bodies.outline import supports_of
from sweep.bodies.schema import Mesh, MeshOptions
from sweep.bodies.smooth import smooth_pieces


class PlacedMesh(NamedTuple):
    """A stored mesh, and how it is placed in a body's frame."""

    stored: Mesh
    unit: float  # metres per stored unit of length
    upside_down: bool

    @property
    def signs(self) -> Any:
        return np.array([1, -1, -1] if self.upside_down else [1, 1, 1])  # half a turn about x

    def placed(self, points: Any) -> Floats:
        """Stored points (x, y, z) in the body's frame."""
        height = _height(self.stored) if self.upside_down else 0
        return self.unit * (np.array(points) * self.signs + [0, 0, height])

    def profile(self, points: Any) -> Floats:
        """Stored points (r, z) in the body's frame, in reverse order if it is upside down."""
        return self.placed(np.insert(points, 1, 0, axis=1))[:: self.signs[2], ::2]

    def triangles(self) -> Triangles | None:
        stored = Triangles.decoded(self.stored.triangles) if self.stored.triangles else None
        return Triangles(self.placed(stored.vertices), stored.faces) if stored else None

    def from_source(self, options: MeshOptions) -> Triangles | None:
        """The full mesh from the source file, if its path is known and the mesh is manifold."""
        if not self.stored.source:
            return None
        from sweep.bodies.mesh.summary import summarize

        mesh = summarize(Path(self.stored.source), options)[1]
        whole = Triangles(self.placed(mesh.vertices), np.array(mesh.faces))
        return None if whole.manifold().is_empty() else whole


@lru_cache(maxsize=32)
def mesh_solid(part: PlacedMesh) -> Solid:
    """The solid at density 1."""
    mesh, unit = part.stored, part.unit
    moments = np.diag([mesh.inertia_transverse, mesh.inertia_transverse, mesh.inertia_axial])
    properties = MassProperties(
        mesh.volume * unit**3,
        part.placed([*(mesh.offset or (0, 0)), mesh.center_of_mass]),
        np.array(mesh.inertia_tensor or moments) * np.outer(part.signs, part.signs) * unit**5,
    )
    triangles = None if mesh.section else part.triangles()
    if not mesh.outline:
        return Solid(properties, Geometry(triangles=triangles, fit_hull=partial(_hull, triangles)))
    supports = supports_of(smooth_pieces(part.profile(mesh.outline)))
    section = tuple(map(part.profile, mesh.section or ()))
    return Solid(properties, Geometry(supports, section, triangles))


@lru_cache(maxsize=32)  # bodies that differ only in their inserts share it
def _hull(triangles: Triangles) -> Hull:
    return hull_of_mesh(Convex.of(triangles.vertices))


@lru_cache(maxsize=32)
def _height(mesh: Mesh) -> float:
    if mesh.triangles and not mesh.section:
        return float(Triangles.decoded(mesh.triangles).vertices[:, 2].max())
    return max(z for _, z in mesh.outline or ())
