"""What is saved reads back as the same top, and saving loses no file."""

import zipfile
from pathlib import Path

import numpy as np
import pytest
import trimesh

import sweep
from sweep.config import load_design_sweep
from sweep.errors import InputError
from sweep.studies.body.made_of import made_of
from validation.saved_bodies import built, errors

pytestmark = pytest.mark.filterwarnings("ignore:The file records")

CONE = {"cone": {"top_radius": 0.015, "bottom": 0.002, "length": 0.02}}
PEG = {"name": "peg", "radius": 0.002, "length": 0.008, "material": "steel"}
PRINT = {"wall": 0.0012, "infill": 0.2}
PLAIN = {"material": "petg", "print": PRINT | {"top": 0.002}, "shapes": [CONE]}
PEGGED = {"material": "pla", "print": PRINT, "shapes": [CONE, {"cylinder": PEG}]}
MEASURED = {
    "shapes": [CONE],
    "material": "tungsten_carbide",  # the longest name
    "mass": 0.005,
    "center_of_mass": {"x": 0.001, "z": 0.012},
    "inertia": {"x": 3e-7, "y": 3.5e-7, "axial": 4e-7, "xz": 2e-8},
}
NUT = {"width": 0.003, "depth": 0.003, "length": 0.003, "x": 0.005, "bottom": 0.016}
BODIES = {
    "plain": PLAIN,
    "pegged": PEGGED,
    "measured": MEASURED,
    "weighed": {"density": 1240, "mass": 0.003, "shapes": [CONE]},
    "lopsided": {"material": "wood", "shapes": [CONE, {"box": NUT | {"material": "brass"}}]},
}


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def saved(body, name="top.stl"):
    sweep.body(body).save(name)
    return name


def assert_same(copy, body):
    assert max(errors(built(copy), built(body)).values()) < 0.01


def scale_stl(name, factor):
    """As a program does that keeps the header."""
    scaled = trimesh.load_mesh(name).apply_scale(factor).export(file_type="stl")
    Path(name).write_bytes(Path(name).read_bytes()[:80] + scaled[80:])


@pytest.mark.parametrize("suffix", [".stl", ".3mf"])
@pytest.mark.parametrize("name", BODIES)
def test_a_body_reads_back(name, suffix):
    assert_same(saved(BODIES[name], f"top{suffix}"), BODIES[name])


def test_a_bundled_body_reads_back():
    """`python -m validation.saved_bodies` tries them all."""
    assert_same(saved("tippe-printed", "my-top.stl"), "tippe-printed")


def test_a_drawing_keeps_its_corners():
    tilts, copy = np.radians(np.arange(181)), built(saved("tippe-drawn"))
    assert copy.heights(tilts) == pytest.approx(built("tippe-drawn").heights(tilts), rel=1e-4)
    assert not load_design_sweep("top.stl").warnings


@pytest.mark.parametrize("name", ["pegged", "measured"])
def test_a_copy_of_a_copy(name):
    changed = sweep.body(saved(BODIES[name]), {"body.density": 2000, "body.scale": 0.5})
    for path in (changed.save("again.yaml")[0], changed.save("again.3mf")[0]):
        assert sweep.body(path).inertia_tensor == pytest.approx(
            changed.inertia_tensor, abs=0.005 * changed.inertia_axial
        )


@pytest.mark.parametrize(
    "keys", [{"material": "brass"}, {"scale": 2}, {"mass": 0.02}, {"print": None}]
)
def test_what_is_stated_wins_and_the_rest_stays(keys):
    assert_same({"mesh": saved(PEGGED)} | keys, PEGGED | keys)


def test_measured_values_follow_the_frame_and_yield_to_a_material():
    turned, body = built({"mesh": saved(MEASURED), "unit": "cm", "up": "-z"}), built(MEASURED)
    assert turned.mass == pytest.approx(1e3 * body.mass, rel=1e-3)
    assert turned.center == pytest.approx([0.01, 0, 0.1], abs=1e-4)
    assert turned.inertia[0, 2] == pytest.approx(-2e-3, rel=1e-2)
    assert_same({"mesh": "top.stl", "material": "pla"}, {"material": "pla", "shapes": [CONE]})


def test_a_file_that_was_scaled_since_keeps_only_what_still_holds():
    scale_stl(saved(PLAIN), 2)
    assert_same("top.stl", PLAIN | {"scale": 2})
    for body in (MEASURED, PEGGED):
        scale_stl(name := saved(body, f"{len(body)}.stl"), 2)
        with pytest.raises(InputError, match="changed since"):
            built(name)


def test_a_3mf_that_was_scaled_since_keeps_its_parts():
    with zipfile.ZipFile(saved(PEGGED, "top.3mf")) as old, zipfile.ZipFile("cm.3mf", "w") as new:
        for name in old.namelist():
            new.writestr(name, old.read(name).replace(b'"millimeter"', b'"centimeter"'))
    assert_same("cm.3mf", PEGGED | {"scale": 10})


def test_parts_are_found_under_any_name_and_missed_if_lost():
    saved(PEGGED | {"shapes": [CONE, {"cylinder": PEG | {"material": "ruby"}}]}, "other.stl")
    saved(PEGGED)
    Path("top-peg.stl").rename("z.STL")
    assert_same("top.stl", PEGGED)
    Path("z.STL").unlink()
    with pytest.raises(InputError, match="one of 2 files"):
        built("top.stl")


def test_a_mesh_says_what_it_was_taken_for():
    trimesh.creation.cone(15, 20).export("plain.stl")
    assert "solid PLA" in repr(sweep.body("plain.stl")).splitlines()[0]
    assert "solid PLA" in made_of(load_design_sweep("plain.stl"))
    for override in ("body.density=700", "body.density=700,800", "body.mass=0.002"):
        assert "PLA" not in made_of(load_design_sweep("plain.stl", [override]))
    assert not made_of(load_design_sweep("tippe"))


@pytest.mark.parametrize(
    ("name", "mine"), [("a.yaml", "a.yaml"), ("a.stl", "a-peg.stl"), ("a.svg", "a.svg")]
)
def test_a_file_of_the_users_is_replaced_only_with_overwrite(name, mine):
    Path(mine).write_text("duration: 5")
    with pytest.raises(InputError, match="--overwrite"):
        sweep.body(PEGGED).save(name)
    assert {it.name: it.read_text() for it in Path().iterdir()} == {mine: "duration: 5"}
    if name != "a.svg":
        sweep.body(PEGGED).save(name, overwrite=True)
        sweep.body(PEGGED, {"body.peg.length": 0.009}).save(name)  # over its own file


def test_an_edited_file_and_an_input_are_kept():
    [path] = sweep.body(PLAIN).save("top.yaml")
    path.write_text(path.read_text() + "# mine\n")
    with pytest.raises(InputError, match="--overwrite"):
        sweep.body(PEGGED).save(path)
    for source, target in [(path, path), (saved(PEGGED), "top-peg.stl")]:
        with pytest.raises(InputError, match="is an input"):
            sweep.body(source).save(target, overwrite=True)
