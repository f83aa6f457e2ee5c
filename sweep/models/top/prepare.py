"""From parameters and bodies to what is compiled (`Structure`) and to per-run constants (`Top`)."""

from collections.abc import Callable, Collection, Iterator
from functools import lru_cache, partial
from typing import Any, NamedTuple

import numpy as np

from sweep.bodies.air import AirDrag, air_drag
from sweep.bodies.body import Body
from sweep.bodies.outline import Support
from sweep.models.backend import NUMPY, Backend, Flags, Floats, Indices, Scalar, Table
from sweep.models.rigid.ends import TILTS
from sweep.models.rigid.kinematics import tilted
from sweep.models.runs import Runs
from sweep.models.top import numerics
from sweep.models.top.friction import LAWS, Friction, Laws, resolve_auto
from sweep.models.top.geometry.floor import Floor
from sweep.models.top.geometry.shapes import Arc, Ellipsoid, Hull, RoundHull, Slot, Spline
from sweep.models.top.launch.parameters import as_launched, is_stated
from sweep.models.top.state import Air, InverseInertia, Top
from sweep.models.vectors import ZERO, Symmetric, Vec3, select

OPTIONAL_TERMS = ("air_drag", "air_density", "floor_radius", "slope")  # compiled in unless 0

_air_drag = lru_cache(maxsize=64)(air_drag)  # each job needs it again


class SupportShape(NamedTuple):
    """The static part of the arcs that one contact of a round body follows."""

    arcs: int  # rounded up, so that more bodies share a program
    off_axis: bool
    elliptic: bool


class SlotShape(NamedTuple):
    """How many parts of each kind share one contact (a `Slot`) of a body that isn't round."""

    corners: int
    ellipsoids: int
    spline: bool


class Structure(NamedTuple):
    """The static part of a run. Runs that share it share a compiled program."""

    supports: tuple[SupportShape, ...]  # one for each contact of a round body
    slots: tuple[SlotShape, ...]  # one for each contact of any other body
    asymmetric: bool
    narrow: bool  # a round body can rest on two contacts that are close together
    side_contacts: bool = False  # two more contacts, for a round body's flat ends
    terms: tuple[str, ...] = ()  # the optional parameters that are in use
    laws: Laws = ()


def structures(
    runs: Runs, laws: Laws = LAWS, forced: Collection[str] = ()
) -> Iterator[tuple[Structure, Indices]]:
    """Each distinct structure, with its rows. The `forced` terms are compiled in even at 0."""
    of_bodies = [_body_structure(body) for body in runs.subjects]
    distinct = list(dict.fromkeys(of_bodies))
    keys = np.array([distinct.index(each) for each in of_bodies])[runs.subject_index]
    sides = _need_side_contacts(runs)
    resolved = resolve_auto(runs)
    switches = {name: on for law in laws for name, on in law.switches(resolved).items()}
    switches |= {name: runs[name] != 0 for name in OPTIONAL_TERMS}
    for switch in (sides, *switches.values()):
        keys = 2 * keys + switch
    for key in np.unique(keys):
        rows = np.flatnonzero(keys == key)
        terms = tuple(name for name, on in switches.items() if on[rows[0]] or name in forced)
        first = of_bodies[runs.subject_index[rows[0]]]
        yield first._replace(side_contacts=bool(sides[rows[0]]), terms=terms, laws=laws), rows


def is_asymmetric(body: Body) -> bool:
    """Whether a body is anything but a balanced solid of revolution."""
    return not body.is_round or body.imbalance > numerics.MAX_IMBALANCE


