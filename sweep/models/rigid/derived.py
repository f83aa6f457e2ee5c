"""What follows from any rigid body's pose and angular velocity, whatever its dynamics."""

import numpy as np

from sweep.models.backend import Columns
from sweep.models.rigid.kinematics import RPM, from_samples
from sweep.models.spec import Column

VERTICAL = 1e-6  # radians; an axis nearer to the vertical than this leans no way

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


def rates(samples: Columns) -> Columns:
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
