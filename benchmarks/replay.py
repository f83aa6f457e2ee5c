"""How long the replay takes to draw a frame, and to show its first one.

    python -m benchmarks.replay

It stores 100,100 runs of one second in a temporary folder, which takes about 200 MB.
"""

import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from rich.color import ColorSystem

from sweep.config import load_design_sweep
from sweep.replay.camera import Camera
from sweep.replay.canvas import Size
from sweep.replay.controls import FRAME_TIME, Controls
from sweep.replay.sources import live_animation
from sweep.report.observer import Observer

SIZES = (Size(80, 24), Size(120, 40), Size(200, 60))
GRIDS = {
    100: ["rpm=2001:2100:1", "tilt=5"],
    100_000: ["rpm=2001:3000:1", "tilt=5:14.9:0.1"],
}
FIXED = ["duration=1", "friction=0.5", "restitution=0.5"]
REPEATS = 7


def frame_times(size: Size) -> list[float]:
    """CPU seconds for each frame of a flip in real time: filled in, blurred and coloured."""
    animation = live_animation(
        [load_design_sweep("tippe", ["duration=6"])], Observer(), at_least=None
    )
    controls, seconds = Controls(animation, Camera()), []
    while not controls.at_end:
        started = time.process_time()
        controls.frame(size).lines(ColorSystem.EIGHT_BIT)
        seconds.append(time.process_time() - started)
        controls.tick(FRAME_TIME)
    return seconds


def command_time(*arguments: str | Path) -> float:
    """CPU seconds for a whole command, the start of Python included."""

    def spent() -> float:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    before = spent()
    subprocess.run([sys.executable, "-m", "sweep", *arguments], check=True, capture_output=True)
    return spent() - before


def main() -> None:
    for size in SIZES:
        median, high = 1000 * np.percentile(frame_times(size), [50, 95])
        print(f"{size.width} x {size.height}: median {median:.1f} ms, 95% under {high:.1f} ms")
    for count, grid in GRIDS.items():
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch, "results")
            command_time("run", "tippe", *grid, *FIXED, "--out", folder)
            for how, choice in (("by id", [str(count // 2)]), ("chosen for its flip", [])):
                seconds = statistics.median(
                    command_time("replay", folder, *choice, "--at=0") for _ in range(REPEATS)
                )
                print(f"first frame of one run in {count:,}, {how}: {seconds:.2f} s")


if __name__ == "__main__":
    main()
