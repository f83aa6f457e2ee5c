"""Boolean operations on meshed shapes, for assemblies that aren't round and for parts to print.

A "manifold" is a closed mesh of manifold3d. Round bodies don't need it, so import this lazily.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache, partial
from itertools import compress, product, takewhile
from typing import Any, NamedTuple

import numpy as np
from manifold3d import CrossSection, Manifold

from sweep.bodies.body import Body, Geometry, Solid, revolved_volume
from sweep.bodies.csg import slabs
from sweep.bodies.csg.assembly import SLIVER, Assembly, cells_of, round_supports, same_hull
from sweep.bodies.csg.printing import meshed_print
from sweep.bodies.csg.shapes import Box, Cone, Ellipsoid, Placed, Profile, Shape, Sphere, Spheroid
from sweep.bodies.drawing import tight_section
from sweep.bodies.hull import contacts
from sweep.bodies.hull.convex import Convex
from sweep.bodies.hull.support import fibonacci_sphere, has_round_hull
from sweep.bodies.mass import Floats, MassProperties, Triangles, lowest_part
from sweep.bodies.outline import supports_of
from sweep.bodies.schema import BodyFile, Print
from sweep.bodies.smooth import profile_of, smooth_pieces
from sweep.errors import FieldError

SIDES = 96  # of a circle; half as many for a shape with copies
SAVED_SIDES = 192  # in a file to print; faceting then changes no mass property by 0.1%
SNAP_TOLERANCE = 1e-7  # a smaller relative asymmetry is rounding error
FACET_ASYMMETRY = 5e-4  # and among meshes, a smaller one is put down to their facets


class Part(NamedTuple):
    """All of a body that has one density."""

    name: str  # from the names of its first shapes; empty for the main material
    material: str | None
    density: float | None  # None if only the body's mass is known
    solid: Any  # a manifold, in metres
    printing: Print | None = None


def meshed_solid(assembly: Assembly, shapes: Sequence[Placed]) -> Solid:
    """The solid of an assembly whose `placed` shapes aren't all round."""
    mesh, is_matter = assembly.bare_mesh, assembly.is_matter
    # Without the densities, so that a sweep of them has one geometry.
    geometry = _geometry(assembly._replace(densities=tuple(map(float, is_matter)), printing=None))
    pieces = _pieces(shapes, is_matter)
    parts = {index: piece.mass_properties() for index, piece in pieces.items()}
    if mesh and 0 in parts:  # a mesh's exact mass properties are stored
        rough = _pieces(shapes[:1], [True])[0].mass_properties()
        parts[0] = parts[0].corrected(rough, mesh.properties)

    def as_printed(solid: MassProperties, how: Print) -> MassProperties:
        return meshed_print(_region(shapes, assembly.is_printed), solid, how)

    # Faceting and erosion break the shapes' symmetry slightly, so it is imposed on the result.
    order = math.gcd(*(_symmetry(each.shape) for each in assembly.entries))
    # Even a balanced mesh may lack the rotational symmetry of the shapes.
    if mesh and not (mesh.properties.is_balanced and (shapes[0].is_round or order == 0)):
        order = 1
    tolerance = SNAP_TOLERANCE
    if any(each.triangles for each in assembly.inserts):  # whose symmetry isn't known
        order, tolerance = 1, FACET_ASYMMETRY
    total, volume = assembly.total(parts, as_printed), sum(each.mass for each in parts.values())
    lowest = [*pieces][lowest_part([*pieces.values()])]
    return Solid(total.symmetrized(order).snapped(tolerance), volume, geometry, lowest=lowest)


def parts_of(file: BodyFile, body: Body, sides: int = SIDES) -> list[Part]:
    """The body's parts, the main one first. A mesh is read in full if its file is known."""
    if file.drawing:
        section = tight_section(file.drawing, body.row_height)
        return [Part("", file.material, None, _revolved(section, sides))]
    assembly = Assembly.of(file)
    shapes = assembly.placed()
    for index, whole in enumerate(assembly.mesh.from_source(file) if assembly.mesh else ()):
        shapes[index] = shapes[index]._replace(triangles=whole)
    # The placed shapes have lost their materials, and a mesh is of the body's.
    materials = [None] * (len(shapes) - len(file.members)) + [it.material for it in file.members]
    # Without `print`, a shape whose density equals the body's is of the main material.
    kinds = [None if it == 1 and not file.print else it for it in assembly.densities]
    found = []
    for kind in dict.fromkeys([None, *filter(None, kinds)]):
        chosen = [each == kind for each in kinds]
        if not any(chosen) or (solid := _region(shapes, chosen, sides)).is_empty():
            continue
        if kind is None:
            found.append(Part("", file.material, file.density, solid, file.print))
        else:
            names = (each.shape.name for each in compress(shapes, chosen))
            density = float(f"{kind * (file.density or 1):.12g}")
            material = next(compress(materials, chosen))
            found.append(Part("-".join([*filter(None, names)][:3]), material, density, solid))
    return found


