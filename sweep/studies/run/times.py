"""How long runs lasted. The runs that time ran out on give lower bounds: they are censored."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from sweep.config.settings import DURATION
from sweep.models.backend import Flags
from sweep.models.model import Model
from sweep.models.spec import Column, Event
from sweep.report.slices import happened
from sweep.store import Results
from sweep.studies.study import Context

MAX_FOLLOWED = 16  # runs
MAX_STEPS = 2_000_000  # half an hour of most tops. A run that comes to rest takes no more


class Duration(NamedTuple):
    """A summary column that holds a time, over the runs in which it is above 0 or yet to end."""

    column: Column
    runs: int
    median: float
    longest: float
    # Whether runs that time ran out on make each a lower bound:
    median_censored: bool
    longest_censored: bool


class Lifetime(NamedTuple):
    """How long runs went on until the event that ends most of them, such as a spinner's fall."""

    event: Event
    runs: int
    ended: int  # within `limit`
    going: int  # still, at `limit`
    limit: float
    median: float  # of the runs that ended, as is `longest`
    longest: float
    longest_run: int  # its id


class FollowUp(NamedTuple):
    """Runs that were simulated past the end of their sweep. Nothing of this is stored."""

    runs: pd.DataFrame  # all of them or a random sample, with their new summaries
    duration: float


def follow_to_rest(results: Results, context: Context) -> FollowUp | None:
    """Simulate some runs again for much longer, if the default duration cut any short."""
    sweep = results.sweep
    model, spec = sweep.model, sweep.model.spec
    if sweep.settings.duration != DURATION:
        return None
    runs = results.runs(["run_id", "in_grid", *(each.name for each in spec.summary)])
    runs = runs[runs["in_grid"]]
    if not cut_short(runs, model).any():
        return None
    ids = sorted(runs["run_id"].sample(min(len(runs), MAX_FOLLOWED), random_state=0))
    rows = results.rows(*ids)
    duration = MAX_STEPS * float(rows["dt"].min())
    if duration <= DURATION or not model.comes_to_rest(sweep.runs(rows)):
        return None
    with context.evaluator(sweep) as evaluator:
        summary = evaluator.with_settings(duration=duration).summaries(rows)
    return FollowUp(summary.assign(run_id=ids), duration)


def cut_short(runs: pd.DataFrame, model: Model, column: str | None = None) -> Flags:
    """Which runs ended before this one of the model's durations did, or before any did."""
    summary = {str(name): each.to_numpy() for name, each in runs.items()}
    names = [column] if column else model.spec.durations
    return np.any([np.zeros(len(runs), bool), *(model.censored(summary, it) for it in names)], 0)


def durations(
    runs: pd.DataFrame, model: Model, names: Sequence[str], limit: float
) -> list[Duration]:
    columns, found = {each.name: each for each in model.spec.summary}, []
    for name in names:
        if (runs[name] > 0).any():
            # To leave out the runs that outlast the sweep would make the times too short.
            censored = cut_short(runs, model, name)
            times = runs[name].mask(censored & runs[name].isna(), limit)
            times, bounds = times[times > 0], times[censored]
            flags = bool((bounds <= times.median()).any()), not bounds.empty
            found.append(Duration(columns[name], len(times), times.median(), times.max(), *flags))
    return found


def lifetime(runs: pd.DataFrame, model: Model, limit: float) -> Lifetime | None:
    """By the first terminal event that most runs had, or still awaited while some had it."""
    events = model.spec.terminal_events
    for event in events:
        times = runs[happened(runs, event)].set_index("run_id")[event.time]
        awaited = int(cut_short(runs, model, event.time).sum())
        if (len(times) or event == events[-1]) and 2 * (len(times) + awaited) > len(runs):
            longest_run = int(times.index[int(times.argmax())]) if len(times) else -1
            figures = times.median(), times.max(), longest_run
            return Lifetime(event, len(runs), len(times), awaited, limit, *figures)
    return None
