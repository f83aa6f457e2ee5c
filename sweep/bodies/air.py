"""The air's drag torque on a body that rotates about x, y or z, integrated over its outer surface.

At a distance r from the axis, at a rate ω, the laminar boundary layer shears the surface with
0.616·r·ω^1.5·√(ρμ·|n·axis|) + 2μω. The first term is von Kármán's for a disc, scaled by how fast
the flow spreads, and the second is Stokes's. Where the surface has a normal velocity u, it also
meets a flat plate's pressure, ½·C·ρu². A round body that spins about its axis has u = 0.
In a near vacuum the shear is no more than the molecules can carry off, ρ·c·rω/4 at a mean speed c.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from sweep.bodies.body import Body, loops_of, whole_section
from sweep.bodies.mass import Floats, Patches, Triangles

VISCOSITY = 1.81e-5  # Pa s, of air at 20 °C and any pressure
MOLECULAR_SPEED = 463  # m/s, the mean in air at 20 °C
KARMAN = 0.616  # the shear on a rotating disc
PLATE = 1.2  # a flat plate's drag coefficient
PATCHES = 20_000  # quadrature points on a triangle mesh
AZIMUTHS = (np.arange(32) + 0.5) * np.pi / 16


class AirDrag(NamedTuple):
    """The torques about x, y and z, at 1 rad/s and a density of 1 kg/m³."""

    viscous: Floats  # grows as ω
    boundary_layer: Floats  # as ω^1.5 √ρ
    pressure: Floats  # as ω² ρ
    molecular: Floats  # as ω ρ. It takes the viscous torque's place where it is the smaller


def air_drag(body: Body) -> AirDrag:
    return drag_about(body.center, outer_surface(body))


def outer_surface(body: Body) -> Patches:
    if triangles := body.geometry.triangles:
        outer = [faces for volume, faces in triangles.shells() if volume > 0]  # not the cavities
        return Triangles(triangles.vertices, np.vstack(outer)).sample(PATCHES)
    return _revolved_patches(body)


def drag_about(center: Any, surface: Patches, sqrt: Callable[[Any], Any] = np.sqrt) -> AirDrag:
    """The drag on a surface that turns about `center`, which may be traced by JAX."""
    points, normals, areas = surface
    points, after, before = points - center[None], np.array([1, 2, 0]), np.array([2, 0, 1])
    radii2 = points[:, after] ** 2 + points[:, before] ** 2
    normal_speeds = points[:, after] * normals[:, before] - points[:, before] * normals[:, after]
    return AirDrag(
        viscous=2 * VISCOSITY * areas @ sqrt(radii2),
        boundary_layer=KARMAN * areas @ (radii2 * np.sqrt(VISCOSITY * abs(normals))),
        pressure=PLATE / 4 * areas @ abs(normal_speeds) ** 3,  # half is windward
        molecular=MOLECULAR_SPEED / 4 * areas @ radii2,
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
