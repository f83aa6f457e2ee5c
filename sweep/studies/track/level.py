"""Which way is up. A top precesses about the vertical, and nothing else in a clip shows it.

With a wrong elevation or roll of the camera, the tilt seems to rise and fall once in each turn.
So the tilt is regressed on a slow trend and on those two angles.
"""

from dataclasses import replace

import numpy as np
from scipy.interpolate import BSpline

from sweep.bodies.mass import Floats
from sweep.studies.track.contours import Array
from sweep.studies.track.pose import Poses
from sweep.studies.track.viterbi import best_path

USUAL, SPREAD = np.radians([20, 0]), np.radians([15, 5])  # the prior of elevation and roll
KNOT_TURNS, KNOT_SECONDS = 1.5, 0.1  # the least that lies between two knots of the trend
SCATTER = np.radians(1)  # the least that a tilt is taken to stray from the trend
MAX_SWITCH = 0.2  # radians that it costs at most to change to the mirror image
INDEPENDENT = 0.05  # seconds after which it strays anew


def level(poses: Poses, times: Floats, seen: Array) -> tuple[Poses, Floats]:
    """The poses with the best camera, and the error of each tilt that is due to the camera's."""
    poses = _unwound(poses, times)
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


def steadied(poses: Poses, times: Floats, seen: Array) -> Poses:
    """The steadiest motion that has about the same silhouettes.

    A body and its mirror image in depth have one silhouette, and a search may take the wrong one.
    So each frame gets the one with which the tilt varies least, and then the trend of that tilt.
    """
    pair = poses, poses.with_axes(poses.axes() * [[1], [1], [-1]])
    frames = np.flatnonzero(seen)
    tilts = np.transpose([each.tilt[frames] for each in pair])
    depths = np.minimum(abs(poses.axes()[2, frames]), MAX_SWITCH)

    def cost(step: int) -> Array:
        switch = depths[step - 1 : step + 1].min() * (1 - np.eye(2))
        return abs(tilts[step] - tilts[step - 1, :, None]) + switch

    mirrored = best_path(np.zeros((len(frames), 1, 2)), np.zeros((1, 1)), cost)[1]
    poses = poses.mixed(pair[1], np.interp(times, times[frames], mirrored) > 0.5)
    poses = level(poses, times, seen)[0]
    return replace(poses, tilt=steady_tilts(poses, times, seen))


def _unwound(poses: Poses, times: Floats) -> Poses:
    """The same axes, with the whole turns of azimuth that make the precession steady."""
    phase = poses.phase(times)
    return replace(poses, azimuth=phase + np.unwrap(poses.azimuth - phase))


def _trend(poses: Poses, times: Floats) -> Floats:
    """A basis of linear splines that are too stiff to follow the precession."""
    turns = abs(np.diff(poses.azimuth)) / (2 * np.pi)
    progress = np.r_[0, np.minimum(turns / KNOT_TURNS, np.diff(times) / KNOT_SECONDS).cumsum()]
    places = np.linspace(0, progress[-1], int(progress[-1]) + 2)[1:-1]
    knots = np.r_[times[0], times[0], np.interp(places, progress, times), times[-1], times[-1]]
    return BSpline.design_matrix(times, knots, 1).toarray()
