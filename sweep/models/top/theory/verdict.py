"""In sentences: whether a body is shaped to flip and, if not, what stops it and what would help.

`python -m validation.theory` checks each kind of verdict against simulations of made-up tops.
"""

import math
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

import numpy as np

from sweep.bodies.body import Body
from sweep.models.backend import Floats
from sweep.models.rigid.kinematics import GRAVITY, RPM
from sweep.models.top.prepare import is_asymmetric
from sweep.models.top.theory.ball import CENTRED, Ball, Underside, ball_of, polar_ball, underside_of
from sweep.models.top.theory.outline import FLIP_ANGLE, LAUNCH_TILT, Barrier, Outline

# The least `Barrier.height` that surely holds a top. On an edge, an impact helps the top over.
HOLDING_STALL, HOLDING_EDGE = 3e-4, 5e-3
HOLDING_UPRIGHT = 15  # degrees: a barrier at the pole that is this wide holds any ordinary launch
LAST_EDGE = 1e-3  # past the flip angle, a lower barrier isn't mentioned
FLATTENED = 0.002  # of the radius: a smaller departure from a ball isn't mentioned
SLIGHT_IMBALANCE = 0.01  # up to this, a body is treated as balanced
WELL_OVER = 100  # degrees: a body that a spin carries past this is some sort of tippe top

PROBE_ANGLES = 0.01, 0.02  # radians. Only a smooth end shows the same curvature over both
DISTINCT = 0.2  # the least relative difference of a rattleback's two radii, and of its frequencies
LEAST_SKEW = 0.1  # degrees
LEAST_GROWTH = 0.1  # of a wobble about the middle axis, in e-foldings for each radian of spin

# Under exact Coulomb friction a top can roll without loss. A patch and the air drain its spin.
IDEAL_FLOOR = (
    "In a vacuum, on a point contact with friction that fades with slip "
    "(air_density=0 patch_radius=0 slip_speed=0.05)"
)

Kind = Literal[
    "flips", "upright", "stalls", "edge", "may jump", "no tippe top", "unknown", "uneven"
]


@dataclass(frozen=True)
class Verdict:
    kind: Kind
    # Sentences, of which the first can be quoted alone. `{it}` and `{It}` stand for the body.
    answer: list[str]
    stop: float | None = None  # the tilt at which a fast spin holds the top
    geometry: list[str] = field(default_factory=list)  # sentences on its shape and inertia
    spins: list[str] = field(default_factory=list)  # and on its critical spins, at default gravity
    has_ball: bool = True  # False if theory found that no ball fits its underside

    def about(self, name: str | None = None) -> list[str]:
        """The answer, with this name or else "it" for the body."""
        return [each.format(it=name or "it", It=name or "It") for each in self.answer]


def expectations(body: Body) -> list[str]:
    """What theory expects of a body and why, as sentences."""
    verdict = verdict_on(body)
    sentences = verdict.about() + verdict.geometry + verdict.spins
    if verdict.kind == "no tippe top" and not verdict.has_ball:
        sentences = verdict.spins + verdict.geometry + verdict.about()  # a spinner's are first
    if verdict.kind == "flips":
        sentences.append("Only a simulation gives the spin that it needs on a real floor.")
    return sentences


def why_no_flip(body: Body, sought: bool) -> list[str]:
    """What in a body's shape stops a flip. If nothing does, the launch may have been too slow."""
    verdict = verdict_on(body)
    if verdict.kind in ("flips", "unknown", "uneven"):
        return []
    sentences = verdict.about(body.name)
    if verdict.kind == "no tippe top":
        # A body that suggests its own launch, or has no ball to roll on, isn't meant to flip.
        if not sought and (body.launch or not verdict.has_ball):
            return []
        sentences.append(
            "To flip, it needs a round underside with the centre of mass below its centre."
        )
    return [" ".join(sentences)]


def resembles_tippe_top(body: Body) -> bool:
    """Whether it is a ball with its centre of mass below the centre, even if it can't flip."""
    underside = underside_of(Outline.of(body)) if body.is_round else None
    return bool(underside and underside.ball.top_class)


def verdict_on(body: Body) -> Verdict:
    if not body.is_round or body.imbalance > SLIGHT_IMBALANCE:
        return Verdict("uneven", _about_asymmetric(body))
    verdict = _as_if_balanced(body)
    if not is_asymmetric(body):
        return verdict
    aside = f"{_about_imbalance(body)} Theory leaves that out, and a run doesn't."
    return replace(verdict, geometry=[aside, *verdict.geometry])


