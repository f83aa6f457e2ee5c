"""What a fit is given, checked before anything is simulated or stored."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from sweep.config import limits
from sweep.errors import InputError
from sweep.inputs.fields import number, require_one_unit
from sweep.models.backend import Floats
from sweep.models.spec import Column, Value
from sweep.plan import Sweep
from sweep.report.observer import Observer
from sweep.report.text import counted, listing
from sweep.studies.fit.headers import TIME
from sweep.studies.fit.measurement import Data, Measurement, read_measurement, restated

# What a fit is asked: each axis is an unknown, and its ends are its bounds.

MAX_UNKNOWNS = 12
DIGITS = 7  # of a value that is tried, so that it can be typed again
DELAY = Column("delay", "s", "the time from the launch to the first row that was fitted")
USUAL_DELAY = 0.5  # seconds, at the most


@dataclass(frozen=True)
class Unknowns:
    """They are sought in the unit cube, on a log scale where their bounds are positive.

    On that scale, a product or a ratio that the data fix is a straight ridge.
    """

    names: list[str]
    low: Floats
    high: Floats
    fixed: dict[str, Value]

    @classmethod
    def of(cls, sweep: Sweep) -> "Unknowns":
        points = sweep.points
        names = points.varying
        if not names:
            raise InputError("There is no unknown to fit. Give each its bounds, as NAME=LOW,HIGH.")
        for name in names:
            if isinstance(points.values(name)[0], str) or name.endswith(".seed"):
                raise InputError(
                    f"{name} can't be fitted, as it is not a quantity. Give it one value."
                )
            if len(points.values(name)) < 2:
                raise InputError(f"{name} is set in only some cases. Give it one value, or two.")
        if len(names) > MAX_UNKNOWNS:
            raise InputError(
                f"{listing(names)} are {len(names)} unknowns, and the limit is {MAX_UNKNOWNS}. "
                "Give one value to those that you know."
            )
        fixed = {it: points.values(it) for it in points.names if it not in names}
        low, high = np.array(
            [[end(points.values(it)) for it in names] for end in (min, max)], float
        )
        return cls(names, low, high, {name: it[0] for name, it in fixed.items() if it})

    def values(self, cube: Floats) -> Floats:
        evenly = self.low + cube * (self.high - self.low)
        return np.where(self.low > 0, self.low * np.exp(cube * self._log_ratios), evenly)

    def log_prior(self, cube: Floats) -> Floats:
        """The prior is uniform in the values."""
        return cube @ self._log_ratios

    def cube(self, values: Floats) -> Floats:
        with np.errstate(all="ignore"):
            by_ratio = np.log(values / self.low) / self._log_ratios
        return np.where(self.low > 0, by_ratio, (values - self.low) / (self.high - self.low))

    def rows(self, cube: Floats) -> pd.DataFrame:
        rounded = np.strings.mod(f"%.{self._digits}g", self.values(cube)).astype(float)
        rows = pd.DataFrame(rounded.clip(self.low, self.high), columns=self.names)
        return rows.assign(**self.fixed)

    @property
    def _digits(self) -> int:
        narrowest = np.max(np.maximum(abs(self.low), abs(self.high)) / (self.high - self.low))
        return DIGITS + max(0, int(math.log10(narrowest)) - 1)

    @property
    def _log_ratios(self) -> Floats:
        positive = self.low > 0
        return np.log(np.where(positive, self.high, 1) / np.where(positive, self.low, 1))


def read_delay(given: Any, sweep: Sweep, skipped: float) -> tuple[float, float]:
    """Its bounds, which are equal if it is fixed. The launch may lie in what --from `skipped`."""
    if given is None:
        return (skipped, skipped) if sweep.model.spec.scale_free else (0.0, USUAL_DELAY + skipped)
    parts = given.split(",") if isinstance(given, str) else given
    ends = list(parts) if isinstance(parts, Sequence) or np.ndim(parts) else [parts]
    cure = "Give the seconds from the launch to the first row, as 0.2, or their bounds, as 0,0.5."
    try:
        require_one_unit(ends, "s")
        times = [number(each, "s") for each in ends]
    except ValueError as error:
        raise InputError(f"--delay: {error}. {cure}") from None
    if not 1 <= len(times) <= 2 or times != sorted(times):
        raise InputError(f"--delay takes one value, or two that rise. {cure}")
    if times[0] < 0:
        raise InputError("--delay can't be negative. Cut what came before the launch with --from.")
    return times[0], times[-1]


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
