"""Builds a body from its validated file. Measured mass properties override computed ones."""

from functools import lru_cache, partial

import numpy as np

from sweep.bodies.body import Body, Solid
from sweep.bodies.csg.assembly import Assembly, round_solid
from sweep.bodies.csg.shapes import Shape
from sweep.bodies.csg.size import assembly_size, drawing_size
from sweep.bodies.drawing import drawing_solid, heavy_volume
from sweep.bodies.hull.support import fibonacci_sphere
from sweep.bodies.mass import Floats
from sweep.bodies.materials import MATERIALS, Material, Tip, likely_tip
from sweep.bodies.schema import MESH_DENSITY, BodyFile, Center, Inertia, Insert
from sweep.errors import FieldError
from sweep.inputs.plausible import Plausible

INERTIA_SLACK = 1 + 1e-3  # a thin ring or disc is at the limit, and its figures are rounded
LARGEST_RELATIVE = 100  # with a mass, densities up to this may be mere proportions


def build_body(name: str, file: BodyFile) -> Body:
    if file.drawing and file.row_height:
        solid = drawing_solid(file.drawing, file.row_height)
        measure = partial(drawing_size, file.drawing, file.row_height, solid.volume)
    else:
        solid = _assembled_solid(assembly := Assembly.of(file))
        measure = partial(assembly_size, assembly, solid.volume)
    computed = solid.properties
    mass, given = file.mass or _computed_mass(file, solid), file.center_of_mass
    center = given if isinstance(given, Center) else Center(z=given)
    pairs = zip((center.x, center.y, center.z), computed.center, strict=True)
    tip = _tip_owner(file, solid)
    guessed = _guessed_tip(file, solid, mass, tip)
    body = Body(
        name=name,
        mass=mass,
        center=np.array([default if typed is None else typed for typed, default in pairs]),
        inertia=_inertia(file.inertia or Inertia(), computed.inertia * mass / computed.mass),
        geometry=solid.geometry,
        measure=measure,
        tip_material=Tip(MATERIALS[tip.material] if tip.material else guessed, bool(tip.material)),
        guessed_tip=guessed,
        marks=solid.marks,
        row_height=file.row_height or 0.0,
        launch=dict(file.launch or {}),
    )
    if given is not None:
        _check_center(body)
    if file.inertia is not None:
        _check_inertia(body)
    return body


def _computed_mass(file: BodyFile, solid: Solid) -> float:
    """A drawing that results of formats 1 and 2 hold has no density, and its rings' own mass."""
    if file.row_height and file.density:
        return file.density * heavy_volume(solid.marks, file.row_height)
    return solid.properties.mass * (file.density or 1.0)


@lru_cache(maxsize=256)  # variants that differ only in mass properties share a solid
def _assembled_solid(assembly: Assembly) -> Solid:
    if assembly.inserts:  # their outlines are rounded, and so would roughen the mesh's surface
        geometry = _assembled_solid(assembly.without_inserts()._replace(printing=None)).geometry
        return _combined(assembly)._replace(geometry=geometry)
    if assembly.bare_mesh and not (assembly.entries or assembly.printing):
        return assembly.bare_mesh
    return _combined(assembly)


def _combined(assembly: Assembly) -> Solid:
    shapes = assembly.placed()
    if all(each.is_round for each in shapes):
        return round_solid(assembly, shapes)
    from sweep.bodies.csg.booleans import meshed_solid

    return meshed_solid(assembly, shapes)


def _tip_owner(file: BodyFile, solid: Solid) -> Shape | Insert | BodyFile:
    """What the lower end takes its material and its density from."""
    inserts = (file.mesh and file.mesh.inserts) or ()
    index = solid.lowest - (1 + len(inserts) if file.mesh else 0)
    shape: Shape | Insert | None = next((each for each in inserts if each.is_tip), None)
    if file.shapes and index >= 0:
        shape = file.shapes[index].shape
    return shape if shape and shape.density else file


def _guessed_tip(
    file: BodyFile, solid: Solid, mass: float, owner: Shape | Insert | BodyFile
) -> Material:
    """The material that the density of the lower end suggests."""
    if file.row_height:
        return likely_tip(mass / heavy_volume(solid.marks, file.row_height))
    written = owner.density or 1.0
    weighed = written * mass / (solid.properties.mass * (file.density or 1.0))
    if file.mesh and owner is file and written == MESH_DENSITY:
        density = max(weighed, written)  # a mesh that weighs less is taken for a print with infill
    else:
        density = written if written > LARGEST_RELATIVE else weighed
    return likely_tip(density)


def _inertia(given: Inertia, computed: Floats) -> Floats:
    """The computed tensor, with each entry that the file gives put in its place."""
    x, y = given.x or given.transverse, given.y or given.transverse
    rows = [[x, given.xy, given.xz], [given.xy, y, given.yz], [given.xz, given.yz, given.axial]]
    written = np.array(rows, float)
    return np.where(np.isnan(written), computed, written)


def _check_center(body: Body) -> None:
    for index, axis in ((2, "a z"), (0, "an x"), (1, "a y")):
        at, (low, high) = body.center[index], body.geometry.bounds[:, index]
        if not low < at < high:
            hint = Plausible(0, abs(high if at > 0 else low)).hint(at, "m")
            raise FieldError(
                f"center_of_mass {at:g} is outside the body; "
                f"give {axis} between {round(low, 7):g} and {round(high, 7):g}, in metres{hint}",
                ("center_of_mass",),
            )
    is_on_axis = body.is_round and not body.center[:2].any()
    if not is_on_axis and body.depths(fibonacci_sphere(500)).min() <= 0:
        place = ", ".join(f"{each:g}" for each in body.center)
        raise FieldError(f"center_of_mass ({place}) is outside the body", ("center_of_mass",))


def _check_inertia(body: Body) -> None:
    least, middle, greatest = np.linalg.eigvalsh(body.inertia)
    radius = abs(body.geometry.bounds[:, :2] - body.center[:2]).max()
    if least <= 0 or greatest > (least + middle) * INERTIA_SLACK:
        cause = f"{greatest:.4g} exceeds the other two together, {least:.4g} + {middle:.4g}"
        if np.triu(body.inertia, 1).any():
            cause = f"of its principal moments, {cause}"
    elif body.is_round and body.inertia_axial > (limit := body.mass * radius**2) * INERTIA_SLACK:
        cause = f"with all the mass on the rim, axial would be only {limit:.4g}"
    elif greatest > (limit := body.mass * body.reach**2) * INERTIA_SLACK:
        cause = f"with all the mass at the farthest point, a moment would be only {limit:.4g}"
    else:
        return
    cure, most = "give moments about the centre of mass, in kg m^2", body.mass * body.reach**2
    if greatest > 100 * most:
        cure += Plausible(most / 20, most).hint(greatest, "kg m^2")
    raise FieldError(f"impossible inertia: {cause}; {cure}", ("inertia",))
