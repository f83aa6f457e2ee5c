"""The state of the player, and what each key does to it. It knows no terminal and no clock."""

from dataclasses import dataclass, replace

from sweep.replay.animation import Animation
from sweep.replay.camera import Camera
from sweep.replay.canvas import ACCENT, FAINT, Canvas, Size

FRAME_TIME = 1 / 30
SLOWEST, FASTEST = 1 / 1024, 64

HELP = """\
space        pause or play
left right   seek
, .          one frame back or on
- +          slower or faster
1            real time
f            jump to the next event
home end     jump to the start or end
a d          orbit the camera
up down      raise or lower it
z x          zoom in or out, where a scene can
?            show or hide this help
q            quit"""

_SEEK = 0.5  # seconds of playback
_LEAD = 0.5  # seconds of playback before an event that is jumped to
_LINGER = 1.5  # seconds on the last frame
_ORBIT, _LIFT = 15, 15  # degrees
_ZOOM, _MIN_ZOOM, _MAX_ZOOM = 2**0.5, 1 / 64, 16


@dataclass
class Controls:
    animation: Animation
    camera: Camera
    speed: float = 1
    time: float = 0
    paused: bool = False
    show_help: bool = False
    done: bool = False
    _key_pressed: bool = False
    _time_at_end: float = 0

    @property
    def at_end(self) -> bool:
        return self.time >= self.animation.end(self.time)

    def tick(self, elapsed: float) -> None:
        """Let real time pass. An animation ends by itself only if no key has been pressed."""
        if self.at_end:
            self._time_at_end += elapsed
            self.done |= not self._key_pressed and self._time_at_end >= _LINGER
        elif not self.paused:
            self._seek(self.time + elapsed * self._rate)

    def press(self, key: str) -> None:
        self._key_pressed = True
        match key.lower():
            case " " if self.at_end:
                self.time, self.paused = 0, False
            case " ":
                self.paused = not self.paused
            case "left" | "right" as side:
                self._seek(self.time + _SEEK * self._rate * (1 if side == "right" else -1))
            case "," | ".":
                self.paused = True
                self._seek(self.time + FRAME_TIME * self._rate * (1 if key == "." else -1))
            case "-":
                self.speed = max(SLOWEST, self.speed / 2)
            case "+" | "=":
                self.speed = min(FASTEST, self.speed * 2)
            case "1":
                self.speed = 1
            case "f":
                self._jump_to_event()
            case "home":
                self._seek(0)
            case "end":
                self._seek(self.animation.end(self.time))
            case "a" | "d" as side:
                self._orbit(_ORBIT if side == "d" else -_ORBIT, 0)
            case "up" | "down" as side:
                self._orbit(0, _LIFT if side == "up" else -_LIFT)
            case "z" | "x" as side:
                zoom = self.camera.zoom * (_ZOOM if side == "z" else 1 / _ZOOM)
                self.camera = replace(self.camera, zoom=min(max(zoom, _MIN_ZOOM), _MAX_ZOOM))
            case "?" | "h":
                self.show_help = not self.show_help
            case "escape" if self.show_help:
                self.show_help = False
            case "q" | "escape":
                self.done = True

    def frame(self, size: Size) -> Canvas:
        """The current frame, blurred only while it plays, under the status line and any help."""
        moving = not (self.paused or self.at_end)
        exposure = FRAME_TIME * self._rate if moving else 0
        canvas = self.animation.frame(self.time, size, self.camera, exposure)
        status = f"{self._status}  ? help"
        canvas.write(0, max(0, size.width - len(status)), status, FAINT)
        if self.show_help:
            lines = HELP.splitlines()
            for row, line in zip(range(size.height), [*lines, ""], strict=False):
                canvas.write(row, 0, line.ljust(max(map(len, lines)) + 2), ACCENT)
        return canvas

    @property
    def _rate(self) -> float:
        return self.speed * self.animation.pace

    @property
    def _status(self) -> str:
        speed = f"x{self.speed:.3g}" if self.speed >= 1 else f"x1/{1 / self.speed:.4g}"
        return f"end  {speed}" if self.at_end else f"paused  {speed}" if self.paused else speed

    def _seek(self, time: float) -> None:
        self.time = max(0, min(time, self.animation.end(time)))

    def _jump_to_event(self) -> None:
        """Seek to the next event, wrapping round to the first. If playing, land just before it."""
        lead = 0 if self.paused else _LEAD * self._rate
        times = [when - lead for when in self.animation.event_times]
        if times:
            self._seek(next((each for each in times if each > self.time), times[0]))

    def _orbit(self, turn: float, lift: float) -> None:
        elevation = min(90, max(0, self.camera.elevation + lift))
        self.camera = replace(self.camera, azimuth=self.camera.azimuth + turn, elevation=elevation)
