"""The evaluator that every study shares: rows of parameters in, summaries or samples out."""

import hashlib
import io
import shutil
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from sweep.engine import Engine
from sweep.engine.jobs import Batch, BatchKey, JobResult, SaveAt, group_by_key
from sweep.engine.pytrees import as_index
from sweep.models.backend import Columns, Floats
from sweep.models.runs import Runs
from sweep.plan import Sweep
from sweep.report.files import flush
from sweep.report.observer import Observer
from sweep.store import Writer
from sweep.store.tables import snapshot_times

Positions = NDArray[np.intp]


@dataclass(frozen=True)
class Evaluator:
    """Simulates rows of parameters under one sweep's settings.

    The rows may have a column `dt`. Without it, each takes the sweep's step.
    """

    sweep: Sweep
    engine: Engine
    observer: Observer

    def with_settings(self, **changes: Any) -> "Evaluator":
        return replace(self, sweep=self.sweep.with_settings(**changes))

    def simulate(self, rows: pd.DataFrame, save: SaveAt) -> JobResult:
        return self._simulate(*self._runs_and_steps(rows), save)

    def _runs_and_steps(self, rows: pd.DataFrame) -> tuple[Runs, Floats]:
        runs = self.sweep.runs(rows)
        return runs, rows["dt"].to_numpy(float) if "dt" in rows else self.sweep.steps(runs)

    def _simulate(self, runs: Runs, steps: Floats, save: SaveAt) -> JobResult:
        return self.engine.simulate(self.sweep.settings, runs, steps, self.observer.advance, save)

    def summaries(self, rows: pd.DataFrame, until: str | None = None) -> pd.DataFrame:
        """Each run's summary. With `until`, a run stops once that event has happened or can't."""
        summary = self.simulate(rows, SaveAt(np.empty(0), until)).summary
        return summary.to_pandas().set_axis(rows.index)

    def samples(
        self, rows: pd.DataFrame, times: ArrayLike, names: Sequence[str] | None = None
    ) -> Columns:
        """Trajectory columns as arrays of (row, time). The times may be in any order.

        `names` picks stored or derived columns. By default all stored ones are given.
        """
        return self.samples_of(*self._runs_and_steps(rows), times, names)

    def samples_of(
        self, runs: Runs, steps: Floats, times: ArrayLike, names: Sequence[str] | None
    ) -> Columns:
        """As `samples`, for runs that are built already."""
        rising, order = np.unique(np.asarray(times, float), return_inverse=True)
        model = self.sweep.model
        derived = [each.name for each in model.derived if each.name in (names or ())]
        save = SaveAt(rising, columns=None if derived or names is None else tuple(names))
        table = self.with_settings(duration=rising[-1])._simulate(runs, steps, save).samples
        columns = zip(table.column_names, table.columns, strict=True)
        found = {name: each.to_numpy().reshape(len(runs), -1) for name, each in columns}
        found |= model.derive(runs, steps, found, derived) if derived else {}
        return {name: found[name][:, as_index(order)] for name in names or found}

    def store_probes(self, rows: pd.DataFrame, writer: Writer, activity: str) -> NDArray[np.int64]:
        """Make sure that these rows, with their `dt`, are stored as runs. Return their ids."""
        ids = writer.probe_ids(rows)
        if len(lacking := np.flatnonzero(ids < 0)):
            self.observer.begin(activity, len(lacking))
            new = rows.iloc[lacking]
            groups = dict(group_by_key(self.sweep.model, *self._runs_and_steps(new)))

            def rows_at(part: Positions) -> Columns:
                return {name: new[name].to_numpy()[part] for name in new.columns}

            for _, own_ids, part in self.store(rows_at, groups, writer, probe=True):
                ids[lacking[part]] = own_ids
        return ids

    def store(
        self,
        rows_at: Callable[[Positions], Columns],
        groups: Mapping[BatchKey, Positions],
        writer: Writer,
        probe: bool = False,
        work: Callable[[BatchKey], float] = lambda key: 1,
    ) -> Iterator[tuple[BatchKey, Positions, Positions]]:
        """Simulate and store the grouped rows, and yield each shard's key, run ids and positions.

        `groups` holds positions among the caller's rows, and `rows_at` gives the rows at some of
        them. `work` is the progress that one run of a group stands for.
        """
        # The engine numbers the runs from 0. `positions` and `ids` map those numbers to the
        # caller's rows and to the ids in the folder.
        positions = np.concatenate(list(groups.values()))
        ids, batches, first = writer.free_ids(len(positions)), [], 0
        for key, members in groups.items():
            indices, first = np.arange(first, first + len(members)), first + len(members)
            gaps = np.flatnonzero(np.diff(ids[indices]) != 1) + 1  # a shard's ids are consecutive
            batches += [
                Batch(key, stretch, lambda part: self.sweep.runs(rows_at(positions[part])))
                for stretch in np.split(indices, gaps)
            ]
        times = snapshot_times(self.sweep, len(positions), shutil.disk_usage(writer.scratch).free)
        save = SaveAt(None, None, writer.scratch, times.tolist(), writer.checkpoints)
        for key, part, finished in self.engine.map(
            self.sweep.settings, batches, save, lambda key, n: self.observer.advance(n * work(key))
        ):
            rows = rows_at(positions[part]) | {"dt": np.full(len(part), key.dt)}
            writer.add(int(ids[part[0]]), rows, finished, self.engine.description, probe)
            yield key, ids[part], positions[part]


def memoized(
    folder: Path, asked: Iterable[object], compute: Callable[[], pd.DataFrame]
) -> pd.DataFrame:
    """Memoise `compute` on disk, so that a search that was stopped resumes at its last round.

    `asked` is the key. It holds all that the result depends on, as arrays or with a full `repr`.
    """
    parts = (it.tobytes() if isinstance(it, np.ndarray) else repr(it).encode() for it in asked)
    path = folder / f"{hashlib.sha256(b'|'.join(parts)).hexdigest()}.parquet"
    if not path.exists():
        table, staged = compute(), path.with_suffix(".part")
        folder.mkdir(parents=True, exist_ok=True)
        staged.write_bytes(table.to_parquet())
        flush(staged)
        staged.replace(path)
    return pd.read_parquet(io.BytesIO(path.read_bytes()))
