"""The input of a fit: its unknowns, its measurement and its delay, checked before any run."""

import math
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sweep.config import limits
from sweep.errors import InputError
from sweep.inputs.plausible import Plausible
from sweep.inputs.units import has_unit, number, require_one_unit
from sweep.models.backend import Columns, Floats
from sweep.models.runs import Offsets, Runs
from sweep.models.spec import AUTO, Column, Prior, Value, in_column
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
CORNER = 3.0  # the score of such a corner
LENGTH = "error of length"  # and its number, is the name of an unknown


@dataclass(frozen=True)
class Unknowns:
    """The numbers that are fitted, and the map to their values from standard normal scores.

    A *point* has a score for each prior. Those that need a subject built come first, then the
    others that all measurements share, and last those of the launch.
    """

    sweep: Sweep = field(repr=False)  # the repr is part of a checkpoint's key
    priors: list[Prior]
    listed: list[str]  # the config's axes, which are what was asked about
    fixed: dict[str, Value]  # all other parameters
    run: Runs = field(repr=False)  # of the design as it is written
    # The subject with a number one standard deviation off. Such errors are taken to first order.
    variants: dict[str, Any] = field(repr=False)
    folds: dict[str, float] = field(default_factory=dict)  # see `Experiment.folds`

    @classmethod
    def of(cls, sweep: Sweep) -> "Unknowns":
        """The config's axes and `uncertainty`, and what the model's experiments leave open."""
        points, listed, spec = sweep.points, sweep.points.varying, sweep.model.spec
        priors = _bounded(sweep)
        fixed = {it: points.values(it)[0] for it in points.names if points.values(it)}
        design = sweep.designs[str(fixed[spec.subject])]
        # An axis stands here at its upper end, which is not 0.
        row = fixed | {each.name: each.second for each in priors}
        built = sweep.subject_keys(row)[1:]
        row = {name: in_column(each) for name, each in row.items() if name not in built}
        run, variants = sweep.runs(pd.DataFrame([row])), {}
        uncertain = [it for it in sweep.uncertainty if it not in (*listed, *sweep.replaced)]
        priors += [_normal(sweep, name, fixed, run) for name in uncertain]
        if experiment := spec.experiment:
            unstated = [it for it in sweep.unstated if it not in (*listed, *uncertain)]
            priors += experiment.priors(unstated, [*listed, *uncertain], run)
            keys = sweep.subject_keys(uncertain)[1:]
            for name, _, mean, deviation in (it for it in priors if it.name in keys):
                with suppress(InputError):  # then it is built for each value
                    subject = design.build({name.partition(".")[2]: mean + deviation})
                    if name not in fixed and experiment.alike(run, subject):
                        variants[name] = subject
            if not any(it.partition(".")[2] in experiment.sizes for it in keys):
                for nth, subject in enumerate(experiment.mismeasured(design, run), 1):
                    variants[name := f"{LENGTH} {nth}"] = subject
                    priors.append(Prior(name, "normal", 0, experiment.length_error))
        built = [it for it in sweep.subject_keys(it.name for it in priors) if it not in variants]
        priors.sort(key=lambda it: (it.name in spec.launch, it.name not in built))
        fixed = {k: v for k, v in fixed.items() if all(k != it.name for it in priors)}
        return cls(sweep, priors, listed, fixed, run, variants)

    def given(self, measurements: list[Measurement]) -> "Unknowns":
        """A copy that allows for how these measurements begin, and for what they can't show."""
        if not (experiment := self.sweep.model.spec.experiment):
            return self
        priors = {it.name: it for it in self.priors}
        stated = {*self.listed, *self.sweep.uncertainty}
        guessed = [it for it in self.priors if it.name not in stated]
        folds, unfolded = dict[str, float](), set[str]()
        for each in measurements:  # with the rows that aren't fitted, which may show the launch
            rows = {it: each.table[[TIME.name, it]].dropna().to_numpy() for it in each.names}
            times, values = ({name: it[:, n] for name, it in rows.items()} for n in (0, 1))
            for prior in guessed:
                wider = experiment.widened(prior, values, times)
                priors[prior.name] = max(priors[prior.name], wider, key=lambda it: it.second)
            folds |= (own := experiment.folds(self.run, values))
            unfolded |= values.keys() - own.keys()
        folds = {name: each for name, each in folds.items() if name not in unfolded}
        return replace(self, priors=list(priors.values()), folds=folds)

    def subject(self) -> Any:
        """The subject, with those of its numbers that the config fixes."""
        [(name, changes)] = self.sweep.variants(pd.DataFrame([self.fixed]))
        return self.sweep.designs[name].build(changes)

    @cached_property
    def names(self) -> list[str]:
        return [each.name for each in self.priors]

    @cached_property
    def shared(self) -> int:
        """How many of them all measurements share."""
        return sum(name not in self.sweep.model.spec.launch for name in self.names)

    @cached_property
    def built(self) -> int:
        """How many of them need a subject built for each value, which is slow."""
        return sum(it not in self.variants for it in self.sweep.subject_keys(self.names)[1:])

    def values(self, points: Floats) -> Columns:
        """The value of each, to so few digits that a user can type it again."""
        found = {}
        for prior, scores in zip(self.priors, points.T, strict=False):
            values, parameter = (
                from_scores(prior, scores),
                self.sweep.model.spec.parameter(prior.name),
            )
            size, width = max(map(abs, prior[2:])), np.ptp(from_scores(prior, np.array([0, 1])))
            digits = DIGITS + max(0, int(math.log10(size / width)) - 1)
            values = values.round(digits - math.ceil(math.log10(size)))
            found[prior.name] = values.clip(parameter.low, parameter.high) if parameter else values
        return found

    def rows(self, points: Floats) -> pd.DataFrame:
        """All parameters of the runs at these points, with no error in the design's lengths."""
        return pd.DataFrame(self._columns(points, left_out=self.lengths))

    def runs(self, points: Floats) -> tuple[Runs, NDArray[np.bool_]]:
        """The runs at those points that are feasible, and which points those are."""
        feasible = self.feasible(points)
        runs = self.sweep.runs(self._columns(points[feasible], left_out=self.variants))
        if not (self.variants and (experiment := self.sweep.model.spec.experiment)):
            return runs, feasible
        weights = points[feasible][:, [self.names.index(name) for name in self.variants]]
        if self.built:
            alike = np.array([experiment.alike(self.run, it) for it in runs.subjects], bool)
            weights = weights * alike[runs.subject_index, None]
        offsets = Offsets(self.run.subjects[0], list(self.variants.values()), weights)
        return replace(runs, offsets=offsets), feasible

    @property
    def lengths(self) -> list[str]:
        """The errors of the design's lengths, which no config has a key for."""
        return [name for name in self.names if name.startswith(f"{LENGTH} ")]

    def _columns(self, points: Floats, left_out: Collection[str]) -> Columns:
        columns = {name: np.full(len(points), in_column(it)) for name, it in self.fixed.items()}
        columns |= {name: it for name, it in self.values(points).items() if name not in left_out}
        experiment = self.sweep.model.spec.experiment
        return experiment.parameters(columns) if experiment else columns

    def feasible(self, points: Floats) -> NDArray[np.bool_]:
        """Which of these points give a subject that can be built and simulated."""
        if not self.built:
            return np.ones(len(points), bool)
        return self.sweep.possible(pd.DataFrame(self._columns(points, left_out=self.variants)))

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


