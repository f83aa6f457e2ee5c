"""A built body: everything that the physics and the pictures need to know about one top.

A *round* body is a solid of revolution about z. Its *section* is its cut by a half-plane through
the axis, hollows included, as closed loops of points (r ≥ 0, z) with the matter on their left.
A *depth* is a value of the support function: how far the body extends in a direction `down`.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, reduce
from typing import Any, NamedTuple

import numpy as np

from sweep.bodies.hull.contacts import Hull
from sweep.bodies.hull.convex import Face
from sweep.bodies.hull.support import down_directions, fibonacci_sphere
from sweep.bodies.mass import Floats, MassProperties, Triangles
from sweep.bodies.materials import Material, Tip
from sweep.bodies.outline import Support, outline_depths

MIN_RIM = 1e-3  # of the bounding radius: a narrower flat end counts as a point
AZIMUTHS = np.radians(np.arange(0, 360, 15))


class Mark(NamedTuple):
    """One character of a drawing: a ring. Columns count from 1, and rows from 0 at the lowest."""

    column: int
    row: int
    heavy: bool


@dataclass(frozen=True, eq=False)
class Geometry:
    """A body's shape, in the frame of its file.

    Contact uses `supports` (see outline.py) if the convex hull is round, and `hull` if not.
    Pictures and air drag use `section` if the whole surface is round, and `triangles` if not.
    """

    supports: tuple[Support, ...] = ()
    section: tuple[Floats, ...] = ()
    triangles: Triangles | None = None
    fit_hull: Callable[[], Hull] | None = None  # it can take a second, and many commands need none

    @cached_property
    def hull(self) -> Hull | None:
        return self.fit_hull() if self.fit_hull else None

    def depths(self, down: Floats) -> Floats:
        """The support function about the origin of the body's file, for unit vectors."""
        if self.hull:
            return self.hull.depths(down)
        return outline_depths(self.supports, np.hypot(down[:, 0], down[:, 1]), -down[:, 2])

    @cached_property
    def bounds(self) -> Floats:
        """The bounding box: a row of the least x, y and z, and a row of the greatest."""
        if self.triangles:
            return np.array([each(self.triangles.vertices, axis=0) for each in (np.min, np.max)])
        r, z = np.vstack(self.section).T
        return np.array([[-r.max(), -r.max(), z.min()], [r.max(), r.max(), z.max()]])

    def volumes(self) -> list[float]:
        """The volume of each separate part, and a negative one for each hollow."""
        if self.triangles:
            return [volume for volume, _ in self.triangles.shells()]
        return list(map(revolved_volume, self.section))


class Size(NamedTuple):
    """The outer dimensions of a body as it is printed, and the volume of its matter."""

    diameter: float  # of the smallest round hole that it passes through along z
    height: float  # along z
    width: float  # along x
    depth: float  # along y
    volume: float  # without its hollows, and with any infill taken as solid


class Solid(NamedTuple):
    """What shapes, a drawing or a mesh give, before measured mass properties are applied."""

    properties: MassProperties
    volume: float
    geometry: Geometry
    marks: tuple[Mark, ...] = ()
    lowest: int = 0  # which of the mesh and the shapes forms the lower end


