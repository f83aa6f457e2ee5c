"""Reading a results folder, even while a sweep writes to it, and selecting runs by NAME=VALUE."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from copy import copy
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from sweep.config import parse_selection
from sweep.config.arguments import Arguments
from sweep.errors import InputError, SweepError
from sweep.models.scene import Snapshots
from sweep.models.spec import AUTO
from sweep.plan import Points, Sweep
from sweep.plan.rounding import as_stored, selected, with_equals
from sweep.report.slices import Selection, matching, run_names, typical_run
from sweep.report.text import assignments, listing, value
from sweep.store import index, tables
from sweep.store.folder import Folder, Shard, locate
from sweep.store.index import Keys, RunKeys
from sweep.store.manifest import read_manifest


class Results:
    def __init__(self, path: Path | str) -> None:
        self.path = Path(path)
        self._folder, self.answer = locate(self.path)  # the kept answer that is read, if any
        if not self._folder.manifest.is_file():
            raise InputError(_not_results_message(self.path))
        self.manifest = read_manifest(self._folder)
        if self.answer:  # it is shown as a folder that holds only this search
            self.manifest = replace(self.manifest, grids=())
        self.sweep = self.manifest.sweep
        self.timing = self.manifest.timing
        self.pinned = False  # whether this is a view from `pinned_to`
        self.superseded = False  # whether another grid than the pinned one has been run since
        self._hidden: tuple[str, ...] = ()

    def pinned_to(self, sweep: Sweep) -> "Results":
        """A view of the folder in which an earlier, finished sweep counts as the latest."""
        view = copy(self)
        view.manifest = replace(self.manifest.with_grid(sweep.points), name=sweep.name)
        view.sweep = view.manifest.sweep
        view.pinned, view.superseded = True, sweep.points != self.sweep.points
        return view

    def without(self, table: str) -> "Results":
        """A view of the folder that hides a study's table."""
        view = copy(self)
        view._hidden = (*self._hidden, table)
        return view

    def with_answer(self, answer: Path) -> "Results":
        """A view of the folder in which the studies' tables are those of a kept answer."""
        view = copy(self)
        view.answer = answer
        return view

    def crosses_grid(self, rows: pd.DataFrame, along: str) -> bool:
        """Whether any row of parameters is a point of the grid, ignoring the parameter `along`."""
        keys, points = RunKeys(self.manifest), self.sweep.points

        def keys_of(rows: pd.DataFrame) -> Keys:
            return keys.of_rows(tables.to_arrow(rows.assign(**{along: 0.0})))

        wanted = keys_of(rows)
        return any(np.isin(wanted, keys_of(points.rows(part))).any() for part in points.batches())

    def with_stored_values(self, points: Points) -> Points:
        """The points, with the folder's own numbers for those that differ by rounding alone."""

        def stored(name: str) -> Iterator[Iterable[Any]]:
            for grid in reversed(self.manifest.grids):
                yield grid.grid.get(name) or grid.cases.get(name, ())
            if name in self.parameters and self.schema.field(name).type == pa.float64():
                yield self.runs([name])[name].unique()  # a search's, or those of a forgotten grid
            key = name.partition(".")[2]
            yield [each.numbers().get(key) for each in self.manifest.designs.values() if key]

        grid = {name: as_stored(name, it, stored(name)) for name, it in points.grid.items()}
        cases = {name: as_stored(name, it, stored(name)) for name, it in points.cases.items()}
        return replace(points, grid=grid, cases=cases)

    @property
    def schema(self) -> pa.Schema:
        """The columns of `runs`."""
        return index.index_schema(self.manifest)

    @property
    def grid_size(self) -> int:
        """The number of distinct runs in the latest grid. Cases may coincide, given defaults."""
        points = self.sweep.points
        if not points.cases:
            return points.count
        return len(pd.unique(RunKeys(self.manifest).of_points(points)))

    @property
    def parameters(self) -> list[str]:
        """The columns of `runs` that are inputs."""
        return RunKeys(self.manifest).columns

    def runs(self, columns: Sequence[str] | None = None) -> pd.DataFrame:
        """Every stored run, in the order of run_id."""
        names = self.schema.names if columns is None else list(dict.fromkeys(columns))
        runs = self._read(names)
        if self.pinned and "in_grid" in runs and runs["in_grid"].sum() < self.grid_size:
            raise SweepError(f"{self.path} has lost some of these runs. Run their config again.")
        return runs

    def batches(self) -> Iterator[pa.Table]:
        """Every stored run, a row group at a time."""
        return index.index_rows(self._folder, self.manifest)

    def run(self, run_id: int) -> pd.Series:
        """One run's parameters, step and summary."""
        shard = self._shard_of(run_id)
        row = tables.read_table(self._folder.summaries / shard.name).slice(run_id - shard.first, 1)
        row = row.drop_columns(tables.notes_of(row.schema).get("lacks", []))  # added by migration
        return RunKeys(self.manifest).complete(row).to_pandas().iloc[0]

    def rows(self, *run_ids: int) -> pd.DataFrame:
        """`run` for several ids, as a table."""
        return pd.DataFrame([self.run(run_id) for run_id in run_ids]).infer_objects()

    def labelled(self, rows: pd.DataFrame) -> pd.DataFrame:
        """`rows` with their cases' numbers and labels, if all are runs of the latest cases."""
        if not (names := self.sweep.points.label_names):
            return rows
        labels = reported_runs(self, names).set_index("run_id")[names]
        return rows.join(labels, on="run_id") if rows["run_id"].isin(labels.index).all() else rows

    def trajectory(self, run_id: int) -> pd.DataFrame | None:
        """One run's samples, or None if the sweep kept only summaries."""
        shard = self._shard_of(run_id)
        if self.sweep.settings.sample_rate == 0:
            return None
        with tables.reading(self._folder.trajectories / shard.name) as file:
            every = map(file.metadata.row_group, range(file.num_row_groups))
            spans = (group.column(0).statistics for group in every)
            groups = [n for n, span in enumerate(spans) if span.min <= run_id <= span.max]
            return file.read_row_groups(groups).filter(pc.field("run_id") == run_id).to_pandas()

    def snapshots(self, run_id: int) -> Snapshots | None:
        """One run's snapshots, or None if none were kept."""
        shard, spec = self._shard_of(run_id), self.sweep.model.spec.snapshots
        notes = tables.read_notes(self._folder.summaries / shard.name)
        if not spec or spec.folder not in notes:
            return None
        return tables.read_snapshots(self._folder.path / spec.folder / shard.name, run_id)

    def table(self, name: str) -> tuple[pd.DataFrame, dict[str, Any]] | None:
        """A study's table with its notes, or None if there is none."""
        path = Folder(self.answer or self._folder.path).table(name)
        if name in self._hidden or not path.exists():
            return None
        table = tables.read_table(path)
        return table.to_pandas(), tables.notes_of(table.schema)

    @property
    def command(self) -> str:
        """The command that made what reports cover: `run` for a grid, or else a search."""
        searches = () if self.sweep.points.count else self._stored_tables()
        return next((self.manifest.tables[path.stem] for path in searches), "run")

    def cited_ids(self) -> NDArray[np.intp] | None:
        """The ids of the runs that the studies' tables refer to, or None if there is no table."""
        cited = [*map(tables.cited_ids, self._stored_tables())]
        return np.concatenate(cited) if cited else None

    def outdated_runs(self) -> int:
        """How many of the runs that reports cover an older revision of the model computed."""
        shards = [*index.outdated_shards(self._folder, self.sweep.model.spec.revision)]
        if not shards:
            return 0
        ids = reported_runs(self, ["run_id"])["run_id"]
        return sum(int(ids.between(*shard).sum()) for shard in shards)

    def _stored_tables(self) -> Iterator[Path]:
        paths = map(Folder(self.answer or self._folder.path).table, self.manifest.tables)
        return filter(Path.exists, paths)

    def _read(self, names: list[str]) -> pd.DataFrame:
        if index.is_current(self._folder, self.manifest):
            with tables.reading(self._folder.runs) as file:
                if set(names) <= set(file.schema_arrow.names):
                    return file.read(names).to_pandas(self_destruct=True)
        parts = [self.schema.empty_table(), *self.batches()]
        return pa.concat_tables(part.select(names) for part in parts).to_pandas()

    def _shard_of(self, run_id: int) -> Shard:
        shards = self._folder.shards()
        for shard in shards:
            if shard.first <= run_id <= shard.last:
                return shard
        stored = f"Its ids go up to {shards[-1].last}" if shards else "It holds no runs yet"
        raise InputError(f"{self.path} has no run {run_id}. {stored}.")


