"""What the floor does to the particles under it.

A drawing has thousands of particles, and a step usually finds one or two of them under the floor.
The lowest point of a ring follows from the tilt alone, so one cheap pass picks out the rings that
reach the floor, and a loop then visits just those, however many they are. The sums are those over
every particle, at any depth.
"""

from typing import NamedTuple

import numpy as np

from sweep.models.backend import Backend, Scalar
from sweep.models.classic.state import Rings, State, Top
from sweep.models.vectors import TINY, Vec3


class Wrench(NamedTuple):
    force: Vec3
    torque: Vec3  # about the centre of mass
    depth: Scalar  # of the deepest particle


def ring_depths(rings: Rings, height: Scalar, cos_tilt: Scalar, sin_tilt: Scalar) -> Scalar:
    """How far under the floor each ring's circle reaches, with the centre of mass at `height`."""
    level = height[..., None] + rings.height * cos_tilt[..., None]
    return rings.radius * sin_tilt[..., None] - level


def floor_wrench(xp: Backend, top: Top, state: State) -> Wrench:
    axis = state.orientation.z_axis
    depths = ring_depths(top.rings, state.position.z, axis.z, xp.sqrt(axis.horizontal.squared))
    spare = depths.shape[-1] - 1
    touching = xp.where(depths > 0, np.arange(spare + 1, dtype=np.int32), spare)

    def next_ring(ring: Scalar) -> Scalar:
        return xp.min(xp.where(touching > ring[..., None], touching, spare))

    def add_ring(progress: tuple[Scalar, Wrench]) -> tuple[Scalar, Wrench]:
        ring, (force, torque, depth) = progress
        more = _ring_wrench(xp, top, state, ring)
        total = Wrench(force + more.force, torque + more.torque, xp.maximum(depth, more.depth))
        return next_ring(ring), total

    none = 0 * top.dt
    start = xp.min(touching), Wrench(Vec3(none, none, none), Vec3(none, none, none), none)
    return xp.while_loop(lambda progress: progress[0] < spare, add_ring, start)[1]


def _ring_wrench(xp: Backend, top: Top, state: State, ring: Scalar) -> Wrench:
    column, radius, height = (xp.pick(values, ring) for values in top.rings)
    cos, sin, filled = (xp.look_up(table.values, column) for table in top.particles)
    turned = state.orientation
    arm = (
        _for_each(turned.x_axis * radius) * cos
        + _for_each(turned.y_axis * radius) * sin
        + _for_each(turned.z_axis * height)
    )
    depth = xp.where(filled > 0, xp.maximum(-(state.position.z[..., None] + arm.z), 0.0), 0.0)
    force = _particle_force(xp, top, state, arm, depth)
    return Wrench(Vec3(*map(xp.sum, force)), Vec3(*map(xp.sum, arm.cross(force))), -xp.min(-depth))


def _particle_force(xp: Backend, top: Top, state: State, arm: Vec3, depth: Scalar) -> Vec3:
    """A damper on the vertical speed. Not being clamped, it holds a rising particle down."""
    velocity = _for_each(state.velocity) + _for_each(state.spin).cross(arm)
    inverse_inertia = _for_each(top.inverse_inertia)
    inverse_mass = 1 + inverse_inertia.x * arm.y * arm.y + inverse_inertia.y * arm.x * arm.x
    gain = ((1 + top.restitution) / top.tick)[..., None]
    load = xp.where(depth > 0, -gain * velocity.z / inverse_mass, 0.0)
    slip = velocity.horizontal
    friction = slip * (-top.friction[..., None] * load * xp.rsqrt(slip.squared + TINY))
    return friction + Vec3(z=load * (1 + depth / top.row_height[..., None]))


def _for_each(vector: Vec3) -> Vec3:
    """A vector of a run, shaped to meet the particles of one of its rings."""
    return Vec3(*(part[..., None] for part in vector))
