"""What shapes, a drawing and a mesh all come to, before measured values replace computed ones."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Any, NamedTuple

import numpy as np

from sweep.bodies.hull import Hull
from sweep.bodies.mass import Floats, MassProperties
from sweep.bodies.outline import Support, outline_depths
from sweep.bodies.triangles import Triangles


class Mark(NamedTuple):
    """A ring of a drawing. Columns count from 1, and rows from 0 at the lowest."""

    column: int
    row: int
    heavy: bool


@dataclass(frozen=True, eq=False)
class Geometry:
    """In the frame of the body's file.

    The floor meets `supports` if the convex hull is round, and `hull` if not. The eye and the air
    meet `section` if the whole surface is round, and `triangles` if not.
    """

    supports: tuple[Support, ...] = ()
    section: tuple[Floats, ...] = ()
    triangles: Triangles | None = None
    fit_hull: Callable[[], Hull] | None = None  # it can take a second, and many commands need none

    @cached_property
    def hull(self) -> Hull | None:
        return self.fit_hull() if self.fit_hull else None

    def depths(self, ways: Floats) -> Floats:
        """The support function, for unit vectors."""
        if self.hull:
            return self.hull.depths(ways)
        return outline_depths(self.supports, np.hypot(ways[:, 0], ways[:, 1]), -ways[:, 2])

    @cached_property
    def bounds(self) -> Floats:
        """The least x, y and z, over the greatest."""
        if self.triangles:
            return np.array([each(self.triangles.vertices, axis=0) for each in (np.min, np.max)])
        r, z = np.vstack(self.section).T
        return np.array([[-r.max(), -r.max(), z.min()], [r.max(), r.max(), z.max()]])

    def volumes(self) -> list[float]:
        """Of each part, and negative ones for its hollows."""
        if self.triangles:
            return [volume for volume, _ in self.triangles.shells()]
        return list(map(turned_volume, self.section))


class Solid(NamedTuple):
    properties: MassProperties
    geometry: Geometry
    marks: tuple[Mark, ...] = ()


def turned_volume(loop: Floats) -> float:
    (r0, z0), (r1, z1) = loop[:-1].T, loop[1:].T
    return float(np.pi / 3 * ((r0 * r0 + r0 * r1 + r1 * r1) @ (z1 - z0)))


def turned_properties(loops: Sequence[Floats]) -> MassProperties:
    """At density 1, as a signed sum of discs along the boundary. Three nodes make it exact."""
    nodes, weights = np.polynomial.legendre.leggauss(3)
    starts, ends = (np.vstack([it[part] for it in loops]) for part in (np.s_[:-1], np.s_[1:]))
    r, z = starts.T[..., None] + (ends - starts).T[..., None] * (1 + nodes) / 2
    masses = np.pi * r**2 * np.outer(ends[:, 1] - starts[:, 1], weights / 2)
    return MassProperties.of_rings(masses, r**2 / 2, z)


def whole_section(loops: Sequence[Floats]) -> Any:
    """Both halves, as a shapely region."""
    import shapely

    halves = [
        reduce(shapely.symmetric_difference, shapely.make_valid(polygons))
        for side in (1, -1)
        if (polygons := [shapely.polygons(loop * [side, 1]) for loop in loops])
    ]
    return shapely.union_all(halves)


def loops_of(region: Any) -> tuple[Floats, ...]:
    """The boundary of a shapely region as loops that end where they began, matter on the left."""
    import shapely
    from shapely.geometry.polygon import orient

    polygons = [orient(part) for part in shapely.get_parts(region) if part.area > 0]
    return tuple(shapely.get_coordinates(ring) for ring in shapely.get_rings(polygons))
