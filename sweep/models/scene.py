"""What a model gives the replay: the things to draw and the numbers to show, as data."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from sweep.bodies.mass import Triangles
from sweep.models.backend import Columns, Flags, Floats, Indices


class Poses(NamedTuple):
    """A solid's position and orientation, with a row for each instant."""

    position: Floats  # (n, 3)
    rotation: Floats  # (n, 3, 3), from the solid's frame to the world's
    turn_rate: Floats  # (n,), rad/s


class Terrain(NamedTuple):
    """A floor through the origin: a plane, or the lower half of a sphere."""

    radius: float = 0.0  # 0 is flat
    slope: float = 0.0  # radians, falling toward +x

    def height(self, x: Floats, y: Floats) -> Floats:
        """The floor's z at these points, or NaN outside a bowl."""
        origins = np.stack(np.broadcast_arrays(x, y, 0), axis=-1)
        return -self.ray_distance(origins, np.array([0, 0, -1]))

    @np.errstate(invalid="ignore", divide="ignore")
    def ray_distance(self, origins: Floats, direction: Floats) -> Floats:
        """Ray casting: the distance along a unit vector from each origin to the floor, or NaN."""
        normal = np.array([np.sin(self.slope), 0, np.cos(self.slope)])
        if not self.radius:
            return origins @ normal / np.where(direction @ normal < 0, -direction @ normal, np.nan)
        to_centre = self.radius * normal - origins
        along = to_centre @ direction
        return along + np.sqrt(along**2 - (to_centre**2).sum(axis=-1) + self.radius**2)


LEVEL = Terrain()


@dataclass(frozen=True, eq=False)
class SolidScene:
    """A solid over a floor: a mesh of `triangles`, or else `section` revolved about its z axis."""

    section: tuple[Floats, ...]  # closed (n, 2) loops of (r ≥ 0, z), with the solid to their left
    poses: Callable[[Columns], Poses]  # from rows of the trajectory
    grain: float = 0.0  # the length over which normals are smoothed, to hide a drawing's staircase
    triangles: Triangles | None = None
    terrain: Terrain = LEVEL


@dataclass(frozen=True, eq=False)
class FlatScene:
    """Discs of one radius among walls, in a plane that is seen face on."""

    bounds: Floats  # (2, 2): the lower and the upper corner of the view
    radius: float
    wall: Callable[[float], Floats]  # from a time to a polyline of (n, 2) points
    centres: Callable[[Columns], Floats]  # (rows, discs, 2); NaN for a disc that is out of sight
    trail: Callable[[Columns], Floats]  # for each row, how many seconds of path to show before it


@dataclass(frozen=True, eq=False)
class CloudScene:
    """Points or spheres, which are read from the run's snapshots."""

    walls: Floats | None  # (2, 3): the lower and the upper corner of a box; infinite where open
    bonds: Indices  # the indices of the points that are joined to the next point
    upright: bool  # whether z is up, so that the camera looks from the side and not from above


class Snapshots(NamedTuple):
    times: Floats
    read: Callable[[int], Columns]  # the points at the time with this index


# Each kind of scene has a painter in `sweep.replay.animation`.
Scene = SolidScene | FlatScene | CloudScene


class Readout(NamedTuple):
    """A number under the picture."""

    template: str  # tilt {:5.1f} deg
    read: Callable[[Columns], Floats]


class Timeline(NamedTuple):
    """The column of the trajectory that the timeline draws."""

    label: str
    column: str
    limits: tuple[float, float] | None = None  # None fits the run


class Drawing(ABC):
    """How to show one run. `samples` are consecutive rows of its trajectory, with their `t`."""

    readouts: tuple[Readout, ...]
    timeline: Timeline

    @property
    @abstractmethod
    def scene(self) -> Scene: ...

    @abstractmethod
    def resample(self, samples: Columns) -> Columns:
        """These rows, with enough added between them for linear interpolation to be accurate."""

    @abstractmethod
    def still(self, samples: Columns) -> Flags:
        """For each row, whether nothing moves enough to be seen."""


def finite_rows(samples: Columns) -> Columns:
    finite = np.isfinite(list(samples.values())).all(axis=0)
    return {name: column[finite] for name, column in samples.items()}
