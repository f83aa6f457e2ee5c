"""Poses to a fraction of a pixel, by Gauss-Newton over all the frames and the camera at once.

Each point of the body's edges looks along its normal for an edge in the picture, as in RAPiD
(Harris and Stennett 1990). The cost is the robust sum of those distances and of the accelerations.
"""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import cv2
import numpy as np
from scipy import ndimage, signal, sparse
from scipy.sparse.linalg import splu

from sweep.bodies.mass import Floats
from sweep.report.observer import Observer
from sweep.studies.track.contours import (
    USUAL_PERSPECTIVE,
    Array,
    Contours,
    Edges,
    Profile,
    circle_normals,
    project,
    towards_camera,
)
from sweep.studies.track.level import level, steady_tilts
from sweep.studies.track.locate import HALF, Crops
from sweep.studies.track.matching import gradients
from sweep.studies.track.pose import Poses, view_of

OFFSETS = np.arange(-6, 7, dtype="f4")  # pixels along a normal
CANDIDATES = 3  # edges that are kept for each point
FAINT = 4.0  # grey levels for each pixel: an edge of this slope counts half
NOISE = 1.5  # pixels, of one point. Neighbours err together, so it is more than their scatter
NEAR = 1.0  # pixels within which an edge supports a point
ASIDE = 3.5  # pixels from a point, where only clutter would
OWN = 5  # unknowns of each frame: x, y, radius, tilt and azimuth
TILT = 3
# Their usual second differences at 240 frames a second, in pixels and radians.
ACCELERATIONS = np.array([0.1, 0.1, 0.005, np.radians(0.6), np.radians(0.7)])
STRAY = np.radians(7)  # of a tilt from its trend
MAX_STEPS = np.array([3, 3, 2, 0.1, 0.3])
# The camera's prior: the change of elevation and roll, the perspective, and the readout.
CAMERA = np.array([0, 0, USUAL_PERSPECTIVE, 0, 0])
CAMERA_SPREAD = np.array([np.radians(0.1), np.radians(0.1), 0.003, 0.05, 0.05])
ONLY_TILT = np.eye(OWN + len(CAMERA))[TILT]
STRIPE = 0.2  # the least prominence of a stripe's edge, in quality


