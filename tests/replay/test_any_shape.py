"""Pictures of meshes, and of floors that aren't level."""

import numpy as np
import pytest
import trimesh
from scipy.spatial.transform import Rotation

from sweep.bodies.mass import Triangles
from sweep.models.scene import Poses, SolidScene, Terrain
from sweep.replay.camera import Camera
from sweep.replay.canvas import Canvas, Size
from sweep.replay.solid import paint_solid
from sweep.replay.surface import surface_of


def triangles(mesh):
    return Triangles(np.array(mesh.vertices), np.array(mesh.faces))


@pytest.mark.parametrize("seed", range(3))
def test_each_ray_meets_a_box_where_its_slabs_say(seed):
    halves, axes = np.array([9, 5, 3]), Rotation.random(rng=seed).as_matrix()
    right, up = np.mgrid[-12:12, -12:12].reshape(2, -1) + 0.5
    box = SolidScene((), None, triangles=triangles(trimesh.creation.box(2 * halves)))
    hits = surface_of(box, 1.0).cast(right, up, axes)
    origins = np.column_stack([right, up]) @ axes[:2]
    crossings = (np.array([-halves, halves])[:, None] - origins) / axes[2]
    near, far = crossings.max(axis=0).min(axis=1), crossings.min(axis=0).max(axis=1)
    assert np.isfinite(hits.depth[near > far]).all() and (near > far).sum() > 50
    assert np.median(abs(hits.depth - near)[near > far]) < 1e-9
    assert np.isfinite(hits.depth).sum() < 1.15 * (near > far).sum()


@pytest.mark.parametrize(
    ("terrain", "left", "right"),
    [(Terrain(), 0, 0), (Terrain(slope=0.08), 1, -1), (Terrain(4), 1, 1)],
)
def test_the_floor_is_drawn_rising_where_it_does(terrain, left, right):
    scene = SolidScene((), None, triangles=triangles(trimesh.creation.box()), terrain=terrain)
    poses = Poses(np.array([[0, 0, 0.55]]), np.eye(3)[None], np.zeros(1))
    canvas = Canvas.blank(Size(50, 20))
    paint_solid(canvas, scene, poses, Camera(style="classic"))
    rows = np.isin(canvas.glyphs, ["=", "-"]).argmax(axis=0)
    assert (np.sign(rows[25] - rows[0]), np.sign(rows[25] - rows[-1])) == (left, right)


def test_a_tilted_bowl_is_a_sphere_through_the_origin():
    terrain, (x, y) = Terrain(0.3, 0.2), np.random.default_rng(0).uniform(-0.1, 0.1, (2, 20))
    points = np.column_stack([x, y, terrain.height(x, y)]) - 0.3 * np.array(
        [np.sin(0.2), 0, np.cos(0.2)]
    )
    assert np.linalg.norm(points, axis=1) == pytest.approx(0.3) and (points[:, 2] < 0).all()
