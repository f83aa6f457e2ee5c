"""Contact geometry: each contact's gap, point and frame, and the body's effective mass there.

A shape gives the lowest point of each of its parts, by its support function, and the floor says
which direction is down for that part. The rest of the step knows neither.
"""

from typing import NamedTuple

import numpy as np

from sweep.models.backend import NUMPY, Backend, Scalar
from sweep.models.top.geometry.frames import Cache, Frame, Spatial, SurfacePoint
from sweep.models.top.state import Impulses, State, Top
from sweep.models.vectors import Quaternion, Symmetric, Vec3, is_zero


class Contact(NamedTuple):
    gap: Scalar
    arm: Vec3  # from the centre of mass
    frame: Frame  # its z is the floor's normal
    radii: Symmetric  # of curvature, relative to the floor's

    def velocity(self, twist: Spatial) -> Vec3:
        """The velocity of the contact point, in `frame`: the contact Jacobian times a twist."""
        return self.frame.from_parent(twist.linear + twist.angular.cross(self.arm))

    def spatial(self, impulse: Vec3) -> Spatial:
        """A contact impulse as a spatial one about the centre of mass: the Jacobian transposed."""
        linear = self.frame.to_parent(impulse)
        return Spatial(linear, self.arm.cross(linear))


class Delassus(NamedTuple):
    """A contact's Delassus (inverse effective mass) matrix, as its Schur complement in z."""

    normal_mass: Scalar
    coupling: Vec3  # the normal impulse that a unit impulse along x or y is equivalent to
    tangent: Symmetric  # the inverse effective mass in x and y, at a fixed normal speed


class ContactGeometry(NamedTuple):
    """The contacts and the inertia at a pose, in a `frame` whose z is the normal under the body."""

    frame: Frame
    contacts: tuple[Contact, ...]
    axes: Frame  # the body's. Those of an axisymmetric one omit its spin, and so have more ZEROs
    inverse_inertia: Symmetric
    cache: Cache

    def response(self, impulse: Spatial) -> Spatial:
        """The change in velocity that an impulse makes."""
        return Spatial(impulse.linear, self.inverse_inertia.times(impulse.angular))

    def delassus(self, contact: Contact) -> Delassus:
        x, y, up = (contact.arm.cross(axis) for axis in contact.frame)
        turn = self.inverse_inertia.times
        normal_mass, cross = 1 / (1 + up.dot(turn(up))), Vec3(x.dot(turn(up)), y.dot(turn(up)))
        free = Symmetric(1 + x.dot(turn(x)), 1 + y.dot(turn(y)), xy=x.dot(turn(y)))
        return Delassus(normal_mass, cross * normal_mass, free.plus_outer(cross, -normal_mass))

    def total(self, impulses: Impulses) -> Spatial:
        """The resultant of the floor's impulses, about the centre of mass."""
        total = Spatial(Vec3(), impulses.couple)
        for contact, impulse in zip(self.contacts, impulses.contacts, strict=True):
            total = total.plus(contact.spatial(impulse))
        return total


def contact_geometry(
    xp: Backend, top: Top, position: Vec3, orientation: Quaternion, last: Cache
) -> ContactGeometry:
    floor, axes = top.floor, Frame.of(orientation)
    offset = axes.to_parent(top.offset)
    height, ground = floor.under(xp, position - offset)  # of the shape's origin
    heading, posed, cache = top.shape.pose(xp, axes.seen_from(ground), last)
    frame = heading.within(ground)
    curved = not is_zero(floor.curvature) or any(law.needs_curvature for law in top.friction.laws)

    def lowest(frames: list[Frame]) -> list[SurfacePoint]:
        return top.shape.lowest(xp, posed, frames, last, curved)

    (frames, found), contacts = floor.nearest(xp, top.shape.contacts, lowest), []
    for local, each in zip(frames, found, strict=True):
        point = local.to_parent(each.point)
        gap, normal = floor.under(xp, point + Vec3(z=height))
        arm = point - frame.from_parent(offset)
        contacts.append(Contact(gap, arm, normal, floor.relative_radii(xp, each.radii)))
    if cache.corners:
        cache = cache._replace(corners=tuple(each.corner for each in found))
    axes = axes.seen_from(frame) if top.asymmetric else posed
    return ContactGeometry(frame, tuple(contacts), axes, top.inverse_inertia.tensor(axes), cache)


def leaning_frame(xp: Backend, top: Top, state: State) -> Frame:
    """`ContactGeometry.frame` alone."""
    axes = Frame.of(state.orientation)
    _, ground = top.floor.under(xp, state.position - axes.to_parent(top.offset))
    return top.shape.pose(xp, axes.seen_from(ground), state.cache)[0].within(ground)


def geometry_at(
    top: Top, position: Vec3, orientation: Quaternion, xp: Backend = NUMPY
) -> ContactGeometry:
    """The contact geometry at a pose, with no cache from an earlier step."""
    cache = top.shape.start_cache(np.zeros(np.shape(orientation.w)))
    return contact_geometry(xp, top, position, orientation, cache)
