"""Draws a `SolidScene`: a ray-cast solid with a painted stripe, over a tiled floor.

A frame has several poses from its exposure. The latest is drawn sharp, and the others trace the
path of the solid's end. Motion that is too fast for the frame rate would alias, so it is strobed:
see `exposure_times` for the axis and `_stripe` for the spin about it.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from sweep.bodies.hull.support import fibonacci_sphere
from sweep.models.backend import Floats
from sweep.models.scene import LEVEL, Poses, SolidScene, Terrain
from sweep.replay.camera import LIGHT, Camera, View
from sweep.replay.canvas import RAMP, SLOPES, TEXT, Canvas, Size, shade
from sweep.replay.playback import Playback
from sweep.replay.surface import surface_of

Mask = NDArray[np.bool_]
Cells = tuple[Mask, NDArray, NDArray]  # the cells that the solid covers, glyphs and inks

# Lengths, as shares of the solid's greatest extent.
_HEADROOM = 0.07  # above the solid, for hops
_FOOTROOM = 0.13  # below the point of the floor under it
_TILE = 0.4
_FLOOR_DEPTH = 1.0  # how far behind the solid the floor is drawn
_EYE_DISTANCE = 3.0  # of the perspective in which the tiles are drawn
_MIN_TRAIL = 0.5  # a smaller trail would be mostly hidden behind the solid
_EDGE = 0.12  # a jump in depth that is outlined

# Glyphs and inks. Palettes run from dark to bright.
_UPPER_HALF, _LOWER_HALF = np.array(["'", '"', '"']), np.array([".", ",", ","])
_STRIPE, _HOLLOW = "X", " "  # neither is in RAMP, so both show without colour
_WOOD, _PAINT = np.array([130, 172, 172, 179, 215, 215, 222]), np.array([160, 160, 196, 196, 203])
_TILE_INK, _TRAIL_INK = 60, 245
_AMBIENT = 0.2
_INWARD = -0.05  # a normal with a radial part under this faces the axis: the wall of a hollow

# Motion. Angles are in radians.
_POSES = 20  # in an exposure
_CLASSIC_EXPOSURE = 0.01  # seconds
_BLUR_POINTS = 2000  # of the surface, for the motion blur of the classic style
_STROBE_HEADING = np.radians(186)  # of a strobed axis: to the left, and a little to the viewer
_STRIPE_LONGITUDE = -2.1  # off the x and y axes, so that a half turn about either shows
_STRIPE_WIDTH = 0.25
_MAX_STRIPE_TURN = 1.0  # in a frame: a faster stripe would blink, run backwards or stand still
_STROBED_TURN = 0.7  # in a frame, for a stripe that is too fast


@dataclass(frozen=True)
class SolidView(View):
    foot: Floats  # the point of the floor under the solid
    span: float  # the solid's greatest extent, in metres
    terrain: Terrain


def paint_solid(
    canvas: Canvas, solid: SolidScene, poses: Poses, camera: Camera, frame_number: int = 0
) -> None:
    """Draw the solid at `poses`, latest first. `frame_number` advances a strobed stripe."""
    view = aim(camera, solid, poses.position[0], poses.rotation[0], canvas.size)
    surface = surface_of(solid, view.pixel)
    covered, glyphs, inks = _render(solid, view, poses, frame_number)
    points = _posed(surface.points, view, poses, slice(1))
    if camera.style == "classic":
        few = surface.points[:: len(surface.points) // _BLUR_POINTS + 1]
        earlier = _posed(few, view, poses, slice(1, None))
        middle = view.project(poses.position[0])[2]
        near = view.cover(points[points[:, 2] > middle][::3])  # sparse, so that the spin shows
        near |= view.cover(earlier[earlier[:, 2] > middle]) & ~covered
        _paint_floor_line(canvas, view)
        canvas.paint(covered | view.cover(earlier), np.where(near, "@", ":"), TEXT)
    else:
        padded = np.pad(covered, [(0, 0), (1, 1)])
        clear = padded[:, :-2] | covered | padded[:, 2:]  # a blank cell to each side of the solid
        _paint_floor(canvas, view, points, clear)
        _paint_trail(canvas, view, surface.points, poses, clear)
        canvas.paint(covered, glyphs, inks)


def exposure_times(
    solid: SolidScene, playback: Playback, time: float, exposure: float, camera: Camera
) -> Floats:
    """The times to draw, latest first, for a frame that covers `exposure` seconds up to `time`.

    An axis that precesses over half a turn in a frame would seem to jump about. Then the frame
    ends, as under a stroboscope, at the latest time at which the axis had one fixed heading.
    """
    if camera.style == "classic":
        return np.linspace(time, time - min(exposure, _CLASSIC_EXPOSURE), _POSES)
    if exposure == 0:
        return np.array([time])
    turn_rate = solid.poses(playback.at(np.array([time]))).turn_rate[0]
    trail = exposure / max(1, turn_rate * exposure / (2 * np.pi))  # at most one turn

    times = np.linspace(time, time - 2 * trail, 2 * _POSES)
    axis = solid.poses(playback.at(times)).rotation[:, :, 2]
    heading = np.arctan2(axis[:, 1], axis[:, 0]) - np.radians(camera.azimuth) - _STROBE_HEADING
    turns = np.unwrap(heading) / (2 * np.pi)
    if abs(turns[-1] - turns[0]) > 1:  # interpolate to the first whole number of turns
        before = np.flatnonzero(np.diff(np.floor(turns)))[0]
        pair = slice(before, before + 2)
        share = (np.floor(turns[pair].max()) - turns[before]) / np.diff(turns[pair])[0]
        time = times[before] + share * np.diff(times[pair])[0]
    return np.linspace(time, time - trail, _POSES)


def aim(
    camera: Camera, solid: SolidScene, position: Floats, rotation: Floats, size: Size
) -> SolidView:
    """A view that follows the solid horizontally, and rises only to keep its top in sight."""
    (span, reach), axes = _extents(solid), camera.axes
    pixel = max(span * (1 + _HEADROOM + _FOOTROOM) / (2 * size.height), 2 * reach / size.width)
    floor = np.nan_to_num(solid.terrain.height(*position[:2]), nan=position[2])
    foot, up = np.append(position[:2], floor), axes[1]
    resting = span * (1 + _HEADROOM - _FOOTROOM) / 2 * up[2] ** 2
    top = (position - foot) @ up + _support(solid, (up @ rotation)[None])[0]
    rise = max(resting, top - size.height * pixel)
    return SolidView(size, axes, foot + rise * up, pixel, foot, span, solid.terrain)


def _support(solid: SolidScene, normals: Floats) -> Floats:
    """The support function: how far the solid extends along each unit vector."""
    if solid.triangles:
        return (normals @ solid.triangles.vertices.T).max(axis=1)
    in_section = np.column_stack([np.hypot(*normals.T[:2]), normals[:, 2]])
    return (in_section @ np.vstack(solid.section).T).max(axis=1)


@lru_cache(maxsize=8)
def _extents(solid: SolidScene) -> tuple[float, float]:
    """The solid's greatest width in any direction, and its greatest distance from its origin."""
    if solid.triangles:
        points, normals = solid.triangles.vertices, fibonacci_sphere(400)
    else:
        points, tilt = np.vstack(solid.section), np.radians(np.arange(0, 91, 2))
        normals = np.column_stack([np.sin(tilt), 0 * tilt, np.cos(tilt)])
    widths = _support(solid, normals) + _support(solid, -normals)
    return float(widths.max()), float(np.linalg.norm(points, axis=1).max())


