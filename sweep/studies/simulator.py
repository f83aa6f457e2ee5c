"""A config as a pure function for JAX, from parameters to a trajectory."""

from collections.abc import Callable, Collection, Mapping, Sequence
from functools import cache, reduce
from inspect import signature
from operator import or_
from typing import Any

import numpy as np

from sweep.config import checks, limits
from sweep.engine.differentiable import (
    SAFE_GRADIENTS,
    as_column,
    has_float64,
    is_concrete,
    parameters_used,
    trajectory_function,
)
from sweep.errors import InputError, shown, suggestion
from sweep.models.backend import Floats, Sample, Scalar
from sweep.models.model import CustomLaw
from sweep.models.spec import AUTO
from sweep.plan import Sweep
from sweep.report.observer import Observer
from sweep.report.text import listing

STEP_SLACK = 1.25  # the step may exceed the ideal one by this factor, as `dt: auto` may too


def make_simulator(
    sweep: Sweep, given_times: Any, observer: Observer, friction: Any = None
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
    if friction is not None and not callable(friction):
        raise InputError(
            f"friction is a function f(slip_speed, normal_force, parameters), not {friction!r:.40}."
            " A number goes in the overrides."
        )
    defaults = {it.name: it.default for it in model.spec.parameters if it.name in known}
    run = run.with_values(
        {k: v for k, v in defaults.items() if k not in run.parameters and v != AUTO}
    )
    stated = [it for it in known if it in run.parameters and not np.isnan(run[it]).any()]
    for warning in sweep.warnings:
        observer.warn(warning)

    @cache
    def program(names: tuple[str, ...], is_float64: bool) -> tuple[Any, Callable[..., Any]]:
        law = friction and _custom_law(friction, stated, names, known)
        if not law:
            _check_known(names, known, "")
        # A copy: JAX caches its conversion of an array, and would reuse another precision's.
        own = model.differentiable(run.take(np.arange(1)), numbers, names, law)
        needed = [name for name in sweep.points.varying if name not in own.replaced]
        if lacking := [name for name in needed if name not in names]:
            raise InputError(
                f"The config has several values of {listing(lacking)}. Give the function one, or "
                "fix it in the overrides."
            )
        for name in names:
            if name in own.replaced and name not in sweep.points.varying:
                raise InputError(f"{name} has no effect, as {own.replaced[name]} replaces it.")
        return own, trajectory_function(own, times, dt)

    def simulate(parameters: Mapping[str, Any]) -> Sample:
        if not isinstance(parameters, Mapping):
            raise InputError(
                f'The parameters are a dict, as {{"rpm": 2000}}, not {parameters!r:.40}.'
            )
        own, trajectory = program(tuple(sorted(parameters, key=str)), has_float64())
        values = {name: as_column(name, each) for name, each in parameters.items()}
        faults = _out_of_range(sweep, values) | own.faults(SAFE_GRADIENTS, values)
        if sweep.settings.dt is None:
            clause = f"they need a finer step than {dt:g} s. Give a dt, or axes that span them"
            faults[clause] = STEP_SLACK * own.longest_step(SAFE_GRADIENTS, values) < dt
        _refuse(faults)
        invalid = reduce(or_, faults.values(), np.zeros(1, bool))
        samples, faults = trajectory(values, invalid)
        if friction is not None:
            clause = "the run became NaN. The friction function must give a finite number from 0 up"
            faults |= {clause: SAFE_GRADIENTS.numpy.isnan(samples["energy"])}
        _refuse(faults)
        return samples

    return simulate


def _refuse(faults: Mapping[str, Scalar]) -> None:
    for clause, holds in faults.items():
        if is_concrete(holds) and holds.any():
            raise InputError(f"The simulator can't run these values: {clause}.")


def _check_known(names: Sequence[Any], known: Collection[str], or_else: str) -> None:
    for name in names:
        if name not in known:
            raise InputError(
                f"{shown(name)} is not a parameter that can vary{or_else}; "
                f"{suggestion(name, known)}"
            )


def _custom_law(
    function: Any, stated: list[str], names: Sequence[Any], known: list[str]
) -> CustomLaw:
    """A user's law. A name that sweep doesn't know is the law's own only if it has an effect."""
    given = list(dict.fromkeys([*stated, *(name for name in names if isinstance(name, str))]))
    try:
        signature(function).bind(0, 0, {})
    except TypeError:
        raise InputError(
            "The friction function must take three arguments: slip_speed, normal_force, parameters."
        ) from None
    try:
        used = parameters_used(function, given)
    except KeyError as error:
        [name] = error.args
        raise InputError(
            f"The friction function reads {shown(name)}, which has no value. Put it in the dict "
            f"of parameters, which has {listing(list(map(str, names))) if names else 'none'}."
        ) from error
    _check_known(names, [*known, *used], ", and the friction function doesn't use it")
    return CustomLaw(function, given)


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
