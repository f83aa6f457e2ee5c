"""From a checked body file to a body: its solid, with measured values in place of computed ones."""

from functools import lru_cache

import numpy as np

from sweep.bodies.assembly import Assembly
from sweep.bodies.body import Body
from sweep.bodies.csg import assembled_solid
from sweep.bodies.drawing import drawing_solid
from sweep.bodies.hull import directions
from sweep.bodies.mass import Floats
from sweep.bodies.schema import BodyFile, Center, Inertia
from sweep.bodies.solid import Solid
from sweep.errors import FieldError


def build_body(name: str, file: BodyFile) -> Body:
    (computed, geometry, marks), density = _solid(file)
    mass, given = file.mass or computed.mass * density, file.center_of_mass
    center = given if isinstance(given, Center) else Center(z=given)
    pairs = zip((center.x, center.y, center.z), computed.center, strict=True)
    body = Body(
        name=name,
        mass=mass,
        center=np.array([own if written is None else written for written, own in pairs]),
        inertia=_inertia(file.inertia or Inertia(), computed.inertia * mass / computed.mass),
        geometry=geometry,
        marks=marks,
        row_height=file.row_height or 0.0,
        launch=dict(file.launch or {}),
    )
    if given is not None:
        _check_center(body)
    if file.inertia is not None:
        _check_inertia(body)
    return body


def _solid(file: BodyFile) -> tuple[Solid, float]:
    """The geometry, which sweeps of mass properties share, and the factor on its density."""
    if file.drawing and file.row_height:
        return _cached_drawing(file.drawing, file.row_height), 1.0
    assembly = Assembly.of(file)
    plain = None if assembly.entries or assembly.printing else assembly.stock
    return plain or assembled_solid(assembly), file.density or 1.0


_cached_drawing = lru_cache(maxsize=32)(drawing_solid)


def _inertia(given: Inertia, computed: Floats) -> Floats:
    x, y = given.x or given.transverse, given.y or given.transverse
    rows = [[x, given.xy, given.xz], [given.xy, y, given.yz], [given.xz, given.yz, given.axial]]
    written = np.array(rows, float)
    return np.where(np.isnan(written), computed, written)


def _check_center(body: Body) -> None:
    for index, axis in ((2, "a z"), (0, "an x"), (1, "a y")):
        at, (low, high) = body.center[index], body.geometry.bounds[:, index]
        if not low < at < high:
            raise FieldError(
                f"center_of_mass {at:g} is outside the body; "
                f"give {axis} between {round(low, 7):g} and {round(high, 7):g}, in metres",
                ("center_of_mass",),
            )
    if (body.center[:2].any() or not body.is_round) and body.depths(directions(500)).min() <= 0:
        place = ", ".join(f"{each:g}" for each in body.center)
        raise FieldError(f"center_of_mass ({place}) is outside the body", ("center_of_mass",))


def _check_inertia(body: Body) -> None:
    least, middle, greatest = np.linalg.eigvalsh(body.inertia)
    radius = abs(body.geometry.bounds[:, :2] - body.center[:2]).max()
    slack = 1 + 1e-3  # a thin ring or disc is at the limit, and its figures are rounded
    if least <= 0 or greatest > (least + middle) * slack:
        cause = f"{greatest:.4g} exceeds the other two together, {least:.4g} + {middle:.4g}"
        cause = "of its principal moments, " * bool(np.triu(body.inertia, 1).any()) + cause
    elif body.is_round and body.inertia_axial > (limit := body.mass * radius**2) * slack:
        cause = f"with all the mass on the rim, axial would be only {limit:.4g}"
    elif greatest > (limit := body.mass * body.reach**2) * slack:
        cause = f"with all the mass at the farthest point, a moment would be only {limit:.4g}"
    else:
        return
    raise FieldError(
        f"impossible inertia: {cause}; give moments about the centre of mass, in kg m^2",
        ("inertia",),
    )
