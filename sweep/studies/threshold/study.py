"""Find where an event starts along one parameter, for every combination of the others.

Each threshold is searched as configured, at finer steps until two agree, and for twice as long.
"""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from sweep.config import load_sweep
from sweep.config.arguments import Arguments
from sweep.errors import InputError
from sweep.plan import Points, Sweep
from sweep.report.observer import Observer
from sweep.report.text import assignments, listing, value
from sweep.store import Results, Writer
from sweep.store.destination import Destination
from sweep.studies.fit.findings import sample_warnings
from sweep.studies.fit.question import DELAY
from sweep.studies.fit.stored import StoredFit
from sweep.studies.soundness import caveats
from sweep.studies.study import Config, Context, Study
from sweep.studies.threshold import question
from sweep.studies.threshold.convergence import converge, find_sensitivity
from sweep.studies.threshold.findings import ThresholdReport
from sweep.studies.threshold.probes import Prober, Traces, to_close_first_edge, to_find_band
from sweep.studies.threshold.question import choose_along, search_settings
from sweep.studies.threshold.stored import report_on_thresholds
from sweep.studies.threshold.table import (
    CURVE_COLUMNS,
    NAME,
    SHARES,
    Notes,
    columns,
    moved_thresholds,
    read_traces,
    share_columns,
    steady_stretch_grows,
)
from sweep.studies.threshold.uncertainty import Posterior, draw_population, find_shares

# A fit as the source of a search's numbers.


def load_with_fit(
    config: str | Path | Mapping[str, Any],
    overrides: Arguments,
    fit: StoredFit | None,
    along: str | None,
    observer: Observer,
) -> tuple[Sweep, Posterior | None]:
    """The fit's best values replace the config's, but not those of NAME=VALUE nor the range."""
    sweep = load_sweep(config, overrides)
    if fit is None:
        return sweep, None
    own, theirs = sweep.model.spec, fit.sweep.model.spec
    if own.name != theirs.name:
        raise InputError(f"The fit is of model {theirs.name}, and this search of model {own.name}.")
    kept = (DELAY.name, choose_along(sweep, along), *sweep.overridden)
    best = dict(zip(fit.table["name"], fit.table["best"].tolist(), strict=True))
    best = {name: each for name, each in best.items() if name not in kept}
    if not best:
        raise InputError(
            f"The fit found {listing(list(fit.table['name']))}, and the search takes none of them: "
            "it keeps what it searches along, and what is given as NAME=VALUE."
        )
    if isinstance(overrides, Mapping):
        sweep = load_sweep(config, {**overrides, **best})
    else:
        sweep = load_sweep(config, [*overrides, *(f"{k}={v!r}" for k, v in best.items())])
    doubts = [f"Of the fit: {each}" for each in sample_warnings(fit)]
    for warning in [*_differences(sweep, fit, kept), *doubts]:
        observer.warn(warning)
    source = f"the fit to {value(fit.notes.source)}"
    source += ", which the model did not match" * (fit.notes.verdict == "mismatch")
    return sweep, Posterior(fit.samples[list(best)], source)


def _differences(sweep: Sweep, fit: StoredFit, kept: tuple[str, ...]) -> list[str]:
    """A fitted number is right only beside the values that the fit took as exact."""
    subject, points, found = sweep.model.spec.subject, sweep.points, []
    fitted = fit.sweep.designs[str(fit.notes.fixed[subject])]
    if all(sweep.designs[str(name)].identity != fitted.identity for name in points.values(subject)):
        found.append(f"The fit is of another {subject}, {value(fitted.name)}, than this search.")
    differing = {
        name: held
        for name, held in fit.notes.fixed.items()
        if name not in (subject, *kept)
        and (name not in points.names or points.values(name) != (held,))
    }
    if differing:
        found.append(
            f"The fit took other values as exact than this search does. To take the same, add: "
            f"{assignments(differing)}"
        )
    return found


MAX_DOUBLINGS = 3


@dataclass(frozen=True)
class ThresholdStudy(Study[tuple[Sweep, Path]]):
    """Its result is the sweep that was searched, and the folder that holds the table."""

    config: Config
    overrides: Arguments = ()
    along: str | None = None
    event: str | None = None
    tolerance: float | None = None
    sensitivity: bool = False
    fit: StoredFit | None = None
    explain: bool = False

    def run(self, context: Context) -> tuple[Sweep, Path]:
        sweep, posterior = load_with_fit(
            self.config, self.overrides, self.fit, self.along, context.observer
        )
        destination = context.start(sweep).sparing(self.fit.folder if self.fit else None)
        find_thresholds(
            sweep,
            destination,
            context,
            self.along,
            self.event,
            self.tolerance,
            self.sensitivity,
            posterior,
        )
        return sweep, destination.path

    def findings(self, result: tuple[Sweep, Path]) -> ThresholdReport:
        return report_on_thresholds(Results(result[1]), (), self.explain)


