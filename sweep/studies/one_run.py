"""The result of one run: as it was stored or, if only its summary was, simulated again."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from sweep.config import limits
from sweep.config.settings import usual_sample_rate
from sweep.engine import Hardware, SaveAt, open_engine
from sweep.errors import InputError
from sweep.models.backend import Columns
from sweep.models.scene import Snapshots, finite_rows
from sweep.models.spec import Event, Spec
from sweep.plan import Sweep
from sweep.report.observer import Observer
from sweep.report.text import listing, value
from sweep.store import Results
from sweep.store.tables import snapshot_times
from sweep.studies.evaluate import Evaluator

SNAPSHOT_MEMORY = 2**31  # bytes, for a run that has to be simulated
MAX_STEPS_FILLED = 1000  # between two samples. Beyond that, simulating the run again is quicker
_AGREEMENT = 1e-3  # of a summary that is simulated again with the stored one


class RunResult(NamedTuple):
    trajectory: pd.DataFrame
    summary: Mapping[Any, Any]
    snapshots: Snapshots | None = None

    def events(self, asked: Sequence[Event]) -> dict[str, float]:
        """The time of each event that happened, by its verb. An older run may lack an event."""
        timed = (each for each in asked if pd.notna(self.summary.get(each.time)))
        return {it.verb: float(self.summary[it.time]) for it in timed if self.summary[it.name]}

    def finite_samples(self, name: str, observer: Observer) -> Columns:
        columns = self.trajectory.drop(columns="run_id", errors="ignore").dropna(axis=1, how="all")
        samples = finite_rows({str(key): each.to_numpy(float) for key, each in columns.items()})
        if len(samples["t"]) < len(self.trajectory):
            observer.warn(f"{name} diverged, so it is shown only up to {samples['t'][-1]:g} s.")
        return samples


def stored_result(
    results: Results,
    run_id: int,
    observer: Observer,
    with_snapshots: bool = False,
    to_resample: bool = False,
) -> RunResult:
    """Read one run, or simulate it again if too little of it was stored.

    `with_snapshots` needs its snapshots too, if its model has any. `to_resample` says that the
    caller will integrate between the samples, which therefore mustn't lie far apart.
    """
    sweep, run, spec = results.sweep, results.run(run_id), results.sweep.model.spec
    trajectory, snapshots = results.trajectory(run_id), results.snapshots(run_id)
    duration, stored_rate = sweep.settings.duration, sweep.settings.sample_rate
    rate = min(usual_sample_rate(spec, duration), limits.SAMPLES / duration)
    if to_resample and not spec.snapshots and 0 < stored_rate < rate / 2:
        steps = min(duration, 1 / stored_rate) / (run["dt"] or np.inf)
        trajectory = None if steps > MAX_STEPS_FILLED else trajectory
    if trajectory is not None and (snapshots or not (with_snapshots and spec.snapshots)):
        return RunResult(trajectory, run.to_dict(), snapshots)
    sampled = sweep.with_settings(sample_rate=rate, snapshot_rate=None)
    observer.begin(f"Simulating run {run_id} again", 1)
    trajectory, summary, snapshots = simulate(sampled, results.rows(run_id), Hardware(), observer)
    if differences := _differences(sweep.model.spec, run, summary):
        observer.warn(
            f"run {run_id} has too few stored samples, and simulating it again gave "
            f"{listing(differences)}. You see the new run. Another machine or version "
            "rounds differently; a higher sample_rate keeps the original."
        )
    columns = sweep.model.spec.trajectory(list(sweep.designs.values()))
    names = ["run_id", "t", *(column.name for column in columns)]
    return RunResult(trajectory.assign(run_id=run_id).reindex(columns=names), summary, snapshots)


def simulate(sweep: Sweep, row: pd.DataFrame, hardware: Hardware, observer: Observer) -> RunResult:
    """Simulate one row of parameters and `dt` in memory."""
    times = snapshot_times(sweep, 1, SNAPSHOT_MEMORY)
    with open_engine(hardware, observer.warn) as engine:
        finished = Evaluator(sweep, engine, observer).simulate(
            row, SaveAt(snapshots=times.tolist())
        )
    tables = list(finished.snapshots)

    def read(index: int) -> Columns:
        return {name: tables[index][name].to_numpy() for name in tables[index].column_names}

    snapshots = Snapshots(times, read) if tables else None
    return RunResult(finished.samples.to_pandas(), finished.summary.to_pylist()[0], snapshots)


def _differences(spec: Spec, stored: pd.Series, again: Mapping[str, Any]) -> list[str]:
    def agree(old: Any, new: Any) -> bool:
        if pd.isna(old) or pd.isna(new):
            return pd.isna(old) and pd.isna(new)
        return old == new if isinstance(old, str) else np.allclose(old, new, _AGREEMENT, _AGREEMENT)

    return [
        f"{name} {value(again[name], 4)} (stored: {value(stored[name], 4)})"
        for name in (column.name for column in spec.summary)
        if name in stored and not agree(stored[name], again[name])
    ]


def derived_trajectory(results: Results, run_id: int, observer: Observer) -> pd.DataFrame:
    model = results.sweep.model
    if not model.derived:
        raise InputError(f"Model {model.spec.name} has no derived quantities: all are stored.")
    trajectory = stored_result(results, run_id, observer).trajectory
    samples = {str(name): column.to_numpy(float) for name, column in trajectory.items()}
    names = [column.name for column in model.derived]
    return trajectory.assign(**derive(results.sweep, results.rows(run_id), samples, names))


def derive(sweep: Sweep, row: pd.DataFrame, samples: Columns, names: Sequence[str]) -> Columns:
    """Compute the named derived columns from the samples of one row of parameters and `dt`."""
    if not names:
        return {}
    by_run = {name: column[np.newaxis] for name, column in samples.items()}
    found = sweep.model.derive(sweep.runs(row), row["dt"].to_numpy(float), by_run, names)
    return {name: column[0] for name, column in found.items()}
