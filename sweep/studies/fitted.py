"""`--fit`: carrying what a fit found into another sweep."""

from collections.abc import Collection, Mapping
from dataclasses import replace

import pandas as pd

from sweep.config import limits, load_sweep
from sweep.config.arguments import Arguments
from sweep.config.points import crossed
from sweep.errors import InputError
from sweep.inputs.plausible import with_unit
from sweep.models.spec import AUTO, Value
from sweep.plan import Sweep
from sweep.plan.rounding import PRINTED, is_same
from sweep.report.observer import Observer
from sweep.report.text import assignments, listing, value
from sweep.studies.fit.findings import sample_warnings
from sweep.studies.fit.question import DELAY
from sweep.studies.fit.stored import StoredFit
from sweep.studies.study import Config

SAMPLES = 64  # of a fit, with each of which `run` repeats a sweep


def load_with_fit(
    config: Config, overrides: Arguments, fit: StoredFit, own: Collection[str], observer: Observer
) -> tuple[Sweep, pd.DataFrame]:
    """A config with a fit's best values, but for its `own` and the overrides, and their samples."""
    sweep = load_sweep(config, overrides)
    model, fitted_model = sweep.model.spec.name, fit.sweep.model.spec.name
    if model != fitted_model:
        raise InputError(f"The fit is of model {fitted_model}, and this sweep of model {model}.")
    kept = [DELAY.name, *own, *sweep.overridden]
    best = {name: each for name, each in fit.transferable.items() if name not in kept}
    if not best:
        raise InputError(
            f"The fit found {listing(list(fit.table['name'].unique()))}, and the sweep takes none "
            "of them. It keeps the launch that it varies, what is given as NAME=VALUE, and its "
            "whole launch if the fit had several."
        )
    # The fitted values hold only with what the fit took as exact, so that replaces the defaults.
    defaults = {k: v for k, v in sweep.unstated.items() if k not in (*kept, *sweep.points.cases)}
    taken = {k: v for k, v in fit.notes.fixed.items() if v != defaults.get(k, v)} | best
    idle = _idle(sweep, fit, best)
    taken |= idle
    unit = sweep.model.spec.unit  # with their units, values of any size are taken
    taken = {k: v if isinstance(v, str) else with_unit(v, unit(k)) for k, v in taken.items()}
    if isinstance(overrides, Mapping):
        sweep = load_sweep(config, {**overrides, **taken})
    else:
        given = [each for each in overrides if each.partition("=")[0] not in idle]
        sweep = load_sweep(config, [*given, *(f"{k}={v}" for k, v in taken.items())])
    _warn_of_differences(sweep, fit, [*kept, *idle], observer)
    for warning in sample_warnings(fit):
        observer.warn(f"Of the fit: {warning}")
    return sweep, fit.samples[list(best)]


def load_with_samples(
    config: Config, overrides: Arguments, fit: StoredFit, observer: Observer
) -> Sweep:
    """A config that is repeated for some of a fit's samples. It keeps its axes of the launch."""
    plain = load_sweep(config, overrides)
    own = [name for name in plain.points.varying if name in plain.model.spec.launch]
    sweep, samples = load_with_fit(config, overrides, fit, own, observer)
    samples, points = samples.drop_duplicates().head(SAMPLES), sweep.points
    if points.count * len(samples) > limits.RUNS:
        raise InputError(
            f"{points.count:,} runs for each of {len(samples)} samples of the fit are more than "
            f"the limit of {limits.RUNS:,}. Take a coarser grid."
        )
    drawn = {str(name): tuple(each.tolist()) for name, each in samples.items()}
    grid = {name: each for name, each in points.grid.items() if name not in drawn}
    return replace(sweep, points=replace(points, grid=grid, cases=crossed(points.cases, drawn)))


def _idle(sweep: Sweep, fit: StoredFit, fitted: Collection[str]) -> dict[str, Value]:
    """The defaults of what the fitted numbers leave with no effect. Another value is refused."""
    found = sweep.model.idle_beside(fitted)
    for name, number in found.items():
        is_asked = name in (*sweep.overridden, *sweep.points.varying)
        if is_asked and sweep.points.values(name) != (fit.notes.fixed.get(name),):
            raise InputError(
                f"{name} would have no effect, since the fit gives {number} for the {name} that "
                f"was measured. Leave {name} out, or fit a measurement on the other {name}."
            )
    return {it.name: it.default_value for it in sweep.model.spec.parameters if it.name in found}


def _warn_of_differences(sweep: Sweep, fit: StoredFit, kept: list[str], observer: Observer) -> None:
    """Warn if the sweep changes what the fit held fixed, since the fitted values depend on that."""
    subject, points = sweep.model.spec.subject, sweep.points
    fitted = fit.sweep.designs[str(fit.notes.fixed[subject])]
    designs = (sweep.designs[str(name)] for name in points.values(subject))
    if not any(is_same(each.identity, fitted.identity) for each in designs):
        observer.warn(f"The fit is of another {subject}, {value(fitted.name)}, than this sweep.")
    differing = {
        name: held
        for name, held in fit.notes.fixed.items()
        if name not in (subject, *kept)
        and not (held == AUTO and name in sweep.unstated)  # beside a fitted number, that is 0
        and (name not in points.names or not is_same(points.values(name), [held], PRINTED))
    }
    if differing:
        observer.warn(
            f"The fit took other values as exact than this sweep does. To take the same, add: "
            f"{assignments(differing)}"
        )
