"""Mass, centre of mass and inertia tensor."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]


class MassProperties(NamedTuple):
    mass: float
    center: Floats
    inertia: Floats  # the tensor about the centre of mass

    @classmethod
    def balanced(cls, mass: float, z: float, axial: float, transverse: float) -> "MassProperties":
        return cls(mass, np.array([0, 0, z]), np.diag([transverse, transverse, axial]))

    @classmethod
    def of_rings(cls, mass: Floats, radius_squared: Floats, z: Floats) -> "MassProperties":
        """Of flat rings about the axis, each with its mean squared radius."""
        total = float(mass.sum())
        center = float((mass * z).sum()) / total
        axial = float((mass * radius_squared).sum())
        transverse = axial / 2 + float((mass * (z - center) ** 2).sum())
        return cls.balanced(total, center, axial, transverse)

    @classmethod
    def of_spread(cls, mass: float, center: Floats, spread: Floats) -> "MassProperties":
        return cls(mass, center, np.trace(spread) * np.eye(3) - spread)

    @classmethod
    def of_parts(cls, parts: Sequence["MassProperties"]) -> "MassProperties":
        """A part of negative mass is taken away."""
        if len(parts) == 1:
            return parts[0]
        mass = sum(part.mass for part in parts)
        center = np.sum([part.mass * part.center for part in parts], axis=0) / mass
        away = [(part, part.center - center) for part in parts]
        spread = np.sum([it.spread + it.mass * np.outer(arm, arm) for it, arm in away], axis=0)
        return cls.of_spread(mass, center, spread)

    @property
    def spread(self) -> Floats:
        """The second moment of the mass, ∫r rᵀ dm."""
        return np.trace(self.inertia) / 2 * np.eye(3) - self.inertia

    def denser(self, factor: float) -> "MassProperties":
        return MassProperties(self.mass * factor, self.center, self.inertia * factor)

    def corrected(self, rough: "MassProperties", true: "MassProperties") -> "MassProperties":
        """Of a part of `rough`, which stands for `true`: with its share of their difference."""
        share = self.mass / rough.mass
        return self.of_parts([self, true.denser(share), rough.denser(-share)])

    def symmetrized(self, order: int) -> "MassProperties":
        """The mean over so many equal turns about z. 0 is for every turn."""
        if order == 1:
            return self
        spread = self.spread + self.mass * np.outer(*[self.center * [1, 1, 0]] * 2)
        spread[2, :2] = spread[:2, 2] = 0
        if order != 2:
            spread[:2, :2] = np.eye(2) * np.trace(spread[:2, :2]) / 2
        return self.of_spread(self.mass, self.center * [0, 0, 1] + 0.0, spread)

    def snapped(self, tolerance: float) -> "MassProperties":
        """Without any asymmetry under this share of its radius of gyration, or of its moments."""
        center, inertia, moments = self.center.copy(), self.inertia.copy(), np.diag(self.inertia)
        center[:2] *= abs(center[:2]) > tolerance * np.sqrt(moments[2] / self.mass)
        inertia *= abs(inertia) > tolerance * moments.min()
        if abs(moments[0] - moments[1]) < tolerance * moments[0]:
            inertia[0, 0] = inertia[1, 1] = moments[:2].mean()
        return MassProperties(self.mass, center + 0.0, inertia + 0.0)

    @property
    def is_balanced(self) -> bool:
        """Whether its mass might be that of a solid of revolution about z."""
        transverse, _, axial = np.diag(self.inertia)
        even = (self.inertia == np.diag([transverse, transverse, axial])).all()
        return bool(even and not self.center[:2].any())
