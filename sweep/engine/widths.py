"""How many runs make a block (its width), and how many make a job.

XLA compiles a program for each width, so only a few widths are used. A call has a fixed cost, so a
wider block costs less per run, until it outgrows the CPU's cache or the GPU.
"""

import math
from collections.abc import Collection
from typing import NamedTuple

from sweep.engine.hardware import Capacity, Platform
from sweep.models.model import Dynamics
from sweep.models.solver import Solver

JOBS_PER_PROCESSOR = 4  # at least, if there are enough runs: it balances the load
MAX_BLOCKS_PER_JOB = 16
GPU_WIDTH_FACTOR = 256  # times `Dynamics.block_width`, which is for a CPU core


class Widths(NamedTuple):
    """The widths that blocks may have on a platform."""

    choices: tuple[int, ...]  # increasing
    overhead: int  # the fixed cost of a block, in lanes
    max_job: int  # the most runs in a job

    def cover(self, runs: int) -> list[int]:
        """The widths of the blocks that hold this many runs at the least cost, widest first."""
        *narrower, widest = self.choices
        full, rest = divmod(runs, widest)
        options = [[widest] if rest else []]
        if narrower:
            options.append(self._replace(choices=tuple(narrower)).cover(rest))
        cheapest = min(options, key=lambda each: sum(each) + self.overhead * len(each))
        return [widest] * full + cheapest


WIDTHS: dict[Platform, Widths] = {
    # Odd multiples of the widest SIMD vector. At a power of two, XLA's hundred arrays would all
    # fall into the same few sets of the cache, which costs a third of the speed.
    "cpu": Widths((32, 160, 1056), overhead=96, max_job=16_896),
    # The widest gives four warps to each scheduler of a large GPU.
    "gpu": Widths((256, 4096, 16_384, 65_536), overhead=16_384, max_job=65_536),
}


def single_width(dynamics: Dynamics, platform: Platform) -> Widths:
    """The one width of the kernel `loop`."""
    width = dynamics.block_width * (GPU_WIDTH_FACTOR if platform == "gpu" else 1)
    return WIDTHS[platform]._replace(choices=(width,))


def job_size(
    dynamics: Dynamics | Solver,
    runs: int,
    machine: Capacity,
    machines: Collection[Capacity],
    *,
    sampled: bool,
    probing: bool,
) -> int:
    """How many of a batch's runs to give this machine at a time, so that all finish together."""
    if isinstance(dynamics, Solver):
        return dynamics.lanes(machine.platform == "gpu")
    # These are the likely widths: the kernel is chosen later, by the machine that gets the job.
    likely = WIDTHS if dynamics.elementwise else {it: single_width(dynamics, it) for it in WIDTHS}
    widths = likely[machine.platform]
    widest = widths.choices[-1]
    lanes = sum(each.processors * likely[each.platform].choices[-1] for each in machines)
    max_blocks = 1 if sampled else min(MAX_BLOCKS_PER_JOB, widths.max_job // widest)
    # Probes end early. The larger their job, the longer those that are left fill wide blocks.
    blocks = max_blocks if probing else min(runs // (lanes * JOBS_PER_PROCESSOR), max_blocks)
    rounds = math.ceil(runs / (lanes * max(blocks, 1)))
    share = math.ceil(runs * widest / (lanes * rounds))
    # A share that is less than a block's fixed cost isn't worth a processor of its own.
    return sum(widths.cover(max(share, min(widths.overhead, widest))))


def saves_per_call(width: int) -> int:
    """How many samples of each run one call may return: 130 MB for the widest block of tops."""
    return min(max(32_768 // width, 32), 512)
