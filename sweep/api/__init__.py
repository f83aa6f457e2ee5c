"""The commands as functions. They print nothing: what a command warns of is a Python warning."""

from sweep.api.bodies import Body, body
from sweep.api.commands import fit, optimize, run, simulator, threshold
from sweep.api.results import Check, Fit, Optimum, Results

__all__ = [
    "Body",
    "Check",
    "Fit",
    "Optimum",
    "Results",
    "body",
    "fit",
    "optimize",
    "run",
    "simulator",
    "threshold",
]
