"""Simulating a sweep into a results folder, and the preview of that for `--dry-run`."""

import time
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sweep.config import bundled_configs, load_sweep
from sweep.config.arguments import Arguments
from sweep.config.bundled import is_file
from sweep.config.cases import CASES
from sweep.engine.jobs import BatchKey, group_by_key
from sweep.errors import InputError
from sweep.inputs.fields import typed_path
from sweep.plan import Points, Sweep, Timing
from sweep.report.observer import Observer
from sweep.report.text import command, counted
from sweep.store import Results, Writer
from sweep.store.destination import Destination
from sweep.store.folder import Folder
from sweep.studies.evaluate import Evaluator
from sweep.studies.run.findings import Preview, RunFindings, run_findings
from sweep.studies.run.times import follow_to_rest
from sweep.studies.study import Config, Context, Study

if TYPE_CHECKING:
    from sweep.studies.fit.stored import StoredFit


class FinishedSweep(NamedTuple):
    sweep: Sweep
    folder: Path
    computed: int  # the runs that the folder didn't have yet
    context: Context


@dataclass(frozen=True)
class RunStudy(Study[FinishedSweep]):
    config: Config
    overrides: Arguments = ()
    fit: "StoredFit | None" = None

    resumable = True

    def run(self, context: Context) -> FinishedSweep:
        sweep = _load(self.config, self.overrides, self.fit, context.observer)
        destination = context.start(sweep).protecting(self.fit.file if self.fit else None)
        sweep = destination.with_stored_values(sweep)
        computed = run_sweep(sweep, destination, context)
        return FinishedSweep(sweep, destination.path, computed, context)

    def findings(self, result: FinishedSweep) -> RunFindings:
        results = Results(result.folder)
        follow_up = follow_to_rest(results, result.context)  # only the report has a use for it
        return run_findings(results, {}, computed=result.computed, follow_up=follow_up)


@dataclass(frozen=True)
class DryRun(Study[Preview]):
    config: Config
    overrides: Arguments = ()
    fit: "StoredFit | None" = None

    def run(self, context: Context) -> Preview:
        sweep = _load(self.config, self.overrides, self.fit, context.observer)
        destination, points = context.start(sweep), sweep.points
        left_out = {*points.varying, *sweep.replaced}
        return Preview(
            sweep=sweep,
            axes={name: points.values(name) for name in points.varying},
            fixed={it: points.values(it)[0] for it in points.names if it not in left_out},
            steps=sorted({key.dt for key in batch_keys(sweep)} - {0}),
            folder=destination.path,
            bytes_needed=destination.bytes_needed(sweep, points.count),
            bytes_free=destination.free_bytes(),
        )

    def findings(self, result: Preview) -> Preview:
        return result


def _load(
    config: Config, overrides: Arguments, fit: "StoredFit | None", observer: Observer
) -> Sweep:
    """The sweep of a config, of a results folder, or of a config with a fit's samples."""
    if not isinstance(config, Mapping) and is_file(Folder(path := typed_path(config)).manifest):
        if overrides or fit:
            raise InputError(
                f"{path} is repeated as it is. To change it, start from the config on its page: "
                f"{command('report', path)}"
            )
        return _stored_sweep(Results(path))
    if fit:
        from sweep.studies.fitted import load_with_samples  # a plain run needs none of `fit`

        return load_with_samples(config, overrides, fit, observer)
    sweep = load_sweep(config, overrides)
    # Whoever hands a table to a bundled config may not know of its other axes.
    axes = {name: it for name, it in sweep.points.axes.items() if name not in sweep.overridden}
    if not (axes and CASES in sweep.overridden and str(config) in bundled_configs()):
        return sweep
    warning = (
        f"Each case is run at {Points(axes).count:,} points of the config's grid. For one run "
        f"each, give {' '.join(f'{name}=VALUE' for name in axes)}."
    )
    return replace(sweep, warnings=(*sweep.warnings, warning))


def _stored_sweep(results: Results) -> Sweep:
    """A folder's latest grid, under a name that gives it a folder of its own."""
    sweep = results.sweep
    if not results.manifest.grids:
        raise InputError(
            f"{results.path} holds a search, and no sweep. Its page has the command that repeats "
            f"it: {command('report', results.path)}"
        )
    used = {str(it): sweep.designs[str(it)] for it in sweep.points.values(sweep.model.spec.subject)}
    return replace(sweep, name=f"{sweep.name}-repeat", designs=used)


def run_sweep(sweep: Sweep, destination: Destination, context: Context) -> int:
    """Compute the runs that the folder lacks, and return how many they were."""
    destination.require_disk_space(sweep, sweep.points.count, counting_stored=True)
    with ExitStack() as stack:
        evaluator = None
        if destination.overwrite:  # a missing device must not cost the stored runs
            evaluator = stack.enter_context(context.evaluator(sweep))
        writer = stack.enter_context(destination.open(sweep, context.observer))
        missing = writer.missing(sweep.points)
        count = int(missing.sum())
        destination.require_disk_space(sweep, count)
        writer.set_grid(sweep.points)
        if count:  # a finished sweep needs no device
            evaluator = evaluator or stack.enter_context(context.evaluator(sweep))
            started = time.perf_counter()
            _compute(evaluator, missing, writer)
            seconds = time.perf_counter() - started
            writer.record_timing(Timing(evaluator.engine.description, count, seconds))
    return count


def _compute(evaluator: Evaluator, missing: NDArray[np.bool_], writer: Writer) -> None:
    sweep = evaluator.sweep
    groups = {key: positions[missing[positions]] for key, positions in batch_keys(sweep).items()}
    work = sum(len(positions) * _relative_cost(key) for key, positions in groups.items())
    evaluator.observer.begin(counted(int(missing.sum()), "run"), work)
    for _ in evaluator.store(sweep.points.columns, groups, writer, work=_relative_cost):
        pass


def batch_keys(sweep: Sweep) -> dict[BatchKey, NDArray[np.intp]]:
    """The positions of the sweep's points by batch key, in the order of first appearance."""
    found: dict[BatchKey, list[NDArray[np.intp]]] = {}
    for positions in sweep.points.batches():
        runs = sweep.runs(sweep.points.columns(positions))
        for key, rows in group_by_key(sweep.model, runs, sweep.steps(runs)):
            found.setdefault(key, []).append(positions[rows])
    in_order = sorted(found, key=lambda key: found[key][0][0])
    return {key: np.concatenate(found[key]) for key in in_order}


def _relative_cost(key: BatchKey) -> float:
    """Of one run, for the progress bar."""
    return 1 / key.dt if key.dt else 1
