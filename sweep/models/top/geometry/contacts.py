"""Contact geometry: each contact's gap, point and frame, and the body's effective mass there.

A shape gives the lowest point of each of its parts, by its support function, and the floor says
which direction is down for that part. The rest of the step knows neither.
"""

from typing import NamedTuple

import numpy as np

from sweep.models.backend import NUMPY, Backend, Scalar
from sweep.models.top.geometry.frames import Frame, Spatial, SurfacePoint, Tracking
from sweep.models.top.state import Impulses, Top
from sweep.models.vectors import Quaternion, Symmetric, Vec3, is_zero


class Contact(NamedTuple):
    gap: Scalar
    arm: Vec3  # from the centre of mass
    frame: Frame  # its z is the floor's normal
    radii: Symmetric  # of curvature, relative to the floor's

    def velocity(self, twist: Spatial) -> Vec3:
        """The velocity of the contact point, in its own frame: the contact Jacobian."""
        return self.frame.from_parent(twist.linear + twist.angular.cross(self.arm))

    def spatial(self, impulse: Vec3) -> Spatial:
        """An impulse in the contact's frame, about the centre of mass: the Jacobian's transpose."""
        linear = self.frame.to_parent(impulse)
        return Spatial(linear, self.arm.cross(linear))


class Delassus(NamedTuple):
    """A contact's Delassus (inverse effective mass) matrix, with the normal row eliminated."""

    normal_mass: Scalar
    coupling: Vec3  # the normal impulse that a unit one along x or y stands in for
    tangent: Symmetric  # the inverse effective mass, while the floor holds the point's height


class ContactGeometry(NamedTuple):
    """The contacts and the inertia at a pose, in a `frame` whose z is the normal under the body."""

    frame: Frame
    contacts: tuple[Contact, ...]
    inverse_inertia: Symmetric
    tracking: Tracking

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
        total = Spatial(Vec3(), impulses.couple)
        for contact, impulse in zip(self.contacts, impulses.contacts, strict=True):
            total = total.plus(contact.spatial(impulse))
        return total


def contact_geometry(
    xp: Backend, top: Top, position: Vec3, orientation: Quaternion, last: Tracking
) -> ContactGeometry:
    floor, axes = top.floor, Frame.of(orientation)
    offset = axes.to_parent(top.offset)
    height, ground = floor.under(xp, position - offset)  # of the shape's origin
    heading, posed, tracking = top.shape.pose(xp, axes.seen_from(ground), last)
    frame = heading.within(ground)
    curved = not is_zero(floor.curvature) or any(law.needs_curvature for law in top.friction.laws)

    def lowest(frames: list[Frame]) -> list[SurfacePoint]:
        return top.shape.lowest(xp, posed, frames, last, curved)

    (frames, found), contacts = floor.nearest(xp, top.shape.contacts, lowest), []
    for own, each in zip(frames, found, strict=True):
        point = own.to_parent(each.point)
        gap, normal = floor.under(xp, point + Vec3(z=height))
        arm = point - frame.from_parent(offset)
        contacts.append(Contact(gap, arm, normal, floor.relative_radii(xp, each.radii)))
    if tracking.corners:
        tracking = tracking._replace(corners=tuple(each.corner for each in found))
    # Spin about its axis changes nothing of a balanced body's inertia, and `posed` has more zeros.
    inverse = top.inverse_inertia.tensor(axes.seen_from(frame) if top.asymmetric else posed)
    return ContactGeometry(frame, tuple(contacts), inverse, tracking)


def geometry_at(
    top: Top, position: Vec3, orientation: Quaternion, xp: Backend = NUMPY
) -> ContactGeometry:
    """The contact geometry at a pose that no step has led to."""
    tracking = top.shape.start_tracking(np.zeros(np.shape(orientation.w)))
    return contact_geometry(xp, top, position, orientation, tracking)
