"""Finding the axis of a mesh that may be a solid of revolution.

Every normal of such a solid meets its axis, so the normals have no moment about it. The axis is the
line about which their moments are least. Unlike the principal axes of inertia, this works for a
tippe top, whose three moments are nearly equal, and for a top that is out of balance.
"""

from typing import Any

import numpy as np

from sweep.bodies.hull.convex import deepest
from sweep.bodies.mass import Floats

TILTS = np.radians(np.arange(2, 180, 2))
AZIMUTHS = np.radians(np.arange(120) * 3 + 1)
REWEIGHTINGS = 4
LEVEL = 0.35  # the sine of 20°: an axis that rises less says nothing of which end is up
LEAP = 0.15  # of the radius: a contact that moves this far from one tilt to the next is elsewhere


def stand_on_axis(mesh: Any, through_center: bool) -> Floats:
    """Moves a trimesh so that its axis is z and its lowest point is at z = 0. Gives the axis.

    An axis that needn't pass through the centre of mass passes through the middle of the lower end.
    """
    import trimesh

    mesh.apply_translation(-mesh.center_mass)
    normals, weights = mesh.face_normals, mesh.area_faces
    for _ in range(1 if through_center else REWEIGHTINGS):
        moments = np.cross(mesh.triangles_center, normals)
        if not through_center:  # less what a shift of the line explains
            weighted = normals.T * weights
            moments -= normals @ np.linalg.lstsq(weighted @ normals, weighted @ moments)[0]
        axis = np.linalg.eigh((moments.T * weights) @ moments).eigenvectors[:, 0]
        # The walls of a pocket off the axis would tilt it.
        misfits = (moments @ axis) ** 2
        usual = np.average(misfits, weights=weights) + (1e-6 * mesh.scale) ** 2
        weights = mesh.area_faces / (1 + misfits / (4 * usual)) ** 2
    # Up is the end towards the file's +z; for an axis that lies level, +y, and then +x.
    axis *= next(np.sign(part) for part in axis[::-1] if abs(part) > LEVEL)
    mesh.apply_transform(trimesh.geometry.align_vectors(axis, [0, 0, 1]))
    middle = (0, 0) if through_center else middle_of_lower_end(mesh.vertices)
    mesh.apply_translation(-np.array([*middle, mesh.bounds[0, 2]]))
    return axis


def middle_of_lower_end(vertices: Floats) -> Floats:
    """Its x and y, from the first harmonic of the support function over the tilts of that end."""
    ways, touching = _rings(vertices)
    level = np.column_stack([np.cos(AZIMUTHS), np.sin(AZIMUTHS)])
    contacts = np.column_stack(
        [(touching[..., :2] * level).sum(-1).mean(1), touching[..., 2].mean(1)]
    )
    leaps = np.linalg.norm(np.diff(contacts, axis=0), axis=1) > LEAP * contacts[:, 0].max()
    own = slice(max(1, np.append(leaps, True).argmax()))  # the last before a leap may be a mixture
    harmonics, sines = 2 * (ways * touching).sum(axis=-1) @ level / len(level), np.sin(TILTS)
    return sines[own] @ harmonics[own] / (sines[own] @ sines[own])


def hull_deviation(vertices: Floats) -> float:
    """How far the convex hull strays from a round one about z, over its radius."""
    ways, touching = _rings(vertices)
    depths = (ways * touching).sum(axis=-1)
    return float(np.ptp(depths, axis=1).max() / np.hypot(*vertices[:, :2].T).max())


def _rings(vertices: Floats) -> tuple[Floats, Floats]:
    """By tilt and azimuth: the way down, and the lowest vertex."""
    from scipy.spatial import ConvexHull

    outer, sin = vertices[ConvexHull(vertices).vertices], np.sin(TILTS)[:, None]
    parts = sin * np.cos(AZIMUTHS), sin * np.sin(AZIMUTHS), -np.cos(TILTS)[:, None]
    ways = np.stack(np.broadcast_arrays(*parts), axis=-1)
    return ways, outer[deepest(outer, ways.reshape(-1, 3))].reshape(ways.shape)
