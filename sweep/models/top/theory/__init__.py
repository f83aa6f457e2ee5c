"""What can be said of a top without simulating it."""

from sweep.models.top.theory.ball import ball_of
from sweep.models.top.theory.verdict import expectations, verdict_on

__all__ = ["ball_of", "expectations", "verdict_on"]
