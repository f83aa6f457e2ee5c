"""Starting states that no body can be in."""

from collections.abc import Iterator

import numpy as np

from sweep.models.backend import NUMPY, Backend, Floats, Scalar
from sweep.models.runs import Runs
from sweep.models.top.friction import Laws
from sweep.models.top.launch.motion import release
from sweep.models.top.launch.parameters import POSITION, QUATERNION, is_stated, stated_or
from sweep.models.top.prepare import make_top, structures

# How deep in the floor a measured pose may be: a share of the body's reach, or a camera's error.
DEPTH_SHARE, CAMERA_ERROR, MAX_DEPTH_SHARE = 0.05, 1e-3, 0.2
NORMS = (0.5, 2)  # of a quaternion. It is normalised, so that 1, 1, 0, 0 is a quarter turn


def first_fault(runs: Runs, laws: Laws) -> tuple[int, str] | None:
    """The first run with a fault, and the sentence that names it."""
    return next(_quaternion_faults(runs), None) or min(_position_faults(runs, laws), default=None)


def allowed_depth(reach: Floats) -> Floats:
    return np.clip(CAMERA_ERROR, DEPTH_SHARE * reach, MAX_DEPTH_SHARE * reach)


def distance_from_bowl_axis(xp: Backend, runs: Runs) -> Scalar:
    """How far `start.x` and `start.y` are from the vertical through the bowl's centre."""
    x, y = stated_or(xp, runs, POSITION[:2], (0.0, 0.0))
    center = runs["floor_radius"] * xp.sin(xp.numpy.radians(runs["slope"]))
    return xp.sqrt((x - center) ** 2 + y**2)


def _quaternion_faults(runs: Runs) -> Iterator[tuple[int, str]]:
    given = np.array([is_stated(runs, name) for name in QUATERNION])
    for row in np.flatnonzero(given.any(axis=0) & ~given.all(axis=0)):
        missing = ", ".join(np.array(QUATERNION)[~given[:, row]])
        yield int(row), f"a quaternion needs all four of its parts. Give {missing} too."
    if given.any():
        norms = np.linalg.norm([runs[name] for name in QUATERNION], axis=0)
        for row in np.flatnonzero((norms < NORMS[0]) | (norms > NORMS[1])):
            message = f"start.qw to start.qz have a length of {norms[row]:.3g}, so they are no "
            yield int(row), message + "rotation. Give a unit quaternion; upright is 1, 0, 0, 0."


def _position_faults(runs: Runs, laws: Laws) -> Iterator[tuple[int, str]]:
    if not any(name in runs.parameters for name in POSITION):
        return
    reach, clearance = runs.of_subject(lambda body: body.reach), _clearance(runs, laws)
    allowed = allowed_depth(reach)
    for row in np.flatnonzero(clearance < -allowed)[:1]:
        yield (
            int(row),
            f"this state puts {runs.subjects[runs.subject_index[row]].name} "
            f"{-1000 * clearance[row]:.3g} mm inside the floor, and a measurement's error explains "
            f"at most {1000 * allowed[row]:.2g} mm. start.z is the height of the centre of mass: "
            "check it and the body's size, or leave it out to set the body on the floor.",
        )
    radius, aside = runs["floor_radius"], distance_from_bowl_axis(NUMPY, runs)
    is_moved = is_stated(runs, POSITION[0]) | is_stated(runs, POSITION[1])
    is_beyond = (radius > 0) & (aside > radius - reach) & is_moved & ~is_stated(runs, POSITION[2])
    for row in np.flatnonzero(is_beyond)[:1]:
        yield (
            int(row),
            f"start.x and start.y are {aside[row]:.3g} m from the middle of a bowl of floor_radius "
            f"{radius[row]:g} m, where the body has no floor under it.",
        )


def _clearance(runs: Runs, laws: Laws) -> Floats:
    if "start.z" not in runs.parameters:  # the body is set on the floor
        return runs["drop"]
    found = np.empty(len(runs))
    for structure, rows in structures(runs, laws):
        some = runs.take(rows)
        with np.errstate(all="ignore"):  # outside a bowl, there is no height at which it touches
            found[rows] = release(some, make_top(some, structure, dt=1e-3)).clearance
    return found
