"""A number with a unit is the same as that number in sweep's own, wherever it stands."""

import pytest

import sweep
from sweep.config import load_design_sweep, load_sweep


@pytest.mark.parametrize(
    ("typed", "plain"),
    [
        ("patch_radius=0.1mm", "patch_radius=0.0001"),
        ("rpm=35 Hz,1200", "rpm=1200,2100"),
        ("rpm=220rad/s", "rpm=2100.8452488130"),
        ("drop=0:3mm:1mm", "drop=0,0.001,0.002,0.003"),
        ("tilt=5°", "tilt=5"),
        ("restitution=30%", "restitution=0.3"),
        ("contact_modulus=56GPa", "contact_modulus=5.6e10"),
        ("body.mass=7.5g", "body.mass=0.0075"),
        ("body.stem.length=1in", "body.stem.length=0.0254"),
        ("body.inertia.axial=6 g cm^2", "body.inertia.axial=6e-7"),
        ("duration=2min", "duration=120"),
        ("sample_rate=120fps", "sample_rate=120"),
        ("dt=500µs", "dt=0.0005"),
    ],
)
def test_in_an_argument(typed, plain):
    one, other = (load_sweep("tippe", [each]) for each in (typed, plain))
    assert (one.points, one.settings) == (other.points, other.settings)


def test_in_a_body():
    def body(length, mass, density, inertia, spin):
        shapes = [{"profile": {"points": [[0, 0], [length, length]], "density": density}}]
        keys = {"mass": mass, "inertia": {"axial": inertia}, "center_of_mass": {"z": "12 mm"}}
        return {"description": "3 mm top", "shapes": shapes, "launch": {"rpm": spin}, **keys}

    one = load_design_sweep(body("15 mm", "7.5 g", "1.24 g/cc", "5 g cm²", "35 Hz"))
    other = load_design_sweep(body(0.015, 0.0075, 1240, 5e-7, 2100))
    assert one.designs["body"].identity == other.designs["body"].identity
    assert one.points == other.points
    assert one.designs["body"].definition["description"] == "3 mm top"


def test_in_an_arena_and_a_system():
    arena = {"shape": "ring", "radius": "50 cm", "gap": "0.25 turn", "rpm": "1 Hz"}
    [design] = load_sweep({"model": "ball", "arena": arena}).designs.values()
    assert [design.numbers()[key] for key in ("radius", "gap", "rpm")] == [0.5, 90, 60]
    cloud = {"count": 2, "radius": "2 km", "mass": "3 t", "velocity": ["36 km/h", 0, 0]}
    config = {"model": "particles", "system": {"groups": [{"cloud": cloud}]}}
    [design] = load_sweep(config, ["softening=1m"]).designs.values()
    keys = ("radius", "mass", "velocity.x")
    assert [design.numbers()[f"cloud.{key}"] for key in keys] == [2000, 3000, 10]


@pytest.mark.parametrize(
    ("typed", "cause"),
    [
        ("drop=5kg", "'kg' is not a unit that converts to m"),
        ("rpm=35 1/s", "not a unit that converts to rpm"),
        ("gravity=1g", "not a unit that converts to m/s"),
        ("drop=1,2,3mm", "only the last has a unit"),
        ("drop=1:5:1mm", "only the last has a unit"),
        ("tilt=4rad", "out of range"),
    ],
)
def test_what_is_wrong_or_ambiguous_is_named(typed, cause):
    with pytest.raises(sweep.InputError, match=cause):
        load_sweep("tippe", [typed])