def saved_vertices(shapes: Sequence[Placed], chosen: Sequence[bool]) -> Floats:
    """The vertices of what is left of the chosen shapes, meshed as in a file to print."""
    return Triangles.of_manifold(_region(shapes, chosen, SAVED_SIDES)).vertices


def prefix_volumes(shapes: Sequence[Placed], is_matter: Sequence[bool]) -> Callable[[int], float]:
    """A function of n: the volume that the first n shapes make."""
    stages = [Manifold()]  # manifold3d evaluates them lazily
    for solid, adds in zip(map(_meshed, shapes), is_matter, strict=True):
        stages.append(stages[-1] + solid if adds else stages[-1] - solid)
    return lambda count: stages[count].volume()


@lru_cache(maxsize=256)
def _geometry(assembly: Assembly) -> Geometry:
    """The surface, with the simplest hull that fits: round, corners and ellipsoids, or splines."""
    shapes, is_matter = assembly.placed(), assembly.is_matter
    if (whole := _region(shapes, is_matter)).is_empty():
        raise FieldError(slabs.NO_MATTER, ("shapes",))
    triangles = Triangles.of_manifold(whole)
    if mesh := assembly.bare_mesh:
        before = Triangles.of_manifold(_meshed(shapes[0])).vertices
        if same_hull(before, triangles.vertices, fibonacci_sphere(contacts.PROBES)):
            return replace(mesh.geometry, section=(), triangles=triangles)
        if mesh.geometry.supports and has_round_hull(triangles.vertices):
            outline = smooth_pieces(profile_of(triangles.vertices))
            return Geometry(supports_of(outline), triangles=triangles)
    convex = Convex.of(triangles.vertices, exact=not mesh)
    if not mesh and (on_axis := [n for n, each in enumerate(shapes) if each.is_round]):
        with suppress(FieldError):  # then the hull is fitted, which serves any shape
            cells = cells_of([shapes[n] for n in on_axis], [is_matter[n] for n in on_axis])
            as_round = Geometry(round_supports(shapes, cells), triangles=triangles)
            down, depths, tolerance = contacts.misfit_probes(convex)
            if (abs(as_round.depths(down) - depths) < tolerance).all():
                return as_round
    solid_shapes = list(compress(shapes, is_matter))
    return Geometry(triangles=triangles, fit_hull=partial(_hull, convex, solid_shapes))


def _hull(convex: Convex, shapes: Sequence[Placed]) -> contacts.Hull:
    """The exact hull if the shapes' corners and ellipsoids make it up, or else a fitted one."""
    corners, ellipsoids = [np.empty((0, 3))], []
    for placed in shapes:
        bottom, top = placed.span
        for matrix in _placements(placed.shape):
            linear, shift = matrix[:, :3], matrix[:, 3]
            points = _corners(placed) @ linear.T + shift
            if isinstance(placed.shape, Box) and (edge := placed.shape.edge_radius):
                ellipsoids += [contacts.Ellipsoid(it, edge**2 * np.eye(3)) for it in points]
            else:
                corners.append(points)
            if isinstance(placed.shape, Sphere | Spheroid | Ellipsoid):
                radius = placed.edges[-1].bulge
                axes = linear * [radius, radius, (top - bottom) / 2]
                center = shift + np.array([0, 0, (bottom + top) / 2])
                ellipsoids.append(contacts.Ellipsoid(center, axes @ axes.T))
    exact = contacts.hull_of_parts(convex, np.vstack(corners), ellipsoids)
    return exact or contacts.hull_of_mesh(convex)


def _pieces(shapes: Sequence[Placed], is_matter: Sequence[bool]) -> dict[int, Triangles]:
    """What later shapes leave of each shape, by its index."""
    parts, later = {}, Manifold()
    for index in reversed(range(len(shapes))):
        solid = _meshed(shapes[index], true_volume=True)
        if is_matter[index] and (left := solid - later).volume() > SLIVER * solid.volume():
            parts[index] = Triangles.of_manifold(left)
        later += solid
    return parts


def _symmetry(shape: Shape) -> int:
    """The order of a shape's rotational symmetry about z, or 0 if the shape is round."""
    if shape.is_round:
        return 0
    return shape.copies or 1 if shape.x or shape.y else math.lcm(2, shape.copies or 1)


