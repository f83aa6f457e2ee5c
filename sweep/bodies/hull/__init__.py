"""The convex hull of a body that isn't round, as the support functions of up to four contacts."""

from sweep.bodies.hull.convex import Convex, Face, depths, directions, resting_faces
from sweep.bodies.hull.fit import hull_of_mesh, hull_of_parts, misfit_probes
from sweep.bodies.hull.parts import Ellipsoid, Hull, Slot

__all__ = [
    "Convex",
    "Ellipsoid",
    "Face",
    "Hull",
    "Slot",
    "depths",
    "directions",
    "hull_of_mesh",
    "hull_of_parts",
    "misfit_probes",
    "resting_faces",
]
