"""Whether the fitted edges are really the top's. A search always finds something, so this decides.

The measure throughout is agreement: how well the picture has an edge where the body should have
one, less how well it has one a few pixels to either side.
"""

import numpy as np
from scipy import ndimage

from sweep.bodies.mass import Floats
from sweep.studies.track.clip import MIN_FRAMES, Untrackable
from sweep.studies.track.contours import Array
from sweep.studies.track.pose import Poses
from sweep.studies.track.refine import Alignment

MIN_AGREEMENT = 0.35  # of the silhouette, in the usual frame
IN_VIEW = 0.6  # of the clip's usual agreement: a frame with less is hidden, or was lost
MIN_SEEN = 0.6  # of the frames. Another body may match from some sides, as a ball does
PART = 25  # samples of the profile that are judged together
MIN_PART = 0.25  # of the usual part's agreement
MIN_MARGIN = 0.05  # of agreement, over the body turned end for end
LEANING = np.radians(6)
STILL_SECONDS, STILL_TURN = 0.4, np.radians(15)
SECTORS, MIN_SECTORS = 8, 7  # of azimuth, that the axis has to be seen in
MAX_ELEVATION, MAX_ROLL = np.radians([55, 20])
MIN_SHARE = 0.5  # of the frames in view, that must pass each further test

ADVICE = "Check --body, and film in bright light against a plain background of another colour."
NO_OUTLINE = f"what moves in it doesn't show the outline of this body. {ADVICE}"


def in_view(fit: Alignment) -> Array:
    """The frames whose silhouette is there, less a margin about those whose silhouette is not."""
    agreement = ndimage.median_filter(fit.agreement(fit.edges.outer), 5)
    usual = np.quantile(agreement, 0.8)
    seen = ~ndimage.binary_dilation(agreement < IN_VIEW * usual, iterations=3)
    if seen.sum() < MIN_FRAMES or usual < MIN_AGREEMENT / 2:
        raise Untrackable(NO_OUTLINE)
    return seen


def require_outline(fit: Alignment, seen: Array) -> None:
    """The silhouette has to be there, and so has each part of it: a ball is no tippe top."""
    if np.median(fit.agreement(fit.edges.outer)[seen]) < MIN_AGREEMENT:
        raise Untrackable(NO_OUTLINE)
    if seen.mean() < MIN_SEEN:
        raise Untrackable(
            f"only {seen.mean():.0%} of its frames show the outline of this body. "
            f"Cut the clip to the part in which the top spins in plain view. {ADVICE}"
        )
    parts = part_agreements(fit, seen)
    if np.sort(parts)[:2].mean() < MIN_PART * np.median(parts):
        raise Untrackable(f"a part of this body's outline is not in the pictures. {ADVICE}")


def part_agreements(fit: Alignment, seen: Array) -> Floats:
    """The agreement of each stretch of the profile that is often on the silhouette."""
    weight, part = (fit.edges.weight * fit.edges.outer)[seen], fit.edges.sample[seen] // PART
    counts = np.bincount(part.ravel(), weight.ravel())
    totals = np.bincount(part.ravel(), (weight * (fit.support - fit.chance)[seen]).ravel())
    often = counts > seen.sum() / 2
    return totals[often] / counts[often]


def right_way_up(fit: Alignment, turned: Alignment, seen: Array, fps: float) -> Array:
    """The frames about which the body matches better than it does `turned` end for end."""
    margin = (fit.agreement() - turned.agreement() - MIN_MARGIN) * seen
    return _most(
        ndimage.uniform_filter1d(margin, round(fps / 5)) > 0,
        seen,
        "the body's two ends look too much alike in it to tell which is up. Move the camera "
        "closer, or describe a body whose ends are the same.",
    )


def stood_up(poses: Poses, fps: float) -> Poses:
    """Mirror in depth each stretch that leans and keeps still, if it then stands straighter.

    The silhouette is the same either way, and it is all that a plain egg shows.
    """
    axes = poses.axes()
    mirrored = abs(np.sin(poses.with_axes(axes * [[1], [1], [-1]]).tilt))
    for frames in _still_stretches(poses, fps):
        if np.median(mirrored[frames]) < 0.75 * np.median(abs(np.sin(poses.tilt[frames]))):
            axes[2, frames] *= -1
    return poses.with_axes(axes)


def precessing(poses: Poses, seen: Array, fps: float) -> Array:
    """A top that leans precesses. An outline that leans and keeps still is at rest, or clutter."""
    still, lean = _still(poses, fps), abs(np.sin(poses.tilt))
    for frames in _still_stretches(poses, fps):
        still[frames] = True
    reason = (
        "the axis isn't seen to go once round the vertical, and only that shows which way is up. "
        "Check --body, launch the top with a lean, and film it for longer."
    )
    seen = _most(~still, seen, reason)
    sectors = poses.azimuth[seen & (lean > np.sin(LEANING / 2))] / (2 * np.pi) % 1 * SECTORS
    if (np.bincount(sectors.astype(int)) >= 2).sum() < MIN_SECTORS:
        raise Untrackable(reason)
    return seen


def require_camera(poses: Poses) -> None:
    if not (0 < poses.elevation < MAX_ELEVATION and abs(poses.roll) < MAX_ROLL):
        raise Untrackable(
            "the camera seems not to look at the top from the side and a little above. "
            "Check --body, and film level, from 10° to 30° above the table."
        )


def _still(poses: Poses, fps: float) -> Array:
    """The frames about which the axis leans, and hardly goes round."""
    size = round(STILL_SECONDS * fps)
    turned = ndimage.maximum_filter1d(poses.azimuth, size)
    turned -= ndimage.minimum_filter1d(poses.azimuth, size)
    leaning = abs(np.sin(poses.tilt)) > np.sin(LEANING)
    return ndimage.maximum_filter1d((turned < STILL_TURN) & leaning, size // 2)


def _still_stretches(poses: Poses, fps: float) -> list[Array]:
    """Runs of frames, mostly still, in which the axis points towards the camera or away from it."""
    still, changes = _still(poses, fps), np.flatnonzero(np.diff(poses.axes()[2] > 0)) + 1
    return [it for it in np.split(np.arange(len(still)), changes) if still[it].mean() > 0.5]


def _most(passed: Array, seen: Array, reason: str) -> Array:
    if (passed & seen).sum() < max(MIN_SHARE * seen.sum(), MIN_FRAMES):
        raise Untrackable(reason)
    return passed & seen
