"""Support functions of sets of points.

The support function h(d) is the greatest p·d over the points p. With d pointing down, it is the
depth of the lowest point below the origin, so its values are called depths here.
"""

import numpy as np

from sweep.bodies.mass import Floats, Indices

MAX_HULL_DEVIATION = 0.01  # a hull whose `hull_deviation` is smaller counts as round
CONTACT_JUMP = 0.15  # of the radius: a contact that moves this far between tilts has left the tip
CHUNK = 2**21  # the most dot products that are held at once
TILTS = np.radians(np.arange(2, 180, 2))
AZIMUTHS = np.radians(np.arange(120) * 3 + 1)


def fibonacci_sphere(count: int) -> Floats:
    """Unit vectors that are spread evenly over all directions."""
    z, longitude = np.linspace(-1, 1, count), np.arange(count) * np.pi * (3 - np.sqrt(5))
    radius = np.sqrt(1 - z * z)
    return np.column_stack([radius * np.cos(longitude), radius * np.sin(longitude), z])


def down_directions(tilts: Floats, azimuths: Floats) -> Floats:
    """The unit vector towards the floor in the body's frame. The two arguments broadcast."""
    parts = np.sin(tilts) * np.cos(azimuths), np.sin(tilts) * np.sin(azimuths), -np.cos(tilts)
    return np.stack(np.broadcast_arrays(*parts), axis=-1)


def deepest(points: Floats, directions: Floats) -> Indices:
    """The index of the point that reaches furthest in each direction."""
    parts = np.array_split(directions, 1 + len(directions) * len(points) // CHUNK)
    return np.concatenate([(part @ points.T).argmax(axis=1) for part in parts])


def depths(points: Floats, directions: Floats) -> Floats:
    return (points[deepest(points, directions)] * directions).sum(axis=1)


def hull_deviation(vertices: Floats) -> float:
    """How far the convex hull strays from a solid of revolution about z, over its radius."""
    down, lowest = _lowest_vertices(vertices)
    spread = np.ptp((down * lowest).sum(axis=-1), axis=1)
    return float(spread.max() / np.hypot(*vertices[:, :2].T).max())


def middle_of_lower_end(vertices: Floats) -> Floats:
    """The x and y of the lower tip, from the support function's first harmonic in azimuth."""
    down, lowest = _lowest_vertices(vertices)
    level = np.column_stack([np.cos(AZIMUTHS), np.sin(AZIMUTHS)])
    contacts = np.column_stack([(lowest[..., :2] * level).sum(-1).mean(1), lowest[..., 2].mean(1)])
    jumps = np.linalg.norm(np.diff(contacts, axis=0), axis=1) > CONTACT_JUMP * contacts[:, 0].max()
    tip = slice(max(1, np.append(jumps, True).argmax()))  # the tilts before the first jump
    harmonics, sines = 2 * (down * lowest).sum(axis=-1) @ level / len(level), np.sin(TILTS)
    return sines[tip] @ harmonics[tip] / (sines[tip] @ sines[tip])


def _lowest_vertices(vertices: Floats) -> tuple[Floats, Floats]:
    """The downward direction and the lowest vertex, each by tilt and azimuth."""
    from scipy.spatial import ConvexHull

    outer, down = vertices[ConvexHull(vertices).vertices], down_directions(TILTS[:, None], AZIMUTHS)
    return down, outer[deepest(outer, down.reshape(-1, 3))].reshape(down.shape)
