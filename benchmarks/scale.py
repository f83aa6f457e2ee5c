"""Time and peak memory of the whole command, as the sweep grows.

python -m benchmarks.scale
"""

import os
import subprocess
import sys
import tempfile
import time

MILLION = ["rpm=600:2943.9:0.3", "sample_rate=0"]
CASES = {
    "the main config": [],
    "ten times its runs": ["rpm=600:2992.5:7.5"],
    "a million runs, summary only": MILLION,
}


def timed(arguments, **options):
    """The seconds that `sweep` takes with these arguments, and its peak resident bytes."""
    started = time.perf_counter()
    command = [sys.executable, "-m", "sweep", *arguments]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, **options)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        sys.exit(process.returncode)
    return time.perf_counter() - started, usage.ru_maxrss * (
        1 if sys.platform == "darwin" else 1024
    )


def measure(overrides):
    with tempfile.TemporaryDirectory() as folder:
        return timed(["run", "tippe", *overrides, "--out", folder])


def main():
    measure(["rpm=600"])  # fills the compile cache
    base = None
    for name, overrides in CASES.items():
        seconds, memory = measure(overrides)
        base = base or (seconds, memory)
        print(
            f"{name:30} {seconds:6.1f} s ({seconds / base[0]:4.1f} x) "
            f"{memory / 1e6:6.0f} MB ({memory / base[1]:.2f} x)",
            flush=True,
        )


if __name__ == "__main__":
    main()
