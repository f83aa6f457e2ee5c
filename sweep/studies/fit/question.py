"""What a fit is given, checked before anything is simulated or stored."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from sweep.config import limits
from sweep.errors import InputError
from sweep.plan import Sweep
from sweep.studies.fit.headers import TIME
from sweep.studies.fit.measurement import Data, Measurement, read_measurement, restated
from sweep.studies.fit.unknowns import USUAL_DELAY, Unknowns, read_delay
from sweep.view.observer import Observer
from sweep.view.text import counted, listing

LONGEST = 3600.0  # seconds
SUSPECT = 300.0  # a span of times with no unit that is more likely frames or milliseconds
SUSPECT_DELAY = 10.0  # and a delay that is more likely milliseconds
LEAST_VALUES = 3  # in a column, and beyond the number of unknowns
TRIED_FOR_A_STEP = 64


@dataclass(frozen=True)
class Question:
    sweep: Sweep  # named after the data, and as long as they are
    unknowns: Unknowns
    measurement: Measurement
    delay: tuple[float, float]


def pose_question(
    sweep: Sweep,
    data: Data,
    choices: Mapping[str, object],
    delay: object,
    window: tuple[float | None, float | None],
    observer: Observer,
) -> Question:
    unknowns = Unknowns.of(sweep)
    whole = read_measurement(data, sweep.trajectory_columns, choices, observer)
    measurement = whole.between(*window).without_constants(observer).thinned()
    delays = read_delay(delay, sweep, measurement.skipped)
    if delay is None and delays[1] - delays[0] > 2 * USUAL_DELAY:
        observer.warn(
            f"The launch may lie in what --from leaves out, so it is sought up to {delays[1]:.3g} "
            "s before the first row that is fitted. If you know better, give --delay."
        )
    if delay is not None and not sweep.model.spec.scale_free:
        _check_delay(delays[1], measurement, observer)
    counts = np.sum(~np.isnan(measurement.values), axis=1)
    least = len(unknowns.names) + (delays[0] != delays[1]) + LEAST_VALUES
    if counts.sum() < least:
        raise InputError(
            f"With {counted(counts.sum(), 'value')} to fit in {measurement.name}, there are too "
            f"few: these unknowns need {least}. Measure more, or fix some of "
            f"{listing(unknowns.names)}."
        )
    if counts.min() < LEAST_VALUES:
        name = measurement.names[counts.argmin()]
        raise InputError(
            f"Only {counted(counts.min(), 'row')} of {measurement.name} can be fitted in {name}. "
            f"Leave it out with --column {name}="
        )
    _warn(sweep, unknowns, observer)
    duration = _duration(sweep, measurement, delays[1], observer)
    rate = sweep.settings.sample_rate
    rate *= sweep.settings.duration / duration if sweep.model.spec.scale_free else 1
    sweep = sweep.with_settings(duration=duration, sample_rate=min(rate, limits.SAMPLES / duration))
    name = Path(data).stem if isinstance(data, str | Path) else f"{sweep.name}-fit"
    return Question(replace(sweep, name=name), unknowns, measurement, delays)


def _warn(sweep: Sweep, unknowns: Unknowns, observer: Observer) -> None:
    for warning in sweep.warnings:
        observer.warn(warning)
    if "duration" in sweep.overridden:
        observer.warn("The data set the duration of a fit. To use fewer of them, give --to.")
    if exact := [name for name in sweep.uncertainty if name not in unknowns.names]:
        observer.warn(
            f"A fit takes {listing(exact)} as exact, whatever `uncertainty` says. To let a number "
            "vary, give it bounds."
        )


def _check_delay(longest: float, measurement: Measurement, observer: Observer) -> None:
    hint = f"--delay is in seconds unless it has a unit, as {longest:g}ms has"
    if longest >= LONGEST:
        raise InputError(f"{hint}. The limit is {LONGEST:,.0f} s.")
    if longest >= max(SUSPECT_DELAY, measurement.skipped + measurement.elapsed[-1]):
        observer.warn(f"{hint}. {longest:g} s is longer than all of {measurement.name}.")


def _duration(sweep: Sweep, measurement: Measurement, delay: float, observer: Observer) -> float:
    span, source = measurement.elapsed[-1], measurement.sources[TIME.name]
    guess = f"If the times aren't in seconds, say so, as with {restated(TIME, source, 'ms')}."
    if not sweep.model.spec.scale_free:
        if delay + span > LONGEST:
            raise InputError(
                f"The last row of {measurement.name} is {delay + span:,.0f} s after the launch; "
                f"the limit is {LONGEST:,.0f} s. {'Trim it with --to.' if source.unit else guess}"
            )
        if span > SUSPECT and not source.unit:
            observer.warn(f"The times in {measurement.name} span {span:,.0f} s. {guess}")
    last_digit = 10.0 ** (math.floor(math.log10(delay + span)) - 2)
    return float(f"{math.ceil((delay + span) / last_digit - 1e-6) * last_digit:.3g}")


def held_step(question: Question) -> float:
    """One `dt` for every run, the least that any needs, so that no jump in it passes for a fit."""
    sweep, unknowns = question.sweep, question.unknowns
    cube = np.random.default_rng(0).random((2 * TRIED_FOR_A_STEP, len(unknowns.names)))
    cube[TRIED_FOR_A_STEP:] = cube[TRIED_FOR_A_STEP:].round()  # corners
    rows = unknowns.rows(cube)
    if not (possible := sweep.possible(rows)).any():
        raise nothing_possible(question, cube[0])
    dt = float(sweep.steps(sweep.runs(rows[possible])).min())
    if dt and sweep.settings.duration / dt > limits.STEPS / 2:
        raise InputError(
            f"{sweep.settings.duration:g} s in steps of {dt:g} s are too many steps to fit. Trim "
            "the data with --to, or narrow the bounds."
        )
    return dt


def nothing_possible(question: Question, example: np.ndarray) -> InputError:
    sweep = question.sweep
    [(name, changes)] = sweep.variants(question.unknowns.rows(example[None]))
    cause = ""
    try:
        sweep.model.check(sweep.designs[name].build(changes))
    except InputError as error:
        cause = f" For one, {error}."
    return InputError(
        f"Next to no {sweep.model.spec.subject} within these bounds can be built.{cause}"
    )
