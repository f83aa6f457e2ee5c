"""The keys of a config that hold for all of its runs: the settings, and `uncertainty`."""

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
DURATION = 10.0
SAMPLE_RATE = 50.0
SCALE_FREE_SAMPLES = 100  # per run, for a model with no typical time scale

_OR_AUTO = WrapValidator(lambda value, read: None if str(value).lower() == "auto" else read(value))
_SECONDS, _HERTZ = in_unit("s"), in_unit("1/s")
_KINDS: dict[str, tuple[Any, str]] = {  # each setting's type, and the cure for a bad value
    "duration": (Annotated[Positive, _SECONDS], "Give it in seconds."),
    "sample_rate": (Annotated[NonNegative, _HERTZ], "Use 0 to keep the summary only."),
    "snapshot_rate": (Annotated[NonNegative, _HERTZ, _OR_AUTO], "Use 0 to keep none, or auto."),
    "dt": (Annotated[Positive, _SECONDS, _OR_AUTO], "Give it in seconds, or as auto."),
    "precision": (Precision, ""),
}
SETTINGS = ("model", *_KINDS)
UNCERTAINTY = "uncertainty"


def read_spec(entry: Entry | None = None) -> Spec:
    """The spec of the model that `entry` names, or of the default one."""
    model = Parameter("model", DEFAULT_MODEL, "", "", choices=tuple(MODELS))
    return load_model(str(parameter_value(entry, model)) if entry else DEFAULT_MODEL).spec


def usual_sample_rate(spec: Spec, duration: float) -> float:
    return SCALE_FREE_SAMPLES / duration if spec.scale_free else SAMPLE_RATE


def read_settings(entries: Mapping[str, Entry], spec: Spec) -> Settings:
    settings = Settings(spec.name, DURATION, SAMPLE_RATE, dt=None, precision=spec.precision)
    for name, (kind, cure) in _KINDS.items():
        if entry := entries.get(name):
            if isinstance(entry.value, list | dict):
                cure = "All the runs of a sweep share a setting: give it one value, with no commas."
            settings = replace(settings, **{name: entry.read(kind, name, cure)})
    if spec.scale_free and "sample_rate" not in entries:
        settings = replace(settings, sample_rate=usual_sample_rate(spec, settings.duration))
    if settings.snapshot_rate and not spec.snapshots:
        raise entries["snapshot_rate"].error(f"model {spec.name} has no snapshots. Remove this.")
    for name in ("sample_rate", "snapshot_rate"):
        if settings.duration * (rate := getattr(settings, name) or 0) > limits.SAMPLES:
            raise (entries.get(name) or entries["duration"]).error(
                f"{settings.duration:g} s at {rate:g} samples a second is more than "
                f"{limits.SAMPLES:,} samples a run, which is the limit. Lower {name} or duration."
            )
    return settings


def uncertainty_entries(section: Entry | None, overrides: Mapping[str, Entry]) -> dict[str, Entry]:
    """Each standard deviation as it was written. `overrides` has keys like `uncertainty.tilt`."""
    entries = {}
    if section is not None and section.value is not None:
        entries = section.fields(UNCERTAINTY, "uncertainty: {friction: 0.05}")
    return entries | {name.partition(".")[2]: it for name, it in overrides.items()}


def read_uncertainty(
    entries: Mapping[str, Entry], spec: Spec, parameter_of: Callable[[str, Entry], Parameter]
) -> dict[str, Deviation]:
    """The nonzero standard deviations, by name."""
    found = {}
    for name, entry in entries.items():
        if (parameter := parameter_of(name, entry)).choices or parameter.whole:
            what = "a seed" if parameter.whole else "not a number"
            raise entry.error(f"{name} is {what}, so it has no standard deviation.")
        relative = str(entry.value).endswith("%")
        kind = Annotated[NonNegative, in_unit("" if relative else spec.unit(name))]
        cure = "Give one standard deviation, as a number or as a share such as 5%."
        found[name] = Deviation(entry.read(kind, f"the uncertainty of {name}", cure), relative)
    return {name: each for name, each in found.items() if each.size}
