"""Runs to play in a page: the frames that player.js draws, and the curve beside them.

A frame is a true state of the run, as the terminal's replay computes it, and is never interpolated
between poses.
"""

import math
from collections.abc import Mapping
from itertools import combinations, product
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from sweep.bodies.mass import Triangles
from sweep.models.backend import Columns, Floats
from sweep.models.scene import Drawing, FlatScene, SolidScene, finite_rows
from sweep.page.parts import Picture, packed_json
from sweep.plan import Sweep
from sweep.replay.animation import Animation
from sweep.replay.camera import Camera
from sweep.replay.sources import live_clips, stored_animation
from sweep.report.observer import Observer
from sweep.report.plots import style
from sweep.report.text import value
from sweep.store import Results
from sweep.studies.snapshots.cloud import Cloud

FRAME_RATE, MAX_FRAMES = 1000, 6000
SIDES = 64  # of a solid of revolution
MAX_POINTS, MAX_SNAPSHOTS = 6000, 30  # of a cloud
SHORT = 10  # seconds. A solid's run that is no longer starts in slow motion
CURVE_SIZE = (5.2, 3.5)  # inches
CURVE_BOX = (0.14, 0.15, 0.83, 0.78)  # left, bottom, width and height, as page.css has them


class Clip(NamedTuple):
    run_id: int | None  # None for a run that was simulated only for the page
    title: str  # why it was chosen
    parameters: str
    curve: Picture
    data: str  # packed


def clip_of(results: Results, run_id: int, title: str, observer: Observer) -> Clip:
    return _clip(stored_animation(results, [run_id], observer), results.sweep, run_id, title)


def clip_of_launch(sweep: Sweep, row: pd.DataFrame, title: str, observer: Observer) -> Clip:
    return _clip(Animation([*live_clips(sweep, row, observer)]), sweep, None, title)


def _clip(animation: Animation, sweep: Sweep, run_id: int | None, title: str) -> Clip:
    [clip] = animation.clips
    drawing = clip.playback.drawing
    frames, scene = _frames(drawing, clip.playback.samples, animation.pace), drawing.scene
    times = frames["t"]
    if isinstance(scene, SolidScene):
        drawn = _solid(scene, frames)
    elif isinstance(scene, FlatScene):
        drawn = _flat(scene, frames)
    else:
        assert clip.cloud
        drawn = _cloud(clip.cloud, animation.first_camera("shaded"))
    readouts = [map(each.template.format, each.read(frames)) for each in drawing.readouts]
    data = {
        "end": float(times[-1]),
        "pace": animation.pace,
        "speed": 0.25 if isinstance(scene, SolidScene) and times[-1] <= SHORT else 1,
        "readouts": [
            ", ".join(" ".join(it.split()) for it in row) for row in zip(*readouts, strict=True)
        ],
        "scene": drawn,
    }
    unit = sweep.trajectory_columns[drawing.timeline.column].unit
    curve = Picture.of(
        _curve(drawing, frames, unit, clip.events),
        f"{drawing.timeline.column} against time",
    )
    return Clip(run_id, title, " ".join(clip.labels[1:]), curve, packed_json(data))


def _frames(drawing: Drawing, samples: Columns, pace: float) -> Columns:
    """The run at even intervals, until a little after it has come to rest."""
    times = samples["t"]
    moving = np.flatnonzero(~drawing.still(samples))
    count = int(1.1 * moving[-1]) + 3 if len(moving) else len(times)
    stride = math.ceil(min(count, len(times)) / MAX_FRAMES)
    samples = {name: column[:count:stride] for name, column in samples.items()}
    if not 1 < len(times := samples["t"]) <= MAX_FRAMES / 2:
        return samples
    with np.errstate(all="ignore"):  # a run that is about to diverge may overflow
        dense = finite_rows(drawing.resample(samples))
    count = int(np.clip(FRAME_RATE * times[-1] / pace + 1, len(times), MAX_FRAMES))
    times = np.linspace(0, times[-1], count)
    return {name: np.interp(times, dense["t"], column) for name, column in dense.items()}


