"""The two ratios by which papers classify tippe tops, and the borders of the classes."""

import numpy as np

from sweep.bodies.body import Body
from sweep.models.model import Boundary
from sweep.models.spec import Column
from sweep.models.top.theory.ball import underside_of
from sweep.models.top.theory.outline import Outline

RATIOS = (
    Column("inertia_ratio", "", "inertia ratio γ = I₁/I₃"),
    Column("eccentricity", "", "eccentricity of the ball α = a/R"),
)
_ALPHA = np.linspace(0, 1, 201)
BOUNDARIES = (
    Boundary("γ = 1 − α: under it, upright", {"eccentricity": _ALPHA, "inertia_ratio": 1 - _ALPHA}),
    Boundary("γ = 1 + α: over it, stalls", {"eccentricity": _ALPHA, "inertia_ratio": 1 + _ALPHA}),
)


def ratio(body: Body, name: str) -> float:
    if name == "inertia_ratio":
        return body.inertia_transverse / body.inertia_axial
    underside = underside_of(Outline.of(body)) if body.is_round else None
    return underside.ball.eccentricity if underside else np.nan
