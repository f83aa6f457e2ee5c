"""A body as it is to be made: a fine mesh of each of its materials."""

from typing import Any, NamedTuple

from sweep.bodies import printing
from sweep.bodies.assembly import Assembly
from sweep.bodies.body import Body
from sweep.bodies.meshing import region, revolved
from sweep.bodies.schema import BodyFile, Reading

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
    return printing.meshed_core(material.solid.simplify(printing.COARSE * wall), wall)
