"""From what the event detector saw to a run's summary, and to whether it needs more steps."""

import numpy as np
from numpy.typing import NDArray

from sweep.models.backend import Columns, Floats, Scalar
from sweep.models.rigid.events import Approach, Constants, Criteria, EventDetector, lean_at, tilt_at
from sweep.models.rigid.kinematics import RPM

MIN_PROGRESS = 0.02  # a late record tilt counts if it adds this share to the way so far...
MIN_PROGRESS_DEG = 0.05  # ...and more than rounding
LATE_HOLDS = 4  # a pass of the mark that is this many holds ago was a failure, not a beginning
OVERDUE = 1.5  # cycles: a top that hasn't got onto an end again by then has stopped wobbling

Flags = NDArray[np.bool_]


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


def judge(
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
    """A top that swings past the mark again and again is no nearer for ending past it."""
    best, early_best = tilt_at(approach.best), tilt_at(approach.early_best)
    gaining = best - early_best > np.maximum(MIN_PROGRESS * early_best, MIN_PROGRESS_DEG)
    long_since = step - criteria.late_step > LATE_HOLDS * criteria.hold_steps.astype(float)
    failed_before = (approach.early_best > mark) & long_since
    return ((step >= approach.since) & ~failed_before) | (gaining & has_energy)
