"""The index runs.parquet: the shards' summaries in one file, with the latest grid marked."""

import hashlib
import json
from collections.abc import Collection, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import groupby
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from sweep.models.spec import Column, in_column
from sweep.plan import Points
from sweep.plan.points import CASE
from sweep.store import tables
from sweep.store.folder import Folder, Shard
from sweep.store.manifest import Manifest

Keys = NDArray[np.uint64]


class RunKeys:
    """64-bit hashes of runs' parameters, to match runs without holding their rows in memory.

    Among 10⁷ runs, a collision has a chance of 1 in 400,000. Keys vary by process: never store one.
    """

    def __init__(self, manifest: Manifest) -> None:
        self._spec = manifest.spec
        self._numbers = {name: design.numbers() for name, design in manifest.designs.items()}
        known = [*manifest.columns, *(each.name for each in self._spec.usual_parameters)]
        self.columns = list(dict.fromkeys(known))

    def complete(self, rows: pa.Table) -> pa.Table:
        """`rows` with a column for every parameter of the folder, with the values that they had."""
        columns = dict(zip(rows.column_names, rows.columns, strict=True))
        for name in self.columns:
            kind = tables.KINDS[tables.parameter_column(self._spec, name).kind]
            old = columns[name].cast(kind) if name in columns else pa.nulls(len(rows), kind)
            nulls_are_auto = name in columns and self._spec.takes_auto(name)
            if old.null_count and not nulls_are_auto:
                # Not fill_null: in PyArrow 22 and before, it can turn a null into 0.
                old = pc.if_else(old.is_valid(), old, self._implied(rows, name).cast(kind))
            columns[name] = old
        return pa.table(columns)

    def _implied(self, rows: pa.Table, name: str) -> Any:
        """What runs older than a parameter had or, for one like `body.mass`, each row's design."""
        if parameter := self._spec.parameter(name):
            return pa.scalar(in_column(parameter.legacy_value), from_pandas=True)
        subject, _, key = name.partition(".")
        written = pa.array([each.get(key) for each in self._numbers.values()], pa.float64())
        return written.take(pc.index_in(rows[subject], pa.array(list(self._numbers))))

    def of_rows(self, rows: pa.Table, also: Iterable[str] = ()) -> Keys:
        """Each row's key: a sum of one hash per column, so a constant column is hashed once."""
        rows, keys = self.complete(rows), np.zeros(len(rows), np.uint64)
        if len(rows):
            for name in (*self.columns, *also):
                keys += _hashed(name, rows[name].combine_chunks())
        return keys

    def of_points(self, points: Points) -> Keys:
        parts = (self.of_rows(tables.to_arrow(points.columns(it))) for it in points.batches())
        return np.concatenate([np.empty(0, np.uint64), *parts])


def is_current(folder: Folder, manifest: Manifest) -> bool:
    """Whether runs.parquet exists, and was made from the present shards and grid."""
    notes = tables.read_notes(folder.runs) if folder.runs.exists() else {}
    return notes.get("of") == _fingerprint(folder, manifest)


def index_schema(manifest: Manifest) -> pa.Schema:
    schema = tables.summary_schema(manifest.spec, RunKeys(manifest).columns, tables.IN_GRID)
    run_id, *others = schema
    return pa.schema([run_id, *map(tables.field, label_columns(manifest.sweep.points)), *others])


def case_labels(points: Points) -> pa.Table:
    """A row for each written case, with its number and its labels."""
    values = {CASE: np.arange(len(points.written)), **points.labels}
    schema = pa.schema(map(tables.field, label_columns(points)))
    return pa.table([values[name] for name in schema.names], schema=schema)


def label_columns(points: Points) -> list[Column]:
    """The columns that say which case a row is. A label's values are all of one type."""
    kinds: dict[type, Any] = {int: "int", float: "float"}
    firsts = {k: next((it for it in v if it is not None), None) for k, v in points.labels.items()}
    labels = (
        Column(name, "", "the case's label", kinds.get(type(first), "text"))
        for name, first in firsts.items()
    )
    return [tables.CASE_NUMBER, *labels] if points.written else []


def index_rows(
    folder: Folder, manifest: Manifest, fresh: Collection[Shard] = ()
) -> Iterator[pa.Table]:
    """The rows of runs.parquet, made from the summaries a row group at a time.

    The `fresh` shards were written since the latest grid was set, so their runs are its points or
    probes. If all shards are fresh, the slow look-up of each run in that grid is skipped,
    unless its cases have to be numbered.
    """
    keys, schema, shards = RunKeys(manifest), index_schema(manifest), folder.shards()
    points, grid = manifest.sweep.points, None
    if points.written or any(shard not in fresh for shard in shards):
        grid = pd.Index(keys.of_points(points))
        positions = np.flatnonzero(~grid.duplicated())
        grid, labels = grid[positions], case_labels(points)
        numbers = points.case_numbers(positions) if points.written else positions
    for rows in map(keys.complete, read_summaries(folder, shards)):
        in_grid = ~rows["probe"].to_numpy()
        if grid is not None:
            places = grid.get_indexer(pd.Index(keys.of_rows(rows)))
            in_grid &= places >= 0
            for name in points.label_names:
                cases = pa.array(numbers[places], mask=~in_grid)
                rows = rows.append_column(name, labels[name].take(cases))
        yield tables.conform(rows.append_column("in_grid", [in_grid]), schema)


def read_summaries(folder: Folder, shards: Iterable[Shard]) -> Iterator[pa.Table]:
    """Shards in groups with the same columns, so that a missing one is never taken for auto."""
    parts = (tables.read_table(folder.summaries / each.name) for each in shards)
    for _, alike in groupby(parts, lambda part: part.column_names):
        yield from tables.row_groups(alike)


def outdated_shards(folder: Folder, revision: int) -> Iterator[Shard]:
    """The shards that an older revision of the model computed. Format 1 is revision 1."""
    for shard in folder.shards() if revision > 1 else ():
        if tables.read_notes(folder.summaries / shard.name).get("revision", 1) < revision:
            yield shard


def write_index(folder: Folder, manifest: Manifest, fresh: Collection[Shard] = ()) -> None:
    schema = tables.with_notes(index_schema(manifest), {"of": _fingerprint(folder, manifest)})
    with (
        folder.atomic_write(folder.runs) as staged,
        tables.open_table_writer(staged, schema) as writer,
        ThreadPoolExecutor(1) as thread,  # prefetches a row group while one is written
    ):
        groups = index_rows(folder, manifest, fresh)
        following = thread.submit(next, groups, None)
        while (table := following.result()) is not None:
            following = thread.submit(next, groups, None)
            writer.write_table(table)


def _fingerprint(folder: Folder, manifest: Manifest) -> str:
    """A digest of everything that runs.parquet is made from."""
    points = manifest.sweep.points
    grid = points.digest if points.written else points.to_json()  # a table may be long
    contents = [folder.shards(), manifest.columns, grid]
    return hashlib.sha256(json.dumps(contents).encode()).hexdigest()


def _hashed(name: str, values: pa.Array) -> Keys:
    if values.slice(1).equals(values.slice(0, len(values) - 1)):  # all the same
        values = values.slice(0, 1)
    if pa.types.is_string(values.type):
        coded = values.dictionary_encode()
        bits = np.array([hash(each) for each in coded.dictionary.to_pylist()])[coded.indices]
    else:
        bits = (values.to_numpy(zero_copy_only=False) + 0.0).view(np.int64)  # -0.0 is 0.0
    return pd.util.hash_array(pd.util.hash_array(bits).view(np.int64) ^ hash(name))