def _region(shapes: Sequence[Placed], chosen: Sequence[bool], sides: int = SIDES) -> Any:
    """The manifold of all points whose last covering shape is a chosen one. It may be empty."""
    # The leading round shapes are revolved together, so that they meet without slivers.
    count, whole = len(list(takewhile(lambda it: it.is_round, shapes))), Manifold()
    if any(chosen[:count]):
        with suppress(slabs.NoMatter):
            cells = cells_of(shapes[:count], chosen[:count])
            whole = _revolved(slabs.section(cells, 2 * np.pi / sides), sides)
    for placed, is_chosen in zip(shapes[count:], chosen[count:], strict=True):
        solid = _meshed(placed, sides)
        whole = whole + solid if is_chosen else whole - solid
    # A cut that ends flush with a face can leave a film.
    found = whole.decompose()
    parts = [part for part in found if abs(part.volume()) > SLIVER * whole.volume()]
    if whole.volume() <= SLIVER * whole.surface_area() ** 1.5:
        return Manifold()
    return whole if len(parts) == len(found) else sum(parts, Manifold())


def _meshed(placed: Placed, sides: int = SIDES, true_volume: bool = False) -> Any:
    """A shape and its copies as a manifold: inscribed, or widened to have its true volume."""
    if placed.triangles:
        return placed.triangles.manifold()
    if isinstance(placed.shape, Box):
        one = _box(placed, placed.shape.edge_radius or 0, sides, true_volume)
    else:
        sides //= 2 if (placed.shape.copies or 1) > 1 else 1
        cells = cells_of([placed], [True])
        one = _revolved(loops := slabs.section(cells, 2 * np.pi / sides), sides)
        if true_volume:
            faceted = np.sinc(2 / sides) * sum(map(revolved_volume, loops))
            widening = np.sqrt(slabs.mass_properties(cells).mass / faceted)
            one = one.scale((widening, widening, 1))
    return sum((one.transform(matrix) for matrix in _placements(placed.shape)), Manifold())


def _box(placed: Placed, radius: float, sides: int, true_volume: bool) -> Any:
    """The hull of a sphere at each corner."""
    corners = _corners(placed)
    if not radius:
        return Manifold.hull_points(corners)
    ball = Triangles.of_manifold(Manifold.sphere(1, sides)).vertices
    octant, signs = ball[(ball > -1e-9).all(axis=1)], np.array(list(product((-1, 1), repeat=3)))
    box = Manifold.hull_points((corners[:, None] + radius * signs[:, None] * octant).reshape(-1, 3))
    if not true_volume:
        return box
    (a, b, c), center = np.ptp(corners, axis=0), corners.mean(axis=0)
    steiner = [4 / 3 * np.pi, np.pi * (a + b + c), 2 * (a * b + b * c + c * a), a * b * c]
    growth = np.cbrt(np.polyval(steiner, radius) / box.volume())  # Steiner's formula is exact
    return box.translate(-center).scale((growth,) * 3).translate(center)


def _revolved(loops: Sequence[Floats], sides: int) -> Any:
    size = np.ptp(np.vstack(loops), axis=0).max()  # CrossSection rounds to a fixed grid
    section = CrossSection([loop[:-1] * (1e3 / size) for loop in loops])
    return Manifold.revolve(section, sides).scale((size / 1e3,) * 3)


def _corners(placed: Placed) -> Floats:
    """The points of a shape that may be sharp, before it is moved off the axis.

    Those of a rounded box are the centres of the spheres at its corners.
    """
    if isinstance(box := placed.shape, Box):
        spans = [*((-side / 2, side / 2) for side in (box.width, box.depth)), placed.span]
        inset = box.edge_radius or 0
        return np.array(list(product(*((low + inset, high - inset) for low, high in spans))))
    ends = placed.span if isinstance(placed.shape, Cone | Profile) else ()
    return np.array([(0, 0, z) for z in ends]).reshape(-1, 3)


def _placements(shape: Shape) -> Iterator[Floats]:
    """For each copy, the 3 × 4 matrix that takes the shape from the axis to its place."""
    first = np.eye(3, 4)
    if isinstance(shape, Ellipsoid):
        first[1, 1] = shape.radius_y / shape.radius_x
    if isinstance(shape, Ellipsoid | Box):
        first = _about_z(shape.turn or 0) @ first
    first[:2, 3] = shape.x or 0, shape.y or 0
    copies = 1 if shape.is_round else shape.copies or 1
    return (_about_z(360 * index / copies) @ first for index in range(copies))


def _about_z(degrees: float) -> Floats:
    cos, sin = np.round([np.cos(np.radians(degrees)), np.sin(np.radians(degrees))], 15)
    return np.array([[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]])
