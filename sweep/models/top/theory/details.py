"""The figures behind a verdict, as sentences that can stand without it."""

import math

from sweep.models.rigid.kinematics import RPM
from sweep.models.top.theory.ball import Ball, Underside, polar_ball
from sweep.models.top.theory.outline import FLIP_ANGLE, GRAVITY, Outline

# Under exact Coulomb friction a top can roll without loss, and a patch drains its spin.
IDEAL_FLOOR = (
    "On a point contact with friction that fades with slip (patch_radius=0 slip_speed=0.05)"
)
FLATTENED = 0.002  # of the radius: less isn't worth a word


def about_underside(underside: Underside) -> list[str]:
    ball = underside.ball
    place = f"{length(ball.offset)} below the centre"
    if underside.exact:
        return [f"Its centre of mass is {place} of a ball of radius {length(ball.radius)}."]
    fit = "is"
    if underside.misfit > FLATTENED * ball.radius:
        fit = f"is within {length(underside.misfit, 1)} of"
    pole = ""
    if abs(underside.flattening) > max(FLATTENED * ball.radius, underside.misfit):
        how = "is flattened" if underside.flattening > 0 else "sticks out"
        pole = f", but its pole {how} by {length(abs(underside.flattening), 1)}"
    return [
        f"Its underside {fit} a ball of radius {length(ball.radius)}{pole}.",
        f"Its centre of mass is {place} of that ball.",
    ]


def about_class(ball: Ball) -> str:
    place = {"flips": "inside", "stalls": "above"}.get(ball.top_class or "", "below")
    return (
        f"transverse inertia is {ball.inertia_ratio:.3f} times the axial, {place} the range in "
        f"which its ball turns over, {1 - ball.eccentricity:.3f} to {1 + ball.eccentricity:.3f}"
    )


def about_spins(outline: Outline, underside: Underside, flips: bool) -> list[str]:
    """Closed forms, which need a true ball at the end that they concern, and then the estimate."""
    ball, stem, clauses = underside.ball, outline.stem_tilt, []
    if underside.exact and (spin := ball.upright_spin()):
        clauses.append(f"standing upright is unstable above {spin:.0f} rpm")
    if underside.exact and (spin := ball.flip_spin(flip_angle=ball.extent)):
        goal = "turns it right over"
        if ball.extent < 180:
            goal = f"takes it to {ball.extent:.0f}°, where its ball ends"
            if stem and abs(stem - ball.extent) < 1:
                goal = f"takes it to {stem:.0f}°, where its stem touches"
        clauses.append(f"a launch at {spin:.0f} rpm eventually {goal}")
    tip = polar_ball(outline, upper=True) if stem and flips else None
    if tip and tip.offset < 0 and (spin := tip.upright_spin()):
        clauses.append(f"it is stable on its stem while it spins at over {spin:.0f} rpm")
    sentences = [f"{IDEAL_FLOOR}: {'; '.join(clauses)}."] if clauses else []
    if not flips:
        return sentences
    on_ball_alone = underside.exact and ball.extent >= FLIP_ANGLE
    if on_ball_alone or outline.faceted or not (spin := outline.flip_spin()):
        return sentences
    goal = f"getting from {stem:.0f}° onto its stem" if stem else "turning over"
    floor = "On such a floor" if clauses else IDEAL_FLOOR
    return [
        *sentences,
        f"{floor}, {goal} takes a launch of roughly {float(f'{spin:.2g}'):.0f} rpm, "
        "give or take a third.",
    ]


def about_lower_end(outline: Outline) -> list[str]:
    """How it stands and sleeps. Here the curvature at the pole is what counts."""
    if not (ball := polar_ball(outline)):
        return _about_point_or_face(outline)
    if ball.top_class:
        return ["At rest it stands on its rounded end."]
    if spin := ball.upright_spin():
        return [f"{IDEAL_FLOOR}, it is stable on its lower end above {spin:.0f} rpm."]
    if ball.offset >= 0 or ball.inertia_ratio < 1 - ball.eccentricity:  # its mass is centred
        return []
    return [
        f"{IDEAL_FLOOR}, no spin steadies it on its lower end: its transverse inertia is "
        f"{ball.inertia_ratio:.3f} times the axial, and would have to be under "
        f"{1 - ball.eccentricity:.3f}."
    ]


def _about_point_or_face(outline: Outline) -> list[str]:
    body, height, topples = outline.body, outline.heights[0], outline.toppling_tilt
    inertia = body.inertia_transverse + body.mass * height**2
    sleeps = math.sqrt(4 * inertia * body.mass * GRAVITY * height) / body.inertia_axial / RPM
    sentences = ["At rest it falls over."]
    if topples:
        sentences = [f"At rest it stands, and returns from a tilt of up to {topples:.0f}°."]
    if topples < 10:
        sentences.append(
            f"On a point that doesn't slip, it stays upright (sleeps) above {sleeps:.0f} rpm."
        )
    return sentences


def length(metres: float, digits: int = 3) -> str:
    rounded = float(f"{metres:.{digits}g}")
    return f"{1000 * rounded:g} mm" if rounded < 1 else f"{rounded:g} m"
