"""From what is kept of a mesh to a solid."""

from typing import Any

import numpy as np

from sweep.bodies.hull import Convex, hull_of_mesh
from sweep.bodies.mass import Floats, MassProperties
from sweep.bodies.outline import supports_of
from sweep.bodies.schema import Mesh
from sweep.bodies.smooth import smooth_pieces
from sweep.bodies.solid import Geometry, Solid
from sweep.bodies.triangles import Triangles


def mesh_solid(mesh: Mesh, unit: float, upside_down: bool) -> Solid:
    """At density 1, where the mesh's unit of length is `unit` metres."""
    kept = Triangles.decoded(mesh.triangles) if mesh.triangles else None
    height = kept.vertices[:, 2].max() if kept else max(z for _, z in mesh.outline or ())
    signs = np.array([1, -1, -1] if upside_down else [1, 1, 1])  # half a turn about x

    def placed(points: Any) -> Floats:
        return unit * (np.array(points) * signs + [0, 0, height * upside_down])

    def placed_profile(points: Any) -> Floats:
        return placed(np.insert(points, 1, 0, axis=1))[:: signs[2], ::2]

    moments = [mesh.inertia_transverse, mesh.inertia_transverse, mesh.inertia_axial]
    properties = MassProperties(
        mesh.volume * unit**3,
        placed([*(mesh.offset or (0, 0)), mesh.center_of_mass]),
        np.array(mesh.inertia_tensor or np.diag(moments)) * np.outer(signs, signs) * unit**5,
    )
    triangles = Triangles(placed(kept.vertices), kept.faces) if kept else None
    if mesh.outline:
        supports = supports_of(smooth_pieces(placed_profile(mesh.outline)))
        section = tuple(map(placed_profile, mesh.section or ()))
        return Solid(properties, Geometry(supports, section, triangles))
    assert triangles
    vertices = triangles.vertices
    geometry = Geometry(triangles=triangles, fit_hull=lambda: hull_of_mesh(Convex.of(vertices)))
    return Solid(properties, geometry)
