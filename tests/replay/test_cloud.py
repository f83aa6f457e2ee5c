"""Strands and walls, drawn from made-up snapshots."""

import numpy as np
import pytest

from sweep.models.scene import CloudScene, Snapshots
from sweep.replay.camera import Camera
from sweep.replay.canvas import Canvas, Size
from sweep.replay.cloud import paint_cloud
from sweep.studies.snapshots.cloud import Cloud

BEADS = 5
BOX = np.array([[-1.0] * 3, [1.0] * 3])
FLOOR = np.array([[-np.inf, -np.inf, -0.5], [np.inf] * 3])


def side_view(walls):
    """The lines of a picture of one vertical strand."""
    columns = dict.fromkeys(["x", "y", "vx", "vy", "vz", "radius"], np.zeros(BEADS))
    columns |= {"z": np.linspace(-0.5, 0.5, BEADS), "mass": np.ones(BEADS)}
    columns["group"] = np.zeros(BEADS, int)
    scene = CloudScene(walls, np.arange(BEADS - 1), upright=True)
    cloud = Cloud(scene, Snapshots(np.array([0.0, 1.0]), lambda index: columns), end=1)
    canvas = Canvas.blank(Size(60, 20))
    paint_cloud(canvas, cloud, 0.5, Camera(elevation=0))
    return [line.strip() for line in str(canvas).splitlines() if line.strip()]


@pytest.mark.parametrize("walls", [None, FLOOR])
def test_a_strand_is_an_unbroken_line_over_any_floor(walls):
    *strand, last = side_view(walls)
    assert set(strand) == {"|"} and len(strand) > 15
    assert ("." in last) == (walls is not None)


def test_a_box_is_drawn_round_a_strand():
    top, *sides, bottom = side_view(BOX)
    assert top.count("-") > 30 and bottom.count("-") > 30
    assert {line.count("|") for line in sides} == {2, 3}
