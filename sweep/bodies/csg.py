"""An assembly to one solid. Round ones are integrated exactly, and others combined as meshes."""

import math
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from sweep.bodies import printing, slabs
from sweep.bodies.assembly import Assembly
from sweep.bodies.mass import MassProperties
from sweep.bodies.meshing import SLIVER, meshed, region
from sweep.bodies.shapes import Placed, Shape
from sweep.bodies.solid import Solid
from sweep.bodies.surface import meshed_geometry, round_geometry
from sweep.bodies.triangles import Triangles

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
