import pytest

from sweep.engine import blocks, cache, machine


@pytest.fixture
def uncached(monkeypatch):
    """Programs that are built and tried afresh and kept nowhere, for a test that tampers."""
    monkeypatch.setattr(cache, "_built", {})
    monkeypatch.setattr(cache, "folder", lambda: None)
    monkeypatch.setattr(machine, "_passed", set())


@pytest.fixture
def lane_steps(monkeypatch):
    """A list that grows by the width times the steps of each call. No kernel has a trial."""
    counts, advance = [], blocks.Block.advance

    def counted(block, stops, tables):
        counts.append(block.width * int(stops.step[-1] - stops.step[0]) * block.stepping)
        return advance(block, stops, tables)

    monkeypatch.setattr(blocks.Block, "advance", counted)
    monkeypatch.setattr(machine, "_fault", lambda kernel, signature, job: None)
    return counts
