import json

import numpy as np
import pytest
import trimesh

import sweep
from sweep.bodies.design import BodyDesign
from sweep.bodies.files import inline_files, mesh_mapping
from sweep.bodies.mass import Triangles
from sweep.config import load_design_sweep
from sweep.errors import FieldError, InputError
from tests.bodies.reference import build, bundled, depths
from validation.roundness import oval, roller, toy


def saved(mesh, path, **options):
    mesh.export(path, **options)
    return path


@pytest.mark.parametrize(("sides", "name"), [(96, "toy.STL"), (48, "toy.obj")])
def test_the_toy_is_recovered_from_any_position(tmp_path, sides, name):
    mesh = toy(sides).apply_transform(trimesh.transformations.euler_matrix(0.7, -0.5, 2))
    mapping = mesh_mapping(saved(mesh.apply_translation([120, -40, 9]), tmp_path / name))
    body, twin = build(**mapping | {"density": 700}), bundled("tippe.yaml").build({})
    facets = 3 * (2 * np.pi / sides) ** 2
    assert body.mass == pytest.approx(twin.mass, rel=facets)
    assert body.inertia_axial == pytest.approx(twin.inertia_axial, rel=facets)
    assert body.inertia_x == pytest.approx(twin.inertia_x, rel=facets)
    (ball,), (tip,) = body.supports
    for found, (z, radius) in zip((ball, tip), ((0.015, 0.015), (0.031, 0.004)), strict=True):
        assert found.radial == 0
        assert found.height + body.center_of_mass == pytest.approx(z, abs=1e-7)
        assert found[3:] == pytest.approx((radius, radius), abs=1e-7)


def test_an_stl_of_the_toy_flips_at_the_spin_of_its_twin(tmp_path):
    mesh = toy(64).apply_transform(trimesh.transformations.euler_matrix(0.7, -0.5, 2))
    bodies = ["tippe", str(saved(mesh, tmp_path / "toy.stl"))]
    launch = {"rpm": [1000, 2500], "tilt": 5, "friction": 0.3, "restitution": 0.5, "drop": 0.005}
    config = {"body": bodies, "duration": 6, "sample_rate": 0, "parameters": launch}
    with pytest.warns(UserWarning, match="toy lies on its side in its file"):
        twin, stl = sweep.threshold(config, tolerance=0.005, out=tmp_path / "out").threshold
    assert stl == pytest.approx(twin, rel=0.03)


def test_an_egg_with_no_rings_of_vertices_is_one_ellipse(tmp_path):
    mesh = trimesh.creation.icosphere(3).apply_scale([21.5, 28.5, 21.5])
    ((found,),) = build(**mesh_mapping(saved(mesh, tmp_path / "egg.stl"))).supports
    assert found == pytest.approx((0, 0, 0, 0.0215, 0.0285), abs=1e-7)


def test_flat_faces_and_holes_are_kept(tmp_path):
    mesh = trimesh.creation.annulus(5, 10, 4, sections=64)
    body = build(**mesh_mapping(saved(mesh, tmp_path / "washer.stl", file_type="stl_ascii")))
    twin = build(shapes=[{"cylinder": {"radius": 0.01, "length": 0.004}}], mass=1)
    assert depths(body) == pytest.approx(depths(twin), abs=1e-8)
    assert body.mass == pytest.approx(1240 * np.pi * 75e-6 * 0.004, rel=2e-3)
    assert body.section[0][:, 0].min() == pytest.approx(0.005, rel=2e-3)


def test_a_body_file_sets_unit_density_and_which_end_is_up(tmp_path):
    path = saved(trimesh.creation.cone(1, 4, sections=128), tmp_path / "cône.stl")
    written = {"mesh": path.name, "unit": "cm", "density": 2000, "upside_down": True}
    mapping, files = inline_files(written, tmp_path)
    design = BodyDesign("cone", json.loads(json.dumps(BodyDesign("cone", mapping).definition)))
    body = design.build({})
    assert files == [path]
    assert body.mass == pytest.approx(2000 * np.pi * 1e-4 * 0.04 / 3, rel=1e-3)
    assert body.center_of_mass == pytest.approx(0.03)
    assert depths(body).max(axis=0)[[0, 180, 360]] == pytest.approx([0, 0.01, 0.04], abs=1e-8)
    assert design.warnings([]) == []


