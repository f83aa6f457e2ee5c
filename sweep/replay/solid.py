"""A picture of a solid over the floor: a pure function of the solid, its poses and the size.

The first pose is drawn sharp, and the others, earlier in the exposure, trace the path of its
end. A painted stripe that turns too far in a frame would blink, run backwards or stand still, so
then each frame catches it one stride further round than the last.
"""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from sweep.models.backend import Floats
from sweep.models.scene import LEVEL, Poses, SolidScene
from sweep.replay.camera import Camera, View, aim
from sweep.replay.canvas import TEXT, Canvas
from sweep.replay.surface import Facets, Hits, Surface, facets_of, surface_of

# The floor, whose pattern is fixed to the world, so that travel and hops show against it.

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


RAMP = ".,-~:;=!*#$@"
LIGHT = np.array([-0.48, 0.36, 0.8])  # right, up and towards the viewer

_UPPER_HALF = np.array(["'", '"', '"'])
_LOWER_HALF = np.array([".", ",", ","])
_WOOD = np.array([130, 172, 172, 179, 215, 215, 222])
_PAINT = np.array([160, 160, 196, 196, 203])
_TRAIL = 245
_TRAIL_SPECKS = 2000
_STROKES = np.array(list("-/|\\"))  # by direction, in eighths of a turn
_STRIPE, _HOLLOW = "X", " "  # neither is a shade, so both show without colour
_AMBIENT = 0.2
_INWARD = -0.05  # clear of the rounding in a flat face's normal
_STRIPE_AT = -2.1  # off both the x and the y axis, so that a half turn about either shows
_STRIPE_WIDTH = 0.25  # radians
_TOO_FAST = 1.0  # radians a frame
_STRIDE = 0.7  # radians a frame, for a stripe that is too fast to follow
_LEAST_WHIRL = 0.5  # of the solid's extent: a smaller one hides behind it, but for scraps
_STEP = 0.12  # a jump in depth of this share of the solid's extent is outlined


class _Pixels(NamedTuple):
    """Arrays of shape (rows, 2, columns): the upper and the lower pixel of each cell."""

    depth: Floats
    light: Floats
    painted: NDArray[np.bool_]
    hollow: NDArray[np.bool_]


