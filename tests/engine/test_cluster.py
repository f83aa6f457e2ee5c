"""A real Dask cluster, on this machine's loopback."""

import os
import signal
import socket
from threading import Event, Thread
from time import monotonic
from types import SimpleNamespace

import pandas as pd
import pytest

from sweep.config import load_sweep
from sweep.engine import Hardware, open_engine
from sweep.engine.hardware import Capacity
from sweep.engine.machine import Machine
from sweep.errors import SweepError
from sweep.report.observer import Observer
from sweep.store import Results
from sweep.store.destination import Destination
from sweep.studies.run.study import run_sweep
from sweep.studies.study import Context

dask = pytest.importorskip("dask")
distributed = pytest.importorskip("distributed")


class Killer(Observer):
    """Kills a worker that is busy when the first job comes back."""

    def __init__(self, client):
        self.client, self.victim, self.most_in_flight = client, None, 0

    def advance(self, work):
        tasks = self.client.run_on_scheduler(lambda dask_scheduler: len(dask_scheduler.tasks))
        self.most_in_flight = max(self.most_in_flight, tasks)
        if self.victim is None:
            busy = next(worker for worker, jobs in self.client.processing().items() if jobs)
            self.victim = self.client.run(os.getpid, workers=[busy])[busy]
            os.kill(self.victim, signal.SIGKILL)


def in_threads(workers, **options):
    loopback = {"protocol": "tcp", "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    return distributed.LocalCluster(n_workers=workers, processes=False, **loopback, **options)


def stored(folder):
    return Results(folder).runs(), pd.read_parquet(folder / "trajectories")


def test_a_cluster_that_loses_a_worker_gives_the_results_of_one_machine(tmp_path):
    sweep = load_sweep("tippe", ["duration=2", "sample_rate=5"])
    here, there = (Destination.of(sweep, tmp_path / name) for name in ("here", "there"))
    run_sweep(sweep, here, Context(Observer(), Hardware("cpu")))
    with (
        distributed.LocalCluster(
            n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
        ) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        killer = Killer(client)
        run_sweep(
            sweep, there, Context(killer, Hardware("cpu", scheduler=cluster.scheduler_address))
        )
        assert killer.victim not in client.run(os.getpid).values()
    assert killer.most_in_flight <= 6
    assert "Dask" in Results(there.path).timing.device
    for ours, theirs in zip(stored(here.path), stored(there.path), strict=True):
        pd.testing.assert_frame_equal(ours, theirs, check_exact=True)


def test_a_scheduler_that_does_not_answer_is_named(monkeypatch):
    monkeypatch.setattr("sweep.engine.cluster.CONNECT_SECONDS", 0.2)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{closed.getsockname()[1]}"
        with pytest.raises(SweepError, match=address):
            open_engine(Hardware(scheduler=address))


def test_the_loss_of_every_worker_gets_one_warning():
    warnings = []
    with (
        in_threads(1) as cluster,
        open_engine(
            Hardware("cpu", scheduler=cluster.scheduler_address), warnings.append
        ) as engine,
    ):
        cluster.scale(0)
        deadline = monotonic() + 60
        while not warnings and monotonic() < deadline:
            engine.machines()  # as `map` does while it waits
        engine.machines()
    assert ["Every worker has left" in each for each in warnings] == [True]


def versions(python="3.12.4.final.0", sweep="1.0"):
    return {"packages": {"python": python, "sweep": sweep}}


@pytest.mark.parametrize(
    ("worker", "scheduler", "said"),
    [
        (
            versions("3.13.0.final.0"),
            versions(),
            "worker w needs Python 3.12, as here, but has 3.13",
        ),
        (versions(), versions("3.11.2.final.0"), "scheduler needs Python 3.12"),
        (versions(sweep="0.9"), versions(), "needs tippe-sweep 1.0, as here, but has 0.9"),
        (versions(sweep=None), versions(), "an older one or none"),
    ],
)
def test_another_version_is_named_before_any_code_is_sent(worker, scheduler, said):
    from sweep.engine.cluster import require_same_versions

    patched = versions("3.12.9.final.0")
    require_same_versions({"client": versions(), "scheduler": patched, "workers": {"w": patched}})
    with pytest.raises(SweepError, match=said):
        require_same_versions(
            {"client": versions(), "scheduler": scheduler, "workers": {"w": worker}}
        )


@pytest.mark.filterwarnings("ignore:Sending large graph")  # Dask's, at the size of a GPU's job
def test_each_worker_gets_jobs_for_its_own_devices_and_threads(monkeypatch):
    from sweep.engine import cluster

    sizes = {}

    def machine(hardware, topic, worker):
        def noted(job):
            sizes.setdefault(worker.name, []).append(len(job.runs))
            return here.run(job)

        capacity = Capacity("gpu", 1, 1) if worker.name == 0 else Capacity("cpu", 64, 64)
        return SimpleNamespace(capacity=capacity, run=noted)

    here = Machine(Hardware("cpu"), print)
    monkeypatch.setattr(cluster, "_machine", machine)
    sweep = load_sweep("tippe", ["rpm=600:2500:1", "duration=0.002", "sample_rate=0"])
    runs = sweep.runs(sweep.points.rows())
    with (
        dask.config.set({"distributed.scheduler.work-stealing": False}),
        in_threads(2, threads_per_worker=2) as cluster,
        open_engine(Hardware(scheduler=cluster.scheduler_address)) as engine,
    ):
        assert set(engine.machines().values()) == {Capacity("gpu", 1, 1), Capacity("cpu", 2, 2)}
        assert len(engine.simulate(sweep.settings, runs, sweep.steps(runs)).summary) == len(runs)
    assert max(sizes[0]) == 65_536
    assert max(sizes[1]) == 1056


@pytest.mark.parametrize("platforms", [["cpu", "cpu"], ["gpu", "cpu"]], ids=["alike", "mixed"])
def test_a_worker_that_joins_after_all_have_left_finishes_the_sweep(monkeypatch, platforms):
    from sweep.engine import cluster

    here, started, replaced = Machine(Hardware("cpu"), print), Event(), Event()

    def machine(hardware, topic, worker):
        def run(job):
            if worker.name < 2:
                started.set()
                replaced.wait(60)
            return here.run(job)

        return SimpleNamespace(capacity=Capacity([*platforms, "cpu"][worker.name], 1, 1), run=run)

    def replace_the_workers():
        started.wait(60)
        for worker in list(cluster.workers.values()):
            cluster.sync(worker.close, executor_wait=False)
        replaced.set()
        cluster.worker_spec[2] = cluster.new_spec
        cluster.scale(3)

    monkeypatch.setattr(cluster, "_machine", machine)
    monkeypatch.setattr("sweep.engine.engine.POLL_SECONDS", 0.1)
    sweep = load_sweep("tippe", ["rpm=2000", "duration=0.01", "sample_rate=0"])
    runs = sweep.runs(sweep.points.rows())
    with (
        in_threads(2) as cluster,
        open_engine(Hardware(scheduler=cluster.scheduler_address)) as engine,
    ):
        Thread(target=replace_the_workers, daemon=True).start()
        assert len(engine.simulate(sweep.settings, runs, sweep.steps(runs)).summary) == 128
    assert replaced.is_set()
