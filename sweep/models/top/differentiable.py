"""One top as pure functions of its launch, its contact, its mass and its inertia."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from sweep.errors import InputError
from sweep.models.backend import Backend, Sample, Scalar
from sweep.models.runs import Runs
from sweep.models.top import dynamics
from sweep.models.top.constants import MassProperties, make_top
from sweep.models.top.contact import kick
from sweep.models.top.flight import drift
from sweep.models.top.launch import first_kick, launch_motion, make_state, steps_per_second
from sweep.models.top.state import State, Top
from sweep.models.top.structure import OPTIONAL_TERMS, structures

MASS = "body.mass"
# The keys that can set each element of the tensor.
ELEMENTS: list[list[tuple[str, ...]]] = [
    [("x", "transverse"), ("xy",), ("xz",)],
    [("xy",), ("y", "transverse"), ("yz",)],
    [("xz",), ("yz",), ("axial",)],
]
BALANCED = ("body.inertia.axial", "body.inertia.transverse")
OFF_AT_ZERO = ("contact_modulus", "floor_radius")  # and their effect is the greatest near it
SLACK = 1 + 1e-3  # on the triangle inequality, as for a body's file


class DifferentiableTop:
    """What is left open decides the program, and not its values, which may be unknown."""

    def __init__(
        self, run: Runs, numbers: Mapping[str, float | None], names: Sequence[str]
    ) -> None:
        moments = [name for name in names if name.startswith("body.inertia.")]
        for name in names:
            if name.startswith("body.") and name not in (MASS, *moments):
                raise InputError(
                    f"{name} changes the body's geometry, which is built before any tracing. Of a "
                    f"body, only {MASS} and body.inertia.* can be given. Set it in the overrides."
                )
        self._run, self._numbers, self._moves_mass = run, numbers, bool(moments) or MASS in names
        [body] = run.subjects
        if set(moments) - set(BALANCED):
            body = replace(body, inertia=body.inertia + np.diag([1e-6 * body.inertia_x, 0, 0]))
        switched_on = {
            name: np.where(run[name] == 0, 1e-9, run[name])
            for name in (*OPTIONAL_TERMS, "gravity")
            if name in names
        }
        [(self._structure, _)] = structures(
            Runs({**run.parameters, **switched_on}, [body], run.subject_index)
        )

    def start(self, xp: Backend, values: Mapping[str, Scalar], dt: float) -> tuple[Top, State]:
        run, masses = self._with(values), self._masses(xp, values)
        top = make_top(run, self._structure, dt, xp, masses)
        state = make_state(top, masses.inertia, launch_motion(run, top, xp), xp)
        return top, first_kick(xp, top, state)

    def step(self, xp: Backend, constants: Top, state: State) -> State:
        return kick(xp, constants, drift(xp, constants, state, constants.dt * state.stride.span))

    def sample(self, xp: Backend, constants: Top, state: State, later: Scalar) -> Sample:
        return dynamics.sample(xp, constants, state, later)

    def longest_step(self, xp: Backend, values: Mapping[str, Scalar]) -> Scalar:
        return 1 / steps_per_second(xp, self._with(values), self._masses(xp, values).inertia)

    def faults(self, xp: Backend, values: Mapping[str, Scalar]) -> dict[str, Scalar]:
        found = {
            f"{name} must be above 0 here; to switch it off, leave it out": values[name] <= 0
            for name in OFF_AT_ZERO
            if name in values
        }
        if self._moves_mass:
            mass, inertia = self._masses(xp, values)
            least, middle, greatest = xp.numpy.linalg.eigvalsh(inertia).T
            found[f"{MASS} must be above 0"] = mass <= 0
            impossible = (least <= 0) | (greatest > (least + middle) * SLACK)
            found["no body has this inertia, as one moment exceeds the other two"] = impossible
        return found

    def _with(self, values: Mapping[str, Scalar]) -> Runs:
        return replace(self._run, parameters={**self._run.parameters, **values})

    def _masses(self, xp: Backend, values: Mapping[str, Scalar]) -> MassProperties:
        """As in a body's file, what is computed of the inertia grows with the mass."""
        if not self._moves_mass:
            return MassProperties.of(self._run)
        [body] = self._run.subjects
        mass = values.get(MASS, xp.numpy.full(1, body.mass))

        def element(keys: tuple[str, ...], own: float) -> Any:
            for key in (f"inertia.{each}" for each in keys):
                if f"body.{key}" in values:
                    return values[f"body.{key}"] / mass
                if self._numbers.get(key) is not None:
                    return own / mass
            return xp.numpy.full(1, own / body.mass)

        rows = [
            list(map(element, *row)) for row in zip(ELEMENTS, body.inertia.tolist(), strict=True)
        ]
        inertia = xp.numpy.array(rows).transpose(2, 0, 1)
        if (
            self._structure.lopsided
        ):  # principal axes have no derivative where two moments are equal
            split = float(np.finfo(inertia.dtype).eps) ** 0.75
            inertia = inertia * (1 + np.diag([split, 0, -split])[None]).astype(inertia.dtype)
        return MassProperties(mass, inertia)