def _posed(points: Floats, view: View, poses: Poses, which: slice) -> Floats:
    """Project points of the solid (in its frame, in pixels) at each of the chosen poses."""
    turned = points @ (view.axes @ poses.rotation[which]).swapaxes(1, 2)
    return (turned + view.project(poses.position[which])[:, None]).reshape(-1, 3)


def _render(solid: SolidScene, view: SolidView, poses: Poses, frame_number: int) -> Cells:
    """Cast a ray through each pixel that the solid could reach, and light what it hits."""
    surface, centre = surface_of(solid, view.pixel), view.project(poses.position[0])
    right, up = view.pixels()
    right, up = right - centre[0], up - centre[1]
    row, column = np.nonzero(right**2 + up[:, None] ** 2 <= surface.reach**2)
    axes = view.axes @ poses.rotation[0]  # the camera's, in the solid's frame
    hits = surface.cast(right[column], up[row], axes)

    depth = np.full((len(up), len(right)), -np.inf)
    light, (painted, hollow) = np.zeros(depth.shape), np.zeros((2, *depth.shape), bool)
    depth[row, column] = hits.depth + centre[2]
    # Wrap lighting, so that no side is wholly dark.
    light[row, column] = _AMBIENT + (1 - _AMBIENT) * ((1 + hits.normal @ (LIGHT @ axes)) / 2) ** 3
    light[_behind_an_edge(depth, _EDGE * view.span / view.pixel)] = 0
    painted[row, column] = _stripe(hits.longitude, poses, axes[2], frame_number)
    if not (solid.section and np.vstack(solid.section)[:, 0].min() > 0):  # a ring has no inside
        x, y, _ = hits.normal.T
        hollow[row, column] = x * np.cos(hits.longitude) + y * np.sin(hits.longitude) < _INWARD
    pixels: list[NDArray] = [np.isfinite(depth), light, painted, hollow]
    return _to_cells(*(each.reshape(-1, 2, len(right)) for each in pixels))


