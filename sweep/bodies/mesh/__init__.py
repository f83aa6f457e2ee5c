"""STL and OBJ files: what is kept of one, and the solid that this stands for."""

from sweep.bodies.mesh.keep import NOTABLE_DEVIATION, read_mesh
from sweep.bodies.mesh.solid import mesh_solid

__all__ = ["NOTABLE_DEVIATION", "mesh_solid", "read_mesh"]
