"""Draws a `FlatScene`: discs among walls, each with a trail that fades."""

import numpy as np

from sweep.models.backend import Floats
from sweep.models.scene import FlatScene
from sweep.replay.camera import View
from sweep.replay.canvas import LEVELS, TEXT, Canvas, shade, slope_glyphs
from sweep.replay.playback import Playback

_FADING = np.array(list("o*++::...."))  # along a trail, from new to old
_SHADES = np.array([[215, 215, 179, 172, 130, 94], [117, 117, 74, 68, 61, 60]])  # disc by disc
_TRAIL_POINTS = 1500
_MARGIN = 1.1


def paint_flat(canvas: Canvas, flat: FlatScene, playback: Playback, time: float) -> None:
    low, high = flat.bounds
    pixel = _MARGIN * ((high - low) / [canvas.size.width, 2 * canvas.size.height]).max()
    view = View(canvas.size, np.eye(3, 2), (low + high) / 2, pixel)
    since = max(0, time - flat.trail(playback.at(np.array([time])))[0])
    paths = flat.centres(playback.at(np.linspace(since, time, _TRAIL_POINTS))).swapaxes(0, 1)
    shades = np.resize(_SHADES, (len(paths), _SHADES.shape[1]))
    age = np.linspace(1, 0, _TRAIL_POINTS + 1)[1:]
    for path, inks in zip(paths, shades, strict=True):
        canvas.plot(view.cells(path), shade(_FADING, age), shade(inks, age))
    _paint_wall(canvas, view, flat.wall(time))
    rows, columns = np.indices(canvas.glyphs.shape) + 0.5
    for centre, inks in zip(view.cells(paths[:, -1]), shades, strict=True):
        distances = np.hypot(columns - centre[0], 2 * (rows - centre[1])) * pixel
        canvas.paint(distances < flat.radius, "@", inks[0])
        canvas.plot(centre[None], "@", inks[0])  # a disc may be smaller than a cell


def _paint_wall(canvas: Canvas, view: View, line: Floats) -> None:
    """Draw a polyline as closely spaced points, each with the glyph nearest to its slope."""
    along = np.append(0, np.hypot(*np.diff(line, axis=0).T).cumsum())
    spaced = np.arange(0, along[-1], view.pixel / 4)
    points = np.column_stack([np.interp(spaced, along, part) for part in line.T])
    dx, dy = np.diff(points, axis=0).T
    cells = view.cells(points[1:])
    glyphs = slope_glyphs(dx, dy / 2)
    glyphs = np.where(glyphs == "-", shade(LEVELS, -cells[:, 1] % 1), glyphs)
    # A steep wall takes one cell in each row, and a level one takes one in each column.
    across = np.where(abs(dy / 2) > abs(dx), cells[:, 1], cells[:, 0]) % 1
    central = abs(across - 0.5) < 0.2
    canvas.plot(cells[central], glyphs[central], TEXT)
