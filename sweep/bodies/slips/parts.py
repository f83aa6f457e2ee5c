"""Shapes and meshes that probably aren't where they were meant to be."""

from collections.abc import Iterable, Iterator, Sequence

from sweep.bodies import slabs
from sweep.bodies.assembly import Assembly
from sweep.bodies.body import Body
from sweep.bodies.mesh import NOTABLE_DEVIATION
from sweep.bodies.meshing import SLIVER, meshed
from sweep.bodies.schema import BodyFile
from sweep.bodies.shapes import Placed
from sweep.errors import FieldError


def slips_of_shape(file: BodyFile, body: Body) -> list[str]:
    found = [f"{body.name} {each}" for each in (file.mesh.remarks if file.mesh else ())]
    if body.parts > 1:
        found.append(
            f"{body.name} is in {body.parts} parts that don't touch; they are simulated as one "
            "rigid body, so check their positions if that is not meant"
        )
    if (deviation := (file.mesh and file.mesh.deviation) or 0) > NOTABLE_DEVIATION:
        found.append(
            f"{body.name} strays from a solid of revolution by {deviation:.1%} of its radius; it "
            "is simulated as round, unless its body file says `round: false`"
        )
    return found


def idle_cuts(name: str, variants: Iterable[BodyFile]) -> list[str]:
    """Those that are idle in every variant, since a sweep may well start with no cut."""
    always: list[str] | None = None
    for file in variants:
        idle = list(_idle_labels(file))
        always = idle if always is None else [each for each in always if each in idle]
        if not always:
            break
    return [
        f"the cut {label} removes nothing from {name}; a cut takes only from the shapes before "
        "it, and its position is in metres unless it has a unit, as in 8mm"
        for label in always or ()
    ]


def _idle_labels(file: BodyFile) -> Iterator[str]:
    assembly = Assembly.of(file)
    if all(matter := assembly.is_matter):
        return
    shapes = assembly.placed()
    find = _idle_round if all(each.is_round for each in shapes) else _idle_meshed
    for index in find(shapes, matter):
        entry = assembly.entries[number := index - bool(assembly.mesh)]
        yield entry.shape.name or f"by shape {number + 1}, a {entry.kind},"


def _idle_round(shapes: Sequence[Placed], matter: Sequence[bool]) -> Iterator[int]:
    def volume(count: int) -> float:
        if not any(matter[:count]):
            return 0
        try:
            cells = slabs.cells_of([each.edges for each in shapes[:count]], matter[:count])
        except FieldError:  # all is cut away
            return 0
        return slabs.mass_properties(cells).mass

    for index, is_matter in enumerate(matter):
        if not is_matter and volume(index + 1) >= (1 - SLIVER) * volume(index):
            yield index


def _idle_meshed(shapes: Sequence[Placed], matter: Sequence[bool]) -> Iterator[int]:
    from manifold3d import Manifold

    whole = Manifold()
    for index in range(max(n for n, is_matter in enumerate(matter) if not is_matter) + 1):
        before, own = whole, meshed(shapes[index])
        whole = before + own if matter[index] else before - own
        if not matter[index] and whole.volume() >= (1 - SLIVER) * before.volume():
            yield index
