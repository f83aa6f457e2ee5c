"""What a run is given, and how finely it is solved."""

from dataclasses import dataclass
from math import cos, pi, radians, sin

import numpy as np

RPM = 30 / pi  # in 1 rad/s
# The state: the unit axis, the angular velocity, and the velocity and height of the centre of mass.
AXIS, SPIN, VELOCITY, HEIGHT = slice(0, 3), slice(3, 6), slice(6, 9), 9
MOTION = slice(3, 9)  # both velocities


@dataclass(frozen=True)
class Launch:
    """The names, units and defaults are those of sweep's parameters."""

    rpm: float = 750
    tilt: float = 5
    spin_axis: str = "vertical"
    drop: float = 0
    push: float = 0
    friction: float = 0.5
    static_friction: float | None = None  # None leaves each of these three unstated
    stribeck_speed: float | None = None
    viscous_friction: float | None = None
    restitution: float = 0.5
    patch_radius: float = 0.0005
    slip_speed: float = 0
    rolling_friction: float = 0
    gravity: float = 9.81

    def state(self, solid):
        axis = np.array([sin(radians(self.tilt)), 0, cos(radians(self.tilt))])
        spin = self.rpm / RPM * {"vertical": np.array([0, 0, 1]), "body": axis}[self.spin_axis]
        return np.array([*axis, *spin, self.push, 0, 0, solid.resting_height(axis[2]) + self.drop])


@dataclass(frozen=True)
class Accuracy:
    tolerance: float  # of the integrator, relative
    creep: float  # m/s: sticking is the limit of a creep of this order


COARSE, FINE = Accuracy(1e-9, 1e-6), Accuracy(1e-11, 1e-7)
