"""Event detection: flips, rises, falls, rest and reversals, and the summary that they give.

The detectors are updated at every step, so no outcome depends on the stored samples. They measure
tilt by its haversine, hav = sin²(tilt / 2), which needs no trigonometry. A flip or a rise happens
when the tilt crosses a threshold and is *held* past it for `flip_hold` seconds, by a body that is
spinning on the floor. It counts only where that raises the centre of mass, which the body's shape
and its launch decide before the run. So a run that ends early has the labels of a whole one.
"""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from sweep.bodies.body import Body
from sweep.models.backend import Backend, Columns, Flags, Floats, Indices, Scalar
from sweep.models.rigid.ends import (
    LYING_DEG,
    NEAR_POLE_DEG,
    TILTS,
    Ends,
    find_ends,
    flip_threshold,
    height_table,
    rise_threshold,
    rocks_on_a_curve,
)
from sweep.models.rigid.kinematics import GRAVITY, RPM
from sweep.models.runs import Runs

MIN_SPIN = 0.2  # kinetic energy over m·g·height. A body that merely rolls over has less on its end
IN_THE_AIR = 2  # times the bounding radius: the height of the centre of mass in flight
DIE_FACES = 4  # a thrown body with this many may spin on a corner, but only by chance

# A top has stopped once it stays under this speed for this long, in units of its size and of g.
STILL_SPEED, STOP_HOLD = 1e-3, 6

# A run is undecided if its greatest tilt grows after LATE of its duration, by both of these.
LATE = 0.8
MIN_PROGRESS = 0.02  # of the greatest tilt until then
MIN_PROGRESS_DEG = 0.05  # less is rounding
LATE_HOLDS = 4  # times flip_hold. An older crossing that wasn't held shows that the top only swings
OVERDUE = 1.5  # periods: a top that hasn't got onto an end again by then has stopped wobbling

HALF_BACKLASH = np.pi / 8  # so that a reversal has to come back by 45°
NO_SPIN = 1e-9  # rad/s


class Criteria(NamedTuple):
    """The thresholds that the detectors compare each step with. The first five are haversines."""

    flip: Scalar  # a flip is held over it
    rise: Scalar  # and a rise under it
    lower_end: Scalar  # under it, the top stands on its lower end
    upper_end: Scalar  # over it, on its upper end
    inverted: Scalar  # over it, the top is past flip_angle and on its upper end alone
    # Energies, over the mass:
    still_energy: Scalar  # kinetic
    spin_energy: Scalar  # kinetic: with less, it isn't spin that holds the body up
    flight_energy: Scalar  # potential: with more, the body is in the air
    hold_steps: Scalar
    late_step: Scalar


class Limits(NamedTuple):
    """The per-run constants that `settled` and `summarize` need, and the step doesn't."""

    # For each event, the least energy that holds it; infinite where the event doesn't count.
    barriers: dict[str, Floats]
    needs: dict[str, Floats]  # and the more that holds it steadily, which an undecided run has
    on_tip: Flags  # it is launched standing on its lower tip, so a rise is no outcome
    can_reverse: Flags
    landing: Floats  # seconds. What it does until then is no stand
    flight_height: Floats  # of the centre of mass
    lower_height: Floats  # as in `Ends`
    upper_height: Floats
    stop_hold: Floats  # seconds
    duration: Floats
    gravity: Floats  # without it, nothing stands or falls


class Crossing(NamedTuple):
    """Detects that the tilt is held past a threshold: over it for a flip, and under for a rise."""

    since: Scalar  # the step from which it has been past. This is final once it is held
    best: Scalar  # the furthest haversine so far
    early_best: Scalar  # the furthest up to `Criteria.late_step`


class Standing(NamedTuple):
    """The steps at which the body stood on its ends. 0 is never."""

    since: Scalar  # when it last got onto an end, or off one. At the launch, that is long ago
    lower_until: Scalar  # the last step on that end, having held it or been launched on it
    upper_until: Scalar
    arrived: Scalar  # when it last got onto an end
    period: Scalar  # the steps between the last two arrivals, or up to the only one
    inverted_for: Scalar  # the number of steps in a row past `Criteria.inverted`, up to now
    longest_inverted: Scalar


