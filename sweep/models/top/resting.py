"""Whether a top needs no more steps, being at rest or short of energy, and how it lies."""

import numpy as np
from numpy.typing import NDArray

from sweep.models.backend import NUMPY, Columns, Floats
from sweep.models.rigid.events import EventDetector, tilt_at
from sweep.models.rigid.kinematics import from_samples
from sweep.models.runs import Runs
from sweep.models.top.flight import energy, kinetic_energy
from sweep.models.top.geometry.frames import Frame
from sweep.models.top.state import State, Top
from sweep.models.vectors import Quaternion, is_zero

# In units of the last place. A top at rest still trembles by a few.
POSE_ROUNDING = 16
SPEED_ROUNDING = 256  # of √(g·height)
ENERGY_MARGIN = 1.05  # a step can add a little energy, and sink a little into the floor
SOUND_GAIN = 1.01  # a run that has ever gained more than this may do so again
ON_FACE = np.cos(np.radians(1))


def energy_bound(top: Top, state: State, detector: EventDetector) -> Floats:
    """Friction, impacts and the air only take energy away, while a slope gives ever more."""
    sound = (detector.peak_energy <= SOUND_GAIN * detector.launch_energy) & is_zero(top.floor.slope)
    return np.where(sound, ENERGY_MARGIN * top.mass * energy(top, state, top.dt / 2), np.inf)


def at_rest(top: Top, before: State, now: State) -> NDArray[np.bool_]:
    """Whether all that has moved since `before` is rounding.

    A top that is leaving an unstable balance may be slower than that, but it gains speed or tilt.
    """
    epsilon, height = np.finfo(now.position.z.dtype).eps, now.position.z
    kinetic = kinetic_energy(top, now)
    slow = (SPEED_ROUNDING * epsilon) ** 2 * top.gravity * height
    if not (kinetic <= slow).any():
        return np.zeros(len(height), bool)
    kinetic_before = kinetic_energy(top, before)
    moved, speed = np.abs(np.subtract(now.position, before.position)), np.sqrt(2 * kinetic)
    # Rounding can keep a top creeping at a speed that friction would stop in less than this way.
    braking = speed * (top.slip_speed + speed) / (top.friction * top.gravity)
    way = np.maximum(moved[2], np.fmin(moved[:2].max(axis=0), braking))
    turned = np.abs(np.subtract(now.orientation, before.orientation)).max(axis=0)
    still = (way <= POSE_ROUNDING * epsilon * height) & (turned <= POSE_ROUNDING * epsilon)
    still &= _off_the_pole(now.orientation) <= _off_the_pole(before.orientation)
    return still & (kinetic <= kinetic_before) & (kinetic_before <= slow)


def on_floor(top: Top, sample: Columns) -> Columns:
    """Its height, tilt and energy, counted from the floor under it."""
    if top.floor.is_level:
        return sample
    position, orientation, _, _ = top.floor.from_world(from_samples(sample))
    height, _ = top.floor.under(NUMPY, position)
    return {
        "z": height,
        "tilt_deg": tilt_at(top.floor.lean(NUMPY, position, orientation)),
        "energy": sample["energy"] + top.mass * top.gravity * (height - sample["z"]),
    }


def resting_face(runs: Runs, top: Top, state: State) -> Floats:
    """The number of the face that lies on the floor, or NaN."""
    up = Frame.of(state.orientation).from_parent(top.floor.under(NUMPY, state.position)[1].z)
    down, found = -np.column_stack(up), np.full(len(runs), np.nan)
    for index, body in enumerate(runs.subjects):
        if normals := [face.normal for face in body.faces]:
            rows = np.flatnonzero(runs.subject_index == index)
            cosines = down[rows] @ np.transpose(normals)
            found[rows] = np.where(
                cosines.max(axis=1) > ON_FACE, cosines.argmax(axis=1) + 1, np.nan
            )
    return found


def _off_the_pole(turn: Quaternion) -> Floats:
    """From the nearer one, and exact however close to it."""
    return np.minimum(np.hypot(turn.x, turn.y), np.hypot(turn.w, turn.z))
