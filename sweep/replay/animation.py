"""Composes a frame: each run's picture, over a panel of labels, read-outs and a timeline."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from rich.cells import cell_len

from sweep.models.scene import CloudScene, FlatScene
from sweep.replay.camera import Camera, Style
from sweep.replay.canvas import ACCENT, FAINT, LEVELS, TEXT, Canvas, Size
from sweep.replay.cloud import paint_cloud
from sweep.replay.flat import paint_flat
from sweep.replay.playback import Playback
from sweep.replay.solid import exposure_times, paint_solid
from sweep.report.text import seconds
from sweep.studies.snapshots.cloud import Cloud

SMALLEST = Size(20, 6)  # for each run; a smaller frame is cropped from one of this size
_GUTTER = 2  # columns between two runs
_GAP = "  "  # between labels
_LOOK_AHEAD = 20.0  # seconds of a live run that are simulated before they are shown
_PLAYED_INK = 179  # the ink of the timeline up to the present


@dataclass(frozen=True)
class Clip:
    """A run, ready to be shown."""

    labels: Sequence[str]  # its name and its parameters, the most distinctive first
    playback: Playback
    events: dict[str, float]  # their times by `Event.verb`; a live run adds them as it goes
    cloud: Cloud | None = None


@dataclass(frozen=True)
class Animation:
    clips: Sequence[Clip]
    pace: float = 1  # simulated seconds per second of playback, at --speed 1

    def first_camera(self, style: Style) -> Camera:
        """The camera to start with. A cloud that isn't `upright` is seen from above."""
        if not (cloud := self.clips[0].cloud):
            return Camera(style=style)
        if cloud.scene.upright and cloud.scene.walls is not None:
            return Camera(azimuth=20)
        return Camera(elevation=0 if cloud.scene.upright else 90)

    def end(self, time: float = 0) -> float:
        """The end of the timeline as it is shown at `time`. For a live run it grows in steps."""
        horizon = (time // _LOOK_AHEAD + 1) * _LOOK_AHEAD
        playbacks = [clip.playback for clip in self.clips]
        for playback in playbacks:
            playback.load_until(time + _LOOK_AHEAD)  # a little each frame, so that none is late
        return max(playback.end if playback.complete else horizon for playback in playbacks)

    @property
    def event_times(self) -> list[float]:
        return sorted(when for clip in self.clips for when in clip.events.values())

    def frame(self, time: float, size: Size, camera: Camera, exposure: float = 0) -> Canvas:
        """The frame at `time`, with motion blur over the `exposure` simulated seconds before it."""
        count = len(self.clips)
        width = max(SMALLEST.width, (size.width - _GUTTER * (count - 1)) // count)
        height = max(SMALLEST.height, size.height)
        canvas = Canvas.blank(Size(max(size.width, count * (width + _GUTTER)), height))
        split = height - (2 if height < 16 else 3 + min(4, height // 10))  # the panel's first row
        end = self.end(time)
        for index, clip in enumerate(self.clips):
            left = index * (width + _GUTTER)
            columns = slice(left, left + width)
            now = min(time, clip.playback.end)
            shown = _paint_scene(canvas.part(slice(split), columns), clip, now, exposure, camera)
            _paint_panel(canvas.part(slice(split, None), columns), clip, shown, end)
        return canvas.part(slice(size.height), slice(size.width))

    def frames(self, step: float, size: Size, camera: Camera) -> Iterator[Canvas]:
        """A frame every `step` simulated seconds, up to `end(0)`."""
        end = self.end()
        for index in range(self.frame_count(step) - 1):
            yield self.frame(index * step, size, camera, exposure=step if index else 0)
        yield self.frame(end, size, camera)

    def frame_count(self, step: float) -> int:
        return math.ceil(round(self.end() / step, 6)) + 1


def _paint_scene(canvas: Canvas, clip: Clip, time: float, exposure: float, camera: Camera) -> float:
    """Draw the model's scene, and return the instant that it shows."""
    playback, scene = clip.playback, clip.playback.drawing.scene
    if isinstance(scene, CloudScene):
        assert clip.cloud
        paint_cloud(canvas, clip.cloud, time, camera)
        return time
    if isinstance(scene, FlatScene):
        paint_flat(canvas, scene, playback, time)
        return time
    times = np.maximum(0, exposure_times(scene, playback, time, exposure, camera))
    frame_number = round(time / exposure) if exposure else 0
    paint_solid(canvas, scene, scene.poses(playback.at(times)), camera, frame_number)
    if camera.style == "classic":
        canvas.write(0, 0, playback.readouts(time)[0])
    return float(times[0])


def _paint_panel(canvas: Canvas, clip: Clip, time: float, end: float) -> None:
    """Draw the labels, the read-outs and, if there is room, the timeline."""
    readouts = clip.playback.readouts(time)
    canvas.write(0, 0, _as_many_as_fit(clip.labels, canvas.size.width), FAINT)
    canvas.write(1, 0, _as_many_as_fit([f"t {seconds(time, 3):>8}", *readouts], canvas.size.width))
    if canvas.size.height > 2:
        _paint_timeline(canvas.part(slice(2, None)), clip, time, end)


def _as_many_as_fit(items: Sequence[str], width: int) -> str:
    count = len(items)
    while count > 1 and cell_len(_GAP.join(items[:count])) > width:
        count -= 1
    return _GAP.join(items[:count])


def _paint_timeline(canvas: Canvas, clip: Clip, time: float, end: float) -> None:
    """Draw a chart of one column with a cursor at `time`, over a ruler that marks the events."""
    timeline, samples = clip.playback.drawing.timeline, clip.playback.samples
    low, high = timeline.limits or (samples[timeline.column].min(), samples[timeline.column].max())
    scale = [f"{high:.3g}", f"{low:.3g}", timeline.label]
    margin = max(map(len, scale)) + 1
    for row, text in zip((0, -2, -1), scale, strict=True):
        canvas.write(row, 0, text.rjust(margin - 1), FAINT)

    chart = canvas.part(slice(-1), slice(margin, None))
    width, height = chart.size
    times = np.linspace(0, end, width)
    shares = (np.interp(times, samples["t"], samples[timeline.column]) - low) / (high - low or 1)
    shares = shares.round(3)  # or a top at rest at 90° flickers between two rows
    levels = (shares * height * len(LEVELS)).clip(0, height * len(LEVELS) - 1).astype(int)
    rows, within = np.divmod(levels, len(LEVELS))
    on_curve = np.arange(height)[::-1, None] == rows
    chart.paint(on_curve, LEVELS[within], np.where(times <= time, _PLAYED_INK, FAINT))
    chart.paint(np.arange(width) == abs(times - time).argmin(), "|", TEXT)

    ruler = canvas.part(slice(-1, None), slice(margin, None))
    ruler.write(0, 0, f" {end:.4g} s".rjust(width, "-"), FAINT)
    for name, when in clip.events.items():
        if when <= end:
            _mark(ruler, int(abs(times - when).argmin()), f"{name} {seconds(when, 2)}")


def _mark(ruler: Canvas, column: int, label: str) -> None:
    """Put a caret at a column, labelled on the roomier side, or else on a side that is free."""
    after, before = f"^ {label} ", f" {label} ^"
    sides = [(column, after), (column + 1 - len(before), before)]
    if column >= ruler.size.width / 2:
        sides.reverse()
    for start, text in [*sides, (column, "^")]:
        if start >= 0 and not (ruler.inks[0, start : start + len(text)] == ACCENT).any():
            return ruler.write(0, start, text, ACCENT)
