"""What `sweep run` and `sweep show` say of a sweep's runs, as data for `report.jinja`."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd

from sweep.models.model import Model
from sweep.models.runs import Runs
from sweep.models.spec import Column, Event, Outcome, Spec, Value
from sweep.plan import Sweep, Timing
from sweep.report.findings import Findings
from sweep.report.slices import (
    Selection,
    Slice,
    choose_slice,
    happened,
    is_wide,
    main_event,
    main_result,
    numeric_column,
    run_names,
    typical_run,
    unmapped_event,
)
from sweep.report.text import assignments, main_values
from sweep.store import Results
from sweep.store.results import select_runs, selects_all_stored
from sweep.studies.body.made_of import made_of
from sweep.studies.run.tables import (
    ON_THE_MAP,
    Lowest,
    Tally,
    listed_columns,
    lowest_of,
    or_auto,
    tallies_of,
)
from sweep.studies.run.times import Duration, FollowUp, Lifetime, cut_short, durations, lifetime
from sweep.studies.soundness import Faults, caveats, count_faults, with_role

ALWAYS_LISTED, MAX_LISTED = 8, 40  # runs
MAX_ASSUMED = 8  # designs whose assumptions are reported, since each has to be built
RARE = 0.1  # of the runs: a design that shows an event less often gets advice


# What the answer is about: an event such as a flip, the shares of a category such as the face that
# a die rests on, how long the runs lasted, or else their commonest outcome.
Focus = Literal["event", "category", "lifetime", "outcome"]


class Followed(NamedTuple):
    """The durations of runs that were followed past the end of the sweep."""

    runs: int
    durations: list[Duration]
    moving: int  # even after `limit` seconds
    limit: float
    needed: int  # a duration that holds all those times
    typical: dict[str, Value]  # the parameters that are at a default which is only a guess


class Example(NamedTuple):
    run_id: int
    time: float | None  # of the event
    parameters: dict[str, Value]


@dataclass(frozen=True)
class RunFindings(Findings):
    template = "studies/run/report.jinja"

    folder: Path
    spec: Spec
    duration: float
    designs: Sequence[Value]
    made_of: str  # what meshes were taken to be made of, or empty
    selection: Selection
    held: dict[str, Value]  # the fixed parameters that are main ones, or not at their defaults
    span: tuple[float, float] | None  # the least and the greatest `spec.along`, such as the spin
    run_count: int  # stored runs that match the selection
    grid_size: int
    repeats: int  # written cases that are the same as an earlier one
    computed: int | None  # by this command, if it is `run`
    timing: Timing | None
    focus: Focus
    event: Event
    outcomes: dict[Outcome, int]
    eventful: int  # runs that showed `event`
    slowing: int  # stored runs that more time would bring to rest
    lifetime: Lifetime | None  # of the followed runs, if there are any
    longest_at: dict[str, Value]  # the parameters of the run that lasted longest
    shared_by_all: dict[str, int]  # each category that all runs have the same value of
    durations: list[Duration]
    followed: Followed | None
    tallies: list[Tally]
    map: Slice | None
    map_asked: bool  # the user chose its axes or its colour
    color: Column | None  # a result to map in place of the outcome
    lowest: Lowest | None
    listed: dict[str, list[str]]  # the first runs, in as many columns as fit
    undecided: int
    faults: Faults
    outdated: int  # stored runs of an older revision of the model
    assumptions: Sequence[str]  # the model's own sentences, on what nobody stated
    caveats: Sequence[str]  # likewise, on misleading outcomes
    advice: Sequence[str]  # likewise, on designs that seldom or never show an event
    example: Example | None  # a run worth watching

    def without_map(self) -> "RunFindings":
        """Without what refers to the terminal's map: its symbols, and its one slice."""
        outcomes = {replace(it, symbol=""): count for it, count in self.outcomes.items()}
        if (lowest := self.lowest) and lowest.by_y is not None and self.map:
            where = f"at {assignments(self.map.fixed)}" if self.map.fixed else self.map.x
            lowest = lowest._replace(by_y=lowest.by_y.rename(index={ON_THE_MAP: where}))
        return replace(self, outcomes=outcomes, lowest=lowest)


@dataclass(frozen=True)
class Preview(Findings):
    """What a sweep would do."""

    template = "studies/run/preview.jinja"

    sweep: Sweep
    axes: dict[str, Sequence[Value]]
    fixed: dict[str, Value]
    steps: list[float]  # none for a model that has no time step
    folder: Path
    bytes_needed: int
    bytes_free: int


