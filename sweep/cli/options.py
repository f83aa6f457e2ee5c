"""Arguments that several commands take, and the parsers of paths and numbers."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, BadParameter, Option

from sweep.environment import Device, Kernel, restrict_jax_to_cpu


def _before_jax_starts(device: Device) -> Device:
    if device == "cpu":
        restrict_jax_to_cpu()
    return device


@contextmanager
def _as_usage_error() -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise BadParameter(str(error)) from None


def path(metavar: str, help: str) -> Any:
    return Option(metavar=metavar, parser=read_path, help=help)


def whole(metavar: str, help: str) -> Any:
    return Option(metavar=metavar, parser=_read_whole, help=help)


def quantity(metavar: str, unit: str, help: str) -> Any:
    """An option whose number may be typed in any unit that converts to `unit`."""
    return Option(metavar=metavar, parser=lambda typed: _read_number(typed, unit), help=help)


def read_path(typed: str) -> Path:
    from sweep.inputs.fields import typed_path

    return typed_path(typed)


def read_factor(typed: str) -> float:
    """0.5, 0.5x or 50%."""
    return _read_number(str(typed).strip().strip("xX×"), "")


def _read_number(typed: str, unit: str) -> float:
    from sweep.inputs.units import number

    with _as_usage_error():
        return number(typed, unit)


def _read_whole(typed: str) -> int:
    from sweep.inputs import fields

    with suppress(ValueError):
        return int(typed)  # exact at any size
    with _as_usage_error():
        return fields.whole(typed)


def _read_time(typed: str) -> float:
    from sweep.studies.fit.measurement import read_time

    with _as_usage_error():
        return read_time(typed)


Config = Annotated[
    str, Argument(metavar="CONFIG", help="A YAML file, a bundled name such as tippe, or a body.")
]
Overrides = Annotated[
    list[str] | None,
    Argument(metavar="[NAME=VALUE]...", help="Such as duration=8, tilt=2,5 or rpm=600:3000:100."),
]
ResultsFolder = Annotated[
    Path, Argument(metavar="RESULTS", parser=read_path, help="A folder such as results/tippe.")
]
Selection = Annotated[
    list[str] | None,
    Argument(metavar="[NAME=VALUE]...", help="Pick runs, such as tilt=5 or outcome=undecided."),
]
Out = Annotated[Path | None, path("DIR", "The results folder. [default: results/<config's name>]")]
Thresholds = Annotated[bool, Option("--thresholds", help="Only the thresholds, without the runs.")]
Fit = Annotated[
    Path | None, path("RESULTS", "Take the numbers that a fit found, and their uncertainty.")
]
Explain = Annotated[
    bool, Option("--explain", help="Give the whole report, and not only what fits a screen.")
]
Overwrite = Annotated[bool, Option("--overwrite", help="Delete the folder's runs and answers.")]
OverwriteFile = Annotated[
    bool, Option("--overwrite", help="Replace a file that is yours, or that you have edited.")
]
Across = Annotated[str | None, Option("--x", metavar="NAME", help="The axis across the map.")]
Up = Annotated[str | None, Option("--y", metavar="NAME", help="The axis up the map.")]
DeviceChoice = Annotated[
    Device,
    Option("--device", callback=_before_jax_starts, help="auto takes the GPUs if JAX has any."),
]
KernelChoice = Annotated[
    Kernel,
    Option("--kernel", help="auto takes the fastest that passes a trial; loop is the plainest."),
]
Scheduler = Annotated[str | None, Option(metavar="ADDRESS", help="Run on this Dask cluster.")]
Seed = Annotated[int, whole("N", "The same random seed gives the same answer.")]
FrameRate = Annotated[
    float | None,
    quantity("RATE", "", "The frames a second that a video was filmed at. [default: the file's]"),
]
DataColumns = Annotated[
    list[str] | None,
    Option(
        "--column",
        metavar="NAME=HEADER",
        help='What a column of the data is, as "tilt_deg=Angle (rad)". NAME= leaves one out.',
    ),
]
Delay = Annotated[
    str | None,
    Option(
        metavar="LOW,HIGH",
        help="Seconds from the launch to the first row. One value fixes it. [default: 0,0.5]",
    ),
]
From = Annotated[
    float | None,
    Option(
        "--from",
        metavar="T",
        parser=_read_time,
        help="Leave out the data before this time, as 0.1s.",
    ),
]
To = Annotated[
    float | None,
    Option(
        "--to", metavar="T", parser=_read_time, help="Leave out the data after this time, as 2s."
    ),
]