def _to_cells(hit: Mask, light: Floats, painted: Mask, hollow: Mask) -> Cells:
    """Merge the two pixels of each cell, on axis 1. A half-covered one gets a half-height glyph."""
    light = (light * hit).sum(axis=1) / np.maximum(hit.sum(axis=1), 1)
    stripe = (painted & hit).any(axis=1)
    glyphs = np.where(stripe, _STRIPE, shade(RAMP, light))
    glyphs = np.where((hollow & hit).all(axis=1), _HOLLOW, glyphs)
    glyphs = np.where(hit[:, 1], glyphs, shade(_UPPER_HALF, light))
    glyphs = np.where(hit[:, 0], glyphs, shade(_LOWER_HALF, light))
    return np.any(hit, axis=1), glyphs, np.where(stripe, shade(_PAINT, light), shade(_WOOD, light))


def _stripe(longitude: Floats, poses: Poses, toward_viewer: Floats, frame_number: int) -> Mask:
    """Whether each longitude is on the stripe. One that would alias turns at a fixed rate."""
    turns = poses.rotation[1:].swapaxes(1, 2) @ poses.rotation[:-1]
    spin = np.arctan2(turns[:, 1, 0] - turns[:, 0, 1], turns[:, 0, 0] + turns[:, 1, 1]).sum()
    leading = _STRIPE_LONGITUDE
    if abs(spin) > _MAX_STRIPE_TURN:
        across = frame_number * _STROBED_TURN % np.pi - np.pi / 2  # the side that faces the viewer
        leading = np.arctan2(toward_viewer[1], toward_viewer[0]) + np.sign(spin) * across
    return (leading - longitude + _STRIPE_WIDTH / 2) % (2 * np.pi) < _STRIPE_WIDTH


def _behind_an_edge(depth: Floats, step: float) -> Mask:
    """The pixels that have a much nearer part of the solid beside them."""
    around = np.pad(depth, 1, constant_values=-np.inf)
    neighbours = [around[:-2, 1:-1], around[2:, 1:-1], around[1:-1, :-2], around[1:-1, 2:]]
    return np.maximum.reduce(neighbours) > depth + step


def _paint_trail(
    canvas: Canvas, view: SolidView, points: Floats, poses: Poses, clear: Mask
) -> None:
    """Draw the path of the far end of the solid's axis, as one unbroken line."""
    end = np.array([[0, 0, points[abs(points[:, 2]).argmax(), 2]]])
    path = _posed(end, view, poses, slice(None))
    if np.ptp(path[:, :2], axis=0).max() < _MIN_TRAIL * view.span / view.pixel:
        return
    steps = np.diff(path, axis=0)
    slopes = np.rint(np.arctan2(steps[:, 1] / 2, steps[:, 0]) / (np.pi / 4)).astype(int) % 4
    shares = np.linspace(0, 1, 2 + int(abs(steps).max()))[:, None, None]
    for slope, glyph in enumerate(SLOPES):
        dots = (path[:-1] + shares * steps)[:, slopes == slope].reshape(-1, 3)
        canvas.paint(view.cover(dots) & ~clear, glyph, _TRAIL_INK)


def _paint_floor(canvas: Canvas, view: SolidView, projected: Floats, clear: Mask) -> None:
    """Draw tiles that are fixed to the world, except in `clear` and in the solid's shadow."""
    right, up, back = view.axes
    if back[2] == 0:
        return _paint_floor_line(canvas, view)
    across, above = view.pixels()
    across, above = view.pixel * across[:, None], view.pixel * above.reshape(-1, 2).mean(axis=1)
    origins = view.target + across * right + above[:, None, None] * up
    points = origins - view.terrain.ray_distance(origins, -back)[..., None] * back
    behind = (points - view.foot) @ np.array([-right[1], right[0], 0])
    recession = behind / (_EYE_DISTANCE * view.span) * up[2]
    in_perspective = points + across * right * recession[..., None]
    marked = np.floor(in_perspective[..., :2] / (_TILE * view.span) + 0.5).sum(axis=-1) % 2 == 0

    shadow = view.target + projected @ view.axes * view.pixel
    shadow[:, 2] = np.nan_to_num(view.terrain.height(shadow[:, 0], shadow[:, 1]), nan=view.foot[2])
    drawn = (behind < _FLOOR_DEPTH * view.span) & ~clear & ~view.cover(view.project(shadow))
    canvas.paint(drawn, np.where(marked, "_", "."), _TILE_INK)
    if view.terrain != LEVEL:  # its tiles alone hardly show its shape
        _paint_floor_line(canvas, view, clear)


def _paint_floor_line(canvas: Canvas, view: SolidView, clear: Mask | bool = False) -> None:
    """Draw the floor's profile under the solid, in the first row that lies mostly below it."""
    across, above = view.pixels()
    points = view.foot + np.outer(across * view.pixel, view.axes[0])
    points[:, 2] = view.terrain.height(points[:, 0], points[:, 1])
    under = above.reshape(-1, 2).mean(axis=1, keepdims=True) - view.project(points)[:, 1]
    glyphs = np.where(np.nan_to_num(points) @ view.axes[0] // (_TILE * view.span) % 2, "=", "-")
    canvas.paint((under >= -2) & (under < 0) & ~np.asarray(clear), glyphs, TEXT)
