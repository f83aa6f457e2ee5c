"""How far a fast spin carries a body of any round outline, and the spin that this takes.

Let h(θ) be the height of the centre of mass at a tilt θ, and γ = I₁/I₃. In a fast spin the angular
momentum L stays vertical, and friction keeps Jellett's integral L·h (exactly on a ball, and as an
adiabatic invariant on other outlines: Moffatt and Shimomura's gyroscopic balance). The energy is
then proportional to 1/F², with

    F(θ) = h / √(sin²θ + γ cos²θ),

so a top that loses energy climbs F to its next peak, and a dip in F is an energy barrier. On a ball
that gives the three classes of tippe tops.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from sweep.bodies.body import Body
from sweep.bodies.outline import Arc
from sweep.models.backend import Floats
from sweep.models.rigid.kinematics import GRAVITY, RPM

DEGREES = np.arange(1801) / 10
TILTS = np.radians(DEGREES)
SIN, COS = np.sin(TILTS), np.cos(TILTS)
LAUNCH_TILT, FLIP_ANGLE = 5, 150  # degrees: the model's defaults
NEAR_UPRIGHT = 25  # degrees
JUMP = 0.05  # of the body's reach: a contact point that moves so far at once is on another part


class Barrier(NamedTuple):
    """A range of tilts, in degrees, over which F falls, so that a fast spin pushes the top back."""

    start: float  # the peak of F, where the spin holds it
    end: float
    height: float  # the fall in F, as a share of it
    near_upright: bool
    on_edge: bool  # the body stands on an edge at its start


@dataclass(frozen=True)
class Outline:
    """A round body's contact point at each of TILTS, in its own axes, from its centre of mass."""

    body: Body
    radial: Floats
    axial: Floats
    curvature_radius: Floats  # in the plane of the axis; 0 on a corner

    @classmethod
    def of(cls, body: Body) -> "Outline":
        contacts = []
        for support in body.supports:
            in_use = np.searchsorted([arc.from_tilt for arc in support], TILTS, side="right") - 1
            arcs = Arc(*np.array(support)[in_use].T)
            a, b = arcs.radial_semi_axis, arcs.axial_semi_axis
            norm = np.hypot(a * SIN, b * COS) + 1e-30
            point = arcs.radial + a * a * SIN / norm, arcs.height - b * b * COS / norm
            contacts.append((*point, (a * b) ** 2 / norm**3))
        first, last = np.array(contacts[0]), np.array(contacts[-1])
        deeper = (first[0] - last[0]) * SIN >= (first[1] - last[1]) * COS
        return cls(body, *np.where(deeper, first, last))

    @cached_property
    def heights(self) -> Floats:
        return self.radial * SIN - self.axial * COS

    @property
    def inertia_ratio(self) -> float:
        return self.body.inertia_transverse / self.body.inertia_axial

    @cached_property
    def contact_jumps(self) -> list[float]:
        """The tilts at which another part meets the floor. Lying on a flat end isn't one."""
        moves = np.hypot(np.diff(self.radial), np.diff(self.axial))
        tilts = DEGREES[:-1][moves > JUMP * self.body.reach]
        return [float(tilt) for tilt in tilts if 0.5 < tilt < 179.5]

    @property
    def toppling_tilt(self) -> float:
        """The greatest tilt from which the body rights itself without spin."""
        falling = np.diff(self.heights) < 0
        return float(DEGREES[np.argmax(falling)]) if falling.any() else 180.0

    @property
    def faceted(self) -> bool:
        """Whether the underside is a polygon, as a coarse drawing's is."""
        return sum(tilt < 100 for tilt in self.contact_jumps) > 1

    @property
    def stem_tilt(self) -> float | None:
        """The tilt at which the upper end meets the floor, if that is a narrow, separate part."""
        half = self.radial.max() / 2
        tilts = [it for it in self.contact_jumps if it > 90 and self.radial[index(it)] > half]
        return tilts[-1] if tilts and abs(self.radial[-2]) < half else None

    def on_edge(self, tilt: float) -> bool:
        return bool(self.curvature_radius[index(tilt)] < JUMP * self.body.reach)

    @cached_property
    def barriers(self) -> list[Barrier]:
        """The barriers that a launch at LAUNCH_TILT meets, in order."""
        f = self.heights / np.sqrt(SIN**2 + self.inertia_ratio * COS**2)
        falling = np.diff(f) < 1e-13 * f[1:]  # a level stretch of F is a barrier too
        turns = np.flatnonzero(np.diff(falling, prepend=False, append=False)).reshape(-1, 2)
        found, faceted = [], self.faceted
        for first, last in turns[DEGREES[turns[:, 1]] > LAUNCH_TILT]:
            start, end, height = map(float, (DEGREES[first], DEGREES[last], 1 - f[last] / f[first]))
            on_edge = faceted or self.on_edge(start) or self.on_edge(start + 0.5)
            found.append(Barrier(start, end, height, start < NEAR_UPRIGHT and not faceted, on_edge))
        return found

    def flip_spin(self) -> float | None:
        """An estimate of the launch spin, in rpm, that carries the body to FLIP_ANGLE.

        At each tilt one motion is steady: the centre of mass rests and the contact doesn't slip.
        A launch needs a greater Jellett integral than any of those. That is exact on one ball;
        elsewhere it takes the integral as conserved, also while two parts touch at once.
        """
        ratio, heights, radial = self.inertia_ratio, self.heights, self.radial
        slope = radial * COS + self.axial * SIN
        lift = (ratio - 1) * heights * SIN * COS + slope * (SIN**2 + ratio * COS**2)
        path = slice(index(LAUNCH_TILT), index(FLIP_ANGLE) + 1)
        if lift[path].min() <= 0 or slope[path].max() <= 0 or radial[path].min() <= 0:
            return None
        gyration = self.body.inertia_axial / self.body.mass
        squared = (GRAVITY * np.maximum(slope, 0) * SIN)[path] / (gyration * radial * lift)[path]
        jellett = (ratio * radial**2 + self.axial**2)[path] * np.sqrt(squared)  # over I₃
        return float(jellett.max() / heights[0] / RPM)


def index(tilt: float) -> int:
    """The index in DEGREES of a tilt in degrees."""
    return round(10 * tilt)
