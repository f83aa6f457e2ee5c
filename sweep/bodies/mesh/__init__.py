"""Mesh files: what is kept of one, and the solid that this stands for."""

from sweep.bodies.mesh.axis import hull_deviation
from sweep.bodies.mesh.stored import (
    MAX_HULL_DEVIATION,
    NOTABLE_DEVIATION,
    MeshPart,
    mesh_solid,
    read_mesh,
)

__all__ = [
    "MAX_HULL_DEVIATION",
    "NOTABLE_DEVIATION",
    "MeshPart",
    "hull_deviation",
    "mesh_solid",
    "read_mesh",
]
