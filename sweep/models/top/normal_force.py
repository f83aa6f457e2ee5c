"""The floor's force at the instant of a sample, from the top's own dynamics.

The motion is resumed for a few short steps, and its velocity off the floor is differenced. A
sample meets the floor only to the order of the run's step, which short steps would take for a hop
or a blow, so it is first projected onto its contacts.
"""

import numpy as np

from sweep.models.backend import NUMPY, Columns, Floats, Scalar
from sweep.models.model import Instant
from sweep.models.rigid.display import Resumable
from sweep.models.rigid.kinematics import Kinematics, from_samples, to_sample
from sweep.models.runs import Runs
from sweep.models.top.state import Top
from sweep.models.top.touch import Touch
from sweep.models.vectors import Quaternion, Vec3

SHORTER = 32  # than the run's step
MARKS = np.array([12, 18, 24])  # short steps. Before the first, the contact solver settles
NOISE = 1e-6  # of the weight
LEVERAGE = 0.01  # of the reach. Less than 1 makes a lift cheaper than a turn


def normal_force(run: Runs, top: Top, dynamics: Resumable, dt: float, contacts: Touch) -> Floats:
    """0 in flight, and NaN at an impact, which has an impulse and no force."""
    gravity, finite = run["gravity"][0], np.isfinite(contacts.velocities[0].squared)
    force = np.where(finite & ~contacts.striking, 0.0, np.nan)
    rows = np.flatnonzero(contacts.lasting.any(axis=0) & ~contacts.striking)
    if len(rows):
        projected = top.floor.to_world(_projected(contacts, run.subjects[0].reach))
        starts = {name: it[rows] for name, it in to_sample(NUMPY, projected, force).items()}
        normal = Vec3(*(_column(part, len(force))[rows] for part in contacts.geometry.frame.z))
        pressing = _acceleration(run, top, dynamics, dt / SHORTER, starts) + top.floor.up * gravity
        support = normal.dot(pressing)
        force[rows] = run.subjects[0].mass * np.where(support < NOISE * gravity, 0, support)
    return force


def _acceleration(run: Runs, top: Top, dynamics: Resumable, dt: float, starts: Columns) -> Vec3:
    """The means between the marks, extrapolated back to the start."""
    copies = run.take(np.zeros(len(starts["z"]), np.intp))
    constants, state = dynamics.resume(copies, starts, dt)
    begin, velocities = Instant(0, 0.0, 0.0), []
    for step in MARKS.tolist():
        end = Instant(step, 0.0, step * dt)
        state, begin = dynamics.advance(NUMPY, constants, state, begin, end), end
        sample = dynamics.observe(NUMPY, constants, state, end)
        velocities.append(top.floor.from_world(from_samples(sample))[2])
    middles = (MARKS[1:] + MARKS[:-1]) / 2
    early, late = np.diff(velocities, axis=0) / (np.diff(MARKS) * dt)[:, None, None]
    return Vec3(*(early - (late - early) * middles[0] / (middles[1] - middles[0])))


def _projected(contacts: Touch, reach: float) -> Kinematics:
    """The samples, lifted and turned so that lasting contacts have no gap and no rise."""
    (position, orientation, velocity, spin), (frame, points, *_) = contacts[:2]
    count, weight = len(position.z), LEVERAGE / reach
    rows = [(it.frame.z.z, *(it.arm.cross(it.frame.z) * weight)[:2]) for it in points]
    jacobian = np.array([[_column(part, count) for part in row] for row in rows])
    jacobian = np.nan_to_num(jacobian * contacts.lasting[:, None]).transpose(2, 0, 1)
    inverse = np.linalg.pinv(jacobian, rcond=LEVERAGE / 100)

    def correction(errors: list[Floats]) -> tuple[Vec3, Vec3]:
        lift, x, y = -np.einsum("nij,jn->in", inverse, errors)
        return frame.z * lift, frame.to_parent(Vec3(x, y) * weight)

    lift, turn = correction([each.gap for each in points])
    rise, turning = correction([each.z for each in contacts.velocities])
    return (
        position + lift,
        Quaternion.turn(turn).after(orientation),
        velocity + rise,
        spin + turning,
    )


def _column(value: Scalar, count: int) -> Floats:
    return np.zeros(count) + value
