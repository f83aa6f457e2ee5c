"""Poses to a fraction of a pixel, by Gauss-Newton over all the frames and the camera at once.

Each point of the body's edges looks along its normal for an edge in the picture, as in RAPiD
(Harris and Stennett 1990). The cost is the robust sum of those distances and of the accelerations.
"""

from dataclasses import dataclass, replace
from functools import cache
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
from sweep.studies.track.pose import Poses, view_of

OFFSETS = np.arange(-6, 7, dtype="f4")  # pixels along a normal
# The picture is read in a patch about each point, with x along the normal.
PATCH = (np.arange(-8, 9) + 1.5j * np.arange(-2, 3)[:, None]).astype("c8").ravel()
ACROSS, ALONG = 0.9, 2.0  # pixels by which the patch is smoothed, across the edge and along it
CANDIDATES = 3  # edges that are kept for each point
FAINT = 1.2  # times the clutter's slope: an edge of this slope counts half
NOISE = 1.5  # pixels, of one point. Neighbours err together, so it is more than their scatter
NEAR = 1.0  # pixels within which an edge supports a point
ASIDE = 3.5  # pixels from a point, where only clutter would
OWN = 5  # unknowns of each frame: x, y, radius, and the axis's moves in tilt and sideways
TILT = 3
# The usual second differences at 240 frames a second: of x, y and radius, and of the unit axis.
ACCELERATIONS = np.array([0.1, 0.1, 0.005, 0.01, 0.01, 0.01])
NUTATION = 1.2  # times the axis's median one is usual, if that is more
ROUND, ROUND_SECONDS = 1.5, 0.2  # the lean in depth is within this many times that across
STRAY = np.radians(7)  # of a tilt from its trend
MAX_STEPS = np.array([3, 3, 2, 0.15, 0.15])
# The camera's prior: the change of elevation and roll, the perspective, and the readout.
CAMERA = np.array([0, 0, USUAL_PERSPECTIVE, 0, 0])
CAMERA_SPREAD = np.array([np.radians(0.1), np.radians(0.1), 0.003, 0.05, 0.05])
ONLY_TILT = np.eye(OWN + len(CAMERA))[TILT]
FAINT_STRIPE = 6.0  # as `FAINT`. Grain is no stripe
STRIPE = 0.2  # the least prominence of a stripe's edge, in quality


