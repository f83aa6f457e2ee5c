"""The player: frames paced by the clock on the alternate screen, steered by keys."""

import signal
import sys
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from types import FrameType

from prompt_toolkit.input import Input, create_input
from prompt_toolkit.keys import Keys
from rich.color import ColorSystem
from rich.console import COLOR_SYSTEMS, Console

from sweep.replay.canvas import Size
from sweep.replay.controls import FRAME_TIME, Controls

_LONGEST_TICK = 0.5  # seconds; after a longer stall the animation goes on from where it was
# Synchronised output: a terminal that supports it shows all that lies between these at once.
_BEGIN_UPDATE, _END_UPDATE = "\x1b[?2026h", "\x1b[?2026l"


class _Screen:
    """Writes the lines that differ from the last frame's. It never clears, so nothing flickers."""

    def __init__(self, console: Console) -> None:
        self._console = console
        self._lines: dict[int, str] = {}
        self._size = console.size

    def show(self, lines: list[str]) -> None:
        update = ""
        if self._size != self._console.size:
            update, self._lines, self._size = "\x1b[2J", {}, self._console.size
        for row, line in enumerate(lines):
            if self._lines.get(row) != line:
                update += f"\x1b[{row + 1};1H{line}"
                self._lines[row] = line
        if update:
            self._console.file.write(_BEGIN_UPDATE + update + _END_UPDATE)
            self._console.file.flush()


def watch(controls: Controls, console: Console, width: int | None, height: int | None) -> None:
    """Play until the viewer quits, at the size of the terminal unless a smaller one is given."""

    def size(spare_rows: int = 0) -> Size:
        columns, rows = console.width, max(1, console.height - spare_rows)
        return Size(min(width or columns, columns), min(height or rows, rows))

    colors = _colors(console)
    # With a body piped to standard input, the keys come from the terminal all the same.
    with closing(create_input(always_prefer_tty=True)) as keyboard, _signals_as_exits():
        while not controls.done:
            with keyboard.raw_mode(), console.screen():
                screen = _Screen(console)
                for _ in _frames(controls, keyboard):
                    screen.show(controls.frame(size()).lines(colors))
            if not controls.done:
                signal.raise_signal(signal.SIGTSTP)

    last = controls.animation.frame(controls.time, size(spare_rows=1), controls.camera)
    print(*last.lines(colors), sep="\n", file=console.file)


def _frames(controls: Controls, keyboard: Input) -> Iterator[None]:
    """Yield whenever a frame is due, until the animation is done or the viewer presses Ctrl-Z."""
    last = time.monotonic()
    while not controls.done:
        yield
        time.sleep(max(0, last + FRAME_TIME - time.monotonic()))
        last, before = time.monotonic(), last
        controls.tick(min(last - before, _LONGEST_TICK))
        # An arrow key's code starts with Escape, so a lone one is flushed if nothing follows it.
        for press in keyboard.read_keys() or keyboard.flush_keys():
            if press.key == Keys.ControlC:
                raise KeyboardInterrupt
            if press.key == Keys.ControlZ and hasattr(signal, "SIGTSTP"):
                return
            controls.press(press.key.value if isinstance(press.key, Keys) else press.key)


def _colors(console: Console) -> ColorSystem | None:
    return None if console.no_color else COLOR_SYSTEMS.get(console.color_system or "")


@contextmanager
def _signals_as_exits() -> Iterator[None]:
    """Let the signals that end a process unwind it first, so that the terminal is restored."""

    def leave(number: int, _: FrameType | None) -> None:
        sys.exit(128 + number)

    endings = [each for each in signal.Signals if each.name in ("SIGTERM", "SIGHUP", "SIGQUIT")]
    before = {each: signal.signal(each, leave) for each in endings}
    try:
        yield
    finally:
        for each, handler in before.items():
            signal.signal(each, handler)
