"""10,000 launches in the turning ring, against a NumPy loop that steps one ball at a time.

    python -m benchmarks.ball

Both stop a ball when it escapes, and keep no trajectory. The loop runs an even sample of the same
launches. Times are CPU time, summed over all cores, so that more cores don't flatter the ratio.
"""

import time

import numpy as np

from sweep.config import load_sweep
from sweep.engine import Hardware, open_engine

GRID = ["speed=0.04:4:0.04", "angle=0:356.4:3.6", "sample_rate=0"]
STEP = 0.0005
SAMPLED = 101  # the loop takes every so-manyth launch
REPEATS = 5


def stepped_escape_time(speed: float, angle: float, duration: float) -> float:
    """The launch of configs/ring.yaml by Euler's rule."""
    position = np.array([0.3, 0.2])
    velocity = speed * np.array([np.cos(np.radians(angle)), np.sin(np.radians(angle))])
    gravity, leeway = np.array([0, -9.81]), np.radians(9) - np.arcsin(0.05)
    for step in range(1, round(duration / STEP) + 1):
        velocity += gravity * STEP
        position += velocity * STEP
        distance = np.linalg.norm(position)
        if distance >= 0.95:
            normal, gap = position / distance, np.pi / 2 * (step * STEP - 1)
            if normal @ [np.cos(gap), np.sin(gap)] > np.cos(leeway):
                return step * STEP
            position = normal * 0.95
            velocity -= 2 * (velocity @ normal) * normal
    return np.nan


def main() -> None:
    sweep = load_sweep("ring", GRID)
    rows, seconds = sweep.points.rows(), []
    with open_engine(Hardware("cpu")) as engine:
        for _ in range(1 + REPEATS):
            started = time.process_time()
            runs = sweep.runs(rows)
            summary = engine.simulate(sweep.settings, runs, sweep.steps(runs)).summary
            seconds.append(time.process_time() - started)
    first, swept = seconds[0], float(np.median(seconds[1:]))

    sample, started = rows[::SAMPLED], time.process_time()
    times = [
        stepped_escape_time(run.speed, run.angle, sweep.settings.duration)
        for run in sample.itertuples()
    ]
    looped = (time.process_time() - started) * len(rows) / len(sample)

    escaped, left = summary["escaped"].to_numpy().mean(), np.isfinite(times).mean()
    print(f"sweep: {swept:.3f} s for {len(rows):,} launches, of which {escaped:.0%} escape")
    print(f"  and {first - swept:.1f} s more the first time, to compile")
    print(f"loop: {looped:.0f} s, judged by {len(sample)}, of which {left:.0%} escape")
    print(f"ratio: {looped / swept:,.0f}, or {looped / first:,.0f} with compiling")


if __name__ == "__main__":
    main()
