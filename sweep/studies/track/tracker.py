"""From a clip and a body to tilts: the list of the stages."""

from typing import NamedTuple

import numpy as np
from PIL import Image
from scipy import ndimage

from sweep.bodies.body import Body
from sweep.bodies.mass import Floats
from sweep.report.observer import Observer
from sweep.studies.track import lock
from sweep.studies.track.clip import Clip, Untrackable
from sweep.studies.track.contours import Array, Contours, Profile
from sweep.studies.track.level import level, steadied, steady_tilts
from sweep.studies.track.locate import locate
from sweep.studies.track.pose import Poses, first_poses, search_again
from sweep.studies.track.refine import Alignment, align, find_stripes
from sweep.studies.track.sheet import contact_sheet

TIE = 0.015  # of agreement. A path has to be this much better than the likelier one
# A tilt's error has these parts, whose sizes are set by `python -m validation.clips`.
BIAS = np.radians(0.45)  # over the outline's agreement
PULLS = 1.5  # times what single frames ask for, since an edge that is far off pulls little
JOLTS = 3.5  # times the quick changes of the tilt, of which the smooth path follows only a part
STEADY = 2.0  # times their median square: quick changes up to this are a steady nutation
SINGLES, MAX_SINGLE = 1.5, np.radians(6)  # times the spread of a single frame, and its limit
SLOW = 40  # radians a second. A faster precession shows all sides before the tilt has changed
MAX_ERROR, MAX_USUAL_ERROR = 8, 4  # degrees: of a frame that is kept, and of a clip's median


class Tilts(NamedTuple):
    """A value for each frame of a clip. Angles are in degrees."""

    tilt: Floats
    error: Floats
    kept: Array
    elevation: float
    symmetric: bool
    sheet: Image.Image


def read_tilts(clip: Clip, body: Body, observer: Observer) -> Tilts:
    profile, times = Profile(body), clip.times
    bare = Contours.of(profile)
    crops, centres, radii = locate(clip, bare, observer)

    def aligned(contours: Contours, poses: Poses, seen: Array, *tolerances: float) -> Alignment:
        return align(crops, contours, poses, times, seen, tolerances, observer)

    def better(likely: Alignment, other: Alignment) -> Poses:
        gain = (other.evidence() - likely.evidence()) / likely.edges.weight.sum(axis=1).mean()
        gain = ndimage.uniform_filter1d(gain, round(clip.fps / 12))
        return likely.poses.mixed(other.poses, gain > TIE)

    observer.begin("Following the top", 12 if profile.symmetric else 15)
    poses, every = first_poses(crops, centres, radii, bare, clip), np.ones(len(times), bool)
    observer.advance(1)
    fit = aligned(bare, poses, every, 3, 2, 1.5)

    # Any one search can be misled. So there are three, and each stretch takes the best.
    stripes = find_stripes(crops, profile, fit.poses, lock.in_view(fit))
    painted = Contours.of(profile, fit.poses.perspective, stripes)
    again = aligned(painted, search_again(crops, fit.poses, painted, clip), every, 2)
    observer.advance(1)
    fit = aligned(painted, better(aligned(painted, fit.poses, every, 2), again), every, 1.5)
    seen = lock.in_view(fit, lock.USABLE)
    steady = aligned(painted, steadied(fit.poses, times, seen), seen, 2, 1.5)
    fit = aligned(painted, better(steady, fit), seen, 1.2, 1)

    seen = lock.in_view(fit)
    lock.require_outline(fit, seen)
    if not profile.symmetric:  # without the stripes, which were learnt this way up
        turned = aligned(bare, fit.poses.upside_down(profile.middle), seen, 2, 1)
        seen = lock.right_way_up(aligned(bare, fit.poses, seen, 1), turned, seen, clip.fps)
    seen = lock.precessing(fit.poses, seen, clip.fps)
    poses, camera_errors = level(fit.poses, times, seen)
    lock.require_camera(poses)
    lock.require_even_speed(poses, seen, clip)

    errors = np.hypot(_errors(fit, seen, poses, clip), camera_errors)
    tilts, errors = np.degrees(poses.tilt), np.degrees(errors)
    if profile.symmetric:
        tilts = np.minimum(tilts, 180 - tilts)
    kept = seen & (errors < MAX_ERROR)
    if np.median(errors[seen]) > MAX_USUAL_ERROR:
        raise Untrackable(
            f"it doesn't fix the tilt to {MAX_USUAL_ERROR}°. Move the camera closer, film in "
            "brighter light, draw a ring round the top, and launch it with less wobble."
        )
    sheet = contact_sheet(crops, fit, times, tilts, kept)
    return Tilts(tilts, errors, kept, np.degrees(poses.elevation), profile.symmetric, sheet)


def _errors(fit: Alignment, seen: Array, poses: Poses, clip: Clip) -> Floats:
    """The normal matrix takes the frames to err independently, and so leaves most of this out."""

    def mean(values: Floats, seconds: float) -> Floats:
        sums = ndimage.gaussian_filter1d(np.array([values * seen, seen]), seconds * clip.fps)
        return sums[0] / (sums[1] + 1e-9)

    bias = BIAS / np.maximum(mean(fit.agreement(fit.edges.outer), 0.04), 0.01)
    jolts = poses.tilt
    for _ in range(2):
        jolts = jolts - ndimage.gaussian_filter1d(jolts, 0.02 * clip.fps, mode="nearest")
    single = mean(np.minimum(fit.spread, MAX_SINGLE) ** 2, 0.04)
    slow = 1 / (1 + (poses.precession(clip.times) / SLOW) ** 2)
    # The path follows a nutation, which lasts while the precession is fast. The rest is a jolt.
    quick = mean(jolts**2, 0.04)
    jolted = (quick - STEADY * (1 - slow) * np.median((quick * (slow < 0.5))[seen])).clip(0)
    # A tilt that strays from its trend may be the mirror image in depth, unless it is plain to see.
    stray = mean((poses.tilt - steady_tilts(poses, clip.times, seen)) ** 2, 0.1)
    return np.sqrt(
        fit.tilt_deviations() ** 2
        + bias**2
        + PULLS**2 * mean(fit.pull**2, 0.02)
        + np.minimum(JOLTS**2 * jolted, 36 * single)
        + (SINGLES * slow) ** 2 * single
        + np.minimum(stray, 9 * single)
    )
