"""Bodies that can be simulated, but are probably not what was meant. Each slip is a clause."""

import numpy as np

from sweep.bodies.body import Body
from sweep.bodies.drawing import ROW_HEIGHT
from sweep.bodies.mesh import NOTABLE_DEVIATION
from sweep.bodies.schema import BodyFile

LARGEST_LIKELY = 2.0  # metres across; past it, the lengths were probably millimetres
SMALLEST_LIKELY_MESH = 0.008  # a top that was drawn in centimetres or inches is under it
LIKELY_DENSITY = (25, 25_000)  # kg/m³; the densest metal is 22.6 g/cm³


def slips_of_magnitude(file: BodyFile, body: Body) -> list[str]:
    size = np.ptp(body.geometry.bounds, axis=0).max()
    if file.mesh and not SMALLEST_LIKELY_MESH <= size <= LARGEST_LIKELY:
        cure = f"its mesh was read in {file.unit}; a body file can set another unit"
        return [f"{body.name} is {size:.3g} m across: {cure}"]
    if size > LARGEST_LIKELY and file.row_height != ROW_HEIGHT:
        cure = "lengths are in metres, so if these are millimetres, say so, as in 15mm"
        return [f"{body.name} is {size:.3g} m across: {cure}"]
    if file.print and file.print.wall > size:
        cure = "lengths are in metres, so write a wall as 0.8mm"
        return [f"a wall of {file.print.wall:g} m makes {body.name} solid: {cure}"]
    return [] if file.drawing else _of_density(file, body)


def _of_density(file: BodyFile, body: Body) -> list[str]:
    mean = body.mass / sum(body.geometry.volumes())
    if file.mass:
        cure = "mass is in kilograms, so if this is grams, say so, as in 6g"
        too_dense = mean > LIKELY_DENSITY[1]
        return [f"{body.name} has a mean density of {mean:.3g} kg/m^3: {cure}"] * bool(too_dense)
    written = (file.density, *(entry.shape.density for entry in file.shapes or ()))
    odd = [each for each in written if each and not LIKELY_DENSITY[0] <= each <= LIKELY_DENSITY[1]]
    cure = "wood has 700, so if this is g/cm^3, say so, as in 0.7g/cm^3"
    return [f"{body.name} has a density of {each:.3g} kg/m^3: {cure}" for each in odd[:1]]


def slips_of_shape(file: BodyFile, body: Body) -> list[str]:
    if file.drawing:
        return _of_drawing(file, body.name)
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


def _of_drawing(file: BodyFile, name: str) -> list[str]:
    rows, found = [row for row in file.drawing or () if row], []
    starts, ends = np.array([(len(row) - len(row.lstrip()), len(row)) for row in rows]).T
    if np.ptp(starts + ends) <= 1 < np.ptp(starts) and starts[-1] > 0:
        found.append(
            f"{name} looks like a whole outline, which turning about its left edge makes a "
            "doughnut; for a top, draw only the right half, with its axis in the first column"
        )
    if not file.mass and "#" not in "".join(rows):
        found.append(
            f"{name} has only light marks, so it weighs next to nothing; characters with an even "
            "code, such as * and . and @, are light, and those such as # are heavy"
        )
    return found