def _as_if_balanced(body: Body) -> Verdict:
    outline = Outline.of(body)
    underside = underside_of(outline)
    barriers = [barrier for barrier in outline.barriers if barrier.start < FLIP_ANGLE]
    holding = next(filter(_surely_holds, barriers), None)
    if not (underside and underside.ball.top_class):
        verdict = _of_another_shape(outline, underside, holding)
        return replace(verdict, spins=_about_lower_end(outline), has_ball=underside is not None)
    if holding:
        verdict = _stopped(outline, underside, holding, first=barriers[0])
    elif barriers:
        cause, remedy = _low_barrier_cause(outline, underside, barriers[0])
        verdict = Verdict("may jump", [_uncertain(cause, "{it}"), remedy], barriers[0].start)
    else:
        verdict = _unhindered(outline)
    geometry = [*verdict.geometry, *_about_underside(underside)]
    if _about_class(underside.ball) not in verdict.answer[0] and not outline.faceted:
        geometry.append(f"Its {_about_class(underside.ball)}.")
    spins = _about_spins(outline, underside, flips=verdict.kind == "flips")
    return replace(verdict, geometry=geometry, spins=spins)


def _surely_holds(barrier: Barrier) -> bool:
    if barrier.near_upright:
        return barrier.end - barrier.start >= HOLDING_UPRIGHT
    return barrier.height >= (HOLDING_EDGE if barrier.on_edge else HOLDING_STALL)


def _unhindered(outline: Outline) -> Verdict:
    """The verdict on a tippe top that meets no barrier before FLIP_ANGLE."""
    if outline.faceted:
        return Verdict("unknown", [_uncertain("it is a tippe top with facets")])
    stem = outline.stem_tilt
    stop = next((barrier.start for barrier in outline.barriers if barrier.height > LAST_EDGE), 180)
    on_stem = stem is not None and stem < stop
    goal = "onto its stem" if on_stem else "over"
    answer = [f"It is a tippe top, shaped so that a fast enough spin turns it {goal}."]
    ends = []
    if stop < 179:
        edge = "the edge of its stem's end" if on_stem else "its rim"
        where = f", on {edge}" if outline.on_edge(stop) else ""
        ends = [f"A fast spin holds it at {stop:.0f}°{where}, and not at 180."]
    return Verdict("flips", answer, stop, ends)


def _stopped(outline: Outline, underside: Underside, barrier: Barrier, first: Barrier) -> Verdict:
    """The verdict on a top that `barrier` surely holds. It may meet a lower one `first`."""
    (cause, remedy), start, end = _cause(outline, underside, barrier), barrier.start, barrier.end
    if barrier.near_upright:
        where = "upright" if start < LAUNCH_TILT else f"about {start:.0f}° from upright"
        spin = "at any spin" if underside.exact and start == 0 else "in a fast spin"
        unless = f", unless launched at about {end:.0f}° or more" if end < 180 else ""
        return Verdict("upright", [f"{{It}} stays {where} {spin}{unless}: {cause}.", remedy], start)
    answer = f"A spin is unlikely to stand {{it}} on its head: {cause}."
    if not barrier.on_edge:
        where = f"at about {start:.0f}°{'' if first == barrier else ' or less'} in a fast spin"
        answer = f"{{It}} tips part of the way over and stalls there, {where}: {cause}."
    sentences = [answer]
    if outline.toppling_tilt < end and end > FLIP_ANGLE - 2:
        sentences.append(
            f"As it slows it may topple on past {FLIP_ANGLE}°, which counts as a flip; only a "
            "simulation can tell."
        )
    sentences.append(remedy)
    if first != barrier:  # a low barrier usually holds a top too
        cause, _ = _low_barrier_cause(outline, underside, first)
        sentences.append(f"It may not even get that far: {cause}.")
    return Verdict("edge" if barrier.on_edge else "stalls", sentences, start)


def _uncertain(cause: str, name: str = "it") -> str:
    return f"Only a simulation can tell whether {name} flips: {cause}."


def _low_barrier_cause(outline: Outline, underside: Underside, barrier: Barrier) -> tuple[str, str]:
    cause, remedy = _cause(outline, underside, barrier)
    if barrier.near_upright or not barrier.on_edge:
        where = "upright" if barrier.start < LAUNCH_TILT else f"at {barrier.start:.0f}°"
        cause = f"a fast spin holds it {where}, if only just, as {cause}"
    return cause, remedy