@dataclass(frozen=True)
class Alignment:
    """Poses, and how well the picture bears them out."""

    poses: Poses
    edges: Edges
    support: Floats  # of each point, from 0 to 1
    chance: Floats  # the same a few pixels to either side, which is what clutter gives
    pull: Floats  # by how much each frame alone would change its tilt
    information: Any  # the sparse normal matrix

    def agreement(self, points: Array | bool = True) -> Floats:
        """For each frame, the mean support of these points beyond what chance gives."""
        weight = self.edges.weight * points
        return (weight * (self.support - self.chance)).sum(axis=1) / weight.sum(axis=1)

    def tilt_deviations(self) -> Floats:
        """The standard deviation of each tilt that the normal matrix implies."""
        count, solve = len(self.pull), splu(self.information).solve
        frames, variances = np.arange(0, count, 1 + count // 400), []
        for index in (frames * OWN + TILT).tolist():
            variances.append(solve(np.eye(1, self.information.shape[0], index)[0])[index])
        return np.sqrt(np.interp(np.arange(count), frames, variances))


class _Found(NamedTuple):
    """The strongest edges along the normal of each point: (candidates, frames, points)."""

    offset: Array
    quality: Array


def align(
    crops: Crops,
    contours: Contours,
    poses: Poses,
    times: Floats,
    seen: Array,
    tolerances: tuple[float, ...],
    observer: Observer,
) -> Alignment:
    """One round for each tolerance, in pixels. Only the frames that are `seen` count."""
    for tolerance in tolerances:
        poses = level(poses, times, seen)[0]
        edges, trend = poses.edges(contours), steady_tilts(poses, times, seen)
        slopes, skew = _jacobian(poses, edges, times)
        at = poses.centre[:, None] + poses.radius[:, None] * edges.at + skew * edges.normal
        found, moved = _find_edges(crops, at, edges), np.zeros(at.shape, "f4")
        for _ in range(3):
            distance, weight = _nearest(found, moved, tolerance)
            weighted = (
                slopes * (weight * edges.weight * seen[:, None] / NOISE**2).astype("f4")[:, None]
            )
            hessians = (weighted @ slopes.transpose(0, 2, 1)).astype(float)
            pulls = (weighted @ distance[..., None])[..., 0].astype(float)
            # Seen from the side, a lean towards the camera hardly shows, so the trend decides.
            firmness = seen / (STRAY**2 + (trend - poses.tilt) ** 2 / 9)
            held = hessians + np.multiply.outer(firmness, np.diag(ONLY_TILT))
            drawn = pulls + np.outer(firmness * (trend - poses.tilt), ONLY_TILT)
            steps = _solve(poses, times, held, drawn)[0]
            moved += (steps[:, None].astype("f4") @ slopes)[:, 0]
            poses = _stepped(poses, steps)
        observer.advance(1)
    chance = np.mean([_nearest(found, moved + side, NEAR)[1] for side in (-ASIDE, ASIDE)], axis=0)
    information = _solve(poses, times, hessians, pulls)[1]  # the trend is a guess, and no evidence
    alone = np.linalg.solve(held[:, :OWN, :OWN] + np.diag(MAX_STEPS**-2), pulls[:, :OWN, None])
    support = _nearest(found, moved, NEAR)[1]
    return Alignment(poses, edges, support, chance, alone[:, TILT, 0], information)


def find_stripes(crops: Crops, profile: Profile, poses: Poses, seen: Array) -> list[int]:
    """The samples of the profile whose circles of latitude are edges in the pictures."""
    sample, longitude = np.meshgrid(np.arange(len(profile.r)), np.radians(np.arange(-165, 180, 30)))
    points, normals = profile.surface(sample.ravel(), longitude.ravel())
    (angles, directions), frames = view_of(poses.axes()), np.flatnonzero(seen)
    totals, counts = np.zeros((2, len(profile.r)))
    for frame in np.random.default_rng(0).permutation(frames)[:60]:
        angle, turn = angles[frame], np.exp(1j * directions[frame])
        rays = towards_camera(points, angle, poses.perspective)
        shown = np.flatnonzero((rays * normals).sum(axis=0) > 0.5)
        shown = shown[profile.is_clear(points[:, shown], normals[:, shown], rays[:, shown])]
        if len(shown):
            at = project(points[:, shown], angle, poses.perspective)[0] * turn
            normal = circle_normals(points[:, shown], angle, poses.perspective) * turn
            at = poses.centre[frame] + poses.radius[frame] * at
            slope, aligned = _edge_strength(crops, frame, at[:, None], normal[:, None])
            quality = (aligned * slope / (slope + 3 * FAINT))[:, 0]
            totals += np.bincount(sample.flat[shown], quality, len(totals))
            counts += np.bincount(sample.flat[shown], minlength=len(totals))
    peaks = signal.find_peaks(
        ndimage.gaussian_filter1d(totals / (counts + 20), 1), prominence=STRIPE
    )
    return [int(each) for each in peaks[0] if (abs(profile.corners - each) > 10).all()]


def _edge_strength(crops: Crops, frame: int, at: Array, normal: Array) -> tuple[Array, Array]:
    """The picture's slope along each normal, and how well its gradient lies that way, up to 1."""
    at = (at - crops.middles[frame] + HALF * (1 + 1j)).astype("c8")
    left, top = (int(np.clip(each.min() - 4, 0, 2 * HALF - 8)) for each in (at.real, at.imag))
    right, bottom = (int(max(each.max() + 5, 8)) for each in (at.real, at.imag))
    gx, gy = (
        cv2.remap(each, at.real - left, at.imag - top, cv2.INTER_LINEAR)
        for each in gradients(crops.pictures[frame][top:bottom, left:right], 0.7)
    )
    normal, colours = normal.astype("c8")[..., None], np.ones(3, "f4")
    along = (gx * normal.real + gy * normal.imag) ** 2 @ colours
    return np.sqrt(along), (along / ((gx * gx + gy * gy) @ colours + 1e-6)) ** 4


def _find_edges(crops: Crops, at: Array, edges: Edges) -> _Found:
    offsets, qualities = np.zeros((2, CANDIDATES, *at.shape), "f4")
    points = np.arange(at.shape[1])
    for frame, normal in enumerate(edges.normal[..., None]):
        slope, aligned = _edge_strength(crops, frame, at[frame, :, None] + OFFSETS * normal, normal)
        before, peak, after = slope[:, :-2], slope[:, 1:-1], slope[:, 2:]
        quality = (peak > before) * (peak >= after) * aligned[:, 1:-1] * peak / (peak + FAINT)
        vertex = (after - before) / np.maximum(2 * (2 * peak - before - after), 1e-6)
        best = np.argsort(-quality, axis=1)[:, :CANDIDATES].T
        offsets[:, frame] = OFFSETS[1:-1][best] + vertex[points, best].clip(-1, 1)
        qualities[:, frame] = quality[points, best] * (edges.weight[frame] > 0)
    return _Found(offsets, qualities)


def _nearest(found: _Found, moved: Array, tolerance: float) -> tuple[Array, Array]:
    """The distance from each point to its likely edge, and the weight of that."""
    distances = found.offset - moved
    weights = found.quality / (1 + (distances / tolerance) ** 2 / 2) ** 2
    odds = weights * weights + 1e-12
    return (odds * distances).sum(axis=0) / odds.sum(axis=0), weights.max(axis=0)


def _jacobian(poses: Poses, edges: Edges, times: Floats) -> tuple[Array, Array]:
    """How far each point moves along its normal: [frame, unknown, point], and by the shutter."""
    at, normal, depth = edges.at.astype("c8"), edges.normal.astype("c8"), edges.depth.astype("f4")
    radius, product, axes = poses.radius[:, None].astype("f4"), at.conj() * normal, poses.axes()
    moments = radius * np.array([-depth * normal.imag, depth * normal.real, product.imag])

    def by(angle: str) -> Array:
        turned = replace(poses, **{angle: getattr(poses, angle) + 1e-5}).axes()
        rotation = np.cross(axes, turned, axis=0).astype("f4") / 1e-5
        return np.einsum("if,ifp->fp", rotation, moments)

    azimuth = by("azimuth")
    rate = ndimage.median_filter(np.gradient(poses.azimuth, times), 9) * np.median(np.diff(times))
    shutter = azimuth * rate[:, None].astype("f4") * at
    own = normal.real, normal.imag, product.real, by("tilt"), azimuth
    camera = by("elevation"), by("roll"), radius * product.real * depth, shutter.real, shutter.imag
    return np.stack([*own, *camera], axis=1), (shutter * np.conj(poses.readout)).real


def _solve(poses: Poses, times: Floats, hessians: Floats, pulls: Floats) -> tuple[Floats, Any]:
    """The step of each frame's unknowns, followed by the camera's, and the normal matrix."""
    count, size = len(times), len(times) * OWN + len(CAMERA)
    shared = np.tile(np.arange(count * OWN, size), (count, 1))
    index = np.c_[np.arange(count * OWN).reshape(count, OWN), shared]
    rows, columns = np.broadcast_arrays(index[:, :, None], index[:, None])
    data = sparse.coo_array((hessians.ravel(), (rows.ravel(), columns.ravel())), (size, size))
    own = np.c_[poses.centre.real, poses.centre.imag, poses.radius, poses.tilt, poses.azimuth]
    camera = 0, 0, poses.perspective, poses.readout.real, poses.readout.imag
    bend = _second_differences(times)
    scales = np.tile(1 / ACCELERATIONS, (count - 2, 1))
    scales[:, -1] *= np.hypot(np.sin(poses.tilt[1:-1]), 0.03)  # upright, any azimuth is alike
    weights = scales**2 / np.hypot(1, scales * (bend @ own))  # a soft L1 loss, so jolts survive
    bend = sparse.kron(bend, sparse.eye_array(OWN), "csr")
    smoothing = bend.T @ sparse.diags_array(weights.ravel()) @ bend
    prior = sparse.block_diag([smoothing, sparse.diags_array(CAMERA_SPREAD**-2)], "csr")
    damping = sparse.diags_array(np.r_[np.tile(0.01 / MAX_STEPS**2, count), 0 * CAMERA])
    force = np.bincount(index.ravel(), pulls.ravel()) - prior @ np.r_[own.ravel(), camera - CAMERA]
    information = (data + prior + damping).tocsc()
    steps = splu(information, "NATURAL", diag_pivot_thresh=0).solve(force)[index]
    steps[:, :OWN] = steps[:, :OWN].clip(-MAX_STEPS, MAX_STEPS)
    return steps, information


def _second_differences(times: Floats) -> Any:
    """For uneven times, scaled so that a random walk of the speed costs alike at any rate."""
    gaps = np.diff(times) * 240
    before, after, scale = 1 / gaps[:-1], 1 / gaps[1:], np.sqrt(2 / (gaps[:-1] + gaps[1:]))
    bands = [before * scale, -(before + after) * scale, after * scale]
    return sparse.diags_array(bands, offsets=[0, 1, 2], shape=(len(times) - 2, len(times))).tocsr()


def _stepped(poses: Poses, steps: Floats) -> Poses:
    x, y, radius, tilt, azimuth = steps[:, :OWN].T
    elevation, roll, perspective, *readout = steps[0, OWN:]
    return Poses(
        poses.centre + x + 1j * y,
        poses.radius + radius,
        poses.tilt + tilt,
        poses.azimuth + azimuth,
        poses.elevation + elevation,
        poses.roll + roll,
        float(np.clip(poses.perspective + perspective, 0, 0.3)),
        poses.readout + complex(*readout),
    )
