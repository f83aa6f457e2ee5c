"""Friction at one contact."""

from math import asin, hypot, pi, sqrt

import numpy as np

STRIBECK_SPEED = 0.001  # m/s, unless the launch states one

# A quadrature over half of the unit disc, weighted by Hertz's pressure. The radius is sin(angle).
_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(24)
_ANGLES, _AZIMUTHS = np.meshgrid((_NODES + 1) * pi / 4, (np.arange(24) + 0.5) * pi / 24)
_X, _Y = (np.sin(_ANGLES) * part(_AZIMUTHS) for part in (np.cos, np.sin))
_LOADS = np.sin(_ANGLES) * np.cos(_ANGLES) ** 2 * _WEIGHTS
_LOADS /= _LOADS.sum()


def contensou(s):
    """The force and the torque on Contensou's patch, at slip s in units of its rim's speed."""
    if s <= 1:
        return 3 * pi / 32 * (4 * s - s**3), 3 * pi / 128 * (8 - 8 * s**2 + 3 * s**4)
    if s > 50:  # the closed forms cancel, and the series are good to 1e-8
        return 1 - 1 / (10 * s**2) - 3 / (280 * s**4), 1 / (5 * s) + 1 / (70 * s**3)
    angle, root = asin(1 / s), sqrt(s**2 - 1)
    force = 3 / 16 * (s * (4 - s**2) * angle + (s**2 + 2) * root / s)
    return force, 3 / 64 * ((8 + 8 * s**2 - s**4) * angle + (s**2 + 14) * root) - s * force


def excess(launch, speed):
    """How far the coefficient at a slip speed is above `friction`."""
    static = launch.friction if launch.static_friction is None else launch.static_friction
    fall = np.exp(-(np.minimum(speed / (launch.stribeck_speed or STRIBECK_SPEED), 20) ** 2))
    return (static - launch.friction) * fall + (launch.viscous_friction or 0) * speed


def excess_on_patch(launch, slip, rim_speed):
    """The force and the torque of that excess, with each point of the patch at its own speed."""
    along, across = slip + rim_speed * _X, rim_speed * _Y
    speed = np.hypot(along, across)
    drag = _LOADS * excess(launch, speed) / speed
    return float((drag * along).sum()), float((drag * (along * _X + across * _Y)).sum())


def resistances(launch, creep, slip, pivot, roll, depth):
    """Force over slip, and torque over the rates of pivoting and of rolling, for a unit load.

    No speed counts as less than `creep`, which keeps all three finite when the contact sticks.
    """
    slip, patch = hypot(slip, creep), launch.patch_radius
    rim_speed = hypot(patch * pivot, creep)
    force, torque = contensou(slip / rim_speed) if patch else (1, 0)
    force, torque = launch.friction * force, launch.friction * torque
    if launch.static_friction is not None or launch.viscous_friction:
        more = excess_on_patch(launch, slip, rim_speed) if patch else (excess(launch, slip), 0)
        force, torque = force + more[0], torque + more[1]
    return (
        force / hypot(slip, launch.slip_speed),
        torque * patch**2 / rim_speed,
        launch.rolling_friction / hypot(roll, creep / depth),
    )
