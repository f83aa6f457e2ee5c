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
from sweep.studies.track.level import level, steady_tilts
from sweep.studies.track.locate import locate
from sweep.studies.track.pose import Poses, better_poses, first_poses
from sweep.studies.track.refine import Alignment, align, find_stripes
from sweep.studies.track.sheet import contact_sheet

# A tilt's error has these parts, whose sizes are set by `python -m validation.clips`.
BIAS = np.radians(0.5)  # with an outline whose agreement is `CLEAR` or more
CLEAR = 0.6
PULLS = 3  # times what single frames ask for, since an edge that is far off pulls little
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
    profile, times, ticks = Profile(body), clip.times, clip.times * clip.fps
    bare = Contours.of(profile)
    crops, centres, radii = locate(clip, bare, observer)

    def aligned(contours: Contours, poses: Poses, seen: Array, *tolerances: float) -> Alignment:
        return align(crops, contours, poses, times, seen, tolerances, observer)

    observer.begin("Following the top", 9 if profile.symmetric else 12)
    poses = first_poses(crops, centres, radii, bare, ticks)
    observer.advance(1)
    fit = aligned(bare, poses, np.ones(len(times), bool), 3, 2, 1.5)
    seen = lock.in_view(fit)

    stripes = find_stripes(crops, profile, fit.poses, seen)
    painted = Contours.of(profile, fit.poses.perspective, stripes)
    poses = better_poses(crops, fit.poses, painted, ticks)
    observer.advance(1)
    fit = aligned(painted, poses, np.ones(len(times), bool), 2, 1.5)
    fit = aligned(painted, lock.stood_up(fit.poses, clip.fps), lock.in_view(fit), 1.2, 1)

    seen = lock.in_view(fit)
    lock.require_outline(fit, seen)
    if not profile.symmetric:  # without the stripes, which were learnt this way up
        turned = aligned(bare, fit.poses.upside_down(profile.middle), seen, 2, 1)
        seen = lock.right_way_up(aligned(bare, fit.poses, seen, 1), turned, seen, clip.fps)
    seen = lock.precessing(fit.poses, seen, clip.fps)
    poses, camera_errors = level(fit.poses, times, seen)
    lock.require_camera(poses)

    stray = ndimage.gaussian_filter1d(poses.tilt - steady_tilts(poses, times, seen), clip.fps / 40)
    tilts, errors = np.degrees(poses.tilt), np.degrees(_errors(fit, seen, camera_errors, stray))
    if profile.symmetric:
        tilts = np.minimum(tilts, 180 - tilts)
    kept = seen & (errors < MAX_ERROR)
    if np.median(errors[seen]) > MAX_USUAL_ERROR:
        raise Untrackable(
            f"it doesn't fix the tilt to {MAX_USUAL_ERROR}°. Move the camera closer, film in "
            "brighter light, and draw a ring round the top."
        )
    sheet = contact_sheet(crops, fit, times, tilts, kept)
    return Tilts(tilts, errors, kept, np.degrees(poses.elevation), profile.symmetric, sheet)


def _errors(fit: Alignment, seen: Array, camera_errors: Floats, stray: Floats) -> Floats:
    """The pull of single frames grows where the tilt is jolted and the smooth path lags."""
    pull = PULLS**2 * ndimage.gaussian_filter1d(fit.pull**2, 4)
    own = fit.tilt_deviations()
    bias = BIAS * max(1, CLEAR / float(np.median(fit.agreement(fit.edges.outer)[seen]))) ** 2
    return np.sqrt(bias**2 + own**2 + camera_errors**2 + stray**2 + pull)
