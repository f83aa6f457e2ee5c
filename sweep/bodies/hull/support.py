"""Support functions of sets of points.

The support function h(d) is the greatest p·d over the points p. With d pointing down, it is the
depth of the lowest point below the origin, so its values are called depths here.
"""

import numpy as np

from sweep.bodies.mass import Floats, Indices

# The limits of a round hull, in its radius. validation/roundness.py measures what they change.
MAX_HULL_DEVIATION = 0.02  # which leaves room for the facets of a coarse export
MAX_HARMONIC = 0.0025  # the amplitude of a wave round it: an outline that is 0.5% oval
MIN_SIDES = 20  # a polygon with fewer is meant as one, and with more it is a circle's export
CONTACT_JUMP = 0.15  # of the radius: a contact that moves this far between tilts has left the tip
CHUNK = 2**17  # the most dot products that are held at once, so that they stay in the cache
SAMPLE = 1000  # vertices that give a lower bound on a depth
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
    return float(np.ptp(_relative_depths(vertices), axis=1).max())


def has_round_hull(vertices: Floats) -> bool:
    """Whether the floor can't tell the convex hull from a solid of revolution about z.

    An oval or a polygon shows as one low harmonic of the support function in azimuth. The facets
    of an export have higher ones, and those of a decimated mesh spread thinly over all.
    """
    found = _relative_depths(vertices)
    harmonics = 2 * abs(np.fft.rfft(found))[:, 2:MIN_SIDES] / len(AZIMUTHS)
    return bool(np.ptp(found, axis=1).max() < MAX_HULL_DEVIATION and harmonics.max() < MAX_HARMONIC)


def _relative_depths(vertices: Floats) -> Floats:
    """The support function by tilt and azimuth, over the radius."""
    down, lowest = _lowest_vertices(vertices)
    return (down * lowest).sum(axis=-1) / np.hypot(*vertices[:, :2].T).max()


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
    radii, lowest = np.hypot(*outer[:, :2].T), []
    for tilt, ring in zip(TILTS, down, strict=True):
        # Skip the vertices that at no azimuth reach as far as a sample of them does at all.
        reaches = radii * np.sin(tilt) - outer[:, 2] * np.cos(tilt)
        least = depths(outer[:: 1 + len(outer) // SAMPLE], ring).min()
        candidates = outer[reaches >= least - 1e-9 * radii.max()]
        lowest.append(candidates[deepest(candidates, ring)])
    return down, np.array(lowest)
