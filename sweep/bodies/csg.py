"""Shapes to one solid. Round ones are integrated exactly, and others are combined as meshes."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import lru_cache, partial
from itertools import product
from typing import Any

import numpy as np

from sweep.bodies import hull, slabs
from sweep.bodies.mass import Floats, MassProperties
from sweep.bodies.outline import Support, supports_of
from sweep.bodies.shapes import (
    Box,
    Cone,
    Ellipsoid,
    Placed,
    Profile,
    ShapeItem,
    Sphere,
    Spheroid,
    placed_shapes,
)
from sweep.bodies.smooth import is_finely_sampled, points_along, smooth_pieces
from sweep.bodies.solid import Geometry, Solid, turned_volume
from sweep.bodies.triangles import Triangles
from sweep.errors import FieldError

SIDES, FEWER_SIDES = 96, 48  # of a circle; fewer for a shape with copies
NO_IMBALANCE = 1e-7  # what rounding leaves of a symmetry
UNEVEN_FACETS = 2e-5  # what facets leave of one between copies
SLIVER = 1e-9  # of the volume


@lru_cache(maxsize=256)
def shapes_solid(entries: tuple[ShapeItem, ...], densities: tuple[float, ...]) -> Solid:
    shapes = placed_shapes(entries)
    if all(each.shape.is_round for each in shapes):
        cells = slabs.cells_of([each.edges for each in shapes], densities)
        geometry = Geometry(_supports(shapes, cells), slabs.section(cells))
        return Solid(slabs.mass_properties(cells), geometry)
    # Sweeps of density share the geometry.
    bare = tuple(
        each.model_copy(update={each.kind: each.shape.model_copy(update={"density": None})})
        for each in entries
    )
    geometry = _geometry(bare, tuple(density > 0 for density in densities))
    return Solid(_mass_properties(shapes, densities), geometry)


def _supports(shapes: Sequence[Placed], cells: slabs.Cells) -> tuple[Support, ...]:
    pieces = slabs.outer_pieces(cells)
    if any(isinstance(it.shape, Profile) and is_finely_sampled(it.shape.points) for it in shapes):
        pieces = smooth_pieces(points_along(pieces))
    return supports_of(pieces)


def _mass_properties(shapes: Sequence[Placed], densities: Sequence[float]) -> MassProperties:
    from manifold3d import Manifold

    parts, later = [], Manifold()
    for placed, density in zip(shapes[::-1], densities[::-1], strict=True):
        own = _meshed(placed, true_volume=True)
        if density and (left := own - later).volume() > SLIVER * own.volume():
            parts.append(Triangles.of_manifold(left).mass_properties().denser(density))
        later += own
    copied = any(each.shape.copies for each in shapes)
    return MassProperties.of_parts(parts).snapped(UNEVEN_FACETS if copied else NO_IMBALANCE)


@lru_cache(maxsize=256)
def _geometry(entries: tuple[ShapeItem, ...], solid: tuple[bool, ...]) -> Geometry:
    """The hull is the simplest that fits: round, or of corners and ellipsoids, or the mesh's."""
    from manifold3d import Manifold

    shapes, whole = placed_shapes(entries), Manifold()
    for placed, is_solid in zip(shapes, solid, strict=True):
        whole = whole + _meshed(placed) if is_solid else whole - _meshed(placed)
    # A cut that ends flush with a face can leave a film.
    found = whole.decompose()
    parts = [part for part in found if abs(part.volume()) > SLIVER * whole.volume()]
    if not parts or whole.volume() < SLIVER * whole.surface_area() ** 1.5:
        raise FieldError(slabs.NO_MATTER, ("shapes",))
    if len(parts) < len(found):
        whole = sum(parts, Manifold())
    triangles = Triangles.of_manifold(whole)
    convex = hull.Convex.of(triangles.vertices)

    on_axis = [index for index, each in enumerate(shapes) if each.shape.is_round]
    if on_axis:
        with suppress(FieldError):  # those alone may have no matter
            edges = [shapes[index].edges for index in on_axis]
            cells = slabs.cells_of(edges, [float(solid[index]) for index in on_axis])
            round_one = Geometry(_supports(shapes, cells), triangles=triangles)
            ways, depths, slack = hull.misfit_probes(convex)
            if (abs(round_one.depths(ways) - depths) < slack).all():
                return round_one
    matter = [each for each, is_solid in zip(shapes, solid, strict=True) if is_solid]
    return Geometry(triangles=triangles, fit_hull=partial(_hull, convex, matter))


def _hull(convex: hull.Convex, shapes: Sequence[Placed]) -> hull.Hull:
    corners, ellipsoids = [np.empty((0, 3))], []
    for placed in shapes:
        shape, (bottom, top) = placed.shape, placed.span
        for matrix in _placements(placed):
            linear, shift = matrix[:, :3], matrix[:, 3]
            corners.append(_own_corners(placed) @ linear.T + shift)
            if isinstance(shape, Sphere | Spheroid | Ellipsoid):
                radius = placed.edges[-1].bulge
                axes = linear * [radius, radius, (top - bottom) / 2]
                center = shift + np.array([0, 0, (bottom + top) / 2])
                ellipsoids.append(hull.Ellipsoid(center, axes @ axes.T))
    return hull.hull_of_parts(convex, np.vstack(corners), ellipsoids) or hull.hull_of_mesh(convex)


def _own_corners(placed: Placed) -> Floats:
    if isinstance(box := placed.shape, Box):
        halves = [(-side / 2, side / 2) for side in (box.width, box.depth)]
        return np.array(list(product(*halves, placed.span)))
    ends = placed.span if isinstance(placed.shape, Cone | Profile) else ()
    return np.array([(0, 0, z) for z in ends]).reshape(-1, 3)


def _placements(placed: Placed) -> Iterator[Floats]:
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


def _meshed(placed: Placed, true_volume: bool = False) -> Any:
    """Its vertices lie on the surface, unless it is widened to make up for its facets."""
    from manifold3d import CrossSection, Manifold

    if isinstance(placed.shape, Box):
        one = Manifold.hull_points(_own_corners(placed))
    else:
        sides = FEWER_SIDES if (placed.shape.copies or 1) > 1 else SIDES
        cells = slabs.cells_of([placed.edges], [1.0])
        loops = slabs.section(cells, 2 * np.pi / sides)
        size = np.ptp(np.vstack(loops), axis=0).max()  # CrossSection rounds to a fixed grid
        section = CrossSection([loop[:-1] * (1e3 / size) for loop in loops])
        one = Manifold.revolve(section, sides).scale((size / 1e3,) * 3)
        if true_volume:
            polygon = np.sinc(2 / sides) * sum(map(turned_volume, loops))
            widening = np.sqrt(slabs.mass_properties(cells).mass / polygon)
            one = one.scale((widening, widening, 1))
    return sum((one.transform(matrix) for matrix in _placements(placed)), Manifold())
