"""A run that is stepped by hand, so that its steps can be timed alone."""

import os
import time

import jax
import numpy as np

from sweep.config import load_sweep
from sweep.engine.solving import DeviceProcessor
from sweep.models.particles.integration import Driver
from sweep.models.particles.launch import frame_of, structure_of
from sweep.models.particles.scales import cases, scales


class Stepping:
    def __init__(self, config, overrides=(), threads=1):
        sweep = load_sweep(config, overrides)
        [case] = cases(sweep.runs(sweep.points.rows()))
        self.scales, device = scales(case), jax.devices()[0]
        self.frame = frame_of(case, self.scales.dt)
        processor = DeviceProcessor(device, "float32", device.platform != "cpu", threads)
        self.driver = Driver(structure_of(case), [self.frame], 1, processor)
        self.state = self.driver.advance(self.driver.blank, 1, 0, self.scales.dt)

    def step(self, steps):
        """The seconds for each of so many steps of gravity."""
        started = time.perf_counter()
        state = self.driver.advance(self.state, steps, self.scales.substeps, self.scales.dt)
        self.state = jax.block_until_ready(state)
        return (time.perf_counter() - started) / steps

    def acceleration(self):
        units = self.frame.units
        return self.frame.unpacked(np.asarray(self.state.attraction), units.speed / units.time)


def keep_to_cores(count):
    """Every thread of this process, and those that it starts."""
    allowed = sorted(ALL_CORES)[:count]
    for thread in os.listdir("/proc/self/task"):  # noqa: PTH208
        os.sched_setaffinity(int(thread), allowed)


ALL_CORES = os.sched_getaffinity(0)
