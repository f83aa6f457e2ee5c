"""From the censuses that are taken through a run to its outcome and its events."""

import math
from dataclasses import replace
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from sweep.models.backend import Floats
from sweep.models.particles.census import largest_remnant
from sweep.models.particles.launch import Frame
from sweep.models.particles.measures import Reading
from sweep.models.particles.placing import Particles
from sweep.models.particles.scales import scales
from sweep.models.particles.state import RESOLVED
from sweep.models.spec import Precision

# When groups that start on a collision course should meet.


def last_arrival(frame: Frame) -> float:
    """Of any two groups whose two-body orbit brings them together; 0 if there are none."""
    particles, bodies = frame.particles, []
    for group in range(len(frame.case.system.groups)):
        own = particles.group == group
        mass, position = particles.mass[own], particles.position[:, own]
        centre, velocity = (
            np.average(it, 1, mass) for it in (position, particles.velocity[:, own])
        )
        spread = np.linalg.norm(position - centre[:, None], axis=0) + particles.radius[own]
        bodies.append((mass.sum(), centre, velocity, np.quantile(spread, 0.9, method="higher")))
    latest = 0.0
    for one, other in combinations(bodies, 2):
        mu = frame.case.gravitational_constant * (one[0] + other[0])
        offset, velocity, reach = other[1] - one[1], other[2] - one[2], one[3] + other[3]
        if not (distance := np.linalg.norm(offset)) > reach > 0:
            continue
        closing, gap = float(-offset @ velocity / distance), distance - reach
        # At contact it would have this speed, which must be enough for its angular momentum.
        speed = math.sqrt(velocity @ velocity + 2 * mu * (1 / reach - 1 / distance))
        is_bound = velocity @ velocity < 2 * mu / distance
        if (closing > 0 or is_bound) and np.linalg.norm(np.cross(offset, velocity)) < reach * speed:
            closing = max(closing, 0)
            late = 2 * gap / (closing + math.sqrt(closing**2 + 2 * mu / distance**2 * gap))
            latest = max(latest, late)
    return latest


HALF = 0.5 - 1e-9  # so that one of two equal bodies is not under half
KEPT = 0.75  # of the remnant at the launch: with so much left, it is not disrupted
SHED = 0.01  # of the mass
UNSETTLED = 0.05  # of the mass: a change in the largest cluster over the last quarter of the run
MAX_OVERLAP = 0.5  # beyond it, spheres pass through each other
MAX_ENERGY_ERROR = 0.5
OVER_ROUNDING = 1000


class Census(NamedTuple):
    time: float
    bound: float
    cluster: float
    escaped: float
    energy: float  # with what was dissipated
    at_stake: float  # the energy that an error is measured against
    max_overlap: float
    max_kick: float
    blurred: float  # 1 once float32 is too coarse for where the body has gone


def census_times(count: int, duration: float) -> Floats:
    """Fewer where each one costs more."""
    return np.linspace(0, duration, 1 + (64 if count <= 4096 else 32 if count <= 32_768 else 8))


def take_census(time: float, reading: Reading, precision: Precision) -> Census:
    if not reading.is_finite:
        return Census(time, *[math.nan] * (len(Census._fields) - 1))
    parts = reading.energies()
    frame = reading.frame
    now = replace(frame.particles, position=reading.position, velocity=reading.velocity)
    body = now.only(frame.breakable)
    remnant = largest_remnant(frame.case, body)
    lost = parts["dissipated_energy"]
    at_stake = parts["kinetic_energy"] - parts["gravitational_energy"] + parts["elastic_energy"]
    at_stake = max(at_stake + abs(lost), _rounding(reading.frame) * OVER_ROUNDING)
    blurred = precision == "float32" and _is_too_far(frame, body)
    extremes = reading.max_overlap, reading.max_kick, blurred
    return Census(time, *remnant, parts["energy"] + lost, at_stake, *extremes)


def _is_too_far(frame: Frame, body: Particles) -> bool:
    """Whether a pile or a strand as a whole has left the region that float32 resolves."""
    grains = np.maximum(body.radius, body.bond_length)
    if np.count_nonzero(grains) < 2:
        return False
    distance = np.abs(np.average(body.position, 1, body.mass) - frame.origin[:, 0]).max()
    return bool(np.median(grains[grains > 0]) < RESOLVED * distance)


