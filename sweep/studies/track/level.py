"""Which way is up. A top precesses about the vertical, and nothing else in a clip shows it.

With a wrong elevation or roll of the camera, the tilt seems to rise and fall once in each turn.
So the tilt is regressed on a slow trend and on those two angles.
"""

import numpy as np
from scipy.interpolate import BSpline

from sweep.bodies.mass import Floats
from sweep.studies.track.contours import Array
from sweep.studies.track.pose import Poses

USUAL, SPREAD = np.radians([20, 0]), np.radians([15, 5])  # the prior of elevation and roll
KNOT_TURNS, KNOT_SECONDS = 1.5, 0.1  # the least that lies between two knots of the trend
SCATTER = np.radians(1)  # the least that a tilt is taken to stray from the trend
INDEPENDENT = 0.05  # seconds after which it strays anew


def level(poses: Poses, times: Floats, seen: Array) -> tuple[Poses, Floats]:
    """The poses with the best camera, and the error of each tilt that is due to the camera's."""
    for _ in range(4):
        poses = poses.seen_from(poses.elevation, poses.roll)
        camera = np.array([poses.elevation, poses.roll])
        nudged = [poses.seen_from(*camera + each).tilt for each in 1e-5 * np.eye(2)]
        slopes = (nudged - poses.tilt).T / 1e-5
        trend, columns = _trend(poses, times)[seen], np.c_[slopes, poses.tilt][seen]
        columns -= trend @ np.linalg.lstsq(trend, columns, rcond=1e-6)[0]
        design, tilt = columns[:, :2], columns[:, 2]
        scatter = max(SCATTER, 1.5 * np.median(abs(tilt)))
        share = min(1, np.median(np.diff(times)) / INDEPENDENT)
        weighted = design.T * share / (scatter**2 + tilt**2 / 4)
        covariance = np.linalg.inv(weighted @ design + np.diag(SPREAD**-2))
        step = covariance @ ((USUAL - camera) / SPREAD**2 - weighted @ tilt)
        poses = poses.seen_from(*camera + step.clip(-0.1, 0.1))
    return poses, np.sqrt(((slopes @ covariance) * slopes).sum(axis=1))


def steady_tilts(poses: Poses, times: Floats, seen: Array) -> Floats:
    """The trend of the tilt, by least absolute deviations."""
    basis, weights = _trend(poses, times), seen + 1e-3
    for _ in range(5):
        weighted = basis.T * weights
        trend = basis @ np.linalg.lstsq(weighted @ basis, weighted @ poses.tilt)[0]
        weights = (seen + 1e-3) / np.hypot(1, (poses.tilt - trend) / SCATTER)
    return trend


def _trend(poses: Poses, times: Floats) -> Floats:
    """A basis of linear splines that are too stiff to follow the precession."""
    turns = abs(np.diff(poses.azimuth)) / (2 * np.pi)
    progress = np.r_[0, np.minimum(turns / KNOT_TURNS, np.diff(times) / KNOT_SECONDS).cumsum()]
    places = np.linspace(0, progress[-1], int(progress[-1]) + 2)[1:-1]
    knots = np.r_[times[0], times[0], np.interp(places, progress, times), times[-1], times[-1]]
    return BSpline.design_matrix(times, knots, 1).toarray()
