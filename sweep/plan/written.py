"""A sweep written as a config again, since a results folder keeps the sweep and not its files."""

from collections.abc import Collection, Sequence
from dataclasses import asdict
from decimal import Decimal
from itertools import pairwise
from typing import Any

import pandas as pd

from sweep.bodies.design import BodyDesign
from sweep.bodies.units import with_units
from sweep.inputs.plausible import with_unit
from sweep.models.spec import Design, Spec, Value
from sweep.plan import Sweep

MIN_RANGE = 5  # evenly spaced values. Fewer are written as a list


def config_of(sweep: Sweep, stated: Collection[str] = ()) -> dict[str, Any]:
    """A config that `load_sweep` turns into the same runs. Any `cases` are a DataFrame.

    Its designs are mappings, so they take their names from the config, whose own name has to be
    `sweep.name` for the cases to find them. A parameter at its default is left out, unless it is
    among `stated`.
    """
    spec, points = sweep.model.spec, sweep.points
    names = points.values(spec.subject)
    designs = [_definition(sweep.designs[str(name)]) for name in names]
    grid = {name: values for name, values in points.grid.items() if name != spec.subject}
    fixed = {name: values[0] for name, values in grid.items() if len(values) == 1}
    needed = {*spec.non_default(fixed), *stated, *points.axes}
    settings = {key: each for key, each in asdict(sweep.settings).items() if each is not None}
    config: dict[str, Any] = {
        **{key: _plain(each) for key, each in settings.items()},
        spec.subject: designs[0] if len(designs) == 1 else designs,
        "parameters": {it: _axis(spec, it, grid[it]) for it in grid if it in needed},
    }
    if points.cases:
        cases = pd.DataFrame(points.cases)
        if spec.subject in cases:
            renamed = [sweep.name, *(f"{sweep.name}-{n}" for n in range(2, len(names) + 1))]
            cases[spec.subject] = cases[spec.subject].map(dict(zip(names, renamed, strict=True)))
        config["cases"] = cases
    return config


def _definition(design: Design) -> dict[str, Any]:
    if isinstance(design, BodyDesign):
        return with_units(design.name, design.file, design.definition)
    return design.definition


def _axis(spec: Spec, name: str, values: Sequence[Value]) -> Any:
    """One value, a list or a range. A number has its unit if it would be refused without."""
    parameter, unit = spec.parameter(name), spec.unit(name)

    def typed(each: Value) -> Any:
        if isinstance(each, str) or not (
            parameter and parameter.plausible.refusal(name, each, unit)
        ):
            return _plain(each)
        return with_unit(each, unit)

    items = [typed(each) for each in values]
    if len(items) >= MIN_RANGE and not any(isinstance(each, str) for each in items):
        exact = [Decimal(repr(each)) for each in items]
        if len(steps := {b - a for a, b in pairwise(exact)}) == 1:
            return {"from": items[0], "to": items[-1], "step": _plain(float(steps.pop()))}
    return items[0] if len(items) == 1 else items


def _plain(each: Value) -> Value:
    """A whole number without its `.0`, and any other as Python's own type."""
    if isinstance(each, str):
        return str(each)
    return int(each) if float(each).is_integer() and abs(each) < 1e15 else float(each)
