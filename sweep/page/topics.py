"""What each study in a folder has to show: its runs, its thresholds, a fit or a design."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

import pandas as pd

from sweep.errors import InputError
from sweep.models.spec import Column, Event, Outcome, Parameter, Spec
from sweep.page import recipes
from sweep.page.chart import Chart, thinned
from sweep.page.parts import Dataset, Download, Picture, file_stem, prose
from sweep.page.recipes import Recipe
from sweep.plan import Sweep
from sweep.plan.points import CASE
from sweep.report.blocks import Block, Verbatim
from sweep.report.findings import Findings
from sweep.report.observer import Quiet
from sweep.report.plots.style import Plot, outcome_swatches
from sweep.report.slices import choose_slice, happened, is_wide, main_result, matching, typical_run
from sweep.report.text import design_name, listing, value
from sweep.store import Results
from sweep.store.results import reported_runs
from sweep.studies.fit.findings import fit_findings
from sweep.studies.fit.plot import plot_fit
from sweep.studies.fit.stored import COLUMNS as FIT_COLUMNS
from sweep.studies.fit.stored import StoredFit, untagged
from sweep.studies.fit.study import FitStudy
from sweep.studies.optimize.plot import plot_optimum
from sweep.studies.optimize.question import quantities
from sweep.studies.optimize.stored import StoredOptimum
from sweep.studies.optimize.study import OptimizeStudy
from sweep.studies.plot import plot_results
from sweep.studies.run.findings import RunFindings, run_findings
from sweep.studies.run.times import follow_to_rest
from sweep.studies.study import Context
from sweep.studies.threshold import table as thresholds
from sweep.studies.threshold.findings import ThresholdFindings, threshold_findings
from sweep.studies.threshold.plot import STATUSES, plot_thresholds
from sweep.studies.threshold.stored import stored_thresholds, with_fixed

MAX_CHOSEN = 3  # runs of a sweep to play
MARGIN = 0.3  # of the start of a reliable stretch: how far past it a run is played
MAX_PRINT_FILE = 5_000_000  # bytes
_DESIGN_STATUSES = (
    Outcome("ok", ".", ""),
    Outcome("no_score", "-", "", "failed"),
    Outcome("unmet", "?", "", "failed"),
    Outcome("apart", "v", "", "failed"),
    Outcome("impossible", "!", "", "failed"),
)


@dataclass(frozen=True)
class Topic:
    name: str  # of its section
    title: str  # of a page that starts with it
    scope: list[Block]  # what was asked
    answer: list[Block]
    details: list[Block]
    recipe: Recipe
    subjects: pd.DataFrame  # rows of parameters, whose designs are drawn
    pictures: list[Picture] = field(default_factory=list)
    chart: Chart | None = None
    chart_remark: str = ""
    unchecked: str = ""  # what the answer rests on that `check` doesn't cover
    fallback: list[Picture] = field(default_factory=list)  # for the chart, where no script runs
    photos: list[Picture] = field(default_factory=list)  # evidence, after the details
    chosen: dict[int, str] = field(default_factory=dict)  # runs to play, and why
    launch: tuple[pd.DataFrame, str] | None = None  # one to play first, which isn't stored
    clip_remark: str = ""
    datasets: list[Dataset] = field(default_factory=list)
    files: list[Download] = field(default_factory=list)


def topics_of(results: Results) -> list[Topic]:
    """The most particular answer comes first."""
    topics = []
    if optimum := OptimizeStudy.load(results):
        topics.append(_optimum(results, optimum))
    if fit := FitStudy.load(results):
        topics.append(_fit(fit))
    if stored_thresholds(results):
        topics.append(_thresholds(results, threshold_findings(results)))
    if results.sweep.points.count and (findings := run_findings(results, {})).run_count:
        if findings.focus == "lifetime" and (follow_up := follow_to_rest(results, Context())):
            findings = run_findings(results, {}, follow_up=follow_up)
        topics.append(_runs(results, findings))
    if not topics:
        raise InputError(f"{results.path} holds no runs and no answer yet, so there is no report.")
    return topics


def _texts(
    findings: Findings, scope: str | None, answer: str = "answer"
) -> tuple[list[Block], list[Block], list[Block]]:
    """The blocks of two macros, and all the others of the report."""
    first, second = prose(findings, scope) if scope else [], prose(findings, answer)
    return first, second, [each for each in prose(findings) if each not in first + second]


def _picture(plot: Plot) -> Picture:
    return Picture.of(plot.figure, plot.caption)


def _meanings(sweep: Sweep, columns: Iterable[Column]) -> dict[str, tuple[str, str]]:
    known: list[Parameter | Column] = [*sweep.model.spec.parameters, *columns]
    return {it.name: (it.unit, it.meaning) for it in known}


def _named(rows: pd.DataFrame, spec: Spec) -> str:
    names = [design_name(each, spec.subject) for each in rows[spec.subject].unique()]
    return listing(names) if len(names) <= 3 else f"{len(names)} designs"


def _fills(spec: Spec, statuses: Sequence[Outcome]) -> dict[Outcome, str]:
    swatches = outcome_swatches(replace(spec, outcomes=tuple(statuses)))
    return {each: swatches[each.name].fill for each in statuses}


def _runs(results: Results, findings: RunFindings) -> Topic:
    sweep, points = results.sweep, results.sweep.points
    spec, every = sweep.model.spec, reported_runs(results)
    plane = choose_slice(every, sweep, None, None)
    runs, kept = thinned(every, points, (plane.x, plane.y))
    stem, remark = file_stem(sweep.name), ""
    dataset = Dataset.of("Runs", f"{stem}-runs.csv", runs, _meanings(sweep, spec.summary))
    if kept:
        some = (
            f"{n:,} of {of:,} {'' if it == 'cases' else 'values of '}{value(it)}"
            for it, (n, of) in kept.items()
        )
        remark = (
            f"To keep the page small, it holds {len(runs):,} of the {len(every):,} runs: "
            f"{listing([*some])}. The findings are of all the runs."
        )
        dataset = dataset._replace(remark=f"{remark} The results folder has them all.")
    figures = []
    with suppress(InputError):
        figures.append(_picture(plot_results(results, (), Quiet())))
    chart = _run_chart(runs, sweep, findings, [plane.x, plane.y, *plane.pooled])
    # Shares over a seed, and thresholds over the runs, are only in the figure.
    adds = not chart or stored_thresholds(results) or any(map(sweep.is_seed, points.varying))
    chosen = _chosen_runs(every, sweep, findings)
    subjects = pd.concat([results.rows(next(iter(chosen))), every.drop_duplicates(spec.subject)])
    return Topic(
        "The runs",
        f"A {'run' if len(every) == 1 else 'sweep'} of {_named(subjects, spec)}",
        *_texts(findings.without_map(), "heading"),
        recipes.run_recipe(sweep),
        subjects,
        pictures=figures if adds else [],
        chart=chart,
        chart_remark=remark,
        unchecked="the times from following runs further" if findings.followed else "",
        fallback=[] if adds else figures,
        chosen=chosen,
        clip_remark=_criteria(spec, findings.event, every) if findings.focus == "event" else "",
        datasets=[dataset],
    )


def _run_chart(
    runs: pd.DataFrame, sweep: Sweep, findings: RunFindings, preferred: Sequence[str | None]
) -> Chart | None:
    spec, points = sweep.model.spec, sweep.points
    varying = [name for name in points.varying if runs[name].nunique(dropna=False) > 1]
    if not varying:
        return None
    if is_wide(points):  # the cases are told apart by their numbers, which make a grid again
        axes = gridded = [*(it for it in varying if it not in points.cases), CASE]
    else:
        axes, gridded = [it for it in (*preferred, *varying) if it in varying], [*points.axes]
    first = [findings.event.time] if happened(runs, findings.event).any() else []
    first += [main_result(runs, spec)] if runs[main_result(runs, spec)].nunique() > 1 else []
    first += [each.column.name for each in findings.durations] + ["outcome"]
    results = {
        it.name: it for it in spec.summary if it.kind in ("float", "int") or it.name in first
    }
    named = ["run_id", *points.labels, *(it for it in varying if it not in axes)]
    start = typical_run(runs, spec, varying)["run_id"]
    return Chart(
        rows=runs,
        spec=spec,
        noun="run",
        axes=list(dict.fromkeys(axes)),
        gridded=gridded,
        status="outcome",
        statuses=_fills(spec, spec.outcomes),
        colors=[results[name] for name in dict.fromkeys([*first, *results])],
        shown=[*(Column(it, spec.unit(it), "") for it in named), *results.values()],
        start=int(runs["run_id"].eq(start).argmax()),
    )


def _chosen_runs(runs: pd.DataFrame, sweep: Sweep, findings: RunFindings) -> dict[int, str]:
    """The report's example, and a typical run of each of the commonest other outcomes or faces."""
    assert findings.example
    spec, name = sweep.model.spec, main_result(runs, sweep.model.spec)
    example = runs[runs["run_id"] == findings.example.run_id].iloc[0]
    chosen = {int(example["run_id"]): example[name]}
    others = [each for each in runs[name].value_counts().index if each != example[name]]
    needed = ["run_id", name, *sweep.points.varying, *(event.name for event in spec.events)]
    for kind in others[: 1 if spec.snapshots else MAX_CHOSEN - 1]:
        alike = matching(runs[needed], {name: (kind,)})
        chosen[int(typical_run(alike, spec, sweep.points.varying)["run_id"])] = kind
    label = "" if name == "outcome" else f"{name} "
    return {run: f"no {name}" if pd.isna(it) else label + value(it) for run, it in chosen.items()}


