"""Run a sweep into a results folder, computing only what the folder lacks."""

import time

import numpy as np
from numpy.typing import NDArray

from sweep.engine import BatchKey, Hardware, group_by_key, open_engine
from sweep.plan import Sweep, Timing
from sweep.store import Writer
from sweep.store.destination import Destination
from sweep.studies.evaluate import Evaluator
from sweep.view.observer import Observer
from sweep.view.text import counted


def run_sweep(
    sweep: Sweep, destination: Destination, hardware: Hardware, observer: Observer
) -> int:
    """Returns the number of runs that had to be computed."""
    for warning in sweep.warnings:
        observer.warn(warning)
    destination.require_room(sweep, sweep.points.count, counting_stored=True)
    with destination.open(sweep, observer) as writer:
        lacking = writer.lacks(sweep.points)
        count = int(lacking.sum())
        destination.require_room(sweep, count)
        writer.ask_for(sweep.points)
        if count:
            with open_engine(hardware, observer.warn) as engine:
                started = time.perf_counter()
                _compute(Evaluator(sweep, engine, observer), lacking, writer)
                writer.record(Timing(engine.description, count, time.perf_counter() - started))
    return count


def _compute(evaluator: Evaluator, lacking: NDArray[np.bool_], writer: Writer) -> None:
    sweep, observer = evaluator.sweep, evaluator.observer
    groups = {key: positions[lacking[positions]] for key, positions in survey(sweep).items()}
    work = sum(len(positions) * _work(key) for key, positions in groups.items())
    observer.begin(counted(int(lacking.sum()), "run"), work)
    for _ in evaluator.store(sweep.points.columns, groups, writer, work=_work):
        pass


def survey(sweep: Sweep) -> dict[BatchKey, NDArray[np.intp]]:
    """The positions of the sweep's points by batch key, in the order of first appearance."""
    found: dict[BatchKey, list[NDArray[np.intp]]] = {}
    for positions in sweep.points.batches():
        runs = sweep.runs(sweep.points.columns(positions))
        for key, rows in group_by_key(sweep.model, runs, sweep.steps(runs)):
            found.setdefault(key, []).append(positions[rows])
    in_order = sorted(found, key=lambda key: found[key][0][0])
    return {key: np.concatenate(found[key]) for key in in_order}


def _work(key: BatchKey) -> float:
    return 1 / key.dt if key.dt else 1
