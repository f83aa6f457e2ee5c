"""What a body is put together from: a mesh, shapes after it, and how it is printed."""

from itertools import pairwise
from typing import NamedTuple

from sweep.bodies.mesh import MeshPart, mesh_solid
from sweep.bodies.schema import UNITS, BodyFile, Print
from sweep.bodies.shapes import Placed, Shape, ShapeItem, placed_shapes
from sweep.bodies.slabs import Edge
from sweep.bodies.solid import Solid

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
