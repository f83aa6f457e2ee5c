"""Adding runs and answers to a results folder, and repairing it after a kill or damage.

No record of progress is kept: what is missing is worked out from what is stored.
"""

import shutil
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import chain
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from sweep.engine.jobs import JobResult
from sweep.models.backend import Columns
from sweep.plan import Points, Timing
from sweep.store import answers, index, tables
from sweep.store.answers import Draft
from sweep.store.folder import Folder, Shard, shards_in
from sweep.store.index import RunKeys
from sweep.store.manifest import Manifest, package_versions, write_manifest
from sweep.store.results import Results


class Writer:
    """Writes to a folder that `Destination.open` has locked."""

    def __init__(self, folder: Folder, manifest: Manifest, checkpoints: Path) -> None:
        self._folder, self._manifest = folder, manifest
        self._keys, self._spec = RunKeys(manifest), manifest.spec
        self._schema = tables.summary_schema(self._spec, self._keys.columns, tables.PROBE)
        self._added: set[Shard] = set()  # since the latest grid was set
        self.scratch = folder.staging  # for temporary files. Writing the manifest has made it
        self.checkpoints = checkpoints
        self.has_published = False

    def set_grid(self, grid: Points) -> None:
        """Make this the grid that reports cover."""
        self._update(self._manifest.with_grid(grid))
        self._added.clear()

    def record_timing(self, timing: Timing) -> None:
        self._update(replace(self._manifest, timing=timing))

    def missing(self, grid: Points) -> NDArray[np.bool_]:
        """For each point of a grid, whether it is still to be run."""
        batches = index.read_summaries(self._folder, self._folder.shards())
        stored = [self._keys.of_rows(rows)[~rows["probe"].to_numpy()] for rows in batches]
        if not (stored or grid.cases):
            return np.ones(grid.count, bool)
        wanted = pd.Index(self._keys.of_points(grid))
        lacking = ~wanted.isin(np.concatenate([np.empty(0, np.uint64), *stored]))
        return lacking & ~wanted.duplicated() if grid.cases else lacking

    def probe_ids(self, rows: pd.DataFrame) -> NDArray[np.int64]:
        """The id of the stored probe for each row of parameters and `dt`. -1 if none is current."""
        ids: dict[int, int] = {}
        outdated = set(index.outdated_shards(self._folder, self._spec.revision))
        current = (shard for shard in self._folder.shards() if shard not in outdated)
        for stored in index.read_summaries(self._folder, current):
            probes = stored.filter(stored["probe"])
            keys = self._keys.of_rows(probes, also=["dt"])
            ids.update(zip(keys, probes["run_id"].to_pylist(), strict=True))
        keys = self._keys.of_rows(tables.to_arrow(rows), also=["dt"])
        return np.array([ids.get(key, -1) for key in keys], np.int64)

    def free_ids(self, count: int) -> NDArray[np.intp]:
        """The lowest unused ids, so that a resumed sweep gets the ids of an unbroken one."""
        # An id that an answer cites stays taken even if its run was lost, or the answer would lie.
        cited = map(tables.cited_ids, self._folder.answers.glob("*/*.parquet"))
        taken = np.concatenate([self._stored_ids(), *cited])
        free = np.ones(count + len(taken), bool)
        free[taken[taken < len(free)]] = False
        return np.flatnonzero(free)[:count]

    def add(
        self, first_id: int, rows: Columns, finished: JobResult, device: str, probe: bool = False
    ) -> None:
        """Store probes, or runs of the latest grid, as a shard. `rows` are parameters and `dt`."""
        shard = Shard(first_id, first_id + len(finished.summary) - 1)
        ids = np.arange(shard.first, shard.last + 1)
        notes = {"device": device, "versions": package_versions(), "revision": self._spec.revision}
        summary, samples, snapshots = finished
        if len(samples):
            path = self._folder.trajectories / shard.name
            self._add_trajectories(path, ids, samples)
            notes["trajectories"] = _checksum(path)
        snapshots = iter(snapshots)
        if (spec := self._spec.snapshots) and (first := next(snapshots, None)):
            path = self._folder.path / spec.folder / shard.name
            with self._folder.atomic_write(path) as staged:
                tables.write_snapshots(staged, spec, first_id, chain([first], snapshots))
            notes[spec.folder] = _checksum(path)
        schema = tables.with_notes(self._schema, notes)
        rows = rows | {"run_id": ids, "probe": np.full(len(ids), probe)}
        inputs, outputs = self._keys.complete(tables.to_arrow(rows)), summary.column_names
        columns = [(summary if name in outputs else inputs)[name] for name in schema.names]
        self._write(self._folder.summaries / shard.name, pa.table(columns, schema=schema))
        self._added.add(shard)

    @contextmanager
    def publishing(
        self, command: str, newest: bool = True, provisional: bool = False
    ) -> Iterator[Draft]:
        """Yield a draft of a search's answer. Once it is whole, keep it and make it the newest."""
        yield (draft := Draft.start(self._folder, self._spec))
        answer = answers.keep(self._folder, draft, command, provisional)
        if newest:
            answers.require_unedited(self._folder, command, answer.files)
            own = {Path(name).stem: command for name in answer.files if name.endswith(".parquet")}
            self._update(replace(self._manifest, tables=self._manifest.tables | own))
            answers.make_newest(self._folder, answer)
            self.has_published = True

    def read(self, draft: Draft) -> Results:
        """The folder as it will be once the draft is published."""
        return Results(self._folder.path).with_answer(draft.path)

    def update_index(self) -> None:
        if not index.is_current(self._folder, self._manifest):
            index.write_index(self._folder, self._manifest, self._added)

    def repair(self, warn: Callable[[str], None]) -> None:
        """Delete what a kill left half done and what is damaged, and migrate old summaries."""
        folder, shards = self._folder, self._folder.shards()
        for subfolder in folder.sample_folders(self._spec):
            for orphan in set(shards_in(subfolder)) - set(shards):
                folder.remove(orphan, self._spec)
        for shard in shards:
            try:
                self._verify(shard)
            except tables.DamagedFileError as error:
                warn(f"{error.path} is damaged or missing, so its runs are computed again.")
                folder.runs.unlink(missing_ok=True)
                folder.remove(shard, self._spec)
        self._widen_summaries()
        if not _is_sound(folder.runs):
            warn(f"{folder.runs} is damaged, so it is written again.")
            folder.runs.unlink()
        elif not np.isin(tables.cited_ids(folder.runs), self._stored_ids()).all():
            warn(f"Files are missing from {folder.summaries}, so their runs are computed again.")
            folder.runs.unlink()
        for name, command in self._manifest.tables.items():
            if not _is_sound(path := folder.table(name)):
                warn(f"{path} is damaged, so it is removed. `sweep {command}` makes it again.")
                path.unlink()
        for answer in list(answers.unkept_answers(folder, self._manifest)):
            draft = Draft.start(folder, self._spec)
            for name in answer.files:
                shutil.copyfile(folder.path / name, draft.path / name)
            answers.keep(folder, draft, answer.command)

    def _stored_ids(self) -> NDArray[np.intp]:
        spans = (np.arange(shard.first, shard.last + 1) for shard in self._folder.shards())
        return np.concatenate([np.empty(0, np.intp), *spans])

    def _update(self, manifest: Manifest) -> None:
        self._manifest = manifest
        write_manifest(self._folder, manifest)

    def _write(self, path: Path, table: pa.Table, split: Sequence[str] = ()) -> None:
        with self._folder.atomic_write(path) as staged:
            tables.write_table(staged, table, split)

    def _add_trajectories(self, path: Path, ids: NDArray[np.intp], samples: pa.Table) -> None:
        columns = self._spec.trajectory(list(self._manifest.designs.values()))
        precision = "float64" if self._spec.scale_free else self._manifest.settings.precision
        sampled = (tables.field(each, pa.type_for_alias(precision)) for each in columns)
        schema = pa.schema([tables.field(tables.RUN_ID), tables.field(tables.TIME), *sampled])
        samples = samples.append_column("run_id", [np.repeat(ids, len(samples) // len(ids))])
        self._write(path, tables.conform(samples, schema), [each.name for each in columns])

    def _widen_summaries(self) -> None:
        """Add missing columns to old summaries: other tools take the first file's as the schema."""
        for path in (self._folder.summaries / shard.name for shard in self._folder.shards()):
            with tables.reading(path) as file:
                if (old := file.schema_arrow).names == self._schema.names:
                    continue
                rows = self._keys.complete(file.read())
            notes = tables.notes_of(old)
            lacking = [it.name for it in self._spec.summary if it.name not in old.names]
            notes["lacks"] = [*notes.get("lacks", ()), *lacking]
            self._write(path, tables.conform(rows, tables.with_notes(self._schema, notes)))

    def _verify(self, shard: Shard) -> None:
        notes = tables.verify(self._folder.summaries / shard.name)
        for folder in self._folder.sample_folders(self._spec):
            checksum, path = notes.get(folder.name), folder / shard.name
            if checksum and not _is_intact(path, checksum):
                raise tables.DamagedFileError(path)


def _is_sound(path: Path) -> bool:
    """Whether a table is intact or doesn't exist."""
    try:
        if path.exists():
            tables.verify(path)
    except tables.DamagedFileError:
        return False
    return True


def _checksum(path: Path) -> dict[str, int]:
    crc = 0
    with path.open("rb") as file:
        while block := file.read(2**18):  # small enough to stay in the cache
            crc = zlib.crc32(block, crc)
    return {"crc32": crc, "modified_ns": path.stat().st_mtime_ns}


def _is_intact(path: Path, checksum: Mapping[str, int]) -> bool:
    # A file that hasn't been touched isn't read, so that a finished sweep returns at once.
    return path.exists() and (
        path.stat().st_mtime_ns == checksum["modified_ns"]
        or _checksum(path)["crc32"] == checksum["crc32"]
    )
