"""The schemas of the stored tables, and how they are written to and read from Parquet.

A file's *notes* are a JSON object in its metadata. A *snapshot* is a large run's whole state at one
time: a row for each of its points.
"""

import json
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from numpy.typing import NDArray

from sweep.config.checks import corners
from sweep.engine.jobs import sample_times
from sweep.errors import SweepError
from sweep.models.backend import Columns, Floats
from sweep.models.scene import Snapshots
from sweep.models.spec import Column, SnapshotSpec, Spec
from sweep.plan import Sweep
from sweep.plan.points import CASE, is_broadcast

ROWS_PER_GROUP = 32_768  # reading one run decodes about this many rows
NOTES = b"sweep"  # the key of the notes in a file's metadata
KINDS = {"float": pa.float64(), "int": pa.int64(), "bool": pa.bool_(), "text": pa.string()}

RUN_ID = Column("run_id", "", "the run's number, which never changes", "int")
CASE_NUMBER = Column(CASE, "", "the first of the latest cases that gives it, from 0", "int")
IN_GRID = Column("in_grid", "", "whether the latest grid includes it", "bool")
PROBE = Column("probe", "", "whether it was stored by a search, and not for a grid", "bool")
DT = Column("dt", "s", "the step used")
TIME = Column("t", "s", "time since launch")

BYTES_PER_POINT = {"float32": 30, "float64": 50}  # in a stored snapshot
WORKING_BYTES = 72  # for each point, in temporary files while its run is under way
DISK_SHARE = 0.5  # the most of the free space that snapshots take at the automatic rate
MAX_AUTOMATIC_POINTS = 20_000_000  # in all the snapshots of one run


class DamagedFileError(SweepError):
    def __init__(self, path: Path) -> None:
        super().__init__(
            f"{path} is damaged or missing. Delete what is left of it, and repeat the command that "
            "made it."
        )
        self.path = path


def field(column: Column, kind: pa.DataType | None = None) -> pa.Field:
    notes = {"unit": column.unit, "description": column.meaning}
    return pa.field(column.name, kind or KINDS[column.kind], metadata=notes)


def parameter_column(spec: Spec, name: str) -> Column:
    if parameter := spec.parameter(name):
        kind: Any = "text" if parameter.choices else "float"
        return Column(name, parameter.unit, parameter.meaning, kind)
    if name == spec.subject:
        return Column(name, "", f"the name of the {name}", "text")
    return Column(name, spec.unit(name), f"a number of the {spec.subject}")


def summary_schema(spec: Spec, parameters: Sequence[str], flag: Column) -> pa.Schema:
    """The columns of a shard's summary if `flag` is PROBE, or of the index if it is IN_GRID."""
    inputs = (parameter_column(spec, name) for name in parameters)
    return pa.schema(field(each) for each in (RUN_ID, *inputs, flag, DT, *spec.summary))


def with_notes(schema: pa.Schema, notes: Mapping[str, Any]) -> pa.Schema:
    return schema.with_metadata({NOTES: json.dumps(notes)})


def notes_of(schema: pa.Schema) -> dict[str, Any]:
    return json.loads((schema.metadata or {}).get(NOTES, "{}"))


def to_arrow(columns: Columns | pd.DataFrame) -> pa.Table:
    """An Arrow table of the columns, with null for NaN."""

    def converted(values: NDArray[Any]) -> pa.Array:
        if is_broadcast(values):
            return pa.repeat(converted(values[:1])[0], len(values))
        return pa.array(values, from_pandas=True)

    return pa.table({name: converted(np.asarray(columns[name])) for name in map(str, columns)})


def conform(table: pa.Table, schema: pa.Schema) -> pa.Table:
    """The table with exactly the schema's columns. Missing columns are filled with nulls."""
    has = set(table.column_names)
    columns = [table[it.name] if it.name in has else pa.nulls(len(table), it.type) for it in schema]
    return pa.table(columns, schema=schema)


def row_groups(parts: Iterable[pa.Table]) -> Iterator[pa.Table]:
    """Concatenate consecutive tables into groups of at least ROWS_PER_GROUP rows."""
    batch, rows = [], 0
    for part in parts:
        batch.append(part)
        rows += len(part)
        if rows >= ROWS_PER_GROUP:
            yield pa.concat_tables(batch, promote_options="default")
            batch, rows = [], 0
    if batch:
        yield pa.concat_tables(batch, promote_options="default")


@contextmanager
def open_table_writer(
    path: Path, schema: pa.Schema, split: Sequence[str] = ()
) -> Iterator[pq.ParquetWriter]:
    """A Parquet writer. `split` names smooth columns, for the byte stream split encoding."""
    # Dictionary encoding suits parameters, and only slows the ids and the results after `dt`.
    names = schema.names
    results = names[names.index(DT.name) + 1 :] if DT.name in names else []
    distinct = {RUN_ID.name, *(it for it in results if schema.field(it).type == pa.float64())}
    repeating = [it for it in names if it not in split and not (results and it in distinct)]
    with (
        _open(path, "wb") as file,
        pq.ParquetWriter(
            file,
            schema,
            compression="zstd",
            use_dictionary=repeating,
            use_byte_stream_split=list(split),
            write_statistics=[name for name in schema.names if name not in split],
            write_page_checksum=True,
        ) as writer,
    ):
        yield writer


