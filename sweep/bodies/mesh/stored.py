"""Builds a solid from a mesh's stored summary, without the mesh file or trimesh."""

from functools import lru_cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from sweep.bodies.body import Geometry, Solid
from sweep.bodies.hull.contacts import Hull, hull_of_mesh
from sweep.bodies.hull.convex import Convex
from sweep.bodies.mass import Floats, MassProperties, Triangles
from sweep.bodies.outline import Piece, supports_of
from sweep.bodies.schema import Insert, Mesh, MeshOptions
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

    def triangles(self, insert: Insert | None = None) -> Triangles | None:
        text = (insert or self.stored).triangles
        stored = Triangles.decoded(text) if text else None
        return Triangles(self.placed(stored.vertices), stored.faces) if stored else None

    def from_source(self, options: MeshOptions) -> list[Triangles]:
        """The full mesh and its inserts, if the source file is known and they are manifold."""
        if not self.stored.source:
            return []
        from sweep.bodies.mesh.contents import source_parts

        found = source_parts(Path(self.stored.source), options, bool(self.stored.inserts))
        parts = [Triangles(self.placed(each.vertices), each.faces) for each in found]
        return [] if any(each.manifold().is_empty() for each in parts) else parts


@lru_cache(maxsize=32)
def mesh_solid(part: PlacedMesh) -> Solid:
    """The solid at density 1."""
    mesh, unit = part.stored, part.unit
    moments = np.diag([mesh.inertia_transverse, mesh.inertia_transverse, mesh.inertia_axial])
    center = (*(mesh.offset or (0, 0)), mesh.center_of_mass)
    inertia = np.array(mesh.inertia_tensor or moments)
    if mesh.measured:
        center, inertia = mesh.measured.center, mesh.volume * np.array(mesh.measured.inertia)
    inertia = inertia * np.outer(part.signs, part.signs) * unit**5
    properties = MassProperties(mesh.volume * unit**3, part.placed(center), inertia)
    triangles = None if mesh.section else part.triangles()
    if not mesh.outline:
        geometry = Geometry(triangles=triangles, fit_hull=partial(_hull, triangles))
        return Solid(properties, properties.mass, geometry)
    outline = part.profile(mesh.outline)
    pieces = [*map(Piece.corner, outline)] if mesh.has_corners else smooth_pieces(outline)
    supports = supports_of(pieces)
    section = tuple(map(part.profile, mesh.section or ()))
    return Solid(properties, properties.mass, Geometry(supports, section, triangles))


@lru_cache(maxsize=32)  # bodies that differ only in their inserts share it
def _hull(triangles: Triangles) -> Hull:
    return hull_of_mesh(Convex.of(triangles.vertices))


@lru_cache(maxsize=32)
def _height(mesh: Mesh) -> float:
    if mesh.triangles and not mesh.section:
        return float(Triangles.decoded(mesh.triangles).vertices[:, 2].max())
    return max(z for _, z in mesh.outline or ())
