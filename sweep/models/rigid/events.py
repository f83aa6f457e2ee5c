"""Event detection: flips, rises, falls, rest and reversals, and the summary that they give.

The detectors are updated at every step, so no outcome depends on the stored samples. They measure
tilt by its haversine, the `lean` sin²(tilt / 2), which needs no trigonometry. A flip or a rise
happens when the tilt passes a threshold, its `mark`, and is `held` there for `flip_hold` seconds.
"""

from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sweep.bodies.body import Body
from sweep.models.backend import Backend, Columns, Floats, Scalar
from sweep.models.rigid.kinematics import RPM
from sweep.models.runs import Runs

TILTS = np.linspace(0, 180, 721)  # degrees
MIN_JUMP = 0.45  # of the radius, by a contact to another part. A drawn ball's facets are shorter
CLEARANCE = 0.5  # degrees short of such a jump: a body that lies on both parts trembles by less
LEVEL = 1e-6  # of the radius: heights that differ by less are equal
NEAR_POLE_DEG = 30  # however strict flip_angle is, a top this near the vertical is not on its side

# A top is still under this speed, and has stopped after this long, in units of its size and of g.
STILL_SPEED, STOP_HOLD = 1e-3, 6
GRAVITY = 9.81

LATE = 0.8  # of the run; a record tilt after this means that the top is still on its way...
MIN_PROGRESS = 0.02  # ...if it adds this share to the tilt so far...
MIN_PROGRESS_DEG = 0.05  # ...and more than rounding
LATE_HOLDS = 4  # a crossing of the mark that is this many holds ago was a failure, not a beginning
OVERDUE = 1.5  # cycles: a top that hasn't got onto an end again by then has stopped wobbling

HALF_BACKLASH = np.pi / 8  # so that a reversal has to come back by 45°
NO_SPIN = 1e-9  # rad/s

Flags = NDArray[np.bool_]


class Ends(NamedTuple):
    """The tilts (degrees) at which a body stands on its two ends, and its heights there."""

    lower: float  # under this tilt, only the lower end touches
    upper: float  # and over this, only the upper
    rise_from: float  # from this tilt or more, to stand upright is to gain height somewhere
    flip_from: float  # and likewise, from this or less, to stand upside down
    lower_height: float  # of the centre of mass, on each end
    upper_height: float


