"""The pose of the top in each frame, and a search for it on a grid of tilts and azimuths.

One frame seldom fixes the pose: a tippe top whose stem is hidden is a plain ball. So the search is
for the path through all frames whose tilt changes slowly and whose axis precesses steadily.
"""

from dataclasses import dataclass, replace
from typing import Any

import cv2
import numpy as np
from scipy import integrate, ndimage

from sweep.bodies.mass import Floats
from sweep.studies.track.clip import Clip
from sweep.studies.track.contours import USUAL_PERSPECTIVE, Array, Contours, Edges
from sweep.studies.track.locate import Crops
from sweep.studies.track.matching import Matcher
from sweep.studies.track.viterbi import best_path, distances

TILTS, AZIMUTHS = np.radians(np.arange(0, 181, 3)), np.radians(np.arange(0, 360, 6))
ELEVATIONS = np.radians([6, 14, 22, 31, 42])
MATCH_RADIUS, MATCH_STEP = 24, 5  # pixels and degrees
BATCH = 64  # frames that are matched at once
WINDOW = 6  # frames over which the precession is taken to be steady
STEADY = 0.08  # seconds over which its rate is smoothed
TILT_COST, AZIMUTH_COST, RATE_COST = 0.07, 0.01, 0.01  # of a cell's change, in units of score
TILT_JUMP, RATE_JUMP = 8.0, 1.5  # the most that one costs, so that a path recovers after a hand


@dataclass(frozen=True)
class Poses:
    """The top in each frame, and the camera. Angles are in radians."""

    centre: Array  # of mass, in the crops' pixels
    radius: Floats  # of the bounding sphere, in the same
    tilt: Floats
    azimuth: Floats  # unwrapped
    elevation: float  # of the camera above the table, as seen from the top
    roll: float = 0.0
    perspective: float = USUAL_PERSPECTIVE
    readout: complex = 0j  # of a rolling shutter: frames of delay for each radius along x and y

    def axes(self) -> Floats:
        """The body's axis, as x, y and depth."""
        return axis_in_camera(self.tilt, self.azimuth, *self._sight())

    def seen_from(self, elevation: float, roll: float) -> "Poses":
        """The tilts and azimuths that give the same pictures to another camera."""
        return replace(self, elevation=elevation, roll=roll).with_axes(self.axes())

    def with_axes(self, axes: Floats) -> "Poses":
        """The inverse of `axes`."""
        (x, y, depth), (elevations, rolls) = axes, self._sight()
        across, sin, cos = (x + 1j * y) / np.exp(1j * rolls), np.sin(elevations), np.cos(elevations)
        lean = across.real + 1j * (depth * cos + across.imag * sin)
        tilt = np.arctan2(abs(lean), depth * sin - across.imag * cos)
        azimuth = self.azimuth + np.angle(lean / np.exp(1j * self.azimuth))
        return replace(self, tilt=tilt, azimuth=azimuth)

    def leaned(self, further: Any, sideways: Any) -> "Poses":
        """The axis moved by small angles. Unlike the azimuth, these are regular when upright."""
        sin, cos = np.sin(self.tilt + further), np.cos(self.tilt + further)
        lean = sin + 1j * sideways
        return replace(self, tilt=np.arctan2(abs(lean), cos), azimuth=self.azimuth + np.angle(lean))

    def mixed(self, other: "Poses", frames: Array) -> "Poses":
        """These poses, with the other's in some frames."""
        other = other.seen_from(self.elevation, self.roll)
        centre, radius, tilt, azimuth = (
            np.where(frames, getattr(other, it), getattr(self, it))
            for it in ("centre", "radius", "tilt", "azimuth")
        )
        return replace(self, centre=centre, radius=radius, tilt=tilt, azimuth=azimuth)

    def precession(self, times: Floats) -> Floats:
        """Its rate in radians a second, without the nutation."""
        size = max(5, round(STEADY / np.median(np.diff(times))))
        rate = ndimage.median_filter(np.gradient(self.azimuth, times), size)
        return ndimage.gaussian_filter1d(rate, size / 4)

    def phase(self, times: Floats) -> Floats:
        """The angle of that precession."""
        return integrate.cumulative_trapezoid(self.precession(times), times, initial=0)

    def _sight(self) -> tuple[Floats, Floats]:
        """The elevation and the roll of the line of sight, which turns as the top travels."""
        travel = (self.centre - self.centre.mean()) / self.radius * self.perspective
        return self.elevation + travel.imag, self.roll + travel.real * np.tan(self.elevation)

    def edges(self, contours: Contours) -> Edges:
        return contours.seen(*view_of(self.axes()), self.perspective)

    def upside_down(self, middle: float) -> "Poses":
        """The body turned end for end, about the point of its axis at the height `middle`."""
        x, y, _ = self.axes()
        centre = self.centre + 2 * middle * self.radius * (x + 1j * y)
        return replace(self, centre=centre, tilt=np.pi - self.tilt, azimuth=self.azimuth + np.pi)


