"""`sweep threshold`: find where an event starts along one parameter, for all other combinations."""

from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from sweep.config import load_sweep
from sweep.config.arguments import Arguments
from sweep.errors import InputError
from sweep.plan import Points, Sweep
from sweep.report.observer import Observer
from sweep.report.slices import run_names
from sweep.report.text import value
from sweep.store import Results, Writer
from sweep.store.index import case_labels, label_columns
from sweep.studies.fit.stored import StoredFit
from sweep.studies.fitted import load_with_fit
from sweep.studies.soundness import caveats
from sweep.studies.study import Config, Context, Study
from sweep.studies.threshold import question
from sweep.studies.threshold.findings import ThresholdFindings, threshold_findings
from sweep.studies.threshold.probes import Prober, Traces
from sweep.studies.threshold.robustness import converge, with_more_time, with_sensitivity
from sweep.studies.threshold.table import NAME, SHARES, SHARES_COLUMNS, Notes, columns
from sweep.studies.threshold.uncertainty import Posterior, draw_population, find_shares


class ThresholdResult(NamedTuple):
    sweep: Sweep  # with the best values of the fit, if there is one
    folder: Path  # holds the table, and the runs beside each threshold


@dataclass(frozen=True)
class ThresholdStudy(Study[ThresholdResult]):
    config: Config
    overrides: Arguments = ()
    along: str | None = None
    event: str | None = None
    tolerance: float | None = None
    sensitivity: bool = False
    fit: StoredFit | None = None

    def run(self, context: Context) -> ThresholdResult:
        observer = context.observer
        sweep, fitted = _load_with_fit(self.config, self.overrides, self.fit, self.along, observer)
        destination = context.start(sweep).protecting(self.fit.file if self.fit else None)
        sweep = destination.with_stored_values(sweep)
        along = question.choose_along(sweep, self.along)
        event = question.choose_event(sweep, self.event)
        points = question.choose_combinations(sweep, along)
        if objection := sweep.model.objection(sweep.runs(points.rows()), along, self.event):
            raise InputError(objection)
        grid = question.choose_grid(sweep, along, self.tolerance, observer)
        combinations = question.with_time_steps(sweep, points.rows(), along, grid)
        population = draw_population(sweep, combinations, along, grid, fitted, observer)
        destination.require_disk_space(sweep, 2 * points.count, counting_stored=True)

        with context.search("threshold", sweep, destination) as (evaluator, writer):
            prober = Prober(evaluator, combinations, along, event, grid)
            traces = prober.find_edges(prober.scan())
            prober, traces, table = converge(prober, traces)
            traces = {row: trace for row, trace in traces.items() if trace.status != "failed"}
            table = with_more_time(prober, traces, table)
            changes: dict[str, str] = {}
            if self.sensitivity:
                table, changes = with_sensitivity(prober, traces, table)
            table = _with_stored_runs(prober, table, writer)
            table, notes = _with_theory_and_notes(prober, traces, table, points, changes)
            shares = None
            if population:
                quantiles, shares = find_shares(prober, traces, population)
                table = table.join(quantiles)
                notes = replace(notes, uncertain=population.sources, drawn=grid.settings.draws)
            _write(writer, sweep, table, replace(notes, unsound=prober.tally.unsound), shares)
        return ThresholdResult(sweep, destination.path)

    def findings(self, result: ThresholdResult) -> ThresholdFindings:
        return threshold_findings(Results(result.folder))


def _load_with_fit(
    config: Config,
    overrides: Arguments,
    fit: StoredFit | None,
    along: str | None,
    observer: Observer,
) -> tuple[Sweep, Posterior | None]:
    """Load a config. A fit's best values replace its parameters, but for `along` and overrides."""
    sweep = load_sweep(config, overrides)
    if fit is None:
        return sweep, None
    is_same = sweep.settings.model == fit.sweep.settings.model  # if not, that is the error
    own = [question.choose_along(sweep, along)] if is_same else []
    sweep, samples = load_with_fit(config, overrides, fit, own, observer)
    source = f"the fit to {value(fit.notes.source)}"
    if fit.notes.verdict == "mismatch":
        source += ", which the model did not match"
    elif fit.table["status"][fit.table["name"].isin(samples.columns)].eq("rough").any():
        source += ", whose intervals are only rough"
    return sweep, Posterior(samples, source)


