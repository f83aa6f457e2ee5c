"""What gravity and the air give a body in one step. `bodies/air.py` has the laws of drag."""

from sweep.models.backend import Backend
from sweep.models.top.flight import angular_velocity
from sweep.models.top.geometry.frames import Frame
from sweep.models.top.spatial import SpatialImpulse
from sweep.models.top.state import Air, State, Top
from sweep.models.vectors import Symmetric, Vec3


def ambient_impulse(xp: Backend, top: Top, state: State, frame: Frame) -> SpatialImpulse:
    torque = frame.from_parent(state.momentum) * -top.drag
    if top.air:
        axes = Frame.of(state.orientation)
        loss = _air_loss(xp, top.air, axes.from_parent(angular_velocity(top, state)))
        torque = torque - frame.from_parent(axes.to_parent(loss))
    return SpatialImpulse(frame.from_parent(top.floor.up * -top.fall), torque)


def _air_loss(xp: Backend, air: Air, spin: Vec3) -> Vec3:
    """A spin about one of the body's axes meets just that axis's torque, and others a blend."""
    shear = air.viscous + air.boundary_layer * xp.sqrt(xp.sqrt(spin.squared))
    fanning = Symmetric(*air.pressure).times(spin)
    return Symmetric(*shear).times(spin) + fanning * xp.sqrt(fanning.dot(spin))
