"""An assembly: an optional mesh, a list of shapes that add or cut, and the print settings.

A round assembly is integrated exactly, here. Any other is combined as meshes, in booleans.py.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from sweep.bodies.body import Geometry, Solid
from sweep.bodies.csg import slabs
from sweep.bodies.csg.printing import round_print
from sweep.bodies.csg.shapes import Placed, Profile, Shape, ShapeItem, placed_shapes, polygon_edges
from sweep.bodies.hull.support import depths
from sweep.bodies.mass import Floats, MassProperties
from sweep.bodies.mesh.stored import PlacedMesh, mesh_solid
from sweep.bodies.outline import Support, supports_of
from sweep.bodies.schema import UNITS, BodyFile, Insert, Print
from sweep.bodies.smooth import is_finely_sampled, points_along, smooth_pieces

SLIVER = 1e-9  # of the volume: anything smaller is rounding error
HULL_TOLERANCE = 1e-5  # of the size: a smaller change of a mesh's hull is ignored
TILTS = np.radians(np.arange(0, 180.1, 0.5))

Parts = dict[int, MassProperties]  # what is left of each shape at density 1, by its index


class Assembly(NamedTuple):
    """All that a body's solid depends on. It is hashable, to be the key of a cache of solids."""

    mesh: PlacedMesh | None
    entries: tuple[ShapeItem, ...]  # scaled, and without their densities
    # Of each of `placed`, relative to the body's. 0 cuts, and None is the main material.
    densities: tuple[float | None, ...]
    printing: Print | None = None

    @classmethod
    def of(cls, file: BodyFile) -> "Assembly":
        scale, entries, mesh = file.scale or 1.0, file.shapes or (), None
        densities = [it.shape.density and it.shape.density / (file.density or 1) for it in entries]
        if file.mesh and file.unit:
            stored = file.mesh.model_copy(update={"measured": None}) if file.print else file.mesh
            mesh = PlacedMesh(stored, UNITS[file.unit] * scale, bool(file.upside_down))
            inserts = (each.density / (file.density or 1) for each in stored.inserts or ())
            densities = [None, *inserts, *densities]
        return cls(mesh, tuple(it.scaled(scale) for it in entries), tuple(densities), file.print)

    @property
    def inserts(self) -> tuple[Insert, ...]:
        return (self.mesh and self.mesh.stored.inserts) or ()

    def without_inserts(self) -> "Assembly":
        """The same shape, since inserts lie within their mesh."""
        assert self.mesh
        mesh = self.mesh._replace(stored=self.mesh.stored.model_copy(update={"inserts": None}))
        return self._replace(mesh=mesh, densities=(None, *self.densities[1 + len(self.inserts) :]))

    @property
    def bare_mesh(self) -> Solid | None:
        """The mesh's solid, before any shape is put into it."""
        return mesh_solid(self.mesh) if self.mesh else None

    @property
    def is_matter(self) -> tuple[bool, ...]:
        return tuple(each != 0 for each in self.densities)

    @property
    def is_printed(self) -> tuple[bool, ...]:
        return tuple(each is None for each in self.densities)

    def placed(self) -> list[Placed]:
        """The mesh and its inserts, if there is one, and then the shapes."""
        if not self.mesh:
            return placed_shapes(self.entries)
        mesh, *shapes = placed_shapes(self.entries, [_as_shape(self.mesh)])
        return [mesh, *(_insert_as_shape(self.mesh, each) for each in self.inserts), *shapes]

    def total(
        self, parts: Parts, as_printed: Callable[[MassProperties, Print], MassProperties]
    ) -> MassProperties:
        """The sum of the parts at their densities. `as_printed` hollows the main material."""
        weighed = [
            part.times(density) for n, part in parts.items() if (density := self.densities[n])
        ]
        if main_parts := [part for n, part in parts.items() if self.densities[n] is None]:
            main = MassProperties.of_parts(main_parts)
            weighed.append(as_printed(main, self.printing) if self.printing else main)
        return MassProperties.of_parts(weighed)


