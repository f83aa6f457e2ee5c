"""A run's points at any time, and the part of space that is worth showing."""

from functools import cached_property, lru_cache
from itertools import product
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sweep.errors import InputError
from sweep.models.backend import Floats
from sweep.models.figure import Image
from sweep.models.scene import CloudScene, Drawing, Snapshots
from sweep.report.observer import Observer
from sweep.store import Results
from sweep.studies.one_run import RunResult, stored_result

SURVEYED = 9  # snapshots, from which the framing is chosen
SHOWN = 0.97  # of the points at the launch: a few stragglers don't shrink the rest
MARGIN = 1.15
MAX_GROWTH = 1.7  # of the bulk at the launch: how far the frame takes in what spreads


class Points(NamedTuple):
    position: Floats  # (n, 3)
    velocity: Floats
    mass: Floats
    radius: Floats
    group: NDArray[np.intp]


class Cloud:
    """The frame has one size throughout. In open space it follows the bulk of the mass."""

    def __init__(self, scene: CloudScene, snapshots: Snapshots, end: float) -> None:
        self.scene, self.times = scene, snapshots.times[snapshots.times <= end]

        @lru_cache(maxsize=3)
        def snapshot(index: int) -> Points:
            columns = snapshots.read(index)
            position, velocity = (
                np.column_stack([columns[v + axis] for axis in "xyz"]) for v in ("", "v")
            )
            return Points(position, velocity, columns["mass"], columns["radius"], columns["group"])

        self.snapshot = snapshot

    def nearest(self, time: float) -> int:
        return int(abs(self.times - time).argmin())

    def at(self, time: float) -> Points:
        """Between two snapshots, points move in straight lines."""
        index, share = divmod(float(np.interp(time, self.times, range(len(self.times)))), 1)
        before = self.snapshot(int(index))
        if not share:
            return before
        after = self.snapshot(int(index) + 1)
        return before._replace(
            position=before.position + share * (after.position - before.position)
        )

    def centre(self, time: float) -> Floats:
        centres = self._framing[0]
        return np.array([np.interp(time, self.times[self.surveyed], axis) for axis in centres.T])

    @property
    def reach(self) -> Floats:
        """From the centre along each axis, in metres."""
        return self._framing[1]

    @cached_property
    def surveyed(self) -> list[int]:
        return np.unique(np.linspace(0, len(self.times) - 1, SURVEYED).round()).astype(int).tolist()

    @cached_property
    def _framing(self) -> tuple[Floats, Floats]:
        walls = self.scene.walls
        if walls is not None and np.isfinite(walls).all():
            return np.tile(walls.mean(0), (len(self.surveyed), 1)), np.ptp(walls, axis=0) / 2
        spans, centres, reaches = [], [], []
        for points in map(self.snapshot, self.surveyed):
            radius = points.radius[:, None]
            spans += [(points.position - radius).min(0), (points.position + radius).max(0)]
            centres.append(_bulk(points))
            distances = abs(points.position - centres[-1]) + radius
            reaches.append(_covering(distances, points))
        if self.scene.upright or walls is not None:
            low, high = np.min(spans, 0), np.max(spans, 0)
            return np.tile((low + high) / 2, (len(centres), 1)), _solid((high - low) / 2)
        first, most = self.snapshot(0), np.inf
        if len(first.mass) >= 1 / (1 - SHOWN):
            body = np.quantile(abs(first.position - centres[0]).max(1) + first.radius, 0.8)
            most = np.maximum(reaches[0], MAX_GROWTH * body)
        return np.array(centres), _solid(np.max(reaches, 0).clip(max=most))


def _bulk(points: Points) -> Floats:
    """The centre of mass, without what has gone far."""
    centre = np.average(points.position, 0, points.mass)
    for _ in range(3 * (len(points.mass) > 1 / (1 - SHOWN))):
        distances = np.linalg.norm(points.position - centre, axis=1)
        centre = np.average(
            points.position, 0, points.mass * (distances <= np.quantile(distances, 0.8))
        )
    return centre


def _covering(distances: Floats, points: Points) -> Floats:
    """Enough for nearly all of each group, so that a lone projectile is in the picture."""
    groups = (distances[points.group == each] for each in np.unique(points.group))
    return np.max([np.quantile(own, SHOWN, axis=0, method="higher") for own in groups], 0)


def _solid(reach: Floats) -> Floats:
    """With a margin, and some thickness along every axis."""
    return MARGIN * np.maximum(reach, reach.max() / 10 or 1)


# Density on a grid, by cloud-in-cell deposition. Spheres are spread over their own size.

View = Literal["x", "y", "z"]

