"""Mesh files: what is kept of one, and the solid that this stands for."""

from sweep.bodies.mesh.axis import hull_deviation
from sweep.bodies.mesh.keep import MAX_HULL_DEVIATION, NOTABLE_DEVIATION, read_mesh
from sweep.bodies.mesh.solid import MeshPart, mesh_solid

__all__ = [
    "MAX_HULL_DEVIATION",
    "NOTABLE_DEVIATION",
    "MeshPart",
    "hull_deviation",
    "mesh_solid",
    "read_mesh",
]
