"""From what is kept of a mesh to a solid."""

from functools import lru_cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from sweep.bodies.hull import Convex, Hull, hull_of_mesh
from sweep.bodies.mass import Floats, MassProperties
from sweep.bodies.mesh.keep import whole_mesh
from sweep.bodies.outline import supports_of
from sweep.bodies.schema import Mesh, Reading
from sweep.bodies.smooth import smooth_pieces
from sweep.bodies.solid import Geometry, Solid
from sweep.bodies.triangles import Triangles


class MeshPart(NamedTuple):
    """A mesh in a body's frame."""

    kept: Mesh
    unit: float  # of its lengths, in metres
    upside_down: bool

    @property
    def signs(self) -> Any:
        return np.array([1, -1, -1] if self.upside_down else [1, 1, 1])  # half a turn about x

    def placed(self, points: Any) -> Floats:
        height = _height(self.kept) if self.upside_down else 0
        return self.unit * (np.array(points) * self.signs + [0, 0, height])

    def profile(self, points: Any) -> Floats:
        """The same for points (r, z)."""
        return self.placed(np.insert(points, 1, 0, axis=1))[:: self.signs[2], ::2]

    def triangles(self) -> Triangles | None:
        kept = Triangles.decoded(self.kept.triangles) if self.kept.triangles else None
        return Triangles(self.placed(kept.vertices), kept.faces) if kept else None

    def whole(self, reading: Reading) -> Triangles | None:
        """Every triangle of its file, if it came from one and booleans can work on them."""
        if not self.kept.source:
            return None
        read = whole_mesh(Path(self.kept.source), reading)
        whole = Triangles(self.placed(read.vertices), read.faces)
        return None if whole.manifold().is_empty() else whole


@lru_cache(maxsize=32)
def mesh_solid(mesh: Mesh, unit: float, upside_down: bool) -> Solid:
    """At density 1."""
    part = MeshPart(mesh, unit, upside_down)
    moments = [mesh.inertia_transverse, mesh.inertia_transverse, mesh.inertia_axial]
    signs = np.outer(part.signs, part.signs)
    properties = MassProperties(
        mesh.volume * unit**3,
        part.placed([*(mesh.offset or (0, 0)), mesh.center_of_mass]),
        np.array(mesh.inertia_tensor or np.diag(moments)) * signs * unit**5,
    )
    triangles = None if mesh.section else part.triangles()
    if mesh.outline:
        supports = supports_of(smooth_pieces(part.profile(mesh.outline)))
        section = tuple(map(part.profile, mesh.section or ()))
        return Solid(properties, Geometry(supports, section, triangles))
    assert triangles
    return Solid(properties, Geometry(triangles=triangles, fit_hull=partial(_hull, triangles)))


@lru_cache(maxsize=32)
def _hull(triangles: Triangles) -> Hull:
    """Bodies that differ only in their inserts share it."""
    return hull_of_mesh(Convex.of(triangles.vertices))


@lru_cache(maxsize=32)
def _height(mesh: Mesh) -> float:
    if mesh.triangles and not mesh.section:
        return float(Triangles.decoded(mesh.triangles).vertices[:, 2].max())
    return max(z for _, z in mesh.outline or ())
