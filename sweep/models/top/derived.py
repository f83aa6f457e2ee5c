"""The columns that are computed from a top's stored samples, each from one sample alone."""

from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from sweep.bodies.body import Body
from sweep.models.backend import NUMPY, Columns, Flags, Floats
from sweep.models.model import Instant
from sweep.models.rigid.kinematics import RATES, Kinematics, from_samples, rates, to_sample
from sweep.models.runs import Runs
from sweep.models.spec import Column
from sweep.models.top import numerics
from sweep.models.top.dynamics import TopDynamics
from sweep.models.top.friction import Laws
from sweep.models.top.geometry.contacts import ContactGeometry, geometry_at
from sweep.models.top.geometry.frames import Spatial
from sweep.models.top.launch.motion import angular_momentum, auto_dt
from sweep.models.top.prepare import make_top, structures
from sweep.models.top.state import Top
from sweep.models.top.theory.ball import SPHERICAL
from sweep.models.vectors import Quaternion, Vec3

SAMPLES_PER_BATCH = 8192  # bounds the memory

DERIVED = (
    *RATES,
    *(
        Column(f"l{axis}", "kg m^2/s", f"angular momentum about the centre of mass, world {axis}")
        for axis in "xyz"
    ),
    Column("jellett", "kg m^3/s", "Jellett's integral, on the ball of the lower end"),
    Column("kinetic_energy", "J", "of translation and rotation"),
    Column("potential_energy", "J", "counted from the floor"),
    Column("slip", "m/s", "speed at which the contact point slides over the floor"),
    Column("normal_force", "N", "the floor's force along its normal"),
)


