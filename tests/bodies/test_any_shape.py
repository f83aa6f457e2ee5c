"""Bodies that aren't balanced solids of revolution: their mass, and which hull they get."""

import json

import numpy as np
import pytest
import trimesh
from scipy.spatial.transform import Rotation

from sweep.bodies.air import air_drag
from sweep.bodies.design import BodyDesign
from sweep.bodies.files import inline_files
from sweep.errors import FieldError
from tests.bodies.reference import build

BALL = {"sphere": {"name": "ball", "radius": 0.02}}
WHEEL = {"cylinder": {"radius": 0.02, "bottom": -0.003, "length": 0.006}}


def from_file(tmp_path, mesh, **keys):
    """Through JSON, as a results folder stores it."""
    mesh.export(tmp_path / "body.stl")
    mapping, _ = inline_files({"mesh": "body.stl", **keys}, tmp_path)
    stored = json.loads(json.dumps(BodyDesign("body", mapping).definition))
    return BodyDesign("body", stored).build({})


def united(*meshes):
    return trimesh.boolean.union(meshes, engine="manifold")


def cylinder(radius, bottom, top, x=0):
    return trimesh.creation.cylinder(radius, segment=[[x, 0, bottom], [x, 0, top]], sections=64)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("kind", "volume", "spread"), [("box", 1, 12), ("ellipsoid", np.pi / 6, 20)]
)
def test_a_turned_shape_off_the_axis_has_its_closed_form(seed, kind, volume, spread):
    random = np.random.default_rng(seed)
    (a, b, c), (x, y, turn) = (
        random.uniform(0.005, 0.05, 3),
        random.uniform(-1, 1, 3) * [0.02, 0.02, 90],
    )
    keys = (
        {"width": a, "depth": b, "bottom": -c / 2}
        if kind == "box"
        else {"radius_x": a / 2, "radius_y": b / 2}
    )
    body = build(density=900, shapes=[{kind: {**keys, "length": c, "x": x, "y": y, "turn": turn}}])
    mass, axes = 900 * volume * a * b * c, Rotation.from_euler("z", turn, degrees=True).as_matrix()
    moments = mass / spread * np.array([b * b + c * c, a * a + c * c, a * a + b * b])
    assert body.mass == pytest.approx(mass, rel=1e-6)
    assert body.center == pytest.approx([x, y, 0], abs=1e-8)
    assert body.inertia == pytest.approx(axes * moments @ axes.T, abs=1e-3 * moments.max())


@pytest.mark.parametrize("copies", [1, 2, 3, 7])
def test_weights_inside_a_ball_replace_it_and_leave_it_round(copies):
    weight = {"radius": 0.003, "x": 0.012, "z": -0.004, "copies": copies, "density": 8000}
    body = build(density=1000, shapes=[BALL, {"sphere": weight}])
    ball, added = 4000 / 3 * np.pi * 0.02**3, copies * 28_000 / 3 * np.pi * 0.003**3
    offset = 0.012 * added / (ball + added) * (copies == 1)
    axial = 0.4 * ball * 0.02**2 + added * (0.4 * 0.003**2 + 0.012**2) - (ball + added) * offset**2
    assert body.is_round
    assert body.mass == pytest.approx(ball + added, rel=1e-6)
    assert body.center == pytest.approx([offset, 0, -0.004 * added / (ball + added)], abs=1e-8)
    assert body.inertia_axial == pytest.approx(axial, rel=5e-4)
    assert (body.imbalance < 1e-12) == (copies > 2)


@pytest.mark.parametrize(
    ("shapes", "kinds"),
    [
        (
            [
                WHEEL,
                {
                    "cylinder": {
                        "radius": 0.003,
                        "x": 0.012,
                        "copies": 5,
                        "bottom": -1,
                        "length": 2,
                        "density": 0,
                    }
                },
            ],
            None,
        ),
        ([BALL, {"sphere": {"radius": 0.004, "x": 0.02}}], (0, 2, 0)),
        ([{"box": {"width": 0.01, "depth": 0.02, "length": 0.03}}], (8, 0, 0)),
        # Cut flush with its sides, where facets could leave slivers standing.
        ([WHEEL, {"box": {"width": 0.04, "depth": 0.04, "length": 0.003, "density": 0}}], None),
        (
            [
                WHEEL,
                {
                    "box": {
                        "width": 0.04,
                        "depth": 0.04,
                        "length": 1,
                        "bottom": -0.5,
                        "x": 0.03,
                        "density": 0,
                    }
                },
            ],
            "spline",
        ),
    ],
)
def test_shapes_get_the_simplest_hull_that_is_true(shapes, kinds):
    body = build(density=1000, shapes=shapes)
    vertices, down = body.geometry.triangles.vertices, Rotation.random(300, rng=0).as_matrix()[:, 0]
    assert body.geometry.depths(down) == pytest.approx((down @ vertices.T).max(axis=1), abs=1e-4)
    if isinstance(kinds, tuple):
        slots = [
            (len(it.corners), len(it.ellipsoids), it.spline is not None) for it in body.hull.slots
        ]
        assert tuple(np.sum(slots, axis=0)) == kinds


