"""Motion with no force: the drift of the leapfrog, and the energy that it keeps.

A free symmetric top turns about its angular momentum L at |L|/I₁, and about its own axis at
(1/I₃ − 1/I₁)·L₃. The two commute, so the drift is exact at any step. A third moment of inertia
adds a turn about another principal axis, half before and half after (McLachlan's splitting, Phys.
Rev. Lett. 71, 3043).
"""

from sweep.models.backend import Backend, Scalar
from sweep.models.top.geometry.frames import Frame
from sweep.models.top.state import InverseInertia, State, Top
from sweep.models.vectors import Quaternion, Symmetric, Vec3


def drift(xp: Backend, top: Top, state: State, time: Scalar) -> State:
    position, lost = state.position.add(state.velocity * time, state.residues.position)
    return state._replace(
        position=position,
        orientation=turned(xp, top.inverse_inertia, state, time),
        residues=state.residues._replace(position=lost),
    )


def turned(xp: Backend, inverse: InverseInertia, state: State, time: Scalar) -> Quaternion:
    (distinct, *slight), momentum = _excesses(inverse), state.momentum

    def turn(orientation: Quaternion, axis: Vec3, extra: Scalar, time: Scalar) -> Quaternion:
        angle = momentum.dot(Frame.of(orientation).to_parent(axis)) * (extra * time)
        return orientation.after(Quaternion.turn(axis * angle))

    orientation = state.orientation
    for each in slight:
        orientation = turn(orientation, *each, time / 2)
    precession = Quaternion.turn(momentum * (inverse.base * time))
    orientation = precession.after(turn(orientation, *distinct, time))
    for each in slight:
        orientation = turn(orientation, *each, time / 2)
    return orientation.normalized(xp)


def _excesses(inverse: InverseInertia) -> list[tuple[Vec3, Scalar]]:
    """The principal axes about which the inverse inertia isn't the base, and by how much."""
    return list(zip(inverse.axes or (Vec3(z=1),), (inverse.extra, inverse.slight), strict=False))


def inverse_tensor(inverse: InverseInertia, axes: Frame) -> Symmetric:
    """In the frame that the body's axes are given in."""
    tensor = Symmetric(inverse.base, inverse.base, inverse.base)
    for axis, extra in _excesses(inverse):
        tensor = tensor.plus_outer(axes.to_parent(axis), extra)
    return tensor


def angular_velocity(top: Top, state: State) -> Vec3:
    spin, axes = state.momentum * top.inverse_inertia.base, Frame.of(state.orientation)
    for own, extra in _excesses(top.inverse_inertia):
        axis = axes.to_parent(own)
        spin = spin + axis * (state.momentum.dot(axis) * extra)
    return spin


def energy(top: Top, state: State, lead: Scalar) -> Scalar:
    return kinetic_energy(top, state) + potential_energy(top, state, lead)


def potential_energy(top: Top, state: State, lead: Scalar) -> Scalar:
    """At the instant of the velocities, which are `lead` seconds ahead of the pose."""
    return top.gravity * top.floor.up.dot(state.position + state.velocity * lead)


def kinetic_energy(top: Top, state: State) -> Scalar:
    turning, axes = state.momentum.squared * top.inverse_inertia.base, Frame.of(state.orientation)
    for axis, extra in _excesses(top.inverse_inertia):
        about = state.momentum.dot(axes.to_parent(axis))
        turning = turning + about * (about * extra)
    return (turning + state.velocity.squared) * 0.5
