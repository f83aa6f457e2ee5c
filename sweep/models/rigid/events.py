"""Event detection: flips, rises, falls, rest and reversals, and the summary that they give.

The detectors are updated at every step, so no outcome depends on the stored samples. They measure
tilt by its haversine, hav = sin²(tilt / 2), which needs no trigonometry. A flip or a rise happens
when the tilt crosses a threshold and is *held* past it for `flip_hold` seconds.
"""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from sweep.bodies.body import Body
from sweep.models.backend import Backend, Columns, Flags, Floats, Scalar
from sweep.models.rigid.kinematics import GRAVITY, RPM
from sweep.models.runs import Runs

TILTS = np.linspace(0, 180, 721)  # degrees, at which a body's height is tabulated
MIN_JUMP = 0.45  # of the radius. A contact that jumps further is on another part, not another facet
CLEARANCE = 0.5  # degrees short of such a jump: a body that lies on both parts trembles by less
HEIGHT_TOLERANCE = 1e-6  # of the radius
NEAR_POLE_DEG = 30  # however strict flip_angle is, a top this near the vertical is not on its side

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


class Ends(NamedTuple):
    """The tilts (degrees) at which a body stands on its two ends, and its heights there."""

    lower: float  # under this tilt, only the lower end touches
    upper: float  # and over this, only the upper
    rise_from: float  # the least tilt at which the centre of mass is lower than when upright
    flip_from: float  # the greatest at which it is lower than when inverted
    lower_height: float  # of the centre of mass, on each end
    upper_height: float


