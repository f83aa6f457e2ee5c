"""A solver's job that is cancelled resumes from its checkpoint, unless that is damaged."""

from concurrent.futures import CancelledError

import pytest

from sweep.engine import Hardware, SaveAt
from sweep.engine.machine import Machine
from tests.engine.jobs import job_of
from tests.particles.systems import NO_GRAVITY, config, one

PAIR = [one(particle_radius=0.1, velocity=[1, 0, 0]), one(particle_radius=0.2, at=[0.4, 0.1, 0])]


def cancel_halfway(fraction):
    if fraction > 0.5:
        raise CancelledError


def run(machine, job):
    """The job's tables, and the fraction of it that was done before its first step."""
    fractions, tables = [], []
    for summary, samples, snapshots in machine.run(job, fractions.append):
        tables += [table.to_pandas() for table in (summary, samples, *snapshots)]
    return tables, fractions[1]


@pytest.mark.parametrize("damaged", [None, "state.npz", "0.npz"])
def test_a_cancelled_job_gives_the_results_of_an_unbroken_one(tmp_path, damaged):
    save = SaveAt(snapshots=[0.1, 0.3], checkpoints=tmp_path / "checkpoints")
    job = job_of(config(PAIR, 0.3, **NO_GRAVITY) | {"sample_rate": 20}, [])._replace(save=save)
    machine = Machine(Hardware("cpu"), print)
    expected, _ = run(machine, job)
    with pytest.raises(CancelledError):
        machine.run(job, cancel_halfway)
    if damaged:
        [file] = save.checkpoints.glob(f"*/{damaged}")
        file.write_bytes(file.read_bytes()[:-40])
    found, started_at = run(machine, job)
    assert started_at == 0 if damaged else started_at > 0.5
    assert [ours.equals(theirs) for ours, theirs in zip(found, expected, strict=True)] == [True] * 4
    assert not save.checkpoints.exists()
