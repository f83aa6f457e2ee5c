"""A hull as corners, ellipsoids and smooth splines, dealt to the contacts that they make."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from sweep.bodies.hull.convex import Convex, Flat, depths, flats_of
from sweep.bodies.hull.spline import RESOLUTION, spline_depths
from sweep.bodies.mass import Floats


class Ellipsoid(NamedTuple):
    center: Floats
    squared: Floats  # the matrix whose eigenvalues are the squares of its semi-axes

    def depths(self, ways: Floats) -> Floats:
        return ways @ self.center + np.sqrt((ways @ self.squared * ways).sum(axis=1))


class Slot(NamedTuple):
    """The parts of which one contact takes the lowest."""

    corners: Floats
    ellipsoids: tuple[Ellipsoid, ...] = ()
    spline: Floats | None = None  # of the whitened hull


@dataclass(frozen=True, eq=False)
class Hull:
    """In the frame of the body's file."""

    convex: Convex
    slots: tuple[Slot, ...]
    resolution = RESOLUTION

    @cached_property
    def flats(self) -> list[Flat]:
        return flats_of(self.convex)

    def depths(self, ways: Floats) -> Floats:
        """The support function."""
        return np.max([self.slot_depths(slot, ways) for slot in self.slots], axis=0)

    def slot_depths(self, slot: Slot, ways: Floats) -> Floats:
        found = [each.depths(ways) for each in slot.ellipsoids]
        if len(slot.corners):
            found.append(depths(slot.corners, ways))
        if slot.spline is not None:
            whitened = spline_depths(slot.spline, ways @ self.convex.stretch)
            found.append(ways @ self.convex.center + whitened)
        return np.max(found, axis=0)