def _thresholds(results: Results, findings: ThresholdFindings) -> Topic:
    sweep, spec, table, notes = results.sweep, findings.spec, findings.table, findings.notes
    columns = thresholds.columns(spec.unit(notes.along), notes.nudges, bool(notes.uncertain))
    rows, chart, chosen = with_fixed(table, notes), None, {}
    axes = sorted(notes.varying(table), key=lambda it: -table[it].nunique())
    if len(axes) > 1:
        edges = [it for it in columns if it.name in (*thresholds.EDGES, "theory", "status")]
        others = [
            it for it in columns if it.name in ("gap_from", "gap_to", "dt_shift", "converged")
        ]
        is_grid = table[axes].nunique(dropna=False).prod() == len(table)
        colors = sorted(edges, key=lambda it: it.name == "status")
        statuses = _fills(spec, STATUSES)
        shown, gridded = [*edges, *others], axes if is_grid else []
        chart = Chart(table, spec, "threshold", axes, gridded, "status", statuses, colors, shown, 0)
    if example := findings.example:
        for side, words in (("lower", "just below"), ("upper", "just above")):
            chosen[int(example[f"{side}_run_id"])] = f"{words} a threshold"
    pictures = []
    with suppress(InputError):
        pictures.append(_picture(plot_thresholds(results, (), None, None, None)))
    name = f"{file_stem(sweep.name)}-thresholds.csv"
    return Topic(
        "The thresholds",
        f"The {value(notes.along)} at which {_named(rows, spec)} {notes.event_in(spec).verb}s"
        if spec.subject in rows and rows[spec.subject].nunique() == 1
        else f"Thresholds of {_named(rows, spec)}",
        *_texts(findings, "heading"),
        recipes.threshold_recipe(sweep, table, notes),
        results.rows(*chosen) if chosen and spec.subject not in axes else rows,
        pictures=pictures,
        chart=chart,
        chosen=dict(reversed(chosen.items())),
        launch=_well_past(results, findings),
        clip_remark=_criteria(spec, notes.event_in(spec), rows),
        datasets=[Dataset.of("Thresholds", name, table, _meanings(sweep, columns))],
    )


