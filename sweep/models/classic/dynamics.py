"""The original's step: sum the floor's forces, lift the body out of it, and go on by Euler's rule.

This is not rigid-body dynamics. The inertia keeps its upright orientation however the body turns,
and the step is part of the model. docs/classic.md describes what follows from that.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray

from sweep.models.backend import NUMPY, Backend, Columns, Sample, Scalar
from sweep.models.classic.floor import floor_wrench
from sweep.models.classic.launch import Slots, heights, launch_state, make_top
from sweep.models.classic.state import GRAVITY, State, Top
from sweep.models.model import Instant
from sweep.models.rigid import events, outcomes
from sweep.models.rigid.events import Constants, Run
from sweep.models.rigid.kinematics import from_samples, to_sample
from sweep.models.runs import Runs
from sweep.models.vectors import Quaternion, Vec3


def step(xp: Backend, constants: Constants, run: Run, index: Scalar) -> Run:
    (top, criteria, _), (state, detector) = constants, run
    force, torque, depth = floor_wrench(xp, top, state)
    pushed = state._replace(
        position=state.position + Vec3(z=depth),
        velocity=state.velocity + (force - Vec3(z=GRAVITY)) * top.dt,
        spin=state.spin + _by_axis(top.inverse_inertia, torque) * top.dt,
    )
    moved = coast(xp, pushed, top.dt)
    leans = state.orientation.lean, moved.orientation.lean
    detector = events.note_tilt(xp, criteria, detector, index + 1, leans[1], leans)
    energies = kinetic_energy(top, moved), GRAVITY * moved.position.z
    return Run(moved, events.note_energy(xp, criteria, detector, index + 1, *energies))


def coast(xp: Backend, state: State, time: Scalar) -> State:
    turn = Quaternion(1, *(state.spin * (time / 2)))
    return state._replace(
        position=state.position + state.velocity * time,
        orientation=turn.after(state.orientation).normalized(xp),
    )


def energy(top: Top, state: State) -> Scalar:
    return kinetic_energy(top, state) + GRAVITY * state.position.z


def kinetic_energy(top: Top, state: State) -> Scalar:
    """With the model's own inertia, so that it is what free flight keeps."""
    inertia = Vec3(*(1 / each for each in top.inverse_inertia))
    return (state.velocity.squared + state.spin.dot(_by_axis(inertia, state.spin))) / 2


def _by_axis(factors: Vec3, vector: Vec3) -> Vec3:
    return Vec3(factors.x * vector.x, factors.y * vector.y, factors.z * vector.z)


@dataclass(frozen=True)
class ClassicDynamics:
    slots: Slots
    elementwise = False
    block_width = 32  # a block waits for the run that has the most rings under the floor

    def prepare(self, runs: Runs, dt: float, duration: float) -> tuple[Constants, Run]:
        return self._begin(runs, launch_state(runs), dt, duration)

    def resume(self, runs: Runs, samples: Columns, dt: float) -> tuple[Constants, Run]:
        """Like `prepare`, but each run starts from a row of a trajectory, at step 0."""
        return self._begin(runs, State(*from_samples(samples)), dt, duration=0)

    def _begin(self, runs: Runs, state: State, dt: float, duration: float) -> tuple[Constants, Run]:
        top = make_top(runs, self.slots, dt)
        constants = events.make_constants(runs, top, heights, GRAVITY, duration)
        detector = events.start_detector(state.orientation.lean, energy(top, state))
        return constants, Run(state, detector)

    def advance(
        self, xp: Backend, constants: Constants, state: Run, begin: Instant, end: Instant
    ) -> Run:
        return xp.fori_loop(partial(step, xp), constants, state, begin.step, end.step)

    def observe(self, xp: Backend, constants: Constants, state: Run, at: Instant) -> Sample:
        now = coast(xp, state.state, at.remainder)
        return to_sample(xp, now, constants.top.mass * energy(constants.top, now))

    def summarize(self, runs: Runs, constants: Constants, state: Run, end: Instant) -> Columns:
        last = self.observe(NUMPY, constants, state, end)
        return outcomes.judge(constants, state.detector, end.step, last, last)

    def settled(
        self, constants: Constants, before: Run, state: Run, now: Instant, event: str | None
    ) -> NDArray[np.bool_]:
        """It never comes to rest, and it can gain energy, so no event is ever out of its reach."""
        diverged = np.isnan(state.state.orientation.w)
        bound, resting = np.full(len(diverged), np.inf), np.zeros_like(diverged)
        return diverged | outcomes.settled(
            constants, state.detector, now.step, event, bound, resting
        )