def from_scores(prior: Prior, scores: Floats) -> Floats:
    """The values that are as far into a prior as these scores are into a standard normal one."""
    from scipy.special import ndtr

    _, shape, first, second = prior
    if shape == "normal":
        return first + second * scores
    shares = np.asarray(ndtr(scores))
    return (
        first * (second / first) ** shares if shape == "log" else first + (second - first) * shares
    )


def _bounded(sweep: Sweep) -> list[Prior]:
    """Each axis of the sweep is an unknown, and its ends are its bounds."""
    points, names = sweep.points, sweep.points.varying
    if not names:
        raise InputError("There is no unknown to fit. Give each its bounds, as NAME=LOW,HIGH.")
    for name in names:
        if AUTO in points.values(name):
            raise InputError(f"auto is no bound for {name}. Give two numbers, or auto alone.")
        if isinstance(points.values(name)[0], str) or sweep.is_seed(name):
            raise InputError(f"{name} can't be fitted, as it is not a quantity. Give it one value.")
    bounds = search_bounds(points, names, "unknowns").T.tolist()
    return [Prior(name, "uniform", *ends) for name, ends in zip(names, bounds, strict=True)]


def _normal(sweep: Sweep, name: str, fixed: Mapping[str, Value], run: Runs) -> Prior:
    """The prior that `uncertainty` gives a number."""
    mean, key = fixed.get(name), name.partition(".")[2]
    if mean is None and name in sweep.subject_keys([name]):
        mean = sweep.designs[str(fixed[sweep.model.spec.subject])].numbers().get(key)
        mean = sweep.model.computed(run.subjects[0], key) if mean is None else mean
    if mean is None or isinstance(mean, str) or math.isnan(mean):
        raise InputError(f"{name} is uncertain, but has no value. Give it one, as {name}=VALUE.")
    size, relative = sweep.uncertainty[name]
    if relative and not mean:
        raise InputError(f"{name} is 0, so a share of it is 0 too. Give an amount.")
    return Prior(name, "normal", float(mean), float(size * abs(mean) if relative else size))


