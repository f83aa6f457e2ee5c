"""A run that is stepped by hand, so that its steps can be timed alone."""

import os
import time

import jax
import numpy as np

from sweep.config import load_sweep
from sweep.engine.solving import DeviceProcessor
from sweep.models.particles.integration import Driver
from sweep.models.particles.scales import cases, scales
from sweep.models.particles.state import frame_of

ALL_CORES = os.sched_getaffinity(0)


class Stepping:
    def __init__(self, config, overrides=(), threads=1):
        sweep = load_sweep(config, overrides)
        [case] = cases(sweep.runs(sweep.points.rows()))
        self.scales, device = scales(case), jax.devices()[0]
        self.frame = frame_of(case, self.scales.dt)
        processor = DeviceProcessor(device, "float32", device.platform != "cpu", threads)
        self.driver = Driver([self.frame], 1, processor)
        self.state = self.driver.advance(self.driver.initial, 1, 0, self.scales.dt)

    def step(self, steps):
        """Take some steps of gravity, and return the seconds for each."""
        started = time.perf_counter()
        state = self.driver.advance(self.state, steps, self.scales.substeps, self.scales.dt)
        self.state = jax.block_until_ready(state)
        return (time.perf_counter() - started) / steps

    def acceleration(self):
        units = self.frame.units
        return self.frame.to_si(np.asarray(self.state.attraction), units.speed / units.time)


def pin_to_cores(count):
    """Pin every thread of this process, and those that it starts, to some cores."""
    allowed = sorted(ALL_CORES)[:count]
    for thread in os.listdir("/proc/self/task"):  # noqa: PTH208
        os.sched_setaffinity(int(thread), allowed)
