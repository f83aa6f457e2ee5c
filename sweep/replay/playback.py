"""A run as a function of time, from samples that may still be arriving.

The model fills in between the samples, a block of them at a time and only when that block is
watched. What is left between its rows is interpolated.
"""

from collections.abc import Iterable
from functools import lru_cache

import numpy as np

from sweep.models.backend import Columns, Floats
from sweep.models.scene import Drawing, SolidScene, finite_rows
from sweep.replay.camera import Camera

_BLOCK = 256  # intervals: filling in takes about as long for these as for one


class Playback:
    def __init__(self, drawing: Drawing, chunks: Iterable[Columns]) -> None:
        self.drawing = drawing
        self._chunks = iter(chunks)
        self.samples = next(self._chunks)
        self._coming = next(self._chunks, None)
        self._filled = lru_cache(maxsize=4)(self._fill)

    @property
    def end(self) -> float:
        """The time of the last sample so far."""
        return float(self.samples["t"][-1])

    @property
    def complete(self) -> bool:
        return self._coming is None

    def reach(self, time: float) -> None:
        """Take samples until one lies beyond `time`, or there are no more."""
        chunks = [self.samples]
        while self._coming is not None and chunks[-1]["t"][-1] <= time:
            chunks.append(self._coming)
            self._coming = next(self._chunks, None)
        if len(chunks) > 1:
            self.samples = {
                name: np.concatenate([chunk[name] for chunk in chunks]) for name in self.samples
            }

    def at(self, times: Floats) -> Columns:
        """The trajectory's columns at these times. Before and after the run, it stands still."""
        self.reach(times.max())
        times = times.clip(0, self.end)
        sampled = self.samples["t"]
        blocks = np.searchsorted(sampled[1:-1], times, side="right") // _BLOCK
        columns = {name: np.empty(len(times)) for name in self.samples}
        for block in np.unique(blocks).tolist():
            filled, rows = self._filled(block), blocks == block
            for name, column in columns.items():
                column[rows] = np.interp(times[rows], filled["t"], filled[name])
        return columns

    def readouts(self, time: float) -> list[str]:
        now = self.at(np.array([time]))
        return [each.template.format(each.read(now)[0]) for each in self.drawing.readouts]

    def _fill(self, block: int) -> Columns:
        rows = slice(block * _BLOCK, (block + 1) * _BLOCK + 1)
        while len(self.samples["t"]) < rows.stop and not self.complete:
            self.reach(self.end)
        with np.errstate(all="ignore"):  # a run that is about to diverge may overflow
            filled = self.drawing.fill_in({name: each[rows] for name, each in self.samples.items()})
        return finite_rows(filled)


# Which instants of a solid's motion one frame shows.
#
# When its axis whirls over half a turn from one frame to the next, the eye can't follow it, and
# frames taken by the clock would show it jumping about. Then the shutter acts as a stroboscope: it
# takes the latest instant at which the solid leant the same way, and a line shows the rest.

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
