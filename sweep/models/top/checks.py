"""Errors and warnings: launches that the model can't follow, and results that would mislead."""

from collections.abc import Callable

import numpy as np

from sweep.bodies.body import Body
from sweep.errors import InputError
from sweep.inputs.plausible import Plausible
from sweep.inputs.units import MM
from sweep.models.backend import Columns, Flags, Floats
from sweep.models.rigid.ends import TILTS, height_table
from sweep.models.rigid.kinematics import RPM
from sweep.models.runs import Runs
from sweep.models.top.friction import resolve_auto
from sweep.models.top.launch.parameters import VELOCITY, as_launched, is_stated
from sweep.models.top.spec import FLOOR
from sweep.models.top.theory.ball import ball_of

MIN_BOWL = 1.5  # the least radius of a bowl, over the body's reach and over its flattest curve
EDGE_WIDTH = 9  # entries of TILTS. A narrower peak in the radius of curvature is a flat facet
WOBBLE_LEVER = 0.1  # friction · height / radius, from which a spinning flat end starts to wobble
MIN_MODULUS = 1e4  # Pa. The softest rubber has ten times this
LIKE_MILLIMETRES = 0.005  # a smaller number is unlikely to be meant as millimetres
MAX_DROP = 1.5  # metres, for a small top: higher than a hand lets go
MAX_PUSH, MAX_SLIP = 20, 2  # m/s
# The softest plastics have over 10⁸ Pa, and the hardest ceramics under 10⁶ MPa.
MODULI = Plausible(3e5, 1e13, "softer than rubber", least=1e7)
MAX_WARNINGS = 6  # a sweep of many bodies may have one for each
MAX_PATCH = 0.3  # of the tip's radius: Hertz's law holds only for a smaller patch

ON_END = 1  # degrees from the vertical
MAX_EXAMINED = 8  # runs, since each may need a body to be built

NEARLY_ISOTROPIC = (0.75, 1.4)  # transverse over axial inertia
ROUNDED = 0.033  # of the radius: the root mean square distance of the underside from a ball


def plausible(name: str, runs: Runs) -> Plausible | None:
    """The range of a parameter's bare values, beside the largest of the bodies."""
    body = max(runs.subjects, key=lambda it: it.reach)
    reach, reason = body.reach, f"too much for {body.name}"
    drop = max(MAX_DROP, 20 * reach) if runs["gravity"].any() else np.inf
    # A row of a trajectory may be far down a slope, or high in a bowl.
    on_slope = np.inf if runs["slope"].any() else 0
    height = drop + reach + 2 * runs["floor_radius"].max() + on_slope
    speed = Plausible(0, MAX_PUSH + on_slope, "faster than a top is thrown")
    return {
        "start.z": Plausible(0, height, reason),
        **dict.fromkeys(VELOCITY, speed),
        "patch_radius": Plausible(0, max(reach / 2, LIKE_MILLIMETRES), reason),
        "rolling_friction": Plausible(0, max(reach / 5, LIKE_MILLIMETRES), reason),
        "drop": Plausible(0, drop, reason),
        "floor_radius": Plausible(0, max(5, 200 * reach), "as good as flat", MIN_BOWL * reach),
        "push": Plausible(0, MAX_PUSH, "faster than a top is thrown"),
        "slip_speed": Plausible(0, max(MAX_SLIP, 50 * reach), "faster than a top slips"),
        "contact_modulus": MODULI,
    }.get(name)