def find_ends(meridians: Floats) -> Ends:
    """Find a body's ends from its `height_table`.

    The derivative of the height is the contact's lever arm. So the height has a kink where the
    contact jumps from one part of the body to another, as from a tip to a rim.
    """
    radii, slopes = meridians[:, [len(TILTS) // 2]], np.diff(meridians) / np.radians(TILTS[1])
    # A kink between two tilts is shared by the slopes on either side.
    jumps = np.flatnonzero((slopes[:, 2:] - slopes[:, :-2] > MIN_JUMP * radii).any(axis=0))
    lower, upper = (TILTS[jumps[0] + 1], TILTS[jumps[-1] + 2]) if len(jumps) else (np.inf, -np.inf)
    heights = meridians.mean(axis=0)
    under_upright, under_inverted = (
        TILTS[heights < heights[end] - HEIGHT_TOLERANCE * radii.mean()] for end in (0, -1)
    )
    return Ends(
        lower=lower - CLEARANCE,
        upper=upper + CLEARANCE,
        rise_from=under_upright.min(initial=np.inf),
        flip_from=under_inverted.max(initial=-np.inf),
        lower_height=heights[0],
        upper_height=heights[-1],
    )


@lru_cache(maxsize=64)  # each job needs the heights again, and so does each chunk of a replay
def height_table(body: Body, radius: float = 0) -> Floats:
    """The height of the centre of mass by azimuth and tilt, on a plane or at a bowl's bottom."""
    angles = np.radians(TILTS)
    meridians = body.meridians(angles)
    if not radius:
        return meridians
    # The bowl's wall may touch a point of the outline before its bottom does.
    between = angles[:, None] - angles[::2]
    cos, sin, found = np.cos(between), np.sin(between), []
    for depths, levers in zip(
        meridians[:, ::2], np.gradient(meridians, angles, axis=1)[:, ::2], strict=True
    ):
        aside = levers * cos - depths * sin
        wall = radius - np.sqrt(np.maximum(radius**2 - aside**2, 0))
        found.append((depths * cos + levers * sin + wall).max(axis=1))
    return np.array(found)


class Criteria(NamedTuple):
    """The thresholds that the detectors compare each step with. The first five are haversines."""

    flip: Scalar
    rise: Scalar  # from upside down: as for a flip, or greater if another part touches there
    lower_end: Scalar  # under it, the top stands on its lower end
    upper_end: Scalar  # over it, on its upper end
    inverted: Scalar  # over it, the top is past flip_angle and on its upper end alone
    still_energy: Scalar  # kinetic, over the mass
    hold_steps: Scalar
    late_step: Scalar


class Limits(NamedTuple):
    """The per-run constants that `settled` and `summarize` need, and the step doesn't."""

    # For each event, the potential energy at its threshold; infinite where the event doesn't count.
    barriers: dict[str, Floats]
    lower_height: Floats  # as in `Ends`
    upper_height: Floats
    stop_hold: Floats  # seconds
    duration: Floats
    gravity: Floats  # without it, nothing stands or falls


class Crossing(NamedTuple):
    """Detects that a value is held above a threshold: hav for a flip, and 1 − hav for a rise."""

    since: Scalar  # the step from which it has been above. This is final once it is held
    best: Scalar  # the greatest value so far
    early_best: Scalar  # the greatest up to `Criteria.late_step`


class Standing(NamedTuple):
    """The steps at which the body stood on its ends. 0 is never."""

    since: Scalar  # when it last got onto an end, or off one
    lower_until: Scalar  # the last step on that end, having held it or been launched on it
    upper_until: Scalar
    arrived: Scalar  # when it last got onto an end
    period: Scalar  # the steps between the last two arrivals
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


def make_constants(runs: Runs, top: Any, gravity: Scalar, duration: float) -> Constants:
    """Add the detectors' constants to those of the step, `top`."""
    # The heights are found once for each distinct pair of a body and a bowl.
    radii, floor = np.unique(runs.parameters.get("floor_radius", 0), return_inverse=True)
    pairs, pair = np.unique(runs.subject_index * len(radii) + floor, return_inverse=True)
    bodies, bowls = np.divmod(pairs, len(radii))
    curves = [
        height_table(runs.subjects[body], radius)
        for body, radius in zip(bodies, radii[bowls], strict=True)
    ]
    ends = Ends(*np.array([find_ends(each) for each in curves])[pair].T)
    flip_angle, launch = runs["flip_angle"], runs["tilt"]
    near_pole = np.clip(180 - flip_angle, NEAR_POLE_DEG, 90)
    lower, size = np.minimum(near_pole, ends.lower), runs.of_subject(lambda body: body.reach)
    rise_angle = np.maximum(flip_angle, 180 - np.maximum(ends.lower, TILTS[1]))  # from upside down
    hold_steps = np.ceil(np.round(runs["flip_hold"] / top.dt, 6))
    criteria = Criteria(
        flip=haversine(flip_angle),
        rise=haversine(rise_angle),
        lower_end=haversine(np.maximum(lower, TILTS[1])),
        upper_end=haversine(np.clip(ends.upper, 180 - near_pole, TILTS[-2])),
        inverted=haversine(np.maximum(flip_angle, np.minimum(ends.upper, TILTS[-2]))),
        still_energy=STILL_SPEED**2 * gravity * size / 2,
        hold_steps=np.minimum(hold_steps, np.iinfo(np.int32).max).astype(np.int32),
        late_step=(LATE * duration / top.dt).astype(np.int32),
    )

    def barrier(tilt: Floats, counts: Scalar) -> Floats:
        nearest = np.rint(tilt / TILTS[1]).astype(int)
        height = np.array([each.min(axis=0) for each in curves])[pair, nearest]
        return np.where(counts, top.mass * gravity * height, np.inf)

    # Merely settling downhill onto an end, as a coin does, counts as neither a flip nor a rise.
    flips = (launch <= ends.flip_from) | (launch < lower) | (gravity == 0)
    rises = (launch >= ends.rise_from) | (gravity == 0)
    barriers = {
        "flipped": barrier(flip_angle, flips & (launch < flip_angle)),
        "rose": barrier(180 - rise_angle, rises & (180 - launch < rise_angle)),
    }
    stop_hold = STOP_HOLD * np.sqrt(size / GRAVITY)
    lower_height, upper_height = np.array([ends.lower_height, ends.upper_height])
    durations, gravities = (np.full(len(runs), each, float) for each in (duration, gravity))
    limits = Limits(barriers, lower_height, upper_height, stop_hold, durations, gravities)
    return Constants(top, criteria, limits)


def start_detector(hav: Floats, energy: Floats) -> EventDetector:
    never = np.zeros(len(hav), np.int32)
    flip, rise = (Crossing(never + 1, each, each) for each in (hav, 1 - hav))
    standing = Standing(*[never] * len(Standing._fields))
    return EventDetector(flip, rise, standing, never, energy, energy)


def update_detector(
    xp: Backend,
    criteria: Criteria,
    was: EventDetector,
    step: Scalar,
    hav: Scalar,  # of the tilt from the vertical, after the step
    on_floor: tuple[Scalar, Scalar],  # of that from the floor's normal, before and after
    energies: tuple[Scalar, Scalar],  # kinetic and potential, per unit mass
) -> EventDetector:
    def crossing(last: Crossing, value: Scalar, threshold: Scalar) -> Crossing:
        broken = (value <= threshold) & (step - last.since <= criteria.hold_steps)
        best = xp.maximum(last.best, value)
        early_best = xp.where(step <= criteria.late_step, best, last.early_best)
        return Crossing(xp.where(broken, step + 1, last.since), best, early_best)

    kinetic, potential = energies
    return was._replace(
        moved=xp.where(kinetic > criteria.still_energy, step, was.moved),
        peak_energy=xp.maximum(was.peak_energy, kinetic + potential),
        flip=crossing(was.flip, hav, criteria.flip),
        rise=crossing(was.rise, 1 - hav, criteria.rise),
        standing=_update_standing(xp, criteria, was.standing, step, *on_floor),
    )


def _update_standing(
    xp: Backend, criteria: Criteria, was: Standing, step: Scalar, last: Scalar, hav: Scalar
) -> Standing:
    on_lower, on_upper = hav < criteria.lower_end, hav > criteria.upper_end
    stands = on_lower | on_upper
    changed = stands ^ ((last < criteria.lower_end) | (last > criteria.upper_end))
    since, arrives = xp.where(changed, step, was.since), changed & stands
    held = (step - since >= criteria.hold_steps) | (since == 0)
    inverted_for = xp.where(hav > criteria.inverted, was.inverted_for + 1, 0)
    return Standing(
        since=since,
        lower_until=xp.where(on_lower & held, step, was.lower_until),
        upper_until=xp.where(on_upper & held, step, was.upper_until),
        arrived=xp.where(arrives, step, was.arrived),
        period=xp.where(arrives & (was.arrived > 0), step - was.arrived, was.period),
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
        has_energy = on_floor["energy"] > limits.barriers[name]
        threshold = criteria.flip if name == "flipped" else criteria.rise
        undecided |= counts & _is_undecided(criteria, crossing, threshold, step, has_energy)

    still = finite & (detector.moved < step)
    stopped = still & (limits.duration - seconds(detector.moved) >= limits.stop_hold)
    wobbling = ~stopped & (step - standing.arrived < OVERDUE * standing.period)
    hav = haversine(on_floor["tilt_deg"])
    upright, inverted = hav < criteria.lower_end, hav > criteria.upper_end
    outcomes = {"diverged": ~finite, **held, "undecided": undecided, "wobbling": wobbling}
    outcomes |= {"upright": upright, "inverted": inverted}
    names = [*outcomes, "fallen"]
    outcome = np.select(list(outcomes.values()), list(range(len(outcomes))), len(outcomes))

    # Leaving one end is no fall if the top then stands higher on the other, or swings to and fro.
    higher = limits.upper_height - limits.lower_height
    climbing = (outcome == names.index("undecided")) & (on_floor["z"] > limits.lower_height)
    stays_lower = upright | (inverted & (higher > 0)) | (wobbling & (higher >= 0)) | climbing
    stays_upper = inverted | (upright & (higher < 0)) | (wobbling & (higher <= 0))
    left = np.maximum(standing.lower_until * ~stays_lower, standing.upper_until * ~stays_upper)
    can_stand = finite & (limits.gravity > 0)
    fell = can_stand & (left > 0)

    unstepped = np.where(still & (standing.inverted_for > 0), limits.duration - seconds(step), 0)
    inverted_time = np.maximum(
        seconds(standing.longest_inverted), seconds(standing.inverted_for) + unstepped
    )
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
    criteria: Criteria, crossing: Crossing, threshold: Scalar, step: Scalar, has_energy: Flags
) -> Flags:
    """Whether a run is newly past the threshold, or still gaining tilt with energy to spare."""
    best, early_best = inverse_haversine(crossing.best), inverse_haversine(crossing.early_best)
    gaining = best - early_best > np.maximum(MIN_PROGRESS * early_best, MIN_PROGRESS_DEG)
    long_since = step - criteria.late_step > LATE_HOLDS * criteria.hold_steps.astype(float)
    failed_before = (crossing.early_best > threshold) & long_since  # it only swings past
    return ((step >= crossing.since) & ~failed_before) | (gaining & has_energy)


def haversine(tilt: Floats) -> Floats:
    return np.sin(np.radians(tilt) / 2) ** 2


def inverse_haversine(hav: Floats) -> Floats:
    return np.degrees(2 * np.arcsin(np.sqrt(np.clip(hav, 0, 1))))
