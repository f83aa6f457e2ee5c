"""Whether a body's turn about the vertical has peaked and come back, as a rattleback's does.

The spin itself ripples through zero, so it can't tell. The turn drags a slider, with backlash.
A body has reversed once the slider has met one end of its play, and then the other.
"""

from typing import NamedTuple

import numpy as np

from sweep.models.backend import Backend, Columns, Floats, Scalar

HALF_PLAY = np.pi / 8  # so that it has to come back by 45°
NO_SPIN = 1e-9  # rad/s


class Reversal(NamedTuple):
    slider: Scalar
    # The last step at which it met each end, counted from 1. 0 is never.
    anticlockwise: Scalar
    clockwise: Scalar


def start_reversal(spin: Floats) -> Reversal:
    way = np.sign(spin) * (abs(spin) > NO_SPIN)
    return Reversal(way * HALF_PLAY, (way > 0).astype(np.int32), (way < 0).astype(np.int32))


def note_turn(xp: Backend, was: Reversal, step: Scalar, angle: Scalar) -> Reversal:
    slider = was.slider + xp.where(xp.minimum(was.anticlockwise, was.clockwise) > 0, 0, angle)
    return Reversal(
        xp.clip(slider, -HALF_PLAY, HALF_PLAY),
        xp.where(slider > HALF_PLAY, step + 1, was.anticlockwise),
        xp.where(slider < -HALF_PLAY, step + 1, was.clockwise),
    )


def reversal_columns(reversal: Reversal, dt: Floats, finite: Scalar) -> Columns:
    peak = np.minimum(reversal.anticlockwise, reversal.clockwise) * finite
    time = np.round((peak - 1) * dt, 12)
    return {"reversed": peak > 0, "reversal_time": np.where(peak > 0, time, np.nan)}
