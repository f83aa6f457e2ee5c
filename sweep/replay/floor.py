"""The floor, whose pattern is fixed to the world, so that travel and hops show against it."""

import numpy as np
from numpy.typing import NDArray

from sweep.models.backend import Floats
from sweep.models.scene import LEVEL
from sweep.replay.camera import View
from sweep.replay.canvas import TEXT, Canvas

# Lengths are shares of the solid's extent.
_TILE = 0.4
_DEPTH = 1.0  # how far behind the solid the floor is drawn
_EYE = 3.0  # the distance from which the tiles seem to be seen
_TILE_INK = 60


def paint_floor(canvas: Canvas, view: View, specks: Floats, clear: NDArray[np.bool_]) -> None:
    """Draw tiles, but not in the cells to keep `clear`, nor under the projected `specks`."""
    right, up, back = view.axes
    if back[2] == 0:
        return paint_floor_line(canvas, view)
    across, above = view.pixels()
    across, above = view.pixel * across[:, None], view.pixel * above.reshape(-1, 2).mean(axis=1)
    origins = view.target + across * right + above[:, None, None] * up
    points = origins - view.terrain.depth_along(origins, -back)[..., None] * back
    behind = (points - view.foot) @ np.array([-right[1], right[0], 0])
    seen = points + across * right * (behind / (_EYE * view.span) * up[2])[..., None]
    tile = _TILE * view.span
    marked = np.floor(seen[..., :2] / tile + 0.5).sum(axis=-1) % 2 == 0

    under = view.target + specks @ view.axes * view.pixel
    under[:, 2] = np.nan_to_num(view.terrain.height(under[:, 0], under[:, 1]), nan=view.foot[2])
    drawn = (behind < _DEPTH * view.span) & ~clear & ~view.cover(view.project(under))
    canvas.paint(drawn, np.where(marked, "_", "."), _TILE_INK)
    if view.terrain != LEVEL:  # its tiles alone hardly show its shape
        paint_floor_line(canvas, view, clear)


def paint_floor_line(canvas: Canvas, view: View, clear: NDArray[np.bool_] | bool = False) -> None:
    """Draw the floor's profile under the solid, in the first row that lies mostly below it."""
    across, above = view.pixels()
    points = view.foot + np.outer(across * view.pixel, view.axes[0])
    points[:, 2] = view.terrain.height(points[:, 0], points[:, 1])
    under = above.reshape(-1, 2).mean(axis=1, keepdims=True) - view.project(points)[:, 1]
    glyphs = np.where(np.nan_to_num(points) @ view.axes[0] // (_TILE * view.span) % 2, "=", "-")
    canvas.paint((under >= -2) & (under < 0) & ~np.asarray(clear), glyphs, TEXT)