def run_findings(
    results: Results,
    selection: Selection,
    x: str | None = None,
    y: str | None = None,
    color: str | None = None,
    computed: int | None = None,
    follow_up: FollowUp | None = None,
) -> RunFindings:
    """Summarise the stored runs that match a selection, on a map of `x` across and `y` up."""
    sweep = results.sweep
    model, spec, duration = sweep.model, sweep.model.spec, sweep.settings.duration
    runs, varying, named = _read_runs(results, selection)
    unselected = [name for name in named if len(selection.get(name, ())) != 1]
    event, firsts = main_event(runs, spec), _first_of_each_design(results, runs)
    latest, limit = follow_up or (runs, duration)
    lasted, timed = lifetime(latest, model, limit), _timed_columns(runs, spec, event)
    focus, counts = _focus(runs, model, firsts, lasted), runs["outcome"].value_counts()
    shown, tallies = choose_slice(runs, sweep, x, y), tallies_of(runs, sweep, varying)
    map_asked, color = bool(x or y or color), color or _default_color(runs, spec, focus, lasted)
    # A selection by result leaves only holes to map.
    is_grid = all(name in sweep.points.names for name in selection)
    is_mapped = map_asked or (
        focus != "category" and _is_worth_mapping(runs, shown, tallies, color)
    )
    listed = _runs_to_list(
        runs, sweep, selection, shown, follow_up if focus == "lifetime" else None
    )
    longest = runs[runs["run_id"] == (lasted.longest_run if lasted else -1)].astype(object)
    held, subject = _held(results, runs, varying), spec.subject

    def subject_of(row: int) -> object:
        return sweep.runs(results.rows(runs["run_id"].iloc[row])).subjects[0]

    return RunFindings(
        folder=results.path,
        spec=spec,
        duration=duration,
        designs=list(runs[subject].unique() if subject in runs else sweep.points.values(subject)),
        made_of=made_of(sweep),
        selection=selection,
        held=held,
        span=None if spec.along in selection else _span(runs, spec.along, held),
        run_count=len(runs),
        grid_size=results.grid_size,
        repeats=sweep.points.repeats,
        computed=computed,
        timing=results.timing,
        focus=focus,
        event=event,
        outcomes={it: int(counts[it.name]) for it in spec.outcomes if counts.get(it.name)},
        eventful=int(happened(runs, event).sum()),
        slowing=_slowing(results, runs),
        lifetime=lasted,
        longest_at=_parameters(longest.iloc[0], spec, unselected) if len(longest) else {},
        shared_by_all={
            it: int(latest[it].iloc[0]) for it in spec.categories if _is_shared(latest[it])
        },
        durations=durations(runs, model, timed, duration),
        followed=follow_up and _followed(follow_up, sweep, timed),
        tallies=tallies,
        map=shown if is_grid and is_mapped else None,
        map_asked=map_asked,
        color=None if color is None else numeric_column(spec, color),
        lowest=lowest_of(runs, spec, shown, event) if is_grid else None,
        listed={} if listed is None else listed_columns(listed, spec, unselected),
        undecided=int(with_role(runs, spec, "undecided").sum()),
        faults=count_faults(runs, spec),
        outdated=results.outdated_runs(),
        assumptions=model.assumptions(firsts) if firsts else [],
        caveats=caveats(model, runs, subject_of),
        advice=[] if selection else _advice(results, runs),
        example=_example(runs, spec, varying, named, event) if len(runs) else None,
    )


def _read_runs(results: Results, selection: Selection) -> tuple[pd.DataFrame, list[str], list[str]]:
    """The matching runs, the parameters that vary, and the columns that tell the runs apart."""
    points, summary = results.sweep.points, results.sweep.model.spec.summary
    varying = points.varying
    if selects_all_stored(selection):
        varying = [name for name in results.parameters if _varies(results, name)]
    named = varying if "in_grid" in selection else run_names(points, varying)
    columns = ["run_id", "in_grid", *points.varying, *varying, *named, *(it.name for it in summary)]
    return select_runs(results, selection, columns), varying, named


def _held(results: Results, runs: pd.DataFrame, varying: Sequence[str]) -> dict[str, Value]:
    if runs.empty:
        return {}
    sweep, first = results.sweep, results.rows(runs["run_id"].iloc[0])
    left_out = {
        *varying,
        *sweep.points.varying,
        *sweep.points.label_names,
        *sweep.replaced_in(first),
    }
    names = [name for name in sweep.points.names if name in first and name not in left_out]
    spec = sweep.model.spec
    return main_values(spec, _parameters(first.astype(object).iloc[0], spec, names))


def _span(runs: pd.DataFrame, along: str | None, held: dict[str, Value]) -> tuple[Any, Any] | None:
    if along in runs and runs[along].count():
        return runs[along].min(), runs[along].max()
    return (held[along], held[along]) if along and held.get(along) else None


def _timed_columns(runs: pd.DataFrame, spec: Spec, event: Event) -> list[str]:
    """The times to sum up. Unless a run showed the event, only those of a run's end matter."""
    unmapped = unmapped_event(runs, spec)
    timed = [*([unmapped.time] if unmapped else []), *spec.durations]
    ends = {each.time for each in spec.terminal_events}
    return timed if happened(runs, event).any() else [it for it in timed if it in ends]