def test_a_mesh_that_is_inside_out_is_the_same_body(tmp_path):
    mesh = toy(32)
    right = build(**mesh_mapping(saved(mesh, tmp_path / "right.stl")))
    mesh.invert()
    assert build(**mesh_mapping(saved(mesh, tmp_path / "inverted.stl"))).mass == pytest.approx(
        right.mass
    )


@pytest.mark.parametrize(("name", "kind"), [("toy.obj", "obj"), ("toy.stl", "stl_ascii")])
def test_a_text_mesh_as_windows_saves_it(tmp_path, name, kind):
    path = saved(toy(16), tmp_path / name, file_type=kind)
    clean = mesh_mapping(path)
    text = path.read_bytes().replace(b"\n", b"\r\n").replace(b"\r", b" gr\xf6\xdfe\r", 1)
    path.write_bytes(b"\xef\xbb\xbf" + text)
    assert mesh_mapping(path) == clean


def opened():
    mesh = trimesh.creation.cylinder(10, 5)
    mesh.update_faces(mesh.face_normals[:, 2] < 0.5)
    return mesh


def test_an_open_mesh_is_refused_with_a_figure(tmp_path):
    with pytest.raises(InputError, match=r"open: 32 edges, 62\.7 long"):
        mesh_mapping(saved(opened(), tmp_path / "bad.stl"))


@pytest.mark.parametrize(("sides", "lean"), [(10, 0), (12, 0.5), (16, 0.5)])
def test_a_prism_has_its_faces_and_stands_on_its_axis(tmp_path, sides, lean):
    mesh = roller(sides).apply_transform(trimesh.transformations.euler_matrix(lean, -lean, 2))
    design = BodyDesign("prism", mesh_mapping(saved(mesh, tmp_path / "prism.stl")))
    faces = design.build({}).faces
    assert [face.tilt for face in faces] == [0, *[90] * sides, 180]
    assert faces[1].height == pytest.approx(0.015 * np.cos(np.pi / sides), rel=1e-4)
    assert design.warnings([]) == []


@pytest.mark.parametrize("share", [0.01, 0.06])
def test_a_slightly_oval_mesh_keeps_both_of_its_widths(tmp_path, share):
    body = build(**mesh_mapping(saved(oval(roller(96), share), tmp_path / "oval.stl")))
    wide, narrow = body.depths(np.eye(3)[:2])
    assert wide / narrow - 1 == pytest.approx(share, abs=0.002)


@pytest.mark.parametrize("sides", [24, 32, 128])
def test_a_coarse_or_decimated_export_of_a_round_top_is_round(tmp_path, sides):
    mesh = toy(sides)
    if sides == 128:
        coarse = Triangles.of_manifold(Triangles.of_trimesh(mesh).manifold().simplify(0.1))
        mesh = trimesh.Trimesh(coarse.vertices, coarse.faces)
    body = build(**mesh_mapping(saved(mesh, tmp_path / "toy.stl")))
    assert body.is_round
    assert body.geometry.depths(np.array([[1.0, 0, 0]])) == pytest.approx(0.015, rel=0.005)


@pytest.mark.parametrize("name", ["bad.stl", "bad.obj"])
@pytest.mark.parametrize("content", [b"", b"hello", bytes(range(256)) * 3, b"v 0 0 0\nf 1 2 9\n"])
def test_a_damaged_file_is_named(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(FieldError, match=f"{name} holds no triangles") as raised:
        inline_files({"mesh": name}, tmp_path)
    assert raised.value.path == ("mesh",)


@pytest.mark.parametrize("name", ["toy.off", "toy.STEP"])
def test_another_kind_of_mesh_is_not_taken_for_a_drawing(tmp_path, name):
    (tmp_path / name).write_text("OFF\n")
    with pytest.raises(InputError, match=r"export it as \.stl, \.obj or \.3mf"):
        load_design_sweep(str(tmp_path / name))
