"""Whether the fitted edges are really the top's. A search always finds something, so this decides.

The measure throughout is agreement: how well the picture has an edge where the body should have
one, less how well it has one a few pixels to either side.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import ndimage

from sweep.bodies.mass import Floats
from sweep.studies.track.clip import MIN_FRAMES, UNCUT, Clip, Untrackable
from sweep.studies.track.contours import Array
from sweep.studies.track.pose import Poses
from sweep.studies.track.refine import Alignment

MIN_AGREEMENT = 0.24  # of the silhouette, in the usual frame
USABLE = 0.3  # of the clip's usual agreement: a frame with more may be brought into line
IN_VIEW = 0.45  # likewise: a frame with less is hidden, or was lost
MIN_RUN = 8  # frames on end. Fewer may be a chance match
MIN_SEEN = 0.6  # of the frames. Another body may match from some sides, as a ball does
PART = 25  # samples of the profile that are judged together
WORST, MIN_WORST = 0.08, 0.22  # a share of the silhouette, and its least of the usual agreement
MIN_MARGIN = 0.05  # of agreement, over the body turned end for end
LEANING = np.radians(6)
STILL_SECONDS, STILL_TURN = 0.4, np.radians(15)
SECTORS, MIN_SECTORS = 8, 7  # of azimuth, that the axis has to be seen in
MAX_ELEVATION, MAX_ROLL = np.radians([55, 20])
MIN_SHARE = 0.5  # of the frames in view, that must pass each further test
OUTER, EASING, INNER = 8, 8, 24  # frames before a change of speed, in it, and after it
HOP = np.radians(125)  # beyond this tilt, a tippe top changes its precession by itself

ADVICE = "Check --body, and film in bright light against a plain background of another colour."
NO_OUTLINE = f"what moves in it doesn't show the outline of this body. {ADVICE}"


def in_view(fit: Alignment, least: float = IN_VIEW) -> Array:
    """The frames whose silhouette is there, less a margin about those whose silhouette is not."""
    agreement = ndimage.median_filter(fit.agreement(fit.edges.outer), 7)
    usual = np.quantile(agreement, 0.8)
    seen = ~ndimage.binary_dilation(agreement < least * usual, iterations=3)
    seen = ndimage.binary_opening(seen, np.ones(MIN_RUN))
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
    if parts[: round(WORST * len(parts))].mean() < MIN_WORST * np.median(parts):
        raise Untrackable(f"a part of this body's outline is not in the pictures. {ADVICE}")


def part_agreements(fit: Alignment, seen: Array) -> Floats:
    """The agreement of each hundredth of the silhouette over the whole clip, the worst first."""
    weight, part = (fit.edges.weight * fit.edges.outer)[seen], fit.edges.sample[seen] // PART
    counts = np.bincount(part.ravel(), weight.ravel())
    totals = np.bincount(part.ravel(), (weight * (fit.support - fit.chance)[seen]).ravel())
    means, shares = totals / (counts + 1e-9), (np.arange(100) + 0.5) / 100
    return np.quantile(means, shares, weights=counts, method="inverted_cdf")


def right_way_up(fit: Alignment, turned: Alignment, seen: Array, fps: float) -> Array:
    """The frames about which the body matches better than it does `turned` end for end."""
    margin = (fit.agreement() - turned.agreement()) * seen
    # Seen along its axis, a body looks much the same both ways, so the longer view has to decide.
    briefly = ndimage.uniform_filter1d(margin, round(fps / 5))
    longer = ndimage.uniform_filter1d(margin - MIN_MARGIN * seen, round(fps * 0.8))
    return _most(
        (briefly > -MIN_MARGIN) & (longer > 0),
        seen,
        "the body's two ends look too much alike in it to tell which is up. Move the camera "
        "closer, or describe a body whose ends are the same.",
    )


def precessing(poses: Poses, seen: Array, fps: float) -> Array:
    """A top that leans precesses. An outline that leans and keeps still is at rest, or clutter."""
    still, lean = _still(poses, fps), abs(np.sin(poses.tilt))
    # A stretch in which the axis points towards the camera, or away from it, is judged as a whole.
    changes = np.flatnonzero(np.diff(poses.axes()[2] > 0)) + 1
    for frames in np.split(np.arange(len(still)), changes):
        still[frames] |= still[frames].mean() > 0.5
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


def require_even_speed(poses: Poses, seen: Array, clip: Clip) -> None:
    """In slow motion with a speed ramp, the top moves further in each frame near the clip's ends.

    Either its steady precession or its rise then changes at once, by the factor of the slowing.
    """
    factor, size = clip.fps / clip.saved_fps, OUTER + EASING + INNER
    if factor < 1.5 or len(seen) <= size:
        return
    steady = (poses.tilt > LEANING) & (poses.tilt < HOP)
    tilt = np.interp(clip.ticks, clip.ticks[seen], poses.tilt[seen], np.nan, np.nan)
    steps = np.diff([np.where(seen, poses.azimuth, np.nan), tilt]) / np.diff(clip.ticks)
    steps[:, ~(steady[1:] & steady[:-1])] = np.nan
    for way in (1, -1):
        turns, rises = sliding_window_view(steps[:, ::way], size, axis=1)[:, : len(seen) // 2]
        turn = np.median(turns[:, :OUTER], axis=1)
        low, slow_turn, high = np.quantile(turns[:, -INNER:], [0.2, 0.5, 0.8], axis=1)
        change, misfit = (
            abs(np.angle(np.exp(1j * (turn - each * slow_turn)))) for each in (1, factor)
        )
        turned = change > np.radians(2) + 0.3 * abs(slow_turn) + 4 * (high - low)
        turned &= misfit < 0.4 * factor * abs(slow_turn)
        rise, slow_rise = rises[:, :OUTER].mean(axis=1), rises[:, -INNER:].mean(axis=1)
        rose = (abs(rise) > np.radians(300) / clip.fps) & (rise * slow_rise > 0)
        rose &= abs(rise) > max(2, 0.4 * factor) * abs(slow_rise)
        if (found := np.flatnonzero(turned | rose)).size:
            at = clip.times[::way][found[-1] + OUTER] * factor
            raise Untrackable(f"it seems to change speed {at:.1f} s into its playing. {UNCUT}")


def _still(poses: Poses, fps: float) -> Array:
    """The frames about which the axis leans, and hardly goes round."""
    size = round(STILL_SECONDS * fps)
    turned = ndimage.maximum_filter1d(poses.azimuth, size)
    turned -= ndimage.minimum_filter1d(poses.azimuth, size)
    leaning = abs(np.sin(poses.tilt)) > np.sin(LEANING)
    return ndimage.maximum_filter1d((turned < STILL_TURN) & leaning, size // 2)


def _most(passed: Array, seen: Array, reason: str) -> Array:
    if (passed & seen).sum() < max(MIN_SHARE * seen.sum(), MIN_FRAMES):
        raise Untrackable(reason)
    return passed & seen
