"""Shapes as manifolds, which are the closed meshes that booleans work on."""

from collections.abc import Iterator, Sequence
from itertools import product, takewhile
from typing import Any

import numpy as np

from sweep.bodies import slabs
from sweep.bodies.mass import Floats
from sweep.bodies.shapes import Box, Cone, Ellipsoid, Placed, Profile
from sweep.bodies.solid import turned_volume
from sweep.errors import FieldError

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
