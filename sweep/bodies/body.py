"""A resolved body: everything that the physics and the pictures need to know about one top."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, reduce
from typing import Any, NamedTuple

import numpy as np

from sweep.bodies.hull import Face, Hull, directions, resting_faces
from sweep.bodies.mass import Floats, MassProperties, Triangles
from sweep.bodies.outline import Support, outline_depths

# What shapes, a drawing and a mesh all come to, before measured values replace computed ones.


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


LEAST_RIM = 1e-3  # of the reach: a narrower flat end is a point
AZIMUTHS = np.radians(np.arange(0, 360, 15))


@dataclass(frozen=True, eq=False)
class Body:
    """A rigid body whose axis is z, in SI units.

    A round convex outline is a chain of rounded lobes with straight stretches between them, and
    only two neighbouring lobes can touch a flat floor at once. So the lobes are dealt alternately
    to two `supports`, one for each contact. At every tilt, the lower of the two supports' points is
    the body's lowest point. An outline of one lobe, such as a ball or an egg, has one support. A
    body whose outline isn't round has none, and a `hull` instead.
    """

    name: str
    mass: float
    center: Floats  # of mass, in the frame of the body's file
    inertia: Floats  # the tensor about it
    geometry: Geometry
    marks: tuple[Mark, ...] = ()  # empty unless the body is a drawing
    row_height: float = 0.0  # of a drawing
    launch: dict[str, float | str] = field(default_factory=dict)  # suggested parameters

    @property
    def center_of_mass(self) -> float:
        """Its z. The heights in `supports` and `section` count from it."""
        return float(self.center[2])

    @property
    def inertia_x(self) -> float:
        return float(self.inertia[0, 0])

    @property
    def inertia_y(self) -> float:
        return float(self.inertia[1, 1])

    @property
    def inertia_axial(self) -> float:
        return float(self.inertia[2, 2])

    @property
    def inertia_transverse(self) -> float:
        return (self.inertia_x + self.inertia_y) / 2

    @property
    def is_round(self) -> bool:
        """Whether it is so to the floor."""
        return bool(self.geometry.supports)

    @cached_property
    def imbalance(self) -> float:
        """How far its mass is from a solid of revolution's, as a share of its size or inertia."""
        even = np.diag([self.inertia_transverse, self.inertia_transverse, self.inertia_axial])
        uneven = abs(self.inertia - even).max() / even.max()
        return float(max(uneven, np.hypot(*self.center[:2]) / self.reach))

    @cached_property
    def supports(self) -> tuple[Support, ...]:
        return tuple(
            tuple(arc._replace(height=arc.height - self.center_of_mass) for arc in support)
            for support in self.geometry.supports
        )

    @property
    def parts(self) -> int:
        """How many pieces it is in, that don't touch."""
        return sum(volume > 0 for volume in self.geometry.volumes())

    @property
    def hull(self) -> Hull | None:
        return self.geometry.hull

    @cached_property
    def section(self) -> tuple[Floats, ...]:
        """A round surface, hollows included: closed loops of (r ≥ 0, z), matter on their left."""
        return tuple(loop - [0, self.center_of_mass] for loop in self.geometry.section)

    @cached_property
    def reach(self) -> float:
        """The greatest distance of the surface from the centre of mass."""
        if triangles := self.geometry.triangles:
            return float(np.linalg.norm(triangles.vertices - self.center, axis=1).max())
        r, z = np.vstack(self.section).T
        return float(np.hypot(r + np.hypot(*self.center[:2]), z).max())

    @cached_property
    def least_height(self) -> float:
        """Of the centre of mass on a flat floor, roughly."""
        ways = np.vstack([directions(200), np.linalg.eigh(self.inertia)[1].T])
        return float(self.depths(np.vstack([ways, -ways])).min())

    def depths(self, ways: Floats) -> Floats:
        """The support function about the centre of mass: its height, with each way down."""
        return self.geometry.depths(ways) - ways @ self.center

    def heights(self, tilts: Floats) -> Floats:
        """Of the centre of mass on the floor, at these tilts in radians: a mean over azimuths."""
        if self.is_round:
            return outline_depths(self.supports, np.sin(tilts), np.cos(tilts))
        return self.meridians(tilts).mean(axis=0)

    def meridians(self, tilts: Floats) -> Floats:
        """The same for each azimuth, or for a single one if all are alike."""
        if self.is_round and not self.center[:2].any():
            return self.heights(tilts)[None]
        x, y = np.outer(np.cos(AZIMUTHS), np.sin(tilts)), np.outer(np.sin(AZIMUTHS), np.sin(tilts))
        ways = np.stack(np.broadcast_arrays(x, y, -np.cos(tilts)), axis=-1)
        return self.depths(ways.reshape(-1, 3)).reshape(x.shape)

    @cached_property
    def rims(self) -> tuple[tuple[float, float], ...]:
        """Of a round body's two ends: the radius on which each stands, and its height."""
        nudge = 1e-6  # radians. On a flat end, the height grows as the radius times the tilt
        ends = self.heights(np.array([0, nudge, np.pi, np.pi - nudge])).reshape(2, 2)
        radii = (ends[:, 1] - ends[:, 0]) / nudge
        radii *= radii > LEAST_RIM * self.reach
        return tuple(zip(radii.tolist(), (ends[:, 0] * [-1, 1]).tolist(), strict=True))

    @cached_property
    def faces(self) -> tuple[Face, ...]:
        """The flat faces that it can rest on. They are numbered from 1, in this order."""
        if self.hull:
            return resting_faces(self.hull.convex, self.hull.flats, self.center)
        return tuple(
            Face((0.0, 0.0, side), abs(height))
            for side, (radius, height) in zip((-1.0, 1.0), self.rims, strict=True)
            if radius > np.hypot(*self.center[:2])
        )
