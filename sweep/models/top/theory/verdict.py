"""Whether a body is shaped to flip and, if not, what stops it and what would cure that.

`python -m validation.theory` holds each kind of verdict to simulations of made-up tops.
"""

from dataclasses import dataclass, field, replace
from typing import Literal

from sweep.bodies.body import Body
from sweep.models.top.structure import is_lopsided
from sweep.models.top.theory import details
from sweep.models.top.theory.ball import CENTRED, Underside, polar_ball, underside_of
from sweep.models.top.theory.details import about_class, length
from sweep.models.top.theory.outline import FLIP_ANGLE, LAUNCH_TILT, Dip, Outline
from sweep.models.top.theory.uneven import about_imbalance, about_uneven

# A top comes to a smooth stall gently, but it arrives on an edge with a jolt that can carry it on.
FIRM_STALL, FIRM_EDGE = 3e-4, 5e-3  # depths of a dip
LAST_EDGE = 1e-3  # past the flip angle, a shallower dip isn't worth a word
FIRM_UPRIGHT = 15  # degrees: a dip at the pole that is this wide holds any ordinary launch
SLIGHT_IMBALANCE = 0.01
NEAR_UPRIGHT = 25  # degrees
WELL_OVER = 100  # degrees: a body that a spin carries past this is some sort of tippe top

TOPPLES = (
    f"As it slows it may topple on past {FLIP_ANGLE}°, which counts as a flip; only a "
    "simulation can tell."
)

Kind = Literal[
    "flips", "upright", "stalls", "edge", "may jump", "no tippe top", "unknown", "uneven"
]


@dataclass(frozen=True)
class Verdict:
    kind: Kind
    # Sentences, of which the first is safe to quote alone. `{it}` and `{It}` stand for the body.
    answer: list[str]
    stop: float | None = None  # the tilt at which a fast spin holds it
    geometry: list[str] = field(default_factory=list)
    spins: list[str] = field(default_factory=list)  # under ordinary gravity

    @property
    def finds_fault(self) -> bool:
        return self.kind not in ("flips", "unknown", "uneven")

    def about(self, name: str | None = None) -> list[str]:
        return [each.format(it=name or "it", It=name or "It") for each in self.answer]


def expectations(body: Body) -> list[str]:
    """What theory expects of a body and why, as sentences."""
    verdict = verdict_on(body)
    caveat = ["Only a simulation gives the spin that it needs on a real floor."]
    return verdict.about() + verdict.geometry + verdict.spins + caveat * (verdict.kind == "flips")


def verdict_on(body: Body) -> Verdict:
    if not body.is_round or body.imbalance > SLIGHT_IMBALANCE:
        return Verdict("uneven", about_uneven(body))
    verdict = _as_if_balanced(body)
    if not is_lopsided(body):
        return verdict
    aside = f"{about_imbalance(body)} Theory leaves that out, and a run doesn't."
    return replace(verdict, geometry=[aside, *verdict.geometry])


def _as_if_balanced(body: Body) -> Verdict:
    outline = Outline.of(body)
    underside = underside_of(outline)
    dips = [dip for dip in outline.dips if dip.start < FLIP_ANGLE]
    firm = next((dip for dip in dips if _is_firm(outline, dip)), None)
    if not (underside and underside.ball.top_class):
        verdict = _of_another_shape(outline, underside, firm)
        return replace(verdict, spins=details.about_lower_end(outline))
    if firm:
        verdict = _stopped(outline, underside, firm, first=dips[0])
    else:
        verdict = _hindered(outline, underside, dips[0]) if dips else _unhindered(outline)
    geometry = [*verdict.geometry, *details.about_underside(underside)]
    if about_class(underside.ball) not in verdict.answer[0] and not outline.faceted:
        geometry.append(f"Its {about_class(underside.ball)}.")
    spins = details.about_spins(outline, underside, flips=verdict.kind == "flips")
    return replace(verdict, geometry=geometry, spins=spins)


def _is_firm(outline: Outline, dip: Dip) -> bool:
    if _near_upright(outline, dip):
        return dip.end - dip.start >= FIRM_UPRIGHT
    return dip.depth >= (FIRM_EDGE if _on_edge(outline, dip) else FIRM_STALL)


def _near_upright(outline: Outline, dip: Dip) -> bool:
    return dip.start < NEAR_UPRIGHT and not outline.faceted


def _on_edge(outline: Outline, dip: Dip) -> bool:
    return outline.faceted or outline.on_edge(dip.start) or outline.on_edge(dip.start + 0.5)


def _unhindered(outline: Outline) -> Verdict:
    if outline.faceted:
        cause = "it is a tippe top with facets"
        return Verdict("unknown", [f"Only a simulation can tell whether it flips: {cause}."])
    stem = outline.stem_tilt
    stop = next((dip.start for dip in outline.dips if dip.depth > LAST_EDGE), 180)
    on_stem = stem is not None and stem < stop
    goal = "onto its stem" if on_stem else "over"
    answer = [f"It is a tippe top, shaped so that a fast enough spin turns it {goal}."]
    ends = []
    if stop < 179:
        edge = "the edge of its stem's end" if on_stem else "its rim"
        where = f", on {edge}" * outline.on_edge(stop)
        ends = [f"A fast spin holds it at {stop:.0f}°{where}, and not at 180."]
    return Verdict("flips", answer, stop, ends)


