"""Launches that the model can't follow, and ones whose answer would mislead."""

from typing import Any

import numpy as np

from sweep.bodies.body import Body
from sweep.errors import InputError
from sweep.models.rigid.events import TILTS
from sweep.models.rigid.kinematics import RPM
from sweep.models.runs import Runs

ROOM = 1.5  # the least radius of a bowl, over the body's reach and over its flattest curve
KINK = 9  # of TILTS: a peak of curvature that is narrower is an edge
LEVER = 0.1  # friction · height / radius, from which a spinning flat end is driven to wobble
SOFTEST = 1e4  # Pa. The softest rubber has ten times this
LIKE_MILLIMETRES = 0.005  # nobody means fewer
MAX_WARNINGS = 6  # a sweep of many bodies may have one for each
WIDE_PATCH = 0.3  # of the tip's radius: Hertz's law is for less


def check_launch(runs: Runs) -> list[str]:
    if ((runs["contact_modulus"] > 0) & (runs["contact_modulus"] < SOFTEST)).any():
        raise InputError("contact_modulus is in pascals: write 6e10, or 60GPa.")
    warnings = []
    for index, body in enumerate(runs.subjects):
        own = runs.take(np.flatnonzero(runs.subject_index == index))
        _check_bowl(body, own)
        warnings += _about_lengths(body, own)
        if body.is_round:
            warnings += [*_about_spinning_flat(body, own), *_about_hertz(body, own)]
    return list(dict.fromkeys(warnings))[:MAX_WARNINGS]


def _about_lengths(body: Body, runs: Runs) -> list[str]:
    """Those that are probably millimetres."""
    limits: dict[str, Any] = {
        "patch_radius": body.reach / 2,
        "rolling_friction": body.reach / 5,
        "drop": np.where(runs["gravity"] > 0, max(2, 20 * body.reach), np.inf),
        "floor_radius": max(10, 500 * body.reach),
    }
    return [
        f"{name} is {runs[name].max():g} m, which is a lot for {body.name}. If you meant "
        f"millimetres, write {name}={runs[name].max():g}mm."
        for name, limit in limits.items()
        if (runs[name] >= np.maximum(limit, LIKE_MILLIMETRES)).any()
    ]


def _check_bowl(body: Body, runs: Runs) -> None:
    radius = runs["floor_radius"].min(where=runs["floor_radius"] > 0, initial=np.inf)
    if radius == np.inf:
        return
    if radius < ROOM * body.reach:
        least, cause = ROOM * body.reach, "has too little room in"
    elif radius < (least := ROOM * _flattest(body)):
        cause = "has a curve so flat that it would not touch at one point in"
    else:
        return
    raise InputError(
        f"{body.name} {cause} a bowl of floor_radius {radius:g} m. Give {least * 1.005:.3g} m or "
        "more, or 0 for a flat floor."
    )


def _flattest(body: Body) -> float:
    """The greatest radius of curvature, h + h'' of the support function h."""
    from scipy.ndimage import median_filter

    heights = body.meridians(np.radians(TILTS))
    radii = heights[:, 1:-1] + np.diff(heights, 2) / np.radians(TILTS[1]) ** 2
    # A mesh's flat faces are a little domed, and its feet bear them.
    domed = body.hull and any(slot.spline is not None for slot in body.hull.slots)
    width = 5 * KINK if domed else KINK
    return float(median_filter(radii, (1, width)).max())


def _about_spinning_flat(body: Body, runs: Runs) -> list[str]:
    for tilt, (radius, height) in zip((0, 180), body.rims, strict=True):
        driven = (runs["friction"] * abs(height) > LEVER * radius) & (radius > 0)
        energy = body.inertia_axial / body.mass * (runs["rpm"] * RPM) ** 2 / 2
        lively = (energy > runs["gravity"] * radius) & (runs["gravity"] > 0)
        if (driven & lively & (runs["tilt"] == tilt)).any():
            return [
                f"At tilt={tilt}, {body.name} spins exactly on its flat end, and may stay there. A "
                f"real one is never so true, and friction makes it wobble: "
                f"try tilt={abs(tilt - 0.1):g}."
            ]
    return []


def _about_hertz(body: Body, runs: Runs) -> list[str]:
    moduli = runs["contact_modulus"][runs["contact_modulus"] > 0]
    if not len(moduli):
        return []
    nudge = 1e-3
    upright, leaning = body.heights(np.array([0, nudge]))
    tip = upright + 2 * (leaning - upright) / nudge**2
    if body.rims[0][0] > 0 or tip < 1e-4 * body.reach:
        return [
            f"The lower end of {body.name} isn't rounded, so patch_radius applies there and not "
            "contact_modulus. A real point has a radius: end it in a small sphere."
        ]
    patch = np.cbrt(3 * body.mass * runs["gravity"].max() * tip / (4 * moduli.min()))
    if patch > WIDE_PATCH * tip:
        return [
            f"With contact_modulus={moduli.min():g} Pa, the tip of {body.name} sinks in too far "
            f"for Hertz's law: its patch is {patch / tip:.0%} of its radius."
        ]
    return []
