"""Bodies that can be simulated, but are probably not what was meant. Each slip is a clause."""

from sweep.bodies.slips.drawn import slips_of_drawing
from sweep.bodies.slips.magnitude import slips_of_change, slips_of_magnitude
from sweep.bodies.slips.parts import idle_cuts, slips_of_shape

__all__ = [
    "idle_cuts",
    "slips_of_change",
    "slips_of_drawing",
    "slips_of_magnitude",
    "slips_of_shape",
]
