"""The camera, and the orthographic projection from the world to the canvas.

A cell is twice as tall as it is wide, so it holds two square pixels, one above the other.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from sweep.models.backend import Floats
from sweep.replay.canvas import Size

Style = Literal["shaded", "classic"]

LIGHT = np.array([-0.48, 0.36, 0.8])  # the direction to the light: right, up and towards the viewer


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
        yaw = np.radians(self.azimuth)
        pitch = 0 if self.style == "classic" else np.radians(self.elevation)
        right = np.array([np.cos(yaw), np.sin(yaw), 0])
        back = np.array([np.sin(yaw) * np.cos(pitch), -np.cos(yaw) * np.cos(pitch), np.sin(pitch)])
        return np.array([right, np.cross(back, right), back])


@dataclass(frozen=True)
class View:
    """The projection of one frame."""

    size: Size
    axes: Floats  # as `Camera.axes`
    target: Floats  # the point of the world in the middle of the picture
    pixel: float  # the width of a pixel, in metres

    def project(self, points: Floats) -> Floats:
        """Points of the world as pixels to the right of the middle, above it and in front."""
        return (points - self.target) @ self.axes.T / self.pixel

    def cells(self, points: Floats) -> Floats:
        """Points of the world as a fractional column, a fractional row, and pixels in front."""
        right, up, depth = self.axes @ (points - self.target).T / self.pixel  # faster for many
        return np.column_stack([self.size.width / 2 + right, (self.size.height - up) / 2, depth])

    def pixels(self) -> tuple[Floats, Floats]:
        """The coordinates of the pixel centres, as in `project`: of each column and of each row."""
        width, height = self.size
        return np.arange(0.5 - width / 2, width / 2), np.arange(height - 0.5, -height, -1)

    def cover(self, points: Floats) -> NDArray[np.bool_]:
        """A mask of the cells that hold any of these projected points."""
        width, height = self.size
        column = np.clip(points[:, 0] + width / 2 + 1, 0, width + 1).astype(int)
        row = np.clip((height - points[:, 1]) / 2 + 1, 0, height + 1).astype(int)
        bordered = np.zeros((height + 2, width + 2), bool)
        bordered[row, column] = True
        return bordered[1:-1, 1:-1]
