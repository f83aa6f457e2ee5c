"""Top-seconds a second on whatever hardware is here, beside MuJoCo and MJX where installed.

python -m benchmarks.speed

Every figure is for Leine and Glocker's run, with the summary only. Each is the best of three.
"""

import os
import subprocess
import sys
import tempfile
import time
from importlib.util import find_spec

import jax
import numpy as np
import pandas as pd

from benchmarks import peers
from sweep.config import load_sweep
from sweep.engine import Hardware, open_engine
from sweep.errors import SweepError
from validation.published import LEINE_GLOCKER, leine_glocker_moments

SIZES = {"cpu": [16, 256, 4096, 16_384], "gpu": [4096, 65_536, 1_048_576]}
# 2 ms is MuJoCo's default step. Its error is already far above ours, so longer ones aren't tried.
MUJOCO_SETTINGS = [("implicitfast", 0.002), ("Euler", 0.002), ("RK4", 0.002)]


def simulate(engine, count, sample_rate=0):
    sweep = load_sweep("leine-glocker", {"sample_rate": sample_rate})
    runs = sweep.runs(sweep.points.rows(np.zeros(count, int)))
    started = time.perf_counter()
    finished = engine.simulate(sweep.settings, runs, sweep.steps(runs))
    return time.perf_counter() - started, finished


def speed(engine, count):
    return count * peers.DURATION / min(simulate(engine, count)[0] for _ in range(3))


def time_kernel(device, kernel):
    """Print speed against batch size. Gives the best, and one run's times and tilts."""
    with open_engine(Hardware(device, kernel), warn=print) as engine:
        first, again = (simulate(engine, 1)[0] for _ in range(2))
        print(
            f"\nsweep, {kernel} kernel on {engine.description} (compiled in {first - again:.1f} s)"
        )
        speeds = []
        for count in SIZES[device]:
            speeds.append(speed(engine, count))
            print(f"  {count:>9,} runs {speeds[-1]:>12,.0f} top-s/s", flush=True)
        path = simulate(engine, 1, sample_rate=1000)[1].samples.to_pandas()
    return max(speeds), path.t.to_numpy(), np.radians(path.tilt_deg.to_numpy())


def time_one_core():
    """In a process of its own, so that XLA's threads are held to that core too."""
    script = (
        "import os; os.sched_setaffinity(0, [min(os.sched_getaffinity(0))]);"
        "from benchmarks.speed import *; print(speed(open_engine(Hardware('cpu')).thing, 8192))"
    )
    return float(subprocess.check_output([sys.executable, "-c", script]))


def time_main_job():
    """Seconds for the whole command, from an empty compile cache, and its top-seconds."""
    with tempfile.TemporaryDirectory() as folder:
        command = [
            sys.executable,
            "-m",
            "sweep",
            "run",
            "tippe",
            "--device",
            "cpu",
            "--out",
            f"{folder}/out",
        ]
        started = time.perf_counter()
        subprocess.run(
            command,
            env=os.environ | {"JAX_COMPILATION_CACHE_DIR": f"{folder}/cache"},
            check=True,
            capture_output=True,
        )
        elapsed = time.perf_counter() - started
    sweep = load_sweep("tippe")
    return elapsed, sweep.points.count * sweep.settings.duration


def comparison(results):
    paper = {moment: times[0] for moment, times in LEINE_GLOCKER.items()}
    rows = {}
    for name, (rate, times, tilt) in results.items():
        moments = leine_glocker_moments(times, tilt)
        errors = {
            label: f"{moments[moment] / paper[moment] - 1:+.1%}".replace("+nan%", "never")
            for label, moment in (
                ("at 90°", "passes 90°"),
                ("up", "first above 3 rad"),
                ("down", "last above 3 rad"),
            )
        }
        rows[name] = {"top-s/s": f"{rate:,.0f}", **errors}
    return pd.DataFrame(rows).T.to_string()


def main():
    with open_engine(Hardware("cpu")) as engine:
        [cores] = (each.processors for each in engine.machines().values())
        print(f"JAX {jax.__version__}, {engine.description}, {engine.machine.best_kernel}")
    results = {"sweep, CPU": time_kernel("cpu", "fused")}
    ours = results["sweep, CPU"][0]
    if cores > 1 and hasattr(os, "sched_setaffinity"):
        print(f"  {cores} cores are {ours / time_one_core():.2f} times as fast as one")
    for kernel, count in (("xla", 8448), ("loop", 1024)):
        with open_engine(Hardware("cpu", kernel)) as engine:
            print(f"  that is {ours / speed(engine, count):.1f} times the kernel `{kernel}`")
    on_gpu = jax.default_backend() == "gpu"
    for kernel in ("loop", "xla", "fused") if on_gpu else ():
        try:
            results[f"sweep, GPU, {kernel}"] = time_kernel("gpu", kernel)
        except SweepError as error:  # a card before the T4 has no fused kernel
            print(error)
    theirs = {}
    for integrator, dt in MUJOCO_SETTINGS if find_spec("mujoco") else ():
        theirs[f"MuJoCo, {integrator}, {dt * 1000:g} ms"] = peers.time_mujoco(integrator, dt, cores)
    print(f"\nSpeed, and error against the paper's times\n{comparison(results | theirs)}\n")
    if theirs and find_spec("mujoco.mjx"):
        count = 8192 if on_gpu else 64
        rate, compiling = peers.time_mjx("RK4", 0.002, count)
        print(f"MJX, RK4, 2 ms, {count} runs: {rate:,.0f} top-s/s (compiled in {compiling:.0f} s)")

    elapsed, top_seconds = time_main_job()
    print(f"`sweep run tippe`, compilation and Parquet included: {elapsed:.1f} s")
    if not theirs:
        print("MuJoCo is not installed: the extra `benchmark` adds it.")
        return
    fastest = max(rate for rate, _, _ in theirs.values())
    print(
        f"  that is {elapsed * fastest / top_seconds:.2f} of MuJoCo's time for as many top-seconds"
    )
    print(
        f"sweep is {ours / fastest:.0f} times as fast as MuJoCo's fastest setting, on {cores} cores"
    )


if __name__ == "__main__":
    main()