def _well_past(results: Results, findings: ThresholdFindings) -> tuple[pd.DataFrame, str] | None:
    """A launch inside the reliable stretch, since the run at its edge barely shows the event."""
    example, notes = findings.example or {}, findings.notes
    if "reliable" not in example or findings.spec.snapshots:
        return None
    start, sign = example["reliable"], 1 if example["flips"] == "above" else -1
    if sign * start < sign * example["threshold"]:  # it happens at both ends of the range
        return None
    room = abs(example.get("until", notes.range[sign > 0]) - start) / 2
    along = start + sign * min(room, MARGIN * abs(start) or room)
    row = results.rows(int(example["upper_run_id"])).assign(**{notes.along: float(f"{along:.4g}")})
    return row, "well past a threshold"


def _criteria(spec: Spec, event: Event, rows: pd.DataFrame) -> str:
    """What counts as the event: `The tilt that a flip has to pass is 150 deg.`"""
    return " ".join(
        f"The {it.meaning} is {value(rows[it.name].iloc[0])} {it.unit} ({it.name})."
        for it in spec.parameters
        if it.name in event.criteria and it.name in rows and rows[it.name].nunique() == 1
    )


def _fit(fit: StoredFit) -> Topic:
    sweep, stem = fit.sweep, file_stem(fit.sweep.name)
    best = fit.table.drop_duplicates("run_id", keep="last").sort_values("run_id")
    chosen = {
        int(run_id): f"the best run for {value(source)}" if source else "the best run"
        for run_id, source in zip(best["run_id"], best["data"], strict=True)
    }
    sheets = fit_findings(fit).contact_sheets
    frames = [
        Picture.of_photo(path, f"Frames of {_video(path, len(sheets))}, with the tracked pose")
        for path in sheets
    ]
    subjects = pd.DataFrame([fit.notes.fixed | fit.transferable])
    remark = (
        "Time in the motion counts from the launch, which comes before the first fitted row by the "
        "delay. So its times can differ from those in the figure of the fit."
    )
    if any(untagged(str(name))[0] == "spin_axis" for name in fit.samples):
        remark += (
            " A fitted spin_axis is folded into the rpm, rpm_x and rpm_y under a run, so these "
            "differ from the tables too."
        )
    measured = _meanings(sweep, sweep.trajectory_columns.values())
    return Topic(
        "The fit",
        f"A fit of {_named(subjects, sweep.model.spec)} to {value(fit.notes.source)}",
        *_texts(FitStudy.findings(fit), None),
        recipes.fit_recipe(fit),
        subjects,
        pictures=[_picture(plot_fit(fit))],
        photos=frames,
        clip_remark=remark,
        chosen=chosen,
        datasets=[
            Dataset.of("Unknowns", f"{stem}-fit.csv", fit.table, _meanings(sweep, FIT_COLUMNS)),
            Dataset.of("Measured and fitted values", f"{stem}-data.csv", fit.data, measured),
            Dataset.of("Samples of the posterior", f"{stem}-samples.csv", fit.samples, measured),
        ],
    )


