"""Friction: the interface of a law, the laws, the automatic losses, and a user's own law."""

from sweep.models.top.friction.custom import Coefficient, with_coefficient
from sweep.models.top.friction.interface import (
    ContactMotion,
    Friction,
    FrictionLaw,
    Laws,
    Load,
    Sliding,
)
from sweep.models.top.friction.laws import (
    LAWS,
    Contensou,
    Contour,
    Regularized,
    Rolling,
    Stribeck,
    Viscous,
    contensou,
)
from sweep.models.top.friction.losses import resolve_auto

__all__ = [
    "LAWS",
    "Coefficient",
    "ContactMotion",
    "Contensou",
    "Contour",
    "Friction",
    "FrictionLaw",
    "Laws",
    "Load",
    "Regularized",
    "Rolling",
    "Sliding",
    "Stribeck",
    "Viscous",
    "contensou",
    "resolve_auto",
    "with_coefficient",
]