MAX_CELLS = 512**3
DECADES = 3.0  # of density, from black to white
_PLANES = {"x": [1, 2], "y": [0, 2], "z": [0, 1]}


class Field(NamedTuple):
    values: Floats  # kg/m² or kg/m³, indexed along `axes`
    axes: str
    low: Floats  # the corners of the grid
    high: Floats


def usual_view(cloud: Cloud) -> View:
    return "y" if cloud.scene.upright else "z"


def density(cloud: Cloud, time: float, view: View | None, cells: int, blur: float = 0) -> Field:
    """Seen along an axis, or with None in three dimensions. The longest side has so many `cells`.

    `blur` is the least standard deviation that a point is spread by, in cells.
    """
    axes = _PLANES[view] if view else [0, 1, 2]
    if not 2 <= cells <= (most := round(MAX_CELLS ** (1 / len(axes)))):
        raise InputError(f"A field in {len(axes)} dimensions has from 2 to {most:,} cells a side.")
    reach = cloud.reach[axes]
    if cloud.scene.walls is None:
        reach = np.full(len(axes), reach.max())
    width = 2 * reach.max() / cells
    shape = np.ceil(2 * reach / width - 1e-9).astype(int)
    low = cloud.centre(time)[axes] - shape * width / 2
    points = cloud.at(time)
    mass = _deposit(points, (points.position[:, axes] - low) / width, shape, width, blur)
    names = "".join("xyz"[axis] for axis in axes)
    return Field(mass / width ** len(axes), names, low, low + shape * width)


def brightness(values: Floats, peak: float, decades: float = DECADES) -> Floats:
    """From 0 to 1: logarithmic, but linear near 0."""
    return (np.log10(1 + (10**decades - 1) * values / (peak or 1)) / decades).clip(0, 1)


def _deposit(
    points: Points, places: Floats, shape: np.ndarray, width: float, blur: float
) -> Floats:
    from scipy.ndimage import gaussian_filter

    # A Gaussian with a sphere's own second moment, in steps of half an octave.
    spread = np.maximum(points.radius / width / np.sqrt(5), blur)
    spread = np.where(spread < 0.25, 0, 2 ** ((2 * np.log2(spread.clip(0.25))).round() / 2))
    spread, total = spread.clip(max=shape.max() / 4), np.zeros(shape)
    inside = ((places >= 0) & (places <= shape)).all(1)
    for sigma in np.unique(spread[inside]):
        own = inside & (spread == sigma)
        mass = _cloud_in_cell(places[own], points.mass[own], shape)
        total += gaussian_filter(mass, sigma) if sigma else mass
    return total


def _cloud_in_cell(places: Floats, mass: Floats, shape: np.ndarray) -> Floats:
    cells, shares = np.divmod(places - 0.5, 1)
    grid = np.zeros(shape.prod())
    for corner in product((0, 1), repeat=len(shape)):
        weights = mass * np.where(corner, shares, 1 - shares).prod(1)
        index = np.ravel_multi_index(
            tuple((cells + corner).astype(int).T), tuple(shape), mode="clip"
        )
        grid += np.bincount(index, weights, len(grid))
    return grid.reshape(shape)


# The points of a stored run, and the pictures of them in its figure.

PICTURED = (0, 0.1, 0.35, 1)  # shares of a run: most happens early
CELLS, BLUR = 256, 0.7


def cloud_of(drawing: Drawing, result: RunResult) -> Cloud | None:
    """Up to where the run diverged, if it did."""
    if not isinstance(drawing.scene, CloudScene) or result.snapshots is None:
        return None
    finite = np.isfinite(result.trajectory.to_numpy(float)).all(1)
    return Cloud(drawing.scene, result.snapshots, result.trajectory["t"][finite].max())


def stored_cloud(results: Results, run_id: int, observer: Observer) -> Cloud:
    sweep, row = results.sweep, results.rows(run_id)
    if not sweep.model.spec.snapshots:
        raise InputError(
            f"Model {sweep.settings.model} has no snapshots. `sweep show --format csv` and "
            "`sweep replay --save` export its runs."
        )
    drawing = sweep.model.drawing(sweep.runs(row), row["dt"].item())
    cloud = cloud_of(drawing, stored_result(results, run_id, observer, with_snapshots=True))
    assert cloud
    return cloud


def density_images(cloud: Cloud) -> tuple[Image, ...]:
    indices = dict.fromkeys(cloud.nearest(share * cloud.times[-1]) for share in PICTURED)
    times = cloud.times[list(indices)]
    fields = (density(cloud, time, usual_view(cloud), CELLS, BLUR) for time in times)
    return tuple(Image(time, *field) for time, field in zip(times, fields, strict=True))
