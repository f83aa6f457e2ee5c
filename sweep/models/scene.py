"""What a model gives the replay: the things to draw and to read out, as data."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sweep.bodies.mass import Triangles
from sweep.models.backend import Columns, Floats


class Poses(NamedTuple):
    """Where a solid is, with a row for each instant."""

    position: Floats  # (n, 3)
    rotation: Floats  # (n, 3, 3), from the solid's frame to the world's
    turn_rate: Floats  # (n,), rad/s


class Terrain(NamedTuple):
    """A floor through the origin: a plane, or the lower half of a sphere."""

    radius: float = 0.0  # 0 is flat
    slope: float = 0.0  # radians, falling toward +x

    def height(self, x: Floats, y: Floats) -> Floats:
        """NaN beyond a bowl."""
        return -self.depth_along(
            np.stack(np.broadcast_arrays(x, y, 0), axis=-1), np.array([0, 0, -1])
        )

    @np.errstate(invalid="ignore", divide="ignore")
    def depth_along(self, origins: Floats, way: Floats) -> Floats:
        """How far along a unit vector each ray passes out through the floor, or NaN."""
        normal = np.array([np.sin(self.slope), 0, np.cos(self.slope)])
        if not self.radius:
            return origins @ normal / np.where(way @ normal < 0, -way @ normal, np.nan)
        inward = self.radius * normal - origins
        return inward @ way + np.sqrt(
            (inward @ way) ** 2 - (inward**2).sum(axis=-1) + self.radius**2
        )


LEVEL = Terrain()


@dataclass(frozen=True, eq=False)
class SolidScene:
    """A solid over a floor: its section turned about its z axis, or else its triangles."""

    section: tuple[Floats, ...]  # closed (n, 2) loops of (r ≥ 0, z), matter on their left
    poses: Callable[[Columns], Poses]  # from rows of the trajectory
    grain: float = 0.0  # steps in the section up to this long are lit as one smooth slope
    triangles: Triangles | None = None
    terrain: Terrain = LEVEL


@dataclass(frozen=True, eq=False)
class FlatScene:
    """Discs of one radius among walls, in a plane that is seen face on."""

    bounds: Floats  # (2, 2): the least x and y to show, over the greatest
    radius: float
    wall: Callable[[float], Floats]  # a line of (n, 2) points, at a time
    centres: Callable[[Columns], Floats]  # (rows, discs, 2); NaN for a disc that is out of sight
    trail: Callable[[Columns], Floats]  # for each row, how many seconds of path to show before it


@dataclass(frozen=True, eq=False)
class CloudScene:
    """Points or spheres, which are read from the run's snapshots."""

    walls: Floats | None  # (2, 3): the least x, y and z, over the greatest; infinite where open
    bonds: NDArray[np.intp]  # the points that are joined to the next
    upright: bool  # z is up, so it is seen from the side; or else from above


class Snapshots(NamedTuple):
    times: Floats
    read: Callable[[int], Columns]  # the points at one of those, by its index


# Each kind of scene has a painter in `sweep.replay.animation`.
Scene = SolidScene | FlatScene | CloudScene


def finite_rows(samples: Columns) -> Columns:
    finite = np.isfinite(list(samples.values())).all(axis=0)
    return {name: column[finite] for name, column in samples.items()}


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
    def fill_in(self, samples: Columns) -> Columns:
        """These rows, and enough between them that each column is straight from row to row."""

    @abstractmethod
    def still(self, samples: Columns) -> NDArray[np.bool_]:
        """For each row, whether nothing moves enough to be seen."""