def _rounding(frame: Frame) -> float:
    """The energy that float32 leaves in doubt. In a system at rest there is no other."""
    case, found = frame.case, scales(frame.case)
    blur = float(np.finfo(np.float32).eps) * frame.units.length
    bonds = frame.particles.bond_length
    springs = len(bonds) * found.stiffness * found.touches
    springs += max(found.tension_stiffness) * (bonds / frame.units.length**2).sum()
    return springs * blur**2 + case.gravity * frame.particles.mass.sum() * blur


def energy_error(history: Floats) -> float:
    log = Census(*history.T)
    return float(
        np.abs(log.energy - Census(*history[0]).energy).max() / (np.max(log.at_stake) or 1)
    )


def _failure(history: Floats) -> str | None:
    log = Census(*history.T)
    if np.any(np.asarray(log.blurred) > 0):
        return "blurred"
    if not energy_error(history) < MAX_ENERGY_ERROR:
        return "diverged"
    return "crushed" if np.max(log.max_overlap) >= MAX_OVERLAP else None


def is_decided(history: Floats, event: str | None) -> bool:
    """Debris may gather again, so only the end of a run says whether a body was disrupted."""
    is_final = event == "shed" and not np.isnan(Census(*history[0]).cluster)
    has_ended = _failure(history) in ("blurred", "diverged")
    return has_ended or (is_final and not math.isnan(_shed_time(history)))


def summary(frame: Frame, history: Floats, duration: float) -> dict[str, Any]:
    log, last, failure = Census(*history.T), Census(*history[-1]), _failure(history)
    outcome = failure or _outcome(frame, history, duration)
    shed_time, disruption_time = math.nan if failure else _shed_time(history), math.nan
    if outcome == "disrupted":
        bound, mark = np.asarray(log.bound), _mark(history)
        before = np.flatnonzero(bound >= mark)[-1]
        disruption_time = _crossing(np.asarray(log.time), bound, before, mark)
    return {
        "outcome": outcome,
        "largest_remnant": last.bound,
        "largest_cluster": last.cluster,
        "escaped_mass": last.escaped,
        "disrupted": outcome == "disrupted",
        "disruption_time": disruption_time,
        "shed": not math.isnan(shed_time),
        "shed_time": shed_time,
        "max_overlap": last.max_overlap,
        "max_kick": last.max_kick,
        "energy_error": energy_error(history),
    }


def _mark(history: Floats) -> float:
    """The remnant under which a body is disrupted. One of two equal bodies starts at a half."""
    launch = Census(*history[0]).bound
    return min(HALF, KEPT * launch) if launch >= HALF else HALF


def _outcome(frame: Frame, history: Floats, duration: float) -> str:
    first, last, mark = Census(*history[0]), Census(*history[-1]), _mark(history)
    lately = Census(*history[history[:, 0] >= 0.75 * last.time].T)
    if abs(last.bound - mark) < 2 * np.ptp(lately.bound):
        return "undecided"
    if last.bound < mark and first.bound >= HALF:
        return "disrupted"
    if last_arrival(frame) > 0.75 * duration:
        return "undecided"
    if last.bound < mark:
        return "loose"
    if last.bound < first.bound - SHED:
        return "eroded"
    if np.ptp(lately.cluster) > UNSETTLED:
        return "undecided"
    before, after = _held(history)[[0, -1]]
    return "eroded" if after < before - SHED else "merged" if after > before + SHED else "intact"


def _held(history: Floats) -> Floats:
    """The share in the body. A star near the speed of escape has left only if it stays unbound."""
    log = Census(*history.T)
    if not np.isnan(history[0, 2]):
        return np.asarray(log.cluster)
    bound = np.asarray(log.bound)
    return np.append(bound[0], np.maximum.accumulate(bound[:0:-1])[::-1])


def _shed_time(history: Floats) -> float:
    held = _held(history)
    after = np.flatnonzero(held < held[0] - SHED)
    if held[0] < HALF or not len(after):
        return math.nan
    return _crossing(history[:, 0], held, after[0] - 1, held[0] - SHED)


def _crossing(times: Floats, shares: Floats, before: int, level: float) -> float:
    """When a share fell through a level, between one census and the next."""
    pair = [before + 1, before]
    return float(np.interp(level, shares[pair], times[pair]))
