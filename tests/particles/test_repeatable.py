"""A run's result is its own: however it is sampled, stopped or shared out."""

import numpy as np
import pandas as pd
import pytest
from distributed import LocalCluster

import sweep
from sweep.engine import Hardware, solving
from sweep.models.particles import integration
from tests.particles.systems import NO_GRAVITY, config, one, simulate

# A boulder ploughs into grains until it has more neighbours than the lists have room for.
PLOUGH = config(
    [
        {"ball": {"name": "grains", "count": 300, "particle_radius": 0.1}},
        one(particle_radius=1.5, at=[-2.35, 0, 0], speed=1, toward="grains"),
    ],
    0.8,
    restitution=0.1,
    **NO_GRAVITY,
)
PAIR = [
    one(particle_radius=0.1, mass=1, velocity=[1, 0, 0]),
    one(particle_radius=0.2, at=[0.4, 0.1, 0]),
]


class Killed(BaseException):
    pass


def tables(results):
    folders = (pd.read_parquet(results.path / name) for name in ("trajectories", "particles"))
    return results.runs(), *folders


@pytest.mark.slow
def test_a_full_list_grows_and_a_killed_run_goes_on_to_the_same_bits(tmp_path, monkeypatch):
    grown, grow = [], integration._grown
    monkeypatch.setattr(integration, "_grown", lambda *it: grown.append(grow(*it)) or grown[-1])
    unbroken = sweep.run(PLOUGH, out=tmp_path / "unbroken")
    assert grown and unbroken.runs()["energy_error"].item() < 0.005

    times, advance = [], integration.ParticleIntegration.advance

    def dying(self, time):
        times.append(self.time)
        if len(times) in (60, 200):
            raise Killed
        return advance(self, time)

    monkeypatch.setattr(integration.ParticleIntegration, "advance", dying)
    monkeypatch.setattr(solving, "CHECKPOINT_SECONDS", 0.01)
    monkeypatch.setattr(solving, "CHECKPOINT_SHARE", 0.2)
    for _ in range(2):
        with pytest.raises(Killed):
            sweep.run(PLOUGH, out=tmp_path / "killed")
    resumed = sweep.run(PLOUGH, out=tmp_path / "killed")
    assert 0 < times[60] < times[200]
    for ours, theirs in zip(tables(resumed), tables(unbroken), strict=True):
        pd.testing.assert_frame_equal(ours, theirs, check_exact=True)
    assert not (resumed.path / ".sweep.checkpoints").exists()


@pytest.mark.parametrize(
    "system", [config(PAIR, 0.3, **NO_GRAVITY), pytest.param(PLOUGH, marks=pytest.mark.slow)]
)
def test_the_sample_rate_changes_nothing(system):
    summaries, ends = [], []
    for rate in (0, 37.3):
        summary, _, shots = simulate(system | {"sample_rate": rate}, [system["duration"]])
        summaries.append(summary)
        ends.append(shots)
    assert summaries[0].equals(summaries[1]) and ends[0].equals(ends[1])


def test_its_neighbours_in_a_block_change_nothing():
    alone = simulate(config(PAIR, 0.3, restitution=0.6, **NO_GRAVITY), [0.3])[2]
    among = simulate(config(PAIR, 0.3, restitution=[0.2, 0.4, 0.6], **NO_GRAVITY), [0.3])[2]
    assert np.array_equal(among[among["run"] == 2].iloc[:, 1:], alone.iloc[:, 1:])


def test_a_cluster_brings_back_the_same_snapshots():
    described = config(PAIR, 0.3, restitution=[0.2, 0.6], **NO_GRAVITY)
    options = {"processes": False, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(n_workers=1, threads_per_worker=1, protocol="tcp", **options) as cluster:
        remote = simulate(described, [0.1, 0.3], Hardware(scheduler=cluster.scheduler_address))
    for ours, theirs in zip(remote, simulate(described, [0.1, 0.3]), strict=True):
        assert ours.equals(theirs)


def test_a_system_that_flies_past_behaves_as_one_at_rest():
    """In float32, its positions would soon be too coarse for its contacts."""
    moving = [
        one(**it["ball"] | {"velocity": [v, 3e4, 0]}) for it, v in zip(PAIR, (1, 0), strict=True)
    ]
    still, flying = (simulate(config(it, 0.3, **NO_GRAVITY), [0.3])[2] for it in (PAIR, moving))
    assert flying["vx"].to_numpy() == pytest.approx(still["vx"].to_numpy(), abs=1e-5)
    assert flying["y"].to_numpy() - 9e3 == pytest.approx(still["y"].to_numpy(), abs=1e-5)
