"""A smooth support function through a mesh's vertices, since facets eat a rolling body's rocking.

It is a biquadratic B-spline on two stereographic charts, one for each half of the directions. The
chart's point (u, v) stands for the vector m = (2u, 2v, ±(1 − u² − v²)), and holds the support
function h(m). For a point or a sphere that is a quadratic in u and v, and so exact.

The mesh's own support function is blurred by ever wider Gaussians, extrapolated so that they keep
quadratics. Each direction takes the widest that stays within the sag of the facets there (Lepski's
rule). So facets go, while edges, tips and changes of curvature stay.
"""

import numpy as np

from sweep.bodies.hull.convex import Sags, deepest
from sweep.bodies.mass import Floats

RESOLUTION = 64  # cells from a chart's pole to the equator
MARGIN = 2  # cells past the equator that are kept
SAMPLED = 2 * RESOLUTION  # cells from the pole, which leaves the blur room
WIDTHS = 2 ** np.arange(0, 4.6, 0.5)  # of the Gaussians, in cells
OUTLIER = 5  # sags: the most that any one direction may stray
SEAM = 0.1  # of ln √(u² + v²), to either side of the equator, over which the charts are blended


def fit_spline(points: Floats, sags: Sags) -> Floats:
    """The spline's coefficients, by chart (upper, lower), u and v."""
    from scipy import ndimage

    charts = [_smoothed(points, sags, _vectors(SAMPLED, side)) for side in (1, -1)]
    padding = 8  # for the prefilter to forget its edge
    half = RESOLUTION + MARGIN + padding
    u, v = np.mgrid[-half : half + 1, -half : half + 1] / RESOLUTION
    squared = np.maximum(u * u + v * v, 1 / 4)  # nearer the pole, the other chart has no say
    share = np.clip(np.log(squared) / (4 * SEAM) + 0.5, 0, 1)
    share = share**3 * (10 + share * (6 * share - 15))
    inverted = np.array([u, v]) / squared * RESOLUTION + SAMPLED
    inner, kept = slice(SAMPLED - half, SAMPLED + half + 1), slice(padding, -padding)
    blended = (
        (1 - share) * own[inner, inner] + share * squared * ndimage.map_coordinates(other, inverted)
        for own, other in (charts, charts[::-1])
    )
    return np.array([ndimage.spline_filter(each, order=2)[kept, kept] for each in blended])


def spline_depths(spline: Floats, ways: Floats) -> Floats:
    """The support function in these directions, which may have any length."""
    from scipy import ndimage

    scale = np.linalg.norm(ways, axis=1) + abs(ways[:, 2])
    places = ways[:, :2].T / scale * RESOLUTION + RESOLUTION + MARGIN
    upper, lower = (ndimage.map_coordinates(it, places, order=2, prefilter=False) for it in spline)
    return np.where(ways[:, 2] < 0, lower, upper) * scale / 2


def _vectors(half: int, side: int) -> Floats:
    u, v = np.mgrid[-half : half + 1, -half : half + 1] / RESOLUTION
    return np.stack([2 * u, 2 * v, side * (1 - u * u - v * v)], axis=-1)


def _smoothed(points: Floats, sags: Sags, vectors: Floats) -> Floats:
    from scipy.ndimage import gaussian_filter, minimum_filter

    flat, lengths = vectors.reshape(-1, 3), np.linalg.norm(vectors, axis=-1)
    touching = deepest(points.astype(np.float32), flat.astype(np.float32)).reshape(lengths.shape)
    faceted = (points[touching] * vectors).sum(axis=-1)
    # Less the nearest sphere, it is level enough at the chart's edge to be blurred there.
    terms = np.column_stack([flat, lengths.ravel()])
    sphere = (terms @ np.linalg.lstsq(terms[::37], faceted.ravel()[::37])[0]).reshape(lengths.shape)
    rest, sag2 = faceted - sphere, sags.take(touching).along(vectors) ** 2

    blurred = [gaussian_filter(rest, width, mode="nearest", truncate=5) for width in WIDTHS]
    result, last, allowed = rest.copy(), rest, np.ones(rest.shape, bool)
    for width, narrow, wide in zip(WIDTHS, blurred, blurred[1:], strict=False):
        level = 2 * narrow - wide
        # Judged over the blur's own width, so that a single large facet doesn't stop it.
        misfit2, usual2 = (level - rest) ** 2, gaussian_filter(sag2, width + 1)
        near = (gaussian_filter(misfit2, width + 1) < usual2) & (misfit2 < OUTLIER**2 * usual2)
        allowed &= minimum_filter(near, 2 * round(width) + 1)
        result += gaussian_filter(allowed.astype(float), width, mode="nearest") * (level - last)
        last = level
    return result + sphere
