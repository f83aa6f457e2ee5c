"""A run gives the same bits however it is sampled, interrupted or batched."""

import numpy as np
import pandas as pd
import pytest
from distributed import LocalCluster

import sweep
from sweep.engine import Hardware, solving
from sweep.models.particles import integration
from sweep.models.particles.state import initial_capacity
from tests.particles.systems import GRAINS, NO_GRAVITY, config, one, simulate

# A boulder ploughs into grains until it has more neighbours than the lists have room for.
PLOUGH = config(
    [
        {"ball": {"name": "grains", "count": GRAINS, "particle_radius": 0.1}},
        one(particle_radius=1.5, at=[-2.52, 0, 0], speed=1, toward="grains"),
    ],
    0.5,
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


@pytest.fixture(autouse=True)
def lists_grow_once(monkeypatch):
    """Each size of list is another program to compile."""
    monkeypatch.setattr(integration, "HEADROOM", 10)


def test_a_full_list_grows_and_a_killed_run_resumes_to_the_same_bits(tmp_path, monkeypatch):
    plough = PLOUGH | {"sample_rate": 40}
    unbroken = sweep.run(plough, out=tmp_path / "unbroken")
    assert unbroken.runs()["energy_error"].item() < 0.005

    kills, calls, advance = [0.05, 0.45], [], integration.ParticleIntegration.advance

    def dying(self, time):
        calls.append((self.time, self._driver.stepper(self._state).capacity))
        if kills and self.time > kills[0]:
            del kills[0], calls[:]
            raise Killed
        return advance(self, time)

    monkeypatch.setattr(integration.ParticleIntegration, "advance", dying)
    monkeypatch.setattr(solving, "CHECKPOINT_SECONDS", 0)
    monkeypatch.setattr(solving, "CHECKPOINT_SHARE", np.inf)
    for _ in range(2):
        with pytest.raises(Killed):
            sweep.run(plough, out=tmp_path / "killed")
    resumed = sweep.run(plough, out=tmp_path / "killed")
    resumed_at, capacity = calls[0]
    assert resumed_at > 0.45 and capacity > initial_capacity(GRAINS + 1)
    for ours, theirs in zip(tables(resumed), tables(unbroken), strict=True):
        pd.testing.assert_frame_equal(ours, theirs, check_exact=True)
    assert not (resumed.path / ".sweep.checkpoints").exists()


@pytest.mark.parametrize("system", [config(PAIR, 0.3, **NO_GRAVITY), PLOUGH])
def test_the_sample_rate_changes_nothing(system):
    summaries, ends = [], []
    for rate in (0, 37.3):
        summary, _, shots = simulate(system | {"sample_rate": rate}, [system["duration"]])
        summaries.append(summary)
        ends.append(shots)
    assert summaries[0].equals(summaries[1]) and ends[0].equals(ends[1])


def test_a_run_that_is_stepped_from_the_host_follows_the_traced_one(monkeypatch):
    """Large runs are stepped so. Their programs differ, so the bits may too."""
    pile = {"ball": {"name": "pile", "count": 12, "particle_radius": 10}}
    described = config([pile, one(particle_radius=12, at=[-60, 0, 0], speed=1, toward="pile")], 40)
    traced = simulate(described)[1]
    monkeypatch.setattr(integration, "LARGE", 13)
    energies = ["kinetic_energy", "gravitational_energy", "dissipated_energy"]
    assert traced["dissipated_energy"].iloc[-1] > 0.1 * traced["kinetic_energy"][0]
    found, slack = simulate(described)[1], 1e-5 * traced["kinetic_energy"][0]
    np.testing.assert_allclose(found[energies], traced[energies], rtol=0.01, atol=slack)


def test_the_host_stops_at_the_step_that_overfills_a_list(monkeypatch):
    """Each step is taken by the traced run's programs, as two more would take 20 s to compile."""

    def step(self, processor, constants, state, *each):
        capacities.add(self.capacity)
        program = processor.jit(integration._advance, self, 1)
        return program(constants, state, processor.put(np.int32(1)), *each)

    traced, capacities = simulate(PLOUGH, [0.5])[2], set()
    monkeypatch.setattr(integration, "LARGE", GRAINS)
    monkeypatch.setattr(integration.Stepper, "step", step)
    assert simulate(PLOUGH, [0.5])[2].equals(traced) and len(capacities) == 2


def test_the_other_runs_of_a_block_change_nothing():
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
