"""From parameters and bodies to what stays the same through each run."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from sweep.bodies.air import air_drag
from sweep.bodies.body import Body
from sweep.bodies.outline import Support
from sweep.models.backend import NUMPY, Backend, Floats, Scalar, Table
from sweep.models.rigid.kinematics import tilted
from sweep.models.runs import Runs
from sweep.models.top.geometry.floor import Floor
from sweep.models.top.geometry.hull import Ellipsoid, Hull, Slot
from sweep.models.top.geometry.outline import Outline, Piece, Rim
from sweep.models.top.geometry.spline import Spline
from sweep.models.top.state import Air, InverseInertia, Top
from sweep.models.top.structure import SlotShape, Structure, SupportShape
from sweep.models.vectors import ZERO, Symmetric, Vec3, select

MAX_EXTRAPOLATION = 300.0  # passes. A coin 24 times as wide as it is thick needs that
LEVERAGE_MARGIN = 5  # for friction, which adds to a normal impulse and can jam
HYSTERESIS = 0.4  # of g·dt², which is as far as a corner can tip in a step


class MassProperties(NamedTuple):
    """Of each run. They stand apart from its body, so that they can be traced as parameters are."""

    mass: Scalar
    inertia: Scalar  # the tensor, over the mass

    @classmethod
    def of(cls, runs: Runs) -> "MassProperties":
        mass = runs.of_subject(lambda body: body.mass)
        return cls(mass, runs.of_subject(lambda body: body.inertia / body.mass))


def make_top(
    runs: Runs,
    structure: Structure,
    dt: float,
    xp: Backend = NUMPY,
    masses: MassProperties | None = None,
) -> Top:
    def optional(name: str, read: Callable[[Floats], Any] = lambda values: values) -> Scalar:
        return read(runs[name]) if name in structure.terms else ZERO

    mass, inertia = masses or MassProperties.of(runs)
    off_axis, slope = structure.lopsided and structure.supports, partial(tilted, xp=xp)
    inverse = _inverse_inertia(xp, inertia, structure.lopsided)
    reach = runs.of_subject(lambda body: body.reach)
    turning = reach**2 * (inverse.base + abs(inverse.extra))  # no moment's inverse is more
    return Top(
        dt=np.full(len(runs), dt),
        mass=mass,
        inverse_inertia=inverse,
        shape=_hull(runs, structure, dt) if structure.slots else _outline(runs, structure),
        offset=Vec3(*runs.of_subject(lambda body: body.center[:2]).T) if off_axis else Vec3(),
        floor=Floor(optional("floor_radius", lambda radius: 1 / radius), optional("slope", slope)),
        gravity=runs["gravity"],
        fall=runs["gravity"] * dt,
        drag=optional("air_drag", lambda rate: -xp.numpy.expm1(-rate * dt)),
        air=_air(runs, dt / mass) if "air_density" in structure.terms else None,
        friction=runs["friction"],
        restitution=runs["restitution"],
        patch_radius=optional("patch_radius"),
        hertz=optional("contact_modulus", lambda modulus: 3 * mass / (4 * modulus * dt)),
        slip_speed=optional("slip_speed"),
        rolling_friction=optional("rolling_friction"),
        contour_friction=optional("contour_friction"),
        leverage=LEVERAGE_MARGIN * (1 + turning),
        extrapolation=np.full(len(runs), MAX_EXTRAPOLATION) if structure.shares_load else ZERO,
    )


def symmetric(matrices: Scalar) -> Symmetric:
    return Symmetric(*(matrices[:, *at] for at in ((0, 0), (1, 1), (2, 2), (0, 1), (0, 2), (1, 2))))


def _tensors(runs: Runs, read: Callable[[Body], Floats]) -> Symmetric:
    return symmetric(runs.of_subject(read))


def _vectors(runs: Runs, read: Callable[[Body], Floats]) -> Vec3:
    return Vec3(*runs.of_subject(read).T)


def _inverse_inertia(xp: Backend, inertia: Scalar, lopsided: bool) -> InverseInertia:
    if not lopsided:
        base = 1 / inertia[:, 0, 0]
        return InverseInertia(base, 1 / inertia[:, 2, 2] - base, ZERO, axes=())
    inverses, axes = xp.numpy.linalg.eigh(xp.numpy.linalg.inv(inertia))
    base, (least, greatest) = (
        inverses[:, 1],
        ((inverses[:, n], Vec3(*axes[:, :, n].T)) for n in (0, 2)),
    )
    # The drift errs by the difference between the nearer two.
    apart = greatest[0] - base < base - least[0]
    (distinct, first), (near, second) = select(xp, apart, (least, greatest), (greatest, least))
    return InverseInertia(base, distinct - base, near - base, (first, second))


def _air(runs: Runs, time_over_mass: Scalar) -> Air:
    viscous, layer, pressure = (Vec3(*it) for it in runs.of_subject(air_drag).transpose(1, 2, 0))
    density = runs["air_density"]
    return Air(
        viscous * time_over_mass,
        layer * (time_over_mass * density**0.5),
        Vec3(*(each ** (2 / 3) for each in pressure)) * (time_over_mass * density) ** (2 / 3),
    )


def _outline(runs: Runs, structure: Structure) -> Outline:
    supports = tuple(_support(runs, *each) for each in enumerate(structure.supports))
    if not structure.side_contacts:
        return Outline(supports)
    rims = runs.of_subject(lambda body: body.rims)
    # An end that isn't flat gets points well inside the body, which never touch.
    rims[..., 1] *= rims[..., 0] > 0
    return Outline(supports, tuple(Rim(*each) for each in rims.transpose(1, 2, 0)))


def _support(runs: Runs, index: int, shape: SupportShape) -> tuple[Piece, ...]:
    def padded(support: Support) -> Support:
        return support + support[-1:] * (shape.pieces - len(support))

    arcs = runs.of_subject(lambda body: padded(body.supports[index]))
    return tuple(
        Piece(
            from_cos=np.cos(from_tilt),
            radial=radial if shape.off_axis else ZERO,
            height=height,
            radius=radius,
            axial_radius=axial_radius if shape.elliptic else ZERO,
        )
        for from_tilt, radial, height, radius, axial_radius in arcs.transpose(1, 2, 0)
    )


def _hull(runs: Runs, structure: Structure, dt: float) -> Hull:
    charts: list[Floats] = []
    first_chart: dict[int, int] = {}  # by the identity of a spline, which many bodies may share
    for body in runs.subjects:
        for _, _, spline in _hull_of(body).slots:
            if spline is not None and id(spline) not in first_chart:
                first_chart[id(spline)] = len(charts)
                charts += list(spline)
    slots = tuple(_slot(runs, *each, first_chart) for each in enumerate(structure.slots))
    hull = Hull(slots, HYSTERESIS * runs["gravity"] * dt**2, None)
    if not charts:
        return hull
    # Each size of table is a program to compile.
    count = 2 * sum(each.spline for each in structure.slots)
    count *= 8 ** int(np.ceil(np.log(len(charts) / count) / np.log(8) - 1e-9))
    return hull._replace(splines=Table(np.resize(charts, (count, *charts[0].shape))))


def _slot(runs: Runs, index: int, shape: SlotShape, first_chart: dict[int, int]) -> Slot:
    def own(body: Body) -> Any:
        return _hull_of(body).slots[index]

    def ellipsoid(which: int) -> Ellipsoid:
        center = _vectors(runs, lambda body: own(body).ellipsoids[which].center - body.center)
        return Ellipsoid(center, _tensors(runs, lambda body: own(body).ellipsoids[which].squared))

    corners = runs.of_subject(lambda body: own(body).corners - body.center).transpose(1, 2, 0)
    spline = None
    if shape.spline:
        spline = Spline(
            center=_vectors(runs, lambda body: _hull_of(body).convex.center - body.center),
            stretch=_tensors(runs, lambda body: _hull_of(body).convex.stretch),
            resolution=runs.of_subject(lambda body: float(_hull_of(body).resolution)),
            chart=runs.of_subject(lambda body: np.int32(first_chart[id(own(body).spline)])),
        )
    ellipsoids = tuple(map(ellipsoid, range(shape.ellipsoids)))
    return Slot(tuple(Vec3(*each) for each in corners), ellipsoids, spline)


def _hull_of(body: Body) -> Any:
    return body.hull
