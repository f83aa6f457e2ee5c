"""Where the viewer stands, and how a solid is fitted into the picture and followed.

The projection is parallel. A cell is twice as tall as it is wide, so it holds two square pixels,
one above the other.
"""

from dataclasses import dataclass
from functools import lru_cache
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sweep.bodies.hull import directions
from sweep.models.backend import Floats
from sweep.models.scene import SolidScene, Terrain
from sweep.replay.canvas import Size

Style = Literal["shaded", "classic"]

_HEADROOM = 0.07  # above the solid at its tallest, as a share of that height, for hops
_FOOTROOM = 0.13  # below the point of the floor under it


@dataclass(frozen=True)
class Camera:
    """At azimuth 0 the viewer looks along y, with x to the right. Angles are in degrees."""

    azimuth: float = 0
    elevation: float = 25
    style: Style = "shaded"
    zoom: float = 1

    @property
    def axes(self) -> Floats:
        """The world's directions of right, up and towards the viewer, as rows."""
        turn = np.radians(self.azimuth)
        lift = 0 if self.style == "classic" else np.radians(self.elevation)
        right = np.array([np.cos(turn), np.sin(turn), 0])
        back = np.array([np.sin(turn) * np.cos(lift), -np.cos(turn) * np.cos(lift), np.sin(lift)])
        return np.array([right, np.cross(back, right), back])


class View(NamedTuple):
    """A camera aimed at one instant of a run."""

    size: Size
    axes: Floats
    target: Floats  # the point of the world in the middle of the picture
    foot: Floats  # the point of the floor under the solid
    pixel: float  # metres
    span: float  # the solid's greatest extent, in metres
    terrain: Terrain

    def project(self, points: Floats) -> Floats:
        """Points of the world as pixels to the right of the middle, above it and in front."""
        return (points - self.target) @ self.axes.T / self.pixel

    def pixels(self) -> tuple[Floats, Floats]:
        """How far right of the middle each column of pixels is, and how far above it each row."""
        width, height = self.size
        return np.arange(0.5 - width / 2, width / 2), np.arange(height - 0.5, -height, -1)

    def cover(self, points: Floats) -> NDArray[np.bool_]:
        """The cells that hold any of these projected points."""
        width, height = self.size
        column = np.clip(points[:, 0] + width / 2 + 1, 0, width + 1).astype(int)
        row = np.clip((height - points[:, 1]) / 2 + 1, 0, height + 1).astype(int)
        bordered = np.zeros((height + 2, width + 2), bool)
        bordered[row, column] = True
        return bordered[1:-1, 1:-1]


def aim(camera: Camera, solid: SolidScene, position: Floats, rotation: Floats, size: Size) -> View:
    """Follow the solid over the floor, and upwards only as far as it would leave the picture."""
    span, reach = _extents(solid)
    pixel = max(span * (1 + _HEADROOM + _FOOTROOM) / (2 * size.height), 2 * reach / size.width)
    axes = camera.axes
    up, half_height = axes[1], size.height * pixel

    resting = span * (1 + _HEADROOM - _FOOTROOM) / 2 * up[2] ** 2
    foot = np.append(
        position[:2], np.nan_to_num(solid.terrain.height(*position[:2]), nan=position[2])
    )
    crown = (position - foot) @ up + _depths(solid, (up @ rotation)[None])[0]
    rise = max(resting, crown - half_height)
    return View(size, axes, foot + rise * up, foot, pixel, span, solid.terrain)


def _depths(solid: SolidScene, ways: Floats) -> Floats:
    """The support function."""
    if solid.triangles:
        return (ways @ solid.triangles.vertices.T).max(axis=1)
    return (np.column_stack([np.hypot(*ways.T[:2]), ways[:, 2]]) @ np.vstack(solid.section).T).max(
        axis=1
    )


@lru_cache(maxsize=8)
def _extents(solid: SolidScene) -> tuple[float, float]:
    """The solid's height in the pose that makes it tallest, and its reach from its origin."""
    tilt = np.radians(np.arange(0, 91, 2))
    ways = (
        directions(400)
        if solid.triangles
        else np.column_stack([np.sin(tilt), 0 * tilt, np.cos(tilt)])
    )
    points = solid.triangles.vertices if solid.triangles else np.vstack(solid.section)
    heights = _depths(solid, ways) + _depths(solid, -ways)
    return float(heights.max()), float(np.linalg.norm(points, axis=1).max())
