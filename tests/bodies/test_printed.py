"""Walls and infill, shapes in a mesh, scale, and the files for a slicer."""

import numpy as np
import pytest
import trimesh

import sweep
from sweep.bodies.hull.support import fibonacci_sphere
from sweep.bodies.mesh.threemf import read_3mf
from sweep.config import load_design_sweep

WALL, INFILL, PLA, STEEL = 0.0008, 0.15, 1240, 7850
PRINTED = {"density": PLA, "print": {"wall": WALL, "infill": INFILL}}
TOY = [
    {"sphere": {"radius": 0.015, "z": 0.015}},
    {"cylinder": {"radius": 0.02, "bottom": 0.025, "length": 0.01, "density": 0}},
    {"cylinder": {"radius": 0.003, "bottom": 0.02, "length": 0.014}},
]
BALL = {"name": "ball", "radius": 0.003, "z": 0.008, "density": STEEL}


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def sphere(less):
    volume = 4 / 3 * np.pi * (0.015 - less) ** 3
    return volume * np.array([1, *[0.4 * (0.015 - less) ** 2] * 2])


def cylinder(less):
    r, h = 0.02 - less, 0.01 - 2 * less
    return np.pi * r * r * h * np.array([1, r * r / 2, r * r / 4 + h * h / 12])


def box(less):
    a, h = 0.02 - 2 * less, 0.01 - 2 * less
    return a * a * h * np.array([1, a * a / 6, (a * a + h * h) / 12])


SOLIDS = {
    sphere: ({"radius": 0.015}, trimesh.creation.icosphere(4, 15)),
    cylinder: ({"radius": 0.02, "length": 0.01}, trimesh.creation.cylinder(20, 10, 128)),
    box: (
        {"width": 0.02, "depth": 0.02, "length": 0.01, "turn": 45},
        trimesh.creation.box([20, 20, 10]),
    ),
}


def numbers(body):
    return np.array([body.mass, body.inertia_axial, body.inertia_transverse])


def built(mapping):
    [design] = load_design_sweep(mapping).designs.values()
    return design.build({})


def assert_alike(one, other, share):
    assert numbers(one) == pytest.approx(numbers(other), rel=share)
    assert one.inertia == pytest.approx(other.inertia, abs=share * other.inertia_axial)
    down = fibonacci_sphere(200)
    assert one.depths(down) == pytest.approx(other.depths(down), abs=share * other.reach)
    assert one.is_round == other.is_round


@pytest.mark.parametrize("form", ["shapes", "mesh", "facets"])
@pytest.mark.parametrize("solid", SOLIDS)
def test_a_print_is_a_shell_around_infill(solid, form):
    keys, mesh = SOLIDS[solid]
    mesh.export("solid.stl")
    source = {"mesh": "solid.stl", "round": form == "mesh"}
    source = {"shapes": [{solid.__name__: keys}]} if form == "shapes" else source
    expected = PLA * (solid(0) - (1 - INFILL) * solid(WALL))
    assert numbers(built(PRINTED | source)) == pytest.approx(expected, rel=0.005)


@pytest.mark.parametrize("x", [0, 1e-6])
def test_an_insert_is_solid_and_its_pocket_has_a_wall(x):
    insert = {"sphere": {"radius": 0.005, "x": x, "density": STEEL}}
    body = built(PRINTED | {"shapes": [{"sphere": {"radius": 0.015}}, insert]})
    core = sphere(WALL) - sphere(0.01 - WALL)
    expected = PLA * (sphere(0) - sphere(0.01) - (1 - INFILL) * core) + STEEL * sphere(0.01)
    assert numbers(body) == pytest.approx(expected, rel=0.003)


def test_what_is_thinner_than_two_walls_is_solid():
    disc = {"shapes": [{"cylinder": {"radius": 0.02, "length": 0.0015}}]}
    assert built(PRINTED | disc).mass == built({"density": PLA} | disc).mass


@pytest.mark.parametrize(
    "added",
    [
        {"sphere": BALL},
        {"sphere": BALL | {"x": 0.006}},
        {"sphere": BALL | {"x": 0.006, "copies": 3}},
        {"sphere": BALL | {"z": 0.001}},  # it stands out, and is what the top spins on
        {"cylinder": {"radius": 0.02, "bottom": 0.021, "length": 0.02, "density": 0}},
    ],
)
def test_shapes_in_a_mesh_make_the_same_body_as_in_shapes(added):
    sweep.body({"density": PLA, "shapes": TOY}).save("toy.stl")
    of_mesh = built({"mesh": "toy.stl", "shapes": [added]})
    assert_alike(of_mesh, built({"density": PLA, "shapes": [*TOY, added]}), 0.002)


def test_scale_is_of_the_geometry_and_not_of_the_wall():
    sweep.body({"density": PLA, "shapes": TOY}).save("toy.stl")
    ball = {"sphere": BALL | {"z": "mesh.middle"}}
    for source in ({"density": PLA, "shapes": TOY}, {"mesh": "toy.stl", "shapes": [ball]}):
        one, doubled = sweep.body(source), sweep.body(source, {"body.scale": 2})
        assert numbers(doubled) == pytest.approx(numbers(one) * [8, 32, 32])
        assert doubled.center_of_mass == pytest.approx(2 * one.center_of_mass)
    half = {"scale": 3, "shapes": [{"sphere": {"radius": 0.005}}]}
    expected = PLA * (sphere(0) - (1 - INFILL) * sphere(WALL))
    assert numbers(built(PRINTED | half)) == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize("name", ["onion-top", "dreidel"])
