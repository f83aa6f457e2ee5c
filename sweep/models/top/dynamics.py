"""A top's motion, by leapfrog: an exact drift of the free body, then a kick from gravity and floor.

The pose lives at whole steps and the velocities at half steps. They are brought to one instant at
launch and for output. docs/method.md gives the reasons.
"""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sweep.bodies.body import Body
from sweep.models.backend import NUMPY, Backend, Columns, Floats, Sample, Scalar
from sweep.models.model import Instant
from sweep.models.rigid import events, outcomes
from sweep.models.rigid.events import TILTS, Constants, Criteria, EventDetector
from sweep.models.rigid.kinematics import Kinematics, from_samples, to_sample
from sweep.models.runs import Runs
from sweep.models.top.ambient import ambient_impulse
from sweep.models.top.constants import MassProperties, make_top
from sweep.models.top.contact import kick
from sweep.models.top.flight import (
    angular_velocity,
    drift,
    energy,
    kinetic_energy,
    potential_energy,
)
from sweep.models.top.geometry.contacts import contact_geometry
from sweep.models.top.impacts import lift
from sweep.models.top.launch import first_kick, launch_motion, make_state
from sweep.models.top.resting import at_rest, energy_bound, on_floor, resting_face
from sweep.models.top.reversal import Reversal, note_turn, reversal_columns, start_reversal
from sweep.models.top.state import State, Top
from sweep.models.top.structure import Structure
from sweep.models.vectors import ZERO


class Run(NamedTuple):
    state: State
    detector: EventDetector
    reversal: Reversal


def step(xp: Backend, constants: tuple[Top, Criteria], run: Run, index: Scalar) -> Run:
    (top, criteria), (before, detector, reversal) = constants, run
    floor, time = top.floor, top.dt * before.stride.span
    state = drift(xp, top, before, time)
    energies = kinetic_energy(top, before), potential_energy(top, before, lead=time / 2)
    detector = events.note_energy(xp, criteria, detector, index + 1, *energies)
    lean = floor.oriented(state.orientation).lean
    last, now = (floor.lean(xp, it.position, it.orientation) for it in (before, state))
    detector = events.note_tilt(xp, criteria, detector, index + 1, lean, (last, now))
    turn = floor.up.dot(angular_velocity(top, before)) * time
    return Run(kick(xp, top, state), detector, note_turn(xp, reversal, index + 1, turn))


def sample(xp: Backend, top: Top, state: State, later: Scalar) -> Sample:
    """Pose and velocities at one instant, `later` seconds into the step, under its forces."""
    now = _synchronize(xp, top, state, later)
    geometry = contact_geometry(xp, top, now.position, now.orientation, now.tracking)
    gaps = [contact.gap for contact in geometry.contacts]
    depth = lift(xp, top, gaps, rises=[0.0] * len(gaps))
    now = now._replace(position=now.position + geometry.frame.z * depth)
    motion = now.position, now.orientation, now.velocity, angular_velocity(top, now)
    return to_sample(xp, top.floor.to_world(motion), top.mass * energy(top, now, lead=ZERO))


def _synchronize(xp: Backend, top: Top, state: State, later: Scalar) -> State:
    geometry = contact_geometry(xp, top, state.position, state.orientation, state.tracking)
    span, lag = state.stride
    later = xp.clip(later - (lag - (span - 1)) * top.dt, 0, span * top.dt)  # not across an impact
    push = geometry.total(state.impulses).plus(ambient_impulse(xp, top, state, geometry.frame))
    linear, angular = map(geometry.frame.to_parent, push)

    def moving_as_at(time: Scalar, posed: State) -> State:
        kicks = time / top.dt - span / 2
        return posed._replace(
            velocity=state.velocity + linear * kicks, momentum=state.momentum + angular * kicks
        )

    return moving_as_at(later, drift(xp, top, moving_as_at(later / 2, state), later))


@dataclass(frozen=True)
class TopDynamics:
    structure: Structure
    elementwise = True
    block_width = 256

    def prepare(self, runs: Runs, dt: float, duration: float) -> tuple[Constants, Run]:
        top = make_top(runs, self.structure, dt)
        return _begin(runs, top, launch_motion(runs, top), duration)

    def resume(self, runs: Runs, samples: Columns, dt: float) -> tuple[Constants, Run]:
        """Like `prepare`, but each run starts from a row of a trajectory, at step 0."""
        top = make_top(runs, self.structure, dt)
        return _begin(runs, top, top.floor.from_world(from_samples(samples)), duration=0)

    def advance(
        self, xp: Backend, constants: Constants, state: Run, begin: Instant, end: Instant
    ) -> Run:
        return xp.fori_loop(partial(step, xp), constants[:2], state, begin.step, end.step)

    def observe(self, xp: Backend, constants: Constants, state: Run, at: Instant) -> Sample:
        return sample(xp, constants.top, state.state, at.remainder)

    def summarize(self, runs: Runs, constants: Constants, state: Run, end: Instant) -> Columns:
        top, last = constants.top, self.observe(NUMPY, constants, state, end)
        summary = outcomes.judge(constants, state.detector, end.step, last, on_floor(top, last))
        return {
            **summary,
            **reversal_columns(state.reversal, top.dt, summary["outcome"] != "diverged"),
            "face": np.where(summary["stopped"], resting_face(runs, top, state.state), np.nan),
        }

    def settled(
        self, constants: Constants, before: Run, state: Run, now: Instant, event: str | None
    ) -> NDArray[np.bool_]:
        top, (motion, detector, reversal) = constants.top, state
        bound, resting = energy_bound(top, motion, detector), at_rest(top, before.state, motion)
        ended = np.isnan(motion.orientation.w)
        if event == "reversed":
            ended |= reversal_columns(reversal, top.dt, finite=True)["reversed"]
        return ended | outcomes.settled(constants, detector, now.step, event, bound, resting)


def _begin(runs: Runs, top: Top, motion: Kinematics, duration: float) -> tuple[Constants, Run]:
    state = make_state(top, MassProperties.of(runs).inertia, motion)
    _, orientation, _, spin = top.floor.to_world(motion)
    constants = events.make_constants(runs, top, _heights, top.gravity, duration)
    detector = events.start_detector(orientation.lean, energy(top, state, lead=ZERO))
    return constants, Run(first_kick(NUMPY, top, state), detector, start_reversal(spin.z))


def _heights(body: Body) -> Floats:
    return body.meridians(np.radians(TILTS))
