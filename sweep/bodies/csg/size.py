"""Measures a body's `Size`.

A body's `Geometry` won't do for that: its section and its triangles are coarser than those of a
saved mesh, and its hull is smoothed. So round shapes are measured on their true curves, and all
else on the mesh that would be saved.
"""

import math
from collections.abc import Sequence

import numpy as np

from sweep.bodies.body import Size
from sweep.bodies.csg import slabs
from sweep.bodies.csg.assembly import Assembly, cells_of
from sweep.bodies.csg.shapes import Placed
from sweep.bodies.drawing import tight_section
from sweep.bodies.mass import Floats

DIGITS = 6  # so that a body that is drawn 40 mm wide meets a limit of 40 mm, even as an STL


def drawing_size(rows: Sequence[str], row_height: float, volume: float) -> Size:
    return _size(_around_axis(np.vstack(tight_section(rows, row_height))), volume)


def assembly_size(assembly: Assembly, volume: float) -> Size:
    assembly = assembly.without_inserts() if assembly.inserts else assembly
    shapes, mesh = assembly.placed(), assembly.mesh
    points = _outer_points(shapes, assembly.is_matter)
    if mesh and shapes[0].is_round:
        # A mesh's section cuts through its facets, so it is narrower than its vertices are.
        section = np.vstack(mesh.stored.section or ())
        widening = np.array(mesh.stored.outline)[:, 0].max() / section[:, 0].max()
        of_mesh = _outer_points(shapes, [index == 0 for index in range(len(shapes))])
        points = np.vstack([points, of_mesh * [widening, widening, 1]])
    return _size(points, volume)


def _outer_points(shapes: Sequence[Placed], chosen: Sequence[bool]) -> Floats:
    """Points that have the outer dimensions of what is left of the chosen shapes, if anything."""
    if len(shapes) == 1 and shapes[0].triangles:
        return shapes[0].triangles.vertices
    if not all(each.is_round for each in shapes):
        from sweep.bodies.csg.booleans import saved_vertices

        return saved_vertices(shapes, chosen)
    try:
        pieces = slabs.outer_pieces(cells_of(shapes, chosen))
    except slabs.NoMatter:
        return np.empty((0, 3))
    tilts = 0, math.pi / 2, math.pi  # at which a piece's lowest, widest and highest points touch
    return _around_axis(np.array([each.point(tilt) for each in pieces for tilt in tilts]))


def _around_axis(points: Floats) -> Floats:
    """Each point (r, z) on both sides of the axis, along x and along y."""
    sides = (1, 0), (0, 1), (-1, 0), (0, -1)
    return np.vstack([points[:, [0, 0, 1]] * (*side, 1) for side in sides])


def _size(points: Floats, volume: float) -> Size:
    import shapely

    diameter = 2 * shapely.minimum_bounding_radius(shapely.linestrings(points[:, :2]))
    width, depth, height = np.ptp(points, axis=0)
    return Size(*(float(f"{it:.{DIGITS}g}") for it in (diameter, height, width, depth, volume)))