def find_ends(meridians: Floats) -> Ends:
    """Find the ends from the height of the centre of mass at TILTS, in a row for each azimuth.

    The slope of that height is the contact's distance from the centre's plumb line. So it has a
    kink where the contact jumps from one part of the body to another, as from a tip to a rim.
    """
    radii, slopes = meridians[:, [len(TILTS) // 2]], np.diff(meridians) / np.radians(TILTS[1])
    # A kink between two tilts is shared by the slopes on either side.
    jumps = np.flatnonzero((slopes[:, 2:] - slopes[:, :-2] > MIN_JUMP * radii).any(axis=0))
    lower, upper = (TILTS[jumps[0] + 1], TILTS[jumps[-1] + 2]) if len(jumps) else (np.inf, -np.inf)
    heights = meridians.mean(axis=0)
    under_upright, under_inverted = (
        TILTS[heights < heights[end] - LEVEL * radii.mean()] for end in (0, -1)
    )
    return Ends(
        lower=lower - CLEARANCE,
        upper=upper + CLEARANCE,
        rise_from=under_upright.min(initial=np.inf),
        flip_from=under_inverted.max(initial=-np.inf),
        lower_height=heights[0],
        upper_height=heights[-1],
    )


@lru_cache(maxsize=64)  # each job asks again, and so does each stretch of a replay
def _heights_on_floor(heights: Callable[[Body], Floats], body: Body, radius: float) -> Floats:
    """A body's heights over the bottom of a bowl, whose wall it may meet. Radius 0 is flat."""
    meridians = heights(body)
    if not radius:
        return meridians
    angles = np.radians(TILTS)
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
    """The thresholds that the detectors compare each step with."""

    flip_lean: Scalar
    rise_lean: Scalar  # the mirror image, or nearer the pole if another part touches there
    lower_lean: Scalar  # under it, the top stands on its lower end
    upper_lean: Scalar  # over it, on its upper end
    inverted_lean: Scalar  # over it, it is past flip_angle and on its upper end alone
    still_energy: Scalar  # kinetic, over the mass
    hold_steps: Scalar
    late_step: Scalar


class Limits(NamedTuple):
    """The per-run constants that only the summary needs."""

    # For each event, the energy of standing still at its mark; infinite where it doesn't count.
    barriers: dict[str, Floats]
    lower_height: Floats  # as in `Ends`
    upper_height: Floats
    stop_hold: Floats  # seconds
    duration: Floats
    gravity: Floats  # without it, nothing stands or falls


class Approach(NamedTuple):
    """Progress toward a mark: the lean for a flip, and 1 − lean for a rise."""

    since: Scalar  # the first step of the present stretch past the mark; final once it is held
    best: Scalar  # the greatest progress so far
    early_best: Scalar  # and up to `Criteria.late_step`


class Stands(NamedTuple):
    """The steps at which the body stood on its ends. 0 is never."""

    since: Scalar  # when it last got onto an end, or off one
    lower_until: Scalar  # the last step of the last stand that was held, or began at the launch
    upper_until: Scalar
    arrived: Scalar  # when it last got onto an end
    cycle: Scalar  # the steps between the last two arrivals
    inverted_for: Scalar  # the length of the present stretch past `Criteria.inverted_lean`
    longest_inverted: Scalar


class EventDetector(NamedTuple):
    flip: Approach
    rise: Approach
    stands: Stands
    moved: Scalar  # the last step in which the body moved
    launch_energy: Scalar
    peak_energy: Scalar


class Constants(NamedTuple):
    top: Any  # the model's own constants, with `dt` and `mass` among them
    criteria: Criteria
    limits: Limits


def make_constants(
    runs: Runs, top: Any, heights: Callable[[Body], Floats], gravity: Scalar, duration: float
) -> Constants:
    """Add the detectors' constants to `top`. `heights` gives what `find_ends` takes."""
    # The heights are found once for each distinct pair of a body and a bowl.
    radii, floor = np.unique(runs.parameters.get("floor_radius", 0), return_inverse=True)
    pairs, pair = np.unique(runs.subject_index * len(radii) + floor, return_inverse=True)
    bodies, bowls = np.divmod(pairs, len(radii))
    curves = [
        _heights_on_floor(heights, runs.subjects[body], radius)
        for body, radius in zip(bodies, radii[bowls], strict=True)
    ]
    ends = Ends(*np.array([find_ends(each) for each in curves])[pair].T)
    mark, launch = runs["flip_angle"], runs["tilt"]
    near_pole = np.clip(180 - mark, NEAR_POLE_DEG, 90)
    lower, size = np.minimum(near_pole, ends.lower), runs.of_subject(lambda body: body.reach)
    rise_mark = np.maximum(mark, 180 - np.maximum(ends.lower, TILTS[1]))  # from the other pole
    hold_steps = np.ceil(np.round(runs["flip_hold"] / top.dt, 6))
    criteria = Criteria(
        flip_lean=lean_at(mark),
        rise_lean=lean_at(rise_mark),
        lower_lean=lean_at(np.maximum(lower, TILTS[1])),
        upper_lean=lean_at(np.clip(ends.upper, 180 - near_pole, TILTS[-2])),
        inverted_lean=lean_at(np.maximum(mark, np.minimum(ends.upper, TILTS[-2]))),
        still_energy=STILL_SPEED**2 * gravity * size / 2,
        hold_steps=np.minimum(hold_steps, np.iinfo(np.int32).max).astype(np.int32),
        late_step=(LATE * duration / top.dt).astype(np.int32),
    )

    def barrier(tilt: Floats, counts: Scalar) -> Floats:
        nearest = np.rint(tilt / TILTS[1]).astype(int)
        height = np.array([each.min(axis=0) for each in curves])[pair, nearest]
        return np.where(counts, top.mass * gravity * height, np.inf)

    # To settle onto an end, as a coin does, is no feat. To turn over from the other one is.
    flips = (launch <= ends.flip_from) | (launch < lower) | (gravity == 0)
    rises = (launch >= ends.rise_from) | (gravity == 0)
    barriers = {
        "flipped": barrier(mark, flips & (launch < mark)),
        "rose": barrier(180 - rise_mark, rises & (180 - launch < rise_mark)),
    }
    stop_hold = STOP_HOLD * np.sqrt(size / GRAVITY)
    lower_height, upper_height = np.array([ends.lower_height, ends.upper_height])
    durations, gravities = (np.full(len(runs), each, float) for each in (duration, gravity))
    limits = Limits(barriers, lower_height, upper_height, stop_hold, durations, gravities)
    return Constants(top, criteria, limits)


def start_detector(lean: Floats, energy: Floats) -> EventDetector:
    never = np.zeros(len(lean), np.int32)
    flip, rise = (Approach(never + 1, each, each) for each in (lean, 1 - lean))
    return EventDetector(flip, rise, Stands(*[never] * len(Stands._fields)), never, energy, energy)


def note_tilt(
    xp: Backend,
    criteria: Criteria,
    was: EventDetector,
    step: Scalar,
    lean: Scalar,
    on_floor: tuple[Scalar, Scalar],
) -> EventDetector:
    """Record a step's lean from the vertical, and from the floor's normal before and after it."""
    return was._replace(
        flip=_approach(xp, criteria, was.flip, step, lean, criteria.flip_lean),
        rise=_approach(xp, criteria, was.rise, step, 1 - lean, criteria.rise_lean),
        stands=_stands(xp, criteria, was.stands, step, *on_floor),
    )


def note_energy(
    xp: Backend,
    criteria: Criteria,
    was: EventDetector,
    step: Scalar,
    kinetic: Scalar,
    potential: Scalar,
) -> EventDetector:
    """Record a step's energies, per unit mass."""
    return was._replace(
        moved=xp.where(kinetic > criteria.still_energy, step, was.moved),
        peak_energy=xp.maximum(was.peak_energy, kinetic + potential),
    )


def _approach(
    xp: Backend, criteria: Criteria, was: Approach, step: Scalar, lean: Scalar, mark: Scalar
) -> Approach:
    broken = (lean <= mark) & (step - was.since <= criteria.hold_steps)
    best = xp.maximum(was.best, lean)
    return Approach(
        since=xp.where(broken, step + 1, was.since),
        best=best,
        early_best=xp.where(step <= criteria.late_step, best, was.early_best),
    )


def _stands(
    xp: Backend, criteria: Criteria, was: Stands, step: Scalar, last: Scalar, lean: Scalar
) -> Stands:
    on_lower, on_upper = lean < criteria.lower_lean, lean > criteria.upper_lean
    stands = on_lower | on_upper
    changed = stands ^ ((last < criteria.lower_lean) | (last > criteria.upper_lean))
    since, arrives = xp.where(changed, step, was.since), changed & stands
    held = (step - since >= criteria.hold_steps) | (since == 0)
    inverted_for = xp.where(lean > criteria.inverted_lean, was.inverted_for + 1, 0)
    return Stands(
        since=since,
        lower_until=xp.where(on_lower & held, step, was.lower_until),
        upper_until=xp.where(on_upper & held, step, was.upper_until),
        arrived=xp.where(arrives, step, was.arrived),
        cycle=xp.where(arrives & (was.arrived > 0), step - was.arrived, was.cycle),
        inverted_for=inverted_for,
        longest_inverted=xp.maximum(was.longest_inverted, inverted_for),
    )


class Reversal(NamedTuple):
    """Detects that the turn about the vertical has peaked and come back, as a rattleback's does.

    The spin itself ripples through zero, so this takes hysteresis: the turn drags a slider with
    backlash, and has reversed once the slider has met one end of its play and then the other.
    """

    slider: Scalar
    # The last step at which it met each end, counted from 1. 0 is never.
    anticlockwise: Scalar
    clockwise: Scalar


def start_reversal(spin: Floats) -> Reversal:
    sense = np.sign(spin) * (abs(spin) > NO_SPIN)
    return Reversal(sense * HALF_BACKLASH, *np.array([sense > 0, sense < 0], np.int32))


def note_turn(xp: Backend, was: Reversal, step: Scalar, angle: Scalar) -> Reversal:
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
    most_energy: Floats,
    resting: Flags,
) -> Flags:
    """Which runs need no more steps. `most_energy` is the most that each can ever have."""
    (_, criteria, limits), held, holding, reachable = constants, {}, [], []
    for name, approach in _approaches(detector).items():
        steps_past, counts = step - approach.since, np.isfinite(limits.barriers[name])
        held[name] = counts & (steps_past >= criteria.hold_steps)
        holding.append(counts & ~held[name] & (steps_past >= 0))
        reachable.append(counts & ~held[name] & ~(most_energy < limits.barriers[name]))
    undecided = np.any(holding, axis=0)
    if event not in held:
        return resting & ~undecided
    return held[event] | ((resting | ~np.any(reachable, axis=0)) & ~undecided)


def summarize(
    constants: Constants, detector: EventDetector, step: Scalar, last: Columns, on_floor: Columns
) -> Columns:
    """The summary, from each run's last step and last sample. One at rest took fewer steps.

    `on_floor` has that sample's `z`, `tilt_deg` and `energy` as counted from the floor under it.
    """
    (top, criteria, limits), stands, tilt = constants, detector.stands, last["tilt_deg"]

    def seconds(steps: Scalar, happened: Scalar = True) -> Floats:
        return np.where(happened, np.round(steps * top.dt, 12), np.nan)

    finite = np.isfinite(sum(last.values(), detector.peak_energy))
    held, undecided = {}, np.zeros_like(finite)
    for name, approach in _approaches(detector).items():
        counts = finite & np.isfinite(limits.barriers[name])
        held[name] = counts & (step - approach.since >= criteria.hold_steps)
        has_energy = on_floor["energy"] > limits.barriers[name]
        mark = criteria.flip_lean if name == "flipped" else criteria.rise_lean
        undecided |= counts & _on_its_way(criteria, approach, mark, step, has_energy)

    still = finite & (detector.moved < step)
    stopped = still & (limits.duration - seconds(detector.moved) >= limits.stop_hold)
    wobbling = ~stopped & (step - stands.arrived < OVERDUE * stands.cycle)
    lean = lean_at(on_floor["tilt_deg"])
    upright, inverted = lean < criteria.lower_lean, lean > criteria.upper_lean
    outcomes = {"diverged": ~finite, **held, "undecided": undecided, "wobbling": wobbling}
    outcomes |= {"upright": upright, "inverted": inverted}
    names = [*outcomes, "fallen"]
    outcome = np.select(list(outcomes.values()), list(range(len(outcomes))), len(outcomes))

    # To leave one end for a higher stand on the other is no fall, and nor is to swing to and fro.
    higher = limits.upper_height - limits.lower_height
    climbing = (outcome == names.index("undecided")) & (on_floor["z"] > limits.lower_height)
    stays_lower = upright | (inverted & (higher > 0)) | (wobbling & (higher >= 0)) | climbing
    stays_upper = inverted | (upright & (higher < 0)) | (wobbling & (higher <= 0))
    left = np.maximum(stands.lower_until * ~stays_lower, stands.upper_until * ~stays_upper)
    can_stand = finite & (limits.gravity > 0)
    fell = can_stand & (left > 0)

    unstepped = np.where(still & (stands.inverted_for > 0), limits.duration - seconds(step), 0)
    inverted_time = np.maximum(
        seconds(stands.longest_inverted), seconds(stands.inverted_for) + unstepped
    )
    gain = detector.peak_energy - detector.launch_energy
    return {
        "outcome": np.array(names, object)[outcome],
        "flipped": held["flipped"],
        "flip_time": seconds(detector.flip.since, held["flipped"]),
        "rose": held["rose"],
        "rise_time": seconds(detector.rise.since, held["rose"]),
        "max_tilt": np.maximum(tilt_at(detector.flip.best), tilt),
        "final_tilt": tilt,
        "final_rpm": last["wz"] / RPM,
        "energy_gain": gain / np.maximum(detector.launch_energy, 1e-30),
        "inverted_time": np.where(can_stand, np.round(inverted_time, 12), np.nan),
        "fell": fell,
        "fall_time": seconds(left, fell),
        "stopped": stopped,
        "stop_time": seconds(detector.moved, stopped),
    }


def _approaches(detector: EventDetector) -> dict[str, Approach]:
    return {"flipped": detector.flip, "rose": detector.rise}


def _on_its_way(
    criteria: Criteria, approach: Approach, mark: Scalar, step: Scalar, has_energy: Flags
) -> Flags:
    """Whether a run is undecided: newly past the mark, or still gaining with energy to spare."""
    best, early_best = tilt_at(approach.best), tilt_at(approach.early_best)
    gaining = best - early_best > np.maximum(MIN_PROGRESS * early_best, MIN_PROGRESS_DEG)
    long_since = step - criteria.late_step > LATE_HOLDS * criteria.hold_steps.astype(float)
    failed_before = (approach.early_best > mark) & long_since  # it only swings past the mark
    return ((step >= approach.since) & ~failed_before) | (gaining & has_energy)


def lean_at(tilt: Floats) -> Floats:
    return np.sin(np.radians(tilt) / 2) ** 2


def tilt_at(lean: Floats) -> Floats:
    return np.degrees(2 * np.arcsin(np.sqrt(np.clip(lean, 0, 1))))
