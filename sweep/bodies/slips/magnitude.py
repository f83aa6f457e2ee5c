"""Numbers that are probably in another unit."""

from collections.abc import Sequence

import numpy as np

from sweep.bodies.assembly import Assembly
from sweep.bodies.body import Body
from sweep.bodies.drawing import ROW_HEIGHT
from sweep.bodies.schema import BodyFile
from sweep.bodies.solid import Geometry
from sweep.units import AIR_DENSITY, LIKELY_DENSITY

LARGEST_LIKELY = 1.0  # metres across; a top that was measured in inches is just past it
SMALLEST_LIKELY_MESH = 0.008  # a top that was drawn in centimetres or inches is under it
LARGEST_RELATIVE = 100  # with a mass, densities up to this may be mere proportions
LARGEST_CHANGE = 5  # sizes of the body as it is written


def slips_of_magnitude(file: BodyFile, body: Body) -> list[str]:
    if file.mesh and (stock := Assembly.of(file).stock):
        size = _size(stock.geometry)
        if not SMALLEST_LIKELY_MESH <= size <= LARGEST_LIKELY:
            cure = f"its mesh was read in {file.unit}; a body file can set another unit"
            if (file.mesh.source or "").lower().endswith(".3mf"):
                cure = "a 3MF has its own unit, but a body file can set a scale"
            subject = "the mesh of " * bool(file.shapes) + body.name
            return [f"{subject} is {size:.3g} m across: {cure}"]
    size = _size(body.geometry)
    if size > LARGEST_LIKELY and file.row_height != ROW_HEIGHT:
        cure = "lengths are in metres, so if these are in another unit, say so, as in 15mm"
        return [f"{body.name} is {size:.3g} m across: {cure}"]
    if file.print and file.print.wall > size:
        cure = "lengths are in metres, so write a wall as 0.8mm"
        return [f"a wall of {file.print.wall:g} m makes {body.name} solid: {cure}"]
    return _of_mass(file, body) or _of_densities(file, body.name)


def slips_of_change(
    file: BodyFile, body: Body, lengths: Sequence[tuple[float, float]]
) -> list[str]:
    """Of lengths that go from one value to another, in a body as it is written."""
    size, scale = _size(body.geometry), file.scale or 1
    for written, length in lengths:
        if abs(length) > LARGEST_CHANGE * max(size / scale, abs(written)):
            return [
                f"a length of {abs(length):.3g} m dwarfs {body.name}, which is {size:.3g} m "
                "across: lengths are in metres, so if this is another unit, say so, as in 1.5cm"
            ]
    return []


def _size(geometry: Geometry) -> float:
    return float(np.ptp(geometry.bounds, axis=0).max())


def _of_mass(file: BodyFile, body: Body) -> list[str]:
    if file.row_height:  # rings have no volume, so it gets all the room that they span
        width, _, height = np.ptp(body.geometry.bounds, axis=0) + file.row_height
        volume = np.pi / 4 * width**2 * height
    elif file.mass:
        volume = sum(body.geometry.volumes())
    else:
        return []
    mean = body.mass / volume
    if mean < AIR_DENSITY and not file.row_height:
        cure = "lengths are in metres, so if these are in another unit, say so, as in 0.5in"
        return [f"{body.name} is {_size(body.geometry):.3g} m across, and lighter than air: {cure}"]
    if mean <= LIKELY_DENSITY[1]:
        return []
    cure = "mass is in kilograms, so if this is grams, say so, as in 6g"
    if not file.mass:
        cure = "a drawing's mass doesn't follow its row_height, so give a mass"
    return [f"{body.name} has a mean density of {mean:.3g} kg/m^3: {cure}"]


def _of_densities(file: BodyFile, name: str) -> list[str]:
    given = (file.density, *(entry.shape.density for entry in file.shapes or ()))
    written = [each for each in given if each]
    if file.mass and (len(set(written)) < 2 or max(written) <= LARGEST_RELATIVE):
        return []
    for each in written:
        if each < LIKELY_DENSITY[0]:
            cure = "wood has 700, so if this is g/cm^3, say so, as in 0.7g/cm^3"
        elif each > LIKELY_DENSITY[1]:
            cure = "no material is so dense; wood has 700kg/m^3, which is 0.7g/cm^3"
        else:
            continue
        return [f"{name} has a density of {each:.3g} kg/m^3: {cure}"]
    return []
