"""Adding runs to a results folder. What is missing is always worked out from what is stored."""

import os
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from sweep.engine import Finished
from sweep.errors import BrokenOffError, SweepError
from sweep.models.backend import Columns
from sweep.models.spec import Column
from sweep.plan import Points, Sweep, Timing
from sweep.store import index, tables
from sweep.store.folder import Folder, Shard, shards_in
from sweep.store.index import RunKeys
from sweep.store.lock import locked_for
from sweep.store.manifest import Manifest, package_versions, write_manifest
from sweep.store.tables import write_snapshots


class Writer:
    def __init__(self, folder: Folder, manifest: Manifest) -> None:
        self._folder, self._manifest = folder, manifest
        self._keys = RunKeys(manifest)
        self._spec = manifest.sweep.model.spec
        self._added: set[Shard] = set()  # since the grid was asked for

    @property
    def scratch(self) -> Path:
        """A folder for temporary files, on the disk that the results are to fill."""
        self._folder.staging.mkdir(exist_ok=True)
        return self._folder.staging

    @property
    def checkpoints(self) -> Path:
        return self._folder.checkpoints

    def ask_for(self, grid: Points) -> None:
        """Make this the grid that reports cover."""
        self._update(self._manifest.asked_for(grid))
        self._added.clear()

    def record(self, timing: Timing) -> None:
        self._update(replace(self._manifest, timing=timing))

    def lacks(self, grid: Points) -> NDArray[np.bool_]:
        """For each point of a grid, whether it is still to be run."""
        batches = index.summaries(self._folder)
        stored = [self._keys.of_rows(rows)[~rows["probe"].to_numpy()] for rows in batches]
        if not (stored or grid.cases):
            return np.ones(grid.count, bool)
        wanted = pd.Index(self._keys.of_points(grid))
        lacking = ~wanted.isin(np.concatenate([np.empty(0, np.uint64), *stored]))
        return lacking & ~wanted.duplicated() if grid.cases else lacking

    def probe_ids(self, rows: pd.DataFrame) -> NDArray[np.int64]:
        """The id of each of these rows of parameters and `dt` among the current probes, or -1."""
        ids: dict[int, int] = {}
        outdated = [each.first for each in index.outdated(self._folder, self._spec.revision)]
        firsts = np.array([shard.first for shard in self._folder.shards()])
        for stored in index.summaries(self._folder):
            shard = firsts[np.searchsorted(firsts, stored["run_id"].to_numpy(), "right") - 1]
            probes = stored.filter(stored["probe"].to_numpy() & ~np.isin(shard, outdated))
            keys = self._keys.of_rows(probes, also=["dt"])
            ids.update(zip(keys, probes["run_id"].to_pylist(), strict=True))
        keys = self._keys.of_rows(tables.of_columns(rows), also=["dt"])
        return np.array([ids.get(key, -1) for key in keys], np.int64)

    def free_ids(self, count: int) -> NDArray[np.intp]:
        """The lowest unused ids, so that a resumed sweep gets the ids of an unbroken one."""
        shards = self._folder.shards()
        free = np.ones(count + (shards[-1].last + 1 if shards else 0), bool)
        for shard in shards:
            free[shard.first : shard.last + 1] = False
        return np.flatnonzero(free)[:count]

    def add(
        self,
        first_id: int,
        rows: Columns,
        finished: Finished,
        device: str,
        probe: bool = False,
    ) -> None:
        """Store runs under consecutive ids. `rows` holds their parameters and `dt`.

        They are probes, or else points of the grid that was last asked for.
        """
        shard = Shard(first_id, first_id + len(finished.summary) - 1)
        ids = np.arange(shard.first, shard.last + 1)
        notes: dict[str, Any] = {"device": device, "versions": package_versions()}
        notes["revision"] = self._spec.revision
        summary, samples, snapshots = finished
        if len(samples):
            notes["trajectories"] = self._add_trajectories(shard, ids, samples)
        snapshots = iter(snapshots)
        if self._spec.snapshots and (first := next(snapshots, None)):
            path = self._folder.path / self._spec.snapshots.folder / shard.name
            with self._folder.atomic_write(path) as staged:
                write_snapshots(staged, self._spec.snapshots, first_id, chain([first], snapshots))
            notes[path.parent.name] = _seal(path)
        schema = tables.summary_schema(self._spec, self._keys.columns, tables.PROBE)
        marks = {"run_id": ids, "probe": np.full(len(ids), probe)}
        asked, computed = self._keys.complete(tables.of_columns(rows | marks)), summary.column_names
        columns = [(summary if name in computed else asked)[name] for name in schema.names]
        with self._folder.atomic_write(self._folder.summaries / shard.name) as staged:
            tables.write_table(staged, pa.table(columns, schema=tables.with_notes(schema, notes)))
        self._added.add(shard)

    def write_table(
        self,
        name: str,
        command: str,
        rows: pd.DataFrame,
        columns: Sequence[Column],
        notes: Mapping[str, Any],
    ) -> None:
        """Replace a study's table. Columns of `rows` that aren't in `columns` are parameters.

        One whose name ends in `run_id` cites stored runs.
        """
        self._update(replace(self._manifest, tables=self._manifest.tables | {name: command}))
        notes = {**notes, "revision": self._spec.revision}
        described = {column.name: column for column in columns}
        schema = pa.schema(
            tables.field(described.get(name) or tables.parameter_column(self._spec, name))
            for name in rows.columns
        )
        table = pa.Table.from_pandas(rows, schema, preserve_index=False)
        with self._folder.atomic_write(self._folder.table(name)) as staged:
            tables.write_table(staged, table.cast(tables.with_notes(schema, notes)))

    def remove_table(self, name: str) -> None:
        self._folder.table(name).unlink(missing_ok=True)

    def repair(self, warn: Callable[[str], None]) -> None:
        """Drop what a kill left half done, and whatever has been damaged since."""
        shards = self._folder.shards()
        for folder in self._folder.sampled(self._spec):
            for orphan in set(shards_in(folder)) - set(shards):
                self._folder.remove(orphan, self._spec)
        for shard in shards:
            try:
                self._verify(shard)
            except tables.DamagedFileError as error:
                warn(f"{error.path} is damaged or missing, so its runs are computed again.")
                self._folder.runs.unlink(missing_ok=True)
                self._folder.remove(shard, self._spec)
        self._widen_summaries()
        self._repair_index(warn)
        for name, command in self._manifest.tables.items():
            self._repair_table(self._folder.table(name), command, warn)

    def finish(self) -> None:
        if not index.is_current(self._folder, self._manifest):
            index.write_index(self._folder, self._manifest, self._added)

    def _update(self, manifest: Manifest) -> None:
        self._manifest = manifest
        write_manifest(self._folder, manifest)

    def _widen_summaries(self) -> None:
        """Other tools take the columns of a folder of Parquet files from the first of them."""
        schema = tables.summary_schema(self._spec, self._keys.columns, tables.PROBE)
        for path in (self._folder.summaries / shard.name for shard in self._folder.shards()):
            with tables.reading(path) as file:
                if (old := file.schema_arrow).names == schema.names:
                    continue
                rows = self._keys.complete(file.read())
            notes = tables.notes_of(old)
            lacking = [it.name for it in self._spec.summary if it.name not in old.names]
            notes["lacks"] = [*notes.get("lacks", ()), *lacking]
            with self._folder.atomic_write(path) as staged:
                tables.write_table(staged, tables.conformed(rows, tables.with_notes(schema, notes)))

    def _repair_index(self, warn: Callable[[str], None]) -> None:
        folder = self._folder
        if not folder.runs.exists():
            return
        try:
            tables.verify(folder.runs)
            if self._stores_all(folder.runs):
                return
            warn(f"Files are missing from {folder.summaries}, so their runs are computed again.")
        except tables.DamagedFileError:
            warn(f"{folder.runs} is damaged, so it is written again.")
        folder.runs.unlink()

    def _repair_table(self, path: Path, command: str, warn: Callable[[str], None]) -> None:
        """The ids of lost runs go to new ones, so a table that cites them would mislead."""
        if not path.exists():
            return
        try:
            tables.verify(path)
            if self._stores_all(path):
                return
            fault = "refers to runs that were lost"
        except tables.DamagedFileError:
            fault = "is damaged"
        warn(f"{path} {fault}, so it is removed. `sweep {command}` makes it again.")
        path.unlink()

    def _stores_all(self, path: Path) -> bool:
        """Whether every run id in a file belongs to a shard."""
        with tables.reading(path) as file:
            columns = [name for name in file.schema_arrow.names if name.endswith("run_id")]
            cited = [each.drop_null().to_numpy() for each in file.read(columns).columns]
        stored = [np.arange(shard.first, shard.last + 1) for shard in self._folder.shards()]
        return all(np.isin(ids, np.concatenate([[-1], *stored])).all() for ids in cited)

    def _add_trajectories(
        self, shard: Shard, ids: NDArray[np.intp], samples: pa.Table
    ) -> dict[str, int]:
        described = self._spec.trajectory(list(self._manifest.designs.values()))
        precision = "float64" if self._spec.scale_free else self._manifest.settings.precision
        schema = tables.trajectory_schema(described, precision)
        samples = samples.append_column("run_id", [np.repeat(ids, len(samples) // len(ids))])
        path = self._folder.trajectories / shard.name
        with self._folder.atomic_write(path) as staged:
            table = tables.conformed(samples, schema)
            tables.write_table(staged, table, [each.name for each in described])
        return _seal(path)

    def _verify(self, shard: Shard) -> None:
        notes = tables.verify(self._folder.summaries / shard.name)
        for folder in self._folder.sampled(self._spec):
            written, path = notes.get(folder.name), folder / shard.name
            # A file that hasn't been touched isn't read, so that a finished sweep returns at once.
            if written and not (
                path.exists()
                and (
                    path.stat().st_mtime_ns == written["modified_ns"]
                    or _seal(path)["crc32"] == written["crc32"]
                )
            ):
                raise tables.DamagedFileError(path)


def _seal(path: Path) -> dict[str, int]:
    checksum = 0
    with path.open("rb") as file:
        while block := file.read(2**24):
            checksum = zlib.crc32(block, checksum)
    return {"crc32": checksum, "modified_ns": path.stat().st_mtime_ns}


@contextmanager
def open_writer(
    path: Path,
    sweep: Sweep,
    *,
    overwrite: bool,
    may_move: bool,
    warn: Callable[[str], None],
    clash: str = "",
) -> Iterator[Writer]:
    """Take a folder for `sweep`. However the block is left, runs.parquet covers what is stored.

    Stored runs that can't be compared with this sweep's are moved aside if `may_move`, and are
    otherwise a reason to refuse. `overwrite` deletes all stored runs instead. `clash` is one more
    such reason.
    """
    folder, cure = Folder(path), "Fix that, or name another folder with --out."
    try:
        with locked_for(
            folder, sweep, overwrite=overwrite, may_move=may_move, warn=warn, clash=clash
        ) as manifest:
            cure = how_to_resume(overwrite)
            writer = Writer(folder, manifest)
            writer.repair(warn)
            try:
                yield writer
            finally:
                writer.finish()
    except BrokenPipeError:
        raise
    except BrokenOffError as error:
        raise SweepError(f"{error} {cure}") from error
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno else error
        raise SweepError(f"Can't write to {path}: {cause}. {cure}") from error


def how_to_resume(overwrite: bool) -> str:
    but = " without --overwrite" * overwrite
    return f"What was finished is kept: repeat the command{but} to carry on."