def check_launch(runs: Runs) -> list[str]:
    if ((runs["contact_modulus"] > 0) & (runs["contact_modulus"] < MIN_MODULUS)).any():
        raise InputError(f"No solid has a contact_modulus under {MIN_MODULUS:g} Pa. Give more.")
    warnings = []
    if "stribeck_speed" in runs.parameters and not is_stated(runs, "static_friction").any():
        cause = "stribeck_speed has no effect while static_friction is the same as friction."
        if len(set(runs["stribeck_speed"])) > 1:
            raise InputError(f"{cause} Give a static_friction.")
        warnings.append(cause)
    if (runs["floor"] != FLOOR.default).any() and not _uses_materials(runs).any():
        warnings.append("floor has no effect where patch_radius or contact_modulus is a number.")
        if len(set(runs["floor"])) > 1:
            raise InputError(f"{warnings[-1]} To compare floors, give patch_radius=auto.")
    for index, body in enumerate(runs.subjects):
        its_runs = as_launched(runs.take(np.flatnonzero(runs.subject_index == index)))
        _check_bowl(body, its_runs)
        _check_air(body, its_runs)
        _check_load(body, its_runs)
        if body.is_round:
            warnings += [*_flat_spin_warnings(body, its_runs), *_hertz_warnings(body, its_runs)]
    return list(dict.fromkeys(warnings))[:MAX_WARNINGS]


def _uses_materials(runs: Runs) -> Flags:
    return np.isnan(runs["patch_radius"]) & (runs["contact_modulus"] == 0)


def _check_air(body: Body, runs: Runs) -> None:
    volume = sum(each for each in body.geometry.volumes() if each > 0)
    if body.mass < volume * (air := runs["air_density"].max()):
        raise InputError(
            f"{body.name} is lighter than the air around it: {body.mass / volume:.2g} kg/m^3, "
            f"against {air:g}. Check its mass and its size, or give air_density=0 for a vacuum."
        )


def _hertz_patches(body: Body, runs: Runs, tip: float) -> tuple[Floats, Floats]:
    """The radius of each run's patch under a ball of radius `tip`, or 0, and its modulus."""
    moduli = resolve_auto(runs)["contact_modulus"]
    load = body.mass * runs["gravity"] / np.where(moduli > 0, moduli, np.inf)
    return np.cbrt(3 * load * tip / 4), moduli


def _check_load(body: Body, runs: Runs) -> None:
    patches, moduli = _hertz_patches(body, runs, body.reach)
    if patches[row := patches.argmax()] > body.reach:
        raise InputError(
            f"{body.name} is too heavy for its size: at {body.mass:.3g} kg, a gravity of "
            f"{runs['gravity'][row]:.3g} m/s^2 and a contact modulus of {moduli[row]:.2g} Pa, its "
            "contact patch would be wider than the body. Check those, or give patch_radius=0 and "
            "no contact_modulus for a rigid contact."
        )


def _check_bowl(body: Body, runs: Runs) -> None:
    radius = runs["floor_radius"].min(where=runs["floor_radius"] > 0, initial=np.inf)
    if radius == np.inf:
        return
    if radius < MIN_BOWL * body.reach:
        least, cause = MIN_BOWL * body.reach, "has too little room in"
    elif radius < (least := MIN_BOWL * _greatest_radius(body)):
        cause = "has a curve so flat that it would not touch at one point in"
    else:
        return
    raise InputError(
        f"{body.name} {cause} a bowl of floor_radius {radius:g} m. Give {least * 1.005:.3g} m or "
        "more, or 0 for a flat floor."
    )


def _greatest_radius(body: Body) -> float:
    """The greatest radius of curvature, h + h'' of the support function h."""
    from scipy.ndimage import median_filter

    heights = height_table(body)
    radii = heights[:, 1:-1] + np.diff(heights, 2) / np.radians(TILTS[1]) ** 2
    # A spline makes a mesh's flat faces a little domed, but corner contacts bear those faces.
    domed = body.hull and any(slot.spline is not None for slot in body.hull.slots)
    width = 5 * EDGE_WIDTH if domed else EDGE_WIDTH
    return float(median_filter(radii, (1, width)).max())


