"""How full a GPU's blocks are: real sweeps on virtual CPU devices, with a GPU's widths and jobs.

python -m validation.lanes [DEVICES]
"""

import os
import sys
import tempfile
from collections import Counter
from contextlib import ExitStack, contextmanager
from unittest.mock import patch

SWEEPS = {
    "the main config": {},
    "duration=60": {"duration": 60},
    "a million runs of 0.5 s": {"rpm": "600:2943.9:0.3", "sample_rate": 0, "duration": 0.5},
}


def width_of(block):
    return next(iter(block.state.values())).shape[1]


@contextmanager
def as_on_a_gpu():
    """Treats the CPU as a GPU, and yields a list of each call's width, real runs and steps."""
    import jax  # noqa: F401 (the engine takes JAX's devices once it is imported)

    from sweep.engine.blocks import Block

    calls, advance = [], Block.advance

    def counted(block, times, tables):
        steps = int(times.step[-1] - times.step[0]) * block.stepping
        calls.append((width_of(block), len(block.rows), steps))
        return advance(block, times, tables)

    with ExitStack() as stack:
        for target, stand_in in {
            "blocks.Block.advance": counted,
            "machine.platform_of": lambda device: "gpu",
            "machine.verify_once": lambda kernel, signature, job: None,
        }.items():
            stack.enter_context(patch(f"sweep.engine.{target}", stand_in))
        yield calls


def share_of_real_work(calls):
    real, lanes = (sum(call[which] * call[2] for call in calls) for which in (1, 0))
    return real / lanes


def main(devices="2"):
    os.environ["XLA_FLAGS"] = f"--xla_force_host_platform_device_count={devices}"
    import sweep

    for name, overrides in SWEEPS.items():
        with as_on_a_gpu() as calls, tempfile.TemporaryDirectory() as folder:
            sweep.run("tippe", overrides, out=folder, device="cpu")
        widths = dict(Counter(width for width, _, _ in calls))
        print(f"{name:30}{share_of_real_work(calls):6.1%} of lanes; calls by width: {widths}")


if __name__ == "__main__":
    main(*sys.argv[1:])
