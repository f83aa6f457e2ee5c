"""What `sweep run` and `sweep show` say of a sweep's runs, as data for `report.jinja`."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd

from sweep.models.model import Model
from sweep.models.runs import Runs
from sweep.models.spec import AUTO, Column, Event, Outcome, Spec, Value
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
from sweep.report.text import WIDTH, parameter_value, value
from sweep.store import Results
from sweep.store.results import select_runs, selects_all_stored
from sweep.studies.body.made_of import made_of
from sweep.studies.run.times import Duration, FollowUp, Lifetime, cut_short, durations, lifetime
from sweep.studies.soundness import Faults, caveats, count_faults, with_role

ALWAYS_LISTED, MAX_LISTED = 8, 40  # runs
MAX_LOWEST = 32  # values of y, in the table of lowest values
MAX_ASSUMED = 8  # designs whose assumptions are reported, since each has to be built
MAX_VARIANTS = 16  # rows of a tally
MIN_FOR_SHARES = 30  # runs. Fewer are counted, and not given as shares
ON_THE_MAP = "on this map"  # the label of a row of the lowest values
RARE = 0.1  # of the runs: a design that shows an event less often gets advice


# What the answer is about: an event such as a flip, the shares of a category such as the face that
# came up, how long the runs lasted, or else their commonest outcome.
Focus = Literal["event", "category", "lifetime", "outcome"]


class Followed(NamedTuple):
    """The durations of runs that were followed past the end of the sweep."""

    runs: int
    durations: list[Duration]
    moving: int  # even after `limit` seconds
    limit: float
    needed: int  # a duration that holds all those times
    typical: dict[str, Value]  # the parameters that are at a default which is only a guess


class Tally(NamedTuple):
    """How often each value of a column comes up, such as the faces of a die."""

    column: Column
    by: list[str]  # the parameters that label its rows
    counts: pd.DataFrame  # a column for each value, and one named None for the runs with none
    margin: float | None  # the 95% sampling error of a share, if there are enough runs
    is_random: bool  # the runs are over a seed, so that the margin surely applies


class Lowest(NamedTuple):
    """The lowest x at which a run showed the event: overall, and for each y if there are few."""

    x: str
    y: str | None
    by_magnitude: bool  # x takes both signs, as a spin may
    overall: float
    is_first: bool  # no lower x was run, so the event may start lower still
    by_y: pd.DataFrame | None  # a column for each y; the runs on the map, and then all runs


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
    run_count: int  # stored runs that match the selection
    grid_size: int
    repeats: int  # written cases that are the same as an earlier one
    computed: int | None  # by this command, if it is `run`
    timing: Timing | None
    focus: Focus
    event: Event
    outcomes: dict[Outcome, int]
    eventful: int  # runs that showed `event`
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
    spec, varying = sweep.model.spec, sweep.points.varying
    if selects_all_stored(selection):
        varying = [name for name in results.parameters if _varies(results, name)]
    summary = [column.name for column in spec.summary]
    named = varying if "in_grid" in selection else run_names(sweep.points, varying)
    inputs = [*sweep.points.varying, *varying, *named]
    runs = select_runs(results, selection, ["run_id", "in_grid", *inputs, *summary])
    event, unmapped = main_event(runs, spec), unmapped_event(runs, spec)
    timed = [*([unmapped.time] if unmapped else []), *spec.durations]
    if (eventful := int(happened(runs, event).sum())) == 0:
        timed = [it for it in timed if any(it == each.time for each in spec.terminal_events)]
    latest, limit = follow_up or (runs, sweep.settings.duration)
    lasted, firsts = lifetime(latest, sweep.model, limit), _first_of_each_design(results, runs)
    focus = _focus(runs, sweep.model, firsts, lasted)
    map_asked = bool(x or y or color)
    if color is None and unmapped:
        color = unmapped.time
    elif color is None and focus == "lifetime" and lasted and runs[lasted.event.time].nunique() > 1:
        color = lasted.event.time
    shown, counts = choose_slice(runs, sweep, x, y), runs["outcome"].value_counts()
    # A selection by result leaves only holes to map.
    is_grid = all(name in sweep.points.names for name in selection)
    tallies = _tallies(runs, sweep, varying)
    # Over a seed, a cell's commonest outcome says less than a tally of its shares, or of faces.
    has_shares = (
        it.is_random and (it.column.name != "outcome" or {shown.x, shown.y} <= {*it.by, None})
        for it in tallies
    )
    says_more = bool(color or len(counts[counts > 0]) > 1) and focus != "category"
    is_mapped = is_grid and (map_asked or (says_more and not any(has_shares)))
    is_listed = bool(selection) or len(runs) <= ALWAYS_LISTED
    most_listed = MAX_LISTED if is_listed else ALWAYS_LISTED
    is_listed = is_listed or (is_wide(sweep.points) and shown.x is None)
    listed = runs.head(most_listed)
    if follow_up and focus == "lifetime":  # their stored summaries have no times yet
        listed, is_listed = (
            runs[["run_id", *dict.fromkeys(inputs)]].merge(latest, on="run_id"),
            True,
        )
    unselected = [name for name in named if len(selection.get(name, ())) != 1]
    subject = spec.subject

    def subject_of(row: int) -> object:
        return sweep.runs(results.rows(runs["run_id"].iloc[row])).subjects[0]

    longest = runs[runs["run_id"] == (lasted.longest_run if lasted else -1)]
    return RunFindings(
        folder=results.path,
        spec=spec,
        duration=sweep.settings.duration,
        designs=list(runs[subject].unique() if subject in runs else sweep.points.values(subject)),
        made_of=made_of(sweep),
        selection=selection,
        run_count=len(runs),
        grid_size=results.grid_size,
        repeats=sweep.points.repeats,
        computed=computed,
        timing=results.timing,
        focus=focus,
        event=event,
        outcomes={it: int(counts[it.name]) for it in spec.outcomes if counts.get(it.name)},
        eventful=eventful,
        lifetime=lasted,
        longest_at=_parameters(longest.astype(object).iloc[0], spec, unselected)
        if len(longest)
        else {},
        shared_by_all={
            it: int(latest[it].iloc[0]) for it in spec.categories if _is_shared(latest[it])
        },
        durations=durations(runs, sweep.model, timed, sweep.settings.duration),
        followed=follow_up and _followed(follow_up, sweep, timed),
        tallies=tallies,
        map=shown if is_mapped else None,
        map_asked=map_asked,
        color=None if color is None else numeric_column(spec, color),
        lowest=_lowest(runs, spec, shown, event) if is_grid else None,
        listed=_listed(listed, spec, unselected) if is_listed else {},
        undecided=int(with_role(runs, spec, "undecided").sum()),
        faults=count_faults(runs, spec),
        outdated=results.outdated_runs(),
        assumptions=sweep.model.assumptions(firsts) if firsts else [],
        caveats=caveats(sweep.model, runs, subject_of),
        advice=[] if selection else _advice(results, runs),
        example=_example(runs, spec, varying, named, event) if len(runs) else None,
    )


def _focus(runs: pd.DataFrame, model: Model, firsts: Runs | None, lasted: Lifetime | None) -> Focus:
    if main_result(runs, model.spec) != "outcome":
        return "category"
    if any(runs[event.name].any() for event in model.spec.events):
        return "event"
    if firsts and any(map(model.expects_event, firsts.subjects)):
        return "event"
    return "lifetime" if lasted else "outcome"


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


def _tallies(runs: pd.DataFrame, sweep: Sweep, varying: Sequence[str]) -> list[Tally]:
    """Each has a row for each variant of the design or, over seeds, each point, if they are few."""
    spec = sweep.model.spec
    others = [name for name in varying if not sweep.is_seed(name)]
    is_repeated = len(others) < len(varying)
    designs = [name for name in others if name.partition(".")[0] == spec.subject]
    groups = (others, designs) if is_repeated else (designs,)
    by = next((it for it in groups if it and _has_few(runs, it)), [])
    names = [*spec.categories, *([main_result(runs, spec)] if by and is_repeated else [])]
    columns = [it for it in spec.summary if it.name in names and runs[it.name].nunique() > 1]
    labels = pd.Series("", runs.index)
    if by and columns:
        # Worded once for each variant, since there may be millions of runs.
        worded = runs[by].drop_duplicates().map(parameter_value).agg(" ".join, axis=1).to_numpy()
        labels[:] = worded[runs.groupby(by, sort=False, dropna=False).ngroup()]
    return [_tally(runs[column.name], column, by, labels, is_repeated) for column in columns]


def _has_few(runs: pd.DataFrame, names: list[str]) -> bool:
    return len(runs[names].drop_duplicates()) <= MAX_VARIANTS


def _tally(
    values: pd.Series, column: Column, by: list[str], labels: pd.Series, is_random: bool
) -> Tally:
    codes, distinct = pd.factorize(values, sort=True, use_na_sentinel=False)
    counts = pd.crosstab(labels, codes).loc[labels.unique()]
    counts.columns = pd.Index([None if pd.isna(each) else each for each in distinct], dtype=object)
    totals = counts.sum(axis=1)
    shares = counts.div(totals, axis=0)
    margin = 1.96 * np.sqrt((shares * (1 - shares)).div(totals, axis=0).to_numpy().max())
    return Tally(column, by, counts, margin if totals.min() >= MIN_FOR_SHARES else None, is_random)


def _lowest(runs: pd.DataFrame, spec: Spec, shown: Slice, event: Event) -> Lowest | None:
    x, y, hits = shown.x, shown.y, runs[happened(runs, event)]
    if x is None or hits[x].dtype != float or not hits[x].count():
        return None
    # A spin of -2400 is no lower than one of -1800, but a height of -3 mm is lower than -2.
    by_magnitude = spec.parameter(x) is not None and bool((hits[x] < 0).any())
    hits = hits.sort_values(x, key=abs if by_magnitude else None, kind="stable")
    overall = hits[x].iloc[0]
    is_first = not (runs[x].abs() < abs(overall) if by_magnitude else runs[x] < overall).any()
    if y is None or runs[y].nunique() > MAX_LOWEST or len(hits) == len(runs):
        return Lowest(x, y, by_magnitude, overall, is_first, None)
    groups = {ON_THE_MAP: hits[hits.index.isin(shown.runs.index)]}
    if len(shown.runs) < len(runs):
        groups["in any run"] = hits
    by_y = pd.DataFrame(
        {label: each.groupby(y, dropna=False)[x].first() for label, each in groups.items()}
    )
    by_y = by_y.reindex(runs[y].drop_duplicates().sort_values())
    return Lowest(x, y, by_magnitude, overall, is_first, by_y.rename(index=_or_auto).T)


def _or_auto(each: Any) -> Value:
    return AUTO if pd.isna(each) else each


def _listed(runs: pd.DataFrame, spec: Spec, parameters: list[str]) -> dict[str, list[str]]:
    results = [it.name for it in spec.summary if it.kind != "bool" and runs[it.name].notna().any()]
    times = [event.time for event in spec.events if runs[event.name].any()]
    ends = (it.time for it in spec.terminal_events if runs[it.time].any())
    first = ["outcome", *spec.categories, *(times or ends)]
    results = [it for it in results if it not in spec.durations or runs[it].any()]
    results.sort(key=lambda it: it not in first)
    columns = {}
    for name in ["run_id", *parameters]:
        as_text = parameter_value if spec.parameter(name) or "." in name else value
        columns[value(name)] = [as_text(each, 6) for each in runs[name]]
    for name in results:
        # What is left of a spin or a tilt at rest is rounding error.
        is_rounded = not spec.scale_free and spec.unit(name) in ("deg", "rpm")
        values = runs[name].round(4) if is_rounded else runs[name]
        wider = columns | {name: [value(each, 4) for each in values]}
        width = sum(max(map(len, [header, *cells])) + 2 for header, cells in wider.items()) - 2
        if width <= WIDTH or name == "outcome":
            columns = wider
    return columns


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
    return {it: _or_auto(run[it]) for it in names if pd.notna(run[it]) or spec.takes_auto(it)}