def find_thresholds(
    sweep: Sweep,
    destination: Destination,
    context: Context,
    along: str | None = None,
    event: str | None = None,
    tolerance: float | None = None,
    sensitivity: bool = False,
    posterior: Posterior | None = None,
) -> pd.DataFrame:
    """Writes thresholds.parquet and the runs beside each edge, and returns the table."""
    observer = context.observer
    along, event = question.choose_along(sweep, along), question.choose_event(sweep, event)
    tolerance = search_settings(sweep.model.spec).tolerance if tolerance is None else tolerance
    grid = question.choose_grid(sweep, along, tolerance, observer)
    others = question.other_points(sweep, along)
    combinations = question.with_held_steps(sweep, others.rows(), along, grid)
    population = draw_population(sweep, combinations, along, grid, posterior, observer)
    destination.require_room(sweep, 2 * others.count, counting_stored=True)
    with context.open(sweep, destination) as (evaluator, writer):
        prober = Prober(evaluator, combinations, along, event, grid)
        scanned = {row: trace.facing_the_event() for row, trace in prober.scan().items()}
        prober, traces, shifts = converge(prober, prober.refine(scanned, to_find_band))
        table = prober.combinations.join(read_traces(traces, grid)).join(shifts).assign(along=along)
        traces = {row: trace for row, trace in traces.items() if trace.status != "failed"}
        # An ending comes to most runs in time, so the duration is part of the question.
        is_ending = any(each.name == event for each in sweep.model.spec.endings)
        table = _with_more_time(table, prober, {} if is_ending else traces)
        moved, perturbations = find_sensitivity(prober, traces, table) if sensitivity else ({}, {})
        runs = sweep.runs(combinations.assign(**{along: grid.values[-1]}))
        theory = sweep.model.theory(runs, along, event)
        never = traces and not any(each.steady or each.mostly for each in traces.values())
        is_plain = event == sweep.model.spec.events[0].name and len(runs.subjects) == 1
        advice = sweep.model.advice(runs.subjects[0], sought=True) if never and is_plain else []
        table = table.assign(theory=theory.values, **moved, **_store_edges(table, prober, writer))
        notes = _notes(prober, table, others, tolerance, theory.remarks, perturbations)
        notes = replace(notes, advice=advice)
        described = columns(unit := sweep.model.spec.unit(along), perturbations)
        if population:
            quantiles, curves = find_shares(prober, traces, population)
            table, described = table.join(quantiles), described + share_columns(unit)
            notes = replace(notes, uncertain=population.sources, drawn=population.drawn)
            notes = replace(notes, unsound=prober.tally.unsound)
            writer.remove_table(NAME)  # so that it is never read beside another search's curves
            writer.write_table(SHARES, "threshold", curves, CURVE_COLUMNS, {})
        table = table[[*notes.axes, *(column.name for column in described)]]
        writer.write_table(NAME, "threshold", table, described, asdict(notes))
        if not population:
            writer.remove_table(SHARES)
    return table


def _with_more_time(table: pd.DataFrame, prober: Prober, traces: Traces) -> pd.DataFrame:
    """Double the duration once, and again where nothing has happened yet but something might."""
    waiting = {row: trace for row, trace in traces.items() if trace.status != "always"}
    longer: Traces = {}
    durations: dict[int, float] = {}
    for _ in range(MAX_DOUBLINGS):
        prober = prober.for_twice_as_long()
        longer |= _repeat_misses(prober, waiting)
        durations |= dict.fromkeys(waiting, prober.sweep.settings.duration)
        waiting = {row: longer[row] for row in waiting if longer[row].is_unsettled}
    table = table.assign(
        longer_duration=pd.Series(durations, dtype=float),
        longer_threshold=moved_thresholds(traces, longer, prober.grid),
    )
    old, new = table["threshold"].to_numpy(), table["longer_threshold"].to_numpy()
    late = [row for row in longer if steady_stretch_grows(traces[row], longer[row], prober.grid)]
    too_short = (
        (prober.grid.shift(old, new) > prober.grid.settings.max_longer_shift)
        | (np.isnan(old) & ~np.isnan(new))
        | table.index.isin([*late, *waiting])
    )
    return table.assign(status=table["status"].mask(too_short, "too_short"))


def _repeat_misses(prober: Prober, traces: Traces) -> Traces:
    """Only the probes whose event is still open are run again."""
    repeated = {row: trace.only(trace.final) for row, trace in traces.items()}
    asked = {row: trace.positions[~trace.final] for row, trace in traces.items()}
    for row, new in prober.probe({row: own for row, own in asked.items() if len(own)}).items():
        repeated[row] = new.joined(repeated[row])
    return prober.refine(repeated, to_close_first_edge)


def _store_edges(table: pd.DataFrame, prober: Prober, writer: Writer) -> dict[str, pd.Series]:
    """Store the whole run on each side of each first edge, and give the columns of their ids."""
    sides = table[["lower", "upper"]].dropna().stack()
    owners = sides.index.get_level_values(0)
    rows = prober.combinations.loc[owners].assign(**{prober.along: sides.to_numpy()})
    ids = prober.evaluator.store_probes(rows, writer, "Storing the runs beside each edge")
    prober.tally.probes += len(rows)
    return {
        f"{side}_run_id": pd.Series(ids[first::2], owners[first::2], dtype="Int64")
        for first, side in enumerate(("lower", "upper"))
    }


def _notes(
    prober: Prober,
    table: pd.DataFrame,
    others: Points,
    tolerance: float,
    theory: list[str],
    perturbations: dict[str, str],
) -> Notes:
    everything = others.cases | others.grid
    return Notes(
        event=prober.event,
        along=prober.along,
        range=prober.grid.values[[0, -1]].tolist(),
        tolerance=tolerance,
        axes=others.varying,
        fixed={name: everything[name][0] for name in others.names if name not in others.varying},
        probes=prober.tally.probes,
        grid_runs=others.count * prober.grid.grid_size(tolerance),
        unsound=prober.tally.unsound,
        theory=theory,
        nudges=perturbations,
        other_events=sorted(prober.tally.events - {prober.event}),
        caveats=_caveats(prober, table["threshold"].dropna()),
    )


def _caveats(prober: Prober, thresholds: "pd.Series[float]") -> list[str]:
    if thresholds.empty:
        return []
    rows = prober.combinations.loc[thresholds.index].assign(**{prober.along: thresholds})
    sweep, summary = prober.sweep, prober.evaluator.summaries(rows)
    return caveats(sweep.model, summary, lambda row: sweep.runs(rows.iloc[[row]]).subjects[0])
