"""A rigid body's pose and velocities, their columns in a trajectory, and its rates of rotation."""

from itertools import chain
from typing import NamedTuple

import numpy as np

from sweep.models.backend import NUMPY, Backend, Columns, Sample, Scalar
from sweep.models.spec import Column
from sweep.models.vectors import Quaternion, Vec3

RPM = np.pi / 30  # rad/s
GRAVITY = 9.81  # m/s², the default
VERTICAL = 1e-6  # radians; an axis nearer to the vertical than this has no precession

ORIENTATION = ("qw", "qx", "qy", "qz")
_COLUMNS = (("x", "y", "z"), ORIENTATION, ("vx", "vy", "vz"), ("wx", "wy", "wz"))
STATE = tuple(chain(*_COLUMNS))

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


class Kinematics(NamedTuple):
    position: Vec3  # of the centre of mass
    orientation: Quaternion
    velocity: Vec3
    spin: Vec3  # the angular velocity


def tilted(tilt: Scalar, xp: Backend = NUMPY) -> Quaternion:
    """A rotation about y by `tilt` degrees. Its cosine is a sine too, to be exact at 180°."""
    none, radians = xp.numpy.zeros_like(tilt), xp.numpy.radians
    return Quaternion(xp.sin(radians(180 - tilt) / 2), none, xp.sin(radians(tilt) / 2), none)


def to_sample(xp: Backend, now: Kinematics, energy: Scalar) -> Sample:
    sample = dict(zip(STATE, chain(*now), strict=True))
    return sample | {"tilt_deg": now.orientation.tilt(xp) * (180 / np.pi), "energy": energy}


def from_samples(samples: Columns) -> Kinematics:
    position, orientation, velocity, spin = (
        [np.asarray(samples[name], np.float64) for name in names] for names in _COLUMNS
    )
    unit = Quaternion(*orientation).normalized(NUMPY)
    return Kinematics(Vec3(*position), unit, Vec3(*velocity), Vec3(*spin))


def rates(samples: Columns) -> Columns:
    """Compute the columns of RATES, which follow from the kinematics alone."""
    _, orientation, _, spin = from_samples(samples)
    axis = orientation.z_axis
    sin2_tilt = np.where(axis.horizontal.squared > VERTICAL**2, axis.horizontal.squared, np.nan)
    return {
        "spin_rpm": spin.z / RPM,
        "axial_rpm": spin.dot(axis) / RPM,
        "precession_rpm": axis.cross(spin.cross(axis)).z / sin2_tilt / RPM,
        "wx_body": spin.dot(orientation.x_axis),
        "wy_body": spin.dot(orientation.y_axis),
        "wz_body": spin.dot(axis),
    }
