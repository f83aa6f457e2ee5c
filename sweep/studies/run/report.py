"""What `sweep run` and `sweep show` print."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from sweep.models.spec import Column, Spec
from sweep.plan import Sweep, Timing
from sweep.studies.run.tally import tally_lines
from sweep.studies.soundness import faults, outdated_remark, own_cures, with_role
from sweep.view import text
from sweep.view.phase_map import phase_map
from sweep.view.slices import Selection, Slice, happened, main_event, unmapped_event
from sweep.view.text import assignments, counted, paragraph, value

MAX_LISTED = 40
MAX_LOWEST = 32  # values of y, for the table of lowest values


@dataclass(frozen=True)
class Report:
    folder: Path
    sweep: Sweep
    grid_size: int
    varying: Sequence[str]  # the parameters that tell these runs apart
    timing: Timing | None
    selection: Selection
    runs: pd.DataFrame  # those that match the selection
    slice: Slice
    example: pd.Series | None  # a run worth watching
    advice: Sequence[str]  # on subjects that seldom or never show an event
    caveats: Sequence[str]
    color: Column | None  # a result to map in place of the outcome
    outdated: int  # stored runs of an older revision of the model


def report_lines(report: Report) -> list[str]:
    spec = report.sweep.model.spec
    sections = [_heading(report)]
    if report.example is not None:
        # A selection by result leaves only holes to map.
        mapped = all(name in report.sweep.points.names for name in report.selection)
        listed = report.selection or len(report.runs) <= 8
        sections += [
            _outcomes(report.runs, spec),
            *map(paragraph, report.caveats),
            _durations(report.runs, spec),
            tally_lines(report.runs, spec, report.varying),
            phase_map(report.slice, spec, report.color) if mapped else [],
            _lowest(report, spec) if mapped else [],
            _listing(report, spec) if listed else [],
            _cautions(report, spec),
            *map(paragraph, report.advice),
            _invitation(report, report.example, spec),
        ]
    return text.sections(sections)


def _heading(report: Report) -> list[str]:
    sweep, stored = report.sweep, len(report.runs)
    subject = sweep.model.spec.subject
    runs = report.runs
    names = runs[subject].unique() if subject in runs else sweep.points.values(subject)
    designs = text.listing([value(name) for name in names])
    line = f"{value(str(report.folder))}: {counted(stored, 'run')}"
    line += f" of {designs}" * bool(designs) + f", {value(sweep.settings.duration)} s each"
    if report.selection:
        return paragraph(f"{line}, with {assignments(report.selection)}")
    lines = paragraph(line)
    if stored < report.grid_size:
        lines += paragraph(
            f"Unfinished: {report.grid_size - stored:,} of {report.grid_size:,} runs are still "
            "to come. To carry on, repeat the `sweep run` command, with no --overwrite."
        )
    elif timing := report.timing:
        speed = timing.runs * sweep.settings.duration / timing.seconds
        rate = f": {speed:,.0f} simulated seconds a second"
        lines += paragraph(
            f"{'Computed' if timing.runs == stored else f'Last computed {timing.runs:,}'} on "
            f"{value(timing.device)} in {timing.seconds:.1f} s"
            + rate
            * (not sweep.model.spec.scale_free)
        )
    return lines


def _outcomes(runs: pd.DataFrame, spec: Spec) -> list[str]:
    counts = runs["outcome"].value_counts()
    rows = [
        [f"  {each.symbol} {each.name}", f"{count:,}", _share(count / len(runs)), each.meaning]
        for each in spec.outcomes
        if (count := counts.get(each.name, 0))
    ]
    return text.table(rows, left=[0, 3])


def _durations(runs: pd.DataFrame, spec: Spec) -> list[str]:
    meanings = {each.name: each.meaning for each in spec.summary}
    rows = [["", "runs", "median", "longest", ""]]
    event = unmapped_event(runs, spec)
    for name in (event.time, *spec.durations) if event else spec.durations:
        if len(times := runs[name][runs[name] > 0]):
            spread = (f"{value(each, 3)} s" for each in (times.median(), times.max()))
            rows.append([f"  {name}", f"{len(times):,}", *spread, meanings[name]])
    return text.table(rows, left=[0, 4]) if len(rows) > 1 else []


def _share(share: float) -> str:
    return "<1%" if share < 0.005 else ">99%" if 0.995 <= share < 1 else f"{share:.0%}"


def _lowest(report: Report, spec: Spec) -> list[str]:
    shown, event = report.slice, main_event(report.runs, spec)
    runs = report.runs[happened(report.runs, event)]
    if shown.x is None or runs.empty or runs[shown.x].dtype != float:
        return []
    x, y = shown.x, shown.y
    # A spin of -2400 is no lower than one of -1800, but a height of -3 mm is lower than -2.
    signed = spec.parameter(x) is not None and bool((runs[x] < 0).any())
    runs = runs.sort_values(x, key=abs if signed else None, kind="stable")
    title = f"{'Smallest' if signed else 'Lowest'} {text.labelled(x, spec.unit(x))}"
    title += f" at which a run {event.name}" + ", in either direction" * signed
    if y is None or report.runs[y].nunique() > MAX_LOWEST:
        return [f"{title}: {value(runs[x].iloc[0], 6)}"]
    columns = sorted(report.runs[y].dropna().unique())

    def row(label: str, among: pd.DataFrame) -> list[str]:
        lowest = runs[runs.index.isin(among.index)].groupby(y)[x].first()
        return [label, *(value(lowest.get(each), 6) for each in columns)]

    rows = [[value(y), *(value(each, 6) for each in columns)], row("on this map", shown.runs)]
    if len(shown.runs) < len(report.runs):
        rows.append(row("in any run", runs))
    return [title, *text.folded_table(rows)]


def _listing(report: Report, spec: Spec) -> list[str]:
    runs = report.runs.head(MAX_LISTED)
    varying = [name for name in report.varying if len(report.selection.get(name, ())) != 1]
    results = [
        column.name
        for column in spec.summary
        if column.kind != "bool" and runs[column.name].notna().any()
    ]
    if not any(runs[event.name].any() for event in spec.events):  # then how long is the answer
        results.sort(
            key=lambda it: it != "outcome" and not (it in spec.durations and runs[it].any())
        )
    columns = [
        [value(name), *(value(each, 6) for each in runs[name])] for name in ["run_id", *varying]
    ]
    for name in results:
        columns.append([name, *(value(each, 4) for each in runs[name])])
        too_wide = sum(max(map(len, column)) + 2 for column in columns) > text.WIDTH + 2
        if too_wide and name != "outcome":
            columns.pop()
    lines = text.table(list(zip(*columns, strict=True)))
    if len(report.runs) > len(runs):
        lines.append(
            f"... and {len(report.runs) - len(runs):,} more. --format csv prints them all."
        )
    return lines


def _cautions(report: Report, spec: Spec) -> list[str]:
    runs, lines = report.runs, []
    if undecided := int(with_role(runs, spec, "undecided").sum()):
        longer = value(2 * report.sweep.settings.duration)
        lines += paragraph(f"{counted(undecided, 'run')} needed more time: try duration={longer}.")
    cures = own_cures(runs, spec) or ["a smaller dt"] * spec.converges
    cure = f": try {text.listing(cures)}" * bool(cures)
    if found := faults(runs, spec):
        lines += paragraph(f"{text.listing(found)}, and can't be trusted{cure}.")
    if report.outdated:
        lines += paragraph(outdated_remark(f"{counted(report.outdated, 'stored run')} came", "run"))
    return lines


def _invitation(report: Report, run: pd.Series, spec: Spec) -> list[str]:
    event = main_event(report.runs, spec)
    line = f"Watch run {run['run_id']}"
    line += (
        f" {event.verb} at {text.seconds(run[event.time], 2)}" if pd.notna(run[event.time]) else ""
    )
    if varying := [name for name in report.varying if not pd.isna(run[name])]:
        line += f" ({assignments({name: run[name] for name in varying})})"
    return [*paragraph(f"{line}:"), f"  {text.command('replay', report.folder, run['run_id'])}"]