@dataclass(frozen=True)
class Alignment:
    """Poses, and how well the picture bears them out."""

    poses: Poses
    edges: Edges
    support: Floats  # of each point, from 0 to 1
    chance: Floats  # the same a few pixels to either side, which is what clutter gives
    pull: Floats  # by how much each frame alone would change its tilt
    spread: Floats  # the standard deviation of the tilt from that frame alone
    information: Any  # the sparse normal matrix

    def agreement(self, points: Array | bool = True) -> Floats:
        """For each frame, the mean support of these points beyond what chance gives."""
        weight = self.edges.weight * points
        return (weight * (self.support - self.chance)).sum(axis=1) / weight.sum(axis=1)

    def evidence(self) -> Floats:
        """The same as a sum, so that an edge which happens not to show counts against no pose."""
        return self.agreement() * self.edges.weight.sum(axis=1)

    def tilt_deviations(self) -> Floats:
        """The standard deviation of each tilt that the normal matrix implies."""
        count, solve = len(self.pull), splu(self.information).solve
        frames, variances = np.arange(0, count, 1 + count // 400), []
        for index in (frames * OWN + TILT).tolist():
            unit = np.eye(1, self.information.shape[0], index)[0]
            variances.append(solve(unit + 1e-30)[index])  # subnormal numbers are slow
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
            # Seen from the side, a lean towards the camera hardly shows, so two guesses decide.
            _lean_evenly(poses, times, seen, hessians, pulls)
            firmness = seen / (STRAY**2 + (trend - poses.tilt) ** 2 / 9)
            held = hessians + np.multiply.outer(firmness, np.diag(ONLY_TILT))
            drawn = pulls + np.outer(firmness * (trend - poses.tilt), ONLY_TILT)
            steps = _solve(poses, times, held, drawn)[0]
            moved += (steps[:, None].astype("f4") @ slopes)[:, 0]
            poses = _stepped(poses, steps)
        observer.advance(1)
    chance = np.mean([_nearest(found, moved + side, NEAR)[1] for side in (-ASIDE, ASIDE)], axis=0)
    information = _solve(poses, times, hessians, pulls)[1]  # the trend is no evidence
    alone = np.linalg.solve(held[:, :OWN, :OWN] + np.diag(MAX_STEPS**-2), pulls[:, :OWN, None])
    single = np.linalg.inv(hessians[:, :OWN, :OWN] + np.diag((3 * MAX_STEPS) ** -2))
    spread = np.sqrt(single[:, TILT, TILT])
    support = _nearest(found, moved, NEAR)[1]
    return Alignment(poses, edges, support, chance, alone[:, TILT, 0], spread, information)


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
            slope, aligned = _edge_strength(crops, frame, at, normal)
            quality = (aligned * slope / (slope + FAINT_STRIPE))[:, len(OFFSETS) // 2]
            totals += np.bincount(sample.flat[shown], quality, len(totals))
            counts += np.bincount(sample.flat[shown], minlength=len(totals))
    peaks = signal.find_peaks(
        ndimage.gaussian_filter1d(totals / (counts + 20), 1), prominence=STRIPE
    )
    return [int(each) for each in peaks[0] if (abs(profile.corners - each) > 10).all()]


def _edge_strength(crops: Crops, frame: int, at: Array, normal: Array) -> tuple[Array, Array]:
    """The picture's slope at `OFFSETS` along each normal, and how well it lies that way, to 1."""
    at = (at - crops.middles[frame] + HALF * (1 + 1j)).astype("c8")
    places = (at + PATCH[:, None] * normal.astype("c8")).view("f4").reshape(len(PATCH), -1, 2)
    patches = cv2.remap(
        crops.pictures[frame], places, None, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE
    )
    slopes = _slope_filters() @ patches.reshape(len(PATCH), -1).astype("f4")
    slopes = crops.colours @ slopes.reshape(-1, 3).T
    across, along = np.einsum("ij,ij->j", slopes, slopes).reshape(2, len(OFFSETS), -1)
    return np.sqrt(across).T, np.square(np.square(across / (across + along + 1e-6))).T


@cache
def _slope_filters() -> Array:
    """From a patch to its slopes across the edge at each of `OFFSETS`, and then along it."""
    apart = PATCH - OFFSETS[:, None]
    bell = np.exp(-((apart.real / ACROSS) ** 2 + (apart.imag / ALONG) ** 2) / 2)
    bell /= bell.sum(axis=1, keepdims=True)
    arms = np.array([apart.real, apart.imag])
    arms -= (bell * arms).sum(axis=2, keepdims=True)
    return np.vstack(bell * arms / (bell * arms**2).sum(axis=2, keepdims=True)).astype("f4")


def _find_edges(crops: Crops, at: Array, edges: Edges) -> _Found:
    offsets, qualities = np.zeros((2, CANDIDATES, *at.shape), "f4")
    points = np.arange(at.shape[1])
    for frame, normal in enumerate(edges.normal):
        slope, aligned = _edge_strength(crops, frame, at[frame], normal)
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


def _lean_evenly(poses: Poses, times: Floats, seen: Array, hessians: Floats, pulls: Floats) -> None:
    """Add the prior that a top leans no further towards the camera than it does to the sides."""
    lean, turn = np.sin(poses.tilt), np.exp(1j * poses.azimuth)
    sums = ndimage.gaussian_filter1d(
        np.array([seen * (lean * turn.real) ** 2, seen]), ROUND_SECONDS / np.median(np.diff(times))
    )
    variance, depth = ROUND**2 * sums[0] / (sums[1] + 1e-9) + np.radians(1) ** 2, lean * turn.imag
    firmness = seen / (variance + depth**2 / 4)  # with heavy tails, since a top may lie at rest
    slopes = np.c_[np.cos(poses.tilt) * turn.imag, turn.real]
    hessians[:, TILT:OWN, TILT:OWN] += np.einsum("f,fi,fj->fij", firmness, slopes, slopes)
    pulls[:, TILT:OWN] -= (firmness * depth)[:, None] * slopes


def _jacobian(poses: Poses, edges: Edges, times: Floats) -> tuple[Array, Array]:
    """How far each point moves along its normal: [frame, unknown, point], and by the shutter."""
    at, normal, depth = edges.at.astype("c8"), edges.normal.astype("c8"), edges.depth.astype("f4")
    radius, product, axes = poses.radius[:, None].astype("f4"), at.conj() * normal, poses.axes()
    moments = radius * np.array([-depth * normal.imag, depth * normal.real, product.imag])

    def by(turned: Poses) -> Array:
        rotation = np.cross(axes, turned.axes(), axis=0).astype("f4") / 1e-5
        return np.einsum("if,ifp->fp", rotation, moments)

    tilt, sideways = by(poses.leaned(1e-5, 0)), by(poses.leaned(0, 1e-5))
    elevation = by(replace(poses, elevation=poses.elevation + 1e-5))
    roll = by(replace(poses, roll=poses.roll + 1e-5))
    speed = np.sin(poses.tilt) * poses.precession(times) * np.median(np.diff(times))
    shutter = sideways * speed[:, None].astype("f4") * at
    own = normal.real, normal.imag, product.real, tilt, sideways
    camera = elevation, roll, radius * product.real * depth, shutter.real, shutter.imag
    return np.stack([*own, *camera], axis=1), (shutter * np.conj(poses.readout)).real


def _solve(poses: Poses, times: Floats, hessians: Floats, pulls: Floats) -> tuple[Floats, Any]:
    """The step of each frame's unknowns, followed by the camera's, and the normal matrix."""
    count, size = len(times), len(times) * OWN + len(CAMERA)
    shared = np.tile(np.arange(count * OWN, size), (count, 1))
    index = np.c_[np.arange(count * OWN).reshape(count, OWN), shared]
    rows, columns = np.broadcast_arrays(index[:, :, None], index[:, None])
    data = sparse.coo_array((hessians.ravel(), (rows.ravel(), columns.ravel())), (size, size))
    camera = 0, 0, poses.perspective, poses.readout.real, poses.readout.imag
    smoothing, straightening = _smoothness(poses, times)
    prior = sparse.block_diag([smoothing, sparse.diags_array(CAMERA_SPREAD**-2)], "csr")
    damping = sparse.diags_array(np.r_[np.tile(0.01 / MAX_STEPS**2, count), 0 * CAMERA])
    force = np.bincount(index.ravel(), pulls.ravel())
    force += np.r_[straightening, (CAMERA - camera) / CAMERA_SPREAD**2]
    information = (data + prior + damping).tocsc()
    steps = splu(information, "NATURAL", diag_pivot_thresh=0).solve(force)[index]
    steps[:, :OWN] = steps[:, :OWN].clip(-MAX_STEPS, MAX_STEPS)
    return steps, information


def _smoothness(poses: Poses, times: Floats) -> tuple[Any, Floats]:
    """The normal matrix and the force of the accelerations, in a frame that precesses too."""
    turn = np.exp(1j * (poses.azimuth - poses.phase(times)))
    sin, cos = np.sin(poses.tilt), np.cos(poses.tilt)
    places = poses.centre.real, poses.centre.imag, poses.radius
    state = np.transpose([*places, sin * turn.real, sin * turn.imag, cos])
    count, slopes = len(times), np.zeros((*state.shape, OWN))
    slopes[:, :TILT, :TILT] = np.eye(TILT)
    slopes[:, TILT:, TILT] = np.c_[cos * turn.real, cos * turn.imag, -sin]
    slopes[:, TILT:-1, -1] = np.c_[-turn.imag, turn.real]
    bend = _second_differences(times)
    accelerations = bend @ state
    # A launch by hand may leave a nutation, whose accelerations are far greater and never stop.
    usual, nutation = ACCELERATIONS.copy(), np.linalg.norm(accelerations[:, TILT:], axis=1)
    usual[TILT:] = usual[TILT:].clip(NUTATION * np.median(nutation))
    squares = (accelerations / usual) ** 2
    squares[:, TILT:] = squares[:, TILT:].sum(axis=1, keepdims=True)
    weights = usual**-2 / np.sqrt(1 + squares)  # a soft L1 loss, so that jolts survive
    design = sparse.kron(bend, sparse.eye_array(len(ACCELERATIONS)), "csr")
    design = design @ sparse.bsr_array((slopes, np.arange(count), np.arange(count + 1))).tocsr()
    weighted = design.T @ sparse.diags_array(weights.ravel())
    return weighted @ design, -weighted @ accelerations.ravel()


def _second_differences(times: Floats) -> Any:
    """For uneven times, scaled so that a random walk of the speed costs alike at any rate."""
    gaps = np.diff(times) * 240
    before, after, scale = 1 / gaps[:-1], 1 / gaps[1:], np.sqrt(2 / (gaps[:-1] + gaps[1:]))
    bands = [before * scale, -(before + after) * scale, after * scale]
    return sparse.diags_array(bands, offsets=[0, 1, 2], shape=(len(times) - 2, len(times))).tocsr()


def _stepped(poses: Poses, steps: Floats) -> Poses:
    x, y, radius, further, sideways = steps[:, :OWN].T
    elevation, roll, perspective, *readout = steps[0, OWN:]
    return replace(
        poses.leaned(further, sideways),
        centre=poses.centre + x + 1j * y,
        radius=poses.radius + radius,
        elevation=poses.elevation + elevation,
        roll=poses.roll + roll,
        perspective=float(np.clip(poses.perspective + perspective, 0, 0.3)),
        readout=poses.readout + complex(*readout),
    )
