"""The input of a fit: its unknowns, its measurement and its delay, checked before any run."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sweep.config import limits
from sweep.errors import InputError
from sweep.inputs.plausible import Plausible
from sweep.inputs.units import has_unit, number, require_one_unit
from sweep.models.backend import Floats
from sweep.models.spec import AUTO, Column, Value, in_column
from sweep.plan import Sweep
from sweep.report.observer import Observer
from sweep.report.text import counted, listing
from sweep.studies.fit.headers import TIME
from sweep.studies.fit.measurement import Measurement, unit_option
from sweep.studies.study import search_bounds

DELAY = Column("delay", "s", "the time from the launch to the first row that was fitted")
DEFAULT_MAX_DELAY = 0.5  # seconds
MAX_DURATION = 3600.0  # seconds
SUSPECT_SPAN = 300.0  # longer data with no unit, for a config of shorter runs, are in frames or ms
SUSPECT_DELAY = 10.0  # a longer delay is more likely in milliseconds
MIN_VALUES = 3  # in each column. The total must also exceed the number of unknowns by this
DIGITS = 7  # significant digits of each value that is tried, so that a user can type it again
STEP_PROBES = 64  # random points within the bounds, and as many corners, that decide the step


@dataclass(frozen=True)
class Unknowns:
    """The parameters that are fitted, and the map from the unit cube to their values.

    The map is logarithmic where both bounds are positive. On that scale, a product or a ratio
    that the data fix is a straight ridge.
    """

    sweep: Sweep = field(repr=False)  # the repr is part of a checkpoint's key
    names: list[str]
    low: Floats
    high: Floats
    fixed: dict[str, Value]  # all other parameters

    @classmethod
    def of(cls, sweep: Sweep) -> "Unknowns":
        """Each axis of the sweep is an unknown, and its ends are its bounds."""
        points, names = sweep.points, sweep.points.varying
        if not names:
            raise InputError("There is no unknown to fit. Give each its bounds, as NAME=LOW,HIGH.")
        for name in names:
            if AUTO in points.values(name):
                raise InputError(f"auto is no bound for {name}. Give two numbers, or auto alone.")
            if isinstance(points.values(name)[0], str) or sweep.is_seed(name):
                raise InputError(
                    f"{name} can't be fitted, as it is not a quantity. Give it one value."
                )
        low, high = search_bounds(points, names, "unknowns")
        others = {it: points.values(it) for it in points.names if it not in names}
        return cls(sweep, names, low, high, {name: it[0] for name, it in others.items() if it})

    def values(self, points: Floats) -> Floats:
        linear = self.low + points * (self.high - self.low)
        return np.where(self.low > 0, self.low * np.exp(points * self._log_ratios), linear)

    def log_prior(self, points: Floats) -> Floats:
        """The log density in the cube, up to a constant, of a prior that is uniform in values."""
        return points @ self._log_ratios

    def rows(self, points: Floats) -> pd.DataFrame:
        """All parameters of the runs at these points. Narrow bounds get more digits."""
        narrowest = np.max(np.maximum(abs(self.low), abs(self.high)) / (self.high - self.low))
        digits = DIGITS + max(0, int(math.log10(narrowest)) - 1)
        rounded = np.strings.mod(f"%.{digits}g", self.values(points)).astype(float)
        rows = pd.DataFrame(rounded.clip(self.low, self.high), columns=self.names)
        return rows.assign(**{name: in_column(each) for name, each in self.fixed.items()})

    def feasible(self, points: Floats) -> NDArray[np.bool_]:
        """Which of these points give a body that can be built and simulated."""
        return self.sweep.possible(self.rows(points))

    def infeasible_error(self, example: Floats) -> InputError:
        """The error for bounds that hold hardly any feasible point, with one point's fault."""
        sweep = self.sweep
        [(name, changes)] = sweep.variants(self.rows(example[None]))
        message = f"Next to no {sweep.model.spec.subject} within these bounds can be built."
        try:
            sweep.model.check(sweep.designs[name].build(changes))
        except InputError as error:
            message += f" For one, {error}."
        return InputError(message)

    @property
    def _log_ratios(self) -> Floats:
        positive = self.low > 0
        return np.log(np.where(positive, self.high, 1) / np.where(positive, self.low, 1))


