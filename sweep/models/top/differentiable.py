"""One run of a top as pure functions of its parameters, for `sweep.simulator`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from sweep.errors import InputError
from sweep.models.backend import Backend, Sample, Scalar
from sweep.models.runs import Runs
from sweep.models.top.dynamics import sample
from sweep.models.top.friction import Laws
from sweep.models.top.launch.motion import first_kick, make_state, release, step_rate
from sweep.models.top.prepare import MassProperties, make_top, structures
from sweep.models.top.smooth import (
    drift,
)
from sweep.models.top.state import State, Top
from sweep.models.top.step import kick

MASS = "body.mass"
# The keys of `body.inertia` that can set each element of the tensor.
INERTIA_KEYS: list[list[tuple[str, ...]]] = [
    [("x", "transverse"), ("xy",), ("xz",)],
    [("xy",), ("y", "transverse"), ("yz",)],
    [("xz",), ("yz",), ("axial",)],
]
AXISYMMETRIC_MOMENTS = ("body.inertia.axial", "body.inertia.transverse")
SINGULAR_AT_ZERO = ("contact_modulus", "floor_radius")  # 0 is off, yet their effect peaks near 0
TRIANGLE_SLACK = 1 + 1e-3  # on the triangle inequality of the moments, as for a body's file


class DifferentiableTop:
    """One run as pure functions of the parameters in `names`, for `sweep.simulator`.

    The values may be traced, so the names alone decide which terms are compiled in.
    """

    def __init__(
        self, run: Runs, numbers: Mapping[str, float | None], names: Sequence[str], laws: Laws
    ) -> None:
        moments = [name for name in names if name.startswith("body.inertia.")]
        for name in names:
            if name.startswith("body.") and name not in (MASS, *moments):
                raise InputError(
                    f"{name} changes the body's geometry, which is built before any tracing. Of a "
                    f"body, only {MASS} and body.inertia.* can be given. Set it in the overrides."
                )
        self._run, self._numbers, self._varies_mass = run, numbers, bool(moments) or MASS in names
        [body] = run.subjects
        if set(moments) - set(AXISYMMETRIC_MOMENTS):  # force the asymmetric program
            body = replace(body, inertia=body.inertia + np.diag([1e-6 * body.inertia_x, 0, 0]))
        nonzero = {  # these also decide whether a flat end gets side contacts
            name: np.where(run[name] == 0, 1e-9, run[name])
            for name in {"floor_radius", "slope", "gravity"} & set(names)
        }
        stated = {name: np.nan_to_num(run[name]) for name in names if name in run.parameters}
        general = Runs({**run.parameters, **stated, **nonzero}, [body], run.subject_index)
        [(self._structure, _)] = structures(general, laws, forced=names)

    def start(self, xp: Backend, values: Mapping[str, Scalar], dt: float) -> tuple[Top, State]:
        run, masses = self._with(values), self._masses(xp, values)
        top = make_top(run, self._structure, dt, xp, masses)
        state = make_state(top, masses.inertia, release(run, top, xp).motion, xp)
        return top, first_kick(xp, top, state)

    def step(self, xp: Backend, constants: Top, state: State) -> State:
        return kick(xp, constants, drift(xp, constants, state, constants.dt * state.span.steps))

    def sample(self, xp: Backend, constants: Top, state: State, later: Scalar) -> Sample:
        return sample(xp, constants, state, later)

    def longest_step(self, xp: Backend, values: Mapping[str, Scalar]) -> Scalar:
        return 1 / step_rate(xp, self._with(values), self._masses(xp, values).inertia)

    def faults(self, xp: Backend, values: Mapping[str, Scalar]) -> dict[str, Scalar]:
        found = {
            f"{name} must be above 0 here; to switch it off, leave it out": values[name] <= 0
            for name in SINGULAR_AT_ZERO
            if name in values
        }
        if self._varies_mass:
            mass, inertia = self._masses(xp, values)
            least, middle, greatest = xp.numpy.linalg.eigvalsh(inertia).T
            found[f"{MASS} must be above 0"] = mass <= 0
            impossible = (least <= 0) | (greatest > (least + middle) * TRIANGLE_SLACK)
            found["no body has this inertia, as one moment exceeds the other two"] = impossible
        return found

    def _with(self, values: Mapping[str, Scalar]) -> Runs:
        return replace(self._run, parameters={**self._run.parameters, **values})

    def _masses(self, xp: Backend, values: Mapping[str, Scalar]) -> MassProperties:
        """As in a body's file, a computed moment grows with the mass, and a stated one doesn't."""
        if not self._varies_mass:
            return MassProperties.of(self._run)
        [body] = self._run.subjects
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
        return MassProperties(mass, inertia)