def _cause(outline: Outline, underside: Underside, barrier: Barrier) -> tuple[str, str]:
    """Why a fast spin stops at this barrier, as a clause, and a sentence with the remedy."""
    stem, low = outline.stem_tilt, barrier.near_upright
    if low or not barrier.on_edge:
        if underside.ball.top_class == ("stays upright" if low else "stalls"):
            of_stem, of_body = ("lengthen", "taller") if low else ("shorten", "squatter")
            also = f"{of_stem} the stem" if stem else f"make it {of_body}"
            return f"its {_about_class(underside.ball)}", f"Lower the centre of mass, or {also}."
        cause = "its outline doesn't raise the centre of mass enough from there"
        return cause, "Lower the centre of mass, or make the underside rounder."
    holds = f"holds a fast spin at {barrier.start:.0f}°"
    if barrier.start > 90 and stem and abs(barrier.end - stem) < 1:
        cause = f"its rim {holds}, and its stem is too short to touch before {stem:.0f}°"
        return cause, "Lengthen the stem, or raise the rim."
    if barrier.start > 90 and not stem and barrier.end == 180:
        cause = f"its rim {holds}, and no stem ever touches"
        return cause, "Give it a stem that reaches well past the rim."
    return f"an edge {holds}", "Round that edge off."


def _of_another_shape(
    outline: Outline, underside: Underside | None, holding: Barrier | None
) -> Verdict:
    """The verdict on a body that is no ball with its centre of mass below the centre."""
    polar = polar_ball(outline)
    cause = "its underside is not spherical"
    if underside and abs(underside.ball.eccentricity) < CENTRED:
        cause = "its centre of mass is at the centre of its ball, so gravity favours no tilt"
        holding = next(iter(outline.barriers), None)  # nothing drives it over even a low one
    elif polar and polar.offset < 0:
        cause = (
            f"its centre of mass is {_length(polar.radius - polar.offset)} above an end that is "
            f"rounded to a radius of only {_length(polar.radius)}, so at rest it falls over"
        )
    elif underside:
        cause = (
            f"its centre of mass is {_length(-underside.ball.offset, 2)} above the centre of the "
            "ball that best fits its underside"
        )
    if holding and holding.start > WELL_OVER:
        cause = f"a fast spin holds it at {holding.start:.0f}°, and {cause}"
        return Verdict("may jump", [_uncertain(cause, "{it}")], holding.start)
    if holding:
        return Verdict("no tippe top", [f"{{It}} is not a tippe top: {cause}."])
    return Verdict("unknown", [_uncertain(cause)])


def _about_underside(underside: Underside) -> list[str]:
    ball = underside.ball
    place = f"{_length(ball.offset)} below the centre"
    if underside.exact:
        return [f"Its centre of mass is {place} of a ball of radius {_length(ball.radius)}."]
    fit = "is"
    if underside.misfit > FLATTENED * ball.radius:
        fit = f"is within {_length(underside.misfit, 1)} of"
    pole = ""
    if abs(underside.flattening) > max(FLATTENED * ball.radius, underside.misfit):
        how = "is flattened" if underside.flattening > 0 else "sticks out"
        pole = f", but its pole {how} by {_length(abs(underside.flattening), 1)}"
    return [
        f"Its underside {fit} a ball of radius {_length(ball.radius)}{pole}.",
        f"Its centre of mass is {place} of that ball.",
    ]


def _about_class(ball: Ball) -> str:
    place = {"flips": "inside", "stalls": "above"}.get(ball.top_class or "", "below")
    return (
        f"transverse inertia is {ball.inertia_ratio:.3f} times the axial, {place} the range in "
        f"which its ball turns over, {1 - ball.eccentricity:.3f} to {1 + ball.eccentricity:.3f}"
    )


def _about_spins(outline: Outline, underside: Underside, flips: bool) -> list[str]:
    """The critical spins: closed forms where an end is a true ball, and else an estimate."""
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
    on_ball_alone = underside.exact and ball.extent >= FLIP_ANGLE
    if not flips or on_ball_alone or outline.faceted or not (spin := outline.flip_spin()):
        return sentences
    goal = f"getting from {stem:.0f}° onto its stem" if stem else "turning over"
    floor = "On such a floor" if clauses else IDEAL_FLOOR
    roughly = f"roughly {float(f'{spin:.2g}'):.0f} rpm, give or take a third"
    return [*sentences, f"{floor}, {goal} takes a launch of {roughly}."]


def _about_lower_end(outline: Outline) -> list[str]:
    """Whether the body stands at rest, and above what spin it sleeps (stays upright)."""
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


