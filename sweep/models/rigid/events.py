"""Event detection, at every step of a run, so that no verdict depends on the stored samples."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from sweep.bodies.body import Body
from sweep.models.backend import Backend, Floats, Scalar
from sweep.models.runs import Runs

# A body's two ends, from the height of its centre of mass at each tilt: its support function.
#
# The slope of that height is the contact's distance from the centre's plumb line. So it has a kink
# where the contact leaps from one part of the body to another, as from a tip to a rim.

TILTS = np.linspace(0, 180, 721)  # degrees
LEAP = 0.45  # of the body's radius. The facets of a drawn ball are shorter
CLEARANCE = 0.5  # degrees short of a leap: a body that lies on both parts trembles by less
LEVEL = 1e-6  # of the radius: heights that differ by less are equal


class Ends(NamedTuple):
    """Tilts in degrees, and heights in metres."""

    lower: float  # under this tilt, only the lower end touches
    upper: float  # and over this, only the upper
    rise_from: float  # from this tilt or more, to stand upright is to gain height somewhere
    flip_from: float  # and likewise, from this or less, to stand upside down
    lower_height: float  # of the centre of mass, on each end
    upper_height: float


def find_ends(meridians: Floats) -> Ends:
    """From the heights at TILTS, in a row for each azimuth."""
    radii, slopes = meridians[:, [len(TILTS) // 2]], np.diff(meridians) / np.radians(TILTS[1])
    # A kink between two tilts is shared by the slopes on either side.
    leaps = np.flatnonzero((slopes[:, 2:] - slopes[:, :-2] > LEAP * radii).any(axis=0))
    lower, upper = (TILTS[leaps[0] + 1], TILTS[leaps[-1] + 2]) if len(leaps) else (np.inf, -np.inf)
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


def in_bowl(meridians: Floats, radius: float) -> Floats:
    """The heights over the bottom of a bowl, whose wall a wide part meets at a smaller tilt."""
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


LATE = 0.8  # of the run; a record tilt after this means that the top is still on its way
NEAR_POLE_DEG = 30  # however strict flip_angle is, a top this near the vertical is not on its side
# A top is still under this speed, and has stopped after this long, in units of its size and of g.
STILL_SPEED, STOP_HOLD = 1e-3, 6
GRAVITY = 9.81


class Criteria(NamedTuple):
    """What each step is held to. A lean is sin²(tilt / 2)."""

    flip_lean: Scalar
    rise_lean: Scalar  # the mirror image, or nearer the pole if another part touches there
    lower_lean: Scalar  # under it, the top stands on its lower end
    upper_lean: Scalar  # over it, on its upper end
    inverted_lean: Scalar  # over it, it is past flip_angle and on its upper end alone
    still_energy: Scalar  # kinetic, over the mass
    hold_steps: Scalar
    late_step: Scalar


class Limits(NamedTuple):
    """What only the verdict needs."""

    # For each event, the energy of standing still at its mark; infinite where it doesn't count.
    barriers: dict[str, Floats]
    lower_height: Floats  # as in `Ends`
    upper_height: Floats
    stop_hold: Floats  # seconds
    duration: Floats
    gravity: Floats  # without it, nothing stands or falls


class Approach(NamedTuple):
    """Progress toward one pole: the lean for a flip, and its mirror image for a rise."""

    since: Scalar  # the first step of the present stretch past the mark; final once it is held
    best: Scalar
    early_best: Scalar


class Stands(NamedTuple):
    """When it stood on its ends, in steps. 0 is never."""

    since: Scalar  # it last got onto an end, or off one
    lower_until: Scalar  # the last step of the last stand that was held, or began at the launch
    upper_until: Scalar
    arrived: Scalar  # it last got onto an end
    cycle: Scalar  # from the arrival before that one
    inverted_for: Scalar  # the present stretch
    longest_inverted: Scalar


class EventDetector(NamedTuple):
    flip: Approach
    rise: Approach
    stands: Stands
    moved: Scalar  # the last step in which it did
    launch_energy: Scalar
    peak_energy: Scalar


class Constants(NamedTuple):
    top: Any  # the model's own, as is `Run.state`
    criteria: Criteria
    limits: Limits


class Run(NamedTuple):
    state: Any
    detector: EventDetector


def make_constants(
    runs: Runs, top: Any, heights: Callable[[Body], Floats], gravity: Scalar, duration: float
) -> Constants:
    """`heights` gives a centre of mass's by azimuth and TILTS. `top` has dt and mass."""
    radii, floor = np.unique(runs.parameters.get("floor_radius", 0), return_inverse=True)
    pairs, pair = np.unique(runs.subject_index * len(radii) + floor, return_inverse=True)
    bodies, bowls = np.divmod(pairs, len(radii))
    curves = [
        _on_floor(heights, runs.subjects[body], radius)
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


@lru_cache(maxsize=64)
def _on_floor(heights: Callable[[Body], Floats], body: Body, floor_radius: float) -> Floats:
    """Each job asks again, and so does each stretch of a replay."""
    return in_bowl(heights(body), floor_radius)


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
    """`lean` is from the vertical. `on_floor` is from the floor's normal, before and after."""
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
    """Both energies are over the mass."""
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


def lean_at(tilt: Floats) -> Floats:
    return np.sin(np.radians(tilt) / 2) ** 2


def tilt_at(lean: Floats) -> Floats:
    return np.degrees(2 * np.arcsin(np.sqrt(np.clip(lean, 0, 1))))