def _body_structure(body: Body) -> Structure:
    supports = tuple(
        SupportShape(
            arcs=1 if len(support) == 1 else -(-len(support) // 4) * 4,
            off_axis=any(arc.radial != 0 for arc in support),
            elliptic=any(arc.radial_semi_axis != arc.axial_semi_axis for arc in support),
        )
        for support in body.supports
    )
    slots = tuple(
        SlotShape(len(it.corners), len(it.ellipsoids), it.spline is not None)
        for it in (body.hull.slots if body.hull else ())
    )
    narrow = len(supports) > 1 and _has_narrow_stance(body)
    return Structure(supports, slots, is_asymmetric(body), narrow)


def _has_narrow_stance(body: Body) -> bool:
    """Whether a body can stand on a narrow foot, or on a narrow rim as a coin can."""
    least, most = numerics.NARROW_STANCE
    gyration2 = body.inertia_transverse / body.mass
    if any(0 < 2 * radius < most * np.sqrt(gyration2 + height**2) for radius, height in body.rims):
        return True
    if not all(radius > abs(height) for radius, height in body.rims):
        return False  # a flywheel falls from its rim onto its tip
    tilts = np.radians(TILTS)
    heights = body.heights(tilts)
    levers = np.diff(heights) / tilts[1]
    before, after, height = levers[:-2], levers[2:], heights[1:-2]
    stance = (after - before) / np.sqrt(gyration2 + height**2)
    return bool(((before < 0) & (after > 0) & (stance > least) & (stance < most)).any())


def _need_side_contacts(runs: Runs) -> Flags:
    """Which runs may come to lie on a flat end. Its side contacts triple the cost of a step.

    A balanced body settles onto a level floor without them.
    """
    radii, heights = runs.of_subject(lambda body: body.rims if body.is_round else [(0, 1)] * 2).T
    # A row of a trajectory may lie on a flat end, but never exactly.
    margin = abs(runs["slope"]) + np.degrees(numerics.FLAT_TILT) * is_stated(runs, "start.qw")
    lying = abs(as_launched(runs)["tilt"] - [[0], [180]]) <= margin
    uneven = runs.of_subject(is_asymmetric) | (runs["slope"] != 0) | (runs["floor_radius"] != 0)
    wide = radii > numerics.WIDE_END * abs(heights)
    return np.any((radii > 0) & (runs["gravity"] > 0) & (lying | (uneven & wide)), axis=0)


class MassProperties(NamedTuple):
    """Each run's mass properties, kept separate from its body so that they can be traced."""

    mass: Scalar
    inertia: Scalar  # the tensor, over the mass
    reach: Scalar  # the greatest distance of the surface from the centre of mass
    shift: Vec3 = Vec3()  # of the centre of mass, from where the body has it
    drag: AirDrag | None = None  # about the shifted centre

    @classmethod
    def of(cls, runs: Runs) -> "MassProperties":
        mass = runs.of_subject(lambda body: body.mass)
        inertia = runs.of_subject(lambda body: body.inertia / body.mass)
        return cls(mass, inertia, runs.of_subject(lambda body: body.reach))


def make_top(
    runs: Runs,
    structure: Structure,
    dt: float,
    xp: Backend = NUMPY,
    masses: MassProperties | None = None,
) -> Top:
    def optional(name: str, read: Callable[[Floats], Any]) -> Scalar:
        return read(runs[name]) if name in structure.terms else ZERO

    mass, inertia, reach, shift, drag = masses or MassProperties.of(runs)
    runs = resolve_auto(runs, xp, mass, reach)
    off_axis, slope = structure.asymmetric and structure.supports, partial(tilted, xp=xp)
    inverse = _inverse_inertia(xp, inertia, structure.asymmetric)
    turning = reach**2 * (inverse.base + abs(inverse.major))  # a bound on r² / I about any axis
    # In these cases, plain Gauss-Seidel may be too slow to share the load between the contacts.
    slow = structure.narrow or structure.side_contacts or len(structure.slots) > 1
    offset = _vectors(runs, lambda body: body.center[:2]) + shift.horizontal if off_axis else Vec3()
    shape = (
        _hull(runs, structure, dt, shift)
        if structure.slots
        else _round_hull(runs, structure, shift.z)
    )
    has_air = "air_density" in structure.terms
    return Top(
        dt=np.full(len(runs), dt),
        mass=mass,
        inverse_inertia=inverse,
        shape=shape,
        offset=offset,
        floor=Floor(optional("floor_radius", lambda radius: 1 / radius), optional("slope", slope)),
        gravity=runs["gravity"],
        fall=runs["gravity"] * dt,
        drag=optional("air_drag", lambda rate: -xp.numpy.expm1(-rate * dt)),
        air=_air(xp, runs, structure, dt / mass, drag) if has_air else None,
        friction=Friction.prepare(structure.laws, structure.terms, runs, mass, dt),
        restitution=runs["restitution"],
        max_response=numerics.ACTIVE_MARGIN * (1 + turning),
        max_extrapolation=np.full(len(runs), numerics.MAX_EXTRAPOLATION) if slow else ZERO,
    )


def symmetric(matrices: Scalar) -> Symmetric:
    return Symmetric(*(matrices[:, *at] for at in ((0, 0), (1, 1), (2, 2), (0, 1), (0, 2), (1, 2))))


def _vectors(runs: Runs, read: Callable[[Any], Floats]) -> Vec3:
    return Vec3(*runs.of_subject(read).T)


def _inverse_inertia(xp: Backend, inertia: Scalar, asymmetric: bool) -> InverseInertia:
    if not asymmetric:
        base = 1 / inertia[:, 0, 0]
        return InverseInertia(base, 1 / inertia[:, 2, 2] - base, ZERO, axes=())
    inverses, axes = xp.numpy.linalg.eigh(xp.numpy.linalg.inv(inertia))
    base = inverses[:, 1]
    least, greatest = ((inverses[:, n], Vec3(*axes[:, :, n].T)) for n in (0, 2))
    # The splitting's error is proportional to `minor`, so that is the smaller difference.
    apart = greatest[0] - base < base - least[0]
    (distinct, first), (near, second) = select(xp, apart, (least, greatest), (greatest, least))
    return InverseInertia(base, distinct - base, near - base, (first, second))


def _air(
    xp: Backend, runs: Runs, structure: Structure, time_over_mass: Scalar, drag: AirDrag | None
) -> Air:
    def by_axis(term: Scalar) -> Vec3:
        x, y, z = term
        if not structure.asymmetric:  # the step doesn't follow its x and y axes
            x = y = (x + y) / 2
        return Vec3(x, y, z)

    def power(value: Scalar) -> Scalar:
        """The power 2/3. A round body's pressure about its axis is 0, where that has no slope."""
        return xp.where(value > 0, xp.where(value > 0, value, 1) ** (2 / 3), 0)

    terms = drag or runs.of_subject(_air_drag).transpose(1, 2, 0)
    (viscous, layer, pressure, molecular), density = map(by_axis, terms), runs["air_density"]
    # In a near vacuum the shear fades with the density, so that it has no jump at 0.
    fades = (xp.minimum(density * a / b, 1) for a, b in zip(molecular, viscous, strict=True))
    faded = Symmetric(*fades).times
    return Air(
        faded(viscous) * time_over_mass,
        faded(layer) * (time_over_mass * density**0.5),
        Vec3(*map(power, pressure)) * (time_over_mass * density) ** (2 / 3),
    )


def _round_hull(runs: Runs, structure: Structure, rise: Scalar) -> RoundHull:
    """The hull of each run's body, if its centre of mass is moved up by `rise`."""
    supports = tuple(_support(runs, *each, rise) for each in enumerate(structure.supports))
    if not structure.side_contacts:
        return RoundHull(supports)
    rims = runs.of_subject(lambda body: body.rims).transpose(1, 2, 0)
    # An end that isn't flat gets points well inside the body, which never touch.
    return RoundHull(supports, tuple((r, (height - rise) * (r > 0)) for r, height in rims))


def _support(runs: Runs, index: int, shape: SupportShape, rise: Scalar) -> tuple[Arc, ...]:
    def padded(support: Support) -> Support:
        return support + support[-1:] * (shape.arcs - len(support))

    arcs = runs.of_subject(lambda body: padded(body.supports[index]))
    return tuple(
        Arc(
            from_cos=np.cos(from_tilt),
            radial=radial if shape.off_axis else ZERO,
            height=height - rise,
            radius=radius,
            axial_radius=axial_radius if shape.elliptic else ZERO,
        )
        for from_tilt, radial, height, radius, axial_radius in arcs.transpose(1, 2, 0)
    )


def _hull(runs: Runs, structure: Structure, dt: float, shift: Vec3) -> Hull:
    charts: list[Floats] = []
    first_chart: dict[int, int] = {}  # by the identity of a spline, which many bodies may share
    for body in runs.subjects:
        for _, _, spline in body.hull.slots:
            if spline is not None and id(spline) not in first_chart:
                first_chart[id(spline)] = len(charts)
                charts += list(spline)
    slots = tuple(_slot(runs, *each, first_chart, shift) for each in enumerate(structure.slots))
    hull = Hull(slots, numerics.CORNER_HYSTERESIS * runs["gravity"] * dt**2, None)
    if not charts:
        return hull
    # Each size of table is a program to compile, so sizes go up by factors of 8.
    count = 2 * sum(each.spline for each in structure.slots)
    count *= 8 ** int(np.ceil(np.log(len(charts) / count) / np.log(8) - 1e-9))
    return hull._replace(splines=Table(np.resize(charts, (count, *charts[0].shape))))


def _slot(
    runs: Runs, index: int, shape: SlotShape, first_chart: dict[int, int], shift: Vec3
) -> Slot:
    def slot(body: Any) -> Any:
        return body.hull.slots[index]

    def ellipsoid(which: int) -> Ellipsoid:
        center = _vectors(runs, lambda body: slot(body).ellipsoids[which].center - body.center)
        squared = runs.of_subject(lambda body: slot(body).ellipsoids[which].squared)
        return Ellipsoid(center - shift, symmetric(squared))

    corners = runs.of_subject(lambda body: slot(body).corners - body.center).transpose(1, 2, 0)
    spline = None
    if shape.spline:
        spline = Spline(
            center=_vectors(runs, lambda body: body.hull.convex.center - body.center) - shift,
            stretch=symmetric(runs.of_subject(lambda body: body.hull.convex.stretch)),
            resolution=runs.of_subject(lambda body: float(body.hull.resolution)),
            chart=runs.of_subject(lambda body: np.int32(first_chart[id(slot(body).spline)])),
        )
    ellipsoids = tuple(map(ellipsoid, range(shape.ellipsoids)))
    return Slot(tuple(Vec3(*each) - shift for each in corners), ellipsoids, spline)