def read_selection(results: Results, arguments: Arguments) -> Selection:
    kinds = {pa.string(): str, pa.bool_(): bool}
    known = {each.name: kinds.get(each.type, float) for each in results.schema}
    spec = results.sweep.model.spec
    return parse_selection(arguments, known, spec.unit, spec.takes_auto)


def reported_runs(results: Results, columns: Sequence[str] | None = None) -> pd.DataFrame:
    """The runs that reports cover: the grid last asked for or, without one, the answer's own."""
    runs = results.runs(None if columns is None else [*columns, "run_id", "in_grid"])
    if results.sweep.points.count:
        if runs["in_grid"].all():
            return runs
        runs, labels = runs[runs["in_grid"]], index.label_columns(results.sweep.points)
        # The nulls of the other runs have turned whole numbers into floats.
        whole = (it.name for it in labels if it.name in runs and it.kind == "int")
        return runs.astype({name: int for name in whole if not runs[name].hasnans})
    return runs if (cited := results.cited_ids()) is None else runs[runs["run_id"].isin(cited)]


def runs_by_case(results: Results) -> pd.DataFrame:
    """The finished runs of each written case in turn. Cases that are alike share their runs."""
    points, keys = results.sweep.points, RunKeys(results.manifest)
    if not points.written:
        raise InputError(f"The latest sweep in {results.path} has no cases.")
    runs, positions = reported_runs(results), points.positions_by_case()
    stored = pd.Index(keys.of_rows(tables.to_arrow(runs[keys.columns])))
    rows = stored.get_indexer(pd.Index(keys.of_points(points)))[positions]
    labels = index.case_labels(points).take(np.nonzero(rows >= 0)[0]).to_pandas()
    return runs.iloc[rows[rows >= 0]].reset_index(drop=True).assign(**labels)