def _curve(drawing: Drawing, frames: Columns, unit: str, events: Mapping[str, float]) -> Figure:
    timeline, figure = drawing.timeline, Figure(CURVE_SIZE)
    style.style_axes(axes := figure.add_axes(CURVE_BOX))
    axes.plot(frames["t"], frames[timeline.column], color=style.LINE_COLORS[0], linewidth=1.3)
    axes.set(xlabel="time (s)", ylabel=style.axis_label(timeline.label, unit))
    axes.set_xlim(0, frames["t"][-1] or 1)
    axes.ticklabel_format(axis="y", scilimits=(-2, 4))
    if timeline.limits:
        ticks = np.linspace(*timeline.limits, 5)
        if (frames[timeline.column] < ticks[1]).all():  # the whole range would flatten the curve
            axes.set_ylim(bottom=ticks[0])
        else:
            axes.set(ylim=timeline.limits, yticks=ticks)
    for verb, time in events.items():
        axes.axvline(time, color=style.ACCENT, linewidth=1, linestyle=style.DASHES[1])
        label = axes.text(time, 1.02, f"{verb} at {value(time, 3)} s", color=style.ACCENT)
        label.set(transform=axes.get_xaxis_transform(), ha="center", size=style.SMALL)
    return figure


def _thousandths(numbers: Floats) -> list[Any]:
    """Whole numbers are shortest in JSON. What isn't finite is put far out of sight."""
    return np.rint(1000 * np.nan_to_num(numbers, nan=1e6).clip(-1e9, 1e9)).astype(int).tolist()


def _solid(scene: SolidScene, frames: Columns) -> dict[str, Any]:
    """Lengths are in units of the solid's reach from its origin."""
    mesh = scene.triangles or _revolved(scene.section)
    reach, poses = np.linalg.norm(mesh.vertices, axis=1).max(), scene.poses(frames)
    x_axis, z_axis = poses.rotation[..., 0], poses.rotation[..., 2]
    return {
        "kind": "solid",
        "vertices": _thousandths(mesh.vertices / reach * 10),  # finer, for smooth shading
        "faces": mesh.faces.tolist(),
        "poses": _thousandths(np.hstack([poses.position / reach, x_axis, z_axis])),
        "rates": np.rint(poses.turn_rate.clip(max=1e9)).astype(int).tolist(),
        "bowl": float(scene.terrain.radius / reach),
        "slope": float(scene.terrain.slope),
    }


def _revolved(section: tuple[Floats, ...]) -> Triangles:
    from manifold3d import CrossSection

    size = max(abs(loop).max() for loop in section)
    outline = CrossSection([loop / size for loop in section]).simplify(1e-3)
    return Triangles.of_manifold(outline.revolve(SIDES).scale((size,) * 3))


def _flat(scene: FlatScene, frames: Columns) -> dict[str, Any]:
    """Lengths are in units of the view's half-width. A wall that moves turns about the origin."""
    middle, half = scene.bounds.mean(axis=0), 0.55 * np.ptp(scene.bounds, axis=0).max()
    wall = scene.wall(0)
    turned = np.array([scene.wall(time)[0] for time in frames["t"]]) @ [1, 1j]
    return {
        "kind": "flat",
        "middle": (middle / half).tolist(),
        "radius": float(scene.radius / half),
        "wall": _thousandths(wall / half),
        "turns": _thousandths(np.angle(turned * np.conj(wall[0] @ [1, 1j]))),
        "centres": _thousandths(scene.centres(frames) / half),
        "trails": np.rint(scene.trail(frames) / (frames["t"][-1] or 1) * len(turned)).tolist(),
    }


def _cloud(cloud: Cloud, camera: Camera) -> dict[str, Any]:
    """Projected points, in units of the view's half-width. Of too many, the large ones stay."""
    first, plane = cloud.snapshot(0), camera.axes[:2]
    stride = math.ceil(len(first.radius) / MAX_POINTS)
    is_large = first.radius > 2 * np.quantile(first.radius, 0.99)
    kept = is_large | (np.arange(len(is_large)) % stride == 0)
    half = 1.03 * (abs(plane) @ cloud.half_size).max()
    indices = np.unique(np.linspace(0, len(cloud.times) - 1, MAX_SNAPSHOTS).round().astype(int))

    def projected(points: Floats, index: int) -> Floats:
        return (points - cloud.centre(cloud.times[index])) @ plane.T / half

    edges = []
    if (walls := cloud.scene.walls) is not None:
        frame = cloud.centre(0) + np.outer([-1, 1], cloud.half_size)
        corners = np.array(list(product(*np.where(np.isfinite(walls), walls, frame).T)))
        corners = corners if np.isfinite(walls).all() else corners[::2]  # only the floor
        pairs = [it for it in combinations(corners, 2) if (it[0] != it[1]).sum() == 1]
        edges = _thousandths(projected(np.array(pairs), 0))
    return {
        "kind": "cloud",
        "times": cloud.times[indices].tolist(),
        "points": [
            _thousandths(projected(cloud.snapshot(it).position[kept], it)) for it in indices
        ],
        "radii": _thousandths(first.radius[kept] / half),
        "groups": first.group[kept].tolist(),
        "edges": edges,
        "count": len(kept),
    }