def test_a_saved_mesh_is_watertight_and_reads_back_as_the_same_body(name):
    [design] = load_design_sweep(name).designs.values()
    shapes = {"density": PLA, "shapes": design.definition["shapes"]}
    [path] = sweep.body(shapes).save("saved.stl")
    mesh = trimesh.load_mesh(path)
    assert mesh.is_volume and mesh.bounds[0, 2] == 0
    assert_alike(built({"mesh": "saved.stl"}), built(shapes), 0.003)


def test_each_material_is_a_part_in_its_place():
    body = sweep.body(
        {"density": PLA, "shapes": [*TOY, {"sphere": BALL | {"x": 0.006, "copies": 3}}]}
    )
    assert [path.name for path in body.save("top.stl")] == ["top.stl", "top-ball.stl"]
    [project] = body.save("top.3mf")
    whole, balls = 1e6 * built({"density": 1000, "shapes": TOY}).mass, 3 * 4 / 3 * np.pi * 3**3
    in_3mf = [trimesh.Trimesh(**vars(each.triangles)) for each in read_3mf(project).parts]
    for parts in (in_3mf, [trimesh.load_mesh(it) for it in ("top.stl", "top-ball.stl")]):
        plastic, steel = sorted(parts, key=lambda it: -it.volume)
        assert plastic.is_volume and steel.is_volume
        assert [plastic.volume, steel.volume] == pytest.approx([whole - balls, balls], rel=0.003)
        assert steel.center_mass == pytest.approx([0, 0, 8], abs=1e-3)


def test_a_mesh_is_saved_with_all_of_its_own_facets_and_never_over_itself():
    trimesh.creation.cylinder(10, 8, 24).export("prism.stl")
    body = sweep.body({"mesh": "prism.stl", "shapes": [{"sphere": BALL | {"density": 0}}]})
    [path] = body.save("cut.stl")
    prism = 24 * 50 * np.sin(np.pi / 12) * 8
    assert trimesh.load_mesh(path).volume == pytest.approx(prism - 18 * np.pi, rel=1e-4)
    with pytest.raises(sweep.InputError, match="isn't replaced"):
        body.save("prism.stl")


def test_a_body_file_holds_the_changed_numbers(tmp_path):
    sweep.body("tippe").save("tippe.stl")
    (tmp_path / "out").mkdir()
    for source, changes in [
        ("tippe", {"body.stem.length": 0.026, "body.center_of_mass": -0.002}),
        ("tippe.stl", {"body.print.wall": WALL, "body.print.infill": 0.2}),
        ("top", {"body.row_height": 0.004}),
    ]:
        changed = sweep.body(source, changes)
        [path] = changed.save("out/changed.yaml")
        assert (sweep.body(path).inertia_tensor == changed.inertia_tensor).all()


def test_the_drawing_has_its_dimensions_in_millimetres():
    figure = sweep.body(PRINTED | {"shapes": [*TOY, {"sphere": BALL}]}).plot()
    assert {"30", "34"} <= {text.get_text() for text in figure.axes[0].texts}
    labels = [text.get_text() for text in figure.legends[0].texts]
    assert labels[1:3] == ["15% infill, in a wall of 0.8 mm", "ball, 7850 kg/m³"]


def test_other_processes_build_the_same_bodies(monkeypatch):
    monkeypatch.setattr("sweep.bodies.design.POOL_START", -1)
    monkeypatch.setattr("sweep.bodies.design.TIMED", 0)
    [design] = load_design_sweep("tippe").designs.values()
    every = [{"stem.length": 0.02 + n / 7919} for n in range(8)]
    design.build_ahead([{"stem.length": -1}, *every])
    for changes in every:
        assert design.build(changes).supports == design.changed(changes).build({}).supports
    with pytest.raises(sweep.InputError, match="length"):
        design.build({"stem.length": -1})


def test_a_plug_balances_a_mesh_that_is_round_but_for_a_small_pocket():
    disc = {"cylinder": {"radius": 0.02, "length": 0.008}}
    pocket = {"radius": 0.004, "x": 0.014, "bottom": 0.0074, "length": 0.0006}
    cut = {"cylinder": pocket | {"density": 0, "length": 0.002}}
    sweep.body({"density": PLA, "shapes": [disc, cut]}).save("disc.stl")
    bare, plugged = (
        built({"mesh": "disc.stl"} | it) for it in ({}, {"shapes": [{"cylinder": pocket}]})
    )
    assert bare.section and abs(plugged.center[0]) < 0.01 * abs(bare.center[0])


def test_copies_keep_a_print_balanced_unless_its_mesh_has_another_symmetry():
    arms = {"box": {"width": 0.02, "depth": 0.006, "length": 0.004, "x": 0.01, "copies": 3}}
    assert built(PRINTED | {"shapes": [arms]}).imbalance == 0
    sweep.body({"density": PLA, "shapes": [arms]}).save("arms.stl")
    hole = {"radius": 0.002, "x": 0.015, "length": 0.01, "copies": 2, "density": 0}
    mesh = {"mesh": "arms.stl", "round": False}
    centre = built(mesh).center[0]
    holed = built(mesh | {"shapes": [{"cylinder": hole}]})
    assert holed.center[0] < centre - 1e-4