def _with_stored_runs(prober: Prober, table: pd.DataFrame, writer: Writer) -> pd.DataFrame:
    """Store the whole run on each side of each threshold, and add their ids to the table."""
    brackets = table[["lower", "upper"]].dropna()
    rows = prober.rows(pd.Series(brackets.to_numpy().ravel(), brackets.index.repeat(2)))
    ids = prober.evaluator.store_probes(rows, writer, "Storing the runs beside each edge")
    prober.tally.probes += len(rows)
    names = ["lower_run_id", "upper_run_id"]
    return table.join(pd.DataFrame(ids.reshape(-1, 2), brackets.index, names, dtype="Int64"))


def _with_theory_and_notes(
    prober: Prober, traces: Traces, table: pd.DataFrame, points: Points, changes: dict[str, str]
) -> tuple[pd.DataFrame, Notes]:
    """Add the model's closed form to the table, and gather the table's metadata."""
    model, grid = prober.sweep.model, prober.grid
    runs = prober.sweep.runs(prober.combinations.assign(**{prober.along: grid.values[-1]}))
    theory = model.theory(runs, prober.along, prober.event)
    never = traces and not any(each.reliable or each.mostly for each in traces.values())
    can_advise = prober.event == model.spec.events[0].name and len(runs.subjects) == 1
    axes = points.cases | points.grid
    return table.assign(theory=theory.values), Notes(
        event=prober.event,
        along=prober.along,
        range=grid.values[[0, -1]].tolist(),
        tolerance=grid.tolerance,
        axes=points.varying,
        fixed={name: axes[name][0] for name in points.names if name not in points.varying},
        probes=prober.tally.probes,
        unsound=prober.tally.unsound,
        theory=theory.remarks,
        nudges=changes,
        other_events=sorted(prober.tally.events - {prober.event}),
        caveats=_caveats(prober, prober.rows(table["threshold"].dropna())),
        advice=model.advice(runs.subjects[0], sought=True) if never and can_advise else [],
    )


def _caveats(prober: Prober, rows: pd.DataFrame) -> list[str]:
    """The model's warnings about whole runs with these parameters."""
    if rows.empty:
        return []
    sweep, summary = prober.sweep, prober.evaluator.summaries(rows)
    return caveats(sweep.model, summary, lambda row: sweep.runs(rows.iloc[[row]]).subjects[0])


def _write(
    writer: Writer, sweep: Sweep, table: pd.DataFrame, notes: Notes, shares: pd.DataFrame | None
) -> None:
    described = columns(sweep.model.spec.unit(notes.along), notes.nudges, shares is not None)
    table = table.assign(along=notes.along)[[*notes.axes, *(each.name for each in described)]]
    if sweep.points.written and not sweep.points.cases.keys().isdisjoint(notes.axes):
        cases = case_labels(sweep.points).take(sweep.points.first_cases(table)).to_pandas()
        # A label gives way to the table's own columns, among which are the ids of runs.
        own = [name for name in cases if name in table or str(name).endswith("run_id")]
        table = cases.drop(columns=own).set_axis(table.index).join(table)
        described += [each for each in label_columns(sweep.points) if each.name not in own]
        names = [name for name in run_names(sweep.points, notes.axes) if name not in own]
        notes = replace(notes, names=names)
    with writer.publishing("threshold") as draft:
        draft.write_table(NAME, table, described, asdict(notes))
        if shares is not None:
            draft.write_table(SHARES, shares, SHARES_COLUMNS, {})