def _video(sheet: Path, count: int) -> str:
    """A contact sheet's name ends in the number of its measurement."""
    return f"the video of measurement {sheet.stem[-1]}" if count > 1 else "the video"


def _optimum(results: Results, optimum: StoredOptimum) -> Topic:
    sweep, notes, table = optimum.sweep, optimum.notes, optimum.table
    spec, known, best = sweep.model.spec, quantities(sweep), notes.best
    scope, answer, details = _texts(
        OptimizeStudy.findings(optimum), None, "answer" if best else "failure"
    )
    scores = [Column(it, optimum.column.unit, "") for it in ("score", "worst_score")]
    required = [known[it] for it in dict.fromkeys(each.column for each in notes.requirements)]
    required = [each for each in required if each.name not in notes.bounds]
    colors = [*scores, *required, Column("status", "", "")]
    chart = Chart(
        rows=table,
        spec=spec,
        noun="design",
        axes=[*notes.bounds, "design_id"],
        gridded=(),
        status="status",
        statuses=_fills(spec, _DESIGN_STATUSES),
        colors=colors,
        shown=colors,
        start=int(table["best"].argmax()) if len(table) else 0,
    )
    paths = [results.path / name for name in (best.files if best else ())]
    name = f"{file_stem(sweep.name)}-designs.csv"
    return Topic(
        "The designs",
        f"{'The best design' if best else 'Designs'} of {design_name(notes.body, spec.subject)}",
        scope,
        answer,
        [each for each in details if not isinstance(each, Verbatim)],  # the figure has the drawings
        recipes.optimum_recipe(optimum),
        pd.DataFrame(
            [{spec.subject: notes.body, **notes.fixed, **(optimum.values if best else {})}]
        ),
        pictures=[_picture(plot_optimum(optimum))] if best else [],
        chart=chart if len(table) else None,
        chosen={} if optimum.run_id is None else {optimum.run_id: "the best design"},
        datasets=[Dataset.of("Designs", name, table, _meanings(sweep, known.values()))],
        files=[
            Download.of(it.name, it.read_bytes())
            for it in paths
            if it.is_file() and it.stat().st_size <= MAX_PRINT_FILE
        ],
    )
