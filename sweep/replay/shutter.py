"""Which instants of a solid's motion one frame shows.

When its axis whirls over half a turn from one frame to the next, the eye can't follow it, and
frames taken by the clock would show it jumping about. Then the shutter acts as a stroboscope: it
takes the latest instant at which the solid leant the same way, and a line shows the rest.
"""

import numpy as np

from sweep.models.backend import Floats
from sweep.models.scene import SolidScene
from sweep.replay.camera import Camera
from sweep.replay.playback import Playback

_INSTANTS = 20
_CLASSIC_EXPOSURE = 0.01  # seconds
_LEAN = np.radians(186)  # from the right: to the lit side, and a little towards the viewer


def instants(
    solid: SolidScene, playback: Playback, time: float, exposure: float, camera: Camera
) -> Floats:
    """The times to draw, latest first, for a frame that covers `exposure` seconds up to `time`."""
    if camera.style == "classic":
        return np.linspace(time, time - min(exposure, _CLASSIC_EXPOSURE), _INSTANTS)
    if exposure == 0:
        return np.array([time])
    turn_rate = solid.poses(playback.at(np.array([time]))).turn_rate[0]
    trail = exposure / max(1, turn_rate * exposure / (2 * np.pi))  # one turn covers it all

    times = np.linspace(time, time - 2 * trail, 2 * _INSTANTS)
    axis = solid.poses(playback.at(times)).rotation[:, :, 2]
    heading = np.arctan2(axis[:, 1], axis[:, 0]) - np.radians(camera.azimuth) - _LEAN
    turns = np.unwrap(heading) / (2 * np.pi)
    if abs(turns[-1] - turns[0]) > 1:
        time = _first_whole_turn(times, turns)
    return np.linspace(time, time - trail, _INSTANTS)


def _first_whole_turn(times: Floats, turns: Floats) -> float:
    before = np.flatnonzero(np.diff(np.floor(turns)))[0]
    pair = slice(before, before + 2)
    share = (np.floor(turns[pair].max()) - turns[before]) / np.diff(turns[pair])[0]
    return float(times[before] + share * np.diff(times[pair])[0])
