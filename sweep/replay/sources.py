"""Animations of stored runs, and of runs that are simulated as they are watched."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from sweep.config import limits, load_design_sweep
from sweep.config.arguments import read_arguments
from sweep.config.bundled import is_file
from sweep.config.settings import SAMPLE_RATE
from sweep.engine import Hardware
from sweep.engine.machine import stream_run
from sweep.errors import InputError, SweepError
from sweep.inputs.fields import typed_path
from sweep.models.backend import Columns
from sweep.models.scene import Drawing
from sweep.models.spec import AUTO
from sweep.plan import Points, Sweep
from sweep.replay.animation import Animation, Clip
from sweep.replay.playback import Playback
from sweep.report.observer import Observer
from sweep.report.slices import by_case
from sweep.report.text import HEADLINE, assignments, listing, value
from sweep.store import Results
from sweep.store.results import pick_run
from sweep.studies.one_run import simulate, stored_result
from sweep.studies.show import stored_search
from sweep.studies.snapshots.cloud import cloud_of

MAX_RUNS = 2
LONGEST_PLAY = 3600.0  # seconds, for a run that never comes to rest
SCALE_FREE_PLAY = 10.0  # seconds of playback, for a model whose runs may last any time

_REST_TIME = 1.0  # seconds of stillness that end a play
_FIRST_LOOK_AHEAD = 24.0  # seconds, a little more than the timeline first shows


class Play:
    """`sweep play`: one or two bodies, which are simulated as they are watched."""

    def __init__(self, body: str, arguments: Sequence[str], read_stdin: Callable[[], str]) -> None:
        """`arguments` are NAME=VALUE, after any second body. The body `-` is a piped drawing."""
        names, overrides = [body] if is_file(typed_path(body)) else body.split(","), list(arguments)
        if overrides and ("=" not in overrides[0] or is_file(typed_path(overrides[0]))):
            names.append(overrides.pop(0))
        drawing = read_stdin() if "-" in names else None
        self._sweeps = [load_design_sweep(name, overrides, drawing) for name in names]
        self._has_duration = "duration" in read_arguments(overrides)

    def animation(self, at: float | None, observer: Observer) -> Animation:
        return live_animation(self._sweeps, observer, None if self._has_duration else at or 0)

    def advice(self, watched: Animation) -> list[str]:
        """The model's advice on each body, if no event happened."""
        if watched.event_times:
            return []
        bodies = ((it.model, it.runs(it.points.rows()).subjects[0]) for it in self._sweeps)
        return [" ".join(model.advice(body)) for model, body in bodies]


def choose_runs(results: Results, arguments: Sequence[str]) -> tuple[list[int], str]:
    """The runs that ids or NAME=VALUE stand for, and a remark on how they were chosen."""
    ids = [each for each in arguments if each.strip().isdecimal()]
    if not arguments and (found := stored_search(results)):
        search, result = found
        if result.run_id is not None:
            return [result.run_id], f"This is {search.best_run}."
    if not ids:
        run_id, remark = pick_run(results, arguments)
        return [run_id], remark
    if len(ids) < len(arguments) or len(ids) > MAX_RUNS:
        raise InputError("Give one run id, two to set side by side, or NAME=VALUE with no id.")
    return [int(each) for each in ids], ""


def stored_animation(results: Results, run_ids: Sequence[int], observer: Observer) -> Animation:
    rows = results.rows(*run_ids)
    sweep, labelled, clips = results.sweep, results.labelled(rows), []
    for index, run_id in enumerate(run_ids):
        result = stored_result(results, run_id, observer, with_snapshots=True, to_resample=True)
        drawing, name = _drawing(sweep, rows.iloc[[index]]), f"run {run_id}"
        playback = Playback(drawing, [result.finite_samples(name, observer)])
        labels = [name, *_labels(sweep, labelled, index)]
        events = result.events(sweep.model.spec.events)
        clips.append(Clip(labels, playback, events, cloud_of(drawing, result)))
    pace = sweep.settings.duration / SCALE_FREE_PLAY if sweep.model.spec.scale_free else 1
    return Animation(clips, pace)


