"""A body's size, against closed forms and against trimesh's measures of its saved mesh."""

import io
from pathlib import Path

import numpy as np
import pytest
import trimesh

from sweep.bodies.design import BodyDesign
from sweep.bodies.files import inline_files
from sweep.report.observer import Observer
from sweep.studies.body.save import body_files

ROOT2, ROOT3 = np.sqrt([2, 3])


def shape(kind, **millimetres):
    plain = ("name", "material", "density", "copies", "turn")
    return {kind: {key: it if key in plain else it / 1000 for key, it in millimetres.items()}}


DISC = shape("cylinder", radius=10, length=4)
# The keys of a body, and its diameter, height, width, depth and volume in millimetres.
BODIES = {
    "a ball that is cut below its widest part": (
        [
            shape("sphere", radius=10),
            shape("cylinder", radius=20, bottom=-6, length=20, density=0),
        ],
        (16, 4, 16, 16, np.pi * 4**2 * (10 - 4 / 3)),
    ),
    "a ball that is cut above it": (
        [
            shape("sphere", radius=10),
            shape("cylinder", radius=20, bottom=6, length=20, density=0),
        ],
        (20, 16, 20, 20, np.pi * 16**2 * (10 - 16 / 3)),
    ),
    "a ring": ([shape("torus", radius=9, tube_radius=2)], (22, 4, 22, 22, 2 * np.pi**2 * 9 * 4)),
    "a turned box off the axis": (
        [shape("box", width=10, depth=10, length=3, turn=45, x=2)],
        (10 * ROOT2, 3, 10 * ROOT2, 10 * ROOT2, 300),
    ),
    "a rounded box that is turned": (
        [shape("box", width=10, depth=10, length=4, turn=45, x=2, edge_radius=2)],
        (6 * ROOT2 + 4, 4, 6 * ROOT2 + 4, 6 * ROOT2 + 4, 144 + np.pi * (48 + 32 / 3)),
    ),
    "a disc beside another": (
        [DISC, shape("cylinder", radius=3, length=6, y=13, material="steel")],
        (26, 6, 20, 26, np.pi * (400 + 54)),
    ),
    "three legs": (
        [DISC, shape("cylinder", radius=2, bottom=-5, length=5, x=11, copies=3)],
        (26, 9, 23, 11 * ROOT3 + 4, np.pi * (400 + 60)),
    ),
    "a disc with a flat": (
        [DISC, shape("box", width=10, depth=30, bottom=-1, length=6, x=5, density=0)],
        (20, 4, 10, 20, np.pi * 200),
    ),
}


def check(keys, expected):
    """The body has this size in millimetres, and so has the mesh that it is saved as."""
    design = BodyDesign("top", keys)
    size = np.multiply(design.build({}).size, [1e3, 1e3, 1e3, 1e3, 1e9])
    files = body_files(design, Path("top.stl"), Observer()).values()
    parts = [trimesh.load_mesh(io.BytesIO(contents), "stl") for contents, _ in files]
    vertices = np.vstack([each.vertices for each in parts])
    width, depth, height = np.ptp(vertices, axis=0)
    _, radius = trimesh.nsphere.minimum_nsphere(np.unique(vertices[:, :2], axis=0))
    saved = 2 * radius, height, width, depth, sum(each.volume for each in parts)
    for other in (expected, saved):
        assert size[:4] == pytest.approx(other[:4], rel=2e-4)
        assert size[4] == pytest.approx(other[4], rel=1e-3)


@pytest.mark.parametrize("name", BODIES)
def test_shapes(name):
    shapes, expected = BODIES[name]
    check({"material": "pla", "shapes": shapes, "scale": 2}, np.multiply(expected, [2, 2, 2, 2, 8]))


def test_walls_and_a_measured_mass_leave_the_size_alone_and_a_round_number_stays_round():
    keys = {"density": 900, "shapes": [shape("sphere", radius=7, z=1.1)], "scale": 3}
    size = BodyDesign("ball", keys).build({}).size
    assert size[:4] == (0.042,) * 4
    for more in ({"mass": 0.01}, {"print": {"wall": 0.001, "infill": 0.1}}):
        assert BodyDesign("ball", keys | more).build({}).size == size


@pytest.mark.filterwarnings("ignore:The file records")
def test_a_drawing_ends_at_its_outermost_rings():
    check({"drawing": ["#####"] * 3, "row_height": 0.004}, (18, 8, 18, 18, np.pi * 81 * 8))


@pytest.mark.parametrize(
    ("sides", "shapes", "expected"),
    [
        (3, [], (30, 10, 22.5, 15 * ROOT3)),
        (24, [], (30, 10, 30, 30)),
        (24, [shape("cylinder", radius=20, bottom=7, length=9, density=0)], (30, 7, 30, 30)),
        (24, [shape("box", width=40, depth=2, bottom=10, length=2)], (np.hypot(40, 2), 12, 40, 30)),
    ],
)
def test_a_mesh_is_measured_at_its_vertices(sides, shapes, expected, tmp_path):
    prism = trimesh.creation.cylinder(15, 10, sections=sides)
    prism.export(tmp_path / "prism.stl")
    keys = {"mesh": "prism.stl", "up": "+z"} | ({"shapes": shapes} if shapes else {})
    volume = prism.volume * min(expected[1] / 10, 1) + (160 if expected[1] > 10 else 0)
    check(inline_files(keys, tmp_path)[0], (*expected, volume))
