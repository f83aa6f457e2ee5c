"""Finding the top: first the patch that moves, then its size, and then its centre in each frame.

The clip is decoded twice as a stream, and only a small square about the top is kept of each frame.
"""

from dataclasses import dataclass
from itertools import pairwise

import cv2
import numpy as np
from scipy import ndimage

from sweep.bodies.mass import Floats
from sweep.report.observer import Observer
from sweep.studies.track.clip import Clip, Image, Untrackable, crop, upright
from sweep.studies.track.contours import Array, Contours
from sweep.studies.track.matching import Matcher, whitening
from sweep.studies.track.viterbi import smooth_path

LONGEST = 1920  # pixels: a larger picture is shrunk to this
MOTION_SIZE = 480  # pixels along the longer side of the maps of motion
CHANGE = 7  # grey levels by which a pixel must change to have moved
MAX_MOVING = 0.3  # of the picture
BLOCK = 1 / 20  # seconds in one map of motion
KEY_FRAMES = 6
RADIUS = 52  # pixels, of the body's bounding sphere in a crop
HALF = 2 * RADIUS + 10  # pixels from the middle of a crop to its sides
MIN_RADIUS = 28  # pixels, in the clip
SEARCH_RADIUS, SEARCH_STEP, STRIDE = 16, 10, 2  # pixels, degrees and pixels of the first search
CLOSER_RADIUS = 24  # pixels, in the second
SEARCH_RATE = 40  # searches for the centre in each second
CLOSER = "Move the camera closer, until the top fills a fifth of the picture's height."


@dataclass(frozen=True)
class Crops:
    """The square about the top in each frame, at a scale that makes its radius about `RADIUS`."""

    pictures: list[Image]
    middles: Array  # of each in its frame, in the crops' pixels
    colours: Array  # from `whitening`

    def about(self, frame: int, centre: complex, zoom: float, half: int) -> Image:
        """A part of one crop. `centre` is a place in the whole frame."""
        inside = centre - self.middles[frame] + HALF * (1 + 1j)
        return crop(self.pictures[frame], inside, zoom, half)


def locate(clip: Clip, contours: Contours, observer: Observer) -> tuple[Crops, Array, Floats]:
    """The crops, and first estimates of the centre of mass and the radius in each frame."""
    motion, block_times, keys = _watch(clip, observer)
    height, width = next(iter(keys.values())).shape[:2]
    trail, patch = _moving_patch(motion, max(width, height) / max(motion.shape[1:]))
    trail = np.interp(clip.times, block_times, trail)
    colours = whitening([crop(keys[it], trail[it], 2 * RADIUS / patch, HALF) for it in keys])
    matcher = Matcher(contours, colours, SEARCH_RADIUS, SEARCH_STEP)
    radius = _radius(matcher, keys, trail, patch, observer)
    # One block, since small ones between the whole frames would keep the freed memory in use.
    zoom, pictures = RADIUS / radius, np.empty((len(trail), 2 * HALF + 1, 2 * HALF + 1, 3), "u1")
    observer.begin("Reading the clip", len(clip.times))
    for index, frame in enumerate(clip.frames()):
        pictures[index] = crop(upright(frame, clip.turns, LONGEST), trail[index], zoom, HALF)
        observer.advance(1)
    crops = Crops(list(pictures), trail * zoom, colours)
    frames = np.arange(0, len(clip.times), max(1, round(clip.fps / SEARCH_RATE)))
    centres, radii = crops.middles[frames], np.full(len(frames), float(RADIUS))
    centres = _centres(matcher, crops, frames, centres, radii, matcher.radius, STRIDE)
    matcher = Matcher(contours, colours, CLOSER_RADIUS, SEARCH_STEP)
    radii = _radii(matcher, crops, frames, centres)
    centres = _centres(matcher, crops, frames, centres, radii, 4, 1)
    centres, radii = (np.interp(clip.times, clip.times[frames], it) for it in (centres, radii))
    return crops, centres, radii


