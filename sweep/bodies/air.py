"""The air's drag torque on a body that rotates about x, y or z, integrated over its outer surface.

At a distance r from the axis, at a rate ω, the laminar boundary layer shears the surface with
0.616·r·ω^1.5·√(ρμ·|n·axis|) + 2μω. The first term is von Kármán's for a disc, scaled by how fast
the flow spreads, and the second is Stokes's. Where the surface has a normal velocity u, it also
meets a flat plate's pressure, ½·C·ρu². A round body that spins about its axis has u = 0.
"""

from typing import NamedTuple

import numpy as np

from sweep.bodies.body import Body, loops_of, whole_section
from sweep.bodies.mass import Floats, Patches, Triangles

VISCOSITY = 1.81e-5  # Pa s, of air at 20 °C and any pressure
KARMAN = 0.616  # the shear on a rotating disc
PLATE = 1.2  # a flat plate's drag coefficient
PATCHES = 20_000  # quadrature points on a triangle mesh
AZIMUTHS = (np.arange(32) + 0.5) * np.pi / 16


class AirDrag(NamedTuple):
    """The torques about x, y and z, at 1 rad/s and a density of 1 kg/m³."""

    viscous: Floats  # grows as ω
    boundary_layer: Floats  # as ω^1.5 √ρ
    pressure: Floats  # as ω² ρ


def air_drag(body: Body) -> AirDrag:
    if triangles := body.geometry.triangles:
        outer = [faces for volume, faces in triangles.shells() if volume > 0]  # not the cavities
        points, normals, areas = Triangles(triangles.vertices, np.vstack(outer)).sample(PATCHES)
    else:
        points, normals, areas = _revolved_patches(body)
    points = points - body.center
    radii2 = (points**2).sum(axis=1, keepdims=True) - points**2
    return AirDrag(
        viscous=2 * VISCOSITY * areas @ np.sqrt(radii2),
        boundary_layer=KARMAN * areas @ (radii2 * np.sqrt(VISCOSITY * abs(normals))),
        pressure=PLATE / 4 * areas @ abs(np.cross(points, normals)) ** 3,  # half is windward
    )


def _revolved_patches(body: Body) -> Patches:
    import shapely

    # Sealed hollows are filled, since their air turns with the body.
    exteriors = shapely.get_exterior_ring(shapely.get_parts(whole_section(body.geometry.section)))
    filled = shapely.union_all(shapely.polygons(exteriors))
    loops = loops_of(shapely.segmentize(filled, body.reach / 100))
    r, z = np.vstack([(loop[1:] + loop[:-1]) / 2 for loop in loops]).T
    dr, dz = np.vstack([np.diff(loop, axis=0) for loop in loops]).T
    lengths = np.hypot(dr, dz)

    def revolved(radial: Floats, axial: Floats) -> Floats:
        level = np.outer(radial, np.cos(AZIMUTHS)), np.outer(radial, np.sin(AZIMUTHS))
        return np.stack(np.broadcast_arrays(*level, axial[:, None]), axis=-1).reshape(-1, 3)

    # Half of 2πr, since both halves of the section sweep each ring.
    areas = np.repeat(np.pi * abs(r) * lengths / len(AZIMUTHS), len(AZIMUTHS))
    return Patches(revolved(r, z), revolved(dz / lengths, -dr / lengths), areas)
