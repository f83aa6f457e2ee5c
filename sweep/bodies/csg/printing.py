"""A body as it is to be made: a fine mesh of each of its materials."""

from collections.abc import Sequence
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from sweep.bodies.body import Body, loops_of, turned_properties, whole_section
from sweep.bodies.csg.assembly import Assembly, region, revolved
from sweep.bodies.hull import directions
from sweep.bodies.mass import Floats, MassProperties, Triangles
from sweep.bodies.schema import BodyFile, Print, Reading

# A print is a wall of even thickness around a core of sparse infill.
#
# The core is the solid eroded by a ball whose radius is the wall, so hollows and the pockets of
# inserts have walls too.

COARSE, FINE = 1 / 30, 1 / 500  # of the wall: how far a surface may move, before and in an erosion
AT_LARGE = 0.02  # the weight of all directions, beside that of a solid's own normals
LATTICE = np.array([each for each in product((-1.0, 0, 1), repeat=3) if each > (0, 0, 0)])


def round_print(section: Sequence[Floats], solid: MassProperties, how: Print) -> MassProperties:
    """`solid` is the true one that this section stands for."""
    if not (core := round_core(section, how.wall)):
        return solid
    return _emptied(turned_properties(section), turned_properties(core), solid, how.infill)


def meshed_print(manifold: Any, solid: MassProperties, how: Print) -> MassProperties:
    coarse = manifold.simplify(COARSE * how.wall)
    if (core := meshed_core(coarse, how.wall)).is_empty():
        return solid
    outer, inner = (Triangles.of_manifold(each).mass_properties() for each in (coarse, core))
    return _emptied(outer, inner, solid, how.infill)


def _emptied(
    outer: MassProperties, core: MassProperties, solid: MassProperties, infill: float
) -> MassProperties:
    """A thin wall is a small difference, so both of its sides come from the same facets."""
    return MassProperties.of_parts([outer, core.denser(infill - 1)]).corrected(outer, solid)


def round_core(section: Sequence[Floats], wall: float) -> tuple[Floats, ...]:
    import shapely

    core = whole_section(section).buffer(-wall)
    if core.is_empty:
        return ()
    _, bottom, right, top = core.bounds
    return loops_of(core & shapely.box(0, bottom - wall, right + wall, top + wall))


def meshed_core(manifold: Any, wall: float) -> Any:
    """The ball is a zonotope, a sum of segments, and to erode by a segment takes one boolean."""
    if not manifold.is_empty():
        for half in wall * _segments(Triangles.of_manifold(manifold)):
            manifold = (manifold.translate(half) ^ manifold.translate(-half)).simplify(FINE * wall)
    return manifold


def _segments(surface: Triangles) -> Floats:
    """Half of each. Their sum reaches out by 1 along the surface's normals, by least squares."""
    from scipy.optimize import nnls

    own, spread = surface.strewn(2000).normals, directions(200)
    weights = np.append(np.full(len(own), 1 / len(own)), np.full(len(spread), AT_LARGE / 200))
    reached = abs(np.vstack([own, spread]) @ LATTICE.T)
    lengths = nnls(reached * np.sqrt(weights)[:, None], np.sqrt(weights))[0]
    lengths /= (reached[: len(own)] @ lengths).mean()
    return (LATTICE * lengths[:, None])[lengths > 0]


SIDES = 192  # of a circle, whose facets then cost under 0.1% of any mass property


class Material(NamedTuple):
    name: str  # those of its first shapes; empty for the body's own, or for none
    density: float | None  # None if only the body's mass is known
    solid: Any  # a manifold, in metres
    is_printed: bool = False  # with a wall and infill


def materials_of(file: BodyFile, body: Body, sides: int = SIDES) -> list[Material]:
    """The body's own comes first. A mesh is as its file has it, if that is at hand."""
    if file.drawing:
        return [Material("", None, revolved(body.geometry.section, sides))]
    assembly = Assembly.of(file)
    shapes = assembly.placed()
    if assembly.mesh and (whole := assembly.mesh.whole(Reading(up=file.up, round=file.round))):
        shapes[0] = shapes[0]._replace(triangles=whole)
    # Without `print`, a shape that spells the body's density out is of the same stuff.
    kinds = [None if it == 1 and not file.print else it for it in assembly.densities]
    found = []
    for kind in sorted(dict.fromkeys(it for it in kinds if it != 0), key=lambda it: it is not None):
        chosen = [each == kind for each in kinds]
        if (solid := region(shapes, chosen, sides)).is_empty():
            continue
        if kind is None:
            found.append(Material("", file.density, solid, bool(file.print)))
        else:
            names = (it.shape.name for it, own in zip(shapes, chosen, strict=True) if own)
            density = float(f"{kind * (file.density or 1):.12g}")
            found.append(Material("-".join([*filter(None, names)][:3]), density, solid))
    return found


def core_of(material: Material, wall: float) -> Any:
    """For a picture."""
    return meshed_core(material.solid.simplify(COARSE * wall), wall)