def _watch(clip: Clip, observer: Observer) -> tuple[Array, Floats, dict[int, Image]]:
    """Which pixels change in each block of frames, the blocks' times, and a few whole frames."""
    count = len(clip.times)
    length = int(np.clip(BLOCK * clip.fps, max(3, count / 200), count // 4))
    wanted = np.linspace(0, count, 2 * KEY_FRAMES + 1).astype(int)[1::2]
    glances = range(0, count, max(1, length // 4))
    keys, small, motion, times = {}, [], [], []
    observer.begin("Finding the top", count)
    for index, frame in enumerate(clip.frames()):
        if index in wanted:
            keys[index] = upright(frame, clip.turns, LONGEST)
        if index in glances:
            small.append(
                (clip.times[index], cv2.blur(upright(frame, clip.turns, MOTION_SIZE), (3, 3)))
            )
        if len(small) == 5:
            changes = [cv2.absdiff(a, b) for (_, a), (_, b) in pairwise([*small, small[0]])]
            motion.append(cv2.cvtColor(np.max(changes, axis=0), cv2.COLOR_RGB2GRAY) > CHANGE)
            times.append(small[2][0])
            del small[:-1]
        observer.advance(1)
    return np.array(motion), np.array(times), keys


def _moving_patch(motion: Array, pixel: float) -> tuple[Array, float]:
    """The middle of the patch that keeps moving, in each block, and its usual length."""
    if np.median(motion.mean(axis=(1, 2))) > MAX_MOVING:
        raise Untrackable(
            "most of the picture changes from frame to frame. Stand the camera on something firm, "
            "and use daylight or a lamp that doesn't flicker."
        )
    lengths = []
    for moved in motion:
        joined = cv2.morphologyEx(moved.view("u1"), cv2.MORPH_CLOSE, np.ones((9, 9), "u1"))
        patches = cv2.connectedComponentsWithStats(joined)[2][1:]
        if len(patches):
            lengths.append(patches[patches[:, cv2.CC_STAT_AREA].argmax(), 2:4].max())
    if len(lengths) < 2:
        raise Untrackable("nothing moves in it. Film the top from its launch, in good light.")
    length = float(np.quantile(lengths, 0.6))
    if length * pixel < MIN_RADIUS:
        raise Untrackable(f"what moves in it is only {length * pixel:.0f} pixels across. {CLOSER}")
    cell = max(length / 8, 3)
    shrunk = np.array([
        cv2.resize(each.astype("f4"), None, fx=1 / cell, fy=1 / cell, interpolation=cv2.INTER_AREA)
        for each in motion
    ])  # fmt: skip
    # A difference of Gaussians prefers a patch of the top's size to an arm.
    near, far = (
        ndimage.gaussian_filter(shrunk, it * length / cell, axes=(1, 2)) for it in (0.3, 1)
    )
    scores = (near - far) / (near - far).max(axis=(1, 2), keepdims=True).clip(0.05)
    trail = ndimage.gaussian_filter1d(smooth_path(scores, 0.02), 1, mode="nearest")
    return (trail + 0.5 + 0.5j) * cell * pixel, length * pixel


def _radius(
    matcher: Matcher, keys: dict[int, Image], trail: Array, patch: float, observer: Observer
) -> float:
    """The bounding radius in pixels at which the body best matches the key frames.

    A longer outline is less likely to match by chance, so it counts for more, as long as it fits
    in the patch that moves.
    """

    def score(radius: float) -> float:
        zoom, half = matcher.radius / radius, matcher.half + matcher.radius
        squares = (crop(picture, trail[index], zoom, half) for index, picture in keys.items())
        observer.advance(1)
        total = sum(float(matcher.by_place(it, STRIDE).max()) for it in squares)
        return min(radius, patch / 2) ** 0.5 * total

    largest = min(1.5 * patch, 0.6 * min(next(iter(keys.values())).shape[:2]))
    radii = np.geomspace(min(0.22 * patch, largest / 3), largest, 22)
    observer.begin("Measuring the top", len(radii))
    radius = max(radii, key=score)
    if radius < MIN_RADIUS:
        raise Untrackable(
            f"the best match to this body is {2 * radius:.0f} pixels across, and it takes "
            f"{2 * MIN_RADIUS}. Check --body. {CLOSER}"
        )
    return float(radius)


def _centres(
    matcher: Matcher,
    crops: Crops,
    frames: Array,
    near: Array,
    radii: Floats,
    slack: int,
    stride: int,
) -> Array:
    """The centre of mass in some frames, within `slack` of the matcher's pixels of `near`."""
    zooms, half = matcher.radius / radii, matcher.half + slack
    squares = (crops.about(*each, half) for each in zip(frames, near, zooms, strict=True))
    scores = np.array([matcher.by_place(each, stride) for each in squares])
    cells = smooth_path(scores, 0.005 * stride**2)
    found = near + (cells * stride - slack * (1 + 1j)) / zooms
    return ndimage.gaussian_filter1d(found, 1, mode="nearest")


def _radii(matcher: Matcher, crops: Crops, frames: Array, centres: Array) -> Floats:
    """The radius in some frames. It changes as the top comes nearer."""
    radii, scores = RADIUS * np.geomspace(0.8, 1.25, 13), []
    for zoom in matcher.radius / radii:
        places = zip(frames[::2], centres[::2], strict=True)
        squares = [crops.about(*each, zoom, matcher.half + 3) for each in places]
        scores.append(matcher.by_view(squares, 2).max(axis=(1, 2)))
    weighted = np.transpose(scores) * np.sqrt(radii / RADIUS)
    best = radii[smooth_path(weighted[:, None], 0.05).real.astype(int)]
    return np.interp(frames, frames[::2], ndimage.gaussian_filter1d(best, 2, mode="nearest"))
