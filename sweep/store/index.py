"""runs.parquet: the shards' summaries in one file, with the latest grid marked."""

import hashlib
import json
from collections.abc import Collection, Iterator
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pyarrow as pa

from sweep.store import tables
from sweep.store.folder import Folder, Shard
from sweep.store.keys import RunKeys
from sweep.store.manifest import Manifest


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
