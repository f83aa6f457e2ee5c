"""The tosses' first impacts, one at a time: what they say of the cube, and of the law of impact.

Only those count in which one corner strikes alone, with clear flight before and after.
"""

from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.optimize import least_squares
from scipy.spatial.transform import Rotation

from validation.cube.tosses import CORNERS, MASS, RATE, SPIN, VELOCITY, resting_width, rotations

DIRECTIONS = np.vstack([np.eye(3), -np.eye(3)])
NEAR = 0.0035  # m. A corner that comes this near the table may have touched it
UP = np.array([0, 0, 1])


class Impacts(NamedTuple):
    """In the world's frame. The velocities are of the tracked centre."""

    axes: np.ndarray
    corner: np.ndarray  # from the centre
    velocity: np.ndarray  # before
    spin: np.ndarray
    velocity_after: np.ndarray
    spin_after: np.ndarray


def flight_gravity(tosses):
    """The acceleration in the first rows, before any toss has landed."""
    heights = tosses[tosses[:, 9, 2] > 0.1, :10, 2]
    return -2 * np.polyfit(np.arange(10) / RATE, heights.T, 2)[0].mean()


def first_impacts(tosses):
    corners, gravity, found = CORNERS * resting_width(tosses) / 2, flight_gravity(tosses), []
    for states, axes in zip(tosses, rotations(tosses), strict=True):
        gaps = axes[:, 2] @ corners.T + states[:, [2]]
        near = np.argmax(gaps.min(axis=1) < NEAR)
        row = near + np.argmax(np.diff(states[:, VELOCITY][near - 1 : near + 4, 2]))
        if row < 6 or np.sort(gaps[row - 1 : row + 4].min(axis=0))[1] < NEAR:
            continue
        # A row's velocities are the mean since the last row, and the impact is spread over three.
        since = (np.arange(len(states)) - row) / RATE
        velocity = states[:, VELOCITY] + np.outer(gravity * since, UP)
        (v, w), (v_after, w_after) = (
            (velocity[rows].mean(axis=0), states[rows, SPIN].mean(axis=0))
            for rows in (slice(row - 5, row - 1), slice(row + 2, row + 4))
        )
        rows_after = (velocity[row - 1 : row + 2, 2] - v[2]).sum() / (v_after[2] - v[2])
        turned = Rotation.from_rotvec(w * (3 - rows_after) / RATE).as_matrix() @ axes[row - 2]
        found.append(
            (turned, turned @ corners[np.argmin(corners @ turned[2])], v, w, v_after, w_after)
        )
    return Impacts(*map(np.array, zip(*found, strict=True)))


def balance(impacts, distances):
    """Fit the balance of angular momentum about the corner, which holds under any law of impact.

    The centre of mass is one of `distances` along the body's axis that suits each impact best.
    Gives the rms misfit in rad/s, the inertia, and each offset in the world's and the body's frame.
    """
    change, fits = impacts.spin_after - impacts.spin, []
    for distance, inertia in product(distances, np.arange(70, 131) * 1e-5):
        offsets = np.einsum("nij,dj->dni", impacts.axes, distance * DIRECTIONS)
        impulse = MASS * (impacts.velocity_after - impacts.velocity + np.cross(change, offsets))
        misfit = ((np.cross(impacts.corner - offsets, impulse) / inertia - change) ** 2).sum(axis=2)
        best = misfit.argmin(axis=0)
        chosen = offsets[best, np.arange(len(best))], distance * DIRECTIONS[best]
        fits.append((np.sqrt(misfit.min(axis=0).mean()), inertia, *chosen))
    return min(fits, key=lambda fit: fit[0])


def against_final_slip(delassus, before, friction, restitution):
    """The impulse under sweep's law: Newton's, with friction against the slip after the impact."""
    impulse = np.zeros_like(before)
    for _ in range(200):
        rising = before[:, 2] + (delassus[:, 2] * impulse).sum(axis=1)
        impulse[:, 2] -= (rising + restitution * before[:, 2]) / delassus[:, 2, 2]
        slip = (before + np.einsum("nij,nj->ni", delassus, impulse))[:, :2]
        trial = impulse[:, :2] - slip / 4
        size = np.linalg.norm(trial, axis=1, keepdims=True)
        impulse[:, :2] = trial * np.minimum(1, friction * impulse[:, 2:] / size)
    return impulse


def following_the_slip(delassus, before, friction, restitution, step=0.005):
    """The impulse by Routh's method, in small steps, with Stronge's energetic restitution."""
    impulse, stored = np.zeros_like(before), np.zeros(len(before))
    for _ in range(round(2.5 / step)):
        now = before + np.einsum("nij,nj->ni", delassus, impulse)
        work = now[:, 2] * step
        share = np.where(work < 0, 1, np.clip(stored / np.maximum(work, 1e-12), 0, 1))
        stored -= work * np.where(work < 0, restitution**2, share)
        slip = now[:, :2] / np.sqrt((now[:, :2] ** 2).sum(axis=1, keepdims=True) + step**2)
        impulse += np.column_stack([-friction * slip, np.ones(len(now))]) * step * share[:, None]
    return impulse


def fit_law(law, impacts, inertia, offsets):
    """A law's friction and restitution, and the rms error of the spin that it predicts."""
    arm, gyration = impacts.corner - offsets, inertia / MASS
    lever = (arm**2).sum(axis=1)[:, None, None] * np.eye(3) - arm[:, :, None] * arm[:, None]
    before = impacts.velocity + np.cross(impacts.spin, impacts.corner)

    def misfits(constants):
        impulse = law(np.eye(3) + lever / gyration, before, *constants)
        change = np.cross(arm, impulse) / gyration
        velocity = impacts.velocity + impulse - np.cross(change, offsets)
        spin = impacts.spin + change - impacts.spin_after
        return np.array([(velocity - impacts.velocity_after) / np.sqrt(gyration), spin])

    found = least_squares(lambda it: misfits(it).ravel(), [0.2, 0.2], diff_step=0.01).x
    return *found, np.sqrt((misfits(found)[1] ** 2).sum(axis=1).mean())
