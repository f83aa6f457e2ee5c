"""An assembly to one solid. Round ones are integrated exactly, and others combined as meshes."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache, partial

import numpy as np

from sweep.bodies import hull
from sweep.bodies.body import Geometry, Solid
from sweep.bodies.csg import printing, slabs
from sweep.bodies.csg.assembly import SLIVER, Assembly, meshed, own_corners, placements, region
from sweep.bodies.csg.shapes import Ellipsoid, Placed, Profile, Shape, Sphere, Spheroid
from sweep.bodies.mass import Floats, MassProperties, Triangles
from sweep.bodies.mesh import MAX_HULL_DEVIATION, MeshPart, hull_deviation
from sweep.bodies.outline import Support, supports_of
from sweep.bodies.smooth import is_finely_sampled, points_along, smooth_pieces
from sweep.errors import FieldError

# The geometry of an assembly. The floor meets the simplest hull that fits it.

UNCHANGED = 1e-5  # of the size: shapes that move a mesh's hull by less have left it alone
TILTS = np.radians(np.arange(0, 180.1, 0.5))


def round_geometry(assembly: Assembly, shapes: Sequence[Placed], cells: slabs.Cells) -> Geometry:
    section = slabs.section(cells)
    if not (assembly.mesh and (stock := assembly.stock)):
        return Geometry(_supports(shapes, cells), section)
    ways = np.column_stack([np.sin(TILTS), -np.cos(TILTS)])
    if _same_hull(np.vstack(stock.geometry.section), np.vstack(section), ways):
        return Geometry(stock.geometry.supports, section)
    # A section passes between the mesh's vertices, so the outline takes those that aren't cut away.
    points = [_uncut(assembly.mesh, shapes, assembly.is_matter)]
    points.append(points_along(slabs.outer_pieces(cells)))
    return Geometry(supports_of(smooth_pieces(np.vstack(points))), section)


@lru_cache(maxsize=256)
def meshed_geometry(assembly: Assembly) -> Geometry:
    """The hull is round, or of corners and ellipsoids, or else fitted as a mesh's is."""
    shapes, matter = assembly.placed(), assembly.is_matter
    if (whole := region(shapes, matter)).is_empty():
        raise FieldError(slabs.NO_MATTER, ("shapes",))
    triangles = Triangles.of_manifold(whole)
    if stock := assembly.stock:
        before = Triangles.of_manifold(meshed(shapes[0])).vertices
        if _same_hull(before, triangles.vertices, hull.directions(2000)):
            return replace(stock.geometry, section=(), triangles=triangles)
        if stock.geometry.supports and hull_deviation(triangles.vertices) < MAX_HULL_DEVIATION:
            x, y, z = triangles.vertices.T
            outline = smooth_pieces(np.column_stack([np.hypot(x, y), z]))
            return Geometry(supports_of(outline), triangles=triangles)
    convex = hull.Convex.of(triangles.vertices)
    if not stock and (on_axis := [n for n, each in enumerate(shapes) if each.is_round]):
        with suppress(FieldError):  # those alone may have no matter
            cells = slabs.cells_of([shapes[n].edges for n in on_axis], [matter[n] for n in on_axis])
            round_one = Geometry(_supports(shapes, cells), triangles=triangles)
            ways, depths, slack = hull.misfit_probes(convex)
            if (abs(round_one.depths(ways) - depths) < slack).all():
                return round_one
    solid = [each for each, is_matter in zip(shapes, matter, strict=True) if is_matter]
    return Geometry(triangles=triangles, fit_hull=partial(_hull, convex, solid))


def _supports(shapes: Sequence[Placed], cells: slabs.Cells) -> tuple[Support, ...]:
    pieces = slabs.outer_pieces(cells)
    if any(isinstance(it.shape, Profile) and is_finely_sampled(it.shape.points) for it in shapes):
        pieces = smooth_pieces(points_along(pieces))
    return supports_of(pieces)


def _same_hull(before: Floats, after: Floats, ways: Floats) -> bool:
    old, new = (hull.depths(each, ways) for each in (before, after))
    return bool(abs(new - old).max() < UNCHANGED * np.ptp(before, axis=0).max())


def _uncut(mesh: MeshPart, shapes: Sequence[Placed], matter: Sequence[bool]) -> Floats:
    points = mesh.profile(mesh.kept.outline)
    left = np.ones(len(points), bool)
    for placed, is_matter in zip(shapes[1:], matter[1:], strict=True):
        left[slabs.covers(placed.edges, points)] = is_matter
    return points[left]


