"""A rigid body's pose and velocities: to and from a row of its trajectory, and its rates."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sweep.models.backend import NUMPY, Backend, Columns, Sample, Scalar
from sweep.models.spec import Column
from sweep.models.vectors import Quaternion, Vec3

RPM = np.pi / 30  # rad/s

# Position, orientation, velocity and angular velocity.
Kinematics = tuple[Vec3, Quaternion, Vec3, Vec3]

_COLUMNS = (("x", "y", "z"), ("qw", "qx", "qy", "qz"), ("vx", "vy", "vz"), ("wx", "wy", "wz"))

VERTICAL = 1e-6  # radians; an axis nearer to the vertical than this has no precession

RATES: tuple[Column, ...] = (
    Column("spin_rpm", "rpm", "spin about the vertical", aliases=("spin", "rpm")),
    Column("axial_rpm", "rpm", "spin about the body's own axis"),
    Column(
        "precession_rpm",
        "rpm",
        "rate at which the axis goes round the vertical",
        aliases=("precession",),
    ),
    *(Column(f"w{axis}_body", "rad/s", f"angular velocity, body {axis}") for axis in "xyz"),
)


def tilted(tilt: Scalar, xp: Backend = NUMPY) -> Quaternion:
    """The orientation that leans toward x by `tilt` degrees. Two sines keep 0° and 180° exact."""
    none, radians = xp.numpy.zeros_like(tilt), xp.numpy.radians
    return Quaternion(xp.sin(radians(180 - tilt) / 2), none, xp.sin(radians(tilt) / 2), none)


def to_sample(xp: Backend, now: Kinematics, energy: Scalar) -> Sample:
    _, orientation, _, _ = now
    sample: Sample = {}
    for names, part in zip(_COLUMNS, now, strict=True):
        sample.update(zip(names, part, strict=True))
    return sample | {"tilt_deg": orientation.tilt(xp) * (180 / np.pi), "energy": energy}


def from_samples(samples: Mapping[str, NDArray[Any]]) -> Kinematics:
    position, orientation, velocity, spin = (
        [np.asarray(samples[name], np.float64) for name in names] for names in _COLUMNS
    )
    return Vec3(*position), Quaternion(*orientation).normalized(NUMPY), Vec3(*velocity), Vec3(*spin)


def rates(samples: Columns) -> Columns:
    """The columns of RATES, which need no knowledge of the dynamics."""
    _, orientation, _, spin = from_samples(samples)
    axis = orientation.z_axis
    leaning = np.where(axis.horizontal.squared > VERTICAL**2, axis.horizontal.squared, np.nan)
    return {
        "spin_rpm": spin.z / RPM,
        "axial_rpm": spin.dot(axis) / RPM,
        "precession_rpm": axis.cross(spin.cross(axis)).z / leaning / RPM,
        "wx_body": spin.dot(orientation.x_axis),
        "wy_body": spin.dot(orientation.y_axis),
        "wz_body": spin.dot(axis),
    }