def _default_color(
    runs: pd.DataFrame, spec: Spec, focus: Focus, lasted: Lifetime | None
) -> str | None:
    if unmapped := unmapped_event(runs, spec):
        return unmapped.time
    if focus == "lifetime" and lasted and runs[lasted.event.time].nunique() > 1:
        return lasted.event.time
    return None


def _is_worth_mapping(
    runs: pd.DataFrame, shown: Slice, tallies: list[Tally], color: str | None
) -> bool:
    # Over a seed, a cell's commonest outcome says less than a tally of its shares, or of faces.
    has_shares = any(
        it.is_random and (it.column.name != "outcome" or {shown.x, shown.y} <= {*it.by, None})
        for it in tallies
    )
    return bool(color or runs["outcome"].nunique() > 1) and not has_shares


def _runs_to_list(
    runs: pd.DataFrame, sweep: Sweep, selection: Selection, shown: Slice, follow_up: FollowUp | None
) -> pd.DataFrame | None:
    if follow_up:  # their stored summaries have no times yet
        summary = [column.name for column in sweep.model.spec.summary]
        return runs.drop(columns=summary).merge(follow_up.runs, on="run_id")
    if selection or len(runs) <= ALWAYS_LISTED:
        return runs.head(MAX_LISTED)
    return runs.head(ALWAYS_LISTED) if is_wide(sweep.points) and shown.x is None else None


def _focus(runs: pd.DataFrame, model: Model, firsts: Runs | None, lasted: Lifetime | None) -> Focus:
    if main_result(runs, model.spec) != "outcome":
        return "category"
    if any(runs[event.name].any() for event in model.spec.events):
        return "event"
    if firsts and any(map(model.expects_event, firsts.subjects)):
        return "event"
    return "lifetime" if lasted else "outcome"


def _slowing(results: Results, runs: pd.DataFrame) -> int:
    """Whether losses will end them is judged by the first and the last of these runs."""
    sweep = results.sweep
    ids = runs["run_id"][cut_short(runs, sweep.model)]
    if ids.empty or not sweep.model.comes_to_rest(sweep.runs(results.rows(*{*ids.iloc[[0, -1]]}))):
        return 0
    return len(ids)


def _varies(results: Results, name: str) -> bool:
    return results.runs([name])[name].nunique(dropna=False) > 1


def _is_shared(values: pd.Series) -> bool:
    return not values.hasnans and values.nunique() == 1


def _followed(follow_up: FollowUp, sweep: Sweep, timed: Sequence[str]) -> Followed:
    (runs, limit), model = follow_up, sweep.model
    found, moving = durations(runs, model, timed, limit), int(cut_short(runs, model).sum())
    longest = max((each.longest for each in found), default=0)
    guesses = (it for it in model.spec.parameters if it.default_is_typical and not it.takes_auto)
    typical = {
        it.name: it.default for it in guesses if sweep.points.values(it.name) == (it.default,)
    }
    return Followed(len(runs), found, moving, limit, 10 * int(longest / 10 + 1.5), typical)


def _first_of_each_design(results: Results, runs: pd.DataFrame) -> Runs | None:
    subject = results.sweep.model.spec.subject
    firsts = runs.drop_duplicates(subject) if subject in runs else runs.head(1)
    ids = firsts["run_id"].head(MAX_ASSUMED).tolist()
    return results.sweep.runs(results.rows(*ids)) if ids else None


def _advice(results: Results, runs: pd.DataFrame) -> list[str]:
    sweep, spec = results.sweep, results.sweep.model.spec
    if any(_varies(results, name) for name in sweep.subject_keys(runs.columns)[1:]):
        return []  # what stops one variant needn't stop the others
    eventful = runs[[event.name for event in spec.events]].any(axis=1)
    designs: Any = runs.get(spec.subject, np.zeros(len(runs)))
    sentences = []
    for _, shown in eventful.groupby(designs, sort=False, observed=True):
        if shown.mean() < RARE:
            run = results.run(runs["run_id"][shown.index[0]])
            sentences += sweep.model.advice(sweep.runs(pd.DataFrame([run])).subjects[0])
    return sentences


def _example(
    runs: pd.DataFrame, spec: Spec, varying: Sequence[str], named: Sequence[str], event: Event
) -> Example:
    run = typical_run(runs, spec, varying)
    time = run[event.time] if pd.notna(run[event.time]) else None
    return Example(run["run_id"], time, _parameters(run, spec, named))


def _parameters(run: pd.Series, spec: Spec, names: Sequence[str]) -> dict[str, Value]:
    return {it: or_auto(run[it]) for it in names if pd.notna(run[it]) or spec.takes_auto(it)}
