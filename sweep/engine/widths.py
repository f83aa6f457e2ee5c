"""How many runs make a block, and how many make a job.

To XLA each width is a program to compile, so there are only a few. A call has a fixed cost, so a
wide block is the cheaper for each of its lanes, until it outgrows the cache or the card.
"""

import math
from collections.abc import Collection
from typing import NamedTuple

from sweep.engine.hardware import Capacity, Platform
from sweep.models.model import Dynamics
from sweep.models.solver import Solver

JOBS_PER_PROCESSOR = 4  # at least, where the runs allow: it evens out the ends and the progress bar
MAX_BLOCKS_PER_JOB = 16


class Ladder(NamedTuple):
    widths: tuple[int, ...]  # rising
    overhead: int  # the fixed cost of a block, in lanes
    max_job: int  # runs

    def cover(self, runs: int) -> list[int]:
        """The widths of the blocks that hold this many runs at the least cost, widest first."""
        *narrower, widest = self.widths
        full, rest = divmod(runs, widest)
        options = [[widest] * bool(rest)]
        if narrower:
            options.append(self._replace(widths=tuple(narrower)).cover(rest))
        cheapest = min(options, key=lambda each: sum(each) + self.overhead * len(each))
        return [widest] * full + cheapest


LADDERS: dict[Platform, Ladder] = {
    # Odd multiples of the widest vector. At a power of two, XLA's hundred arrays would all fall
    # into the same few sets of the cache, which costs a third of the speed.
    "cpu": Ladder((32, 160, 1056), overhead=96, max_job=16_896),
    # The widest gives four warps to each scheduler of a large card.
    "gpu": Ladder((256, 4096, 16_384, 65_536), overhead=16_384, max_job=65_536),
}
GPU_BATCH_MULTIPLIER = 256  # a card's block, in blocks of a core, where there is a single width


def single_width(dynamics: Dynamics, platform: Platform) -> Ladder:
    width = dynamics.block_width * (GPU_BATCH_MULTIPLIER if platform == "gpu" else 1)
    return LADDERS[platform]._replace(widths=(width,))


def _ladder(dynamics: Dynamics, platform: Platform) -> Ladder:
    """That jobs are cut to. They may go to another machine, whose kernel isn't known here."""
    return LADDERS[platform] if dynamics.elementwise else single_width(dynamics, platform)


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
    own = _ladder(dynamics, machine.platform)
    widest = own.widths[-1]
    lanes = sum(each.processors * _ladder(dynamics, each.platform).widths[-1] for each in machines)
    most = 1 if sampled else min(MAX_BLOCKS_PER_JOB, own.max_job // widest)
    # Probes drop out, and the more a job has, the longer the rest can fill wide blocks.
    blocks = most if probing else min(runs // (lanes * JOBS_PER_PROCESSOR), most)
    rounds = math.ceil(runs / (lanes * max(blocks, 1)))
    share = math.ceil(runs * widest / (lanes * rounds))
    # A share that is less than a block's fixed cost isn't worth a processor of its own.
    return sum(own.cover(max(share, min(own.overhead, widest))))


def stops_per_call(width: int) -> int:
    """The samples that a block holds before they leave the device: 130 MB for the widest tops."""
    return min(max(32_768 // width, 32), 512)
