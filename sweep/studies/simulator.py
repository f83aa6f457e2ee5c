"""A config as a pure function for JAX, from parameters to a trajectory."""

from collections.abc import Callable, Mapping
from functools import cache, reduce
from operator import or_
from typing import Any

import numpy as np

from sweep.config import checks, limits
from sweep.engine.differentiable import (
    SAFE_GRADIENTS,
    as_column,
    has_float64,
    is_concrete,
    trajectory_function,
)
from sweep.errors import InputError, shown, suggestion
from sweep.models.backend import Floats, Sample, Scalar
from sweep.plan import Sweep
from sweep.report.observer import Observer
from sweep.report.text import listing

STEP_SLACK = 1.25  # the step may exceed the ideal one by this factor, as `dt: auto` may too


def make_simulator(
    sweep: Sweep, given_times: Any, observer: Observer
) -> Callable[[Mapping[str, Any]], Sample]:
    times, model, corners = _read_times(given_times), sweep.model, checks.corners(sweep.points)
    run, dt = sweep.runs(corners[:1]), float(sweep.steps(sweep.runs(corners)).min())
    [(design, changes)] = sweep.variants(corners[:1])
    numbers = {**sweep.designs[design].numbers(), **changes}
    model.differentiable(run, numbers, sweep.points.varying)  # raises if the model has none
    known = [each.name for each in model.spec.parameters if not each.choices]
    known += [f"{model.spec.subject}.{key}" for key in numbers]
    if choices := [name for name in sweep.points.varying if name not in known]:
        raise InputError(f"A simulator has one {choices[0]}. Choose it in the overrides.")
    if sweep.settings.precision == "float64" and not has_float64():
        raise InputError(
            'The config asks for float64. Call jax.config.update("jax_enable_x64", True) first.'
        )
    if times.max() / dt > limits.STEPS:
        raise InputError(f"{times.max():g} s in steps of {dt:g} s are too many steps.")
    for warning in sweep.warnings:
        observer.warn(warning)

    @cache
    def program(names: tuple[str, ...]) -> tuple[Any, Callable[..., Sample]]:
        for name in names:
            if name not in known:
                raise InputError(
                    f"{shown(name)} is not a parameter that can vary; {suggestion(name, known)}"
                )
        if lacking := [name for name in sweep.points.varying if name not in names]:
            raise InputError(
                f"The config has several values of {listing(lacking)}. Give the function one, or "
                "fix it in the overrides."
            )
        own = model.differentiable(run, numbers, names)
        return own, trajectory_function(own, times, dt)

    def simulate(parameters: Mapping[str, Any]) -> Sample:
        if not isinstance(parameters, Mapping):
            raise InputError(
                f'The parameters are a dict, as {{"rpm": 2000}}, not {parameters!r:.40}.'
            )
        own, trajectory = program(tuple(sorted(parameters, key=str)))
        values = {name: as_column(name, each) for name, each in parameters.items()}
        faults = _out_of_range(sweep, values) | own.faults(SAFE_GRADIENTS, values)
        if sweep.settings.dt is None:
            clause = f"they need a finer step than {dt:g} s. Give a dt, or axes that span them"
            faults[clause] = STEP_SLACK * own.longest_step(SAFE_GRADIENTS, values) < dt
        for clause, holds in faults.items():
            if is_concrete(holds) and holds.any():
                raise InputError(f"The simulator can't run these values: {clause}.")
        return trajectory(values, reduce(or_, faults.values(), np.zeros(1, bool)))

    return simulate


def _read_times(given: Any) -> Floats:
    try:
        times = np.atleast_1d(np.asarray(given, float))
    except (TypeError, ValueError):
        times = np.empty(0)
    if times.ndim > 1 or not times.size or not (np.isfinite(times) & (times >= 0)).all():
        raise InputError("The times are a list of seconds from 0 up, known before any tracing.")
    return times


def _out_of_range(sweep: Sweep, values: Mapping[str, Scalar]) -> dict[str, Scalar]:
    faults = {}
    for name, each in values.items():
        faults[f"{name} must be finite"] = ~SAFE_GRADIENTS.numpy.isfinite(each)
        if parameter := sweep.model.spec.parameter(name):
            faults[f"{name} must be {parameter.low:g} or more"] = each < parameter.low
            faults[f"{name} must be {parameter.high:g} or less"] = each > parameter.high
    return faults
