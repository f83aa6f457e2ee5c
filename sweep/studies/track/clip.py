"""A video file: its frames, upright and one at a time, and the real time of each."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import av
import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from sweep.bodies.mass import Floats
from sweep.errors import InputError

Image = NDArray[np.uint8]  # rows, columns, and red, green and blue

MIN_FRAMES, MAX_FRAMES = 24, 3000
MAX_PLAYBACK_RATE = 65  # a file at this rate or under may be slow motion, and no tag says so
MIN_FPS, MAX_FPS = 20, 10_000
SAME_RATE = 0.02  # 239.76 and 240 are one rate
DROPPED = 1.6  # a gap of this many usual ones has lost a frame
RAMP = 1.8  # a stretch of frames that is this many times as dense as another plays at another speed
# Some cameras write tags that aren't UTF-8. From version 19 on, PyAV accepts those by itself.
LENIENT: Any = {"metadata_errors": "ignore"} if int(av.__version__.split(".")[0]) < 19 else {}
UNCUT = (
    "Phones export slow motion with its start and end at normal speed. Copy the original file "
    "from the phone, or slow the whole clip before you export it."
)


class Untrackable(Exception):
    """The clip can be read, but it gives no tilts. The message says why, and how to film again."""


@dataclass(frozen=True)
class Clip:
    path: Path
    times: Floats  # real seconds since the first frame
    fps: float  # as filmed
    saved_fps: float  # as the file plays
    turns: int = 0  # quarter turns, of the rotation tag

    @property
    def ticks(self) -> Floats:
        """The times in frames."""
        return self.times * self.fps

    def frames(self) -> Iterator[av.VideoFrame]:
        count = 0
        with _opened(self.path) as file:
            file.streams.video[0].codec_context.thread_type = "AUTO"
            for count, frame in enumerate(file.decode(video=0), 1):
                if count <= len(self.times):
                    yield frame
        if count != len(self.times):
            raise InputError(
                f"{self.path} is damaged: it lists {len(self.times)} frames, and has {count}. "
                "Copy it from the camera again."
            )


def open_clip(path: Path, fps: float | None) -> Clip:
    """Read the timestamps. `fps` is the rate at which the clip was filmed, if the user gave it."""
    if fps is not None and not MIN_FPS <= fps <= MAX_FPS:
        raise InputError(f"--fps is the rate of filming, from {MIN_FPS} to {MAX_FPS}, not {fps:g}.")
    with _opened(path) as file:
        packets = (it for it in file.demux(video=0) if not it.is_discard)
        stamps = np.unique([float(it.pts * it.time_base) for it in packets if it.pts is not None])
    with _opened(path) as file:
        turns = next((round(it.rotation / 90) % 4 for it in file.decode(video=0)), 0)
    if not MIN_FRAMES <= len(stamps) <= MAX_FRAMES:
        raise InputError(
            f"{path} has {len(stamps):,} frames, and sweep tracks {MIN_FRAMES} to {MAX_FRAMES:,}. "
            "Give the part of a clip from the launch to a few seconds after it."
        )
    gaps = np.diff(stamps)
    stretches = np.median(sliding_window_view(gaps, MIN_FRAMES - 1), axis=1)
    if stretches.max() > max(RAMP * stretches.min(), 1 / MAX_PLAYBACK_RATE):
        raise InputError(
            f"{path} has {1 / stretches.max():.0f} frames a second in one part and "
            f"{1 / stretches.min():.0f} in another, so its clock may not be the real one. {UNCUT}"
        )
    saved = 1 / gaps[gaps < DROPPED * np.median(gaps)].mean()
    if fps is None and saved <= MAX_PLAYBACK_RATE:
        raise InputError(
            f"{path} plays at {saved:.0f} frames a second, which is how phones save slow motion, "
            "so its clock may not be the real one. Give the rate at which it was filmed, as "
            f"--fps 240, or --fps {saved:.0f} if it is not slowed."
        )
    if fps is None or abs(fps / saved - 1) < SAME_RATE:
        fps = saved
    if fps < saved:
        raise InputError(
            f"{path} has {saved:.0f} frames a second, so it wasn't filmed at {fps:g}. "
            "Leave --fps out, or give the camera's rate."
        )
    return Clip(path, (stamps - stamps[0]) * saved / fps, float(fps), float(saved), turns)


def upright(frame: av.VideoFrame, turns: int, longest: int) -> Image:
    """The picture as a player shows it, with no side longer than `longest`."""
    picture: NDArray[Any] = frame.to_ndarray(format="rgb24")
    if (factor := longest / max(picture.shape)) < 1:
        picture = cv2.resize(picture, None, fx=factor, fy=factor, interpolation=cv2.INTER_AREA)
    codes = (cv2.ROTATE_90_COUNTERCLOCKWISE, cv2.ROTATE_180, cv2.ROTATE_90_CLOCKWISE)
    return np.asarray(cv2.rotate(picture, codes[turns - 1]) if turns else picture, np.uint8)


def crop(picture: Image, centre: complex, zoom: float, half: int) -> Image:
    """The square of 2 `half` + 1 pixels about `centre`, which is x + iy, enlarged by `zoom`."""
    reach = int(half / zoom + 2 / min(zoom, 1))
    part = cv2.getRectSubPix(picture, (2 * reach + 1,) * 2, _xy(np.round(centre)))
    part = cv2.blur(part, (2 * int(0.65 / zoom) + 1,) * 2)  # against aliasing
    x, y = _xy(half * (1 + 1j) - zoom * (reach * (1 + 1j) + centre - np.round(centre)))
    matrix = np.array([[zoom, 0, x], [0, zoom, y]])
    return np.asarray(cv2.warpAffine(part, matrix, (2 * half + 1,) * 2), np.uint8)


def _xy(point: complex) -> tuple[float, float]:
    return float(point.real), float(point.imag)


@contextmanager
def _opened(path: Path) -> Iterator["av.container.InputContainer"]:
    if not path.is_file():
        raise InputError(f"There is no file {path}.")
    try:
        # As a file object, so that FFmpeg never takes the name for an address.
        with path.open("rb") as source, av.open(source, "r", **LENIENT) as file:
            if not file.streams.video:
                raise InputError(f"{path} has no video in it.")
            yield file
    except (av.FFmpegError, OSError) as error:
        raise InputError(
            f"{path} can't be read as a video: {error.strerror}. Copy it from the camera again."
        ) from None
