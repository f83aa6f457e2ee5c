"""Where an animation goes: to the player, to a file, or to a pipe as plain frames."""

import os
import shutil
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from rich.console import Console

from sweep.errors import InputError, require_writable
from sweep.replay import export
from sweep.replay.animation import SMALLEST, Animation
from sweep.replay.camera import Camera
from sweep.replay.canvas import Canvas, Size
from sweep.replay.controls import FASTEST, SLOWEST, Controls
from sweep.view.files import replacing
from sweep.view.observer import Observer

USUAL = Size(80, 24)
LARGEST = Size(1000, 300)
PIPED_FRAME_TIME = 0.1
MAX_GIF_CELLS = 8_000_000  # a gigabyte of pixels, all of which are held in memory


@dataclass(frozen=True)
class Viewing:
    """What the viewer asked for. It is checked here, before anything is simulated."""

    camera: Camera
    speed: float = 1
    at: float | None = None
    save: Path | None = None
    width: int | None = None
    height: int | None = None

    def __post_init__(self) -> None:
        if not SLOWEST <= self.speed <= FASTEST:
            raise InputError(f"--speed is {self.speed:g}. Give it from 0.001 to {FASTEST}.")
        if self.at is not None and not 0 <= self.at < float("inf"):
            raise InputError(f"--at is {self.at:g}. Give the seconds since the launch, from 0 up.")
        for name, low, high in zip(Size._fields, SMALLEST, LARGEST, strict=True):
            if (given := getattr(self, name)) is not None and not low <= given <= high:
                raise InputError(f"--{name} is {given}. Give it from {low} to {high} characters.")
        if self.save:
            require_writable(self.save, list(export.WRITERS))

    def size(self, default: Size) -> Size:
        return Size(self.width or default.width, self.height or default.height)

    def frames(self, animation: Animation, size: Size, frame_time: float) -> Iterator[Canvas]:
        if self.at is None:
            return animation.frames(frame_time * self.speed * animation.pace, size, self.camera)
        if self.at > (end := animation.end(self.at)):
            raise InputError(f"--at is {self.at:g} s, but the run ends at {end:g} s. Lower it.")
        return iter([animation.frame(self.at, size, self.camera)])


def save_animation(animation: Animation, viewing: Viewing, path: Path, observer: Observer) -> int:
    """Returns the number of frames."""
    size, suffix = viewing.size(USUAL), path.suffix.lower()
    step = export.FRAME_TIME * viewing.speed * animation.pace
    count = animation.count(step) if viewing.at is None else 1
    if suffix == ".gif" and count * size.width * size.height > MAX_GIF_CELLS:
        raise InputError(
            f"{count:,} frames of {size.width} x {size.height} are too much for a GIF. "
            "Raise --speed, lower --width and --height, or save a .cast."
        )
    frames = viewing.frames(animation, size, export.FRAME_TIME)

    def counted() -> Iterator[Canvas]:
        observer.begin("Drawing", count)
        for frame in frames:
            yield frame
            observer.advance(1)

    with replacing(path) as staged:
        export.WRITERS[suffix](staged, counted(), size, colored=not os.environ.get("NO_COLOR"))
    return count


def show_animation(animation: Animation, viewing: Viewing) -> None:
    """Open the player on a terminal; for --at or a pipe, print frames with a line between them."""
    console = Console()
    if viewing.at is None and sys.stdout.isatty() and not console.is_dumb_terminal:
        from sweep.replay.player import watch

        controls = Controls(animation, viewing.camera, viewing.speed)
        return watch(controls, console, viewing.width, viewing.height)
    columns, lines = shutil.get_terminal_size()
    size = viewing.size(Size(columns, max(1, lines - 1)) if sys.stdout.isatty() else USUAL)
    for index, frame in enumerate(viewing.frames(animation, size, PIPED_FRAME_TIME)):
        print(f"\n{frame}" if index else frame)