def selects_all_stored(selection: Selection) -> bool:
    """Whether a selection applies to all stored runs, and not only to the latest grid."""
    return "run_id" in selection or "in_grid" in selection


def select_runs(
    results: Results,
    selection: Selection,
    columns: Sequence[str] | None = None,
    each_case: bool = False,
) -> pd.DataFrame:
    """The runs that match. With `each_case`, one comes once for each case that gives it."""
    points, wanted = results.sweep.points, None if columns is None else [*columns, *selection]
    if selects_all_stored(selection):
        runs = results.runs(wanted)
    elif points.repeats and (each_case or selection.keys() & points.label_names):
        runs = runs_by_case(results).sort_values("run_id", kind="stable")
    else:
        runs = reported_runs(results, wanted)
    selection = {name: with_equals(name, it, runs[name]) for name, it in selection.items()}
    for name, values in selection.items():
        _require_known(results, runs, name, values)
    runs = matching(runs, selection)
    return runs.drop_duplicates("run_id") if points.repeats and not each_case else runs


def pick_run(results: Results, arguments: Arguments = ()) -> tuple[int, str]:
    """The id of the run nearest to NAME=VALUE, and a remark if it is inexact or one of several.

    Among equally near runs it takes a typical one that shows the model's event.
    """
    spec, selection = results.sweep.model.spec, read_selection(results, arguments)
    if several := [name for name, values in selection.items() if len(values) > 1]:
        raise InputError(f"One run is needed here, so give {several[0]} one value.")
    wanted = {name: values[0] for name, values in selection.items()}
    if "run_id" in wanted:
        if not float(wanted["run_id"]).is_integer():
            raise InputError(f"A run's id is a whole number, not {value(wanted['run_id'])}.")
        return int(results.run(int(wanted["run_id"]))["run_id"]), ""
    varying = results.sweep.points.varying
    exact = {k: (v,) for k, v in wanted.items() if isinstance(v, str | bool) or _is_id(results, k)}
    names = run_names(results.sweep.points, varying)
    columns = ["run_id", *(event.name for event in spec.events), *varying, *names, *wanted]
    runs = select_runs(results, exact, columns, each_case=True)
    numbers = {k: selected([float(v)], runs[k])[0] for k, v in wanted.items() if k not in exact}
    runs = _nearest(runs.dropna(subset=list(numbers)), numbers)
    if runs.empty:
        asked = f" with {assignments(wanted)}" if wanted else " yet"
        raise InputError(f"{results.path} holds no run{asked}.")
    run = typical_run(runs, spec, varying)
    found = f"run {run['run_id']}"
    if names:
        found += f" ({assignments({name: run[name] for name in names})})"
    if missed := {name: each for name, each in numbers.items() if run[name] != each}:
        return int(run["run_id"]), f"No run has {assignments(missed)}. The nearest is {found}."
    return int(run["run_id"]), f"Chose {found}." if len(runs) > 1 else ""