def _stopped(outline: Outline, underside: Underside, dip: Dip, first: Dip) -> Verdict:
    cause, cure = _cause(outline, underside, dip)
    if _near_upright(outline, dip):
        where = "upright" if dip.start < LAUNCH_TILT else f"about {dip.start:.0f}° from upright"
        spin = "at any spin" if underside.exact and dip.start == 0 else "in a fast spin"
        unless = f", unless launched at about {dip.end:.0f}° or more" * (dip.end < 180)
        return Verdict(
            "upright", [f"{{It}} stays {where} {spin}{unless}: {cause}.", cure], dip.start
        )
    kind: Kind = "edge" if _on_edge(outline, dip) else "stalls"
    answer = f"A spin is unlikely to stand {{it}} on its head: {cause}."
    if kind == "stalls":
        where = f"at about {dip.start:.0f}°{' or less' * (first != dip)} in a fast spin"
        answer = f"{{It}} tips part of the way over and stalls there, {where}: {cause}."
    topples = outline.toppling_tilt < dip.end and dip.end > FLIP_ANGLE - 2
    sentences = [answer, *[TOPPLES] * topples, cure]
    if first != dip:  # a shallow dip usually holds a top too
        sentences.append(f"It may not even get that far: {_hindrance(outline, underside, first)}.")
    return Verdict(kind, sentences, dip.start)


def _hindered(outline: Outline, underside: Underside, dip: Dip) -> Verdict:
    cause, (_, cure) = _hindrance(outline, underside, dip), _cause(outline, underside, dip)
    answer = f"Only a simulation can tell whether {{it}} flips: {cause}."
    return Verdict("may jump", [answer, cure], dip.start)


def _hindrance(outline: Outline, underside: Underside, dip: Dip) -> str:
    cause, _ = _cause(outline, underside, dip)
    if _near_upright(outline, dip) or not _on_edge(outline, dip):
        where = "upright" if dip.start < LAUNCH_TILT else f"at {dip.start:.0f}°"
        return f"a fast spin holds it {where}, if only just, as {cause}"
    return cause


def _cause(outline: Outline, underside: Underside, dip: Dip) -> tuple[str, str]:
    """Why a fast spin stops at this dip, as a clause, and the cure."""
    stem, low = outline.stem_tilt, _near_upright(outline, dip)
    if low or not _on_edge(outline, dip):
        if underside.ball.top_class == ("stays upright" if low else "stalls"):
            of_stem, of_body = ("lengthen", "taller") if low else ("shorten", "squatter")
            also = f"{of_stem} the stem" if stem else f"make it {of_body}"
            return f"its {about_class(underside.ball)}", f"Lower the centre of mass, or {also}."
        cause = "its outline doesn't raise the centre of mass enough from there"
        return cause, "Lower the centre of mass, or make the underside rounder."
    holds = f"holds a fast spin at {dip.start:.0f}°"
    if dip.start > 90 and stem and abs(dip.end - stem) < 1:
        cause = f"its rim {holds}, and its stem is too short to touch before {stem:.0f}°"
        return cause, "Lengthen the stem, or raise the rim."
    if dip.start > 90 and not stem and dip.end == 180:
        cause = f"its rim {holds}, and no stem ever touches"
        return cause, "Give it a stem that reaches well past the rim."
    return f"an edge {holds}", "Round that edge off."


def _of_another_shape(outline: Outline, underside: Underside | None, firm: Dip | None) -> Verdict:
    """A body that is no ball with its centre of mass below the centre."""
    polar = polar_ball(outline)
    cause = "its underside is not spherical"
    if underside and abs(underside.ball.eccentricity) < CENTRED:
        cause = "its centre of mass is at the centre of its ball, so gravity favours no tilt"
        firm = next(iter(outline.dips), None)  # it has no reason to go on, however level its way
    elif polar and polar.offset < 0:
        cause = (
            f"its centre of mass is {length(polar.radius - polar.offset)} above an end that is "
            f"rounded to a radius of only {length(polar.radius)}, so at rest it falls over"
        )
    elif underside:
        cause = (
            f"its centre of mass is {length(-underside.ball.offset, 2)} above the centre of the "
            "ball that best fits its underside"
        )
    if firm and firm.start > WELL_OVER:
        cause = f"a fast spin holds it at {firm.start:.0f}°, and {cause}"
        answer = f"Only a simulation can tell whether {{it}} flips: {cause}."
        return Verdict("may jump", [answer], firm.start)
    if firm:
        return Verdict("no tippe top", [f"{{It}} is not a tippe top: {cause}."])
    return Verdict("unknown", [f"Only a simulation can tell whether it flips: {cause}."])