def test_typed_entries_replace_computed_ones_and_can_be_swept():
    written = {"mass": 0.02, "shapes": [BALL], "center_of_mass": -0.002, "inertia": {"xz": 1e-7}}
    design = BodyDesign("ball", written)
    body = design.build({"center_of_mass.x": 0.001, "inertia.y": 3e-6, "inertia.xy": -2e-7})
    assert body.center == pytest.approx([0.001, 0, -0.002])
    assert body.inertia * 1e7 == pytest.approx(np.array([[32, -2, 1], [-2, 30, 0], [1, 0, 32]]))
    assert design.numbers()["center_of_mass"] == design.numbers()["center_of_mass.z"] == -0.002
    assert design.build({"ball.x": 0.1}).center == pytest.approx([0.1, 0, -0.002])


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"center_of_mass": {"x": 0.03}}, "outside the body; give an x between -0.0199"),
        ({"center_of_mass": {"x": 0.015, "y": 0.015}}, "outside the body"),
        ({"center_of_mass": [0, 0, 0.001]}, "a mapping such as"),
        ({"center_of_mass": {"w": 0}}, "unknown key 'w'"),
        ({"center_of_mass": {"x": "1,5"}}, "1.5"),
        ({"inertia": {"xy": 1e-3}}, "impossible inertia: of its principal moments"),
        ({"shapes": [{"sphere": {"radius": 0.001, "x": 0.01, "copies": 2.5}}]}, "whole number"),
        ({"shapes": [{"sphere": {"radius": 0.001, "x": 0.01, "copies": 60}}] * 2}, "over 100"),
        (
            {
                "shapes": [
                    BALL,
                    {"box": {"width": 1, "depth": 1, "length": 1, "bottom": -0.5, "density": 0}},
                ]
            },
            "nothing is left",
        ),
    ],
)
def test_an_impossible_body_is_refused(keys, words):
    with pytest.raises(FieldError, match=words):
        build(**{"density": 1000, "shapes": [BALL]} | keys)


def test_a_round_mesh_keeps_its_imbalance_about_its_tip(tmp_path):
    tip = trimesh.creation.icosphere(3, 1.5).apply_translation([0, 0, 1.5])
    mesh = united(tip, cylinder(1.4, 1.5, 22), cylinder(15, 5, 10, x=0.1))
    body = from_file(tmp_path, mesh.copy().apply_translation([70, -20, 3]))
    assert body.section
    assert body.center * 1000 == pytest.approx(mesh.center_mass, abs=0.003)
    assert body.inertia == pytest.approx(mesh.moment_inertia * 1240e-15, abs=2e-10)
    assert body.supports[0][0].radial == 0


def test_a_mesh_with_holes_is_round_to_the_floor_and_shown_as_it_is(tmp_path):
    holes = [cylinder(3, -9, 9, x) for x in (-9, 9)]
    mesh = trimesh.boolean.difference([cylinder(15, 0, 5), *holes], engine="manifold")
    body = from_file(tmp_path, mesh)
    assert body.is_round and not body.section
    assert body.inertia == pytest.approx(mesh.moment_inertia * 1240e-15, abs=1e-13)
    assert not from_file(tmp_path, mesh, round=False).is_round