def paint_solid(
    canvas: Canvas, solid: SolidScene, poses: Poses, camera: Camera, beat: int = 0
) -> None:
    """Draw the solid at `poses`, latest first. `beat` counts frames, and moves a fast stripe on."""
    view = aim(camera, solid, poses.position[0], poses.rotation[0], canvas.size)
    surface = (
        facets_of(solid.triangles, view.pixel) if solid.triangles else surface_of(solid, view.pixel)
    )
    pixels = _look(surface, view, poses, beat)
    if solid.section and np.vstack(solid.section)[:, 0].min() > 0:  # a ring has no inside
        pixels.hollow[:] = False
    covered = np.isfinite(pixels.depth.max(axis=1))

    specks = _place(surface.specks, view, poses, slice(1))
    if camera.style == "classic":
        few = surface.specks[:: len(surface.specks) // _TRAIL_SPECKS + 1]
        trail = view.cover(earlier := _place(few, view, poses, slice(1, None)))
        middle = view.project(poses.position[0])[2]
        near = view.cover(specks[specks[:, 2] > middle][::3])  # sparse, so that the spin shows
        near |= view.cover(earlier[earlier[:, 2] > middle]) & ~covered
        paint_floor_line(canvas, view)
        canvas.paint(covered | trail, np.where(near, "@", ":"), TEXT)
    else:
        paint_floor(canvas, view, specks, clear=_widen(covered, rows=0))
        _paint_whirl(canvas, view, surface.specks, poses, clear=_widen(covered, rows=0))
        canvas.paint(covered, *_characters(pixels))


def _place(specks: Floats, view: View, poses: Poses, which: slice) -> Floats:
    """The specks at each of some poses, projected."""
    turned = specks @ (view.axes @ poses.rotation[which]).swapaxes(1, 2)
    return (turned + view.project(poses.position[which])[:, None]).reshape(-1, 3)


def _look(surface: Surface | Facets, view: View, poses: Poses, beat: int) -> _Pixels:
    """Cast a ray through each pixel that the solid could reach."""
    centre = view.project(poses.position[0])
    right, up = view.pixels()
    right, up = right - centre[0], up - centre[1]
    row, column = np.nonzero(right**2 + up[:, None] ** 2 <= surface.reach**2)
    axes = view.axes @ poses.rotation[0]  # the camera's, in the solid's frame
    hits = surface.look(right[column], up[row], axes)

    shape = (len(up), len(right))
    pixels = _Pixels(np.full(shape, -np.inf), np.zeros(shape), *np.zeros((2, *shape), bool))
    pixels.depth[row, column] = hits.depth + centre[2]
    # Light that wraps round, so that no side is lost.
    pixels.light[row, column] = (
        _AMBIENT + (1 - _AMBIENT) * ((1 + hits.normal @ (LIGHT @ axes)) / 2) ** 3
    )
    pixels.hollow[row, column] = _faces_the_axis(hits)
    pixels.painted[row, column] = _stripe(hits, poses, axes[2], beat)
    pixels.light[_behind_an_edge(pixels.depth, _STEP * view.span / view.pixel)] = 0
    return _Pixels._make(each.reshape(-1, 2, len(right)) for each in pixels)


def _faces_the_axis(hits: Hits) -> NDArray[np.bool_]:
    x, y, _ = hits.normal.T
    return x * np.cos(hits.longitude) + y * np.sin(hits.longitude) < _INWARD


def _paint_whirl(
    canvas: Canvas, view: View, specks: Floats, poses: Poses, clear: NDArray[np.bool_]
) -> None:
    """The path of the end of the axis, as one unbroken line."""
    heights = specks[:, 2]
    end = np.array([[0, 0, heights[abs(heights).argmax()]]])
    path = _place(end, view, poses, slice(None))
    if np.ptp(path[:, :2], axis=0).max() < _LEAST_WHIRL * view.span / view.pixel:
        return
    steps = np.diff(path, axis=0)
    slopes = np.rint(np.arctan2(steps[:, 1] / 2, steps[:, 0]) / (np.pi / 4)).astype(int) % 4
    shares = np.linspace(0, 1, 2 + int(abs(steps).max()))[:, None, None]
    for slope, stroke in enumerate(_STROKES):
        points = (path[:-1] + shares * steps)[:, slopes == slope].reshape(-1, 3)
        canvas.paint(view.cover(points) & ~clear, stroke, _TRAIL)


def _stripe(hits: Hits, poses: Poses, toward_viewer: Floats, beat: int) -> NDArray[np.bool_]:
    """Whether each point is on the stripe, as it is smeared by the spin about the solid's axis."""
    turns = poses.rotation[1:].swapaxes(1, 2) @ poses.rotation[:-1]
    spin = np.arctan2(turns[:, 1, 0] - turns[:, 0, 1], turns[:, 0, 0] + turns[:, 1, 1]).sum()
    leading = _STRIPE_AT
    if abs(spin) > _TOO_FAST:
        across = beat * _STRIDE % np.pi - np.pi / 2  # the side that faces the viewer
        leading = np.arctan2(toward_viewer[1], toward_viewer[0]) + np.sign(spin) * across
    return (leading - hits.longitude + _STRIPE_WIDTH / 2) % (2 * np.pi) < _STRIPE_WIDTH


def _behind_an_edge(depth: Floats, step: float) -> NDArray[np.bool_]:
    """The pixels that have a much nearer part of the solid beside them."""
    around = np.pad(depth, 1, constant_values=-np.inf)
    neighbours = [around[:-2, 1:-1], around[2:, 1:-1], around[1:-1, :-2], around[1:-1, 2:]]
    nearest = np.maximum.reduce(neighbours)
    return nearest > depth + step


def _characters(pixels: _Pixels) -> tuple[NDArray[np.str_], NDArray[np.intp]]:
    """The glyph and the ink of each cell. A half-covered cell gets a glyph in that half."""
    hit = np.isfinite(pixels.depth)
    light = (pixels.light * hit).sum(axis=1) / np.maximum(hit.sum(axis=1), 1)
    painted = (pixels.painted & hit).any(axis=1)
    glyphs = np.where(painted, _STRIPE, _grade(np.array(list(RAMP)), light))
    glyphs = np.where(pixels.hollow.all(axis=1) & hit.all(axis=1), _HOLLOW, glyphs)
    glyphs = np.where(hit[:, 1], glyphs, _grade(_UPPER_HALF, light))
    glyphs = np.where(hit[:, 0], glyphs, _grade(_LOWER_HALF, light))
    return glyphs, np.where(painted, _grade(_PAINT, light), _grade(_WOOD, light))


def _grade(scale: NDArray, light: Floats) -> NDArray:
    return scale[np.minimum(light * len(scale), len(scale) - 1).astype(int)]


def _widen(cells: NDArray[np.bool_], rows: int) -> NDArray[np.bool_]:
    """These cells, the ones beside them, and so many rows above and below."""
    around = np.pad(cells, [(rows, rows), (1, 1)])
    return np.asarray(sliding_window_view(around, (2 * rows + 1, 3)).any(axis=(2, 3)))