def _is_id(results: Results, name: str) -> bool:
    """Whether a column only numbers things, so that the next number is no nearer than any other."""
    is_label = name in results.sweep.points.label_names
    return (
        results.schema.field(name).type == pa.int64() if is_label else results.sweep.is_seed(name)
    )


def _nearest(runs: pd.DataFrame, numbers: Mapping[str, float]) -> pd.DataFrame:
    if runs.empty or not numbers:
        return runs
    offsets = [(runs[name] - each) / (np.ptp(runs[name]) or 1) for name, each in numbers.items()]
    distance = np.sum(np.square(offsets), axis=0)
    return runs[distance == distance.min()]


def _require_known(results: Results, runs: pd.DataFrame, name: str, values: Sequence[Any]) -> None:
    """Raise if an outcome or an axis has none of these values, and list the ones that it has."""
    points = results.sweep.points
    if name == "outcome":
        known = [outcome.name for outcome in results.sweep.model.spec.outcomes]
    elif name in (*points.names, *points.label_names) and len(runs):
        known = sorted(runs[name].dropna().unique())
        known += [AUTO] if results.manifest.spec.takes_auto(name) and runs[name].hasnans else []
    else:
        return
    if not set(values) & set(known):
        if not isinstance(values[0], str) and len(known) > 8:
            numbers = (each for each in known if each != AUTO)
            known = sorted(sorted(numbers, key=lambda each: abs(each - values[0]))[:2])
            offer = "The nearest are"
        else:
            known = known if len(known) <= 8 else [*known[:2], "...", known[-1]]
            offer = "There is" if len(known) == 1 else "There are"
        raise InputError(
            f"No run in {results.path} has {assignments({name: values})}. "
            f"{offer} {listing([value(each) for each in known])}."
        )


def _not_results_message(path: Path) -> str:
    cause = "has no manifest.json, so it is not a results folder"
    cause = cause if path.exists() else "doesn't exist"
    inside = sorted(path.glob("*/")) if path.is_dir() else []
    for near in (Path("results", path.stem), *path.parents[:2], *inside):
        if os.path.isfile(Folder(near).manifest):  # noqa: PTH113 (it may be unreadable)
            return f"{path} {cause}. Did you mean {near}?"
    return f"{path} {cause}. `sweep run CONFIG` makes one under results/."