def round_solid(assembly: Assembly, shapes: Sequence[Placed]) -> Solid:
    """The solid of an assembly whose `placed` shapes are all round."""
    cells = cells_of(shapes, assembly.is_matter)
    parts = {n: slabs.mass_properties(cells, cells.owner == n) for n in np.unique(cells.owner)}
    if assembly.bare_mesh and 0 in parts:  # a mesh's exact mass properties are stored
        of_section = slabs.mass_properties(cells_of(shapes[:1], [True]))
        parts[0] = parts[0].corrected(of_section, assembly.bare_mesh.properties)

    def as_printed(solid: MassProperties, how: Print) -> MassProperties:
        printed = np.array(assembly.is_printed)[cells.owner]
        return round_print(slabs.section(slabs.Cells(*(it[printed] for it in cells))), solid, how)

    section = slabs.section(cells)
    if assembly.mesh:
        supports = _mesh_supports(assembly.mesh, shapes, assembly.is_matter, cells, section)
    else:
        supports = round_supports(shapes, cells)
    lowest = int(cells.owner[cells.bottom == cells.bottom.min()][-1])  # a flat end's rim
    total, volume = assembly.total(parts, as_printed), sum(each.mass for each in parts.values())
    return Solid(total, volume, Geometry(supports, section), lowest=lowest)


def cells_of(shapes: Sequence[Placed], is_matter: Sequence[bool]) -> slabs.Cells:
    return slabs.decompose([each.edges for each in shapes], is_matter)


def round_supports(shapes: Sequence[Placed], cells: slabs.Cells) -> tuple[Support, ...]:
    """The supports of round shapes, smoothed if a profile's points are samples of a curve."""
    pieces = slabs.outer_pieces(cells)
    if any(isinstance(it.shape, Profile) and is_finely_sampled(it.shape.points) for it in shapes):
        pieces = smooth_pieces(points_along(pieces))
    return supports_of(pieces)


def same_hull(before: Floats, after: Floats, down: Floats) -> bool:
    """Whether two sets of points have the same support function in these directions."""
    change = abs(depths(after, down) - depths(before, down)).max()
    return bool(change < HULL_TOLERANCE * np.ptp(before, axis=0).max())


def _mesh_supports(
    mesh: PlacedMesh,
    shapes: Sequence[Placed],
    is_matter: Sequence[bool],
    cells: slabs.Cells,
    section: Sequence[Floats],
) -> tuple[Support, ...]:
    bare, down = mesh_solid(mesh).geometry, np.column_stack([np.sin(TILTS), -np.cos(TILTS)])
    if same_hull(np.vstack(bare.section), np.vstack(section), down):
        return bare.supports
    # The section runs inside the mesh's vertices, so fit to the vertices that aren't cut away.
    vertices = mesh.profile(mesh.stored.outline)
    uncut = np.ones(len(vertices), bool)
    for placed, adds in zip(shapes[1:], is_matter[1:], strict=True):
        uncut[slabs.covers(placed.edges, vertices)] = adds
    points = np.vstack([vertices[uncut], points_along(slabs.outer_pieces(cells))])
    return supports_of(smooth_pieces(points))


def _as_shape(mesh: PlacedMesh) -> Placed:
    geometry, shape = mesh_solid(mesh).geometry, Shape(name="mesh")  # as in `z: mesh.top`
    if triangles := geometry.triangles or mesh.triangles():
        bottom, top = geometry.bounds[:, 2]
        return Placed(shape, [slabs.Edge(bottom, top, 0, 0)], triangles)
    return Placed(shape, [it for loop in geometry.section for it in polygon_edges(loop.tolist())])


def _insert_as_shape(mesh: PlacedMesh, insert: Insert) -> Placed:
    shape = Shape.model_construct(name=insert.name)
    if triangles := mesh.triangles(insert):
        heights = triangles.vertices[:, 2]
        return Placed(shape, [slabs.Edge(heights.min(), heights.max(), 0, 0)], triangles)
    loops = (mesh.profile(each).tolist() for each in insert.section or ())
    return Placed(shape, [edge for loop in loops for edge in polygon_edges(loop)])