def write_table(path: Path, table: pa.Table, split: Sequence[str] = ()) -> None:
    with open_table_writer(path, table.schema, split) as writer:
        writer.write_table(table, row_group_size=ROWS_PER_GROUP)


@contextmanager
def reading(path: Path) -> Iterator[pq.ParquetFile]:
    """Open a Parquet file. A failure to read it, inside the block too, is a DamagedFileError."""
    try:
        with _open(path, "rb") as file:
            yield pq.ParquetFile(file, page_checksum_verification=True)
    except PermissionError:
        raise
    except (OSError, pa.ArrowException, UnicodeDecodeError, json.JSONDecodeError) as error:
        raise DamagedFileError(path) from error


def read_table(path: Path) -> pa.Table:
    with reading(path) as file:
        return file.read()


def read_notes(path: Path) -> dict[str, Any]:
    with reading(path) as file:
        return notes_of(file.schema_arrow)


def verify(path: Path) -> dict[str, Any]:
    """Read every page of a file against its checksum, and return the file's notes."""
    with reading(path) as file:
        for group in range(file.num_row_groups):
            file.read_row_group(group, use_threads=False)
        return notes_of(file.schema_arrow)


def snapshot_times(sweep: Sweep, runs: int, free_bytes: int) -> Floats:
    """When to take snapshots: by default at the sample times, thinned until they fit the disk."""
    rate = sweep.settings.snapshot_rate
    if sweep.model.spec.snapshots is None:
        return np.empty(0)
    if rate is not None:
        return sample_times(sweep.with_settings(sample_rate=rate).settings)
    times, points = sample_times(sweep.settings), _most_points(sweep)
    most = min(MAX_AUTOMATIC_POINTS / points, DISK_SHARE * free_bytes / snapshot_bytes(sweep, runs))
    while len(times) > max(most, 2):
        times = np.append(times[:-1:2], times[-1])
    return times


def snapshot_bytes(sweep: Sweep, runs: int) -> int:
    """The bytes on disk for one snapshot of each run."""
    if sweep.model.spec.snapshots is None:
        return 0
    return _most_points(sweep) * (runs * BYTES_PER_POINT[sweep.settings.precision] + WORKING_BYTES)


def write_snapshots(
    path: Path, spec: SnapshotSpec, first_id: int, snapshots: Iterable[pa.Table]
) -> None:
    """Write a shard's snapshots. None spans two row groups, so each can be read alone."""
    item = Column(spec.item, "", f"the number of the {spec.item}, from 0", "int")
    schema = pa.schema(map(field, (RUN_ID, TIME, item, *spec.columns)))
    split = [spec.item, *(each.name for each in spec.columns)]
    with open_table_writer(path, schema, split) as writer:
        for table in row_groups(snapshots):
            table = table.append_column("run_id", pc.add(table["run"], first_id))
            writer.write_table(table.select(schema.names).cast(schema), row_group_size=len(table))


def read_snapshots(path: Path, run_id: int) -> Snapshots:
    """One run's snapshots. Only their times are read now, and the points on demand."""
    by_group = []  # the times in each row group
    with reading(path) as file:
        for group in range(file.num_row_groups):
            span = file.metadata.row_group(group).column(1).statistics
            one = span.min == span.max
            by_group.append([span.min] if one else file.read_row_group(group, ["t"])["t"].unique())
    times, groups = np.concatenate(by_group), [n for n, it in enumerate(by_group) for _ in it]

    @lru_cache(maxsize=2)
    def row_group(group: int) -> pa.Table:
        with reading(path) as file:
            return file.read_row_group(group).filter(pc.field("run_id") == run_id)

    def read(index: int) -> Columns:
        table = row_group(groups[index]).filter(pc.field("t") == times[index])
        return {name: table[name].to_numpy() for name in table.column_names[2:]}

    return Snapshots(times, read)


def _most_points(sweep: Sweep) -> int:
    assert sweep.model.spec.snapshots
    return max(map(sweep.model.spec.snapshots.count, sweep.runs(corners(sweep.points)).subjects))


def _open(path: Path, mode: str) -> pa.OSFile:
    # Given a name, Arrow takes run-15:30 for a URI, and refuses a name that isn't UTF-8.
    return pa.OSFile(os.fsencode(path), mode)


def cited_ids(path: Path) -> NDArray[np.intp]:
    """The ids of the runs that a table refers to, if it can be read."""
    cited = []
    with suppress(DamagedFileError), reading(path) as file:
        columns = [name for name in file.schema_arrow.names if name.endswith("run_id")]
        cited = [each.drop_null().to_numpy() for each in file.read(columns).columns]
    return np.concatenate([np.empty(0, np.intp), *cited]).astype(np.intp)
