"""Template matching by the orientation of edges: a score for every view of the body at once.

Each point of a view's edges reads a map of how well the picture's gradient agrees with its own
normal, as in LINE-2D (Hinterstoisser et al. 2012). All the views are one sparse matrix.
"""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import sparse

from sweep.studies.track.clip import Image
from sweep.studies.track.contours import SPACING, USUAL_PERSPECTIVE, Array, Contours

ORIENTATIONS = 8
FAINT = 2.5  # times the clutter's slope: an edge of this slope counts half
QUIET = 0.45  # grey levels for each pixel: the least slope that clutter is taken to have
EXPECTED = 0.08  # is taken from each point's response, so that an edge that is missing costs
SURROUND = 7  # pixels. The mean response over these is taken off too, so texture gains nothing
INNER = 0.6  # the weight of an edge inside the silhouette


class Matcher:
    """Views `step` degrees apart, of a body whose bounding radius is `radius` pixels."""

    def __init__(self, contours: Contours, colours: Array, radius: int, step: int) -> None:
        self.colours, self.radius, self.half = colours, radius, radius + 2
        grid = np.radians(np.mgrid[0:181:step, 0:360:step])
        self.shape, side = grid.shape[1:], 2 * self.half + 1
        edges = contours.seen(grid[0].ravel(), grid[1].ravel(), USUAL_PERSPECTIVE)
        at = np.round(edges.at * radius) + self.half * (1 + 1j)
        orientation = np.rint(np.angle(edges.normal) / np.pi * ORIENTATIONS) % ORIENTATIONS
        cell = ((orientation * side + at.imag) * side + at.real).astype(int)
        weight = np.where(edges.outer, 1, INNER) * edges.weight
        if radius * SPACING < 1:  # points under a pixel apart add only time
            weight[:, 1::2] = 0
        used = weight > 0
        weight = (weight / weight.sum(axis=1).mean()).astype("f4")
        self._views = sparse.csr_array(
            (weight[used], (np.nonzero(used)[0], cell[used])),
            shape=(len(cell), ORIENTATIONS * side * side),
        )

    def by_place(self, picture: Image, stride: int) -> Array:
        """The best view's score at each place in the picture that has room for the body."""
        side = 2 * self.half + 1
        windows = sliding_window_view(_responses(picture, self.colours), (side, side), (1, 2))
        windows = windows[:, ::stride, ::stride].transpose(0, 3, 4, 1, 2)
        scores = self._views @ windows.reshape(self._views.shape[1], -1)
        return scores.max(axis=0).reshape(windows.shape[3:])

    def by_view(self, pictures: Sequence[Image], stride: int) -> Array:
        """scores[picture, angle, direction], each at its best place."""
        responses = np.stack([_responses(each, self.colours) for each in pictures], axis=-1)
        side, best = 2 * self.half + 1, np.float32(-np.inf)
        corners = range(0, responses.shape[1] - side + 1, stride)
        for y in corners:
            for x in corners:
                window = responses[:, y : y + side, x : x + side].reshape(-1, len(pictures))
                best = np.maximum(best, self._views @ window)
        return best.T.reshape(-1, *self.shape)


def whitening(pictures: Sequence[Image]) -> Array:
    """The mixing of colours after which clutter has a slope of 1 in each.

    Grain and shadows change mostly the brightness, so a change of hue comes to count for more.
    The covariance is a Student's t estimate, which the few real edges hardly move.
    """
    slopes = np.reshape([_gradients(each, 0.9) for each in pictures], (-1, 3))[::7]
    covariance = 4 * np.eye(3)
    for _ in range(8):
        weights = 6 / (3 + (slopes @ np.linalg.inv(covariance) * slopes).sum(axis=1))
        covariance = (slopes.T * weights) @ slopes / len(slopes) + 0.02 * np.eye(3)
    return np.linalg.inv(np.linalg.cholesky(covariance + QUIET**2 * np.eye(3))).astype("f4")


def _gradients(picture: Array, blur: float) -> tuple[Array, Array]:
    """The slopes of each colour along x and along y."""
    smooth = cv2.GaussianBlur(picture.astype("f4"), (0, 0), blur)
    return cv2.Scharr(smooth, -1, 1, 0, scale=1 / 32), cv2.Scharr(smooth, -1, 0, 1, scale=1 / 32)


def _responses(picture: Image, colours: Array) -> Array:
    """For each orientation, a map that is high on such edges, and whose mean on clutter is low."""
    gx, gy = _gradients(cv2.transform(picture.astype("f4"), colours), 0.6)
    xx, yy, xy = (each @ np.ones(3, "f4") for each in (gx * gx, gy * gy, gx * gy))
    cos, sin = np.array([xx - yy, 2 * xy]) / (xx + yy + FAINT**2)
    doubled = np.linspace(0, 2 * np.pi, ORIENTATIONS, endpoint=False, dtype="f4")[:, None, None]
    agreement = np.maximum(cos * np.cos(doubled) + sin * np.sin(doubled), 0)
    responses = agreement**2 - (cos**2 + sin**2) / 4
    surround = np.array([cv2.blur(each, (SURROUND, SURROUND)) for each in responses])
    return responses - np.maximum(surround, 0) - EXPECTED