@dataclass(frozen=True, eq=False)
class Body:
    """A rigid body whose axis is z, in SI units."""

    name: str
    mass: float
    center: Floats  # of mass, in the frame of the body's file
    inertia: Floats  # the tensor about it
    geometry: Geometry
    measure: Callable[[], Size]  # it may mesh the body anew, and most commands need no size
    tip_material: Tip
    guessed_tip: Material  # what the tip's density suggests, whether or not a material is stated
    marks: tuple[Mark, ...] = ()  # empty unless the body is a drawing
    row_height: float = 0.0  # of a drawing
    launch: dict[str, float | str] = field(default_factory=dict)  # suggested parameters

    @cached_property
    def size(self) -> Size:
        return self.measure()

    @property
    def center_of_mass(self) -> float:
        """The z of the centre of mass."""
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
        """Whether the convex hull, which is all that the floor meets, is a solid of revolution."""
        return bool(self.geometry.supports)

    @cached_property
    def imbalance(self) -> float:
        """The relative asymmetry about z of the inertia or the centre of mass: the greater one."""
        balanced = np.diag([self.inertia_transverse, self.inertia_transverse, self.inertia_axial])
        asymmetry = abs(self.inertia - balanced).max() / balanced.max()
        return float(max(asymmetry, np.hypot(*self.center[:2]) / self.reach))

    @cached_property
    def supports(self) -> tuple[Support, ...]:
        """The geometry's supports, with heights counted from the centre of mass."""
        return tuple(
            tuple(arc._replace(height=arc.height - self.center_of_mass) for arc in support)
            for support in self.geometry.supports
        )

    @cached_property
    def section(self) -> tuple[Floats, ...]:
        """The geometry's section, with heights counted from the centre of mass."""
        return tuple(loop - [0, self.center_of_mass] for loop in self.geometry.section)

    @property
    def hull(self) -> Hull | None:
        return self.geometry.hull

    @property
    def parts(self) -> int:
        """The number of connected components."""
        return sum(volume > 0 for volume in self.geometry.volumes())

    @cached_property
    def reach(self) -> float:
        """The bounding radius: the greatest distance of the surface from the centre of mass."""
        if triangles := self.geometry.triangles:
            return float(np.linalg.norm(triangles.vertices - self.center, axis=1).max())
        r, z = np.vstack(self.section).T
        return float(np.hypot(r + np.hypot(*self.center[:2]), z).max())

    @cached_property
    def least_height(self) -> float:
        """Roughly the lowest that the centre of mass can be above a flat floor."""
        down = np.vstack([fibonacci_sphere(200), np.linalg.eigh(self.inertia)[1].T])
        return float(self.depths(np.vstack([down, -down])).min())

    def depths(self, down: Floats) -> Floats:
        """The height of the centre of mass above the floor, with each direction pointing down."""
        return self.geometry.depths(down) - down @ self.center

    def heights(self, tilts: Floats) -> Floats:
        """The height of the centre of mass at these tilts in radians, as a mean over azimuths."""
        if self.is_round:
            return outline_depths(self.supports, np.sin(tilts), np.cos(tilts))
        return self.meridians(tilts).mean(axis=0)

    def meridians(self, tilts: Floats) -> Floats:
        """The height of the centre of mass by azimuth and tilt. A symmetric body has one row."""
        if self.is_round and not self.center[:2].any():
            return self.heights(tilts)[None]
        down = down_directions(tilts, AZIMUTHS[:, None])
        return self.depths(down.reshape(-1, 3)).reshape(down.shape[:2])

    @cached_property
    def rims(self) -> tuple[tuple[float, float], ...]:
        """The radius (0 unless it is flat) and the height of a round body's lower and upper end."""
        nudge = 1e-6  # radians. On a flat end, the height grows as the radius times the tilt
        ends = self.heights(np.array([0, nudge, np.pi, np.pi - nudge])).reshape(2, 2)
        radii = (ends[:, 1] - ends[:, 0]) / nudge
        radii *= radii > MIN_RIM * self.reach
        return tuple(zip(radii.tolist(), (ends[:, 0] * [-1, 1]).tolist(), strict=True))

    @cached_property
    def faces(self) -> tuple[Face, ...]:
        """The flat faces that the body can rest on, in the order of their numbers."""
        if self.hull:
            return self.hull.convex.resting_faces(self.center)
        return tuple(
            Face((0.0, 0.0, side), abs(height))
            for side, (radius, height) in zip((-1.0, 1.0), self.rims, strict=True)
            if radius > np.hypot(*self.center[:2])
        )


def revolved_volume(loop: Floats) -> float:
    """The signed volume that one loop of a section sweeps about the axis."""
    (r0, z0), (r1, z1) = loop[:-1].T, loop[1:].T
    return float(np.pi / 3 * ((r0 * r0 + r0 * r1 + r1 * r1) @ (z1 - z0)))


def region_of(loops: Iterable[Floats]) -> Any:
    """The shapely region inside some loops, by the even-odd rule."""
    import shapely

    polygons = shapely.make_valid([shapely.polygons(loop) for loop in loops])
    return reduce(shapely.symmetric_difference, polygons) if len(polygons) else shapely.Polygon()


def whole_section(loops: Sequence[Floats]) -> Any:
    """A section and its mirror image, as one shapely region."""
    import shapely

    return shapely.union_all([region_of(loop * [side, 1] for loop in loops) for side in (1, -1)])


def loops_of(region: Any) -> tuple[Floats, ...]:
    """The boundary of a shapely region as loops that end where they began, matter on the left."""
    import shapely
    from shapely.geometry.polygon import orient

    polygons = [orient(part) for part in shapely.get_parts(region) if part.area > 0]
    return tuple(shapely.get_coordinates(ring) for ring in shapely.get_rings(polygons))