def live_animation(
    sweeps: Sequence[Sweep], observer: Observer, at_least: float | None
) -> Animation:
    """Animate runs as they are simulated: for `at_least` seconds, and then until they rest.

    If `at_least` is None, they last for the sweep's duration.
    """
    if sweeps[0].model.spec.snapshots:
        raise InputError(
            f"Model {sweeps[0].settings.model} isn't played live. Use `sweep run`, and "
            "`sweep replay`."
        )
    if (count := sum(each.points.count for each in sweeps)) > MAX_RUNS:
        axes = sweeps[0].points.varying
        if len(sweeps) > 1:
            axes = [f"{len(sweeps)} bodies", *axes]
        raise InputError(
            f"{listing(axes)} would make {count:,} runs, and at most two can play side by side. "
            "Give fewer values, or sweep them with `sweep run`."
        )
    if at_least is not None and at_least > LONGEST_PLAY:
        raise InputError(f"--at is {at_least:g}, but a play ends at {LONGEST_PLAY:g} s. Lower it.")
    for warning in (warning for each in sweeps for warning in each.warnings):
        observer.warn(warning)
    clips = (live_clips(each, each.points.rows(), observer, at_least) for each in sweeps)
    return Animation([clip for some in clips for clip in some])


def live_clips(
    sweep: Sweep, rows: pd.DataFrame, observer: Observer, at_least: float | None = None
) -> Iterator[Clip]:
    """A clip of each row of parameters, which need not be stored."""
    sweep, rows = sweep.with_settings(sample_rate=SAMPLE_RATE), rows.copy()
    rows["dt"] = sweep.steps(sweep.runs(rows))
    for index in range(len(rows)):
        row = rows.iloc[[index]]
        drawing, events = _drawing(sweep, row), dict[str, float]()
        if at_least is None:
            result = simulate(sweep, row, Hardware("cpu"), Observer())
            events = result.events(sweep.model.spec.events)
            playback = Playback(drawing, [result.finite_samples("the run", observer)])
        else:
            chunks = _until_rest(_stream(sweep, row, events), drawing, at_least)
            playback = Playback(drawing, chunks)
        yield Clip([value(sweep.name), *_labels(sweep, rows, index)], playback, events)


def _drawing(sweep: Sweep, row: pd.DataFrame) -> Drawing:
    return sweep.model.drawing(sweep.runs(row), row["dt"].item())


def _stream(sweep: Sweep, row: pd.DataFrame, events: dict[str, float]) -> Iterator[Columns]:
    """Yield a run's samples in chunks, and add its events to `events` before they are reached.

    A stream has no summary, so events come from separate runs, each twice as long as the last.
    """
    duration = min(LONGEST_PLAY, limits.STEPS * row["dt"].item() or LONGEST_PLAY)
    point = Points({name: (row[name].item(),) for name in sweep.points.names})
    searched = 0.0
    for chunk in stream_run(replace(sweep, points=point).with_settings(duration=duration)):
        if not events and chunk["t"][-1] > searched:
            searched = min(duration, max(2 * searched, _FIRST_LOOK_AHEAD))
            ahead = sweep.with_settings(duration=searched, sample_rate=0)
            result = simulate(ahead, row, Hardware("cpu"), Observer())
            events |= result.events(sweep.model.spec.events)
        if len(broken := chunk["t"][~np.isfinite(list(chunk.values())).all(axis=0)]):
            raise SweepError(f"The run diverged before {broken[0]:g} s. Try a smaller dt.")
        yield {name: column.astype(float) for name, column in chunk.items()}


def _until_rest(chunks: Iterator[Columns], drawing: Drawing, at_least: float) -> Iterator[Columns]:
    """Cut the chunks off once the run has been still for `_REST_TIME`."""
    moved = max(0, at_least - _REST_TIME)
    for chunk in chunks:
        times = chunk["t"]
        last_moves = np.maximum.accumulate(np.where(drawing.still(chunk), moved, times).clip(moved))
        moved = last_moves[-1]
        if len(at_rest := np.flatnonzero(times - last_moves >= _REST_TIME)):
            yield {name: column[: at_rest[0] + 1] for name, column in chunk.items()}
            return
        yield chunk


def _labels(sweep: Sweep, rows: pd.DataFrame, index: int) -> list[str]:
    """NAME=VALUE labels for one of `rows`. The values that differ between runs come first."""
    spec, row = sweep.model.spec, rows.iloc[index]
    numbers = [name for name in rows.columns if name.startswith(f"{spec.subject}.")]
    parameters = [each.name for each in spec.parameters if each.name in rows]
    row = row.fillna(dict.fromkeys(parameters, AUTO))
    differing = rows.nunique(dropna=False) > 1
    names = [
        *(name for name in (*parameters, spec.subject, *numbers) if differing[name]),
        *sweep.points.varying,
        *spec.non_default({name: row[name] for name in parameters}),
        *numbers,
        *parameters[:HEADLINE],
    ]
    replaced = sweep.replaced_in(rows.iloc[[index]])
    names = [it for it in by_case(sweep.points, rows, names) if it not in replaced]
    return [
        assignments({name: row[name]}, 6) for name in dict.fromkeys(names) if pd.notna(row[name])
    ]
