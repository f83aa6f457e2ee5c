import pytest

from sweep.engine import blocks, cache, machine
from sweep.engine.kernels import trial
from validation.lanes import width_of


@pytest.fixture
def uncached(monkeypatch):
    """Turns off the caches of programs and of trials, for a test that patches the step."""
    monkeypatch.setattr(cache, "_built", {})
    monkeypatch.setattr(cache, "folder", lambda: None)
    monkeypatch.setattr(trial, "_passed", set())


@pytest.fixture
def lane_steps(monkeypatch):
    """A list that grows by the width times the steps of each call. No kernel has a trial."""
    counts, advance = [], blocks.Block.advance

    def counted(block, times, tables):
        counts.append(width_of(block) * int(times.step[-1] - times.step[0]) * block.stepping)
        return advance(block, times, tables)

    monkeypatch.setattr(blocks.Block, "advance", counted)
    monkeypatch.setattr(machine, "verify_once", lambda kernel, signature, job: None)
    return counts
