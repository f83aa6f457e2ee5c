"""One run of a top as pure functions of its parameters, for `sweep.simulator`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from sweep.bodies.air import AirDrag, drag_about, outer_surface
from sweep.bodies.builder import INERTIA_SLACK
from sweep.bodies.hull.support import fibonacci_sphere
from sweep.bodies.mass import Patches
from sweep.errors import InputError
from sweep.models.backend import Backend, Floats, Sample, Scalar
from sweep.models.runs import Runs
from sweep.models.top import numerics
from sweep.models.top.dynamics import sample
from sweep.models.top.friction import Laws
from sweep.models.top.geometry.shapes import RoundHull
from sweep.models.top.launch import parameters as launch
from sweep.models.top.launch.faults import NORMS, allowed_depth, distance_from_bowl_axis
from sweep.models.top.launch.motion import from_launch, launch_steps, make_state, release, step_rate
from sweep.models.top.prepare import MassProperties, make_top, structures
from sweep.models.top.smooth import angular_velocity
from sweep.models.top.state import State, Top
from sweep.models.vectors import ZERO, Vec3, is_zero

MASS = "body.mass"
CENTER = {
    "body.center_of_mass": 2,
    **{f"body.center_of_mass.{it}": n for n, it in enumerate("xyz")},
}
# The keys of `body.inertia` that can set each element of the tensor.
INERTIA_KEYS: list[list[tuple[str, ...]]] = [
    [("x", "transverse"), ("xy",), ("xz",)],
    [("xy",), ("y", "transverse"), ("yz",)],
    [("xz",), ("yz",), ("axial",)],
]
AXISYMMETRIC_MOMENTS = ("body.inertia.axial", "body.inertia.transverse")
SINGULAR_AT_ZERO = ("contact_modulus", "floor_radius")  # 0 is off, yet their effect peaks near 0

# What a step's derivative is taken at, beyond its state. They are too small to matter otherwise.
NUDGE_VELOCITY = Vec3(1e-10, 6e-11)  # m/s
NUDGE_SPIN = Vec3(2e-8, 3e-8, 1e-7)  # rad/s
# In place of a parameter that is given as 0, where the formulas have no slope but the motion has.
LEAST_LOSS, LEAST_AIR = 1e-12, 1e-18

# A round body's heading has no derivative at a smaller tilt, or within a few steps of the vertical.
LEAST_POLE, POLE_STEPS = 1e-6, 3

Constants = tuple[Top, State]  # with the state at launch


class Carry(NamedTuple):
    state: State
    count: Scalar  # the index that `from_launch` takes
    pole: Scalar  # the last kick's tilt of `RoundHull.poles`, as its impulses are in that frame


class DifferentiableTop:
    """One run as pure functions of the parameters in `names`, for `sweep.simulator`.

    The values may be traced, so the config and the names alone decide which terms are compiled in.
    """

    def __init__(
        self, run: Runs, numbers: Mapping[str, float | None], names: Sequence[str], laws: Laws
    ) -> None:
        _check_names(run, names)
        self._run, self._numbers, [self._body] = run, numbers, run.subjects
        moments = {name for name in names if name.startswith("body.inertia.")}
        self._varies_mass, body = bool(moments) or MASS in names, self._body
        self._moves_center = any(name in CENTER for name in names)
        if moments - set(AXISYMMETRIC_MOMENTS) or any(CENTER.get(it, 2) < 2 for it in names):
            # Force the asymmetric program.
            body = replace(body, inertia=body.inertia + np.diag([1e-6 * body.inertia_x, 0, 0]))
        nonzero = {  # these also decide whether a flat end gets side contacts
            name: np.where(run[name] == 0, 1e-9, run[name])
            for name in {"floor_radius", "slope", "gravity"} & set(names)
        }
        starts = [name for name in names if name.startswith("start.")]
        stated = {
            name: np.nan_to_num(run.parameters.get(name, np.zeros(1)))
            for name in names
            if name not in starts
        }
        general = Runs({**run.parameters, **stated, **nonzero}, [body], run.subject_index)
        [(self._structure, _)] = structures(general, laws, forced=names)
        self.launch_steps = len(launch_steps(is_level="slope" not in self._structure.terms))
        self.replaced = launch.replaced(general.with_values(dict.fromkeys(starts, 1)))

    def prepare(self, xp: Backend, values: Mapping[str, Scalar], dt: float) -> Top:
        least = {it.name: LEAST_LOSS for law in self._structure.laws for it in law.parameters}
        least["air_density"] = LEAST_AIR
        run = self._with({k: v + xp.where(v == 0, least.get(k, 0), 0.0) for k, v in values.items()})
        return make_top(run, self._structure, dt, xp, self._masses(xp, values))

    def start(
        self, xp: Backend, values: Mapping[str, Scalar], constants: Top
    ) -> tuple[Constants, Carry, dict[str, Scalar]]:
        inertia = self._inertia(xp, values)
        first = float(launch_steps(is_zero(constants.floor.slope)).start)
        motion, clearance = release(
            self._with(values), self._held(constants, LEAST_POLE), xp, inertia
        )
        state = make_state(constants, inertia, motion, xp)
        allowed = allowed_depth(np.array(self._body.reach))
        clause = (
            f"this state puts {self._body.name} over {1000 * allowed:.2g} mm inside the floor. "
            "Check start.z, or leave it out to set the body on the floor"
        )
        faults = {clause: clearance < -float(allowed)}
        return (constants, state), Carry(state, first, LEAST_POLE), faults

    def step(self, xp: Backend, constants: Constants, state: Carry) -> Carry:
        (top, first), (last, count, _) = constants, state
        swing = angular_velocity(top, last).cross(last.orientation.z_axis) * top.dt
        pole = xp.clip(POLE_STEPS * xp.sqrt(swing.squared), LEAST_POLE, numerics.FLAT_TILT)
        return Carry(from_launch(xp, (self._held(top, pole), first), last, count), count + 1, pole)

    def nudged(self, xp: Backend, constants: Constants, state: Carry) -> tuple[Constants, Carry]:
        """Friction is a direction times a size, which is 0/0 with no slip or no rolling."""
        (top, first), last = constants, state.state
        momentum = NUDGE_SPIN * (1 / top.inverse_inertia.base)
        first, last = (
            it._replace(velocity=it.velocity + NUDGE_VELOCITY, momentum=it.momentum + momentum)
            for it in (first, last)
        )
        return (top, first), state._replace(state=last)

    def sample(self, xp: Backend, constants: Constants, state: Carry, later: Scalar) -> Sample:
        return sample(xp, self._held(constants[0], state.pole), state.state, later)

    def longest_step(self, xp: Backend, values: Mapping[str, Scalar]) -> Scalar:
        return 1 / step_rate(xp, self._with(values), self._inertia(xp, values))

    def faults(self, xp: Backend, values: Mapping[str, Scalar]) -> dict[str, Scalar]:
        found = {
            f"{name} must be above 0 here; to switch it off, leave it out": values[name] <= 0
            for name in SINGULAR_AT_ZERO
            if name in values
        }
        if self._varies_mass:
            least, middle, greatest = xp.numpy.linalg.eigvalsh(self._inertia(xp, values)).T
            found[f"{MASS} must be above 0"] = values.get(MASS, np.ones(1)) <= 0
            impossible = (least <= 0) | (greatest > (least + middle) * INERTIA_SLACK)
            found["no body has this inertia, as one moment exceeds the other two"] = impossible
            shift = self._center(xp, values) - self._body.center.copy()
            reach = self._body.reach + xp.sqrt(shift @ shift)  # or less
            clause = "no body of this mass and size has so much inertia. Give it in kg m^2"
            found[clause] = greatest > reach**2 * INERTIA_SLACK
        if self._moves_center:
            down, depths = self._extent
            is_outside = (depths <= down @ self._center(xp, values)).any(keepdims=True)
            found["the centre of mass is outside the body. Give it in metres"] = is_outside
        return found | self._launch_faults(xp, values)

    def _launch_faults(self, xp: Backend, values: Mapping[str, Scalar]) -> dict[str, Scalar]:
        run, found = self._with(values), {}
        if values.keys() & launch.QUATERNION:
            length = xp.sqrt(sum(run[name] ** 2 for name in launch.QUATERNION))
            clause = "start.qw to start.qz are no unit quaternion. Upright is 1, 0, 0, 0"
            found[clause] = (length < NORMS[0]) | (length > NORMS[1])
            ends = () if self._structure.side_contacts or self._body.hull else self._body.rims
            for tilt, (rim, _) in zip((0, 180), ends, strict=False):
                if rim:
                    lean = launch.attitude_and_spin(xp, run)[0].tilt(xp) - np.radians(tilt).item()
                    clause = f"to start it flat on this end, give tilt={tilt} in the overrides too"
                    found[clause] = (abs(lean) <= numerics.FLAT_TILT) & (run["gravity"] > 0)
        if values.keys() & launch.POSITION[:2] and "start.z" not in run.parameters:
            radius, aside = run["floor_radius"], distance_from_bowl_axis(xp, run)
            clause = "start.x and start.y are beyond the bowl, with no floor under the body"
            found[clause] = (radius > 0) & (aside > radius - self._body.reach)
        return found

    def _held(self, top: Top, pole: Scalar) -> Top:
        """Set `RoundHull.poles`. A flat end has none, as its contact does go round the rim."""
        if not isinstance(top.shape, RoundHull):
            return top
        poles = tuple(0.0 if rim else pole for rim, _ in self._body.rims)
        return top._replace(shape=top.shape._replace(poles=poles))

    def _with(self, values: Mapping[str, Scalar]) -> Runs:
        return replace(self._run, parameters={**self._run.parameters, **values})

    def _masses(self, xp: Backend, values: Mapping[str, Scalar]) -> MassProperties:
        """As in a body's file, a moved centre of mass keeps the inertia, which is now about it."""
        body, reach = self._body, np.full(1, self._body.reach)
        masses = MassProperties(
            values.get(MASS, np.full(1, body.mass)), self._inertia(xp, values), reach
        )
        if not self._moves_center:
            return masses
        center, moved = self._center(xp, values), {CENTER.get(name) for name in values}
        shift = (center - body.center.copy())[:, None]  # JAX would reuse another precision's
        shift = Vec3(*(each if n in moved else ZERO for n, each in enumerate(shift)))
        if triangles := body.geometry.triangles:
            squares = ((triangles.vertices.copy() - center[None]) ** 2).sum(axis=1)
        else:
            r, z = np.vstack(body.geometry.section).T
            squares = (r + xp.sqrt(center[:2] @ center[:2])) ** 2 + (z - center[2]) ** 2
        masses = masses._replace(reach=xp.sqrt(squares.max(keepdims=True)), shift=shift)
        if "air_density" not in self._structure.terms:
            return masses
        drag = drag_about(center, self._surface, xp.sqrt)
        return masses._replace(drag=AirDrag(*(each[:, None] for each in drag)))

    def _center(self, xp: Backend, values: Mapping[str, Scalar]) -> Scalar:
        given = {CENTER[name]: values[name][0] for name in values if name in CENTER}
        built = enumerate(self._body.center.tolist())
        return xp.numpy.array([given.get(axis, each) for axis, each in built])

    def _inertia(self, xp: Backend, values: Mapping[str, Scalar]) -> Scalar:
        """As in a body's file, a computed moment grows with the mass, and a stated one doesn't."""
        body = self._body
        if not self._varies_mass:
            return (body.inertia / body.mass)[None]
        mass = values.get(MASS, xp.numpy.full(1, body.mass))

        def element(keys: tuple[str, ...], built: float) -> Any:
            for key in (f"inertia.{each}" for each in keys):
                if f"body.{key}" in values:
                    return values[f"body.{key}"] / mass
                if self._numbers.get(key) is not None:
                    return built / mass
            return xp.numpy.full(1, built / body.mass)

        rows = zip(INERTIA_KEYS, body.inertia.tolist(), strict=True)
        inertia = xp.numpy.array([list(map(element, *row)) for row in rows]).transpose(2, 0, 1)
        if self._structure.asymmetric:  # principal axes have no derivative at equal moments
            split = float(np.finfo(inertia.dtype).eps) ** 0.75
            inertia = inertia * (1 + np.diag([split, 0, -split])[None]).astype(inertia.dtype)
        return inertia

    @cached_property
    def _surface(self) -> Patches:
        return outer_surface(self._body)

    @cached_property
    def _extent(self) -> tuple[Floats, Floats]:
        """Directions, and how far the body extends in each from the origin of its file."""
        down = np.vstack([fibonacci_sphere(500), np.eye(3), -np.eye(3)])
        return down, self._body.geometry.depths(down)


def _check_names(run: Runs, names: Sequence[str]) -> None:
    for name in names:
        is_free = name in (MASS, *CENTER) or name.startswith("body.inertia.")
        if name.startswith("body.") and not is_free:
            raise InputError(
                f"{name} changes the body's geometry, which is built before any tracing. Of a "
                f"body, only {MASS}, body.center_of_mass and body.inertia.* can be given. Set it "
                "in the overrides."
            )
    if {"body.center_of_mass", "body.center_of_mass.z"} <= set(names):
        raise InputError("body.center_of_mass and its .z are one number; give one of them.")
    if launch.SEED.name in names:
        raise InputError(
            f"{launch.SEED.name} is a seed, which can't be traced. Set it in the overrides, or "
            "give the attitude as start.qw to start.qz."
        )
    missing = [it for it in launch.QUATERNION if it not in names and not launch.is_stated(run, it)]
    if 0 < len(missing) < len(launch.QUATERNION):
        raise InputError(
            f"A quaternion needs all four of its parts. Give {', '.join(missing)} too."
        )
