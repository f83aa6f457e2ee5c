"""What a body is put together from: a mesh, shapes after it, and how it is printed."""

from collections.abc import Iterator, Sequence
from itertools import pairwise, product, takewhile
from typing import Any, NamedTuple

import numpy as np

from sweep.bodies.body import Solid, turned_volume
from sweep.bodies.csg import slabs
from sweep.bodies.csg.shapes import (
    Box,
    Cone,
    Ellipsoid,
    Placed,
    Profile,
    Shape,
    ShapeItem,
    placed_shapes,
)
from sweep.bodies.csg.slabs import Edge
from sweep.bodies.mass import Floats
from sweep.bodies.mesh import MeshPart, mesh_solid
from sweep.bodies.schema import UNITS, BodyFile, Print
from sweep.errors import FieldError

# Shapes as manifolds, which are the closed meshes that booleans work on.

SIDES = 96  # of a circle; half as many for a shape with copies
SLIVER = 1e-9  # of the volume


def region(shapes: Sequence[Placed], chosen: Sequence[bool], sides: int = SIDES) -> Any:
    """Where the last shape to cover a point is a chosen one. It may be empty."""
    from manifold3d import Manifold

    # Those that are turned together meet without slivers.
    turned = list(takewhile(lambda it: it.is_round, shapes))
    whole = Manifold()
    if any(chosen[: len(turned)]):
        try:
            cells = slabs.cells_of([it.edges for it in turned], chosen[: len(turned)])
            whole = revolved(slabs.section(cells, 2 * np.pi / sides), sides)
        except FieldError:  # all is cut away
            pass
    for placed, is_chosen in list(zip(shapes, chosen, strict=True))[len(turned) :]:
        own = meshed(placed, sides)
        whole = whole + own if is_chosen else whole - own
    # A cut that ends flush with a face can leave a film.
    found = whole.decompose()
    parts = [part for part in found if abs(part.volume()) > SLIVER * whole.volume()]
    if whole.volume() <= SLIVER * whole.surface_area() ** 1.5:
        return Manifold()
    return whole if len(parts) == len(found) else sum(parts, Manifold())


def meshed(placed: Placed, sides: int = SIDES, true_volume: bool = False) -> Any:
    """Its vertices lie on the surface, unless it is widened to make up for its facets."""
    from manifold3d import Manifold

    if placed.triangles:
        return placed.triangles.manifold()
    if isinstance(placed.shape, Box):
        one = Manifold.hull_points(own_corners(placed))
    else:
        sides //= 2 if (placed.shape.copies or 1) > 1 else 1
        cells = slabs.cells_of([placed.edges], [1.0])
        one = revolved(loops := slabs.section(cells, 2 * np.pi / sides), sides)
        if true_volume:
            polygon = np.sinc(2 / sides) * sum(map(turned_volume, loops))
            widening = np.sqrt(slabs.mass_properties(cells).mass / polygon)
            one = one.scale((widening, widening, 1))
    return sum((one.transform(matrix) for matrix in placements(placed)), Manifold())


def revolved(loops: Sequence[Floats], sides: int) -> Any:
    from manifold3d import CrossSection, Manifold

    size = np.ptp(np.vstack(loops), axis=0).max()  # CrossSection rounds to a fixed grid
    section = CrossSection([loop[:-1] * (1e3 / size) for loop in loops])
    return Manifold.revolve(section, sides).scale((size / 1e3,) * 3)


def own_corners(placed: Placed) -> Floats:
    if isinstance(box := placed.shape, Box):
        halves = [(-side / 2, side / 2) for side in (box.width, box.depth)]
        return np.array(list(product(*halves, placed.span)))
    ends = placed.span if isinstance(placed.shape, Cone | Profile) else ()
    return np.array([(0, 0, z) for z in ends]).reshape(-1, 3)


def placements(placed: Placed) -> Iterator[Floats]:
    """For each copy, the 3 × 4 matrix that takes the shape from the axis to its place."""
    shape = placed.shape
    own = np.eye(3, 4)
    if isinstance(shape, Ellipsoid):
        own[1, 1] = shape.radius_y / shape.radius_x
    if isinstance(shape, Ellipsoid | Box):
        own = _about_z(shape.turn or 0) @ own
    own[:2, 3] = shape.x or 0, shape.y or 0
    copies = 1 if shape.is_round else shape.copies or 1
    return (_about_z(360 * index / copies) @ own for index in range(copies))


def _about_z(degrees: float) -> Floats:
    cos, sin = np.round([np.cos(np.radians(degrees)), np.sin(np.radians(degrees))], 15)
    return np.array([[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]])


MESH = "mesh"  # as in mesh.top


class Assembly(NamedTuple):
    mesh: MeshPart | None
    entries: tuple[ShapeItem, ...]  # scaled, and without their densities
    # Of the mesh and each shape, over the body's. None is the body's own, which may be printed.
    densities: tuple[float | None, ...]
    printing: Print | None = None

    @classmethod
    def of(cls, file: BodyFile) -> "Assembly":
        scale, entries, mesh = file.scale or 1.0, file.shapes or (), None
        if file.mesh and file.unit:
            mesh = MeshPart(file.mesh, UNITS[file.unit] * scale, bool(file.upside_down))
        own = [None] * bool(mesh) + [entry.shape.density for entry in entries]
        densities = tuple(each and each / (file.density or 1.0) for each in own)
        return cls(mesh, tuple(each.bare(scale) for each in entries), densities, file.print)

    @property
    def stock(self) -> Solid | None:
        """The mesh, before any shape is put into it."""
        return mesh_solid(*self.mesh) if self.mesh else None

    @property
    def is_matter(self) -> tuple[bool, ...]:
        return tuple(each != 0 for each in self.densities)

    @property
    def is_printed(self) -> tuple[bool, ...]:
        return tuple(each is None for each in self.densities)

    def placed(self) -> list[Placed]:
        return placed_shapes(self.entries, [_as_shape(self.mesh)] if self.mesh else [])


def _as_shape(mesh: MeshPart) -> Placed:
    geometry, shape = mesh_solid(*mesh).geometry, Shape(name=MESH)
    if triangles := geometry.triangles or mesh.triangles():
        bottom, top = geometry.bounds[:, 2]
        return Placed(shape, [Edge(bottom, top, 0, 0)], triangles)
    sides = (sorted(pair) for loop in geometry.section for pair in pairwise(loop[:, ::-1].tolist()))
    return Placed(shape, [Edge(z0, z1, r0, r1) for (z0, r0), (z1, r1) in sides if z1 > z0])
