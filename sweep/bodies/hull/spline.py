"""A smooth support function through a mesh's vertices, since facets damp a rolling body's rocking.

It is a biquadratic B-spline on two stereographic charts, one for each half of the directions. The
chart's point (u, v) stands for the vector m = (2u, 2v, ±(1 − u² − v²)), and holds the support
function h(m). For a point or a sphere that is a quadratic in u and v, and so exact.

The faceted support function is blurred by ever wider Gaussians, with Richardson extrapolation so
that quadratics are unchanged. Each direction takes the widest that stays within the sag of the
facets there (Lepski's rule). That removes facets, and preserves edges and tips.
"""

import numpy as np

from sweep.bodies.hull.convex import Sags
from sweep.bodies.hull.support import deepest
from sweep.bodies.mass import Floats, Indices

RESOLUTION = 64  # cells from a chart's pole to the equator
MARGIN = 2  # cells past the equator that are stored
SAMPLED = 2 * RESOLUTION  # cells from the pole that are sampled, with room for the blur
WIDTHS = 2 ** np.arange(0, 4.6, 0.5)  # of the Gaussians, in cells
OUTLIER = 5  # the largest deviation in any one direction, in sags
SEAM = 0.1  # of ln √(u² + v²), to either side of the equator, over which the charts are blended


def fit_spline(points: Floats, sags: Sags, chosen: Indices) -> Floats:
    """The coefficients of the spline through the chosen points, by chart (upper, lower), u, v."""
    from scipy import ndimage

    charts = [_smoothed(points, sags, chosen, side) for side in (1, -1)]
    padding = 8  # cells over which the prefilter's boundary effect decays
    half = RESOLUTION + MARGIN + padding
    u, v = np.mgrid[-half : half + 1, -half : half + 1] / RESOLUTION
    squared = np.maximum(u * u + v * v, 1 / 4)  # nearer the pole, the other chart has no weight
    share = np.clip(np.log(squared) / (4 * SEAM) + 0.5, 0, 1)
    share = share**3 * (10 + share * (6 * share - 15))  # smootherstep
    inverted = np.array([u, v]) / squared * RESOLUTION + SAMPLED
    inner, cropped = slice(SAMPLED - half, SAMPLED + half + 1), slice(padding, -padding)
    blended = (
        (1 - share) * own[inner, inner] + share * squared * ndimage.map_coordinates(other, inverted)
        for own, other in (charts, charts[::-1])
    )
    return np.array([ndimage.spline_filter(each, order=2)[cropped, cropped] for each in blended])


def spline_depths(spline: Floats, directions: Floats) -> Floats:
    """The support function in these directions, which may have any length."""
    from scipy import ndimage

    scale = np.linalg.norm(directions, axis=1) + abs(directions[:, 2])
    places = directions[:, :2].T / scale * RESOLUTION + RESOLUTION + MARGIN
    upper, lower = (ndimage.map_coordinates(it, places, order=2, prefilter=False) for it in spline)
    return np.where(directions[:, 2] < 0, lower, upper) * scale / 2


def _smoothed(points: Floats, sags: Sags, chosen: Indices, side: int) -> Floats:
    """The blurred support function on the upper (1) or the lower (-1) chart."""
    from scipy.ndimage import gaussian_filter, minimum_filter

    u, v = np.mgrid[-SAMPLED : SAMPLED + 1, -SAMPLED : SAMPLED + 1] / RESOLUTION
    vectors = np.stack([2 * u, 2 * v, side * (1 - u * u - v * v)], axis=-1)
    flat, lengths = vectors.reshape(-1, 3), np.linalg.norm(vectors, axis=-1)
    found = deepest(points[chosen].astype(np.float32), flat.astype(np.float32))
    touching = chosen[found].reshape(lengths.shape)
    faceted = (points[touching] * vectors).sum(axis=-1)
    # With the best-fitting sphere subtracted, the rest is flat enough to blur at the chart's edge.
    terms = np.column_stack([flat, lengths.ravel()])
    sphere = (terms @ np.linalg.lstsq(terms[::37], faceted.ravel()[::37])[0]).reshape(lengths.shape)
    rest, sag2 = faceted - sphere, sags.along(touching, vectors) ** 2

    blurred = [gaussian_filter(rest, width, mode="nearest", truncate=5) for width in WIDTHS]
    result, last, allowed = rest.copy(), rest, np.ones(rest.shape, bool)
    for width, narrow, wide in zip(WIDTHS, blurred, blurred[1:], strict=False):
        level = 2 * narrow - wide
        # The misfit is averaged over the blur's width, so one large facet can't veto it.
        misfit2, usual2 = (level - rest) ** 2, gaussian_filter(sag2, width + 1)
        near = (gaussian_filter(misfit2, width + 1) < usual2) & (misfit2 < OUTLIER**2 * usual2)
        allowed &= minimum_filter(near, 2 * round(width) + 1)
        result += gaussian_filter(allowed.astype(float), width, mode="nearest") * (level - last)
        last = level
    return result + sphere