@dataclass(frozen=True)
class Question:
    """The checked input of a fit."""

    sweep: Sweep  # with the duration that the data need
    unknowns: Unknowns
    measurements: list[Measurement]
    delays: list[tuple[float, float]]  # the bounds of each one's, which are equal if it is fixed
    contact_sheets: Mapping[str, Any] = field(default_factory=dict)  # images, by file name

    @classmethod
    def of(
        cls, unknowns: Unknowns, measurements: list[Measurement], delay: object, observer: Observer
    ) -> "Question":
        sweep, delays = unknowns.sweep, []
        for measurement in measurements:
            delays.append(bounds := read_delay(delay, sweep, measurement.skipped))
            if delay is not None and not sweep.model.spec.scale_free:
                _check_delay(delay, bounds[1], measurement)
            _require_enough_values(measurement, unknowns.listed, bounds[0] != bounds[1])
            if not sweep.model.spec.scale_free:
                _check_time_unit(bounds[1], measurement, sweep.settings.duration)
        if delay is None and (widest := max(map(np.ptp, delays))) > 2 * DEFAULT_MAX_DELAY:
            observer.warn(
                "The launch may lie in what --from leaves out, so it is sought up to "
                f"{widest:.3g} s before the first row that is fitted. If you know better, give "
                "--delay."
            )
        if "duration" in sweep.overridden:
            observer.warn("The data set the duration of a fit. To use fewer of them, give --to.")
        if twice := [name for name in sweep.uncertainty if name in unknowns.listed]:
            observer.warn(f"The fit goes by the bounds of {listing(twice)}, not by `uncertainty`.")
        ends = (high + it.elapsed[-1] for (_, high), it in zip(delays, measurements, strict=True))
        return cls(_with_duration(sweep, max(ends)), unknowns, measurements, delays)

    def common_step(self) -> float:
        """The smallest `dt` that any run needs. All share it, so the misfit has no jumps in dt."""
        sweep, unknowns = self.sweep, self.unknowns
        points = np.random.default_rng(0).normal(size=(2 * STEP_PROBES, len(unknowns.names)))
        points[STEP_PROBES:] = CORNER * np.sign(points[STEP_PROBES:])
        if not unknowns.feasible(points).any():
            raise unknowns.infeasible_error(points[0])
        dt = float(sweep.steps(unknowns.runs(points)[0]).min())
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
