"""The quantities that follow from a top's samples, each from one sample alone."""

from collections.abc import Callable, Iterable, Sequence
from itertools import product
from typing import Any

import numpy as np

from sweep.bodies.body import Body
from sweep.models.backend import Columns, Floats
from sweep.models.rigid.kinematics import RATES, from_samples, rates
from sweep.models.runs import Runs
from sweep.models.spec import Column
from sweep.models.top.constants import make_top
from sweep.models.top.dynamics import TopDynamics
from sweep.models.top.launch import angular_momentum, auto_dt
from sweep.models.top.normal_force import normal_force
from sweep.models.top.touch import Touch, touch

ROUND = 1e-3  # of the radius: a lower end this near to a ball is one
SAMPLES_PER_BATCH = 8192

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

Grouping = Callable[[Runs], Iterable[tuple[TopDynamics, Any]]]


def derive(
    runs: Runs, steps: Floats, samples: Columns, names: Sequence[str], group: Grouping
) -> Columns:
    """As `Model.derive`."""
    found = {name: np.empty(samples["z"].shape) for name in names}
    count, times = samples["z"].shape
    together = 1 if {"slip", "normal_force"} & set(names) else max(1, SAMPLES_PER_BATCH // times)
    for first, start in product(range(0, count, together), range(0, times, SAMPLES_PER_BATCH)):
        part = np.s_[first : first + together, start : start + SAMPLES_PER_BATCH]
        own = {name: np.asarray(column[part], float).T for name, column in samples.items()}
        some = runs.take(np.arange(count)[part[0]])
        with np.errstate(all="ignore"):  # a run may have diverged
            columns = _by_time_and_run(some, steps[first], own, names, group)
        for name in names:
            found[name][part] = columns[name].T
    return found


def _by_time_and_run(
    runs: Runs, dt: float, samples: Columns, names: Sequence[str], group: Grouping
) -> Columns:
    columns = rates(samples)
    if not columns.keys() >= set(names):
        columns |= _momenta_and_energies(runs, samples)
    if not columns.keys() >= set(names):
        [(dynamics, _)] = group(runs)
        own = {name: column[:, 0] for name, column in samples.items()}
        columns |= {k: v[:, None] for k, v in _at_contacts(runs, dynamics, dt, own, names).items()}
    return columns


def _at_contacts(
    run: Runs, dynamics: TopDynamics, dt: float, samples: Columns, names: Sequence[str]
) -> Columns:
    usual_dt = auto_dt(run)[0]  # which `fill_in` takes in place of a finer one
    top = make_top(run, dynamics.structure, max(dt, usual_dt))
    contacts = touch(top, run.subjects[0].reach, samples)
    columns = {"slip": _slip(contacts)}
    if "normal_force" in names:
        columns["normal_force"] = normal_force(run, top, dynamics, min(dt, usual_dt), contacts)
    return columns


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
    """The lower end's radius, and its centre's height over the centre of mass. NaN if no ball."""
    if not body.is_round or body.center[:2].any():
        return np.nan, np.nan
    _, radial, height, radius, axial_radius = body.supports[0][0]
    is_ball = max(abs(radial), abs(axial_radius - radius)) < ROUND * radius
    return (radius, height) if is_ball else (np.nan, np.nan)


def _slip(contacts: Touch) -> Floats:
    """Of several points on the floor, the faster."""
    speeds = [np.sqrt(each.horizontal.squared) for each in contacts.velocities]
    return np.fmax.reduce(np.where(contacts.lasting, speeds, np.nan))
