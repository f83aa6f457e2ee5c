"""Contact geometry: each contact's gap, point and frame, and the body's effective mass there.

A shape gives the lowest point of each of its parts, by its support function, and the floor says
which way is down for that part. The rest of the step knows neither.
"""

from typing import NamedTuple

from sweep.models.backend import Backend, Scalar
from sweep.models.top.flight import inverse_tensor
from sweep.models.top.geometry.frames import Frame, SurfacePoint, Tracking
from sweep.models.top.spatial import SpatialImpulse, Twist
from sweep.models.top.state import Impulses, Top
from sweep.models.vectors import Quaternion, Symmetric, Vec3, is_zero


class Contact(NamedTuple):
    gap: Scalar
    arm: Vec3  # from the centre of mass
    frame: Frame  # its z is the floor's normal
    radii: Symmetric  # of curvature, relative to the floor's

    def velocity(self, twist: Twist) -> Vec3:
        """In its own frame, as its impulse is."""
        return self.frame.from_parent(twist.at(self.arm))

    def push(self, impulse: Vec3) -> SpatialImpulse:
        return SpatialImpulse.at(self.arm, self.frame.to_parent(impulse))


class Delassus(NamedTuple):
    """How a point's velocity answers an impulse there, with the normal direction eliminated."""

    normal_mass: Scalar
    coupling: Vec3  # the normal impulse that a unit one along x or y stands in for
    tangent: Symmetric  # the inverse effective mass, while the floor holds the point's height


class ContactGeometry(NamedTuple):
    """A pose as the floor sees it, in `frame`, whose z is the floor's normal under the body."""

    frame: Frame
    contacts: tuple[Contact, ...]
    inverse_inertia: Symmetric
    tracking: Tracking

    def response(self, push: SpatialImpulse) -> Twist:
        return Twist(push.linear, self.inverse_inertia.times(push.angular))

    def delassus(self, contact: Contact) -> Delassus:
        x, y, up = (contact.arm.cross(axis) for axis in contact.frame)
        turn = self.inverse_inertia.times
        normal_mass, cross = 1 / (1 + up.dot(turn(up))), Vec3(x.dot(turn(up)), y.dot(turn(up)))
        free = Symmetric(1 + x.dot(turn(x)), 1 + y.dot(turn(y)), xy=x.dot(turn(y)))
        return Delassus(normal_mass, cross * normal_mass, free.plus_outer(cross, -normal_mass))

    def total(self, impulses: Impulses) -> SpatialImpulse:
        push = SpatialImpulse(Vec3(), impulses.couple)
        for contact, impulse in zip(self.contacts, impulses.contacts, strict=True):
            push = push.plus(contact.push(impulse))
        return push


def contact_geometry(
    xp: Backend, top: Top, position: Vec3, orientation: Quaternion, last: Tracking
) -> ContactGeometry:
    floor, axes = top.floor, Frame.of(orientation)
    offset = axes.to_parent(top.offset)
    height, ground = floor.under(xp, position - offset)  # of the shape's origin
    heading, posed, tracking = top.shape.pose(xp, axes.seen_from(ground), last)
    frame = heading.within(ground)
    curved = not all(map(is_zero, (top.hertz, top.contour_friction, floor.curvature)))

    def lowest(frames: list[Frame]) -> list[SurfacePoint]:
        return top.shape.lowest(xp, posed, frames, last, curved)

    (frames, found), contacts = floor.nearest(xp, top.shape.contacts, lowest), []
    for own, each in zip(frames, found, strict=True):
        point = own.to_parent(each.point)
        gap, normal = floor.under(xp, point + Vec3(z=height))
        arm = point - frame.from_parent(offset)
        contacts.append(Contact(gap, arm, normal, floor.relative(xp, each.radii)))
    if tracking.corners:
        tracking = tracking._replace(corners=tuple(each.corner for each in found))
    # Spin about its axis changes nothing of a balanced body's inertia, and `posed` has more zeros.
    inverse = inverse_tensor(top.inverse_inertia, axes.seen_from(frame) if top.lopsided else posed)
    return ContactGeometry(frame, tuple(contacts), inverse, tracking)