@pytest.mark.parametrize(
    ("keys", "height", "depth"),
    [
        ({}, 30, 7.5),
        ({"up": "-z"}, 30, 22.5),
        ({"upside_down": True}, 30, 22.5),
        ({"up": "Y"}, 10, 5),
        ({"up": "-x"}, 20, 10),
    ],
)
def test_a_mesh_that_is_not_round_stands_as_its_file_says(tmp_path, keys, height, depth):
    pyramid = trimesh.creation.cone(1, 30, sections=4).apply_scale([10, 5, 1])
    body = from_file(tmp_path, pyramid, **keys)
    assert body.geometry.bounds[:, 2] == pytest.approx([0, height / 1000], abs=1e-8)
    assert body.center_of_mass == pytest.approx(depth / 1000)
    assert body.mass == pytest.approx(1240e-9 * 1000)


def test_parts_that_overlap_count_once_and_a_cavity_that_faces_out_is_refused(tmp_path):
    cross = trimesh.creation.box([30, 10, 10]) + trimesh.creation.box([8, 30, 6])
    assert from_file(tmp_path, cross).mass == pytest.approx(1240e-9 * (3000 + 20 * 8 * 6))
    with pytest.raises(FieldError, match="inner surface whose normals point outwards"):
        from_file(tmp_path, trimesh.creation.box([30, 10, 10]) + trimesh.creation.box([5, 5, 5]))


def test_a_part_that_was_exported_twice_counts_once(tmp_path):
    box = trimesh.creation.box([30, 10, 10])
    assert from_file(tmp_path, box + box).mass == pytest.approx(1240e-9 * 3000)


def test_a_round_mesh_lies_on_its_side_if_it_is_told_to(tmp_path):
    body = from_file(tmp_path, cylinder(5, 0, 30), up="+x")
    assert np.ptp(body.geometry.bounds, axis=0) == pytest.approx([0.03, 0.01, 0.01])


def test_a_small_shape_may_lie_far_from_the_origin():
    box = {"width": 0.002, "depth": 0.002, "length": 0.002, "x": 3, "bottom": 5}
    assert build(density=1000, shapes=[{"box": box}]).mass == pytest.approx(8e-6)


def test_a_fine_mesh_is_decimated_but_keeps_its_mass(tmp_path):
    mesh = trimesh.creation.torus(10, 4, 160, 80).apply_scale([1.5, 1, 1])
    body = from_file(tmp_path, mesh)
    assert len(body.geometry.triangles.faces) <= 20_000 < len(mesh.faces)
    assert body.mass == pytest.approx(1240e-9 * mesh.volume, rel=1e-6)


def test_the_air_meets_a_mesh_as_it_does_a_section_and_no_sealed_hollow(tmp_path):
    hollow = {"sphere": {"radius": 0.015, "density": 0}}
    solid, shell = (air_drag(build(density=1000, shapes=each)) for each in ([BALL], [BALL, hollow]))
    inner = trimesh.creation.icosphere(1, 15)
    inner.invert()
    mesh = air_drag(from_file(tmp_path, trimesh.creation.icosphere(4, 20) + inner, round=False))
    for each in (shell, mesh):
        assert each.boundary_layer == pytest.approx(solid.boundary_layer, rel=0.02)
        assert each.viscous == pytest.approx(2 * 1.81e-5 * np.pi**2 * 0.02**3, rel=0.01)


def test_a_paddle_meets_the_pressure_on_its_blades():
    paddle = build(mass=1, shapes=[{"box": {"width": 0.1, "depth": 1e-4, "length": 0.02}}])
    assert air_drag(paddle).pressure[2] == pytest.approx(1.2 / 2 * 0.02 * 2 * 0.05**4 / 4, rel=0.02)


def comb(radius, teeth=550):
    """A ring whose teeth end at different heights, so that it alone is about 150,000 pieces."""
    zigzag = [[radius + 1e-5 * n, 0.01 * (n % 2) + 1e-6 * n] for n in range(teeth)]
    base = [[radius + 1e-5 * teeth, -0.001], [radius, -0.001]]
    return {"profile": {"points": [*zigzag, *base, zigzag[0]]}}


def test_too_many_pieces_are_refused_in_a_body_that_is_not_round():
    box = {"box": {"width": 0.002, "depth": 0.002, "length": 0.03}}
    with pytest.raises(FieldError, match="over 200,000 pieces"):
        build(density=1000, shapes=[comb(0.005), comb(0.015), box])


def test_round_shapes_may_be_cut_away_before_one_that_is_not_round():
    cut = {"sphere": {"radius": 0.03, "density": 0}}
    box = {"box": {"width": 0.01, "depth": 0.02, "length": 0.03}}
    assert build(density=1000, shapes=[BALL, cut, box]).mass == pytest.approx(0.006)