@dataclass(frozen=True)
class Question:
    """The checked input of a fit."""

    sweep: Sweep  # with the duration that the data need
    unknowns: Unknowns
    measurement: Measurement
    delay: tuple[float, float]  # its bounds, which are equal if it is fixed

    @classmethod
    def of(
        cls, unknowns: Unknowns, measurement: Measurement, delay: object, observer: Observer
    ) -> "Question":
        sweep = unknowns.sweep
        bounds = read_delay(delay, sweep, measurement.skipped)
        if delay is None and bounds[1] - bounds[0] > 2 * DEFAULT_MAX_DELAY:
            observer.warn(
                "The launch may lie in what --from leaves out, so it is sought up to "
                f"{bounds[1]:.3g} s before the first row that is fitted. If you know better, give "
                "--delay."
            )
        if delay is not None and not sweep.model.spec.scale_free:
            _check_delay(delay, bounds[1], measurement)
        _require_enough_values(measurement, unknowns.names, free_delay=bounds[0] != bounds[1])
        if "duration" in sweep.overridden:
            observer.warn("The data set the duration of a fit. To use fewer of them, give --to.")
        if exact := [name for name in sweep.uncertainty if name not in unknowns.names]:
            observer.warn(
                f"A fit takes {listing(exact)} as exact, whatever `uncertainty` says. To let a "
                "number vary, give it bounds."
            )
        if not sweep.model.spec.scale_free:
            _check_time_unit(bounds[1], measurement, sweep.settings.duration)
        sweep = _with_duration(sweep, bounds[1] + measurement.elapsed[-1])
        return cls(sweep, unknowns, measurement, bounds)

    def common_step(self) -> float:
        """The smallest `dt` that any run needs. All share it, so the misfit has no jumps in dt."""
        sweep, unknowns = self.sweep, self.unknowns
        points = np.random.default_rng(0).random((2 * STEP_PROBES, len(unknowns.names)))
        points[STEP_PROBES:] = points[STEP_PROBES:].round()  # corners
        if not (feasible := unknowns.feasible(points)).any():
            raise unknowns.infeasible_error(points[0])
        dt = float(sweep.steps(sweep.runs(unknowns.rows(points)[feasible])).min())
        if dt and sweep.settings.duration / dt > limits.STEPS / 2:
            raise InputError(
                f"{sweep.settings.duration:g} s in steps of {dt:g} s are too many steps to fit. "
                "Trim the data with --to, or narrow the bounds."
            )
        return dt


def read_delay(given: Any, sweep: Sweep, skipped: float) -> tuple[float, float]:
    """The bounds of --delay. By default the launch may lie in the seconds that --from skipped."""
    if given is None:
        if sweep.model.spec.scale_free:
            return skipped, skipped
        return 0.0, DEFAULT_MAX_DELAY + skipped
    ends = _ends(given)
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


def _ends(given: Any) -> list[Any]:
    parts = given.split(",") if isinstance(given, str) else given
    return list(parts) if isinstance(parts, Sequence) or np.ndim(parts) else [parts]


def _require_enough_values(measurement: Measurement, names: list[str], free_delay: bool) -> None:
    counts = np.sum(~np.isnan(measurement.values), axis=1)
    needed = len(names) + free_delay + MIN_VALUES
    if counts.sum() < needed:
        raise InputError(
            f"With {counted(counts.sum(), 'value')} to fit in {measurement.name}, there are too "
            f"few: these unknowns need {needed}. Measure more, or fix some of {listing(names)}."
        )
    if counts.min() < MIN_VALUES:
        name = measurement.names[counts.argmin()]
        raise InputError(
            f"Only {counted(counts.min(), 'row')} of {measurement.name} can be fitted in {name}. "
            f"Leave it out with --column {name}="
        )


def _check_delay(given: Any, delay: float, measurement: Measurement) -> None:
    longest = max(SUSPECT_DELAY, measurement.skipped + measurement.elapsed[-1])
    plausible = Plausible(0, longest, f"longer than all of {measurement.name}")
    if not has_unit(_ends(given)[-1]) and (refusal := plausible.refusal("--delay", delay, "s")):
        raise InputError(f"{refusal}.")
    if delay >= MAX_DURATION:
        raise InputError(f"--delay is {delay:g} s, and the limit is {MAX_DURATION:,.0f} s.")


def _check_time_unit(delay: float, measurement: Measurement, duration: float) -> None:
    span, source = measurement.elapsed[-1], measurement.sources[TIME.name]
    hint = f"If the times aren't in seconds, say so, as with {unit_option(TIME, source, 'ms')}."
    if delay + span > MAX_DURATION:
        raise InputError(
            f"The last row of {measurement.name} is {delay + span:,.0f} s after the launch; "
            f"the limit is {MAX_DURATION:,.0f} s. {'Trim it with --to.' if source.unit else hint}"
        )
    # Frames and milliseconds rise by 1 or more from row to row.
    is_coarse = np.median(np.diff(measurement.elapsed)) >= 1
    if span > max(SUSPECT_SPAN, 2 * duration) and is_coarse and not source.unit:
        seconds = unit_option(TIME, source, "s")
        raise InputError(
            f"The times in {measurement.name} have no unit, and span {span:,.0f}. {hint} If they "
            f"are, give {seconds}."
        )


def _with_duration(sweep: Sweep, seconds: float) -> Sweep:
    """The sweep with this duration, rounded up to three digits, and a sample rate to suit."""
    last_digit = 10.0 ** (math.floor(math.log10(seconds)) - 2)
    duration = float(f"{math.ceil(seconds / last_digit - 1e-6) * last_digit:.3g}")
    rate = sweep.settings.sample_rate
    if sweep.model.spec.scale_free:
        rate *= sweep.settings.duration / duration
    return sweep.with_settings(duration=duration, sample_rate=min(rate, limits.SAMPLES / duration))