def derive(
    runs: Runs, steps: Floats, samples: Columns, names: Sequence[str], laws: Laws
) -> Columns:
    """`Model.derive`, in batches. `slip` and `normal_force` are computed one run at a time."""
    found = {name: np.empty(samples["z"].shape) for name in names}
    (count, times), at_contacts = samples["z"].shape, {"slip", "normal_force"} & set(names)
    batch_runs = 1 if at_contacts else max(1, SAMPLES_PER_BATCH // times)
    for first, start in product(range(0, count, batch_runs), range(0, times, SAMPLES_PER_BATCH)):
        part = np.s_[first : first + batch_runs, start : start + SAMPLES_PER_BATCH]
        batch = {name: np.asarray(column[part], float).T for name, column in samples.items()}
        some = runs.take(np.arange(count)[part[0]])
        with np.errstate(all="ignore"):  # a run may have diverged
            columns = rates(batch)
            if not columns.keys() >= set(names):
                columns |= _momenta_and_energies(some, batch)
            if at_contacts:
                batch = {name: column[:, 0] for name, column in batch.items()}
                columns |= _contact_columns(some, steps[first], batch, names, laws)
        for name in names:
            found[name][part] = columns[name].T
    return found


def _momenta_and_energies(runs: Runs, samples: Columns) -> Columns:
    mass, (radius, offset) = runs.of_subject(lambda it: it.mass), runs.of_subject(_lower_ball).T
    position, orientation, velocity, spin = from_samples(samples)
    momentum = angular_momentum(runs.of_subject(lambda it: it.inertia), orientation, spin)
    return {
        **dict(zip(("lx", "ly", "lz"), momentum, strict=True)),
        "jellett": radius * momentum.z - offset * momentum.dot(orientation.z_axis),
        "kinetic_energy": (mass * velocity.squared + spin.dot(momentum)) / 2,
        "potential_energy": mass * runs["gravity"] * position.z,
    }


def _lower_ball(body: Body) -> tuple[float, float]:
    """A spherical lower end's radius, and its centre's height over the centre of mass; or NaN."""
    if not body.is_round or body.center[:2].any():
        return np.nan, np.nan
    _, radial, height, radius, axial_radius = body.supports[0][0]
    is_ball = max(abs(radial), abs(axial_radius - radius)) < SPHERICAL * radius
    return (radius, height) if is_ball else (np.nan, np.nan)


class SampledContacts(NamedTuple):
    """One run's contacts at each of its samples."""

    motion: Kinematics  # in the floor's frame
    geometry: ContactGeometry
    velocities: list[Vec3]  # of the contacts, each in the contact's frame
    closed: Flags  # by contact and sample: it is on the floor, and stays there
    impact: Flags  # by sample: an impact is within a step


def _contact_columns(
    run: Runs, dt: float, samples: Columns, names: Sequence[str], laws: Laws
) -> Columns:
    [(structure, _)] = structures(run, laws)
    usual_dt = auto_dt(run)[0]  # resampled rows were integrated with this step, if dt is finer
    top = make_top(run, structure, max(dt, usual_dt))
    contacts = _sampled_contacts(top, run.subjects[0].reach, samples)
    speeds = [np.sqrt(each.horizontal.squared) for each in contacts.velocities]
    columns = {"slip": np.fmax.reduce(np.where(contacts.closed, speeds, np.nan))}
    if "normal_force" in names:
        substep = min(dt, usual_dt) / numerics.FORCE_SUBSTEPS
        columns["normal_force"] = _normal_force(run, top, TopDynamics(structure), substep, contacts)
    return columns


def _sampled_contacts(top: Top, reach: float, samples: Columns) -> SampledContacts:
    position, orientation, velocity, spin = motion = top.floor.from_world(from_samples(samples))
    geometry = geometry_at(top, position, orientation)
    twist = Spatial(*map(geometry.frame.from_parent, (velocity, spin)))
    velocities = [contact.velocity(twist) for contact in geometry.contacts]
    gaps = np.array([contact.gap for contact in geometry.contacts])
    speeds = np.array([each.z for each in velocities])
    # A point that bears weight hovers by up to what it would fall in one step.
    hover = top.fall * top.dt + numerics.GAP_ROUNDING * reach
    near, fast = gaps < hover, np.abs(speeds) > numerics.CHATTER_SPEED + top.fall
    closed = near & ~fast
    # While one contact bears the top, the substeps may run into an impact at another.
    imminent = closed.any(axis=0) & ~closed & (gaps + speeds * top.dt < hover)
    impact = ((near & fast) | imminent).any(axis=0)
    return SampledContacts(motion, geometry, velocities, closed, impact)


def _normal_force(
    run: Runs, top: Top, dynamics: TopDynamics, substep: float, contacts: SampledContacts
) -> Floats:
    """The floor's force, from the acceleration over a few substeps restarted from each sample.

    It is 0 in flight, and NaN at an impact, which has an impulse and no force.
    """
    [body], gravity = run.subjects, run["gravity"][0]
    force = np.where(np.isfinite(contacts.velocities[0].squared) & ~contacts.impact, 0.0, np.nan)
    rows = np.flatnonzero(contacts.closed.any(axis=0) & ~contacts.impact)
    if len(rows):
        projected = top.floor.to_world(_project_on_floor(contacts, body.reach))
        starts = {name: it[rows] for name, it in to_sample(NUMPY, projected, force).items()}
        normal = Vec3(*((np.zeros(len(force)) + part)[rows] for part in contacts.geometry.frame.z))
        acceleration = _acceleration(run, top, dynamics, substep, starts)
        support = normal.dot(acceleration + top.floor.up * gravity)
        force[rows] = body.mass * np.where(support < numerics.FORCE_NOISE * gravity, 0, support)
    return force


def _acceleration(run: Runs, top: Top, dynamics: TopDynamics, dt: float, starts: Columns) -> Vec3:
    """Finite differences of the velocity at three substeps, extrapolated back to the start."""
    copies = run.take(np.zeros(len(starts["z"]), np.intp))
    constants, state = dynamics.resume(copies, starts, dt)
    begin, velocities, marks = Instant(0, 0.0, 0.0), [], np.array(numerics.FORCE_MARKS)
    for step in numerics.FORCE_MARKS:
        end = Instant(step, 0.0, step * dt)
        state, begin = dynamics.advance(NUMPY, constants, state, begin, end), end
        sample = dynamics.observe(NUMPY, constants, state, end)
        velocities.append(top.floor.from_world(from_samples(sample)).velocity)
    middles = (marks[1:] + marks[:-1]) / 2
    early, late = np.diff(velocities, axis=0) / (np.diff(marks) * dt)[:, None, None]
    return Vec3(*(early - (late - early) * middles[0] / (middles[1] - middles[0])))


def _project_on_floor(contacts: SampledContacts, reach: float) -> Kinematics:
    """Lift and turn the samples, by least squares, to zero the gap and normal speed of contacts.

    A sample meets the floor only to the order of its step, and substeps would see an impact.
    """
    (position, orientation, velocity, spin), (frame, points, *_) = contacts[:2]
    zeros, weight = np.zeros(len(position.z)), numerics.PROJECTION_WEIGHT / reach
    rows = [(it.frame.z.z, *(it.arm.cross(it.frame.z) * weight)[:2]) for it in points]
    jacobian = np.array([[zeros + part for part in row] for row in rows])
    jacobian = np.nan_to_num(jacobian * contacts.closed[:, None]).transpose(2, 0, 1)
    inverse = np.linalg.pinv(jacobian, rcond=numerics.PROJECTION_WEIGHT / 100)

    def correction(errors: list[Floats]) -> tuple[Vec3, Vec3]:
        lift, x, y = -np.einsum("nij,jn->in", inverse, errors)
        return frame.z * lift, frame.to_parent(Vec3(x, y) * weight)

    lift, turn = correction([each.gap for each in points])
    rise, turning = correction([each.z for each in contacts.velocities])
    orientation = Quaternion.from_rotation_vector(turn).compose(orientation)
    return Kinematics(position + lift, orientation, velocity + rise, spin + turning)
