"""Simulated seconds a second of `model: classic`, on one core.

    python -m benchmarks.classic [DRAWING]

By default this times the bundled `tippe-squat`. Only processor time counts, without compilation;
each figure is the best of three.
"""

import argparse
import os
import time

from sweep.config import load_sweep
from sweep.engine import Hardware, open_engine

GRID = {"rpm": {"from": 1000, "to": 4000, "count": 16}, "friction": [0.1, 0.3, 0.5, 0.7]}
DURATION = 10


def speed(engine, drawing, sample_rate):
    config = {"model": "classic", "body": drawing, "duration": DURATION, "parameters": GRID}
    sweep = load_sweep(config | {"sample_rate": sample_rate})
    runs = sweep.runs(sweep.points.rows())
    seconds = []
    for _ in range(3):
        started = time.process_time()
        engine.simulate(sweep.settings, runs, sweep.steps(runs))
        seconds.append(time.process_time() - started)
    return len(runs) * DURATION / min(seconds)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("drawing", nargs="?", default="tippe-squat")
    drawing = parser.parse_args().drawing
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])
    with open_engine(Hardware("cpu")) as engine:
        for sample_rate in (0, 50):
            rate = speed(engine, drawing, sample_rate)
            print(f"sample_rate {sample_rate:2}: {rate:,.0f} simulated seconds a second, one core")


if __name__ == "__main__":
    main()
