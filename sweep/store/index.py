"""runs.parquet: the shards' summaries in one file, with the latest grid marked."""

import hashlib
import json
from collections.abc import Collection, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from sweep.models import load_model
from sweep.plan import Points
from sweep.store import tables
from sweep.store.folder import Folder, Shard
from sweep.store.manifest import Manifest

# Telling whether two rows are the same run, without holding millions of rows in memory.

Keys = NDArray[np.uint64]


class RunKeys:
    """A 64-bit hash of a run's parameters. Among 10⁷ runs, two collide once in 400,000 sweeps.

    It differs from process to process, and is never stored.
    """

    def __init__(self, manifest: Manifest) -> None:
        self._spec = load_model(manifest.settings.model).spec
        self._numbers = {name: design.numbers() for name, design in manifest.designs.items()}
        # A parameter that a later release adds is at its default in older runs.
        known = [*manifest.columns, *(each.name for each in self._spec.parameters)]
        self.columns = list(dict.fromkeys(known))

    def complete(self, rows: pa.Table) -> pa.Table:
        """`rows` with every parameter of the folder. One that they lack has its standing value."""
        columns = dict(zip(rows.column_names, rows.columns, strict=True))
        for name in self.columns:
            kind = tables.KINDS[tables.parameter_column(self._spec, name).kind]
            own = columns[name].cast(kind) if name in columns else pa.nulls(len(rows), kind)
            columns[name] = own.fill_null(self._standing(rows, name)) if own.null_count else own
        return pa.table(columns)

    def _standing(self, rows: pa.Table, name: str) -> object:
        if parameter := self._spec.parameter(name):
            return parameter.standing
        subject, _, key = name.partition(".")
        written = pa.array([each.get(key) for each in self._numbers.values()], pa.float64())
        return written.take(pc.index_in(rows[subject], pa.array(list(self._numbers))))

    def of_rows(self, rows: pa.Table, also: Iterable[str] = ()) -> Keys:
        """A sum with a term for each column, so that one with a single value costs nothing."""
        rows, terms = self.complete(rows), np.zeros(len(rows), np.uint64)
        for name in (*self.columns, *also) if len(rows) else ():
            terms += _hashed(name, rows[name].combine_chunks())
        return terms

    def of_points(self, points: Points) -> Keys:
        parts = (self.of_rows(tables.of_columns(points.columns(it))) for it in points.batches())
        return np.concatenate([np.empty(0, np.uint64), *parts])


def _hashed(name: str, values: pa.Array) -> Keys:
    if values.slice(1).equals(values.slice(0, len(values) - 1)):
        values = values.slice(0, 1)
    if pa.types.is_string(values.type):
        coded = values.dictionary_encode()
        bits = np.array([hash(each) for each in coded.dictionary.to_pylist()])[coded.indices]
    else:
        bits = (values.to_numpy(zero_copy_only=False) + 0.0).view(np.int64)  # -0.0 is 0.0
    return pd.util.hash_array(pd.util.hash_array(bits).view(np.int64) ^ hash(name))


def fingerprint(folder: Folder, manifest: Manifest) -> str:
    """Changes whenever runs.parquet should."""
    contents = [folder.shards(), manifest.columns, manifest.sweep.points.to_json()]
    return hashlib.sha256(json.dumps(contents).encode()).hexdigest()


def is_current(folder: Folder, manifest: Manifest) -> bool:
    if not folder.runs.exists():
        return False
    with tables.reading(folder.runs) as file:
        return tables.notes_of(file.schema_arrow).get("of") == fingerprint(folder, manifest)


def index_schema(manifest: Manifest) -> pa.Schema:
    spec = manifest.sweep.model.spec
    return tables.summary_schema(spec, RunKeys(manifest).columns, tables.IN_GRID)


def gather(folder: Folder, manifest: Manifest, fresh: Collection[Shard] = ()) -> Iterator[pa.Table]:
    """The rows of runs.parquet, a group at a time, from the summaries.

    The `fresh` shards are known to hold only probes and points of the grid. If there are no others,
    no run has to be looked for in it.
    """
    keys, schema = RunKeys(manifest), index_schema(manifest)
    mixed = any(shard not in fresh for shard in folder.shards())
    grid = pd.Index(pd.unique(keys.of_points(manifest.sweep.points))) if mixed else None
    for rows in map(keys.complete, summaries(folder)):
        in_grid = ~rows["probe"].to_numpy()
        if grid is not None:
            in_grid &= grid.get_indexer(pd.Index(keys.of_rows(rows))) >= 0
        yield tables.conformed(rows.append_column("in_grid", [in_grid]), schema)


def summaries(folder: Folder) -> Iterator[pa.Table]:
    """Shards, joined into batches that make a row group."""
    batch: list[pa.Table] = []
    shards = folder.shards()
    for shard in shards:
        batch.append(tables.read_table(folder.summaries / shard.name))
        if shard == shards[-1] or sum(map(len, batch)) >= tables.ROWS_PER_GROUP:
            yield pa.concat_tables(batch, promote_options="default")
            batch = []


def outdated(folder: Folder, revision: int) -> Iterator[Shard]:
    """The shards of an older revision of the model."""
    for shard in folder.shards() if revision > 1 else ():
        with tables.reading(folder.summaries / shard.name) as file:
            if tables.revision_of(tables.notes_of(file.schema_arrow)) < revision:
                yield shard


def write_index(folder: Folder, manifest: Manifest, fresh: Collection[Shard] = ()) -> None:
    schema = tables.with_notes(index_schema(manifest), {"of": fingerprint(folder, manifest)})
    with (
        folder.atomic_write(folder.runs) as staged,
        tables.open_table_writer(staged, schema) as writer,
        ThreadPoolExecutor(1) as thread,  # it reads a group while the last is written
    ):
        groups = gather(folder, manifest, fresh)
        following = thread.submit(next, groups, None)
        while (table := following.result()) is not None:
            following = thread.submit(next, groups, None)
            writer.write_table(table)