def _flat_spin_warnings(body: Body, runs: Runs) -> list[str]:
    for tilt, (radius, height) in zip((0, 180), body.rims, strict=True):
        driven = (runs["friction"] * abs(height) > WOBBLE_LEVER * radius) & (radius > 0)
        energy = body.inertia_axial / body.mass * (runs["rpm"] * RPM) ** 2 / 2
        energetic = (energy > runs["gravity"] * radius) & (runs["gravity"] > 0)
        exact = (runs["tilt"] == tilt) & ~np.isnan(runs["patch_radius"])  # or it leans a little
        if (driven & energetic & exact).any():
            return [
                f"At tilt={tilt}, {body.name} spins exactly on its flat end, and may stay there. A "
                f"real one is never so true, and friction makes it wobble: "
                f"try tilt={abs(tilt - 0.1):g}."
            ]
    return []


def _hertz_warnings(body: Body, runs: Runs) -> list[str]:
    if not (resolve_auto(runs)["contact_modulus"] > 0).any():
        return []
    tip = ball.radius if (ball := ball_of(body)) else 0
    if tip < 1e-4 * body.reach:
        if not ((runs["contact_modulus"] > 0) & (runs["patch_radius"] >= 0)).any():
            return []
        return [
            f"The lower end of {body.name} isn't rounded, so patch_radius applies there and not "
            "contact_modulus. With patch_radius=auto it has Hertz's patch too."
        ]
    patches, moduli = _hertz_patches(body, runs, tip)
    if patches[row := patches.argmax()] > MAX_PATCH * tip:
        return [
            f"At a contact modulus of {moduli[row]:.2g} Pa, the tip of {body.name} sinks in too "
            f"far for Hertz's law: its patch has a radius of {MM * patches[row]:.3g} mm, and the "
            f"tip one of {MM * tip:.3g} mm."
        ]
    return []


def guessed_materials(runs: Runs) -> list[str]:
    """Say what the tips were taken to be made of, where that decides the patch."""
    used = np.unique(runs.subject_index[_uses_materials(runs)])
    tips = (runs.subjects[each].tip_material for each in used)
    guessed = dict.fromkeys(tip.material.name for tip in tips if not tip.is_stated)
    if not guessed:
        return []
    return [
        f"The tip is taken to be {' or '.join(guessed)}, from its density. To change that, give "
        "the body a material; floor sets the table's."
    ]


def false_rests(summary: Columns, body_of: Callable[[int], Body]) -> list[str]:
    """Warn of runs at rest on an unstable end. That takes an idealised launch or floor."""
    for pole, beside in ((180, 180 - ON_END), (0, ON_END)):
        on_end = np.abs(summary["final_tilt"] - pole) < ON_END
        rows = np.flatnonzero(on_end & np.equal(summary["stopped"], True))
        for row in rows[:: max(1, len(rows) // MAX_EXAMINED)]:
            body = body_of(row)
            on_it, off_it = body.heights(np.radians([pole, beside]))
            if off_it < on_it * (1 - 1e-9):
                return [
                    f"Some runs came to rest balanced on an end of {body.name}, where a real top "
                    "would topple. A perfect launch holds them there, or rolling friction on a "
                    "patch of fixed size: try some tilt, and patch_radius=auto."
                ]
    return []


def classic_advice(body: Body) -> list[str]:
    """Point out a drawing that may flip or rise under `model: classic` alone, by a rule of thumb.

    In that model the inertia never turns with the body. That matters if the inertia is far from
    isotropic, and the body has a rounded underside to roll over on.
    """
    ratio = body.inertia_transverse / body.inertia_axial
    if not body.marks or NEARLY_ISOTROPIC[0] <= ratio <= NEARLY_ISOTROPIC[1]:
        return []
    # The least-squares ball of the underside, whose centre is `offset` above the centre of mass.
    tilts = np.radians(np.arange(91))
    heights = body.heights(tilts)
    offset, radius = np.polyfit(-np.cos(tilts), heights, 1)
    if np.std(heights + offset * np.cos(tilts)) > ROUNDED * radius:
        return []
    event = "flip" if offset > 0 else "stand up"
    return [
        f"The transverse moment of inertia of {body.name} is {ratio:.2f} times the axial one. "
        f"Such a drawing can fail to {event} under true dynamics and still {event} in the "
        "IOCCC original, whose inertia never turns with the body. For that, try model=classic."
    ]
