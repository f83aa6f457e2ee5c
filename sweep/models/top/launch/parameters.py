"""What the parameters say of a launch, before the body meets the floor.

`rpm`, `tilt` and their kind describe it as a hand would. `orientation` draws the attitude at
random, and each `start.*` that is stated replaces one coordinate of the result.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from sweep.models.backend import NUMPY, Backend, Flags, Floats, Scalar
from sweep.models.rigid.kinematics import ORIENTATION, RPM, STATE, tilted
from sweep.models.rigid.spec import TRAJECTORY
from sweep.models.runs import Runs
from sweep.models.spec import AUTO, Parameter
from sweep.models.top.geometry.frames import Frame
from sweep.models.vectors import ZERO, Quaternion, Vec3, select

OUT_OF_TRUE = 0.1  # degrees, under `patch_radius: auto`. Few tables are more level than that

START = tuple(
    Parameter(f"start.{it.name}", AUTO, it.unit, f"{it.meaning}, at launch", optional=True)
    for it in TRAJECTORY
    if it.name in STATE
)
SEED = Parameter(
    "orientation",
    AUTO,
    "",
    "seed of a uniformly random attitude",
    0,
    2**53,
    optional=True,
    whole=True,
)
POSITION, VELOCITY, SPIN = (tuple(f"start.{it}{axis}" for axis in "xyz") for it in ("", "v", "w"))
QUATERNION = tuple(f"start.{part}" for part in ORIENTATION)


def is_stated(runs: Runs, name: str, xp: Backend = NUMPY) -> Flags:
    """Which runs give a number for an optional parameter."""
    return ~xp.numpy.isnan(runs.parameters.get(name, np.full(len(runs), np.nan)))


def stated_or(
    xp: Backend, runs: Runs, names: Sequence[str], otherwise: Sequence[Scalar]
) -> list[Scalar]:
    """Each of these parameters where it is stated, and elsewhere its part of `otherwise`."""
    return [
        select(xp, is_stated(runs, name, xp), runs[name], part) if name in runs.parameters else part
        for name, part in zip(names, otherwise, strict=True)
    ]


def attitude_and_spin(xp: Backend, runs: Runs) -> tuple[Quaternion, Vec3]:
    """The orientation and the angular velocity at launch, in the world's frame."""
    half = xp.numpy.radians(runs["phase"]) / 2
    turned = Quaternion(xp.cos(half), ZERO, ZERO, xp.sin(half))
    attitude = tilted(_true_tilt(xp, runs), xp).compose(turned)
    is_random = is_stated(runs, SEED.name) & ~is_stated(runs, QUATERNION[0], xp)
    if SEED.name in runs.parameters:
        attitude = select(xp, is_random, random_attitude(runs[SEED.name]), attitude)
    if QUATERNION[0] in runs.parameters:
        attitude = Quaternion(*stated_or(xp, runs, QUATERNION, attitude)).normalized(xp)

    axial = (runs["spin_axis"] == "body").astype(float)
    given = Vec3(runs["rpm_x"], runs["rpm_y"], runs["rpm"] * axial)
    spin = Frame.of(attitude).to_parent(given)
    if SEED.name in runs.parameters:  # a spin that turned with a die would favour two of its faces
        spin = select(xp, is_random & (axial == 0), given, spin)
    spin = (spin + Vec3(z=runs["rpm"] * (1 - axial))) * RPM
    return attitude, Vec3(*stated_or(xp, runs, SPIN, spin))


def _true_tilt(xp: Backend, runs: Runs) -> Scalar:
    """A real top is never launched exactly on an end or on its side, where it could balance."""
    tilt, is_real = runs["tilt"], xp.numpy.isnan(runs["patch_radius"]) & (runs["gravity"] > 0)
    return xp.numpy.where(is_real & (tilt % 90 == 0), abs(tilt - OUT_OF_TRUE), tilt)


def random_attitude(seeds: Floats) -> Quaternion:
    """A uniformly random rotation for each seed (Shoemake, Graphics Gems III, 1992).

    The three uniform numbers that it takes are the first outputs of the generator SplitMix64, so
    a seed means the same in every version and on every machine.
    """
    state, uniform = np.nan_to_num(seeds).astype(np.uint64), []
    for _ in range(3):
        bits = state = state + np.uint64(0x9E3779B97F4A7C15)
        for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)):
            bits = (bits ^ (bits >> np.uint64(shift))) * np.uint64(factor)
        uniform.append((bits >> np.uint64(11)) / 2**53)
    haversine, spin, heading = uniform[0], 2 * np.pi * uniform[1], 2 * np.pi * uniform[2]
    upright, level = np.sqrt(1 - haversine), np.sqrt(haversine)
    return Quaternion(
        upright * np.cos(spin),
        level * np.cos(heading),
        level * np.sin(heading),
        upright * np.sin(spin),
    )


def launch_rpm(columns: Mapping[str, Floats]) -> Floats:
    """`rpm`, or the spin about the vertical that replaces it."""
    stated = columns.get("start.wz", np.nan)
    return np.where(np.isnan(stated), columns["rpm"], stated / RPM)


def as_launched(runs: Runs) -> Runs:
    """The runs, with the `tilt` and the `rpm` about the vertical that replace their own."""
    if not any(name in runs.parameters for name in (SEED.name, QUATERNION[0], SPIN[2])):
        return runs
    attitude, _ = attitude_and_spin(NUMPY, runs)
    is_turned = is_stated(runs, SEED.name) | is_stated(runs, QUATERNION[0])
    found = {
        "tilt": np.where(is_turned, np.degrees(attitude.tilt(NUMPY)), runs["tilt"]),
        "rpm": launch_rpm(runs.parameters),
    }
    return replace(runs, parameters={**runs.parameters, **found})


def replaced(runs: Runs) -> dict[str, str]:
    """The parameters that have no effect in any of these runs, and what replaces each."""

    def all_stated(*names: str) -> Flags:
        return np.all([is_stated(runs, name) for name in names], axis=0)

    is_posed, has_velocity, has_spin = (all_stated(*it) for it in (QUATERNION, VELOCITY, SPIN))
    is_turned = is_posed | all_stated(SEED.name)
    attitude = "start.qw" if is_posed.any() else SEED.name
    about_vertical = runs["spin_axis"] == "vertical"
    found = {
        "tilt": (is_turned, attitude),
        "phase": (is_turned, attitude),
        SEED.name: (is_posed, attitude),
        "rpm": (has_spin | (all_stated("start.wz") & about_vertical), "start.wz"),
        "rpm_x": (has_spin, "start.wx"),
        "rpm_y": (has_spin, "start.wy"),
        "spin_axis": (has_spin, "start.wz"),
        "drop": (all_stated("start.z"), "start.z"),
        "push": (has_velocity | (all_stated("start.vx") & (runs["slope"] == 0)), "start.vx"),
        "release": (has_velocity, "start.vx"),
    }
    return {name: other for name, (where, other) in found.items() if where.all()}