class EventDetector(NamedTuple):
    flip: Crossing
    rise: Crossing
    standing: Standing
    moved: Scalar  # the last step in which the body moved
    launch_energy: Scalar
    peak_energy: Scalar

    @property
    def crossings(self) -> dict[str, Crossing]:
        return {"flipped": self.flip, "rose": self.rise}


class Constants(NamedTuple):
    top: Any  # the constants of the model's step, with `dt` and `mass` among them
    criteria: Criteria
    limits: Limits


class Shapes(NamedTuple):
    """The `height_table` of each distinct pair of a body and a bowl, and each run's pair."""

    bodies: list[Body]
    tables: list[Floats]
    pair: Indices

    @classmethod
    def of(cls, runs: Runs) -> "Shapes":
        radii, floor = np.unique(runs.parameters.get("floor_radius", 0), return_inverse=True)
        pairs, pair = np.unique(runs.subject_index * len(radii) + floor, return_inverse=True)
        bodies = [runs.subjects[each] for each in pairs // len(radii)]
        return cls(bodies, list(map(height_table, bodies, radii[pairs % len(radii)])), pair)

    def ends(self) -> Ends:
        columns: Any = (
            np.array(it)[self.pair] for it in zip(*map(find_ends, self.tables), strict=True)
        )
        return Ends(*columns)

    def at(self, curves: Iterable[Any], tilt: Floats) -> Any:
        """Each run's value at its own tilt, from a curve over TILTS for each pair."""
        return np.array([*curves])[self.pair, np.rint(tilt / TILTS[1]).astype(int)]


def make_constants(runs: Runs, top: Any, gravity: Scalar, duration: float) -> Constants:
    """Add the detectors' constants to those of the step, `top`."""
    shapes, flip_angle, launch = Shapes.of(runs), runs["flip_angle"], runs["tilt"]
    ends, size = shapes.ends(), runs.of_subject(lambda body: body.reach)
    flip = flip_threshold(ends, flip_angle, launch)
    rise = rise_threshold(ends, flip_angle, launch)
    near_pole = np.clip(180 - flip_angle, NEAR_POLE_DEG, 90)
    drop, bowl, slope = (runs.parameters.get(it, 0) for it in ("drop", "floor_radius", "slope"))
    durations, gravities = (np.full(len(runs), each, float) for each in (duration, gravity))
    climb, pull = np.nan_to_num(runs.parameters.get("start.vz", 0)), np.maximum(gravities, 1e-30)
    apex = drop + climb**2 / (2 * pull)
    is_level, is_thrown = (bowl == 0) & (slope == 0), apex > size
    hold_steps = np.ceil(np.round(runs["flip_hold"] / top.dt, 6))
    criteria = Criteria(
        flip=haversine(flip.tilt),
        rise=haversine(rise.tilt),
        lower_end=haversine(np.maximum(np.minimum(near_pole, ends.lower), TILTS[1])),
        upper_end=haversine(np.clip(ends.upper, 180 - near_pole, TILTS[-2])),
        inverted=haversine(np.maximum(flip_angle, np.minimum(ends.upper, TILTS[-2]))),
        still_energy=STILL_SPEED**2 * gravity * size / 2,
        spin_energy=MIN_SPIN * gravity * np.minimum(ends.lower_height, ends.upper_height),
        flight_energy=np.where(is_level, IN_THE_AIR * gravity * size, np.finfo(np.float32).max),
        hold_steps=np.minimum(hold_steps, np.iinfo(np.int32).max).astype(np.int32),
        late_step=(LATE * duration / top.dt).astype(np.int32),
    )
    is_die = is_thrown & runs.of_subject(lambda body: len(body.faces) >= DIE_FACES)
    barriers, needs = {}, {}
    for name, event, end in (("flipped", flip, 180), ("rose", rise, 0)):
        height, spin = _heights_to_hold(runs, shapes, event.tilt, end)
        potential = np.where(event.counts & (gravities > 0) & ~is_die, gravity * height, np.inf)
        barriers[name] = top.mass * (potential + criteria.spin_energy)
        needs[name] = np.maximum(barriers[name], top.mass * (potential + gravity * spin))
    rocks = shapes.at(map(rocks_on_a_curve, shapes.bodies, shapes.tables), launch)
    fall = np.maximum(np.sqrt(2 * apex / pull) + climb / pull, 0)  # it may round to less
    limits = Limits(
        barriers=barriers,
        needs=needs,
        on_tip=(launch < ends.lower) & (ends.lower < LYING_DEG),
        can_reverse=rocks & ~is_thrown & (gravities > 0),
        landing=fall + np.where(is_thrown, runs["flip_hold"], 0),
        flight_height=IN_THE_AIR * size,
        lower_height=np.asarray(ends.lower_height),
        upper_height=np.asarray(ends.upper_height),
        stop_hold=STOP_HOLD * np.sqrt(size / GRAVITY),
        duration=durations,
        gravity=gravities,
    )
    return Constants(top, criteria, limits)


def _heights_to_hold(runs: Runs, shapes: Shapes, tilt: Floats, end: int) -> tuple[Floats, Floats]:
    """The least energies over m·g with which a body stays between a tilt and an end's pole.

    They are the potential, and the kinetic that steady precession takes: (C·ω)² ≥ 4·A·m·g·l·cos θ,
    where l is the height of the centre of mass over the end's centre of curvature.
    """
    way, angle = -1 if end else 1, abs(tilt - end)
    least = (np.minimum.accumulate(it.min(axis=0)[::way])[::way] for it in shapes.tables)
    means = [each.mean(axis=0) for each in shapes.tables]
    sunk = shapes.at(means, np.full(len(runs), end)) - shapes.at(means, tilt)
    lever = sunk / (2 * haversine(np.maximum(angle, TILTS[1])))
    slimness = runs.of_subject(lambda body: body.inertia_transverse / body.inertia_axial)
    kinetic = 2 * slimness * lever * np.cos(np.radians(angle))
    return shapes.at(least, tilt), np.where(angle <= NEAR_POLE_DEG, kinetic, 0)


def start_detector(hav: Floats, energy: Floats) -> EventDetector:
    never = np.zeros(len(hav), np.int32)
    crossing = Crossing(never + 1, hav, hav)
    standing = Standing(never + np.iinfo(np.int32).min, *[never] * (len(Standing._fields) - 1))
    return EventDetector(crossing, crossing, standing, never, energy, energy)


def update_detector(
    xp: Backend,
    criteria: Criteria,
    was: EventDetector,
    step: Scalar,
    hav: Scalar,  # of the tilt from the vertical, after the step
    on_floor: tuple[Scalar, Scalar],  # of that from the floor's normal, before and after
    energies: tuple[Scalar, Scalar],  # kinetic and potential, per unit mass
) -> EventDetector:
    kinetic, potential = energies
    unsupported = (kinetic <= criteria.spin_energy) | (potential >= criteria.flight_energy)
    held_from = step - criteria.hold_steps  # what began by this step is held

    def crossing(last: Crossing, short: Scalar, best: Scalar) -> Crossing:
        broken = (short | unsupported) & (last.since >= held_from)
        early_best = xp.where(step <= criteria.late_step, best, last.early_best)
        return Crossing(xp.where(broken, step + 1, last.since), best, early_best)

    return was._replace(
        moved=xp.where(kinetic > criteria.still_energy, step, was.moved),
        peak_energy=xp.maximum(was.peak_energy, kinetic + potential),
        flip=crossing(was.flip, hav <= criteria.flip, xp.maximum(was.flip.best, hav)),
        rise=crossing(was.rise, hav >= criteria.rise, xp.minimum(was.rise.best, hav)),
        standing=_update_standing(xp, criteria, was.standing, step, held_from, *on_floor),
    )


def _update_standing(
    xp: Backend,
    criteria: Criteria,
    was: Standing,
    step: Scalar,
    held_from: Scalar,
    last: Scalar,
    hav: Scalar,
) -> Standing:
    on_lower, on_upper = hav < criteria.lower_end, hav > criteria.upper_end
    stands = on_lower | on_upper
    changed = stands ^ ((last < criteria.lower_end) | (last > criteria.upper_end))
    since, arrives = xp.where(changed, step, was.since), changed & stands
    held = since <= held_from
    inverted_for = xp.where(hav > criteria.inverted, was.inverted_for + 1, 0)
    return Standing(
        since=since,
        lower_until=xp.where(on_lower & held, step, was.lower_until),
        upper_until=xp.where(on_upper & held, step, was.upper_until),
        arrived=xp.where(arrives, step, was.arrived),
        period=xp.where(arrives, step - was.arrived, was.period),
        inverted_for=inverted_for,
        longest_inverted=xp.maximum(was.longest_inverted, inverted_for),
    )


class Reversal(NamedTuple):
    """Detects that the turn about the vertical has peaked and come back, as a rattleback's does.

    The spin itself ripples through zero, so this takes hysteresis (a backlash operator): the turn
    moves a slider between two stops, and has reversed once the slider has met both.
    """

    slider: Scalar
    # The last step at which it met each stop, counted from 1. 0 is never.
    anticlockwise: Scalar
    clockwise: Scalar


def start_reversal(spin: Floats) -> Reversal:
    sense = np.sign(spin) * (abs(spin) > NO_SPIN)
    return Reversal(sense * HALF_BACKLASH, *np.array([sense > 0, sense < 0], np.int32))


def update_reversal(xp: Backend, was: Reversal, step: Scalar, angle: Scalar) -> Reversal:
    slider = was.slider + xp.where(xp.minimum(was.anticlockwise, was.clockwise) > 0, 0, angle)
    return Reversal(
        xp.clip(slider, -HALF_BACKLASH, HALF_BACKLASH),
        xp.where(slider > HALF_BACKLASH, step + 1, was.anticlockwise),
        xp.where(slider < -HALF_BACKLASH, step + 1, was.clockwise),
    )


def reversal_columns(reversal: Reversal, dt: Floats, finite: Scalar) -> Columns:
    peak = np.minimum(reversal.anticlockwise, reversal.clockwise) * finite
    time = np.round((peak - 1) * dt, 12)
    return {"reversed": peak > 0, "reversal_time": np.where(peak > 0, time, np.nan)}


def settled(
    constants: Constants,
    detector: EventDetector,
    step: int,
    event: str | None,
    energy_bound: Floats,
    resting: Flags,
) -> Flags:
    """Which runs need no more steps. `energy_bound` is the most that each can ever have."""
    (_, criteria, limits), held, holding, reachable = constants, {}, [], []
    for name, crossing in detector.crossings.items():
        steps_past, counts = step - crossing.since, np.isfinite(limits.barriers[name])
        held[name] = counts & (steps_past >= criteria.hold_steps)
        holding.append(counts & ~held[name] & (steps_past >= 0))
        reachable.append(counts & ~held[name] & ~(energy_bound < limits.barriers[name]))
    undecided = np.any(holding, axis=0)
    if event not in held:
        return resting & ~undecided
    return held[event] | ((resting | ~np.any(reachable, axis=0)) & ~undecided)


def summarize(
    constants: Constants, detector: EventDetector, step: Scalar, last: Columns, on_floor: Columns
) -> Columns:
    """The summary, from each run's number of steps and last sample. A run at rest stops early.

    `on_floor` has that sample's `z`, `tilt_deg` and `energy` as counted from the floor under it.
    """
    (top, criteria, limits), standing, tilt = constants, detector.standing, last["tilt_deg"]

    def seconds(steps: Scalar, happened: Scalar = True) -> Floats:
        return np.where(happened, np.round(steps * top.dt, 12), np.nan)

    finite = np.isfinite(sum(last.values(), detector.peak_energy))
    held, undecided = {}, np.zeros_like(finite)
    for name, crossing in detector.crossings.items():
        counts = finite & np.isfinite(limits.barriers[name])
        held[name] = counts & (step - crossing.since >= criteria.hold_steps)
        has_energy = on_floor["energy"] > limits.needs[name]
        undecided |= (
            counts & ~held[name] & _is_undecided(criteria, name, crossing, step, has_energy)
        )

    still = finite & (detector.moved < step)
    stopped = still & (limits.duration - seconds(detector.moved) >= limits.stop_hold)
    returns = standing.period < standing.arrived
    wobbling = ~stopped & returns & (step - standing.arrived < OVERDUE * standing.period)
    airborne = (limits.gravity == 0) | (on_floor["z"] > limits.flight_height)
    hav = haversine(on_floor["tilt_deg"])
    upright, inverted = hav < criteria.lower_end, hav > criteria.upper_end
    outcomes = {
        "diverged": ~finite,
        "flipped": held["flipped"],
        "rose": held["rose"] & ~limits.on_tip,
        "airborne": airborne,
        "undecided": undecided,
        "wobbling": wobbling,
        "upright": upright,
        "inverted": inverted,
    }
    names = [*outcomes, "fallen"]
    outcome = np.select(list(outcomes.values()), list(range(len(outcomes))), len(outcomes))

    # Leaving one end is no fall if the top then stands higher on the other, or swings to and fro.
    higher = limits.upper_height - limits.lower_height
    climbing = (outcome == names.index("undecided")) & (on_floor["z"] > limits.lower_height)
    swings_lower = wobbling & ((higher >= 0) | (detector.flip.best <= criteria.upper_end))
    swings_upper = wobbling & ((higher <= 0) | (detector.rise.best >= criteria.lower_end))
    stays_lower = upright | (inverted & (higher > 0)) | swings_lower | climbing
    stays_upper = inverted | (upright & (higher < 0)) | swings_upper
    left = np.maximum(standing.lower_until * ~stays_lower, standing.upper_until * ~stays_upper)
    can_stand = finite & (limits.gravity > 0)
    fell = can_stand & (seconds(left) > limits.landing)

    unstepped = np.where(still & (standing.inverted_for > 0), limits.duration - seconds(step), 0)
    inverted_time = np.maximum(
        seconds(standing.longest_inverted), seconds(standing.inverted_for) + unstepped
    )
    # To pass through upside down, as a body does that rolls or tumbles, is no stand.
    inverted_time *= (seconds(standing.upper_until) > limits.landing) | (unstepped > 0)
    gain = detector.peak_energy - detector.launch_energy
    return {
        "outcome": np.array(names, object)[outcome],
        "flipped": held["flipped"],
        "flip_time": seconds(detector.flip.since, held["flipped"]),
        "rose": held["rose"],
        "rise_time": seconds(detector.rise.since, held["rose"]),
        "max_tilt": np.maximum(inverse_haversine(detector.flip.best), tilt),
        "final_tilt": tilt,
        "final_rpm": last["wz"] / RPM,
        "energy_gain": gain / np.maximum(detector.launch_energy, 1e-30),
        "inverted_time": np.where(can_stand, np.round(inverted_time, 12), np.nan),
        "fell": fell,
        "fall_time": seconds(left, fell),
        "stopped": stopped,
        "stop_time": seconds(detector.moved, stopped),
    }


def _is_undecided(
    criteria: Criteria, event: str, crossing: Crossing, step: Scalar, has_energy: Flags
) -> Flags:
    """Whether a run is newly past the threshold, or still gaining tilt with energy to spare."""
    start, hav = (0, criteria.flip) if event == "flipped" else (180, criteria.rise)
    best, early_best, threshold = (
        abs(inverse_haversine(each) - start) for each in (crossing.best, crossing.early_best, hav)
    )
    gaining = best - early_best > np.maximum(MIN_PROGRESS * early_best, MIN_PROGRESS_DEG)
    long_since = step - criteria.late_step > LATE_HOLDS * criteria.hold_steps.astype(float)
    failed_before = (early_best > threshold) & long_since  # it only swings past
    return ((step >= crossing.since) & ~failed_before) | (gaining & has_energy)


def haversine(tilt: Floats) -> Floats:
    return np.sin(np.radians(tilt) / 2) ** 2


def inverse_haversine(hav: Floats) -> Floats:
    return np.degrees(2 * np.arcsin(np.sqrt(np.clip(hav, 0, 1))))
