"""Closed forms for a body that stands on a round end: what theory expects of it, and at what spin.

On a ball of radius R whose centre is a above the centre of mass, friction at a point drains energy
but keeps Jellett's integral, λ = R·L_z - a·L₃. The top therefore sinks to the nearest minimum of

    V(θ) = λ² / (2R²[I₁ sin²θ + I₃(cos θ - a/R)²]) - m g a cos θ,

and it flips if V falls all the way from the launch tilt. With a < 0 the same V gives the spin at
which a round tip sleeps, and with R as the radius of curvature it gives that of an egg on end.
"""

import math
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from sweep.bodies.body import Body
from sweep.models.model import Boundary
from sweep.models.rigid.kinematics import GRAVITY, RPM
from sweep.models.spec import Column
from sweep.models.top.theory.outline import COS, DEGREES, Outline, index

SPHERICAL = 1e-3  # of the radius: an outline this near to a ball is one
CENTRED = 1e-6  # of the radius: a smaller offset of the centre of mass is rounding
LEAST_EXTENT = 45  # degrees: a cap that ends sooner is a tip or a pole, and not the underside
NEARLY_SPHERICAL = 0.05  # of the radius: an underside that strays further is no ball

# The two ratios by which papers classify tippe tops, and the borders of the classes.
RATIOS = (
    Column("inertia_ratio", "", "inertia ratio γ = I₁/I₃"),
    Column("eccentricity", "", "eccentricity of the ball α = a/R"),
)
_ALPHA = np.linspace(0, 1, 201)
BOUNDARIES = (
    Boundary("γ = 1 − α: under it, upright", {"eccentricity": _ALPHA, "inertia_ratio": 1 - _ALPHA}),
    Boundary("γ = 1 + α: over it, stalls", {"eccentricity": _ALPHA, "inertia_ratio": 1 + _ALPHA}),
)

TopClass = Literal["stays upright", "flips", "stalls"]


@dataclass(frozen=True)
class Ball:
    """A sphere that a body stands on. Spins are in rpm and tilts in degrees."""

    radius: float
    offset: float  # of its centre above the centre of mass; negative for a peg or an egg
    axial: float  # inertia over mass
    transverse: float
    extent: float  # the tilt up to which the sphere, and no other part, touches the floor

    @property
    def eccentricity(self) -> float:
        return self.offset / self.radius

    @property
    def inertia_ratio(self) -> float:
        return self.transverse / self.axial

    @property
    def top_class(self) -> TopClass | None:
        """What a fast spin does to the top. Only a ball weighted below its centre has a class."""
        if self.eccentricity < CENTRED:
            return None
        if self.inertia_ratio <= 1 - self.eccentricity:
            return "stays upright"
        return "flips" if self.inertia_ratio < 1 + self.eccentricity else "stalls"

    def upright_spin(self, gravity: float = GRAVITY) -> float | None:
        """The spin above which standing upright is unstable or, with a negative offset, stable."""
        lift = self.inertia_ratio - 1 + self.eccentricity
        if lift * self.offset <= 0 or abs(self.eccentricity) < CENTRED:
            return None
        squared = gravity * self.offset * (1 - self.eccentricity) ** 2 / (self.axial * lift)
        return math.sqrt(squared) / RPM

    def flip_spin(
        self,
        tilt: float = 0,
        flip_angle: float = 180,
        about_vertical: bool = True,
        gravity: float = GRAVITY,
    ) -> float | None:
        """The least launch spin that carries the top from `tilt` to `flip_angle`, if any does."""
        cos = np.cos(np.radians(np.linspace(tilt, flip_angle, 721)))
        lever = cos - self.eccentricity
        lift = (self.inertia_ratio - 1) * cos + self.eccentricity
        if self.top_class is None or tilt >= flip_angle or lift.min() <= 0:
            return None
        inertia = self.transverse * (1 - cos**2) + self.axial * lever**2
        stationary = inertia * np.sqrt(gravity * self.offset / (self.axial * lift))  # λ / mR
        launched = self.axial * lever[0]  # λ / mR for a unit of spin
        if about_vertical:
            launched = launched * cos[0] + self.transverse * (1 - cos[0] ** 2)
        return float(stationary.max() / abs(launched) / RPM) if launched else None


class Underside(NamedTuple):
    """The ball that a body rolls on, and how far the body is from it, in metres."""

    ball: Ball
    misfit: float = 0.0  # away from the pole; 0 for a true ball
    flattening: float = 0.0  # by which the pole falls short of the ball
    exact: bool = True


def ratio(subject: Body, name: str) -> float:
    if name == "inertia_ratio":
        return subject.inertia_transverse / subject.inertia_axial
    underside = underside_of(Outline.of(subject)) if subject.is_round else None
    return underside.ball.eccentricity if underside else np.nan


def ball_of(body: Body) -> Ball | None:
    """The ball that curves like the body's lower end, or None if that is flat or pointed."""
    return polar_ball(Outline.of(body))


def polar_ball(outline: Outline, upper: bool = False) -> Ball | None:
    """The osculating ball at either pole. The tilts of the upper one count from upside down."""
    pole, heights = (-1, outline.heights[::-1]) if upper else (0, outline.heights)
    radius = float(outline.curvature_radius[pole])
    if radius == 0 or abs(outline.radial[pole]) > CENTRED * radius:
        return None
    offset = float(radius - heights[0])
    departed = np.abs(heights - (radius - offset * COS)) > SPHERICAL * radius
    extent = float(DEGREES[np.argmax(departed) - 1]) if departed.any() else 180.0
    return _ball(outline.body, radius, offset, extent)


def underside_of(outline: Outline) -> Underside | None:
    """The ball that fits the whole underside, by least squares, or None if none does."""
    polar = polar_ball(outline)
    if polar and polar.extent >= LEAST_EXTENT:
        circular = math.isclose(outline.curvature_radius[index(LEAST_EXTENT - 5)], polar.radius)
        if circular or polar.extent >= 90:
            return Underside(polar)
    start, end = _rolling_range(outline)
    rolled = slice(index(start), index(end) + 1)
    offset, radius = map(float, np.polyfit(-COS[rolled], outline.heights[rolled], 1))
    gaps = radius - offset * COS - outline.heights
    misfit = float(np.abs(gaps[rolled]).max())
    # A coarse drawing gets twice the tolerance, if it rights itself from its side as a ball would.
    coarse = outline.faceted and outline.toppling_tilt > end
    if max(misfit, -gaps[0] / 3) > NEARLY_SPHERICAL * (2 if coarse else 1) * radius:
        return None
    return Underside(_ball(outline.body, radius, offset, end), misfit, float(gaps[0]), exact=False)


def _rolling_range(outline: Outline) -> tuple[float, float]:
    """The tilts between the pole, which may be flattened, and the rim or the stem."""
    if outline.faceted:
        return 10, 110
    start = next((tilt for tilt in range(20, 50) if not outline.on_edge(tilt)), 20)
    edges = [tilt - 1 for tilt in range(91, 131) if outline.on_edge(tilt)]
    return start, min([130, *edges, *(tilt for tilt in outline.contact_jumps if tilt >= 90)])


def _ball(body: Body, radius: float, offset: float, extent: float) -> Ball:
    axial, transverse = body.inertia_axial / body.mass, body.inertia_transverse / body.mass
    return Ball(radius, offset, axial, transverse, extent)
