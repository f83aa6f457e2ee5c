"""Which points of a sampled top are on the floor, as far as its step can tell."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sweep.models.backend import Columns
from sweep.models.rigid.kinematics import Kinematics, from_samples
from sweep.models.top.geometry.contacts import ContactGeometry
from sweep.models.top.launch import geometry_at
from sweep.models.top.spatial import Twist
from sweep.models.top.state import Top
from sweep.models.vectors import Vec3

CHATTER = 0.03  # m/s; a point that is pressed hard to the floor may be sampled this fast
ROUNDING = 1e-6  # of the body's reach: what float32 may leave of a gap


class Touch(NamedTuple):
    """The body's contacts at each sample."""

    motion: Kinematics  # in the floor's frame
    geometry: ContactGeometry
    velocities: list[Vec3]  # each in its contact's frame
    lasting: NDArray[np.bool_]  # by contact and sample: it is on the floor, and stays there
    striking: NDArray[np.bool_]  # by sample: it is within a step of an impact


def touch(top: Top, reach: float, samples: Columns) -> Touch:
    """`top` has one run, which all the samples are of."""
    position, orientation, velocity, spin = motion = top.floor.from_world(from_samples(samples))
    geometry = geometry_at(top, position, orientation)
    twist = Twist(*map(geometry.frame.from_parent, (velocity, spin)))
    velocities = [contact.velocity(twist) for contact in geometry.contacts]
    gaps = np.array([contact.gap for contact in geometry.contacts])
    rises = np.array([each.z for each in velocities])
    # A point that bears weight hovers by up to what it would fall in one step.
    hover = top.fall * top.dt + ROUNDING * reach
    near, fast = gaps < hover, np.abs(rises) > CHATTER + top.fall
    lasting = near & ~fast
    # While one point bears the top, another's impact spoils the force from just before it.
    imminent = lasting.any(axis=0) & ~lasting & (gaps + rises * top.dt < hover)
    striking = ((near & fast) | imminent).any(axis=0)
    return Touch(motion, geometry, velocities, lasting, striking)
