"""For a threshold search: whether it makes sense, the closed form, and the inputs to perturb."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from sweep.bodies.body import Body
from sweep.models.backend import Flags, Floats
from sweep.models.model import Perturbation, Theory
from sweep.models.rigid.kinematics import GRAVITY
from sweep.models.runs import Runs
from sweep.models.top.checks import classic_advice
from sweep.models.top.friction import Laws, Stribeck, Viscous, resolve_auto
from sweep.models.top.launch.parameters import POSITION, SEED, START, is_stated
from sweep.models.top.prepare import is_asymmetric
from sweep.models.top.theory.ball import LEAST_EXTENT, Ball, ball_of
from sweep.models.top.theory.verdict import rattleback, verdict_on, why_no_flip

# How well the inputs are typically known, as shares of their values.
INERTIA_ERROR = 0.01
CENTER_ERROR = 0.005  # of the body's reach: about what calipers resolve on a toy
PATCH_ERROR = 0.1
MODULUS_ERROR = 0.3
OUT_OF_ROUND = 0.05  # of the radius: the rms misfit of an underside that is surely no ball


class Assumption(NamedTuple):
    """A condition of the closed form."""

    wording: str
    override: str  # NAME=VALUE, which meets it
    holds: Flags


def objection(runs: Runs, along: str, event: str | None) -> str:
    """`Model.objection`: to a throw, whose end is chance, and to a flip of what is no tippe top."""
    if event in ("fell", "stopped") or not runs["gravity"].all():
        return ""
    body = runs.subjects[0]
    if is_stated(runs, SEED.name).all():
        is_flip = event in (None, "flipped")
        if all(_is_no_tippe_top(it) and (is_flip or not it.is_round) for it in runs.subjects):
            return (
                f"{body.name} is thrown in a random attitude (orientation), so how it lands is "
                "chance, and has no threshold. `sweep run` gives the share of each face."
            )
    if event or along != "rpm" or not all(map(_is_no_tippe_top, runs.subjects)):
        return ""
    if rattleback(body):
        cause = f"{body.name} is a rattleback. For the spin at which it turns back, add"
        return f"{cause} --event reversed."
    causes = why_no_flip(body, sought=True) + classic_advice(body)
    cause = " ".join(causes) or f"{body.name} is not a tippe top: its underside is not spherical."
    others = "rose, fell or stopped" if body.is_round else "fell or stopped"
    return (
        f"{cause} Ask about something else with --event {others}, or search all the same with "
        "--event flipped."
    )


def _is_no_tippe_top(body: Body) -> bool:
    if (kind := verdict_on(body).kind) != "uneven":
        return kind == "no tippe top"
    # Whatever else is lopsided in a tippe top, its underside is near to a ball.
    tilts = np.radians(np.arange(0, 91, 5))
    heights = body.meridians(tilts)
    offset, radius = np.polyfit(-np.cos(tilts), heights.mean(axis=0), 1)
    return bool(np.std(heights + offset * np.cos(tilts)) > OUT_OF_ROUND * radius)


def theory(runs: Runs, along: str, event: str, laws: Laws) -> Theory:
    """`Ball.flip_spin` for the runs that meet its assumptions, and remarks on the others."""
    if along != "rpm":
        return Theory(np.full(len(runs), np.nan), [])
    by_body = [None if is_asymmetric(body) else ball_of(body) for body in runs.subjects]
    balls = [by_body[index] if event == "flipped" else None for index in runs.subject_index]
    spins = np.array([_flip_spin(ball, runs, row) for row, ball in enumerate(balls)])
    assumptions = _assumptions(runs, balls, laws)
    holds = np.all([each.holds for each in assumptions], axis=0)
    values = np.where(holds, np.copysign(spins, runs["rpm"]), np.nan)
    # Don't suggest overrides if the ball is only a small cap, such as a flattened pole.
    offered = np.isfinite(spins) & [bool(ball and ball.extent >= LEAST_EXTENT) for ball in balls]
    failed = [each for each in assumptions if not each.holds[offered].all()]
    applies = bool(np.isfinite(values).any())
    return Theory(values, [*_about_the_body(runs, applies), *_about_failures(failed, applies)])


def _about_the_body(runs: Runs, applies: bool) -> list[str]:
    if len(runs.subjects) > 1:
        return []
    verdict = verdict_on(runs.subjects[0])
    # What stops a flip is left to the advice, which is given if the top never flips.
    sentences = verdict.about() if verdict.kind in ("flips", "uneven") else []
    if not applies:
        sentences += verdict.geometry
        if (runs["gravity"] == GRAVITY).all():
            sentences += verdict.spins
    return [" ".join(sentences)] if sentences else []


def _about_failures(failed: list[Assumption], applies: bool) -> list[str]:
    if not failed:
        return []
    *others, last = (each.wording for each in failed)
    assumed = f"{', '.join(others)} and {last}" if others else last
    return [
        f"The closed form for the threshold doesn't apply {'to every row' if applies else 'here'}, "
        f"as it assumes {assumed}. To compare with it, allow a long duration and a low rpm, "
        "and add:",
        f"  {' '.join(each.override for each in failed)}",
    ]


def _assumptions(runs: Runs, balls: list[Ball | None], laws: Laws) -> list[Assumption]:
    def zero(name: str, wording: str) -> Assumption:
        return Assumption(wording, f"{name}=0", runs[name] == 0)

    on_a_point = runs["patch_radius"] == 0
    runs = resolve_auto(runs.with_values({"patch_radius": 0}))  # the losses that would be left
    extents = np.array([ball.extent if ball else 180 for ball in balls])
    flip_angle = extents.min(where=extents >= LEAST_EXTENT, initial=180) // 5 * 5 - 5
    on_ball = runs["flip_angle"] <= extents
    static = Stribeck.column(runs, "static_friction")
    viscous = Viscous.column(runs, "viscous_friction")
    is_dry = np.where(np.isnan(static), runs["friction"], static) > 0
    never_sticks = (runs["slip_speed"] > 0) | (~is_dry & (viscous > 0))
    replacing = (it.name for it in (SEED, *START) if it.name not in POSITION[:2])
    stated = {name: rows for name in replacing if (rows := is_stated(runs, name)).any()}
    is_plain = ~np.any([np.full(len(runs), False), *stated.values()], axis=0)
    found = [
        Assumption("a point contact", "patch_radius=0", on_a_point),
        Assumption("friction that fades with slip", "slip_speed=0.05", never_sticks),
        Assumption("some friction", "friction=0.5", (runs["friction"] > 0) | (viscous > 0)),
        zero("rolling_friction", "no rolling friction"),
        zero("air_drag", "no air drag"),
        zero("air_density", "a vacuum"),
        zero("contact_modulus", "no Hertz patch"),
        zero("contour_friction", "no contour friction"),
        zero("floor_radius", "a flat floor"),
        zero("slope", "a level floor"),
        Assumption("a still centre", "release=free", runs["release"] == "free"),
        Assumption("a tilt to start from", "tilt=5", runs["tilt"] > 0),
        Assumption("one spin", "rpm_x=0 rpm_y=0", (runs["rpm_x"] == 0) & (runs["rpm_y"] == 0)),
        Assumption("a launch by rpm and tilt", " ".join(f"{it}=auto" for it in stated), is_plain),
        Assumption("a flip made on the ball alone", f"flip_angle={flip_angle:.0f}", on_ball),
    ]
    # The closed form holds however the force varies with the slip. Any other law may spoil it.
    named = {each.override.partition("=")[0] for each in found}
    return found + [
        Assumption(f"no {it.name}", f"{it.name}={it.default}", ~law.switches(runs)[it.name])
        for law in laws
        if law not in (Stribeck, Viscous)
        for it in law.parameters
        if it.name not in named and not it.choices
    ]


def _flip_spin(ball: Ball | None, runs: Runs, row: int) -> float:
    spin = ball and ball.flip_spin(
        tilt=runs["tilt"][row],
        flip_angle=min(runs["flip_angle"][row], ball.extent),
        about_vertical=runs["spin_axis"][row] == "vertical",
        gravity=runs["gravity"][row],
    )
    return spin or np.nan


def perturbations(runs: Runs) -> list[Perturbation]:
    def by_share(name: str, values: Floats, share: float) -> Perturbation:
        return Perturbation(name, f"{share:.0%}", values * (1 - share), values * (1 + share))

    moments: dict[str, Callable[[Body], float]] = {"axial": lambda body: body.inertia_axial}
    if all(body.inertia_x == body.inertia_y for body in runs.subjects):
        moments["transverse"] = lambda body: body.inertia_transverse
    else:
        moments |= {"x": lambda body: body.inertia_x, "y": lambda body: body.inertia_y}
    found = [
        by_share(f"body.inertia.{key}", runs.of_subject(read), INERTIA_ERROR)
        for key, read in moments.items()
    ]
    center = runs.of_subject(lambda body: body.center_of_mass)
    error = float(f"{CENTER_ERROR * min(body.reach for body in runs.subjects):.1g}")
    size = f"{1000 * error:g} mm"
    found.append(Perturbation("body.center_of_mass", size, center - error, center + error))
    if (moduli := resolve_auto(runs)["contact_modulus"]).any():
        found.append(by_share("contact_modulus", moduli, MODULUS_ERROR))
    if runs["patch_radius"].any(where=moduli == 0):
        found.append(by_share("patch_radius", runs["patch_radius"], PATCH_ERROR))
    return found
