"""Blocks and jobs fit the work, and a run's bits don't depend on them."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import sweep
from sweep.engine import Hardware, blocks, widths
from sweep.engine.blocks import Simulation
from sweep.engine.hardware import Capacity
from sweep.engine.kernels import kernel_named
from sweep.engine.machine import Machine
from tests.engine.jobs import SMALL, job_of, whole
from validation.lanes import as_on_a_gpu, share_of_real_work

TOP = job_of("tippe", SMALL).key.dynamics


def test_every_width_of_the_reduction_gives_the_same_bits(monkeypatch):
    job, here = job_of("tippe", SMALL), Machine(Hardware(kernel="xla"), print)
    results, usual = [], widths.WIDTHS[here.platform]
    for width in usual.choices:
        monkeypatch.setitem(widths.WIDTHS, here.platform, usual._replace(choices=(width,)))
        results.append(whole(here.run(job)))
    for other in results[1:]:
        for ours, theirs in zip(results[0][:2], other[:2], strict=True):
            pd.testing.assert_frame_equal(ours, theirs, check_exact=True)


def test_one_run_takes_the_narrowest_block(lane_steps):
    job = job_of("leine-glocker", [])
    Machine(Hardware("cpu"), print).run(job)
    assert sum(lane_steps) <= 32 * 8000


@given(st.integers(0, 300_000), st.sampled_from(["cpu", "gpu"]))
@settings(derandomize=True)
def test_a_cover_holds_every_run_in_blocks_that_are_all_used(runs, platform):
    cover = widths.WIDTHS[platform].cover(runs)
    assert cover == sorted(cover, reverse=True)
    assert sum(cover[:-1]) < runs <= sum(cover) or (runs, cover) == (0, [])


def jobs_of(runs, machine, others=(), sampled=True):
    size = widths.job_size(TOP, runs, machine, [machine, *others], sampled=sampled, probing=False)
    return [min(size, runs - first) for first in range(0, runs, size)]


@pytest.mark.parametrize("cards", [1, 2, 3, 4, 8])
@pytest.mark.parametrize("runs", [4096, 1_000_064])
@pytest.mark.parametrize("sampled", [True, False])
def test_jobs_fill_the_lanes_of_any_number_of_gpus(cards, runs, sampled):
    jobs = jobs_of(runs, Capacity("gpu", cards, 8 * cards), sampled=sampled)
    assert runs / sum(sum(widths.WIDTHS["gpu"].cover(job)) for job in jobs) > 0.9
    assert len(jobs) >= min(cards, runs // 16_384)


@pytest.mark.parametrize("cores", [2, 8, 24])
def test_the_main_config_keeps_most_cores_busy(cores):
    assert len(jobs_of(4096, Capacity("cpu", cores, cores))) >= 0.6 * cores


def test_each_machine_of_a_cluster_gets_jobs_of_its_own_size():
    cpu, gpu = Capacity("cpu", 32, 32), Capacity("gpu", 1, 8)
    assert jobs_of(10**6, gpu, [cpu])[0] == 65_536
    assert jobs_of(10**6, cpu, [gpu])[0] == 1056


def test_long_trajectories_leave_a_gpus_block_full(tmp_path):
    overrides = {"duration": 0.03, "sample_rate": 20_000}  # 2.5 million samples
    with as_on_a_gpu() as calls:
        results = sweep.run("tippe", overrides, out=tmp_path, device="cpu")
    assert {call[:2] for call in calls} == {(4096, 4096)}
    assert share_of_real_work(calls) == 1
    runs = results.runs()
    for run_id in (0, 531, 532, 4095):
        path = results.trajectory(run_id)
        assert len(path) == 601
        assert path.tilt_deg.iloc[-1] == pytest.approx(runs.final_tilt[run_id], abs=1e-4)
        assert path.wz.iloc[0] == pytest.approx(runs.rpm[run_id] * np.pi / 30, rel=1e-5)
    assert not list(tmp_path.glob(".sweep.staging/*"))


def test_samples_are_the_same_from_the_disk_and_in_pieces(monkeypatch):
    job = job_of("tippe", [*SMALL, "sample_rate=1000"])
    [in_memory] = Simulation(job, kernel_named("fused"), "cpu").run()
    monkeypatch.setattr(blocks, "BYTES_IN_MEMORY", 1000)
    monkeypatch.setattr(blocks, "SAMPLES_PER_PIECE", 5000)
    pieces = list(Simulation(job, kernel_named("fused"), "cpu").run())
    assert [len(piece.summary) for piece in pieces] == [3, 1]
    assert whole(pieces).samples.equals(in_memory.samples.to_pandas())
