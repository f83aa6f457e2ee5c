"""The keys of a config that hold for all of its runs."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Annotated, Any

from pydantic import WrapValidator

from sweep.config import limits
from sweep.config.entry import Entry, parameter_value
from sweep.inputs.fields import NonNegative, Positive, in_unit
from sweep.models import MODELS, load_model
from sweep.models.spec import Parameter, Precision, Spec
from sweep.plan import Deviation, Settings

DEFAULT_MODEL = "top"
SAMPLE_RATE = 50.0
SCALE_FREE_SAMPLES = 100  # a run

_OR_AUTO = WrapValidator(lambda value, read: None if str(value).lower() == "auto" else read(value))
_SECONDS, _HERTZ = in_unit("s"), in_unit("1/s")
_KINDS: dict[str, tuple[Any, str]] = {  # each with its cure
    "duration": (Annotated[Positive, _SECONDS], "Give it in seconds."),
    "sample_rate": (Annotated[NonNegative, _HERTZ], "Use 0 to keep the summary only."),
    "snapshot_rate": (Annotated[NonNegative, _HERTZ, _OR_AUTO], "Use 0 to keep none, or auto."),
    "dt": (Annotated[Positive, _SECONDS, _OR_AUTO], "Give it in seconds, or as auto."),
    "precision": (Precision, ""),
}
SETTINGS = ("model", *_KINDS)


def read_model(entry: Entry | None) -> str:
    model = Parameter("model", DEFAULT_MODEL, "", "", choices=tuple(MODELS))
    return DEFAULT_MODEL if entry is None else str(parameter_value(entry, model))


def read_spec(entry: Entry | None = None) -> Spec:
    return load_model(read_model(entry)).spec


def usual_sample_rate(spec: Spec, duration: float) -> float:
    return SCALE_FREE_SAMPLES / duration if spec.scale_free else SAMPLE_RATE


def read_settings(entries: Mapping[str, Entry], spec: Spec) -> Settings:
    model = read_model(entries.get("model"))
    settings = Settings(
        model, duration=10.0, sample_rate=SAMPLE_RATE, dt=None, precision=spec.precision
    )
    for name, (kind, cure) in _KINDS.items():
        if entry := entries.get(name):
            if isinstance(entry.value, list | dict):
                cure = "All the runs of a sweep share a setting: give it one value, with no commas."
            settings = replace(settings, **{name: entry.read(kind, name, cure)})
    if spec.scale_free and "sample_rate" not in entries:
        settings = replace(settings, sample_rate=usual_sample_rate(spec, settings.duration))
    if settings.snapshot_rate and not spec.snapshots:
        raise entries["snapshot_rate"].error(f"model {model} has no snapshots. Remove this.")
    for name in ("sample_rate", "snapshot_rate"):
        if settings.duration * (rate := getattr(settings, name) or 0) > limits.SAMPLES:
            raise (entries.get(name) or entries["duration"]).error(
                f"{settings.duration:g} s at {rate:g} samples a second is more than "
                f"{limits.SAMPLES:,} samples a run, which is the limit. Lower {name} or duration."
            )
    return settings


# The key `uncertainty`: a standard deviation for each number that isn't known exactly.

KEY = "uncertainty"


def is_override(name: str) -> bool:
    return name.startswith(f"{KEY}.")


def read_uncertainty(
    section: Entry | None,
    overrides: Mapping[str, Entry],
    spec: Spec,
    parameter_of: Callable[[str, Entry], Parameter],
) -> dict[str, Deviation]:
    """`overrides` may hold such as `uncertainty.friction`. A deviation of 0 is left out."""
    entries = {}
    if section is not None and section.value is not None:
        entries = section.fields(KEY, "uncertainty: {friction: 0.05}")
    entries |= {name.partition(".")[2]: it for name, it in overrides.items() if is_override(name)}
    found = {}
    for name, entry in entries.items():
        if parameter_of(name, entry).choices:
            raise entry.error(f"{name} is not a number, so it has no standard deviation.")
        found[name] = _deviation(name, entry, spec.unit(name))
    return {name: each for name, each in found.items() if each.size}


def _deviation(name: str, entry: Entry, unit: str) -> Deviation:
    relative = str(entry.value).endswith("%")
    kind = Annotated[NonNegative, in_unit("" if relative else unit)]
    cure = "Give one standard deviation, as a number or as a share such as 5%."
    return Deviation(entry.read(kind, f"the uncertainty of {name}", cure), relative)