def _hull(convex: hull.Convex, shapes: Sequence[Placed]) -> hull.Hull:
    corners, ellipsoids = [np.empty((0, 3))], []
    for placed in shapes:
        shape, (bottom, top) = placed.shape, placed.span
        for matrix in placements(placed):
            linear, shift = matrix[:, :3], matrix[:, 3]
            corners.append(own_corners(placed) @ linear.T + shift)
            if isinstance(shape, Sphere | Spheroid | Ellipsoid):
                radius = placed.edges[-1].bulge
                axes = linear * [radius, radius, (top - bottom) / 2]
                center = shift + np.array([0, 0, (bottom + top) / 2])
                ellipsoids.append(hull.Ellipsoid(center, axes @ axes.T))
    return hull.hull_of_parts(convex, np.vstack(corners), ellipsoids) or hull.hull_of_mesh(convex)


NO_IMBALANCE = 1e-7  # what rounding leaves of a symmetry

Parts = dict[int, MassProperties]  # at density 1, of each shape that has any matter left


@lru_cache(maxsize=256)
def assembled_solid(assembly: Assembly) -> Solid:
    shapes, stock, matter = assembly.placed(), assembly.stock, assembly.is_matter
    if is_round := all(each.is_round for each in shapes):
        # Each cell's density is the number of its shape, from 1.
        numbers = (np.arange(len(shapes)) + 1.0) * matter
        cells = slabs.cells_of([each.edges for each in shapes], numbers.tolist())
        geometry, parts = round_geometry(assembly, shapes, cells), _round_parts(cells)
    else:
        # Sweeps of density share the geometry.
        bare = assembly._replace(densities=tuple(map(float, matter)), printing=None)
        geometry, parts = meshed_geometry(bare), _meshed_parts(shapes, matter)
    if stock and 0 in parts:
        kept = _whole(shapes[0]) if is_round else _meshed_parts(shapes[:1], [True])[0]
        parts[0] = parts[0].corrected(kept, stock.properties)
    densities = assembly.densities
    weighed = [part.denser(own) for n, part in parts.items() if (own := densities[n])]
    if own_parts := [part for n, part in parts.items() if densities[n] is None]:
        own_material = MassProperties.of_parts(own_parts)
        if assembly.printing and is_round:
            kept_cells = np.array(assembly.is_printed)[cells.density.astype(int) - 1]
            section = slabs.section(slabs.Cells(*(each[kept_cells] for each in cells)))
            own_material = printing.round_print(section, own_material, assembly.printing)
        elif assembly.printing:
            solid = region(shapes, assembly.is_printed)
            own_material = printing.meshed_print(solid, own_material, assembly.printing)
        weighed.append(own_material)
    total = MassProperties.of_parts(weighed)
    if is_round:
        return Solid(total, geometry)
    order = math.gcd(*(_symmetry(each.shape) for each in shapes[bool(stock) :]))
    # Balanced as a mesh may be, it needn't share the symmetry of its shapes.
    if stock and not (stock.properties.is_balanced and (shapes[0].is_round or order == 0)):
        order = 1
    return Solid(total.symmetrized(order).snapped(NO_IMBALANCE), geometry)


def _symmetry(shape: Shape) -> int:
    """The order of its symmetry about z, which facets and erosion would spoil. 0 is round."""
    if shape.is_round:
        return 0
    return shape.copies or 1 if shape.x or shape.y else math.lcm(2, shape.copies or 1)


def _whole(placed: Placed) -> MassProperties:
    return slabs.mass_properties(slabs.cells_of([placed.edges], [1.0]))


def _round_parts(cells: slabs.Cells) -> Parts:
    return {
        int(number) - 1: slabs.mass_properties(cells._replace(density=cells.density == number))
        for number in np.unique(cells.density)
    }


def _meshed_parts(shapes: Sequence[Placed], matter: Sequence[bool]) -> Parts:
    from manifold3d import Manifold

    parts, later = {}, Manifold()
    for index in reversed(range(len(shapes))):
        own = meshed(shapes[index], true_volume=True)
        if matter[index] and (left := own - later).volume() > SLIVER * own.volume():
            parts[index] = Triangles.of_manifold(left).mass_properties()
        later += own
    return parts
