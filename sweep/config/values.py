"""One value of a parameter, as a type for `sweep.fields`."""

import math
from typing import Annotated, Any

from pydantic import PlainValidator, ValidationInfo

from sweep import commas
from sweep.config.entry import Entry
from sweep.fields import number, shown, suggestion
from sweep.models.spec import Parameter, Value


def _allowed(value: object, info: "ValidationInfo[Parameter]") -> Value:
    parameter = info.context
    if hint := commas.in_bare_list(value):
        raise ValueError(f"{shown(value)} is not one value; {hint}")
    if parameter.choices:
        if not isinstance(value, str):
            raise ValueError(f"expected one of {', '.join(parameter.choices)}, not {shown(value)}")
        if value not in parameter.choices:
            raise ValueError(f"{shown(value)} is unknown; {suggestion(value, parameter.choices)}")
        return str(value)
    if not parameter.low <= (result := number(value, parameter.unit)) <= parameter.high:
        span = f"{_span(parameter.low, parameter.high)} {parameter.unit}".rstrip()
        raise ValueError(f"{shown(result)} is out of range; give a number {span}")
    return result


Allowed = Annotated[Any, PlainValidator(_allowed)]  # by the Parameter that is given as the context


Amount = Annotated[float, PlainValidator(lambda value, info: number(value, info.context.unit))]


def parameter_value(entry: Entry, parameter: Parameter) -> Value:
    return entry.read(Allowed, parameter.name, context=parameter)


def _span(low: float, high: float) -> str:
    if math.isinf(high):
        return f"of at least {low:,.12g}"
    return f"of at most {high:,.12g}" if math.isinf(low) else f"from {low:,.12g} to {high:,.12g}"
