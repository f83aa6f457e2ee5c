"""The constants and the state of one top. Impulses, momenta and energies are per unit mass."""

from typing import NamedTuple

from sweep.models.backend import Scalar
from sweep.models.top.geometry.floor import Floor
from sweep.models.top.geometry.frames import Tracking
from sweep.models.top.geometry.hull import Hull
from sweep.models.top.geometry.outline import Outline
from sweep.models.vectors import Quaternion, Vec3


class InverseInertia(NamedTuple):
    """m/I about one principal axis, and how much more that is about the other two."""

    base: Scalar
    extra: Scalar  # about the axis whose moment differs most from the others
    slight: Scalar
    # Those two in the body's frame. A balanced solid of revolution has no others than its z.
    axes: tuple[Vec3, ...]


class Air(NamedTuple):
    """What the air takes in one kick at 1 rad/s, about each of the body's axes."""

    viscous: Vec3
    boundary_layer: Vec3
    pressure: Vec3  # to the power 2/3


class Top(NamedTuple):
    """What stays the same through a run. A term that is switched off is ZERO, or None."""

    dt: Scalar
    mass: Scalar
    inverse_inertia: InverseInertia
    shape: Outline | Hull
    offset: Vec3  # of the centre of mass from the shape's origin
    floor: Floor
    gravity: Scalar
    fall: Scalar  # the speed that gravity adds in one kick
    drag: Scalar  # the share of the angular momentum that `air_drag` takes in one kick
    air: Air | None
    friction: Scalar
    restitution: Scalar
    patch_radius: Scalar
    hertz: Scalar  # the cube of Hertz's patch radius, over the tip's radius and the normal impulse
    slip_speed: Scalar
    rolling_friction: Scalar
    contour_friction: Scalar
    leverage: Scalar  # the most speed that an impulse at one contact gives another, over its size
    extrapolation: Scalar  # the most further passes that the last one may stand for

    @property
    def lopsided(self) -> bool:
        return bool(self.inverse_inertia.axes)


class Impulses(NamedTuple):
    """What the floor gave in one kick, in the contacts' frames, where it varies slowly."""

    contacts: tuple[Vec3, ...]
    couple: Vec3  # against rolling (x, y) and pivoting (z)

    def scaled(self, factor: Scalar) -> "Impulses":
        return Impulses(tuple(each * factor for each in self.contacts), self.couple * factor)


class Stride(NamedTuple):
    """The drift after a kick, in steps. It is (1, 0) except around an impact."""

    span: Scalar
    lag: Scalar  # how far past a whole step it ends


class Residues(NamedTuple):
    """What rounding has left out so far. In float32, a step's loss of spin can be all of that."""

    position: Vec3
    velocity: Vec3
    momentum: Vec3


class State(NamedTuple):
    """The pose at a kick, and the velocities midway through the next drift. z is off the floor."""

    position: Vec3
    orientation: Quaternion
    velocity: Vec3
    momentum: Vec3  # angular, about the centre of mass
    impulses: Impulses
    gaps: tuple[Scalar, ...]  # of the contacts, at the kick
    stride: Stride
    residues: Residues
    tracking: Tracking