def _length(metres: float, digits: int = 3) -> str:
    rounded = float(f"{metres:.{digits}g}")
    return f"{1000 * rounded:g} mm" if rounded < 1 else f"{rounded:g} m"


class Rattleback(NamedTuple):
    radii: Floats  # of curvature, the greater first
    skew: float  # degrees, between those and the principal axes of inertia
    sense: int  # of the spin that it soonest reverses: 1 is anticlockwise


def _about_asymmetric(body: Body) -> list[str]:
    if stone := rattleback(body):
        sense = "anticlockwise (rpm > 0)" if stone.sense > 0 else "clockwise (rpm < 0)"
        return [
            f"It is a rattleback: spun {sense} on a floor with enough grip and little loss, "
            "it rocks and reverses.",
            f"Its underside curves with radii of {' and '.join(map(_length, stone.radii))}, along "
            f"axes that are turned by {stone.skew:.2g}° from those of its inertia.",
        ]
    cause = _about_imbalance(body) if body.is_round else "It is not a solid of revolution."
    answer = [f"{cause.removesuffix('.')}, so the closed forms for tops don't apply."]
    if body.is_round and (ball := ball_of(body)) and ball.top_class:
        answer.insert(0, "Only a simulation can tell whether it flips.")
    return [*answer, *_in_free_flight(body)]


def _about_imbalance(body: Body) -> str:
    if offset := float(np.hypot(*body.center[:2])):
        return f"Its centre of mass is {_length(offset, 2)} off its axis."
    if body.inertia[:2, 2].any():
        return "Its axis is not a principal axis of its inertia."
    return "Its transverse inertias differ."


def _in_free_flight(body: Body) -> list[str]:
    moments, axes = np.linalg.eigh(body.inertia)
    growth = np.sqrt(np.diff(moments).prod() / (moments[0] * moments[2]))
    if growth < LEAST_GROWTH or abs(axes[:, 1]).max() < 0.99:
        return []
    middle = ("x axis", "y axis", "own axis")[abs(axes[:, 1]).argmax()]
    return [
        f"In free flight, a spin about its {middle} is unstable, as that has the middle moment "
        "of inertia: it turns over again and again (the Dzhanibekov effect)."
    ]


def rattleback(body: Body) -> Rattleback | None:
    """The body as a rattleback, or None if it isn't one.

    The skew couples its two modes of rocking to its spin, and the faster mode decides the sense.
    """
    if body.is_round:
        return None
    (near, lever), (far, _) = (_curvature(body, angle) for angle in PROBE_ANGLES)
    radii, axes = (part[..., ::-1] for part in np.linalg.eigh(near))
    height = body.depths(np.array([[0, 0, -1.0]]))[0]
    smooth = abs(near - far).max() < DISTINCT / 2 * radii[0]
    rests = radii[1] > height and (abs(lever @ axes) < 0.1 * (radii - height)).all()
    if not (smooth and rests and radii[0] > (1 + DISTINCT) * radii[1]):
        return None
    axes[:, 1] *= np.linalg.det(axes)
    inertia = axes.T @ body.inertia[:2, :2] @ axes / body.mass
    along, across = np.sqrt((radii - height) / (np.diag(inertia)[::-1] + height**2))
    skew = np.degrees(np.arctan2(2 * abs(inertia[0, 1]), abs(inertia[0, 0] - inertia[1, 1])) / 2)
    if skew < LEAST_SKEW or abs(np.log(along / across)) < DISTINCT:
        return None
    if abs(inertia[0, 1]) < 1e-3 * inertia.trace() / 2:
        return None
    return Rattleback(radii, float(skew), int(np.sign(inertia[0, 1] * (along - across))))


def _curvature(body: Body, angle: float) -> tuple[Floats, Floats]:
    """The lower end's radii of curvature (a tensor) and contact point, by finite differences."""
    x, y = angle * np.mgrid[-1:2, -1:2]
    directions = np.stack([x, y, -np.ones_like(x)], axis=-1).reshape(-1, 3)
    depth = body.depths(directions).reshape(3, 3)
    xy = (depth[2, 2] + depth[0, 0] - depth[0, 2] - depth[2, 0]) / 4
    xx, yy = np.diff(depth[:, 1], 2)[0], np.diff(depth[1], 2)[0]
    slopes = np.array([depth[2, 1] - depth[0, 1], depth[1, 2] - depth[1, 0]]) / (2 * angle)
    return np.array([[xx, xy], [xy, yy]]) / angle**2, slopes