def axis_in_camera(tilt: Any, azimuth: Any, elevation: Any, roll: Any) -> Floats:
    right, near, up = np.sin(tilt) * np.cos(azimuth), np.sin(tilt) * np.sin(azimuth), np.cos(tilt)
    sin, cos = np.sin(elevation), np.cos(elevation)
    across = (right + 1j * (near * sin - up * cos)) * np.exp(1j * roll)
    return np.array([across.real, across.imag, near * cos + up * sin])


def view_of(axes: Floats) -> tuple[Floats, Floats]:
    """The angle between the axis and the line of sight, and its direction in the picture."""
    return np.arccos(axes[2].clip(-1, 1)), np.arctan2(axes[1], axes[0])


def first_poses(
    crops: Crops, centres: Array, radii: Floats, contours: Contours, clip: Clip
) -> Poses:
    """Search with only a rough centre, and for the camera too."""
    scores, ticks = _match(crops, centres, radii, contours), clip.ticks
    starts = np.unique(np.linspace(0, len(ticks) - WINDOW, 30).astype(int))

    def evidence(elevation: float) -> float:
        grids = ((_on_grid(scores[it:][:WINDOW], elevation, 0), ticks[it:]) for it in starts)
        return sum(float(_score_rates(*each).max()) for each in grids)

    elevation = max(ELEVATIONS, key=evidence)
    return Poses(centres, radii, *_best_axes(_on_grid(scores, elevation, 0), clip), elevation)


def search_again(crops: Crops, poses: Poses, contours: Contours, clip: Clip) -> Poses:
    """Search again, now that the centres and the camera are known."""
    scores = _match(crops, poses.centre, poses.radius, contours)
    tilt, azimuth = _best_axes(_on_grid(scores, poses.elevation, poses.roll), clip)
    return replace(poses, tilt=tilt, azimuth=azimuth)


def _match(crops: Crops, centres: Array, radii: Floats, contours: Contours) -> Array:
    matcher, scores = Matcher(contours, crops.colours, MATCH_RADIUS, MATCH_STEP), []
    for first in range(0, len(centres), BATCH):
        pictures = [
            crops.about(each, centres[each], MATCH_RADIUS / radii[each], matcher.half + 1)
            for each in range(len(centres))[first : first + BATCH]
        ]
        scores.append(matcher.by_view(pictures, 1))
    return np.concatenate(scores)


def _on_grid(scores: Array, elevation: float, roll: float) -> Array:
    """From scores by view to scores[frame, tilt, azimuth]."""
    angle, direction = view_of(axis_in_camera(TILTS[:, None], AZIMUTHS, elevation, roll))
    y, x = (np.degrees(each).astype("f4") % 360 / MATCH_STEP for each in (angle, direction))
    return np.array([cv2.remap(it, x, y, cv2.INTER_LINEAR, None, cv2.BORDER_WRAP) for it in scores])


def _score_rates(grids: Array, ticks: Floats) -> Array:
    """The best score of a steady precession through these frames, at each rate in cells a frame."""
    cells, total = np.arange(len(AZIMUTHS)), np.float32(0)
    for grid, tick in zip(grids, ticks - ticks[0], strict=False):
        advance = np.rint(_wrapped(cells) * tick).astype(int)
        total = total + grid.T[(cells + advance[:, None]) % len(cells)]
    return total.max(axis=(1, 2))


def _best_axes(grids: Array, clip: Clip) -> tuple[Floats, Floats]:
    """First the rate of precession, which changes slowly, and then the tilts and azimuths."""
    # At a lower rate, the same motion has fewer frames to pay for it.
    grids, ticks = grids * max(1, 240 / clip.fps), clip.ticks
    turns, starts = _wrapped(distances(len(AZIMUTHS))), np.arange(0, len(ticks) - 2, WINDOW)
    by_rate = np.array([[_score_rates(grids[it:][:WINDOW], ticks[it:])] for it in starts])
    rate_cost = np.minimum(RATE_COST * turns**2, RATE_JUMP)
    rates = _wrapped(best_path(by_rate, np.zeros((1, 1)), lambda _: rate_cost)[1])
    rates = np.unwrap(rates, period=len(AZIMUTHS))
    advances = np.interp(ticks, ticks[starts] + WINDOW / 2, rates) * np.diff(ticks, prepend=-1)
    lever = AZIMUTH_COST * np.sin(TILTS, dtype="f4")[:, None, None]

    def turn_cost(frame: int) -> Array:
        return lever * np.minimum(_wrapped(turns - float(advances[frame])) ** 2, 200)

    changes = abs(distances(len(TILTS)))
    tilt_cost = np.minimum(TILT_COST * changes * (1 + changes / 4), TILT_JUMP)
    rows, columns = best_path(grids, tilt_cost, turn_cost)
    steps = advances + _wrapped(np.diff(columns, prepend=0) - advances)
    return ndimage.gaussian_filter1d(TILTS[rows], 1.5), steps.cumsum() * AZIMUTHS[1]


def _wrapped(cells: Array) -> Array:
    half = len(AZIMUTHS) // 2
    return (cells + half) % len(AZIMUTHS) - half
